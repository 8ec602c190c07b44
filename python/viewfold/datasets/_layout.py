"""Decide which variables of a MAT-file are the views, the labels and the mask."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from viewfold.datasets._read import Cell, Unusable, describe, is_matrix
from viewfold.datasets._variables import (
    as_labels,
    as_mask,
    as_vector,
    is_binary,
    is_table,
    is_whole,
    items_of,
    looks_like_classes,
    named_as_index,
    named_as_labels,
    natural_key,
    parts_of,
    same_labels,
    split_of,
    stem,
)

Variables = dict[str, Any]


class LayoutError(Exception):
    """The structure does not settle the layout. The message names the argument that does."""


def look_up(variables: Variables, name: str) -> Any:
    """A variable, or an item of a cell such as ``X{2}``."""
    if name in variables:
        return variables[name]
    if match := re.fullmatch(r"(.+)\{(\d+)\}", str(name)):
        cell, position = look_up(variables, match[1]), int(match[2])
        if isinstance(cell, Cell) and 1 <= position <= len(cell.items):
            return cell.items[position - 1]
    raise LayoutError(f"There is no variable {name!r}.")


def named_views(variables: Variables, names: Sequence[str]) -> Variables:
    """The matrices that these variables hold, with each item of a cell as one view."""
    views = {}
    for name in names:
        value = look_up(variables, name)
        views.update(items_of(name, value) if isinstance(value, Cell) else {name: value})
    for name, view in views.items():
        if not is_matrix(view) or 0 in view.shape:
            raise LayoutError(f"{name!r} cannot be a view: it is {describe(view)}. Pass views=.")
    if not views:
        raise LayoutError("views= names no matrix.")
    return views


def find_views(variables: Variables, target: str | None, mask: str | None) -> Variables:
    """The views of a file: its one cell of matrices, or else its separate matrices."""
    taken = {str(target), str(mask).lstrip("~").partition("{")[0]}
    free = {name: value for name, value in variables.items() if name not in taken}
    cells = [name for name, value in free.items() if _holds_views(name, value)]
    labelled = _label_counts(variables, target)
    fitting = [
        name
        for name in cells
        if split_of(name) or any(labelled & _sizes(item) for item in free[name].items)
    ]
    tables = {name: value for name, value in free.items() if _could_be_view(name, value)}
    if not fitting and any(labelled & _sizes(table) for table in tables.values()):
        cells = []
    cells = fitting or cells
    if len(cells) > 1:
        raise LayoutError(f"Several cells hold views. Pass {_choices('views', cells)}.")
    if not cells:
        return _separate_views(free, tables, labelled)
    if free[cells[0]].is_grid:
        raise LayoutError(
            f"The cell {cells[0]!r} has several rows and columns. Choose its items, counted down "
            f"the columns, as in views=['{cells[0]}{{1}}']."
        )
    return named_views(variables, cells)


def sample_counts(views: Variables, samples: str | Sequence[str]) -> set[int]:
    """The numbers of samples that the shapes of the views allow."""
    pairs = zip(views.values(), _axes(views, samples), strict=True)
    sizes = set.intersection(*(_sizes(v) if axis is None else {v.shape[axis]} for v, axis in pairs))
    if not sizes:
        how = "" if samples == "auto" else f" with samples={samples!r}"
        raise LayoutError(
            f"The views {list(views)} do not have the same number of samples{how}. Pass views=."
        )
    return sizes


def samples_in_rows(views: Variables, sizes: set[int], samples: str | Sequence[str]) -> Variables:
    remedy = "Pass samples='rows' or samples='columns'"
    if len(sizes) > 1:
        raise LayoutError(f"There may be {min(sizes)} or {max(sizes)} samples. {remedy}.")
    turned = {}
    for (name, view), axis in zip(views.items(), _axes(views, samples), strict=True):
        if axis is None and view.shape[0] == view.shape[1]:
            raise LayoutError(
                f"{name!r} is square, so its samples may be in rows or in columns. {remedy}, or "
                "leave it out with views= if it is not a view."
            )
        turned[name] = view.T if axis == 1 or view.shape[0] not in sizes else view
    return turned


def named_labels(variables: Variables, name: str, sizes: set[int]) -> np.ndarray:
    value = look_up(variables, name)
    if (labels := as_labels(value, sizes)) is not None:
        return labels
    if isinstance(value, Cell) and any(as_labels(item, sizes) is not None for item in value.items):
        raise LayoutError(
            f"The label vectors in {name!r} disagree. Choose one, as in target='{name}{{1}}'."
        )
    raise LayoutError(
        f"{name!r} does not give one label to each of {' or '.join(map(str, sorted(sizes)))} "
        "samples. Name the labels with target=, or pass target=None to load without them."
    )


def find_labels(variables: Variables, views: Variables, sizes: set[int]) -> str | None:
    """The name of the variable that labels these views, if there is one."""
    split = split_of(next(iter(views)))
    used = {name.partition("{")[0] for name in views}
    rest = {name: value for name, value in variables.items() if name not in used}
    named = [name for name, value in rest.items() if _meant_as_labels(name, value)]
    named = [name for name in named if split_of(name) == split] or [
        name for name in named if None in (split, split_of(name))
    ]
    if not named:
        _check_no_hidden_labels(rest, views, sizes)
        return None
    found = {name: as_labels(rest[name], sizes) for name in named}
    fitting = {name: labels for name, labels in found.items() if labels is not None}
    if not fitting:
        return named[0]  # Reading it reports why it does not fit.
    # A plain vector keeps the labels' own values, which its one-hot copy has lost.
    fitting = {n: v for n, v in fitting.items() if not is_table(rest[n])} or fitting
    first = next(iter(fitting))
    if not all(same_labels(labels, fitting[first]) for labels in fitting.values()):
        raise LayoutError(
            f"Several variables could be the labels. Pass {_choices('target', fitting)}."
        )
    return first


def _choices(argument: str, names: Any) -> str:
    ordered = sorted(names, key=lambda name: split_of(str(name)) != "train")
    return " or ".join(f"{argument}={name!r}" for name in ordered)


def _sizes(value: Any) -> set[int]:
    return set(getattr(value, "shape", ())) - {1}


def _axes(views: Variables, samples: str | Sequence[str]) -> list[int | None]:
    axes = {"auto": None, "rows": 0, "columns": 1}
    each = [samples] * len(views) if isinstance(samples, str) else samples
    if not isinstance(each, Sequence) or len(each) != len(views) or not set(each) <= set(axes):
        raise LayoutError(
            "samples must be 'auto', 'rows', 'columns' or a list of these for the "
            f"{len(views)} views, got {samples!r}."
        )
    return [axes[word] for word in each]


def _meant_as_labels(name: str, value: Any) -> bool:
    """Named as labels, and neither a scalar nor a second view, which is often called Y too."""
    if isinstance(value, Cell):
        return any(_meant_as_labels(name, item) for item in value.items)
    if not named_as_labels(name):
        return False
    if is_table(value):
        return is_binary(abs(value))
    return bool(getattr(value, "sizes", ())) or as_vector(value) is not None


def _could_be_view(name: str, value: Any) -> bool:
    if not is_table(value) or _meant_as_labels(name, value):
        return False
    return not (named_as_index(name) and is_whole(value))


def _holds_views(name: str, value: Any) -> bool:
    return isinstance(value, Cell) and any(_could_be_view(name, item) for item in value.items)


def _label_counts(variables: Variables, target: str | None) -> set[int]:
    """The lengths of whatever may be the labels."""
    if target not in ("auto", None):
        values = [look_up(variables, str(target))]
    else:
        values = [value for name, value in variables.items() if _meant_as_labels(name, value)] or [
            value
            for name, value in variables.items()
            if not named_as_index(name) and looks_like_classes(as_vector(value))
        ]
    firsts = [v.items[0] if isinstance(v, Cell) and v.items else v for v in values]
    return {max(_sizes(value)) for value in firsts if _sizes(value)}


def _separate_views(free: Variables, tables: Variables, labelled: set[int]) -> Variables:
    """The views of a file that has one variable for each."""
    if not tables:
        raise LayoutError("No variable looks like a view. Name the views with views=.")
    votes = Counter(size for table in tables.values() for size in _sizes(table))
    n_samples = max(votes, key=lambda size: (size in labelled, votes[size], size))
    stems = {stem(name) for name in tables}
    views = {
        name: value
        for name, value in free.items()
        if name in tables or (stem(name) in stems and is_matrix(value))
    }
    widths = {size for view in views.values() if n_samples in view.shape for size in view.shape}
    for name, view in list(views.items()):
        # Class means and the like are extras; a view that is a few samples short is not.
        near = any(0.75 < size / n_samples < 1.33 for size in set(view.shape) - widths)
        kin = sum(stem(other) == stem(name) for other in views) > 1 or split_of(name)
        is_mask = as_mask(view, n_samples, _count_with(views, n_samples) - 1) is not None
        if (is_mask and not kin) or not (n_samples in view.shape or near or kin):
            del views[name]
    _check_one_family(free, views, n_samples)
    if len({stem(name) for name in views}) == 1:
        return {name: views[name] for name in sorted(views, key=natural_key)}
    return views


def _count_with(views: Variables, n_samples: int) -> int:
    return sum(n_samples in view.shape for view in views.values())


def _check_one_family(free: Variables, views: Variables, n_samples: int) -> None:
    splits = dict.fromkeys(split_of(name) for name in views)
    if len(splits) > 1:
        groups = [[name for name in views if split_of(name) == split] for split in splits]
        raise LayoutError(f"The file holds several sets. Pass {_choices('views', groups)}.")
    family, size = Counter(map(stem, views)).most_common(1)[0]
    numbered = sorted((name for name in views if stem(name) == family), key=natural_key)
    if 1 < size < len(views):
        doubtful = [name for name in views if name not in numbered]
        raise LayoutError(f"{doubtful} may not be views. Pass views={numbered}, or add them to it.")
    has_named_labels = any(_meant_as_labels(name, value) for name, value in free.items())
    for name, view in views.items():
        if has_named_labels and is_table(view) and as_labels(view, {n_samples}) is not None:
            rest = [other for other in views if other != name]
            raise LayoutError(
                f"{name!r} is one-hot, so it may be a copy of the labels. Pass views={rest}, or "
                "add it to that."
            )
    for name, value in free.items():
        vector = as_vector(value) if is_matrix(value) and name not in views else None
        if size > 1 or vector is None or len(vector) != n_samples:
            continue
        counts_up = is_whole(vector) and (np.diff(np.sort(vector)) == 1).all()
        is_index = named_as_index(name) or split_of(name) or counts_up
        is_label = named_as_labels(name) or (not has_named_labels and looks_like_classes(vector))
        if not (is_index or is_label):
            raise LayoutError(
                f"{name!r} may be a one-column view. Pass views={list(views)}, or add it to that."
            )


def _check_no_hidden_labels(rest: Variables, views: Variables, sizes: set[int]) -> None:
    """Refuse to report that there are no labels while something may be them."""
    split = split_of(next(iter(views)))
    suspects = [
        name
        for name, value in (rest | views).items()
        if not named_as_index(name)
        and split_of(name) in (None, split)
        and any(looks_like_classes(as_labels(part, sizes)) for part in parts_of(value))
    ]
    if suspects:
        raise LayoutError(
            f"No variable is named as labels, but {' or '.join(map(repr, suspects))} may hold "
            f"them. Pass {_choices('target', suspects)}, or target=None if not."
        )
    if any(isinstance(v, Unusable) and "object" in v.description for v in rest.values()):
        raise LayoutError(
            "The labels may be in a MATLAB object. Save them with double() or cellstr(), or "
            "pass target=None to load without them."
        )
