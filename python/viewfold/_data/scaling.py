"""Per-view scalings, learned from training rows and applied by the core as it reads."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._data.samples import Samples
from viewfold._runtime.native import core

# Unit length removes one direction, which a view of fewer columns than this cannot spare.
WIDE = 10

# The named scalings. Each is: whether rows get unit length; the power of its standard deviation
# that then divides each column; and the fewest columns for that. Narrower views are "standard".
RECIPES = {
    "standard": (False, 1.0, 1),
    "cosine": (True, 0.0, 2),  # one column has no direction to keep
    "pareto": (True, 0.5, WIDE),
}
SCALINGS = ("auto", *RECIPES, None)
# One name for all views, or one for each if they differ.
Name = str | tuple[str, ...] | None

# A column that varies by less than this share of its mean holds nothing but rounding error.
# In float64 that is the error of our own sums, and in float32 that of the values as given.
ROUNDING = {np.float64: 16 * np.finfo(np.float64).eps, np.float32: 2 * np.finfo(np.float32).eps}


@dataclass(frozen=True)
class Scaling:
    """Gives rows unit length in some views, and then centres and scales the columns."""

    name: Name
    unit_rows: tuple[bool, ...]  # for each view, whether its rows get unit length
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None

    @classmethod
    def named(cls, name: Name, bounds: np.ndarray) -> Self:
        """The part of a recipe that needs no data. None changes nothing."""
        unit, _, fewest = _recipe(name := shortest_name(name))
        return cls(name, tuple((unit & (bounds[1:] - bounds[:-1] >= fewest)).tolist()))

    @property
    def names(self) -> tuple[Any, ...]:
        return self.name if isinstance(self.name, tuple) else (self.name,) * len(self.unit_rows)

    def of_views(self, views: Any, bounds: np.ndarray) -> Scaling:
        """For the table that `Samples.of_views` makes."""
        centre, scale = (
            None
            if each is None
            else np.concatenate([each[bounds[k] : bounds[k + 1]] for k in views])
            for each in (self.centre, self.scale)
        )
        name = shortest_name(tuple(self.names[k] for k in views))
        return Scaling(name, tuple(self.unit_rows[k] for k in views), centre, scale)

    def fitted(
        self, moments: core.Moments, given: Samples, constant: Any = False, emphasis: Any = None
    ) -> Self:
        """Centre the columns. A recipe also gives each view a mean squared length of one.

        Columns that are constant, in the precision of the `given` rows, get a scale of zero.
        `constant` marks those that were so before the rows were brought to unit length. A recipe
        multiplies the columns by any `emphasis`.
        """
        centre, variance, bounds = moments.mean, moments.variance, given.bounds
        rounding = ROUNDING[given.values.dtype.type] * centre
        varies = (variance > np.square(rounding)) & np.logical_not(constant)
        if self.name is None:
            return replace(self, centre=centre, scale=varies.astype(np.float64))
        widths, (_, power, fewest) = bounds[1:] - bounds[:-1], _recipe(self.name)
        powers = np.where(widths < fewest, 1.0, power)
        # NumPy is much faster at one common power.
        powers = powers[0] if (powers == powers[0]).all() else powers.repeat(widths)
        scale = varies / np.sqrt(np.where(varies, variance, 1)) ** powers
        if emphasis is not None:
            scale *= emphasis
        spread = np.add.reduceat(variance * scale * scale, bounds[:-1])
        scale /= np.sqrt(np.where(spread > 0, spread, 1)).repeat(widths)
        return replace(self, centre=centre, scale=scale)

    def varying(self, bounds: np.ndarray) -> np.ndarray:
        """How many columns of each view are not known to be constant."""
        if self.scale is None:
            return np.diff(bounds)
        return np.add.reduceat(self.scale != 0, bounds[:-1], dtype=int)

    @property
    def divides_by_deviation(self) -> bool:
        return self.name is not None and bool(np.all(_recipe(self.name)[1]))

    def apply(self, samples: Samples, as_sparse: bool, threads: int) -> Any:
        """The scaled rows. Dense values that are a passing copy already are overwritten."""
        if samples.is_copy and not (as_sparse or sparse.issparse(samples.values)):
            return core.scale_in_place(samples, self, threads)
        if not as_sparse:
            return core.densify(samples, self, threads)
        parts = core.sparsify(samples, self, threads)
        shape = (len(samples), samples.values.shape[1])
        return sparse.csr_array((parts.data, parts.indices, parts.indptr), shape)


def signed_roots(samples: Samples, threads: int) -> Any:
    """Square roots that keep their signs, since new samples may have negative values."""
    values = (samples if samples.picks is None else samples.copy(threads)).values
    if not sparse.issparse(values):
        return core.signed_roots(values, threads)
    roots = core.signed_roots(values.data, threads)
    return sparse.csr_array((roots, values.indices, values.indptr), values.shape)


def shortest_name(name: Any) -> Name:
    """One name in place of a tuple that only repeats it."""
    return name[0] if isinstance(name, tuple) and len(set(name)) == 1 else name


def _recipe(name: Name) -> tuple[Any, ...]:
    """The entry of RECIPES, whose parts are arrays over the views if each has its own name."""
    if isinstance(name, tuple):
        return tuple(map(np.array, zip(*(RECIPES[each] for each in name), strict=True)))
    return RECIPES[name or "standard"]
