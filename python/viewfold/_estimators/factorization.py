"""What LRCF and LRCCF share: the parameters, the steps of a fit, and the transformer's methods."""

import warnings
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
from viewfold._data.kernels import Kernel
from viewfold._data.params import check_count, check_number, check_option, check_threads
from viewfold._data.scaling import SCALINGS
from viewfold._data.tables import Table, read_new_table
from viewfold._data.views import Views
from viewfold._estimators.base import Estimator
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
        self._keep_parameters(locals())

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
        return self._embed(X)[0].astype(self._predictor_.index.values.dtype, copy=False)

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
        scaled = core.project(V, None, model.basis.T, check_threads(self.n_threads))
        rebuilt = self._views_.in_user_order(model.metric.invert(scaled))
        return rebuilt.astype(model.basis.dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._predictor_.v.shape[1]

    def _embed(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        table = read_new_table(X, self._views_, type(self).__name__)
        return self._predictor_.embed(table, self._views_, check_threads(self.n_threads))

    def _read_settings(self, views: Views, n_clusters: int) -> ConceptSettings:
        is_named = isinstance(self.init, str) and self.init in ("spectral", "random")
        init_kind = self.init if is_named else "given"
        tol = self.tol
        if isinstance(tol, str) and tol == "auto":
            is_quick = init_kind == "spectral" and self.regularizer and self.solver == "coordinate"
            tol = _TOL_FROM_SPECTRAL if is_quick else _TOL_OTHERWISE
        return ConceptSettings(
            views=views,
            n_clusters=n_clusters,
            regularizer=check_option("regularizer", self.regularizer, (*REGULARIZERS, None)),
            n_neighbors=check_count("n_neighbors", self.n_neighbors),
            alpha=check_number("alpha", self.alpha, allow_zero=True),
            orthogonality=check_number("orthogonality", self.orthogonality, allow_zero=True),
            scaling=check_option("scaling", self.scaling, SCALINGS),
            kernel=Kernel.read(self.kernel, self.kernel_params, "X", "precomputed"),
            init_kind=init_kind,
            init=self.init,
            solver=check_option("solver", self.solver, ("coordinate", "multiplicative")),
            tol=check_number("tol", tol, allow_zero=True),
            max_iter=check_count("max_iter", self.max_iter),
            random=check_random_state(self.random_state),
            threads=check_threads(self.n_threads),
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
            predictor, found, start_labels = fit_concepts(table, codes, graph, settings, progress)
        if not found.converged and settings.tol > 0:
            warnings.warn(
                f"{name} did not reach tol={settings.tol:g} in {settings.max_iter} iterations. "
                "Raise max_iter, or set tol=0 to run exactly max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        dtype = predictor.index.values.dtype
        attributes = {
            "_predictor_": predictor,
            "labels_": predictor.clusters.choose(found.v, found.projections, settings.threads),
            "start_labels_": start_labels,
            "embedding_": found.v.astype(dtype),
            "concept_weights_": found.w.astype(dtype, copy=False),
            "objective_history_": found.history.sum(axis=1),
            "objective_terms_": dict(zip(_TERMS, found.history.T.copy(), strict=True)),
            "regularization_": predictor.strength,
            "n_iter_": len(found.history) - 1,
        }
        if settings.kernel.function == "linear":
            attributes["components_"] = views.in_user_order(predictor.basis.T).copy()
        if predictor.classes is not None:
            inferred = predictor.classes.choose(found.v, found.projections, settings.threads)
            attributes["classes_"] = classes
            attributes["transduction_"] = classes[np.where(codes >= 0, codes, inferred)]
        self._replace_fit(views, attributes)
