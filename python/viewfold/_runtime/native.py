"""Loads the fastest variant of the compiled core that this CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from joblib import cpu_count

__all__ = ["RUNNABLE_VARIANTS", "VARIANT", "core"]

_LEVEL_NEEDED = {"avx512": 4, "avx2": 3, "baseline": 0}
_level = import_module("viewfold._cpu").vector_level()

RUNNABLE_VARIANTS = [
    name
    for name, needed in _LEVEL_NEEDED.items()
    if needed <= _level and find_spec(f"viewfold._core_{name}")
]
VARIANT = os.environ.get("VIEWFOLD_VARIANT") or next(iter(RUNNABLE_VARIANTS), "baseline")
if VARIANT not in RUNNABLE_VARIANTS:
    raise ImportError(
        f"The {VARIANT!r} variant of viewfold's core is not available: this CPU and build offer "
        f"{RUNNABLE_VARIANTS}. Set VIEWFOLD_VARIANT to one of these, or unset it."
    )

if TYPE_CHECKING:
    from viewfold import _core as core
else:
    core = import_module(f"viewfold._core_{VARIANT}")

# OpenMP counts the machine's cores, whatever share of them a container is allowed.
if "OMP_NUM_THREADS" not in os.environ and (_allowed := cpu_count()) < core.openmp_threads():
    core.cap_default_threads(_allowed)
