"""Cluster scikit-learn's digits with no labels, and then classify them from three of each."""

import argparse

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from viewfold import LRCCF, LRCF
from viewfold.metrics import clustering_accuracy
from viewfold.model_selection import hide_labels


def draw(model: LRCF, path: str) -> None:
    """Save the concepts as images. Needs matplotlib."""
    from viewfold import plot

    plot.concepts(model, (8, 8)).figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", metavar="FILE", help="save the concepts as an image")
    options = parser.parse_args()
    X, y = load_digits(return_X_y=True)

    model = LRCF(n_clusters=10, random_state=0).fit(X)
    centroids = KMeans(n_clusters=10, n_init=10, random_state=0).fit(X)
    print(f"k-means, no labels: {clustering_accuracy(y, centroids.labels_):.1%}")
    print(f"LRCF, no labels:    {clustering_accuracy(y, model.labels_):.1%}")

    partial = hide_labels(y, 3, random_state=0)
    inferred = LRCCF(random_state=0).fit(X, partial).transduction_
    print(f"LRCCF, 30 labels:   {(inferred == y)[partial == -1].mean():.1%}")
    if options.picture:
        draw(model, options.picture)


if __name__ == "__main__":
    main()
