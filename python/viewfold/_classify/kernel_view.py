"""A view with a non-linear kernel: its Gram matrix at fit, and its share of a prediction."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._data.kernels import Kernel
from viewfold._data.samples import SPARSE_SHARE, Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

# A kernel that varies by less than this share of its size is constant but for rounding.
_LEAST_SPREAD = 1e-12


@dataclass(frozen=True)
class KernelView:
    """The view's share of a row's features is (kernel(row, basis) - means) @ coefficients.

    The kernel is centred on the training rows, and divided by its mean diagonal.
    """

    kernel: Kernel
    view: int
    scaling: Scaling  # of this view alone. It does not centre, so that sparse rows stay sparse
    basis: Any  # the training rows that have this view, scaled
    means: np.ndarray  # of the kernel's columns
    gain: float  # one over the root of the mean diagonal
    coefficients: Any = None  # until the problem is solved

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        view: int,
        rows: Samples,
        weights: np.ndarray,
        scaling: Scaling,
        gram: np.ndarray,
        threads: int,
    ) -> Self:
        """Fill `gram` with the view's matrix, for rows of these weights."""
        own = scaling.of_views([view], rows.bounds)
        scale = np.ones(np.diff(rows.bounds)[view]) if own.scale is None else own.scale
        own = replace(own, centre=None, scale=scale)
        having = np.flatnonzero(rows.present[:, view])
        basis, weights = _scaled_view(rows[having], view, own, threads), weights[having]
        shares = weights / weights.sum()
        if kernel.is_named:
            if sparse.issparse(basis) and basis.nnz > SPARSE_SHARE * np.prod(basis.shape):
                basis = basis.toarray()
            variance, support = _column_spread(basis, shares, max(weights.sum(), len(weights)))
            kernel = kernel.with_default_width(variance.sum())
            # Dividing by its deviation magnifies a column that varies in a single row. That makes
            # the row longer, while the rare columns of a new row are unseen and count for nothing.
            # The kernel would take that difference for a signal, so such columns fade out.
            kept = (support - 1).clip(0, 1)
            if own.divides_by_deviation and kept.min() < 1 and (kept * variance).any():
                fading = np.sqrt(kept * variance.sum() / (kept * variance).sum())
                own = replace(own, scale=scale * fading)
                basis = basis * fading
                basis = basis.tocsr() if sparse.issparse(basis) else basis

        matrix = kernel.matrix(basis, threads)
        size = 1.0 if kernel.is_named else np.abs(matrix).max()
        means = _weighted_sum(shares, matrix)
        offsets = means - (shares * means).sum() / 2
        matrix -= offsets
        matrix -= offsets[:, None]
        if not kernel.is_named:
            kernel.check(matrix, size, every_pair=False)
        spread = (shares * matrix.diagonal()).sum()
        gain = spread**-0.5 if spread > _LEAST_SPREAD * size else 0.0
        factors = gain * np.sqrt(weights)
        matrix *= factors
        matrix *= factors[:, None]
        gram[np.ix_(having, having) if len(having) < len(gram) else ...] = matrix
        return cls(kernel, view, own, basis, means, gain)

    def with_dual(self, dual: np.ndarray, rows: Samples, weights: np.ndarray) -> Self:
        """Turn the solver's δA for the training rows into coefficients, centring included."""
        having = rows.present[:, self.view]
        coefficients = (self.gain**2 * np.sqrt(weights[having]))[:, None] * dual[having]
        shares = weights[having] / weights[having].sum()
        return replace(self, coefficients=coefficients - shares[:, None] * coefficients.sum(axis=0))

    def contribution(self, samples: Samples, threads: int) -> np.ndarray:
        """This view's share of the features, which is zero for rows that lack it."""
        result = np.zeros((len(samples), self.coefficients.shape[1]))
        if len(having := np.flatnonzero(samples.present[:, self.view])):
            rows = _scaled_view(samples[having], self.view, self.scaling, threads)
            bounds = np.array([0, len(self.means)])
            centring = Scaling(None, (False,), centre=self.means)
            for span, block in self.kernel.blocks(rows, self.basis, threads):
                shares = core.project(Samples(block, bounds), centring, self.coefficients, threads)
                result[having[span]] = shares
        return result


def _scaled_view(rows: Samples, view: int, scaling: Scaling, threads: int) -> Any:
    """One view of the picked rows, in float64."""
    own = rows.of_views([view])
    values = own.values.astype(np.float64, copy=False)
    alone = Samples(values, own.bounds, squared_lengths=own.squared_lengths, is_copy=True)
    return scaling.apply(alone, sparse.issparse(values), threads)


def _column_spread(block: Any, shares: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance, and the number of rows that it rests on: count / kurtosis."""
    if not sparse.issparse(block):
        block = block - _weighted_sum(shares, block)  # or a large mean would cancel the digits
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
