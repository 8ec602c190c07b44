"""The public data sets of the benchmarks, by name, from a folder of files."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.utils import Bunch

from viewfold.datasets import load_mat
from viewfold.model_selection import PerClassSplit

# Training samples a class.
CLASSIFICATION = {
    "Handwritten": 10,
    "100Leaves": 3,
    "MSRC": 5,
    "PIE680": 3,
    "LandUse21": 10,
    "Prokaryotic": 10,
    "Wikipedia": 20,
    "BBCSport": 10,
    "NGs": 10,
    "WebKB": 10,
}
CLUSTERING = ("ORL", "Yale", "COIL20", "PIE27", "TDT2", "digits", "BBCSport", "Handwritten")


def find(folder: str | Path, name: str) -> Path | None:
    """The file NAME.mat in the folder, or else in one of its subfolders, in any letter case."""
    paths = (
        path for pattern in ("*.mat", "*/*.mat") for path in sorted(Path(folder).glob(pattern))
    )
    return next((path for path in paths if path.stem.lower() == name.lower()), None)


def load(folder: str | Path, name: str, *aliases: str, **options: Any) -> Bunch:
    """A data set's `data`, `views`, `target` and `path`, from the first name that has a file.

    "digits" is scikit-learn's, and needs no file. The options go to `load_mat`.
    """
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return Bunch(data=X, views={"pixels": slice(0, X.shape[1])}, target=y, path=None)
    path = next(filter(None, (find(folder, each) for each in (name, *aliases))), None)
    if path is None:
        raise FileNotFoundError(f"There is no {name}.mat in {folder} or its subfolders.")
    return Bunch(**load_mat(path, **options), path=path)


def load_classification(folder: str | Path, name: str, n_splits: int = 20, seed: int = 0) -> Bunch:
    """A classification set, with its seeded few-shot splitter as `cv`."""
    cv = PerClassSplit(CLASSIFICATION[name], n_splits=n_splits, random_state=seed)
    return Bunch(**load(folder, name), cv=cv)


def load_clustering(folder: str | Path, name: str) -> Bunch:
    """A clustering set, with `n_clusters`. Only Handwritten keeps its views apart."""
    data = load(folder, name)
    views = data.views if name == "Handwritten" else None
    return Bunch(data=data.data, views=views, target=data.target, n_clusters=len(set(data.target)))


def load_cohort(folder: str | Path, name: str) -> dict[str, pd.DataFrame]:
    """The tables in tables/NAME, each with a row for each of its samples."""
    paths = sorted(Path(folder, "tables", name).glob("*.csv"))
    return {path.stem: pd.read_csv(path, index_col=0) for path in paths}


def load_fashion_mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """All 70,000 images and their classes, from the four IDX files."""

    def read(kind: str, header: int) -> np.ndarray:
        files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.frombuffer(
            b"".join(gzip.decompress(f.read_bytes())[header:] for f in files), "u1"
        )

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
