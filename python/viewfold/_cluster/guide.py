"""The guide: an LWDR that learns from the labelled rows, and shapes the metric of all rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from viewfold._classify.fit import fit_table
from viewfold._classify.model import Model
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import class_limit, fold_numbers
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.view_metric import measured, side_by_side
from viewfold._data.samples import Samples
from viewfold._data.tables import Table
from viewfold._runtime.native import core

N_FOLDS = 4
# The labelled rows that it learns from. With more, the graph has labels close to every sample.
_MOST_ROWS = 2000
# No class is less likely than this, in logs, so that the graph can overrule any verdict.
_LEAST_EVIDENCE = -15.0


class Opinion(NamedTuple):
    """What a guide makes of some rows, with a column for each class."""

    features: np.ndarray
    evidence: np.ndarray  # log probabilities, less the log shares of the classes among its rows


@dataclass(frozen=True)
class Guide:
    model: Model
    log_shares: np.ndarray  # of the classes among the rows that it learned from
    views: np.ndarray  # those that the user did not leave out
    columns: np.ndarray | None = None  # and their columns in X, unless they are all
    gain: float = 0.0  # of its features in the metric

    def read(self, table: Table, present: np.ndarray, threads: int) -> Opinion:
        """It has no opinion of a row that has none of the views that it learned from."""
        features, evidence = np.zeros((2, len(present), len(self.log_shares)))
        rows = np.flatnonzero(present[:, self.views][:, self.model.views_seen].any(axis=1))
        if not len(rows):
            return Opinion(features, evidence)
        table = _cut(table, None if len(rows) == len(present) else rows, self.columns)
        for places, predictor, _, found, _ in self.model.groups(table, threads):
            logs = core.log_probabilities(found, predictor.rule, threads)
            features[rows[places]] = found - np.exp(self.log_shares)
            evidence[rows[places]] = logs.astype(float).clip(min=_LEAST_EVIDENCE) - self.log_shares
        return Opinion(features, evidence)

    def shape(self, values: Any, features: np.ndarray, threads: int) -> Any:
        """Scaled samples with the features beside them. A row of zeros stays one."""
        if not self.gain:
            return values
        gains = self.gain * (measured(values, threads).squared_lengths > 0)
        return side_by_side([values, (gains * features).astype(values.dtype)])


def fit_guide(
    table: Table, present: np.ndarray, codes: np.ndarray, asked: ConceptSettings
) -> tuple[Guide, Opinion]:
    """The guide, with no gain yet, and its opinion of the table.

    The opinion of a labelled row comes from a guide that did not see it. So that row lies where a
    new sample would, and a wrong label stands out.
    """
    folds, threads, settings = fold_numbers(codes, N_FOLDS), asked.threads, asked.guide
    views, columns = np.arange(len(asked.views)), None
    if asked.view_weights is not None and not asked.view_weights.all():
        views = np.flatnonzero(asked.view_weights)
        columns = np.concatenate([asked.views.positions(view) for view in views.tolist()])
        settings = replace(settings, views=asked.views.only(views))
    table, present = _cut(table, None, columns), present[:, views]
    rows = _bounded(np.where(present.any(axis=1), codes, -1))
    if len(np.unique(codes[rows])) <= codes.max():
        raise ValueError(
            "The labelled samples of a class have only views that view_weights leaves out. Give "
            "one of those views a weight, or label other samples."
        )
    guide = _fit(table, rows, codes, settings)
    opinion = guide.read(table, present, threads)
    settings = replace(settings, scaling=guide.model.full.scaling.name)
    for fold in range(N_FOLDS):
        held, kept = rows[folds[rows] == fold], rows[folds[rows] != fold]
        classes = np.unique(codes[kept])
        opinion.features[held], opinion.evidence[held] = 0, 0
        if len(held) and len(classes) > 1:
            found = _fit(table, kept, codes, settings).read(table[held], present[held], threads)
            places = np.ix_(held, classes)
            opinion.features[places], opinion.evidence[places] = found
    return replace(guide, model=guide.model.to_save(False), views=views, columns=columns), opinion


def with_gain(
    guide: Guide, opinion: Opinion, codes: np.ndarray, index: NeighbourIndex, threads: int
) -> Guide:
    """Let the features into the metric by as much as they improve on it.

    If the guide mends all errors of the nearest labelled neighbour, they vary as much as the scaled
    samples. What it might mend by chance does not count.
    """
    rows = _bounded(codes)
    nearest = rows[index.search(None, rows, 1, threads).indices[:, 0]]
    verdicts = (opinion.evidence[rows] + guide.log_shares).argmax(axis=1)
    before, after = (np.count_nonzero(each != codes[rows]) for each in (codes[nearest], verdicts))
    if (mended := before - after - np.sqrt(before)) <= 0:
        return guide
    variances = index.variance(threads) / (opinion.features.var(axis=0).sum() or np.inf)
    return replace(guide, gain=float(np.sqrt(mended / before * variances)))


def _bounded(codes: np.ndarray) -> np.ndarray:
    """The labelled rows, of which the largest classes lose some if there are too many."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    rows, counts = rows[codes[rows].argsort(kind="stable")], np.bincount(codes[rows])
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts).repeat(counts)
    return np.sort(rows[ranks < class_limit(counts, _MOST_ROWS)])


def _fit(table: Table, rows: np.ndarray, codes: np.ndarray, settings: Settings) -> Guide:
    classes, labels, counts = np.unique(codes[rows], return_inverse=True, return_counts=True)
    given = Samples(
        table[rows],
        settings.views.bounds,
        labels=labels,
        weights=np.ones(len(rows)),
        classes=classes,
    )
    return Guide(
        fit_table(given, settings)[0], np.log(counts / len(rows)), np.arange(len(settings.views))
    )


def _cut(table: Table, rows: np.ndarray | None, columns: np.ndarray | None) -> Table:
    table = table if rows is None else table[rows]
    return table if columns is None else table[:, columns]
