"""What a fitted LWDR or LWDRCV can do."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from viewfold._classify.fit import Fit
from viewfold._classify.model import Group, Model
from viewfold._classify.settings import Settings
from viewfold._data.frames import check_same_index
from viewfold._data.kernels import read_view_kernels, require_used_params
from viewfold._data.labels import read_full_labels
from viewfold._data.params import check_count, check_number, check_option, check_threads
from viewfold._data.scaling import SCALINGS, Name, shortest_name
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._estimators.base import Estimator
from viewfold._runtime.native import core

_FLAG = (True, False)


def _is_calibrated(estimator: Any) -> bool:
    if "_models_" in vars(estimator) and not estimator._model_.full.rule.reach:
        raise AttributeError("A model saved by viewfold 0.1.0 has no probabilities. Fit it again.")
    return True


class ViewClassifier(ClassifierMixin, Estimator):
    classes_: np.ndarray
    _models_: list[Model]  # whose answers are averaged

    def transform(self, X: Any) -> np.ndarray:
        """Return the learned features.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            A view that is all NaN in a row is missing, and the row is mapped by a model for its
            other views. Other NaNs are filled with their column's training mean.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._for_each_row(X, lambda group, threads: group.features)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by how near the features are to those of its training samples.

        The scores are the log probabilities, but for a constant in each row. With an integer
        ``n_neighbors``, a score is instead the mean cosine to that many of those samples.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, the score of ``classes_[1]`` less that of ``classes_[0]``.
        """
        return self._for_each_row(X, _decisions)

    @available_if(_is_calibrated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, as calibrated on left-out training rows.

        A row that lacks views gets the probabilities that its own views warrant.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    @available_if(_is_calibrated)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of :meth:`predict_proba`, which stays finite where that is zero."""
        logs = self._for_each_row(X, _log_probabilities)
        return logs if len(self._models_) == 1 else log_softmax(logs, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class, which has the largest :meth:`decision_function`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self._for_each_row(X, _scores).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows of ``X`` that are predicted as in ``y``."""
        check_same_index(X, y, "y")
        check_same_index(X, sample_weight, "sample_weight")
        classes, codes = read_full_labels(y, "y")
        return super().score(X, classes[codes], sample_weight)

    def view_contributions(self, X: Any, *, centred: bool = False) -> np.ndarray:
        """Split the features of each sample among its views.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        centred : bool, default=False
            Measure each view from its training mean, which shows what sets a sample apart. The
            sum is then ``transform(X)`` less a constant: with an intercept, the mean features.

        Returns
        -------
        ndarray of shape (n_samples, n_views, n_classes)
            Sums over the views to ``transform(X) - intercept_``. A missing view contributes zero.
        """
        check_is_fitted(self)
        if centred and any(model.full.scaling.centre is None for model in self._models_):
            raise ValueError(
                "centred=True needs the training means: fit with a scaling or an intercept."
            )
        return self._for_each_row(X, partial(_contributions, centred))

    @property
    def support_(self) -> np.ndarray:
        """A mask over the columns of ``X``: those of the signature, or else all."""
        check_is_fitted(self)
        columns, support = np.arange(self._views_.width), self._model_.support
        return np.isin(columns, columns if support is None else support)

    @property
    def coef_(self) -> np.ndarray:
        """Coefficients of shape (n_classes, n_features), for the linear kernel only.

        ``transform(X) == X @ coef_.T + intercept_``, once each row of some views of ``X`` has unit
        length: those of two or more columns whose ``scaling_`` is ``"cosine"``, and those of ten or
        more where it is ``"pareto"``. In a signature, only the selected columns count for that.
        """
        check_is_fitted(self)
        if self._kernel_views:
            raise AttributeError("coef_ exists only if every view has the linear kernel.")
        coefficients = self._views_.in_user_order(self._model_.full.folded_coefficients.T)
        return coefficients.astype(self.intercept_.dtype)

    def named_coefficients(self, *, scaled: bool = True) -> Any:
        """Return the coefficients of the linear views as a pandas DataFrame.

        Parameters
        ----------
        scaled : bool, default=True
            Give the coefficients of the scaled columns, whose sizes can be compared. If False,
            give those of ``coef_``, which are in the units of ``X``.

        Returns
        -------
        DataFrame
            One row for each (view, feature) in ``support_``, and one column for each class.
        """
        import pandas as pd

        check_is_fitted(self)
        views, predictor = self._views_, self._model_.full
        linear = [k for k in range(len(views)) if k not in self._kernel_views]
        if not linear:
            raise ValueError(
                "Only views with the linear kernel have coefficients, and there is none. Fit with "
                "kernel='linear', or LWDRCV with kernels=['linear']."
            )
        names = [(views.names[k], label) for k in linear for label in views.feature_labels(k)]
        values = predictor.coefficients if scaled else predictor.folded_coefficients
        spans = views.slices
        table = pd.DataFrame(
            np.concatenate([values[spans[k]] for k in linear]),
            pd.MultiIndex.from_tuples(names, names=["view", "feature"]),
            self.classes_,
        )
        return table[self.support_[np.concatenate([views.positions(k) for k in linear])]]

    def _for_each_row(self, X: Any, answer: Callable[..., np.ndarray]) -> np.ndarray:
        """The mean of each model's `answers`."""

        def mean(table: Table, threads: int) -> np.ndarray:
            first, *others = (model.answers(answer, table, threads) for model in self._models_)
            return sum(others, first) / len(self._models_) if others else first

        return self._for_table(X, mean)

    def _read_settings(self, views: Views, **candidate: Any) -> Settings:
        """Check the parameters. Those of a `candidate` take the place of the estimator's own."""
        params = vars(self) | candidate
        class_weight = params["class_weight"]
        balanced = isinstance(class_weight, str) and class_weight == "balanced"
        if not (class_weight is None or balanced or isinstance(class_weight, Mapping)):
            raise ValueError(
                "class_weight must be None, 'balanced' or a dict from class to weight; "
                f"got {class_weight!r}."
            )
        check_option("keep_rows", self.keep_rows, _FLAG)
        kernel, kernel_params = params["kernel"], params["kernel_params"]
        is_linear = isinstance(kernel, str) and kernel == "linear" and kernel_params is None
        kernels = {} if is_linear else read_view_kernels(kernel, kernel_params, views)
        if kernel_params and not candidate:
            require_used_params(kernel_params, views, kernels)
        return Settings(
            views=views,
            alpha=check_number("alpha", params["alpha"], allow_zero=True),
            beta=check_number("beta", params["beta"]),
            gamma=check_number("gamma", params["gamma"]),
            scaling=_read_scaling(params["scaling"], views),
            kernels=kernels,
            learn_view_weights=check_option(
                "learn_view_weights", params["learn_view_weights"], _FLAG
            ),
            fit_intercept=check_option("fit_intercept", self.fit_intercept, _FLAG),
            class_weight=dict(class_weight) if isinstance(class_weight, Mapping) else class_weight,
            n_neighbors=_count_or_auto("n_neighbors", params["n_neighbors"]),
            n_landmarks=_count_or_auto("n_landmarks", params["n_landmarks"]),
            solver=check_option("solver", params["solver"], ("admm", "paper")),
            tol=check_number("tol", params["tol"], allow_zero=True),
            max_iter=check_count("max_iter", params["max_iter"]),
            threads=check_threads(self.n_threads),
            selection=_read_selection(params["n_features_to_select"], params["scaling"], views),
        )

    def _store(self, *fits: Fit, **more: Any) -> None:
        """Take on the attributes of a fit, or of several to average, the best first."""
        model, solution, summary = fits[0]
        views, name = model.settings.views, model.full.scaling.name
        by_view = dict(zip(views.names, model.full.scaling.names, strict=True))
        intercept = sum(fit.model.full.base(False) for fit in fits) / np.float64(len(fits))
        attributes = {
            "classes_": summary.rows.classes,
            "scaling_": by_view if isinstance(name, tuple) else name,
            "n_gross_cells_": views.in_user_order(summary.cells.n_gross),
            "view_weights_": _view_weights(fits),
            "intercept_": intercept.astype(summary.rows.values.dtype),
            "objective_history_": solution.objectives,
            "dual_gap_": max(fit.solution.gap for fit in fits),
            "n_iter_": len(solution.objectives),
            "_models_": [fit.model for fit in fits],
        }
        if model.support is not None:
            attributes["_signature_"] = views.narrowed(model.support)
            attributes["selection_frequency_"] = model.frequency
        self._replace_fit(views, attributes | more)

    def _attributes_to_save(self) -> dict[str, Any]:
        if "_models_" not in (attributes := self.__dict__):
            return attributes
        keep_rows = (
            check_option("keep_rows", self.keep_rows, _FLAG) or "_is_checkpoint_" in attributes
        )
        return attributes | {"_models_": [model.to_save(keep_rows) for model in self._models_]}

    @property
    def _model_(self) -> Model:
        return self._models_[0]

    @property
    def _kernel_views(self) -> set[int]:
        return {view for model in self._models_ for view in model.settings.kernels}

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _view_weights(fits: tuple[Fit, ...]) -> np.ndarray:
    """Those of the first fit that learned them, or else the fixed ones."""
    for model, solution, _ in fits:
        if model.settings.learn_view_weights and solution.view_norms.any():
            return solution.view_norms / solution.view_norms.sum()
    return fits[0].solution.view_weights


def _count_or_auto(name: str, given: Any) -> int | None:
    is_automatic = isinstance(given, str) and given == "auto"
    return None if is_automatic else check_count(name, given, also="'auto'")


def _read_scaling(scaling: Any, views: Views) -> Name:
    if not isinstance(scaling, Mapping | list | tuple):
        return check_option("scaling", scaling, SCALINGS)
    names = views.for_each("scaling", scaling, "auto")
    return shortest_name(tuple(check_option("A view's scaling", x, SCALINGS[:-1]) for x in names))


def _read_selection(given: Any, scaling: Any, views: Views) -> Any:
    name = "n_features_to_select"
    if given is None:
        return None
    if isinstance(given, str) and given == "soft":
        if scaling is None:
            raise ValueError(f'{name}="soft" works through the scaling, which must not be None.')
        return given
    if not isinstance(given, Mapping):
        return check_count(name, given, also='a dict by view name, "soft" or None')
    counts = views.for_each(name, given, views.width)
    if not any(counts := [check_count(f"Each of {name}", count, least=0) for count in counts]):
        raise ValueError(f"{name} leaves no feature. Give a view a positive count.")
    return tuple(counts)


def _log_probabilities(group: Group, threads: int) -> np.ndarray:
    logs = core.log_probabilities(group.features, group.predictor.rule, threads)
    return logs.astype(group.features.dtype, copy=False)


def _decisions(group: Group, threads: int) -> np.ndarray:
    scores, dtype = _scores(group, threads), group.features.dtype
    scores = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
    return scores.clip(-np.finfo(dtype).max, np.finfo(dtype).max).astype(dtype, copy=False)


def _contributions(centred: bool, group: Group, threads: int) -> np.ndarray:
    found = group.predictor.contributions(group.samples, centred, group.full, threads)
    return found.astype(group.features.dtype, copy=False)


def _scores(group: Group, threads: int) -> np.ndarray:
    return core.class_scores(group.features, group.predictor.rule, threads)
