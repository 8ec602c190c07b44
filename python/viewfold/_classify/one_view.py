"""One view's features for `ViewFeatures`, and how they move for a row that is left out."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from viewfold._classify.anchors import Draw
from viewfold._classify.kernel_view import KernelView
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.rule import moves, stored_features
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary
from viewfold._classify.trials import is_clearly_better, rows_for_trial
from viewfold._data.scaling import WIDE, Scaling
from viewfold._data.views import Views
from viewfold._runtime.native import core

# Added to a matrix that may be singular, as a share of its diagonal.
JITTER = 1e-8
_LEAST_SQUARE = 1e-100  # for a view whose coefficients are all zero


@dataclass(frozen=True)
class OneView:
    """A view of the whole problem. Its first `n_features` directions count."""

    directions: np.ndarray  # (width, n_classes), for the columns as the whole problem scales them
    n_features: int
    kernel_views: list[KernelView] = field(default_factory=list)
    # The rest is None unless the features were learned from the labels.
    moves: Any = None  # of the anchors that have the view
    targets: Any = None  # of all anchors: the features that a perfect fit would give them
    usual_gain: Any = None  # h/(1 - h) for the mean leverage h

    def all_moves(self, features: np.ndarray, having: np.ndarray) -> np.ndarray:
        """For the anchors' features. Those that lack the view move as under its mean leverage."""
        if self.moves is None:
            return np.zeros_like(features)
        moves = self.usual_gain * (features - self.targets)
        moves[having] = self.moves
        return moves


def fit_view(whole: Problem, view: int, anchors: Draw, settings: Settings) -> OneView:
    """A wide view's features are those of a fit on it alone. A narrow one keeps its columns."""
    scaling, width = whole.scaling.of_views([view], whole.rows.bounds), settings.views.widths[view]
    n_classes, threads = len(whole.totals), settings.threads
    varying = np.arange(width) if scaling.scale is None else np.flatnonzero(scaling.scale)
    varying = varying if whole.views_seen[view] else varying[:0]
    if len(varying) <= (0 if view in settings.kernels else n_classes):
        directions = np.zeros((width, n_classes))
        directions[varying, np.arange(len(varying))] = 1
        return OneView(directions, max(len(varying), 1))

    problem, having = _alone(whole, view, scaling, settings), whole.summary.rows.present[:, view]
    has_view, settings = having[anchors.rows], problem.settings
    places = (having.cumsum() - 1)[anchors.rows[has_view]]
    probes = Draw(places, anchors.labels[has_view], anchors.weights[has_view])
    # Any ridge gives useful directions, so one that is lost in rounding is raised.
    while (solution := problem.solve(settings, probes=places)).status == "broken down":
        settings = replace(settings, beta=1e3 * settings.beta)
    own = Predictor.of(problem, solution)
    seen = stored_features(problem, solution, own.coefficients, places)
    whitening = _whitening(problem, solution, own)

    def whitened(features: np.ndarray) -> np.ndarray:
        return core.project(features, None, whitening, threads)

    directions, n_features = whitened(own.coefficients), whitening.any(axis=0).sum()
    if scaling.scale is not None and own.scaling.scale is not None:
        directions *= (own.scaling.scale / np.where(scaling.scale, scaling.scale, np.inf))[:, None]
    targets = np.eye(n_classes)[anchors.labels] - own.base(centred=scaling.centre is not None)
    degrees = solution.influence.degrees_of_freedom
    return OneView(
        directions,
        n_features,
        [replace(k.times(whitening, threads), view=view) for k in own.kernel_views],
        whitened(moves(problem, solution, probes, seen))[:, :n_features],
        whitened(targets)[:, :n_features],
        degrees / max(problem.totals.sum() - 1 - degrees, 1),
    )


def _alone(whole: Problem, view: int, scaling: Scaling, settings: Settings) -> Problem:
    """The problem of one view, on the rows that have it."""
    rows, span = whole.summary.rows.having(view), slice(*whole.rows.bounds[view : view + 2])
    reductions = {scaling.unit_rows: whole.rows.having(view)} if whole.summary.reductions else {}
    n_rows = whole.summary.n_rows if reductions else len(rows)
    summary = Summary(rows, reductions, whole.summary.constants[span], n_rows)
    asked = settings.scalings[view]
    settings = replace(
        settings,
        views=Views([settings.views.names[view]], rows.bounds),
        kernels={0: settings.kernels[view]} if view in settings.kernels else {},
        class_weight=dict(zip(rows.classes.tolist(), whole.rows.class_factors, strict=True)),
        alpha=0.0,
        fit_intercept=True,
        solver="admm",
    )
    if not (asked == "auto" and scaling.unit_rows[0] and rows.bounds[-1] >= WIDE and len(rows)):
        return Problem(summary, scaling, settings, whole.dtype)
    # These two read the same rows, so the view is free to differ from the whole model.
    other = Scaling.named("pareto" if scaling.name == "cosine" else "cosine", rows.bounds)
    trial = Summary.of(rows_for_trial([rows], settings))
    is_better = is_clearly_better(
        Problem(trial, other, settings), Problem(trial, scaling, settings)
    )
    return Problem(summary, other if is_better else scaling, settings)


def _whitening(problem: Problem, solution: core.Solution, own: Predictor) -> np.ndarray:
    """Q, for which WQ has orthonormal columns: the penalty on their mixtures is then LWDR's own."""
    threads, kept = problem.settings.threads, np.flatnonzero(problem.totals)
    kept = kept[: max(len(kept) - 1, 1)]  # the features add up to a constant
    left = right = own.coefficients
    if own.kernel_views:  # WᵀW = AᵀKA
        left = solution.coefficients
        right = solution.fitted - np.outer(np.sqrt(problem.weights), solution.intercept)
    squares = core.back_project(left, None, right, threads)[np.ix_(kept, kept)]
    squares = (squares + squares.T) / 2
    values = np.linalg.eigvalsh(squares)  # a negative one shows how large the rounding error is
    squares += np.eye(len(kept)) * (
        JITTER * abs(values[-1]) + 2 * max(-values[0], 0) + _LEAST_SQUARE
    )
    root = core.solve_positive(squares, squares[:, :0], threads).root
    whitening = np.zeros((len(problem.totals),) * 2)
    whitening[kept, : len(kept)] = core.solve_positive(squares, root.T, threads).solution
    return whitening
