"""Solves LWDRCV's candidates. Those with one kernel and scaling share their Gram matrices."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from viewfold._classify.batches import Batches
from viewfold._classify.fit import Fit, finished
from viewfold._classify.plan import choose_plan, open_scalings, precisions, set_up
from viewfold._classify.problem import Problem
from viewfold._classify.rule import RuleRows
from viewfold._classify.selection import Choice, fit_selecting, fold_choices
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, summarise
from viewfold._classify.trials import CLEAR_LEAD, sure_lead
from viewfold._data.samples import Samples
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

# Margins are within about 0.01 of their limit at this gap, long before the objective settles.
_LEAVE_ONE_OUT_TOL = 1e-3
# With few samples, the highest margin of many is more often luck than a better model. So a
# candidate must lead the default model by this many standard errors.
_STANDARD_ERRORS = 2
# Of a warm start. A view weight of zero would take some iterations to come back.
_EVEN_SHARE = 0.01


def fit_candidates(given: Samples, candidates: list[Settings]) -> Iterator[Fit | None]:
    """Each candidate, fitted on the training rows of one fold. None marks a failure."""
    batches = Batches(given, candidates[0])
    for group in _groups(candidates):
        if group[0].selection is not None:
            yield from (_selecting_or_none(given, settings) for settings in group)
            continue
        (scaling,) = open_scalings(group[0])
        summary = summarise(batches, [scaling.unit_rows], group[0])
        plan = choose_plan([scaling], batches, group[0], batches.n_rows)
        problem = set_up(summary, plan, group[0], plan.precisions[0])
        rule_rows = RuleRows(problem)
        solutions = _solve_in_turn(problem, group, probes=rule_rows.probes.rows)
        for settings, solution in zip(group, solutions, strict=True):
            yield finished(summary, plan, rule_rows, solution, settings) if solution else None


def left_out_rows(rows: Samples, candidates: list[Settings], progress: Progress) -> np.ndarray:
    """The margin and the hit of each row when it is left out, as (n_candidates, 2, n_rows).

    A row is judged under a selection that did not see it. A candidate that fails has NaN.
    """
    results: list[np.ndarray] = []
    summary = Summary.of(rows)
    for group in _groups(candidates):
        found = np.full((len(group), 2, len(rows)), np.nan)
        whole = [(np.ones(len(rows), bool), Choice(group[0], None))]
        for held, choice in whole if group[0].selection is None else fold_choices(rows, group[0]):
            found[..., held] = _left_out(choice, summary, group)[..., held]
        results.extend(found)
        if progress is not None:
            for mean in found[:, 0].mean(axis=1):
                progress(mean)
    return np.array(results)


def left_out_scores(found: np.ndarray, rows: Samples, usual: np.ndarray) -> dict[str, np.ndarray]:
    """Score the candidates by their margins, less some standard errors of the difference.

    The difference is to the first of the `usual` ones that was solved. A candidate whose left-out
    accuracy is clearly below the best one's ranks below all others.
    """
    (margins, hits), weights = found.swapaxes(0, 1), _weights(rows)
    means, accuracies = np.average([margins, hits], axis=2, weights=weights)
    solved = np.flatnonzero(~np.isnan(means)).tolist() or [0]
    default = next((i for i in solved if usual[i]), solved[0])
    scores = means[default] + sure_lead(margins - margins[default], weights, _STANDARD_ERRORS)
    most_accurate = solved[accuracies[solved].argmax()]
    is_outdone = sure_lead(hits[most_accurate] - hits, weights, CLEAR_LEAD) > 0
    demoted = scores[solved].min() - (accuracies[most_accurate] - accuracies)
    return {
        "mean_test_score": np.where(is_outdone, demoted, scores),
        "mean_margin": means,
        "left_out_accuracy": accuracies,
    }


def is_far_behind(found: np.ndarray, best: np.ndarray, rows: Samples) -> bool:
    """Whether one candidate's left-out rows clearly trail another's, in margins and in hits."""
    return bool((sure_lead(best - found, _weights(rows), CLEAR_LEAD) > 0).all())


def _weights(rows: Samples) -> np.ndarray:
    return rows.weights * rows.class_factors[rows.labels]


def _left_out(choice: Choice, summary: Summary, group: list[Settings]) -> np.ndarray:
    """Each candidate's margins and hits under this choice, or NaN if it fails."""
    settings, gain = choice.settings, choice.settings.beta / group[0].beta
    if choice.kept is not None:
        summary = Summary.of(choice.rows(summary.rows))
    loose = [replace(x, beta=gain * x.beta, tol=max(x.tol, _LEAVE_ONE_OUT_TOL)) for x in group]
    dtype = precisions(loose[0], summary.n_rows)[0]
    problem = Problem(summary, open_scalings(settings)[0], settings, dtype)
    found = np.full((len(group), 2, len(summary.rows)), np.nan)
    for place, solution in enumerate(_solve_in_turn(problem, loose, leave_one_out=True)):
        if solution and solution.left_out:
            found[place] = solution.left_out.margins, solution.left_out.hits
    return found


def _selecting_or_none(given: Samples, settings: Settings) -> Fit | None:
    """The first candidate's own error says what is wrong, if all fail."""
    try:
        return fit_selecting(given, settings)
    except ValueError:
        return None


def _groups(candidates: list[Settings]) -> Iterator[list[Settings]]:
    for _, members in groupby(candidates, lambda x: (x.kernels, x.scaling, x.selection)):
        yield list(members)


def _solve_in_turn(
    problem: Problem, group: list[Settings], **wanted: Any
) -> Iterator[core.Solution | None]:
    """Solve each candidate from the view weights of the one before. None marks a failure."""
    start = None
    for settings in group:
        if settings.alpha >= problem.alpha_bounds.max():
            yield None
            continue
        solution = problem.solve(settings, start_weights=start, **wanted)
        if solution.status == "broken down":
            yield None
            continue
        start = (1 - _EVEN_SHARE) * solution.view_weights + _EVEN_SHARE * problem.even_weights
        yield solution
