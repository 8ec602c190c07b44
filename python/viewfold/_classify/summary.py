"""All that LWDR keeps of its training rows. Summaries of batches merge into that of the whole.

In-memory, streamed and distributed fits differ only in where their batches come from. All rows here
are sorted by class.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from viewfold._classify.settings import Settings
from viewfold._data.samples import Samples, read_samples, sorting_order
from viewfold._data.scaling import Scaling
from viewfold._data.tables import Table
from viewfold._runtime.native import core

# The rows of a class that predictions are compared with. It bounds their cost and a model's size.
ROWS_A_CLASS = 256
# The memory that one block of rows may take, which bounds the copies made of a large table.
_BLOCK_BYTES = 2**28
# A column of smaller values than this has squares that lose digits, or vanish, in float32.
_LEAST_IN_FLOAT32 = 1e-12

Reductions = dict[tuple[bool, ...], Samples]


@dataclass(frozen=True)
class Summary:
    """Training rows, reduced where that pays.

    A reduction replaces the rows of a class by their mean and d *scatter rows*, of weight zero,
    whose outer products add up to the class's scatter. It must know beforehand which views get
    rows of unit length, so there is one for each `Scaling.unit_rows` that may be needed.
    """

    rows: Samples  # all rows or, once there are reductions, a bounded subsample of them
    reductions: Reductions
    constants: np.ndarray  # of each column: its value if constant, else 0, and NaN if never seen
    n_rows: int

    def rows_for(self, scaling: Scaling) -> Samples:
        """Rows that give the same fit as all rows do, under this scaling."""
        return self.reductions[scaling.unit_rows] if self.reductions else self.rows

    def serves(self, scaling: Scaling) -> bool:
        return not self.reductions or scaling.unit_rows in self.reductions

    def mapped(self, change: Callable[[Samples], Samples]) -> Self:
        """Apply `change` to each set of rows."""
        reductions = {key: change(rows) for key, rows in self.reductions.items()}
        rows = change(self.rows)
        n_rows = self.n_rows if reductions else len(rows)
        return replace(self, rows=rows, reductions=reductions, n_rows=n_rows)


def read_batches(given: Samples, settings: Settings) -> Iterator[Samples]:
    """Check the table a block at a time, so that no copy of it is whole. Weightless rows go."""
    table, views = given.values, settings.views
    # A block has enough rows for a reduction to shrink it.
    step = max(block_rows(table), 8 * len(given.classes) * (table.shape[1] + 1))
    for first in range(0, len(given), step):
        span = slice(first, first + step)
        block = table if step >= len(given) else table[span]
        rows = read_samples(
            block, views, settings.threads, allow_missing=True, with_keys=True, first_row=first
        )
        labels, weights = given.labels[span], given.weights[span]
        order = sorting_order(labels)
        rows = replace(rows, labels=labels, weights=weights, classes=given.classes)
        yield rows[order if weights.all() else order[weights[order] > 0]]


def block_rows(table: Table, numbers_out: int = 16) -> int:
    """How many rows take a fixed amount of memory, with `numbers_out` more numbers for each."""
    n_rows, width = table.shape
    numbers_in = 2 * table.nnz / n_rows if sparse.issparse(table) else width
    return max(int(_BLOCK_BYTES / 8 / (numbers_in + numbers_out)), 1)


def summarise(
    batches: Iterable[Samples],
    scalings: Sequence[Scaling],
    settings: Settings,
    dtype: type = np.float64,
) -> Summary:
    """A summary that serves `scalings`, in memory that the user cannot change.

    Each batch is merged as it comes, so only one is in memory. Its products are taken in `dtype`.
    """
    summary, threads = None, settings.threads
    for rows in batches:
        reductions = _reductions(rows, scalings, settings, dtype)
        kept = (subsample([rows], threads) if reductions else rows).copy(threads)
        part = Summary(kept, reductions, core.constant_values(rows), len(rows))
        summary = part if summary is None else merge([summary, part], scalings, settings)
        del rows
    assert summary is not None
    return summary


def merge(parts: Sequence[Summary], scalings: Sequence[Scaling], settings: Settings) -> Summary:
    """The summary of all the rows of `parts`, each of which serves `scalings`."""
    if len(parts) == 1:
        return parts[0]
    threads, constants = settings.threads, parts[0].constants
    for part in parts[1:]:
        agree = np.isnan(part.constants) | (constants == part.constants)
        constants = np.where(np.isnan(constants), part.constants, np.where(agree, constants, 0))
    if any(part.reductions for part in parts):
        reductions: Reductions = {}
        for key, scaling in {each.unit_rows: each for each in scalings}.items():
            rows = Samples.joined([part.rows_for(scaling) for part in parts], threads)
            reductions |= _reductions(rows, [scaling], settings) or {key: rows}
    else:
        rows = Samples.joined([part.rows for part in parts], threads)
        reductions = _reductions(rows, scalings, settings)
    if reductions:
        rows = subsample([part.rows for part in parts], threads).copy(threads)
    return Summary(rows, reductions, constants, sum(part.n_rows for part in parts))


def subsample(batches: Iterable[Samples], threads: int, limit: int = ROWS_A_CLASS) -> Samples:
    """Keep the `limit` distinct rows of each class whose hashes are smallest.

    That is a random choice which does not depend on the order or the batches that rows come in.
    Copies of a row become one row with their total weight. If no class is larger, nothing changes.
    """
    kept = None
    for rows in batches:
        if found := core.subsample(rows, limit):
            rows = replace(rows[found.rows], weights=found.weights)
        if kept is not None:
            rows = subsample([Samples.joined([kept, rows], threads)], threads, limit)
        kept = rows
    assert kept is not None
    return kept


def _reductions(
    rows: Samples, scalings: Sequence[Scaling], settings: Settings, dtype: type = np.float64
) -> Reductions:
    """Reduce each stratum for which that pays. Empty if none does, or if a kernel needs them.

    A stratum has one class, and the same missing views.
    """
    width, threads = rows.values.shape[1], settings.threads
    if settings.kernels or len(rows) <= width + 1:
        return {}
    codes = rows.labels
    if not rows.present.all():
        for byte in np.packbits(rows.present, axis=1).T:
            codes = np.unique(codes * 256 + byte, return_inverse=True)[1]
        order = sorting_order(codes)
        rows, codes = rows[order], codes[order]
    strata = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1], True])
    sizes, pays = np.diff(strata), _reduction_pays(rows, strata)
    if not pays.any():
        return {}
    chosen = pays.repeat(sizes)
    many = rows if pays.all() else rows[np.flatnonzero(chosen)]
    strata = np.concatenate([[0], sizes[pays].cumsum()])

    many = many.as_type(dtype, threads)
    weights = np.zeros(pays.sum() * (width + 1))
    weights[:: width + 1] = np.add.reduceat(many.weights, strata[:-1])
    few = many[strata[:-1].repeat(width + 1)]
    # Reduced rows have been divided by their lengths already, where that was wanted.
    few = replace(few, picks=None, weights=weights, squared_lengths=1.0 * few.present)
    reductions = {}
    for key, scaling in {each.unit_rows: each for each in scalings}.items():
        values = core.reduce_strata(many, scaling, strata, threads)  # None if the squares overflow
        if dtype is np.float32:
            peaks = np.array([]) if values is None else np.abs(values).max(axis=0)
            if values is None or (peaks[peaks > 0] < _LEAST_IN_FLOAT32).any():
                return _reductions(rows, scalings, settings, np.float64)
        if values is None:
            raise ValueError("The sums of squares of X overflow. Rescale X or sample_weight.")
        parts = [replace(few, values=values), rows[np.flatnonzero(~chosen)]]
        reductions[key] = parts[0] if pays.all() else Samples.joined(parts, threads)
    return reductions


def _reduction_pays(rows: Samples, strata: np.ndarray) -> np.ndarray:
    """Whether each stratum is cheaper to solve, or much smaller to keep, once reduced."""
    sizes, width, n_classes = np.diff(strata), float(rows.values.shape[1]), rows.labels[-1] + 1
    entries = sizes * width
    if sparse.issparse(rows.values):
        stored = np.diff(rows.values.indptr)
        stored = stored if rows.picks is None else stored[rows.picks]
        entries = 2.0 * np.add.reduceat(stored, strata[:-1])  # each has a value and an index
    # In multiply-adds: a reduction costs about d³, and a dozen iterations read each entry twice.
    saved = entries - (width + 1) * width
    faster = (saved * (24 * n_classes + 100) > width**3) & (sizes > 1.5 * width)
    has_scatter = np.minimum.reduceat(rows.weights, strata[:-1]) == 0
    return (sizes > width + 1) & (has_scatter | faster | (saved > 3 * width**2))
