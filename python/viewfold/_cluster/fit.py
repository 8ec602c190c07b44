"""Runs the stages of a concept factorization. Those before the start serve any n_clusters."""

from typing import Any

import numpy as np

from viewfold._cluster.factorize import factorize
from viewfold._cluster.graph import NeighbourGraph, read_graph
from viewfold._cluster.groups import Groups
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.metric import fit_metric
from viewfold._cluster.predictor import ConceptPredictor
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.readout import by_kmeans, by_membership
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.start import given_factors, graph_factors, random_factors
from viewfold._data.tables import Table
from viewfold._runtime.memory import require_memory
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress


def fit_concepts(
    table: Table, codes: np.ndarray, user_graph: Any, settings: ConceptSettings, progress: Progress
) -> tuple[ConceptPredictor, "core.Factorization", np.ndarray]:
    """Fit a table whose values have not been read. `codes` are class numbers, or -1 if unknown.

    Returns the predictor, the solver's result, and the clusters of the start.
    """
    groups, kernel, threads = Groups.from_codes(codes), settings.kernel, settings.threads
    _check_shape(table, groups, settings)
    links = None if user_graph is None else read_graph(user_graph, table.shape[0])
    start = None
    if settings.init_kind != "spectral":  # these come first, so that a bad one is refused at once
        start = (random_factors if settings.init_kind == "random" else given_factors)(
            groups, settings
        )

    metric, values = fit_metric(table, settings)
    index = NeighbourIndex.of(
        values, kernel.function == "precomputed", metric.unit_views.any(), threads
    )
    if kernel.is_named:
        kernel = kernel.with_default_width(index.variance(threads))
    products = InnerProducts.of(values, kernel, settings)
    graph = None
    if start is None or settings.regularizer is not None:
        searched = products.for_distances(index, kernel)
        graph = NeighbourGraph.of(searched, links, settings.n_neighbors, threads)
        start = start or graph_factors(graph, products, groups, settings)
    objective, found = factorize(products, graph, start, settings, progress)

    v, gram, overlaps = found.v, found.gram, found.overlaps
    classes, is_linear = None, kernel.function == "linear"
    if groups.n_classes:
        labelled = np.flatnonzero(codes >= 0)
        classes = by_membership(v, gram, v[labelled[np.unique(codes[labelled], True)[1]]])
    is_random = settings.init_kind == "random"
    predictor = ConceptPredictor(
        metric=metric,
        kernel=kernel,
        index=index,
        regularizer=settings.regularizer,
        n_neighbors=settings.n_neighbors,
        strength=objective.strength,
        v=v,
        basis=core.back_project(values, None, found.w, threads) if is_linear else found.w.copy(),
        coupling=gram + objective.stiffness * (overlaps - np.diag(overlaps.diagonal())),
        clusters=by_kmeans(v, gram, settings.seed(), threads)
        if is_random
        else by_membership(v, gram),
        classes=classes,
    )
    return predictor, found, start.z.argmax(axis=1)[start.groups.rows]


def _check_shape(table: Table, groups: Groups, settings: ConceptSettings) -> None:
    (n, width), n_clusters, views = table.shape, settings.n_clusters, settings.views
    if n_clusters > n or n == 1:
        raise ValueError(
            f"n_clusters={n_clusters} needs at least {max(n_clusters, 2)} samples, but X has "
            f"n_samples={n}."
        )
    if n_clusters > groups.size:
        raise ValueError(
            f"n_clusters={n_clusters} is too many: {groups.n_classes} labelled classes and "
            f"{groups.size - groups.n_classes} unlabelled samples form at most "
            f"{groups.size} clusters."
        )
    require_memory(
        8 * n_clusters * (12 * n + 3 * width),
        f"The factors for {n_clusters:,} clusters of X, which has shape {table.shape},",
        "Lower n_clusters, or drop columns that are not used.",
    )
    if settings.kernel.function == "precomputed":
        if n != width:
            raise ValueError(f"A precomputed kernel must be square, but X has shape {table.shape}.")
        if len(views) > 1 or views.order is not None or settings.scaling not in ("auto", None):
            raise ValueError("A precomputed kernel has no views and no scaling; leave both unset.")
    if settings.kernel.function != "linear":
        require_memory(
            n * n * (4 if table.dtype == np.float32 else 8),
            f"The kernel of {n:,} samples",
            'Use kernel="linear", which never forms it, if need be on Nystroem features.',
        )
