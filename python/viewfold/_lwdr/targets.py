"""Class labels, and the weights of samples and classes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

from viewfold._input import check_same_index
from viewfold._params import check_number


class Targets(NamedTuple):
    classes: np.ndarray  # sorted
    labels: np.ndarray  # each row's position in `classes`
    weights: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, len(self.classes))


def read_targets(X: Any, y: Any, sample_weight: Any, n_samples: int) -> Targets:
    """Check and encode the labels and weights of the rows of X."""
    if y is None:
        raise ValueError("LWDR requires y to be passed, but the target y is None.")
    check_same_index(X, y, "y")
    check_same_index(X, sample_weight, "sample_weight")
    classes, labels = encode_labels(y, "y")
    if len(labels) != n_samples:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_samples} rows and {len(labels)} "
            "labels. Samples must be the rows of X."
        )
    return Targets(classes, labels, _read_sample_weights(sample_weight, n_samples))


def encode_labels(y: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and the position of each label among them."""
    # np.asarray would turn the NaN in a list of strings into the class "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if values.dtype.kind in "OT":
        items = values.tolist()
        distinct = set(items)
        if all(isinstance(label, str) for label in distinct):
            position = {label: i for i, label in enumerate(sorted(distinct))}
            classes = np.array(list(position), None if isinstance(y, list | tuple) else object)
            return classes, np.fromiter(map(position.get, items), np.int64, len(items))
        if not all(isinstance(label, Real | np.bool_) for label in distinct):
            raise _unusable_labels(name, distinct)
        values = np.array(items)
    classes = np.unique(values)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if values.dtype.kind == "f" and not (np.isfinite(classes).all() and (classes % 1 == 0).all()):
        raise _unusable_labels(name, classes.tolist())
    return classes, classes.searchsorted(values)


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


def require_two_classes(classes: np.ndarray, totals: np.ndarray) -> None:
    """Raise unless two classes have samples of some weight."""
    if not totals.any():
        raise ValueError("Every sample has a weight of zero. Give some a positive sample_weight.")
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[totals.argmax()]!r}, "
            "among the samples of positive weight. "
            "LWDR needs two or more; LRCF learns without labels."
        )


def class_factors(
    class_weight: Any, classes: np.ndarray, totals: np.ndarray, n_rows: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The user's weight for each class, and the factor for its rows. None stands for ones."""
    weights = None if class_weight is None else _class_weights(class_weight, classes, totals)
    total = totals.sum() if weights is None else (weights * totals).sum()
    if not total:
        raise ValueError("class_weight gives every class that has samples a weight of zero.")
    if total >= np.count_nonzero(totals):
        return weights, weights
    # Weights that come to less than one sample a class cannot be counts. Read as such, they would
    # let the penalties erase the model, so they are scaled to average one.
    return weights, (np.ones(len(totals)) if weights is None else weights) * n_rows / total


def _class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if not isinstance(class_weight, Mapping):
        seen = totals > 0
        return seen * (totals.sum() / seen.sum()) / np.where(seen, totals, 1)
    names = classes.tolist()
    # A class may be absent from a fold or a batch, so only a key of the wrong kind is a mistake.
    if any(isinstance(key, str) != isinstance(names[0], str) for key in class_weight):
        raise ValueError(f"class_weight names {list(class_weight)}, but the classes are {names}.")
    return np.array(
        [
            check_number(f"class_weight[{name!r}]", class_weight.get(name, 1), allow_zero=True)
            for name in names
        ]
    )


def _unusable_labels(name: str, distinct: Any) -> ValueError:
    odd = [label for label in distinct if not isinstance(label, str)]
    if all(isinstance(label, Real) and np.isfinite(float(label)) for label in odd):
        kind = "continuous" if len(odd) == len(distinct) else "strings mixed with numbers"
        return ValueError(
            f"Unknown label type: {kind}. {name} must hold classes, as integers or as strings."
        )
    if strange := [x for x in odd if not isinstance(x, Real) and str(x) not in ("None", "<NA>")]:
        return ValueError(
            f"{name} holds {strange[0]!r}. Classes must be integers or strings, so convert them."
        )
    return ValueError(
        f"{name} contains NaN, infinity, None or another value that is not a class. Drop the "
        "unlabelled samples, or use LRCCF, which learns from them."
    )


def _read_sample_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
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
