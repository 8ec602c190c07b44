"""Bounded, random choices of rows, which do not depend on the order or the batches they come in."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from viewfold._data.samples import Samples
from viewfold._runtime.native import core

# The rows of a class that predictions are compared with. It bounds their cost and a model's size.
ROWS_A_CLASS = 256
# "auto" is tried on the whole subsample up to this size. If that is all rows, the winner is reused.
WHOLE_TRIAL = 400
# The most rows that calibrate a rule. A rare class is found in the tails of the large ones.
MOST_PROBES = 4096
# Fewer rows of a class than this leave too few when one is left out.
FEWEST_A_CLASS = 4
# Weights from one to this are drawn alike, as copies of a row are. Others count in proportion.
MOST_COPIES = 16
# Set in the key of a row that lacks a view. It is then drawn after nearly all complete rows.
_DRAWN_LAST = np.uint64(63 << 58)


def with_odds(rows: Samples) -> Samples:
    """Newly read rows, ready to be drawn from."""
    keys, present = rows.keys, rows.present
    keys = keys if present.all() else np.where(present.all(axis=1), keys, keys | _DRAWN_LAST)
    return replace(rows, keys=keys, odds=rows.weights / rows.weights.clip(1, MOST_COPIES))


def rehashed(keys: np.ndarray) -> np.ndarray:
    """For a draw that is independent of those before. The multiplier is odd, so none collide."""
    return keys * np.uint64(0x9E3779B97F4A7C15)


def in_proportion(rows: Samples) -> Samples:
    """Ready for a draw that is up to half of complete rows, and stands for all rows alike."""
    if (is_whole := rows.present.all(axis=1)).all() or not is_whole.any():
        return rows
    favour = np.where(is_whole, max(1 / is_whole.mean() - 1, 1), 1)
    return replace(rows, keys=rehashed(rows.keys), odds=favour * rows.odds)


def subsample(
    batches: Iterable[Samples], threads: int, limit: int | None = None, size: int = MOST_PROBES
) -> Samples:
    """Keep `limit` distinct rows of each class, by their hashes and their weights.

    Copies of a row become one row with their total weight. If no class is larger, nothing changes.
    The default limit is the `stored_limit` for this `size`.
    """
    kept = None
    for rows in batches:
        most = limit or stored_limit(rows, size)
        if len(rows) > most and np.diff(rows.labels.searchsorted(_ends(rows))).max() > most:
            found = core.subsample(rows, most)
            rows = replace(rows[found.rows], weights=found.weights)
        if kept is not None:
            rows = subsample([Samples.joined([kept, rows], threads)], threads, limit, size)
        kept = rows
    assert kept is not None
    return kept


def stored_limit(rows: Samples, size: int = MOST_PROBES) -> int:
    """The rows of a class that a summary stores. More classes never raise it."""
    return max(ROWS_A_CLASS, size // max(len(rows.classes), 2))


def class_limit(sizes: np.ndarray, size: int) -> int:
    """The most rows that each class of these sizes may keep, if there are to be `size` in all."""
    sizes = np.sort(sizes).clip(max=size).round().astype(int)
    # Entry j is the limit if the j smallest classes keep all their rows.
    limits = (size - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)
    return max(int(limits.max()), FEWEST_A_CLASS)


def fold_numbers(codes: np.ndarray, n_folds: int) -> np.ndarray:
    """Deals each class's rows out to the folds. Rows without a class get -1."""
    labelled = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    folds = np.full(len(codes), -1)
    folds[labelled[codes[labelled].argsort(kind="stable")]] = np.arange(len(labelled)) % n_folds
    return folds


def draw_for_trial(rows: Samples, size: int) -> core.Subsample:
    """At most `size` rows. The smallest classes go, rather than leave each class too few."""
    largest = np.argsort(-np.bincount(rows.labels), kind="stable")[: size // FEWEST_A_CLASS]
    picks = np.flatnonzero(np.isin(rows.labels, largest, kind="table"))
    found = core.subsample(rows := rows[picks], class_limit(np.bincount(rows.labels), size))
    found.rows = picks[found.rows]
    return found


def trial_rows(
    batches: Iterable[Samples], limit: int, whole: int, size: int, threads: int
) -> Samples:
    """Up to `limit` rows of each class if that is no more than `whole` rows, and else `size`."""
    rows = subsample(batches, threads, limit)
    if len(rows) <= whole and np.bincount(rows.labels).max() < limit:
        return rows
    found = core.subsample(rows, limit) if len(rows) <= whole else draw_for_trial(rows, size)
    return replace(rows[found.rows], weights=found.shares)


def _ends(rows: Samples) -> np.ndarray:
    return np.arange(len(rows.classes) + 1)
