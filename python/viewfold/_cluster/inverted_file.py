"""Approximate neighbours: the samples are cut into cells, and a query searches the nearest few."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from viewfold._data.samples import Samples, sorting_order
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

_CELL_ROWS, _PROBES = 256, 10
# With fewer cells than this, a search of all pairs, which serve both their ends, is as fast.
FEWEST_ROWS = 64 * _CELL_ROWS
# From this many cells, their centres are cut into cells too, or building would take quadratic time.
_MANY_CELLS, _CELL_CENTRES = 1024, 48
# k-means finds the centres on this many rows a cell, in so many steps.
_ROWS_A_CENTRE, _STEPS = 16, 3
# Cells lie in at most this many principal directions, which are found on so many rows.
_DIRECTIONS, _ROWS_FOR_DIRECTIONS = 64, 2048


@dataclass(frozen=True)
class InvertedFile:
    """Cells are only candidates. Distances are those of the samples themselves."""

    centring: Scaling
    directions: np.ndarray | None  # None if the rows are narrow and dense
    centres: np.ndarray
    members: Any = None  # of cell c are members[bounds[c]:bounds[c + 1]]
    bounds: Any = None

    @classmethod
    def of(cls, rows: Samples, threads: int, size: int = _CELL_ROWS) -> tuple[Self, np.ndarray]:
        """Also gives the `probes` of these rows. It does not depend on a seed."""
        order, n_cells = np.random.default_rng(0).permutation(len(rows)), len(rows) // size
        few, directions = rows[order[:_ROWS_FOR_DIRECTIONS]], None
        moments = core.column_moments(few, None, threads)
        scale = np.full(len(moments.mean), (moments.variance.sum() or 1) ** -0.5)
        centring = Scaling(None, (False,), moments.mean, scale)
        if sparse.issparse(rows.values) or len(scale) > 2 * _DIRECTIONS:
            guess = core.densify(few[np.arange(min(_DIRECTIONS, len(scale)))], centring, threads)
            # Under a ridge above every eigenvalue, whitening keeps the distances as they are.
            directions = core.whitening(few, centring, guess.T, len(few), threads)
        cells = cls(centring, directions, np.empty(0))
        points = cells._points(rows[order[: _ROWS_A_CENTRE * n_cells]], threads)
        cells = replace(
            cells, centres=_near_ones_together(_kmeans(points, n_cells, threads), threads)
        )
        probes = _nearest(cells._points(rows, threads), cells.centres, _PROBES, threads)
        bounds = np.r_[0, np.bincount(probes[:, 0], minlength=n_cells).cumsum()]
        return replace(cells, members=sorting_order(probes[:, 0]), bounds=bounds), probes

    def probes(self, queries: Samples, threads: int) -> np.ndarray:
        """The cells that each query searches, the nearest first."""
        points = self._points(queries, threads)
        return core.nearest_neighbours(points, self.centres, False, _PROBES, threads).indices

    def _points(self, rows: Samples, threads: int) -> np.ndarray:
        if self.directions is None:
            return core.densify(rows, self.centring, threads)
        return core.project(rows, self.centring, self.directions, threads)


def _nearest(points: np.ndarray, centres: np.ndarray, count: int, threads: int) -> np.ndarray:
    """The centres of very many points."""
    if len(centres) < _MANY_CELLS:
        return core.nearest_neighbours(points, centres, False, count, threads).indices
    bounds = np.array([0, centres.shape[1]])
    cells = InvertedFile.of(Samples(centres, bounds), threads, _CELL_CENTRES)[0]
    probes = cells.probes(Samples(points, bounds), threads)
    return core.nearest_neighbours(points, centres, False, count, threads, cells, probes).indices


def _near_ones_together(centres: np.ndarray, threads: int) -> np.ndarray:
    """In an order in which one cell's work leaves the next one's rows in the cache."""
    nearest = core.nearest_neighbours(None, centres, False, _PROBES // 2, threads).indices
    parts = np.ones(nearest.size), nearest.ravel(), np.arange(len(centres) + 1) * nearest.shape[1]
    return centres[reverse_cuthill_mckee(sparse.csr_array(parts, (len(centres),) * 2))]


def _kmeans(points: np.ndarray, count: int, threads: int) -> np.ndarray:
    """From the first points. Random centres follow the density, which keeps the cells even."""
    centres = points[:count]
    for _ in range(_STEPS):
        cells = _nearest(points, centres, 1, threads)[:, 0]
        members = sparse.eye_array(count, dtype=points.dtype, format="csc")[:, cells]
        centres = (members @ points + centres) / (1 + members.sum(axis=1))[:, None]
    return centres
