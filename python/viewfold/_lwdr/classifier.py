"""What a fitted LWDR or LWDRCV can do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viewfold._input import check_same_index, input_attributes, read_new_table
from viewfold._lwdr.fitted import Answer, Fitted
from viewfold._lwdr.fitting import Outcome
from viewfold._lwdr.model import Model
from viewfold._params import check_threads
from viewfold._samples import Rows
from viewfold._saving import SavedFormatMixin
from viewfold._views import Views


class ViewClassifier(
    SavedFormatMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClassifierMixin,
    TransformerMixin,
    BaseEstimator,
):
    views: Any
    n_threads: int | None
    classes_: np.ndarray
    intercept_: np.ndarray
    _fitted_: Fitted

    def transform(self, X: Any) -> np.ndarray:
        """Return the learned features.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            A view that is all NaN in a row is missing, and the row is mapped by the model that a
            fit on its other views gives.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._answer(
            X, check_threads(self.n_threads), lambda model, rows, features: features
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class by how near the features are to those of its training samples.

        With an integer ``n_neighbors``, the score is the mean cosine to that many of them.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, the score of ``classes_[1]`` less that of ``classes_[0]``.
        """
        return self._from_scores(X, _as_decision)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the largest :meth:`decision_function`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self._from_scores(X, lambda scores, _: scores.argmax(axis=1))
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows of ``X`` that are predicted as in ``y``."""
        check_same_index(X, y, "y")
        check_same_index(X, sample_weight, "sample_weight")
        return super().score(X, y, sample_weight)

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
        threads = check_threads(self.n_threads)
        check_is_fitted(self)
        if centred and self._fitted_.model.projection.scaling.centre is None:
            raise ValueError(
                "centred=True needs the training means: fit with a scaling or an intercept."
            )

        def contributions(model: Model, rows: Rows, _: np.ndarray) -> np.ndarray:
            shares = model.projection.contributions(rows, centred, threads)
            if rows.lift is not None:
                # The model for fewer views has its own intercept. Those views share the difference.
                extra = model.projection.base(centred) - self._fitted_.model.projection.base(
                    centred
                )
                shares += (rows.lift[0] / rows.lift[0].sum())[:, None] * extra
            return shares

        return self._answer(X, threads, contributions)

    @property
    def coef_(self) -> np.ndarray:
        """Coefficients of shape (n_classes, n_features), for the linear kernel only.

        ``transform(X) == X @ coef_.T + intercept_``, once each row of some views of ``X`` has unit
        length: those of two or more columns if ``scaling_`` is ``"cosine"``, and those of ten or
        more if it is ``"pareto"``.
        """
        check_is_fitted(self)
        fitted = self._fitted_
        if fitted.settings.kernels:
            raise AttributeError("coef_ exists only if every view has the linear kernel.")
        coefficients = fitted.views.in_user_order(fitted.model.projection.folded_coefficients.T)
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
            One row for each (view, feature), and one column for each class.
        """
        import pandas as pd

        check_is_fitted(self)
        views, projection = self._fitted_.views, self._fitted_.model.projection
        linear = [k for k in range(len(views)) if k not in self._fitted_.settings.kernels]
        if not linear:
            raise ValueError(
                "Only views with the linear kernel have coefficients, and there is none. Fit with "
                "kernel='linear', or LWDRCV with kernels=['linear']."
            )
        labels = np.arange(views.width) if views.columns is None else views.columns
        names = [(views.names[k], label) for k in linear for label in labels[views.positions(k)]]
        values = projection.coefficients if scaled else projection.folded_coefficients
        spans = views.slices
        return pd.DataFrame(
            np.concatenate([values[spans[k]] for k in linear]),
            pd.MultiIndex.from_tuples(names, names=["view", "feature"]),
            self.classes_,
        )

    def _from_scores(
        self, X: Any, result: Callable[[np.ndarray, np.dtype], np.ndarray]
    ) -> np.ndarray:
        threads = check_threads(self.n_threads)

        def answer(model: Model, _: Rows, features: np.ndarray) -> np.ndarray:
            return result(model.rule.scores(features, threads), features.dtype)

        return self._answer(X, threads, answer)

    def _answer(self, X: Any, threads: int, answer: Answer) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        fitted = self._fitted_
        return fitted.answer(read_new_table(X, fitted.views, type(self).__name__), threads, answer)

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = hasattr(self.views, "__len__") and len(self.views) > 1
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _as_decision(scores: np.ndarray, dtype: np.dtype) -> np.ndarray:
    scores = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
    largest = np.finfo(dtype).max
    return scores.clip(-largest, largest).astype(dtype, copy=False)


def fitted_attributes(views: Views, outcome: Outcome, declared: bool = False) -> dict[str, Any]:
    """The attributes of an estimator after this outcome."""
    summary, settings, solution = outcome.summary, outcome.settings, outcome.solution
    weights = solution.kernel_weights
    if settings.learn_view_weights and solution.view_norms.any():
        weights = solution.view_norms / solution.view_norms.sum()
    intercept = outcome.model.projection.base(centred=False)
    return input_attributes(views) | {
        "classes_": summary.classes,
        "scaling_": settings.scaling,
        "view_weights_": weights,
        "intercept_": intercept.astype(np.float32) if summary.single_precision else intercept,
        "objective_history_": solution.objectives,
        "dual_gap_": solution.gap,
        "n_iter_": len(solution.objectives),
        "_fitted_": Fitted(views, settings, summary, outcome.model, outcome.automatic, declared),
    }
