"""The training rows that a rule compares new rows with, and those that calibrate it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viewfold._data.samples import Samples
from viewfold._runtime.native import core

# A heavy row that is left out takes at most this share of its class from the anchors. More than
# that is a value which many samples have, and which new ones will have too.
_MOST_REMOVED = 1 / 20


@dataclass(frozen=True)
class LeftOut:
    """Some training rows, as a fit without each of them would see it. See cpp/lwdr/rule.h."""

    features: np.ndarray
    seen: np.ndarray
    labels: np.ndarray
    anchors: np.ndarray
    removed: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Draw:
    """Distinct rows of a summary's subsample, and how many samples each stands for."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Samples, usable: np.ndarray, unit: float, limit: int) -> Self:
        """Up to `limit` of the `usable` rows a class. Their weights times `unit` are counts."""
        found = core.subsample(rows if len(usable) == len(rows) else rows[usable], limit)
        picks = usable[found.rows]
        return cls(picks, rows.labels[picks], unit * found.shares)

    def left_out(self, anchors: Draw, seen: np.ndarray, moves: np.ndarray) -> LeftOut:
        """For the features of these rows, and how they move when each is left out."""
        places = np.full(max(self.rows.max(), anchors.rows.max()) + 1, -1)
        places[anchors.rows] = np.arange(len(anchors.rows))
        own = places[self.rows]
        most = np.maximum(_MOST_REMOVED * np.bincount(anchors.labels, anchors.weights), 1)
        removed = np.minimum(
            np.where(own < 0, self.weights, anchors.weights[own]), most[self.labels]
        )
        return LeftOut(seen + moves, seen, self.labels, own, removed, self.weights)
