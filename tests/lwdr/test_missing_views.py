import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.linalg import orth
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from bench.reference.lwdr import view_slices
from viewfold import LWDR, LWDRCV
from viewfold._classify import model as model_module

from .problems import RIDGE, TIGHT, assert_close, make_views

SIZES = pytest.mark.parametrize("sizes", [(6, 6, 6), (300, 200, 30)])


def with_gaps(X, widths, seed=0):
    rng = np.random.default_rng(seed)
    missing = rng.random((len(X), len(widths))) < 0.3
    missing[np.arange(len(X)), rng.integers(len(widths), size=len(X))] = False
    return np.where(missing.repeat(widths, axis=1), np.nan, X)


def patterns_of(X, widths):
    """The rows and the columns of each pattern of X, and the widths of its views."""
    present = ~np.isnan(X[:, [view.start for view in view_slices(widths)]])
    for pattern in np.unique(present, axis=0):
        yield (present == pattern).all(axis=1), pattern.repeat(widths), np.array(widths)[pattern]


@SIZES
@pytest.mark.parametrize("scaling", ["standard", "cosine", None])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_row_is_mapped_by_ridge_within_the_directions_of_its_views(sizes, scaling, container):
    X, y, widths = make_views(sizes, (7, 12, 3, 1))
    params = RIDGE | {"scaling": scaling, "learn_view_weights": False}
    new = with_gaps(X[:40] + 0.1, widths)
    found = LWDR(widths, **params).fit(container(X), y).transform(container(new))
    scaled = []
    for view in view_slices(widths):
        rows = np.vstack([X[:, view], np.nan_to_num(new[:, view])])
        rows = normalize(rows) if scaling == "cosine" and rows.shape[1] > 1 else rows
        rows = rows - rows[: len(y)].mean(axis=0)
        rows /= rows[: len(y)].std(axis=0) if scaling == "standard" else 1
        rows /= np.sqrt(rows[: len(y)].var(axis=0).sum()) if scaling else 1
        own = Ridge(0.4).fit(rows[: len(y)], np.eye(3)[y]).coef_.T
        scaled.append(rows @ orth(own, 1e-8) @ orth(own, 1e-8).T if rows.shape[1] > 3 else rows)
    Z, Z_new = np.vsplit(np.hstack(scaled), [len(y)])
    for rows, columns, _ in patterns_of(new, widths):
        if not columns.all():
            wanted = Ridge(0.4).fit(Z[:, columns], np.eye(3)[y]).predict(Z_new[rows][:, columns])
            assert_close(found[rows], wanted, 1e-5)


@pytest.mark.parametrize(
    "params",
    [{}, {"kernel": "rbf"}, {"scaling": None, "fit_intercept": False}, {"n_neighbors": 5}],
    ids=str,
)
@pytest.mark.heavy
def test_a_row_is_predicted_about_as_well_as_by_a_fit_on_its_own_views(params):
    losses = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        n, n_classes = rng.choice([60, 300]), rng.integers(2, 7)
        X, y, widths = make_views((300,) * n_classes, rng.integers(1, [30, 8, 120]), seed, 0.8)
        model, new, hits = LWDR(widths, **params).fit(X[:n], y[:n]), with_gaps(X[n:], widths), 0
        for rows, columns, own in patterns_of(new, widths):
            refit = LWDR(own, **params).fit(X[:n, columns], y[:n])
            hits += (refit.predict(new[rows][:, columns]) == y[n:][rows]).sum()
        losses.append(hits / len(new) - model.score(new, y[n:]))
    assert np.mean(losses) < 0.01
    assert max(losses) < 0.05


def test_the_views_that_are_left_get_their_own_scaling():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    directions = rng.uniform(1, 2, 12) + 0.05 * rng.normal(size=(200, 12)) + np.eye(12)[y]
    lengths = (1 + y[:, None] + 0.3 * rng.normal(size=(200, 1))) * rng.uniform(1, 2, (200, 12))
    X = np.hstack([directions * rng.lognormal(0, 2, (200, 1)), lengths])
    model, alone = LWDR([12, 12], **RIDGE).fit(X, y), LWDR(**RIDGE).fit(lengths, y)
    assert model.scaling_["view0"] != model.scaling_["view1"] == alone.scaling_ == "standard"
    X[:, :12] = np.nan
    assert_close(model.transform(X), alone.transform(lengths), 1e-5)


@pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
def test_a_view_that_the_full_model_ignores_still_predicts(estimator):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = y[:, None] + rng.normal(size=(400, 6)) * [0.01, 0.01, 0.01, 0.5, 0.5, 0.5]
    model = estimator([3, 3]).fit(X[:200], y[:200])
    assert model.view_weights_[1] < 0.02
    X[:, :3] = np.nan
    assert model.score(X[200:], y[200:]) > 0.9


@pytest.mark.parametrize("having", [30, 200, 3000])
def test_a_view_that_few_training_rows_have(having):
    X, y, widths = make_views((7000,) * 3, (10, 5), signal=3)
    train, new = X[:20_000].copy(), X[20_000:].copy()
    train[having:, 10:] = new[:, :10] = np.nan
    wanted = LWDR().fit(X[:having, 10:], y[:having]).score(new[:, 10:], y[20_000:])
    assert LWDR(widths).fit(train, y[:20_000]).score(new, y[20_000:]) > wanted - 0.015


def test_predicting_leaves_the_model_as_it_was():
    X, y, widths = make_views()
    model = LWDR(widths).fit(with_gaps(X, widths, 1), y)
    before = pickle.dumps(model)
    scores = model.decision_function(with_gaps(X, widths))
    assert pickle.dumps(model) == before
    assert_array_equal(pickle.loads(before).decision_function(with_gaps(X, widths)), scores)


def test_a_view_that_training_never_saw():
    X, y, widths = make_views()
    gappy = X.copy()
    gappy[:, 10:] = np.nan
    model = LWDR(widths, scaling="standard", **TIGHT).fit(gappy, y)
    without = LWDR(widths[:2], scaling="standard", **TIGHT).fit(X[:, :10], y)
    assert_close(model.transform(X), without.transform(X[:, :10]))
    X[0, :10] = np.nan
    with pytest.raises(ValueError, match=r"only the views \['view2'\]"):
        model.predict(X)


def test_one_stored_nan_marks_a_sparse_view_as_missing():
    X, y, widths = make_views()
    marked = X.copy()
    X[:5, :4], marked[:5, :4] = np.nan, [np.nan, 0, 0, 0]
    marked = sparse.csr_array(marked)
    model = LWDR(widths, **TIGHT)
    assert_close(model.fit_transform(marked, y), model.fit_transform(X, y))


@pytest.mark.parametrize("kernel", ["linear", ["rbf", "linear", "rbf"]])
@pytest.mark.parametrize("scaling", ["standard", "cosine", None])
def test_contributions_add_up_to_the_features(kernel, scaling):
    X, y, widths = make_views()
    model = LWDR(widths, kernel=kernel, scaling=scaling).fit(with_gaps(X + 2, widths, 1), y)
    new = with_gaps(X + 2, widths)
    shares = model.view_contributions(new)
    assert shares.shape == (24, 3, 3)
    assert_close(shares.sum(axis=1), model.transform(new) - model.intercept_, 1e-10)
    assert_array_equal(shares[np.isnan(new[:, [0, 4, 10]])], 0)


@pytest.mark.parametrize("scaling", ["standard", "cosine"])
def test_weights_that_are_not_counts_average_one_over_the_rows_of_a_pattern(scaling):
    X, y, widths = make_views((20, 20), (40, 12))
    X[y.argsort()[::4], 40:] = np.nan
    having, weights = ~np.isnan(X[:, 40]), np.full(40, 1 / 40)
    model = LWDR(widths, scaling=scaling, **RIDGE).fit(X, y, weights)
    alone = LWDR(scaling=scaling, **RIDGE).fit(X[having, 40:], y[having], weights[having])
    X[:, :40] = np.nan
    assert_close(model.transform(X[having]), alone.transform(X[having, 40:]), 1e-5)


def test_many_patterns_give_each_row_the_answer_that_it_gets_alone(monkeypatch):
    X, y, widths = make_views((30, 30, 30), (5,) * 8)
    new, model = with_gaps(X, widths), LWDR(widths).fit(X, y)
    together = model.predict_proba(new)
    monkeypatch.setattr(model_module, "_CACHE_BYTES", 0)
    model.fit(X, y)
    assert_array_equal(together, model.predict_proba(new))
    assert len(model._model_._by_pattern) <= 2
    assert_array_equal(together, np.vstack([model.predict_proba(row[None]) for row in new]))
