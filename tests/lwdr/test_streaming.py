import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from viewfold import LWDR
from viewfold._classify import batches, summary

from .problems import TIGHT, assert_close, make_views
from .test_missing_views import with_gaps


def stream(model, X, y, n_batches, weights=None, container=np.asarray):
    for rows in np.array_split(np.arange(len(y)), n_batches):
        model.partial_fit(
            container(X[rows]), y[rows], sample_weight=None if weights is None else weights[rows]
        )
    return model


@pytest.mark.parametrize("scaling", ["standard", "cosine", None])
@pytest.mark.parametrize("intercept", [True, False])
def test_reduction_changes_no_coefficient(scaling, intercept, monkeypatch):
    X, y, widths = make_views((400, 300, 5))
    X[:, 1], X[:, 2] = X[:, 0], y == 0  # every class's scatter is singular
    X, weights = with_gaps(X, widths), np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = LWDR(widths, scaling=scaling, fit_intercept=intercept, class_weight="balanced", **TIGHT)
    found = model.fit(X, y, weights).coef_
    assert max(map(len, model._model_.summary.reductions.values())) < 300
    monkeypatch.setattr(summary, "_reduction_pays", lambda rows, groups: groups[1:] < 0)
    assert_close(found, model.fit(X, y, weights).coef_)


@pytest.mark.parametrize("scaling", ["auto", "standard", "pareto", None])
@pytest.mark.parametrize("order", ["shuffled", "by class"])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_batches_give_the_model_of_one_fit(scaling, order, offset):
    X, y, widths = make_views((700, 500, 9))
    X[:, 5] = 3
    X += offset
    whole = LWDR(widths, scaling=scaling, **TIGHT).fit(X, y)
    rows = np.argsort(-y, kind="stable") if order == "by class" else np.arange(len(y))
    streamed = stream(LWDR(widths, scaling=scaling, **TIGHT), X[rows], y[rows], 9)
    assert streamed.scaling_ == whole.scaling_
    assert_close(streamed.coef_, whole.coef_)
    assert_close(streamed.decision_function(X), whole.decision_function(X), 1e-5)
    gappy = with_gaps(X, widths)
    assert_close(streamed.predict_proba(gappy), whole.predict_proba(gappy), 1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("params", [{"class_weight": "balanced"}, {"kernel": "rbf"}], ids=str)
def test_weights_gaps_and_string_labels_stream_too(container, params):
    X, y, widths = make_views((120, 80, 9))
    X, y = with_gaps(X, widths), np.array(["long name", "b", "a"])[y]
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    weights[:30] = [1] * 10 + [0] * 20
    model = LWDR(widths, scaling="standard", **params, **TIGHT)
    found = stream(model, X, y, 21, weights, container).decision_function(X)
    assert_close(found, model.fit(X, y, weights).decision_function(X), 1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_batches_with_missing_views_give_the_probabilities_of_one_fit(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, rng.choice([30, 200, 900]), rng.integers(2, 6))
    X, y, widths = make_views(sizes, rng.integers(1, 25, rng.integers(2, 5)), seed, 0.5)
    X, weights = with_gaps(X + 3, widths, seed), rng.lognormal(0, 2 * (seed % 2), len(y))
    whole = LWDR(widths, **TIGHT).fit(X, y, weights)
    streamed = stream(LWDR(widths, **TIGHT), X[::-1], y[::-1], 3, weights[::-1])
    assert streamed.scaling_ == whole.scaling_
    assert max(streamed.dual_gap_, whole.dual_gap_) <= TIGHT["tol"]
    assert_close(streamed.coef_, whole.coef_, 1e-5)
    assert_close(streamed.predict_proba(X), whole.predict_proba(X), 1e-3)


def test_one_row_at_a_time():
    X, y, widths = make_views((30, 25), (2, 2))
    streamed = stream(LWDR(widths, **TIGHT), X, y, len(y))
    assert_close(streamed.coef_, LWDR(widths, **TIGHT).fit(X, y).coef_)


@pytest.mark.parametrize("first", [20, 600])
def test_partial_fit_continues_a_fit(first):
    X, y, widths = make_views((500, 500))
    model = LWDR(widths, **TIGHT).fit(X[:first], y[:first]).partial_fit(X[first:], y[first:])
    assert_close(model.coef_, LWDR(widths, scaling=model.scaling_, **TIGHT).fit(X, y).coef_)


def test_a_first_batch_of_one_class_does_not_settle_the_scaling():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 600)
    X = (rng.uniform(1, 2, 12) + 0.1 * rng.normal(size=(1200, 12))) * (1 + y[:, None])
    model = LWDR().partial_fit(X[:600], y[:600])
    assert_array_equal(model.predict(X[-3:]), 0)
    assert model.partial_fit(X[600:], y[600:]).scaling_ == "standard"
    assert model.score(X, y) == 1


def test_declared_classes_are_kept_and_enforced():
    X, y, widths = make_views()
    model = LWDR(widths).partial_fit(X[y < 2], y[y < 2], classes=[0, 1, 2])
    assert model.transform(X).shape == (24, 3)
    assert 2 not in model.predict(X)
    with pytest.raises(ValueError, match=r"labels \[3\] are not among"):
        model.partial_fit(X, y + 1)
    assert 2 in model.partial_fit(X[y == 2], y[y == 2]).predict(X)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X * [np.inf, *[1] * 12], y), "infinity"),
        (lambda X, y: (X[:, 1:], y), "12 features"),
        (lambda X, y: (X, y.astype(str)), "all strings or all numbers"),
    ],
)
def test_a_failed_batch_leaves_the_model_as_it_was(spoil, message):
    X, y, widths = make_views((100, 100))
    model = LWDR(widths).partial_fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*spoil(X, y))
    assert pickle.dumps(model) == before


def test_reduced_rows_refuse_another_form():
    X, y, widths = make_views((100, 100))
    model = LWDR(widths, scaling="standard").partial_fit(X, y)
    with pytest.raises(ValueError, match="reduced for another scaling"):
        model.set_params(scaling="cosine").partial_fit(X, y)


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
def test_a_memory_map_is_read_in_blocks(dtype, tmp_path, monkeypatch):
    X, y, widths = make_views((1500, 1500))
    X = (10 * X + 100).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    whole = LWDR(widths, **TIGHT).fit(X, y)
    monkeypatch.setattr(batches, "_BLOCK_BYTES", 10**5)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = LWDR(widths, **TIGHT).fit(mapped, y)
    assert_close(model.coef_, whole.coef_)
    assert_array_equal(model.predict(mapped), whole.predict(X))
    X = X.astype(float)
    X[2900, 1] = np.inf
    with pytest.raises(ValueError, match="row 2900,"):
        model.fit(X, y)


def test_the_model_stops_growing_with_the_rows():
    models = [
        LWDR([4, 6, 3], keep_rows=True).fit(*make_views((n, n, n))[:2]) for n in (2000, 30_000)
    ]
    sizes = [len(pickle.dumps(model)) for model in models]
    assert sizes[1] < 1.01 * sizes[0]


def test_the_sample_keeps_distinct_rows_of_repetitive_data():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (20_000, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] + X[:, 2] > 1).astype(int)
    model = LWDR().fit(X, y)
    assert model._model_.summary.rows.weights.sum() == len(y)
    assert model.score(X, y) == 1
