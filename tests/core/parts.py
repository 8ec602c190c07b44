"""The building blocks of the compiled variant that is in use."""

from viewfold._runtime.native import core

parts = core.parts


def typed(name, array):
    """The version of a building block for this array's precision."""
    return getattr(parts, f"{name}_{array.dtype}")
