"""The LWDRCV estimator."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from viewfold._classify.fit import require_classes, warn_of_measurements
from viewfold._classify.routes import require_room
from viewfold._classify.selection import bounded_rows, fit_selecting
from viewfold._classify.settings import Settings
from viewfold._data.frames import check_same_index
from viewfold._data.kernels import require_used_params
from viewfold._data.samples import Samples, read_targets
from viewfold._data.tables import read_training_table
from viewfold._estimators.classifier import ViewClassifier
from viewfold._estimators.folds import Folds
from viewfold._estimators.grid import full_grid, is_auto, read_choices, read_selections
from viewfold._estimators.tuning import Tuning, candidate
from viewfold._runtime.progress import progress_bar


class LWDRCV(ViewClassifier):
    """:class:`LWDR` that chooses its kernel, scaling, ``alpha`` and ``beta`` on the training rows.

    By default it averages the best linear and the best Gaussian model. A model with a kernel has no
    coefficients, and a pickle of it holds training rows. ``kernels=["linear"]`` avoids both.

    Parameters
    ----------
    views : list of int, dict or None, default=None
        As in :class:`LWDR`.
    alphas : sequence of float, default=(0.1, 0.5)
    betas : sequence of float or "auto", default="auto"
        ``"auto"`` is 0.1, 1 and 10, with 0.01 from 20 rows a class, and 0.001 from 200.
    kernels : sequence or "auto", default="auto"
        Each entry is a value for ``kernel``, and one model is kept. ``"auto"`` tries ``"linear"``,
        and tunes ``"rbf"`` one parameter at a time, its width, roots and view weights included.
        Their two winners are averaged unless one is far behind, or ``cv``, ``scoring``,
        ``n_neighbors`` or ``n_features_to_select`` is set.
        Any ``kernel_params`` fix both the width and the roots. ``n_landmarks="auto"`` gives
        the views equal shares of about 3,584, or of fewer if memory is short.
    scalings : sequence, default=("standard", "cosine", "pareto")
        Each entry is a value for ``scaling``. If :class:`LWDR` would give the views different ones
        of these, that mixture is tried too.
    cv : int, splitter, iterable or None, default=None
        None scores each candidate from one fit, by closed-form leave-one-out margins on up to
        2,000 rows, and works from two samples a class. The first kernel, ``alpha`` and ``beta``,
        at the scaling that :class:`LWDR` would choose, are then kept unless a candidate beats
        them by two standard errors. Any other value means what it does in
        ``GridSearchCV``.
    scoring : str, callable or None, default=None
        The score of a fold, by default accuracy. With ``cv=None``, it brings up to five
        stratified folds in place of the margins.
    n_features_to_select : int, dict, "soft", list or None, default=None
        As in :class:`LWDR`, or a list of such values to choose from, of which the first is kept
        unless another is clearly better. They are tried with the first of ``scalings`` and, under
        ``kernels="auto"``, the linear kernel. None and ``kernels="auto"`` also try ``"soft"``, if
        there are as many columns as rows. No row is judged under a selection that saw it.
    gamma, kernel_params, n_landmarks, learn_view_weights, fit_intercept, class_weight
        As in :class:`LWDR`.
    n_neighbors, tol, max_iter, keep_rows, n_threads, verbose
        As in :class:`LWDR`.

    Attributes
    ----------
    best_params_ : dict
        The parameters of :class:`LWDR` that scored best.
    averaged_params_ : list of dict
        Those of each model that is averaged, from ``best_params_`` on. The attributes of
        :class:`LWDR` describe their fits on all rows: ``intercept_`` is their mean, ``dual_gap_``
        the largest, ``view_weights_`` of the first that learns them, and the rest of the first.
    best_score_ : float
    best_index_ : int
    cv_results_ : dict of arrays
        One entry a candidate, ready for ``pandas.DataFrame``: ``params``, each ``param_*``,
        ``mean_test_score`` and ``rank_test_score``. Folds add ``std_test_score`` and each
        ``split*_test_score``. Margins add ``mean_margin`` and ``left_out_accuracy``, and their
        ``mean_test_score`` has the two standard errors taken off, and is lowest where that accuracy
        is clearly worse than the best. A candidate that cannot be fitted scores NaN.
    """

    __module__ = "viewfold"  # the name that pickles and tracebacks show

    def __init__(
        self,
        views: Any = None,
        *,
        alphas: Any = (0.1, 0.5),
        betas: Any = "auto",
        kernels: Any = "auto",
        scalings: Any = ("standard", "cosine", "pareto"),
        cv: Any = None,
        scoring: Any = None,
        gamma: float = 1.0,
        kernel_params: Any = None,
        n_landmarks: int | str = "auto",
        learn_view_weights: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        n_neighbors: int | str = "auto",
        n_features_to_select: Any = None,
        tol: float = 1e-4,
        max_iter: int = 500,
        keep_rows: bool = False,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every candidate, and fit the best on all rows.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`LWDR.fit`. The weights count in the scores too.
        groups : array-like of shape (n_samples,), default=None
            For a ``cv`` that keeps groups together.

        Returns
        -------
        self
        """
        table, views = read_training_table(X, self.views)
        given = read_targets(table, views, X, y, sample_weight)
        choices = read_choices(self, len(given) / len(given.classes))
        grid = full_grid(self, choices, table.shape)
        self._check_candidates(given, [candidate(self, views, each) for each in grid])
        check_same_index(X, groups, "groups")
        first, folds = candidate(self, views, grid[0]), None
        if not (self.cv is None and self.scoring is None and groups is None):
            folds = Folds(self, table if views.columns is None else X, y, given, groups)

        with progress_bar(self.verbose, "LWDRCV", "score") as progress:
            rows = bounded_rows(given, first).copy(first.threads)
            tuning = Tuning(self, views, rows, folds, progress)
            usual, scalings = tuning.usual_scaling(grid[0], self.scalings), list(self.scalings)
            with_usual = choices | {"scaling": scalings + [usual] * (usual not in scalings)}
            families = [tuning.family(full_grid(self, with_usual, table.shape), usual)]
            if is_auto(self.kernels) and None in read_selections(self.n_features_to_select):
                with suppress(MemoryError):  # so many views that even the scored rows do not fit
                    families.append(tuning.gaussian_family(choices, len(given)))
        results, chosen = tuning.outcome(families)
        if np.isnan(score := results["mean_test_score"][chosen[0]]):
            fit_selecting(given, first)  # its own error says best what is wrong
            raise ValueError(
                f"No candidate could be scored with cv={self.cv!r}, scoring={self.scoring!r}."
            )
        if not (is_auto(self.n_neighbors) and self.n_features_to_select is None):
            chosen = chosen[:1]
        fitted = [dict(results["params"][place]) for place in chosen]
        self._store(
            *(fit_selecting(given, tuning.settings(params)) for params in fitted),
            cv_results_=results,
            best_index_=chosen[0],
            best_params_=fitted[0],
            best_score_=float(score),
            averaged_params_=fitted,
        )
        return self

    def _check_candidates(self, given: Samples, candidates: list[Settings]) -> None:
        if any("auto" in each.scalings for each in candidates):
            raise ValueError(
                "scalings cannot hold 'auto', or leave a view out. List those to choose from."
            )
        if self.kernel_params and not is_auto(self.kernels):
            with_kernel = {view for each in candidates for view in each.kernels}
            require_used_params(self.kernel_params, candidates[0].views, with_kernel)
        require_classes(given, candidates[0])
        warn_of_measurements(given)
        kernels = max((each.kernels for each in candidates), key=len)
        require_room(given, replace(candidates[0], scaling="auto", selection=None, kernels=kernels))
