"""The training samples as candidates for neighbours, which `fit` and `predict` both search."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from viewfold._data.samples import Samples
from viewfold._runtime.memory import Need, require_memory
from viewfold._runtime.native import core

# Of a local predictor, relative to the mean squared distance to its neighbours. Without one, more
# neighbours than dimensions would leave the weights undetermined.
_RIDGE = 0.1
# The most links that a local predictor takes from a user's graph, since it costs their cube.
MOST_LINKS = 32
# Queries of the tree between two chances to interrupt.
_BLOCK_ROWS = 2**16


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

    def search(
        self, queries: Samples | None, among: np.ndarray, count: int, threads: int
    ) -> "core.Neighbours":
        """The `count` nearest of the samples `among`. Queries of None are those samples too."""
        candidates, width = None, self.values.shape[1]
        # A query visits about 2^width leaves of a tree. A leaf costs as much as a few hundred
        # references do in a product, and building the tree as much as a few hundred queries.
        is_narrow = width < np.log2(len(among) / 256) and not sparse.issparse(self.values)
        references = self.samples[among]
        if is_narrow and (queries is None or len(queries) > 256):
            points = None if queries is None else queries.copy(threads).values
            candidates = tree_candidates(
                points, self.values[among], count, threads, references.unknown
            )
        return core.nearest_neighbours(
            queries, references, self.is_kernel, count, threads, candidates
        )

    def nearest(self, queries: Samples | None, count: int, threads: int) -> "core.Neighbours":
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
        return self.search(queries, self.references, count, threads)

    def links(self, nearest: "core.Neighbours", count: int) -> Any:
        """Squared distances to the first `count` of the `nearest`, in the samples' columns."""
        columns = self.references[nearest.indices[:, :count]]
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        parts = nearest.distances[:, :count].flatten(), columns.ravel(), starts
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

    def predictors(self, queries: Any, links: Any, count: int, threads: int) -> Any:
        """The links, with the local predictors' weights in place of their values."""
        most = max(count, MOST_LINKS)
        links.data = core.local_predictors(
            queries, self.samples, self.is_kernel, links, _RIDGE, most, threads
        )
        links.eliminate_zeros()
        return links


def tree_candidates(
    queries: Any, references: np.ndarray, count: int, threads: int, unknown: Any = None
) -> np.ndarray:
    """Pairs of each query and its nearest references, with all that tie for the last place.

    The core then breaks the ties as in its own search, so that the kind of search changes nothing.
    """
    is_same = queries is None
    queries, count = references if is_same else queries, count + is_same  # each finds itself too
    if unknown is not None:  # A query's own is the same for all of its references.
        references = np.column_stack([references, np.sqrt(unknown)])
        queries = np.column_stack([queries, np.zeros(len(queries))])
    tree, pairs = KDTree(references), []
    workers = threads or core.openmp_threads() or 1
    order = tree.indices if is_same else np.arange(len(queries))  # so its leaf is in the cache
    for first in range(0, len(order), _BLOCK_ROWS):
        rows, wanted = order[first : first + _BLOCK_ROWS], count + 1
        while len(rows):
            wanted = min(wanted, tree.n)
            lengths, found = tree.query(queries[rows], range(1, wanted + 1), workers=workers)
            # The margin allows for the core's differences in float32.
            done = (lengths[:, -1] > (1 + 1e-6) * lengths[:, count - 1]) | (wanted == tree.n)
            pairs.append(np.column_stack([rows[done].repeat(wanted), found[done].ravel()]))
            rows, wanted = rows[~done], 2 * wanted
    return np.concatenate(pairs)
