"""Read the data files that multi-view researchers share."""

from ._load import load_mat

__all__ = ["load_mat"]
