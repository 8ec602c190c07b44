"""The spaces that a problem can be solved in, and the refusal of one that fits in neither."""

import numpy as np
from scipy import sparse

from viewfold._classify.settings import Settings
from viewfold._classify.subsample import ROWS_A_CLASS, WHOLE_TRIAL
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE
from viewfold._runtime.memory import JOIN_VIEWS, Need, fits_in_memory, require_memory, total

# The counts of these in a typical fit, from which the cost of each route is estimated.
_ITERATIONS, _FACTORISATIONS = 12, 5
# The slower space is a fallback for badly scaled data, and must not turn seconds into hours.
_FALLBACK_SLOWDOWN, _FALLBACK_WORK = 30, 1e11
# The trials of "auto" that are held at once.
_TRIALS = 3
_FEWER_FEATURES = "Reduce the features, for example with TruncatedSVD, or use fewer samples."
# Kernels on up to this many rows are exact.
ALWAYS_EXACT = 400
# So are those on few rows for their columns, which spread in more directions than landmarks could
# span, while their matrices are no larger than this.
_ROWS_A_COLUMN, _MOST_EXACT_ENTRIES = 6, 5e7
# The most landmarks of all views: so many times the root of the rows, up to a limit.
_LANDMARKS_A_ROOT, _MOST_LANDMARKS = 24, 3584
# Unless landmarks are asked for, an exact fit is worth this many times their work.
_WORTH_OF_EXACT = 3
# A table of landmarks is made in blocks of about this size, if a class has so many rows a column.
_TABLE_ENTRIES, _REDUCIBLE = 2**28, 4
# Matrices of no more samples than this gain little from float32, unless they take so many products.
_FEW_FOR_SINGLE, _PRODUCTS_FOR_SINGLE = 256, 1e8
FEWER_LANDMARKS = "Lower n_landmarks, or reduce the features of the views that are linear."


def gains_from_single(n_rows: int, settings: Settings) -> bool:
    """Whether n × n matrices or landmarks take the time, so that any rows are solved in float32."""
    if settings.kernels:
        return n_rows > _FEW_FOR_SINGLE
    width = float(settings.views.width)
    return n_rows < width and (n_rows > _FEW_FOR_SINGLE or n_rows**2 * width > _PRODUCTS_FOR_SINGLE)


def landmark_budget(n_rows: int) -> int:
    return min(int(_LANDMARKS_A_ROOT * n_rows**0.5), _MOST_LANDMARKS)


def most_landmarks(n_rows: int, n_classes: int, settings: Settings) -> int:
    """The limit for all views, halved until it leaves as much memory again."""
    most = _MOST_LANDMARKS
    while most > ALWAYS_EXACT and not fits_in_memory(
        2 * table_need(n_rows, n_classes, min(most, n_rows), settings).n_bytes
    ):
        most //= 2
    return most


def is_exact(n: int, n_landmarks: float, settings: Settings) -> bool:
    """Whether so many landmarks in all would save too little on `n` rows, or lose too much."""
    views, asked = settings.views, settings.n_landmarks
    columns = views.widths[list(settings.kernels)].sum()
    is_wide = n <= _ROWS_A_COLUMN * columns and len(views) * n * n <= _MOST_EXACT_ENTRIES
    if n <= (asked or ALWAYS_EXACT) or (is_wide and not asked):
        return True
    width, factorising = float(n_landmarks + views.width - columns), (_FACTORISATIONS + 2) / 6
    low_rank = width**2 * (0.75 * n + factorising * width)
    return factorising * n**3 <= low_rank * (1 if asked else _WORTH_OF_EXACT)


def table_rows(n_rows: int, n_classes: int, width: int) -> int:
    """Of a table of landmarks, that are made at once: all, unless its classes can be reduced."""
    if n_rows <= _REDUCIBLE * width * n_classes:
        return n_rows
    return -(-n_rows // max(n_rows // max(_TABLE_ENTRIES // width, _REDUCIBLE * width), 1))


def table_need(n_rows: int, n_classes: int, width: int, settings: Settings) -> Need:
    held, size = table_rows(n_rows, n_classes, width), np.dtype(settings.least_precision).itemsize
    n_squares = 1 + n_classes * (held < n_rows)
    what = f"The table of {n_rows:,} samples by {width:,} landmarks and linear features"
    return Need(width * (size * held + 24 * n_squares * width), what, FEWER_LANDMARKS)


def routes(n_rows: int, n_classes: int, settings: Settings) -> dict[str, int]:
    """The spaces to solve in and the bytes of each, the faster first. The first fits in memory."""
    n, d, c, v = n_rows, settings.views.width, n_classes, len(settings.views)
    common = _needs_of_any_space(n, c, settings)
    needs = {space: [own, *common] for space, own in _matrices(n, settings).items()}
    # In multiply-adds: the Gram matrices, the factorisations, and the iterations' solves.
    per_pair = d / 2 + _FACTORISATIONS * (n / 6 + 16 * v) + _ITERATIONS * (1.5 * c + 4 * v)
    per_column_pair = n / 2 + _FACTORISATIONS * (d / 6 + 8 * v) + _ITERATIONS * c
    work = {
        "sample": n * n * per_pair,
        "feature": d * d * per_column_pair + _ITERATIONS * 2 * n * d * max(c, 8),
    }
    first, *others = sorted(needs, key=work.__getitem__)
    if fits_in_memory(total(needs[first])):
        most = max(_FALLBACK_SLOWDOWN * work[first], _FALLBACK_WORK)
        return {space: total(needs[space]) for space in (first, *others) if work[space] < most}
    smallest = min(needs, key=lambda space: total(needs[space]))
    require_memory(*needs[smallest])
    return {smallest: total(needs[smallest])}


def require_room(given: Samples, settings: Settings) -> None:
    """Refuse a table whose fit cannot be held in memory, before reading any of it."""
    table, n_classes, views = given.values, len(given.classes), settings.views
    n_rows, width = table.shape
    kept = solved = min(n_rows, n_classes * (width + 1))
    if settings.kernels:  # the size of a table of landmarks is known, and checked, only later
        least = (settings.n_landmarks or 0) * len(settings.kernels)
        kept, solved = n_rows, n_rows if is_exact(n_rows, least, settings) else ALWAYS_EXACT
    needs = [
        min(_matrices(solved, settings).values()),
        *_needs_of_any_space(solved, n_classes, settings),
    ]
    needs.append(_features(min(n_rows, ROWS_A_CLASS * n_classes) * 4, n_rows, n_classes))
    if not sparse.issparse(table):
        what = f"The {kept:,} rows of {width:,} features that stand for X in {n_classes:,} classes"
        remedy = "Reduce the features first, for example with IncrementalPCA, or use fewer samples."
        needs.append(Need(kept * width * max(table.dtype.itemsize, 4), what, remedy))
    if "auto" in settings.scalings and views.widths.max() >= WIDE:
        trial = min(_matrices(min(n_rows, WHOLE_TRIAL), settings).values())
        what = f"The trials that choose a scaling for {len(views):,} views"
        needs.append(Need((_TRIALS - 1) * trial.n_bytes, what, trial.remedy))
    require_memory(*needs)


def _matrices(n: int, settings: Settings) -> dict[str, Need]:
    """Those of each space that the problem can be solved in."""
    d, v = settings.views.width, len(settings.views)
    if settings.kernels:
        what = f"The kernel matrices of {n:,} samples in {v:,} view(s)"
        size = np.dtype(settings.least_precision).itemsize
        return {"sample": Need(size * (v + 2) * n * n, what, FEWER_LANDMARKS)}
    what = f"The Gram matrices of {n:,} samples by {d:,} features in {v:,} view(s)"
    return {
        "sample": Need(8 * (v + 1) * n * n, what, JOIN_VIEWS if v > 3 else _FEWER_FEATURES),
        "feature": Need(24 * d * d, what, _FEWER_FEATURES),
    }


def _needs_of_any_space(n: int, n_classes: int, settings: Settings) -> list[Need]:
    d, v = settings.views.width, len(settings.views)
    what = f"The coefficients of {d:,} features for {n_classes:,} classes"
    return [
        _features(12 * n, n, n_classes),
        Need(20 * d * n_classes, what, "Drop or reduce features, or use fewer classes."),
        Need(56 * n * v, f"The lengths of {n:,} samples in {v:,} views", JOIN_VIEWS),
    ]


def _features(n_stored: int, n_rows: int, n_classes: int) -> Need:
    return Need(
        8 * n_stored * n_classes,
        f"The features of {n_rows:,} samples in {n_classes:,} classes",
        "Use fewer classes, and check that y does not hold identifiers or measurements.",
    )
