"""Multi-view classification and concept factorization on a compiled core."""

from viewfold._lwdr.estimator import LWDR
from viewfold._stack import stack_views

__all__ = ["LWDR", "stack_views"]
