"""The state of a fitted LWDR, which sends each row to the model for the views that it has."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from viewfold._input import Table
from viewfold._lwdr.fitting import fit_summary
from viewfold._lwdr.model import Model
from viewfold._lwdr.settings import Settings
from viewfold._lwdr.summary import Summary, batch_size
from viewfold._samples import Rows, Samples, read_samples
from viewfold._scaling import inverse_lengths
from viewfold._views import Views

_CACHED_PATTERNS = 64

Answer = Callable[[Model, Rows], np.ndarray]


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
        """The rows so far, ready for another fit. "auto" chooses anew unless they have one form."""
        if settings.scaling == "auto" and self.summary.has_one_form:
            settings = replace(settings, scaling=self.settings.scaling)
        return self.summary.for_settings(settings), settings

    def answer(self, table: Table, threads: int, answer: Answer) -> np.ndarray:
        """Call answer(model, rows) for the rows of each model, and keep the order of the table."""
        n_rows = table.shape[0]
        step = batch_size(table, 0) or 1
        results = []
        for first in range(0, n_rows, step):
            block = table if step >= n_rows else table[first : first + step]
            samples = read_samples(block, self.views, threads, allow_missing=True, first_row=first)
            results.append(self._answer_samples(samples, threads, answer))
        result = results[0] if len(results) == 1 else np.concatenate(results)
        if not np.isfinite(result).all():
            raise ValueError(
                "X is so much larger than the training data that its features overflow."
            )
        return result

    def _answer_samples(self, samples: Samples, threads: int, answer: Answer) -> np.ndarray:
        if samples.missing is None:
            return answer(self.model, self._rows(samples, self.model))
        patterns, codes = np.unique(~samples.missing, axis=0, return_inverse=True)
        order = codes.ravel().argsort(kind="stable")
        results = []
        for present, picks in zip(
            patterns, np.split(order, np.bincount(codes.ravel()).cumsum()), strict=False
        ):
            model = self._model_for(present, threads)
            results.append(answer(model, self._rows(samples, model, picks)))
        return np.concatenate(results)[order.argsort()]

    def _rows(self, samples: Samples, model: Model, picks: np.ndarray | None = None) -> Rows:
        chosen, bounds = slice(None) if picks is None else picks, self.views.bounds
        gain = lift = None if samples.missing is None else 1.0 - samples.missing[chosen]
        if model.projection.unit_length:
            gain = inverse_lengths(samples.squared_lengths[chosen], bounds) * (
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
        if not len(summary.sample):
            names = [name for name, has in zip(self.views.names, present, strict=True) if has]
            raise ValueError(
                f"A row of X has only the views {names}, which no stored training sample has."
            )
        model = fit_summary(summary, self.views, settings, threads, None).model
        if len(self.pattern_models) >= _CACHED_PATTERNS:
            self.pattern_models.clear()
        self.pattern_models[present.tobytes()] = model
        return model
