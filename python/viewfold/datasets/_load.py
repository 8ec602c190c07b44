"""Load a MAT-file as a data set."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from sklearn.utils import Bunch

from viewfold._data.stack import join_views
from viewfold.datasets import _doubts, _layout, _masks
from viewfold.datasets._read import describe, read_variables
from viewfold.datasets._variables import LayoutError, Variables, root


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
        The labels: a vector, strings, a one-hot matrix, or a cell or matrix that repeats them for
        each view. None loads no labels.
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
    free = {name: v for name, v in variables.items() if name not in (target, root(mask))}
    labelled = _layout.label_counts(variables, target)
    chosen = _layout.find_views(free, labelled) if names is None else names
    views = _layout.named_views(variables, [chosen] if isinstance(chosen, str) else chosen, target)
    if samples == "auto":
        _layout.check_no_triplets(views, labelled)
    sizes = _layout.sample_counts(views, samples)
    if target == "auto":
        target = _layout.find_labels(free, views, sizes)
    labels = None if target is None else _layout.named_labels(variables, target, sizes)
    views = _layout.samples_in_rows(views, sizes if labels is None else {len(labels)}, samples)
    used = set(map(root, [*views, target]))
    unused = {name: value for name, value in free.items() if name not in used}
    masks = _masks.find_masks(unused, views)
    if names is None:  # Before the mask, which fits or not depending on the views.
        others = {name: value for name, value in unused.items() if name not in map(root, masks)}
        _doubts.check_views(free, others, views, labels)
    if mask == "auto":
        _masks.check_no_mask(masks, views)
    rows = {} if mask is None or mask == "auto" else _masks.present_rows(variables, views, mask)
    data, columns = join_views(views, rows)
    return Bunch(data=data, views=columns, target=labels)
