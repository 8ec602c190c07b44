"""LWDR's speed matrix: each call that users make, against a fair rival, on each shape."""

import argparse
import json
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from bench.common import timing
from bench.common.synthetic import PAPER, Shape, fresh_shapes
from bench.common.table import print_header, print_heading, print_row
from bench.common.timing import Comparisons, best_seconds, geometric_mean, seconds
from bench.reference import lwdr as reference
from viewfold import LWDR, LWDRCV, stack_views
from viewfold.datasets import load_mat


def plain(shape: Shape) -> LWDR:
    return LWDR(shape.widths, scaling=None, fit_intercept=False)


def defaults(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    model = LWDR(shape.widths)
    ours = best_seconds(lambda: model.fit(X, y))
    for peer in (RidgeClassifier(), LogisticRegression()):
        yield f"fit / {type(peer).__name__}", ours, best_seconds(partial(peer.fit, X, y))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5)).fit(X, y)
    for name, rows in (("one row", X[:1]), ("batch", batch_of(X))):
        times = (best_seconds(partial(each.predict_proba, rows), 0.1) for each in (model, pipeline))
        yield f"predict_proba, {name} / pipeline", *times


def batch_of(X: np.ndarray) -> np.ndarray:
    return np.resize(X, (min(5000, 2 * 10**7 // X.shape[1]), X.shape[1]))


def fits(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    model, widths = plain(shape), shape.widths
    one, two = (seconds(lambda: model.fit(X, y), threads) for threads in (1, 2))
    ours, reached = min(one, two), reference.objective(X, y, widths, model.coef_.T)
    for name, solve in (
        ("NumPy Algorithm 1", reference.algorithm_1),
        ("NumPy, our algorithm", reference.admm),
    ):
        results: list[reference.Result] = []
        yield (
            f"unscaled fit / {name}",
            ours,
            best_seconds(lambda f=solve, r=results: r.append(f(X, y, widths))),
        )
        excess = reached / reference.objective(X, y, widths, results[0].coefficients) - 1
        note = f"*objective {excess:+.1e}, iterations {model.n_iter_} and {results[0].n_iter}*"
        print_row(note, ["", "", ""])
        if excess > 1e-4:
            raise RuntimeError(f"{name} reached a lower objective, so the times do not compare")
    if shape.large:
        blocks = (
            [X[:, view] for view in reference.view_slices(widths)]
            if len(X) <= X.shape[1]
            else [X.T]
        )
        yield (
            "unscaled fit / Gram floor",
            ours,
            best_seconds(lambda: [block @ block.T for block in blocks]),
        )
        yield "two threads / one", two, one
        single = X.astype(np.float32)
        yield "float32 / float64", best_seconds(lambda: model.fit(single, y)), ours


def predictions(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    model = LWDR(shape.widths, scaling="standard").fit(X, y)
    W, b = np.ascontiguousarray(model.coef_.T), model.intercept_
    # The metric folds into the coefficients, so NumPy's rule needs no product for it.
    own = model._model_.full.rule
    folded, shift = W @ own.metric, b @ own.metric
    rule = reference.Rule(own)
    for name, rows in (("batch", batch_of(X)), ("one row", X[:1])):
        calls = {
            "predict": lambda rows=rows: model.classes_[rule(check_array(rows) @ folded + shift)],
            "transform": lambda rows=rows: check_array(rows) @ W + b,
        }
        for call, numpy in calls.items():
            ours = best_seconds(lambda rows=rows, call=call: getattr(model, call)(rows), 0.1)
            yield f"{call}, {name} / NumPy", ours, best_seconds(numpy, 0.1)


def containers(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    model = LWDR(shape.widths)
    frame = pd.DataFrame(X).add_prefix("x")
    thin = X * (np.random.default_rng(0).random(X.shape) < 0.02)
    for name, given, dense in (
        ("DataFrame", frame, X),
        ("2% sparse", sparse.csr_array(thin), thin),
    ):
        for call in ("fit", "predict"):
            times = []
            for data in (given, dense):
                model.fit(data, y)
                args = (data, y) if call == "fit" else (data,)
                times.append(
                    best_seconds(lambda call=call, args=args: getattr(model, call)(*args), 0.1)
                )
            yield f"{call}, {name} / array", *times


def other_calls(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    def refit() -> None:
        for part in range(1, 5):
            LWDR(shape.widths).fit(X[: part * len(X) // 4], y[: part * len(X) // 4])

    def stream() -> None:
        model = LWDR(shape.widths)
        for rows, labels in zip(np.array_split(X, 4), np.array_split(y, 4), strict=True):
            model.partial_fit(rows, labels)

    yield "4 × partial_fit / 4 × fit on all so far", best_seconds(stream), best_seconds(refit)
    views = [X[:, view].copy() for view in reference.view_slices(shape.widths)]
    yield (
        "stack_views / hstack",
        best_seconds(lambda: stack_views(views), 0.1),
        best_seconds(lambda: np.hstack(views), 0.1),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "views.mat"
        io.savemat(path, {f"X{k + 1}": view for k, view in enumerate(views)} | {"y": y})

        def by_hand() -> np.ndarray:
            found = io.loadmat(path, spmatrix=False)
            return np.hstack([found[f"X{k + 1}"] for k in range(len(views))])

        yield (
            "load_mat / loadmat and hstack",
            best_seconds(lambda: load_mat(path), 0.1),
            best_seconds(by_hand, 0.1),
        )


def tuning(shape: Shape, X: np.ndarray, y: np.ndarray) -> Comparisons:
    model = LWDRCV(shape.widths)
    ours = best_seconds(lambda: model.fit(X, y))
    # A whole grid search on a large shape takes minutes, so one of its five folds is timed.
    folds = list(StratifiedKFold().split(X, y))[: 1 if shape.large else 5]
    grid = [{name: [value] for name, value in each.items()} for each in model.cv_results_["params"]]
    search = GridSearchCV(LWDR(shape.widths), grid, cv=folds, refit=not shape.large)
    yield "LWDRCV / GridSearchCV", ours, best_seconds(lambda: search.fit(X, y)) * 5 / len(folds)


GROUPS: dict[str, Callable[[Shape, np.ndarray, np.ndarray], Comparisons]] = {
    group.__name__: group
    for group in (defaults, fits, predictions, containers, other_calls, tuning)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the fresh shapes")
    parser.add_argument("--raw", action="store_true", help="leave the views unnormalised")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--shapes", nargs="+", help="names of shapes; all by default")
    parser.add_argument("--save", type=Path, help="a file to add the times to, for the chart")
    args = parser.parse_args()
    timing.start()
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    warnings.filterwarnings("ignore", "The number of unique classes")

    results = json.loads(args.save.read_text()) if args.save and args.save.exists() else {}
    for shape in PAPER + fresh_shapes(args.seed):
        if args.shapes and shape.name not in args.shapes:
            continue
        print_heading(str(shape))
        print_header("Call / against", "Ours, ms", "Other, ms", "Other / ours")
        X, y = shape.data(args.seed, args.raw)
        for group in args.groups:
            for name, ours, other in GROUPS[group](shape, X, y):
                print_row(name, [ours * 1e3, other * 1e3, f"{other / ours:.2f}×"], 3)
                results.setdefault(name, {})[str(shape)] = (ours, other)

    print_heading("The other time over ours, across the shapes")
    print_header("Call / against", "Geometric mean", "Least", "Most")
    for name, times in results.items():
        ratios = [other / ours for ours, other in times.values()]
        print_row(name, [geometric_mean(ratios), min(ratios), max(ratios)], 2)
    if args.save:
        args.save.parent.mkdir(parents=True, exist_ok=True)
        args.save.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
