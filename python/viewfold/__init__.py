"""Multi-view classification and concept factorization on a compiled core."""

from ._stack import stack_views

__all__ = ["stack_views"]
