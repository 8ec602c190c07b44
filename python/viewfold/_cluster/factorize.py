"""Builds the objective for one number of clusters, and minimises it."""

from typing import Any, NamedTuple

from scipy import sparse

from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.groups import Groups
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.start import Factors
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

# A slightly indefinite kernel may take the error this far below zero, as a share of the trace.
_MOST_NEGATIVE_ERROR = 1e-2


class Objective(NamedTuple):
    """See cpp/concepts/model.h."""

    products: InnerProducts
    groups: Groups
    strength: float  # λ
    penalty: Any  # λM
    stiffness: float  # λμ
    fixes_class_rows: bool


def factorize(
    products: InnerProducts,
    graph: NeighbourGraph | None,
    start: Factors,
    settings: ConceptSettings,
    progress: Progress,
) -> tuple[Objective, "core.Factorization"]:
    """Solve from this start. The graph is needed only if there is a regulariser."""
    strength, penalty = 0.0, sparse.csr_array((len(start.w),) * 2)
    if graph is not None and settings.regularizer is not None:
        strength = settings.alpha * graph.trust * (products.trace or 1) / settings.n_clusters
        regularizer = REGULARIZERS[settings.regularizer]
        penalty = regularizer.penalty(regularizer.weights(graph.predictors))
        penalty.data *= strength
        penalty.sort_indices()
    objective = Objective(
        products=products,
        groups=start.groups,
        strength=strength,
        penalty=penalty,
        stiffness=strength * settings.orthogonality,
        # This start ties class c to concept c. Left free, the rows of close classes would merge.
        fixes_class_rows=settings.init_kind == "spectral",
    )
    found = core.factorize(objective, start, settings, progress)
    if found.history[-1, 0] < -_MOST_NEGATIVE_ERROR * products.trace:
        raise ValueError("The kernel is not positive semi-definite: the fit's error is below zero.")
    return objective, found
