"""The Gaussian kernel against SVMs: fits of 300 to 20,000 rows, Fashion-MNIST, and growth."""

import argparse
import resource
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bench.common import data, synthetic, timing
from bench.common.table import print_header, print_heading, print_row
from viewfold import LWDR, LWDRCV

REAL = (
    *("Handwritten", "100Leaves", "PIE680", "LandUse21", "Prokaryotic", "Wikipedia", "BBCSport"),
    *("digits", "tables-statlog", "tables-vehicle", "signals-Isolet", "embeddings-agnews"),
    *("cells-worm_pca", "text-snippets", "shapes-chameleon_t7_10k"),
)
SIZES = (300, 1000, 3500, 20_000)
HALVES = [392, 392]  # of an image

Case = tuple[str, Any, Any, np.ndarray]  # a name, the views, X and y


def folded_classes(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Classes of three clusters each, with some wrong labels and some idle columns."""
    width, n_classes = int(rng.integers(20, 120)), int(rng.integers(2, 12))
    return datasets.make_classification(
        n,
        width,
        n_informative=width // 3,
        n_classes=n_classes,
        n_clusters_per_class=3,
        class_sep=1.5,
        random_state=int(rng.integers(2**31)),
    )


def synthetic_cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for n in (size * 5 // 4 for size in SIZES):
        X, y = folded_classes(n, rng)
        yield "folded", [X.shape[1] // 2, (X.shape[1] + 1) // 2], X, y
        width = int(rng.integers(30, 100))
        yield "sheets", [width] * 3, *synthetic.images(n, 3 * width, int(rng.integers(5, 15)), rng)
        yield "moons", None, *datasets.make_moons(n, noise=0.25, random_state=seed)
        blobs = datasets.make_blobs(n, int(rng.integers(8, 40)), cluster_std=7, random_state=seed)
        yield "blobs", None, *blobs


def real_cases(folder: Path, fashion: Path | None) -> Iterator[Case]:
    for name in REAL:
        found = data.load(folder, name)
        yield name, found.views, found.data, found.target
    if fashion:
        X, y = data.load_fashion_mnist(fashion)
        for n in (size * 5 // 4 for size in SIZES):
            yield "Fashion-MNIST", HALVES, X[:n] / 255, y[:n]


def fit_and_score(model: Any, X: Any, new: Any, y: Any, truth: Any) -> tuple[float, float]:
    """The seconds to fit and to predict, and the accuracy."""
    found = []
    seconds = timing.seconds(lambda: found.append(model.fit(X, y).predict(new)), 2)
    return seconds, 100 * np.mean(found[0] == truth)


def against_svc(cases: list[Case]) -> None:
    """Four fifths train. The SVM gets standardised columns, and that step is not timed."""
    print_header("Data", "Ours, ms", "`SVC`, ms", "`SVC` / ours", "Ours, %", "`SVC`, %")
    ratios, accuracies = [], []
    for name, views, X, y in cases:
        parts = train_test_split(X, y, test_size=0.2, random_state=0)
        ours, own = fit_and_score(LWDR(views, kernel="rbf"), *parts)
        if not sparse.issparse(X):
            parts[:2] = map(StandardScaler().fit(parts[0]).transform, parts[:2])
        other, theirs = fit_and_score(SVC(C=10), *parts)
        ratios.append(other / ours)
        accuracies.append((own, theirs))
        cells = [1e3 * ours, 1e3 * other, f"{other / ours:.2f}×", own, theirs]
        print_row(f"{name}, {parts[0].shape[0]:,} × {X.shape[1]:,}", cells)
    summary = f"{timing.geometric_mean(ratios):.2f}×, at least {min(ratios):.2f}×"
    print_row("Mean", ["", "", summary, *np.mean(accuracies, axis=0)], 2)


def fashion_mnist(folder: Path) -> None:
    """The peak is the process's so far, images included. The rival needs scikit-learn-intelex."""
    from sklearnex.svm import SVC as IntelSVC

    X, y = data.load_fashion_mnist(folder)
    X = X / np.float32(255)
    print_header("Model", "Fit, s", "Predict, s", "Accuracy", "Peak memory, GB")
    for model in (LWDR(HALVES, kernel="rbf"), LWDRCV(HALVES), IntelSVC(C=10)):
        fitted, seconds = timing.once(partial(clone(model).fit, X[:60_000], y[:60_000]))
        accuracy, predicting = timing.once(partial(fitted.score, X[60_000:], y[60_000:]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print_row(type(model).__name__, [seconds, predicting, 100 * accuracy, peak], 2)
        del fitted


def growth(seed: int) -> None:
    X, y = synthetic.images(510_000, 100, 10, np.random.default_rng(seed))
    print_header("Rows", "Fit, s", "Accuracy", "Peak memory, GB")
    for n in (50_000, 500_000):
        model, seconds = timing.once(partial(LWDR([50, 50], kernel="rbf").fit, X[:n], y[:n]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print_row(f"{n:,}", [seconds, 100 * model.score(X[-10_000:], y[-10_000:]), peak], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["svc", "fashion", "growth"])
    parser.add_argument("--data", type=Path, help="holds the real sets' MAT-files")
    parser.add_argument("--fashion", type=Path, help="holds Fashion-MNIST's four IDX files")
    parser.add_argument("--seed", type=int, default=0, help="draws the synthetic shapes")
    args = parser.parse_args()
    timing.start()
    print_heading(args.part)
    if args.part == "svc":
        real = real_cases(args.data, args.fashion) if args.data else []
        against_svc([*real, *synthetic_cases(args.seed)])
    elif args.part == "fashion":
        fashion_mnist(args.fashion)
    else:
        growth(args.seed)


if __name__ == "__main__":
    main()
