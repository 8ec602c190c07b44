"""Guesses the views that a sample lacks, from the training samples that are most like it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from viewfold._cluster.view_metric import measured, side_by_side
from viewfold._data.kernels import SQUARED_DISTANCE
from viewfold._data.samples import Samples
from viewfold._runtime.native import core

# The donors of each view: this many, or that many for each cluster.
_DONORS, _DONORS_A_CLUSTER = 2048, 16
# A guess is the mean of a quarter of a cluster's donors, within these limits.
_FEWEST_IN_A_GUESS, _MOST_IN_A_GUESS = 3, 10
_BLOCK_ENTRIES = 2**20


class Gapped(NamedTuple):
    """Samples in a model's metric, with zeros in the views that they lack."""

    values: Any
    bounds: np.ndarray  # of the views that have weight
    blanks: np.ndarray  # (n_samples, n_views): the share of its cells that are blank, or 1 for all
    has_unit_rows: list[bool]


@dataclass(frozen=True)
class Donors:
    """A bounded subsample of the training samples."""

    rows: np.ndarray
    blanks: np.ndarray  # theirs, as in `Gapped`
    count: int  # in each guess

    @classmethod
    def among(cls, blanks: np.ndarray, n_clusters: int) -> Self:
        order, present = np.random.default_rng(0).permutation(len(blanks)), blanks < 1
        ranks = np.where(present[order], present[order].cumsum(axis=0), np.inf)
        rows = np.sort(order[(ranks <= max(_DONORS, _DONORS_A_CLUSTER * n_clusters)).any(axis=1)])
        count = np.clip(len(rows) // n_clusters // 4, _FEWEST_IN_A_GUESS, _MOST_IN_A_GUESS)
        return cls(rows, blanks[rows], int(count))

    @property
    def present(self) -> np.ndarray:
        return self.blanks < 1

    def complete(self, gapped: Gapped, training: Any, threads: int) -> Samples:
        """The samples with their guesses, and the squared length that these leave `unknown`.

        A mean is shorter than the rows that it stands for. If that length did not count in their
        distances, the samples that lack a view would be one another's neighbours.
        """
        values, bounds, blanks, _ = gapped
        if not blanks.any():
            return Samples(values, bounds[[0, -1]])
        spans, pool = [slice(*ends) for ends in pairwise(bounds)], training[self.rows]
        pools = [pool[having, span] for having, span in zip(self.present.T, spans, strict=True)]
        blocks, lacks = [values[:, span] for span in spans], blanks == 1
        unknown = np.zeros(len(blanks))
        for view, mixture in enumerate(self._mixtures(blocks, ~lacks, pools, threads)):
            pool, shares = pools[view], blanks[:, view]
            guess = side_by_side([mixture.astype(pool.dtype) @ pool])
            before, after = (measured(x, threads).squared_lengths[:, 0] for x in (pool, guess))
            variance = core.column_moments(pool, None, threads).variance.sum()
            if gapped.has_unit_rows[view]:  # which stretched the other cells over the blank ones
                lost = shares * min(variance / (before.mean() or 1), 1)
                blocks[view] = (
                    sparse.diags_array(np.sqrt(1 - lost).astype(pool.dtype)) @ blocks[view]
                )
            else:
                variance /= 1 - self.blanks[self.present[:, view], view].mean()
            unknown += np.where(lacks[:, view], mixture @ before - after, shares * variance)
            blocks[view] = blocks[view] + guess
        return Samples(side_by_side(blocks), bounds[[0, -1]], unknown=unknown.clip(min=0)[:, None])

    def _mixtures(
        self, blocks: list[Any], present: np.ndarray, pools: list[Any], threads: int
    ) -> list[Any]:
        """For each view, the share of each of its donors in each sample's guess."""
        counts = [min(self.count, pool.shape[0]) for pool in pools]
        nearest: list[list[np.ndarray]] = [[np.empty((0, count), int)] for count in counts]
        measures = list(map(SQUARED_DISTANCE.expansion, pools))
        incomplete, step = np.flatnonzero(~present.all(axis=1)), _BLOCK_ENTRIES // len(self.rows)
        for first in range(0, len(incomplete), step):
            rows = incomplete[first : first + step]
            # Over the sample's views. A donor that lacks one is at the mean distance in it.
            totals = np.zeros((len(self.rows), len(rows)))
            for view, (block, measure) in enumerate(zip(blocks, measures, strict=True)):
                if len(having := np.flatnonzero(present[rows, view])):
                    found = SQUARED_DISTANCE.product(block[rows[having]], measure, threads)
                    found -= found.mean(axis=1, keepdims=True)
                    totals[np.ix_(self.present[:, view], having)] += found.T
            for view, count in enumerate(counts):
                among = totals.T[np.ix_(~present[rows, view], self.present[:, view])]
                nearest[view].append(np.sort(among.argpartition(count - 1)[:, :count]))
        mixtures = []
        for view, (count, pool) in enumerate(zip(counts, pools, strict=True)):
            columns, starts = np.vstack(nearest[view]), np.r_[0, np.cumsum(~present[:, view])]
            parts = np.full(columns.size, 1 / count), columns.ravel(), count * starts
            mixtures.append(sparse.csr_array(parts, (len(present), pool.shape[0])))
        return mixtures
