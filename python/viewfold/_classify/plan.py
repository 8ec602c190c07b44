"""Every choice that an LWDR fit makes for the user: its scaling, its precision and its route."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from viewfold._classify.problem import Problem
from viewfold._classify.settings import Settings
from viewfold._classify.summary import ROWS_A_CLASS, Summary, subsample
from viewfold._data.samples import Samples
from viewfold._data.scaling import WIDE, Scaling
from viewfold._runtime.memory import fits_in_memory, require_memory
from viewfold._runtime.native import core

# "auto" is tried on the whole subsample up to this size. If that is all rows, the winner is reused.
_WHOLE_TRIAL = 400
# Past that, on this many: enough to rank the scalings, at a cost that is small beside the fit's.
_SUBSAMPLED_TRIAL = 256
# A trial drops its smallest classes rather than have fewer rows than this for each.
_FEWEST_A_CLASS = 4
# The ridge of a trial. A fixed one, a little above that of a default fit, keeps its score steady.
_TRIAL_RIDGE = 1.0
# Scalings whose scores agree to this many digits differ only by rounding error, and must tie.
_TIE_DIGITS = 9
# Margins are steadier than accuracy, but miss a class that lies between others, which the rule does
# find. So a lead in left-out accuracy of this many standard errors overrules them.
CLEAR_LEAD = 3
# The tightest gap that float32 can certify.
_SINGLE_PRECISION_TOL = 1e-5
# The counts of these in a typical fit, from which the cost of each route is estimated.
_ITERATIONS, _FACTORISATIONS = 12, 5
# The slower space is a fallback for badly scaled data, and must not turn seconds into hours.
_FALLBACK_SLOWDOWN, _FALLBACK_WORK = 30, 1e11


@dataclass(frozen=True)
class Plan:
    """What was chosen for one fit."""

    scaling: Scaling
    precisions: list[type]  # to try in turn, until one can certify the fit
    kept: list[Scaling]  # that a reduction of the rows must serve, for this fit and later ones
    trial: Problem | None = None  # the winning one, whose Gram matrices a fit on its rows can reuse


def open_scalings(
    settings: Settings, earlier: Summary | None = None, chosen: str | None = None
) -> list[Scaling]:
    """The scalings that a fit may take, after an `earlier` one that had `chosen` its own."""
    views, names = settings.views, [settings.scaling]
    if settings.scaling == "auto":
        names = ["standard", "pareto", "cosine"] if views.widths.max() >= WIDE else ["standard"]
    scalings = [Scaling.named(name, views.bounds) for name in names]
    if earlier is None or not earlier.reductions:
        return scalings
    can_choose = len(earlier.rows) and all(map(earlier.serves, scalings))
    if settings.scaling == "auto" and not can_choose:
        scalings = [Scaling.named(chosen, views.bounds)]
    if settings.kernels or not earlier.serves(scalings[0]):
        raise ValueError(
            "The rows seen so far were reduced for another scaling or kernel, and cannot be "
            "brought to these. Restore those parameters, or start again with fit."
        )
    return scalings


def choose_plan(
    scalings: list[Scaling],
    batches: Iterable[Samples],
    n_rows: int,
    settings: Settings,
    is_float32: bool = False,
) -> Plan:
    """Of the `open_scalings`, take the one under which a ridge fit best predicts left-out rows.

    The batches, of `n_rows` in all, are read only if there is a choice.
    """
    single = is_float32 and settings.tol >= _SINGLE_PRECISION_TOL and not settings.kernels
    precisions: list[type] = [np.float32, np.float64] if single else [np.float64]
    if len(scalings) == 1:
        return Plan(scalings[0], precisions, scalings)
    standard, pareto, cosine = scalings
    rows = subsample(batches, settings.threads)
    if len(rows) > _WHOLE_TRIAL:
        rows = balanced_subsample(rows, _SUBSAMPLED_TRIAL, settings.threads)
    trial = Summary(rows, {}, core.constant_values(rows), len(rows))
    # "cosine" also takes the lengths of narrow views, which "pareto" leaves.
    spares_narrow_views = cosine.unit_rows == pareto.unit_rows

    # "pareto" lies between the others. So it wins ties, and "cosine" is tried only after it wins.
    choice, best = standard, Problem(trial, standard, settings, precisions[0])
    has_wide_view = settings.views.widths[best.views_seen].max() >= WIDE
    problem, best_score, best_hits = best, (-np.inf, False), np.zeros(len(best.rows))
    for scaling in scalings if has_wide_view else []:
        if scaling.name != "standard":
            moments = best.moments if scaling.unit_rows == choice.unit_rows else None
            problem = Problem(trial, scaling, settings, precisions[0], moments)
        found = core.left_out_ridge(
            problem.grams, problem.rows, settings, problem.even_weights, _TRIAL_RIDGE
        )
        if found is None:
            continue
        score = round(found.mean_margin, _TIE_DIGITS), scaling.name == "pareto"
        gains = np.array([found.hits - best_hits, best_hits - found.hits])
        is_better, is_worse = sure_lead(gains, problem.weights, CLEAR_LEAD) > 0
        if is_worse or not (is_better or score > best_score):
            break
        choice, best, best_score, best_hits = scaling, problem, score, found.hits

    # Reducing for the other scalings too is cheap on few rows. It is needed where a narrow view
    # would lose its lengths, since a sample that has only that view may have nothing else.
    keep_all = n_rows <= _WHOLE_TRIAL or (choice.name == "cosine" and not spares_narrow_views)
    return Plan(choice, precisions, scalings if keep_all else [choice], best)


def balanced_subsample(rows: Samples, size: int, threads: int) -> Samples:
    """At most `size` rows, with as many of each class as it has room for."""
    if len(rows) <= size:
        return rows
    sizes = np.bincount(rows.labels)
    largest = np.argsort(-sizes, kind="stable")[: size // _FEWEST_A_CLASS]
    totals = np.minimum(sizes[largest], np.arange(1, size + 1)[:, None]).sum(axis=1)
    rows = rows[np.flatnonzero(np.isin(rows.labels, largest))]
    return subsample([rows], threads, int(totals.searchsorted(size, "right")))


def sure_lead(gains: np.ndarray, weights: np.ndarray, n_errors: float) -> np.ndarray:
    """Each candidate's mean gain over the weighted rows, less so many of its standard errors."""
    shares = weights / weights.sum()
    means = (gains * shares).sum(axis=1)
    return means - n_errors * np.sqrt(np.square((gains - means[:, None]) * shares).sum(axis=1))


def routes(n_rows: int, n_classes: int, settings: Settings) -> list[str]:
    """The spaces to solve in that fit in memory, the faster first. Raises if neither does."""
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
        return ["sample"]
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
        return [first, second] if reasonable and fits_in_memory(memory[second]) else [first]
    require_memory(
        min(memory.values()),
        f"The Gram matrices of {n:,} samples by {d:,} features, in {c:,} classes,",
        "Reduce the features, for example with TruncatedSVD, or use fewer samples or classes.",
    )
    return [second]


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
