"""LRCF: clustering and representation without labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from viewfold._data.params import check_count
from viewfold._data.tables import read_training_table
from viewfold._estimators.factorization import ConceptFactorization


class LRCF(ClusterMixin, ConceptFactorization):
    """Local regularization concept factorization: clusters, and a non-negative representation.

    Writes the samples as ``X ≈ V Wᵀ X`` with ``W, V ≥ 0``. The concepts ``Wᵀ X`` are mixtures of
    samples, and each row of V should be predictable from its neighbours' rows. The objective is ::

        ‖X - V Wᵀ X‖² + λ [ tr(Vᵀ M V) + (orthogonality / 2) ‖Vᵀ V - I‖² ]

    with ``λ = alpha · trust · (the variance that the concepts could explain) / n_clusters``, where
    the trust measures how cleanly the graph falls into clusters. It is a reconstruction of the
    method of Shu, Zhao and Huang (2015), with additions that the manual lists. X may have negative
    values. Identical rows share a cluster, unless your own graph or start tells them apart.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of concepts, and so of clusters.
    views : list of int, dict or None, default=None
        The columns of each view: a list of widths, or a dict from a view's name to a slice,
        indices, column names or a column-name prefix. Views are scaled apart, and then joined.
        A view that is all NaN in a row is missing, and is guessed from similar samples. A single
        NaN gets its column's mean.
    regularizer : {"local", "laplacian", None}, default="local"
        M from local ridge predictors, or the graph's Laplacian (LCCF, with ``orthogonality=0``).
        None drops the whole bracket, which gives plain concept factorization.
    n_neighbors : int or "auto", default="auto"
        Neighbours of each local predictor, and of the sharper of the two graphs that the start
        compares. ``"auto"`` takes them from the samples and their graph.
    alpha : float, default=10.0
        Weight of the bracket against the fit. It has no units.
    orthogonality : float, default=3.0
        Keeps the columns of V apart. At 0 the objective has no minimum, and the clusters get worse
        as the solver goes on.
    scaling : str, None, list or dict, default="auto"
        ``"auto"`` tries several on a subsample of each view, and keeps the one that gives the
        clearest clusters. Or one of None, ``"standard"``, ``"range"``, ``"pareto"``, ``"cosine"``,
        ``"hellinger"``, ``"tf-idf"``, ``"whitened range"``, ``"whitened cosine"`` and
        ``"whitened hellinger"``, for all views or for each, as in ``scaling_``.
    view_weights : "auto", list or dict, default="auto"
        ``"auto"`` leaves out views of noise, and keeps narrow or discrete ones from taking over;
        with ``scaling=None`` it changes nothing. Or give what multiplies each view's variance: 0
        leaves it out, and a view that a dict does not name has 1.
    kernel : {"linear", "rbf", "precomputed"} or callable, default="linear"
        The inner product of the fit term. All but ``"linear"`` hold an (n_samples, n_samples)
        matrix. A callable is called as ``kernel(A, B, **kernel_params)`` on blocks of scaled rows.
    kernel_params : dict or None, default=None
        For ``"rbf"``, ``{"gamma": ...}``; by default one over the mean squared distance.
    init : {"spectral", "random"}, array or pair of arrays, default="spectral"
        The start. An array holds a cluster number for each sample, or memberships of shape
        (n_samples, n_clusters); a pair is ``(W, V)``. After ``"random"``, clusters come from
        k-means on the rows of V.
    solver : {"coordinate", "multiplicative"}, default="coordinate"
        Both lower the same objective at every step. Multiplicative updates are the literature's,
        and need far more iterations.
    tol : float or "auto", default="auto"
        Stop when an iteration lowers the objective by less than this share of its starting value.
        ``"auto"`` is 1e-3 for the default start and solver with a regularizer, and otherwise 1e-5.
        0 runs ``max_iter`` iterations.
    max_iter : int, default=2000
        Most iterations.
    random_state : int, RandomState or None, default=None
        Seeds the start. The same seed gives the same bits on any number of threads.
    n_threads : int or None, default=None
        None follows OpenMP's current limit.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each training sample's cluster.
    start_labels_ : ndarray of shape (n_samples,)
        The clusters of the start.
    embedding_ : ndarray of shape (n_samples, n_clusters)
        V.
    concept_weights_ : ndarray of shape (n_samples, n_clusters)
        W.
    components_ : ndarray of shape (n_clusters, n_features)
        The concepts ``Wᵀ X`` of the scaled samples, before whitening and weights.
        Linear kernel only.
    scaling_ : dict
        Each view's scaling, by its name.
    view_weights_ : ndarray of shape (n_views,)
        The views' weights, which sum to one.
    n_neighbors_ : int
        Neighbours of each local predictor, or 0 if the fit needed no graph.
    objective_history_ : ndarray of shape (``n_iter_`` + 1,)
        The objective at the start, and after each iteration.
    objective_terms_ : dict of ndarray
        The same for ``"fit"``, ``"smoothness"`` and ``"orthogonality"``, which add up to it.
    regularization_ : float
        λ, or 0 without a regularizer.
    n_iter_ : int
        Iterations run.
    view_names_ : list
        The views' names.
    n_features_in_ : int
        Columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from viewfold.metrics import clustering_accuracy
    >>> X, y = make_moons(300, noise=0.05, random_state=0)
    >>> round(clustering_accuracy(y, LRCF(2, random_state=0).fit_predict(X)), 2)
    1.0
    """

    __module__ = "viewfold"  # the name that pickles and tracebacks show

    def fit(self, X: Any, y: Any = None, graph: Any = None) -> Self:
        """Factorize X.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel of shape (n_samples, n_samples).
        y : None
            Ignored. For partial labels, use LRCCF.
        graph : array or sparse matrix, default=None
            Your own neighbours, instead of a search: integer row numbers of shape (n_samples, m),
            or an (n_samples, n_samples) matrix whose entries mark the links. The entries' values
            are not used, and links from a sample to itself are dropped. The search is approximate
            from 16,384 distinct rows.

        Returns
        -------
        self
        """
        n_clusters = check_count("n_clusters", self.n_clusters)
        table, views = read_training_table(X, self.views)
        self._fit(table, views, n_clusters, graph, np.array([]), np.full(table.shape[0], -1))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each sample, from the row of V that the fit would give it."""
        return self._clusters(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # ClusterMixin clears it
        return tags
