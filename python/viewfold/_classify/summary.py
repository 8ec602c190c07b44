"""All that LWDR keeps of its training rows. Summaries of batches merge into that of the whole.

In-memory, streamed and distributed fits differ only in where their batches come from. All rows here
are sorted by class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._classify.batches import Batches
from viewfold._classify.routes import gains_from_single
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import subsample
from viewfold._data.cells import Cells
from viewfold._data.samples import Samples, sorting_order
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

# A column of smaller values than this has squares that lose digits, or vanish, in float32.
_LEAST_IN_FLOAT32 = 1e-12

# Which views get rows of unit length. One that is twice as long as the views are many is of all
# views as they are, and then of all again at unit length: it serves any mixture of the two.
Form = tuple[bool, ...]
Reductions = dict[Form, Samples]


@dataclass(frozen=True)
class Summary:
    """Training rows, reduced where that pays.

    A reduction replaces the rows of a class by their mean and d *scatter rows*, of weight zero,
    whose outer products add up to the class's scatter. It must know beforehand which views get
    rows of unit length, so there is one for each `Form` that may be needed.
    """

    rows: Samples  # all rows or, once there are reductions, a bounded subsample of them
    reductions: Reductions
    constants: np.ndarray  # of each column: its value if constant, else 0, and NaN if never seen
    n_rows: int
    cells: Any = None  # the `Cells` of all rows, except in a trial

    @classmethod
    def of(cls, rows: Samples) -> Self:
        return cls(rows, {}, core.constant_values(rows), len(rows))

    def rows_for(self, form: Form) -> Samples:
        """Rows that give the same fit as all rows do, in this form."""
        if not self.reductions:
            return _widened(self.rows, form)
        if form in self.reductions:
            return self.reductions[form]
        (both,) = self.reductions.values()
        return both.of_views(np.arange(len(form)) + len(form) * np.array(form))

    def serves(self, scaling: Scaling) -> bool:
        form = scaling.unit_rows
        return not self.reductions or any(f == form or len(f) > len(form) for f in self.reductions)

    def mapped(self, change: Callable[[Samples], Samples]) -> Self:
        """Apply `change` to each set of rows."""
        reductions = {key: change(rows) for key, rows in self.reductions.items()}
        rows = change(self.rows)
        n_rows = self.n_rows if reductions else len(rows)
        return replace(self, rows=rows, reductions=reductions, n_rows=n_rows)


def forms_for(scalings: Sequence[Scaling]) -> list[Form]:
    """The forms that serve these scalings, and each view's own choice among them."""
    forms = list(dict.fromkeys(scaling.unit_rows for scaling in scalings))
    n_open = sum(len(set(flags)) > 1 for flags in zip(*forms, strict=True))
    return forms if n_open < 2 else [(False,) * len(forms[0]) + (True,) * len(forms[0])]


def summarise(
    batches: Batches, forms: list[Form], settings: Settings, dtype: type = np.float64
) -> Summary:
    """A summary in these forms, in memory that the user cannot change.

    Each batch is merged as it comes, so only one is in memory. Its products are taken in `dtype`.
    """
    summary = None
    for rows in batches:
        part = summary_of(rows, forms, settings, dtype)
        summary = part if summary is None else merge([summary, part], forms, settings)
        del rows
    assert summary is not None
    return replace(summary, cells=batches.cells)


def summary_of(rows: Samples, forms: list[Form], settings: Settings, dtype: type) -> Summary:
    """Of one batch."""
    reductions, threads = _reductions(rows, forms, settings, dtype), settings.threads
    kept = subsample([rows], threads) if reductions else in_fixed_order(rows, settings)
    kept = replace(kept, is_copy=False) if kept.is_copy else kept.copy(threads)
    return Summary(kept, reductions, core.constant_values(rows), len(rows))


def merge(parts: Sequence[Summary], forms: list[Form], settings: Settings) -> Summary:
    """The summary of all the rows of `parts`, each of which serves these forms."""
    if len(parts) == 1:
        return parts[0]
    threads, constants = settings.threads, parts[0].constants
    for part in parts[1:]:
        agree = np.isnan(part.constants) | (constants == part.constants)
        constants = np.where(np.isnan(constants), part.constants, np.where(agree, constants, 0))
    if any(part.reductions for part in parts):
        reductions: Reductions = {}
        for form in forms:
            rows = Samples.joined([part.rows_for(form) for part in parts], threads)
            reductions |= _reductions(rows, [form], settings) or {form: rows}
    else:
        rows = in_fixed_order(Samples.joined([part.rows for part in parts], threads), settings)
        reductions = _reductions(rows, forms, settings)
    if reductions:
        rows = subsample([part.rows for part in parts], threads).copy(threads)
    cells = parts[0].cells and reduce(Cells.merged, (part.cells for part in parts))
    return Summary(rows, reductions, constants, sum(part.n_rows for part in parts), cells)


def in_fixed_order(rows: Samples, settings: Settings) -> Samples:
    """The rounding of float32 must not show the order of the rows."""
    is_single = gains_from_single(len(rows), settings)
    return rows[np.lexsort([rows.keys, rows.labels])] if is_single else rows


def _widened(rows: Samples, form: Form) -> Samples:
    if len(form) < len(rows.bounds):
        return rows
    join = partial(sparse.hstack, format="csr") if sparse.issparse(rows.values) else np.hstack
    return replace(
        rows,
        values=join([rows.values] * 2),
        bounds=np.concatenate([rows.bounds, rows.bounds[-1] + rows.bounds[1:]]),
        present=np.tile(rows.present, 2),
        squared_lengths=np.tile(rows.squared_lengths, 2),
    )


def _reductions(
    rows: Samples, forms: list[Form], settings: Settings, dtype: type = np.float64
) -> Reductions:
    """Reduce each stratum for which that pays. Empty if none does, or if a kernel needs them.

    A stratum has one class, and the same missing views.
    """
    width = rows.values.shape[1] * len(forms[0]) // (len(rows.bounds) - 1)
    if settings.kernels or len(rows) <= width + 1:
        return {}
    rows, threads = _widened(rows, forms[0]), settings.threads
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
    for form in forms:
        values = core.reduce_strata(many, Scaling(None, form), strata, threads)  # None on overflow
        if dtype is np.float32:
            peaks = np.array([]) if values is None else np.abs(values).max(axis=0)
            if values is None or (peaks[peaks > 0] < _LEAST_IN_FLOAT32).any():
                return _reductions(rows, forms, settings, np.float64)
        if values is None:
            raise ValueError("The sums of squares of X overflow. Rescale X or sample_weight.")
        parts = [replace(few, values=values), rows[np.flatnonzero(~chosen)]]
        reductions[form] = parts[0] if pays.all() else Samples.joined(parts, threads)
    return reductions


def _reduction_pays(rows: Samples, strata: np.ndarray) -> np.ndarray:
    """Whether each stratum is cheaper to solve, or much smaller to keep, once reduced."""
    sizes, width, n_classes = np.diff(strata), float(rows.values.shape[1]), rows.labels[-1] + 1
    entries = sizes * width
    if sparse.issparse(rows.values) and rows.present.all():  # guessed views are dense
        stored = np.diff(rows.values.indptr)
        stored = stored if rows.picks is None else stored[rows.picks]
        entries = 2.0 * np.add.reduceat(stored, strata[:-1])  # each has a value and an index
    # In multiply-adds: a reduction costs about d³, and a dozen iterations read each entry twice.
    saved = entries - (width + 1) * width
    faster = (saved * (24 * n_classes + 100) > width**3) & (sizes > 1.5 * width)
    has_scatter = np.minimum.reduceat(rows.weights, strata[:-1]) == 0
    return (sizes > width + 1) & (has_scatter | faster | (saved > 3 * width**2))
