"""Small seeded problems, and the reference's view of a fitted model."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from bench.reference import concepts as reference
from viewfold import LRCCF, LRCF


def blobs(n=90, width=12, k=3, seed=0, signed=True, spread=0.5):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    X = 2 * rng.normal(size=(k, width))[y] + spread * rng.normal(size=(n, width))
    return (X if signed else np.abs(X)), y


def documents(n=120, width=400, k=3, seed=0):
    """Sparse word counts, from topics that share a few common words."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    topics = rng.dirichlet(np.full(width, 0.1), k) + 0.03 * (np.arange(width) < 5)
    counts = [rng.multinomial(rng.integers(20, 60), topics[c] / topics[c].sum()) for c in y]
    return sparse.csr_array(np.array(counts, float)), y


def first_labels(y, count=9):
    return np.where(np.arange(len(y)) < count, y, -1)


def fit(kind, X, y, graph=None, **params):
    """Either estimator with one cluster a class. LRCCF gets the first few labels."""
    model = kind(len(set(y)), **({"random_state": 0} | params))
    return model.fit(X, first_labels(y) if kind is LRCCF else None, graph=graph)


def reference_problem(model, X, codes=None):
    """The objective of a model that was fitted on X with scaling=None."""
    penalty = sparse.csr_array((X.shape[0],) * 2)
    if model.regularizer:
        dense = X.toarray() if sparse.issparse(X) else X
        neighbours = reference.nearest_neighbours(dense, model.n_neighbors_)
        penalty = model.regularization_ * reference.penalty_matrix(
            dense, neighbours, model.regularizer
        )
    constraint = None if codes is None else reference.constraint_matrix(codes)
    stiffness = model.regularization_ * model.orthogonality
    return reference.Problem(reference.Kernel(X), penalty, stiffness, constraint)


def dense_affinity(X, count, power, one_way):
    distances = cdist(X, X, "sqeuclidean")
    ranks = distances.argsort(axis=1).argsort(axis=1)
    typical = np.sort(distances[ranks == 5])[len(X) // 2]
    links = ((ranks > 0) & (ranks <= count)) * 1
    return (1 + distances / typical) ** -power * np.array([0, one_way, 2])[links + links.T]


def measured_cut(affinity, clusters):
    """The leak and the modularity."""
    members = np.eye(clusters.max() + 1)[clusters]
    flows = members.T @ affinity @ members / affinity.sum()
    volumes = flows.sum(axis=1)
    return 1 - (flows.diagonal() / volumes).mean(), flows.trace() - volumes @ volumes


BOTH = [LRCF, LRCCF]
