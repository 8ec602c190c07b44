"""What an LWDR fit chooses for the user: each view's scaling, and the precision."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viewfold._classify.problem import Problem
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import ROWS_A_CLASS, draw_for_trial, trial_rows
from viewfold._classify.summary import Summary
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE, Name, Scaling
from viewfold._runtime.native import core

# "auto" is tried on the whole subsample up to this size. If that is all rows, the winner is reused.
_WHOLE_TRIAL = 400
# Past that, on this many: enough to rank the scalings, at a cost that is small beside the fit's.
_SUBSAMPLED_TRIAL = 256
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
# A view needs this lead to leave the scaling of the others. By less, it loses more than it wins.
CLEAR_LEAD = 3
# The tightest gap that float32 can certify.
_SINGLE_PRECISION_TOL = 1e-5


@dataclass(frozen=True)
class Plan:
    """What was chosen for one fit."""

    scaling: Scaling
    precisions: list[type]  # to try in turn, until one can certify the fit
    trial: Problem | None = None  # the winning one, whose Gram matrices a fit on its rows can reuse


def open_scalings(
    settings: Settings, earlier: Summary | None = None, chosen: Name = None
) -> list[Scaling]:
    """The scalings that a fit may take, after an `earlier` one that had `chosen` its own."""
    views, names = settings.views, settings.scalings
    is_open = np.array([name == "auto" for name in names])
    choices = (
        ("standard", "pareto", "cosine")
        if (is_open * views.widths).max() >= WIDE
        else ("standard",)
    )
    # A narrow view keeps its lengths under each choice, as it does anyway under "pareto".
    is_narrow = ((views.widths > 1) & (views.widths < WIDE)).tolist()
    scalings = [
        Scaling.named(
            tuple(
                name if name != "auto" else "standard" if narrow and choice == "cosine" else choice
                for name, narrow in zip(names, is_narrow, strict=True)
            ),
            views.bounds,
        )
        for choice in choices
    ]
    if earlier is None or not earlier.reductions:
        return scalings
    if is_open.any() and not all(map(earlier.serves, scalings)):
        scalings = [Scaling.named(chosen, views.bounds)]
    if settings.kernels or not earlier.serves(scalings[0]):
        raise ValueError(
            "The rows seen so far were reduced for another scaling or kernel, and cannot be "
            "brought to these. Restore those parameters, or start again with fit."
        )
    return scalings


def choose_plan(
    scalings: list[Scaling],
    batches: Iterable[Samples],
    settings: Settings,
    is_float32: bool = False,
    summary: Summary | None = None,
) -> Plan:
    """Of the `open_scalings`, take the one under which a ridge fit best predicts left-out rows.

    A view that is clearly better off under another gets that, if the `summary` can serve it. The
    batches are read only if there is a choice.
    """
    single = is_float32 and settings.tol >= _SINGLE_PRECISION_TOL and not settings.kernels
    precisions: list[type] = [np.float32, np.float64] if single else [np.float64]
    if len(scalings) == 1:
        return Plan(scalings[0], precisions)
    rows = rows_for_trial(batches, settings)
    standard = Problem(Summary.of(rows), scalings[0], settings, precisions[0])
    if settings.views.widths[standard.views_seen].max() < WIDE:
        return Plan(scalings[0], precisions, standard)
    best, left_out, rival = _best_for_all_views(standard, scalings[1:])
    if left_out is not None and (mixed := _own_scalings(best, rival)):
        problem = Problem(standard.summary, mixed, settings, precisions[0])
        if (summary is None or summary.serves(mixed)) and (found := _left_out(problem)):
            losses = (left_out.log_likelihoods - found.log_likelihoods)[None]
            best = best if sure_lead(losses, best.weights, 1) > 0 else problem
    return Plan(replace(best.scaling, centre=None, scale=None), precisions, best)


def set_up(summary: Summary, plan: Plan, settings: Settings, dtype: type = np.float64) -> Problem:
    """The problem of all rows under this plan.

    A view that some rows lack is credited with what it would have held. That is wrong of a view
    which only overfits, so the credit goes if complete rows are clearly better predicted without.
    """
    problem = plan.trial
    is_whole = problem and len(problem.summary.rows) == summary.n_rows and not summary.reductions
    if not (problem and is_whole and problem.dtype is dtype):
        problem = Problem(summary, plan.scaling, settings, dtype)
    if problem.is_complete:
        return problem
    rows = rows_for_trial([summary.rows], settings)
    credited = plan.trial or (problem if rows is summary.rows and not summary.reductions else None)
    credited = credited or Problem(Summary.of(rows), plan.scaling, settings, dtype)
    complete = (credited.rows.present == problem.views_seen).all(axis=1)
    if complete.all() or not complete.any():
        return problem
    plain = Problem(credited.summary, credited.scaling, settings, dtype, credit=0)
    if not is_clearly_better(plain, credited, complete):
        return problem
    return (
        plain
        if problem is credited
        else Problem(summary, problem.scaling, settings, dtype, credit=0)
    )


def rows_for_trial(batches: Iterable[Samples], settings: Settings) -> Samples:
    return trial_rows(batches, ROWS_A_CLASS, _WHOLE_TRIAL, _SUBSAMPLED_TRIAL, settings.threads)


def is_clearly_better(trial: Problem, usual: Problem, judges: Any = ...) -> bool:
    """Whether its left-out margins lead on these of the rows that both problems have."""
    if not ((after := _left_out(trial)) and (before := _left_out(usual))):
        return False
    gains = (after.margins - before.margins)[judges].round(_TIE_DIGITS)
    return bool(sure_lead(gains[None], usual.weights[judges], _SURE_LEAD) > 0)


def sure_lead(gains: np.ndarray, weights: np.ndarray, n_errors: float) -> np.ndarray:
    """Each candidate's mean gain over the weighted rows, less so many of its standard errors."""
    shares = weights / weights.sum()
    means = (gains * shares).sum(axis=1)
    return means - n_errors * np.sqrt(np.square((gains - means[:, None]) * shares).sum(axis=1))


def _left_out(problem: Problem) -> "core.LeftOut | None":
    """None if the fit breaks down."""
    trial = replace(problem.settings, solver="ridge", beta=_TRIAL_RIDGE / 4, fit_intercept=True)
    return problem.solve(trial, leave_one_out=True).left_out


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
