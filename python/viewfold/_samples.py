"""Rows in the form that the core reads, with every value checked."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._input import Table
from viewfold._native import core
from viewfold._views import Views


class Rows(NamedTuple):
    """Stands for a scaled matrix Z, which the core never forms. For column j of view k:

        Z[i, j] = (gain[i, k] * values[picks[i], j] - lift[i, k] * centre[j]) * scale[j]

    `values` is not read where the gain is zero. An entry left as None changes nothing.
    """

    values: Any
    bounds: np.ndarray
    picks: np.ndarray | None = None
    gain: np.ndarray | None = None
    lift: np.ndarray | None = None
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None


def whole_rows(values: Any, picks: np.ndarray | None = None) -> Rows:
    """The rows `picks` of `values`, as one view."""
    return Rows(values, np.array([0, values.shape[1]]), picks)


def multiply(left: np.ndarray, right: np.ndarray, threads: int) -> np.ndarray:
    """left @ right on the core: the same bits on any threads, and no BLAS threads left spinning."""
    return core.project(whole_rows(left), right, threads)


class Samples(NamedTuple):
    """Checked rows. `values` may be the user's own array, so it is never written to."""

    values: Any  # C-ordered floats or sorted CSR, with the columns view by view
    squared_lengths: np.ndarray  # (n_samples, n_views), and 0 for a missing view
    missing: np.ndarray | None  # (n_samples, n_views), or None if no view is missing
    keys: np.ndarray  # a hash of each row, if asked for


def read_samples(
    table: Table,
    views: Views,
    threads: int,
    *,
    allow_missing: bool = False,
    with_keys: bool = False,
    first_row: int = 0,
) -> Samples:
    """Convert and check the rows of `table`, which start at `first_row` of the user's X."""
    values = core_values(table, views, threads)
    lengths, keys = core.scan_rows(Rows(values, views.bounds), with_keys, threads)
    # Sums of this many squares must stay finite. The comparison is false for NaN too.
    if lengths.max() < 1e290:
        return Samples(values, lengths, None, keys)
    missing = ~(lengths < 1e290)
    for view in np.flatnonzero(missing.any(axis=0)).tolist():
        _check_wholly_missing(values, views, view, np.flatnonzero(missing[:, view]), first_row)
    row, view = np.argwhere(missing)[0]
    if missing.all(axis=1).any():
        row = np.flatnonzero(missing.all(axis=1))[0]
        raise ValueError(
            f"Row {first_row + row} of X is NaN in every view ({views.names}). Drop that sample."
        )
    if not allow_missing:
        raise ValueError(
            f"View {views.names[view]!r} is missing (all NaN) in row {first_row + row} of X. Only "
            "LWDR and LWDRCV accept missing views: drop such samples, or impute the view."
        )
    lengths[missing] = 0
    return Samples(values, lengths, missing, keys)


def core_values(table: Table, views: Views, threads: int) -> Any:
    """The table in the type and order that the core reads. Its values are not checked."""
    return (
        _sparse_floats(table, views) if sparse.issparse(table) else _floats(table, views, threads)
    )


def _float_type(dtype: np.dtype) -> type:
    return np.float32 if dtype.type is np.float32 else np.float64


def _floats(table: np.ndarray, views: Views, threads: int) -> np.ndarray:
    table = np.asarray(table, _float_type(table.dtype))
    by_column = table.strides[0] == table.itemsize <= table.strides[1] // len(table)
    if by_column and table.flags.aligned and not table.flags.c_contiguous:
        table = core.row_major(table, threads)
    if views.order is not None:
        table = table.take(views.order, axis=1)
    return table if table.flags.c_contiguous and table.flags.aligned else np.array(table, order="C")


def _sparse_floats(table: Any, views: Views) -> Any:
    matrix = table if views.order is None else table[:, views.order]
    matrix = sparse.csr_array(matrix, dtype=_float_type(table.dtype))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return with_wide_indices(matrix)


def with_wide_indices(matrix: Any) -> Any:
    """Give a CSR array 64-bit indices, in place. The core would convert them at every call."""
    matrix.indices = matrix.indices.astype(np.int64, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int64, copy=False)
    return matrix


def _check_wholly_missing(
    values: Any, views: Views, view: int, rows: np.ndarray, first_row: int
) -> None:
    """Raise unless these rows, whose lengths are not finite, hold only NaN in the view."""
    span = slice(views.bounds[view], views.bounds[view + 1])
    if sparse.issparse(values):
        block = values[rows][:, span].tocoo()
        partly = block.row[~np.isnan(block.data)]
    else:
        partly = np.flatnonzero(~np.isnan(values[rows, span]).all(axis=1))
    if not len(partly):
        return
    row = rows[partly[0]]
    entries = values[[row]][:, span]
    entries = (entries.toarray() if sparse.issparse(entries) else entries)[0]
    column = np.abs(entries).argmax()  # a NaN counts as the largest
    value = entries[column]
    place = f"in row {first_row + row}, {views.describe(int(views.positions(view)[column]))}"
    if np.isnan(value):
        raise ValueError(
            f"X contains NaN {place}. Impute single values, for example with SimpleImputer. A view "
            "counts as missing only where all of its entries in the row are NaN."
        )
    if np.isinf(value):
        raise ValueError(f"X contains infinity {place}. Replace that value, or drop the sample.")
    raise ValueError(f"X contains {value:.3g} {place}, which is too large to square. Rescale it.")
