"""Scales the rows of a summary and builds their Gram matrices, for any number of solves."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from viewfold._classify.guesses import Guesses, guess_columns, guess_grams, trust_in_views
from viewfold._classify.kernel_view import KernelView
from viewfold._classify.routes import routes
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary
from viewfold._data.params import check_number
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.memory import fits_in_memory, require_memory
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
        moments: "core.Moments | None" = None,
        credit: float = 1.0,
    ) -> None:
        """`moments` are those of the same rows under another scaling with the same unit rows.

        A scaling that is fitted already stays as it is. `credit` multiplies what is unknown of
        the views that rows lack.
        """
        self._credit = credit
        self.settings, self.dtype, threads = settings, dtype, settings.threads
        rows = summary.rows_for(scaling.unit_rows)
        self._bytes = routes(len(rows), len(rows.classes), settings)
        # Only the feature space can tell how the subsample of reduced rows bears on their fit.
        self.spaces = sorted(self._bytes) if summary.reductions else list(self._bytes)
        totals = rows.class_totals
        self.unit, factors = _class_factors(settings, rows.classes, totals, summary.n_rows)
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

        self.scaling = scaling
        if scaling.centre is None and (scaling.name is not None or settings.fit_intercept):
            self.moments = moments or core.column_moments(self.rows, scaling, threads)
            self.scaling = scaling.fitted(self.moments, summary.rows, summary.constants != 0)
        self.kernel_views = [
            KernelView.fit(kernel, k, self.rows, self.weights, self.scaling, self.grams[k], threads)
            for k, kernel in settings.kernels.items()
            if self.views_seen[k]
        ]

    @cached_property
    def grams(self) -> np.ndarray:
        """Each view's n × n matrix. That of a kernel view is left for its `KernelView` to fill."""
        kernels, n = self.settings.kernels, len(self.rows)
        if len(kernels) == len(self.views_seen):
            return np.zeros((len(kernels), n, n), self.dtype)
        grams = core.sample_grams(self.rows, self.scaling, self.settings.threads)
        grams[list(kernels)] = 0
        return grams.astype(self.dtype, copy=False)

    @cached_property
    def guessed_grams(self) -> Guesses:
        """Completes `grams`, where rows lack views."""
        centred, threads = self.settings.fit_intercept, self.settings.threads
        return guess_grams(
            self.grams,
            self.rows.present,
            self.weights,
            self._credit * trust_in_views(self.rows, self.unit),
            centred,
            threads,
        )

    @cached_property
    def guessed_rows(self) -> tuple[Samples, Samples, Guesses]:
        """The scaled and completed rows of the problem, and those of the summary's subsample."""
        rows, stored, settings = self.rows, self.summary.rows, self.settings
        parts = [rows, replace(stored, weights=None)] if self.summary.reductions else [rows]
        present, n = np.concatenate([part.present for part in parts]), len(rows)
        require_memory(
            32 * len(present) * settings.views.width,
            f"Guessing the missing views of {n:,} rows of {settings.views.width:,} features",
            "Reduce the features first, or use fewer samples.",
        )
        scaled = [core.densify(part, self.scaling, settings.threads) for part in parts]
        values, weights = np.concatenate(scaled, dtype=float), np.ones(len(present))
        weights[:n] = self.weights
        guesses = guess_columns(
            values,
            rows.bounds,
            present,
            weights,
            n,
            self._credit * trust_in_views(rows, self.unit),
            settings.fit_intercept,
            settings.threads,
        )
        # The core multiplies the rows by their weights itself.
        values[:n] /= np.sqrt(
            np.where(rows.weights, self.weights, rows.class_factors[rows.labels])
        )[:, None]
        own = replace(
            rows, values=values[:n], picks=None, present=None, unknown=guesses.unknown[:n]
        )
        rest = slice(len(values) - len(stored), None)
        return own, Samples(values[rest], rows.bounds, unknown=guesses.unknown[rest]), guesses

    def scaled(self, picks: np.ndarray) -> Samples:
        """These rows of the summary's subsample, as the feature space sees them."""
        if not self.is_complete:
            rows = self.guessed_rows[1]
            return Samples(rows.values[picks], rows.bounds, unknown=rows.unknown[picks])
        rows = replace(self.summary.rows[picks], weights=None).as_type(
            self.dtype, self.settings.threads
        )
        return Samples(core.densify(rows, self.scaling, self.settings.threads), rows.bounds)

    def solve(
        self,
        settings: Settings,
        progress: Progress = None,
        *,
        start_weights: np.ndarray | None = None,
        leave_one_out: bool = False,
        probes: np.ndarray | None = None,
    ) -> "core.Solution":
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
    ) -> "core.Solution":
        if space == "sample":
            unknown = None if self.is_complete else self.guessed_grams.unknown
            targets = self.rows if unknown is None else replace(self.rows, unknown=unknown)
            return core.solve_in_sample_space(
                self.grams, targets, *job, probes is not None, progress
            )
        rows = (self.rows, self.scaling) if self.is_complete else (self.guessed_rows[0], None)
        scaled = None if probes is None else self.scaled(probes)
        return core.solve_in_feature_space(*rows, self.dtype is np.float32, *job, scaled, progress)


def _class_factors(
    settings: Settings, classes: np.ndarray, totals: np.ndarray, n_rows: int
) -> tuple[float, np.ndarray]:
    """What turns the rows' weights into counts, and that times the weight of each class."""
    weights, seen = np.ones(len(classes)), totals > 0
    if isinstance(settings.class_weight, Mapping):
        weights = _listed_weights(settings.class_weight, classes.tolist())
    elif settings.class_weight == "balanced":
        weights = seen * (totals.sum() / seen.sum()) / np.where(seen, totals, 1)
    if not (total := (weights * totals).sum()):
        raise ValueError("class_weight gives every class that has samples a weight of zero.")
    # Weights that come to less than one sample a class cannot be counts. Read as such, they would
    # let the penalties erase the model, so they are scaled to average one.
    unit = 1.0 if totals.sum() >= seen.sum() else n_rows / totals.sum()
    return unit, weights if total >= seen.sum() else weights * n_rows / total


def _listed_weights(class_weight: Mapping, names: list[Any]) -> np.ndarray:
    # A class may be absent from a batch, so only a key of the wrong kind is a mistake.
    if any(isinstance(key, str) != isinstance(names[0], str) for key in class_weight):
        raise ValueError(f"class_weight names {list(class_weight)}, but the classes are {names}.")
    return np.array(
        [
            check_number(f"class_weight[{name!r}]", class_weight.get(name, 1), allow_zero=True)
            for name in names
        ]
    )
