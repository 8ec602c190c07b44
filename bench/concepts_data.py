"""Data and table printing that the clustering benchmarks share."""

import argparse
import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import Bunch

from bench.data import CLUSTERING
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


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print("\n| " + " | ".join(titles) + " |\n|---" + "|--:" * (len(titles) - 1) + "|")


def print_row(name: str, cells: Iterable[Any], digits: int = 1) -> None:
    """Add a row to it."""
    texts = [cell if isinstance(cell, str) else f"{cell:,.{digits}f}" for cell in cells]
    print("| " + " | ".join([name, *texts]) + " |", flush=True)
