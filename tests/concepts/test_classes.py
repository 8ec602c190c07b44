"""What LRCCF makes of labels that are few, wrong or lopsided, and its probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import log_loss

from tests.concepts.problems import blobs, first_labels
from viewfold import LRCCF
from viewfold.model_selection import hide_labels

SEEDS = pytest.mark.parametrize("seed", range(3))


@SEEDS
@pytest.mark.parametrize("shape", ["blobs", "circles"])
def test_wrong_labels_are_found_and_do_not_spread(shape, seed):
    X, y = (
        make_circles(1000, noise=0.05, factor=0.5, random_state=seed)
        if shape == "circles"
        else blobs(1000, k=4, seed=seed)
    )
    is_wrong = np.arange(1000) < 20
    model = LRCCF(random_state=0).fit(X, first_labels((y + is_wrong) % (y.max() + 1), 100))
    assert_array_equal(model.doubted_, is_wrong)
    assert_array_equal(model.transduction_[100:], y[100:])
    assert_array_equal(model.predict(X), y)


@SEEDS
def test_hard_labels_are_not_taken_for_wrong_ones(seed):
    X, y = make_blobs(1500, centers=2 * np.eye(3), random_state=seed)
    assert LRCCF(random_state=0).fit(X, first_labels(y, 300)).doubted_.sum() < 15


@SEEDS
def test_a_class_with_few_labels_keeps_its_samples(seed):
    X, y = make_blobs(1500, centers=5 * np.eye(3), random_state=seed)
    partial = hide_labels(y, 3, random_state=seed)
    partial[np.flatnonzero(y == 0)[:150]] = 0
    inferred = LRCCF(random_state=0).fit(X, partial).transduction_
    assert min((inferred[y == c] == c).mean() for c in range(3)) > 0.95


@SEEDS
def test_labels_shape_the_metric(seed):
    """One column tells the classes apart, and the others hold clusters that cut across them."""
    rng, y = np.random.default_rng(seed), np.arange(1200) % 2
    X = np.c_[y + 0.2 * rng.normal(size=1200), blobs(1200, 40, 5, seed, spread=2)[0]]
    shaped, plain = (
        LRCCF(scaling=scaling, random_state=0).fit(X, first_labels(y, 150))
        for scaling in ("auto", "range")
    )
    assert (shaped.transduction_ == y).mean() > 0.95
    by_features = [(model.transform(X).argmax(axis=1) == y).mean() for model in (shaped, plain)]
    assert by_features[0] > max(by_features[1], 0.95)


@pytest.mark.heavy
@SEEDS
@pytest.mark.parametrize("width", [2, 30])
def test_probabilities_are_close_to_the_true_ones(width, seed):
    centres = 2.5 * np.eye(3, width)
    X, y = make_blobs(4000, centers=centres, random_state=seed)
    model = LRCCF(random_state=0).fit(X[:2000], first_labels(y[:2000], 300))
    found, y = model.predict_proba(X[2000:]), y[2000:]
    true = softmax(X[2000:] @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
    assert log_loss(y, found) < log_loss(y, true) + 0.1
    assert found.max(axis=1).mean() == pytest.approx((found.argmax(axis=1) == y).mean(), abs=0.05)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "params", [{}, {"regularizer": None}, {"init": "random"}, {"n_clusters": 5}]
)
def test_scores_probabilities_and_predictions_agree(params, k):
    X, y = blobs(200, k=k, spread=4)
    model = LRCCF(random_state=0, **params).fit(X, first_labels(y, 40))
    scores = model.decision_function(X)
    scores = np.c_[np.zeros(200), scores] if k == 2 else scores
    assert_allclose(model.predict_proba(X), softmax(scores, axis=1))
    assert_array_equal(model.predict(X), scores.argmax(axis=1))


def test_the_guide_learns_from_a_bounded_share_of_many_labels():
    X, y = make_blobs([5000, 30], centers=[(0, 0), (7, 0)], random_state=0)
    model = LRCCF(random_state=0).fit(X, y)
    assert_allclose(np.exp(model._predictor_.space.guide.log_shares), [1970 / 2000, 30 / 2000])
    assert model.score(X[y == 1], y[y == 1]) > 0.9
