"""The symmetric, non-negative graph that the spectral start cuts."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from viewfold._concepts.graph import Neighbourhoods, diagonal, nearest_links, with_copies
from viewfold._concepts.space import Space
from viewfold._native import core

_LOW_DIMENSIONAL_TRUST = 500
_WEAKEST = 1e-8  # link that the eigensolver can tell from none


def start_affinity(
    space: Space, local: Neighbourhoods, n_clusters: int, count: int, threads: int
) -> tuple[Any, int]:
    """Return the affinity, which has a link in every row, and its number of components."""
    positive = local.predictors.copy()
    positive.data.clip(min=0, out=positive.data)
    affinity, components = _symmetric(positive)
    sizes = np.bincount(components)
    smallest = max(len(components) / (4 * n_clusters), 2)
    is_settled = len(sizes) == n_clusters and sizes.min() >= smallest
    if local.trust > _LOW_DIMENSIONAL_TRUST and not local.is_given and not is_settled:
        affinity, components = _symmetric(_by_density(space, count, threads))
        sizes = np.bincount(components)

    stranded = (sizes < smallest)[components]
    mainland = space.references[~stranded[space.references]]
    if stranded.any() and stranded.mean() <= 0.5 and len(mainland):
        bridges = _bridges(space, np.flatnonzero(stranded), mainland, count, threads)
        affinity, components = _symmetric(affinity / 2 + bridges)
    elif sizes.min() == 1:
        affinity = affinity + diagonal(sizes[components] == 1)
    affinity.sort_indices()
    return affinity, components.max() + 1


def _symmetric(links: Any) -> tuple[Any, np.ndarray]:
    affinity = links + links.T
    # On a symmetric graph the strong components are the components, and need no transpose.
    return affinity, connected_components(affinity, connection="strong")[1]


def _by_density(space: Space, count: int, threads: int) -> Any:
    """Links to more neighbours, weak where they are long.

    In two or three dimensions a few neighbours predict any sample, so their weights say nothing
    about clusters, and their graph breaks at chance gaps. About log n neighbours hold it together.
    """
    wider = max(count, min(round(2 * np.log(len(space.references))) - 4, 16))
    links = nearest_links(space, None, wider, threads)
    if links.nnz:
        distances = np.sort(links.data.reshape(links.shape[0], -1))
        typical = np.median(distances[:, :count].max(axis=1)) or 1
        links.data = (1 + links.data / typical) ** -2
        links.data[links.data < _WEAKEST] = 0
    return with_copies(space, links)


def _bridges(
    space: Space, stranded: np.ndarray, mainland: np.ndarray, count: int, threads: int
) -> Any:
    """Link each sample of a small component to the nearest sample of a large one.

    Cutting off a component costs nothing, so each would take a whole cluster. A bridge is weak
    where it is much longer than the links at its far end, so that a remote component still can.
    """
    references = space.rows(mainland)

    def search(picks: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return core.nearest_neighbours(
            space.rows(picks), references, space.precomputed, count, threads
        )

    nearest, lengths = search(stranded, 1)
    ends, positions = np.unique(mainland[nearest[:, 0]], return_inverse=True)
    reach = search(ends, min(count + 1, len(mainland)))[1][positions, -1]
    ratios = np.divide(reach, lengths[:, 0], out=np.ones(len(reach)), where=lengths[:, 0] > reach)
    n = space.values.shape[0]
    return sparse.csr_array(
        (np.maximum(ratios**2, _WEAKEST), (stranded, ends[positions])), shape=(n, n)
    )
