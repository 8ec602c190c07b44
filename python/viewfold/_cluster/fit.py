"""Runs the stages of a concept factorization."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from viewfold._cluster.factorize import Strengths, factorize, graph_strengths
from viewfold._cluster.graph import NeighbourGraph, read_graph
from viewfold._cluster.groups import Groups
from viewfold._cluster.partition import GraphStart, start_from_graph
from viewfold._cluster.predictor import ConceptPredictor
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.readout import by_kmeans, by_membership
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.space import Space, Training, fit_space
from viewfold._cluster.start import given_factors, random_factors
from viewfold._cluster.view_weights import COMMON_ROWS
from viewfold._data.kernels import Kernel
from viewfold._data.tables import Table
from viewfold._runtime.memory import JOIN_VIEWS, Need, require_memory
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress


class Fit(NamedTuple):
    predictor: ConceptPredictor
    found: core.Factorization
    groups: Groups
    first_clusters: np.ndarray  # of each row of Z, at the start
    training: Training
    classes: np.ndarray  # each sample's most probable one


def fit_concepts(
    table: Table, codes: np.ndarray, user_graph: Any, settings: ConceptSettings, progress: Progress
) -> Fit:
    """Fit a table whose values have not been read. `codes` are class numbers, or -1 if unknown."""
    groups, kernel, threads = Groups.from_codes(codes), settings.kernel, settings.threads
    check_shape(table, groups, settings)
    links = None if user_graph is None else read_graph(user_graph, table.shape[0])
    start = given_factors(groups, settings) if settings.init_kind == "given" else None

    training, originals, places = fit_space(table, codes, settings), None, None
    evidence = training.evidence
    if links is None and start is None:  # the user's graph or start may tell copies apart
        if training.space.index.cells:  # neighbours then share the cache in all that follows
            training, places = training.by_cell()
            order = places.argsort()
            codes, evidence = codes[order], None if evidence is None else evidence[order]
        originals = training.space.index.originals
        groups = Groups.from_codes(codes, originals)
        settings = _within_distinct_rows(settings, groups)
    space, index = training.space, training.space.index
    if settings.init_kind == "random":
        start = random_factors(groups, settings)
    if kernel.is_named:
        kernel = kernel.with_default_width(index.variance(threads))
    products = InnerProducts.of(index.values, kernel, settings)

    # The graph's own start also sets λ, so that the objective is the same from every start.
    cut, strengths = None, Strengths(0.0, 0.0)
    if start is None or settings.regularizer is not None or space.guide is not None:
        graph = NeighbourGraph.of(products.for_distances(index, kernel), links, settings)
        cut = start_from_graph(graph, products, codes, originals, evidence, settings)
        del graph
        strengths = graph_strengths(products, cut, settings)
        start = start or cut.factors
    found = factorize(products, cut, strengths.in_fit, start, settings, progress)

    predictor = _predictor(space, kernel, found, start.groups, cut, strengths, settings)
    classes = np.zeros(len(codes), int)
    if cut and cut.rule and predictor.classes:
        witnesses = cut.predictors, evidence, predictor.classes.shares(found.v, threads)
        rule = cut.rule.with_memberships(*witnesses)
        predictor, classes = replace(predictor, rule=rule), rule.logits(*witnesses).argmax(axis=1)
    if places is not None:
        found.w, found.v, found.projections, classes = (
            each[places] for each in (found.w, found.v, found.projections, classes)
        )
        start = start._replace(groups=Groups(start.groups.rows[places], start.groups.n_classes))
    return Fit(predictor, found, start.groups, start.z.argmax(axis=1), training, classes)


def _predictor(
    space: Space,
    kernel: Kernel,
    found: core.Factorization,
    groups: Groups,
    cut: GraphStart | None,
    strengths: Strengths,
    settings: ConceptSettings,
) -> ConceptPredictor:
    v, gram, threads = found.v, found.gram, settings.threads
    basis, classes = found.w.copy(), None
    if kernel.function == "linear":
        basis = core.back_project(space.index.values, None, basis, threads)
    if groups.n_classes:
        firsts = np.unique(groups.rows, return_index=True)[1][: groups.n_classes]
        classes = by_membership(v, gram, v[firsts])
    is_random = settings.init_kind == "random"
    apart = settings.orthogonality * (found.overlaps - np.diag(found.overlaps.diagonal()))
    return ConceptPredictor(
        space=space,
        kernel=kernel,
        regularizer=settings.regularizer,
        n_neighbors=cut.n_neighbors if cut else 0,
        v=v,
        basis=basis,
        strength=strengths.in_fit,
        coupling=gram + strengths.in_fit * apart,
        feature_strength=strengths.in_features,
        feature_coupling=gram + strengths.in_features * apart,
        clusters=by_kmeans(v, gram, settings.seed(), threads)
        if is_random
        else by_membership(v, gram),
        classes=classes,
        rule=None,
    )


def _within_distinct_rows(settings: ConceptSettings, groups: Groups) -> ConceptSettings:
    if groups.size >= settings.n_clusters:
        return settings
    warnings.warn(
        f"X has too few distinct rows for n_clusters={settings.n_clusters}. Identical rows share a "
        f"cluster, so only {groups.size} of the clusters have samples.",
        ConvergenceWarning,
        stacklevel=5,
    )
    return replace(settings, n_clusters=groups.size)


def check_shape(table: Table, groups: Groups, settings: ConceptSettings) -> None:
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
    if settings.kernel.function == "precomputed":
        if n != width:
            raise ValueError(f"A precomputed kernel must be square, but X has shape {table.shape}.")
        if len(views) > 1 or views.order is not None or settings.scalings not in (["auto"], [None]):
            raise ValueError("A precomputed kernel has no views and no scaling; leave both unset.")
    require_memory(*_needs(table, settings))


def _needs(table: Table, settings: ConceptSettings) -> Iterator[Need]:
    (n, width), k, n_views = table.shape, settings.n_clusters, len(settings.views)
    size = 4 if table.dtype == np.float32 else 8
    what = f"The factors for {k:,} clusters of X, which has shape {table.shape},"
    yield Need(
        8 * k * (12 * n + 3 * width), what, "Use fewer clusters or classes, or fewer columns."
    )
    entries = table.nnz * 2 if sparse.issparse(table) else n * width
    what = f"Scaled copies of X, which has shape {table.shape},"
    yield Need(size * entries * min(n_views, 2), what, "Use fewer samples or columns.")
    what = f"Weighing {n_views:,} views of {n:,} samples"
    yield Need(n_views * (32 * n + 4 * min(n, COMMON_ROWS) ** 2), what, JOIN_VIEWS)
    if settings.kernel.function not in ("linear", "precomputed"):
        remedy = 'Use kernel="linear", which never forms it, if need be on Nystroem features.'
        yield Need(size * n * n, f"The kernel of {n:,} samples", remedy)
