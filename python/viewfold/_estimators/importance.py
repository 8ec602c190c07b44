"""How much a fitted model relies on each view."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from viewfold._data.frames import check_same_index
from viewfold._data.params import check_count, check_scorer
from viewfold._data.samples import core_values, views_present
from viewfold._data.tables import read_new_table
from viewfold._data.views import fitted_model


def view_importance(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    n_repeats: int = 10,
    random_state: Any = 0,
) -> Bunch:
    """Measure how far the score falls when the rows of one view are shuffled.

    Without `y`, a clustering is scored by its adjusted Rand index with its own clusters of the
    unshuffled rows. So an importance of 0 changes no cluster, and 1 leaves nothing of them.

    Views that hold the same information cover for one another, so each can look unimportant.

    Parameters
    ----------
    estimator : LWDR, LWDRCV, LRCF or LRCCF
        Fitted. It may be frozen or calibrated, the last step of a ``Pipeline``, or the winner of a
        search.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        With `y`, held-out rows: on training rows, a view that was merely memorised looks important.
        A view is shuffled among the rows that have it.
    y : array-like of shape (n_samples,), default=None
        LWDR and LWDRCV need it.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is accuracy, or the adjusted Rand index for LRCF or without `y`.
    n_repeats : int, default=10
        Shuffles of each view.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Bunch
        ``view_names``; ``importances_mean`` and ``importances_std`` of shape (n_views,);
        ``importances`` of shape (n_views, n_repeats); and ``score``, with nothing shuffled.
    """
    n_repeats, rng = check_count("n_repeats", n_repeats), check_random_state(random_state)
    check_same_index(X, y, "y")
    check_is_fitted(estimator)
    estimator, X = _last_step(estimator, X)
    views = fitted_model(estimator, "view_importance")._views_for(X)
    if y is None and (scoring is not None or not hasattr(estimator, "labels_")):
        raise ValueError(
            "view_importance needs y, the rows' classes, unless it scores an LRCF or LRCCF by its "
            "own clusters, with scoring=None."
        )
    if y is None:
        scoring, y = _agreement_of_clusters, estimator._clusters(X)
    elif scoring is None and not hasattr(estimator, "classes_"):
        scoring = _agreement_of_clusters
    scorer = check_scorer(estimator, scoring)
    table, truth = read_new_table(X, views, type(estimator).__name__), np.asarray(y)

    def score(rows: Any) -> float:
        with warnings.catch_warnings():  # the columns are in order, and have lost their names
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return scorer(estimator, rows, truth)

    whole, present = score(table), views_present(core_values(table, views, 0), views, 0)
    drops = np.empty((len(views), n_repeats))
    for view in range(len(views)):
        columns = views.positions(view)
        having = np.flatnonzero(present[:, view])
        for repeat in range(n_repeats):
            order = np.arange(table.shape[0])
            order[having] = rng.permutation(having)
            drops[view, repeat] = whole - score(_shuffled(table, columns, order))
    return Bunch(
        view_names=list(views.names),
        importances_mean=drops.mean(axis=1),
        importances_std=drops.std(axis=1),
        importances=drops,
        score=whole,
    )


def _agreement_of_clusters(estimator: Any, X: Any, y: Any) -> float:
    return float(adjusted_rand_score(y, estimator._clusters(X)))


def _last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """What predicts, within any pipelines, searches and frozen models; and the X that it gets."""
    if isinstance(estimator, FrozenEstimator):
        return _last_step(estimator.estimator, X)
    if isinstance(estimator, Pipeline):
        return _last_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    best = getattr(estimator, "best_estimator_", None)
    return (estimator, X) if best is None else _last_step(best, X)


def _shuffled(table: Any, columns: np.ndarray, order: np.ndarray) -> Any:
    if sparse.issparse(table):
        others = np.setdiff1d(np.arange(table.shape[1]), columns)
        joined = sparse.hstack([table[:, others], table[:, columns][order]], format="csr")
        return joined[:, np.concatenate([others, columns]).argsort()]
    shuffled = np.array(table)
    shuffled[:, columns] = table[np.ix_(order, columns)]
    return shuffled
