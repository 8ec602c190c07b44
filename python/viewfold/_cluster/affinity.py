"""The symmetric, non-negative graph that the start cuts."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfold._cluster.graph import NeighbourGraph

# Above this trust the samples lie in two or three dimensions. There a few neighbours predict any
# sample, so their weights say nothing about clusters, and their graph breaks at chance gaps.
_LOW_DIMENSIONAL_TRUST = 500
# The most neighbours that then hold it together. More would cross the gaps between thin shapes.
_MOST_DENSITY_LINKS = 16
# A component with less than this share of an average cluster's samples is too small to be one.
_SMALLEST_SHARE, _FEWEST_IN_A_CLUSTER = 1 / 4, 2
# With more of the samples in small components, bridges would tie them all to a few large ones.
_MOST_IN_SMALL = 0.5
# The weakest link that the eigensolver can tell from none.
_WEAKEST = 1e-8


def start_affinity(graph: NeighbourGraph, n_clusters: int, threads: int) -> tuple[Any, int]:
    """Return the affinity, which has a link in every row, and its number of components."""
    positive = graph.predictors.copy()
    positive.data.clip(min=0, out=positive.data)
    affinity, components = _symmetric(positive)
    sizes = np.bincount(components)
    smallest = max(_SMALLEST_SHARE * len(components) / n_clusters, _FEWEST_IN_A_CLUSTER)
    # Components that already are the clusters need no more links, which could only join them.
    is_settled = len(sizes) == n_clusters and sizes.min() >= smallest
    if graph.trust > _LOW_DIMENSIONAL_TRUST and not graph.is_given and not is_settled:
        affinity, components = _symmetric(_by_density(graph, threads))
        sizes = np.bincount(components)

    in_small, references = (sizes < smallest)[components], graph.index.references
    in_large = references[~in_small[references]]
    if in_small.any() and in_small.mean() <= _MOST_IN_SMALL and len(in_large):
        bridges = _bridges(graph, np.flatnonzero(in_small), in_large, threads)
        affinity, components = _symmetric(affinity / 2 + bridges)
    elif sizes.min() == 1:
        affinity = affinity + sparse.diags_array(1.0 * (sizes[components] == 1), format="csr")
    affinity.sort_indices()
    return affinity, int(components.max()) + 1


def _symmetric(links: Any) -> tuple[Any, np.ndarray]:
    affinity = links + links.T
    # On a symmetric graph the strong components are the components, and need no transpose.
    return affinity, connected_components(affinity, connection="strong")[1]


def _by_density(graph: NeighbourGraph, threads: int) -> Any:
    """Links to more neighbours, weak where they are long.

    Random points need a number of neighbours that grows as log n to stay connected.
    """
    index, count = graph.index, graph.n_neighbors
    enough = min(round(2 * np.log(len(index.references))) - 4, _MOST_DENSITY_LINKS)
    links = index.links(None, max(count, enough), threads)
    if links.nnz:
        distances = np.sort(links.data.reshape(links.shape[0], -1))
        typical = np.median(distances[:, :count].max(axis=1)) or 1
        links.data = (1 + links.data / typical) ** -2
        links.data[links.data < _WEAKEST] = 0
    return index.with_copies(links)


def _bridges(graph: NeighbourGraph, small: np.ndarray, large: np.ndarray, threads: int) -> Any:
    """Link each sample of a small component to the nearest sample of a large one.

    Cutting off a component costs nothing, so each would take a whole cluster. A bridge is weak
    where it is much longer than the links at its far end, so that a remote component still can.
    """
    index, count = graph.index, min(graph.n_neighbors + 1, len(large))
    nearest = index.search(index.values[small], large, 1, threads)
    ends, positions = np.unique(large[nearest.indices[:, 0]], return_inverse=True)
    usual = index.search(index.values[ends], large, count, threads).distances[positions, -1]
    lengths = nearest.distances[:, 0]
    ratios = np.divide(usual, lengths, out=np.ones(len(usual)), where=lengths > usual)
    weights = np.maximum(ratios**2, _WEAKEST)
    return sparse.csr_array((weights, (small, ends[positions])), shape=graph.predictors.shape)
