"""Partial labels, and the constraint that they put on the factors."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d


class Groups(NamedTuple):
    """V = Z[rows]. Row c < `classes` of Z is shared by the labelled samples of class c."""

    rows: np.ndarray
    classes: int

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Groups":
        """From each sample's class number, or -1 where it is unknown."""
        classes, unknown = int(codes.max()) + 1, codes < 0
        return cls(np.where(unknown, classes + unknown.cumsum() - 1, codes), classes)

    def in_order(self, places: np.ndarray) -> "Groups":
        """The same groups, with unlabelled samples' rows of Z in the order of their `places`."""
        order = np.empty_like(places)
        order[places] = np.arange(len(places))
        free = order[self.rows[order] >= self.classes]
        rows = self.rows.copy()
        rows[free] = self.classes + np.arange(len(free))
        return Groups(rows, self.classes)

    @property
    def size(self) -> int:
        """The number of rows of Z."""
        return int(self.rows.max()) + 1


def read_partial_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and each sample's position among them, or -1 if it has no label."""
    known, labels = split_known(y, None)
    if not known.any():
        raise ValueError("y has no known label. To cluster without labels, use LRCF.")
    assert_all_finite(labels, input_name="y")
    # Twice over, or one label a class would be taken for a sign of a regression target.
    check_classification_targets(np.tile(labels, 2))
    classes, positions = np.unique(labels, return_inverse=True)
    codes = np.full(len(known), -1)
    codes[known] = positions
    return classes, codes


def split_known(y: Any, classes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return which samples have a label, and those labels.

    None, NaN and pandas' NA mark an unknown label. So does -1, unless it is a class: one of
    `classes`, or before those are known, a number beside one of the other marks.
    """
    # As objects, a list's NaN does not become text, nor a nullable column's integers floats.
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()  # masked entries become None
    elif type(y).__module__.startswith("pandas") and not isinstance(
        getattr(y, "dtype", None), np.dtype
    ):
        y = y.astype(object)
    values = np.asarray(y, object if isinstance(y, list | tuple) else None)
    values = column_or_1d(values, warn=True)
    if values.dtype == object:
        blank = np.array([_is_blank(value) for value in values], bool)
    else:
        blank = values != values
    labels = values[~blank]
    minus_one = labels == -1
    if labels.dtype.kind in "UO":
        # What a blank or -1 becomes in a column of text.
        minus_one |= (labels == "-1") | (labels == "nan") | (labels == "")
    rest = _narrowed(labels[~minus_one])
    if classes is not None:
        is_class = -1 in classes.tolist()
    else:
        numeric = rest.dtype.kind in "iuf"
        is_class = numeric and bool(blank.any()) and len(rest) > 0
        if numeric and not is_class and minus_one.any() and np.unique(rest).tolist() == [1]:
            raise ValueError(
                "y holds only -1 and +1, which is ambiguous: -1 means an unknown label. If they "
                "are two classes, recode them as 0 and 1. If not, mark unknown labels with NaN."
            )
    if is_class:
        return ~blank, _narrowed(labels)
    known = ~blank
    known[known] = ~minus_one
    return known, rest


def _is_blank(value: Any) -> bool:
    # pandas' NA compares as NA, which is neither True nor False.
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _narrowed(labels: np.ndarray) -> np.ndarray:
    """Objects that are all numbers or all booleans, in NumPy's type for them."""
    if labels.dtype != object:
        return labels
    is_text = {isinstance(label, str) for label in labels}
    if len(is_text) > 1:
        raise ValueError("y mixes text and numbers. Give every known label the same type.")
    return labels if True in is_text else np.array(labels.tolist())
