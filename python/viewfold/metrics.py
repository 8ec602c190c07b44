"""Scores for clusterings that scikit-learn does not have."""

from typing import Any

from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_consistent_length

from viewfold._data.frames import check_same_index
from viewfold._data.labels import read_full_labels

__all__ = ["clustering_accuracy"]


def clustering_accuracy(labels_true: Any, labels_pred: Any) -> float:
    """The share of samples that are right under the best one-to-one match of clusters to classes.

    Parameters
    ----------
    labels_true : array-like of shape (n_samples,)
        The classes.
    labels_pred : array-like of shape (n_samples,)
        The clusters. If there are more clusters than classes, the unmatched ones count as wrong.

    Returns
    -------
    float
        Between 0 and 1.

    Examples
    --------
    >>> clustering_accuracy(["a", "a", "b", "b"], [1, 1, 0, 1])
    0.75
    """
    check_same_index(labels_true, labels_pred, "labels_pred", "labels_true")
    _, classes = read_full_labels(labels_true, "labels_true")
    _, clusters = read_full_labels(labels_pred, "labels_pred")
    check_consistent_length(classes, clusters)
    counts = contingency_matrix(classes, clusters)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes))
