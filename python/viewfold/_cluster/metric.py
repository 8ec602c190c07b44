"""Brings samples to where distances and inner products are measured: view by view, then joined."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._cluster.choice import choose_scaling
from viewfold._cluster.donors import Gapped
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.view_evidence import ScaledView
from viewfold._cluster.view_metric import (
    RECIPES,
    Recipe,
    View,
    ViewMetric,
    measured,
    side_by_side,
    unit_rows,
)
from viewfold._cluster.view_weights import weigh_views
from viewfold._data.samples import SPARSE_SHARE, Samples
from viewfold._data.scaling import SCALINGS, Scaling
from viewfold._runtime.native import core


@dataclass(frozen=True)
class Metric:
    bounds: np.ndarray
    is_sparse: bool
    views: list[ViewMetric]
    weights: np.ndarray  # multiply the views' variances. The largest is 1
    joined_length: float | None  # if joined rows get unit length, what divides a typical one

    def apply(self, samples: Samples, blanks: np.ndarray, threads: int) -> Gapped:
        """The samples in memory of their own. `blanks` are as in `Gapped`, for all views."""
        blocks = {}
        for view in np.flatnonzero(self.weights * samples.present.any(axis=0)).tolist():
            metric, rows = self.views[view], _of_view(samples, view)
            blocks[view] = metric.whiten(metric.scale(rows, self.is_sparse, threads)[0], threads)
        return self.join(blocks, blanks, samples.values.dtype, threads)

    def join(self, blocks: dict[int, Any], blanks: np.ndarray, dtype: Any, threads: int) -> Gapped:
        """Weigh each view's whitened rows, which it has for its own samples, and join them."""
        used, parts = np.flatnonzero(self.weights).tolist(), []
        for view in used:
            block = blocks[view] if view in blocks else self._no_rows(view, dtype)
            if (weight := self.weights[view]) != 1:
                block = block * block.dtype.type(np.sqrt(weight))
            parts.append(with_gaps(block, blanks[:, view] < 1))
        values, blanks = side_by_side(parts), blanks[:, used]
        if self.joined_length is not None:
            values = unit_rows(values, threads)
            if (lacks := blanks == 1).any():  # leave room for the guesses
                room = np.sqrt(np.average(~lacks, axis=1, weights=self.weights[used]))
                values = side_by_side([sparse.diags_array(room.astype(values.dtype)) @ values])
        is_unit = [self.views[view].unit or self.views[view].whitening is not None for view in used]
        return Gapped(values, np.cumsum([0, *(part.shape[1] for part in parts)]), blanks, is_unit)

    def invert(self, scaled: np.ndarray) -> np.ndarray:
        """Undo all but the whitening and the weights."""
        blocks = np.split(scaled * (self.joined_length or 1), self.bounds[1:-1], axis=1)
        return np.hstack([m.invert(rows) for m, rows in zip(self.views, blocks, strict=True)])

    def _no_rows(self, view: int, dtype: Any) -> Any:
        if (whitening := self.views[view].whitening) is not None:
            return np.zeros((0, whitening.shape[1]), dtype)
        empty = np.zeros((0, np.diff(self.bounds)[view]), dtype)
        return sparse.csr_array(empty) if self.is_sparse else empty


class Scaled(NamedTuple):
    """A metric, and what was learned with it."""

    metric: Metric
    names: list[str | None]  # of each view's scaling
    fill: np.ndarray  # each column's mean
    by_column: list[Any]  # each view's scaled rows, or nothing if the metric keeps the columns of X


def fit_metric(
    samples: Samples, blanks: np.ndarray, settings: ConceptSettings
) -> tuple[Scaled, Gapped]:
    """`blanks` are as in `Gapped`, for all views. A passing copy of the samples is overwritten."""
    threads, k, present = settings.threads, settings.n_clusters, samples.present
    views = [View(_of_view(samples, view), threads) for view in range(present.shape[1])]
    n_cells = sum(view.width * len(view.samples) for view in views)
    names = settings.scalings
    is_sparse = sum(view.n_non_zeros for view in views) < SPARSE_SHARE * n_cells
    if settings.kernel.function == "precomputed":
        names, is_sparse = [None], False
    # One of these names for all views also says how they are joined. Otherwise they vary equally.
    is_named = isinstance(settings.scaling, str | None) and settings.scaling in SCALINGS[1:]
    is_balanced = len(views) > 1 and not is_named
    fill = np.concatenate([view.survey.mean for view in views])

    metrics, stages = [], []
    for position, view in enumerate(views):
        if not len(view.samples):
            names[position], nothing = None, view.samples.values
            metrics.append(ViewMetric.of(view, Recipe()))
            stages.append(ScaledView(nothing, nothing, False))
            continue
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
        stages.append(ScaledView(rows, metric.whiten(rows, threads), metric.unit))

    weights = settings.view_weights
    if weights is None:
        is_chosen = len(views) > 1 and settings.scaling is not None
        weights = weigh_views(samples, stages, k, threads) if is_chosen else np.ones(len(views))
    if not (weights := weights * present.any(axis=0)).any():
        raise ValueError("view_weights gives weight only to views that no sample of X has.")
    weights /= weights.max()
    blocks = {view: stage.whitened for view, stage in enumerate(stages)}
    joined_length = None
    if settings.scaling == "cosine" and len(views) > 1 and any(m.unit for m in metrics):
        squares = [measured(block, threads).squared_lengths for block in blocks.values()]
        parts = map(with_gaps, squares, present.T, strict=True)
        room = np.average(present, axis=1, weights=weights)[:, None]
        joined = sum(map(np.multiply, weights, parts, strict=True))
        joined_length = _mean_length(joined / room.clip(min=1e-300))
    whole = Metric(samples.bounds, bool(is_sparse), metrics, weights, joined_length)
    gapped = whole.join(blocks, blanks, samples.values.dtype, threads)
    keeps_columns = (weights == 1).all() and all(m.whitening is None for m in metrics)
    return Scaled(whole, names, fill, [] if keeps_columns else [s.scaled for s in stages]), gapped


def with_gaps(rows: Any, present: np.ndarray) -> Any:
    """These are the rows that are `present`. The others are zero."""
    if present.all():
        return rows
    return sparse.eye_array(len(present), dtype=rows.dtype, format="csc")[:, present] @ rows


def _of_view(samples: Samples, view: int) -> Samples:
    """The rows that have it."""
    if len(samples.bounds) == 2:
        return samples
    return replace(samples.having(view), is_copy=True)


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
