"""From a table or a summary to a solved model, with the errors and warnings on the way."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from viewfold._input import Table
from viewfold._lwdr.auto_scaling import WHOLE_TRIAL, chosen_scaling, scaled_problem
from viewfold._lwdr.cost import affordable_spaces
from viewfold._lwdr.labelled import Labelled
from viewfold._lwdr.model import Model
from viewfold._lwdr.problem import Problem, Progress, Solution
from viewfold._lwdr.sample import SAMPLES_A_CLASS, bounded_sample, joined_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary, block_rows, read_batches
from viewfold._lwdr.targets import Targets
from viewfold._memory import require_memory
from viewfold._scaling import row_form
from viewfold._views import Views

# The tightest gap that float32 can certify.
_SINGLE_PRECISION_TOL = 1e-5


@dataclass(frozen=True)
class Outcome:
    summary: Summary
    settings: Settings  # with the scaling decided
    solution: Solution
    model: Model
    automatic: bool = False


def fit_table(
    table: Table,
    views: Views,
    targets: Targets,
    settings: Settings,
    threads: int,
    progress: Progress,
) -> Outcome:
    """Fit all rows of a table. float32 input is redone in float64 if float32 falls short."""
    require_room(table, views, len(targets.classes), settings)
    single = (
        table.dtype.type is np.float32
        and settings.tol >= _SINGLE_PRECISION_TOL
        and not settings.kernels
    )
    for dtype in (np.float32, np.float64) if single else (np.float64,):
        summary, problem = _prepare(table, views, targets, settings, threads, dtype)
        check_not_zero(problem, summary.classes, settings)
        solution = problem.solve(settings, progress)
        if solution.status == "converged":
            break
    return _outcome(summary, problem, solution, settings.scaling == "auto")


def fit_summary(
    summary: Summary, views: Views, settings: Settings, threads: int, progress: Progress
) -> Outcome:
    """Fit the rows that a summary stands for."""
    if not summary.n_rows:
        raise ValueError("Every sample has a weight of zero. Give some a positive sample_weight.")
    problem = scaled_problem(summary, views, settings, threads, np.float64)
    check_not_zero(problem, summary.classes, settings)
    return _outcome(summary, problem, problem.solve(settings, progress), settings.scaling == "auto")


def summarise(
    batches: Iterable[Labelled],
    classes: np.ndarray,
    settings: Settings,
    threads: int,
    dtype: type = np.float64,
) -> Summary:
    """Merge each batch as it comes, so that only one is in memory."""
    parts: list[Summary] = []
    for rows in batches:
        parts = [
            Summary.merged([*parts, Summary.of(rows, classes, settings, threads, dtype)], threads)
        ]
        del rows
    return parts[0]


def require_room(table: Table, views: Views, n_classes: int, settings: Settings) -> None:
    """Refuse a table whose fit cannot be held in memory, before reading any of it."""
    n_rows, width = table.shape
    kept = n_rows if settings.kernels else min(n_rows, n_classes * (width + 1))
    require_memory(
        32 * min(n_rows, SAMPLES_A_CLASS * n_classes) * n_classes,
        f"The features of {n_rows:,} samples in {n_classes:,} classes",
        "Use fewer classes, and check that y does not hold identifiers or measurements.",
    )
    affordable_spaces(kept, width, len(views), n_classes, bool(settings.kernels))
    if not sparse.issparse(table):
        require_memory(
            kept * width * max(table.dtype.itemsize, 4),
            f"The {kept:,} rows of {width:,} features that stand for X in {n_classes:,} classes",
            "Reduce the features first, for example with IncrementalPCA, or use fewer samples.",
        )


def check_not_zero(problem: Problem, classes: np.ndarray, settings: Settings) -> None:
    """Refuse a setting whose optimum is zero, and warn if that is so for some classes."""
    alpha, totals, bounds = settings.alpha, problem.totals, problem.alpha_bounds
    if alpha >= bounds.max():
        message = (
            f"With alpha={alpha:g} and gamma={settings.gamma:g} the optimal model is zero. alpha "
            f"must be below min(gamma, sqrt(size of the largest class)) = {bounds.max():.6g}."
        )
        if settings.solver == "admm":
            raise ValueError(message)
        warnings.warn(message + " Algorithm 1 will stop at a model close to zero.", stacklevel=4)
    elif (lost := (totals > 0) & (alpha >= bounds)).any():
        warnings.warn(
            f"Classes {classes[lost].tolist()[:10]} weigh so little that alpha={alpha:g} shrinks "
            f"their features to zero. Lower alpha below {bounds[lost].min():.3g}, or raise their "
            "weights.",
            stacklevel=4,
        )


def _prepare(
    table: Table, views: Views, targets: Targets, settings: Settings, threads: int, dtype: type
) -> tuple[Summary, Problem]:
    classes, kept = targets.classes, settings
    batches: Iterable[Labelled] = read_batches(table, views, targets, threads)
    if settings.scaling == "auto" and table.shape[0] > WHOLE_TRIAL:
        # Choosing first costs a look at each block, and saves reducing it in every form.
        if table.shape[0] <= block_rows(table):
            batches = list(batches)
            sample = bounded_sample(batches[0])
        else:
            sample = joined_sample(batches, threads)
            batches = read_batches(table, views, targets, threads)
        settings = chosen_scaling(sample, classes, views, settings, threads, dtype)
        # Unless a narrow view would lose its lengths, which a sample with only that view may need.
        if settings.scaling != "cosine" or row_form("cosine", views.bounds) == row_form(
            "pareto", views.bounds
        ):
            kept = settings
    summary = summarise(batches, classes, kept, threads, dtype)
    return summary, scaled_problem(summary, views, settings, threads, dtype)


def _outcome(summary: Summary, problem: Problem, solution: Solution, automatic: bool) -> Outcome:
    settings = problem.settings
    if solution.status == "broken down":
        raise ValueError(_breakdown_message(problem))
    if solution.status != "converged":
        remedy = (
            "Raise max_iter or tol."
            if solution.status == "out of iterations"
            else ("Rounding error keeps it there: raise tol or beta, or scale the views.")
        )
        warnings.warn(
            f"LWDR stopped after {len(solution.objectives)} iterations at a relative duality gap "
            f"of {solution.gap:.2g} (tol={settings.tol:g}). {remedy}",
            ConvergenceWarning,
            stacklevel=4,
        )
    return Outcome(summary, settings, solution, problem.model(solution), automatic)


def _breakdown_message(problem: Problem) -> str:
    settings, names = problem.settings, problem.views.names
    if own := [
        names[view] for view, kernel in settings.kernels.items() if callable(kernel.function)
    ]:
        return f"The kernels of views {own} must be positive semi-definite, and beta not tiny."
    if settings.scaling is not None:
        return f"beta={settings.beta:g} is lost in rounding beside the data. Raise it."
    largest = names[np.nan_to_num(problem.sample.squared_lengths).max(axis=0).argmax()]
    return (
        f"With scaling=None, view {largest!r} is so large that beta={settings.beta:g} is lost in "
        'rounding. Use scaling="auto", rescale that view, or raise beta.'
    )
