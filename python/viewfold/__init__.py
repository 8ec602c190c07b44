"""Multi-view classification and concept factorization on a compiled core."""

from viewfold._concepts import LRCCF, LRCF
from viewfold._config import show_config
from viewfold._importance import view_importance
from viewfold._lwdr.estimator import LWDR
from viewfold._lwdr.tuned import LWDRCV
from viewfold._stack import stack_views

__all__ = ["LRCCF", "LRCF", "LWDR", "LWDRCV", "show_config", "stack_views", "view_importance"]
