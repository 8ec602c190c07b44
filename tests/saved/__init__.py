"""Small pickled models, which every later release must open. `python -m tests.saved` adds a set.

A file holds a model, some new rows and the model's answers for them. Named columns are stored as a
dict, since a pickled DataFrame would tie the file to one version of pandas.
"""

import pickle

import numpy as np
import pandas as pd


def answers(model, X):
    """What the model says about X, by name. For LWDR, that includes what its stored rows give."""
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    found = {"transform": model.transform(X), "predict": model.predict(X)}
    if hasattr(model, "inverse_transform"):
        found["rebuilt"] = model.inverse_transform(found["transform"])
    if hasattr(model, "coef_"):
        found["coefficients"] = model.coef_
        found["scaled coefficients"] = model.named_coefficients().to_numpy()
    if hasattr(model, "view_contributions"):
        gappy = X * np.where(np.arange(X.shape[1]) < 4, np.nan, 1).astype(np.float32)
        found["scores"] = model.decision_function(X)
        found["contributions"] = model.view_contributions(X)
        found["missing view"] = model.transform(gappy)
        found["scores with a missing view"] = model.decision_function(gappy)
    if hasattr(model, "predict_proba"):
        found["probabilities"] = model.predict_proba(X)
    if hasattr(model, "partial_fit") and pickle.loads(pickle.dumps(model))._model_.summary:
        labels = model.classes_[np.arange(len(X)) % 3]
        found["continued"] = model.partial_fit(X, labels).transform(X)
    return found
