"""The fits to time. As a command, it times some with whichever build Python imports.

python -m bench.core.fits RESULTS.json THREADS FIT...
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_blobs

import viewfold
from bench.common.synthetic import PAPER, Shape, images
from bench.common.timing import seconds
from viewfold import LRCF, LWDR, LWDRCV


class Fit(NamedTuple):
    run: Callable[[], Any]  # returns the fitted model
    labels: Callable[[Any], np.ndarray]  # that model's answer for the training rows


def classify(shape: Shape, estimator: type = LWDR) -> Fit:
    X, y = shape.data()
    return Fit(lambda: estimator(shape.widths).fit(X, y), lambda model: model.predict(X))


def project_and_classify(shape: Shape, width: int) -> Fit:
    """As in a pipeline, the threads of BLAS are still spinning when the fit starts."""
    X, y = shape.data()
    axes = np.random.default_rng(0).normal(size=(X.shape[1], width))
    return Fit(lambda: LWDR().fit(X @ axes, y), lambda model: model.predict(X @ axes))


def cluster(X: np.ndarray, k: int) -> Fit:
    return Fit(lambda: LRCF(n_clusters=k, random_state=0).fit(X), lambda model: model.labels_)


def cluster_images(n: int, width: int, k: int) -> Fit:
    return cluster(images(n, width, k, np.random.default_rng(0))[0], k)


def cluster_points(n: int, width: int) -> Fit:
    return cluster(make_blobs(n, width, centers=5, cluster_std=1.5, random_state=0)[0], 5)


FITS: dict[str, Callable[[], Fit]] = {
    "LWDR 100×649, 10 classes": lambda: classify(PAPER[0]),
    "LWDR 200×3,766, 20 classes": lambda: classify(PAPER[1]),
    "LWDR 340×5,120, 68 classes": lambda: classify(PAPER[2]),
    "LWDR 1,500×1,800, 10 classes": lambda: classify(Shape("", [150] * 10, [600] * 3)),
    "LWDR 600×300, 30 classes": lambda: classify(Shape("", [20] * 30, [100] * 3)),
    "LWDR 1,200×200, 60 classes": lambda: classify(Shape("", [20] * 60, [100] * 2)),
    "LWDRCV 1,500×1,800, 10 classes": lambda: classify(Shape("", [150] * 10, [600] * 3), LWDRCV),
    "LWDR 400×500, 20 classes, after a NumPy product": lambda: project_and_classify(
        Shape("", [20] * 20, [600]), 500
    ),
    "LRCF 2,000×256, 20 clusters": lambda: cluster_images(2000, 256, 20),
    "LRCF 10,000×64, 10 clusters": lambda: cluster_images(10_000, 64, 10),
    "LRCF 30,000×2, 5 clusters": lambda: cluster_points(30_000, 2),
}


def measure(fit: Fit, threads: list[int]) -> dict[str, list[Any]]:
    return {
        "labels": fit.labels(fit.run()).tolist(),
        "seconds": [seconds(fit.run, count) for count in threads],
    }


if __name__ == "__main__":
    path, counts, *names = sys.argv[1:]
    results = {name: measure(FITS[name](), json.loads(counts)) for name in names}
    Path(path).write_text(json.dumps({"package": viewfold.__file__, "fits": results}))
