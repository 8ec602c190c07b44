"""Join separate views into the one matrix that estimators take."""

import sys
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from viewfold._data.align import align_rows, sample_keys
from viewfold._data.stack_sparse import dense_to_sparse, join_sparse, tidy
from viewfold._data.tables import is_pandas, is_sparse, numeric_values

_CHUNK_ROWS = 512  # Keeps a transposing copy in cache, and a reordering copy small.


def stack_views(
    views: Sequence[Any] | Mapping[Any, Any], *, index: Any = None
) -> tuple[Any, list[int] | dict[Any, slice]]:
    """Join views side by side into one matrix, and say which columns form each view.

    Parameters
    ----------
    views : list or dict of array-like, sparse matrix, DataFrame or Series
        One entry a view, with samples in rows. A one-dimensional entry is a one-column view.
    index : array-like, default=None
        The keys of the samples wanted, in order: usually ``y.index``. By default, the union of
        the tables' indexes in first-seen order. Arrays have no keys, so they can only be mixed
        with tables whose rows are already in this order. A sparse result has no keys either, so
        it needs `index` if the tables' indexes differ.

    Returns
    -------
    X : ndarray, CSR array or DataFrame of shape (n_samples, n_features)
        Sparse if any view is. Otherwise a DataFrame with columns ``view__column`` if every view
        is a DataFrame or Series, and else a C-ordered array. It is float32 if a view is and no
        other view needs more. A sample that a table lacks has that view missing: all NaN in a
        dense row, or one stored NaN in a sparse row.
    views : list of int, or dict of slice
        The ``views=`` argument of any estimator: widths for a list of arrays, otherwise each
        view's name and columns.

    Examples
    --------
    >>> X, views = stack_views({"colour": [[1, 2], [3, 4]], "size": [5, 6]})
    >>> views
    {'colour': slice(0, 2, None), 'size': slice(2, 3, None)}
    """
    named = _named_views(views)
    keys = sample_keys({name: v.index for name, v in named.items() if is_pandas(v)}, index)
    rows = align_rows(named, keys)
    if rows and index is None and any(map(is_sparse, named.values())):
        raise ValueError(
            f"The rows of view {next(iter(rows))!r} need aligning, but a sparse result has no "
            "index to say which sample each row is. Pass index=, usually index=y.index."
        )
    X, columns = join_views(named, rows)
    if not sparse.issparse(X) and all(is_pandas(view) for view in named.values()):
        frame = sys.modules["pandas"].DataFrame
        return frame(X, index=keys, columns=_column_names(named), copy=False), columns
    if isinstance(views, Mapping):
        return X, columns
    return X, [view.shape[1] for view in named.values()]


def join_views(
    views: Mapping[Any, Any], rows: Mapping[Any, np.ndarray]
) -> tuple[Any, dict[Any, slice]]:
    """Join numeric 2-D views. `rows[name][i]`, if given, is sample i's row, or -1 for none."""
    edges = [0, *accumulate(view.shape[1] for view in views.values())]
    columns = {name: slice(*ends) for name, ends in zip(views, pairwise(edges), strict=True)}
    dtype, first = _common_dtype(views), next(iter(views))
    if any(is_sparse(view) for view in views.values()):
        blocks = [_sparse_block(name, view, rows.get(name), dtype) for name, view in views.items()]
        is_new = len(views) == 1 and getattr(views[first], "format", None) != "csr"
        return tidy(blocks[0] if is_new else join_sparse(blocks)), columns
    X = np.empty((len(rows.get(first, views[first])), edges[-1]), dtype)
    for name, view in views.items():
        _copy_rows(numeric_values(view), rows.get(name), X[:, columns[name]])
    return X, columns


def _named_views(views: Any) -> dict[Any, Any]:
    if isinstance(views, list | tuple):
        views = {f"view{k}": view for k, view in enumerate(views)}
    if not isinstance(views, Mapping):
        raise TypeError(
            f"views must be a list or dict with one entry a view, got {type(views).__name__}. "
            "For a single view, pass it to the estimator directly."
        )
    if not views:
        raise ValueError("views is empty; pass at least one view.")
    return {name: _as_matrix(name, view) for name, view in views.items()}


def _as_matrix(name: Any, view: Any) -> Any:
    """The view with two dimensions and numbers only, copied only if it must be."""
    if is_pandas(view):
        view = view.to_frame() if view.ndim == 1 else view
    elif not sparse.issparse(view):
        try:
            view = view if np.ma.isMaskedArray(view) else np.asarray(view)
        except ValueError as error:
            raise ValueError(f"The rows of view {name!r} differ in length.") from error
    if view.ndim == 1:
        view = view.reshape((-1, 1))
    if view.ndim != 2 or 0 in view.shape:
        raise ValueError(
            f"View {name!r} has shape {view.shape}; it must be (n_samples, n_features), with at "
            "least one of each. Flatten images with view.reshape(len(view), -1)."
        )
    if any(dtype.kind not in "biuf" for dtype in _dtypes(view)):
        _check_numeric(name, view)
    return view


def _check_numeric(name: Any, view: Any) -> None:
    """Unlike an estimator, refuse text that reads as numbers: it is often a sample's identifier."""
    if sparse.issparse(view):
        raise ValueError(f"View {name!r} holds {view.dtype} values; they must be real numbers.")
    for column, values in view.items() if is_pandas(view) else enumerate(view.T):
        if values.dtype.kind in "biuf":
            continue
        for row, value in values.dropna().items() if is_pandas(view) else enumerate(values):
            if value is not None and not isinstance(value, Real | np.bool_):
                raise ValueError(
                    f"View {name!r} is not numeric: column {column!r} holds {value!r} in row "
                    f"{row!r}. Drop the column, convert it, encode it (OneHotEncoder), or make "
                    "it the index if it identifies the samples."
                )


def _dtypes(view: Any) -> set[Any]:
    return set(view.dtypes) if is_pandas(view) else {view.dtype}


def _common_dtype(views: Mapping[Any, Any]) -> type:
    found = {dtype for view in views.values() for dtype in _dtypes(view)}
    # pandas wraps NumPy's types in its nullable and sparse ones.
    plain = [getattr(d, "numpy_dtype", getattr(d, "subtype", d)) for d in found]
    fits = all(isinstance(d, np.dtype) and np.can_cast(d, np.float32) for d in plain)
    return np.float32 if fits and any(d.kind == "f" for d in plain) else np.float64


def _copy_rows(values: np.ndarray, rows: np.ndarray | None, out: np.ndarray) -> None:
    for start in range(0, len(out), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        out[chunk] = values[chunk if rows is None else rows[chunk]]
    if rows is not None:
        out[rows < 0] = np.nan


def _sparse_block(name: Any, view: Any, rows: np.ndarray | None, dtype: type) -> Any:
    view = numeric_values(view)
    if not sparse.issparse(view):
        view = dense_to_sparse(name, view.astype(dtype, copy=False))
    block = sparse.csr_array(view, dtype=dtype)
    if rows is None:
        return block
    # Row -1 is then the mark of a missing view.
    missing = sparse.csr_array(([np.nan], [0], [0, 1]), shape=(1, block.shape[1]), dtype=dtype)
    return sparse.vstack([block, missing], format="csr")[rows]


def _column_names(tables: Mapping[Any, Any]) -> Any:
    names = sys.modules["pandas"].Index(
        [f"{name}__{column}" for name, table in tables.items() for column in table.columns.tolist()]
    )
    if not names.is_unique:
        raise ValueError(
            f"Column names repeat: {names[names.duplicated()].unique()[:5].tolist()}. "
            "Rename or drop the repeats, so that each name means one feature."
        )
    return names
