"""Accepts tables in any container, and checks their shape and columns. No value is checked.

This is the only module that tells the kinds of table apart.
"""

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from viewfold._data.views import Views, resolve_views

# A numeric 2-D array of any dtype and layout, which may be the user's own, or a CSR array.
Table = Any


def read_training_table(X: Any, views: Any) -> tuple[Table, Views]:
    """Return X as a table, and `views` resolved against it."""
    columns = column_labels(X)
    if columns is None or 0 in X.shape:
        table = _as_table(X)
        return table, resolve_views(views, table.shape, None)
    resolved = resolve_views(views, X.shape, columns)
    return _as_table(numeric_values(X, resolved.describe)), resolved


def read_new_table(X: Any, views: Views, estimator_name: str) -> Table:
    """Return X as a table with the columns that the estimator was fitted on, in their order."""
    columns = column_labels(X)
    if columns is not None and views.columns is not None:
        if not np.array_equal(columns, views.columns):
            X = _aligned(X, columns, views.columns)
    elif views.columns is not None and views.feature_names is not None:
        warnings.warn(
            f"X does not have valid feature names, but {estimator_name} was fitted with feature "
            "names. Its columns are taken to be in the same order.",
            stacklevel=4,
        )
    fits = columns is not None and X.shape[0] and X.shape[1] == views.width
    table = _as_table(numeric_values(X, views.describe) if fits else X)
    if table.shape[1] != views.width:
        raise ValueError(
            f"X has {table.shape[1]} features, but {estimator_name} is expecting {views.width} "
            f"features as input: views {views.names} of widths {views.widths.tolist()}."
        )
    return table


def is_pandas(table: Any) -> bool:
    """Whether this is a DataFrame or a Series, whose rows have an index."""
    return hasattr(table, "iloc") and not hasattr(table, "__dask_graph__")


def is_sparse(table: Any) -> bool:
    """Whether this is a sparse matrix, or a DataFrame whose columns all leave out their zeros."""
    if not is_pandas(table):
        return bool(sparse.issparse(table))
    # The first column usually answers, without a look at each of many thousand.
    return hasattr(table.iloc[:0, 0].dtype, "fill_value") and all(
        getattr(dtype, "fill_value", None) == 0 for dtype in table.dtypes
    )


def column_labels(X: Any) -> np.ndarray | None:
    """The column labels of a DataFrame, and None for anything else."""
    if hasattr(X, "__dask_graph__"):
        raise TypeError(
            "X is a Dask collection. Fit with viewfold.distributed.fit(estimator, X, y), and "
            "predict with X.map_blocks or X.map_partitions; or pass X.compute()."
        )
    return np.array(X.columns, dtype=object) if hasattr(X, "columns") else None


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """These rows, in a table of the same kind."""
    return table.iloc[rows] if is_pandas(table) else table[rows]


def check_same_index(X: Any, other: Any, name: str) -> None:
    """Raise if X and `other` are both pandas objects, and label their rows differently."""
    if is_pandas(X) and is_pandas(other) and not X.index.equals(other.index):
        raise ValueError(
            f"X and {name} have different indexes, so their rows may not be the same samples. "
            f"Align them with {name}.loc[X.index], or pass {name}.to_numpy() to pair them by "
            "position."
        )


def numeric_values(table: Any, describe: Callable[[int], str] = repr) -> Any:
    """The numbers of a DataFrame or a masked array, with NaN for blanks. Others pass through."""
    if isinstance(table, np.ma.MaskedArray):
        return np.ma.filled(table.astype(np.result_type(table.dtype, np.float32)), np.nan)
    if not is_pandas(table):
        return table
    if is_sparse(table):
        return table.sparse.to_coo()
    # An empty slice tells the common dtype without a look at each column.
    is_numeric = table.iloc[:0].to_numpy().dtype.kind in "fiub"
    if is_numeric and (values := table.to_numpy()).dtype.kind in "fiub":
        return values
    values = np.empty(table.shape, order="F")
    for position, (_, column) in enumerate(table.items()):
        try:
            if column.dtype.kind in "mMc":
                raise TypeError(f"its dtype is {column.dtype}")
            values[:, position] = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"X is not numeric in {describe(position)}: {error}. Encode that column, "
                "for example with OneHotEncoder, or drop it."
            ) from None
    return values


def _aligned(frame: Any, found: np.ndarray, wanted: np.ndarray) -> Any:
    known, present = set(wanted), set(found)
    absent = [label for label in wanted if label not in present]
    unseen = [label for label in found if label not in known]
    if absent or unseen:
        raise ValueError(
            f"The columns of X differ from those seen in fit: {len(absent)} absent "
            f"{absent[:5]}, {len(unseen)} unseen {unseen[:5]}. Pass the same columns; a view "
            "that is missing keeps its columns, filled with NaN."
        )
    if not len(found) == len(wanted) == len(known):
        raise ValueError("X repeats column names, so its columns must be in the order of fit.")
    return frame[list(wanted)]


def _as_table(X: Any) -> Table:
    if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if isinstance(X, np.ma.MaskedArray):
        return _as_table(numeric_values(X))
    if (isinstance(X, Mapping) and not sparse.issparse(X)) or (
        isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2
    ):
        raise ValueError(
            "X must be one 2-D table, not a collection of views. Join them first:\n"
            "    X, views = viewfold.stack_views(your_views)\n"
            "and give the estimator views=views."
        )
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
