"""The graph of the training samples' neighbours, found by a search or given by the user."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._cluster.index import NeighbourIndex

# The graph always counts for something, and never for so much that the fit is lost in rounding.
_TRUST_RANGE = (0.1, 1e6)
# The trust rests on this many in a hundred samples, or one outlier would discredit the graph.
_TRUSTED_PERCENT = 99


@dataclass(frozen=True)
class NeighbourGraph:
    """The training samples' local predictors, and how far to trust them. It serves any n_clusters.

    The trust is the variance of the samples that the predictors explain, over the variance that
    they leave. It is about 0.1 for text, 1 to 100 for images, and thousands for curves.
    """

    index: NeighbourIndex
    n_neighbors: int
    predictors: Any  # row i holds the weights with which its neighbours predict sample i
    trust: float
    is_given: bool  # by the user, and not found by a search

    @classmethod
    def of(cls, index: NeighbourIndex, links: Any, n_neighbors: int, threads: int) -> Self:
        """Fit the predictors on the user's `links`, or else on the nearest neighbours."""
        is_given = links is not None
        if not is_given:
            links = index.with_copies(index.links(None, n_neighbors, threads))
        errors = np.sort(index.fit_predictors(None, links, n_neighbors, threads)[index.references])
        error = errors[: max(_TRUSTED_PERCENT * len(errors) // 100, 1)].mean()
        trust = index.variance(threads) / error - 1 if error > 0 else np.inf
        return cls(index, n_neighbors, links, float(np.clip(trust, *_TRUST_RANGE)), is_given)


def read_graph(graph: Any, n: int) -> Any:
    """The links of a user's graph as CSR, without those from a sample to itself."""
    if not sparse.issparse(graph):
        graph = np.asarray(graph)
    is_table = graph.ndim == 2 and graph.shape[0] == n and graph.dtype.kind in "fiub"
    is_lists = is_table and not sparse.issparse(graph) and graph.dtype.kind in "iu"
    if is_lists and graph.shape[1] != n:
        if graph.size and not -1 <= graph.min() <= graph.max() < n:
            raise ValueError(
                f"graph lists neighbours from {graph.min()} to {graph.max()}, but they must be row "
                f"numbers below {n}, or -1 for none."
            )
        rows, places = np.nonzero(graph >= 0)
        columns = graph[rows, places]
    elif is_table and graph.shape[1] == n:
        if getattr(graph, "format", None) in ("csr", "csc", "bsr"):
            graph = graph.copy()
            graph.check_format(full_check=True)  # SciPy's conversions trust the indices
        entries = sparse.coo_array(graph)
        if not np.isfinite(entries.data).all():
            raise ValueError("graph contains NaN or infinity. Leave out the links that are absent.")
        rows, columns = entries.row, entries.col
    else:
        raise ValueError(
            f"graph must be a ({n}, {n}) matrix whose entries mark each row's neighbours, or an "
            f"integer array of shape ({n}, n_neighbors); got {graph.dtype} of shape {graph.shape}."
        )
    others = rows != columns
    if not others.any():
        raise ValueError("graph has no link between two different samples.")
    return sparse.csr_array((np.ones(others.sum()), (rows[others], columns[others])), shape=(n, n))
