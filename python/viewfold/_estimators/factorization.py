"""What LRCF and LRCCF share: the parameters, the steps of a fit, and the transformer's methods."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from viewfold._cluster.fit import fit_concepts
from viewfold._cluster.predictor import ConceptPredictor
from viewfold._cluster.regularizers import REGULARIZERS
from viewfold._cluster.settings import ConceptSettings
from viewfold._cluster.view_metric import RECIPES
from viewfold._data.kernels import Kernel
from viewfold._data.params import check_count, check_number, check_option, check_threads
from viewfold._data.tables import Table
from viewfold._data.views import Views
from viewfold._estimators.base import Estimator
from viewfold._estimators.lwdr import LWDR
from viewfold._runtime.native import core
from viewfold._runtime.progress import progress_bar

_TERMS = ("fit", "smoothness", "orthogonality")
# tol="auto". From the spectral start, the default solver does most of its work in a few steps.
# Other fits move in many small ones, and some cross a plateau first.
_TOL_FROM_SPECTRAL, _TOL_OTHERWISE = 1e-3, 1e-5


class ConceptFactorization(Estimator):
    """The base of LRCF and LRCCF, which document the parameters."""

    _predictor_: ConceptPredictor

    def __init__(
        self,
        n_clusters: int | None = 8,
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

    def transform(self, X: Any) -> np.ndarray:
        """Find each sample's features: non-negative weights with which the concepts rebuild it.

        They are its row of V, with the concepts and the training samples' rows fixed, under a
        weaker pull from its neighbours than in the fit. So they hold more than its cluster.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between these and the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            Non-negative, in the precision of the fit. A row does not depend on the others.
        """
        features = self._for_new(X, ConceptPredictor.features)
        return _widened(features, self._n_features_out, self.embedding_.dtype)

    @available_if(lambda self: self.kernel == "linear")
    def inverse_transform(self, V: Any) -> np.ndarray:
        """Rebuild samples from their rows of V, in the units of X. Linear kernel only.

        Where the scaling gave rows unit length, each gets back the training rows' mean length.

        Parameters
        ----------
        V : array of shape (n_samples, n_clusters)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self, "components_")
        model, V = self._predictor_, check_array(V, dtype=np.float64, order="C", input_name="V")
        if V.shape[1] != self._n_features_out:
            raise ValueError(f"V must have {self._n_features_out} columns; got shape {V.shape}.")
        views = self._views_
        scaled = core.project(V, None, self.components_, check_threads(self.n_threads))
        rebuilt = model.space.metric.invert(
            scaled if views.order is None else scaled[:, views.order]
        )
        return views.in_user_order(rebuilt).astype(self.components_.dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _for_new(self, X: Any, method: Callable[..., np.ndarray]) -> np.ndarray:
        """What this method of the predictor makes of new samples."""

        def answer(table: Table, threads: int) -> np.ndarray:
            predictor = self._predictor_
            return method(predictor, predictor.place(table, self._views_, threads), threads)

        return self._for_table(X, answer)

    def _clusters(self, X: Any) -> np.ndarray:
        """The cluster of each new sample, by its class if every cluster is one."""
        if hasattr(self, "classes_") and len(self.classes_) == self._n_features_out:
            return self.predict(X)
        return self._for_new(X, ConceptPredictor.cluster_scores).argmax(axis=1)

    def _read_settings(self, views: Views, n_clusters: int) -> ConceptSettings:
        is_named = isinstance(self.init, str) and self.init in ("spectral", "random")
        init_kind = self.init if is_named else "given"
        tol = self.tol
        if isinstance(tol, str) and tol == "auto":
            is_quick = init_kind == "spectral" and self.regularizer and self.solver == "coordinate"
            tol = _TOL_FROM_SPECTRAL if is_quick else _TOL_OTHERWISE
        for name in views.for_each("scaling", self.scaling, "auto"):
            check_option("scaling", name, ("auto", *RECIPES))
        return ConceptSettings(
            views=views,
            n_clusters=n_clusters,
            regularizer=check_option("regularizer", self.regularizer, (*REGULARIZERS, None)),
            n_neighbors=None
            if isinstance(self.n_neighbors, str) and self.n_neighbors == "auto"
            else check_count("n_neighbors", self.n_neighbors, also='"auto"'),
            alpha=check_number("alpha", self.alpha, allow_zero=True),
            orthogonality=check_number("orthogonality", self.orthogonality, allow_zero=True),
            scaling=self.scaling,
            view_weights=_read_view_weights(self.view_weights, views),
            kernel=Kernel.read(self.kernel, self.kernel_params, "X", "precomputed"),
            init_kind=init_kind,
            init=self.init,
            solver=check_option("solver", self.solver, ("coordinate", "multiplicative")),
            tol=check_number("tol", tol, allow_zero=True),
            max_iter=check_count("max_iter", self.max_iter),
            random=check_random_state(self.random_state),
            threads=check_threads(self.n_threads),
            guide=LWDR(n_threads=self.n_threads)._read_settings(views),
        )

    def _fit(
        self,
        table: Table,
        views: Views,
        n_clusters: int,
        graph: Any,
        classes: np.ndarray,
        codes: np.ndarray,
    ) -> None:
        """Fit, and take on the attributes. `codes` are positions in `classes`, or -1 if unknown."""
        name, settings = type(self).__name__, self._read_settings(views, n_clusters)
        with progress_bar(self.verbose, name, "objective") as progress:
            fit = fit_concepts(table, codes, graph, settings, progress)
        predictor, found = fit.predictor, fit.found
        if not found.converged and settings.tol > 0:
            warnings.warn(
                f"{name} did not reach tol={settings.tol:g} in {settings.max_iter} iterations. "
                "Raise max_iter, or set tol=0 to run exactly max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        dtype, groups, threads = (
            predictor.space.index.values.dtype,
            fit.groups,
            settings.threads,
        )
        scores = predictor.clusters.scores(found.v, found.projections, threads)
        weights = predictor.space.metric.weights
        attributes = {
            "_predictor_": predictor,
            "labels_": scores.argmax(axis=1),
            "start_labels_": fit.first_clusters[groups.rows],
            "embedding_": _widened(found.v, n_clusters, dtype),
            "concept_weights_": _widened(found.w, n_clusters, dtype),
            "scaling_": dict(zip(views.names, fit.training.scaled.names, strict=True)),
            "view_weights_": weights / weights.sum(),
            "n_neighbors_": predictor.n_neighbors,
            "objective_history_": found.history.sum(axis=1),
            "objective_terms_": dict(zip(_TERMS, found.history.T.copy(), strict=True)),
            "regularization_": predictor.strength,
            "n_iter_": len(found.history) - 1,
        }
        if settings.kernel.function == "linear":
            concepts = views.in_user_order(
                fit.training.components(found.w, predictor.basis, threads)
            )
            attributes["components_"] = _widened(concepts.T, n_clusters, dtype).T.copy()
        if len(classes):
            attributes["classes_"] = classes
            attributes["transduction_"] = classes[np.where(codes >= 0, codes, fit.classes)]
            attributes["doubted_"] = (codes >= 0) & (groups.rows != codes)
        self._replace_fit(views, attributes)


def _read_view_weights(given: Any, views: Views) -> np.ndarray | None:
    if isinstance(given, str) and given == "auto":
        return None
    if hasattr(given, "items"):  # a Series too goes by name
        given = dict(given.items())
    elif np.ndim(given) == 1:
        given = list(given)
    else:
        raise ValueError(
            'view_weights must be "auto", a list with a number for each view, or a dict by view '
            f"name; got {given!r:.100}."
        )
    each = views.for_each("view_weights", given, 1)
    weights = np.array([check_number("view_weights", one, allow_zero=True) for one in each])
    if not weights.any():
        raise ValueError("view_weights leaves out every view. Give one a positive weight.")
    return weights


def _widened(columns: np.ndarray, n_clusters: int, dtype: Any) -> np.ndarray:
    """A copy with a column of zeros for each cluster that had no distinct row left to take."""
    widened = np.zeros((len(columns), n_clusters), dtype)
    widened[:, : columns.shape[1]] = columns
    return widened
