"""Brings samples to where distances and inner products are measured, by rules that use no labels.

Every rule looks at values and never at storage, so sparse and dense input give the same matrix.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from viewfold._cluster.settings import ConceptSettings
from viewfold._data.samples import SPARSE_SHARE, Samples, read_samples
from viewfold._data.scaling import RECIPES, Scaling
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._runtime.native import core

# With fewer columns, a row's length is part of the clusters' shape, and "auto" keeps it.
_FEWEST_FOR_UNIT_LENGTH = 32
# Wide rows that spread over no more directions than this are as good as narrow, and keep it too.
_FEW_DIRECTIONS = 4
# Evenly spaced rows, which are enough to count those directions.
_ROWS_FOR_DIRECTIONS = 64


@dataclass(frozen=True)
class Metric:
    """Applies a scaling to the `columns`, and then gives rows unit length in the `unit_views`.

    If any view gets unit length there, so does the joined row.
    """

    bounds: np.ndarray
    is_sparse: bool
    columns: Scaling
    unit_views: np.ndarray
    lengths_before: np.ndarray  # by view, what `columns` divides a typical row by
    lengths_after: np.ndarray  # and what the step for the `unit_views` does

    def apply(self, samples: Samples, threads: int) -> tuple[Any, np.ndarray]:
        """The scaled samples, in memory of their own, and the squares of their last divisors."""
        if self.columns.scale is not None:
            samples = _scaled(samples, self.columns, self.is_sparse, threads)
        squares = samples.squared_lengths
        divisors = np.where((squares > 0) & self.unit_views, squares, 1)
        if self.unit_views.any() and len(self.unit_views) > 1:
            joined = (squares / divisors).sum(axis=1, keepdims=True)
            divisors *= np.where(joined > 0, joined, 1)
        dividing = Scaling(None, (bool(self.unit_views.any()),) * len(self.unit_views))
        samples = replace(samples, squared_lengths=divisors)
        return dividing.apply(samples, self.is_sparse, threads), divisors

    def invert(self, values: np.ndarray) -> np.ndarray:
        """Undo the scaling. A row's own length is lost, so it gets the typical one."""
        centre, scale, widths = self.columns.centre, self.columns.scale, np.diff(self.bounds)
        values = values * self.lengths_after.repeat(widths)
        if scale is not None:
            values /= np.where(scale > 0, scale, np.inf)
        return (values if centre is None else values + centre) * self.lengths_before.repeat(widths)


def fit_metric(table: Table, settings: ConceptSettings) -> tuple[Metric, Any]:
    """Learn the metric from a table whose values have not been read, and apply it to that table."""
    name, views, threads = settings.scaling, settings.views, settings.threads
    samples, widths = read_samples(table, views, threads), views.widths
    columns, unit_views = Scaling.named(None, views.bounds), np.zeros(len(views), bool)
    if settings.kernel.function == "precomputed":
        name, filled = None, widths
    else:
        filled = _count_non_zeros(samples.values, views) / len(samples)
    # A view that is mostly zero is never centred, which would fill it in.
    mostly_zero = filled < SPARSE_SHARE * widths
    is_sparse = bool(filled.sum() < SPARSE_SHARE * views.width)
    if is_sparse != sparse.issparse(samples.values):
        # The lengths are summed again, so that not even their rounding depends on the storage.
        samples = _scaled(samples, columns, is_sparse, threads)

    is_wide = widths >= _FEWEST_FOR_UNIT_LENGTH
    if name == "cosine":
        # Unlike a regression, a factorization depends on the origin, so these rows are not centred.
        unit_views = np.array(Scaling.named(name, views.bounds).unit_rows)
        if not unit_views.all():
            squares = samples.squared_lengths.mean(axis=0)
            scale = 1 / np.sqrt(np.where(~unit_views & (squares > 0), squares, 1))
            columns = replace(columns, scale=scale.repeat(widths))
    elif name in RECIPES or (name == "auto" and len(views) > 1):
        recipe = Scaling.named("standard" if name == "auto" else name, views.bounds)
        fitted: Any = recipe.fitted(core.column_moments(samples, recipe, threads), samples)
        holds_counts = mostly_zero & is_wide & (name == "auto")
        centre = np.where(mostly_zero.repeat(widths), 0, fitted.centre)
        scale = np.where(holds_counts.repeat(widths), 1, fitted.scale)
        columns = replace(fitted, centre=centre if centre.any() else None, scale=scale)
    if name == "auto":
        for view, span in enumerate(views.slices):
            unit_views[view] = is_wide[view] and (
                mostly_zero[view] or _length_says_little(samples.values, columns, span, threads)
            )

    before = np.where(columns.unit_rows, np.sqrt(samples.squared_lengths).mean(axis=0), 1)
    metric = Metric(views.bounds, is_sparse, columns, unit_views, before, np.ones(len(views)))
    values, divisors = metric.apply(samples, threads)
    return replace(metric, lengths_after=np.sqrt(divisors).mean(axis=0)), values


def _scaled(samples: Samples, scaling: Scaling, as_sparse: bool, threads: int) -> Samples:
    scaled = Samples(scaling.apply(samples, as_sparse, threads), samples.bounds, is_copy=True)
    return replace(scaled, squared_lengths=core.scan_rows(scaled, False, threads).squared_lengths)


def _count_non_zeros(values: Any, views: Views) -> np.ndarray:
    if sparse.issparse(values):
        columns = np.bincount(values.indices[values.data != 0], minlength=views.width)
        return np.add.reduceat(columns, views.bounds[:-1])
    return np.array([np.count_nonzero(values[:, span] != 0) for span in views.slices])


def _length_says_little(values: Any, columns: Scaling, span: slice, threads: int) -> bool:
    """Whether a wide view loses little if its rows lose their lengths.

    In counts and intensities, length is exposure. In other data it is one direction out of many,
    unless the rows lie near a line or a plane.
    """
    n_rows = min(values.shape[0], _ROWS_FOR_DIRECTIONS)
    block = values[np.linspace(0, values.shape[0] - 1, n_rows).astype(int)][:, span]
    block = np.ascontiguousarray(block.toarray() if sparse.issparse(block) else block, np.float64)
    if columns.centre is None and block.min() >= 0:
        return True
    block -= block.mean(axis=0)
    if columns.scale is not None:
        block *= columns.scale[span]
    block /= np.abs(block).max() or 1
    # (Σλ)² / Σλ², over the eigenvalues λ, counts the directions.
    gram = core.sample_grams(block, None, threads)[0]
    return bool(np.trace(gram) ** 2 > _FEW_DIRECTIONS * np.square(gram).sum())
