"""Rows as the core reads them, with every value checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from viewfold._data.cells import Cells, Repair
from viewfold._data.frames import check_same_index
from viewfold._data.labels import joined_classes, read_classes, read_sample_weights
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._runtime.native import core

# A matrix with a smaller share of non-zeros than this is faster, and smaller, in sparse form.
SPARSE_SHARE = 1 / 8
# Of a row's squared length. Sums of as many of them as there can be rows must stay finite.
_LARGEST_SQUARE = 1e290
_PER_ROW = ("present", "squared_lengths", "keys", "odds", "labels", "weights", "unknown")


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
    odds: Any = None  # in proportion to each row's chance of being in a subsample
    unknown: Any = None  # (n_samples, n_views): the squared length that a guessed view leaves out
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
        """The rows of labelled parts, sorted by class, with the fields that all of them have."""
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
        known = [name for name in _PER_ROW if all(getattr(p, name) is not None for p in parts)]
        fields: Any = {name: np.concatenate([getattr(p, name) for p in parts]) for name in known}
        rows = replace(parts[0], values=values, picks=None, **dict.fromkeys(_PER_ROW) | fields)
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

    def of_views(self, views: Sequence[int] | np.ndarray) -> Self:
        """A copy of the columns of these views, as a table of its own."""
        rows = slice(None) if self.picks is None else self.picks
        spans = [slice(*self.bounds[view : view + 2]) for view in views]
        if sparse.issparse(self.values):
            picked = self.values[rows]
            values = sparse_values(sparse.hstack([picked[:, span] for span in spans]), picked.dtype)
        else:
            parts = [self.values[rows, span] for span in spans]
            is_copied = len(parts) == 1 and self.picks is not None
            values = np.ascontiguousarray(parts[0]) if is_copied else np.concatenate(parts, axis=1)
        return replace(
            self,
            values=values,
            bounds=np.concatenate([[0], np.diff(self.bounds)[views].cumsum()]),
            picks=None,
            present=self.present[:, views],
            squared_lengths=self.squared_lengths[:, views],
            unknown=None,
        )

    def having(self, view: int) -> Self:
        """A copy of one view, of the rows that have it."""
        has = self.present[:, view]
        return (self if has.all() else self[np.flatnonzero(has)]).of_views([view])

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
    table: Table, views: Views, repair: Repair | Literal["own"] | None, threads: int
) -> tuple[Samples, np.ndarray]:
    """Convert and check a whole table. Its single NaNs get the fills of `repair`, or its own means.

    Also returns the share of each view's cells that were blank in each row, which is 1 if it is
    missing.
    """
    values, blanks = core_values(table, views, threads), np.zeros((table.shape[0], len(views)))
    scanned = Samples(values, views.bounds)
    lengths = core.scan_rows(scanned, False, threads).squared_lengths
    if (is_finite := lengths < _LARGEST_SQUARE).all():
        samples = replace(scanned, present=is_finite, squared_lengths=lengths)
    else:
        scanned.present, rows, columns = find_blanks(values, views, ~is_finite)
        np.add.at(blanks, (rows, views.bounds.searchsorted(columns, "right") - 1), 1)
        blanks = np.where(scanned.present, blanks / views.widths, 1)
        if len(rows) and repair:
            repair = Cells.of(scanned, None, threads).repair if repair == "own" else repair
            values = repair.filled(values, rows, columns)
        samples = check_values(values, views, threads)
    samples.is_copy = not (sparse.issparse(values) or np.may_share_memory(values, table))
    return samples, blanks


def check_values(
    values: Any,
    views: Views,
    threads: int,
    repair: Repair | None = None,
    *,
    with_keys: bool = False,
    first_row: int = 0,
    blank_remedy: str = "Impute single values, for example with SimpleImputer.",
) -> Samples:
    """Check `core_values`, which start at `first_row` of the user's X.

    Single NaNs are filled by `repair`. Without one they are an error, with the `blank_remedy`.
    """
    scan = core.scan_rows(Samples(values, views.bounds), with_keys, threads)
    lengths = scan.squared_lengths
    is_finite = lengths < _LARGEST_SQUARE  # false for NaN too
    if is_finite.all():
        return Samples(values, views.bounds, None, is_finite, lengths, scan.keys)
    present, rows, columns = find_blanks(values, views, ~is_finite)
    if len(rows) and repair:
        values = repair.filled(values, rows, columns)
        return check_values(values, views, threads, with_keys=with_keys, first_row=first_row)
    if (is_bad := present & ~is_finite).any():
        row, view = np.argwhere(is_bad)[0].tolist()
        raise ValueError(
            _bad_cell_message(values[[row]], views, view, first_row + row, blank_remedy)
        )
    if not (has_a_view := present.any(axis=1)).all():
        raise ValueError(
            f"Row {first_row + has_a_view.argmin()} of X is NaN in every view ({views.names}). "
            "Drop that sample."
        )
    return Samples(values, views.bounds, None, present, np.where(present, lengths, 0), scan.keys)


def views_present(values: Any, views: Views, threads: int) -> np.ndarray:
    """Which views each row of `core_values` has."""
    lengths = core.scan_rows(Samples(values, views.bounds), False, threads).squared_lengths
    return find_blanks(values, views, np.isnan(lengths))[0]


def find_blanks(values: Any, views: Views, doubtful: np.ndarray) -> tuple[np.ndarray, ...]:
    """Which views each row has, and the rows and the columns of the NaNs within those.

    Only the `doubtful` pairs of a row and a view may hold NaN.
    """
    present, rows, columns = ~doubtful, [], []
    for view in np.flatnonzero(doubtful.any(axis=0)).tolist():
        picks, (first, end) = np.flatnonzero(doubtful[:, view]), views.bounds[view : view + 2]
        if sparse.issparse(values):
            block = values[picks][:, first:end].tocoo()
            is_blank = np.isnan(block.data)
            has_view = np.bincount(block.row, ~is_blank, len(picks)) > 0
            is_blank &= has_view[block.row]
            row, column = block.row[is_blank], block.col[is_blank]
        else:
            is_blank = np.isnan(values[picks, first:end])
            has_view = ~is_blank.all(axis=1)
            row, column = np.nonzero(is_blank[has_view])
            row = np.flatnonzero(has_view)[row]
        present[picks[has_view], view] = True
        rows.append(picks[row])
        columns.append(first + column)
    return present, *(np.concatenate([np.empty(0, int), *each]) for each in (rows, columns))


def core_values(table: Table, views: Views, threads: int) -> Any:
    """The table in the type and order that the core reads. Its values are not checked."""
    dtype = np.float32 if table.dtype.type is np.float32 else np.float64
    if sparse.issparse(table):
        return sparse_values(table if views.order is None else table[:, views.order], dtype)
    table = np.asarray(table, dtype)
    by_column = table.strides[0] == table.itemsize <= table.strides[1] // len(table)
    if by_column and table.flags.aligned and not table.flags.c_contiguous:
        table = core.row_major(table, threads)
    if views.order is not None:
        table = table.take(views.order, axis=1)
    return table if table.flags.c_contiguous and table.flags.aligned else np.array(table, order="C")


def sparse_values(table: Any, dtype: type) -> Any:
    matrix = sparse.csr_array(table, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    # The core reads 64-bit indices, and would otherwise convert them at every call.
    matrix.indices = matrix.indices.astype(np.int64, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int64, copy=False)
    return matrix


def _bad_cell_message(row: Any, views: Views, view: int, number: int, blank_remedy: str) -> str:
    entries = (row.toarray() if sparse.issparse(row) else row)[0, views.slices[view]]
    column = np.abs(entries).argmax()  # a NaN counts as the largest
    value = entries[column]
    place = f"in row {number}, {views.describe(int(views.positions(view)[column]))}"
    if np.isnan(value):
        return (
            f"X contains NaN {place}. {blank_remedy} A view counts as missing only where all of "
            "its entries in the row are NaN."
        )
    if np.isinf(value):
        return f"X contains infinity {place}. Replace that value, or drop the sample."
    return f"X contains {value:.3g} {place}, which is too large to square. Rescale it."
