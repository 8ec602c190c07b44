"""A view with a non-linear kernel: its Gram matrix at fit, and its share of a prediction."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._kernels import gaussian_kernel, user_kernel
from viewfold._lwdr.settings import Kernel
from viewfold._native import core
from viewfold._samples import Rows


@dataclass(frozen=True)
class KernelView:
    """The kernel is centred on the training rows, and divided by its mean diagonal."""

    kernel: Kernel
    view: int
    where: str
    centre: np.ndarray | None  # taken from dense rows before a Gaussian kernel, to save digits
    damping: np.ndarray | None  # then multiplies the columns
    basis: Any  # the training rows that have this view, scaled
    members: np.ndarray  # their places among all training rows
    shares: np.ndarray  # their weights, which add up to one
    means: np.ndarray  # K @ shares
    roots: np.ndarray  # their root weights over the root of the mean diagonal
    gain: float  # one over the root of the mean diagonal
    coefficients: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        view: int,
        where: str,
        evened: bool,
        rows: Rows,
        roots: np.ndarray,
        gram: np.ndarray,
        threads: int,
    ) -> Self:
        """Fill `gram` with the view's matrix, for unweighted `rows` of these root weights.

        If columns were `evened` by their spread, one that varies in a single row has been blown up.
        It lengthens that training row, while its like in a new row is unseen and counts for
        nothing. A Gaussian kernel would take that difference for a signal, so such columns fade.
        """
        members = np.arange(len(roots)) if rows.gain is None else np.flatnonzero(rows.gain[:, view])
        basis = _scaled_view(rows, view, members)
        weights = roots[members] ** 2
        shares = weights / weights.sum()
        centre = damping = None
        if kernel.function == "rbf":
            if sparse.issparse(basis) and 6 * basis.nnz > basis.shape[0] * basis.shape[1]:
                basis = basis.toarray()
            if not sparse.issparse(basis):
                centre = _weighted_sum(shares, basis)
                basis -= centre
            variance, support = _column_spread(basis, shares, max(weights.sum(), len(weights)))
            if evened and (kept := (support - 1).clip(0, 1)).min() < 1 and (kept * variance).any():
                damping = np.sqrt(kept * variance.sum() / (kept * variance).sum())
                basis = _times(basis, damping)
            width = 2 * variance.sum() or 1
            kernel = replace(kernel, params={"gamma": 1 / width} | kernel.params)

        matrix = _evaluate(kernel, basis, basis, where, threads)
        size = np.abs(matrix).max() if callable(kernel.function) else 1
        if callable(kernel.function) and np.abs(matrix - matrix.T).max() > 1e-6 * size:
            raise ValueError(f"The kernel of {where} is not symmetric.")
        means = _weighted_sum(shares, matrix)
        offsets = means - (shares * means).sum() / 2
        matrix -= offsets
        matrix -= offsets[:, None]
        spread = (shares * matrix.diagonal()).sum()
        if spread < -1e-12 * size:
            raise ValueError(
                f"The kernel of {where} must be positive semi-definite, unlike a distance."
            )
        gain = spread**-0.5 if spread > 1e-12 * size else 0.0
        roots = gain * roots[members]
        matrix *= roots
        matrix *= roots[:, None]
        gram[np.ix_(members, members) if len(members) < len(gram) else ...] = matrix
        return cls(kernel, view, where, centre, damping, basis, members, shares, means, roots, gain)

    def with_dual(self, dual: np.ndarray) -> Self:
        """Fold the centring and the weights into the solver's δA."""
        coefficients = (self.gain * self.roots)[:, None] * dual[self.members]
        return replace(
            self, coefficients=coefficients - self.shares[:, None] * coefficients.sum(axis=0)
        )

    def contribution(self, rows: Rows, count: int, threads: int) -> np.ndarray:
        """This view's share of the features of `count` unweighted rows."""
        assert self.coefficients is not None
        result = np.zeros((count, self.coefficients.shape[1]))
        having = np.arange(count) if rows.gain is None else np.flatnonzero(rows.gain[:, self.view])
        step = max(1, 2**22 // max(self.basis.shape))
        for first in range(0, len(having), step):
            block = _scaled_view(rows, self.view, having[first : first + step])
            if sparse.issparse(block) != sparse.issparse(self.basis):
                block = block.toarray() if sparse.issparse(block) else sparse.csr_array(block)
            if self.centre is not None:
                block -= self.centre
            if self.damping is not None:
                block = _times(block, self.damping)
            matrix = _evaluate(self.kernel, block, self.basis, self.where, threads)
            centred = Rows(matrix, np.array([0, len(self.means)]), centre=self.means)
            result[having[first : first + step]] = core.project(centred, self.coefficients, threads)
        return result


def _scaled_view(rows: Rows, view: int, chosen: np.ndarray) -> Any:
    """Scaled but not centred, so that sparse rows stay sparse and counts stay positive."""
    span = slice(rows.bounds[view], rows.bounds[view + 1])
    picks = chosen if rows.picks is None else rows.picks[chosen]
    gain = 1.0 if rows.gain is None else rows.gain[chosen, view, None]
    scale = 1.0 if rows.scale is None else rows.scale[span]
    block = (
        rows.values[picks][:, span] if sparse.issparse(rows.values) else rows.values[picks, span]
    )
    return _times(_times(block.astype(np.float64, copy=False), gain), scale)


def _times(block: Any, factors: Any) -> Any:
    return sparse.csr_array(block * factors) if sparse.issparse(block) else block * factors


def _column_spread(block: Any, shares: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance, and the number of rows that it rests on: count / kurtosis."""
    squares = block * block
    m1, m2, m3, m4 = (
        _weighted_sum(shares, power)
        for power in (block, squares, squares * block, squares * squares)
    )
    variance = np.maximum(m2 - m1**2, 0)
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    return variance, np.divide(
        count * variance**2, fourth, np.full_like(m1, count), where=fourth > 0
    )


def _weighted_sum(shares: np.ndarray, block: Any) -> np.ndarray:
    # einsum, unlike @, leaves the BLAS threads asleep.
    return block.T @ shares if sparse.issparse(block) else np.einsum("i,ij->j", shares, block)


def _evaluate(kernel: Kernel, left: Any, right: Any, where: str, threads: int) -> np.ndarray:
    if callable(kernel.function):
        return user_kernel(kernel.function, kernel.params, left, right, where)
    return gaussian_kernel(left, right, kernel.params["gamma"], threads)
