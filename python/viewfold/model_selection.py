"""The number of clusters, and the literature's protocols with a few samples or labels a class."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state, check_scalar

from viewfold._data.frames import is_pandas
from viewfold._data.labels import read_full_labels
from viewfold._data.samples import sorting_order
from viewfold._estimators.cluster_count import choose_n_clusters

__all__ = ["PerClassSplit", "choose_n_clusters", "hide_labels"]


class PerClassSplit(BaseCrossValidator):
    """Random splits that train on a fixed number of samples of each class and test on the rest.

    Parameters
    ----------
    n_per_class : int
        Training samples drawn from each class.
    n_splits : int, default=20
        Number of independent draws.
    random_state : int, RandomState or None, default=None
        Pass an int to give every estimator the same splits.

    Examples
    --------
    >>> train, test = next(PerClassSplit(1).split(None, ["a", "a", "a", "b", "b"]))
    >>> len(train), len(test)
    (2, 3)
    """

    def __init__(self, n_per_class: int, *, n_splits: int = 20, random_state: Any = None) -> None:
        self.n_per_class = check_scalar(n_per_class, "n_per_class", Integral, min_val=1)
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=1)
        self.random_state = random_state

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the sorted training and test rows of each split. `groups` is not supported."""
        if y is None:
            raise ValueError("PerClassSplit needs the labels: call split(X, y).")
        if groups is not None:
            raise ValueError("PerClassSplit cannot keep groups together; use StratifiedGroupKFold.")
        check_consistent_length(X, y)
        classes, codes = read_full_labels(y, "y")
        counts = np.bincount(codes)
        if counts.min() < self.n_per_class or counts.max() == self.n_per_class:
            raise ValueError(
                f"n_per_class={self.n_per_class} needs that many samples in each class and some "
                f"left to test, but class {classes.tolist()[counts.argmin()]!r} has {counts.min()}."
            )
        rng = check_random_state(self.random_state)
        for _ in range(self.n_splits):
            train = _draw(codes, counts, np.full_like(counts, self.n_per_class), rng)
            yield np.flatnonzero(train), np.flatnonzero(~train)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return int(self.n_splits)


def hide_labels(
    y: Any, keep: int | float, *, minimum: int = 1, unknown: Any = "auto", random_state: Any = None
) -> Any:
    """Hide all but a few random labels of each class, for semi-supervised learning.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels of all samples. It is not changed.
    keep : int or float
        Labels to keep in each class: a count, or a fraction of the class in (0, 1], rounded to
        the nearest count. A class that is too small keeps all its labels.
    minimum : int, default=1
        The fewest labels to keep in a class.
    unknown : {"auto", -1, None, nan}, default="auto"
        What replaces a hidden label. ``"auto"`` is -1 for numbers, NaN if -1 is a class, and None
        for strings and booleans.
    random_state : int, RandomState or None, default=None
        Pass an int for the same choice at every call.

    Returns
    -------
    ndarray or Series of shape (n_samples,)
        The partial labels. A Series keeps its index.

    Examples
    --------
    >>> hide_labels([7, 7, 7, 9, 9, 9], 1, random_state=0)
    array([-1, -1,  7, -1, -1,  9])
    """
    classes, codes = read_full_labels(y, "y")
    counts = np.bincount(codes)
    check_scalar(minimum, "minimum", Integral, min_val=0)
    if isinstance(keep, Integral) and keep >= 1:
        wanted = np.full_like(counts, keep)
    elif isinstance(keep, Real) and 0 < float(keep) <= 1:
        wanted = np.floor(float(keep) * counts + 0.5)
    else:
        raise ValueError(f"keep must be a count from 1 or a fraction in (0, 1], got {keep!r}.")
    kept = _draw(codes, counts, np.maximum(wanted, minimum), check_random_state(random_state))
    values = _with_unknown(classes, unknown)
    partial = values[np.where(kept, codes, -1)]
    if is_pandas(y) and y.ndim == 1:
        return type(y)(partial, index=y.index, name=y.name, dtype=partial.dtype)
    return partial


def _draw(codes: np.ndarray, counts: np.ndarray, wanted: np.ndarray, rng: Any) -> np.ndarray:
    """Flag `wanted[i]` random samples of each class i."""
    shuffled = rng.permutation(len(codes))
    by_class = shuffled[sorting_order(codes[shuffled])]
    chosen = np.empty(len(codes), dtype=bool)
    chosen[by_class] = np.arange(len(codes)) < np.repeat(counts.cumsum() - counts + wanted, counts)
    return chosen


def _with_unknown(classes: np.ndarray, unknown: Any) -> np.ndarray:
    """The classes and then the mark for unknown, in a type that changes neither."""
    labels = classes.tolist()
    numeric = classes.dtype.kind in "iuf"
    if isinstance(unknown, str) and unknown == "auto":
        # Labels of only -1 and +1 would read as two classes, so -1 cannot mark a lone class 1.
        unknown = None if not numeric else np.nan if -1 in labels or labels == [1] else -1
    if not (unknown is None or unknown == -1 or unknown != unknown):
        raise ValueError(f"unknown must be 'auto', -1, None or NaN, got {unknown!r}.")
    if unknown in labels:
        raise ValueError("-1 is a class of y, so it cannot mean unknown; pass unknown=None.")
    return np.array([*labels, unknown], dtype=None if numeric else object)
