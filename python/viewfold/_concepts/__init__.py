"""Concept factorization: LRCF, and LRCCF for partial labels."""

from viewfold._concepts.lrccf import LRCCF
from viewfold._concepts.lrcf import LRCF

__all__ = ["LRCCF", "LRCF"]
