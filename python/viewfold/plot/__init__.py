"""Pictures of data and of fitted models. Needs matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. Names of views, features and
classes are shown as given, never read as TeX.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("viewfold.plot needs matplotlib: pip install matplotlib") from error

from viewfold.plot._cohort import markers, view_presence
from viewfold.plot._fits import concepts, convergence, n_clusters, view_importance, view_weights
from viewfold.plot._scatter import clusters, embedding
from viewfold.plot._signatures import signature, signature_length

__all__ = [
    "clusters",
    "concepts",
    "convergence",
    "embedding",
    "markers",
    "n_clusters",
    "signature",
    "signature_length",
    "view_importance",
    "view_presence",
    "view_weights",
]
