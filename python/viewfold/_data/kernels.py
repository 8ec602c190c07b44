"""Kernels between rows that are already scaled: their parameters, their values and their checks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from viewfold._data.params import check_number, check_option
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._data.views import Views
from viewfold._runtime.native import core

# The entries that one call of a user's kernel computes.
_BLOCK_ENTRIES = 2**21
# A kernel may miss symmetry by this share of its size, which allows for one computed in float32.
_SLACK = 1e-4


# The kernels that the core computes, in cpp/rows/radial.cpp.
KERNELS = ("rbf",)


class Expansion(NamedTuple):
    """The function kernel(scaled row, basis) @ mixtures.T - offset."""

    basis: Any
    scaling: Scaling
    mixtures: Any = None  # a named kernel takes None, for its own values
    offset: Any = None


@dataclass(frozen=True)
class Kernel:
    """A name from KERNELS, a user's callable, "linear" or "precomputed"."""

    function: str | Callable
    params: dict[str, Any]
    where: str  # what it is the kernel of, for messages

    @classmethod
    def read(
        cls, function: Any, params: Any, where: str, *also: str, has_roots: bool = False
    ) -> Self:
        """Check an estimator's `kernel` and `kernel_params`. It may `also` take other names."""
        names = ("linear", *KERNELS, *also)
        if not (callable(function) or (isinstance(function, str) and function in names)):
            raise ValueError(
                f"kernel of {where} must be a callable or one of {names}; got {function!r}."
            )
        if not (params is None or isinstance(params, Mapping)):
            raise ValueError(f"kernel_params of {where} must be a dict or None; got {params!r}.")
        kernel = cls(function, dict(params or {}), where)
        allowed = ["gamma", "roots"][: 1 + has_roots] if kernel.is_named else []
        if not callable(function) and kernel.params.keys() - allowed:
            raise ValueError(
                f"kernel_params of {where} may hold only {allowed} for kernel={function!r}; got "
                f"{params!r}."
            )
        if kernel.is_named:
            check_number(f"kernel_params['gamma'] of {where}", kernel.params.get("gamma", 1))
            roots = kernel.params.get("roots", False)
            check_option(f"kernel_params['roots'] of {where}", roots, (True, False))
        return kernel

    @property
    def is_named(self) -> bool:
        return not callable(self.function) and self.function not in ("linear", "precomputed")

    def with_default_width(self, variance: float) -> Self:
        """Unless gamma is given, one over the mean squared distance: twice the variance."""
        return replace(self, params={"gamma": 1 / (2 * variance or 1)} | self.params)

    def expansion(self, basis: Any, mixtures: Any = None) -> Expansion:
        """With the origin moved among the rows, since ‖x‖² + ‖b‖² - 2 x·b cancels far from it."""
        centre, offset = None, None if mixtures is None else np.zeros(len(mixtures))
        if self.is_named and not sparse.issparse(basis):
            centre = basis[:: len(basis) // 64 + 1].mean(axis=0)
            basis = basis - centre
        return Expansion(basis, Scaling(None, (False,), centre), mixtures, offset)

    def matrix(self, basis: Any, threads: int, out: np.ndarray | None = None) -> np.ndarray:
        """The kernel of the basis with itself."""
        out = np.empty((basis.shape[0],) * 2, basis.dtype) if out is None else out
        if self.is_named:
            return core.radial_gram(self.function, self.params["gamma"], basis, out, threads)
        for span, block in self._own_blocks(basis, basis):
            out[span] = block
        return out

    def product(
        self, rows: Any, expansion: Expansion, threads: int, out: np.ndarray | None = None
    ) -> np.ndarray:
        """The expansion's value at these `Samples`, or rows of a matrix."""
        if not isinstance(rows, Samples):
            rows = Samples(rows, np.array([0, rows.shape[1]]))
        basis, scaling, mixtures, offset = expansion
        if out is None:
            width = basis.shape[0] if mixtures is None else len(mixtures)
            out = np.empty((len(rows), width), basis.dtype)
        if self.is_named:
            if sparse.issparse(basis) and not sparse.issparse(rows.values):
                rows = replace(rows, values=sparse.csr_array(rows.values))
            job = basis, rows, scaling, mixtures, offset, out, threads
            return core.radial_product(self.function, self.params["gamma"], *job)
        rows, right = rows.as_type(basis.dtype, threads), np.ascontiguousarray(mixtures.T)
        values = scaling.apply(rows, sparse.issparse(rows.values), threads)
        for span, block in self._own_blocks(values, basis):
            out[span] = core.project(block, None, right, threads) - offset
        return out

    def check(self, matrix: np.ndarray, size: float, every_pair: bool) -> None:
        """Refuse a matrix, with entries of about this size, that cannot be of inner products.

        A ridge makes up for a few negative eigenvalues, so LWDR does not check `every_pair`.
        """
        diagonal, mean, slack = matrix.diagonal(), matrix.mean(), _SLACK * size
        height = max(_BLOCK_ENTRIES // 8 // len(matrix), 16)
        for first in range(0, len(matrix), height):
            span = slice(first, first + height)
            block = matrix[span, first:]
            if np.abs(block - matrix[first:, span].T).max() > max(slack, _SLACK * block.max()):
                raise ValueError(f"The kernel of {self.where} is not symmetric. Use (K + K.T) / 2.")
            excess = mean - diagonal.mean()
            if every_pair:
                excess = 2 * np.abs(block) - diagonal[span, None] - diagonal[first:]
            if np.any(excess > slack):
                raise ValueError(
                    f"The kernel of {self.where} is not positive semi-definite: some samples are "
                    "more similar to others than to themselves. Give inner products, not distances "
                    "or a graph."
                )

    def _own_blocks(self, left: Any, right: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """A callable's values, for one span of `left` at a time."""
        assert callable(self.function)
        numbers_a_row = right.shape[0] if sparse.issparse(right) else max(right.shape)
        height = max(_BLOCK_ENTRIES // numbers_a_row, 16)
        for first in range(0, left.shape[0], height):
            block = left[first : first + height]
            if sparse.issparse(block) != sparse.issparse(right):
                block = block.toarray() if sparse.issparse(block) else sparse.csr_array(block)
            found = self.function(block, right, **self.params)
            matrix = found.toarray() if sparse.issparse(found) else np.array(found, np.float64)
            if matrix.shape != (shape := (block.shape[0], right.shape[0])):
                raise ValueError(
                    f"The kernel of {self.where} returned shape {matrix.shape} instead of {shape}. "
                    "It is called as kernel(A, B), and must return one value for each row of A and "
                    "each row of B."
                )
            if not np.isfinite(matrix).all():
                raise ValueError(f"The kernel of {self.where} returned NaN or infinity.")
            yield slice(first, first + height), matrix


SQUARED_DISTANCE = Kernel("distance", {"gamma": 1.0}, "")


def read_view_kernels(kernel: Any, params: Any, views: Views) -> dict[int, Kernel]:
    """The kernel of each view that is not linear. Both may be given for all views, or by view."""
    functions = views.for_each("kernel", kernel, "linear")
    if _is_for_all_views(params):
        params = [params] * len(views)
    kernels = {}
    for view, own in enumerate(views.for_each("kernel_params", params, None)):
        is_linear = isinstance(functions[view], str) and functions[view] == "linear"
        if not (is_linear and isinstance(own, Mapping | None)):
            where = f"view {views.names[view]!r}"
            kernels[view] = Kernel.read(functions[view], own, where, has_roots=True)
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
