"""Accuracy of LRCF and LRCCF under their defaults, beside scikit-learn's methods."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils import Bunch

from bench.common.data import load_clustering
from bench.common.table import print_header, print_row
from bench.concepts.protocol import few_labels, kmeans_peer, parser, peer_features, spectral_peer
from viewfold import LRCCF, LRCF
from viewfold.metrics import clustering_accuracy


def without_labels(data: Bunch, seed: int) -> dict[str, float]:
    """LRCF at its start, at its end and after ten times the iterations."""
    model = LRCF(data.n_clusters, views=data.views, random_state=seed).fit(data.data)
    longer = clone(model).set_params(tol=0, max_iter=10 * model.n_iter_).fit(data.data)
    found = {"Start": model.start_labels_, "LRCF": model.labels_, "10× iterations": longer.labels_}
    return {name: clustering_accuracy(data.target, labels) for name, labels in found.items()}


def peers(data: Bunch, seed: int) -> dict[str, float]:
    """k-means and spectral clustering."""
    k, X = data.n_clusters, peer_features(data)
    models = {"k-means": kmeans_peer(k, seed), "Spectral": spectral_peer(k, seed)}
    return {name: clustering_accuracy(data.target, m.fit_predict(X)) for name, m in models.items()}


def with_labels(data: Bunch, seed: int) -> dict[str, float]:
    """LRCCF and LabelSpreading with a tenth of the labels, scored on the other samples."""
    y, partial = few_labels(data, seed)
    model = LRCCF(views=data.views, random_state=seed).fit(data.data, partial)
    longer = clone(model).set_params(tol=0, max_iter=10 * model.n_iter_).fit(data.data, partial)
    spreading = LabelSpreading(kernel="knn", alpha=0.9).fit(peer_features(data), partial)
    found = {
        "Start": model.start_labels_,
        "LRCCF": model.transduction_,
        "10× iterations": longer.transduction_,
        "LabelSpreading": spreading.transduction_,
    }
    return {name: (labels == y)[partial < 0].mean() for name, labels in found.items()}


def held_out(data: Bunch, seed: int) -> dict[str, float]:
    """LRCF on four fifths of the rows, and `predict` on the rest."""
    X, new, y, new_y = train_test_split(
        data.data, data.target, test_size=0.2, stratify=data.target, random_state=seed
    )
    model = LRCF(data.n_clusters, views=data.views, random_state=seed).fit(X)
    return {
        "Training rows": clustering_accuracy(y, model.labels_),
        "Held-out rows": clustering_accuracy(new_y, model.predict(new)),
    }


TABLES = {table.__name__: table for table in (without_labels, peers, with_labels, held_out)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument("--seeds", type=int, default=5)
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    for table in options.tables:
        means = []
        for name in options.sets:
            data = load_clustering(options.folder, name)
            runs = [TABLES[table](data, seed) for seed in range(options.seeds)]
            if not means:
                print_header("Set", *runs[0])
            means.append(100 * np.mean([list(run.values()) for run in runs], axis=0))
            print_row(name, means[-1], 2)
        print_row("Mean", np.mean(means, axis=0), 2)


if __name__ == "__main__":
    main()
