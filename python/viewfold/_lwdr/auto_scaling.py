"""`scaling="auto"`: the scaling under which a ridge fit best predicts left-out rows."""

from dataclasses import replace

import numpy as np

from viewfold._lwdr.labelled import Labelled
from viewfold._lwdr.margins import margins
from viewfold._lwdr.problem import Problem
from viewfold._lwdr.sample import trial_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary
from viewfold._native import core
from viewfold._scaling import WIDE, row_form
from viewfold._views import Views

# Up to this many rows are all used, which is cheap because the winner's Gram matrices are kept.
WHOLE_TRIAL = 400
_SAMPLED_TRIAL = 256


def scaled_problem(
    summary: Summary, views: Views, settings: Settings, threads: int, dtype: type
) -> Problem:
    """The problem of a summary, with "auto" decided."""
    if settings.scaling == "auto":
        if summary.sample is summary.any_rows and len(summary.sample) <= WHOLE_TRIAL:
            return _best_problem(summary, views, settings, threads, dtype)
        settings = chosen_scaling(summary.sample, summary.classes, views, settings, threads, dtype)
    return Problem(summary, views, settings, threads, dtype)


def chosen_scaling(
    sample: Labelled,
    classes: np.ndarray,
    views: Views,
    settings: Settings,
    threads: int,
    dtype: type,
) -> Settings:
    """The settings with the scaling that is best for a few hundred rows of the sample."""
    rows = sample if len(sample) <= WHOLE_TRIAL else trial_sample(sample, _SAMPLED_TRIAL)
    if rows.values.dtype != dtype:
        rows = rows.copy(threads)  # so that only these are converted
    best = _best_problem(Summary.unreduced(rows, classes), views, settings, threads, dtype)
    return replace(settings, scaling=best.scaling.name)


def _best_problem(
    trial: Summary, views: Views, settings: Settings, threads: int, dtype: type
) -> Problem:
    def scaled(name: str, like: Problem | None = None) -> Problem:
        shared = like.moments if like and like.form == row_form(name, views.bounds) else None
        return Problem(trial, views, replace(settings, scaling=name), threads, dtype, shared)

    standard = scaled("standard")
    if views.widths[standard.views_seen].max() < WIDE:
        return standard
    # "pareto" lies between the others, so "cosine" is worth a trial only if it leads that way.
    pareto = scaled("pareto")
    if _ridge_score(standard) > (score := _ridge_score(pareto)):
        return standard
    cosine = scaled("cosine", pareto)
    return cosine if _ridge_score(cosine) > score else pareto


def _ridge_score(problem: Problem) -> float:
    # A fixed shift, a little above that of a default fit's ridge steps, keeps the score steady.
    left_out = core.left_out_ridge(
        problem.grams,
        problem.classes,
        problem.roots,
        problem.even_weights,
        1.0,
        problem.settings.learn_view_weights,
        problem.threads,
    )
    return -np.inf if left_out is None else round(margins(problem, left_out)[1], 9)
