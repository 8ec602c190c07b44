"""The partition of the graph from which a fit starts."""

from typing import Any, NamedTuple

import numpy as np

from viewfold._cluster.affinity import Affinity
from viewfold._cluster.classes import ClassRule, weigh_labels
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.groups import Groups
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.start import Factors, partition_factors
from viewfold._runtime.native import core

# Factors with more entries are stored in the order of the graph, so neighbours share the cache.
_CACHED_ENTRIES = 2**17
# A local predictor costs the square of its neighbours, and gains little from more than this.
_MOST_PREDICTORS = 8
# If this share of the samples have guessed parts, neighbours are less sure, and it takes more.
_GUESSED_SHARE, _MOST_AMONG_GUESSES = 0.1, 16
# A graph with more nodes than either of these is first coarsened. The solver then moves the samples
# that their groups took across a border.
_FEW_NODES, _NODES_A_CLUSTER = 2**14, 256
_ROWS_A_NODE, _FEWEST_A_CLUSTER = 8, 16
# The cheapest cuts are often inside a large cluster. So the graph is also cut into some spare
# parts, whose means then tell which of them belong together.
_CLUSTERS_A_SPARE_PART = 4
# A graph with more components than this for each part says little, and the fit term leads.
_MOST_COMPONENTS_A_PART = 4


class GraphStart(NamedTuple):
    """The factors of the graph's best partition, and what else the graph gives a fit."""

    factors: Factors
    leak: float
    n_neighbors: int
    predictors: Any  # row i holds the weights with which its neighbours predict sample i
    rule: ClassRule | None


def start_from_graph(
    graph: NeighbourGraph,
    products: InnerProducts,
    codes: np.ndarray,
    originals: np.ndarray | None,
    evidence: np.ndarray | None,
    settings: ConceptSettings,
) -> GraphStart:
    """`evidence` is the guide's, if there is one. Labels that the data contradicts are not tied."""
    k, rule = settings.n_clusters, None
    n_neighbors = settings.n_neighbors or _predictor_count(graph)
    predictors = graph.predictors(n_neighbors, settings.threads)
    if evidence is not None:
        rule, codes = weigh_labels(graph, predictors, codes, evidence, settings.threads)
    groups = Groups.from_codes(codes, originals)
    is_by_cell = graph.index.cells is not None and originals is not None
    if len(codes) * (k + 8) > _CACHED_ENTRIES and not is_by_cell:
        groups = Groups(core.rows_in_graph_order(groups, graph.sharp.matrix), groups.n_classes)

    if k == 1 or k == groups.size:
        found = [np.arange(groups.size) % k]
    elif rule is not None and k == groups.n_classes:
        found = [np.empty(groups.size, int)]
        found[0][groups.rows] = rule.logits(predictors, evidence).argmax(axis=1)
        found[0][:k] = np.arange(k)
    else:
        nodes = _nodes_to_cut(graph, groups, settings)
        finer = min(k + k // _CLUSTERS_A_SPARE_PART + 1, nodes.size)
        found = spectral_partitions(graph.sharp, [k], products, nodes, settings)
        found += spectral_partitions(graph.smooth, [k, finer], products, nodes, settings)
        members = np.empty(groups.size, int)
        members[groups.rows] = nodes.rows
        found = [clusters[members] for clusters in found]
    best, leak = graph.judge(np.array(found)[:, groups.rows], k)
    factors = partition_factors(found[best], groups, settings)
    return GraphStart(factors, leak, n_neighbors, predictors, rule)


def _nodes_to_cut(graph: NeighbourGraph, groups: Groups, settings: ConceptSettings) -> Groups:
    """The rows of Z or, if those are many and none is a class, small groups of them."""
    k = settings.n_clusters
    most = max(_FEW_NODES, _NODES_A_CLUSTER * k, groups.size // _ROWS_A_NODE)
    if groups.n_classes or groups.size <= most:
        return groups
    nodes = Groups(core.coarse_nodes(graph.sharp.matrix, most, settings.threads), 0)
    return nodes if nodes.size >= _FEWEST_A_CLUSTER * k else groups


def _predictor_count(graph: NeighbourGraph) -> int:
    if (unknown := graph.index.unknown) is not None and (unknown > 0).mean() > _GUESSED_SHARE:
        return min(graph.smooth.neighbours, _MOST_AMONG_GUESSES)
    return min(graph.sharp.neighbours, _MOST_PREDICTORS)


def spectral_partitions(
    affinity: Affinity,
    counts: list[int],
    products: InnerProducts,
    groups: Groups,
    settings: ConceptSettings,
) -> list[np.ndarray]:
    """For each of the rising `counts`, that many parts, joined into clusters of the rows of Z."""
    k, threads = settings.n_clusters, settings.threads
    fit_leads = affinity.n_components > _MOST_COMPONENTS_A_PART * k
    # The spectrum holds every component, so that the fit term can choose which to join.
    held = counts[-1] if fit_leads else max(counts[-1], affinity.n_components)
    spectrum = core.graph_spectrum(
        affinity.matrix, groups, counts[-1], held, settings.seed(), threads
    )
    return core.spectral_start(products, groups, spectrum, k, counts, fit_leads, threads)
