"""Fits the rule that classifies features, and calibrates it on training rows that are left out."""

from dataclasses import replace

import numpy as np

from viewfold._classify.anchors import Draw
from viewfold._classify.problem import Problem
from viewfold._classify.subsample import MOST_PROBES, ROWS_A_CLASS, class_limit, stored_limit
from viewfold._data.samples import Samples
from viewfold._runtime.native import core

# The rows that calibrate a rule: this share, but at least these. More would slow the fit.
_PROBE_SHARE, _FEWEST_PROBES = 1 / 32, 512
# Classes are described by their complete rows alone, as new complete rows will be, if they have
# this many on average. Fewer say less than all rows do. A class needs a few of its own too.
_MEAN_COMPLETE, _FEWEST_COMPLETE = 16, 3
# Keeps a row that decides its own fit from moving without bound when it is left out.
_MOST_LEVERAGE = 1 - 1e-9
# A view with less of the weight than this does little to hide the others' values in the features.
_LEAST_VIEW_WEIGHT = 0.01


class RuleRows:
    """The rows behind the rules of one problem. Its solutions must serve the `probes`."""

    def __init__(self, problem: Problem) -> None:
        self.problem, rows, stored, unit = problem, problem.rows, problem.summary.rows, problem.unit
        self._kept, usable = None, np.arange(len(stored))
        if not problem.is_complete:
            is_whole = (stored.present == problem.views_seen).all(axis=1)
            counts = np.bincount(stored.labels, unit * stored.weights * is_whole, len(rows.classes))
            are_few = counts[problem.totals > 0].mean() < _MEAN_COMPLETE
            is_short = are_few | (counts < _FEWEST_COMPLETE)
            usable = usable[is_whole | is_short[stored.labels]]
            is_whole = (rows.present == problem.views_seen).all(axis=1)
            self._kept = np.flatnonzero(is_whole | is_short[rows.labels])
        self.anchors = self.probes = anchors = Draw.of(stored, usable, unit, ROWS_A_CLASS)
        if len(anchors.rows) > _FEWEST_PROBES or np.bincount(anchors.labels).max() == ROWS_A_CLASS:
            counts = unit * rows.class_totals
            most = 2 * MOST_PROBES / max(len(counts), 2)  # each is compared with every class
            size = int(max(min(_PROBE_SHARE * counts.sum(), most), _FEWEST_PROBES))
            limit = min(class_limit(counts, size), stored_limit(stored))
            self.probes = Draw.of(stored, usable, unit, limit)

    def fit_rule(self, solution: core.Solution, coefficients: np.ndarray) -> core.Rule:
        """For a solution, and the `coefficients` of the scaled columns that it stands for."""
        problem, anchors, probes = self.problem, self.anchors, self.probes
        rows, fitted, settings = problem.rows, solution.fitted, problem.settings
        seen = features = stored_features(problem, solution, coefficients, anchors.rows)
        if probes is not anchors:
            seen = stored_features(problem, solution, coefficients, probes.rows)
        if self._kept is not None:  # the rows that are left stand for their whole classes
            totals, rows = rows.class_totals, rows[self._kept]
            gains = totals[rows.labels] / rows.class_totals[rows.labels]
            rows, fitted = replace(rows, weights=gains * rows.weights), fitted[self._kept]
            fitted *= np.sqrt(gains)[:, None]

        # Without an intercept, two classes' features of centred rows lie on one line, where every
        # cosine is ±1. The class shares move that line off the origin, as an intercept would.
        centred = problem.scaling.name is not None or bool(settings.kernels)
        on_a_line = np.count_nonzero(problem.totals) == 2 and centred and not settings.fit_intercept
        # The features of a table no wider than the classes can be turned back into its rows.
        counts = problem.scaling.varying(rows.bounds)[solution.view_weights > _LEAST_VIEW_WEIGHT]
        is_narrow = counts.sum() <= len(rows.classes) and not settings.kernels
        return core.fit_rule(
            training=rows,
            fitted=fitted,
            anchors=Samples(features, rows.bounds, labels=anchors.labels, weights=anchors.weights),
            left_out=probes.left_out(anchors, seen, moves(problem, solution, probes, seen)),
            offset=problem.totals / problem.totals.sum() * on_a_line,
            hide_anchors=bool(is_narrow and settings.n_neighbors is None),
            settings=settings,
        )


def stored_features(
    problem: Problem, solution: core.Solution, coefficients: np.ndarray, picks: np.ndarray
) -> np.ndarray:
    """The features of these rows of the summary's subsample."""
    if not problem.summary.reductions:
        return solution.fitted[picks] / np.sqrt(problem.weights[picks])[:, None]
    features = core.project(problem.scaled(picks), None, coefficients, problem.settings.threads)
    return features + solution.intercept


def moves(problem: Problem, solution: core.Solution, probes: Draw, seen: np.ndarray) -> np.ndarray:
    """How the features `seen` of each of the probes change when one sample of it is left out.

    That is exact for a ridge fit, so it is taken from the one that is most like the solution.
    """
    like, labels, total = solution.influence, probes.labels, problem.totals.sum()
    features, leverages = like.features, like.leverages
    if solution.space == "sample":
        if problem.summary.reductions:  # it knows only its own rows
            return np.zeros_like(seen)
        features, leverages = features[probes.rows], leverages[probes.rows]
    left = np.minimum(probes.weights, 1) * problem.rows.class_factors[labels] / problem.unit
    own = (left * leverages).clip(0, _MOST_LEVERAGE)[:, None]
    # The mean of the other rows would give the row's label away, so the intercept stays.
    shared = (problem.settings.fit_intercept * left / np.maximum(total - left, left))[:, None]
    found = own / (1 - own) * features - shared * (problem.totals / total)
    found[np.arange(len(labels)), labels] -= (own / (1 - own) - shared)[:, 0]
    # Where the solution departs from the ridge fit, the row had as much of a hand in it.
    departure = seen - solution.intercept - like.gains * (features - like.intercept)
    return like.gains * found - own * departure
