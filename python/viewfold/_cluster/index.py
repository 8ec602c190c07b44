"""The training samples as candidates for neighbours, which `fit` and `predict` both search."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from viewfold._data.samples import Samples
from viewfold._runtime.memory import require_memory
from viewfold._runtime.native import core

# Of a local predictor, relative to the mean squared distance to its neighbours. Without one, more
# neighbours than dimensions would leave the weights undetermined.
_RIDGE = 0.1
# The most links that a local predictor takes from a user's graph, since it costs their cube.
_MOST_LINKS = 32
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

    @classmethod
    def of(cls, values: Any, is_kernel: bool, has_unit_rows: Any, threads: int) -> Self:
        scan = core.scan_rows(values, True, threads)
        _, firsts, kinds = np.unique(scan.keys, return_index=True, return_inverse=True)
        originals = firsts[kinds]
        is_reference = originals == np.arange(len(originals))
        if has_unit_rows and scan.squared_lengths.any():
            # A zero row has no direction, yet it is nearer to a unit row than most other rows are.
            empty = np.flatnonzero(scan.squared_lengths == 0)
            is_reference[empty], originals[empty] = False, empty
        return cls(values, is_kernel, np.flatnonzero(is_reference), originals)

    def variance(self, threads: int) -> float:
        """The mean squared distance of the samples from their mean."""
        if self.is_kernel:
            return float(self.values.diagonal().mean(dtype=float) - self.values.mean(dtype=float))
        return float(core.column_moments(self.values, None, threads).variance.sum())

    def search(
        self, queries: Any, among: np.ndarray, count: int, threads: int
    ) -> "core.Neighbours":
        """The `count` nearest of the samples `among`. Queries of None are those samples too."""
        candidates, width = None, self.values.shape[1]
        # A query visits about 2^width leaves of a tree. A leaf costs as much as a few hundred
        # references do in a product, and building the tree as much as a few hundred queries.
        is_narrow = width < np.log2(len(among) / 256) and not sparse.issparse(self.values)
        if is_narrow and (queries is None or queries.shape[0] > 256):
            candidates = tree_candidates(queries, self.values[among], count, threads)
        references = Samples(self.values, np.array([0, width]), among)
        return core.nearest_neighbours(
            queries, references, self.is_kernel, count, threads, candidates
        )

    def links(self, queries: Any, count: int, threads: int) -> Any:
        """Squared distances from the queries, or the references, to their nearest references."""
        n_queries = len(self.references) if queries is None else queries.shape[0]
        count = min(count, len(self.references) - (queries is None))
        shape = (n_queries, len(self.originals))
        if count == 0:
            return sparse.csr_array(shape)
        require_memory(
            n_queries * 16 * min(count**2, 4 * shape[1]),
            f"A graph with {count} neighbours for each of {n_queries:,} samples",
            "Lower n_neighbors.",
        )
        found = self.search(queries, self.references, count, threads)
        columns, starts = self.references[found.indices.ravel()], np.arange(n_queries + 1) * count
        links = sparse.csr_array((found.distances.ravel(), columns, starts), shape)
        links.sort_indices()
        return links

    def with_copies(self, links: Any) -> Any:
        """Extend links from the references to all samples. A copy's neighbour is its original."""
        n = len(self.originals)
        if len(self.references) == n:
            return links
        copies = np.flatnonzero(self.originals != np.arange(n))
        rows = np.r_[self.references.repeat(np.diff(links.indptr)), copies]
        columns = np.r_[links.indices, self.originals[copies]]
        weights = np.r_[links.data, np.ones(len(copies))]
        return sparse.csr_array((weights, (rows, columns)), shape=(n, n))

    def fit_predictors(self, queries: Any, links: Any, count: int, threads: int) -> np.ndarray:
        """Put the local predictors' weights in `links`, and return their squared errors."""
        most = max(count, _MOST_LINKS)
        found = core.local_predictors(
            queries, self.values, self.is_kernel, links, _RIDGE, most, threads
        )
        links.data = found.weights
        links.eliminate_zeros()
        return found.errors


def tree_candidates(queries: Any, references: np.ndarray, count: int, threads: int) -> np.ndarray:
    """Pairs of each query and its nearest references, with all that tie for the last place.

    The core then breaks the ties as in its own search, so that the kind of search changes nothing.
    """
    tree, pairs = KDTree(references), []
    workers = threads or core.openmp_threads() or 1
    if queries is None:  # Each finds itself too. In the tree's order, its leaf is in the cache.
        queries, order, count = references, tree.indices, count + 1
    else:
        order = np.arange(len(queries))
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
