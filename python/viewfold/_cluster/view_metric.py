"""The scalings that one view can have for clustering: how each is learned, applied and undone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from viewfold._data.samples import SPARSE_SHARE, Samples, sparse_values
from viewfold._data.scaling import ROUNDING, Scaling, signed_roots
from viewfold._runtime.native import core

# Whitening evens out the directions that hold more than this share of the variance.
WHITENING_RIDGE = 0.01
# It keeps this many directions, or two for each cluster, and finds them on this many rows for each.
_DIRECTIONS, _ROWS_A_DIRECTION = 64, 32


class Recipe(NamedTuple):
    """The steps of a scaling, in their order."""

    root: bool = False  # of every value
    columns: str | None = None  # what then scales the columns
    unit: bool = False  # whether rows then get unit length
    whitens: bool = False  # and gives them unit length afterwards


RECIPES = {
    None: Recipe(),
    "standard": Recipe(columns="standard"),
    "pareto": Recipe(columns="pareto"),
    "range": Recipe(columns="range"),
    "cosine": Recipe(unit=True),
    "hellinger": Recipe(root=True, unit=True),
    "tf-idf": Recipe(root=True, columns="idf", unit=True),
    "whitened range": Recipe(columns="range", whitens=True),
    "whitened cosine": Recipe(unit=True, whitens=True),
    "whitened hellinger": Recipe(root=True, unit=True, whitens=True),
}


@dataclass(frozen=True)
class View:
    """The training samples in one view. Nothing here depends on how they are stored."""

    samples: Samples
    threads: int

    @property
    def width(self) -> int:
        return int(self.samples.bounds[-1])

    @property
    def entries(self) -> np.ndarray:
        values = self.samples.values
        return values.data if sparse.issparse(values) else values

    @cached_property
    def n_non_zeros(self) -> int:
        return int(np.count_nonzero(self.entries != 0))

    @property
    def is_mostly_zero(self) -> bool:
        """Such a view is never centred, which would fill it in."""
        return self.n_non_zeros < SPARSE_SHARE * self.width * len(self.samples)

    @cached_property
    def survey(self) -> core.CellSurvey:
        return core.survey_cells(self.samples, self.threads, finds_gross=False)

    def columns(self, recipe: Recipe) -> Scaling:
        """The recipe's centre and scale of each column."""
        samples, scaling = self.samples, Scaling(None, (False,))
        if recipe.columns in ("standard", "pareto"):
            scaling = Scaling.named(recipe.columns, samples.bounds)
            scaling = scaling.fitted(core.column_moments(samples, scaling, self.threads), samples)
        elif recipe.columns == "centred":
            scaling = scaling.fitted(core.column_moments(samples, None, self.threads), samples)
        elif recipe.columns == "range":
            centre, ranges = self.survey.mean, self.survey.high - self.survey.low
            varies = ranges > ROUNDING[samples.values.dtype.type] * np.abs(centre)
            scaling = replace(scaling, centre=centre, scale=varies / np.where(varies, ranges, 1))
        elif recipe.columns == "idf":
            rows_having = (samples.values != 0).sum(axis=0)
            scaling = replace(scaling, scale=1 + np.log((1 + len(samples)) / (1 + rows_having)))
        elif recipe.unit and self.width == 1:  # one column has no direction to keep
            scaling = replace(
                scaling, scale=np.array([samples.squared_lengths.mean() or 1]) ** -0.5
            )
        return replace(scaling, centre=None) if self.is_mostly_zero else scaling


@dataclass(frozen=True)
class ViewMetric:
    """A recipe as it was learned. `scale` keeps the columns, and `whiten` then mixes them."""

    root: bool
    columns: Scaling
    unit: bool
    gain: float = 1.0  # multiplies the result, to weigh the view against others
    length_before: float = 1.0  # what `columns` divides a typical row by
    length_after: float = 1.0  # and what the step for `unit` does
    whitening: np.ndarray | None = None
    centre: np.ndarray | None = None  # of the scaled rows, if they are whitened

    @classmethod
    def of(cls, view: View, recipe: Recipe) -> Self:
        """Without its whitening, its gain and its typical lengths."""
        return cls(recipe.root, view.columns(recipe), recipe.unit and view.width > 1)

    def of_columns(self, picks: np.ndarray) -> Self:
        centre, scale = (
            x if x is None else x[picks] for x in (self.columns.centre, self.columns.scale)
        )
        return replace(self, columns=replace(self.columns, centre=centre, scale=scale))

    def scale(self, samples: Samples, as_sparse: bool, threads: int) -> tuple[Any, np.ndarray]:
        """The scaled rows in memory of their own, and their squared lengths before `unit`."""
        if self.root:
            samples = measured(signed_roots(samples, threads), threads)
        if self.columns.scale is not None:
            samples = measured(self.columns.apply(samples, as_sparse, threads), threads)
        gains = None if self.gain == 1 else np.full(samples.bounds[-1], self.gain)
        last = Scaling(None, (self.unit,), scale=gains)
        return last.apply(samples, as_sparse, threads), samples.squared_lengths

    def whiten(self, scaled: Any, threads: int) -> Any:
        if self.whitening is None:
            return scaled
        centring = Scaling(None, (False,), self.centre)
        rows = Samples(scaled, np.array([0, scaled.shape[1]]))
        scores = core.project(rows, centring, self.whitening, threads)
        return unit_rows(scores, threads)

    def with_whitening(self, scaled: Any, n_clusters: int, threads: int) -> Self:
        """Learn it from the scaled training rows. Rows that are all alike are left as they are."""
        (n, width), rank = scaled.shape, max(_DIRECTIONS, 2 * n_clusters)
        picks = np.random.default_rng(0).permutation(n)[: _ROWS_A_DIRECTION * rank]
        rows = Samples(scaled, np.array([0, width]), picks)
        moments = core.column_moments(rows, None, threads)
        if not (spread := np.sqrt(moments.variance.sum())):
            return self
        centring = Scaling(None, (False,), moments.mean, np.full(width, 1 / spread))
        if width <= min(rank, n):
            guess = np.eye(width)
        else:
            guess = core.densify(rows[np.arange(min(rank, n))], centring, threads).T
        found = core.whitening(rows, centring, guess, WHITENING_RIDGE * len(picks), threads)
        return replace(self, whitening=found / found.dtype.type(spread), centre=moments.mean)

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        """Undo `scale`. A row's own length is lost, so it gets the typical one."""
        centre, scale = self.columns.centre, self.columns.scale
        values = scaled * (self.length_after / self.gain)
        if scale is not None:
            values /= np.where(scale > 0, scale, np.inf)
        values = (values if centre is None else values + centre) * self.length_before
        return values * np.abs(values) if self.root else values


def measured(values: Any, threads: int) -> Samples:
    """A passing matrix as samples of one view."""
    squares = core.scan_rows(values, False, threads).squared_lengths
    return Samples(values, np.array([0, values.shape[1]]), squared_lengths=squares, is_copy=True)


def unit_rows(values: Any, threads: int) -> Any:
    """For a passing matrix, which may be overwritten."""
    return Scaling(None, (True,)).apply(measured(values, threads), sparse.issparse(values), threads)


def side_by_side(blocks: list[Any]) -> Any:
    """In the form that the core reads. A single dense block is not copied."""
    if not any(map(sparse.issparse, blocks)):
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
    blocks = [sparse.csr_array(block) for block in blocks]
    return sparse_values(blocks[0] if len(blocks) == 1 else sparse.hstack(blocks), blocks[0].dtype)
