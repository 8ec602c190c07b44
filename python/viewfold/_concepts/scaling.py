"""Brings samples into the space that is factorized, by rules that use no labels.

Every rule looks at values and never at storage, so sparse and dense input give the same matrix.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from viewfold._input import Table
from viewfold._native import core
from viewfold._samples import Rows, Samples, read_samples, whole_rows, with_wide_indices
from viewfold._scaling import fit_scaling, inverse_lengths
from viewfold._views import Views

SCALINGS = ("auto", "cosine", "standard", None)

_SPARSE_SHARE = 1 / 8  # with fewer non-zeros than this, a view is not centred and X is kept sparse
_WIDE = 32  # columns
_FEW_DIRECTIONS = 4


@dataclass(frozen=True)
class ConceptScaling:
    """Centres and scales the columns, and then brings the `unit` views of each row to length one.

    If any view is `unit`, so is the joined row. `lengths` holds each view's typical divisor.
    """

    bounds: np.ndarray
    is_sparse: bool
    unit: np.ndarray
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None
    lengths: np.ndarray | None = None

    def apply(self, samples: Samples, table: Table, threads: int) -> tuple[Any, np.ndarray | None]:
        """Return the scaled samples, which share no memory with `table`, and each view's gain."""
        values, squares = samples.values, samples.squared_lengths
        owned = not sparse.issparse(values) and (
            sparse.issparse(table) or not np.may_share_memory(values, table)
        )
        if self.is_sparse and not sparse.issparse(values):
            values, owned = as_csr(values), True
        if self.scale is not None:
            values, owned = self._scale_columns(values, threads), True
            squares, _ = core.scan_rows(Rows(values, self.bounds), False, threads)
        gain = self._gain(squares) if self.unit.any() else None
        if not self.is_sparse:
            if not owned:
                return core.densify(Rows(values, self.bounds, gain=gain), threads), gain
            if gain is not None:
                for view, (first, end) in enumerate(pairwise(self.bounds)):
                    values[:, first:end] *= gain[:, [view]]
            return values, gain
        values = values if owned else as_csr(values.copy())
        if gain is not None:
            rows = np.arange(len(gain)).repeat(np.diff(values.indptr))
            view_of = np.arange(len(self.unit)).repeat(np.diff(self.bounds))
            values.data *= gain.ravel()[rows * len(self.unit) + view_of[values.indices]]
        return values, gain

    def invert(self, values: np.ndarray) -> np.ndarray:
        """Undo the scaling. A row's own length is lost, so it gets the typical one."""
        if self.lengths is not None:
            values = values * self.lengths.repeat(np.diff(self.bounds))
        if self.scale is not None:
            values = values / np.where(self.scale > 0, self.scale, np.inf)
        return values if self.centre is None else values + self.centre

    def _scale_columns(self, values: Any, threads: int) -> Any:
        if not self.is_sparse:
            rows = Rows(values, self.bounds, centre=self.centre, scale=self.scale)
            return core.densify(rows, threads)
        dtype = values.dtype
        if self.centre is not None:
            ones = sparse.csr_array(np.ones((values.shape[0], 1)))
            values = values - ones @ sparse.csr_array(self.centre[None])
        return as_csr((values @ sparse.diags_array(self.scale)).astype(dtype))

    def _gain(self, squares: np.ndarray) -> np.ndarray:
        gain = inverse_lengths(squares, tuple(self.unit))
        if len(self.unit) > 1:
            joined = (squares * gain * gain).sum(axis=1, keepdims=True)
            gain /= np.sqrt(np.where(joined > 0, joined, 1))
        return gain


def scale_training_samples(
    name: str | None, table: Table, views: Views, threads: int
) -> tuple[ConceptScaling, Any]:
    """Learn the scaling called `name`, and return it with the scaled samples."""
    samples = read_samples(table, views, threads)
    values, widths = samples.values, views.widths
    filled = _count_non_zeros(values, views) / values.shape[0]
    thin = filled < _SPARSE_SHARE * widths
    is_sparse = bool(filled.sum() < _SPARSE_SHARE * views.width)
    if is_sparse != sparse.issparse(values):
        values = as_csr(values) if is_sparse else values.toarray()
        # The lengths are summed again, so that not even their rounding depends on the storage.
        squares, _ = core.scan_rows(Rows(values, views.bounds), False, threads)
        samples = samples._replace(values=values, squared_lengths=squares)
    scaling = ConceptScaling(views.bounds, is_sparse, np.zeros(len(views), bool))

    if name == "cosine":
        # A lone column has no direction, so it keeps its values at a mean square of one.
        scaling = replace(scaling, unit=widths > 1)
        if (widths == 1).any():
            squares = samples.squared_lengths.mean(axis=0)
            scale = 1 / np.sqrt(np.where((widths == 1) & (squares > 0), squares, 1))
            scaling = replace(scaling, scale=scale.repeat(widths))
    elif name == "standard" or (name == "auto" and len(views) > 1):
        standard: Any = fit_scaling("standard", Rows(values, views.bounds), threads)
        counts = thin & (widths >= _WIDE) & (name == "auto")
        centre = np.where(thin.repeat(widths), 0, standard.centre)
        scale = np.where(counts.repeat(widths), 1, standard.scale)
        scaling = replace(scaling, centre=centre if centre.any() else None, scale=scale)
    if name == "auto":
        unit = [
            bool(width >= _WIDE and (is_thin or _has_direction(values, scaling, span, threads)))
            for width, is_thin, span in zip(widths, thin, views.slices, strict=True)
        ]
        scaling = replace(scaling, unit=np.array(unit))

    scaled, gain = scaling.apply(samples, table, threads)
    return replace(scaling, lengths=None if gain is None else (1 / gain).mean(axis=0)), scaled


def as_csr(matrix: Any) -> Any:
    """`matrix`, which may be changed, as the core reads it: sorted CSR with 64-bit indices."""
    if isinstance(matrix, np.ndarray):
        # Several times faster than SciPy's conversion, which goes through row and column numbers.
        places = np.flatnonzero(matrix != 0)
        starts = places.searchsorted(np.arange(len(matrix) + 1) * matrix.shape[1])
        parts = (matrix.ravel()[places], places % matrix.shape[1], starts)
        matrix = sparse.csr_array(parts, shape=matrix.shape)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return with_wide_indices(matrix)


def _count_non_zeros(values: Any, views: Views) -> np.ndarray:
    if sparse.issparse(values):
        columns = np.bincount(values.indices[values.data != 0], minlength=views.width)
        return np.add.reduceat(columns, views.bounds[:-1])
    return np.array([np.count_nonzero(values[:, span] != 0) for span in views.slices])


def _has_direction(values: Any, scaling: ConceptScaling, span: slice, threads: int) -> bool:
    """Whether a wide view loses little if its rows lose their lengths.

    In counts and intensities, length is exposure. In other data it is one direction out of many,
    unless the rows lie near a line or a plane. Evenly spaced rows are enough to tell.
    """
    n_rows = min(values.shape[0], 64)
    block = values[np.linspace(0, values.shape[0] - 1, n_rows).astype(int)][:, span]
    block = np.ascontiguousarray(block.toarray() if sparse.issparse(block) else block, np.float64)
    if scaling.centre is None and block.min() >= 0:
        return True
    block -= block.mean(axis=0)
    if scaling.scale is not None:
        block *= scaling.scale[span]
    block /= np.abs(block).max() or 1
    gram = core.sample_grams(whole_rows(block), threads)[0]
    return bool(np.trace(gram) ** 2 > _FEW_DIRECTIONS * np.square(gram).sum())
