"""Tables that hold a signature's columns alone. They keep their width, and so their views."""

import numpy as np
from scipy import sparse

from viewfold._data.samples import core_values, views_present
from viewfold._data.tables import Table
from viewfold._data.views import Views


def thinned(table: Table, views: Views, support: np.ndarray, threads: int) -> Table:
    """A sparse table with zeros outside the rising columns `support`.

    `table` has all the columns, or only those.
    """
    n, is_narrow = table.shape[0], table.shape[1] == len(support)
    picked = table if is_narrow else table[:, support]
    if sparse.issparse(picked):
        picked = picked.tocoo()
        cells, rows, places = picked.data, picked.row, picked.col
    else:  # Its zeros are stored, so that a blank beside them does not read as a missing view.
        cells, (rows, places) = picked.ravel(), np.indices(picked.shape).reshape(2, -1)
    columns = support[places]
    if not is_narrow and np.isnan(table.data if sparse.issparse(table) else cells).any():
        is_empty = np.bincount(rows, ~np.isnan(cells), n) == 0
        is_empty &= len(views.narrowed(support)) == len(views)  # or an unused view keeps the row
        marks = _marks(table, views, support, is_empty, threads)
        cells, rows, columns = map(np.concatenate, zip((cells, rows, columns), marks, strict=True))
    dtype = np.float32 if table.dtype == np.float32 else np.float64
    return sparse.csr_array((cells.astype(dtype), (rows, columns)), (n, views.width))


def _marks(
    table: Table, views: Views, support: np.ndarray, is_empty: np.ndarray, threads: int
) -> list[np.ndarray]:
    """Entries in an unused column of each view: NaN where a row lacks the view.

    Every row counts as having the views that the signature does not use, unless it has none. A row
    that `is_empty` in the signature's columns gets a zero in the views that it has, which keeps it.
    """
    present, marks = views_present(core_values(table, views, threads), views, threads), []
    for view, has in enumerate(present.T):
        unused = np.setdiff1d(positions := views.positions(view), support)
        has = present.any(axis=1) if len(unused) == len(positions) else has
        if len(unused):
            rows = np.flatnonzero(is_empty | ~has)
            marks.append((np.where(has, 0, np.nan)[rows], rows, unused[:1].repeat(len(rows))))
    return list(map(np.concatenate, zip(*marks, strict=True)))
