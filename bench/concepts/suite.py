"""LRCF and LRCCF on a folder of sets named FAMILY-NAME.mat, beside the peers in its peers.csv."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.decomposition import NMF
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.common.table import print_header, print_heading, print_row
from bench.lwdr.cohorts import calibration_error
from viewfold import LRCCF, LRCF, LWDR
from viewfold.model_selection import hide_labels

PEERS = ["KMeans_prepared", "GMM", "Spectral", "Leiden", "HDBSCAN", "Genie"]
Scores = dict[str, float]


def clusters(X: Any, y: np.ndarray, seed: int) -> Scores:
    """The adjusted Rand index, without the rows that are marked as noise."""
    model, scored = LRCF(y.max() + 1, random_state=seed).fit(X), y >= 0
    found = {"Start": model.start_labels_, "LRCF": model.labels_}
    return {name: adjusted_rand_score(y[scored], each[scored]) for name, each in found.items()}


def labels(X: Any, y: np.ndarray, seed: int, wrong_share: float = 0) -> Scores:
    """Accuracy on the other rows, with a tenth of each class labelled, and at least two rows."""
    rng, partial = np.random.default_rng(seed), np.full(len(y), -1)
    partial[y >= 0] = hide_labels(y[y >= 0], 0.1, minimum=2, random_state=seed)
    known, scored, k = np.flatnonzero(partial >= 0), (partial < 0) & (y >= 0), y.max() + 1
    wrong = rng.choice(known, round(wrong_share * len(known)), replace=False)
    partial[wrong] = (partial[wrong] + rng.integers(1, k, len(wrong))) % k
    model = LRCCF(random_state=seed).fit(X, partial)
    found = {
        "Start": model.classes_[model.start_labels_],
        "LRCCF": model.transduction_,
        "LWDR on the labelled rows": LWDR().fit(X[known], partial[known]).predict(X),
    }
    return {name: (each == y)[scored].mean() for name, each in found.items()}


def wrong_labels(X: Any, y: np.ndarray, seed: int) -> Scores:
    """The same, with a fifth of the labels changed to another class."""
    return labels(X, y, seed, wrong_share=0.2)


def probabilities(X: Any, y: np.ndarray, seed: int) -> Scores:
    """On 30% of the rows, which the fit did not see. A tenth of the others have labels."""
    X, new, y, new_y = train_test_split(X[y >= 0], y[y >= 0], test_size=0.3, random_state=seed)
    model = LRCCF(random_state=seed).fit(X, hide_labels(y, 0.1, minimum=2, random_state=seed))
    chances = np.zeros((len(new_y), max(y.max(), new_y.max()) + 1))
    chances[:, model.classes_] = model.predict_proba(new)
    is_right = chances.argmax(axis=1) == new_y
    return {
        "Accuracy": is_right.mean(),
        "Mean confidence": chances.max(axis=1).mean(),
        "Calibration error": calibration_error(chances, is_right),
    }


def features(X: Any, y: np.ndarray, seed: int) -> Scores:
    """Accuracy of two classifiers on one feature a class, on 30% of the rows that no fit saw."""
    if X.min() < 0:
        return {}
    k, scores = y.max() + 1, {}
    X, new, y, new_y = train_test_split(X[y >= 0], y[y >= 0], test_size=0.3, random_state=seed)
    readers = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "5 neighbours": KNeighborsClassifier(),
    }
    for model in (LRCF(k, random_state=seed), NMF(k, random_state=seed)):
        seen, unseen = model.fit(X).transform(X), model.transform(new)
        for name, reader in readers.items():
            scores[f"{type(model).__name__}, {name}"] = reader.fit(seen, y).score(unseen, new_y)
    return scores


TABLES = {each.__name__: each for each in (clusters, labels, wrong_labels, probabilities, features)}


def read(path: Path) -> tuple[Any, np.ndarray]:
    """X, and the classes from 0, with -1 for noise."""
    stored = loadmat(path, spmatrix=False)
    X, y = stored["X"], stored["y"].ravel().astype(int)
    y[y >= 0] = np.unique(y[y >= 0], return_inverse=True)[1]
    return X.tocsr() if hasattr(X, "tocsr") else X, y


def measure(path: Path, table: str, n_seeds: int) -> pd.Series:
    """Percentages, as means over the seeds."""
    X, y = read(path)
    return 100 * pd.DataFrame([TABLES[table](X, y, seed) for seed in range(n_seeds)]).mean()


def print_families(scores: pd.DataFrame) -> None:
    families = scores.index.str.split("-").str[0]
    groups = dict(list(scores.groupby(families)))
    groups |= {"All but shapes": scores[families != "shapes"], "All": scores}
    print_header("Family (sets)", *scores.columns)
    for name, group in groups.items():
        print_row(f"{name} ({len(group)})", group.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", default="*", help="a pattern for the sets' names")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    paths = sorted(options.folder.glob(f"{options.sets}.mat"))
    for table in options.tables:
        print_heading(table)
        scores = pd.DataFrame({path.stem: measure(path, table, options.seeds) for path in paths})
        scores = scores.T.dropna()
        if table == "clusters":
            peers = pd.read_csv(options.folder / "peers.csv", index_col="set").loc[scores.index]
            best = peers[["KMeans", *PEERS]].max(axis=1).rename("Best peer, set by set")
            scores = scores.join([peers[PEERS], best])
        print_families(scores)
        if table == "clusters":
            behind = (scores["KMeans_prepared"] - scores["LRCF"]).sort_values(ascending=False)
            print("\nOver 5 points under prepared k-means:", behind[behind > 5].round(1).to_dict())


if __name__ == "__main__":
    main()
