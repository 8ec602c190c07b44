"""Load a MAT-file as a data set."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from viewfold._data.stack import join_views
from viewfold.datasets import _doubts, _layout
from viewfold.datasets._layout import LayoutError, Variables
from viewfold.datasets._read import describe, read_variables
from viewfold.datasets._variables import as_mask


def load_mat(
    path: str | PathLike[str],
    *,
    views: str | Sequence[str] | None = None,
    target: str | None = "auto",
    mask: str | None = "auto",
    samples: str | Sequence[str] = "auto",
) -> Bunch:
    """Load a multi-view data set from a MATLAB file.

    The layout is worked out from the file. Where it is ambiguous, the error lists the variables
    and the argument that settles it. Arguments name variables as MATLAB does: ``"X"``,
    ``"data.X"`` for the field of a struct, and ``"X{2}"`` for the second item of a cell.

    Parameters
    ----------
    path : str or path-like
        A MAT-file. Version 7.3 needs h5py.
    views : str or list of str, default=None
        The cell that holds the views, or one variable for each view.
    target : str or None, default="auto"
        The labels: a vector, strings, a one-hot matrix, or a cell that repeats them for each
        view. None loads no labels.
    mask : str or None, default="auto"
        The variable that says which views each sample has: a 0/1 matrix, or a cell with a vector
        of flags or sample numbers for each view. Prefix ``~`` if it marks the absent views.
        ``"auto"`` raises if the file seems to hold a mask, and None ignores it.
    samples : {"auto", "rows", "columns"} or list of these, default="auto"
        Where the samples are, in all views or in each.

    Returns
    -------
    Bunch
        data : ndarray or CSR array of shape (n_samples, n_features)
            The views joined as by :func:`viewfold.stack_views`, with absent views missing.
        views : dict of slice
            Each view's name and columns: the ``views=`` argument of any estimator.
        target : ndarray of shape (n_samples,) or None
            The labels as stored, with whole numbers as int64. One-hot labels count from 0.

    Raises
    ------
    ValueError
        If the file is damaged, is not a MAT-file, or has an ambiguous layout.
    """
    path = Path(path).expanduser()
    variables = read_variables(path)
    try:
        return _assemble(variables, views, target, mask, samples)
    except LayoutError as error:
        listing = "".join(f"\n  {name}: {describe(value)}" for name, value in variables.items())
        raise ValueError(f"{error}\n{path} holds{listing or ' no variables.'}") from None


def _assemble(
    variables: Variables,
    names: str | Sequence[str] | None,
    target: str | None,
    mask: str | None,
    samples: str | Sequence[str],
) -> Bunch:
    if names is None:
        views = _layout.find_views(variables, target, mask)
        views.pop(str(target), None)  # The labels may share a cell with the views.
    else:
        views = _layout.named_views(variables, [names] if isinstance(names, str) else names)
    sizes = _layout.sample_counts(views, samples)
    if target == "auto":
        others = {name: v for name, v in variables.items() if name != str(mask).lstrip("~")}
        target = _layout.find_labels(others, views, sizes)
    labels = None if target is None else _layout.named_labels(variables, target, sizes)
    views = _layout.samples_in_rows(views, sizes if labels is None else {len(labels)}, samples)
    used = {str(name).lstrip("~").partition("{")[0] for name in [*views, target, mask]}
    unused = {name: value for name, value in variables.items() if name not in used}
    if mask == "auto":
        _doubts.check_no_mask(unused, views)
    if names is None:
        _doubts.check_views(unused, views, labels)
    rows = {} if mask is None or mask == "auto" else _present_rows(variables, views, mask)
    data, columns = join_views(views, rows)
    return Bunch(data=data, views=columns, target=labels)


def _present_rows(variables: Variables, views: Variables, mask: str) -> dict[str, np.ndarray]:
    """For each view, the samples' rows, with -1 where the mask says that it is absent."""
    name, n_samples = mask.removeprefix("~"), next(iter(views.values())).shape[0]
    present = as_mask(_layout.look_up(variables, name), n_samples, len(views))
    if present is None:
        raise LayoutError(f"{name!r} is not a mask for {n_samples} samples and {len(views)} views.")
    present, opposite = (present, f"~{name}") if name == mask else (~present, name)
    pairs = zip(views.values(), present.T, strict=True)
    if not any((abs(view[np.flatnonzero(flags)]) > 0).sum() for view, flags in pairs):
        raise LayoutError(f"mask={mask!r} keeps only blank rows. Pass mask={opposite!r}.")
    if not present.any(axis=1).all():
        raise LayoutError(
            f"mask={mask!r} leaves sample {present.any(axis=1).argmin()} (from 0) with no view. "
            f"If the mask means the opposite, pass mask={opposite!r}."
        )
    rows = np.where(present.T, np.arange(n_samples), -1)
    return dict(zip(views, rows, strict=True))
