"""Read the data files that multi-view researchers share."""

from viewfold.datasets._load import load_mat

__all__ = ["load_mat"]
