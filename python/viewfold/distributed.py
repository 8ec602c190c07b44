"""LWDR on Dask arrays and DataFrames. It needs the ``dask`` extra."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from numbers import Integral
from typing import Any

import dask
import dask.array
import numpy as np
from dask.sizeof import sizeof

from viewfold._classify.batches import Batches
from viewfold._classify.fit import Fit, fit_plan, fit_summary, require_classes
from viewfold._classify.landmark_choice import landmark_pool
from viewfold._classify.landmarks import Landmarks
from viewfold._classify.plan import choose_plan, open_scalings, set_up_table
from viewfold._classify.routes import require_room
from viewfold._classify.selection import require_no_selection
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary, forms_for, merge, summarise
from viewfold._data.cells import Cells
from viewfold._data.samples import Samples, read_targets
from viewfold._data.tables import read_new_table
from viewfold._data.views import resolve_views
from viewfold._estimators.lwdr import LWDR
from viewfold._runtime.progress import Progress, progress_bar

__all__ = ["fit"]

# Summaries that one task merges, and so holds in memory at once.
_FAN_IN = 4
# In the names of the steps of DataFrame shuffles and joins.
_UNORDERED = re.compile(r"^(\w+shuffle|shuffle-(partition|transfer|barrier)|\w+join(p2p)?)-")


def fit(estimator: LWDR, X: Any, y: Any, sample_weight: Any = None) -> LWDR:
    """Fit an :class:`~viewfold.LWDR` in one pass over a Dask collection.

    Each block is reduced where it lies, the reductions are merged in a tree, and the small problem
    that is left is solved in this process. The result is that of ``estimator.fit`` on all rows.
    A kernel takes one more pass first, to draw its landmarks.

    Parameters
    ----------
    estimator : LWDR
        It is fitted in place. Each task runs on one thread unless ``n_threads`` is set,
        since Dask runs several at once.
    X : Dask array or DataFrame of shape (n_samples, n_features)
    y : column name, Dask array, Dask Series or array-like of shape (n_samples,)
        A column of the DataFrame ``X`` is then no feature. After a merge or a shuffle, that is the
        way to keep the labels with their rows. If Dask does not know the sizes of the blocks, they
        must be those of ``X``.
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
    given = {"y": y, "sample_weight": sample_weight}
    columns, named = None, {}
    if not isinstance(X, dask.array.Array):
        named = {name: x for name, x in given.items() if _names_a_column(x, X, name)}
        columns = np.array(X.columns.drop(list(named.values())), object)
    if columns is None and np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes() first.")
    shape: Any = X.shape if columns is None else (np.nan, len(columns))
    settings = estimator._read_settings(resolve_views(estimator.views, shape, columns))
    require_no_selection(settings)

    whole_rows = X if columns is not None else X.rechunk({1: -1})
    blocks = list(np.ravel(whole_rows.to_delayed(optimize_graph=False)))
    labels, weights = (
        [block[named[name]] for block in blocks]
        if name in named
        else _matching_blocks(values, X, blocks, name)
        for name, values in given.items()
    )
    if named:
        blocks = [block.drop(columns=list(named.values())) for block in blocks]
    own = replace(settings, threads=settings.threads or 1)

    def in_one_pass(read: Callable[[Batches], Summary], join: Callable[..., Summary]) -> Summary:
        return _in_one_pass(zip(blocks, labels, weights, strict=True), own, read, join)

    with progress_bar(estimator.verbose, "LWDR", "gap") as progress:
        estimator._store(_fit_passes(in_one_pass, own, settings, progress))
    return estimator


def _fit_passes(in_one_pass: Any, own: Settings, settings: Settings, progress: Progress) -> Fit:
    """The tasks work with their `own` settings, which differ in their threads."""
    scalings, landmarks = open_scalings(settings), None
    if settings.kernels:
        pool = in_one_pass(partial(_pool_of_block, own), partial(_pool_of_pools, own))
        require_classes(pool.rows, settings)
        plan = choose_plan(scalings, [pool.rows], settings, pool.n_rows)
        landmarks = plan.landmarks
    if landmarks is None:
        job: Any = {"forms": forms_for(scalings), "settings": own}
        summary = in_one_pass(partial(summarise, **job), partial(merge, **job))
        require_classes(summary.rows, settings)
        return fit_summary(summary, scalings, settings, progress)

    theirs = replace(landmarks, settings=own)
    job = {"forms": [theirs.linear_scaling.unit_rows], "settings": theirs.linear_settings}
    table = in_one_pass(partial(_table_of_block, theirs), partial(merge, **job))
    model, solution, _ = fit_plan(
        plan, lambda dtype: (pool, set_up_table(table, landmarks, dtype)), settings, progress
    )
    # The pool is not all rows, so what would be made from them later is made now.
    needed = landmarks.view_features(table) if model.views_seen.sum() > 1 else None
    return Fit(replace(model, summary=None, view_features=needed), solution, pool)


def _in_one_pass(blocks: Iterable[tuple], settings: Settings, read: Any, join: Any) -> Summary:
    """`read` each block of X, y and weights where it lies, and `join` the results in a tree."""
    job = dask.delayed((settings, read, join), traverse=False)
    parts = [dask.delayed(_read_block)(job, i, *block) for i, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [
            dask.delayed(_join)(job, *parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)
        ]
    if (summary := parts[0].compute()) is None:
        raise ValueError("X has no rows.")
    return summary


def _names_a_column(given: Any, X: Any, name: str) -> bool:
    """A number is a column's name as y, and one weight for all rows as sample_weight."""
    if not (isinstance(given, str) or (name == "y" and isinstance(given, Integral))):
        return False
    if given not in X.columns:
        raise ValueError(f"{name}={given!r} is not among the columns of X: {list(X.columns[:10])}.")
    return True


def _matching_blocks(values: Any, X: Any, own: list[Any], name: str) -> list[Any]:
    """One delayed block of `values` for each of X's `own` blocks of rows."""
    if values is None:
        return [None] * len(own)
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
    if len(blocks) != len(own):
        raise ValueError(
            f"X has {len(own)} blocks of rows, but {name} has {len(blocks)}. Divide them alike."
        )
    if _shuffles(blocks[0]) != _shuffles(own[0]):
        raise ValueError(
            f"X and {name} do not come from one run of a merge or shuffle, which leaves rows in "
            "another order each time. Pass the whole DataFrame as X, and the name of its column "
            f"as {name}."
        )
    return blocks


def _shuffles(block: Any) -> set[str]:
    """The steps before a block that may order its rows as they happen to arrive."""
    steps = {key[0] if isinstance(key, tuple) else key for key in block.dask}
    return {step for step in steps if _UNORDERED.search(step)}


@sizeof.register(Summary)
@sizeof.register(Samples)
@sizeof.register(Cells)
def _size(record: Any) -> int:
    """By which Dask places summaries, and spills them to disk."""
    return sum(sizeof(getattr(record, field.name)) for field in fields(record))


def _read_block(job: tuple, number: int, X: Any, y: Any, sample_weight: Any) -> Summary | None:
    settings, read, _ = job
    if not X.shape[0] and not len(y):
        return None
    try:
        table = read_new_table(X, settings.views, "LWDR")
        given = read_targets(table, settings.views, X, y, sample_weight)
        require_room(given, settings)
        return read(Batches(given, settings, is_whole=False))
    except ValueError as error:
        raise ValueError(f"In block {number} of X, counting rows from its start: {error}") from None


def _join(job: tuple, *parts: Summary | None) -> Summary | None:
    found = [part for part in parts if part is not None]
    return job[2](found) if found else None


def _pool_of_block(settings: Settings, batches: Batches) -> Summary:
    """A summary whose rows are only those that landmarks may be drawn from."""
    (rows,) = batches
    pool = landmark_pool([rows], settings).copy(settings.threads)
    return replace(Summary.of(pool), n_rows=len(rows), cells=batches.cells)


def _pool_of_pools(settings: Settings, parts: list[Summary]) -> Summary:
    whole = merge(parts, forms_for(open_scalings(settings)), settings)
    return replace(whole, rows=landmark_pool([whole.rows], settings).copy(settings.threads))


def _table_of_block(landmarks: Landmarks, batches: Batches) -> Summary | None:
    (rows,) = batches
    return landmarks.summary(rows) if len(rows) else None
