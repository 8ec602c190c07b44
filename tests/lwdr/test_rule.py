"""The classification rules: class weights, ties, and which samples are stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from viewfold import LWDR

from .problems import assert_close, make_views


@pytest.mark.parametrize("weights", [(1, 5, 1), (0.5, 1, 2, 1, 9)], ids=str)
def test_class_weights_enter_the_cosine_rule_as_the_manual_says(weights):
    c, weights = len(weights), np.array(weights)
    X, y, widths = make_views(10 + 6 * np.arange(c), signal=0.5)
    model = LWDR(widths, class_weight=dict(enumerate(weights)), n_neighbors=3).fit(X, y)
    distances = 1 - normalize(model.transform(X + 0.3)) @ normalize(model.transform(X)).T
    # Only the ratios of the weights count here.
    divisors = (weights / np.exp(np.log(weights).mean())) ** (2 / c)
    for i in range(c):
        r = np.sort(distances[:, y == i])[:, :3].mean(axis=1) / divisors[i]
        assert_close(model.decision_function(X + 0.3)[:, i], 1 - r, 1e-5)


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


def clumps(n_rows):
    """Three classes in a plane, each of two opposite clumps. Their means say next to nothing."""
    rng, clump = np.random.default_rng(0), np.arange(n_rows) % 6
    angles = clump * np.pi / 3
    X = np.c_[np.cos(angles), np.sin(angles)] + 0.02 * rng.normal(size=(n_rows, 2))
    return X + 0.2 * np.c_[np.cos(2 * angles), -np.sin(2 * angles)], clump % 3


@pytest.mark.parametrize("size", [120, 6000])
def test_stored_samples_follow_classes_that_their_means_cannot(size):
    X, y = clumps(size + 300)
    assert LWDR().fit(X[:size], y[:size]).score(X[size:], y[size:]) > 0.98


def test_they_do_so_too_in_a_wide_view_that_few_training_rows_have():
    plane, y = clumps(6300)
    noise = np.random.default_rng(1).normal(size=(6300, 5))
    X = np.column_stack([noise[:, 0], np.tile(plane, 2) + 0.01 * noise[:, 1:]])
    X[900:6000, 1:] = X[6000:, 0] = np.nan
    assert LWDR([1, 4]).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.95


def test_unusually_clear_complete_rows_do_not_make_the_others_too_sure():
    rng, y = np.random.default_rng(0), np.arange(9000) % 2
    is_complete = np.arange(9000) < 900
    X = rng.normal(size=(9000, 6)) + np.where(is_complete, 4, 0.5)[:, None] * (y[:, None] - 0.5)
    X[~is_complete, 3:] = np.nan
    found = LWDR([3, 3]).fit(X[:6000], y[:6000]).predict_proba(X[6000:])
    assert found.max(axis=1).mean() < np.mean(found.argmax(axis=1) == y[6000:]) + 0.06


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("n_neighbors", "light"), [("auto", 1e-9), ("auto", 1), ("auto", 20), (5, 1e-9)]
)
@pytest.mark.heavy
def test_rows_of_next_to_no_weight_do_not_crowd_out_the_others(n_neighbors, light, seed):
    X, y, widths = make_views((4000,) * (2 + seed), (3 + seed, 2), seed, signal=2)
    y_train = np.r_[y[:200], (y[200:-1000] + 1) % (2 + seed)]
    weights = light * np.r_[np.full(200, 1e6), np.ones(len(y) - 1200)]
    model = LWDR(widths, n_neighbors=n_neighbors)
    wanted = model.fit(X[:200], y[:200]).score(X[-1000:], y[-1000:])
    assert model.fit(X[:-1000], y_train, weights).score(X[-1000:], y[-1000:]) > wanted - 0.04


@pytest.mark.parametrize("sizes", [(3, 11, 6), (700, 100, 300)])
def test_features_that_differ_only_by_rounding_leave_the_class_shares_to_decide(sizes):
    X, y, widths = make_views(sizes)
    scores = LWDR(widths).fit(np.ones_like(X), y).decision_function(X)
    assert_allclose(scores, np.tile(np.log(np.bincount(y) / len(y)), (len(y), 1)), atol=0.01)


def test_features_that_a_heavy_penalty_leaves_tiny_still_decide():
    X, y, widths = make_views((30, 20, 10), signal=3)
    assert LWDR(widths, beta=1e4).fit(X, y).score(X, y) > 0.95
