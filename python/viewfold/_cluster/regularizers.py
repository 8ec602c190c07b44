"""The penalties that keep V smooth over the graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Regularizer(NamedTuple):
    """A penalty tr(VᵀMV), given by a matrix G whose row i predicts V[i] from its neighbours."""

    weights: Callable[[Any], Any]  # G from the local predictors
    penalty: Callable[[Any], Any]  # M from G
    is_root: bool = False  # whether that gives instead an E with M = EᵀE


def _equal_weights(predictors: Any) -> Any:
    degrees = np.diff(predictors.indptr)
    parts = (1 / degrees.repeat(degrees), predictors.indices, predictors.indptr)
    return sparse.csr_array(parts, shape=predictors.shape)


def _errors(predictors: Any) -> Any:
    """I - G, without the samples that have no neighbour to be predicted from."""
    return sparse.diags_array(1.0 * (np.diff(predictors.indptr) > 0), format="csr") - predictors


def _laplacian(predictors: Any) -> Any:
    weights = (predictors + predictors.T) / 2
    return sparse.diags_array(weights.sum(axis=1), format="csr") - weights


REGULARIZERS = {
    "local": Regularizer(lambda predictors: predictors, _errors, is_root=True),
    "laplacian": Regularizer(_equal_weights, _laplacian),
}
