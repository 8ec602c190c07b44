"""Weighs the views without labels. Some lead, and the others count as far as those confirm them."""

from typing import Any

import numpy as np

from viewfold._cluster.view_evidence import AGREEMENT, Evidence, ScaledView, dependence, inner
from viewfold._data.samples import Samples

COMMON_ROWS = 400
# Beside views that agree, one that could lead by itself needs only a sign of agreement.
_SIGN_OF_AGREEMENT = 2.5
# A view that follows has this many times the variance that it explains in those that lead.
_FOLLOWING = 2


def weigh_views(
    samples: Samples, scaled: list[ScaledView], n_clusters: int, threads: int
) -> np.ndarray:
    """What multiplies each view's variance, from 0 to 1."""
    rows = _common_rows(samples.present)
    views = [Evidence(samples, k, view, rows, n_clusters, threads) for k, view in enumerate(scaled)]
    leads = _candidates(views)
    agreements = _agreements(views, leads)
    if np.count_nonzero(agreements > AGREEMENT) > 1:
        for k in np.flatnonzero(leads & (agreements < _SIGN_OF_AGREEMENT)):
            leads[k] = views[k].has_clusters and not views[k].is_discrete
    led, weights = _total(views, leads), 1.0 * leads
    for k in np.flatnonzero(~leads):
        if dependence(own := views[k].similarities, led) > AGREEMENT:
            weights[k] = min(_FOLLOWING * inner(own, led) / inner(own, own), 1)
    return weights


def _candidates(views: list[Evidence]) -> np.ndarray:
    """Those that may lead. Narrow and discrete views come last, since any cut of them is cheap."""
    is_discrete = np.array([view.is_discrete for view in views])
    is_wide = np.array([view.is_wide for view in views])
    has_signal, has_clusters = _agreements(views, ~is_discrete) > AGREEMENT, np.zeros_like(is_wide)
    for k in np.flatnonzero(~is_discrete):
        has_signal[k] = has_signal[k] or views[k].halves_agree
        has_clusters[k] = not (has_signal[k] and is_wide[k]) and views[k].has_clusters
    if (has_signal & is_wide).any():
        has_signal &= is_wide
    return next(x for x in (has_signal | has_clusters, is_discrete, ~is_discrete) if x.any())


def _common_rows(present: np.ndarray) -> np.ndarray:
    """Some of the rows with the most views, to which a rare view adds rows of its own."""
    order = np.random.default_rng(0).permutation(len(present))
    order = order[np.argsort(-present[order].sum(axis=1), kind="stable")]
    is_early = present[order] & (present[order].cumsum(axis=0) <= COMMON_ROWS // 4)
    return np.union1d(order[:COMMON_ROWS], order[is_early.any(axis=1)][:COMMON_ROWS])


def _agreements(views: list[Evidence], among: np.ndarray) -> np.ndarray:
    """The dependence of each view `among` these on the rest of them, which have an equal say."""
    found = np.zeros(len(among))
    if among.sum() > 1:
        scales = np.array([inner(x.similarities, x.similarities) or 1 for x in views]) ** -0.5
        total = _total(views, among * scales)
        for k in np.flatnonzero(among):
            found[k] = dependence(own := views[k].similarities, total - scales[k] * own)
    return found


def _total(views: list[Evidence], weights: np.ndarray) -> Any:
    return sum(np.float64(weights[k]) * views[k].similarities for k in np.flatnonzero(weights))
