"""The classification rules: class weights, ties, and which samples are stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from viewfold import LWDR

from .problems import TIGHT, assert_close, make_views


@pytest.mark.parametrize("n_neighbors", ["auto", 3])
@pytest.mark.parametrize("weights", [(1, 5, 1), (0.5, 1, 2, 1, 9)], ids=str)
def test_class_weights_enter_the_scores_as_the_manual_says(n_neighbors, weights):
    c, weights = len(weights), np.array(weights)
    X, y, widths = make_views(10 + 6 * np.arange(c), signal=0.5)
    model = LWDR(widths, class_weight=dict(enumerate(weights)), n_neighbors=n_neighbors).fit(X, y)
    stored, features = model.transform(X), model.transform(X + 0.3)
    shares = np.bincount(y) / len(y)
    if n_neighbors == "auto":
        within = sum(np.cov(stored[y == i].T, ddof=0) * shares[i] for i in range(c))
        floor = 0.03 * stored.var(axis=0).mean()
        metric = np.linalg.cholesky(np.linalg.inv(within + floor * np.eye(c)))
        stored, features = stored @ metric, features @ metric
    distances = 1 - normalize(features) @ normalize(stored).T
    # Only the ratios of the weights count here.
    divisors = (weights / np.exp(np.log(weights).mean())) ** (2 / c)
    for i in range(c):
        count = int((y == i).sum() ** 0.5) if n_neighbors == "auto" else n_neighbors
        r = np.sort(distances[:, y == i])[:, :count].mean(axis=1) / divisors[i]
        wanted = 1 - r
        if n_neighbors == "auto":
            prior = weights[i] * shares[i] / (weights @ shares)
            to_mean = ((features - stored[y == i].mean(axis=0)) ** 2).sum(axis=1) / 2
            wanted = np.log(prior) - to_mean - 6 * (stored**2).sum(axis=1).mean() * r
        assert_close(model.decision_function(X + 0.3)[:, i], wanted, 1e-5)


@pytest.mark.parametrize("heavy", range(3))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_row_stored_in_every_class_goes_to_the_heaviest(heavy, dtype):
    X, y, widths = make_views()
    disputed = np.random.default_rng(1).normal(size=(20, 13)).astype(dtype)
    X, y = np.vstack([X, disputed.repeat(3, axis=0)], dtype=dtype), np.r_[y, [0, 1, 2] * 20]
    model = LWDR(widths, n_neighbors=1, class_weight={heavy: 1.5}).fit(X, y)
    assert_array_equal(model.predict(disputed), heavy)


def test_a_class_stores_at_most_256_samples():
    X, y, widths = make_views((1500, 257, 256, 40, 9))
    scores = LWDR(widths, n_neighbors=1).fit(X, y).decision_function(X)
    is_stored = scores[np.arange(len(y)), y] > 1 - 1e-12  # it is its own nearest sample
    assert_array_equal(np.bincount(y[is_stored]), [256, 256, 256, 40, 9])


def test_a_class_of_a_few_repeated_rows_stores_them_whatever_their_weights():
    # Added up by distinct row and by class, these weights differ in their last digits.
    rng = np.random.default_rng(0)
    distinct, labels, widths = make_views((3,) * 10)
    rows = rng.integers(30, size=4000)
    model = LWDR(widths, n_neighbors=1).fit(distinct[rows], labels[rows], rng.uniform(1, 2, 4000))
    assert_allclose(model.decision_function(distinct)[np.arange(30), labels], 1)


def fit_with_a_rare_view(rare, y, size):
    """A nearest-sample model of `size` rows a class, of which only the first have `rare`."""
    labels = np.r_[y, np.repeat(np.arange(3), size - np.bincount(y))]
    X = np.full((len(labels), 1 + rare.shape[1]), np.nan)
    X[:, 0], X[: len(y), 1:] = np.random.default_rng(0).normal(size=len(X)), rare
    return LWDR([1, rare.shape[1]], n_neighbors=1, **TIGHT).fit(X, labels)


def alone(rare):
    return np.column_stack([np.full(len(rare), np.nan), rare])


@pytest.mark.parametrize(("having", "size"), [(140, 4000), (18, 450)])
def test_class_means_stand_in_where_few_stored_samples_have_the_view(having, size):
    # About ten a class do, which is a poor picture of classes that overlap.
    rare, y, _ = make_views((having,) * 3, (4,))
    model = fit_with_a_rare_view(rare, y, size)
    features = model.transform(alone(rare))
    means = [features[y == i].mean(axis=0) for i in range(3)]
    assert_close(model.decision_function(alone(rare)), normalize(features) @ normalize(means).T)


def test_a_few_dozen_stored_samples_follow_classes_that_their_means_cannot():
    rng = np.random.default_rng(0)
    clump = np.arange(1200) % 6
    angles, y = clump * np.pi / 3, clump % 3  # a class has two opposite clumps
    rare = np.c_[np.cos(angles), np.sin(angles)] + 0.02 * rng.normal(size=(1200, 2))
    rare += 0.2 * np.c_[np.cos(2 * angles), -np.sin(2 * angles)]  # for a linear fit to find
    model = fit_with_a_rare_view(rare[:900], y[:900], 2000)
    assert model.score(alone(rare[900:]), y[900:]) > 0.95


@pytest.mark.parametrize("sizes", [(3, 11, 6), (700, 100, 300)])
def test_features_that_differ_only_by_rounding_leave_the_class_shares_to_decide(sizes):
    X, y, widths = make_views(sizes)
    scores = LWDR(widths).fit(np.ones_like(X), y).decision_function(X)
    assert_allclose(scores, np.tile(np.log(np.bincount(y) / len(y)), (len(y), 1)), atol=0.01)


def test_features_that_a_heavy_penalty_leaves_tiny_still_decide():
    X, y, widths = make_views((30, 20, 10), signal=3)
    assert LWDR(widths, beta=1e4).fit(X, y).score(X, y) > 0.95
