"""The one adapter for tables of every kind: their names for rows and columns, and their numbers.

pandas, xarray and AnnData name both. polars, Arrow and whatever else narwhals reads name only the
columns. Each is known by its attributes, so that none of them is imported before it is met.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse


class NamedSparse(sparse.csr_array):
    """A CSR array with an `index` and `columns`, which a selection of its rows keeps."""

    index: Any = None
    columns: np.ndarray | None = None

    def __getitem__(self, key: Any) -> Any:
        chosen = super().__getitem__(key)
        rows, columns = key if isinstance(key, tuple) and len(key) == 2 else (key, ...)
        is_whole = columns is ... or (isinstance(columns, slice) and columns == slice(None))
        if is_whole and getattr(chosen, "ndim", 0) == 2 and np.ndim(rows) < 2 and rows is not None:
            chosen = NamedSparse(chosen)
            chosen.columns = self.columns
            chosen.index = None if self.index is None else self.index[rows]
        return chosen


def is_dask(table: Any) -> bool:
    """An xarray has this method too, even where it holds no Dask array."""
    return hasattr(table, "__dask_graph__") and not hasattr(type(table), "dims")


def is_pandas(table: Any) -> bool:
    """Whether this is a DataFrame or a Series."""
    return hasattr(table, "iloc") and not is_dask(table)


def modalities(table: Any) -> dict[str, Any] | None:
    """The tables of a MuData, and None for anything else."""
    return dict(table.mod) if _is_anndata(table) and hasattr(table, "mod") else None


def row_labels(table: Any) -> Any:
    """A pandas Index of the samples, or None if the table has none."""
    if table is None or isinstance(table, np.ndarray):
        return None
    if is_pandas(table) or isinstance(table, NamedSparse):
        return table.index
    if _is_xarray(table):
        return table.indexes.get(table.dims[0]) if table.ndim else None
    return table.obs_names if _is_anndata(table) else None


def column_labels(table: Any) -> np.ndarray | None:
    """An array of objects, or None if the table has none."""
    if isinstance(table, np.ndarray):
        return None
    if _is_anndata(table):
        labels = table.var_names
    elif _is_xarray(table):
        labels = table.indexes.get(table.dims[1]) if table.ndim == 2 else None
    elif (frame := _plain_frame(table)) is not None:
        labels = frame.columns
    else:
        labels = getattr(table, "columns", None)
    return None if labels is None else np.array(labels, object)


def as_two_dimensional(table: Any) -> Any:
    """A named column as a table. An Arrow table that holds a pandas index gets that back."""
    if is_pandas(table):
        return table.to_frame() if table.ndim == 1 else table
    if _is_xarray(table) and table.ndim == 1:
        return table.expand_dims({"": [table.name or 0]}, axis=1)
    if nw.dependencies.is_pyarrow_table(table):
        stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
        plain = {"kind": "range", "name": None, "start": 0, "stop": len(table), "step": 1}
        return table if stored in ([], [plain]) else table.to_pandas()
    return table.to_frame() if nw.dependencies.is_polars_series(table) else table


def indexed_by(table: Any, column: str) -> Any:
    """A pandas DataFrame with that column as its index. A table without it is left as it is."""
    if (labels := column_labels(table)) is None or column not in labels.tolist():
        return table
    if (frame := _plain_frame(table)) is None:
        return table.set_index(column)
    import pandas

    rest = frame.drop(column)
    keys = pandas.Index(frame[column].to_list(), name=column)
    return pandas.DataFrame(numeric_values(rest.to_native()), keys, rest.columns, copy=False)


def named_table(values: Any, index: Any, columns: np.ndarray, model: Any) -> Any:
    """`values` with these names. Without an index, a dense table is of the `model`'s library."""
    if sparse.issparse(values):
        values = NamedSparse(values)
        values.index, values.columns = index, columns
        return values
    if index is None and (frame := _plain_frame(model)) is not None:
        return nw.from_numpy(values, columns.tolist(), backend=frame.implementation).to_native()
    import pandas

    return pandas.DataFrame(values, index, pandas.Index(columns.tolist()), copy=False)


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """These rows, in a table of the same kind."""
    if is_pandas(table):
        return table.iloc[rows]
    frame = _plain_frame(table)
    return table[rows] if frame is None else frame[rows].to_native()


def in_level_order(index: Any, other: Any) -> Any:
    """The index with its levels in the order of the other's, where their names tell it."""
    names, wanted = list(index.names), list(other.names)
    shared = (set(names) & set(wanted)) - {None}
    if len(names) != len(wanted) or all(names.index(x) == wanted.index(x) for x in shared):
        return index
    if len(shared) < len(names):
        raise ValueError(
            f"The index levels {names} and {wanted} share a name in different places. Give both "
            "indexes the same names."
        )
    return index.reorder_levels(wanted)


def check_same_index(X: Any, other: Any, name: str, first: str = "X") -> None:
    """Raise if X and `other` both name their rows, and do so differently."""
    if (theirs := row_labels(other)) is None or (own := row_labels(X)) is None:
        return
    if not own.equals(ordered := in_level_order(theirs, own)):
        levels = "" if ordered is theirs else f".reorder_levels({list(own.names)})"
        keys = "obs_names" if _is_anndata(X) else "to_pandas().index" if _is_xarray(X) else "index"
        raise ValueError(
            f"{first} and {name} have different indexes, so their rows may not be the same "
            f"samples. Align them with {name}{levels}.loc[{first}.{keys}], or pass "
            f"{name}.to_numpy() if they are in the same order."
        )


def numeric_values(table: Any, describe: Callable[[int], str] = repr, strict: bool = False) -> Any:
    """A table's numbers as an array or a sparse matrix, with NaN for blanks.

    What is no named table passes through. `describe` names a column for an error. `strict` also
    refuses text that reads as numbers, which is often a sample's identifier.
    """
    if isinstance(table, np.ma.MaskedArray):
        return np.ma.filled(table.astype(np.result_type(table.dtype, np.float32)), np.nan)
    if is_pandas(table):
        return _pandas_values(table, describe, strict)
    if _is_xarray(table):
        return table.to_numpy()
    if _is_anndata(table):
        if (values := (table.to_memory() if table.isbacked else table).X) is None:
            raise ValueError("This AnnData has no X. Set X, for example to one of its layers.")
        return sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)
    if (frame := _plain_frame(table)) is None:
        return table
    for position, dtype in enumerate(dtypes := frame.schema.dtypes()):
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Unknown)):
            raise _not_numeric(describe(position), f"its type is {dtype}")
    if not set(dtypes) <= {nw.Float32(), nw.Float64()}:
        frame = frame.select(nw.all().cast(nw.Float64))
    return frame.to_numpy()


def check_real(cells: Any, place: str) -> None:
    """Raise unless these pairs of a row's name and a value hold only numbers and None."""
    for row, value in cells:
        if value is not None and not isinstance(value, Real | np.bool_):
            raise _not_numeric(place, f"it holds {value!r} in row {row!r}")


def common_float(dtypes: Any) -> type:
    """float32 if one of them is, and no other needs more."""
    # pandas wraps NumPy's types in its nullable and sparse ones.
    plain = [getattr(d, "numpy_dtype", getattr(d, "subtype", d)) for d in set(dtypes)]
    fits = all(isinstance(d, np.dtype) and np.can_cast(d, np.float32) for d in plain)
    return np.float32 if fits and any(d.kind == "f" for d in plain) else np.float64


def _pandas_values(table: Any, describe: Callable[[int], str], strict: bool) -> Any:
    # The first column, or an empty slice, usually answers without a look at each of many thousand.
    if hasattr(table.iloc[:0, 0].dtype, "fill_value") and all(
        getattr(dtype, "fill_value", None) == 0 for dtype in table.dtypes
    ):
        return table.sparse.to_coo()
    is_numeric = table.iloc[:0].to_numpy().dtype.kind in "fiub"
    if is_numeric and (values := table.to_numpy()).dtype.kind in "fiub":
        return values
    values = np.empty(table.shape, common_float(table.dtypes), order="F")
    for position, (_, column) in enumerate(table.items()):
        if strict and column.dtype.kind not in "biuf":
            check_real(column.dropna().items(), describe(position))
        try:
            if column.dtype.kind in "mMc":
                raise TypeError(f"its dtype is {column.dtype}")
            values[:, position] = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise _not_numeric(describe(position), error) from None
    return values


def _not_numeric(place: str, cause: Any) -> ValueError:
    return ValueError(
        f"The table is not numeric in {place}: {cause}. Correct or convert the column, encode it "
        "(OneHotEncoder), or drop it. If it names the samples, make it the index, or give its "
        "name to stack_views as index=."
    )


def _plain_frame(table: Any) -> Any:
    """The narwhals form of a frame that has no index, and None for anything else."""
    if isinstance(table, np.ndarray | list) or hasattr(table, "iloc") or sparse.issparse(table):
        return None
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("This table is lazy, and holds no values yet. Collect it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_xarray(table: Any) -> bool:
    return hasattr(type(table), "dims") and hasattr(type(table), "variable")


def _is_anndata(table: Any) -> bool:
    return hasattr(type(table), "obs_names")
