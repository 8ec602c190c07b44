"""Whether a kernel fit is exact and, if not, which rows are its landmarks.

An exact fit on a few hundred rows shows which others are hard to classify. Their number sets that
of the landmarks, which are drawn mostly from them, as an SVM's support vectors would be.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from viewfold._classify.kernel_view import KernelView, kernel_size
from viewfold._classify.landmarks import Landmarks
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.routes import FEWER_LANDMARKS, is_exact, landmark_budget
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import subsample
from viewfold._classify.summary import Summary
from viewfold._classify.trials import ridge_trial, rows_for_trial
from viewfold._data.kernels import Expansion
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.memory import Need, require_memory
from viewfold._runtime.native import core

# Landmarks are drawn from about this many rows, or from four times their number.
_POOL = 2**14
# A row is hard if its class leads by less than this, where a perfect fit gives one.
_MARGIN = 0.25
# The landmarks of all views: as many as the trial has rows, and this many for each hard row.
_FOR_A_HARD_ROW = 1.5
_FEWEST_A_VIEW = 24
# A kernel of low rank needs no more candidates than this for each of its dimensions.
_TRIED_A_RANK = 8
# The ridge of the trial's fit, which is light so that easy rows reach the margin.
_RIDGE = 0.1
# The rows on which a kernel's mean and variance are measured.
_TYPICAL_ROWS = 256
# What an entry of a sparse row costs, in those of a dense one.
_SPARSE_COST = 16
# A landmark is dropped if the others explain all but this share of the kernel's variance in it.
_REDUNDANT = 1e-6
# Added to the odds of each row, as a share of their mean, so that easy rows have a chance too.
_EVEN_CHANCE = 0.05
_SPREADER = 0x9E3779B97F4A7C15  # an odd multiplier, which makes new hashes from the rows' own


def landmark_pool(batches: Iterable[Samples], settings: Settings) -> Samples:
    """The bounded subsample that landmarks are drawn from. Those of batches merge."""
    return subsample(batches, settings.threads, size=max(_POOL, 4 * (settings.n_landmarks or 0)))


def choose_landmarks(
    batches: Iterable[Samples],
    n_rows: int,
    scaling: Scaling,
    settings: Settings,
    trial: Problem | None = None,
) -> Landmarks | None:
    """For a fit on `n_rows` rows, or None if that is exact. A `trial` has the same scaling."""
    asked = (settings.n_landmarks or 0) * len(settings.kernels)
    if not settings.kernels or is_exact(n_rows, asked, settings):
        return None
    rows, threads = landmark_pool(batches, settings), settings.threads
    if scaling.centre is None and (scaling.name is not None or settings.fit_intercept):
        moments, constant = core.column_moments(rows, scaling, threads), core.constant_values(rows)
        scaling = scaling.fitted(moments, rows, constant != 0, settings.emphasis)
    dtype = settings.least_precision
    trial = trial or Problem(
        Summary.of(rows_for_trial([rows], settings, n_rows)), scaling, settings, dtype
    )
    odds, share_hard, view_weights = _difficulty(trial, rows)

    seen = [view for view in settings.kernels if rows.present[:, view].any()]
    counts = dict.fromkeys(seen, settings.n_landmarks or 0)
    ranks = dict.fromkeys(seen, n_rows) | _low_ranks(trial)
    if not asked:
        total = len(trial.rows) + _FOR_A_HARD_ROW * share_hard * n_rows
        shares = view_weights[seen] + view_weights.mean()
        shares *= min(total, landmark_budget(n_rows)) / (shares.sum() or 1)
        counts = dict(zip(seen, np.maximum(shares, _FEWEST_A_VIEW).astype(int), strict=True))
        useful = sum(min(count, 2 * ranks[view]) for view, count in counts.items())
        if is_exact(n_rows, useful, settings, sum(map(_pair_work, trial.kernel_views))):
            return None
    size = kernel_size(rows.weights, n_rows)
    maps = {}
    for view, count in counts.items():
        whole = KernelView.of(settings.kernels[view], view, rows, scaling, threads)
        has, count = rows.present[:, view], min(count, _TRIED_A_RANK * ranks[view])
        maps[view] = _map(whole, rows.keys[has], odds[has], count, size, threads, dtype)
    return Landmarks(settings, scaling, maps, dtype)


def _difficulty(trial: Problem, rows: Samples) -> tuple[np.ndarray, float, np.ndarray]:
    """Under the trial's fit: each row's odds, the share of rows that are hard, and view weights."""
    solution = trial.solve(ridge_trial(trial.settings, _RIDGE))
    if solution.status == "broken down":
        return np.ones(len(rows)), 1.0, trial.even_weights
    features = Predictor.of(trial, solution).features(rows, trial.settings.threads).astype(float)
    own = np.arange(len(rows)), rows.labels
    leads, features[own] = features[own], features[own] - 1
    odds = np.square(features).sum(axis=1) ** 2
    features[own] = -np.inf
    is_hard = leads - features.max(axis=1) < _MARGIN
    return odds + _EVEN_CHANCE * odds.mean() + 1e-30, is_hard.mean(), solution.view_weights


def _pair_work(trial: KernelView) -> float:
    n, width = trial.basis.shape
    return min(_SPARSE_COST * trial.basis.size / n, width)  # a sparse size is of stored entries


def _low_ranks(trial: Problem) -> dict[int, int]:
    """By view, the rank of each kernel on which even the trial's rows are mostly redundant."""
    ranks, threads = {}, trial.settings.threads
    for each in trial.kernel_views:
        matrix = each.kernel.matrix(each.basis.astype(float), threads)
        least = _REDUNDANT * max(matrix.diagonal().mean() - matrix.mean(), _REDUNDANT)
        rank = len(core.independent_rows(matrix, least, threads).rows)
        if 2 * rank < len(matrix):
            ranks[each.view] = rank
    return ranks


def _map(
    whole: KernelView,
    keys: np.ndarray,
    odds: np.ndarray,
    count: int,
    size: float,
    threads: int,
    dtype: type,
) -> KernelView:
    """With up to `count` landmarks from the basis. The draw does not depend on the rows' order."""
    hashes = keys * np.uint64(pow(_SPREADER, whole.view + 1, 2**64)) >> np.uint64(11)
    waits = -np.log((hashes + 0.5) / 2**53)
    typical = replace(whole, basis=whole.basis[waits.argsort()[:_TYPICAL_ROWS]])
    basis, kernel = whole.basis[(waits / odds).argsort()[:count]], whole.kernel

    n, what = typical.basis.shape[0], f"The kernel of {basis.shape[0]:,} landmarks"
    require_memory(Need(32 * basis.shape[0] ** 2, what, FEWER_LANDMARKS))
    gain = typical.gram(np.ones(n), size, np.empty((n, n)), threads).gain
    least = _REDUNDANT * size / (gain or size)
    found = core.independent_rows(
        kernel.matrix(basis, threads, np.empty((basis.shape[0],) * 2)), least, threads
    )
    chosen = replace(whole, basis=basis[found.rows]).in_precision(dtype)
    chosen = chosen.with_coefficients(np.sqrt(gain) * found.inverse_root, np.zeros(len(found.rows)))
    columns = Expansion(chosen.basis, Scaling(None, (False,)), chosen.mixtures, chosen.offset)
    return replace(chosen, offset=kernel.product(typical.basis, columns, threads).mean(0, float))
