"""`scaling="auto"`: the scaling under which a ridge fit best predicts left-out rows."""

from dataclasses import replace

import numpy as np

from viewfold._lwdr.labelled import Labelled
from viewfold._lwdr.problem import Problem
from viewfold._lwdr.sample import bounded_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary
from viewfold._native import core
from viewfold._views import Views

# Up to this many rows are all used, which is cheap because the winner's Gram matrices are kept.
WHOLE_TRIAL = 400
_SAMPLED_TRIAL = 256


def trial_summary(sample: Labelled, classes: np.ndarray) -> Summary:
    """A few hundred rows of the sample: as many of each class, and fewer classes if need be."""
    if len(sample) > WHOLE_TRIAL:
        sizes = np.bincount(sample.labels)
        largest = np.argsort(-sizes, kind="stable")[: _SAMPLED_TRIAL // 4]
        kept = np.minimum(sizes[largest], np.arange(1, _SAMPLED_TRIAL + 1)[:, None]).sum(axis=1)
        sample = sample[np.flatnonzero(np.isin(sample.labels, largest))]
        sample = bounded_sample(sample, int(kept.searchsorted(_SAMPLED_TRIAL, "right")))
    return Summary.unreduced(sample, classes)


def best_scaled_problem(
    trial: Summary, views: Views, settings: Settings, threads: int, dtype: type
) -> Problem:
    """The linear problem of the trial rows under the best scaling. The first wins a tie."""
    # Without evidence, unit length is the better guess unless a view has few directions to keep.
    names = ("cosine", "standard") if views.widths.min() >= 10 else ("standard", "cosine")
    linear = (replace(settings, scaling=name, kernels={}) for name in (*names, "pareto"))
    return max((Problem(trial, views, each, threads, dtype) for each in linear), key=_ridge_score)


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
    return -np.inf if left_out is None else mean_margin(problem, left_out)


def mean_margin(problem: Problem, left_out: np.ndarray) -> float:
    """How far left-out rows' own classes lead their closest rivals: a smooth kind of accuracy.

    Each row's features are measured from the class shares of the other rows, and their length is
    evened out. The only sample of a class cannot be predicted, and counts as zero.
    """
    sizes = problem.classes[1:] - problem.classes[:-1]
    if len(sizes) < 2:
        return 0.0
    own = np.arange(len(left_out)), np.arange(len(sizes)).repeat(sizes)
    weights = problem.roots**2
    others = np.maximum(weights.sum() - weights, 1e-9 * weights)
    features = left_out / problem.roots[:, None]
    features -= np.add.reduceat(weights, problem.classes[:-1]) / others[:, None]
    features[own] += weights / others
    squares = np.einsum("ij,ij->i", features, features)
    leads = features[own]
    features[own] = -np.inf
    margins = (leads - features.max(axis=1)) / np.sqrt(squares + squares.mean() + 1e-12)
    return round(float((margins * weights)[sizes[own[1]] > 1].sum() / weights.sum()), 9)
