"""A view with a non-linear kernel: its Gram matrix at fit, and its share of a prediction."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._classify.settings import Settings
from viewfold._classify.subsample import MOST_COPIES
from viewfold._data.kernels import Expansion, Kernel
from viewfold._data.samples import SPARSE_SHARE, Samples, sparse_values
from viewfold._data.scaling import WIDE, Scaling, signed_roots
from viewfold._runtime.native import core

# A kernel that varies by less than this share of its size is constant but for rounding.
_LEAST_SPREAD = 1e-12
# Between these values of gamma times the variance, float32 gives a named kernel five digits.
_SINGLE_PRECISION_WIDTHS = 0.03, 30
# Past this many samples, a kernel's size grows as this power of their number.
_FEW, _GROWTH = 512, 0.85
# More samples resolve finer detail, so the default gamma rises as this power of it, up to a limit.
_NARROWING, _MOST_NARROWED = 0.25, 2


def kernel_size(weights: np.ndarray, n_rows: int) -> float:
    """The mean diagonal of a kernel on `n_rows` rows with weights like these.

    The label loss grows only as the root of the number of samples, which acts as a ridge that rises
    with it. A kernel of one size would so be held back the more, the more data it has.
    """
    return max(n_rows * weights.clip(max=MOST_COPIES).mean() / _FEW, 1) ** _GROWTH


@dataclass(frozen=True)
class KernelView:
    """The view's share of a row's features is kernel(row, basis) @ mixtures.T - offset."""

    kernel: Kernel
    view: int
    scaling: Scaling  # of this view alone
    basis: Any  # training rows that have this view, scaled
    roots: bool = False  # whether signed square roots are taken before the scaling
    mixtures: Any = None  # until the problem is solved
    offset: Any = None

    @classmethod
    def of(
        cls, view: int, rows: Samples, scaling: Scaling, size: float, settings: Settings
    ) -> Self:
        """For a kernel of this `size`. Its basis is all `rows` that have the view, in float64."""
        kernel, threads = settings.kernels[view], settings.threads
        span = slice(*rows.bounds[view : view + 2])
        own = scaling.of_views([view], rows.bounds)
        rows = rows.having(view).as_type(np.float64, threads)
        # A user's gamma is meant for the values as they know them.
        is_free = own.name is not None and "gamma" not in kernel.params
        if roots := bool(
            kernel.is_named and kernel.params.get("roots", is_free) and takes_roots(rows)
        ):
            rows = _with_roots(rows, threads)
            moments = core.column_moments(rows, Scaling(None, own.unit_rows), threads)
            emphasis = None if settings.emphasis is None else settings.emphasis[span]
            own = own.fitted(moments, rows, emphasis=emphasis)
        scale = np.ones(rows.bounds[-1]) if own.scale is None else own.scale
        own, values = replace(own, centre=None, scale=scale), rows.values
        is_sparse = sparse.issparse(values) and not (
            kernel.is_named and values.nnz > SPARSE_SHARE * np.prod(values.shape)
        )
        basis = own.apply(replace(rows, weights=None, is_copy=True), is_sparse, threads)
        if not kernel.is_named:
            return cls(kernel, view, own, basis)

        # One very heavy row would leave the kernel too narrow to reach from any other to the next.
        heaviest = MOST_COPIES * max(np.median(rows.weights), 1)
        scaled = replace(rows, values=basis, weights=rows.weights.clip(max=heaviest))
        moments = core.column_moments(scaled, None, threads)
        narrowing = min(size**_NARROWING, _MOST_NARROWED)
        kernel = kernel.with_default_width(moments.variance.sum() / narrowing)
        if not is_sparse:
            basis -= moments.mean
            own = replace(own, centre=moments.mean / np.where(scale, scale, 1))
        if own.divides_by_deviation:
            fading = _fading(scaled, moments, threads)
            if fading is not None:
                basis = sparse_values(basis * fading, float) if is_sparse else basis * fading
                own = replace(own, scale=scale * fading)
        return cls(kernel, view, own, basis, roots)

    def in_precision(self, dtype: type) -> Self:
        """In `dtype`, if the kernel is named and its width lets that be safe."""
        if dtype is np.float64 or not self.kernel.is_named:
            return self
        variance = core.scan_rows(self.basis, False, 1).squared_lengths.mean()
        low, high = _SINGLE_PRECISION_WIDTHS
        is_safe = low < self.kernel.params["gamma"] * variance < high and 1e-20 < variance < 1e20
        return replace(self, basis=self.basis.astype(dtype)) if is_safe else self

    def gram(
        self, weights: np.ndarray, size: float, out: np.ndarray, threads: int
    ) -> core.Centring:
        """Fill `out` for a basis of these weights: centred, and with a mean diagonal of `size`."""
        kernel, is_direct = self.kernel, out.dtype == self.basis.dtype
        matrix = kernel.matrix(self.basis, threads, out if is_direct else None)
        largest = 1.0 if kernel.is_named else max(matrix.max(), -matrix.min())
        if not kernel.is_named:
            kernel.check(matrix, largest, every_pair=False)
        centring = core.centre_kernel(matrix, weights, size, _LEAST_SPREAD * largest, threads)
        if not is_direct:
            out[:] = matrix
        return centring

    def with_dual(self, dual: np.ndarray, weights: np.ndarray, centring: core.Centring) -> Self:
        """Turn the solver's δA for the rows of the basis into coefficients, centring included."""
        coefficients = (centring.gain * np.sqrt(weights))[:, None] * dual
        coefficients -= (weights / weights.sum())[:, None] * coefficients.sum(axis=0)
        offset = np.einsum("i,ic->c", centring.means, coefficients)
        return self.with_coefficients(coefficients, offset)

    def with_coefficients(self, coefficients: np.ndarray, offset: np.ndarray) -> Self:
        mixtures = np.ascontiguousarray(coefficients.T, self.basis.dtype)
        return replace(self, mixtures=mixtures, offset=offset)

    def times(self, matrix: np.ndarray, threads: int) -> Self:
        """With its share multiplied by this matrix."""
        coefficients = core.back_project(self.mixtures.astype(float), None, matrix, threads)
        return self.with_coefficients(coefficients, np.einsum("i,ic->c", self.offset, matrix))

    def contribution(self, samples: Samples, threads: int, out: Any = None) -> np.ndarray:
        """This view's share of the features. Rows that lack it have zeros, or keep their `out`."""
        has = samples.present[:, self.view]
        if out is None:
            out = np.zeros((len(samples), len(self.offset)), self.basis.dtype)
        if has.any():
            rows = samples.having(self.view)
            rows = _with_roots(rows, threads) if self.roots else rows
            own = Expansion(self.basis, self.scaling, self.mixtures, self.offset)
            if has.all() and out.dtype == self.basis.dtype:
                return self.kernel.product(rows, own, threads, out)
            out[has] = self.kernel.product(rows, own, threads)
        return out


def takes_roots(view: Samples) -> bool:
    """Whether the rows of one view are like counts or histograms."""
    return bool(len(view) and view.bounds[-1] >= WIDE and view.values.min() >= 0)


def _with_roots(rows: Samples, threads: int) -> Samples:
    values = signed_roots(rows, threads)
    lengths = core.scan_rows(values, False, threads).squared_lengths
    return replace(rows, values=values, squared_lengths=lengths)


def _fading(rows: Samples, moments: core.Moments, threads: int) -> Any:
    """A factor for each column, which is zero for one that varies in a single row. None if all 1.

    Dividing by its deviation magnifies such a column. That makes the row longer, while the rare
    columns of a new row are unseen and count for nothing. The kernel would take that for a signal.
    """
    values, variance = rows.values, moments.variance
    squares = values * values
    if sparse.issparse(values):  # these are not centred, and a constant adds no variance
        squares = sparse_values(squares - values * (2 * moments.mean), float)
    fourth = core.column_moments(replace(rows, values=squares), None, threads).variance
    fourth += variance**2
    count = max(rows.weights.sum(), len(rows))
    rows_behind = np.divide(count * variance**2, fourth, np.full_like(fourth, 2), where=fourth > 0)
    kept = (rows_behind - 1).clip(0, 1)
    left = (kept * variance).sum()
    return np.sqrt(kept * variance.sum() / left) if left and kept.min() < 1 else None
