"""How many clusters the data has, if any."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_consistent_length

from viewfold._cluster import counts as search
from viewfold._cluster.fit import check_shape
from viewfold._cluster.graph import NeighbourGraph
from viewfold._cluster.groups import Groups
from viewfold._cluster.products import InnerProducts
from viewfold._cluster.space import fit_space
from viewfold._cluster.structure import has_structure
from viewfold._data.frames import check_same_index
from viewfold._data.labels import read_partial_classes
from viewfold._data.params import check_count
from viewfold._data.tables import read_training_table
from viewfold._estimators.factorization import ConceptFactorization
from viewfold._runtime.progress import progress_bar


def choose_n_clusters(
    estimator: Any, X: Any, n_clusters: Any = None, *, y: Any = None, verbose: bool = False
) -> Bunch:
    """Score several numbers of clusters, suggest one, and say whether there are clusters at all.

    It cuts one neighbour graph, and subsamples of it, and runs no factorization. Real data often
    has several sensible counts, so look at the curve: :func:`viewfold.plot.n_clusters` draws it.

    Parameters
    ----------
    estimator : LRCF or LRCCF
        Gives the views, their scalings and weights, the neighbours, the seed and the threads. It
        need not be fitted, and is not changed.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    n_clusters : iterable of int, int or None, default=None
        The counts to try, or the largest. None tries each from 2 to 20, and then steps of about
        15% up to 100 or a fifth of the samples.
    y : array-like of shape (n_samples,), default=None
        Partial labels, for LRCCF. They shape the metric, and no count is below their classes.
    verbose : bool, default=False
        Show a progress bar, as the estimator's own ``verbose`` does too.

    Returns
    -------
    Bunch
        ``n_clusters``, the counts in rising order. For each, ``scores``, of which the highest is
        best, and ``stability``: the mean adjusted Rand index between the clusters of all samples
        and of 80% of them. ``best_n_clusters``. And ``has_structure``, which is False if the data
        falls into clusters no more clearly than one cloud would; the suggestion then means nothing.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from viewfold import LRCF
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> found = choose_n_clusters(LRCF(random_state=0), X)
    >>> found.best_n_clusters, found.has_structure
    (3, True)
    """
    if not isinstance(estimator, ConceptFactorization):
        raise TypeError(
            f"choose_n_clusters needs an LRCF or LRCCF; got {type(estimator).__name__}."
        )
    table, views = read_training_table(X, estimator.views)
    codes = np.full(table.shape[0], -1)
    if y is not None and hasattr(estimator, "predict_proba"):
        check_same_index(X, y, "y")
        check_consistent_length(table, codes := read_partial_classes(y)[1])
    fewest = max(codes.max() + 1, 2)
    counts = None if n_clusters is None else _read_counts(n_clusters, fewest)
    ends = (
        (fewest, search.highest_default(table.shape[0], fewest))
        if counts is None
        else counts[[0, -1]]
    )
    typical = int(np.clip(search.TYPICAL_COUNT, *ends))
    settings = clone(estimator)._read_settings(views, typical)
    check_shape(table, Groups.from_codes(codes), settings)

    shows = verbose or estimator.verbose
    with progress_bar(shows, "Subsamples", "stability", search.N_SUBSAMPLES) as progress:
        training = fit_space(table, codes, settings)
        index = training.space.index
        if index.is_kernel:  # checks it
            InnerProducts.of(index.values, settings.kernel, settings)
        graph = NeighbourGraph.of(index, None, settings)
        if counts is None:
            counts = search.default_counts(graph, fewest, settings.threads)
        if counts[-1] >= len(index.references):
            raise ValueError(
                f"To score n_clusters={counts[-1]}, X needs more distinct rows than that, but it "
                f"has {len(index.references)} in the views that the clusters use."
            )
        curve = search.score_counts(graph, counts, settings, progress)
    best = int(counts[curve.scores.argmax()])
    return Bunch(
        n_clusters=counts,
        **curve._asdict(),
        best_n_clusters=best,
        has_structure=has_structure(table, training, graph, best, settings),
    )


def _read_counts(given: Any, fewest: int) -> np.ndarray:
    if isinstance(given, Integral) or not np.iterable(given):
        return np.arange(fewest, check_count("n_clusters", given, least=fewest, also="a list") + 1)
    counts = np.unique([check_count("Each of n_clusters", each, least=fewest) for each in given])
    if not len(counts):
        raise ValueError("n_clusters is empty. Give the counts to try, such as range(2, 11).")
    return counts
