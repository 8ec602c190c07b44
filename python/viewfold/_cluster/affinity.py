"""The symmetric, non-negative graphs that a start cuts."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfold._cluster.index import NeighbourIndex
from viewfold._runtime.native import core

# A component with less than this share of an average cluster's samples is too small to be one.
_SMALLEST_SHARE, _FEWEST_IN_A_CLUSTER = 1 / 4, 2
# With more of the samples in small components, bridges would tie them all to a few large ones.
_MOST_IN_SMALL = 0.5
# A leak below this counts as none. Each factor of e in it costs the modularity one part in so many.
_NO_LEAK, _LEAKS_A_MODULARITY = 1e-6, 16


class Weighting(NamedTuple):
    """See cpp/graph/affinity.h."""

    neighbours: int
    power: float
    one_way: float


class Affinity(NamedTuple):
    matrix: Any  # with a link in every row
    neighbours: int
    n_components: int


def leak_cost(leak: np.ndarray) -> np.ndarray:
    """A partition is judged by its modularity less this. See cpp/graph/affinity.h for both.

    Modularity alone would halve a large cluster rather than keep a small one that stands apart.
    """
    return np.log(leak + _NO_LEAK) / _LEAKS_A_MODULARITY


def bridged_affinity(
    index: NeighbourIndex, lengths: Any, weighting: Weighting, n_clusters: int, threads: int
) -> Affinity:
    """For links of these squared `lengths`.

    Cutting off a component costs nothing, so each would take a whole cluster. Every sample of a
    small one is linked to the nearest sample of a large one. Far away, it can still be a cluster.
    """
    matrix, components = _weighed(lengths, None, weighting, threads)
    smallest = max(_SMALLEST_SHARE * len(components) / n_clusters, _FEWEST_IN_A_CLUSTER)
    in_small = (np.bincount(components) < smallest)[components]
    small, large = np.flatnonzero(in_small), index.references[~in_small[index.references]]
    if 0 < in_small.mean() <= _MOST_IN_SMALL and len(large):
        nearest = index.search(index.samples[small], large, 1, threads)
        starts = np.r_[0, in_small.cumsum()]
        parts = nearest.distances.ravel(), large[nearest.indices.ravel()], starts
        matrix, components = _weighed(
            lengths, sparse.csr_array(parts, lengths.shape), weighting, threads
        )
    return Affinity(matrix, weighting.neighbours, int(components.max()) + 1)


def _weighed(
    lengths: Any, bridges: Any, weighting: Weighting, threads: int
) -> tuple[Any, np.ndarray]:
    parts = core.affinity(lengths, bridges, weighting, threads)
    matrix = sparse.csr_array((parts.data, parts.indices, parts.indptr), lengths.shape)
    # On a symmetric graph the strong components are the components, and need no transpose.
    return matrix, connected_components(matrix, connection="strong")[1]
