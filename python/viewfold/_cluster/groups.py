"""The constraint that partial labels put on the factors."""

from typing import NamedTuple

import numpy as np


class Groups(NamedTuple):
    """V = Z[rows]. Row c < `n_classes` of Z is shared by the labelled samples of class c."""

    rows: np.ndarray
    n_classes: int

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Groups":
        """From each sample's class number, or -1 where it is unknown."""
        n_classes, unknown = int(codes.max()) + 1, codes < 0
        return cls(np.where(unknown, n_classes + unknown.cumsum() - 1, codes), n_classes)

    @property
    def size(self) -> int:
        """The number of rows of Z."""
        return int(self.rows.max()) + 1
