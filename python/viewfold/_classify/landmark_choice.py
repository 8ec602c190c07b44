"""Whether a kernel fit is exact and, if not, which rows are its landmarks.

An exact fit on a few hundred rows shows which others are hard to classify. Their number sets that
of the landmarks, which are drawn mostly from them, as an SVM's support vectors would be.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viewfold._classify.kernel_view import KernelView, kernel_size
from viewfold._classify.landmarks import Landmarks
from viewfold._classify.predictor import Predictor
from viewfold._classify.problem import Problem
from viewfold._classify.routes import FEWER_LANDMARKS, is_exact, landmark_budget
from viewfold._classify.settings import Settings
from viewfold._classify.subsample import rehashed, subsample
from viewfold._classify.summary import Summary, in_fixed_order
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
# The landmarks of all views: as many as the trial has rows, and this many for each hard row. Hard
# rows in few columns lie close together, and need only a multiple of the root of their entries.
_FOR_A_HARD_ROW, _FOR_A_ROOT = 1.5, 4
_FEWEST_A_VIEW = 24
# Further rows add no landmarks, so that the time of a fit grows no faster than they do.
_MOST_COUNTED = 3 * _POOL
# A kernel of low rank needs no more candidates than this for each of its dimensions.
_TRIED_A_RANK = 8
# The ridge of the trial's fit, which is light so that easy rows reach the margin.
_RIDGE = 0.1
# The rows on which a kernel's mean and variance are measured.
_TYPICAL_ROWS = 256
# A landmark is dropped if the others explain all but this share of the kernel's variance in it.
_REDUNDANT = 1e-6
# Added to the odds of each row, as a share of their mean, so that easy rows have a chance too.
_EVEN_CHANCE = 0.05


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
    rows, threads = in_fixed_order(landmark_pool(batches, settings), settings), settings.threads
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
        total = len(trial.rows) + _for_hard_rows(share_hard * min(n_rows, _MOST_COUNTED), settings)
        shares = view_weights[seen] + view_weights.mean()
        shares *= min(total, landmark_budget(n_rows)) / (shares.sum() or 1)
        counts = dict(zip(seen, np.maximum(shares, _FEWEST_A_VIEW).astype(int), strict=True))
        useful = sum(min(count, 2 * ranks[view]) for view, count in counts.items())
        if is_exact(n_rows, useful, settings):
            return None
    size = kernel_size(rows.weights, n_rows)
    maps = {}
    for view, count in counts.items():
        whole = KernelView.of(view, rows, scaling, size, settings)
        count = min(count, _TRIED_A_RANK * ranks[view])
        draw = _draw(rows.having(view), odds[rows.present[:, view]], count, threads)
        maps[view] = _map(whole, draw, size, threads, dtype)
    return Landmarks(settings, scaling, maps, dtype)


def _for_hard_rows(count: float, settings: Settings) -> float:
    """A user's kernel may not be smooth, so few columns save it no landmarks."""
    if not all(kernel.is_named for kernel in settings.kernels.values()):
        return _FOR_A_HARD_ROW * count
    width = settings.views.widths[list(settings.kernels)].sum()
    return min(_FOR_A_HARD_ROW * count, _FOR_A_ROOT * (count * width) ** 0.5)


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


class _Draw(NamedTuple):
    candidates: np.ndarray
    typical: np.ndarray
    copies: np.ndarray  # of each typical row


def _draw(view: Samples, odds: np.ndarray, count: int, threads: int) -> _Draw:
    """Rows that differ in this view. The draw is by their hashes, and so not by their order."""
    keys = core.scan_rows(view.values, True, threads).keys
    keys, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    waits = -np.log(((rehashed(keys) >> np.uint64(11)) + 0.5) / 2**53)
    candidates = (waits / np.bincount(kinds, odds)).argsort()[:count]
    typical = waits.argsort()[:_TYPICAL_ROWS]
    return _Draw(firsts[candidates], firsts[typical], np.bincount(kinds)[typical])


def _map(whole: KernelView, draw: _Draw, size: float, threads: int, dtype: type) -> KernelView:
    """With the candidates that are not redundant as its landmarks."""
    typical, kernel = replace(whole, basis=whole.basis[draw.typical]), whole.kernel
    basis, n = whole.basis[draw.candidates], len(draw.typical)
    what = f"The kernel of {basis.shape[0]:,} landmarks"
    require_memory(Need(32 * basis.shape[0] ** 2, what, FEWER_LANDMARKS))
    gain = typical.gram(draw.copies, size, np.empty((n, n)), threads).gain
    least = _REDUNDANT * size / (gain or size)
    found = core.independent_rows(kernel.matrix(basis, threads), least, threads)
    chosen = replace(whole, basis=basis[found.rows]).in_precision(dtype)
    chosen = chosen.with_coefficients(np.sqrt(gain) * found.inverse_root, np.zeros(len(found.rows)))
    columns = Expansion(chosen.basis, Scaling(None, (False,)), chosen.mixtures, chosen.offset)
    means = np.average(kernel.product(typical.basis, columns, threads), 0, draw.copies)
    return replace(chosen, offset=means)
