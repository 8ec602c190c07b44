"""Sends each new row to the predictor for its pattern: the set of views that it has."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from viewfold._classify.fit import fit_summary
from viewfold._classify.plan import open_scalings
from viewfold._classify.predictor import Predictor
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, block_rows
from viewfold._data.samples import Samples, core_values, read_samples
from viewfold._data.tables import Table

_CACHED_PATTERNS = 64
# Scores are sums of squared features, which must stay finite.
_LARGEST_FEATURE = 1e100


def features_by_pattern(
    table: Table, full: Predictor, summary: Summary, settings: Settings, threads: int
) -> Iterator[tuple[slice | np.ndarray, Predictor, Samples, np.ndarray]]:
    """For each group of the table's rows: their places, predictor, samples and features."""
    views, step = settings.views, block_rows(table, 4 * len(full.intercept))
    needs_lengths = full.kernel_views or any(full.scaling.unit_rows)
    for first in range(0, table.shape[0], step):
        span = slice(first, first + step)
        block = table if step >= table.shape[0] else table[span]
        # A bad or missing value spoils its row's features, so sound ones need no pass to check X.
        if not needs_lengths:
            samples = Samples(core_values(block, views, threads), views.bounds)
            if _are_sound(features := full.features(samples, threads)):
                yield span, full, samples, features
                continue
        samples = read_samples(block, views, threads, allow_missing=True, first_row=first)
        for places, group in _by_pattern(samples, span):
            predictor = _predictor_for(group.present[0], full, summary, settings, threads)
            if not _are_sound(features := predictor.features(group, threads)):
                raise ValueError("X is so far beyond the training data that its features overflow.")
            yield places, predictor, group, features


def _by_pattern(samples: Samples, span: slice) -> list[tuple[Any, Samples]]:
    if samples.present.all():
        return [(span, samples)]
    codes = np.unique(samples.present, axis=0, return_inverse=True)[1].ravel()
    groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [(span.start + rows, samples[rows]) for rows in groups]


def _predictor_for(
    present: np.ndarray, full: Predictor, summary: Summary, settings: Settings, threads: int
) -> Predictor:
    """The predictor that a fit on these views alone would give.

    Zeroing the others would not do: the full one may give these views no weight at all.
    """
    if present.all():
        return full
    if (predictor := full.by_pattern.get(present.tobytes())) is not None:
        return predictor
    summary = summary.mapped(lambda rows: rows.only_views(present))
    if not len(summary.rows_for(full.scaling)):
        names = [name for name, has in zip(settings.views.names, present, strict=True) if has]
        raise ValueError(f"A row of X has only the views {names}, which no training sample has.")
    scalings = open_scalings(settings, summary, full.scaling.name)
    _, predictor, _ = fit_summary(summary, scalings, replace(settings, threads=threads))
    if len(full.by_pattern) >= _CACHED_PATTERNS:
        full.by_pattern.clear()
    full.by_pattern[present.tobytes()] = predictor
    return predictor


def _are_sound(features: np.ndarray) -> bool:
    return float(np.abs(features).max()) < _LARGEST_FEATURE  # false for NaN too
