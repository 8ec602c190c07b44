"""What an LWDR fit chooses for the user: each view's scaling, the precision, and its credits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from viewfold._classify.landmark_choice import choose_landmarks
from viewfold._classify.landmarks import Landmarks
from viewfold._classify.problem import Problem
from viewfold._classify.routes import gains_from_single
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import ROWS_A_CLASS, WHOLE_TRIAL
from viewfold._classify.summary import Summary
from viewfold._classify.trials import best_scaling, is_clearly_better, rows_for_trial
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE, Name, Scaling

# What "auto" may stand for, in the order of its trials.
_CHOICES = ("standard", "pareto", "cosine")
# Where a smaller share of the rows has a view, its credit would far outweigh the real values.
_RARE = 1 / 4


@dataclass(frozen=True)
class Plan:
    """What was chosen for one fit."""

    scaling: Scaling
    precisions: list[type]  # to try in turn, until one can certify the fit
    trial: Problem | None = None  # the winning one, whose Gram matrices a fit on its rows can reuse
    landmarks: Landmarks | None = None  # unless the kernels are exact


def open_scalings(
    settings: Settings, earlier: Summary | None = None, chosen: Name = None
) -> list[Scaling]:
    """The scalings that a fit may take, after an `earlier` one that had `chosen` its own."""
    views, is_open = settings.views, np.array([name == "auto" for name in settings.scalings])
    has_choice = (is_open * views.widths).max() >= WIDE
    scalings = [_with_auto_as(name, settings) for name in _CHOICES[: 3 if has_choice else 1]]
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
    n_rows: int,
    is_float32: bool = False,
    summary: Summary | None = None,
) -> Plan:
    """Choose among the `open_scalings`, or a mixture of them that the `summary` can serve.

    The batches are read only if there is a choice.
    """
    dtypes = precisions(settings, n_rows, is_float32)
    scaling, trial = scalings[0], None
    if len(scalings) > 1:
        rows = rows_for_trial(batches, settings, n_rows)
        trial = Problem(Summary.of(rows), scaling, settings, dtypes[0])
        if settings.views.widths[trial.views_seen].max() >= WIDE:
            trial = best_scaling(trial, scalings[1:], (summary or trial.summary).serves)
            scaling = replace(trial.scaling, centre=None, scale=None)
    landmarks = choose_landmarks(batches, n_rows, scaling, settings, trial)
    return Plan(scaling, dtypes, trial, landmarks)


def precisions(settings: Settings, n_rows: int, is_float32: bool = False) -> list[type]:
    """To try in turn."""
    is_single = gains_from_single(n_rows, settings) or (is_float32 and not settings.kernels)
    return list(dict.fromkeys([settings.least_precision] * is_single + [np.float64]))


def set_up(summary: Summary, plan: Plan, settings: Settings, dtype: type = np.float64) -> Problem:
    """The problem of all rows under this plan.

    A view that some rows lack is credited with what it would have held. That is wrong of a view
    which only overfits, so the rows that have it may overrule that. A rare view must earn it.
    """
    if plan.landmarks:
        return set_up_table(plan.landmarks.summary(summary.rows), plan.landmarks, dtype)
    problem = plan.trial
    if not (problem and problem.dtype is dtype and _has_all_rows(problem, summary)):
        problem = Problem(summary, plan.scaling, settings, dtype)
    if problem.is_complete:
        return problem
    credited = (
        problem
        if _has_all_rows(problem, summary) and len(summary.rows) <= WHOLE_TRIAL
        else plan.trial
    )
    if credited is None:
        trial = Summary.of(rows_for_trial([summary.rows], settings))
        credited = Problem(trial, plan.scaling, settings, dtype)
    best = _best_credits(problem, credited)
    if best is credited:
        return problem
    if problem is credited:  # the trial was on all rows, so its winner is the problem
        return best
    return Problem(summary, problem.scaling, settings, dtype, credit=best.credit)


def set_up_table(summary: Summary, landmarks: Landmarks, dtype: type) -> Problem:
    """The linear problem that stands for the kernels', from the summary of its table."""
    plan = Plan(landmarks.linear_scaling, [dtype])
    return set_up(summary, plan, landmarks.linear_settings, dtype)


def _best_credits(problem: Problem, trial: Problem) -> Problem:
    """The trial, without the credit of the rare views or of the others if that is better."""
    shares = np.einsum("i,ik->k", problem.weights, problem.rows.present) / problem.weights.sum()
    is_lacked, present = problem.views_seen & ~problem.rows.present.all(axis=0), trial.rows.present

    def without(views: np.ndarray) -> Problem:
        credit = trial.credit & ~views
        return Problem(trial.summary, trial.scaling, trial.settings, trial.dtype, credit=credit)

    if (rare := is_lacked & (shares < _RARE)).any():
        plain = without(rare)
        trial = trial if is_clearly_better(trial, plain, present[:, rare].any(axis=1)) else plain
    if (common := is_lacked & ~rare).any():
        plain = without(common)
        trial = plain if is_clearly_better(plain, trial, present[:, common].all(axis=1)) else trial
    return trial


def _with_auto_as(choice: str, settings: Settings) -> Scaling:
    """A narrow view keeps its lengths under each choice, as it does anyway under "pareto"."""
    widths = settings.views.widths.tolist()
    choices = (
        "standard" if choice == "cosine" and 1 < width < WIDE else choice for width in widths
    )
    names = (
        own if name == "auto" else name
        for name, own in zip(settings.scalings, choices, strict=True)
    )
    return Scaling.named(tuple(names), settings.views.bounds)


def _has_all_rows(trial: Problem, summary: Summary) -> bool:
    """A trial's rows that fill a class were drawn, and have other weights."""
    rows = trial.summary.rows
    is_whole = len(rows) == summary.n_rows and not summary.reductions
    return is_whole and bool(np.bincount(rows.labels).max() < ROWS_A_CLASS)
