"""LRCCF: the same factorization, constrained by a few labels."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length
from sklearn.utils.metaestimators import available_if

from viewfold._cluster.predictor import ConceptPredictor
from viewfold._data.frames import check_same_index
from viewfold._data.labels import read_partial_classes
from viewfold._data.params import check_count
from viewfold._data.tables import read_training_table
from viewfold._estimators.factorization import ConceptFactorization


def _is_calibrated(estimator: Any) -> bool:
    if len(getattr(estimator, "classes_", ())) > 1 and estimator._predictor_.rule is None:
        raise AttributeError("A model saved by viewfold 0.1.0 has no probabilities. Fit it again.")
    return True


class LRCCF(ClassifierMixin, ConceptFactorization):
    """LRCF with partial labels: labelled samples of one class share one row of V.

    The labels also shape the metric and the start, and add no parameter. One that the data
    contradicts is not tied to its class. The other samples' classes are inferred.

    Parameters
    ----------
    n_clusters : int or None, default=None
        The model has this many clusters, or one for each labelled class if that is more. Ask for
        more than the labelled classes to find classes that have no labelled sample.
    **others
        As for :class:`LRCF`. ``regularizer=None`` gives constrained concept factorization (CCF).

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labelled classes.
    transduction_ : ndarray of shape (n_samples,)
        A class from ``classes_`` for each training sample. Given labels are kept.
    doubted_ : ndarray of bool, of shape (n_samples,)
        The given labels that are more likely wrong than right, and were not tied.
    labels_ : ndarray of shape (n_samples,)
        Each training sample's cluster. From the spectral start, cluster ``c`` is ``classes_[c]``,
        and higher numbers are clusters without a label.
    **others
        As for :class:`LRCF`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [0.3], [5.0], [5.1], [5.2], [5.3]]
    >>> y = ["low", None, None, None, None, None, None, "high"]
    >>> LRCCF(n_neighbors=2).fit(X, y).transduction_[3:5].tolist()
    ['low', 'high']
    """

    __module__ = "viewfold"  # the name that pickles and tracebacks show

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        views: Any = None,
        regularizer: str | None = "local",
        n_neighbors: int | str = "auto",
        alpha: float = 10.0,
        orthogonality: float = 3.0,
        scaling: str | None = "auto",
        view_weights: Any = "auto",
        kernel: Any = "linear",
        kernel_params: dict[str, Any] | None = None,
        init: Any = "spectral",
        solver: str = "coordinate",
        tol: float | str = "auto",
        max_iter: int = 2000,
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """Factorize X under the constraints of the known labels.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            Labels, with -1, None, NaN or ``pd.NA`` where they are unknown. Among numbers that have
            one of the last three marks, -1 is a class, if the other is +1 or the marks outnumber
            it. Otherwise that is ambiguous, and refused.
        graph : array or sparse matrix, default=None
            Your own neighbours, as for :meth:`LRCF.fit`.

        Returns
        -------
        self
        """
        asked = 1 if self.n_clusters is None else self.n_clusters
        asked = check_count("n_clusters", asked, also="None")
        table, views = read_training_table(X, self.views)
        check_same_index(X, y, "y")
        classes, codes = read_partial_classes(y)
        if not len(classes):
            raise ValueError("y has no known label. To cluster without labels, use LRCF.")
        check_consistent_length(table, codes)
        n_clusters = max(asked, len(classes))
        if n_clusters == 1:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. Label a sample of another class, "
                "or set n_clusters to look for classes without labels."
            )
        self._fit(table, views, n_clusters, graph, classes, codes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample, from ``classes_``."""
        best = self._for_new(X, ConceptPredictor.class_scores).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class. The scores are log probabilities, but for a constant in each row.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            For two classes, the score of ``classes_[1]`` less that of ``classes_[0]``.
        """
        scores = self._for_new(X, ConceptPredictor.class_scores)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(_is_calibrated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, as calibrated on labels that were held out.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return softmax(self._for_new(X, ConceptPredictor.class_scores), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on the samples whose label in `y` is known."""
        check_same_index(X, y, "y")
        predicted = self.predict(X)
        classes, codes = read_partial_classes(y, self.classes_)
        check_consistent_length(predicted, codes, sample_weight)
        if not (known := codes >= 0).any():
            raise ValueError("y has no known label to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(classes[codes[known]], predicted[known], sample_weight=weights))
