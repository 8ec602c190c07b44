"""The multilevel eigensolver, against a dense decomposition.

It stops within a few percent, since its vectors only seed k-means. So eigenvalues are compared by
their distance from the top of the spectrum, and vectors only where a gap defines them.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from tests.core.parts import parts

WANTED, WIDTH = 5, 16


def neighbours(points):
    return kneighbors_graph(points, 8)


def communities(n, rng):
    same = np.arange(n)[:, None] % WANTED == np.arange(n) % WANTED
    return rng.random((n, n)) < np.where(same, 60 / n, 1 / n)


GRAPHS = {
    "communities": lambda rng: communities(900, rng),
    "components": lambda rng: neighbours(make_blobs(800, 10, centers=WANTED, random_state=0)[0]),
    "sheet": lambda rng: neighbours(rng.random((1000, 2))),
    "no structure": lambda rng: neighbours(rng.normal(size=(600, 30))),
    "path": lambda rng: np.eye(700, k=1),
    "star": lambda rng: np.outer(np.arange(200) == 0, np.arange(200) > 0),
    "no links": lambda rng: np.eye(100),
    "uneven weights": lambda rng: communities(500, rng) * rng.lognormal(0, 2, (500, 500)),
    "too small to coarsen": lambda rng: neighbours(rng.random((60, 2))),
    "as small as the block": lambda rng: rng.random((WIDTH, WIDTH)),
}


def affinity_of(name):
    links = sparse.csr_array(GRAPHS[name](np.random.default_rng(0)), dtype=float)
    affinity = links + links.T
    affinity.sort_indices()
    return affinity


def solve(affinity, factor, threads=2):
    return parts.graph_eigenpairs(affinity, factor, (factor**2).sum(), WANTED, WIDTH, threads)


def dense_operator(affinity, factor):
    roots = np.sqrt(affinity.sum(axis=1))
    return affinity.toarray() / np.outer(roots, roots) + factor @ factor.T


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("rank", [0, 2])
def test_the_leading_eigenvalues_are_found(name, rank):
    affinity = affinity_of(name)
    n = affinity.shape[0]
    # Like a fit's factor, this one lies near the graph's leading eigenvectors.
    factor = np.zeros((n, 0))
    factor = 0.2 * linalg.eigh(dense_operator(affinity, factor))[1][:, n - 3 - rank : n - 3]
    factor += np.random.default_rng(1).normal(size=factor.shape) * 0.02 / np.sqrt(n)
    operator = dense_operator(affinity, factor)
    exact = linalg.eigvalsh(operator)[::-1][:WIDTH]
    values, vectors = solve(affinity, factor)
    assert_allclose(vectors.T @ vectors, np.eye(WIDTH), rtol=0, atol=1e-8)
    assert_allclose(vectors.T @ operator @ vectors, np.diag(values), rtol=0, atol=1e-8)
    assert (values <= exact + 1e-10).all()
    assert (exact - values)[:WANTED].mean() <= 0.02 * (exact[0] - exact[-1]) + 1e-10


@pytest.mark.parametrize("name", ["communities", "components"])
def test_the_vectors_above_a_gap_span_the_right_space(name):
    affinity = affinity_of(name)
    factor = np.zeros((affinity.shape[0], 0))
    exact = linalg.eigh(dense_operator(affinity, factor))[1][:, -WANTED:]
    assert linalg.subspace_angles(solve(affinity, factor)[1][:, :WANTED], exact).max() < 0.01


def test_the_bits_do_not_depend_on_the_threads():
    rng = np.random.default_rng(0)
    links = sparse.csr_array(neighbours(rng.random((15_000, 3))))
    affinity, factor = (links + links.T).sorted_indices(), rng.normal(size=(15_000, 2)) / 1e3
    assert_array_equal(solve(affinity, factor, 1)[1], solve(affinity, factor, 3)[1])
