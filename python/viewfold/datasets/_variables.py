"""What one variable of a MAT-file could be, judged by its name and its values."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from viewfold.datasets._read import Cell, is_matrix

Variables = dict[str, Any]

_LABEL_NAME = re.compile(r"ys?|yt|gt|gnd|gnds|labs?|lbls?|class(es|id)?|targets?|.*(label|truth).*")
_GLOSSARY_NAME = re.compile(r"names?|meanings?|num|n|count|list")
_INDEX_NAME = re.compile(
    r"ids?|inds?|.*idx|.*index|indexes|indices|indicator|folds?|splits?|perm|order|"
    r".*masks?|miss(ing)?|present|observed"
)
_SPLIT_NAMES = {
    "train": re.compile(r".*train.*|[xy]?(tr|trn)"),
    "test": re.compile(r"[xy]?test.*|.*[^a]test|[xy]?(te|tst)"),
    "validation": re.compile(r"[xy]?val(id|idation)?"),
}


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


def root(name: str | None) -> str:
    """The variable that ``X{2}`` or ``~X`` refers to."""
    return str(name).lstrip("~").partition("{")[0]


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return any(pattern.fullmatch(word.lower()) for word in words)


def split_of(name: str) -> str | None:
    """The part of the data that a name such as X_train or Yte speaks of."""
    return next((split for split, word in _SPLIT_NAMES.items() if _has_word(name, word)), None)


def named_as_labels(name: str) -> bool:
    field = name.rpartition(".")[2]
    if _has_word(field, _GLOSSARY_NAME) or _has_word(field, _INDEX_NAME):
        return False
    return _has_word(field, _LABEL_NAME) or bool(re.fullmatch(r"(?i)y(tr|te|val).*", field))


def named_as_index(name: str) -> bool:
    return _has_word(name.rpartition(".")[2], _INDEX_NAME)


def meant_as_labels(name: str, value: Any) -> bool:
    """Named as labels, and neither a scalar nor a second view, which is often called Y too."""
    return named_as_labels(name) and any(
        as_vector(part) is not None or is_signs(part) or getattr(part, "sizes", ())
        for part in parts_of(value)
    )


def stem(name: str) -> str:
    """What X1, X2 and X10 have in common."""
    return re.sub(r"\d+", "#", name)


def natural_key(name: str) -> list[Any]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def items_of(name: str, value: Any) -> Variables:
    """The items of a cell by name, without the empty ones, or any other value by itself."""
    if not isinstance(value, Cell):
        return {name: value}
    items = enumerate(value.items, start=1)
    return {f"{name}{{{k}}}": item for k, item in items if 0 not in getattr(item, "shape", ())}


def parts_of(value: Any) -> list[Any]:
    return value.items if isinstance(value, Cell) else [value]


def is_table(value: Any) -> bool:
    """Whether this is a matrix of several rows and several columns."""
    return is_matrix(value) and min(value.shape) > 1


def is_binary(value: Any) -> bool:
    entries = value.data if sparse.issparse(value) else value
    return bool(((entries == 0) | (entries == 1)).all())


def is_signs(value: Any) -> bool:
    """Whether this is a table of 0/1 or ±1, as one-hot labels and several labels a sample are."""
    return is_table(value) and is_binary(abs(value))


def is_symmetric(square: Any) -> bool:
    """Up to rounding, which a computed kernel is not free of."""
    stored = square.nonzero() if sparse.issparse(square) else ...
    entries, mirrored = dense(square[stored]), dense(square.T[stored])
    scale = np.nan_to_num(abs(entries), posinf=0).sum() / max(entries.size, 1)
    return np.allclose(entries, mirrored, rtol=1e-6, atol=1e-5 * scale, equal_nan=True)


def is_triplets(value: Any) -> bool:
    """Whether this may list a sparse matrix as (row, column, value), in three columns or rows."""
    if not is_table(value) or min(value.shape) != 3:
        return False
    positions = dense(value if value.shape[1] == 3 else value.T)[:, :2]
    return is_whole(positions) and positions.min() >= 0


def is_whole(value: Any) -> bool:
    entries = value.data if sparse.issparse(value) else value
    if entries.dtype.kind != "f":
        return True
    return bool(((np.abs(entries) < 2**53) & (entries == entries.round())).all())


def dense(value: Any) -> np.ndarray:
    return value.toarray() if sparse.issparse(value) else value


def as_vector(value: Any) -> np.ndarray | None:
    """A row or a column, alone or repeated, or a list of strings. Whole numbers become int64."""
    if is_table(value):
        value = _repeated_column(value if same_labels(*dense(value[:, :2]).T) else value.T)
    if not hasattr(value, "shape") or np.prod(value.shape) < 2:
        return None
    vector = dense(value).ravel()
    if vector.dtype.kind == "U":
        return vector
    return vector.astype(np.int64) if is_whole(vector) else vector


def _repeated_column(table: Any) -> np.ndarray | None:
    first = dense(table[:, :1])
    is_repeated = all(same_labels(dense(table[:, [k]]), first) for k in range(table.shape[1]))
    return first if is_repeated and len(np.unique(first)) > 1 else None


def as_labels(value: Any, sizes: set[int]) -> np.ndarray | None:
    """One label a sample, if the value gives that for one of these numbers of samples.

    It may be a vector, a one-hot matrix, or a cell that repeats either for each view.
    """
    if isinstance(value, Cell):
        copies = [as_labels(item, sizes) for item in value.items]
        return copies[0] if copies and all(same_labels(c, copies[0]) for c in copies) else None
    if (vector := as_vector(value)) is not None:
        return vector if len(vector) in sizes else None
    if not is_table(value) or not sizes & set(value.shape) or not is_binary(abs(value[:1])):
        return None
    if sparse.issparse(value) and value.nnz not in (*sizes, np.prod(value.shape)):
        return None  # Without making a large view dense.
    matrix = dense(value)
    hot = matrix == 1
    if (hot | (matrix == 0)).all() or (hot | (matrix == -1)).all():
        for rows in (hot, hot.T):
            if len(rows) in sizes and (rows.sum(axis=1) == 1).all():
                return rows.argmax(axis=1)
    return None


def same_labels(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    if a is None or b is None:
        return False
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")


def same_classes(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    """Whether these labels group the samples alike, whatever they call the groups."""
    if a is None or b is None:
        return False
    codes = [np.unique(labels, return_inverse=True)[1] for labels in (a, b)]
    return len(set(zip(*codes, strict=True))) == codes[0].max() + 1 == codes[1].max() + 1


def looks_like_classes(vector: np.ndarray | None) -> bool:
    """Whether these are whole numbers or strings with a few values, each used several times."""
    if vector is None or vector.dtype.kind == "f":
        return False
    return 2 <= len(np.unique(vector)) <= len(vector) / 2
