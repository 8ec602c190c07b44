"""Single cells that are blank or gross: finding them in training rows, and filling them in any."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._runtime.native import core

# A gross cell is ten ranges of the sound ones away from them. The fence stands halfway.
_FENCE = 5


@dataclass(frozen=True)
class Repair:
    """Gives a cell its column's `fill` if it is blank, or beyond the fences of one of `columns`."""

    fill: np.ndarray
    columns: np.ndarray
    fences: np.ndarray  # (2, len(columns))

    def without_gross(self, values: Any) -> Any:
        """The values with the cells beyond the fences filled. Infinity is left as an error."""
        if not len(self.columns):
            return values
        cells = _dense_columns(values, self.columns)
        is_gross = ((cells < self.fences[0]) | (cells > self.fences[1])) & np.isfinite(cells)
        rows, places = np.nonzero(is_gross)
        return self.filled(values, rows, self.columns[places])

    def filled(self, values: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
        """The values with these cells filled. The ones given are not changed."""
        if not len(rows):
            return values
        fills = self.fill[columns].astype(values.dtype)
        if not sparse.issparse(values):
            values = values.copy()
            values[rows, columns] = fills
            return values
        old, width = values.tocoo(), np.int64(values.shape[1])
        kept = ~np.isin(old.row * width + old.col, rows * width + columns)
        places = np.r_[old.row[kept], rows], np.r_[old.col[kept], columns]
        return sparse.csr_array((np.r_[old.data[kept], fills], places), values.shape)


@dataclass(frozen=True)
class Cells:
    """For each column, its sound cells and how many others were gross. Those of batches merge."""

    count: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_gross: np.ndarray

    @classmethod
    def of(cls, rows: Any, finds_gross: bool, threads: int) -> Self:
        """Survey labelled `Samples`, whose values need not have been checked."""
        found = core.survey_cells(rows, threads)
        count, mean, low, high = found.count, found.mean, found.low, found.high
        n_gross = np.zeros(len(mean), np.int64)
        columns = np.flatnonzero((found.sound_low > low) | (found.sound_high < high))
        if finds_gross and len(columns):
            cells = _dense_columns(rows.values, columns)[... if rows.picks is None else rows.picks]
            if rows.present is not None:
                views = rows.bounds.searchsorted(columns, "right") - 1
                cells = np.where(rows.present[:, views], cells, np.nan)
            is_gross = (cells < found.sound_low[columns]) | (cells > found.sound_high[columns])
            is_sound = ~(is_gross | np.isnan(cells))
            # Cells that hold half of a class are what marks that class.
            members = sparse.eye_array(rows.labels.max() + 1, format="csc")[:, rows.labels]
            gross, sound = members @ is_gross, members @ is_sound
            is_wrong = ~((gross > 0) & (gross >= sound)).any(axis=0)
            columns = columns[is_wrong]
            n_gross[columns], count[columns] = gross.sum(0)[is_wrong], sound.sum(0)[is_wrong]
            mean[columns] = cells.mean(axis=0, dtype=float, where=is_sound)[is_wrong]
            low[columns], high[columns] = found.sound_low[columns], found.sound_high[columns]
        # An infinite cell is refused later, when the rows are checked.
        return cls(count, np.where(np.isfinite(mean), mean, 0), low, high, n_gross)

    def merged(self, other: "Cells") -> "Cells":
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        return Cells(
            count,
            (1 - share) * self.mean + share * other.mean,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.n_gross + other.n_gross,
        )

    @property
    def repair(self) -> Repair:
        columns = np.flatnonzero(self.n_gross)
        low, high = self.low[columns], self.high[columns]
        reach = _FENCE * (high - low)
        return Repair(self.mean, columns, np.array([low - reach, high + reach]))


def _dense_columns(values: Any, columns: np.ndarray) -> np.ndarray:
    return values[:, columns].toarray() if sparse.issparse(values) else values[:, columns]
