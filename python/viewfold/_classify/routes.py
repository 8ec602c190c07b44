"""The spaces that a problem can be solved in, and the refusal of one that fits in neither."""

from scipy import sparse

from viewfold._classify.settings import Settings
from viewfold._classify.subsample import ROWS_A_CLASS
from viewfold._data.samples import Samples
from viewfold._runtime.memory import fits_in_memory, require_memory

# The counts of these in a typical fit, from which the cost of each route is estimated.
_ITERATIONS, _FACTORISATIONS = 12, 5
# The slower space is a fallback for badly scaled data, and must not turn seconds into hours.
_FALLBACK_SLOWDOWN, _FALLBACK_WORK = 30, 1e11


def routes(n_rows: int, n_classes: int, settings: Settings) -> dict[str, int]:
    """The spaces to solve in and the bytes of each, the faster first. The first fits in memory."""
    n, d, c, v = n_rows, settings.views.width, n_classes, len(settings.views)
    iterates = 8 * 12 * n * c
    memory = {
        "sample": 8 * (v + 1 + bool(settings.kernels)) * n * n + iterates,
        "feature": 24 * d * d + iterates,
    }
    if settings.kernels:
        require_memory(
            memory["sample"],
            f"The kernel matrices of {n:,} samples in {v} view(s)",
            'Use kernel="linear", on Nystroem features if you need the kernel, or fewer samples.',
        )
        return {"sample": memory["sample"]}
    # In multiply-adds: the Gram matrices, the factorisations, and the iterations' solves.
    per_pair = d / 2 + _FACTORISATIONS * (n / 6 + 16 * v) + _ITERATIONS * (1.5 * c + 4 * v)
    per_column_pair = n / 2 + _FACTORISATIONS * (d / 6 + 8 * v) + _ITERATIONS * c
    work = {
        "sample": n * n * per_pair,
        "feature": d * d * per_column_pair + _ITERATIONS * 2 * n * d * max(c, 8),
    }
    first, second = sorted(work, key=work.__getitem__)
    reasonable = work[second] < max(_FALLBACK_SLOWDOWN * work[first], _FALLBACK_WORK)
    if fits_in_memory(memory[first]):
        return {space: memory[space] for space in ([first, second] if reasonable else [first])}
    require_memory(
        min(memory.values()),
        f"The Gram matrices of {n:,} samples by {d:,} features, in {c:,} classes,",
        "Reduce the features, for example with TruncatedSVD, or use fewer samples or classes.",
    )
    return {second: memory[second]}


def require_room(given: Samples, settings: Settings) -> None:
    """Refuse a table whose fit cannot be held in memory, before reading any of it."""
    table, n_classes = given.values, len(given.classes)
    n_rows, width = table.shape
    kept = n_rows if settings.kernels else min(n_rows, n_classes * (width + 1))
    require_memory(
        32 * min(n_rows, ROWS_A_CLASS * n_classes) * n_classes,
        f"The features of {n_rows:,} samples in {n_classes:,} classes",
        "Use fewer classes, and check that y does not hold identifiers or measurements.",
    )
    routes(kept, n_classes, settings)
    if not sparse.issparse(table):
        require_memory(
            kept * width * max(table.dtype.itemsize, 4),
            f"The {kept:,} rows of {width:,} features that stand for X in {n_classes:,} classes",
            "Reduce the features first, for example with IncrementalPCA, or use fewer samples.",
        )
