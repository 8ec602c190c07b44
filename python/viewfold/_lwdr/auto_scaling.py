"""`scaling="auto"`: the scaling under which a ridge fit best predicts left-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from viewfold._lwdr.labelled import Labelled
from viewfold._lwdr.margins import margins
from viewfold._lwdr.problem import Problem
from viewfold._lwdr.sample import trial_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary
from viewfold._native import core
from viewfold._views import Views

# Up to this many rows are all used, which is cheap because the winner's Gram matrices are kept.
WHOLE_TRIAL = 400
_SAMPLED_TRIAL = 256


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
    best = best_scaled_problem(Summary.unreduced(rows, classes), views, settings, threads, dtype)
    return replace(settings, scaling=best.scaling.name)


def best_scaled_problem(
    trial: Summary, views: Views, settings: Settings, threads: int, dtype: type
) -> Problem:
    """The problem of the trial rows under the best scaling."""

    def scored(name: str, moments: Any = None) -> tuple[float, Problem]:
        problem = Problem(trial, views, replace(settings, scaling=name), threads, dtype, moments)
        return _ridge_score(problem), problem

    # "pareto" lies between the others, so "cosine" is worth a trial only if it leads that way.
    standard, pareto = scored("standard"), scored("pareto")
    # Without evidence, unit length is the better guess unless a view has few directions to keep.
    if (standard[0], views.widths.min() < 10) > (pareto[0], False):
        return standard[1]
    cosine = scored("cosine", pareto[1].moments)
    return pareto[1] if pareto[0] > cosine[0] else cosine[1]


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
