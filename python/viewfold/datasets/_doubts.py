"""Refuse views that were chosen by name or type where the file allows another choice."""

from collections import Counter
from typing import Any

import numpy as np

from viewfold.datasets._read import Cell, Unusable, is_matrix
from viewfold.datasets._variables import (
    LayoutError,
    Variables,
    as_labels,
    as_vector,
    is_signs,
    is_symmetric,
    is_table,
    looks_like_classes,
    meant_as_labels,
    named_as_index,
    named_as_labels,
    root,
    same_classes,
    split_of,
    stem,
)


def check_views(
    free: Variables, unused: Variables, views: Variables, labels: np.ndarray | None
) -> None:
    """Name every doubt in one error, because the views= that it suggests turns this check off."""
    first = next(iter(views))
    n_samples, in_cell = views[first].shape[0], "{" in first
    if labels is None:  # With target=None, the file may still have some.
        named = [value for name, value in unused.items() if named_as_labels(name)]
        found = (as_labels(value, {n_samples}) for value in sorted(named, key=is_table))
        labels = next((vector for vector in found if vector is not None), None)
    stems = Counter(map(stem, views))
    family, size = stems.most_common(1)[0]
    doubtful = [
        name
        for name, value in unused.items()
        if (isinstance(value, Cell) or not in_cell)
        and (stem(name) in stems or _has_features(value, n_samples))
        and not (named_as_index(name) and split_of(name) not in (None, split_of(first)))
        and not same_classes(as_labels(value, {n_samples}), labels)
    ]
    if not in_cell:
        doubtful += [
            name
            for name, view in views.items()
            if (size > 1 and stem(name) != family)
            or (labels is not None and is_table(view) and as_labels(view, {n_samples}) is not None)
            or (size == 1 and len(views) > 1 and view.shape[1] == n_samples and is_symmetric(view))
            or (labels is None and size == 1 and len(views) > 1 and is_signs(view))
        ]
    if not in_cell and size == 1:
        has_named = any(meant_as_labels(name, value) for name, value in free.items())
        doubtful += [n for n, v in unused.items() if _is_loose_column(n, v, n_samples, has_named)]
    if doubtful:
        sure = root(first) if in_cell else [name for name in views if name not in doubtful]
        remedy = f"Pass views={sure!r}, or add to that" if sure else "List the views in views="
        raise LayoutError(f"{doubtful} may be views, labels or neither. {remedy}.")


def _has_features(value: Any, n_samples: int) -> bool:
    """Whether this holds several numbers for each sample, in a usable form or not."""
    if isinstance(value, Unusable):
        return n_samples in value.sizes
    if isinstance(value, Cell):
        return any(_has_features(item, n_samples) for item in value.items)
    return is_table(value) and n_samples in value.shape


def _is_loose_column(name: str, value: Any, n_samples: int, has_named_labels: bool) -> bool:
    """Whether this has one number for each sample, and is neither an index nor labels."""
    vector = as_vector(value) if is_matrix(value) and not is_table(value) else None
    if vector is None or len(vector) != n_samples:
        return False
    counts_up = vector.dtype.kind == "i" and (np.diff(np.sort(vector)) == 1).all()
    is_label = named_as_labels(name) or (not has_named_labels and looks_like_classes(vector))
    return not (named_as_index(name) or split_of(name) or counts_up or is_label)
