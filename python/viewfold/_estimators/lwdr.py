"""The LWDR estimator."""

from typing import Any, Self

import numpy as np

from viewfold._classify.batches import Batches
from viewfold._classify.class_weights import require_known_keys
from viewfold._classify.fit import fit_summary, require_classes, warn_of_measurements
from viewfold._classify.plan import open_scalings
from viewfold._classify.routes import require_room
from viewfold._classify.selection import fit_selecting, require_no_selection
from viewfold._classify.summary import forms_for, merge, summarise
from viewfold._data.labels import joined_classes, read_classes
from viewfold._data.samples import read_targets
from viewfold._data.tables import read_new_table, read_training_table
from viewfold._estimators.classifier import ViewClassifier
from viewfold._runtime.progress import progress_bar


class LWDR(ViewClassifier):
    """Learn features and a classifier from several views, and weigh the views.

    Low-rank constrained weighted discriminative regression (Zhang and Li, 2021) regresses the
    class indicators on all views at once, and keeps the features of each class low in rank.

    Parameters
    ----------
    views : list of int, dict or None, default=None
        Which columns of ``X`` form each view: a list of widths, or a dict from view name to a
        slice, column indices, column names or a column-name prefix. None is one view.
        :func:`stack_views` builds ``X`` and ``views`` from separate tables.
    alpha : float, default=0.1
        Weight of the low-rank penalty, or 0 for none. It must be below ``gamma``, and below the
        square root of the class sizes.
    beta : float, default=0.1
        Weight of the penalty on the coefficients. Larger values fit less closely.
    gamma : float, default=1.0
        The norm beyond which the error in a class's column counts linearly, not squared. This is
        not the kernel width, which goes in ``kernel_params``.
    scaling : {"auto", "standard", "cosine", "pareto", None}, list or dict, default="auto"
        ``"standard"`` gives columns unit variance, and ``"cosine"`` gives rows unit length.
        ``"pareto"`` then divides columns by the root of their standard deviation, but treats views
        of under ten columns as ``"standard"``. All three centre each view and bring it to the same
        size. ``"auto"`` takes the one under which a ridge fit best predicts left-out rows,
        and another for a view that is clearly better off so. A list or a dict by view name gives
        each view its own, and the views that a dict leaves out get ``"auto"``.
    kernel : {"linear", "rbf"}, callable, list or dict, default="linear"
        One kernel for all views, a list with one for each, or a dict by view name whose other
        views stay linear. ``kernel(A, B, **kernel_params)`` gets two blocks of scaled, uncentred
        rows, and returns the matrix between them.
    kernel_params : dict, list of dict, dict of dict or None, default=None
        Arguments for all kernels, or for each view. ``"rbf"`` takes ``gamma`` and ``roots``.
        ``gamma`` defaults to one over the mean squared distance between scaled rows, and up to
        twice that on many rows. With ``roots``, a view of ten or more columns without negative
        values gets square roots before its scaling. That is the default for a scaled view whose
        ``gamma`` is not given.
    n_landmarks : int or "auto", default="auto"
        The most training rows that each kernel view is spanned by. ``"auto"`` takes more the more
        rows are hard to classify, up to 3,584 in all. The kernel is exact if this is at least the
        number of rows, or if landmarks would save little.
    learn_view_weights : bool, default=True
        If False, every view has a weight of one.
    fit_intercept : bool, default=True
        Whether the features have an offset, which is not penalised.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each class's samples, and its prior probability.
    n_neighbors : int or "auto", default="auto"
        An integer scores a class by the mean cosine to that many of its nearest training samples,
        and 1 is the paper's rule. ``"auto"`` takes the square root of their number, and also
        counts each class's mean, spread and size. Up to 256 samples a class are stored.
    n_features_to_select : int, dict, "soft" or None, default=None
        Use only this many features: in all, or by view name, where a view that is not named stays
        whole. The model then also predicts from a table of just those. ``"soft"`` weighs the
        features instead, which helps where few of many carry the signal. Either way ``"auto"``
        scales as ``"standard"``, and in a signature ``beta`` counts 30 times.
    solver : {"admm", "paper"}, default="admm"
        ``"admm"`` converges to the optimum. ``"paper"`` is the paper's Algorithm 1, which has its
        own stopping rule and may stop short.
    tol : float, default=1e-4
        ``"admm"`` stops once the objective is certainly within this share of the optimum.
    max_iter : int, default=500
        The most iterations to run.
    keep_rows : bool, default=False
        Whether a pickle holds the training rows, which :meth:`partial_fit` needs after loading. It
        always does after :meth:`partial_fit`. A kernel holds them too, or its landmarks.
    n_threads : int or None, default=None
        None follows OpenMP's limit, and so threadpoolctl and joblib. Results do not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    view_names_ : list
    view_weights_ : ndarray of shape (n_views,)
        Each view's share of the coefficients' norm. This is not its importance: see
        :func:`view_importance`.
    scaling_ : str, dict or None
        The scaling in use, by view name if the views differ.
    n_gross_cells_ : ndarray of shape (n_features,)
        How many training cells of each column were so far from the others that they count as blank.
    support_ : ndarray of bool, of shape (n_features,)
        The columns of the signature, or all of them.
    selection_frequency_ : ndarray of shape (n_features,)
        Only for a signature: the share of five folds of the training rows that choose each column.
    intercept_ : ndarray of shape (n_classes,)
    objective_history_ : ndarray of shape (n_iterations,)
    dual_gap_ : float
        A bound on the objective's distance from the optimum, as a share of the objective. With
        landmarks, that is the optimum among the models that they span.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if ``X`` has string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from viewfold import LWDR
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LWDR({"sepal": [0, 1], "petal": [2, 3]}).fit(X, y)
    >>> model.transform(X).shape
    (150, 3)
    """

    __module__ = "viewfold"  # the name that pickles and tracebacks show

    def __init__(
        self,
        views: Any = None,
        *,
        alpha: float = 0.1,
        beta: float = 0.1,
        gamma: float = 1.0,
        scaling: Any = "auto",
        kernel: Any = "linear",
        kernel_params: Any = None,
        n_landmarks: int | str = "auto",
        learn_view_weights: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        n_neighbors: int | str = "auto",
        solver: str = "admm",
        n_features_to_select: Any = None,
        tol: float = 1e-4,
        max_iter: int = 500,
        keep_rows: bool = False,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            A view that is all NaN in a row is missing for that sample. Other NaNs, and a few gross
            cells, are filled with their column's mean.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            How many samples each row counts as. Weights that add up to less than the number of
            classes are first scaled to average one.

        Returns
        -------
        self
        """
        table, views = read_training_table(X, self.views)
        settings = self._read_settings(views)
        given = read_targets(table, views, X, y, sample_weight)
        require_classes(given, settings)
        warn_of_measurements(given)
        with progress_bar(self.verbose, "LWDR", "gap") as progress:
            self._store(fit_selecting(given, settings, progress))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch, and give the model of one :meth:`fit` on all rows so far.

        Batches may come in any order, and may hold one class only. With ``scaling="auto"`` the
        scaling is chosen anew after each batch, from a subsample of all rows so far. Only after
        a :meth:`fit` that reduced its rows does it stay as it is.
        A batch that raises an error leaves the model as it was. Single NaNs are one such error.
        The model is a checkpoint from here on: a pickle of it holds training rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, default=None
            All classes that will come, which fixes ``classes_``. Without it, ``classes_`` grows.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        (model,), allowed = vars(self).get("_models_", [None]), vars(self).get("_declared_classes_")
        if (earlier := model and model.summary) is None:
            if model is not None:
                raise ValueError(
                    "This LWDR was saved without its training rows, or is a distributed kernel "
                    "fit, so partial_fit cannot add to them. Fit it again on all rows. To go on "
                    "after loading, set keep_rows=True before saving; the file is then as private "
                    "as the data."
                )
            table, views = read_training_table(X, self.views)
        else:
            table, views = read_new_table(X, self._views_, "LWDR"), self._views_
            if not table.shape[0]:
                raise ValueError("X has no rows. Skip empty batches.")
        allowed = allowed if classes is None else read_classes(classes, "classes")[0]
        settings = self._read_settings(views)
        require_no_selection(settings, model)
        given = read_targets(table, views, X, y, sample_weight)
        require_room(given, settings)

        scalings = open_scalings(settings, earlier, model and model.full.scaling.name)
        forms = list(earlier.reductions) if earlier and earlier.reductions else forms_for(scalings)
        summary = summarise(
            Batches(given, settings, is_whole=False, earlier=earlier), forms, settings
        )
        summary = summary if earlier is None else merge([earlier, summary], forms, settings)
        if allowed is not None:
            if len(every := joined_classes(summary.rows.classes, allowed)) > len(allowed):
                strays = np.setdiff1d(every, allowed).tolist()
                raise ValueError(f"The labels {strays} are not among classes={allowed.tolist()}.")
            require_known_keys(settings, allowed)
            summary = summary.mapped(lambda rows: rows.with_classes(allowed))
        with progress_bar(self.verbose, "LWDR", "gap") as progress:
            fit = fit_summary(summary, scalings, settings, progress)
        self._store(fit, _declared_classes_=allowed, _is_checkpoint_=True)
        return self
