"""LRCF and LRCCF on several views: beside peers, with gaps, and with the count unknown."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch, check_array

from bench.common.data import CLASSIFICATION, dense, load, load_classification, load_cohort
from bench.common.table import print_header, print_heading, print_row, print_with_mean
from bench.concepts import suite
from bench.concepts.protocol import kmeans_peer, parser, peer_features, spectral_peer
from viewfold import LRCCF, LRCF, LWDR, stack_views
from viewfold.metrics import clustering_accuracy
from viewfold.model_selection import choose_n_clusters

SETS = (*CLASSIFICATION, "PIE5pose")


def accuracy(X: Any, views: Any, y: np.ndarray, seed: int) -> float:
    model = LRCF(len(set(y)), views=views, random_state=seed)
    return 100 * clustering_accuracy(y, model.fit_predict(X))


def incomplete(data: Bunch, share: float, seed: int) -> np.ndarray:
    """This share of the samples keep a random subset of their views: some, but not all."""
    rng, X, n_views = np.random.default_rng(seed), dense(data.data).astype(float), len(data.views)
    rows = rng.permutation(len(X))[: round(share * len(X))]
    subsets = rng.integers(1, 2**n_views - 1, len(rows))
    for view, columns in enumerate(data.views.values()):
        X[rows[subsets >> view & 1 == 0], columns] = np.nan
    return X


def fused_affinity(data: Bunch) -> np.ndarray:
    """Similarity network fusion with snfpy's defaults, on standardised columns."""
    import snf

    def renamed(*arguments: Any, force_all_finite: bool = True, **others: Any) -> Any:
        return check_array(*arguments, ensure_all_finite=force_all_finite, **others)

    X = StandardScaler().fit_transform(dense(data.data).astype(float))
    with patch("snf.compute.check_array", renamed):  # scikit-learn has renamed that keyword
        return snf.snf(snf.make_affinity([X[:, columns] for columns in data.views.values()]))


def peers(options: argparse.Namespace) -> None:
    def scores(data: Bunch, fused: np.ndarray, seed: int) -> list[float]:
        y, k, X = data.target, len(set(data.target)), dense(data.data)
        noise = np.random.default_rng(seed).normal(size=(len(y), 50))
        views = data.views | {"noise": slice(X.shape[1], None)}
        ours = [accuracy(data.data, data.views, y, seed), accuracy(np.c_[X, noise], views, y, seed)]
        ours += [accuracy(incomplete(data, x, seed), data.views, y, seed) for x in (0.3, 0.5)]
        rows = peer_features(Bunch(data=X, views=data.views))
        found = [peer(k, seed).fit_predict(rows) for peer in (kmeans_peer, spectral_peer)]
        found.append(spectral_clustering(fused, n_clusters=k, random_state=seed))
        return ours + [100 * clustering_accuracy(y, each) for each in found]

    titles = [
        "LRCF",
        "With noise",
        "30% incomplete",
        "50% incomplete",
        "k-means",
        "Spectral",
        "SNF",
    ]

    def means(data: Bunch) -> np.ndarray:
        fused = fused_affinity(data)
        return np.mean([scores(data, fused, seed) for seed in options.seeds], axis=0)

    rows = ((name, means(load(options.folder, name))) for name in options.sets)
    print_with_mean(titles, rows, 1)


def few_shot(options: argparse.Namespace) -> None:
    """LRCCF has the test rows as unlabelled rows."""

    def scores(data: Bunch) -> Iterator[list[float]]:
        X, y = data.data, np.unique(data.target, return_inverse=True)[1]
        for train, test in data.cv.split(X, y):
            known = np.where(np.isin(np.arange(len(y)), train), y, -1)
            inferred = LRCCF(views=data.views, random_state=0).fit(X, known).transduction_
            alone = LWDR(data.views).fit(X[train], y[train]).score(X[test], y[test])
            yield [100 * (inferred == y)[test].mean(), 100 * alone]

    names = [name for name in options.sets if name in CLASSIFICATION]
    rows = ((x, np.mean(list(scores(load_classification(options.folder, x))), 0)) for x in names)
    print_with_mean(["LRCCF", "LWDR"], rows, 1)


def cohorts(options: argparse.Namespace) -> None:
    print_header("Data", "Agreement", "Mean over the seeds")

    def report(name: str, tables: dict[str, Any], index: Any, k: int, **truths: Any) -> None:
        X, views = stack_views(tables, index=index)
        found = [LRCF(k, views=views, random_state=seed).fit_predict(X) for seed in options.seeds]
        for what, truth in truths.items():
            print_row(name, [what, np.mean([adjusted_rand_score(truth, x) for x in found])], 2)

    tables = load_cohort(options.folder, "BreastTCGA")
    y = tables.pop("labels").subtype
    report(
        "BreastTCGA", tables, y.index, 3, subtype=y, protein=y.index.isin(tables["protein"].index)
    )
    tables = load_cohort(options.folder, "ACC")
    people = tables.pop("clinical")
    tables |= {name: np.log1p(tables[name]) for name in ("rna", "mirna")}
    tables["clinic"] = pd.concat([people.years_to_birth, people.gender == "male"], axis=1)
    report("ACC, with age and sex", tables, people.index, 2, sex=people.gender)
    data = load(options.folder, "incomplete_views", mask="ind")
    scores = [accuracy(data.data, data.views, data.target, seed) for seed in options.seeds]
    print_row("incomplete_views", ["accuracy", np.mean(scores)])


def counts(options: argparse.Namespace) -> None:
    """The adjusted Rand index at the true and the suggested count, and the cost of ten counts."""

    def measure(X: Any, y: np.ndarray, views: Any, seed: int) -> dict[str, float]:
        model, k, scored = partial(LRCF, views=views, random_state=seed), y.max() + 1, y >= 0
        found, times = choose_n_clusters(model(), X), [perf_counter()]
        for call in (lambda: model().fit(X), lambda: choose_n_clusters(model(), X, range(2, 12))):
            call()
            times.append(perf_counter())
        true, suggested = (model(n).fit_predict(X)[scored] for n in (k, found.best_n_clusters))
        return {
            "True count": 100 * adjusted_rand_score(y[scored], true),
            "Suggested": 100 * adjusted_rand_score(y[scored], suggested),
            "Exact, %": 100.0 * (found.best_n_clusters == k),
            "Has structure, %": 100.0 * found.has_structure,
            "Cost in fits": (times[2] - times[1]) / (times[1] - times[0]),
        }

    sets = {path.stem: (*suite.read(path), None) for path in options.folder.glob("suite/*.mat")}
    for name in options.sets:
        data = load(options.folder, name)
        sets[f"views-{name}"] = (
            data.data,
            np.unique(data.target, return_inverse=True)[1],
            data.views,
        )
    means = {
        x: pd.DataFrame(measure(*sets[x], s) for s in options.seeds).mean() for x in sorted(sets)
    }
    suite.print_families(scores := pd.DataFrame(means).T)
    print(f"\nThe highest cost is {scores['Cost in fits'].max():.1f} fits.")


def draw(folder: Path, path: Path) -> None:
    """The guide's picture: BreastTCGA, and noise with the same gaps."""
    import matplotlib.pyplot as plt

    from viewfold import plot

    tables = load_cohort(folder, "BreastTCGA")
    X, views = stack_views(tables, index=tables.pop("labels").index)
    noise = X * 0 + np.random.default_rng(0).normal(size=X.shape)
    figure, axes = plt.subplots(
        3, 2, figsize=(11, 10), layout="constrained", height_ratios=[2, 2, 3]
    )
    for (top, middle, bottom), table in zip(axes.T, (X, noise), strict=True):
        model = LRCF(3, views=views, random_state=0).fit(table)
        plot.n_clusters(choose_n_clusters(model, table, 10), ax=top)
        plot.clusters(model, table, ax=middle)
        plot.markers(model, table, ax=bottom)
    figure.savefig(path, dpi=80)


TABLES = {each.__name__: each for each in (peers, few_shot, cohorts, counts)}


def main() -> None:
    arguments = parser(__doc__, SETS)
    arguments.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    arguments.add_argument("--seeds", type=lambda text: range(int(text)), default=range(3))
    arguments.add_argument("--picture", type=Path, metavar="FILE")
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    warnings.filterwarnings("ignore", ".*have only views")
    for table in options.tables:
        print_heading(table)
        TABLES[table](options)
    if options.picture:
        draw(options.folder, options.picture)


if __name__ == "__main__":
    main()
