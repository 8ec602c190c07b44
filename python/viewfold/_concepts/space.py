"""The scaled training samples: their distances, and their kernel with themselves or new samples."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._kernels import gaussian_kernel, user_kernel
from viewfold._memory import fits_in_memory, require_memory
from viewfold._native import core
from viewfold._params import check_number, check_option
from viewfold._samples import Rows, whole_rows

_BLOCK_ENTRIES = 2**21  # of a kernel, computed between two chances to interrupt
_LARGEST_LENGTH = {"float32": 1e15, "float64": 1e50}  # its products must stay finite


class KernelRows(NamedTuple):
    """K for the core: `rows` are K itself if `stored`, and otherwise X with K = XXᵀ."""

    rows: Rows
    stored: bool

    def magnitude(self) -> "KernelRows | None":
        """A kernel that bounds the entries of |K|, or None if K cannot have a negative one."""
        values = self.rows.values
        return KernelRows(whole_rows(abs(values)), self.stored) if values.min() < 0 else None


@dataclass(frozen=True)
class Space:
    """`values` are the scaled samples, or their kernel if that is precomputed.

    Only `references` can be neighbours: the first of each set of identical rows, which is the
    original of the others.
    """

    values: Any
    references: np.ndarray
    originals: np.ndarray
    kernel: str | Callable
    kernel_params: dict[str, Any]

    @property
    def precomputed(self) -> bool:
        return self.kernel == "precomputed"

    def rows(self, picks: np.ndarray) -> Rows:
        return whole_rows(self.values, picks)

    def variance(self, threads: int) -> float:
        """The mean squared distance of the samples from their mean."""
        if self.precomputed:
            return float(self.values.diagonal().mean(dtype=float) - self.values.mean(dtype=float))
        return float(core.column_moments(whole_rows(self.values), threads)[1].sum())

    def training_kernel(
        self, n_clusters: int, many_products: bool, threads: int
    ) -> tuple[KernelRows, float]:
        """K and its trace. A linear kernel is formed only where that pays, never for tall X."""
        values, (n, width) = self.values, self.values.shape
        if self.kernel == "linear":
            trace = core.scan_rows(whole_rows(values), False, threads)[0].sum()
            small = not sparse.issparse(values) and n <= 2 * width
            pays = many_products or n <= max(16 * n_clusters, min(width, 1024))
            stored = pays and small and fits_in_memory(2 * n * n * values.itemsize)
            _check_range(trace / n, values.dtype)
            if stored:
                values = core.sample_grams(whole_rows(values), threads)[0]
            return KernelRows(whole_rows(values), stored), trace
        if not self.precomputed:
            values = np.empty((n, n), values.dtype)
            for span, block in self._kernel_blocks(self.values, threads):
                values[span] = block
        if self.kernel != "rbf":
            _check_is_kernel(values)
        trace = np.trace(values, dtype=np.float64)
        _check_range(trace / n, values.dtype)
        return KernelRows(whole_rows(values), True), trace

    def for_distances(self, kernel: KernelRows, trace: float) -> "Space":
        """This space, or one that reads the same distances from a linear kernel that is formed."""
        matrix = kernel.rows.values
        is_wide = self.values.shape[0] <= self.values.shape[1]
        if self.kernel == "linear" and kernel.stored and is_wide and matrix.dtype == np.float64:
            # Far from the origin, the kernel has too few digits left for distances.
            is_exact = matrix.mean() < 0.99 * trace / len(matrix)
            return replace(self, values=matrix, kernel="precomputed") if is_exact else self
        return self

    def kernel_times(self, new: Any, weights: np.ndarray, threads: int) -> np.ndarray:
        """K(new, training) · weights, for any kernel but the linear one."""
        blocks = [(None, new)] if self.precomputed else self._kernel_blocks(new, threads)
        return np.vstack([core.project(whole_rows(part), weights, threads) for _, part in blocks])

    def _kernel_blocks(self, left: Any, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        right = self.values
        if self.kernel == "rbf" and not sparse.issparse(right):
            centre = right.mean(axis=0)
            left, right = left - centre, np.asfortranarray(right - centre)
        height = max(_BLOCK_ENTRIES // right.shape[0], 16)
        for first in range(0, left.shape[0], height):
            span = slice(first, first + height)
            if callable(self.kernel):
                yield span, user_kernel(self.kernel, self.kernel_params, left[span], right, "X")
            else:
                yield span, gaussian_kernel(left[span], right, self.kernel_params["gamma"], threads)


def check_kernel(kernel: Any, params: Any, shape: tuple[int, int], itemsize: int) -> dict[str, Any]:
    """Check a kernel before any work is done, and return its parameters."""
    if not callable(kernel):
        check_option("kernel, unless it is a callable,", kernel, ("linear", "rbf", "precomputed"))
    if params is not None and not isinstance(params, Mapping):
        raise ValueError(f"kernel_params must be a dict or None; got {params!r}.")
    params = dict(params or {})
    allowed = ["gamma"] if kernel == "rbf" else []
    if not callable(kernel) and not set(params) <= set(allowed):
        raise ValueError(f"kernel={kernel!r} takes the kernel_params {allowed}; got {params!r}.")
    if kernel == "rbf" and "gamma" in params:
        check_number("kernel_params['gamma']", params["gamma"])
    if kernel == "precomputed" and shape[0] != shape[1]:
        raise ValueError(f"A precomputed kernel must be square, but X has shape {shape}.")
    if kernel != "linear":
        require_memory(
            shape[0] ** 2 * itemsize,
            f"The kernel of {shape[0]:,} samples",
            'Use kernel="linear", which never forms it, if need be on Nystroem features.',
        )
    return params


def make_space(
    values: Any, kernel: Any, params: dict[str, Any], unit_rows: bool, threads: int
) -> Space:
    """Find the identical rows, and settle the kernel's parameters."""
    squares, keys = core.scan_rows(whole_rows(values), True, threads)
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    originals = firsts[kinds]
    is_reference = originals == np.arange(len(keys))
    if unit_rows and squares.any():
        # A zero row has no direction, yet it is nearer to a unit row than most other rows are.
        empty = np.flatnonzero(squares == 0)
        is_reference[empty], originals[empty] = False, empty
    space = Space(values, np.flatnonzero(is_reference), originals, kernel, params)
    if kernel == "rbf" and "gamma" not in params:
        space = replace(space, kernel_params={"gamma": 1 / (2 * space.variance(threads) or 1)})
    return space


def _check_range(mean_square: float, dtype: np.dtype) -> None:
    length, largest = np.sqrt(mean_square), _LARGEST_LENGTH[dtype.name]
    if length and not 1 / largest < length < largest:
        raise ValueError(
            f"The samples have a typical length of {length:.3g}, but a fit in {dtype} needs one "
            f'between {1 / largest:g} and {largest:g}. Rescale X, or use scaling="standard".'
        )


def _check_is_kernel(matrix: np.ndarray) -> None:
    diagonal = matrix.diagonal()
    slack = 1e-4 * np.abs(diagonal).max()
    height = max(_BLOCK_ENTRIES // 8 // len(matrix), 16)
    for first in range(0, len(matrix), height):
        span = slice(first, first + height)
        block = matrix[span, first:]
        if (2 * np.abs(block) > diagonal[span, None] + diagonal[first:] + slack).any():
            raise ValueError(
                "The kernel is not positive semi-definite: some samples are more similar to others "
                "than to themselves. Pass inner products, not distances; a graph goes in graph=."
            )
        if np.abs(block - matrix[first:, span].T).max() > slack:
            raise ValueError("The kernel is not symmetric. Pass (K + K.T) / 2 if that is meant.")
