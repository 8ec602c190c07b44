"""Left-out accuracy under the rule that predicts, and the choices that it overrules."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import normalize

from viewfold import LWDR, LWDRCV

from .problems import make_views


def ordered_classes(n_classes, width, seed):
    """Classes in a row along one column. A regression's largest output is never a middle one's."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=3000)
    X = rng.normal(size=(3000, width))
    X[:, 0] += 10 * y
    return X, y


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_classes", "width"), [(4, 12), (5, 10), (8, 30)])
@pytest.mark.parametrize(("estimator", "n"), [(LWDR, 250), (LWDR, 2000), (LWDRCV, 250)])
def test_ordered_classes_are_told_apart(estimator, n, n_classes, width, seed):
    X, y = ordered_classes(n_classes, width, seed)
    assert estimator().fit(X[:n], y[:n]).score(X[2000:], y[2000:]) > 0.95


def test_left_out_accuracy_tracks_new_rows_and_ranks_the_clearly_worse_last():
    X, y = ordered_classes(5, 10, 0)
    results = LWDRCV(alphas=[0.1]).fit(X[:300], y[:300]).cv_results_
    real = np.array(
        [LWDR(**each).fit(X[:300], y[:300]).score(X[300:], y[300:]) for each in results["params"]]
    )
    assert np.abs(results["left_out_accuracy"] - real).mean() < 0.05
    scores = results["mean_test_score"]
    assert np.isfinite(scores).all()
    assert scores[real < 0.8].max() < scores[real > 0.99].min()


@pytest.mark.parametrize("n_neighbors", [1, 3, 50])
@pytest.mark.parametrize("weighted", [False, True])
def test_hits_are_those_of_the_cosine_rule_on_a_ridge_without_the_row(n_neighbors, weighted):
    X, y, _ = make_views((20, 12, 7, 1), (15,), signal=0.6)
    weights = np.random.default_rng(0).integers(1, 3 if weighted else 2, len(y))
    # Without the low-rank term and the Huber loss, LWDR is ridge regression with a ridge of 4β.
    grid = {"alphas": [0], "betas": [0.5], "scalings": [None], "kernels": ["linear"]}
    model = LWDRCV(**grid, gamma=1e6, n_neighbors=n_neighbors).fit(X, y, weights)
    Y, anchors, hits = np.eye(4)[y], normalize(model.transform(X)), []
    for i in range(len(y)):
        rest = np.delete(np.arange(len(y)), i).repeat(np.delete(weights, i))
        A = X - X[rest].mean(axis=0)
        W = np.linalg.solve(A[rest].T @ A[rest] + 2 * np.eye(15), A[rest].T @ Y[rest])
        cosines = anchors[rest] @ (A[i] @ W + np.average(Y, 0, weights))
        nearness = {j: np.sort(cosines[y[rest] == j])[-n_neighbors:].mean() for j in set(y[rest])}
        hits.append(max(nearness, key=nearness.get) == y[i])
    wanted = np.average(hits, weights=weights)
    assert model.cv_results_["left_out_accuracy"][0] == pytest.approx(wanted)


@pytest.mark.parametrize("shape", [(300, 5), (300, 2000)])
def test_left_out_accuracy_is_at_chance_on_noise(shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(300) % 3
    assert LWDRCV().fit(X, y).cv_results_["left_out_accuracy"].max() < 1 / 3 + 0.1


@pytest.mark.heavy
def test_left_out_accuracy_does_not_depend_on_the_threads():
    X, y, widths = make_views((300, 300, 300), signal=0.3)
    one, two = (LWDRCV(widths, betas=[1], alphas=[0.1], n_threads=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.cv_results_["left_out_accuracy"], two.cv_results_["left_out_accuracy"])
