"""Scores LWDRCV's candidates on held-out folds, as GridSearchCV would."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from viewfold._classify.fit import require_classes
from viewfold._classify.search import fit_candidates
from viewfold._classify.settings import Settings
from viewfold._data.frames import is_pandas, take_rows
from viewfold._data.params import check_scorer
from viewfold._data.samples import Samples
from viewfold._estimators.lwdr import LWDR
from viewfold._runtime.progress import Progress

_MOST_FOLDS = 5  # as in scikit-learn, and fewer if a class is smaller


class Folds:
    """The splitter and the scorer get X and y as they were given."""

    def __init__(self, search: Any, X: Any, y: Any, given: Samples, groups: Any) -> None:
        labels, cv = given.labels, search.cv
        if groups is not None and cv is None:
            raise ValueError(
                "groups needs a cv that keeps them together, such as StratifiedGroupKFold."
            )
        cv = int(np.clip(np.bincount(labels).min(), 2, _MOST_FOLDS)) if cv is None else cv
        self.given, self.scorer = given, check_scorer(LWDR(), search.scoring)
        self.is_weighted = (given.weights != 1).any() and _takes_weights(self.scorer)
        self.shared = {name: x for name, x in vars(search).items() if name in LWDR().get_params()}
        self.X, self.y = X, y if is_pandas(y) else given.classes[labels]
        splits = check_cv(cv, labels, classifier=True).split(self.X, self.y, groups=groups)
        # They may be masks or lists.
        self.splits = [[np.arange(len(labels))[part] for part in parts] for parts in splits]
        if not self.splits:
            raise ValueError(f"cv={cv!r} gave no splits. A generator can be used only once.")

    def scores(self, grid: list[Any], candidates: list[Settings], progress: Progress) -> np.ndarray:
        """Of shape (n_candidates, n_splits), with NaN for a fit that fails."""
        given, found = self.given, np.full((len(grid), len(self.splits)), np.nan)
        for scores, (train, test) in zip(found.T, self.splits, strict=True):
            labels, weights = given.labels[train], given.weights[train]
            seen = replace(given, values=given.values[train], labels=labels, weights=weights)
            require_classes(seen, candidates[0])
            held_out = take_rows(self.X, test), take_rows(self.y, test)
            weighting = {"sample_weight": given.weights[test]} if self.is_weighted else {}
            for i, fit in enumerate(fit_candidates(seen, candidates)):
                if fit is not None:
                    model = LWDR(**self.shared | {"n_features_to_select": None} | grid[i])
                    model._store(fit)
                    scores[i] = _one_number(self.scorer(model, *held_out, **weighting))
                if progress is not None:
                    progress(scores[i])
        return found


def fold_results(scores: np.ndarray) -> dict[str, np.ndarray]:
    results = {f"split{i}_test_score": column for i, column in enumerate(scores.T)}
    return results | {"mean_test_score": scores.mean(axis=1), "std_test_score": scores.std(axis=1)}


def _takes_weights(scorer: Any) -> bool:
    parameters = signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    if any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        return True
    warnings.warn(
        f"The scorer {scorer!r} takes no sample_weight, so only the fits are weighted.",
        stacklevel=4,
    )
    return False


def _one_number(score: Any) -> float:
    if isinstance(score, Mapping):
        raise ValueError(f"scoring must give one number to choose by, but it gave {list(score)}.")
    return float(score)
