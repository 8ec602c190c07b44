"""How much the graph weighs in the objective, and when a fit stops or is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench.reference import concepts as reference
from tests.concepts.problems import blobs, fit
from viewfold import LRCF

SEEDS = pytest.mark.parametrize("seed", range(3))


def trust_of(model, X):
    return model.regularization_ * model.n_clusters / (model.alpha * np.square(X).sum())


def test_the_defaults_minimise_the_manuals_objective():
    X, _ = blobs(200, 5, spread=1.5)
    model = LRCF(3, random_state=0).fit(X)
    errors = np.eye(200) - reference.local_predictors(X, X, reference.nearest_neighbours(X, 5))
    left = np.sort(np.square(errors @ X).sum(axis=1))[:-2].mean()
    strength = 10 * (X.var(axis=0).sum() / left - 1) * np.square(X).sum() / 3
    v = model.embedding_
    bracket = np.square(errors @ v).sum() + 10 / 2 * np.square(v.T @ v - np.eye(3)).sum()
    expected = np.square(X - v @ model.components_).sum() + strength * bracket
    assert model.objective_history_[-1] == pytest.approx(expected)


def test_a_graph_that_predicts_nothing_still_counts_a_little():
    X = np.random.default_rng(0).normal(size=(100, 2000))
    assert trust_of(LRCF(2, scaling=None, random_state=0).fit(X), X) == pytest.approx(0.1)


def test_a_graph_that_predicts_everything_leaves_the_fit_term_its_digits():
    X, y = blobs(spread=1e-7)
    model = fit(LRCF, X, y)
    assert trust_of(model, X) == pytest.approx(1e6)
    assert_allclose(model.inverse_transform(model.embedding_), X, atol=1e-2)


@pytest.mark.parametrize(("n_neighbors", "kept"), [(5, 32), (40, 40)])
def test_a_sample_with_many_links_keeps_the_nearest(n_neighbors, kept):
    X, y = blobs(spread=2)
    model = fit(LRCF, X, y, np.ones((90, 90)), n_neighbors=n_neighbors)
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
