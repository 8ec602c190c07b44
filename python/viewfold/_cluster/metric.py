"""Brings samples to where distances and inner products are measured: view by view, then joined."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._cluster.choice import choose_scaling
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.view_metric import RECIPES, Recipe, View, ViewMetric, measured, unit_rows
from viewfold._data.samples import SPARSE_SHARE, Samples, read_samples
from viewfold._data.scaling import SCALINGS, Scaling
from viewfold._data.tables import Table
from viewfold._runtime.native import core


@dataclass(frozen=True)
class Metric:
    bounds: np.ndarray
    is_sparse: bool
    views: list[ViewMetric]
    joined_length: float | None  # if joined rows get unit length, what divides a typical one

    def apply(self, samples: Samples, threads: int) -> Any:
        """The samples in memory of their own."""
        pairs = zip(self.views, _by_view(samples), strict=True)
        return self.join([m.scale(rows, self.is_sparse, threads)[0] for m, rows in pairs], threads)

    def join(self, scaled: list[Any], threads: int) -> Any:
        """Whiten each view's scaled rows, and put them side by side."""
        blocks = [m.whiten(rows, threads) for m, rows in zip(self.views, scaled, strict=True)]
        if len(blocks) == 1:
            return blocks[0]
        values = side_by_side(blocks)
        return values if self.joined_length is None else unit_rows(values, threads)

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        """Undo all but the whitening."""
        blocks = np.split(scaled * (self.joined_length or 1), self.bounds[1:-1], axis=1)
        return np.hstack([m.invert(rows) for m, rows in zip(self.views, blocks, strict=True)])


class Scaled(NamedTuple):
    """A metric, and what it makes of its training samples."""

    metric: Metric
    names: list[str | None]  # of each view's scaling
    values: Any
    unwhitened: list[Any]  # each view's scaled rows, or nothing if `values` keep the columns of X


def fit_metric(table: Table, settings: ConceptSettings) -> Scaled:
    """Learn the metric from a table whose values have not been read."""
    threads, k = settings.threads, settings.n_clusters
    samples = read_samples(table, settings.views, threads)
    views = [View(rows, threads) for rows in _by_view(samples)]
    names = settings.scalings
    is_sparse = sum(view.n_non_zeros for view in views) < SPARSE_SHARE * np.prod(table.shape)
    if settings.kernel.function == "precomputed":
        names, is_sparse = [None], False
    # One of these names for all views also says how they are weighed. Otherwise they vary equally.
    is_named = isinstance(settings.scaling, str | None) and settings.scaling in SCALINGS[1:]
    is_balanced = len(views) > 1 and not is_named

    metrics, blocks = [], []
    for position, view in enumerate(views):
        view = _stored(view, is_sparse)
        if names[position] == "auto":
            names[position] = choose_scaling(view, k)
        recipe = RECIPES[names[position]]
        if is_balanced and names[position] is None:  # or the gain would magnify an offset
            recipe = Recipe(columns="centred")
        metric, rows = _fit_view(view, ViewMetric.of(view, recipe), is_sparse)
        if recipe.whitens:  # after which its rows have unit length, and about that variance
            metric = metric.with_whitening(rows, k, threads)
        elif is_balanced:
            variance = core.column_moments(rows, None, threads).variance.sum()
            metric = replace(metric, gain=1 / np.sqrt(variance or 1))
            rows *= rows.dtype.type(metric.gain)
        metrics.append(metric)
        blocks.append(rows)

    joined_length = None
    if settings.scaling == "cosine" and len(views) > 1 and any(m.unit for m in metrics):
        squares = sum(measured(rows, threads).squared_lengths for rows in blocks)
        joined_length = _mean_length(squares)
    whole = Metric(samples.bounds, bool(is_sparse), metrics, joined_length)
    is_mixed = any(metric.whitening is not None for metric in metrics)
    return Scaled(whole, names, whole.join(blocks, threads), blocks if is_mixed else [])


def side_by_side(blocks: list[Any]) -> Any:
    if not any(map(sparse.issparse, blocks)):
        return np.hstack(blocks)
    joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    # The core reads 64-bit indices, and would otherwise convert them at every call.
    joined.indices, joined.indptr = joined.indices.astype(np.int64), joined.indptr.astype(np.int64)
    return joined


def _by_view(samples: Samples) -> list[Samples]:
    if len(samples.bounds) == 2:
        return [samples]
    return [replace(samples.of_views([v]), is_copy=True) for v in range(len(samples.bounds) - 1)]


def _stored(view: View, as_sparse: bool) -> View:
    """The lengths are summed again, so that not even their rounding depends on the storage."""
    if as_sparse == sparse.issparse(view.samples.values):
        return view
    values = Scaling(None, (False,)).apply(view.samples, as_sparse, view.threads)
    return View(measured(values, view.threads), view.threads)


def _fit_view(view: View, metric: ViewMetric, as_sparse: bool) -> tuple[ViewMetric, Any]:
    before = _mean_length(view.samples.squared_lengths) if metric.columns.unit_rows[0] else 1.0
    rows, squares = metric.scale(view.samples, as_sparse, view.threads)
    after = _mean_length(squares) if metric.unit else 1.0
    return replace(metric, length_before=before, length_after=after), rows


def _mean_length(squares: Any) -> float:
    return float(np.sqrt(np.where(squares > 0, squares, 1)).mean())
