"""Join separate views into the one matrix that estimators take."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._data import frames
from viewfold._data.align import align_rows
from viewfold._data.stack_sparse import dense_to_sparse, join_sparse, tidy
from viewfold._data.tables import column_order
from viewfold._data.views import Views, fitted_model

_CHUNK_ROWS = 512  # Keeps a transposing copy in cache, and a reordering copy small.
_ROW_NUMBERS = "Unnamed: 0"


class _Part(NamedTuple):
    """One view's numbers, and its names if it has any."""

    values: Any
    index: Any
    columns: np.ndarray | None


def stack_views(
    views: Sequence[Any] | Mapping[Any, Any], *, index: Any = None, like: Any = None
) -> tuple[Any, Any]:
    """Join views side by side into one matrix, and say which columns form each view.

    Parameters
    ----------
    views : list, dict or MuData
        One table a view, with samples in rows: an array, a sparse matrix, a pandas, polars or Arrow
        table, an xarray or an AnnData. A one-dimensional entry is a one-column view.
    index : array-like or str, default=None
        The keys of the samples wanted, in order: usually ``y.index``. By default, the union of
        the tables' indexes in first-seen order. A string names the column that holds each table's
        keys. Tables without keys can only be mixed with those that are in this order already.
    like : fitted estimator, default=None
        Lay the views out as this model expects. Its views that are absent or None are missing for
        all samples. Named columns are put in its order, and those that it does not know left out.
        For a signature, named tables need only its columns.

    Returns
    -------
    X : ndarray, CSR array or DataFrame of shape (n_samples, n_features)
        Sparse if any view is. If any has names, so does X, as ``index`` and as ``columns`` of the
        form ``view__column``: a dense X is then a DataFrame, of pandas unless polars or Arrow
        tables without keys made it. It is float32 if a view is and no other view needs more. A
        sample that a table lacks has that view missing: all NaN in a dense row, or one stored NaN
        in a sparse row.
    views : list of int, or dict
        The ``views=`` argument of any estimator: widths for a list that has an unnamed table, and
        otherwise each view's name and columns.

    Examples
    --------
    >>> X, views = stack_views({"colour": [[1, 2], [3, 4]], "size": [5, 6]})
    >>> views
    {'colour': slice(0, 2, None), 'size': slice(2, 3, None)}
    """
    tables = _tables(views, allows_none=like is not None)
    if isinstance(index, str):
        tables, index = _keyed(tables, index), None
    elif index is None and frames.modalities(views):
        index = frames.row_labels(views)
    parts = {name: _read(name, table) for name, table in tables.items()}
    _check_no_key_column(parts)
    keys, rows = align_rows(parts, index)
    layout = None if like is None else _layout(fitted_model(like, "like"), parts)
    if layout is not None:
        first = next(iter(parts))
        n_samples = len(rows[first]) if first in rows else parts[first].values.shape[0]
        rows |= {name: np.full(n_samples, -1) for name in layout.names if name not in parts}
        parts = _laid_out(parts, layout)

    X, spans = join_views({name: part.values for name, part in parts.items()}, rows)
    named = [name for name, part in parts.items() if part.columns is not None]
    columns = None if layout is None else layout.columns
    if layout is not None and layout.order is not None:
        X = X[:, np.argsort(layout.order)]
        spans = {name: layout.positions(view).tolist() for view, name in enumerate(layout.names)}
    if columns is not None or named or any(part.index is not None for part in parts.values()):
        columns = _column_names(parts, layout) if columns is None else columns
        X = frames.named_table(X, keys, columns, tables[named[0]] if named else None)
    if isinstance(views, Mapping) or layout is not None or len(named) == len(parts):
        return X, spans
    return X, [part.values.shape[1] for part in parts.values()]


def join_views(
    views: Mapping[Any, Any], rows: Mapping[Any, np.ndarray]
) -> tuple[Any, dict[Any, slice]]:
    """Join numeric 2-D views. `rows[name][i]`, if given, is sample i's row, or -1 for none."""
    edges = [0, *accumulate(view.shape[1] for view in views.values())]
    columns = {name: slice(*ends) for name, ends in zip(views, pairwise(edges), strict=True)}
    dtype, first = frames.common_float(view.dtype for view in views.values()), next(iter(views))
    if any(map(sparse.issparse, views.values())):
        blocks = [_sparse_block(name, view, rows.get(name), dtype) for name, view in views.items()]
        is_new = len(views) == 1 and getattr(views[first], "format", None) != "csr"
        return tidy(blocks[0] if is_new else join_sparse(blocks)), columns
    X = np.empty((len(rows.get(first, views[first])), edges[-1]), dtype)
    for name, view in views.items():
        _copy_rows(view, rows.get(name), X[:, columns[name]])
    return X, columns


def _tables(views: Any, allows_none: bool) -> dict[Any, Any]:
    """By name, and with two dimensions if they have names."""
    views = frames.modalities(views) or views
    is_cell = isinstance(views, np.ndarray) and views.dtype == object and views.size in views.shape
    if is_cell or isinstance(views, list | tuple):
        views = {f"view{k}": view for k, view in enumerate(views.flat if is_cell else views)}
    if not isinstance(views, Mapping):
        raise TypeError(
            f"views must be a list or dict with one entry a view, got {type(views).__name__}. "
            "For a single view, pass it to the estimator directly."
        )
    given = {name: view for name, view in views.items() if view is not None or not allows_none}
    if not given:
        raise ValueError("views is empty; pass at least one view.")
    return {name: frames.as_two_dimensional(view) for name, view in given.items()}


def _keyed(tables: dict[Any, Any], column: str) -> dict[Any, Any]:
    keyed = {name: frames.indexed_by(table, column) for name, table in tables.items()}
    for name, table in keyed.items():
        if column not in getattr(frames.row_labels(table), "names", ()):
            raise ValueError(
                f"View {name!r} has no column or index {column!r} to name its samples. If its "
                "index holds them, give it that name: in an AnnData, set obs_names.name."
            )
    return keyed


def _check_no_key_column(parts: dict[Any, _Part]) -> None:
    """A column that is named like another view's index holds keys, and not a feature."""
    indexes = [part.index for part in parts.values() if part.index is not None]
    key_names = {name for index in indexes for name in index.names} - {None}
    for name, part in parts.items():
        if (
            key_names
            and part.columns is not None
            and (found := key_names.intersection(part.columns))
        ):
            raise ValueError(
                f"View {name!r} has a column {(column := found.pop())!r}, which is also the name "
                f"of an index. Pass index={column!r} to match samples by it, or drop or rename it."
            )


def _read(name: Any, table: Any) -> _Part:
    """The values have two dimensions and only numbers, and are copied only if they must be."""
    columns = frames.column_labels(table)

    def describe(position: int) -> str:
        return f"column {position if columns is None else columns[position]!r} of view {name!r}"

    if columns is not None and _ROW_NUMBERS in columns[:1].tolist():
        raise ValueError(
            f"View {name!r} starts with a column {_ROW_NUMBERS!r}, which is what pandas makes of a "
            "saved index. Read the file with index_col=0, or drop or rename that column."
        )
    values = table
    if 0 not in getattr(table, "shape", ()):
        values = frames.numeric_values(table, describe, strict=True)
    if not sparse.issparse(values):
        try:
            values = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"The rows of view {name!r} differ in length.") from error
    if values.ndim == 1:
        values = values.reshape((-1, 1))
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(
            f"View {name!r} has shape {values.shape}; it must be (n_samples, n_features), with at "
            "least one of each. Flatten images with view.reshape(len(view), -1)."
        )
    if values.dtype.kind not in "biuf":
        if sparse.issparse(values):
            raise ValueError(
                f"View {name!r} holds {values.dtype} values; they must be real numbers."
            )
        for position, column in enumerate(values.T):
            frames.check_real(enumerate(column), describe(position))
    return _Part(values, frames.row_labels(table), columns)


def _layout(model: Any, parts: dict[Any, _Part]) -> Views:
    """That of a signature alone, if the model has one whose columns can be found by name."""
    views = model._views_
    if unknown := [name for name in parts if name not in views.names]:
        raise ValueError(
            f"The model has no view {unknown[0]!r}: its views are {views.names}. Pass a dict with "
            "those names, and only those."
        )
    are_named = views.columns is not None and all(x.columns is not None for x in parts.values())
    return model._signature_ if are_named and model._signature_ is not None else views


def _laid_out(parts: dict[Any, _Part], layout: Views) -> dict[Any, _Part]:
    """A part for each of the model's views, with its columns. An absent one gets any row."""
    found = {}
    for view, (name, width) in enumerate(zip(layout.names, layout.widths.tolist(), strict=True)):
        part = parts.get(name, _Part(np.zeros((1, width), bool), None, None))
        if part.columns is not None and layout.columns is not None:
            given, wanted = (list(map(str, x)) for x in (part.columns, layout.feature_labels(view)))
            if given != wanted:
                order = column_order(given, wanted, f"view {name!r}", allows_more=True)
                values = (
                    sparse.csr_array(part.values) if sparse.issparse(part.values) else part.values
                )
                part = part._replace(values=values[:, order])
        if part.values.shape[1] != width:
            raise ValueError(
                f"View {name!r} has {part.values.shape[1]} columns, but the model expects {width}."
            )
        found[name] = part
    return found


def _copy_rows(values: np.ndarray, rows: np.ndarray | None, out: np.ndarray) -> None:
    for start in range(0, len(out), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        out[chunk] = values[chunk if rows is None else rows[chunk]]
    if rows is not None:
        out[rows < 0] = np.nan


def _sparse_block(name: Any, view: Any, rows: np.ndarray | None, dtype: type) -> Any:
    if not sparse.issparse(view):
        view = dense_to_sparse(name, view.astype(dtype, copy=False))
    block = sparse.csr_array(view, dtype=dtype)
    if rows is None:
        return block
    # Row -1 is then the mark of a missing view.
    missing = sparse.csr_array(([np.nan], [0], [0, 1]), shape=(1, block.shape[1]), dtype=dtype)
    return sparse.vstack([block, missing], format="csr")[rows]


def _column_names(parts: Mapping[Any, _Part], layout: Views | None) -> np.ndarray:
    names = [
        f"{name}__{column}"
        for name, (values, _, columns) in parts.items()
        for column in (range(values.shape[1]) if columns is None else columns)
    ]
    if len(set(names)) < len(names):
        repeats = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"Column names repeat: {repeats[:5]}. Rename or drop the repeats, so that each name "
            "means one feature."
        )
    columns = np.array(names, object)
    return columns if layout is None else layout.in_user_order(columns)
