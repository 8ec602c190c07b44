"""Weighted rows with class labels: the one form in which LWDR holds training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from viewfold._native import core
from viewfold._samples import Rows, Samples
from viewfold._scaling import Form, inverse_lengths


@dataclass(frozen=True)
class Labelled:
    """Rows sorted by class. Selecting some of them shares `values`, and changes only `picks`.

    A row of weight zero is not a sample but a scatter row: it adds its outer product to the
    scatter of its class, and nothing to the mean.
    """

    values: Any
    bounds: np.ndarray
    picks: np.ndarray | None
    squared_lengths: np.ndarray  # by view, and NaN for a missing one
    labels: np.ndarray
    weights: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(
        cls, samples: Samples, bounds: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Sort checked samples by class, and leave out those of weight zero."""
        lengths = samples.squared_lengths
        if samples.missing is not None:
            lengths = np.where(samples.missing, np.nan, lengths)
        rows = cls(samples.values, bounds, None, lengths, labels, weights, samples.keys)
        order = sorting_order(labels)
        return rows[order if weights.all() else order[weights[order] > 0]]

    @classmethod
    def joined(cls, parts: Sequence[Self], threads: int) -> Self:
        """The rows of all parts, sorted by class, in memory of their own."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0].copy(threads)
        blocks = [
            part.values if part.picks is None else part.copy(threads).values for part in parts
        ]
        if any(map(sparse.issparse, blocks)):
            values = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
        else:
            values = np.concatenate(blocks)
        fields = ("squared_lengths", "labels", "weights", "keys")
        stacked = (np.concatenate([getattr(part, name) for part in parts]) for name in fields)
        rows = cls(values, parts[0].bounds, None, *stacked)
        return rows[sorting_order(rows.labels)]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray) -> Self:
        picks = index if self.picks is None else self.picks[index]
        lengths = self.squared_lengths.take(index, axis=0)
        return type(self)(
            self.values,
            self.bounds,
            picks,
            lengths,
            self.labels[index],
            self.weights[index],
            self.keys[index],
        )

    def copy(self, threads: int) -> Self:
        """The same rows in memory of their own, which holds no others."""
        if sparse.issparse(self.values):
            values = self.values.copy() if self.picks is None else self.values[self.picks]
        else:
            values = core.densify(Rows(self.values, self.bounds[[0, -1]], self.picks), threads)
        return replace(self, values=values, picks=None)

    def as_type(self, dtype: Any) -> Self:
        return (
            self if self.values.dtype == dtype else replace(self, values=self.values.astype(dtype))
        )

    @property
    def present(self) -> np.ndarray | None:
        """Which views each row has, or None if every row has them all."""
        absent = np.isnan(self.squared_lengths)
        return ~absent if absent.any() else None

    def only_views(self, kept: np.ndarray) -> Self:
        """The rows that have any of the `kept` views, with the others marked as missing."""
        rows = replace(self, squared_lengths=np.where(kept, self.squared_lengths, np.nan))
        return rows[np.flatnonzero(~np.isnan(rows.squared_lengths).all(axis=1))]

    def unweighted(self, form: Form = ()) -> Rows:
        """The rows as the core reads them, where a missing view is zero after centring."""
        present = self.present
        lift = None if present is None else present.astype(np.float64)
        if not any(form):
            return Rows(self.values, self.bounds, self.picks, lift, lift)
        gain = inverse_lengths(self.squared_lengths, form)
        return Rows(
            self.values, self.bounds, self.picks, gain if lift is None else gain * lift, lift
        )

    def weighted(
        self, form: Form, class_weights: np.ndarray | None = None
    ) -> tuple[Rows, np.ndarray]:
        """Like `unweighted`, times the root of each row's weight, which is returned too."""
        rows = self.unweighted(form)
        if class_weights is None and (self.weights == 1).all():
            return rows, self.weights
        factor = (
            np.ones(len(self)) if class_weights is None else np.sqrt(class_weights)[self.labels]
        )
        roots = factor * np.sqrt(self.weights)
        ones = np.ones(self.squared_lengths.shape)
        gain = np.where(roots > 0, roots, factor)[:, None] * (
            ones if rows.gain is None else rows.gain
        )
        lift = roots[:, None] * (ones if rows.lift is None else rows.lift)
        return rows._replace(gain=gain, lift=lift), roots


def sorting_order(codes: np.ndarray) -> np.ndarray:
    """A stable order. NumPy sorts 16-bit keys in linear time."""
    small = len(codes) > 1000 and codes.max() < 2**15
    return (codes.astype(np.int16) if small else codes).argsort(kind="stable")


def run_bounds(codes: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and then the length."""
    edges = np.ones(len(codes) + 1, bool)
    np.not_equal(codes[1:], codes[:-1], out=edges[1:-1])
    return edges.nonzero()[0] if len(codes) else np.zeros(1, np.int64)
