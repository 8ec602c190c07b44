"""Join views in CSR form."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

_CHUNK_ENTRIES = 2**17


def dense_to_sparse(name: Any, values: np.ndarray) -> Any:
    nan = np.isnan(values)
    # Once its zeros are dropped, such a row could not be told from a missing view.
    stray = nan.any(axis=1) & ~nan.all(axis=1) & (nan | (values == 0)).all(axis=1)
    if stray.any():
        row = int(stray.argmax())
        raise ValueError(
            f"View {name!r} has a NaN in row {row}, column {nan[row].argmax()}. Impute it, or set "
            "the whole row of the view to NaN to mark the view as missing."
        )
    return sparse.csr_array(values)


def join_sparse(blocks: list[Any]) -> Any:
    """`sparse.hstack`, some rows at a time, because it holds two copies of what it joins."""
    shape = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    starts: Any = sum(block.indptr.astype(np.int64) for block in blocks)
    index_type = _index_type(starts[-1], shape)
    data, indices = np.empty(starts[-1], blocks[0].dtype), np.empty(starts[-1], index_type)
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _CHUNK_ENTRIES))
    for top, bottom in pairwise(np.unique([*cuts, shape[0]])):
        parts = [_row_range(block, top, bottom) for block in blocks]
        chunk = parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
        span = slice(starts[top], starts[bottom])
        data[span], indices[span] = chunk.data, chunk.indices
    return sparse.csr_array((data, indices, starts.astype(index_type)), shape=shape)


def _index_type(n_entries: int, shape: tuple[int, int]) -> type:
    """32 bits where they suffice, because much of scikit-learn refuses 64."""
    return np.int32 if max(n_entries, *shape) < 2**31 else np.int64


def tidy(X: Any) -> Any:
    """Sort, merge and narrow the indices of X, in place."""
    X.sum_duplicates()
    index_type = _index_type(X.nnz, X.shape)
    X.indices, X.indptr = (array.astype(index_type, copy=False) for array in (X.indices, X.indptr))
    return X


def _row_range(block: Any, top: int, bottom: int) -> Any:
    """`block[top:bottom]`, without SciPy's pass over every column index."""
    span = slice(block.indptr[top], block.indptr[bottom])
    arrays = block.data[span], block.indices[span], block.indptr[top : bottom + 1] - span.start
    return sparse.csr_array(arrays, shape=(bottom - top, block.shape[1]))
