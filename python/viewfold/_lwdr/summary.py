"""All that LWDR keeps of its training rows. Summaries of batches merge into that of the whole.

In-memory, streamed and distributed fits differ only in where their batches come from.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from viewfold._input import Table
from viewfold._lwdr.labelled import Labelled
from viewfold._lwdr.reduction import reduced
from viewfold._lwdr.sample import bounded_sample, joined_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.targets import Targets, joined_classes
from viewfold._native import core
from viewfold._samples import read_samples
from viewfold._scaling import WIDE, Form, row_form
from viewfold._views import Views

_BLOCK_BYTES = 2**28


@dataclass(frozen=True)
class Summary:
    """Training rows, reduced where that pays, in memory that the user cannot change."""

    classes: np.ndarray
    # A reduction must know beforehand which views get rows of unit length. The entries are one
    # object for as long as nothing is reduced.
    forms: dict[Form, Labelled]
    sample: Labelled
    levels: np.ndarray  # of each column: its value if constant, else 0, and NaN if never seen
    n_rows: int
    reducible: bool
    single_precision: bool  # whether all input was float32

    @classmethod
    def of(
        cls,
        rows: Labelled,
        classes: np.ndarray,
        settings: Settings,
        threads: int,
        dtype: type = np.float64,
    ) -> Self:
        """Summarise one batch in the forms that `settings` may need, with products in `dtype`."""
        wanted = _forms_needed(settings, rows.bounds)
        reducible = not settings.kernels
        forms = {
            form: reduced(rows, form, threads, dtype) if reducible else rows for form in wanted
        }
        if forms[wanted[0]] is rows:
            own = rows.copy(threads)
            forms, sample = dict.fromkeys(wanted, own), bounded_sample(own)
        else:
            sample = bounded_sample(rows).copy(threads)
        levels = core.constant_levels(rows.unweighted())
        single = rows.values.dtype == np.float32
        return cls(classes, forms, sample, levels, len(rows), reducible, single)

    @classmethod
    def unreduced(cls, rows: Labelled, classes: np.ndarray) -> Self:
        """A summary for passing use, which shares the memory of `rows`."""
        levels = core.constant_levels(rows.unweighted())
        forms = {row_form(name, rows.bounds): rows for name in ("standard", "cosine", "pareto")}
        return cls(classes, forms, bounded_sample(rows), levels, len(rows), False, False)

    @classmethod
    def merged(cls, parts: Sequence[Self], threads: int) -> Self:
        """The summary of all the rows of `parts`, in the forms that all of them have."""
        if len(parts) == 1:
            return parts[0]
        classes, levels = parts[0].classes, parts[0].levels
        for part in parts[1:]:
            classes = joined_classes(classes, part.classes)
            agree = np.isnan(part.levels) | (levels == part.levels)
            levels = np.where(np.isnan(levels), part.levels, np.where(agree, levels, 0))
        parts = [part.with_classes(classes) for part in parts]
        reducible = all(part.reducible for part in parts)

        forms: dict[Form, Labelled] = {}
        unreduced = None
        for form in (form for form in parts[0].forms if all(form in part.forms for part in parts)):
            rows = unreduced or Labelled.joined([part.forms[form] for part in parts], threads)
            forms[form] = reduced(rows, form, threads) if reducible else rows
            if forms[form] is rows and rows.weights.all():
                unreduced = rows
        if unreduced:
            sample = bounded_sample(unreduced)
        else:
            sample = joined_sample((part.sample for part in parts), threads)
        n_rows = sum(part.n_rows for part in parts)
        single = all(part.single_precision for part in parts)
        return cls(classes, forms, sample, levels, n_rows, reducible, single)

    def with_classes(self, classes: np.ndarray) -> Self:
        """The same rows, labelled by their positions in a larger set of classes."""
        if len(classes) == len(self.classes):
            return replace(self, classes=classes)
        position = classes.searchsorted(self.classes)
        return replace(
            self.mapped(lambda rows: replace(rows, labels=position[rows.labels])), classes=classes
        )

    def mapped(self, change: Callable[[Labelled], Labelled]) -> Self:
        """Apply `change` to each set of rows. Those that were one object remain so."""
        changed = {id(rows): rows for rows in (*self.forms.values(), self.sample)}
        changed = {key: change(rows) for key, rows in changed.items()}
        forms = {form: changed[id(rows)] for form, rows in self.forms.items()}
        return replace(self, forms=forms, sample=changed[id(self.sample)])

    def serves(self, settings: Settings) -> bool:
        """Whether the rows can be fitted with these settings: a reduction cannot be undone."""
        wanted = _forms_needed(settings, self.any_rows.bounds)
        return not self.is_reduced or (
            not settings.kernels and all(form in self.forms for form in wanted)
        )

    def for_settings(self, settings: Settings) -> Self:
        """The same rows, ready for settings other than those they were summarised for."""
        if not self.serves(settings):
            raise ValueError(
                "The rows seen so far were reduced for another scaling or kernel, and cannot be "
                "brought to these. Restore those parameters, or start again with fit."
            )
        if self.is_reduced:
            return self
        forms = dict.fromkeys(_forms_needed(settings, self.any_rows.bounds), self.any_rows)
        return replace(self, forms=forms, reducible=not settings.kernels)

    @property
    def any_rows(self) -> Labelled:
        return next(iter(self.forms.values()))

    @property
    def is_reduced(self) -> bool:
        return not self.any_rows.weights.all()

    @property
    def class_totals(self) -> np.ndarray:
        return np.bincount(self.any_rows.labels, self.any_rows.weights, len(self.classes))


def _forms_needed(settings: Settings, bounds: np.ndarray) -> list[Form]:
    if settings.scaling != "auto":
        return [row_form(settings.scaling, bounds)]
    # Without a wide view, "auto" is "standard".
    wide = (bounds[1:] - bounds[:-1]).max() >= WIDE
    names = ("standard", "pareto", "cosine") if wide else ("standard",)
    return list(dict.fromkeys(row_form(name, bounds) for name in names))


def read_batches(table: Table, views: Views, targets: Targets, threads: int) -> Iterator[Labelled]:
    """Convert and check the table a block at a time, so that no copy of it is ever whole."""
    # A block has enough rows for a reduction to shrink it.
    step = max(block_rows(table), 8 * len(targets.classes) * (views.width + 1))
    for first in range(0, table.shape[0], step):
        span = slice(first, first + step)
        block = table if step >= table.shape[0] else table[span]
        samples = read_samples(
            block, views, threads, allow_missing=True, with_keys=True, first_row=first
        )
        yield Labelled.of(samples, views.bounds, targets.labels[span], targets.weights[span])


def block_rows(table: Table, numbers_out: int = 16) -> int:
    """How many rows take a fixed amount of memory, with `numbers_out` more numbers for each."""
    n_rows, width = table.shape
    numbers_in = 2 * table.nnz / n_rows if sparse.issparse(table) else width
    return max(int(_BLOCK_BYTES / 8 / (numbers_in + numbers_out)), 1)
