"""Reads a training table a block at a time, so that no copy of it is whole."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from viewfold._classify.settings import Settings
from viewfold._classify.subsample import with_odds
from viewfold._data.cells import Cells
from viewfold._data.samples import Samples, check_values, core_values, sorting_order, views_present
from viewfold._data.tables import Table

# The memory that one block of rows may take, which bounds the copies made of a large table.
_BLOCK_BYTES = 2**28
# A batch of this many rows shows by itself which of its cells are gross.
_STANDS_ALONE = 1000
_STREAM_REMEDY = (
    "Only fit can fill single values, since it sees all rows first. Use fit, or impute them in "
    "each batch, and leave the views that are missing as they are."
)


class Batches:
    """The checked and repaired rows of a table, by class within a batch. Weightless rows go.

    A table of one block is read once. A larger one is read again for each loop over it.
    """

    def __init__(
        self, given: Samples, settings: Settings, is_whole: bool = True, earlier: Any = None
    ) -> None:
        """Unless the table `is_whole`, its means are not those of all rows, and fill no blank.

        The `Summary` of `earlier` rows helps to judge which cells are gross, and to fill them.
        """
        self._given, self._settings = given, settings
        self._is_whole, self._earlier = is_whole, earlier
        table, self.n_rows = given.values, int(np.count_nonzero(given.weights))
        # A block has enough rows for a reduction to shrink it.
        self._step = max(block_rows(table), 8 * len(given.classes) * (table.shape[1] + 1))
        if settings.kernels:  # it keeps all rows anyway
            self._step = len(given)
        blocks = list(self._blocks()) if self._step >= len(given) else []
        self.cells = reduce(Cells.merged, (self._survey(*b) for b in blocks or self._blocks()))
        self._repair = (earlier.cells.merged(self.cells) if earlier else self.cells).repair
        self._held = [self._read(*block) for block in blocks]

    def __iter__(self) -> Iterator[Samples]:
        return iter(self._held or (self._read(*block) for block in self._blocks()))

    def _blocks(self) -> Iterator[tuple[slice, Any]]:
        table, step, settings = self._given.values, self._step, self._settings
        for first in range(0, table.shape[0], step):
            span = slice(first, first + step)
            block = table if step >= table.shape[0] else table[span]
            yield span, core_values(block, settings.views, settings.threads)

    def _survey(self, span: slice, values: Any) -> Cells:
        views, threads, weights = self._settings.views, self._settings.threads, self._given.weights
        rows = Samples(values, views.bounds, labels=self._given.labels[span])
        if sparse.issparse(values) and np.isnan(values.data).any():  # a missing view has no zeros
            rows.present = views_present(values, views, threads)
        rows = rows if weights[span].all() else rows[np.flatnonzero(weights[span])]
        among = None if self._settings.scaling is None else self._among(rows)
        return Cells.of(rows, among, threads)

    def _among(self, rows: Samples) -> Samples:
        """A small batch is joined by the stored rows of earlier ones."""
        if self._earlier is None or not 0 < len(rows) < _STANDS_ALONE:
            return rows
        rows = replace(rows, classes=self._given.classes)
        if rows.present is None:
            rows.present = np.ones((len(rows), len(self._settings.views)), bool)
        return Samples.joined([rows, self._earlier.rows], self._settings.threads)

    def _read(self, span: slice, values: Any) -> Samples:
        given, repair = self._given, self._repair
        rows = check_values(
            repair.without_gross(values),
            self._settings.views,
            self._settings.threads,
            repair if self._is_whole else None,
            with_keys=True,
            first_row=span.start,
            blank_remedy=_STREAM_REMEDY,
        )
        labels, weights = given.labels[span], given.weights[span]
        order = sorting_order(labels)
        rows = with_odds(replace(rows, labels=labels, weights=weights, classes=given.classes))
        return rows[order if weights.all() else order[weights[order] > 0]]


def block_rows(table: Table, numbers_out: int = 16) -> int:
    """How many rows take a fixed amount of memory, with `numbers_out` more numbers for each."""
    n_rows, width = table.shape
    numbers_in = 2 * table.nnz / n_rows if sparse.issparse(table) else width
    return max(int(_BLOCK_BYTES / 8 / (numbers_in + numbers_out)), 1)
