"""Scores several numbers of clusters on one graph."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.settings import ConceptSettings
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

# The count for which the scalings and the graph are chosen, if it is among those to score.
TYPICAL_COUNT = 6
N_SUBSAMPLES, _KEPT_SHARE = 8, 0.8
# By default: every count up to this, and then steps of that ratio, up to a limit.
_EVERY_COUNT, _STEP, _MOST_COUNTS, _ROWS_A_CLUSTER = 20, 1.15, 100, 5
# The eigensolver's tolerance is for the mean of all its values, so low counts get their own run.
_LOW_COUNTS = 12
# The weights of the leak and of each graph's eigengap, in logs, and the least of each that counts.
_LEAK_WEIGHT, _LEAST_LEAK = 1 / 32, 1e-4
_GAP_WEIGHT, _LEAST_GAP = 0.15, 1e-5


class Curve(NamedTuple):
    scores: np.ndarray
    stability: np.ndarray


def highest_default(n_rows: int, fewest: int) -> int:
    return max(min(n_rows // _ROWS_A_CLUSTER, _MOST_COUNTS), fewest)


def default_counts(graph: NeighbourGraph, fewest: int, threads: int) -> np.ndarray:
    """With the count at the widest eigengap among the steps, which they might pass over."""
    most = highest_default(len(graph.index.references), fewest)
    steps = _EVERY_COUNT * _STEP ** np.arange(np.log(_MOST_COUNTS / _EVERY_COUNT) / np.log(_STEP))
    counts = np.r_[:_EVERY_COUNT, steps.round(), fewest, most].astype(int)
    if most > _EVERY_COUNT:
        gaps = _gaps(core.quick_cuts(graph.sharp.matrix, [most], 0, threads).eigenvalues)
        counts = np.r_[counts, _EVERY_COUNT + 1 + gaps[_EVERY_COUNT:most].argmax()]
    return np.unique(counts[(counts >= fewest) & (counts <= most)])


def score_counts(
    graph: NeighbourGraph, counts: np.ndarray, settings: ConceptSettings, progress: Progress
) -> Curve:
    """Each count's modularity, plus its stability under subsamples, its gap, and less its leak."""
    n, threads = len(graph.index.originals), settings.threads
    partitions, gaps = _cuts(graph.sharp.matrix, counts, settings)
    gaps += _cuts(graph.smooth.matrix, counts, settings)[1]
    scores, stability = _GAP_WEIGHT * gaps, np.zeros(len(counts))
    for place, (labels, count) in enumerate(zip(partitions, counts.tolist(), strict=True)):
        leak = core.measure_cuts(graph.sharp.matrix, labels[None], count).leak[0]
        scores[place] += core.measure_cuts(graph.smooth.matrix, labels[None], count).modularity[0]
        scores[place] -= _LEAK_WEIGHT * np.log(leak + _LEAST_LEAK)
    for done in range(1, N_SUBSAMPLES + 1):
        size = max(round(_KEPT_SHARE * n), counts[-1] + 1)
        rows = np.sort(settings.random.permutation(n)[:size])
        found, _ = _cuts(graph.among(rows, settings.n_clusters, threads).matrix, counts, settings)
        stability += [_rand_index(a[rows], b) for a, b in zip(partitions, found, strict=True)]
        if progress:
            progress(stability.max() / done)
    return Curve(scores + stability / N_SUBSAMPLES, stability / N_SUBSAMPLES)


def _cuts(
    affinity: Any, counts: np.ndarray, settings: ConceptSettings
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each count, a partition and its gap."""
    partitions, gaps = [], []
    for part in filter(len, np.split(counts, [counts.searchsorted(_LOW_COUNTS, "right")])):
        found = core.quick_cuts(affinity, part, settings.seed(), settings.threads)
        partitions += found.labels
        gaps.append(_gaps(found.eigenvalues)[part - 1])
    n_components, components = connected_components(affinity, connection="strong")
    if n_components in counts:
        partitions[counts.searchsorted(n_components)] = components
    return partitions, np.concatenate(gaps)


def _gaps(eigenvalues: np.ndarray) -> np.ndarray:
    """Entry k - 1 is the log of the ratio of the Laplacian's eigenvalues k + 1 and k."""
    return np.diff(np.log((1 - eigenvalues).clip(min=0) + _LEAST_GAP))


def _rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted one. scikit-learn's takes longer over its checks than a cut takes."""
    cells = first * (second.max() + 1) + second
    both, a, b = (
        np.square(np.bincount(x), dtype=float).sum() - len(x) for x in (cells, first, second)
    )
    by_chance = a * b / (len(first) * (len(first) - 1))
    return (both - by_chance) / ((a + b) / 2 - by_chance or 1)
