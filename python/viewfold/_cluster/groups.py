"""The constraint that partial labels and identical samples put on the factors."""

from typing import NamedTuple

import numpy as np


class Groups(NamedTuple):
    """V = Z[rows]. Row c < `n_classes` of Z is shared by the labelled samples of class c."""

    rows: np.ndarray
    n_classes: int

    @classmethod
    def from_codes(cls, codes: np.ndarray, originals: np.ndarray | None = None) -> Groups:
        """From each sample's class number, or -1 where it is unknown.

        Unlabelled samples that have the same original share a row: a labelled copy's, if any.
        """
        n_classes, known, samples = int(codes.max()) + 1, codes >= 0, np.arange(len(codes))
        originals = samples if originals is None else originals
        rows = np.full(len(codes), -1)
        rows[originals[known]] = codes[known]
        is_free = (originals == samples) & (rows < 0)
        rows[is_free] = n_classes + np.arange(is_free.sum())
        return cls(np.where(known, codes, rows[originals]), n_classes)

    @property
    def size(self) -> int:
        """The number of rows of Z."""
        return int(self.rows.max()) + 1
