"""LWDR on many rows: time, memory and model size in memory, and a stream of ten million rows."""

import argparse
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import psutil
from sklearn.linear_model import RidgeClassifier

from bench.common import timing
from bench.common.synthetic import gaussian_rows
from bench.common.table import print_header, print_row
from viewfold import LWDR

WIDTHS, CLASSES = [100, 60, 40], 10


def peak_megabytes(call: Callable[[], object]) -> tuple[float, float]:
    """The process's resident memory before the call, and the most that it held during it."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    call()
    done.set()
    watcher.join()
    return seen[0] / 1e6, max(seen) / 1e6


def in_memory(count: int) -> None:
    X, y = gaussian_rows(count, sum(WIDTHS), CLASSES, 0)
    model = LWDR(WIDTHS, scaling="standard")
    before, peak = peak_megabytes(lambda: model.fit(X, y))
    ours = timing.best_seconds(lambda: model.fit(X, y))
    ridge = timing.best_seconds(lambda: RidgeClassifier().fit(X, y))
    predict = timing.best_seconds(lambda: model.predict(X[:10_000])) / 10_000
    print_row(
        f"{count:,}",
        [
            f"{X.nbytes / 1e6:,.0f} MB",
            f"{ours:.3f} s",
            f"{ridge:.3f} s ({ridge / ours:.1f}×)",
            f"{peak - before:.0f} MB",
            str(model.n_iter_),
            f"{len(pickle.dumps(model)) / 1e6:.2f} MB",
            f"{predict * 1e6:.2f} µs",
        ],
    )


def streamed(count: int, batch: int = 100_000) -> None:
    model, spent = LWDR(WIDTHS), []

    def run() -> None:
        for seed in range(count // batch):
            X, y = gaussian_rows(batch, sum(WIDTHS), CLASSES, seed)
            spent.append(timing.once(partial(model.partial_fit, X, y))[1])

    _, peak = peak_megabytes(run)
    accuracy = model.score(*gaussian_rows(batch, sum(WIDTHS), CLASSES, count))
    print(
        f"{count:,} rows in batches of {batch:,}, defaults: {sum(spent):.1f} s in partial_fit, "
        f"peak memory of the process {peak:.0f} MB, accuracy {accuracy:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stream", type=int, default=10_000_000, help="rows to stream")
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 300_000, 1_000_000])
    args = parser.parse_args()
    timing.start()
    # Each runs in a new process, where no memory that an earlier one freed can hide its needs.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        if args.stream:
            pool.submit(streamed, args.stream).result()
        if args.rows:
            print_header(
                "Rows",
                "Input",
                "`fit`",
                "`RidgeClassifier`",
                "Extra memory",
                "Iterations",
                "Pickled model",
                "`predict`, a row",
            )
        for count in args.rows:
            pool.submit(in_memory, count).result()


if __name__ == "__main__":
    main()
