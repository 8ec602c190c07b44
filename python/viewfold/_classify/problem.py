"""Scales the rows of a summary and builds their Gram matrices, for any number of solves."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from viewfold._classify.kernel_view import KernelView
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary
from viewfold._data.params import check_number
from viewfold._data.scaling import Scaling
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
    ) -> None:
        """`moments` are those of the same rows under another scaling with the same unit rows."""
        self.settings, self.dtype, threads = settings, dtype, settings.threads
        rows = summary.rows_for(scaling)
        totals = rows.class_totals
        self.class_weights, factors = _class_factors(settings, rows.classes, totals, summary.n_rows)
        self.totals = totals * factors
        # From this alpha on, each class's features are zero at the optimum.
        self.alpha_bounds = np.minimum(settings.gamma, np.sqrt(self.totals))
        if not factors.all():
            summary = summary.mapped(lambda rows: rows[np.flatnonzero(factors[rows.labels])])
            rows = summary.rows_for(scaling)
        # Reduced rows stay in float64. Only their products are taken in float32.
        rows = rows.as_type(dtype, threads) if dtype is np.float64 else rows
        self.summary, self.rows = summary, replace(rows, class_factors=factors)
        self.weights = rows.weights * factors[rows.labels]
        self.views_seen = rows.present.any(axis=0)
        self.even_weights = self.views_seen / self.views_seen.sum()

        self.scaling = scaling
        if scaling.name is not None or settings.fit_intercept:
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

    def solve(
        self,
        spaces: list[str],
        settings: Settings,
        progress: Progress = None,
        *,
        start_weights: np.ndarray | None = None,
        leave_one_out: bool = False,
    ) -> "core.Solution":
        """Solve from these view weights, in the next space too if rounding defeats one."""
        weights = self.even_weights if start_weights is None else start_weights
        weights = weights if settings.learn_view_weights else np.ones(len(weights))
        solution = None
        for space in spaces:
            if space == "sample":
                found = core.solve_in_sample_space(
                    self.grams, self.rows, settings, weights, leave_one_out, progress
                )
            else:
                found = core.solve_in_feature_space(
                    self.rows, self.scaling, self.dtype is np.float32, settings, weights, progress
                )
            if solution is None or found.status != "broken down":
                solution = found
            if solution.status in ("converged", "out of iterations") or self.dtype is np.float32:
                break
        assert solution is not None
        return solution


def _class_factors(
    settings: Settings, classes: np.ndarray, totals: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The user's weight for each class, and the factor that its rows' weights get."""
    weights, seen = np.ones(len(classes)), totals > 0
    if isinstance(settings.class_weight, Mapping):
        weights = _listed_weights(settings.class_weight, classes.tolist())
    elif settings.class_weight == "balanced":
        weights = seen * (totals.sum() / seen.sum()) / np.where(seen, totals, 1)
    if not (total := (weights * totals).sum()):
        raise ValueError("class_weight gives every class that has samples a weight of zero.")
    # Weights that come to less than one sample a class cannot be counts. Read as such, they would
    # let the penalties erase the model, so they are scaled to average one.
    return weights, weights if total >= seen.sum() else weights * n_rows / total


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
