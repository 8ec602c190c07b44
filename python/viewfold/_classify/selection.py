"""Fits that first weigh single columns: softly, or down to a signature.

Whatever judges such a fit must use rows that the weighing did not see, and so works by folds.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from viewfold._classify.batches import Batches
from viewfold._classify.class_weights import class_factors
from viewfold._classify.fit import Fit, fit_table
from viewfold._classify.model import Model, Tempering
from viewfold._classify.routes import require_room
from viewfold._classify.settings import Settings
from viewfold._classify.signature import thinned
from viewfold._classify.subsample import fold_numbers, trial_rows
from viewfold._data.samples import Samples, check_values, core_values
from viewfold._data.scaling import RECIPES, Scaling, shortest_name
from viewfold._runtime.memory import Need, require_memory
from viewfold._runtime.native import core
from viewfold._runtime.progress import Progress

N_FOLDS = 5
# Columns are weighed, and rows are left out in closed form, on at most this many rows.
_MOST_ROWS = 2000
# The columns that are weighed: those that are most correlated with the classes.
_POOL = 4096
# A heavy ridge, as a share of the trace, keeps the choice steady among columns that are alike.
_RIDGE = 0.4
_SOFT_ROUNDS = 4
# Chosen columns fit the training rows better than they will fit others, so beta counts this often.
_PENALTY_GAIN = 30
# The least share of its evidence that a rule keeps, and what all of it costs in log likelihood.
_LEAST_SHARE, _DOUBT = 0.01, 0.5


class Reweighing(NamedTuple):
    """See cpp/lwdr/reweigh.h."""

    groups: np.ndarray
    quotas: np.ndarray
    least_rounds: int
    pool: int = _POOL
    ridge: float = _RIDGE


class Choice(NamedTuple):
    """A selection as it was made on some rows."""

    settings: Settings  # for the fit that follows
    kept: np.ndarray | None  # a mask over the columns, view by view, or None if all are used

    def rows(self, rows: Samples) -> Samples:
        """Checked rows, with only the kept columns."""
        if self.kept is None:
            return rows
        views, threads = replace(self.settings.views, order=None), self.settings.threads
        values = thinned(rows.values, views, np.flatnonzero(self.kept), threads)
        values = values if rows.picks is None else values[rows.picks]
        found = check_values(core_values(values, views, threads), views, threads)
        known = {"present": found.present, "squared_lengths": found.squared_lengths}
        return replace(rows, values=found.values, picks=None, **known)


def bounded_rows(given: Samples, settings: Settings) -> Samples:
    """Checked rows, sorted by class, of the classes that have weight."""
    rows = trial_rows(
        Batches(given, settings), _MOST_ROWS, _MOST_ROWS, _MOST_ROWS, settings.threads
    )
    factors = class_factors(settings, rows.classes, rows.class_totals, len(rows))[1]
    return replace(rows, class_factors=factors)[np.flatnonzero(factors[rows.labels])]


def fit_selecting(given: Samples, settings: Settings, progress: Progress = None) -> Fit:
    """`fit_table`, after any selection that the settings ask for."""
    if settings.selection is None:
        return fit_table(given, settings, progress)
    require_room(given, settings)
    rows, views, threads = bounded_rows(given, settings), settings.views, settings.threads
    choice, support = choose(rows, settings), None
    if choice.kept is not None:
        support = np.flatnonzero(views.in_user_order(choice.kept))
        given = replace(given, values=thinned(given.values, views, support, threads))
    fit = fit_table(given, choice.settings, progress)

    patterns = np.eye(len(views), dtype=bool)[: len(views) * (len(views) > 1)]
    patterns, chosen = np.vstack([np.ones(len(views), bool), patterns]), []
    scores = np.full((len(patterns), len(rows), len(rows.classes)), np.nan)
    for held, fold in fold_choices(rows, settings):
        scores[:, held] = _held_out_scores(fold.rows(rows), held, patterns, fold.settings)
        chosen.append(np.ones(views.width) if fold.kept is None else fold.kept)
    frequency = views.in_user_order(np.mean(chosen, axis=0) if chosen else np.zeros(views.width))
    model = replace(fit.model, support=support, frequency=None if support is None else frequency)
    shares = np.array([_likeliest_share(each, rows, settings) for each in scores])
    return fit._replace(model=model.tempered(Tempering(shares, _log_priors(given, settings))))


def require_no_selection(settings: Settings, earlier: Model | None = None) -> None:
    if settings.selection is not None or (earlier and earlier.tempering):
        raise ValueError(
            "n_features_to_select works only in fit, which sees all rows. Choose the features "
            "with fit on a subsample, and pass those columns to a new LWDR."
        )


def choose(rows: Samples, settings: Settings) -> Choice:
    """On `bounded_rows`, or some of them."""
    views, asked = settings.views, settings.selection
    groups = views.bounds if isinstance(asked, tuple) else views.bounds[[0, -1]]
    counts = np.minimum(views.width if asked == "soft" else asked, np.diff(groups))
    is_whole = counts == np.diff(groups)  # such a group only competes with the others
    quotas = np.where(is_whole, counts.clip(max=_POOL), counts)
    require_memory(
        Need(
            12 * len(rows) * np.maximum(2 * quotas, _POOL).clip(max=np.diff(groups)).sum(),
            f"Choosing {quotas.sum():,} features on {len(rows):,} samples",
            "Lower n_features_to_select.",
        )
    )
    plan = Reweighing(groups, quotas, _SOFT_ROUNDS if asked == "soft" else 0)
    shares = core.reweigh_columns(
        rows, _unit_variance(rows, settings.threads), plan, settings.threads
    )
    kept = (shares > 0) | is_whole.repeat(np.diff(groups))
    n_kept = np.add.reduceat(kept, views.bounds[:-1], dtype=int)
    names = map(_scaling_for, settings.scalings, n_kept, strict=True)
    following = replace(settings, selection=None, scaling=shortest_name(tuple(names)))
    if asked == "soft":
        return Choice(replace(following, emphasis=np.sqrt(shares)), None)
    following = replace(following, beta=_PENALTY_GAIN * settings.beta)
    return Choice(following, None if kept.all() else kept)


def _scaling_for(name: str | None, n_kept: int) -> str | None:
    """A view that is left with too few columns for its scaling is treated as a narrow one is."""
    return name and ("standard" if name == "auto" or n_kept < RECIPES[name][2] else name)


def fold_choices(rows: Samples, settings: Settings) -> Iterator[tuple[np.ndarray, Choice]]:
    """For each fold, a mask of its rows, and the choice that is made without them."""
    folds = fold_numbers(rows.labels, N_FOLDS)
    for fold in np.unique(folds):
        others = rows[np.flatnonzero(folds != fold)]
        if np.count_nonzero(others.class_totals) > 1:
            yield folds == fold, choose(others, settings)


def _unit_variance(rows: Samples, threads: int) -> Scaling:
    plain = Scaling.named(None, rows.bounds)
    moments = core.column_moments(rows, plain, threads)
    centred = plain.fitted(moments, rows)
    varies = np.asarray(centred.scale) != 0
    return replace(centred, scale=varies / np.sqrt(np.where(varies, moments.variance, 1)))


def _held_out_scores(
    rows: Samples, held: np.ndarray, patterns: np.ndarray, settings: Settings
) -> np.ndarray:
    """Log probabilities from a fit on the other rows, with the views of each pattern.

    A row of an unseen class, or with none of those views, gets NaN.
    """
    settings = replace(settings, views=replace(settings.views, order=None))
    seen, new = rows[np.flatnonzero(~held)], replace(rows[np.flatnonzero(held)], weights=None)
    given = Samples(seen.values[seen.picks], seen.bounds, labels=seen.labels, weights=seen.weights)
    model = fit_table(replace(given, classes=rows.classes), settings).model
    scores = np.full((len(patterns), len(new), len(rows.classes)), np.nan)
    for found, pattern in zip(scores, patterns & model.views_seen, strict=True):
        shown = replace(new, present=new.present & pattern)
        is_known = shown.present.any(axis=1) & (seen.class_totals[new.labels] > 0)
        if len(known := np.flatnonzero(is_known)):
            found[known] = model.log_probabilities(shown[known], settings.threads)
    return scores


def _likeliest_share(scores: np.ndarray, rows: Samples, settings: Settings) -> float:
    """Of the evidence in these held-out scores. Where they have none, it is the least."""
    is_scored, priors = ~np.isnan(scores[:, 0]), _log_priors(rows, settings)
    weights = (rows.weights * rows.class_factors[rows.labels])[is_scored]
    evidence, labels = scores[is_scored] - priors, rows.labels[is_scored, None]

    def loss(share: float) -> float:
        logs = np.take_along_axis(log_softmax(priors + share * evidence, axis=1), labels, axis=1)
        return float(_DOUBT * share - (weights * logs[:, 0]).sum())

    return float(minimize_scalar(loss, bounds=(_LEAST_SHARE, 1)).x)


def _log_priors(rows: Samples, settings: Settings) -> np.ndarray:
    totals = rows.class_totals
    totals = totals * class_factors(settings, rows.classes, totals, len(rows))[1]
    return np.log(totals.clip(min=1e-300)) * (settings.n_neighbors is None)
