"""Rows as the core reads them, with every value checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._data.labels import joined_classes, read_classes, read_sample_weights
from viewfold._data.tables import Table, check_same_index
from viewfold._data.views import Views
from viewfold._runtime.native import core

# A matrix with a smaller share of non-zeros than this is faster, and smaller, in sparse form.
SPARSE_SHARE = 1 / 8
# Of a row's squared length. Sums of as many of them as there can be rows must stay finite.
_LARGEST_SQUARE = 1e290
_PER_ROW = ("present", "squared_lengths", "keys", "labels", "weights")


@dataclass(slots=True)
class Samples:
    """The rows `picks` of `values`, or all of them, and what is known about each.

    `values` may be the user's own array, so selecting rows changes only `picks`. A field that is
    not known is None.
    """

    values: Any  # after `read_samples`, C-ordered floats or sorted CSR, with the columns by view
    bounds: np.ndarray  # of the views
    picks: np.ndarray | None = None
    present: Any = None  # (n_samples, n_views): which views each row has
    squared_lengths: Any = None  # (n_samples, n_views), and 0 for a missing view
    keys: Any = None  # a hash of each row
    labels: Any = None  # each row's position in `classes`
    weights: Any = None  # how many samples each row stands for
    classes: Any = None  # sorted
    class_factors: Any = None  # for each class, what its rows' weights are multiplied by in a fit
    is_copy: bool = False  # whether `values` were made for one use, and may be overwritten

    def __len__(self) -> int:
        return self.values.shape[0] if self.picks is None else len(self.picks)

    def __getitem__(self, rows: np.ndarray) -> Self:
        picks = rows if self.picks is None else self.picks[rows]
        chosen = replace(self, picks=picks, is_copy=False)
        for name in _PER_ROW:
            if (field := getattr(self, name)) is not None:
                setattr(chosen, name, field.take(rows, axis=0))
        return chosen

    @classmethod
    def joined(cls, parts: Sequence[Self], threads: int) -> Self:
        """The rows of labelled parts, sorted by class, in memory of their own."""
        classes = reduce(joined_classes, (part.classes for part in parts))
        with_rows = [part for part in parts if len(part)]
        parts = [part.with_classes(classes) for part in with_rows or parts[:1]]
        if len(parts) == 1:
            return parts[0].copy(threads)
        blocks = [(part if part.picks is None else part.copy(threads)).values for part in parts]
        if any(map(sparse.issparse, blocks)):
            values = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
        else:
            values = np.concatenate(blocks)
        fields: Any = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _PER_ROW}
        rows = replace(parts[0], values=values, picks=None, **fields)
        return rows[sorting_order(rows.labels)]

    def copy(self, threads: int) -> Self:
        """The same rows in memory of their own, which holds no others."""
        if sparse.issparse(self.values):
            values = self.values.copy() if self.picks is None else self.values[self.picks]
        else:
            one_view = Samples(self.values, self.bounds[[0, -1]], self.picks)
            values = core.densify(one_view, None, threads)
        return replace(self, values=values, picks=None)

    def as_type(self, dtype: Any, threads: int) -> Self:
        """The same rows in this precision. Rows that were not picked are not converted."""
        if self.values.dtype == dtype:
            return self
        rows = self.copy(threads) if len(self) < self.values.shape[0] else self
        return replace(rows, values=rows.values.astype(dtype))

    def with_classes(self, classes: np.ndarray) -> Self:
        """The same rows, labelled by their positions in a larger set of classes."""
        if len(classes) == len(self.classes):
            return replace(self, classes=classes)
        labels = classes.searchsorted(self.classes)[self.labels]
        return replace(self, classes=classes, labels=labels)

    def only_views(self, kept: np.ndarray) -> Self:
        """The rows that have any of the `kept` views, with the other views marked as missing."""
        present = self.present & kept
        return replace(self, present=present)[np.flatnonzero(present.any(axis=1))]

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, len(self.classes))


def sorting_order(codes: np.ndarray) -> np.ndarray:
    """A stable order. NumPy sorts 16-bit keys in linear time."""
    small = len(codes) > 1000 and codes.max() < 2**15
    return (codes.astype(np.int16) if small else codes).argsort(kind="stable")


def read_targets(table: Table, views: Views, X: Any, y: Any, sample_weight: Any) -> Samples:
    """The table that X became, with its labels and weights. Its values are not read yet."""
    check_same_index(X, y, "y")
    check_same_index(X, sample_weight, "sample_weight")
    classes, labels = read_classes(y, "y")
    if len(labels) != table.shape[0]:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {table.shape[0]} rows and "
            f"{len(labels)} labels. Samples must be the rows of X."
        )
    weights = read_sample_weights(sample_weight, len(labels))
    return Samples(table, views.bounds, labels=labels, weights=weights, classes=classes)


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
    scan = core.scan_rows(Samples(values, views.bounds), with_keys, threads)
    present = scan.squared_lengths < _LARGEST_SQUARE  # false for NaN too
    samples = Samples(values, views.bounds, None, present, scan.squared_lengths, scan.keys)
    samples.is_copy = not (sparse.issparse(values) or np.may_share_memory(values, table))
    if present.all():
        return samples
    for view in np.flatnonzero(~present.all(axis=0)).tolist():
        _check_wholly_missing(values, views, view, np.flatnonzero(~present[:, view]), first_row)
    if not (has_a_view := present.any(axis=1)).all():
        raise ValueError(
            f"Row {first_row + has_a_view.argmin()} of X is NaN in every view ({views.names}). "
            "Drop that sample."
        )
    if not allow_missing:
        row, view = np.argwhere(~present)[0]
        raise ValueError(
            f"View {views.names[view]!r} is missing (all NaN) in row {first_row + row} of X. Only "
            "LWDR and LWDRCV accept missing views: drop such samples, or impute the view."
        )
    samples.squared_lengths[~present] = 0
    return samples


def core_values(table: Table, views: Views, threads: int) -> Any:
    """The table in the type and order that the core reads. Its values are not checked."""
    dtype = np.float32 if table.dtype.type is np.float32 else np.float64
    if sparse.issparse(table):
        return _sparse_values(table if views.order is None else table[:, views.order], dtype)
    table = np.asarray(table, dtype)
    by_column = table.strides[0] == table.itemsize <= table.strides[1] // len(table)
    if by_column and table.flags.aligned and not table.flags.c_contiguous:
        table = core.row_major(table, threads)
    if views.order is not None:
        table = table.take(views.order, axis=1)
    return table if table.flags.c_contiguous and table.flags.aligned else np.array(table, order="C")


def _sparse_values(table: Any, dtype: type) -> Any:
    matrix = sparse.csr_array(table, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    # The core reads 64-bit indices, and would otherwise convert them at every call.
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
