"""LWDR on cohorts as they come: its probabilities, missing views, and the size of a saved model."""

import argparse
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

from bench.common import data
from bench.common.table import print_header, print_heading, print_row, print_with_mean
from bench.common.timing import once
from viewfold import LWDR, LWDRCV, stack_views, view_importance

# Takes the views, the training rows and labels, and the test rows and labels. Returns some figures.
Experiment = Callable[[dict, np.ndarray, np.ndarray, np.ndarray, np.ndarray], list[float]]


def calibration_error(probabilities: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum(10 * confidence, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def quality(model: Any, new: np.ndarray, truth: np.ndarray) -> list[float]:
    """Accuracy in percent, log-loss and calibration error."""
    probabilities = model.predict_proba(new)
    is_right = model.classes_[probabilities.argmax(axis=1)] == truth
    loss = log_loss(truth, probabilities, labels=model.classes_)
    return [100 * is_right.mean(), loss, calibration_error(probabilities, is_right)]


def probabilities_of(make: Callable[[dict], Any]) -> Experiment:
    return lambda views, X, y, new, truth: quality(make(views).fit(X, y), new, truth)


def heaviest(views: dict, X: np.ndarray, y: np.ndarray) -> tuple[LWDR, slice]:
    model = LWDR(views).fit(X, y)
    return model, views[model.view_names_[model.view_weights_.argmax()]]


def absent_at_prediction(
    views: dict, X: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray
) -> list[float]:
    """The quality without the heaviest view, and then that of a fit which never had it."""
    model, absent = heaviest(views, X, y)
    widths = [view.stop - view.start for view in views.values() if view != absent]
    refit, gappy = LWDR(widths).fit(np.delete(X, absent, 1), y), new.copy()
    gappy[:, absent] = np.nan
    return quality(model, gappy, truth) + quality(refit, np.delete(new, absent, 1), truth)


def blanked_in_training(
    views: dict, X: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray
) -> list[float]:
    """With the heaviest view in 75% and in 40% of the rows: from all, and from those alone."""
    absent, order, scores = (
        heaviest(views, X, y)[1],
        np.random.default_rng(0).permutation(len(y)),
        [],
    )
    for share in (0.25, 0.6):
        gappy, (lacking, complete) = X.copy(), np.split(order, [round(share * len(y))])
        gappy[lacking, absent] = np.nan
        for rows in (order, complete):
            scores.append(100 * LWDR(views).fit(gappy[rows], y[rows]).score(new, truth))
    return scores


def over_splits(found: Bunch, experiment: Experiment) -> np.ndarray:
    X, y = data.dense(found.data).astype(float), found.target
    splits = found.cv.split(X, y)
    return np.mean([experiment(found.views, X[a], y[a], X[b], y[b]) for a, b in splits], axis=0)


def importance_of_mrna(folder: Path, shares: tuple[float, ...] = (0, 0.25)) -> np.ndarray:
    """On BreastTCGA's complete rows, when these shares of the training rows lack it."""
    tables = {
        name: pd.read_csv(next(folder.glob(f"**/BreastTCGA/{name}.csv")), index_col=0)
        for name in ("mrna", "mirna", "protein", "labels")
    }
    y = tables.pop("labels")["subtype"].loc[tables["protein"].index]
    X, views = stack_views({name: table.loc[y.index] for name, table in tables.items()})
    X, y, rng, found = X.to_numpy(), y.to_numpy(), np.random.default_rng(0), []
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0).split(X, y):
        for share in shares:
            gappy = X[train]
            gappy[rng.permutation(len(train)) < share * len(train), views["mrna"]] = np.nan
            model = LWDR(views).fit(gappy, y[train])
            found.append(view_importance(model, X[test], y[test]).importances_mean[0])
    return np.reshape(found, (-1, len(shares))).mean(axis=0)


def seconds_for_many_patterns(n_train: int, width: int, n_classes: int) -> list[float]:
    """The first and the second call on 1,000 rows, each of whose ten views is missing in 30%."""
    rng = np.random.default_rng(0)
    y = np.arange(n_train + 1000) % n_classes
    X = 0.3 * rng.normal(size=(n_classes, 10 * width))[y] + rng.normal(size=(len(y), 10 * width))
    model, new = LWDR([width] * 10).fit(X[:n_train], y[:n_train]), X[n_train:]
    new[(rng.random((1000, 10)) < 0.3).repeat(width, axis=1)] = np.nan
    return [once(lambda: model.predict(new))[1] for _ in range(2)]


def saved_share(n_classes: int) -> float:
    """The size of a pickled model of three views, over that of its 270 × 115,000 table."""
    X = np.random.default_rng(0).normal(size=(270, 115_000))
    model = LWDR([20_000, 90_000, 5000]).fit(X, np.arange(270) % n_classes)
    return len(pickle.dumps(model)) / X.nbytes


def print_table(sets: dict[str, Bunch], experiment: Experiment, *titles: str) -> None:
    print_with_mean(
        titles, ((name, over_splits(found, experiment)) for name, found in sets.items()), 3
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the sets' files")
    parser.add_argument("--seed", type=int, default=0, help="draws the few-shot splits")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")  # few complete rows are left
    sets = {
        name: data.load_classification(args.folder, name, seed=args.seed)
        for name in data.CLASSIFICATION
    }
    figures = "Accuracy", "Log-loss", "Calibration error"
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    for name, make in {"LWDR": LWDR, "LWDRCV": LWDRCV, "Logistic": lambda _: logistic}.items():
        print_heading(name)
        print_table(sets, probabilities_of(make), *figures)
    print_heading("The heaviest view is missing at prediction, and from a refit")
    print_table(sets, absent_at_prediction, *figures, *figures)
    print_heading("The heaviest view is missing in some training rows")
    print_table(sets, blanked_in_training, "25%", "Complete alone", "60%", "Complete alone")
    print(f"\nmRNA's importance; if a quarter lack it: {importance_of_mrna(args.folder).round(3)}")
    print_header("Rows, columns a view, classes", "First call, s", "Second call, s")
    for shape in ((200, 100, 2), (500, 50, 5), (1000, 100, 10)):
        print_row(str(shape), seconds_for_many_patterns(*shape), 3)
    print(f"\nPickle over table, for 2 and 5 classes: {saved_share(2):.3f}, {saved_share(5):.3f}")


if __name__ == "__main__":
    main()
