"""Fair timings: whole calls, settled thread pools, and the better of one and two threads."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import viewfold

# What is compared, our time and the other one.
type Comparisons = Iterator[tuple[str, float, float]]

_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def start() -> None:
    """Restart without the variables that pin OpenBLAS to a slower kernel, and describe the run."""
    if any(name in os.environ for name in _HANDICAPS):
        clean = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], clean)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    print(f"cpu: {next(iter(models), platform.processor())}, {os.cpu_count()} cores")
    viewfold.show_config()
    print(flush=True)


def once[T](call: Callable[[], T]) -> tuple[T, float]:
    """The result of one run and its seconds, for calls that are too long to repeat."""
    began = time.perf_counter()
    result = call()
    return result, time.perf_counter() - began


def seconds(call: Callable[[], object], threads: int, budget: float = 0.3) -> float:
    """The shortest of the runs that fit in the budget: at least eight, unless they take seconds."""
    with threadpool_limits(threads):
        time.sleep(0.15)  # idle BLAS threads spin for about a tenth of a second
        times: list[float] = []
        while sum(times) < (budget if len(times) >= 8 else 1.5):
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
    return min(times)


def best_seconds(call: Callable[[], object], budget: float = 0.3) -> float:
    """The better of the times on one thread and on two."""
    return min(seconds(call, threads, budget) for threads in (1, 2))


def geometric_mean(ratios: Iterable[float]) -> float:
    """The mean of ratios of times, in which twice as fast and twice as slow cancel."""
    return float(np.exp(np.log(list(ratios)).mean()))
