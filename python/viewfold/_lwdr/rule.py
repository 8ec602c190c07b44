"""The classification rules: class scores from features. The manual's method page derives them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from viewfold._lwdr.labelled import Labelled, run_bounds
from viewfold._native import core
from viewfold._samples import multiply

# Scatter within the classes counts in the metric once it is this share of the whole.
_METRIC_FLOOR = 0.03
# How much more the distance to a class's nearest samples counts than that to its mean.
_NEIGHBOUR_WEIGHT = 6.0
# A sample with fewer rows of a class than this, and not all of them, does not stand for it.
_FEWEST_ANCHORS = 16


class TrainingFeatures(NamedTuple):
    rows: Labelled
    fitted: np.ndarray  # the features of `rows`, times the roots of their weights
    sample: Labelled
    sampled: np.ndarray  # the features of `sample`
    offset: np.ndarray  # to add to all features


@dataclass(frozen=True)
class Rule:
    """See cpp/lwdr/class_scores.h, whose features are (features + offset) @ metric."""

    offset: np.ndarray
    metric: np.ndarray | None
    anchors: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    quotas: np.ndarray
    bias: np.ndarray
    gain: np.ndarray
    centres: np.ndarray
    classes: np.ndarray  # those that have rows

    @classmethod
    def of(
        cls,
        training: TrainingFeatures,
        n_neighbors: int | None,
        class_weights: np.ndarray | None,
        threads: int,
    ) -> Self:
        rows, fitted, _, _, offset = training
        parts, roots = run_bounds(rows.labels), np.sqrt(rows.weights)
        classes, totals = rows.labels[parts[:-1]], np.add.reduceat(rows.weights, parts[:-1])
        fitted = fitted + roots[:, None] * offset if offset.any() else fitted
        means, metric, mean_square = core.class_geometry(
            fitted, parts, roots, _METRIC_FLOOR, threads
        )

        anchors, bounds, weights = _anchors(training, classes, totals, means)
        stored = np.add.reduceat(weights, bounds[:-1])
        quotas = np.minimum(n_neighbors or np.maximum(np.floor(np.sqrt(stored)), 1), stored)
        # A weight shortens a class's distances. In more dimensions, less of that goes as far.
        gain = np.ones(len(classes))
        if class_weights is not None:
            own = class_weights[classes]
            totals, gain = totals * own, (own / np.exp(np.log(own).mean())) ** (-2 / len(own))
        if n_neighbors is not None:
            # The small distance lets the weights decide between equal cosines.
            bias = 1 - 1e-6 * (gain - gain.min())
            return cls(
                offset,
                None,
                _unit(anchors),
                bounds,
                weights,
                quotas,
                bias,
                gain,
                means[:0],
                classes,
            )
        anchors, centres = (
            _unit(multiply(anchors, metric, threads)),
            multiply(means, metric, threads),
        )
        bias, gain = np.log(totals / totals.sum()), _NEIGHBOUR_WEIGHT * mean_square * gain
        return cls(offset, metric, anchors, bounds, weights, quotas, bias, gain, centres, classes)

    def scores(self, features: np.ndarray, threads: int) -> np.ndarray:
        """One column for each class. Those without rows score below all others."""
        points = features + self.offset  # in float64, since the scores are differences of squares
        if self.metric is not None:
            points = multiply(points, self.metric, threads)
        terms = (self.bounds, self.weights, self.quotas, self.bias, self.gain, self.centres)
        scores = core.class_scores(points, self.anchors, *terms, threads)
        if len(self.classes) == features.shape[1]:
            return scores
        lowest = scores.min(axis=1, keepdims=True)
        every = np.repeat(lowest - np.abs(lowest) - 1, features.shape[1], axis=1)
        every[:, self.classes] = scores
        return every


def _anchors(
    training: TrainingFeatures, classes: np.ndarray, totals: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points that neighbours are found among, their bounds by class, and their weights."""
    sample, anchors = training.sample, training.sampled + training.offset
    labels, weights = sample.labels, sample.weights
    if sample is not training.rows:
        # The sample was drawn from all rows, and few of it may have the views of this model.
        counts, held = (np.bincount(labels, w, classes[-1] + 1)[classes] for w in (None, weights))
        if ((counts < _FEWEST_ANCHORS) & (held < 0.999 * totals)).any():
            return means, np.arange(len(classes) + 1), np.ones(len(classes))
    # Whole weights become copies, for which the core has a much faster rule.
    if len(weights) < weights.sum() <= 2 * len(weights) and not (weights % 1).any():
        copies = np.arange(len(weights)).repeat(weights.astype(np.int64))
        anchors, labels, weights = anchors[copies], labels[copies], np.ones(len(copies))
    return anchors, run_bounds(labels), weights


def _unit(points: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.where(lengths > 0, lengths, 1)[:, None]
