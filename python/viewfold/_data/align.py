"""Match the rows of separate views to samples."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from viewfold._data.tables import is_pandas


def sample_keys(indexes: Mapping[Any, Any], index: Any) -> Any:
    """The keys of the joined rows: `index`, else the union of the tables' `indexes`, else None."""
    if not indexes:
        return index
    import pandas

    for name, keys in indexes.items():
        _check_keys(f"The index of view {name!r}", keys)
    if index is not None:
        index = index if isinstance(index, pandas.Index) else pandas.Index(index)
        _check_keys("index", index)
        for name, keys in indexes.items():
            _check_overlap(name, keys, [index], "index")
        return index
    for name, keys in indexes.items():
        if others := [other for key, other in indexes.items() if key != name]:
            _check_overlap(name, keys, others, "the other views")
    return reduce(_extend, indexes.values())


def align_rows(views: Mapping[Any, Any], keys: Any) -> dict[Any, np.ndarray]:
    """For each table that is not in the order of `keys`, each key's row in it, or -1."""
    tables = {name: view for name, view in views.items() if is_pandas(view)}
    rows = {
        name: table.index.get_indexer(keys)
        for name, table in tables.items()
        if not table.index.equals(keys)
    }
    if arrays := [name for name in views if name not in tables]:
        _check_row_counts(views, arrays, keys)
        if rows:
            raise ValueError(
                f"View {arrays[0]!r} has no index, so it cannot follow view {next(iter(rows))!r}, "
                "whose rows need aligning. Make it a DataFrame with an index, or put every table "
                "in its order with table.reindex(keys) and pass index=keys."
            )
    if len(rows) == len(views):
        lost = np.all([found < 0 for found in rows.values()], axis=0)
        if lost.any():
            raise ValueError(
                f"{lost.sum()} of the samples in index are in no view, such as "
                f"{keys[lost][:5].tolist()}. Drop them from index and from y."
            )
    return rows


def _extend(keys: Any, more: Any) -> Any:
    new = more[:0] if keys.equals(more) else more[keys.get_indexer(more) < 0]
    return keys.append(new) if len(new) else keys


def _check_keys(what: str, keys: Any) -> None:
    if keys.nlevels == 1 and keys.hasnans:
        raise ValueError(f"{what} has a blank key in row {keys.isna().argmax()}. Drop that row.")
    if not keys.is_unique:
        raise ValueError(
            f"{what} has duplicate keys, such as {keys[keys.duplicated()].unique()[:5].tolist()}. "
            "Keep one row a sample, for example with table.groupby(level=0).mean()."
        )


def _check_overlap(name: Any, keys: Any, others: list[Any], what: str) -> None:
    if not any(keys.equals(other) or (keys.get_indexer(other) >= 0).any() for other in others):
        raise ValueError(
            f"View {name!r} has no key in common with {what}: {keys[:3].tolist()} against "
            f"{others[0][:3].tolist()}. Index each table by sample, with keys of one type, and "
            "transpose a table that has samples in columns."
        )


def _check_row_counts(views: Mapping[Any, Any], arrays: list[Any], keys: Any) -> None:
    n_samples = views[arrays[0]].shape[0] if keys is None else len(keys)
    if any(views[name].shape[0] != n_samples for name in arrays):
        shapes = ", ".join(f"{name!r} {view.shape}" for name, view in views.items())
        raise ValueError(
            f"Views without an index need one row for each of the {n_samples} samples, but the "
            f"shapes are {shapes}. Transpose a view that has samples in columns, and give a "
            "sample that a view lacks a row of NaN."
        )
