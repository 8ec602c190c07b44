"""Training rows that lack a view: it is guessed from their other views, by ridge regression.

A guess is shorter than a real view. The solver is told the rest as `unknown`, so that it does not
take those rows for a failure of the view. The two spaces give the same problem.
"""

from dataclasses import dataclass, replace

import numpy as np

from viewfold._classify.settings import Settings
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._runtime.memory import Need, require_memory
from viewfold._runtime.native import core

# The ridge of a guess, from views that each have a mean squared length of one, and a constant.
_RIDGE = 1.0
_ROUNDING = 1e-7  # of a Gram matrix in float32, as a share of its trace


@dataclass(frozen=True)
class GuessedGrams:
    """What a solution on completed Gram matrices needs, to become a model for new rows."""

    unknown: np.ndarray  # (n_rows, n_views)
    means: np.ndarray  # (n_views, n_rows): of each matrix's columns, before it was centred again
    mixtures: dict[int, np.ndarray]  # by view: of the rows that have it, for each that lacks it


@dataclass(frozen=True)
class GuessedRows:
    """Scaled and completed rows."""

    rows: Samples
    stored: Samples  # those of the summary's subsample
    means: np.ndarray  # of the columns, before they were centred again


def trust_in_views(rows: Samples, unit: float) -> np.ndarray:
    """The share of what is unknown that each view is credited with.

    A view that about one sample a class has cannot describe the classes, whatever it would hold.
    """
    counts = unit * np.einsum("i,ik->k", rows.weights, rows.present)
    n_classes = np.count_nonzero(rows.class_totals)
    return 1 - n_classes / np.maximum(counts, n_classes)


def guess_grams(
    grams: np.ndarray,
    present: np.ndarray,
    weights: np.ndarray,
    trust: np.ndarray,
    settings: Settings,
) -> GuessedGrams:
    """Complete each view's Gram matrix in place."""
    roots, centred, threads = np.sqrt(weights), settings.fit_intercept, settings.threads
    sizes = _sizes(np.einsum("kii->k", grams, dtype=float), present, weights)
    gains = np.divide(1, sizes, np.zeros_like(sizes), where=sizes > 0)
    pooled = np.einsum("k,kij->ij", gains, grams) + np.outer(roots, roots)
    guesses = GuessedGrams(np.zeros(present.shape), np.zeros(present.T.shape), {})
    for view in np.flatnonzero((sizes > 0) & ~present.all(axis=0)).tolist():
        gram, have, lack = grams[view], *(np.flatnonzero(present[:, view] == x) for x in (1, 0))
        own = gram[have][:, have].astype(float, copy=False)
        others = pooled[have][:, have] - gains[view] * own
        mixture = guesses.mixtures[view] = _ridge(others, pooled[have][:, lack], threads)
        across = core.project(own, None, mixture, threads)
        gram[np.ix_(have, lack)], gram[np.ix_(lack, have)] = across, across.T
        gram[np.ix_(lack, lack)] = core.back_project(mixture, None, across, threads)
        rest = trust[view] * max(sizes[view] - gram[lack, lack].sum() / weights[lack].sum(), 0)
        guesses.unknown[lack, view] = rest
        if centred:
            guesses.means[view] = np.einsum("ij,j->i", gram, roots / weights.sum())
        gram[lack, lack] += rest
        if centred:
            along = guesses.means[view] + guesses.unknown[:, view] * roots / weights.sum()
            along -= (along * roots).sum() / weights.sum() / 2 * roots
            gram -= np.outer(along, roots) + np.outer(roots, along)
    return guesses


def guess_rows(
    rows: Samples, stored: Samples | None, scaling: Scaling, trust: np.ndarray, settings: Settings
) -> GuessedRows:
    """Complete the rows of a problem and, if they are a reduction, the `stored` ones as well."""
    parts, n = [rows, replace(stored, weights=None)] if stored else [rows], len(rows)
    present = np.concatenate([part.present for part in parts])
    require_memory(
        Need(
            32 * len(present) * settings.views.width,
            f"Guessing the missing views of {n:,} rows of {settings.views.width:,} features",
            "Reduce the features first, or use fewer samples.",
        )
    )
    scaled = [core.densify(part, scaling, settings.threads) for part in parts]
    values, factors = np.concatenate(scaled, dtype=float), rows.class_factors[rows.labels]
    weights = np.concatenate([rows.weights * factors, np.ones(len(present) - n)])
    unknown, means = _guess_columns(values, present, weights, n, settings)
    unknown *= trust
    # The core multiplies the rows by their weights itself.
    values[:n] /= np.sqrt(factors * np.where(rows.weights, rows.weights, 1))[:, None]
    rest = slice(n if stored else 0, None)
    return GuessedRows(
        replace(rows, values=values[:n], picks=None, present=None, unknown=unknown[:n]),
        Samples(values[rest], rows.bounds, unknown=unknown[rest]),
        means,
    )


def _guess_columns(
    rows: np.ndarray, present: np.ndarray, weights: np.ndarray, n_training: int, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Complete the weighted `rows` in place, from the first ones. Gives `unknown` and means."""
    bounds, widths, threads = settings.views.bounds, settings.views.widths, settings.threads
    roots, training = np.sqrt(weights), np.arange(len(rows)) < n_training
    given = np.column_stack([rows, roots])
    gram = core.back_project(given[:n_training], None, given[:n_training], threads)
    squares = np.add.reduceat(gram.diagonal()[:-1], bounds[:-1])
    sizes = _sizes(squares, present[:n_training], weights[:n_training])
    gains = np.divide(1, np.sqrt(sizes), np.zeros_like(sizes), where=sizes > 0)
    unknown = np.zeros(present.shape)
    for view in np.flatnonzero((sizes > 0) & ~present.all(axis=0)).tolist():
        span, lack = slice(*bounds[view : view + 2]), ~present[:, view]
        lacking = given[lack & training]
        having = gram - core.back_project(lacking, None, lacking, threads)
        scale = np.append(gains.repeat(widths), 1)[:, None]
        scale[span] = 0
        slopes = scale * _ridge(scale * having * scale.T, scale * having[:, span], threads)
        rows[lack, span] = core.project(given[lack], None, slopes, threads)
        length = np.square(rows[lack & training, span]).sum() / weights[lack & training].sum()
        unknown[lack, view] = max(sizes[view] - length, 0)
    shares = settings.fit_intercept * training * roots / weights[:n_training].sum()
    means = core.back_project(rows, None, shares[:, None], threads)[:, 0]
    rows -= np.outer(roots, means)
    return unknown, means


def _sizes(squares: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each view's mean squared length, in the rows that have it."""
    totals = np.einsum("i,ik->k", weights, present)
    return np.divide(squares, totals, np.zeros_like(totals), where=totals > 0)


def _ridge(gram: np.ndarray, targets: np.ndarray, threads: int) -> np.ndarray:
    # Under huge weights, or in float32, the rounding of the matrix outgrows a fixed ridge.
    gram.flat[:: len(gram) + 1] += _RIDGE + _ROUNDING * gram.trace()
    return core.solve_positive(gram, targets, threads).solution
