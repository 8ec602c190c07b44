"""A solved LWDR for one set of views: features from rows, and class scores from features."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from viewfold._classify.kernel_view import KernelView
from viewfold._classify.problem import Problem
from viewfold._classify.summary import subsample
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
    # The predictors for rows that lack views, as far as they have been needed. They are not saved.
    by_pattern: dict[bytes, "Predictor"] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, problem: Problem, solution: "core.Solution") -> Self:
        """The predictor over all classes, those without rows included."""
        rows, scaling, settings = problem.rows, problem.scaling, problem.settings
        coefficients, threads = solution.coefficients, settings.threads
        kernel_views = []
        if solution.space == "sample":  # W = δZᵀA for each linear view
            weights = solution.view_weights.copy()
            for view in problem.kernel_views:
                dual = weights[view.view] * coefficients
                kernel_views.append(view.with_dual(dual, rows, problem.weights))
            weights[list(settings.kernels)] = 0
            scale = weights.repeat(settings.views.widths)
            weighing = replace(
                scaling, scale=scale if scaling.scale is None else scale * scaling.scale
            )
            coefficients = core.back_project(rows, weighing, coefficients, threads)
        coefficients = coefficients.astype(problem.dtype, copy=False)
        predictor = cls(scaling, coefficients, solution.intercept, kernel_views)

        anchors = subsample([problem.summary.rows], threads)
        if problem.summary.reductions or len(anchors) < len(rows):
            features = predictor.features(anchors.as_type(problem.dtype, threads), threads)
        else:
            features = solution.fitted / np.sqrt(problem.weights)[:, None]
        # Without an intercept, two classes' features of centred rows lie on one line, where every
        # cosine is ±1. The class shares move that line off the origin, as an intercept would.
        centred = scaling.name is not None or bool(settings.kernels)
        on_a_line = np.count_nonzero(problem.totals) == 2 and centred and not settings.fit_intercept
        rule = core.fit_rule(
            training=rows,
            fitted=solution.fitted,
            subsample=replace(anchors, values=features, picks=None),
            offset=problem.totals / problem.totals.sum() * on_a_line,
            class_weights=problem.class_weights,
            n_neighbors=settings.n_neighbors or 0,
            threads=threads,
        )
        return replace(predictor, rule=rule)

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
        shares = np.empty((*present.shape, len(self.intercept)), samples.values.dtype)
        for view, own in enumerate(np.eye(present.shape[1], dtype=bool)):
            alone = replace(samples, present=present & own)
            shares[:, view] = core.project(alone, scaling, self.coefficients, threads)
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
