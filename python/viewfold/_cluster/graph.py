"""The graph of the training samples' neighbours, found by a search or given by the user."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._cluster.affinity import Affinity, Weighting, bridged_affinity, leak_cost
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.settings import ConceptSettings
from viewfold._runtime.native import core

_FEWEST_NEIGHBOURS, _MOST_SHARP, _MOST_SMOOTH = 5, 16, 20
# The most links that a local predictor takes from a user's graph, since it costs their cube.
_MOST_LINKS = 32
# The power by which a weight falls with length, and what a link counts if only one end has it.
_SHARP, _SMOOTH = (2, 0.25), (1, 1)


@dataclass(frozen=True)
class NeighbourGraph:
    """Links between the training samples, and two ways to weigh them.

    The sharp affinity has few neighbours, and trusts short and mutual links, which parts close
    shapes. The smooth one has more, which averages out noise and crosses chance gaps.
    """

    index: NeighbourIndex
    lengths: Any  # squared
    is_given: bool  # by the user
    sharp: Affinity
    smooth: Affinity

    @classmethod
    def of(cls, index: NeighbourIndex, given: Any, settings: ConceptSettings) -> Self:
        """From the user's links, or else from a search."""
        k, threads = settings.n_clusters, settings.threads
        few, many = _counts(len(index.references), k, settings.n_neighbors)
        if given is None:
            lengths = index.for_samples(index.links(None, many, threads))
        else:
            lengths, many = given, max(many, _MOST_LINKS)
            lengths.data = core.link_lengths(index.samples, index.is_kernel, given, threads)

        def weighed(count: int, power: float, one_way: float) -> Affinity:
            return bridged_affinity(index, lengths, Weighting(count, power, one_way), k, threads)

        sharp, smooth = weighed(few, *_SHARP), weighed(many, *_SMOOTH)
        # Close shapes may part only with the fewest neighbours, and then do so exactly.
        if sharp.n_components < k and few > _FEWEST_NEIGHBOURS and not settings.n_neighbors:
            fewest = weighed(_FEWEST_NEIGHBOURS, *_SHARP)
            sharp = fewest if fewest.n_components == k else sharp
        return cls(index, lengths, given is not None, sharp, smooth)

    def among(self, rows: np.ndarray, n_clusters: int, threads: int) -> Affinity:
        """The sharp affinity that these samples would have alone. `rows` are in rising order."""
        index, lengths = self.index, self.lengths[rows][:, rows]
        values = index.values[np.ix_(rows, rows) if index.is_kernel else rows]
        unknown = None if index.unknown is None else index.unknown[rows]
        part = NeighbourIndex.of(values, index.is_kernel, False, threads, unknown)
        weighting = Weighting(self.sharp.neighbours, *_SHARP)
        return bridged_affinity(part, lengths, weighting, n_clusters, threads)

    def judge(self, partitions: np.ndarray, n_clusters: int) -> tuple[int, float]:
        """Which of these partitions of the samples is best, and its leak in the sharp affinity."""
        sharp = core.measure_cuts(self.sharp.matrix, partitions, n_clusters)
        smooth = core.measure_cuts(self.smooth.matrix, partitions, n_clusters)
        best = (smooth.modularity - leak_cost(smooth.leak) - leak_cost(sharp.leak)).argmax()
        return int(best), float(sharp.leak[best])

    def predictors(self, count: int, threads: int) -> Any:
        """Row i holds the weights with which its neighbours predict sample i."""
        most = max(count, _MOST_LINKS) if self.is_given else count
        return self.index.predictors(None, self.lengths, most, threads)


def _counts(n: int, n_clusters: int, asked: int | None) -> tuple[int, int]:
    """The neighbours of the sharp affinity, and of the smooth one.

    Random points need about log n to stay connected. More than half a cluster would leave it.
    """
    most = n // n_clusters // 2
    few = max(min(round(2 * np.log(n)) - 4, _MOST_SHARP, most), _FEWEST_NEIGHBOURS)
    many = min(2 * few, _MOST_SMOOTH, most)
    few = asked or few
    return few, max(few, many)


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
        if getattr(graph, "format", None) == "bsr":  # its blocks are padded with zeros
            entries.eliminate_zeros()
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
