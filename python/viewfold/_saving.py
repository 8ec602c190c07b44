"""Stamps each pickled estimator with the layout of its state."""

from typing import Any

# Raise this, and migrate the older layouts in __setstate__, whenever stored state changes.
FORMAT = 1


class SavedFormatMixin:
    """Replaces scikit-learn's stamp, whose version has no bearing on what these models hold."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_viewfold_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_viewfold_format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {found}, and this release of "
                f"viewfold reads formats up to {FORMAT}. Upgrade viewfold."
            )
        vars(self).update(state)
