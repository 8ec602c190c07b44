"""LRCF on many rows: Fashion-MNIST, growth with approximate neighbours, and a sparse set's memory.

Each fit runs in a new process, so that the peak memory is its own, Python and the data included.
"""

import argparse
import multiprocessing
import resource
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from bench.common import timing
from bench.common.data import load_clustering, load_fashion_mnist
from bench.common.synthetic import images
from bench.common.table import print_header, print_row
from bench.concepts.protocol import spectral_peer
from viewfold import LRCF
from viewfold.metrics import clustering_accuracy


def measure(fit_predict: Callable[[Any], np.ndarray], X: Any, y: np.ndarray) -> list[float]:
    """Seconds, accuracy in percent, and the process's peak memory in MB on Linux."""
    labels, seconds = timing.once(lambda: fit_predict(X))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return [seconds, 100 * clustering_accuracy(y, labels), peak]


def fashion(folder: Path, rows: int, method: str) -> list[float]:
    X, y = (array[:rows] for array in load_fashion_mnist(folder))
    if method == "LRCF":
        return measure(LRCF(10, random_state=0).fit_predict, X, y)
    warnings.simplefilter("ignore")
    return measure(spectral_peer(10, 0).fit_predict, normalize(X), y)


def growth(rows: int) -> list[float]:
    """Seconds for pynndescent's graph, after its compilation, and then the figures of the fit."""
    from pynndescent import NNDescent

    X, y = images(rows, 50, 10, np.random.default_rng(0))
    X = normalize(X).astype(np.float32)
    NNDescent(X[:20_000], n_neighbors=15, random_state=0).neighbor_graph  # noqa: B018
    graph, searched = timing.once(
        lambda: NNDescent(X, n_neighbors=15, random_state=0).neighbor_graph[0][:, :11]
    )
    model = LRCF(10, random_state=0)
    return [
        searched,
        *min(measure(lambda X: model.fit_predict(X, graph=graph), X, y) for _ in "ab"),
    ]


def named(folder: Path, name: str) -> list[float]:
    data = load_clustering(folder, name)
    model = LRCF(data.n_clusters, views=data.views, random_state=0)
    return measure(model.fit_predict, data.data, data.target)


def isolated(limit: float, function: Callable, *args: Any) -> list[Any]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, args).get(limit)
        except multiprocessing.TimeoutError:
            return [f"stopped at {limit:g}", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["fashion", "growth", "TDT2"])
    parser.add_argument("folder", type=Path, nargs="?", help="of the IDX files, or of TDT2.mat")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument(
        "--methods", nargs="+", choices=["LRCF", "spectral"], default=["LRCF", "spectral"]
    )
    parser.add_argument("--limit", type=float, default=600, help="seconds for each process")
    options = parser.parse_args()
    if options.task != "growth" and options.folder is None:
        parser.error(f"{options.task} needs a folder")
    timing.start()
    figures = ("Fit, s", "Accuracy", "Peak, MB")
    if options.task == "fashion":
        print_header("Method, rows", *figures)
        for rows in options.rows or [10_000, 20_000, 70_000]:
            for method in options.methods:
                found = isolated(options.limit, fashion, options.folder, rows, method)
                print_row(f"{method}, {rows:,}", found, 2)
    elif options.task == "growth":
        print_header("Rows", "pynndescent, s", *figures)
        for rows in options.rows or [30_000, 300_000]:
            print_row(f"{rows:,}", isolated(options.limit, growth, rows), 2)
    else:
        print_header("Set", *figures)
        print_row(options.task, isolated(options.limit, named, options.folder, options.task), 2)


if __name__ == "__main__":
    main()
