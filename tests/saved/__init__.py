"""Small pickled models, which every later release must open. `python -m tests.saved` adds a set."""

import numpy as np


def answers(model, X):
    """What the model says about X, by name. For LWDR, that includes what its stored rows give."""
    found = {"transform": model.transform(X), "predict": model.predict(X)}
    if hasattr(model, "view_contributions"):
        gappy = X.copy()
        gappy[:, :4] = np.nan
        found["scores"] = model.decision_function(X)
        found["missing view"] = model.transform(gappy)
    if hasattr(model, "partial_fit"):
        found["continued"] = model.partial_fit(X, model.classes_[np.arange(len(X)) % 3]).transform(
            X
        )
    return found
