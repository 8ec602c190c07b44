"""Refuses work that cannot fit in memory, before any of it is done."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

_ALWAYS_FITS = 2**27
_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of control groups, by its controller's name: the file of the limit, and the
# counts of what cannot be reclaimed. Pages of files, such as a memory map's, can.
_VERSIONS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


JOIN_VIEWS = "Join related views into fewer."


class Need(NamedTuple):
    """Memory for one thing. The remedy must suit every estimator that can need it."""

    n_bytes: int
    what: str
    remedy: str


def fits_in_memory(n_bytes: int) -> bool:
    """Whether the machine, its container and this process's own limit leave `n_bytes` free."""
    if n_bytes <= _ALWAYS_FITS:
        return True
    if n_bytes > min([psutil.virtual_memory().available, *_room_in_groups()]):
        return False
    try:
        np.empty(n_bytes, np.uint8)  # never touched, so it takes no time
    except MemoryError:
        return False
    return True


def total(needs: Iterable[Need]) -> int:
    return sum(int(need.n_bytes) for need in needs)


def require_memory(*needs: Need) -> None:
    """Unless these fit together, raise a MemoryError that names the largest and its remedy."""
    if not fits_in_memory(total(needs)):
        n_bytes, what, remedy = max(needs)
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the whole fit more than the memory "
            f"available. {remedy}"
        )


def _room_in_groups() -> Iterator[int]:
    """Under each limit on this process's control group and those above it. psutil reads none."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _VERSIONS:
            continue
        (limit_file, held), own = _VERSIONS[controller], Path(path.lstrip("/"))
        for folder in (_GROUPS / controller / group for group in (own, *own.parents)):
            file = folder / limit_file
            if file.exists() and (limit := file.read_text().strip()) != "max":
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int(limit) - sum(int(counts.get(name, 0)) for name in held)
