"""LWDR's accuracy on public data against peers, and with missing views and noise."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC
from sklearn.utils import Bunch

from bench.common import data
from bench.common.data import dense
from bench.common.table import print_with_mean
from viewfold import LWDR, LWDRCV, view_importance
from viewfold.model_selection import PerClassSplit

RIDGE = RidgeClassifierCV(alphas=np.logspace(-3, 4, 8))

# Takes the views, the training rows and labels, and the test rows. Returns predictions.
Method = Callable[[dict, Any, np.ndarray, Any], np.ndarray]


def after_standard_scaler(peer: Any) -> Method:
    pipeline = make_pipeline(StandardScaler(), peer)
    return lambda _, X, y, new: clone(pipeline).fit(dense(X), y).predict(dense(new))


def ridge_on_scaled_views(views: dict, X: Any, y: np.ndarray, new: Any) -> np.ndarray:
    """It shows how much of the gain is the scaling."""
    rows = scaled_views(views, X, y, new)
    return clone(RIDGE).fit(rows[: len(y)], y).predict(rows[len(y) :])


def scaled_views(views: dict, X: Any, y: np.ndarray, new: Any) -> np.ndarray:
    """The training rows and then the new ones, as LWDR scales them."""
    scaling, blocks = LWDR(views).fit(X, y).scaling_, []
    for name, view in views.items():
        rows = np.vstack([dense(X[:, view]), dense(new[:, view])])
        own = scaling[name] if isinstance(scaling, dict) else scaling
        own = "standard" if own == "pareto" and rows.shape[1] < 10 else own
        rows = rows if own == "standard" else normalize(rows)
        rows = rows - rows[: len(y)].mean(axis=0)
        spread = rows[: len(y)].std(axis=0)
        rows /= np.where(spread > 0, spread, 1) ** {"standard": 1, "pareto": 0.5, "cosine": 0}[own]
        blocks.append(rows / np.linalg.norm(rows[: len(y)]) * len(y) ** 0.5)
    return np.hstack(blocks)


def ours(estimator: type, **params: Any) -> Method:
    return lambda views, X, y, new: estimator(views, **params).fit(X, y).predict(new)


def tuned_svc(views: dict, X: Any, y: np.ndarray, new: Any) -> np.ndarray:
    """C and the width by three folds, around the width that scikit-learn takes."""
    rows, n = scaled_views(views, X, y, new), len(y)
    distances, searches = euclidean_distances(rows, rows[:n], squared=True) / len(views), []
    for gamma in (0.25, 1, 4):
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 10, 100]}, cv=3)
        searches.append((search.fit(np.exp(-gamma * distances[:n]), y), gamma))
    search, gamma = max(searches, key=lambda each: each[0].best_score_)
    return search.predict(np.exp(-gamma * distances[n:]))


def boosting(views: dict, X: Any, y: np.ndarray, new: Any) -> np.ndarray:
    return HistGradientBoostingClassifier(random_state=0).fit(dense(X), y).predict(dense(new))


METHODS: dict[str, Method] = {
    "LWDR": ours(LWDR),
    "LWDRCV": ours(LWDRCV),
    "Ridge, same scaling": ridge_on_scaled_views,
    "Ridge": after_standard_scaler(RIDGE),
    "Logistic": after_standard_scaler(LogisticRegression(max_iter=1000)),
    "LWDR, rbf": ours(LWDR, kernel="rbf"),
    "Tuned SVC": tuned_svc,
    "Boosting": boosting,
}
FEW_SHOT = list(METHODS)[:5]
FOUR_FIFTHS = ["LWDR", "LWDR, rbf", "LWDRCV", "Tuned SVC", "Boosting"]


def percent(found: Bunch, method: Method) -> float:
    """The mean accuracy over the splits of a set."""
    X, y = found.data, found.target
    splits = found.cv.split(X, y)
    return 100 * np.mean(
        [np.mean(method(found.views, X[a], y[a], X[b]) == y[b]) for a, b in splits]
    )


def incomplete_samples(folder: Path) -> tuple[float, float]:
    """Accuracy on all held-out samples, after training on all others or on the complete ones."""
    found = data.load(folder, "incomplete_views", mask="ind")
    X, y = found.data, found.target
    complete, scores = ~np.isnan(X.sum(axis=1)), []
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0).split(X, y):
        choices = train, train[complete[train]]
        scores.append(
            [LWDR(found.views).fit(X[rows], y[rows]).score(X[test], y[test]) for rows in choices]
        )
    return tuple(100 * np.mean(scores, axis=0))


def noise_views(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The mean weight and importance of each view, once three of pure noise join Handwritten."""
    found, rng = data.load_classification(folder, "Handwritten"), np.random.default_rng(0)
    widths = [view.stop - view.start for view in found.views.values()] + [50, 200, 1000]
    X, y = np.hstack([found.data, rng.normal(size=(len(found.target), 1250))]), found.target
    results = []
    for train, test in found.cv.split(X, y):
        model = LWDR(widths).fit(X[train], y[train])
        importance = view_importance(model, X[test], y[test], n_repeats=2).importances_mean
        results.append((model.view_weights_, importance))
    return tuple(np.mean(results, axis=0))


def noisy_labels(folder: Path) -> float:
    """Handwritten with 50 samples a class, a quarter of whose labels are drawn anew."""
    found, rng = data.load_classification(folder, "Handwritten"), np.random.default_rng(0)
    found.cv = PerClassSplit(50, random_state=0)

    def method(views: dict, X: Any, y: np.ndarray, new: Any) -> np.ndarray:
        redrawn = rng.permutation(len(y)) < len(y) // 4
        return (
            LWDR(views).fit(X, np.where(redrawn, rng.choice(np.unique(y), len(y)), y)).predict(new)
        )

    return percent(found, method)


def kernels_on_webkb(folder: Path, n_splits: int = 20) -> list[float]:
    """The linear and the Gaussian kernel, trained on half of WebKB."""
    found = data.load(folder, "WebKB")
    cv = StratifiedShuffleSplit(n_splits, train_size=0.5, random_state=0)
    models = (LWDR(found.views, kernel=kernel) for kernel in ("linear", "rbf"))
    return [
        100 * cross_val_score(model, found.data, found.target, cv=cv).mean() for model in models
    ]


def compare(folder: Path, seed: int, names: list[str], four_fifths: int | None) -> None:
    """Print each method's accuracy on each set: few-shot, or on so many splits of four fifths."""

    def row(name: str) -> tuple[str, list[float]]:
        found = data.load_classification(folder, name, seed=seed)
        if four_fifths:
            found.cv = StratifiedShuffleSplit(four_fifths, train_size=0.8, random_state=seed)
        return name, [percent(found, METHODS[method]) for method in names]

    print_with_mean(names, map(row, data.CLASSIFICATION), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the sets' MAT-files")
    parser.add_argument("--seed", type=int, default=0, help="draws the splits")
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="run these alone")
    parser.add_argument("--four-fifths", type=int, metavar="SPLITS", help="train on 80%% instead")
    args = parser.parse_args()
    names = args.methods or (FOUR_FIFTHS if args.four_fifths else FEW_SHOT)
    compare(args.folder, args.seed, names, args.four_fifths)
    if args.methods or args.four_fifths:
        return
    print(
        "\nIncomplete views: {:.2f} from all samples, {:.2f} from complete ones".format(
            *incomplete_samples(args.folder)
        )
    )
    weights, importance = noise_views(args.folder)
    print(f"Noise views: weights {weights[-3:].round(3)}, importance {importance[-3:].round(4)}")
    print(f"A quarter of the labels redrawn: {noisy_labels(args.folder):.2f}")
    print("Half of WebKB: {:.2f} linear, {:.2f} rbf".format(*kernels_on_webkb(args.folder)))


if __name__ == "__main__":
    main()
