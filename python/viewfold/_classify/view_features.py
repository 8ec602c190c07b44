"""A few features of each view: all that the models for rows which lack views are fitted on.

A wide view's features are those of a fit on it alone, in coordinates that keep the penalty. A view
that is no wider than the classes keeps its columns. Those would be the rows themselves, so the rows
that are stored for the rule hide them in noise.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from viewfold._classify.anchors import Draw, LeftOut
from viewfold._classify.kernel_view import KernelView
from viewfold._classify.one_view import JITTER, OneView, fit_view
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import class_limit, in_proportion
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

# The rows that anchor and calibrate each pattern's rule. Its cost grows with their square.
_STORED_ROWS = 256
# The share of a stored row's variance within its class that is its own, in a narrow view. The rest
# is noise. With none of its own, the rule would miss heavy tails and be too sure.
_OWN_SHARE = 0.5


@dataclass(frozen=True)
class ViewProjection:
    """From rows to all views' features, side by side."""

    directions: np.ndarray  # (n_features, n_classes), for the scaled columns
    kernel_views: list[KernelView]
    used: np.ndarray  # (n_views, n_classes): which of each view's features count

    def features(self, samples: Samples, scaling: Scaling, threads: int) -> np.ndarray:
        shares = core.project_views(samples, scaling, self.directions, threads)
        shares = shares.reshape(len(samples), *self.used.shape)
        for view in self.kernel_views:
            shares[:, view.view] = view.contribution(samples, threads)
        return shares[:, self.used].astype(float, order="C")

    def origin(self, scaling: Scaling, bounds: np.ndarray) -> np.ndarray:
        """What the centring of the columns takes from the features."""
        if scaling.centre is None:
            return np.zeros(self.used.sum())
        terms = (scaling.centre * scaling.scale)[:, None] * self.directions
        return np.add.reduceat(terms, bounds[:-1])[self.used]


@dataclass(frozen=True)
class ViewFeatures:
    """The projection, and the training rows as cpp/lwdr/pattern.h describes them."""

    projection: ViewProjection
    origin: np.ndarray  # adding it undoes the centring of the columns
    centre: np.ndarray
    counts: np.ndarray
    learned: np.ndarray
    means: np.ndarray
    root: np.ndarray
    totals: np.ndarray
    anchors: Samples
    left_out: LeftOut

    @classmethod
    def of(cls, whole: Problem, settings: Settings, dtype: type) -> Self:
        """For the problem of all views without their kernels. Directions are kept in `dtype`."""
        rows, stored, threads = whole.rows, whole.summary.rows, settings.threads
        limit = class_limit(whole.unit * rows.class_totals, _STORED_ROWS)
        anchors = Draw.of(in_proportion(stored), np.arange(len(stored)), whole.unit, limit)
        views = [fit_view(whole, k, anchors, settings) for k in range(len(settings.views))]
        widths = np.array([view.n_features for view in views])
        projection = ViewProjection(
            np.concatenate([view.directions for view in views], dtype=dtype),
            [kernel_view for view in views for kernel_view in view.kernel_views],
            np.arange(len(rows.classes)) < widths[:, None],
        )
        bounds = np.concatenate([[0], widths.cumsum()])
        origin = projection.origin(whole.scaling, rows.bounds)

        features = projection.features(rows, whole.scaling, threads)
        has = rows.present.repeat(widths, axis=1)
        features += (has & (rows.weights == 0)[:, None]) * origin  # scatter rows are not centred
        centre, means, covariance = _class_moments(features, has, whole)
        root = core.solve_positive(covariance, covariance[:, :0], threads).root

        chosen, learned = stored[anchors.rows], np.array([view.moves is not None for view in views])
        features = projection.features(chosen.as_type(float, threads), whole.scaling, threads)
        own_means, has = means[anchors.labels], chosen.present.repeat(widths, axis=1)
        # The file does not hold this seed, so the noise cannot be taken out again.
        noise = np.random.default_rng(int(chosen.keys.sum())).standard_normal(features.shape)
        tables = [features - centre - own_means, core.project(noise, None, root, threads)]
        likeliest, drawn = _stand_ins(tables, has, learned.repeat(widths), covariance, threads)
        seen = own_means + drawn
        blocks = np.hsplit(centre + seen, bounds[1:-1])
        moves = np.hstack(
            list(map(OneView.all_moves, views, blocks, chosen.present.T, strict=True))
        )
        return cls(
            projection,
            origin,
            centre,
            np.einsum("i,ik->k", whole.weights, rows.present),
            learned,
            means,
            root,
            rows.class_totals,
            Samples(
                own_means + likeliest,
                bounds,
                present=chosen.present,
                labels=anchors.labels,
                weights=anchors.weights,
                class_factors=rows.class_factors,
            ),
            anchors.left_out(anchors, seen, moves),
        )

    def read(self, samples: Samples, scaling: Scaling, threads: int) -> Samples:
        """The rows as the predictors of patterns take them."""
        values = self.projection.features(samples, scaling, threads) + self.origin
        return Samples(values, self.anchors.bounds, present=samples.present)

    def predictors(self, patterns: np.ndarray, settings: Settings) -> list[Predictor | None]:
        """None marks one that rounding defeated."""
        scaling = Scaling(None, (False,) * len(self.counts), self.origin + self.centre)
        return [
            Predictor(scaling, model.coefficients, model.intercept, [], model.rule)
            if model
            else None
            for model in core.fit_patterns(self, patterns, settings)
        ]


def _class_moments(features: np.ndarray, has: np.ndarray, whole: Problem) -> tuple[Any, ...]:
    """The centre, each class's mean about it, and the covariance within classes.

    Each column has its own rows. A class that never has it stands at the centre.
    """
    rows, threads = whole.rows, whole.settings.threads
    weights, starts = rows.weights[:, None] * has, np.flatnonzero(np.diff(rows.labels, prepend=-1))
    totals, sums = np.zeros((2, len(rows.classes), features.shape[1]))
    totals[rows.labels[starts]] = np.add.reduceat(weights, starts)
    sums[rows.labels[starts]] = np.add.reduceat(weights * features, starts)
    means = sums / np.where(totals, totals, 1)
    shares = whole.totals[:, None] * (totals > 0)
    centre = (shares * means).sum(axis=0) / np.where(totals.any(axis=0), shares.sum(axis=0), 1)

    is_sample = rows.weights[:, None] > 0
    features = np.where(is_sample, np.sqrt(weights) * (features - means[rows.labels]), features)
    features /= np.sqrt(np.where(totals.any(axis=0), totals.sum(axis=0), 1))
    covariance = core.back_project(features, None, features, threads)
    means = (totals > 0) * (means - centre)
    spread = covariance.diagonal() + np.square(means).max(axis=0)
    return centre, means, covariance + np.diag(np.where(spread, JITTER * spread, 1e-100))


def _stand_ins(
    tables: list[np.ndarray],
    has: np.ndarray,
    learned: np.ndarray,
    covariance: np.ndarray,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Mix rows' deviations from their classes with noise of the same covariance: the two `tables`.

    Learned features stay as they are, and missing ones are all noise. Returns the likeliest
    deviations for one who knows the mixture, and the mixture itself.
    """
    expected = _predicted(tables, has & learned, covariance, threads)
    (real, noise), own = tables - expected, _OWN_SHARE**0.5 * (has & ~learned)
    rest = own * real + np.sqrt(1 - own**2) * noise
    return expected[0] + own * rest, expected[0] + rest


def _predicted(
    tables: list[np.ndarray], is_known: np.ndarray, covariance: np.ndarray, threads: int
) -> np.ndarray:
    """Each table with its other cells predicted from the known ones, for normal rows."""
    found = np.where(is_known, tables, 0)
    for key, rows in rows_by_pattern(is_known).items():
        if (known := np.frombuffer(key, bool)).any() and not known.all():
            own, unknown = covariance[known], np.ix_(rows, ~known)
            slopes = core.solve_positive(own[:, known], own[:, ~known], threads).solution
            for table in found:
                table[unknown] = core.project(table[np.ix_(rows, known)], None, slopes, threads)
    return found


def rows_by_pattern(mask: np.ndarray) -> dict[bytes, np.ndarray]:
    """The numbers of the rows of a boolean matrix, by the bytes of their values."""
    groups: dict[bytes, list[int]] = {}
    for number, row in enumerate(mask):
        groups.setdefault(row.tobytes(), []).append(number)
    return {key: np.array(rows) for key, rows in groups.items()}
