"""Turns X into a table of numbers, and checks its shape and columns. No value is checked."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from viewfold._data import frames
from viewfold._data.views import Views, resolve_views

# A numeric 2-D array of any dtype and layout, which may be the user's own, or a CSR array.
Table = Any


def read_training_table(X: Any, views: Any) -> tuple[Table, Views]:
    """Return X as a table, and `views` resolved against it."""
    X, columns = _with_columns(X)
    if columns is None or 0 in X.shape:
        table = _as_table(X)
        return table, resolve_views(views, table.shape, None)
    resolved = resolve_views(views, X.shape, columns)
    return _as_table(frames.numeric_values(X, resolved.describe)), resolved


def read_new_table(X: Any, views: Views, estimator_name: str) -> Table:
    """Return X as a table with the columns that the estimator was fitted on, in their order.

    It may have no rows, as a part of a larger table may.
    """
    (X, columns), order = _with_columns(X), None
    if columns is not None and views.columns is not None:
        if not np.array_equal(columns, views.columns):
            order = column_order(columns.tolist(), views.columns.tolist(), "X")
    elif views.columns is not None and views.feature_names is not None:
        warnings.warn(
            f"X does not have valid feature names, but {estimator_name} was fitted with feature "
            "names. Its columns are taken to be in the same order.",
            stacklevel=5,
        )
    if getattr(X, "shape", None) == (0, views.width):
        return np.empty(X.shape)
    if columns is not None and len(columns) == views.width:
        places = range(len(columns)) if order is None else order.argsort()
        X = frames.numeric_values(X, lambda position: views.describe(places[position]))
    table = _as_table(X)
    if table.shape[1] != views.width:
        raise ValueError(
            f"X has {table.shape[1]} features, but {estimator_name} is expecting {views.width} "
            f"features as input: views {views.names} of widths {views.widths.tolist()}."
        )
    return table if order is None else table[:, order]


def column_order(
    found: Sequence[Any], wanted: Sequence[Any], what: str, allows_more: bool = False
) -> np.ndarray:
    """Where each of the `wanted` columns is among those `found`."""
    places, known = {label: place for place, label in enumerate(found)}, set(wanted)
    absent = [label for label in wanted if label not in places]
    unseen = [label for label in found if label not in known]
    if absent or (unseen and not allows_more):
        raise ValueError(
            f"The columns of {what} differ from those seen in fit: {len(absent)} absent "
            f"{absent[:5]}, {len(unseen)} unseen {unseen[:5]}. Pass the same columns. If a whole "
            "view is absent, stack_views(tables, like=model) marks it as missing."
        )
    if not len(found) - len(unseen) == len(wanted) == len(known):
        raise ValueError(f"Column names repeat in {what}, so they must be in the order of fit.")
    return np.array([places[label] for label in wanted])


def _with_columns(X: Any) -> tuple[Any, np.ndarray | None]:
    if type(X) is np.ndarray:
        return X, None
    if frames.is_dask(X):
        raise TypeError(
            "X is a Dask collection. Fit with viewfold.distributed.fit(estimator, X, y), and "
            "predict with X.map_blocks or X.map_partitions; or pass X.compute()."
        )
    is_mapping = isinstance(X, Mapping) and not sparse.issparse(X)
    is_list = isinstance(X, list | tuple) and X and len(np.shape(X[0])) == 2
    if is_mapping or is_list or frames.modalities(X):
        raise ValueError(
            "X must be one 2-D table, not a collection of views. Join them first:\n"
            "    X, views = viewfold.stack_views(your_views)\n"
            "and give the estimator views=views."
        )
    if len(getattr(X, "shape", ())) == 2:
        X = frames.as_two_dimensional(X)
    return X, frames.column_labels(X)


def _as_table(X: Any) -> Table:
    if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = frames.numeric_values(X)
    if not sparse.issparse(X):
        return check_array(
            X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X"
        )
    if X.format in ("csr", "csc", "bsr"):
        X = copy.copy(X)  # the check may replace the arrays
        X.check_format(full_check=True)
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        check_array(X, accept_sparse=True, input_name="X")
    return sparse.csr_array(X)
