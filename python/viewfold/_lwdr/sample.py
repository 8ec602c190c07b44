"""The bounded sample of each class, which prediction and the choice of scaling use."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from viewfold._lwdr.labelled import Labelled, run_bounds

SAMPLES_A_CLASS = 256


def bounded_sample(rows: Labelled, limit: int = SAMPLES_A_CLASS) -> Labelled:
    """Keep the `limit` distinct rows of each class whose hashes are smallest.

    That is a random sample which does not depend on the order or the batches that rows come in.
    Copies of a row become one row with their total weight. Returns `rows` if no class is larger.
    """
    if len(rows) <= limit:
        return rows
    classes = run_bounds(rows.labels)
    if (classes[1:] - classes[:-1]).max() <= limit:
        return rows
    picks, weights = [], []
    for start, end in pairwise(classes.tolist()):
        keys, count = rows.keys[start:end], 2 * limit
        while True:
            bar = np.partition(keys, count)[count] if count < len(keys) else keys.max()
            lowest = start + np.flatnonzero(keys <= bar)
            lowest = lowest[rows.keys[lowest].argsort(kind="stable")]
            copies = run_bounds(rows.keys[lowest])[:-1]
            if len(copies) >= limit or len(lowest) == len(keys):
                break
            count *= 8
        picks.append(lowest[copies[:limit]])
        weights.append(np.add.reduceat(rows.weights[lowest], copies)[:limit])
    return replace(rows[np.concatenate(picks)], weights=np.concatenate(weights))


def joined_sample(
    batches: Iterable[Labelled], threads: int, limit: int = SAMPLES_A_CLASS
) -> Labelled:
    """The bounded sample of all the batches, in memory of its own."""
    kept: list[Labelled] = []
    for rows in batches:
        kept = [
            bounded_sample(Labelled.joined([*kept, bounded_sample(rows, limit)], threads), limit)
        ]
        del rows
    return kept[0].copy(threads) if kept[0].picks is not None else kept[0]


def trial_sample(rows: Labelled, size: int) -> Labelled:
    """At most `size` rows: as many of each class, and fewer classes if that would be under four."""
    if len(rows) <= size:
        return rows
    sizes = np.bincount(rows.labels)
    largest = np.argsort(-sizes, kind="stable")[: size // 4]
    totals = np.minimum(sizes[largest], np.arange(1, size + 1)[:, None]).sum(axis=1)
    rows = rows[np.flatnonzero(np.isin(rows.labels, largest))]
    return bounded_sample(rows, int(totals.searchsorted(size, "right")))
