"""LWDR on Dask arrays and DataFrames. It needs the ``dask`` extra."""

from typing import Any

import dask
import dask.array
import numpy as np

from viewfold._input import read_new_table, replace_fit
from viewfold._lwdr.classifier import fitted_attributes
from viewfold._lwdr.estimator import LWDR
from viewfold._lwdr.fitting import fit_summary, require_room, summarise
from viewfold._lwdr.settings import Settings, read_settings
from viewfold._lwdr.summary import Summary, read_batches
from viewfold._lwdr.targets import read_targets, require_two_classes
from viewfold._params import check_threads
from viewfold._progress import progress_bar
from viewfold._views import Views, resolve_views

__all__ = ["fit"]

_FAN_IN = 4


def fit(estimator: LWDR, X: Any, y: Any, sample_weight: Any = None) -> LWDR:
    """Fit an :class:`~viewfold.LWDR` in one pass over a Dask collection.

    Each block is reduced where it lies, the reductions are merged in a tree, and the small problem
    that is left is solved in this process. The result is that of ``estimator.fit`` on all rows.

    Parameters
    ----------
    estimator : LWDR
        With the linear kernel. It is fitted in place. Each task runs on one thread unless
        ``n_threads`` is set, since Dask runs several at once.
    X : Dask array or DataFrame of shape (n_samples, n_features)
    y : Dask array, Dask Series or array-like of shape (n_samples,)
        If Dask does not know the sizes of the blocks, they must be those of ``X``.
    sample_weight : like ``y``, default=None

    Returns
    -------
    estimator
    """
    if not isinstance(estimator, LWDR):
        raise TypeError(f"Only LWDR can be fitted across machines; got {type(estimator).__name__}.")
    if not dask.is_dask_collection(X) or X.ndim != 2:
        raise TypeError(
            "X must be a 2-D Dask array or a Dask DataFrame. For others, call estimator.fit."
        )
    columns = np.array(X.columns, dtype=object) if hasattr(X, "columns") else None
    if columns is None and np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    shape: Any = X.shape if columns is None else (np.nan, len(columns))
    views = resolve_views(estimator.views, shape, columns)
    settings, threads = read_settings(vars(estimator), views), check_threads(estimator.n_threads)
    if settings.kernels:
        raise ValueError(
            "A kernel needs every row in one place. Use kernel='linear', on Nystroem features if "
            "you need the kernel."
        )

    blocks = list(
        np.ravel(
            (X if columns is not None else X.rechunk({1: -1})).to_delayed(optimize_graph=False)
        )
    )
    labels = _matching_blocks(y, X, len(blocks), "y")
    weights = (
        [None] * len(blocks)
        if sample_weight is None
        else _matching_blocks(sample_weight, X, len(blocks), "sample_weight")
    )
    job = dask.delayed((views, settings, threads or 1), traverse=False)
    parts = [
        dask.delayed(_summarise_block)(job, i, *block)
        for i, block in enumerate(zip(blocks, labels, weights, strict=True))
    ]
    while len(parts) > 1:
        parts = [
            dask.delayed(_merge)(threads or 1, *parts[i : i + _FAN_IN])
            for i in range(0, len(parts), _FAN_IN)
        ]
    summary = parts[0].compute()
    if summary is None:
        raise ValueError("X has no rows.")

    require_two_classes(summary.classes, summary.class_totals)
    with progress_bar(estimator.verbose, "LWDR", "gap") as progress:
        outcome = fit_summary(summary, views, settings, threads, progress)
    replace_fit(estimator, fitted_attributes(views, outcome))
    return estimator


def _matching_blocks(values: Any, X: Any, count: int, name: str) -> list[Any]:
    """One delayed block of `values` for each block of rows of X."""
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else (np.nan,)
    if not dask.is_dask_collection(values):
        if np.isnan(sizes).any():
            raise TypeError(
                f"Dask does not know the sizes of the blocks of X, so {name} must be a Dask "
                "collection with the same blocks."
            )
        values = np.asarray(values, object if isinstance(values, list | tuple) else None)
        values = dask.array.from_array(
            values if values.ndim else np.full(X.shape[0], values), chunks=-1
        )
    if isinstance(values, dask.array.Array) and not np.isnan([*sizes, values.shape[0]]).any():
        if values.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has {values.shape[0]}.")
        values = values.rechunk({0: sizes})
    blocks = list(np.ravel(values.to_delayed(optimize_graph=False)))
    if len(blocks) != count:
        raise ValueError(
            f"X has {count} blocks of rows, but {name} has {len(blocks)}. Divide them alike."
        )
    return blocks


def _summarise_block(
    job: tuple[Views, Settings, int], number: int, X: Any, y: Any, sample_weight: Any
) -> Summary | None:
    views, settings, threads = job
    if not X.shape[0] and not len(y):
        return None
    try:
        table = read_new_table(X, views, "LWDR")
        targets = read_targets(X, y, sample_weight, table.shape[0])
        require_room(table, views, len(targets.classes), settings)
        return summarise(
            read_batches(table, views, targets, threads), targets.classes, settings, threads
        )
    except ValueError as error:
        raise ValueError(f"In block {number} of X, counting rows from its start: {error}") from None


def _merge(threads: int, *parts: Summary | None) -> Summary | None:
    found = [part for part in parts if part is not None]
    return Summary.merged(found, threads) if found else None
