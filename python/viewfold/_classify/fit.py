"""Runs the stages of an LWDR fit, with the errors and warnings on the way."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets

from viewfold._classify.batches import Batches
from viewfold._classify.class_weights import require_known_keys
from viewfold._classify.model import Model
from viewfold._classify.plan import Plan, choose_plan, open_scalings, set_up
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.routes import require_room
from viewfold._classify.rule import RuleRows
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, summarise
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

_NO_WEIGHT = "Every sample has a weight of zero. Give some a positive sample_weight."


class Fit(NamedTuple):
    model: Model
    solution: core.Solution
    summary: Summary  # which the model need not keep


def fit_table(given: Samples, settings: Settings, progress: Progress = None) -> Fit:
    """Fit all rows of a table whose values have not been read yet."""
    require_room(given, settings)
    batches, is_float32 = Batches(given, settings), given.values.dtype.type is np.float32
    plan = choose_plan(open_scalings(settings), batches, settings, batches.n_rows, is_float32)

    def problem_in(dtype: type) -> tuple[Summary, Problem]:
        summary = summarise(batches, [plan.scaling.unit_rows], settings, dtype)
        return summary, set_up(summary, plan, settings, dtype)

    return fit_plan(plan, problem_in, settings, progress)


def fit_summary(
    summary: Summary, scalings: list[Scaling], settings: Settings, progress: Progress = None
) -> Fit:
    """Fit the rows that a summary stands for, under the best of the `scalings` that it serves."""
    if not summary.n_rows:
        raise ValueError(_NO_WEIGHT)
    plan = choose_plan(scalings, [summary.rows], settings, summary.n_rows, summary=summary)
    return fit_plan(
        plan, lambda dtype: (summary, set_up(summary, plan, settings, dtype)), settings, progress
    )


def fit_plan(
    plan: Plan,
    problem_in: Callable[[type], tuple[Summary, Problem]],
    settings: Settings,
    progress: Progress,
) -> Fit:
    """Solve the problem in each of the plan's precisions, until one can certify the fit."""
    for dtype in plan.precisions:
        summary, problem = problem_in(dtype)
        rule_rows, solution = _solve(problem, progress)
        if solution.status == "converged":
            break
    _check_status(problem, solution, settings)
    return finished(summary, plan, rule_rows, solution, settings)


def finished(
    summary: Summary, plan: Plan, rule_rows: RuleRows, solution: core.Solution, settings: Settings
) -> Fit:
    """The model for a solution that served the probes of `rule_rows`."""
    problem = rule_rows.problem
    predictor = Predictor.of(problem, solution)
    predictor = replace(predictor, rule=rule_rows.fit_rule(solution, predictor.coefficients))
    if plan.landmarks:
        predictor = plan.landmarks.predictor(predictor)
    known = summary.cells.repair, problem.views_seen, summary
    return Fit(Model(settings, predictor, *known, is_exact=not plan.landmarks), solution, summary)


def require_classes(rows: Samples, settings: Settings) -> None:
    """Raise unless two classes have samples of some weight, and `class_weight` suits them."""
    if settings.class_weight:
        require_known_keys(settings, rows.classes)
    if not (totals := rows.class_totals).any():
        raise ValueError(_NO_WEIGHT)
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            f"y has only one class, {rows.classes.tolist()[totals.argmax()]!r}, among the samples "
            "of positive weight. LWDR needs two or more; LRCF learns without labels."
        )


def warn_of_measurements(given: Samples) -> None:
    """Labels that are nearly all different may be a regression's targets."""
    if 2 * len(given.classes) > len(given):
        check_classification_targets(given.labels)


def _solve(problem: Problem, progress: Progress) -> tuple[RuleRows, core.Solution]:
    settings = problem.settings
    alpha, bounds = settings.alpha, problem.alpha_bounds
    if alpha >= bounds.max():
        message = (
            f"With alpha={alpha:g} and gamma={settings.gamma:g} the optimal model is zero. alpha "
            f"must be below min(gamma, sqrt(size of the largest class)) = {bounds.max():.6g}."
        )
        if settings.solver == "admm":
            raise ValueError(message)
        warnings.warn(message + " Algorithm 1 will stop at a model close to zero.", stacklevel=5)
    elif (lost := (problem.totals > 0) & (alpha >= bounds)).any():
        warnings.warn(
            f"Classes {problem.rows.classes[lost].tolist()[:10]} weigh so little that "
            f"alpha={alpha:g} shrinks their features to zero. Lower alpha below "
            f"{bounds[lost].min():.3g}, or raise their weights.",
            stacklevel=5,
        )
    rule_rows = RuleRows(problem)
    return rule_rows, problem.solve(settings, progress, probes=rule_rows.probes.rows)


def _check_status(problem: Problem, solution: core.Solution, settings: Settings) -> None:
    if solution.status == "broken down":
        raise ValueError(_breakdown_message(problem, settings))
    if solution.status != "converged":
        remedy = "Raise max_iter or tol."
        if solution.status == "out of precision":
            remedy = "Rounding error keeps it there: raise tol or beta, or scale the views."
        warnings.warn(
            f"LWDR stopped after {len(solution.objectives)} iterations at a relative duality gap "
            f"of {solution.gap:.2g} (tol={problem.settings.tol:g}). {remedy}",
            ConvergenceWarning,
            stacklevel=5,
        )


def _breakdown_message(problem: Problem, settings: Settings) -> str:
    names = settings.views.names
    if own := [names[view] for view, kernel in settings.kernels.items() if not kernel.is_named]:
        return f"The kernels of views {own} must be positive semi-definite, and beta not tiny."
    if settings.scaling is not None:
        return f"beta={settings.beta:g} is lost in rounding beside the data. Raise it."
    rows = problem.summary.rows
    largest = names[(rows.squared_lengths * rows.present).max(axis=0, initial=0).argmax()]
    return (
        f"With scaling=None, view {largest!r} is so large that beta={settings.beta:g} is lost in "
        'rounding. Use scaling="auto", rescale that view, or raise beta.'
    )
