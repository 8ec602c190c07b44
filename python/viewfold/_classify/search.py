"""Solves LWDRCV's candidates. Those with one kernel and scaling share their Gram matrices."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from viewfold._classify.batches import Batches
from viewfold._classify.fit import Fit, finished
from viewfold._classify.plan import choose_plan, open_scalings, set_up
from viewfold._classify.problem import Problem
from viewfold._classify.rule import RuleRows
from viewfold._classify.selection import Choice, fit_selecting, fold_choices
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, summarise
from viewfold._classify.trials import CLEAR_LEAD, sure_lead
from viewfold._data.samples import Samples
from viewfold._data.scaling import Name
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
        plan = choose_plan([scaling], batches, group[0], len(given))
        problem = set_up(summary, plan, group[0], plan.precisions[0])
        rule_rows = RuleRows(problem)
        solutions = _solve_in_turn(problem, group, probes=rule_rows.probes.rows)
        for settings, solution in zip(group, solutions, strict=True):
            yield finished(summary, plan, rule_rows, solution, settings) if solution else None


def leave_one_out(
    rows: Samples, candidates: list[Settings], chosen: Name, progress: Progress
) -> dict[str, np.ndarray]:
    """Score the candidates by their margins, less some standard errors of the difference.

    The difference is to the default model: the first kernel, alpha and beta, scaled as `chosen`.
    A candidate whose left-out accuracy is clearly below the best one's ranks below all others.
    A row is judged under a selection that did not see it.
    """
    results: list[np.ndarray] = []
    summary, weights = Summary.of(rows), rows.weights * rows.class_factors[rows.labels]
    for group in _groups(candidates):
        found = np.full((len(group), 2, len(rows)), np.nan)
        whole = [(np.ones(len(rows), bool), Choice(group[0], None))]
        for held, choice in whole if group[0].selection is None else fold_choices(rows, group[0]):
            found[..., held] = _left_out(choice, summary, group)[..., held]
        results.extend(found)
        if progress is not None:
            for mean in np.average(found[:, 0], axis=1, weights=weights):
                progress(mean)
    margins, hits = np.array(results).swapaxes(0, 1)
    means, accuracies = np.average([margins, hits], axis=2, weights=weights)

    solved = np.flatnonzero(~np.isnan(means)).tolist() or [0]
    plain = replace(candidates[solved[0]], scaling=chosen)
    default = next((i for i in solved if candidates[i] == plain), solved[0])
    gains = sure_lead(margins - margins[default], weights, _STANDARD_ERRORS)
    scores = means[default] + gains
    most_accurate = solved[accuracies[solved].argmax()]
    is_outdone = sure_lead(hits[most_accurate] - hits, weights, CLEAR_LEAD) > 0
    demoted = scores[solved].min() - (accuracies[most_accurate] - accuracies)
    return {
        "mean_test_score": np.where(is_outdone, demoted, scores),
        "mean_margin": means,
        "left_out_accuracy": accuracies,
    }


def _left_out(choice: Choice, summary: Summary, group: list[Settings]) -> np.ndarray:
    """Each candidate's margins and hits under this choice, or NaN if it fails."""
    settings, gain = choice.settings, choice.settings.beta / group[0].beta
    if choice.kept is not None:
        summary = Summary.of(choice.rows(summary.rows))
    problem = Problem(summary, open_scalings(settings)[0], settings)
    loose = [replace(x, beta=gain * x.beta, tol=max(x.tol, _LEAVE_ONE_OUT_TOL)) for x in group]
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
) -> Iterator["core.Solution | None"]:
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
