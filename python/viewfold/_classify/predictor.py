"""A solved LWDR for one set of views: features from rows, and class scores from features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from viewfold._classify.kernel_view import KernelView
from viewfold._classify.problem import Problem
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.native import core


@dataclass(frozen=True)
class Predictor:
    """features = Z @ coefficients + intercept + the kernel views' shares, for scaled rows Z."""

    scaling: Scaling
    coefficients: np.ndarray  # (n_features, n_classes), and zero in a kernel view
    intercept: np.ndarray
    kernel_views: list[KernelView]
    rule: Any = None  # a core.Rule, which is fitted last, on the features

    @classmethod
    def of(cls, problem: Problem, solution: core.Solution) -> Self:
        """The predictor over all classes, those without rows included. It has no rule yet."""
        scaling, coefficients, intercept = (
            problem.scaling,
            solution.coefficients,
            solution.intercept,
        )
        kernel_views: list[KernelView] = []
        if solution.space == "sample":
            coefficients, intercept, kernel_views = _from_dual(problem, solution)
        elif not problem.is_complete:
            intercept = intercept - np.einsum("j,jc->c", problem.guessed_rows.means, coefficients)
        dtype = np.result_type(problem.dtype, problem.summary.rows.values.dtype)
        return cls(scaling, coefficients.astype(dtype, copy=False), intercept, kernel_views)

    def features(self, samples: Samples, threads: int) -> np.ndarray:
        features = core.project(samples, self.scaling, self.coefficients, threads)
        features += self.intercept
        for view in self.kernel_views:
            features += view.contribution(samples, threads)
        return features

    def contributions(
        self, samples: Samples, centred: bool, full: Self, threads: int
    ) -> np.ndarray:
        """Each view's share of features - full.base, as (n_samples, n_views, n_classes)."""
        scaling = self.scaling if centred else replace(self.scaling, centre=None)
        present = samples.present
        if present is None:
            present = np.ones((len(samples), len(scaling.unit_rows)), bool)
        shares = core.project_views(samples, scaling, self.coefficients, threads)
        shares = shares.reshape(*present.shape, -1)
        for kernel_view in self.kernel_views:
            shares[:, kernel_view.view] = kernel_view.contribution(samples, threads)
        # A predictor for fewer views has its own intercept. Those views share the difference.
        shares += np.outer(present[0] / present[0].sum(), self.base(centred) - full.base(centred))
        return shares

    @property
    def folded_coefficients(self) -> np.ndarray:
        """The coefficients of the columns before they are scaled."""
        scale = self.scaling.scale
        return self.coefficients * (1.0 if scale is None else scale[:, None])

    def base(self, centred: bool) -> np.ndarray:
        """The intercept, for rows that are centred or are not."""
        centre = self.scaling.centre
        if centred or centre is None:
            return self.intercept.copy()
        return self.intercept - np.einsum("j,jc->c", centre, self.folded_coefficients)


def _from_dual(
    problem: Problem, solution: core.Solution
) -> tuple[np.ndarray, np.ndarray, list[KernelView]]:
    """W = δZᵀA for each linear view, the intercept, and the kernel views."""
    rows, scaling, settings = problem.rows, problem.scaling, problem.settings
    dual, weights, intercept = solution.coefficients, solution.view_weights, solution.intercept
    duals = {}
    if not problem.is_complete:  # a guessed row hands its dual to the rows that it is a mixture of
        guesses = problem.guessed_grams
        intercept = intercept - np.einsum(
            "i,ic->c", np.einsum("k,ki->i", weights, guesses.means), dual
        )
        for view, mixture in guesses.mixtures.items():
            having, duals[view] = rows.present[:, view], dual.copy()
            duals[view][having] += core.project(mixture, None, dual[~having], settings.threads)
    kernel_views = []
    for each, centring in zip(problem.kernel_views, problem.centrings, strict=True):
        has, own = rows.present[:, each.view], weights[each.view] * duals.pop(each.view, dual)
        kernel_views.append(each.with_dual(own[has], problem.weights[has], centring))
    if len(settings.kernels) == len(settings.views):
        return np.zeros((settings.views.width, dual.shape[1])), intercept, kernel_views
    scale = weights.repeat(settings.views.widths) * (1 if scaling.scale is None else scaling.scale)
    coefficients = core.back_project(rows, replace(scaling, scale=scale), dual, settings.threads)
    spans = settings.views.slices if duals or settings.kernels else []
    for view in settings.kernels:
        coefficients[spans[view]] = 0
    for view, own in duals.items():
        alone = rows.of_views([view]), scaling.of_views([view], rows.bounds)
        coefficients[spans[view]] = core.back_project(*alone, weights[view] * own, settings.threads)
    return coefficients, intercept, kernel_views
