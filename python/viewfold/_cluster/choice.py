"""Chooses a view's scaling without labels, by clustering a few of its rows under each candidate."""

from typing import Any

import numpy as np
from scipy import sparse

from viewfold._cluster.affinity import Weighting, leak_cost
from viewfold._cluster.view_metric import RECIPES, WHITENING_RIDGE, View, ViewMetric, measured
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE, Scaling
from viewfold._runtime.native import core

# The rows of a trial: this many, or that many for each cluster, up to a limit.
_ROWS, _ROWS_A_CLUSTER, _MOST_ROWS = 300, 6, 900
_MOST_COLUMNS = 2048
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 4, 10
# So few rows cannot tell a leak below this, for each direction, from none.
_LEAST_LEAK = 5e-4
# Any cloud in d directions has a cut whose leak is in proportion to d, and a line a cheaper one.
_LINE_COST = 0.1
# If this share of the columns hold the values, a trial would see only those, and cut them cheaply.
_FEW_COLUMNS = 1 / 8


def choose_scaling(view: View, n_clusters: int) -> str | None:
    """The name of the scaling under which the rows fall most clearly into clusters."""
    names, rows = _candidates(view), _trial_rows(view, n_clusters)
    k = min(n_clusters, len(rows) // 3)
    if k < 2 or len(rows) < 2 * _FEWEST_NEIGHBOURS + 2:
        return names[0]
    plain = [RECIPES[name]._replace(whitens=False) for name in names]
    metrics = {each: ViewMetric.of(view, each) for each in set(plain)}
    if view.width > _MOST_COLUMNS and not view.is_mostly_zero:
        columns = some(view.width, _MOST_COLUMNS)
        rows = measured(view.samples.values[np.ix_(np.asarray(rows.picks), columns)], view.threads)
        rows = rows[np.arange(len(rows))]  # so that no scaling overwrites them
        metrics = {each: metric.of_columns(columns) for each, metric in metrics.items()}
    grams = {each: _gram(rows, metric, view.threads) for each, metric in metrics.items()}
    ridges = [WHITENING_RIDGE * RECIPES[name].whitens for name in names]
    neighbours = int(np.clip(len(rows) // k // 2, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
    trials = [(grams[each], ridge) for each, ridge in zip(plain, ridges, strict=True)]
    found = core.try_metrics(trials, k, Weighting(neighbours, 1, 1), view.threads)
    directions = np.maximum(found.directions, 1)
    costs = leak_cost(found.leak / directions + _LEAST_LEAK) + _LINE_COST / directions
    return names[(found.modularity - costs).argmax()]


def _candidates(view: View) -> list[str | None]:
    """The first stands if there are too few rows for a trial."""
    if view.width < WIDE:
        return [None, "range"]
    has_roots = bool(view.survey.low.min() >= 0)
    by_direction = ["hellinger", "cosine"] if has_roots else ["cosine"]
    if view.is_mostly_zero:
        holds_counts = has_roots and not (view.entries % 1).any()
        return [*by_direction, *["tf-idf"] * holds_counts, None, "range"]
    names = [None, "range", *by_direction]
    if has_roots and _is_lopsided(view.survey.mean) and _is_lopsided(view.survey.high):
        names = ["range", "hellinger"]
    # In fewer columns the average direction is above the ridge, and noise would be evened out too.
    if view.width * WHITENING_RIDGE < 1:
        return names
    return [*names, "whitened range", f"whitened {by_direction[0]}"]


def _is_lopsided(sizes: np.ndarray) -> bool:
    """Whether a few columns outweigh the rest, as raw counts and mixed units make them do."""
    squares = np.square(sizes / (sizes.max() or 1))
    return bool(squares.sum() ** 2 < _FEW_COLUMNS * len(sizes) * np.square(squares).sum())


def _trial_rows(view: View, n_clusters: int) -> Samples:
    """Distinct rows that are not zero. They, and so the choice, do not depend on the seed."""
    size = min(max(_ROWS, _ROWS_A_CLUSTER * n_clusters), _MOST_ROWS)
    rows = view.samples[some(len(view.samples), size)]
    distinct, squared_lengths = distinct_rows(rows, view.threads)
    return rows[distinct[squared_lengths > 0]]


def distinct_rows(rows: Any, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of identical rows, in order, and their squared lengths."""
    scan = core.scan_rows(rows, True, threads)
    distinct = np.sort(np.unique(scan.keys, return_index=True)[1])
    return distinct, scan.squared_lengths[distinct, 0]


def some(total: int, most: int) -> np.ndarray:
    """At most so many of the numbers below `total`, the same at every call."""
    return np.sort(np.random.default_rng(0).permutation(total)[:most])


def centred_gram(rows: Any, threads: int) -> tuple[np.ndarray, float]:
    """The inner products of the centred rows, divided by their variance; and that variance."""
    moments = core.column_moments(rows, None, threads)
    # Products of rows of about unit length stay within the range of float32.
    scale = np.full(len(moments.mean), ((variance := moments.variance.sum()) or 1) ** -0.5)
    scaling = Scaling(None, (False,), moments.mean, scale)
    return core.sample_grams(measured(rows, threads), scaling, threads)[0], float(variance)


def _gram(rows: Samples, metric: ViewMetric, threads: int) -> np.ndarray:
    return centred_gram(metric.scale(rows, sparse.issparse(rows.values), threads)[0], threads)[0]
