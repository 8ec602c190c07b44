"""The training samples as candidates for neighbours, which `fit` and `predict` both search."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from viewfold._cluster.inverted_file import FEWEST_ROWS, InvertedFile
from viewfold._data.samples import Samples
from viewfold._runtime.memory import Need, require_memory
from viewfold._runtime.native import core

# Of a local predictor, relative to the mean squared distance to its neighbours. Without one, more
# neighbours than dimensions would leave the weights undetermined.
_RIDGE = 0.1
# The cells of a query hold too few of its neighbours beyond this many.
_MOST_FROM_CELLS = 256


@dataclass(frozen=True)
class NeighbourIndex:
    """Only `references` can be neighbours: the first of each set of identical rows.

    Otherwise a few copies would fill one another's lists, and be cut off from the rest.
    """

    values: Any  # the scaled samples or, if `is_kernel`, their inner products
    is_kernel: bool
    references: np.ndarray
    originals: np.ndarray  # for each sample, the first that is identical to it
    unknown: np.ndarray | None = None  # as in `Samples`. It adds to each of a sample's distances
    cells: InvertedFile | None = None  # of the references
    probes: Any = None  # the cells that each reference searches

    @classmethod
    def of(
        cls, values: Any, is_kernel: bool, has_unit_rows: Any, threads: int, unknown: Any = None
    ) -> Self:
        scan = core.scan_rows(values, True, threads)
        _, firsts, kinds = np.unique(scan.keys, return_index=True, return_inverse=True)
        originals = firsts[kinds]
        is_reference = originals == np.arange(len(originals))
        if has_unit_rows and scan.squared_lengths.any():
            # A zero row has no direction, yet it is nearer to a unit row than most other rows are.
            is_reference &= scan.squared_lengths[:, 0] > 0
        return cls(values, is_kernel, np.flatnonzero(is_reference), originals, unknown)

    @property
    def samples(self) -> Samples:
        return Samples(self.values, np.array([0, self.values.shape[1]]), unknown=self.unknown)

    def variance(self, threads: int) -> float:
        """The mean squared distance of the samples from their mean."""
        if self.is_kernel:
            return float(self.values.diagonal().mean(dtype=float) - self.values.mean(dtype=float))
        return float(core.column_moments(self.values, None, threads).variance.sum())

    def with_cells(self, threads: int) -> Self:
        """Ready for an approximate search, if there are enough samples for one."""
        if self.is_kernel or len(self.references) < FEWEST_ROWS:
            return self
        cells, probes = InvertedFile.of(self.samples[self.references], threads)
        return replace(self, cells=cells, probes=probes.astype(np.int32))

    def search(
        self, queries: Samples | None, among: np.ndarray, count: int, threads: int
    ) -> core.Neighbours:
        """Exactly the `count` nearest of the samples `among`. Queries of None are those too."""
        return core.nearest_neighbours(queries, self.samples[among], self.is_kernel, count, threads)

    def nearest(self, queries: Samples | None, count: int, threads: int) -> core.Neighbours:
        """The nearest references of the queries, or of the references themselves."""
        n_queries = len(self.references) if queries is None else len(queries)
        count = min(count, len(self.references) - (queries is None))
        if count == 0:  # one distinct row has no neighbour
            none = np.zeros((1, 0), int)
            return cast("core.Neighbours", SimpleNamespace(indices=none, distances=1.0 * none))
        require_memory(
            Need(
                n_queries * 16 * min(count**2, 4 * len(self.originals)),
                f"A graph with {count} neighbours for each of {n_queries:,} samples",
                "Use fewer samples, or lower n_neighbors if you have raised it.",
            )
        )
        if self.cells is None or count > _MOST_FROM_CELLS:
            return self.search(queries, self.references, count, threads)
        probes = self.probes if queries is None else self.cells.probes(queries, threads)
        references = self.samples[self.references]
        return core.nearest_neighbours(
            queries, references, self.is_kernel, count, threads, self.cells, probes
        )

    def links(self, queries: Samples | None, count: int, threads: int) -> Any:
        """Squared distances to the `nearest`, in the samples' columns."""
        nearest = self.nearest(queries, count, threads)
        columns = self.references.astype(np.int32)[nearest.indices]
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        starts = starts.astype(sparse.get_index_dtype(maxval=columns.size))
        parts = nearest.distances.ravel(), columns.ravel(), starts
        links = sparse.csr_array(parts, (len(columns), len(self.originals)))
        links.sort_indices()
        return links

    def for_samples(self, links: Any) -> Any:
        """Extend the references' links to all samples. A copy has those of its original."""
        n, count = len(self.originals), len(self.references)
        if count == n:
            return links
        rows = np.full(n, count)  # an added row, which is empty
        rows[self.references] = np.arange(count)
        links.resize(count + 1, n)
        return links[rows[self.originals]]

    def predictors(self, queries: Any, links: Any, most: int, threads: int) -> Any:
        """The weights of the local predictors, on the `most` shortest of each query's links."""
        weights = core.local_predictors(
            queries, self.samples, self.is_kernel, links, _RIDGE, most, threads
        )
        kept = np.flatnonzero(weights)
        starts = kept.searchsorted(links.indptr).astype(links.indptr.dtype)
        return sparse.csr_array((weights[kept], links.indices[kept], starts), links.shape)

    def by_cell(self) -> tuple[Self, np.ndarray]:
        """With each cell's samples side by side, and the place that each sample then has."""
        assert self.cells is not None
        members = self.references[self.cells.members]
        ranks = np.full(len(self.originals), len(members))
        ranks[members] = np.arange(len(members))
        order = ranks[self.originals].argsort(kind="stable")
        places = order.argsort()
        moved = replace(
            self,
            values=self.values[order],
            references=places[members],
            originals=places[self.originals[order]],
            unknown=None if self.unknown is None else self.unknown[order],
            cells=replace(self.cells, members=np.arange(len(members))),
            probes=self.probes[self.cells.members],
        )
        return moved, places
