"""Small seeded problems, and their optimum by CVXPY."""

import numpy as np
from numpy.testing import assert_allclose

from bench.reference.lwdr import view_slices

TIGHT = {"tol": 1e-12, "max_iter": 5000}

# Without the low-rank term and the Huber loss, LWDR is ridge regression with a ridge of 4β.
RIDGE = {"alpha": 0, "gamma": 1e6} | TIGHT


def make_views(sizes=(8, 8, 8), widths=(4, 6, 3), seed=0, signal=1.0):
    """Gaussian classes in shuffled rows. Each view has less signal than the one before."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    strength = np.repeat(signal / np.arange(1, len(widths) + 1), widths)
    means = rng.normal(size=(len(sizes), sum(widths))) * strength
    return means[y] + rng.normal(size=(len(y), sum(widths))), y, list(widths)


def assert_close(found, wanted, tolerance=1e-6):
    """Equal to within a share of the largest entry."""
    assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def cvxpy_objective(X, y, model, weights=None, at_model=False):
    """The optimum of the model's problem, or the best value with its coefficients fixed."""
    import cvxpy as cp

    roots = np.ones((len(y), 1)) if weights is None else np.sqrt(weights)[:, None]
    Y = roots * (y[:, None] == np.unique(y))
    H, E = cp.Variable(Y.shape), cp.Variable(Y.shape)
    if at_model:
        W, b = model.coef_.T, model.intercept_[None]
    else:
        W, b = cp.Variable((X.shape[1], Y.shape[1])), cp.Variable((1, Y.shape[1]))
    fitted = (roots * X) @ W + (roots @ b if model.fit_intercept else 0)
    norms = cp.hstack([cp.norm(W[view], "fro") for view in view_slices(model.views)])
    total = (
        cp.sum_squares(fitted - H) / 2
        + cp.sum_squares(H + E - Y) / 2
        + model.alpha * sum(cp.normNuc(H[np.flatnonzero(y == c)]) for c in np.unique(y))
        + model.beta * (cp.square(cp.sum(norms)) if model.learn_view_weights else cp.sum_squares(W))
        + model.gamma * cp.sum(cp.norm(E, axis=0))
    )
    return cp.Problem(cp.Minimize(total)).solve(solver="CLARABEL")
