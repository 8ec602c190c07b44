"""Classify patients from several assays, and find out which assays matter.

Copy this script, and edit `read_tables` for your files. As it stands, it reads the current folder:
a table for each assay and one of labels, each with a row a patient and a column named "sample".
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from viewfold import LWDRCV, plot, stack_views, view_importance


def read_tables() -> tuple[dict[str, pd.DataFrame], pd.Series]:
    """Say here how your files are saved: sep=";", decimal=",", or .T for patients in columns."""
    assays = {
        "mRNA": pd.read_csv("mrna.csv", index_col="sample"),
        "microRNA": pd.read_csv("mirna.csv", index_col="sample"),
        "protein": pd.read_csv("protein.csv", index_col="sample"),
    }
    return assays, pd.read_csv("labels.csv", index_col="sample")["subtype"]


def main() -> None:
    assays, y = read_tables()
    X, views = stack_views(assays, index=y.index)
    for name, table in assays.items():  # Check these: every column counts as a measurement.
        print(f"{name}: {len(table)} patients, {table.shape[1]} features {list(table)[:3]}")
    print(y.value_counts().to_string())

    # LWDRCV tunes inside each training fold, so no choice has seen the held-out fold.
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    run = cross_validate(LWDRCV(views), X, y, cv=folds, return_estimator=True, error_score="raise")
    plain = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
    print(f"Held-out accuracy {run['test_score'].mean():.3f}")
    print(f"Logistic regression {cross_val_score(plain, X, y, cv=folds).mean():.3f}")

    held_out = zip(run["estimator"], folds.split(X, y), strict=True)
    found = [view_importance(model, X.iloc[rows], y.iloc[rows]) for model, (_, rows) in held_out]
    drops, importance = np.hstack([each.importances for each in found]), found[0]
    importance.update(importances_mean=drops.mean(axis=1), importances_std=drops.std(axis=1))
    for name, drop in zip(views, importance.importances_mean, strict=True):
        print(f"Importance of {name} {drop:.3f}")
    plot.view_importance(importance)
    plt.savefig("multi_omics.png")


if __name__ == "__main__":
    main()
