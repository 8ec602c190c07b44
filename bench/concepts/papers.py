"""The comparison that is usual in this literature, from the papers' random start and from ours.

From the random start, the factorizations take multiplicative updates and have no orthogonality
term, and k-means reads the clusters from V. CCF and LRCCF get a tenth of the labels. Every method
is scored as a clustering of all rows. Cells are accuracy / NMI, in percent.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import NMF
from sklearn.metrics import normalized_mutual_info_score
from sklearn.utils import Bunch

from bench.common.data import load_clustering
from bench.common.table import print_header, print_row
from bench.concepts.protocol import few_labels, kmeans_peer, parser, peer_features, spectral_peer
from viewfold import LRCCF, LRCF
from viewfold.metrics import clustering_accuracy


def kmeans(data: Bunch, seed: int) -> np.ndarray:
    return kmeans_peer(data.n_clusters, seed).fit_predict(peer_features(data))


def nmf(data: Bunch, seed: int) -> np.ndarray:
    """k-means on the coefficients of unit-length parts. Signed features are shifted first."""
    X, model = peer_features(data), NMF(data.n_clusters, init="random", random_state=seed)
    coefficients = model.fit_transform(X - X.min(axis=0) if X.min() < 0 else X)
    coefficients *= np.linalg.norm(model.components_, axis=1)
    return kmeans_peer(data.n_clusters, seed).fit_predict(coefficients)


def spectral(data: Bunch, seed: int) -> np.ndarray:
    return spectral_peer(data.n_clusters, seed).fit_predict(peer_features(data))


def concepts(kind: type, params: dict[str, Any], data: Bunch, seed: int) -> np.ndarray:
    model = kind(data.n_clusters, views=data.views, random_state=seed, **params)
    return model.fit(data.data, few_labels(data, seed)[1] if kind is LRCCF else None).labels_


def family(**shared: Any) -> dict[str, partial]:
    members = {
        "CF": (LRCF, {"regularizer": None}),
        "LCCF": (LRCF, {"regularizer": "laplacian", "orthogonality": 0}),
        "LRCF": (LRCF, {}),
        "CCF": (LRCCF, {"regularizer": None}),
        "LRCCF": (LRCCF, {}),
    }
    return {name: partial(concepts, kind, shared | own) for name, (kind, own) in members.items()}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", choices=["peers", "random", "spectral"])
    arguments.add_argument("--seeds", type=int, default=2)
    arguments.add_argument("--iterations", type=int, default=300, help="from the random start")
    arguments.add_argument("--alpha", type=float, default=10.0, help="from the random start")
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    tables: dict[str, dict] = {
        "peers": {"k-means": kmeans, "NMF": nmf, "Spectral": spectral},
        "random": family(
            init="random",
            solver="multiplicative",
            orthogonality=0,
            alpha=options.alpha,
            tol=0,
            max_iter=options.iterations,
        ),
        "spectral": family(),
    }
    for table in options.tables or tables:
        print_header(f"Set ({table})", *tables[table])
        means = []
        for name in options.sets:
            data = load_clustering(options.folder, name)
            means.append([scores(method, data, options.seeds) for method in tables[table].values()])
            print_row(name, map(cell, means[-1]))
        print_row("Mean", map(cell, np.mean(means, axis=0)))


def scores(method: Any, data: Bunch, seeds: int) -> np.ndarray:
    """Mean accuracy and NMI. As in the papers, NMI divides by the larger entropy."""
    nmi = partial(normalized_mutual_info_score, average_method="max")
    runs = [method(data, seed) for seed in range(seeds)]
    return np.mean(
        [[clustering_accuracy(data.target, run), nmi(data.target, run)] for run in runs], axis=0
    )


def cell(pair: np.ndarray) -> str:
    return f"{100 * pair[0]:.1f} / {100 * pair[1]:.1f}"


if __name__ == "__main__":
    main()
