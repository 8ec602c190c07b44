"""Signatures beside the F-test and the elastic net: accuracy, stability and time."""

import argparse
import warnings
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.common.data import load_cohort
from bench.common.table import print_header, print_heading, print_row, print_with_mean
from bench.concepts.suite import read
from viewfold import LWDR, LWDRCV, stack_views

N_FOLDS = 5


def elastic_net() -> Any:
    return LogisticRegression(solver="saga", l1_ratio=0.5, random_state=0)


def after(selector: Any) -> Any:
    return make_pipeline(StandardScaler(), selector, LogisticRegression(max_iter=1000))


METHODS: dict[str, Callable[[Any, int], Any]] = {
    "LWDR": lambda views, k: LWDR(views, n_features_to_select=k),
    "F-test": lambda _, k: after(SelectKBest(k=k)),
    "Elastic net": lambda _, k: after(SelectFromModel(elastic_net(), threshold=0, max_features=k)),
}


def load_sets(folder: Path) -> dict[str, tuple[Any, Any, Any]]:
    """X, y and the views of each set. BreastTCGA has only its complete rows."""

    def both_parts(name: Any) -> np.ndarray:
        files = [folder / "tables" / "ROSMAP" / f"{name}_{part}.csv" for part in ("tr", "te")]
        return np.concatenate([np.loadtxt(file, delimiter=",") for file in files])

    tables = load_cohort(folder, "BreastTCGA")
    y = tables.pop("labels").subtype[tables["protein"].index]
    X, views = stack_views(tables, index=y.index)
    sets = {"BreastTCGA": (X, y, views)}
    X, views = stack_views([both_parts(view) for view in (1, 2, 3)])
    sets["ROSMAP"] = X, both_parts("labels"), views
    arrays = sorted(folder.glob("suite/arrays-*.mat"))
    return sets | {path.stem.removeprefix("arrays-"): (*read(path), None) for path in arrays}


def run(model: Any, X: Any, y: Any, repeats: int, scoring: str = "accuracy") -> dict[str, Any]:
    folds = RepeatedStratifiedKFold(n_splits=N_FOLDS, n_repeats=repeats, random_state=0)
    return cross_validate(model, X, y, cv=folds, scoring=scoring, return_estimator=True)


def accuracy(folder: Path) -> None:
    def scores(X: Any, y: Any, views: Any) -> list[float]:
        models = [make(views, 20) for make in METHODS.values()] + [LWDR(views)]
        return [100 * run(model, X, y, 5)["test_score"].mean() for model in models]

    rows = ((name, scores(*data)) for name, data in load_sets(folder).items())
    print_with_mean([*METHODS, "LWDR, all features"], rows, 1)


def stability(folder: Path) -> None:
    X, y, views = load_sets(folder)["BreastTCGA"]
    print_header("Ten features", "Jaccard index", "Balanced accuracy")
    for name, make in METHODS.items():
        found = run(make(views, 10), X, y, 10, "balanced_accuracy")
        masks = [x.support_ if name == "LWDR" else x[1].get_support() for x in found["estimator"]]
        repeats = np.reshape(masks, (10, N_FOLDS, -1))
        pairs = [pair for folds in repeats for pair in combinations(folds, 2)]
        overlap = np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
        print_row(name, [overlap, found["test_score"].mean()], 3)


def needles(_: Path) -> None:
    """200 rows of two classes, where 20 of 4,000 columns are shifted by 0.9."""

    def scores(seed: int) -> list[float]:
        rng, y = np.random.default_rng(seed), np.arange(2200) % 2
        X = rng.normal(size=(2200, 4000)) + 0.9 * np.outer(y, np.arange(4000) < 20)
        found = [
            model.fit(X[:200], y[:200]).score(X[200:], y[200:]) for model in (LWDR(), LWDRCV())
        ]
        shuffled = LWDRCV(n_features_to_select=[5, 20, 80]).fit(X[:200], rng.permutation(y[:200]))
        claimed = shuffled.cv_results_["left_out_accuracy"][shuffled.best_index_]
        return [*found, shuffled.score(X[200:], rng.permutation(y[200:])), claimed]

    print_header("", "LWDR", "LWDRCV", "Permuted labels, held out", "The same, as LWDRCV says")
    print_row("Mean of ten draws", 100 * np.mean([scores(seed) for seed in range(10)], axis=0))


def speed(_: Path) -> None:
    rng, y = np.random.default_rng(0), np.arange(270) % 3
    X = rng.normal(size=(270, 115_000))
    X[:, :50] += 0.7 * rng.normal(size=(3, 50))[y]
    print_header("270 x 115,000", "Seconds")
    models = {"LWDR": LWDR(), "LWDR, 50 features": LWDR(n_features_to_select=50)}
    for name, model in (models | {"Elastic net": elastic_net()}).items():
        times = [perf_counter()]
        for _ in range(3 if name in models else 1):
            model.fit(X, y)
            times.append(perf_counter())
        print_row(name, [np.diff(times).min()], 2)


TABLES = {each.__name__: each for each in (accuracy, stability, needles, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds tables/ and suite/")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    for table in options.tables:
        print_heading(table)
        TABLES[table](options.folder)


if __name__ == "__main__":
    main()
