"""The steps of one fit: scale, build the graph, start, solve."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._concepts.affinity import start_affinity
from viewfold._concepts.graph import (
    REGULARIZERS,
    Neighbourhoods,
    read_graph,
    training_neighbourhoods,
)
from viewfold._concepts.labels import Groups
from viewfold._concepts.model import ConceptModel
from viewfold._concepts.scaling import ConceptScaling, scale_training_samples
from viewfold._concepts.space import KernelRows, Space, check_kernel, make_space
from viewfold._concepts.start import factors_from_clusters, random_factors, user_factors
from viewfold._input import Table
from viewfold._memory import require_memory
from viewfold._native import core
from viewfold._progress import progress_bar
from viewfold._samples import read_samples, whole_rows
from viewfold._views import Views

_CACHED_ENTRIES = 2**17  # larger factors are stored in the order of the graph, to stay in the cache


class Settings(NamedTuple):
    """An estimator's parameters, checked as far as that is possible without the data."""

    name: str
    n_clusters: int
    regularizer: str | None
    n_neighbors: int
    alpha: float
    orthogonality: float
    scaling: str | None
    kernel: Any
    kernel_params: Any
    init: Any
    solver: str
    tol: float
    max_iter: int
    random: np.random.RandomState
    threads: int
    verbose: bool

    @property
    def multiplicative(self) -> bool:
        return self.solver == "multiplicative"

    def starts(self, name: str) -> bool:
        return isinstance(self.init, str) and self.init == name

    def seed(self) -> int:
        return int(self.random.randint(2**31 - 1))


class Factorization(NamedTuple):
    model: ConceptModel
    w: np.ndarray
    projections: np.ndarray  # KW
    gram: np.ndarray  # WᵀKW
    start_labels: np.ndarray
    history: np.ndarray  # (n_iter + 1, 3)
    converged: bool


def factorize(
    table: Table, views: Views, groups: Groups, graph: Any, settings: Settings
) -> Factorization:
    """Fit the model to a table whose values have not been read yet."""
    n, k, threads = table.shape[0], settings.n_clusters, settings.threads
    _check_size(table, groups, k)
    itemsize = 4 if table.dtype == np.float32 else 8
    kernel_params = check_kernel(settings.kernel, settings.kernel_params, table.shape, itemsize)
    links = None if graph is None else read_graph(graph, n)
    start = _start_without_graph(groups, settings)

    with progress_bar(settings.verbose, settings.name, "objective") as progress:
        scaling, values = _scale(table, views, settings)
        space = make_space(values, settings.kernel, kernel_params, any(scaling.unit), threads)
        kernel, trace = space.training_kernel(k, settings.multiplicative, threads)
        near = space.for_distances(kernel, trace)
        if settings.regularizer or start is None:
            local = training_neighbourhoods(near, links, settings.n_neighbors, threads)
        if start is None:
            groups, start = _spectral_start(near, kernel, local, groups, settings)
        w, z = start

        strength, penalty = 0.0, sparse.csr_array((n, n))
        if settings.regularizer:
            strength = settings.alpha * local.trust * (trace or 1) / k
            regularizer = REGULARIZERS[settings.regularizer]
            penalty = regularizer.penalty(regularizer.weights(local.predictors))
            penalty.data *= strength
            penalty.sort_indices()
        stiffness = strength * settings.orthogonality
        magnitude = kernel.magnitude() if settings.multiplicative else None
        # This start ties class c to concept c. Left free, the rows of close classes would merge.
        hold_classes = settings.starts("spectral")
        w, v, projections, gram, overlaps, history, converged = core.factorize(
            *(kernel, magnitude, trace, groups, hold_classes, penalty, stiffness, w, z),
            *(settings.multiplicative, settings.tol, settings.max_iter, progress, threads),
        )
    if history[-1, 0] < -1e-2 * trace:
        raise ValueError(
            "The kernel is not positive semi-definite: the fit's error fell below zero."
        )

    is_linear = settings.kernel == "linear"
    model = ConceptModel(
        views=views,
        scaling=scaling,
        space=space,
        regularizer=settings.regularizer,
        n_neighbors=settings.n_neighbors,
        strength=strength,
        v=v,
        basis=core.back_project(whole_rows(values), w, threads) if is_linear else w.copy(),
        coupling=gram + stiffness * (overlaps - np.diag(overlaps.diagonal())),
    )
    start_labels = z.argmax(axis=1)[groups.rows]
    return Factorization(model, w, projections, gram, start_labels, history, converged)


def _check_size(table: Table, groups: Groups, n_clusters: int) -> None:
    n, width = table.shape
    if n_clusters > n or n == 1:
        raise ValueError(
            f"n_clusters={n_clusters} needs at least {max(n_clusters, 2)} samples, but X has "
            f"n_samples={n}."
        )
    if n_clusters > groups.size:
        raise ValueError(
            f"n_clusters={n_clusters} is too many: {groups.classes} labelled classes and "
            f"{groups.size - groups.classes} unlabelled samples form at most "
            f"{groups.size} clusters."
        )
    require_memory(
        8 * n_clusters * (12 * n + 3 * width),
        f"The factors for {n_clusters:,} clusters of X, which has shape {table.shape},",
        "Lower n_clusters, or drop columns that are not used.",
    )


def _scale(table: Table, views: Views, settings: Settings) -> tuple[ConceptScaling, Any]:
    if settings.kernel != "precomputed":
        return scale_training_samples(settings.scaling, table, views, settings.threads)
    if len(views) > 1 or views.order is not None or settings.scaling not in ("auto", None):
        raise ValueError("A precomputed kernel has no views and no scaling; leave both unset.")
    unchanged = ConceptScaling(views.bounds, is_sparse=False, unit=np.zeros(1, bool))
    samples = read_samples(table, views, settings.threads)
    return unchanged, unchanged.apply(samples, table, settings.threads)[0]


def _start_without_graph(
    groups: Groups, settings: Settings
) -> tuple[np.ndarray, np.ndarray] | None:
    if settings.starts("spectral"):
        return None
    if settings.starts("random"):
        return random_factors(groups, settings.n_clusters, settings.random)
    return user_factors(settings.init, groups, settings.n_clusters, settings.multiplicative)


def _spectral_start(
    space: Space,
    kernel: KernelRows,
    local: Neighbourhoods,
    groups: Groups,
    settings: Settings,
) -> tuple[Groups, tuple[np.ndarray, np.ndarray]]:
    k, threads = settings.n_clusters, settings.threads
    affinity, n_components = start_affinity(space, local, k, settings.n_neighbors, threads)
    if len(groups.rows) * (k + 8) > _CACHED_ENTRIES:
        groups = groups.in_order(core.breadth_first_places(affinity, affinity.shape[0]))
    clusters = core.concept_start(
        kernel, affinity, groups, k, n_components, local.trust, settings.seed(), threads
    )
    return groups, factors_from_clusters(clusters, groups, k, settings.multiplicative)
