"""The neighbour graph, and the regularisers that are built on it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._concepts.space import Space
from viewfold._memory import require_memory
from viewfold._native import core
from viewfold._samples import Rows, whole_rows

_RIDGE = 0.1  # of a local predictor, relative to the mean squared distance to its neighbours
_TRUST_RANGE = (0.1, 1e6)
_BLOCK_ROWS = 2**16  # of a sparse product, which cannot be interrupted
_MOST_LINKS = 32  # that a local predictor takes from a user's graph, unless n_neighbors is larger


class Neighbourhoods(NamedTuple):
    """The training samples' local predictors, and how far to trust them.

    The trust is the variance of the samples that the predictors explain, over the variance that
    they leave. It is about 0.1 for text, 1 to 100 for images, and thousands for curves.
    """

    predictors: Any
    trust: float
    is_given: bool  # by the user, and not found by a search


class Regularizer(NamedTuple):
    """A penalty tr(VᵀMV), given by a matrix G whose row i predicts V[i] from its neighbours."""

    weights: Callable[[Any], Any]  # G from the local predictors
    penalty: Callable[[Any], Any]  # M from G


def _equal_weights(predictors: Any) -> Any:
    degrees = np.diff(predictors.indptr)
    parts = (1 / degrees.repeat(degrees), predictors.indices, predictors.indptr)
    return sparse.csr_array(parts, shape=predictors.shape)


def _squared_errors(predictors: Any) -> Any:
    """(I - G)ᵀ(I - G), without the samples that have no neighbour to be predicted from."""
    errors = diagonal(np.diff(predictors.indptr) > 0) - predictors
    transposed = errors.T.tocsr()
    if errors.shape[0] <= _BLOCK_ROWS:
        return transposed @ errors
    firsts = range(0, errors.shape[0], _BLOCK_ROWS)
    return sparse.vstack([transposed[first : first + _BLOCK_ROWS] @ errors for first in firsts])


def _laplacian(predictors: Any) -> Any:
    weights = (predictors + predictors.T) / 2
    return diagonal(weights.sum(axis=1)) - weights


REGULARIZERS = {
    "local": Regularizer(lambda predictors: predictors, _squared_errors),
    "laplacian": Regularizer(_equal_weights, _laplacian),
}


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


def training_neighbourhoods(space: Space, links: Any, count: int, threads: int) -> Neighbourhoods:
    """Fit the predictors on the user's `links`, or else on `count` nearest neighbours."""
    is_given = links is not None
    if not is_given:
        links = with_copies(space, nearest_links(space, None, count, threads))
    errors = np.sort(_fit_predictors(space, None, links, count, threads)[space.references])
    # The worst hundredth is left out, or one outlier would discredit the whole graph.
    error = errors[: max(99 * len(errors) // 100, 1)].mean()
    trust = space.variance(threads) / error - 1 if error > 0 else np.inf
    return Neighbourhoods(links, float(np.clip(trust, *_TRUST_RANGE)), is_given)


def new_predictors(space: Space, queries: Rows, count: int, threads: int) -> Any:
    """The local predictors of new samples, on their nearest training samples."""
    links = nearest_links(space, queries, count, threads)
    _fit_predictors(space, queries, links, count, threads)
    return links


def _fit_predictors(
    space: Space, queries: Rows | None, links: Any, count: int, threads: int
) -> np.ndarray:
    """Put the predictors' weights in `links`, and return their squared errors on the samples."""
    samples, most = whole_rows(space.values), max(count, _MOST_LINKS)
    links.data, errors = core.local_predictors(
        queries, samples, space.precomputed, links, _RIDGE, most, threads
    )
    links.eliminate_zeros()
    return errors


def with_copies(space: Space, links: Any) -> Any:
    """Extend links from the references to all samples: a copy has its original as its neighbour.

    Otherwise a few copies would fill one another's lists, and be cut off from the rest.
    """
    n = len(space.originals)
    if len(space.references) == n:
        return links
    copies = np.flatnonzero(space.originals != np.arange(n))
    rows = np.r_[space.references.repeat(np.diff(links.indptr)), copies]
    columns = np.r_[links.indices, space.originals[copies]]
    return sparse.csr_array(
        (np.r_[links.data, np.ones(len(copies))], (rows, columns)), shape=(n, n)
    )


def nearest_links(space: Space, queries: Rows | None, count: int, threads: int) -> Any:
    """Squared distances from the queries, or the references, to their nearest training samples."""
    n_queries = len(space.references) if queries is None else queries.values.shape[0]
    count = min(count, len(space.references) - (queries is None))
    shape = (n_queries, space.values.shape[0])
    if count == 0:
        return sparse.csr_array(shape)
    require_memory(
        n_queries * 16 * min(count**2, 4 * shape[1]),
        f"A graph with {count} neighbours for each of {n_queries:,} samples",
        "Lower n_neighbors.",
    )
    references = space.rows(space.references)
    found, lengths = core.nearest_neighbours(queries, references, space.precomputed, count, threads)
    starts = np.arange(0, found.size + 1, count)
    links = sparse.csr_array((lengths.ravel(), space.references[found.ravel()], starts), shape)
    links.sort_indices()
    return links


def diagonal(values: np.ndarray) -> Any:
    """A CSR matrix with these values on its diagonal."""
    places = np.arange(len(values) + 1)
    return sparse.csr_array((values.astype(np.float64), places[:-1], places))
