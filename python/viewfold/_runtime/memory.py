"""Refuses work that cannot fit in memory, before any of it is done."""

from pathlib import Path

import numpy as np
import psutil

_ALWAYS_FITS = 2**27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def fits_in_memory(n_bytes: int) -> bool:
    """Whether the machine, its container and this process's own limit leave `n_bytes` free."""
    if n_bytes <= _ALWAYS_FITS:
        return True
    if n_bytes > psutil.virtual_memory().available:
        return False
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    if limit != "max" and n_bytes + psutil.Process().memory_info().rss > int(limit):
        return False
    try:
        np.empty(n_bytes, np.uint8)  # never touched, so it takes no time
    except MemoryError:
        return False
    return True


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Raise a MemoryError that gives the size of `what` and the `remedy`, unless it fits."""
    if not fits_in_memory(n_bytes):
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, more than the memory available. {remedy}"
        )
