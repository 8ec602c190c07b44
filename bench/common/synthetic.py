"""Synthetic data to time: Gaussian classes in the paper's shapes and others, images and texts."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Shape(NamedTuple):
    name: str
    sizes: list[int]  # of the classes
    widths: list[int]

    @property
    def large(self) -> bool:
        """Whether its Gram matrices take a billion multiply-adds."""
        n, d = sum(self.sizes), sum(self.widths)
        return n * d * min(n, d) / 2 > 1e9

    def __str__(self) -> str:
        return f"{self.name} {sum(self.sizes)}×{sum(self.widths)}, {len(self.sizes)} classes"

    def data(self, seed: int = 0, raw: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Overlapping Gaussian classes in shuffled rows, with more signal in some views.

        Rows have about unit length in each view, as after scaling. If `raw`, columns have unit
        variance instead, the penalties hardly matter, and Algorithm 1 ends in far fewer iterations.
        """
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.repeat(np.arange(len(self.sizes)), self.sizes))
        signal = rng.uniform(1, 3, len(self.widths)) / np.sqrt(self.widths)
        means = rng.normal(size=(len(self.sizes), sum(self.widths))) * signal.repeat(self.widths)
        X = rng.normal(size=(len(y), sum(self.widths)))
        X += means[y]
        if not raw:
            X /= np.sqrt(self.widths).repeat(self.widths)
        return X, y


PAPER = [
    Shape("Handwritten", [10] * 10, [240, 76, 216, 47, 64, 6]),
    Shape("Caltech101", [10] * 20, [48, 40, 254, 1984, 512, 928]),
    Shape("PIE", [5] * 68, [1024] * 5),
    Shape("AwA", [20] * 50, [2688, 2000, 252, 2000, 2000, 2000]),
]


def fresh_shapes(seed: int) -> list[Shape]:
    rng = np.random.default_rng(seed)

    def draw(low: int, high: int, count: int | None = None) -> list[int]:
        return np.atleast_1d(rng.integers(low, high, count)).tolist()

    def views(low: int, high: int) -> list[int]:
        return draw(low, high, rng.integers(3, 6))

    return [
        Shape("small", draw(8, 20) * draw(3, 7)[0], views(10, 60)),
        Shape("wide", draw(60, 100) * draw(3, 6)[0], views(8000, 16000)),
        Shape("tall", draw(10000, 14000) * draw(6, 11)[0], views(45, 80)),
        Shape("many-class", draw(6, 10) * draw(100, 150)[0], views(300, 600)),
        Shape("unequal", draw(1200, 1800) + draw(5, 40, rng.integers(8, 16)), views(600, 1000)),
    ]


def gaussian_rows(
    count: int, width: int, n_classes: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of Gaussian classes whose means are the same for every seed, as a stream needs."""
    means = 0.2 * np.random.default_rng(0).normal(size=(n_classes, width))
    rng = np.random.default_rng(seed + 1)
    y = rng.integers(n_classes, size=count)
    X = rng.normal(size=(count, width))
    for first in range(0, count, 10_000):
        X[first : first + 10_000] += means[y[first : first + 10_000]]
    return X, y


def images(
    n: int, width: int, k: int, rng: np.random.Generator, skew: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative rows near overlapping curved sheets, one a class. Class c has size ∝ c^-skew."""
    shares = np.arange(1.0, k + 1) ** -skew
    centres, directions = rng.normal(size=(k, 24)), rng.normal(size=(k, 6, 24))
    mixing = rng.normal(size=(24, width)) / 5
    y = rng.choice(k, n, p=shares / shares.sum())
    latent = 0.6 * centres[y] + 0.4 * np.einsum(
        "ij,ijk->ik", rng.normal(size=(n, 6)), directions[y]
    )
    return np.maximum(latent @ mixing + 0.3 + 0.3 * rng.normal(size=(n, width)), 0), y


def texts(n: int, width: int, k: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Sparse word counts under Zipf's law. Two words in five come from the class's own topic."""
    y, frequencies = rng.integers(k, size=n), 1 / np.arange(20.0, width + 20)
    rows = np.arange(n).repeat(rng.integers(50, 250, n))
    ranks = rng.choice(width, len(rows), p=frequencies / frequencies.sum())
    topics = np.array([rng.permutation(width) for _ in range(k)])
    words = np.where(rng.random(len(rows)) < 0.4, topics[y[rows], ranks], ranks)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, words)), shape=(n, width)), y
