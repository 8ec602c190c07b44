"""The tiled search and that of cells, against sorting every distance."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from viewfold._runtime.native import core

pytestmark = [
    pytest.mark.parametrize("by_cells", [True, False], ids=["cells", "tiles"]),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]

# On a grid, differences are exact in either precision, and so ties are true ties.
CLOUDS = {
    "line": lambda rng, n: rng.integers(2**14, size=(n, 1)),
    "cube": lambda rng, n: rng.integers(2**12, size=(n, 3)) / 64,
    "wide": lambda rng, n: rng.integers(2**10, size=(n, 19)),
    "many ties": lambda rng, n: rng.integers(5, size=(n, 2)),
    "one point": lambda rng, n: np.ones((n, 2)),
    "constant column": lambda rng, n: rng.integers(2**12, size=(n, 3)) * [1, 0, 1],
    "far from zero": lambda rng, n: rng.integers(100, size=(n, 2)) + 2**23,
    "tiny": lambda rng, n: rng.integers(100, size=(n, 2)) * 2.0**-100,
    "two scales": lambda rng, n: rng.integers(30, size=(n, 2)) + rng.integers(2, size=(n, 1)) * 1e6,
}


def check(queries, references, count, by_cells, threads=2):
    distances = cdist(queries, references, "sqeuclidean")
    if queries is references:
        np.fill_diagonal(distances, np.inf)
    cells, rng = (), np.random.default_rng(0)
    if by_cells:  # A query whose three cells hold too few references searches all of them.
        homes, probes = (
            rng.integers(5, size=len(references)),
            rng.random((len(queries), 5)).argsort(),
        )
        bounds = np.r_[0, np.bincount(homes, minlength=5).cumsum()]
        cells = SimpleNamespace(members=homes.argsort(), bounds=bounds), probes[:, :3]
        within = np.where((probes[:, :3, None] == homes).any(axis=1), distances, np.inf)
        distances = np.where(np.isfinite(within).sum(axis=1)[:, None] < count, distances, within)
    expected = np.argsort(distances, kind="stable")[:, :count]  # a tie goes to the lower index
    asked = None if queries is references else queries
    found = core.nearest_neighbours(asked, references, False, count, threads, *cells)
    assert_array_equal(found.indices, expected)
    assert_allclose(found.distances, np.take_along_axis(distances, expected, axis=1), rtol=1e-9)


@pytest.mark.parametrize("name", CLOUDS)
def test_neighbours_within_a_set_and_of_new_rows(name, by_cells, dtype):
    rng = np.random.default_rng(0)
    references = CLOUDS[name](rng, 500).astype(dtype)
    check(references, references, 7, by_cells)
    for n in (1, 200, 500):
        check(CLOUDS[name](rng, n).astype(dtype), references, 7, by_cells)


@pytest.mark.parametrize("n", [2, 16, 17, 33, 193])
def test_one_neighbour_and_all_of_them(n, by_cells, dtype):
    points = CLOUDS["cube"](np.random.default_rng(n), n).astype(dtype)
    check(points, points, 1, by_cells)
    check(points, points, n - 1, by_cells)
    check(points + 100, points, n, by_cells)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_search_that_is_large_enough_for_threads(threads, by_cells, dtype):
    points = CLOUDS["cube"](np.random.default_rng(0), 1500).astype(dtype)
    check(points, points, 10, by_cells, threads)
