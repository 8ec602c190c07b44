"""Find the masks that say which views each sample has, and compare them with the blank rows."""

from typing import Any

import numpy as np

from viewfold.datasets._read import Cell, is_matrix
from viewfold.datasets._variables import (
    LayoutError,
    Variables,
    dense,
    is_binary,
    is_table,
    items_of,
    look_up,
    named_as_labels,
    split_of,
)


def as_mask(value: Any, n_samples: int, n_views: int) -> np.ndarray | None:
    """A boolean (n_samples, n_views) matrix, if the value is one in any usual form.

    It may be a 0/1 matrix either way round, or a cell with a vector for each view, of flags or of
    sample numbers counted from 1.
    """
    if isinstance(value, Cell) and len(value.items) == n_views:
        columns = [_as_flags(item, n_samples) for item in value.items]
        flags = [column for column in columns if column is not None]
        return np.column_stack(flags) if len(flags) == n_views else None
    fits = is_matrix(value) and sorted(value.shape) == sorted((n_samples, n_views))
    if fits and is_binary(value):
        return dense(value if value.shape[0] == n_samples else value.T) != 0
    return None


def find_masks(unused: Variables, views: Variables) -> dict[str, np.ndarray]:
    """The masks of these views, which have samples in rows, among the variables and their items."""
    first = next(iter(views))
    splits = (None, split_of(first))
    candidates: Variables = {}
    for name, value in unused.items():
        if len(views) > 1 and not named_as_labels(name) and split_of(name) in splits:
            candidates |= {name: value} | items_of(name, value)
    found = {name: as_mask(v, views[first].shape[0], len(views)) for name, v in candidates.items()}
    return {name: flags for name, flags in found.items() if flags is not None}


def check_no_mask(masks: dict[str, np.ndarray], views: Variables) -> None:
    """Refuse to pass over a variable that may say which views each sample has."""
    if masks := {name: flags for name, flags in masks.items() if flags.any() and not flags.all()}:
        raise LayoutError(
            f"The file may mark which views each sample has.{_advice(masks, views)} If one is a "
            "view and no mask, list it in views=."
        )


def present_rows(variables: Variables, views: Variables, mask: str) -> dict[str, np.ndarray]:
    """For each view, the samples' rows, with -1 where the mask says that it is absent."""
    name, filled = mask.removeprefix("~"), _filled(views)
    flags = as_mask(look_up(variables, name), *filled.shape)
    if flags is None:
        raise LayoutError(f"{name!r} is not a mask of (samples, views) = {filled.shape}.")
    present = flags if name == mask else ~flags
    if _erases_a_sample(present, filled):
        advice = _advice(find_masks(variables, views) | {name: flags}, views)
        raise LayoutError(f"The mask {mask!r} leaves a sample with none of its data.{advice}")
    return dict(zip(views, np.where(present.T, np.arange(len(filled)), -1), strict=True))


def _advice(masks: dict[str, np.ndarray], views: Variables) -> str:
    """What each mask would do, either way round, and the arguments that the views bear out."""
    filled = _filled(views)
    report, matching, possible = "", [], []
    for name, flags in masks.items():
        for mask, present in ((name, flags), (f"~{name}", ~flags)):
            lost, left = (filled & ~present).sum(), (present & ~filled).sum()
            if lost:
                report += f"\n  {mask!r} would blank real data in {lost} of the views' rows"
            else:
                but = f"all but {left} of " if left else ""
                report += f"\n  {mask!r} matches {but}the blank rows"
                matching.append((left, f"mask={mask!r}"))
            if not _erases_a_sample(present, filled):
                possible.append(f"mask={mask!r}")
    if filled.all():
        remedy = "No row is blank. Pass mask=None to keep all the data"
        remedy += f", or {' or '.join(possible)} to discard some on purpose" if possible else ""
    elif matching:
        remedy = f"Pass {min(matching)[1]} to load the absent views as missing"
    else:
        remedy = "None matches the blank rows. Pass mask=None to load them as they are stored"
    return f" With ~, a mask marks the absent views.{report}\n{remedy}."


def _filled(views: Variables) -> np.ndarray:
    """For each sample and view, whether the row holds anything but zeros and NaN."""
    return np.column_stack([np.ravel((abs(view) > 0).sum(axis=1)) > 0 for view in views.values()])


def _erases_a_sample(present: np.ndarray, filled: np.ndarray) -> bool:
    return not (present & filled).any() or not present[filled.any(axis=1)].any(axis=1).all()


def _as_flags(item: Any, n_samples: int) -> np.ndarray | None:
    if not is_matrix(item) or is_table(item):
        return None
    vector = dense(item).ravel()
    if len(vector) == n_samples and is_binary(vector):
        return vector != 0
    flags = np.isin(np.arange(1, n_samples + 1), vector)
    return flags if flags.sum() == len(vector) else None
