"""Accuracy and log-loss on the tables of the ISLP package. Do not choose a default on these."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.common.table import print_heading, print_with_mean
from viewfold import LWDR, LWDRCV

LABELS = {
    "Auto": "origin",
    "Caravan": "Purchase",
    "Carseats": "ShelveLoc",
    "College": "Private",
    "Default": "default",
    "OJ": "Purchase",
    "Wage": "education",
}
MODELS = {
    "LWDR": LWDR(),
    "LWDRCV": LWDRCV(),
    "Logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "Boosting": HistGradientBoostingClassifier(random_state=0),
}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SCORES = {"accuracy": 100, "neg_log_loss": -1}


def tables(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Categories become indicator columns. Classes too small for the folds are left out."""

    def read(*names: str) -> pd.DataFrame:
        return pd.concat(pd.read_csv(folder / f"{name}.csv") for name in names)

    for name, label in LABELS.items():
        table = read(name).drop(columns="name", errors="ignore")
        y = table.pop(label).to_numpy(str)
        yield name, pd.get_dummies(table).to_numpy(float), y
    X, y = read("Khan_xtrain", "Khan_xtest"), read("Khan_ytrain", "Khan_ytest")["x"]
    yield "Khan", X.to_numpy(), y.to_numpy()
    y = read("NCI60labs")["label"]
    kept = (y.map(y.value_counts()) >= FOLDS.n_splits).to_numpy()
    yield "NCI60", np.load(folder / "NCI60data.npy")[kept], y.to_numpy(str)[kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder of the ISLP package")
    runs = {
        name: [cross_validate(m, X, y, cv=FOLDS, scoring=list(SCORES)) for m in MODELS.values()]
        for name, X, y in tables(parser.parse_args().folder)
    }
    for score, factor in SCORES.items():
        print_heading(score)
        rows = (
            (name, [factor * run[f"test_{score}"].mean() for run in own])
            for name, own in runs.items()
        )
        print_with_mean(list(MODELS), rows, 3)


if __name__ == "__main__":
    main()
