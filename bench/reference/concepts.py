"""Concept factorization in NumPy and SciPy alone: the tests' oracle, and the baseline for speed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def nearest_neighbours(X: np.ndarray, count: int) -> np.ndarray:
    """Each row's nearest other rows, from all the distances."""
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1, kind="stable")[:, :count]


def local_predictors(queries: Any, X: Any, neighbours: np.ndarray, ridge: float = 0.1) -> Any:
    """G, whose row i predicts query i from its neighbours in X."""
    count = neighbours.shape[1]
    weights = np.empty(neighbours.shape)
    for i, near in enumerate(neighbours):
        offsets = X[near] - queries[[i] * count]
        gram = offsets @ offsets.T
        gram = gram.toarray() if sparse.issparse(gram) else gram
        solved = np.linalg.solve(
            gram + ridge * gram.trace() / count * np.eye(count), np.ones(count)
        )
        weights[i] = solved / solved.sum()
    parts = (weights.ravel(), neighbours.ravel().copy(), np.arange(0, weights.size + 1, count))
    return sparse.csr_array(parts, shape=(len(neighbours), X.shape[0]))


def penalty_matrix(X: Any, neighbours: np.ndarray, regularizer: str) -> Any:
    """M for the "local" or the "laplacian" regulariser."""
    predictors = local_predictors(X, X, neighbours)
    if regularizer == "local":
        errors = sparse.eye_array(X.shape[0]) - predictors
        return (errors.T @ errors).tocsr()
    predictors.data[:] = 1 / neighbours.shape[1]
    weights = (predictors + predictors.T) / 2
    return (sparse.diags_array(weights.sum(axis=1)) - weights).tocsr()


def constraint_matrix(codes: np.ndarray) -> Any:
    """A, for class numbers with -1 where they are unknown."""
    columns = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), columns)))


class Kernel:
    """K = XXᵀ in its cheaper form, and the split K = K⁺ - K⁻ if it has negative entries."""

    def __init__(self, X: Any) -> None:
        self.trace = (X * X).sum()
        self.stored = not sparse.issparse(X) and X.shape[0] <= 2 * X.shape[1]
        self.values = X @ X.T if self.stored else X
        self.magnitude = abs(self.values) if self.values.min() < 0 else None

    def times(self, right: np.ndarray, values: Any = None) -> np.ndarray:
        values = self.values if values is None else values
        return values @ right if self.stored else values @ (right.T @ values).T


@dataclass
class Problem:
    """‖X - VWᵀX‖² + tr(VᵀMV) + (stiffness / 2) ‖VᵀV - I‖² with V = AZ. No A means V = Z."""

    kernel: Kernel
    penalty: Any
    stiffness: float
    constraint: Any = None
    plus: Any = field(init=False)
    minus: Any = field(init=False)

    def __post_init__(self) -> None:
        a = self.constraint
        merged = self.penalty if a is None else (a.T @ self.penalty @ a).tocsr()
        self.plus, self.minus = merged.maximum(0), (-merged).maximum(0)

    def terms(self, w: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The fit, the smoothness and the orthogonality."""
        kw, overlaps = self.kernel.times(w), v.T @ v
        fit = self.kernel.trace - 2 * np.vdot(v, kw) + np.vdot(w.T @ kw, overlaps)
        skew = np.square(overlaps - np.eye(len(overlaps))).sum()
        return np.array([fit, np.vdot(v, self.penalty @ v), self.stiffness / 2 * skew])

    def multiplicative(
        self, w: np.ndarray, z: np.ndarray, n_iter: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """W and V after `n_iter` multiplicative updates."""
        a, kernel = self.constraint, self.kernel
        v, kw = z if a is None else a @ z, kernel.times(w)
        for _ in range(n_iter):
            overlaps, kv = v.T @ v, kernel.times(v)
            if kernel.magnitude is None:
                w = _scaled(w, kv / (kw @ overlaps))
            else:
                bound = kernel.times(w, kernel.magnitude)
                plus, minus = (bound + kw) / 2, ((bound - kw) / 2).clip(min=0)
                w = _scaled(w, _signed_ratio(kv, plus @ overlaps, minus @ overlaps))
            kw = kernel.times(w)
            b, av = (kw, v) if a is None else (a.T @ kw, a.T @ v)
            z = _scaled(z, self._z_ratio(z, b, av, w.T @ kw, overlaps))
            v = z if a is None else a @ z
        return w, v

    def _z_ratio(
        self, z: np.ndarray, b: np.ndarray, av: np.ndarray, gram: np.ndarray, overlaps: np.ndarray
    ) -> np.ndarray:
        signed = self.kernel.magnitude is not None
        p, n = av @ gram.clip(min=0) + self.plus @ z, self.minus @ z
        if signed:
            n -= av @ gram.clip(max=0)
        if not self.stiffness:
            return _signed_ratio(b, p, n) if signed else (b + n) / p
        n += self.stiffness * av
        loss, gain = (p - b.clip(max=0), n + b.clip(min=0)) if signed else (p, n + b)
        quartic = av @ (4 * self.stiffness * overlaps)
        return np.sqrt(2 * gain / (loss + np.sqrt(loss * loss + quartic * gain)))


def _signed_ratio(b: np.ndarray, p: np.ndarray, n: np.ndarray) -> np.ndarray:
    total = np.abs(b) + np.sqrt(b * b + 4 * p * n)
    return np.where(b >= 0, total / (2 * p), 2 * n / total)


def _scaled(x: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    return np.maximum(x * ratio, 1e-16 * x.max())
