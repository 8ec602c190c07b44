"""Replaces the many rows of a class by d + 1 that give the same fit."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from viewfold._lwdr.labelled import Labelled, run_bounds, sorting_order
from viewfold._native import core
from viewfold._scaling import Form


def reduced(rows: Labelled, form: Form, threads: int, dtype: type = np.float64) -> Labelled:
    """Reduce each group of rows for which that pays, with products in `dtype`.

    A group has one class and the same missing views. Returns `rows` itself if none pays, and
    otherwise rows in memory of their own. A reduced row is fixed in its `form`.
    """
    width = int(rows.bounds[-1])
    if len(rows) <= width + 1:
        return rows
    grouped, groups = _grouped(rows)
    sizes = groups[1:] - groups[:-1]
    pays = _pays(grouped, groups, sizes)
    if not pays.any():
        return rows
    chosen = pays.repeat(sizes)
    many = grouped if pays.all() else grouped[np.flatnonzero(chosen)]
    groups = np.concatenate([[0], sizes[pays].cumsum()])

    # float32 squares hold only the middle of float32's own range.
    largest = (
        np.fmax.reduce(many.squared_lengths.T.copy(), axis=1) if dtype is np.float32 else np.ones(1)
    )
    if ((largest > 1e30) | ((largest > 0) & (largest < 1e-16))).any():
        dtype = np.float64
    source, roots = (many.as_type(np.float64) if dtype is np.float64 else many).weighted(form)
    values = core.reduce_groups(source, groups, roots, threads)
    if values is None:
        raise ValueError("The sums of squares of X overflow. Rescale X or sample_weight.")

    heads = many[groups[:-1].repeat(width + 1)]
    weights = np.zeros(len(values))
    weights[:: width + 1] = np.add.reduceat(many.weights, groups[:-1])
    lengths = heads.squared_lengths * 0 + 1
    few = replace(heads, values=values, picks=None, squared_lengths=lengths, weights=weights)
    return few if pays.all() else Labelled.joined([few, grouped[np.flatnonzero(~chosen)]], threads)


def _grouped(rows: Labelled) -> tuple[Labelled, np.ndarray]:
    if (present := rows.present) is None:
        return rows, run_bounds(rows.labels)
    codes = rows.labels
    for byte in np.packbits(present, axis=1).T:
        codes = np.unique(codes * 256 + byte, return_inverse=True)[1]
    order = sorting_order(codes)
    return rows[order], run_bounds(codes[order])


def _pays(rows: Labelled, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether each group is cheaper to solve, or much smaller to keep, once reduced."""
    width, n_classes = int(rows.bounds[-1]), int(rows.labels[-1]) + 1
    entries = sizes * float(width)
    if sparse.issparse(rows.values):
        stored = np.diff(rows.values.indptr)
        entries = 2.0 * np.add.reduceat(
            stored if rows.picks is None else stored[rows.picks], groups[:-1]
        )
    # In multiply-adds: a reduction costs about d³, and a dozen iterations read each entry twice.
    saved = entries - (width + 1.0) * width
    faster = saved * (24 * n_classes + 100) > float(width) ** 3
    has_scatter = np.minimum.reduceat(rows.weights, groups[:-1]) == 0
    return (sizes > width + 1) & (
        has_scatter | (faster & (sizes > 1.5 * width)) | (saved > 3.0 * width**2)
    )
