"""What all four estimators share: how a fit is stored, and how it is saved."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viewfold._data.frames import column_labels
from viewfold._data.params import check_threads
from viewfold._data.tables import Table, read_new_table
from viewfold._data.views import Views
from viewfold._saving.state import restored_attributes, saved_state


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _views_: Views
    _signature_: Views | None = None  # the layout of a table of the selected columns alone

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of `__init__` as they are, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _replace_fit(self, views: Views, attributes: dict[str, Any]) -> None:
        """Swap in the attributes of a finished fit in one step, so no fit is ever half there."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        kept |= {"n_features_in_": views.width, "view_names_": list(views.names), "_views_": views}
        if (names := views.feature_names) is not None:
            kept["feature_names_in_"] = names
        self.__dict__ = kept | attributes

    def _views_for(self, X: Any) -> Views:
        """The layout that new rows are read in."""
        if (narrow := self._signature_) is None or (shape := np.shape(X))[1:] == (
            self._views_.width,
        ):
            return self._views_
        are_named = narrow.columns is not None and column_labels(X) is not None
        return narrow if are_named or shape[1:] == (narrow.width,) else self._views_

    def _for_table(self, X: Any, answer: Callable[[Table, int], np.ndarray]) -> np.ndarray:
        """answer(table, threads) for new rows. No rows get the answer's shape, with no rows."""
        if not self.__sklearn_is_fitted__():  # far cheaper than scikit-learn's own check
            check_is_fitted(self)
        table = read_new_table(X, self._views_for(X), type(self).__name__)
        threads = check_threads(self.n_threads)
        if not table.shape[0]:
            return answer(np.zeros((1, table.shape[1])), threads)[:0]
        return answer(table, threads)

    def _attributes_to_save(self) -> dict[str, Any]:
        return self.__dict__

    # A copy stays in memory, so it keeps what a file would leave out.
    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    # These replace scikit-learn's, whose version has no bearing on what the models hold.
    def __getstate__(self) -> dict[str, Any]:
        return saved_state(self._attributes_to_save())

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(restored_attributes(state, type(self).__name__))

    def __sklearn_is_fitted__(self) -> bool:
        return "_views_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
