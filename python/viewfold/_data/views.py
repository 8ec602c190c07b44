"""Turns the `views` parameter into a checked division of the columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted


@dataclass(frozen=True)
class Views:
    """Which of the user's columns form each view.

    The core needs each view's columns side by side: view k is `order[bounds[k]:bounds[k + 1]]`.
    `order` is None if they already are. `columns` holds a DataFrame's labels, in the user's order.
    """

    names: list[Hashable]
    bounds: np.ndarray
    order: np.ndarray | None = None
    columns: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def width(self) -> int:
        return int(self.bounds[-1])

    @property
    def widths(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    @property
    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    @property
    def feature_names(self) -> np.ndarray | None:
        """The column labels if all are strings, which is when scikit-learn calls them names."""
        named = self.columns is not None and set(map(type, self.columns)) <= {str, np.str_}
        return self.columns if named else None

    def positions(self, view: int) -> np.ndarray:
        """Where the columns of a view are in the user's X."""
        span = np.arange(self.bounds[view], self.bounds[view + 1])
        return span if self.order is None else self.order[span]

    def feature_labels(self, view: int) -> list[Any]:
        """The view's column labels without its name as a prefix, or else their positions in X."""
        positions, name = self.positions(view), self.names[view]
        labels = (positions if self.columns is None else self.columns[positions]).tolist()
        if all(isinstance(each, str) and each.startswith(f"{name}__") for each in labels):
            return [each.removeprefix(f"{name}__") for each in labels]
        if all(isinstance(each, tuple) and each[:-1] == (name,) for each in labels):
            return [each[1] for each in labels]
        return labels

    def only(self, views: np.ndarray) -> Views:
        """For a table of just these views, side by side."""
        return Views([self.names[view] for view in views], np.cumsum([0, *self.widths[views]]))

    def narrowed(self, support: np.ndarray) -> Views:
        """For a table of just these rising columns of X, without the views that have none."""
        places = [np.flatnonzero(np.isin(support, self.positions(k))) for k in range(len(self))]
        chosen = {name: own for name, own in zip(self.names, places, strict=True) if len(own)}
        columns = None if self.columns is None else self.columns[support]
        return _from_selectors(chosen, (0, len(support)), columns)

    def in_user_order(self, values: np.ndarray) -> np.ndarray:
        """Put the last axis of `values`, which runs view by view, in the order of the user's X."""
        return values if self.order is None else values[..., np.argsort(self.order)]

    def for_each(self, name: str, value: Any, default: Any) -> list[Any]:
        """Spread the parameter `name` over the views: one value, a list, or a dict by view name."""
        if isinstance(value, Mapping):
            if unknown := [key for key in value if key not in self.names]:
                raise ValueError(f"{name} names {unknown}, but the views are {self.names}.")
            return [value.get(view, default) for view in self.names]
        if not isinstance(value, list | tuple):
            return [value] * len(self)
        if len(value) != len(self):
            raise ValueError(
                f"{name} has {len(value)} entries for the {len(self)} views {self.names}."
            )
        return list(value)

    def describe(self, position: int) -> str:
        """Name a column of the user's X, and its view, for a message."""
        place = position if self.order is None else np.flatnonzero(self.order == position)[0]
        view = self.names[np.searchsorted(self.bounds, place, side="right") - 1]
        return f"column {_label(position, self.columns)} of view {view!r}"


def fitted_model(model: Any, what: str) -> Any:
    """The fitted estimator within one that may be frozen, calibrated or the winner of a search."""
    check_is_fitted(model)
    while not hasattr(model, "_views_"):
        if hasattr(model, "calibrated_classifiers_"):
            model = model.calibrated_classifiers_[0].estimator
        elif (model := getattr(outer := model, "best_estimator_", None)) is None:
            raise TypeError(
                f"{what} needs a fitted LWDR, LWDRCV, LRCF or LRCCF; got {type(outer).__name__}."
            )
    return model


def resolve_views(views: Any, shape: tuple[int, int], columns: np.ndarray | None) -> Views:
    """Check `views` against an X of this `shape` and with these column labels."""
    if views is None:
        views = [shape[1]]
    if isinstance(views, Mapping) and views:
        return _from_selectors(views, shape, columns)
    is_list = isinstance(views, Sequence) or np.ndim(views) == 1
    if not (is_list and len(views) and all(isinstance(width, Integral) for width in views)):
        raise ValueError(
            "views must be None, a list of view widths, or a dict from view name to a slice, "
            f"column indices, column names or a column-name prefix; got {_shortened(views)}."
        )
    widths = [int(width) for width in views]
    if min(widths) < 1:
        raise ValueError(f"Every view needs at least one column, but views={widths}.")
    if sum(widths) != shape[1]:
        raise ValueError(
            f"views={widths} adds up to {sum(widths)} columns, but X has shape {shape} "
            f"({shape[1]} features). " + _remedy(sum(widths), shape)
        )
    names: list[Hashable] = [f"view{k}" for k in range(len(widths))]
    return Views(names, np.array([0, *widths]).cumsum(), None, columns)


def _from_selectors(views: Mapping, shape: tuple[int, int], columns: np.ndarray | None) -> Views:
    chosen = [_select(name, selector, shape, columns) for name, selector in views.items()]
    order = np.concatenate(chosen)
    uses = np.bincount(order, minlength=shape[1])
    if uses.max() > 1:
        column = int(uses.argmax())
        owners = [name for name, own in zip(views, chosen, strict=True) if column in own]
        raise ValueError(
            f"views overlap: column {_label(column, columns)} of X, which has shape {shape}, is "
            f"taken more than once, by {owners}. Give each column to exactly one view."
        )
    if len(order) < shape[1]:
        unused = ", ".join(_label(int(j), columns) for j in np.flatnonzero(uses == 0)[:5])
        raise ValueError(
            f"views cover {len(order)} columns, but X has shape {shape}. The first columns in no "
            f"view are {unused}. Add them to a view, or drop them from X."
        )
    bounds = np.array([0, *map(len, chosen)]).cumsum()
    in_place = bool((order[1:] > order[:-1]).all())
    return Views(list(views), bounds, None if in_place else order, columns)


def _select(
    name: Hashable, selector: Any, shape: tuple[int, int], columns: np.ndarray | None
) -> np.ndarray:
    """The positions of the columns that one entry of a `views` dict picks."""
    width = shape[1]
    entry = f"views[{name!r}]"
    if isinstance(selector, slice):
        ends = [end for end in (selector.start, selector.stop) if end is not None]
        if not all(isinstance(end, Integral) for end in ends):
            raise ValueError(f"{entry} must be a slice of column positions; got {selector!r}.")
        found, reach = np.arange(*selector.indices(width)), max(map(abs, ends), default=0)
    else:
        items = np.atleast_1d(np.asarray(selector))
        if items.dtype.kind in "UOT":
            found, reach = _select_by_name(entry, selector, columns), 0
        elif items.dtype.kind == "b" and items.shape == (width,):
            found, reach = np.flatnonzero(items), 0
        elif items.ndim == 1 and (items.dtype.kind in "iu" or not items.size):
            found = items.astype(np.int64)
            found, reach = found % width, max(found.max(initial=0) + 1, -found.min(initial=0))
        else:
            raise ValueError(
                f"{entry} must be a slice, column indices, column names or a column-name prefix; "
                f"got {_shortened(selector)}."
            )
    if reach > width:
        raise ValueError(
            f"{entry} needs {reach} columns, but X has shape {shape}. " + _remedy(reach, shape)
        )
    if not len(found):
        raise ValueError(
            f"{entry} = {_shortened(selector)} selects no column of X, which has shape {shape}. "
            "Correct it, or leave the view out."
        )
    return found


def _select_by_name(entry: str, selector: Any, columns: np.ndarray | None) -> np.ndarray:
    if columns is None:
        raise ValueError(
            f"{entry} selects columns by name, but X has no column names. Pass a DataFrame (in a "
            'Pipeline, call set_output(transform="pandas")), or select by position.'
        )
    if isinstance(selector, str):
        # "rna" means the "rna__" columns of stack_views or a ColumnTransformer, not "rna2__" too.
        # The first level of a MultiIndex serves as such a prefix.
        labels = np.array([f"{c[0]}__" if isinstance(c, tuple) else str(c) for c in columns])
        whole = np.char.startswith(labels, selector + "__")
        return np.flatnonzero(whole if whole.any() else np.char.startswith(labels, selector))
    position = {label: j for j, label in enumerate(columns)}
    absent = [label for label in selector if label not in position]
    if absent:
        raise ValueError(f"{entry} names columns that X lacks: {_shortened(absent)}.")
    return np.array([position[label] for label in selector], dtype=np.int64)


def _remedy(needed: int, shape: tuple[int, int]) -> str:
    if needed == shape[0]:
        return "X looks transposed: samples must be rows."
    return "Correct views, or build both with stack_views."


def _label(position: int, columns: np.ndarray | None) -> str:
    return repr(position if columns is None else columns[position])


def _shortened(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 120 else text[:117] + "..."
