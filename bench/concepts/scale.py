"""LRCF on many rows: Fashion-MNIST against k-means, growth, and the search against Faiss.

Each fit runs in a new process, so that the peak memory is its own, Python and the data included.
"""

import argparse
import multiprocessing
import resource
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from bench.common import timing
from bench.common.data import load_fashion_mnist
from bench.common.synthetic import images
from bench.common.table import print_header, print_row
from viewfold import LRCF
from viewfold._cluster import index


def measure(model: Any, X: Any, y: np.ndarray, runs: int = 3) -> list[float]:
    """The least seconds on two threads and on one, the ARI, and the peak memory in GB on Linux."""
    times = []
    for threads in (2, 1):
        with threadpool_limits(threads):
            found = [timing.once(partial(clone(model).fit_predict, X)) for _ in range(runs)]
        times.append(min(seconds for _, seconds in found))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [*times, adjusted_rand_score(y, found[0][0]), peak]


def fashion(folder: Path, method: str, dtype: str) -> list[float]:
    X, y = (array[:60_000] for array in load_fashion_mnist(folder))
    if method == "LRCF, exact":
        index.FEWEST_ROWS = len(X) + 1
    model = KMeans(10, n_init=1) if method == "KMeans" else LRCF(10)
    return measure(model.set_params(random_state=0), X.astype(dtype) / 255, y)


def growth(rows: int) -> list[float]:
    X, y = images(rows, 50, 10, np.random.default_rng(0))
    X = X.astype(np.float32)
    return measure(LRCF(10, random_state=0), X, y, 1 + (rows < 5e5))


def searches(folder: Path) -> None:
    """Each image's 20 neighbours, from as many cells and probes. It needs faiss-cpu."""
    import faiss

    X = normalize(load_fashion_mnist(folder)[0][:60_000].astype(np.float32))
    exact = index.NeighbourIndex.of(X, False, False, 0)

    def by_faiss(recipe: str) -> np.ndarray:
        found = faiss.index_factory(X.shape[1], recipe)
        found.train(X[:10_000])
        found.add(X)
        faiss.extract_index_ivf(found).nprobe = 10
        return found.search(X, 21)[1][:, 1:]

    calls = {
        "Exact": lambda: exact.nearest(None, 20, 0).indices,
        "Ours": lambda: exact.with_cells(0).nearest(None, 20, 0).indices,
    } | {f"Faiss {each}": partial(by_faiss, each) for each in ("IVF234,Flat", "PCA64,IVF234,Flat")}
    print_header("Search", "Seconds", "Recall")
    found = {name: timing.once(call) for name, call in calls.items()}
    for name, (lists, seconds) in found.items():
        recall = (lists[:, :, None] == found["Exact"][0][:, None]).any(axis=2).mean()
        print_row(name, [seconds, recall], 2)


def isolated(function: Callable, *args: Any) -> list[float]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fashion", "growth", "search"])
    parser.add_argument("folder", type=Path, nargs="?", help="of Fashion-MNIST's IDX files")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    if options.task != "growth" and options.folder is None:
        parser.error(f"{options.task} needs a folder")
    timing.start()
    if options.task == "search":
        return searches(options.folder)
    print_header("Fit", "Two threads, s", "One, s", "ARI", "Peak, GB")
    if options.task == "fashion":
        for case in [
            *product(["LRCF", "KMeans"], ["float32", "float64"]),
            ("LRCF, exact", "float32"),
        ]:
            print_row(", ".join(case), isolated(fashion, options.folder, *case), 2)
    else:
        for rows in options.rows:
            print_row(f"{rows:,} rows", isolated(growth, rows), 2)


if __name__ == "__main__":
    main()
