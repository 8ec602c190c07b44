"""The classification rule: class scores from features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viewfold._lwdr.labelled import Labelled, run_bounds
from viewfold._native import core
from viewfold._samples import multiply

# Scatter within the classes counts in the metric once it is this share of the whole.
_METRIC_FLOOR = 0.03


@dataclass(frozen=True)
class Anchors:
    """The directions of the stored samples' features, which new samples are compared with."""

    offset: np.ndarray | None  # cosines are taken between (features + offset) @ metric
    metric: np.ndarray | None
    directions: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    quotas: np.ndarray  # how many samples of each class are averaged over
    classes: np.ndarray  # those that have samples
    reach: np.ndarray | None  # class weights, over the least of them

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        sample: Labelled,
        n_neighbors: int | None,
        offset: np.ndarray | None,
        class_weights: np.ndarray | None,
        threads: int,
    ) -> Self:
        labels, weights = sample.labels, sample.weights
        features = features.astype(np.float64, copy=False) if offset is None else features + offset
        # Whole weights become copies, for which the core has a much faster rule.
        if len(weights) < weights.sum() <= 2 * len(weights) and not (weights % 1).any():
            copies = np.arange(len(weights)).repeat(weights.astype(np.int64))
            features, labels, weights = features[copies], labels[copies], np.ones(len(copies))
        bounds = run_bounds(labels)
        classes, totals = labels[bounds[:-1]], np.add.reduceat(weights, bounds[:-1])

        metric = None
        if n_neighbors is None:
            metric = core.within_class_metric(features, bounds, weights, _METRIC_FLOOR, threads)
            features = multiply(features, metric, threads)
        lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
        directions = features / np.where(lengths > 0, lengths, 1)[:, None]
        quotas = np.minimum(n_neighbors or np.maximum(np.floor(np.sqrt(totals)), 1), totals)
        reach = (
            None if class_weights is None else class_weights[classes] / class_weights[classes].min()
        )
        return cls(offset, metric, directions, bounds, weights, quotas, classes, reach)

    def scores(self, features: np.ndarray, threads: int) -> np.ndarray:
        """Mean cosines, with each class's cosine distance divided by its weight."""
        if self.offset is not None:
            features = features + self.offset.astype(features.dtype)
        if self.metric is not None:
            features = multiply(features, self.metric, threads)
        scores = core.class_scores(
            features, self.directions, self.bounds, self.weights, self.quotas, threads
        )
        if self.reach is not None:
            # The small distance lets the weights decide between equal cosines.
            scores = 1 - (1 + 1e-6 - scores) / self.reach.astype(scores.dtype)
        if len(self.classes) == features.shape[1]:
            return scores
        every = np.full_like(features, -2)  # below any cosine
        every[:, self.classes] = scores
        return every
