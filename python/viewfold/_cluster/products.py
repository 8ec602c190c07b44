"""The matrix K of inner products between the training samples, which the fit term is made of."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.settings import ConceptSettings
from viewfold._data.kernels import Kernel
from viewfold._runtime.memory import fits_in_memory
from viewfold._runtime.native import core

# Of a typical row. The objective holds its fourth power, which must stay finite.
_LARGEST_LENGTH = {"float32": 1e15, "float64": 1e50}
# If the mean row holds more of the rows' squared length than this, they are far from the origin,
# and the distances ‖x‖² + ‖y‖² - 2 x·y would lose digits.
_MOST_IN_THE_MEAN = 0.99


@dataclass(frozen=True)
class InnerProducts:
    """`values` are K itself if `is_formed`, and otherwise X with K = XXᵀ."""

    values: Any
    is_formed: bool
    trace: float

    @classmethod
    def of(cls, values: Any, kernel: Kernel, settings: ConceptSettings) -> Self:
        """K for the scaled samples. A linear kernel is formed only where that pays."""
        (n, width), threads = values.shape, settings.threads
        if kernel.function != "linear":
            matrix = values
            if kernel.function != "precomputed":
                matrix = kernel.matrix(kernel.expansion(values).basis, threads)
            if not kernel.is_named:
                kernel.check(matrix, np.abs(matrix.diagonal()).max(), every_pair=True)
            return cls(matrix, True, _checked(np.trace(matrix, dtype=np.float64), matrix))
        trace = _checked(core.scan_rows(values, False, threads).squared_lengths.sum(), values)
        # A product with K costs n² a column, and one through X costs 2nd. The default solver takes
        # too few of them to pay for forming a large K.
        is_cheaper = not sparse.issparse(values) and n <= 2 * width
        is_small = n <= max(16 * settings.n_clusters, min(width, 1024))
        pays = is_cheaper and (is_small or settings.solver == "multiplicative")
        if pays and fits_in_memory(2 * n * n * values.itemsize):
            return cls(core.sample_grams(values, None, threads)[0], True, trace)
        return cls(values, False, trace)

    def for_distances(self, index: NeighbourIndex, kernel: Kernel) -> NeighbourIndex:
        """The index, or one that reads the same distances faster from a formed linear kernel."""
        matrix, (n, width) = self.values, index.values.shape
        is_faster = kernel.function == "linear" and self.is_formed and n <= width
        if (
            is_faster
            and index.unknown is None
            and matrix.dtype == np.float64
            and matrix.mean() < _MOST_IN_THE_MEAN * self.trace / n
        ):
            return replace(index, values=matrix, is_kernel=True)
        return index


def _checked(trace: float, values: Any) -> float:
    length, largest = np.sqrt(trace / values.shape[0]), _LARGEST_LENGTH[values.dtype.name]
    if length and not 1 / largest < length < largest:
        raise ValueError(
            f"The samples have a typical length of {length:.3g}, but a fit in {values.dtype} needs "
            f'one between {1 / largest:g} and {largest:g}. Rescale X, or use scaling="standard".'
        )
    return trace
