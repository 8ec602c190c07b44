import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.neighbors import KNeighborsClassifier

from bench.reference.rivals import ADR, FLR

VIEWS = {"a": slice(0, 3), "b": slice(3, 8), "c": slice(8, 12)}
rng = np.random.default_rng(0)
y = np.repeat([0, 1, 2, 3], [5, 6, 7, 8])
X = rng.normal(size=(4, 12))[y] + rng.normal(size=(26, 12)) + 1
X_new = rng.normal(size=(200, 12)) + 1
Y = np.eye(4)[y]


def nearest(stored, features):
    return KNeighborsClassifier(1, metric="cosine").fit(stored, y).predict(features)


@pytest.mark.parametrize("gamma", [0.5, 10])
def test_adr_matches_a_convex_solver(gamma):
    # Minimising over M leaves the squared hinge loss, and over δ the squared sum of norms.
    W, b = cp.Variable((12, 4)), cp.Variable((1, 4))
    margins = cp.multiply(2 * Y - 1, X @ W + np.ones((26, 1)) @ b)
    norms = sum(cp.norm(W[view], "fro") for view in VIEWS.values())
    problem = cp.Problem(cp.Minimize(cp.sum_squares(cp.pos(1 - margins)) + gamma * norms**2))
    problem.solve(solver=cp.SCS, eps=1e-10)

    model = ADR(VIEWS, gamma=gamma, tol=1e-13).fit(X, y)
    assert model.objective_history_[-1] == pytest.approx(problem.value, rel=1e-7)
    assert np.all(np.diff(model.objective_history_) < 1e-12)
    assert_allclose(model.coef_.T, W.value, atol=1e-4)
    assert_allclose(model.intercept_, b.value[0], atol=1e-3)
    weights = [np.linalg.norm(W.value[view]) / norms.value for view in VIEWS.values()]
    assert_allclose(model.view_weights_, weights, atol=1e-4)
    stored, features = ((rows - X.mean(axis=0)) @ W.value for rows in (X, X_new))
    assert_array_equal(model.predict(X_new), nearest(stored, features))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_flr_matches_a_direct_search_over_its_factors(rank):
    def product(factors):
        return factors[: 12 * rank].reshape(12, rank) @ factors[12 * rank :].reshape(rank, 4)

    def objective(W):
        return sum(np.sum((Y - X[:, v] @ W[v]) ** 2) for v in VIEWS.values()) + 2 * np.sum(W**2)

    start = np.random.default_rng(1).normal(size=16 * rank) / 10
    best = minimize(lambda f: objective(product(f)), start, jac="3-point", tol=1e-8)
    W = np.vstack(FLR([3, 5, 4], penalty=2, rank=rank).fit(X, y).projections_)
    assert objective(W) == pytest.approx(best.fun, rel=1e-9)
    assert_allclose(W, product(best.x), atol=1e-6)


def test_flr_follows_the_majority_of_views():
    model = FLR(VIEWS).fit(X, y)
    pairs = zip(VIEWS.values(), model.projections_, strict=True)
    votes = np.array([nearest(X[:, v] @ W, X_new[:, v] @ W) for v, W in pairs])
    backing = (votes == model.predict(X_new)).sum(axis=0)
    assert_array_equal(backing, [np.bincount(column).max() for column in votes.T])
