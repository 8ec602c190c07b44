"""Kernels between rows that are already scaled: their parameters, their values and their checks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._data.params import check_number
from viewfold._data.views import Views
from viewfold._runtime.native import core

# Entries of a kernel that are computed at once, between two chances to interrupt.
_BLOCK_ENTRIES = 2**21
# A kernel may miss symmetry by this share of its size, which allows for one computed in float32.
_SLACK = 1e-4


def _gaussian(distances: np.ndarray) -> np.ndarray:
    # The bound keeps denormals, which slow every later product, out of the result.
    lowest = np.log(np.finfo(distances.dtype).tiny) / 3
    exponents = np.maximum(np.negative(distances, out=distances), lowest, out=distances)
    return np.exp(exponents, out=exponents)


# The named kernels. Each maps gamma · ‖x - x'‖², which it may overwrite, to the kernel's values.
KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"rbf": _gaussian}


@dataclass(frozen=True)
class Kernel:
    """A name from KERNELS, a user's callable, "linear" or "precomputed"."""

    function: str | Callable
    params: dict[str, Any]
    where: str  # what it is the kernel of, for messages

    @classmethod
    def read(cls, function: Any, params: Any, where: str, *also: str) -> Self:
        """Check an estimator's `kernel` and `kernel_params`. It may `also` take other names."""
        names = ("linear", *KERNELS, *also)
        if not (callable(function) or (isinstance(function, str) and function in names)):
            raise ValueError(
                f"kernel of {where} must be a callable or one of {names}; got {function!r}."
            )
        if not (params is None or isinstance(params, Mapping)):
            raise ValueError(f"kernel_params of {where} must be a dict or None; got {params!r}.")
        kernel = cls(function, dict(params or {}), where)
        allowed = ["gamma"] if kernel.is_named else []
        if not callable(function) and kernel.params.keys() - allowed:
            raise ValueError(
                f"kernel_params of {where} may hold only {allowed} for kernel={function!r}; got "
                f"{params!r}."
            )
        if kernel.is_named and kernel.params:
            check_number(f"kernel_params['gamma'] of {where}", kernel.params["gamma"])
        return kernel

    @property
    def is_named(self) -> bool:
        return isinstance(self.function, str) and self.function in KERNELS

    def with_default_width(self, variance: float) -> Self:
        """Unless gamma is given, one over the mean squared distance: twice the variance."""
        return replace(self, params={"gamma": 1 / (2 * variance or 1)} | self.params)

    def matrix(self, rows: Any, threads: int) -> np.ndarray:
        """The kernel of the rows with themselves."""
        matrix = np.empty((rows.shape[0],) * 2, rows.dtype)
        for span, block in self.blocks(rows, rows, threads):
            matrix[span] = block
        return matrix

    def blocks(self, left: Any, right: Any, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The kernel between `left` and `right`, for one span of `left` at a time."""
        between = self._named_with(right, threads) if self.is_named else self._own_with(right)
        numbers_a_row = right.shape[0] if sparse.issparse(right) else max(right.shape)
        height = max(_BLOCK_ENTRIES // numbers_a_row, 16)
        for first in range(0, left.shape[0], height):
            block = left[first : first + height]
            if sparse.issparse(block) != sparse.issparse(right):
                block = block.toarray() if sparse.issparse(block) else sparse.csr_array(block)
            yield slice(first, first + height), between(block)

    def check(self, matrix: np.ndarray, size: float, every_pair: bool) -> None:
        """Refuse a matrix, with entries of about this size, that cannot be of inner products.

        A ridge makes up for a few negative eigenvalues, so LWDR does not check `every_pair`.
        """
        diagonal, slack = matrix.diagonal(), _SLACK * size
        height = max(_BLOCK_ENTRIES // 8 // len(matrix), 16)
        for first in range(0, len(matrix), height):
            span = slice(first, first + height)
            block = matrix[span, first:]
            if np.abs(block - matrix[first:, span].T).max() > max(slack, _SLACK * block.max()):
                raise ValueError(f"The kernel of {self.where} is not symmetric. Use (K + K.T) / 2.")
            excess = -diagonal.mean()
            if every_pair:
                excess = 2 * np.abs(block) - diagonal[span, None] - diagonal[first:]
            if np.any(excess > slack):
                raise ValueError(
                    f"The kernel of {self.where} is not positive semi-definite: some samples are "
                    "more similar to others than to themselves. Give inner products, not distances "
                    "or a graph."
                )

    def _named_with(self, right: Any, threads: int) -> Callable[[Any], np.ndarray]:
        gamma, profile = self.params["gamma"], KERNELS[str(self.function)]
        distances = squared_distances(right, threads, gamma)
        return lambda left: profile(distances(left))

    def _own_with(self, right: Any) -> Callable[[Any], np.ndarray]:
        def between(left: Any) -> np.ndarray:
            assert callable(self.function)
            found = self.function(left, right, **self.params)
            matrix = found.toarray() if sparse.issparse(found) else np.array(found, np.float64)
            if matrix.shape != (shape := (left.shape[0], right.shape[0])):
                raise ValueError(
                    f"The kernel of {self.where} returned shape {matrix.shape} instead of {shape}. "
                    "It is called as kernel(A, B), and must return one value for each row of A and "
                    "each row of B."
                )
            if not np.isfinite(matrix).all():
                raise ValueError(f"The kernel of {self.where} returned NaN or infinity.")
            return matrix

        return between


def squared_distances(right: Any, threads: int, factor: float = 1) -> Callable[[Any], np.ndarray]:
    """A function from rows, stored as `right` is, to `factor` times their distances to those."""
    if sparse.issparse(right):
        centre, columns = None, right.T.tocsr()
        right_squares = factor * (right * right).sum(axis=1)
    else:
        # ‖l - r‖² = ‖l‖² + ‖r‖² - 2 l·r cancels far from the origin, so move it among the rows.
        centre = right[:: len(right) // 64 + 1].mean(axis=0)
        columns = np.subtract(right.T, centre[:, None], order="C")
        right_squares = factor * np.einsum("ji,ji->i", columns, columns)

    def between(left: Any) -> np.ndarray:
        if centre is None:
            distances = (left @ columns).toarray()
        else:
            left = left - centre
            distances = core.project(left, None, columns, threads)
        distances *= -2 * factor
        distances += factor * (left * left).sum(axis=1)[:, None]
        distances += right_squares
        return np.maximum(distances, 0, out=distances)

    return between


def read_view_kernels(kernel: Any, params: Any, views: Views) -> dict[int, Kernel]:
    """The kernel of each view that is not linear. Both may be given for all views, or by view."""
    functions = views.for_each("kernel", kernel, "linear")
    if _is_for_all_views(params):
        params = [params] * len(views)
    kernels = {}
    for view, own in enumerate(views.for_each("kernel_params", params, None)):
        is_linear = isinstance(functions[view], str) and functions[view] == "linear"
        if not (is_linear and isinstance(own, Mapping | None)):
            kernels[view] = Kernel.read(functions[view], own, f"view {views.names[view]!r}")
    return kernels


def require_used_params(params: Any, views: Views, with_kernel: Collection[int]) -> None:
    """Raise if `kernel_params` are given for linear views alone, which would ignore them."""
    if _is_for_all_views(params):
        params = [None if with_kernel else params] * len(views)
    given = views.for_each("kernel_params", params, None)
    if unused := [views.names[k] for k, own in enumerate(given) if own and k not in with_kernel]:
        raise ValueError(
            f"kernel_params has no effect on the views {unused[:10]}, whose kernel is linear. Give "
            'them a kernel, such as "rbf", or leave their kernel_params out.'
        )


def _is_for_all_views(params: Any) -> bool:
    return isinstance(params, Mapping) and not any(isinstance(p, Mapping) for p in params.values())
