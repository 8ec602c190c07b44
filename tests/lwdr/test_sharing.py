"""What a pickled model holds of its training rows."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from viewfold import LWDR, LWDRCV

from .problems import make_views
from .test_missing_views import with_gaps


def arrays_in(value):
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [array for item in items for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) and value.dtype.kind == "f" else []


def answers(model, X):
    return [model.transform(X), model.predict_proba(X), model.view_contributions(X), model.coef_]


@pytest.mark.parametrize("seed", range(16))
def test_a_saved_model_holds_no_training_value_and_answers_as_before(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(4, rng.choice([20, 100, 1500]), rng.integers(2, 7))
    X, y, widths = make_views(sizes, rng.integers(1, rng.choice([5, 60]), rng.integers(1, 5)), seed)
    train = (with_gaps(X, widths) if seed % 2 else X).astype([float, np.float32][seed % 3 == 0])
    model = LWDRCV(widths, kernels=["linear"]) if seed % 8 == 2 else LWDR(widths)
    model.fit(sparse.csr_array(train) if seed % 5 == 0 else train, y)
    new = with_gaps(X + 0.1, widths, 1)
    twin, before = copy.deepcopy(model), answers(model, new)
    held = np.concatenate([array.ravel() for array in arrays_in(model.__getstate__())])
    assert np.isin(train, held).sum() <= 1e-3 * train.size  # float32 values may agree by chance
    for each in model, twin:  # one has predicted for missing views, and one has not
        for found, wanted in zip(
            answers(pickle.loads(pickle.dumps(each)), new), before, strict=True
        ):
            assert_array_equal(found, wanted)


def test_no_stored_feature_can_be_turned_back_into_a_row_of_a_narrow_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.digitize(np.hypot(*X.T) + 0.2 * X[:, 0], [0.7, 1.2, 1.7])
    model = LWDR().fit(X, y)
    rule = pickle.loads(pickle.dumps(model))._model_.full.rule
    points = model.transform(X) @ rule.metric
    cosines = rule.anchors @ (points / np.linalg.norm(points, axis=1, keepdims=True)).T
    assert len(rule.anchors) == 300
    assert cosines.max() < 1 - 1e-12
    assert np.unique(rule.anchors, axis=0, return_counts=True)[1].min() >= 3
    assert model.score(X, y) > 0.8


def test_a_narrow_view_is_stored_only_under_noise():
    X, y, widths = make_views((100, 100), (30, 1), signal=0.2)
    model = LWDR(widths).fit(X, y)
    rows, stored = (
        model._model_.summary.rows,
        pickle.loads(pickle.dumps(model))._model_.view_features,
    )
    values = rows.values[np.lexsort((rows.keys, rows.labels)), 30]
    known = np.hstack(
        [stored.anchors.values, stored.left_out.seen, stored.left_out.features, np.ones((200, 1))]
    )
    rest = values - known @ np.linalg.lstsq(known, values)[0]
    assert 0.35 < rest.var() / values.var() < 0.65


@pytest.mark.parametrize("how", ["keep_rows", "later", "checkpoint", "kernel", "copy"])
def test_these_go_on_learning(how):
    X, y, widths = make_views((30, 30))
    model = LWDR(
        widths, keep_rows=how == "keep_rows", kernel="rbf" if how == "kernel" else "linear"
    )
    (model.partial_fit if how == "checkpoint" else model.fit)(X[:40], y[:40])
    model.set_params(**{"keep_rows": True} if how == "later" else {})
    opened = copy.deepcopy(copy.copy(model)) if how == "copy" else pickle.loads(pickle.dumps(model))
    gappy = with_gaps(X, widths)
    assert_array_equal(opened.predict_proba(gappy), model.predict_proba(gappy))
    found, wanted = (each.partial_fit(X[40:], y[40:]).transform(X) for each in (opened, model))
    assert_array_equal(found, wanted)


def test_one_without_its_rows_says_how_to_go_on_and_stays_whole():
    X, y, widths = make_views()
    model = LWDR(widths).partial_fit(X, y).fit(X, y)  # a new fit is no checkpoint
    opened = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match=r"saved without its training rows.*keep_rows=True"):
        opened.partial_fit(X, y)
    gappy, again = with_gaps(X, widths), pickle.dumps(opened.set_params(keep_rows=True))
    assert_array_equal(pickle.loads(again).predict_proba(gappy), model.predict_proba(gappy))


@pytest.mark.parametrize("seed", range(6))
def test_huge_weights_and_a_kernel_do_not_break_the_features_of_a_view(seed):
    X, y, widths = make_views((12,) * 7, (1, 1, 9), seed)
    model = LWDR(widths, kernel="rbf", tol=0.1).fit(X.round(), y, np.full(len(y), 1e8))
    assert np.isfinite(model.predict_log_proba(with_gaps(X, widths))).all()


@pytest.mark.parametrize("n_classes", [2, 8])
@pytest.mark.heavy
def test_a_wide_model_is_a_small_file(n_classes):
    X = np.random.default_rng(0).normal(size=(270, 6000))
    model = LWDR([1000, 4800, 200], scaling="standard").fit(X, np.arange(270) % n_classes)
    assert len(pickle.dumps(model)) < X.nbytes / 10


@pytest.mark.parametrize("sizes", [(1, 1), (1, 9, 2)])
@pytest.mark.parametrize("scaling", ["auto", None])
def test_degenerate_views_can_be_saved_and_predicted_from(sizes, scaling):
    X, y, _ = make_views(sizes, (12,))
    X = np.hstack([X, np.ones((len(y), 12)), X[:, :1].repeat(12, 1), np.full((len(y), 12), np.nan)])
    X[1:, 24:36] = np.nan
    opened = pickle.loads(pickle.dumps(LWDR([12] * 4, scaling=scaling).fit(X, y)))
    new = np.where(np.eye(4)[:3].repeat(12, axis=1), 1.5, np.nan)
    assert np.isfinite(opened.predict_log_proba(new)).all()
