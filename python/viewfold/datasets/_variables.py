"""What one variable of a MAT-file could be, judged by its name and its values."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from viewfold.datasets._read import Cell, is_matrix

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


def stem(name: str) -> str:
    """What X1, X2 and X10 have in common."""
    return re.sub(r"\d+", "#", name)


def natural_key(name: str) -> list[Any]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def items_of(name: str, cell: Cell) -> dict[str, Any]:
    items = enumerate(cell.items, start=1)
    return {f"{name}{{{k}}}": item for k, item in items if 0 not in getattr(item, "shape", ())}


def parts_of(value: Any) -> list[Any]:
    return value.items if isinstance(value, Cell) else [value]


def is_table(value: Any) -> bool:
    """Whether this is a matrix of several rows and several columns."""
    return is_matrix(value) and min(value.shape) > 1


def is_binary(value: Any) -> bool:
    entries = value.data if sparse.issparse(value) else value
    return bool(((entries == 0) | (entries == 1)).all())


def is_whole(value: Any) -> bool:
    entries = value.data if sparse.issparse(value) else value
    if entries.dtype.kind != "f":
        return True
    return bool(((np.abs(entries) < 2**53) & (entries == entries.round())).all())


def dense(value: Any) -> np.ndarray:
    return value.toarray() if sparse.issparse(value) else value


def as_vector(value: Any) -> np.ndarray | None:
    """The entries of a row, a column or a list of strings, as int64 if they are whole numbers."""
    if not hasattr(value, "shape") or is_table(value) or np.prod(value.shape) < 2:
        return None
    vector = dense(value).ravel()
    if vector.dtype.kind == "U":
        return vector
    return vector.astype(np.int64) if is_whole(vector) else vector


def as_labels(value: Any, sizes: set[int]) -> np.ndarray | None:
    """One label a sample, if the value gives that for one of these numbers of samples.

    It may be a vector, a one-hot matrix, or a cell that repeats either for each view.
    """
    if isinstance(value, Cell):
        copies = [as_labels(item, sizes) for item in value.items]
        return copies[0] if copies and all(same_labels(c, copies[0]) for c in copies) else None
    if not is_table(value):
        vector = as_vector(value)
        return vector if vector is not None and len(vector) in sizes else None
    if not sizes & set(value.shape) or not is_binary(abs(value[:1])):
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


def as_mask(value: Any, n_samples: int, n_views: int) -> np.ndarray | None:
    """A boolean (n_samples, n_views) matrix, if the value is one in any usual form.

    It may be a 0/1 matrix either way round, or a cell with a vector for each view, of flags or of
    sample numbers counted from 1.
    """
    if isinstance(value, Cell) and len(value.items) == n_views:
        columns = [_as_flags(as_vector(item), n_samples) for item in value.items]
        flags = [column for column in columns if column is not None]
        return np.column_stack(flags) if len(flags) == n_views else None
    if (
        is_matrix(value)
        and sorted(value.shape) == sorted((n_samples, n_views))
        and is_binary(value)
    ):
        return dense(value if value.shape[0] == n_samples else value.T) != 0
    return None


def _as_flags(vector: np.ndarray | None, n_samples: int) -> np.ndarray | None:
    if vector is None or vector.dtype.kind != "i":
        return None
    if len(vector) == n_samples and is_binary(vector):
        return vector != 0
    flags = np.isin(np.arange(1, n_samples + 1), vector)
    return flags if flags.sum() == len(vector) else None
