"""The state of a fitted LWDR, which sends each row to the model for the views that it has."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from viewfold._input import Table
from viewfold._lwdr.fitting import fit_summary
from viewfold._lwdr.model import Model
from viewfold._lwdr.sample import bounded_sample
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary, block_rows
from viewfold._samples import Rows, Samples, core_values, read_samples
from viewfold._scaling import inverse_lengths
from viewfold._views import Views

_CACHED_PATTERNS = 64

# Takes a model, some rows and their features.
Answer = Callable[[Model, Rows, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Fitted:
    views: Views
    settings: Settings
    summary: Summary
    model: Model
    automatic: bool  # whether the scaling in `settings` was chosen by "auto"
    declared: bool  # whether partial_fit was told the classes
    pattern_models: dict[bytes, Model] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pattern_models": {}}

    def resumed(self, settings: Settings) -> tuple[Summary, Settings]:
        """The rows so far, ready for another fit. "auto" chooses anew if their forms allow."""
        if settings.scaling == "auto" and not self.summary.serves(settings):
            settings = replace(settings, scaling=self.settings.scaling)
        return self.summary.for_settings(settings), settings

    def answer(self, table: Table, threads: int, answer: Answer) -> np.ndarray:
        """Call `answer` for the rows of each model, and keep the order of the table."""
        n_rows, step = table.shape[0], block_rows(table, 4 * len(self.summary.classes))
        if step >= n_rows:
            return self._answer_block(table, 0, threads, answer)
        starts = range(0, n_rows, step)
        return np.concatenate(
            [self._answer_block(table[i : i + step], i, threads, answer) for i in starts]
        )

    def _answer_block(
        self, block: Table, first_row: int, threads: int, answer: Answer
    ) -> np.ndarray:
        projection = self.model.projection
        # A bad or missing value spoils its row's features, so sound ones need no pass to check X.
        if not (any(projection.form) or projection.kernel_views):
            rows = Rows(core_values(block, self.views, threads), self.views.bounds)
            if _sound(features := projection.features(rows, threads)):
                return answer(self.model, rows, features)
        samples = read_samples(block, self.views, threads, allow_missing=True, first_row=first_row)

        def answer_with(model: Model, picks: np.ndarray | None) -> np.ndarray:
            rows = self._rows(samples, model, picks)
            if not _sound(features := model.projection.features(rows, threads)):
                raise ValueError(
                    "X is so much larger than the training data that its features overflow."
                )
            return answer(model, rows, features)

        if samples.missing is None:
            return answer_with(self.model, None)
        patterns, codes = np.unique(~samples.missing, axis=0, return_inverse=True)
        order = codes.ravel().argsort(kind="stable")
        groups = np.split(order, np.bincount(codes.ravel()).cumsum()[:-1])
        models = (self._model_for(present, threads) for present in patterns)
        return np.concatenate(list(map(answer_with, models, groups)))[order.argsort()]

    def _rows(self, samples: Samples, model: Model, picks: np.ndarray | None) -> Rows:
        chosen, bounds = slice(None) if picks is None else picks, self.views.bounds
        gain = lift = None if samples.missing is None else 1.0 - samples.missing[chosen]
        if any(form := model.projection.form):
            gain = inverse_lengths(samples.squared_lengths[chosen], form) * (
                1 if lift is None else lift
            )
        return Rows(samples.values, bounds, picks, gain, lift)

    def _model_for(self, present: np.ndarray, threads: int) -> Model:
        """The model that a fit on these views alone would give.

        Zeroing the others would not do: the full model may give these views no weight at all.
        """
        if present.all():
            return self.model
        if (model := self.pattern_models.get(present.tobytes())) is not None:
            return model
        summary, settings = self.resumed(
            replace(self.settings, scaling="auto") if self.automatic else self.settings
        )
        summary = summary.mapped(lambda rows: rows.only_views(present))
        if not summary.is_reduced:
            summary = replace(summary, sample=bounded_sample(summary.any_rows))
        elif not len(summary.sample):
            settings = self.settings
        if not len(summary.any_rows):
            names = [name for name, has in zip(self.views.names, present, strict=True) if has]
            raise ValueError(
                f"A row of X has only the views {names}, which no training sample has."
            )
        model = fit_summary(summary, self.views, settings, threads, None).model
        if len(self.pattern_models) >= _CACHED_PATTERNS:
            self.pattern_models.clear()
        self.pattern_models[present.tobytes()] = model
        return model


def _sound(features: np.ndarray) -> bool:
    """Whether the features are numbers small enough to square."""
    return float(np.abs(features).max()) < 1e100
