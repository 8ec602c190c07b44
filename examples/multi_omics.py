"""Classify samples from several omics tables, and find out which assays matter.

    python examples/multi_omics.py FOLDER [--labels TABLE] [--column NAME] [--out DIR]

omics_tables.py describes the folder. Every reported score comes from held-out samples.
"""

import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from omics_tables import read_folder
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import (
    BaseCrossValidator,
    PredefinedSplit,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

from viewfold import LWDRCV, plot, stack_views, view_importance


def analyse(assays: dict[str, pd.DataFrame], y: pd.Series, out: Path) -> None:
    X, views = stack_views(assays, index=y.index)
    present = pd.DataFrame({name: X.iloc[:, s].notna().any(axis=1) for name, s in views.items()})
    sizes = y.value_counts().sort_index()
    print(f"{len(y)} samples in classes {sizes.to_dict()}")

    # LWDRCV tunes inside each training fold, so the held-out fold is untouched by any choice.
    folds = choose_folds(y)
    model = LWDRCV(views).fit(X, y)
    run = cross_validate(
        model, X, y, cv=folds, return_estimator=True, return_indices=True, error_score="raise"
    )
    held_out = [
        (fitted, X.iloc[rows], y.iloc[rows])
        for fitted, rows in zip(run["estimator"], run["indices"]["test"], strict=True)
    ]
    truth = pd.concat([labels for _, _, labels in held_out])
    predicted = np.concatenate([fitted.predict(rows) for fitted, rows, _ in held_out])
    print(f"Accuracy on {len(truth)} held-out samples {np.mean(predicted == truth):.3f}, ", end="")
    print(f"balanced {balanced_accuracy_score(truth, predicted):.3f}")
    plain = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
    baseline = cross_val_score(plain, X, y, cv=folds).mean()
    print(f"Logistic regression on the joined tables {baseline:.3f}")
    print(f"Chosen on all samples: {model.best_params_}\n")

    drops = np.hstack([view_importance(*fold).importances for fold in held_out])
    importance = Bunch(
        view_names=list(views), importances_mean=drops.mean(1), importances_std=drops.std(1)
    )
    summary = {
        "features": [table.shape[1] for table in assays.values()],
        "samples": present.sum(),
        "weight": model.view_weights_,
        "importance": importance.importances_mean,
        "spread": importance.importances_std,
    }
    print(pd.DataFrame(summary, index=list(views)).round(3).to_string())
    explain_one(*held_out[0])

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    plot.view_weights(model, ax=axes[0]).set_title("Share of the coefficients")
    plot.view_importance(importance, ax=axes[1]).set_title("What predictions need")
    features = np.vstack([fitted.transform(rows) for fitted, rows, _ in held_out])
    plot.embedding(features, truth, ax=axes[2]).set_title("Held-out samples")
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "multi_omics.png", dpi=90)
    print(f"\nWrote {out / 'multi_omics.png'}")


def choose_folds(y: pd.Series) -> BaseCrossValidator:
    """The folder's own test set if it has one, since its features may be selected on the rest."""
    if y.index.names == ["part", "row"]:
        return PredefinedSplit(np.where(y.index.get_level_values("part") == "test", 0, -1))
    sizes = y.value_counts()
    if sizes.min() < 3:
        raise ValueError(f"Class {sizes.idxmin()!r} is too small: tuning and testing need three.")
    return StratifiedKFold(min(5, sizes.min()), shuffle=True, random_state=0)


def explain_one(model: LWDRCV, X: pd.DataFrame, y: pd.Series) -> None:
    """Print how each assay moves one held-out sample from the average, toward each class."""
    sample = X.iloc[:1]
    shares = model.view_contributions(sample, centred=True)[0]
    print(
        f"\nSample {y.index.tolist()[0]} is {y.iloc[0]}, predicted {model.predict(sample)[0]}, from"
    )
    print(pd.DataFrame(shares, model.view_names_, model.classes_).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="one CSV or TSV table for each assay")
    parser.add_argument("--labels", default="labels", help="the table of labels (default: labels)")
    parser.add_argument("--column", help="its label column, if it has several")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write the picture")
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        analyse(*read_folder(args.folder, args.labels, args.column), args.out)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
