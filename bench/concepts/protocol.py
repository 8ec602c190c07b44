"""What the clustering benchmarks share: options, peers, labels and the NumPy problem."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import Bunch

from bench.common.data import CLUSTERING
from bench.reference import concepts as reference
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


def kmeans_peer(n_clusters: int, seed: int) -> KMeans:
    return KMeans(n_clusters, n_init=10, random_state=seed)


def spectral_peer(n_clusters: int, seed: int) -> SpectralClustering:
    """Spectral clustering on five neighbours and the sample itself."""
    return SpectralClustering(
        n_clusters, affinity="nearest_neighbors", n_neighbors=6, random_state=seed
    )


def few_labels(data: Bunch, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and the same with -1 for all but a tenth of each class, and at least two."""
    y = np.unique(data.target, return_inverse=True)[1]
    return y, hide_labels(y, 0.1, minimum=2, random_state=seed)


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
