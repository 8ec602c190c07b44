"""Per-view scalings, learned from training rows and applied by the core as it reads."""

from dataclasses import dataclass

import numpy as np

from viewfold._native import core
from viewfold._samples import Rows

# The power of its standard deviation that each scaling divides a column by.
_POWERS = {"standard": 1.0, "cosine": 0.0, "pareto": 0.5}

# A column that varies by less than this share of its mean holds nothing but rounding error.
_ROUNDING = 16 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Scaling:
    """What a scaling does to each column, after any change to the lengths of the rows."""

    name: str | None
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None

    def applied_to(self, rows: Rows) -> Rows:
        return Rows(*rows[:5], self.centre, self.scale)


def has_unit_rows(name: str | None) -> bool:
    """Whether a scaling starts by bringing each view of each row to unit length."""
    return name in ("cosine", "pareto")


def inverse_lengths(squared_lengths: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The gain that brings each view of each row to unit length.

    A zero row keeps a gain of one. So does a view of one column, which has no direction to keep.
    """
    usable = (squared_lengths > 0) & (bounds[1:] - bounds[:-1] > 1)
    return 1 / np.sqrt(np.where(usable, squared_lengths, 1))


def fit_scaling(name: str | None, rows: Rows, threads: int) -> Scaling:
    """The scaling of these rows. Under `has_unit_rows`, their gain must be `inverse_lengths`."""
    return scaling_from(name, core.column_moments(rows, threads), rows.bounds)


def scaling_from(
    name: str | None,
    moments: tuple[np.ndarray, np.ndarray],
    bounds: np.ndarray,
    constant: np.ndarray | None = None,
) -> Scaling:
    """Centre the columns and, unless `name` is None, give each view a mean squared length of one.

    Constant columns get a scale of zero. `constant` marks those that were so before the rows were
    brought to unit length.
    """
    centre, variance = moments
    varies = variance > np.square(_ROUNDING * centre)
    if constant is not None:
        varies &= ~constant
    if name is None:
        return Scaling(name, centre, varies.astype(np.float64))
    scale = varies / np.sqrt(np.where(varies, variance, 1)) ** _POWERS[name]
    spread = np.add.reduceat(variance * scale * scale, bounds[:-1])
    scale /= np.sqrt(np.where(spread > 0, spread, 1)).repeat(bounds[1:] - bounds[:-1])
    return Scaling(name, centre, scale)
