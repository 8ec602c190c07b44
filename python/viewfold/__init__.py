"""Multi-view classification and concept factorization on a compiled core."""

from viewfold._data.stack import stack_views
from viewfold._estimators.importance import view_importance
from viewfold._estimators.lrccf import LRCCF
from viewfold._estimators.lrcf import LRCF
from viewfold._estimators.lwdr import LWDR
from viewfold._estimators.lwdrcv import LWDRCV
from viewfold._runtime.config import show_config
from viewfold._saving import format1 as _format1

__all__ = ["LRCCF", "LRCF", "LWDR", "LWDRCV", "show_config", "stack_views", "view_importance"]

_format1.register_modules(LRCCF, LRCF, LWDR, LWDRCV, stack_views, view_importance)
