"""Refuse a layout that may have lost a mask or a view, or taken labels for a view.

The views here have their samples in rows.
"""

from typing import Any

import numpy as np

from viewfold.datasets._layout import LayoutError, Variables
from viewfold.datasets._read import Cell, Unusable
from viewfold.datasets._variables import (
    as_labels,
    as_mask,
    is_binary,
    is_table,
    items_of,
    named_as_index,
    named_as_labels,
    same_classes,
    split_of,
    stem,
)


def check_no_mask(unused: Variables, views: Variables) -> None:
    """Refuse to pass over a variable that may say which views each sample has."""
    for name, value in unused.items():
        for candidate, flags in _masks(name, value, views).items():
            if not flags.all():
                raise LayoutError(
                    f"{candidate!r} may mark which views each sample has. Pass mask={candidate!r} "
                    "to load the absent views as missing. If it is no mask, set mask to None, or "
                    "list it in views."
                )


def check_views(unused: Variables, views: Variables, labels: np.ndarray | None) -> None:
    """Refuse views that were chosen by name or type where the file allows another choice."""
    first = next(iter(views))
    n_samples, in_cell = views[first].shape[0], "{" in first
    if labels is None:  # With target=None, the file may still have some.
        named = [value for name, value in unused.items() if named_as_labels(name)]
        found = (as_labels(value, {n_samples}) for value in sorted(named, key=is_table))
        labels = next((vector for vector in found if vector is not None), None)
    stems = [stem(name) for name in views]
    doubtful = [
        name
        for name, value in unused.items()
        if (isinstance(value, Cell) or not in_cell)
        and (stem(name) in stems or _has_features(value, n_samples))
        and not (named_as_index(name) and split_of(name) not in (None, split_of(first)))
        and not _masks(name, value, views)
        and not same_classes(as_labels(value, {n_samples}), labels)
    ]
    if doubtful:
        chosen = first.partition("{")[0] if in_cell else list(views)
        raise LayoutError(f"{doubtful} may be views too. Pass views={chosen!r}, or add them to it.")
    if labels is None and len(set(stems)) > 1:
        for name, view in views.items():
            if is_binary(abs(view)):
                raise LayoutError(
                    f"{name!r} may be a view, or several labels a sample. Pass "
                    f"views={[other for other in views if other != name]}, or add it to that."
                )


def _masks(name: str, value: Any, views: Variables) -> dict[str, np.ndarray]:
    """The masks of these views that a variable or its items could be."""
    if len(views) < 2 or named_as_labels(name) or split_of(name):
        return {}
    n_samples = next(iter(views.values())).shape[0]
    candidates = {name: value} | (items_of(name, value) if isinstance(value, Cell) else {})
    found = {key: as_mask(item, n_samples, len(views)) for key, item in candidates.items()}
    return {key: flags for key, flags in found.items() if flags is not None}


def _has_features(value: Any, n_samples: int) -> bool:
    """Whether this holds several numbers for each sample, in a usable form or not."""
    if isinstance(value, Unusable):
        return n_samples in value.sizes
    if isinstance(value, Cell):
        return any(_has_features(item, n_samples) for item in value.items)
    return is_table(value) and n_samples in value.shape
