"""The paper's experiments on one split of one data set. Nothing is chosen on test rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, normalize
from sklearn.utils import Bunch

from bench.common.data import dense
from bench.common.data import load as load_public
from bench.paper import published
from bench.reference import lwdr as reference
from bench.reference.rivals import ADR, FLR
from viewfold import LWDR
from viewfold.model_selection import PerClassSplit

PENALTIES = (0.01, 0.1, 1.0)
INNER_FOLDS = StratifiedKFold(3)
PAPER_POINT = {"alpha": 0.01, "beta": 0.01, "gamma": 0.01}  # Inside all its recommended ranges.
AWA_IMAGES_PER_CLASS = 80


@dataclass
class Split:
    """Each view's training and test rows, and their labels."""

    train: list[np.ndarray]
    test: list[np.ndarray]
    y_train: np.ndarray
    y_test: np.ndarray

    @property
    def widths(self) -> list[int]:
        return [view.shape[1] for view in self.train]

    def only(self, views: Any) -> Split:
        train, test = ([part[k] for k in views] for part in (self.train, self.test))
        return Split(train, test, self.y_train, self.y_test)

    def fit(self, model: Any) -> Any:
        with warnings.catch_warnings():
            # Much of the paper's grid has an optimum of zero, which the report marks.
            warnings.filterwarnings("ignore", ".*zero")
            return model.fit(np.hstack(self.train), self.y_train)

    def score(self, fitted: Any) -> float:
        return 100 * fitted.score(np.hstack(self.test), self.y_test)

    def accuracy(self, model: Any) -> float:
        return self.score(self.fit(model))


def load(folder: Path, name: str) -> Bunch | None:
    """One of the paper's data sets, checked against its Table 1, or None if the folder lacks it."""
    spec = published.SETS[name]
    try:
        data = load_public(folder, *spec.files)
    except FileNotFoundError:
        return None
    widths = [view.stop - view.start for view in data.views.values()]
    classes, sizes = np.unique(data.target, return_counts=True)
    # The copy of PIE lacks one person.
    if widths != list(spec.views.values()) or not 0 <= spec.n_classes - len(classes) <= 1:
        raise ValueError(
            f"{data.path} has {len(classes)} classes and views of {widths}, but the paper's "
            f"{name} has {spec.n_classes} and {list(spec.views.values())}."
        )
    if name == "AwA" and sizes.min() > AWA_IMAGES_PER_CLASS:
        draw = PerClassSplit(AWA_IMAGES_PER_CLASS, random_state=0)
        rows = next(draw.split(data.data, data.target))[0]
        data.data, data.target = data.data[rows], data.target[rows]
    data.data = dense(data.data)
    return data


def make_split(data: Bunch, train: np.ndarray, test: np.ndarray) -> Split:
    views = [data.data[:, view] for view in data.views.values()]
    parts = ([view[rows] for view in views] for rows in (train, test))
    return Split(*parts, data.target[train], data.target[test])


def scaled(raw: Split) -> Split:
    """The split as every method gets it: scaled as best suits ridge on left-out training rows."""
    options = (_scale(raw, cosine) for cosine in (True, False))
    return max(options, key=lambda split: split.fit(RidgeClassifierCV(PENALTIES)).best_score_)


def _scale(raw: Split, cosine: bool) -> Split:
    """Unit-length rows or unit-variance columns; then views centred and of equal size."""
    pairs = []
    for pair in zip(raw.train, raw.test, strict=True):
        train, test = map(normalize, pair) if cosine else pair
        scaler = StandardScaler(with_std=not cosine).fit(train)
        train, test = scaler.transform(train), scaler.transform(test)
        length = np.sqrt(np.sum(train**2) / len(train))
        pairs.append((train / length, test / length))
    return Split(*map(list, zip(*pairs, strict=True)), raw.y_train, raw.y_test)


def algorithm_1(views: list[int], **settings: Any) -> LWDR:
    """LWDR exactly as the paper has it: no scaling, no intercept, and the nearest neighbour."""
    return LWDR(views, solver="paper", n_neighbors=1, scaling=None, fit_intercept=False, **settings)


def lda() -> Any:
    # LDA divides by each column's deviation within classes. Where that is zero it must be exactly
    # zero, not rounding error, and values with short mantissas have exact class means.
    rounded = FunctionTransformer(lambda X: X.astype(np.float32).astype(np.float64))
    return make_pipeline(
        rounded, LinearDiscriminantAnalysis(), KNeighborsClassifier(1, metric="cosine")
    )


# Each method, and the name of its ridge penalty.
METHODS: dict[str, tuple[Callable[..., Any], str]] = {
    "FLR": (FLR, "penalty"),
    "ADR": (ADR, "gamma"),
    "LWDR": (algorithm_1, "beta"),
    "LWDR-s": (lambda views: algorithm_1(views, learn_view_weights=False), "beta"),
    "LWDR-t": (lambda views: algorithm_1(views, alpha=0), "beta"),
}


def top_three(split: Split) -> list[int]:
    """The three views on which LDA cross-validates best, within the training rows."""
    scores = [cross_val_score(lda(), v, split.y_train, cv=INNER_FOLDS).mean() for v in split.train]
    return sorted(np.argsort(np.negative(scores), kind="stable")[:3].tolist())


def tables(raw: Split) -> dict[str, Any]:
    """The accuracy of each row of Tables 2 and 4, and Table 3 under "weights"."""
    split = scaled(raw)
    top = split.only(top_three(split))
    result: dict[str, Any] = {
        f"SV{k + 1}": split.only([k]).accuracy(lda()) for k in range(len(split.train))
    }
    result |= {"LDA (all)": split.accuracy(lda()), "LDA (top 3)": top.accuracy(lda())}
    for name, (method, penalty) in METHODS.items():
        grid = {penalty: PENALTIES}
        search = GridSearchCV(method(split.widths), grid, cv=INNER_FOLDS, error_score="raise")
        result[name] = split.accuracy(search)
        if name == "LWDR":
            result["weights"] = search.best_estimator_.view_weights_
        if "-" not in name:
            result[f"{name} (top 3)"] = top.accuracy(method(top.widths, **search.best_params_))
    at_paper_point = algorithm_1(raw.widths, **PAPER_POINT)
    return result | {
        "LWDR, α = β = γ = 0.01": split.accuracy(at_paper_point),
        "LWDR, α = β = γ = 0.01, unscaled": raw.accuracy(at_paper_point),
        "LWDR, viewfold's defaults": raw.accuracy(LWDR(raw.widths)),
    }


def sensitivity(raw: Split) -> dict[str, Any]:
    """Figure 3: accuracy over α and γ at β = 0.01, and over β at the default α and γ."""
    split = scaled(raw)

    def accuracy(**settings: float) -> float:
        return split.accuracy(algorithm_1(split.widths, **settings))

    return {
        "alpha_gamma": [
            [accuracy(alpha=alpha, gamma=gamma, beta=0.01) for gamma in published.GAMMAS]
            for alpha in published.ALPHAS
        ],
        "beta": [accuracy(beta=beta) for beta in published.BETAS],
    }


def convergence(raw: Split) -> dict[str, Any]:
    """Figure 4: the objective at each iteration's W, with the best H, E and δ for it.

    `objective_history_` would be unfair to Algorithm 1: it is taken at the low-rank copy T, which
    stays zero until θ has grown.
    """
    split = scaled(raw)

    def fit(solver: str, **settings: Any) -> LWDR:
        return split.fit(algorithm_1(split.widths, **settings).set_params(solver=solver))

    def objective(model: LWDR) -> float:
        data = np.hstack(split.train), split.y_train, split.widths
        return reference.objective(*data, model.coef_.T, model.alpha, model.beta, model.gamma)

    result: dict[str, Any] = {"optimum": objective(fit("admm", tol=1e-9))}
    for solver in ("paper", "admm"):
        stops = range(1, fit(solver).n_iter_ + 1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            result[solver] = [objective(fit(solver, max_iter=stop)) for stop in stops]
    return result
