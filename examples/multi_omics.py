"""Classify patients from a short signature over several assays, with honest figures.

Copy this script, and edit `read_tables` for your files. As it stands, it reads the current folder:
a table for each assay and one of labels, each with a row a patient and a column named "sample".
"""

import pickle
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.calibration import CalibrationDisplay
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from viewfold import LWDRCV, plot, stack_views, view_importance

LENGTHS = [10, 3, 5, 20, 40]  # The first stands unless another is clearly better.
SCORES = ["balanced_accuracy", "roc_auc_ovr", "neg_log_loss"]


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

    # Each training fold chooses its own length and features, so none has seen its held-out fold.
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    search = LWDRCV(views, n_features_to_select=LENGTHS)
    plain = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
    options = {"cv": folds, "scoring": SCORES, "return_estimator": True, "error_score": "raise"}
    runs = {"Signature": search, "All features": LWDRCV(views), "Logistic": plain}
    runs = {name: cross_validate(model, X, y, **options) for name, model in runs.items()}
    means = {name: [run[f"test_{x}"].mean() for x in SCORES] for name, run in runs.items()}
    print(pd.DataFrame(means, SCORES).T.round(3).to_string())

    models, tests = runs["Signature"]["estimator"], [rows for _, rows in folds]
    pairs = combinations([model.support_ for model in models], 2)
    print(f"Overlap between folds {np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]):.2f}")
    held_out = [(m, X.iloc[rows], y.iloc[rows]) for m, rows in zip(models, tests, strict=True)]
    found = [view_importance(*fold) for fold in held_out]
    drops, importance = np.hstack([each.importances for each in found]), found[0]
    importance.update(importances_mean=drops.mean(axis=1), importances_std=drops.std(axis=1))
    for name, drop in zip(views, importance.importances_mean, strict=True):
        print(f"Importance of {name} {drop:.3f}")

    final = search.fit(X, y)
    Path("signature.pickle").write_bytes(pickle.dumps(final))
    print(f"signature.pickle needs {X.columns[final.support_].tolist()}")

    chances = np.vstack([model.predict_proba(rows) for model, rows, _ in held_out])
    truth = y.to_numpy()[np.concatenate(tests), None] == final.classes_
    figure, axes = plt.subplot_mosaic("ab;ac;ad", figsize=(11, 8), layout="constrained")
    plot.signature(final, ax=axes["a"])
    plot.signature_length(final, ax=axes["b"])
    plot.view_importance(importance, ax=axes["c"])
    CalibrationDisplay.from_predictions(
        truth.ravel(), chances.ravel(), n_bins=5, strategy="uniform", ax=axes["d"], name="Held out"
    )
    axes["d"].set(xlabel="Probability of a class", ylabel="Share in that class")
    figure.savefig("multi_omics.png", dpi=80)


if __name__ == "__main__":
    main()
