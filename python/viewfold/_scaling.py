"""Per-view scalings, learned from training rows and applied by the core as it reads."""

from dataclasses import dataclass

import numpy as np

from viewfold._native import core
from viewfold._samples import Rows

# For each view, whether its rows have unit length.
Form = tuple[bool, ...]

# Unit length removes one direction, which a view of fewer columns than this cannot spare.
WIDE = 10

# The power of its standard deviation that each scaling divides by, in narrow and wide views.
_POWERS = {"standard": (1.0, 1.0), "cosine": (0.0, 0.0), "pareto": (1.0, 0.5)}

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


def row_form(name: str | None, bounds: np.ndarray) -> Form:
    """The views whose rows a scaling brings to unit length. One column has no direction to keep."""
    least = {"cosine": 2, "pareto": WIDE}.get(name or "", np.inf)
    return tuple((bounds[1:] - bounds[:-1] >= least).tolist())


def inverse_lengths(squared_lengths: np.ndarray, form: Form) -> np.ndarray:
    """The gain that brings each row to that form. A zero row keeps a gain of one."""
    return 1 / np.sqrt(np.where((squared_lengths > 0) & form, squared_lengths, 1))


def fit_scaling(name: str | None, rows: Rows, threads: int) -> Scaling:
    """The scaling of these rows. Their gain must have brought them to its `row_form`."""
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
    widths, (narrow, wide) = bounds[1:] - bounds[:-1], _POWERS[name]
    deviation = np.sqrt(np.where(varies, variance, 1))
    scale = varies / np.where((widths < WIDE).repeat(widths), deviation**narrow, deviation**wide)
    spread = np.add.reduceat(variance * scale * scale, bounds[:-1])
    scale /= np.sqrt(np.where(spread > 0, spread, 1)).repeat(widths)
    return Scaling(name, centre, scale)
