"""The LWDRCV estimator."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import check_cv

from viewfold._classify.fit import require_classes, warn_of_measurements
from viewfold._classify.plan import choose_plan, open_scalings
from viewfold._classify.routes import needs_of_a_fit, require_room
from viewfold._classify.search import fit_candidates, leave_one_out
from viewfold._classify.selection import bounded_rows, fit_selecting
from viewfold._classify.settings import Settings
from viewfold._data.frames import check_same_index, is_pandas, take_rows
from viewfold._data.kernels import require_used_params
from viewfold._data.params import check_scorer
from viewfold._data.samples import Samples, read_targets
from viewfold._data.scaling import WIDE
from viewfold._data.tables import read_training_table
from viewfold._data.views import Views
from viewfold._estimators.classifier import ViewClassifier
from viewfold._estimators.lwdr import LWDR
from viewfold._runtime.memory import fits_in_memory, total
from viewfold._runtime.progress import Progress, progress_bar

# A kernel fit takes memory in n² and time in n³, which defaults should not spring on anyone.
_MOST_ROWS_FOR_A_KERNEL = 5000
_SELECT = "n_features_to_select"
_MOST_FOLDS = 5  # as in scikit-learn, and fewer if a class is smaller


class LWDRCV(ViewClassifier):
    """:class:`LWDR` that chooses its kernel, scaling, ``alpha`` and ``beta`` on the training rows.

    Parameters
    ----------
    views : list of int, dict or None, default=None
        As in :class:`LWDR`.
    alphas : sequence of float, default=(0.1, 0.5)
    betas : sequence of float, default=(0.1, 1.0, 10.0)
    kernels : sequence or "auto", default="auto"
        Each entry is a value for ``kernel``. ``"auto"`` tries ``"linear"`` and, up to 5,000
        samples and if it fits in memory, ``"rbf"``.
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
    gamma, kernel_params, learn_view_weights, fit_intercept, class_weight, n_neighbors
        As in :class:`LWDR`.
    tol, max_iter, keep_rows, n_threads, verbose
        As in :class:`LWDR`.

    Attributes
    ----------
    best_params_ : dict
        The chosen ``kernel``, ``scaling``, ``alpha`` and ``beta``, and any selection. All
        attributes of :class:`LWDR` describe the fit with these on all rows.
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
        betas: Any = (0.1, 1.0, 10.0),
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
        kernels = self._kernels(given, views)
        grid = self._grid(kernels, table.shape)
        candidates = [self._candidate(views, each) for each in grid]
        if any("auto" in each.scalings for each in candidates):
            raise ValueError(
                "scalings cannot hold 'auto', or leave a view out. List those to choose from."
            )
        if self.kernel_params and not isinstance(self.kernels, str):
            with_kernel = {view for each in candidates for view in each.kernels}
            require_used_params(self.kernel_params, views, with_kernel)
        check_same_index(X, groups, "groups")
        require_classes(given, candidates[0])
        warn_of_measurements(given)
        auto = replace(candidates[0], scaling="auto", selection=None)
        require_room(given, replace(auto, kernels=max((x.kernels for x in candidates), key=len)))

        rows = bounded_rows(given, candidates[0]).copy(auto.threads)
        chosen = choose_plan(open_scalings(auto), [rows], auto, 0).scaling.name
        if isinstance(chosen, tuple) and all(name in list(self.scalings) for name in chosen):
            grid = self._grid(kernels, table.shape, dict(zip(views.names, chosen, strict=True)))
            candidates = [self._candidate(views, each) for each in grid]
        with progress_bar(self.verbose, "LWDRCV", "score") as progress:
            if self.cv is None and self.scoring is None and groups is None:
                results = leave_one_out(rows, candidates, chosen, progress)
            else:
                results = self._cross_validate(X, y, given, groups, grid, candidates, progress)
        scores = np.nan_to_num(results["mean_test_score"], nan=-np.inf)
        best = int(scores.argmax())
        if np.isnan(results["mean_test_score"][best]):
            # The first candidate's own error says best what is wrong.
            fit_selecting(given, candidates[0])
            raise ValueError(
                f"No candidate could be scored with cv={self.cv!r}, scoring={self.scoring!r}."
            )

        names = dict.fromkeys(name for each in grid for name in each)
        columns = {f"param_{name}": [each.get(name) for each in grid] for name in names}
        ranks = {"rank_test_score": rankdata(-scores, "min").astype(np.int64)}
        self._store(
            fit_selecting(given, candidates[best]),
            cv_results_={"params": grid} | columns | results | ranks,
            best_index_=best,
            best_params_=dict(grid[best]),
            best_score_=float(scores[best]),
        )
        return self

    def _candidate(self, views: Views, params: dict[str, Any]) -> Settings:
        return self._read_settings(views, **{"solver": "admm", _SELECT: None} | params)

    def _kernels(self, given: Samples, views: Views) -> Any:
        if not (isinstance(self.kernels, str) and self.kernels == "auto"):
            return self.kernels
        rbf = LWDR(kernel="rbf")._read_settings(views)
        has_room = fits_in_memory(total(needs_of_a_fit(given, rbf)))
        return (
            ["linear", "rbf"] if has_room and len(given) <= _MOST_ROWS_FOR_A_KERNEL else ["linear"]
        )

    def _grid(
        self, kernels: Any, shape: tuple[int, int], *more_scalings: Any
    ) -> list[dict[str, Any]]:
        choices = {
            "kernel": kernels,
            "scaling": self.scalings,
            "alpha": self.alphas,
            "beta": self.betas,
        }
        for name, values in choices.items():
            if not (isinstance(values, list | tuple | np.ndarray) and len(values)):
                raise ValueError(
                    f"{name}s must be a list of one or more candidates; got {values!r}."
                )
        is_automatic, asked = isinstance(self.kernels, str), self.n_features_to_select
        selections = (
            list(asked) if isinstance(asked, list | tuple | range | np.ndarray) else [asked]
        )
        if not selections:
            raise ValueError(f"{_SELECT} is empty. List the counts to try.")
        grids = [
            choices | {"scaling": [*self.scalings, *more_scalings]}
            if each is None
            else choices
            | {
                "kernel": kernels[:1] if is_automatic else kernels,
                "scaling": self.scalings[:1],
                _SELECT: [each],
            }
            for each in selections
        ]
        if asked is None and is_automatic and shape[1] >= max(shape[0], WIDE) and self.scalings[0]:
            grids.append(
                {name: x[:1] for name, x in choices.items()}
                | {"beta": self.betas, _SELECT: ["soft"]}
            )
        return [
            dict(zip(grid, values, strict=True))
            for grid in grids
            for values in product(*grid.values())
        ]

    def _cross_validate(
        self,
        X: Any,
        y: Any,
        given: Samples,
        groups: Any,
        grid: list[Any],
        candidates: list[Settings],
        progress: Progress,
    ) -> dict[str, np.ndarray]:
        """As in GridSearchCV, the splitter and the scorer get X and y as they were given."""
        table, labels, weights = given.values, given.labels, given.weights
        if groups is not None and self.cv is None:
            raise ValueError(
                "groups needs a cv that keeps them together, such as StratifiedGroupKFold."
            )
        cv = int(np.clip(np.bincount(labels).min(), 2, _MOST_FOLDS)) if self.cv is None else self.cv
        scorer = check_scorer(LWDR(), self.scoring)
        is_weighted = (weights != 1).any() and _takes_weights(scorer)
        shared = {name: vars(self)[name] for name in LWDR().get_params().keys() & vars(self)}
        X, y = (
            table if candidates[0].views.columns is None else X,
            y if is_pandas(y) else given.classes[labels],
        )
        folds = []
        for parts in check_cv(cv, labels, classifier=True).split(X, y, groups=groups):
            train, test = (np.arange(len(labels))[part] for part in parts)  # from masks and lists
            seen = replace(given, values=table[train], labels=labels[train], weights=weights[train])
            require_classes(seen, candidates[0])
            held_out = take_rows(X, test), take_rows(y, test)
            weighting = {"sample_weight": weights[test]} if is_weighted else {}
            scores = [np.nan] * len(candidates)
            for i, fit in enumerate(fit_candidates(seen, candidates)):
                if fit is not None:
                    model = LWDR(**shared | {_SELECT: None} | grid[i])
                    model._store(fit)
                    scores[i] = _one_number(scorer(model, *held_out, **weighting))
                if progress is not None:
                    progress(scores[i])
            folds.append(scores)
        if not folds:
            raise ValueError(f"cv={self.cv!r} gave no splits. A generator can be used only once.")
        results = {f"split{i}_test_score": np.array(scores) for i, scores in enumerate(folds)}
        return results | {"mean_test_score": np.mean(folds, 0), "std_test_score": np.std(folds, 0)}


def _takes_weights(scorer: Any) -> bool:
    parameters = signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    if any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        return True
    warnings.warn(
        f"The scorer {scorer!r} takes no sample_weight, so only the fits are weighted.",
        stacklevel=4,
    )
    return False


def _one_number(score: Any) -> float:
    if isinstance(score, Mapping):
        raise ValueError(f"scoring must give one number to choose by, but it gave {list(score)}.")
    return float(score)
