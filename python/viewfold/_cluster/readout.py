"""Turns rows of V into cluster or class numbers."""

from dataclasses import dataclass

import numpy as np

from viewfold._runtime.native import core


@dataclass(frozen=True)
class Readout:
    """Scores each choice by v @ weights + offsets.

    Each choice has a typical row of V in `prototypes`. Where every score is zero, the best choice
    is the one whose reconstruction, of squared length `lengths`, is nearest to the sample.
    """

    weights: np.ndarray
    offsets: np.ndarray
    prototypes: np.ndarray
    lengths: np.ndarray

    def scores(self, v: np.ndarray, projections: np.ndarray, threads: int) -> np.ndarray:
        """`projections` are the samples' inner products with the concepts."""
        scores = core.project(v, None, self.weights, threads) + self.offsets
        undecided = ~scores.any(axis=1)
        if undecided.any():
            products = core.project(projections[undecided], None, self.prototypes.T, threads)
            scores[undecided] = 2 * products - self.lengths
        return scores

    def shares(self, v: np.ndarray, threads: int) -> np.ndarray:
        """Of each row in each choice, for a readout by membership. A row of zeros has none."""
        scores = core.project(v, None, self.weights, threads)
        return scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-300)


def by_membership(v: np.ndarray, gram: np.ndarray, prototypes: np.ndarray | None = None) -> Readout:
    """The prototype at the smallest angle; by default, the concept with the largest membership.

    Columns of V have unit length, so a small cluster's entries are larger. Each column is divided
    by its typical non-zero entry to undo that.
    """
    sums = v.sum(axis=0)
    typical = np.divide(np.einsum("ij,ij->j", v, v), sums, out=np.zeros(len(sums)), where=sums > 0)
    typical[typical == 0] = 1
    prototypes = np.diag(typical) if prototypes is None else prototypes
    directions = prototypes / typical
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1e-300)
    lengths = (core.project(prototypes, None, gram, 1) * prototypes).sum(axis=1)
    return Readout((directions / typical).T.copy(), np.zeros(len(lengths)), prototypes, lengths)


def by_kmeans(v: np.ndarray, gram: np.ndarray, seed: int, threads: int) -> Readout:
    """The nearest k-means centre, with concepts of unit length, as usual after a random start."""
    scales = np.sqrt(gram.diagonal().clip(min=0))
    scales /= (v * scales).max() or 1
    points = v * scales
    middle = points.mean(axis=0)
    centres = core.kmeans(points - middle, v.shape[1], seed, threads) + middle
    offsets = -np.square(centres).sum(axis=1) / 2
    return Readout(
        (centres * scales).T.copy(), offsets, np.zeros_like(centres), np.zeros(len(centres))
    )
