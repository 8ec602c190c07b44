"""Scales the rows of a summary and builds their Gram matrices, for any number of solves."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from viewfold._classify.class_weights import class_factors
from viewfold._classify.guesses import (
    GuessedGrams,
    GuessedRows,
    guess_grams,
    guess_rows,
    trust_in_views,
)
from viewfold._classify.kernel_view import KernelView, kernel_size
from viewfold._classify.routes import routes
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.memory import fits_in_memory
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress


class Problem:
    """Everything about a fit that does not depend on alpha, beta or gamma."""

    def __init__(
        self,
        summary: Summary,
        scaling: Scaling,
        settings: Settings,
        dtype: type = np.float64,
        moments: core.Moments | None = None,
        credit: Any = True,
    ) -> None:
        """`moments` are those of the same rows under another scaling with the same unit rows.

        A scaling that is fitted already stays as it is. `credit` says which views are credited with
        what is unknown of them, where rows lack them.
        """
        self.settings, self.dtype, self.credit, threads = settings, dtype, credit, settings.threads
        rows = summary.rows_for(scaling.unit_rows)
        self._bytes = routes(len(rows), len(rows.classes), settings)
        # Only the feature space can tell how the subsample of reduced rows bears on their fit.
        self.spaces = sorted(self._bytes) if summary.reductions else list(self._bytes)
        totals = rows.class_totals
        self.unit, factors = class_factors(settings, rows.classes, totals, summary.n_rows)
        self.totals = totals * factors
        # From this alpha on, each class's features are zero at the optimum.
        self.alpha_bounds = np.minimum(settings.gamma, np.sqrt(self.totals))
        if not factors.all():
            summary = summary.mapped(lambda rows: rows[np.flatnonzero(factors[rows.labels])])
            rows = summary.rows_for(scaling.unit_rows)
        # Reduced rows stay in float64. Only their products are taken in float32.
        rows = rows.as_type(dtype, threads) if dtype is np.float64 else rows
        self.summary, self.rows = summary, replace(rows, class_factors=factors)
        self.weights = rows.weights * factors[rows.labels]
        self.views_seen = rows.present.any(axis=0)
        self.even_weights = self.views_seen / self.views_seen.sum()
        self.is_complete = bool((rows.present == self.views_seen).all())
        self._trust: Any = None if self.is_complete else credit * trust_in_views(rows, self.unit)

        self.scaling = scaling
        if scaling.centre is None and (scaling.name is not None or settings.fit_intercept):
            self.moments = moments or core.column_moments(self.rows, scaling, threads)
            self.scaling = scaling.fitted(
                self.moments, summary.rows, summary.constants != 0, settings.emphasis
            )
        size = kernel_size(self.weights, len(rows)) if settings.kernels else 1
        self.kernel_views = [
            KernelView.of(k, self.rows, self.scaling, size, settings).in_precision(dtype)
            for k in settings.kernels
            if self.views_seen[k]
        ]
        self.centrings = [self._fill_gram(view, size) for view in self.kernel_views]

    @cached_property
    def grams(self) -> np.ndarray:
        """Each view's n × n matrix. That of a kernel view is left for `_fill_gram`."""
        kernels, threads, n = self.settings.kernels, self.settings.threads, len(self.rows)
        if not kernels:
            grams = core.sample_grams(self.rows, self.scaling, threads, self.dtype is np.float32)
            return grams.astype(self.dtype, copy=False)
        grams = np.zeros((len(self.views_seen), n, n), self.dtype)
        if linear := [k for k in range(len(grams)) if k not in kernels]:
            scaling = self.scaling.of_views(linear, self.rows.bounds)
            grams[linear] = core.sample_grams(self.rows.of_views(linear), scaling, threads)
        return grams

    def _fill_gram(self, view: KernelView, size: float) -> core.Centring:
        gram, has = self.grams[view.view], self.rows.present[:, view.view]
        own = gram if has.all() else np.empty((has.sum(),) * 2, gram.dtype)
        centring = view.gram(self.weights[has], size, own, self.settings.threads)
        if own is not gram:
            gram[np.ix_(has, has)] = own
        return centring

    @cached_property
    def guessed_grams(self) -> GuessedGrams:
        """Completes `grams`, where rows lack views."""
        return guess_grams(self.grams, self.rows.present, self.weights, self._trust, self.settings)

    @cached_property
    def guessed_rows(self) -> GuessedRows:
        stored = self.summary.rows if self.summary.reductions else None
        return guess_rows(self.rows, stored, self.scaling, self._trust, self.settings)

    def scaled(self, picks: np.ndarray) -> Samples:
        """These rows of the summary's subsample, as the feature space sees them."""
        if not self.is_complete:
            rows = self.guessed_rows.stored
            return Samples(rows.values[picks], rows.bounds, unknown=rows.unknown[picks])
        rows, threads = replace(self.summary.rows[picks], weights=None), self.settings.threads
        return Samples(
            core.densify(rows.as_type(self.dtype, threads), self.scaling, threads), rows.bounds
        )

    def solve(
        self,
        settings: Settings,
        progress: Progress = None,
        *,
        start_weights: np.ndarray | None = None,
        leave_one_out: bool = False,
        probes: np.ndarray | None = None,
    ) -> core.Solution:
        """Solve from these view weights, in the next space too if rounding defeats one.

        The solution's `influence` serves the `probes`, which are rows of the summary's subsample.
        """
        weights = self.even_weights if start_weights is None else start_weights
        weights = weights if settings.learn_view_weights else np.ones(len(weights))
        solution = None
        for space in self.spaces:
            if solution is not None and not fits_in_memory(self._bytes[space]):
                break
            found = self._solve_in(space, (settings, weights, leave_one_out), probes, progress)
            if solution is None or found.status != "broken down":
                solution = found
            if solution.status in ("converged", "out of iterations") or self.dtype is np.float32:
                break
        assert solution is not None
        return solution

    def _solve_in(
        self, space: str, job: tuple[Settings, np.ndarray, bool], probes: Any, progress: Progress
    ) -> core.Solution:
        if space == "sample":
            unknown = None if self.is_complete else self.guessed_grams.unknown
            targets = self.rows if unknown is None else replace(self.rows, unknown=unknown)
            return core.solve_in_sample_space(
                self.grams, targets, *job, probes is not None, progress
            )
        rows, scaling = (
            (self.rows, self.scaling) if self.is_complete else (self.guessed_rows.rows, None)
        )
        single, scaled = self.dtype is np.float32, None if probes is None else self.scaled(probes)
        return core.solve_in_feature_space(rows, scaling, single, *job, scaled, progress)
