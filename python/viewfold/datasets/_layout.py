"""Decide which variables of a MAT-file are the views and the labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from viewfold.datasets._masks import as_mask
from viewfold.datasets._read import Cell, Unusable, describe, is_matrix
from viewfold.datasets._variables import (
    LayoutError,
    Variables,
    as_labels,
    as_vector,
    is_signs,
    is_symmetric,
    is_table,
    is_triplets,
    is_whole,
    items_of,
    look_up,
    looks_like_classes,
    meant_as_labels,
    named_as_index,
    natural_key,
    parts_of,
    root,
    same_labels,
    split_of,
    stem,
)


def named_views(variables: Variables, names: Sequence[str], target: str | None) -> Variables:
    """The matrices that these variables hold, with each item of a cell as one view."""
    views: Variables = {}
    for name in names:
        views |= items_of(name, look_up(variables, name))
    views.pop(str(target), None)  # The labels may share a cell with the views.
    for name, view in views.items():
        if not is_matrix(view) or 0 in view.shape:
            raise LayoutError(f"{name!r} cannot be a view: it is {describe(view)}. Pass views=.")
    if not views:
        raise LayoutError("No variable looks like a view. Name the views with views=.")
    return views


def find_views(free: Variables, labelled: set[int]) -> list[str]:
    """The names of a file's views: its one cell of matrices, or else its separate matrices."""
    tables = {name: value for name, value in free.items() if _could_be_view(name, value)}
    cells = {name: value for name, value in free.items() if _holds_views(name, value)}
    for name, cell in list(cells.items()):
        # A cell of masks has a column for each view, separate or in another cell.
        counts = [*range(len(tables) + 1), *(len(c.items) for c in cells.values() if c is not cell)]
        if any(all(_is_mask(item, count) for item in cell.items) for count in counts):
            del cells[name]
    fitting = [
        name
        for name, cell in cells.items()
        if split_of(name) or any(labelled & _sizes(item) for item in cell.items)
    ]
    if not fitting and (not cells or any(labelled & _sizes(table) for table in tables.values())):
        return _separate_views(free, tables, labelled) if tables else []
    names = fitting or list(cells)
    if grids := [name for name in names if cells[name].is_grid]:
        raise LayoutError(
            f"The cell {grids[0]!r} has several rows and columns. List all the views of one set "
            f"in views=, where '{grids[0]}{{2}}' is the second item down the first column."
        )
    if len(names) > 1:
        raise LayoutError(f"Several cells hold views. Pass {_choices('views', names)}.")
    return names


def label_counts(variables: Variables, target: str | None) -> set[int]:
    """The lengths of whatever may be the labels."""
    if target not in ("auto", None):
        values = [look_up(variables, str(target))]
    else:
        values = [value for name, value in variables.items() if meant_as_labels(name, value)] or [
            value
            for name, value in variables.items()
            if not named_as_index(name) and looks_like_classes(as_vector(value))
        ]
    return {max(_sizes(first)) for v in values for first in parts_of(v)[:1] if _sizes(first)}


def check_no_triplets(views: Variables, labelled: set[int]) -> None:
    """Refuse lists of entries, unless the labels or another view show that they list samples."""
    lists = [name for name, view in views.items() if is_triplets(view)]
    known = labelled.union(*(_sizes(view) - {3} for n, view in views.items() if n not in lists))
    if lists := [name for name in lists if not known & _sizes(views[name])]:
        raise LayoutError(
            f"{lists} may be (row, column, value) triplets. Make them matrices with spconvert in "
            "MATLAB, or with scipy.sparse.coo_array for stack_views. If they are not, set samples."
        )


def sample_counts(views: Variables, samples: str | Sequence[str]) -> set[int]:
    """The numbers of samples that the shapes of the views allow."""
    pairs = zip(views.values(), _axes(views, samples), strict=True)
    sizes = set.intersection(*(_sizes(v) if axis is None else {v.shape[axis]} for v, axis in pairs))
    if not sizes:
        how = "" if samples == "auto" else f" with samples={samples!r}"
        raise LayoutError(
            f"The views {list(views)} do not have the same number of samples{how}. If some are "
            "not views, list the others in views=."
        )
    return sizes


def samples_in_rows(views: Variables, sizes: set[int], samples: str | Sequence[str]) -> Variables:
    remedy = "Pass samples='rows' or samples='columns'"
    if len(sizes) > 1:
        raise LayoutError(f"There may be {min(sizes)} or {max(sizes)} samples. {remedy}.")
    turned = {}
    for (name, view), axis in zip(views.items(), _axes(views, samples), strict=True):
        if axis is None and view.shape[0] == view.shape[1] and not is_symmetric(view):
            raise LayoutError(
                f"{name!r} is square and not symmetric. {remedy} for all views, or a list with one "
                "for each. If it is not a view, leave it out with views=."
            )
        turned[name] = view.T if axis == 1 or view.shape[0] not in sizes else view
    return turned


def named_labels(variables: Variables, name: str, sizes: set[int]) -> np.ndarray:
    value = look_up(variables, name)
    if (labels := as_labels(value, sizes)) is not None:
        return labels
    if any(as_labels(part, sizes) is not None for part in parts_of(value)):
        raise LayoutError(
            f"The label vectors in {name!r} disagree. If each belongs to one view, the views' rows "
            "are different samples: load one view at a time. Otherwise choose one, as in "
            f"target='{name}{{1}}'."
        )
    # Labels of another length are the only sign that the views are misread, so they must stay.
    has_several = any(is_table(part) and sizes & _sizes(part) for part in parts_of(value))
    remedy = "Pass target=None if it gives several" if has_several else "Check views= and target="
    counts = " or ".join(map(str, sorted(sizes)))
    raise LayoutError(f"{name!r} does not give one label to each of {counts} samples. {remedy}.")


def find_labels(variables: Variables, views: Variables, sizes: set[int]) -> str | None:
    """The name of the variable that labels these views, if there is one."""
    split = split_of(next(iter(views)))
    rest = {name: value for name, value in variables.items() if name not in map(root, views)}
    named = [name for name, value in rest.items() if meant_as_labels(name, value)]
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
    one_hot = [name for name in fitting if is_table(rest[name]) and as_vector(rest[name]) is None]
    fitting = {name: labels for name, labels in fitting.items() if name not in one_hot} or fitting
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


def _could_be_view(name: str, value: Any) -> bool:
    if not is_table(value) or meant_as_labels(name, value):
        return False
    return not (named_as_index(name) and is_whole(value))


def _holds_views(name: str, value: Any) -> bool:
    return isinstance(value, Cell) and any(_could_be_view(name, item) for item in value.items)


def _is_mask(value: Any, n_views: int) -> bool:
    return is_table(value) and as_mask(value, max(value.shape), n_views) is not None


def _separate_views(free: Variables, tables: Variables, labelled: set[int]) -> list[str]:
    """The views of a file that has one variable for each."""
    votes = Counter(size for table in tables.values() for size in _sizes(table))
    n_samples = max(votes, key=lambda size: (size in labelled, votes[size], size))
    fitting = [table for table in tables.values() if n_samples in table.shape]
    widths = {size for table in fitting for size in table.shape}
    # A mask has a column for each view, and the other tables of its shape are views or masks.
    counts = [k for k in range(len(fitting)) if sum(not _is_mask(t, k) for t in fitting) <= k]
    masks = [name for name in tables if any(_is_mask(tables[name], k) for k in counts)]
    stems = list(dict.fromkeys(stem(name) for name in tables if name not in masks))
    names = [name for name, value in free.items() if stem(name) in stems and is_matrix(value)]
    views = []
    for name in sorted(names, key=lambda name: (stems.index(stem(name)), natural_key(name))):
        shape = set(free[name].shape)
        # Class means and the like are extras; a view that is a few samples short is not.
        near = any(0.75 < size / n_samples < 1.33 for size in shape - widths)
        kin = sum(stem(other) == stem(name) for other in names) > 1 or split_of(name)
        if n_samples in shape or near or kin:
            views.append(name)
    if len(splits := dict.fromkeys(map(split_of, views))) > 1:
        tags = [name for name in views if is_signs(free[name])]
        sets = [[name for name in views if split_of(name) == split] for split in splits]
        sure = [[name for name in names if name not in tags] or names for names in sets]
        doubt = f" {tags} may be views or labels: add only the views." if sure != sets else ""
        raise LayoutError(f"The file holds several sets. Pass {_choices('views', sure)}.{doubt}")
    return views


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
