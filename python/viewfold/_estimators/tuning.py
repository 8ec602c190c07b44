"""LWDRCV's search: it scores the candidates, and says which of them to fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from viewfold._classify.kernel_view import takes_roots
from viewfold._classify.plan import choose_plan, open_scalings
from viewfold._classify.routes import most_landmarks
from viewfold._classify.search import is_far_behind, left_out_rows, left_out_scores
from viewfold._classify.settings import Settings
from viewfold._data.samples import Samples
from viewfold._data.views import Views
from viewfold._estimators.folds import Folds, fold_results
from viewfold._estimators.grid import SELECT, Params, gaussian_start, gaussian_steps, is_auto
from viewfold._runtime.progress import Progress


@dataclass
class Family:
    """Candidates that are ranked together. The first that has this scaling is the usual choice."""

    grid: list[Params]
    measured: np.ndarray  # for each candidate, its left-out rows or the scores of its folds
    scaling: Any


@dataclass
class Tuning:
    search: Any  # the LWDRCV
    views: Views
    rows: Samples  # a bounded subsample
    folds: Folds | None  # or else rows are left out one at a time
    progress: Progress

    def settings(self, params: Params) -> Settings:
        return candidate(self.search, self.views, params)

    def usual_scaling(self, params: Params, scalings: Any) -> Any:
        """What "auto" would take, as the parameter's value, if the `scalings` allow it."""
        auto = replace(self.settings(params), scaling="auto", selection=None)
        scaling = choose_plan(open_scalings(auto), [self.rows], auto, 0).scaling
        if not all(name in list(scalings) for name in scaling.names):
            return scalings[0]
        is_mixed = isinstance(scaling.name, tuple)
        return dict(zip(self.views.names, scaling.names, strict=True)) if is_mixed else scaling.name

    def family(self, grid: list[Params], scaling: Any) -> Family:
        candidates = list(map(self.settings, grid))
        if self.folds:
            return Family(grid, self.folds.scores(grid, candidates, self.progress), scaling)
        return Family(grid, left_out_rows(self.rows, candidates, self.progress), scaling)

    def gaussian_family(self, choices: dict[str, Any], n_rows: int) -> Family:
        """Found one parameter at a time, for a fit on `n_rows` rows."""
        has_roots = any(takes_roots(self.rows.having(k)) for k in range(len(self.views)))
        start = gaussian_start(choices, self.search, len(self.views), has_roots)
        if is_auto(self.search.n_landmarks):  # as near to the exact fit that is scored as can be
            most = most_landmarks(n_rows, len(self.rows.classes), self.settings(start))
            start["n_landmarks"] = most // len(self.views) + 1
        start["scaling"] = self.usual_scaling(start, choices["scaling"])
        found = self.family([start], start["scaling"])
        widest = self.views.widths.max()
        for step in gaussian_steps(
            self.search, choices, widest, lambda: found.grid[self.best(found)]
        ):
            if new := [each for each in step if each not in found.grid]:
                found.grid += new
                found.measured = np.concatenate([found.measured, self.family(new, None).measured])
        return found

    def scores(self, family: Family) -> dict[str, np.ndarray]:
        if self.folds:
            return fold_results(family.measured)
        usual = np.array([each["scaling"] == family.scaling for each in family.grid])
        return left_out_scores(family.measured, self.rows, usual)

    def best(self, family: Family) -> int:
        return int(np.nan_to_num(self.scores(family)["mean_test_score"], nan=-np.inf).argmax())

    def outcome(self, families: list[Family]) -> tuple[dict[str, Any], list[int]]:
        """The table of all candidates, and the places in it of those to fit, the best first.

        The winners of the families are averaged, but for one that is far behind.
        """
        grid = [each for family in families for each in family.grid]
        parts = list(map(self.scores, families))
        results = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        scores = np.nan_to_num(results["mean_test_score"], nan=-np.inf)
        names = dict.fromkeys(name for each in grid for name in each)
        columns = {f"param_{name}": [each.get(name) for each in grid] for name in names}
        ranks = {"rank_test_score": rankdata(-scores, "min").astype(np.int64)}

        starts = np.cumsum([0, *(len(family.grid) for family in families[:-1])])
        best, *others = sorted(starts + list(map(self.best, families)), key=lambda i: -scores[i])
        measured = np.concatenate([family.measured for family in families])
        partners = [
            place
            for place in others
            if not self.folds
            and np.isfinite(scores[place])
            and not is_far_behind(measured[place], measured[best], self.rows)
        ]
        return {"params": grid} | columns | results | ranks, list(map(int, [best, *partners]))


def candidate(search: Any, views: Views, params: Params) -> Settings:
    return search._read_settings(views, **{"solver": "admm", SELECT: None} | params)
