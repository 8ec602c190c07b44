"""Ridge fits on a few hundred rows, whose left-out rows settle what a fit should choose."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from viewfold._classify.problem import Problem
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import ROWS_A_CLASS, WHOLE_TRIAL, draw_for_trial, trial_rows
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core

# Past `WHOLE_TRIAL` rows, "auto" is tried on this many: enough to rank the scalings, at a cost that
# is small beside the fit's.
_SUBSAMPLED_TRIAL = 256
# With a kernel: so many times the root of the fit's rows, up to a limit.
_ROWS_A_ROOT, _LARGEST_TRIAL = 6, 1280
# Each view by itself is tried on this many. Only a large difference is to count there.
_VIEW_TRIAL = 128
# The ridge of a trial. A fixed one, a little above that of a default fit, keeps its score steady.
_TRIAL_RIDGE = 1.0
# Scalings whose scores agree to this many digits differ only by rounding error, and must tie.
_TIE_DIGITS, _LIKELIHOOD_DIGITS = 9, 4
# Margins are steadier than the rule's likelihood where classes have few rows, but miss a class that
# lies between others. So the likelihood overrules them by a lead of `_SURE_LEAD` standard errors at
# first, which falls to none at this many rows a class.
_AMPLE_ROWS = 40
_SURE_LEAD = 2
# Fewer rows than this cannot estimate a standard error.
_FEWEST_JUDGES = 5
# The lead for a view to leave the scaling of the others, and for accuracy to demote a candidate.
CLEAR_LEAD = 3


def rows_for_trial(batches: Iterable[Samples], settings: Settings, n_rows: int = 0) -> Samples:
    """A kernel's trial costs the cube of its rows, so it grows slowly with the fit's."""
    whole, size = WHOLE_TRIAL, _SUBSAMPLED_TRIAL
    if settings.kernels and n_rows:
        size = min(max(int(_ROWS_A_ROOT * n_rows**0.5), _VIEW_TRIAL), _LARGEST_TRIAL)
        whole = 3 * size // 2
    return trial_rows(batches, max(ROWS_A_CLASS, size), whole, size, settings.threads)


def ridge_trial(settings: Settings, ridge: float = _TRIAL_RIDGE) -> Settings:
    return replace(settings, solver="ridge", beta=ridge / 4, fit_intercept=True)


def best_scaling(
    standard: Problem, others: list[Scaling], serves: Callable[[Scaling], bool]
) -> Problem:
    """The problem under the scaling that best predicts left-out rows.

    A view that is clearly better off under another gets that, if the summary `serves` it.
    """
    best, left_out, rival = _best_for_all_views(standard, others)
    if left_out is None or not (mixed := _own_scalings(best, rival)) or not serves(mixed):
        return best
    problem = Problem(standard.summary, mixed, standard.settings, standard.dtype)
    if not (found := _left_out(problem)):
        return best
    losses = left_out.log_likelihoods - found.log_likelihoods
    return best if sure_lead(losses[None], best.weights, 1) > 0 else problem


def is_clearly_better(trial: Problem, usual: Problem, judges: Any = ...) -> bool:
    """Whether its left-out margins lead on these of the rows that both problems have."""
    if len(weights := usual.weights[judges]) < _FEWEST_JUDGES:
        return False
    if not ((after := _left_out(trial)) and (before := _left_out(usual))):
        return False
    gains = (after.margins - before.margins)[judges].round(_TIE_DIGITS)
    return bool(sure_lead(gains[None], weights, _SURE_LEAD) > 0)


def sure_lead(gains: np.ndarray, weights: np.ndarray, n_errors: float) -> np.ndarray:
    """Each candidate's mean gain over the weighted rows, less so many of its standard errors."""
    shares = weights / weights.sum()
    means = (gains * shares).sum(axis=1)
    return means - n_errors * np.sqrt(np.square((gains - means[:, None]) * shares).sum(axis=1))


def _left_out(problem: Problem) -> core.LeftOut | None:
    """None if the fit breaks down."""
    return problem.solve(ridge_trial(problem.settings), leave_one_out=True).left_out


def _best_for_all_views(standard: Problem, others: list[Scaling]) -> tuple[Problem, Any, Problem]:
    """The winner, its left-out rows, and a loser that treats the lengths of rows the other way.

    "pareto" lies between the others. So it wins ties, and "cosine" is tried only after it wins.
    """
    best, left_out = standard, _left_out(standard)
    shortage = 1 - len(best.rows) / np.count_nonzero(best.totals) / _AMPLE_ROWS
    n_errors = _SURE_LEAD * max(shortage, 0)
    for scaling, wins_ties in zip(others, (True, False), strict=True):
        moments = best.moments if scaling.unit_rows == best.scaling.unit_rows else None
        problem = Problem(standard.summary, scaling, standard.settings, standard.dtype, moments)
        if (found := _left_out(problem)) is None:
            continue
        if left_out is not None:
            gains = (found.log_likelihoods - left_out.log_likelihoods).round(_LIKELIHOOD_DIGITS)
            is_better, is_worse = sure_lead(np.array([gains, -gains]), best.weights, n_errors) > 0
            lead = round(found.mean_margin - left_out.mean_margin, _TIE_DIGITS)
            if is_worse or not (is_better or lead > 0 or (lead == 0 and wins_ties)):
                break
        best, left_out = problem, found
    return best, left_out, problem if best is standard else standard


def _own_scalings(best: Problem, rival: Problem) -> Scaling | None:
    """The best scaling, but the rival's for views that clearly do better so. None if none do."""
    differs = np.not_equal(best.scaling.unit_rows, rival.scaling.unit_rows)
    if best.views_seen.sum() < 2 or not len(views := np.flatnonzero(differs & best.views_seen)):
        return None
    rows, picks = best.rows, np.arange(len(best.rows))
    if len(rows) > _VIEW_TRIAL:
        rows = rows[picks := draw_for_trial(rows, _VIEW_TRIAL).rows]
    gains = _explained(rival, views, picks, rows) - _explained(best, views, picks, rows)
    gains = gains.round(_TIE_DIGITS)
    weights = rows.weights * rows.class_factors[rows.labels]
    if not len(moved := views[sure_lead(gains, weights, CLEAR_LEAD) > 0]):
        return None
    names = np.array(best.scaling.names, object)
    names[moved] = np.array(rival.scaling.names)[moved].tolist()
    return Scaling.named(tuple(names), rows.bounds)


def _explained(problem: Problem, views: np.ndarray, picks: np.ndarray, rows: Samples) -> np.ndarray:
    """By each of these views alone, of each of the `rows`, which are the problem's `picks`."""
    threads = problem.settings.threads
    if problem.spaces[0] == "sample":
        return core.explained_by_view(problem.grams, views, picks, rows, _TRIAL_RIDGE, threads)
    grams = core.sample_grams(
        rows.of_views(views), problem.scaling.of_views(views, rows.bounds), threads
    )
    views, picks = np.arange(len(views)), np.arange(len(picks))
    return core.explained_by_view(grams, views, picks, rows, _TRIAL_RIDGE, threads)
