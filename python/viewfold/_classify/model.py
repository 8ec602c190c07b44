"""A finished fit. It sends each new row to the predictor for its pattern: the views that it has."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from viewfold._classify.batches import block_rows
from viewfold._classify.landmark_choice import choose_landmarks
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.settings import Settings
from viewfold._classify.signature import thinned
from viewfold._classify.summary import Summary
from viewfold._classify.view_features import ViewFeatures, rows_by_pattern
from viewfold._data.cells import Repair
from viewfold._data.samples import Samples, check_values, core_values
from viewfold._data.tables import Table
from viewfold._runtime.native import core

# The memory of the predictors that are remembered for patterns.
_CACHE_BYTES = 2**25
# Scores are sums of squared features, which must stay finite.
_LARGEST_FEATURE = 1e100


class Group(NamedTuple):
    """Some rows of a table that have the same views."""

    places: slice | np.ndarray
    predictor: Predictor
    samples: Samples  # as the predictor takes them
    features: np.ndarray
    full: Predictor  # that of rows with all views


@dataclass(frozen=True)
class Tempering:
    """Makes rules less sure. Their own calibration cannot know that the columns were chosen."""

    shares: np.ndarray  # of the evidence that is kept: from all views, and from each alone
    log_priors: np.ndarray  # zero for a rule that has none

    def apply(self, predictor: Predictor, pattern: bytes | None = None) -> Predictor:
        """One for fewer views keeps no more than the best of them would alone."""
        rule, share = copy(predictor.rule), self.shares[0]
        if pattern is not None:
            share = min(share, self.shares[1:][np.frombuffer(pattern, bool)].max())
        rule.sharpness *= share
        if self.log_priors.any():
            priors = self.log_priors[rule.class_positions]
            rule.bias = priors + share * (rule.bias - priors)
        return replace(predictor, rule=rule)


@dataclass
class Model:
    """A fit, for rows of any pattern."""

    settings: Settings
    full: Predictor
    repair: Repair
    views_seen: np.ndarray
    summary: Summary | None  # None once it is saved without its rows
    view_features: ViewFeatures | None = None  # made from the summary when first needed
    support: np.ndarray | None = None  # the columns of X in a signature
    frequency: np.ndarray | None = None  # the share of folds whose signature has each column
    tempering: Tempering | None = None
    is_exact: bool = True  # whether any kernels are on all rows, and not on landmarks
    _by_pattern: dict[bytes, Predictor] = field(default_factory=dict, init=False)

    def tempered(self, tempering: Tempering) -> Self:
        return replace(self, full=tempering.apply(self.full), tempering=tempering)

    def to_save(self, keep_rows: bool) -> Self:
        """The same answers from the summary alone, or without it."""
        if self.summary is None:
            return self
        if keep_rows or (self.settings.kernels and self.is_exact):
            return replace(self, view_features=None)
        needed = self._features(self.settings.threads) if self.views_seen.sum() > 1 else None
        return replace(self, summary=None, view_features=needed)

    def answers(
        self, answer: Callable[[Group, int], np.ndarray], table: Table, threads: int
    ) -> np.ndarray:
        """Collect answer(group, threads), in the order of the table's rows."""
        result = None
        for group in self.groups(table, threads):
            if len(part := answer(group, threads)) == table.shape[0]:
                return part
            if result is None:
                result = np.empty((table.shape[0], *part.shape[1:]), part.dtype)
            result[group.places] = part
        assert result is not None
        return result

    def groups(self, table: Table, threads: int) -> Iterator[Group]:
        """All rows of the table, a block and a pattern at a time."""
        full, views = self.full, self.settings.views
        if self.support is not None:
            table = thinned(table, views, self.support, threads)
        step = block_rows(table, (4 + len(views)) * len(full.intercept))
        needs_lengths = full.kernel_views or any(full.scaling.unit_rows)
        for first in range(0, table.shape[0], step):
            span = slice(first, first + step)
            block = table if step >= table.shape[0] else table[span]
            values = self.repair.without_gross(core_values(block, views, threads))
            # A bad or missing value spoils its row's features, so sound ones need no check of X.
            if not needs_lengths:
                samples = Samples(values, views.bounds)
                if _are_sound(features := full.features(samples, threads)):
                    yield Group(span, full, samples, features, full)
                    continue
            samples = check_values(values, views, threads, self.repair, first_row=first)
            for places, predictor, group in self._by_predictor(samples, span, threads):
                if not _are_sound(features := predictor.features(group, threads)):
                    raise ValueError(
                        "X is so far beyond the training data that its features overflow."
                    )
                features = features.astype(values.dtype, copy=False)
                yield Group(places, predictor, group, features, full)

    def log_probabilities(self, samples: Samples, threads: int) -> np.ndarray:
        """Of checked rows, each of which has a view that was seen."""
        found = np.empty((len(samples), len(self.full.intercept)))
        for places, predictor, group in self._by_predictor(samples, slice(0, len(found)), threads):
            features = predictor.features(group, threads)
            found[places] = core.log_probabilities(features, predictor.rule, threads)
        return found

    def _by_predictor(self, samples: Samples, span: slice, threads: int) -> Iterator[Any]:
        """Zeroing the other views would not do: the full predictor may give these no weight."""
        given, samples = (
            samples.present,
            replace(samples, present=samples.present & self.views_seen),
        )
        is_complete = (samples.present == self.views_seen).all(axis=1)
        if is_complete.all():
            yield span, self.full, samples
            return
        if not (is_known := samples.present.any(axis=1)).all():
            names = list(compress(self.settings.views.names, given[is_known.argmin()]))
            raise ValueError(
                f"A row of X has only the views {names}, which no training sample has."
            )
        if len(complete := np.flatnonzero(is_complete)):
            yield span.start + complete, self.full, samples[complete]
        others = np.flatnonzero(~is_complete)
        samples = self._features(threads).read(samples[others], self.full.scaling, threads)
        members = rows_by_pattern(samples.present)
        predictors = self._predictors(list(members), threads)
        for rows, predictor in zip(members.values(), predictors, strict=True):
            group = Samples(samples.values[rows], samples.bounds, present=samples.present[rows])
            yield span.start + others[rows], predictor, group

    def _features(self, threads: int) -> ViewFeatures:
        if self.view_features is None:
            assert self.summary is not None
            self.view_features = _view_features(
                self.summary, self.full, replace(self.settings, threads=threads)
            )
        return self.view_features

    def _predictors(self, patterns: list[bytes], threads: int) -> Iterator[Predictor]:
        """Those that are not remembered are fitted together, as many as the memory holds."""
        features, settings = self._features(threads), replace(self.settings, threads=threads)
        n_rows, (n_classes, width) = len(features.anchors), features.means.shape
        room = max(_CACHE_BYTES // (8 * n_classes * (n_rows + width + 2 * n_classes) + 4096), 2)
        for first in range(0, len(patterns), room):
            wanted, remembered = patterns[first : first + room], self._by_pattern
            found: dict[bytes, Any] = {key: remembered.get(key) for key in wanted}
            if new := [key for key in wanted if found[key] is None]:
                present = np.frombuffer(b"".join(new), bool).reshape(len(new), -1)
                found.update(zip(new, features.predictors(present, settings), strict=True))
                if any(predictor is None for predictor in found.values()):
                    raise ValueError(
                        f"Among the views that a row of X has, beta={settings.beta:g} is lost in "
                        'rounding. Fit with scaling="auto", or raise beta.'
                    )
                if self.tempering is not None:
                    found |= {key: self.tempering.apply(found[key], key) for key in new}
                has_room = len(remembered) + len(new) <= room
                self._by_pattern = remembered | found if has_room else found
            yield from found.values()


def _view_features(summary: Summary, full: Predictor, settings: Settings) -> ViewFeatures:
    if landmarks := choose_landmarks([summary.rows], summary.n_rows, full.scaling, settings):
        return landmarks.view_features(landmarks.summary(summary.rows))
    whole = Problem(summary, full.scaling, replace(settings, kernels={}))
    return ViewFeatures.of(whole, settings, full.coefficients.dtype.type)


def _are_sound(features: np.ndarray) -> bool:
    return float(np.abs(features).max()) < _LARGEST_FEATURE  # false for NaN too
