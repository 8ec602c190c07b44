"""Single cells that are blank or gross: finding them in training rows, and filling them in any."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from viewfold._runtime.native import core

# A gross cell is ten ranges of the sound ones away from them. The fence stands halfway.
_FENCE = 5
# Far cells are kept if this share of them is in classes that they mark, and this chance is too low.
_MARKING_SHARE, _LEAST_CHANCE = 0.75, 1e-4


@dataclass(frozen=True)
class Repair:
    """Gives a cell its column's `fill` if it is blank, or beyond the fences of one of `columns`."""

    fill: np.ndarray
    columns: np.ndarray
    fences: np.ndarray  # (2, len(columns))

    @classmethod
    def of_blanks(cls, fill: np.ndarray) -> Self:
        """With no fences."""
        return cls(fill, np.empty(0, int), np.empty((2, 0)))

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
    def of(cls, rows: Any, among: Any, threads: int) -> Self:
        """Survey labelled `Samples`, whose values need not have been checked.

        Gross cells are judged `among` these or more rows. With None, there are none.
        """
        found = core.survey_cells(rows, threads)
        count, mean, low, high = found.count, found.mean, found.low, found.high
        n_gross = np.zeros(len(mean), np.int64)
        if among is not None:
            judged = found if among is rows else core.survey_cells(among, threads)
            if len(columns := _columns_with_gross_cells(among, judged)):
                low[columns], high[columns] = judged.sound_low[columns], judged.sound_high[columns]
                cells = _cells(rows, columns)
                is_sound = (cells >= low[columns]) & (cells <= high[columns])
                n_gross[columns] = count[columns] - is_sound.sum(axis=0)
                count -= n_gross
                mean[columns] = cells.sum(0, float, where=is_sound) / np.maximum(count[columns], 1)
        # An infinite cell is refused later, when the rows are checked.
        return cls(count, np.where(np.isfinite(mean), mean, 0), low, high, n_gross)

    def merged(self, other: Cells) -> Cells:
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


def _columns_with_gross_cells(rows: Any, found: core.CellSurvey) -> np.ndarray:
    """Those with far cells, unless the cells mark classes.

    They mark a class if they hold half of it. They do too if chance cannot have put so many in it,
    and they are measurements, which differ, and not one code.
    """
    columns = np.flatnonzero((found.sound_low > found.low) | (found.sound_high < found.high))
    if not len(columns):
        return columns
    cells = _cells(rows, columns)
    is_far = (cells < found.sound_low[columns]) | (cells > found.sound_high[columns])
    members = sparse.eye_array(rows.labels.max() + 1, format="csc")[:, rows.labels]
    far, sizes, n_far = members @ is_far, members @ ~np.isnan(cells), is_far.sum(axis=0)
    steps = np.diff(np.sort(np.where(is_far, cells, np.nan), axis=0), axis=0)
    n_values = 1 + (steps > 0).sum(axis=0)
    chances = bdtrc(far - 1, n_far, sizes / sizes.sum(axis=0))
    is_marked = (2 * far >= sizes) | ((chances < _LEAST_CHANCE) & (2 * n_values > n_far))
    return columns[(far * is_marked).sum(axis=0) < _MARKING_SHARE * n_far]


def _cells(rows: Any, columns: np.ndarray) -> np.ndarray:
    """With NaN where a row lacks the view."""
    cells = _dense_columns(rows.values, columns)[... if rows.picks is None else rows.picks]
    if rows.present is None:
        return cells
    return np.where(rows.present[:, rows.bounds.searchsorted(columns, "right") - 1], cells, np.nan)


def _dense_columns(values: Any, columns: np.ndarray) -> np.ndarray:
    return values[:, columns].toarray() if sparse.issparse(values) else values[:, columns]
