"""Weighs the views without labels. Some lead, and the others count as far as those confirm them."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from viewfold._cluster.choice import centred_gram, some
from viewfold._cluster.clouds import has_clusters
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE
from viewfold._runtime.native import core

_ROWS, _FEWEST_ROWS = 400, 4
# Two sets of columns agree if their dependence is this many standard errors. Beside views that do,
# one that could lead by itself needs only a sign of it.
_AGREEMENT, _SIGN_OF_AGREEMENT = 5, 2.5
# A view that follows has this many times the variance that it explains in those that lead.
_FOLLOWING = 2
# A view is discrete if columns with so few values, among its largest, hold that share of it.
_FEW_VALUES, _LARGEST_COLUMNS, _DISCRETE_SHARE = 8, 32, 1 / 3


class Rank(IntEnum):
    """The views of the highest rank lead. Narrow and discrete ones are cut cheaply, anywhere."""

    NOISE = 0
    DISCRETE = 1
    NARROW = 2  # and its columns agree, with one another or with other views
    SOUND = 3  # the same but wide, or else it has clusters of its own


class ScaledView(NamedTuple):
    """The rows of the samples that have a view, before and after any whitening."""

    scaled: Any
    whitened: Any


def weigh_views(
    samples: Samples, views: list[ScaledView], n_clusters: int, threads: int
) -> np.ndarray:
    """What multiplies each view's variance, from 0 to 1."""
    rows = _common_rows(samples.present)
    probes = [_Probe(samples, position, view, rows, threads) for position, view in enumerate(views)]
    similarities = [probe.similarities() for probe in probes]
    is_discrete = np.array([probe.is_discrete() for probe in probes])
    agrees = _agreements(similarities, ~is_discrete) > _AGREEMENT
    ranks = np.array(
        [
            Rank.DISCRETE if discrete else probe.rank(agreeing, n_clusters)
            for probe, discrete, agreeing in zip(probes, is_discrete, agrees, strict=True)
        ]
    )
    leads = ranks == ranks.max()
    if np.count_nonzero((agreements := _agreements(similarities, leads)) > _AGREEMENT) > 1:
        leads = agreements > _SIGN_OF_AGREEMENT
    led = _total(similarities, leads)
    weights = 1.0 * leads
    for view in np.flatnonzero(~leads):
        if _dependence(own := similarities[view], led) > _AGREEMENT:
            explained = _inner(own, led) / _inner(own, own)
            weights[view] = min(_FOLLOWING * explained, 1)
    return weights


class _Probe:
    """Those of some rows that have a view."""

    def __init__(
        self, samples: Samples, position: int, view: ScaledView, rows: np.ndarray, threads: int
    ) -> None:
        present, self._threads = samples.present[:, position], threads
        self._has = present[rows] & (present.sum() >= _FEWEST_ROWS)
        self._given, self._first = samples[rows[self._has]], samples.bounds[position]
        self._view, self._picks = view, (present.cumsum() - 1)[rows[self._has]]

    def similarities(self) -> np.ndarray:
        """Between all the rows, and zero for those that lack the view."""
        found = np.zeros((len(self._has),) * 2, np.float32)
        if self._has.any():
            gram, variance = self._gram(self._view.whitened)
            found[np.ix_(self._has, self._has)] = _unbiased(gram) * variance
        return found

    def is_discrete(self) -> bool:
        if not self._has.any():
            return False
        scaled = self._view.scaled[self._picks]
        variances = core.column_moments(scaled, None, self._threads).variance
        largest = np.argsort(-variances, kind="stable")[:_LARGEST_COLUMNS]
        cells = self._given.values[np.ix_(np.asarray(self._given.picks), self._first + largest)]
        cells = np.sort(cells.toarray() if sparse.issparse(cells) else cells, axis=0)
        has_few = np.count_nonzero(np.diff(cells, axis=0), axis=0) < _FEW_VALUES
        return bool(variances[largest[has_few]].sum() > _DISCRETE_SHARE * variances.sum())

    def rank(self, agrees: bool, n_clusters: int) -> Rank:
        """For a view that is not discrete, and that `agrees` with other views or not."""
        if not self._has.any():
            return Rank.NOISE
        agrees = agrees or self._halves_agree()
        if agrees and self._view.scaled.shape[1] >= WIDE:
            return Rank.SOUND
        if has_clusters(self._gram(self._view.whitened)[0], {2, n_clusters}, self._threads):
            return Rank.SOUND
        return Rank.NARROW if agrees else Rank.NOISE

    def _halves_agree(self) -> bool:
        scaled = self._view.scaled
        if (width := scaled.shape[1]) == 1:
            return False
        in_first = np.isin(np.arange(width), some(width, width // 2))
        halves = (self._gram(scaled, np.flatnonzero(half))[0] for half in (in_first, ~in_first))
        return _dependence(*map(_unbiased, halves)) > _AGREEMENT

    def _gram(self, values: Any, columns: Any = None) -> tuple[np.ndarray, float]:
        rows = values[self._picks]
        return centred_gram(rows if columns is None else rows[:, columns], self._threads)


def _common_rows(present: np.ndarray) -> np.ndarray:
    """Some of the rows with the most views, to which a rare view adds rows of its own."""
    order = np.random.default_rng(0).permutation(len(present))
    order = order[np.argsort(-present[order].sum(axis=1), kind="stable")]
    is_early = present[order] & (present[order].cumsum(axis=0) <= _ROWS // 4)
    return np.union1d(order[:_ROWS], order[is_early.any(axis=1)][:_ROWS])


def _unbiased(gram: np.ndarray) -> np.ndarray:
    """Without its diagonal, and with rows that sum to zero.

    The product of two such matrices then has a mean of zero if their columns are independent.
    """
    n = len(gram)
    sums = (gram.sum(axis=1) - gram.diagonal()) / (n - 2)
    sums -= sums.sum() / (2 * (n - 1))
    centred = gram - sums - sums[:, None]
    np.fill_diagonal(centred, 0)
    return centred


def _agreements(similarities: list[np.ndarray], among: np.ndarray) -> np.ndarray:
    """The dependence of each view `among` these on the rest of them, which have an equal say."""
    found = np.zeros(len(among))
    if among.sum() > 1:
        scales = [(_inner(each, each) or 1) ** -0.5 for each in similarities]
        total = _total(similarities, among * np.array(scales))
        for view in np.flatnonzero(among):
            own = similarities[view]
            found[view] = _dependence(own, total - np.float64(scales[view]) * own)
    return found


def _total(similarities: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros(similarities[0].shape)
    for view in np.flatnonzero(weights):
        total += np.float64(weights[view]) * similarities[view]
    return total


def _dependence(first: np.ndarray, second: np.ndarray) -> float:
    """In standard errors, which allow for outliers and for rows that lack a view."""
    products = np.multiply(first, second, dtype=float)
    return float(products.sum() / np.sqrt(2 * _inner(products, products) or 1))


def _inner(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.einsum("ij,ij->", first, second, dtype=float))
