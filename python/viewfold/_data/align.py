"""Match the rows of separate views to samples."""

import unicodedata
import warnings
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from viewfold._data.frames import in_level_order

# A table that shares fewer of the keys that it could share may spell them differently.
_FEW_MATCHES = 0.5


def align_rows(parts: Mapping[Any, Any], index: Any) -> tuple[Any, dict[Any, np.ndarray]]:
    """The keys of the joined rows, and for each view in another order, each key's row in it or -1.

    The `parts` have `values` and an `index`, which may be None. The keys are `index`, or else the
    union of theirs.
    """
    indexes = {name: part.index for name, part in parts.items() if part.index is not None}
    keys, rows = index, {}
    if indexes:
        keys, indexes = _sample_keys(indexes, index)
        rows = {
            name: own.get_indexer(keys) for name, own in indexes.items() if not own.equals(keys)
        }
    if unnamed := [name for name in parts if name not in indexes]:
        _check_row_counts({name: part.values.shape for name, part in parts.items()}, unnamed, keys)
        if rows:
            raise ValueError(
                f"View {unnamed[0]!r} has no index, so it cannot follow view {next(iter(rows))!r}, "
                "whose rows need aligning. Make it a DataFrame with an index, or put every table "
                "in its order with table.reindex(keys) and pass index=keys."
            )
    if len(rows) == len(parts):
        lost = np.all([found < 0 for found in rows.values()], axis=0)
        if lost.any():
            raise ValueError(
                f"{lost.sum()} of the samples in index are in no view, such as "
                f"{keys[lost][:5].tolist()}. Drop them from index and from y."
            )
    return keys, rows


def _sample_keys(indexes: dict[Any, Any], index: Any) -> tuple[Any, dict[Any, Any]]:
    """Also the `indexes`, with their levels in the keys' order."""
    import pandas

    if index is not None:
        index = index if isinstance(index, pandas.Index) else pandas.Index(index)
        _check_keys("index", index)
    first = next(iter(indexes.values())) if index is None else index
    indexes = {name: in_level_order(keys, first) for name, keys in indexes.items()}
    for name, keys in indexes.items():
        _check_keys(f"The index of view {name!r}", keys)
    for name, keys in indexes.items():
        if index is not None:
            _check_overlap(name, keys, [index], "index")
        elif others := [other for key, other in indexes.items() if key != name]:
            _check_overlap(name, keys, others, "the other views")
    return reduce(_extend, indexes.values()) if index is None else index, indexes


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
    if any(keys.equals(other) for other in others):
        return
    other = reduce(_extend, others)
    is_shared = other.get_indexer(keys) >= 0
    own, theirs = keys[~is_shared], other[keys.get_indexer(other) < 0]
    if is_shared.sum() >= _FEW_MATCHES * min(len(keys), len(other)):
        alike = set(map(_plain, own)).intersection(map(_plain, theirs))
        if not alike:
            return
        own, theirs = (x[[_plain(key) in alike for key in x]] for x in (own, theirs))
    examples = f"{own[:3].tolist()} against {theirs[:3].tolist()}"
    if not is_shared.any():
        raise ValueError(
            f"View {name!r} has no key in common with {what}: {examples}. Index each table by "
            "sample, with keys of one type, and transpose a table that has samples in columns."
        )
    warnings.warn(
        f"Only {is_shared.sum()} of the {len(keys)} keys of view {name!r} are among the "
        f"{len(other)} of {what}: {examples}. Unless those are other samples, spell them alike.",
        stacklevel=5,
    )


def _plain(key: Any) -> str:
    """What is left of a key without its letter case, outer spaces and the form of its accents."""
    return unicodedata.normalize("NFKC", str(key)).strip().casefold()


def _check_row_counts(shapes: Mapping[Any, Any], unnamed: list[Any], keys: Any) -> None:
    n_samples = shapes[unnamed[0]][0] if keys is None else len(keys)
    if any(shapes[name][0] != n_samples for name in unnamed):
        listed = ", ".join(f"{name!r} {shape}" for name, shape in shapes.items())
        raise ValueError(
            f"Views without an index need one row for each of the {n_samples} samples, but the "
            f"shapes are {listed}. Transpose a view that has samples in columns, and give a "
            "sample that a view lacks a row of NaN."
        )
