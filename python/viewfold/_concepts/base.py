"""What LRCF and LRCCF share: the parameters, the steps of a fit, and the transformer's methods."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from viewfold._concepts.fit import Factorization, Settings, factorize
from viewfold._concepts.graph import REGULARIZERS
from viewfold._concepts.labels import Groups
from viewfold._concepts.model import ConceptModel
from viewfold._concepts.readout import Readout, by_kmeans, by_membership
from viewfold._concepts.scaling import SCALINGS
from viewfold._input import Table, input_attributes, read_new_table
from viewfold._params import check_count, check_number, check_option, check_threads
from viewfold._samples import multiply
from viewfold._saving import SavedFormatMixin
from viewfold._views import Views

_TERMS = ("fit", "smoothness", "orthogonality")


class ConceptFactorization(
    SavedFormatMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """The base of LRCF and LRCCF, which document the parameters."""

    _model_: ConceptModel
    _clusters_: Readout

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        views: Any = None,
        regularizer: str | None = "local",
        n_neighbors: int = 5,
        alpha: float = 10.0,
        orthogonality: float = 10.0,
        scaling: str | None = "auto",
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
        self.n_clusters = n_clusters
        self.views = views
        self.regularizer = regularizer
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.orthogonality = orthogonality
        self.scaling = scaling
        self.kernel = kernel
        self.kernel_params = kernel_params
        self.init = init
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def transform(self, X: Any) -> np.ndarray:
        """Find each sample's row of V, with the concepts and the training samples' rows fixed.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between these and the training samples.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            Non-negative, in the precision of the fit. A row does not depend on the others.
        """
        return self._embed(X)[0].astype(self._model_.space.values.dtype, copy=False)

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
        model, V = self._model_, check_array(V, dtype=np.float64, order="C", input_name="V")
        if V.shape[1] != self._n_features_out:
            raise ValueError(f"V must have {self._n_features_out} columns; got shape {V.shape}.")
        rebuilt = model.scaling.invert(multiply(V, model.basis.T, check_threads(self.n_threads)))
        return model.views.in_user_order(rebuilt).astype(model.basis.dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._model_.v.shape[1]

    def _embed(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        table = read_new_table(X, self._model_.views, type(self).__name__)
        return self._model_.embed(table, check_threads(self.n_threads))

    def _settings(self, n_clusters: int) -> Settings:
        return Settings(
            name=type(self).__name__,
            n_clusters=n_clusters,
            regularizer=check_option("regularizer", self.regularizer, (*REGULARIZERS, None)),
            n_neighbors=check_count("n_neighbors", self.n_neighbors),
            alpha=check_number("alpha", self.alpha, allow_zero=True),
            orthogonality=check_number("orthogonality", self.orthogonality, allow_zero=True),
            scaling=check_option("scaling", self.scaling, SCALINGS),
            kernel=self.kernel,
            kernel_params=self.kernel_params,
            init=self.init,
            solver=check_option("solver", self.solver, ("coordinate", "multiplicative")),
            tol=self._tolerance(),
            max_iter=check_count("max_iter", self.max_iter),
            random=check_random_state(self.random_state),
            threads=check_threads(self.n_threads),
            verbose=bool(self.verbose),
        )

    def _tolerance(self) -> float:
        if not (isinstance(self.tol, str) and self.tol == "auto"):
            return check_number("tol", self.tol, allow_zero=True)
        # Other fits move in many small steps, and some cross a plateau first.
        spectral = isinstance(self.init, str) and self.init == "spectral"
        return 1e-3 if spectral and self.regularizer and self.solver == "coordinate" else 1e-5

    def _fit(
        self, table: Table, views: Views, codes: np.ndarray, n_clusters: int, graph: Any
    ) -> tuple[dict[str, Any], Factorization]:
        """Return the fitted attributes that both estimators have, and the whole result."""
        settings = self._settings(n_clusters)
        found = factorize(table, views, Groups.from_codes(codes), graph, settings)
        if not found.converged and settings.tol > 0:
            warnings.warn(
                f"{settings.name} did not reach tol={settings.tol:g} in {settings.max_iter} "
                "iterations. Raise max_iter, or set tol=0 to run exactly max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        model, dtype = found.model, found.model.space.values.dtype
        if settings.starts("random"):
            clusters = by_kmeans(model.v, found.gram, settings.seed(), settings.threads)
        else:
            clusters = by_membership(model.v, found.gram)
        attributes = input_attributes(views) | {
            "_model_": model,
            "_clusters_": clusters,
            "labels_": clusters.choose(model.v, found.projections, settings.threads),
            "start_labels_": found.start_labels,
            "embedding_": model.v.astype(dtype),
            "concept_weights_": found.w.astype(dtype, copy=False),
            "objective_history_": found.history.sum(axis=1),
            "objective_terms_": dict(zip(_TERMS, found.history.T.copy(), strict=True)),
            "regularization_": model.strength,
            "n_iter_": len(found.history) - 1,
        }
        if settings.kernel == "linear":
            attributes["components_"] = views.in_user_order(model.basis.T).copy()
        return attributes, found
