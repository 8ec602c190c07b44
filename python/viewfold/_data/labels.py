"""Class labels and sample weights, in any container. All labels are read here."""

from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

# What a blank becomes in a column of text, spaces aside.
_BLANKS_AS_TEXT = frozenset({"", "nan", "<NA>", b"", b"nan"})


def encode_labels(y: Any, warn: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each sample's position among them.

    A blank, which is None, NaN, pandas' NA, a masked entry or such a value as text, has the
    position -1. `warn` is about a column vector.
    """
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None. Or use LRCF.")
    # As objects, the NaN in a list of strings does not become the text "nan".
    is_list = isinstance(y, list | tuple)
    values = np.asarray(y, object if is_list else None)
    if isinstance(y, np.ma.MaskedArray) and y.mask.any():
        is_list, values = True, np.array(y.tolist(), object)
    elif values.dtype.kind == "f" and hasattr(y, "isna") and np.isnan(values).any():
        values = np.asarray(y.astype(object))  # or a nullable column's integers would be floats
    if values.ndim != 1:
        values = column_or_1d(values, warn=warn)
    if values.dtype.kind not in "OT":
        distinct = np.unique(values)
        codes, is_label = distinct.searchsorted(values), distinct == distinct
        if distinct.dtype.kind in "US":
            is_label = np.fromiter(map(_is_label, distinct.tolist()), bool)
        if is_label.all():
            return distinct, codes
        return distinct[is_label], np.where(is_label, is_label.cumsum() - 1, -1)[codes]
    items = values.tolist()
    try:
        labels = sorted(filter(_is_label, set(items)), key=lambda x: (isinstance(x, str), x))
    except TypeError as error:
        raise ValueError(f"Labels must be integers or strings, so convert them: {error}.") from None
    position = {label: i for i, label in enumerate(labels)}
    codes = np.fromiter(map(position.get, items, repeat(-1)), np.int64, len(items))
    # NumPy would turn labels of mixed kinds, such as True and -1, into one kind.
    kinds = {np.asarray(label).dtype.kind for label in labels}
    is_plain = kinds <= set("iuf") or kinds == {"b"} or (kinds == {"U"} and is_list)
    return np.array(labels) if is_plain else np.fromiter(labels, object), codes


def read_full_labels(y: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Like `encode_labels`, where every sample must have a label, and all are of one type."""
    distinct, codes = encode_labels(y)
    is_full = len(codes) and codes.min() >= 0
    if not is_full or isinstance(distinct[0], str) != isinstance(distinct[-1], str):
        raise ValueError(f"{name} must give every sample a label of one type, with no None or NaN.")
    return distinct, codes


def read_classes(y: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Like `encode_labels`, where every sample must have a class: an integer or a string."""
    classes, codes = encode_labels(y, warn=True)
    kind, advice = classes.dtype.kind, f"{name} must hold classes, as integers or as strings."
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"{name} contains NaN, None or another blank, in row {codes.argmin()}. Drop the "
            "unlabelled samples, or use LRCCF, which learns from them."
        )
    if kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if kind == "f" and not np.isfinite(classes).all():
        raise ValueError(f"{name} contains infinity. {advice}")
    if kind == "f" and (classes % 1).any():
        raise ValueError(f"Unknown label type: continuous. {advice}")
    if kind == "O" and not isinstance(first := classes[0], str):  # text is sorted last
        if isinstance(classes[-1], str):
            raise ValueError(f"Unknown label type: strings mixed with numbers. {advice}")
        raise ValueError(f"{name} holds {first!r}. Convert the labels to integers or strings.")
    return classes, codes


def read_partial_classes(y: Any, fitted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Like `read_classes`, where a blank or -1 marks an unknown label, whose position is -1.

    But -1 is a class if it is among the `fitted` ones or, before a fit, if it is one of several
    numbers and blanks, which must outnumber it unless the other is +1, mark the unknown labels.
    """
    distinct, codes = encode_labels(y, warn=True)
    labels = distinct.tolist()
    others = [label for label in labels if label not in (-1, "-1")]
    if fitted is not None:
        is_class = -1 in fitted.tolist()
    else:
        is_class = bool((codes < 0).any()) and np.array(others or [""]).dtype.kind in "iuf"
        if not is_class and labels == [-1, 1]:
            raise ValueError(
                "y holds only -1 and +1, which is ambiguous: -1 means an unknown label. If they "
                "are two classes, recode them as 0 and 1. If not, mark unknown labels with NaN."
            )
        n_marked = (codes == labels.index(-1)).sum() if is_class and -1 in labels else 0
        if n_marked > (codes < 0).sum() and others != [1]:
            raise ValueError(
                f"y has -1 in {n_marked} rows and a blank in {(codes < 0).sum()}, which is "
                "ambiguous. If both mean an unknown label, write NaN for both. If -1 is a class, "
                "give it another number."
            )
    known = [i for i, x in enumerate(labels) if x != "-1" and (is_class or x != -1)]
    positions = np.full(len(labels) + 1, -1)
    classes, among_known = read_classes(distinct[known], "y")
    positions[known] = among_known
    return classes, positions[codes]


def joined_classes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sorted union of two sets of classes."""
    if not (len(first) and len(second)):
        return first if len(first) else second
    if (first.dtype.kind in "OU") != (second.dtype.kind in "OU"):
        raise ValueError(
            f"Labels must be all strings or all numbers, but got {first[:3].tolist()} and "
            f"{second[:3].tolist()}."
        )
    return np.union1d(first, second)


def read_sample_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    """One weight for each sample, in memory of its own."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.shape not in ((), (n_samples,)):
        raise ValueError(
            f"sample_weight must have one number for each of the {n_samples} samples; got shape "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError("sample_weight must be finite, and not negative.")
    return np.full(n_samples, weights)


def _is_label(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return value.strip() not in _BLANKS_AS_TEXT
    # pandas' NA compares as NA, which is neither True nor False.
    same = value == value
    return value is not None and isinstance(same, bool | np.bool_) and bool(same)
