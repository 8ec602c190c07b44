"""Solves LWDRCV's candidates. Those with one kernel and scaling share their Gram matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from viewfold._input import Table
from viewfold._lwdr.auto_scaling import chosen_scaling
from viewfold._lwdr.fitting import Outcome, summarise
from viewfold._lwdr.margins import margins
from viewfold._lwdr.problem import Problem, Progress, Solution
from viewfold._lwdr.sample import bounded_sample, joined_sample, trial_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary, read_batches
from viewfold._lwdr.targets import Targets
from viewfold._views import Views

_LEAVE_ONE_OUT_ROWS = 2000
# Margins settle long before the objective does.
_LEAVE_ONE_OUT_TOL = 1e-3


class _Fit(NamedTuple):
    summary: Summary
    settings: Settings
    problem: Problem
    solution: Solution


@dataclass(frozen=True)
class Search:
    views: Views
    candidates: list[Settings]
    threads: int
    progress: Progress

    def on_fold(self, table: Table, targets: Targets) -> Iterator[Outcome | None]:
        """Each candidate, fitted on the training rows of one fold."""
        batches = list(read_batches(table, self.views, targets, self.threads))
        for fit in self._solve(
            lambda settings: summarise(batches, targets.classes, settings, self.threads)
        ):
            yield fit and Outcome(
                fit.summary, fit.settings, fit.solution, fit.problem.model(fit.solution)
            )

    def _solve(
        self, summary_for: Callable[[Settings], Summary], leave_one_out: bool = False
    ) -> Iterator[_Fit | None]:
        """Solve each candidate from the view weights of the one before. None marks a failure."""
        for _, members in groupby(
            self.candidates, lambda settings: (settings.kernels, settings.scaling)
        ):
            group, start = list(members), None
            summary = summary_for(group[0])
            problem = Problem(summary, self.views, group[0], self.threads, np.float64)
            for settings in group:
                if settings.alpha >= problem.alpha_bounds.max():
                    yield None
                    continue
                if leave_one_out:
                    settings = replace(settings, tol=max(settings.tol, _LEAVE_ONE_OUT_TOL))
                solution = problem.solve(settings, start=start, leave_one_out=leave_one_out)
                if solution.status == "broken down":
                    yield None
                    continue
                # A weight falls fast but is slow to come back from zero, so none starts there.
                start = 0.99 * solution.kernel_weights + 0.01 * problem.even_weights
                yield _Fit(summary, settings, problem, solution)

    def leave_one_out(self, table: Table, targets: Targets) -> dict[str, np.ndarray]:
        """Score the candidates by their margins, less two standard errors of the difference.

        The difference is to the incumbent: the first kernel, alpha and beta, at the "auto" scaling.
        With few samples, the highest margin of many is more often luck than a better model.
        """
        batches = read_batches(table, self.views, targets, self.threads)
        rows = trial_sample(
            joined_sample(batches, self.threads, _LEAVE_ONE_OUT_ROWS), _LEAVE_ONE_OUT_ROWS
        )
        found, weights = {}, np.ones(1)
        summary = Summary.unreduced(rows, targets.classes)
        for i, fit in enumerate(self._solve(lambda _: summary, leave_one_out=True)):
            if fit is not None:
                found[i], mean = margins(fit.problem, fit.solution.left_out)
                weights = fit.problem.roots**2
                self.report(mean)
        shares = weights / weights.sum()
        leads = np.array([found.get(i, shares * np.nan) for i in range(len(self.candidates))])
        means = (leads * shares).sum(axis=1)

        first = self.candidates[min(found, default=0)]
        usual = chosen_scaling(
            bounded_sample(rows), targets.classes, self.views, first, self.threads, np.float64
        )
        incumbent = next((i for i in found if self.candidates[i] == usual), min(found, default=0))
        deviations = leads - leads[incumbent] - (means - means[incumbent])[:, None]
        errors = np.sqrt(np.square(deviations * shares).sum(axis=1))
        return {
            "mean_test_score": means - 2 * errors,
            "mean_margin": means,
            "left_out_accuracy": (np.heaviside(leads, 0) * shares).sum(axis=1),
        }

    def report(self, score: float) -> None:
        if self.progress is not None:
            self.progress(score)
