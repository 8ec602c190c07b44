"""Data and table printing that the clustering benchmarks share."""

import argparse
import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import Bunch

from bench import concepts_reference as reference
from bench.data import CLUSTERING
from viewfold import LRCF
from viewfold.model_selection import hide_labels


def parser(description: str | None, sets: Sequence[str] = CLUSTERING) -> argparse.ArgumentParser:
    """A command line with the folder of data, and the sets to take from it."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="holds NAME.mat for each set")
    arguments.add_argument("--sets", nargs="+", default=sets, metavar="NAME")
    return arguments


def peer_features(data: Bunch) -> Any:
    """What the peers get: unit-length rows, after standard scaling if there are several views."""
    X = data.data.astype(np.float64)
    return normalize(StandardScaler().fit_transform(X) if data.views else X)


def few_labels(data: Bunch, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and the same with -1 for all but a tenth of each class, and at least two."""
    y = np.unique(data.target, return_inverse=True)[1]
    return y, hide_labels(y, 0.1, minimum=2, random_state=seed)


def fashion_mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """All 70,000 images and their classes, from the four IDX files."""

    def read(kind: str, header: int) -> np.ndarray:
        files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.frombuffer(
            b"".join(gzip.decompress(f.read_bytes())[header:] for f in files), "u1"
        )

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)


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


def neighbour_lists(X: Any) -> np.ndarray:
    """Five neighbours of each row, so that both sides of a timing solve the same problem."""
    return NearestNeighbors(n_neighbors=5).fit(X).kneighbors()[1]


def reference_problem(model: LRCF, X: Any, neighbours: np.ndarray) -> reference.Problem:
    """The NumPy form of a default model's objective, for rows that its scaling leaves alone."""
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    penalty = model.regularization_ * reference.penalty_matrix(X, neighbours, "local")
    return reference.Problem(
        reference.Kernel(X), penalty, model.regularization_ * model.orthogonality
    )


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print("\n| " + " | ".join(titles) + " |\n|---" + "|--:" * (len(titles) - 1) + "|")


def print_row(name: str, cells: Iterable[Any], digits: int = 1) -> None:
    """Add a row to it."""
    texts = [cell if isinstance(cell, str) else f"{cell:,.{digits}f}" for cell in cells]
    print("| " + " | ".join([name, *texts]) + " |", flush=True)
