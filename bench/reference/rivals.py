"""The multi-view rivals of the LWDR paper, as small NumPy estimators on dense data.

Like the paper, each classifies a sample by its nearest training sample under cosine distance,
in the learned features. Neither scales its input.
"""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from bench.reference import lwdr as reference

Views = list[int] | dict[str, slice]


def view_slices(views: Views) -> list[slice]:
    return list(views.values()) if isinstance(views, dict) else reference.view_slices(views)


def cosines(features: np.ndarray, stored: np.ndarray) -> np.ndarray:
    return normalize(features) @ normalize(stored).T


class ADR(ClassifierMixin, BaseEstimator):
    """Adaptive-weighting discriminative regression (Yang et al., Pattern Recognition, 2019).

    With labels Y of -1 and +1, it minimises over W, b, M ≥ 0 and δ on the simplex

        ‖XW + b − (Y + Y∘M)‖² + γ Σₖ‖Wₖ‖²/δₖ

    by exact steps on each in turn, until the objective falls by less than `tol` of itself.
    """

    def __init__(
        self, views: Views, *, gamma: float = 1.0, tol: float = 1e-5, max_iter: int = 5000
    ) -> None:
        self.views = views
        self.gamma = gamma
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, self.codes_ = np.unique(y, return_inverse=True)
        Y = 2 * np.eye(len(self.classes_))[self.codes_] - 1
        self.mean_ = mean = X.mean(axis=0)
        blocks = [X[:, view] - mean[view] for view in view_slices(self.views)]
        grams = np.array([block @ block.T for block in blocks])
        weights, targets = np.full(len(blocks), 1 / len(blocks)), Y
        self.objective_history_ = history = []
        while len(history) < 2 or history[-2] - history[-1] > self.tol * history[-1]:
            if len(history) == self.max_iter:
                warnings.warn("ADR ran out of iterations.", ConvergenceWarning, stacklevel=2)
                break
            # The centred ridge step in sample space: Wₖ = δₖXₖᵀA, with residual γA.
            delta, offset = weights, targets.mean(axis=0)
            system = np.tensordot(delta, grams, 1) + self.gamma * np.eye(len(X))
            A = np.linalg.solve(system, targets - offset)
            scores = targets - self.gamma * A
            targets = Y + Y * np.maximum(Y * (scores - Y), 0)
            norms = delta * np.sqrt(np.maximum(np.tensordot(grams, A @ A.T), 0))
            weights = norms / norms.sum()
            history.append(np.sum((scores - targets) ** 2) + self.gamma * norms.sum() ** 2)
        self.coef_ = np.zeros((Y.shape[1], X.shape[1]))
        for view, share, block in zip(view_slices(self.views), delta, blocks, strict=True):
            self.coef_[:, view] = share * A.T @ block
        self.intercept_ = offset - self.coef_ @ mean
        self.view_weights_ = weights
        self.features_ = self.transform(X)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        # Centred, since scores near -1 for all but one class would make every cosine close to 1.
        return (X - self.mean_) @ self.coef_.T

    def predict(self, X: np.ndarray) -> np.ndarray:
        nearest = cosines(self.transform(X), self.features_).argmax(axis=1)
        return self.classes_[self.codes_[nearest]]


class FLR(ClassifierMixin, BaseEstimator):
    """Multi-view low-rank regression (Zheng et al., AAAI 2015), called FLR in the LWDR paper.

    With one-hot labels Y, it minimises Σₖ ‖Y − XₖAₖB‖² + λ‖AₖB‖², where B has `rank` rows (by
    default one fewer than the classes) and is shared by the views. Each view then votes.

    This form is derived from the method's description, not checked against its authors' code.
    """

    def __init__(self, views: Views, *, penalty: float = 1.0, rank: int | None = None) -> None:
        self.views = views
        self.penalty = penalty
        self.rank = rank

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, self.codes_ = np.unique(y, return_inverse=True)
        Y = np.eye(len(self.classes_))[self.codes_]
        blocks = [X[:, view] for view in view_slices(self.views)]
        ridge = self.penalty * np.eye(len(X))
        fits = [block.T @ np.linalg.solve(block @ block.T + ridge, Y) for block in blocks]
        explained = sum(Y.T @ block @ C for block, C in zip(blocks, fits, strict=True))
        rank = len(self.classes_) - 1 if self.rank is None else self.rank
        basis = np.linalg.eigh(explained).eigenvectors[:, -rank:]
        self.projections_ = [C @ basis @ basis.T for C in fits]
        self.features_ = self._project(X)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The class with the most votes; among those, the one whose voters' cosines sum highest."""
        votes, support = np.zeros((2, len(X), len(self.classes_)))
        for features, stored in zip(self._project(X), self.features_, strict=True):
            similarity = cosines(features, stored)
            choice = np.arange(len(X)), self.codes_[similarity.argmax(axis=1)]
            votes[choice] += 1
            support[choice] += similarity.max(axis=1)
        leading = votes == votes.max(axis=1, keepdims=True)
        return self.classes_[np.where(leading, support, -np.inf).argmax(axis=1)]

    def _project(self, X: np.ndarray) -> list[np.ndarray]:
        pairs = zip(view_slices(self.views), self.projections_, strict=True)
        return [X[:, view] @ W for view, W in pairs]
