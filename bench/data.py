"""The public data sets of the benchmarks, by name, from a folder of MAT-files."""

from pathlib import Path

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


def load(folder: str | Path, name: str) -> Bunch:
    """A data set's `data`, `views` and `target`. "digits" is scikit-learn's, and needs no file."""
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return Bunch(data=X, views={"pixels": slice(0, X.shape[1])}, target=y)
    path = find(folder, name)
    if path is None:
        raise FileNotFoundError(f"There is no {name}.mat in {folder} or its subfolders.")
    return load_mat(path)


def load_classification(folder: str | Path, name: str, n_splits: int = 20) -> Bunch:
    """A classification set, with its seeded few-shot splitter as `cv`."""
    cv = PerClassSplit(CLASSIFICATION[name], n_splits=n_splits, random_state=0)
    return Bunch(**load(folder, name), cv=cv)


def load_clustering(folder: str | Path, name: str) -> Bunch:
    """A clustering set, with `n_clusters`. Only Handwritten keeps its views apart."""
    data = load(folder, name)
    views = data.views if name == "Handwritten" else None
    return Bunch(data=data.data, views=views, target=data.target, n_clusters=len(set(data.target)))
