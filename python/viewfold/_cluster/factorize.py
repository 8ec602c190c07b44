"""Builds the objective for one number of clusters, and minimises it."""

from typing import Any, NamedTuple

from scipy import sparse

from viewfold._cluster.groups import Groups
from viewfold._cluster.partition import GraphStart
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.start import Factors
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

# The trust in the graph is one where the start cuts this share of it.
_EVEN_LEAK = 1 / 8
# Enough that no gain in the fit term pays for cutting one link. More would lose it in rounding.
_MOST_TRUST_A_SAMPLE, _MOST_TRUST = 100, 1e6
# The most of alpha · trust that features feel. More would leave only the cluster in them.
_MOST_IN_FEATURES = 0.5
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
    is_root: bool = False  # whether `penalty` is an E with λM = EᵀE


class Strengths(NamedTuple):
    """λ."""

    in_fit: float
    in_features: float


def graph_strengths(
    products: InnerProducts, cut: GraphStart, settings: ConceptSettings
) -> Strengths:
    if settings.regularizer is None:
        return Strengths(0.0, 0.0)
    variance = core.leading_variance(products, cut.factors.w, settings.threads)
    unit = (variance if variance > 0 else 1) / settings.n_clusters
    most = min(_MOST_TRUST_A_SAMPLE * len(cut.factors.w), _MOST_TRUST)
    trust = (_EVEN_LEAK / max(cut.leak, _EVEN_LEAK / most**0.5)) ** 2
    return Strengths(
        settings.alpha * trust * unit, min(settings.alpha * trust, _MOST_IN_FEATURES) * unit
    )


def factorize(
    products: InnerProducts,
    cut: GraphStart | None,
    strength: float,
    start: Factors,
    settings: ConceptSettings,
    progress: Progress,
) -> core.Factorization:
    """Solve from this start. The cut's predictors are needed only if there is a regulariser."""
    penalty, is_root = sparse.csr_array((len(start.w),) * 2), False
    if cut is not None and settings.regularizer is not None:
        regularizer = REGULARIZERS[settings.regularizer]
        penalty = regularizer.penalty(regularizer.weights(cut.predictors))
        is_root = regularizer.is_root
        penalty.data *= strength**0.5 if is_root else strength
        penalty.sort_indices()
    objective = Objective(
        products=products,
        groups=start.groups,
        strength=strength,
        penalty=penalty,
        stiffness=strength * settings.orthogonality,
        # This start ties class c to concept c. Left free, the rows of close classes would merge.
        fixes_class_rows=settings.init_kind == "spectral",
        is_root=is_root,
    )
    found = core.factorize(objective, start, settings, progress)
    if found.history[-1, 0] < -_MOST_NEGATIVE_ERROR * products.trace:
        raise ValueError("The kernel is not positive semi-definite: the fit's error is below zero.")
    return found
