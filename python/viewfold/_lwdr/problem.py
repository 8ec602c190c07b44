"""Scales the rows of a summary and builds their Gram matrices, for any number of solves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from viewfold._lwdr.cost import affordable_spaces
from viewfold._lwdr.kernel_view import KernelView
from viewfold._lwdr.labelled import run_bounds
from viewfold._lwdr.model import Model, Projection
from viewfold._lwdr.rule import Rule, TrainingFeatures
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary
from viewfold._lwdr.targets import class_factors
from viewfold._native import core
from viewfold._samples import Rows
from viewfold._scaling import Scaling, row_form, scaling_from
from viewfold._views import Views

Progress = Callable[[float], None] | None


@dataclass(frozen=True)
class Solution:
    """What the core returns, over the classes that have rows. See cpp/lwdr/problem.h."""

    space: str
    status: str
    coefficients: np.ndarray
    kernel_weights: np.ndarray
    view_norms: np.ndarray
    intercept: np.ndarray
    fitted: np.ndarray
    left_out: np.ndarray
    objectives: np.ndarray
    gap: float


class Problem:
    """Everything about a fit that does not depend on alpha, beta or gamma."""

    def __init__(
        self,
        summary: Summary,
        views: Views,
        settings: Settings,
        threads: int,
        dtype: type,
        moments: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """`moments` are those of another problem with the same rows, if there is one."""
        self.views, self.settings, self.threads, self.dtype = views, settings, threads, dtype
        self.class_weights, self.factors = class_factors(
            settings.class_weight, summary.classes, summary.class_totals, summary.n_rows
        )
        self.totals = summary.class_totals * (1 if self.factors is None else self.factors)
        if (factors := self.factors) is not None and not factors.all():
            summary = summary.mapped(lambda rows: rows[np.flatnonzero(factors[rows.labels])])

        self.form = row_form(settings.scaling, views.bounds)
        self.labelled, self.sample = summary.forms[self.form], summary.sample
        self.classes = run_bounds(self.labelled.labels)
        source = self.labelled.as_type(np.float64) if dtype is np.float64 else self.labelled
        rows, self.roots = source.weighted(self.form, factors)
        self.scaling = Scaling(None)
        if settings.scaling is not None or settings.fit_intercept:
            self.moments = moments or core.column_moments(rows, threads)
            self.scaling = scaling_from(
                settings.scaling, self.moments, views.bounds, summary.levels != 0
            )
        self.rows = self.scaling.applied_to(rows)
        self.kernel_views: list[KernelView] = []

    @cached_property
    def spaces(self) -> list[str]:
        shape = (len(self.roots), self.views.width, len(self.views), len(self.classes) - 1)
        return affordable_spaces(*shape, bool(self.settings.kernels))

    @cached_property
    def grams(self) -> np.ndarray:
        """Each view's n × n matrix."""
        kernels, n = self.settings.kernels, len(self.roots)
        grams: np.ndarray
        if len(kernels) < len(self.views):
            grams = core.sample_grams(self.rows, self.threads).astype(self.dtype, copy=False)
            grams[list(kernels)] = 0
        else:
            grams = np.zeros((len(kernels), n, n), self.dtype)
        if kernels:
            rows = self.scaling.applied_to(self.labelled.unweighted(self.form))
            evened = self.scaling.name in ("standard", "pareto")
            self.kernel_views = [
                KernelView.fit(
                    kernel, k, f"view {name!r}", evened, rows, self.roots, grams[k], self.threads
                )
                for k, name in enumerate(self.views.names)
                if (kernel := kernels.get(k)) and self.views_seen[k]
            ]
        return grams

    @cached_property
    def scaled_rows(self) -> Rows:
        """The rows for the feature space, which reads them twice an iteration."""
        if sparse.issparse(self.rows.values):
            return self.rows._replace(values=self.rows.values.astype(self.dtype, copy=False))
        plain = all(part is None for part in self.rows[2:])
        values = self.rows.values if plain else core.densify(self.rows, self.threads)
        return Rows(values.astype(self.dtype, copy=False), self.rows.bounds)

    @cached_property
    def views_seen(self) -> np.ndarray:
        present = self.labelled.present
        return (
            np.ones(len(self.views), bool) if present is None else np.asarray(present.any(axis=0))
        )

    @property
    def alpha_bounds(self) -> np.ndarray:
        """From this alpha on, each class's features are zero at the optimum."""
        return np.minimum(self.settings.gamma, np.sqrt(self.totals))

    @property
    def even_weights(self) -> np.ndarray:
        """Equal view weights on the simplex. A view that no row has gets next to none."""
        return self.views_seen / self.views_seen.sum() + 1e-24

    def solve(
        self,
        settings: Settings,
        progress: Progress = None,
        *,
        start: np.ndarray | None = None,
        leave_one_out: bool = False,
    ) -> Solution:
        """Solve from the view weights `start`, in the other space too if rounding defeats one."""
        if not settings.learn_view_weights:
            start = np.ones(len(self.views))
        elif start is None:
            start = self.even_weights
        solution = None
        for space in ["sample"] if leave_one_out else self.spaces:
            common = (self.classes, self.roots, settings, start)
            if space == "sample":
                found = core.solve_in_sample_space(
                    self.grams, *common, leave_one_out, self.threads, progress
                )
            else:
                found = core.solve_in_feature_space(
                    self.scaled_rows, *common, self.threads, progress
                )
            if solution is None or found["status"] != "broken down":
                solution = Solution(space, **found)
            if solution.status in ("converged", "out of iterations") or self.dtype is np.float32:
                break
        assert solution is not None
        return solution

    def model(self, solution: Solution) -> Model:
        """Turn a solution into a model over all classes, those without rows included."""
        dual = self.over_all_classes(solution.coefficients)
        coefficients, kernel_views = dual, []
        if solution.space == "sample":
            weights = solution.kernel_weights.copy()
            kernel_views = [view.with_dual(weights[view.view] * dual) for view in self.kernel_views]
            weights[list(self.settings.kernels)] = 0
            scale = weights.repeat(self.views.widths)
            scale = scale if self.scaling.scale is None else scale * self.scaling.scale
            coefficients = core.back_project(self.rows._replace(scale=scale), dual, self.threads)
        coefficients = coefficients.astype(self.dtype, copy=False)
        intercept = self.over_all_classes(solution.intercept)
        projection = Projection(self.form, self.scaling, coefficients, intercept, kernel_views)
        return Model(projection, self._rule(projection, self.over_all_classes(solution.fitted)))

    def _rule(self, projection: Projection, fitted: np.ndarray) -> Rule:
        rows, sample, settings = self.labelled, self.sample, self.settings
        if sample is rows:
            features = fitted / self.roots[:, None]
        else:
            features = projection.features(
                sample.as_type(self.dtype).unweighted(self.form), self.threads
            )
        if self.factors is not None:
            fitted = fitted / np.sqrt(self.factors)[rows.labels, None]
        # Without an intercept, two classes' features of centred rows lie on one line, where every
        # cosine is ±1. The class shares move that line off the origin, as an intercept would.
        centred = settings.scaling is not None or bool(settings.kernels)
        on_a_line = len(self.classes) == 3 and centred and not settings.fit_intercept
        offset = self.totals / self.totals.sum() * on_a_line
        training = TrainingFeatures(rows, fitted, sample, features, offset)
        return Rule.of(training, settings.n_neighbors, self.class_weights, self.threads)

    def over_all_classes(self, values: np.ndarray) -> np.ndarray:
        """Widen the last axis with zeros for the classes that have no rows."""
        if values.shape[-1] == len(self.totals):
            return values
        wide = np.zeros((*values.shape[:-1], len(self.totals)))
        wide[..., self.labelled.labels[self.classes[:-1]]] = values
        return wide
