"""How much the graph weighs in the objective, and when a fit stops or is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench.reference import concepts as reference
from tests.concepts.problems import blobs, dense_affinity, fit, measured_cut
from viewfold import LRCF
from viewfold._cluster.products import InnerProducts
from viewfold._runtime.native import core

SEEDS = pytest.mark.parametrize("seed", range(3))


def trust_of(model, X):
    """From λ = alpha · trust · (the variance along the k leading directions) / k, for narrow X."""
    return model.regularization_ * model.n_clusters / (model.alpha * len(X) * X.var(axis=0).sum())


def test_the_defaults_minimise_the_manuals_objective():
    X, _ = blobs(200, 3, spread=1.5)
    model = LRCF(3, scaling=None, random_state=0).fit(X)
    leak, _ = measured_cut(dense_affinity(X, 7, 2, 0.25), model.start_labels_)
    assert trust_of(model, X) == pytest.approx((8 * leak) ** -2)
    errors = np.eye(200) - reference.local_predictors(X, X, reference.nearest_neighbours(X, 7))
    v = model.embedding_
    bracket = np.square(errors @ v).sum() + 3 / 2 * np.square(v.T @ v - np.eye(3)).sum()
    expected = np.square(X - v @ model.components_).sum() + model.regularization_ * bracket
    assert model.objective_history_[-1] == pytest.approx(expected)


def test_the_objective_does_not_depend_on_the_start():
    X, y = blobs(spread=1)
    expected = fit(LRCF, X, y).regularization_
    for init in ("random", np.roll(y, 1)):
        assert fit(LRCF, X, y, init=init).regularization_ == pytest.approx(expected, rel=0.01)


@SEEDS
def test_the_variance_in_reach_is_that_of_the_leading_directions(seed):
    """Whether or not the guess has a part in them. It can only fall short."""
    rng = np.random.default_rng(seed)
    X = 50 + rng.normal(size=(400, 60)) * np.r_[30, 20, 10, np.ones(57)]
    exact = np.square(np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3]).sum()
    found = core.leading_variance(InnerProducts(X, False, 1.0), np.eye(3)[np.arange(400) % 3], 1)
    assert 0.97 * exact < found <= exact


def test_a_graph_that_needs_no_cut_leaves_the_fit_term_its_digits():
    X, y = blobs(width=3, spread=1e-7)
    model = fit(LRCF, X, y, scaling=None)
    assert trust_of(model, X) == pytest.approx(100 * len(X))
    assert_allclose(model.inverse_transform(model.embedding_), X, atol=1e-2)


@pytest.mark.parametrize(("n_neighbors", "kept"), [(5, 32), (40, 40)])
def test_a_sample_with_many_links_keeps_the_nearest(n_neighbors, kept):
    X, y = blobs(spread=2)
    model = fit(LRCF, X, y, np.ones((90, 90)), n_neighbors=n_neighbors, scaling=None)
    penalty = reference.penalty_matrix(X, reference.nearest_neighbours(X, kept), "local")
    expected = model.regularization_ * np.vdot(model.embedding_, penalty @ model.embedding_)
    assert model.objective_terms_["smoothness"][-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("params", "share"),
    [
        ({}, 1e-3),
        ({"regularizer": None}, 1e-5),
        ({"init": "random"}, 1e-5),
        ({"solver": "multiplicative"}, 1e-5),
    ],
)
def test_a_fit_stops_at_its_first_negligible_gain(params, share):
    for seed in range(6):
        history = fit(LRCF, *blobs(k=5, seed=seed, spread=3), **params).objective_history_
        gains = -np.diff(history) / history[0]
        assert gains[-1] <= share < gains[:-1].min(initial=1)


@SEEDS
def test_multiplicative_updates_can_mend_a_given_start(seed):
    """They need many more steps to raise an entry that starts at zero."""
    X, y = blobs(seed=seed)
    init = np.where(np.arange(90) < 9, (y + 1) % 3, y)
    model = fit(LRCF, X, y, init=init, solver="multiplicative", tol=0, max_iter=120)
    assert (model.labels_ != y).sum() <= 3


def test_a_kernel_that_is_not_positive_is_refused_once_the_fit_exploits_it():
    """No pair of samples gives it away. An error of half a percent below zero is let through."""
    angles = 2 * np.pi * np.subtract.outer(np.arange(90), np.arange(90)) / 90
    slight, gross = (1 + np.cos(angles) - share * np.cos(2 * angles) for share in (0.11, 0.16))
    arcs = np.arange(90) * 4 // 90
    model = LRCF(4, kernel="precomputed", regularizer=None, init=arcs, tol=0, max_iter=20)
    assert model.fit(slight).objective_terms_["fit"][-1] < 0
    with pytest.raises(ValueError, match="error is below zero"):
        model.fit(gross)
