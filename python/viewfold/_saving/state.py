"""An estimator's attributes to plain data, and back.

The state is a dict of its parameters and public attributes as they are, its format, and its private
attributes in plain form. There, each record is a dict of its fields, with its kind under `KIND`.
So a pickle names no private class, and these are free to move.
"""

from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from scipy import sparse

from viewfold._classify.anchors import LeftOut
from viewfold._classify.kernel_view import KernelView
from viewfold._classify.model import Model, Tempering
from viewfold._classify.predictor import Predictor
from viewfold._classify.settings import Settings
from viewfold._classify.summary import Summary
from viewfold._classify.view_features import ViewFeatures, ViewProjection
from viewfold._cluster.classes import ClassRule
from viewfold._cluster.donors import Donors
from viewfold._cluster.guide import Guide
from viewfold._cluster.index import NeighbourIndex
from viewfold._cluster.inverted_file import InvertedFile
from viewfold._cluster.metric import Metric
from viewfold._cluster.predictor import ConceptPredictor
from viewfold._cluster.readout import Readout
from viewfold._cluster.space import Space
from viewfold._cluster.view_metric import ViewMetric
from viewfold._data.cells import Cells, Repair
from viewfold._data.kernels import Kernel
from viewfold._data.samples import Samples
from viewfold._data.scaling import Scaling
from viewfold._data.views import Views
from viewfold._saving import format1

# Raise this, and add a migration, whenever a kind below or one of its fields changes.
FORMAT = 2
# Each turns the state of that format into the state of the next.
_MIGRATIONS = {1: format1.migrate}

KIND = "__kind__"
_RECORDS: dict[str, type] = {
    "views": Views,
    "samples": Samples,
    "scaling": Scaling,
    "kernel": Kernel,
    "settings": Settings,
    "cells": Cells,
    "repair": Repair,
    "summary": Summary,
    "model": Model,
    "tempering": Tempering,
    "view features": ViewFeatures,
    "view projection": ViewProjection,
    "left out": LeftOut,
    "predictor": Predictor,
    "kernel view": KernelView,
    "space": Space,
    "donors": Donors,
    "metric": Metric,
    "view metric": ViewMetric,
    "guide": Guide,
    "class rule": ClassRule,
    "neighbour index": NeighbourIndex,
    "inverted file": InvertedFile,
    "concept predictor": ConceptPredictor,
    "readout": Readout,
}
_KINDS = {record: kind for kind, record in _RECORDS.items()}


def saved_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """The state to pickle. It shares its arrays with the estimator."""
    private = {name: _plain(value) for name, value in attributes.items() if _is_private(name)}
    return attributes | private | {"_viewfold_format": FORMAT}


def restored_attributes(state: dict[str, Any], estimator_name: str) -> dict[str, Any]:
    """The attributes for a state of this format or an older one."""
    state = dict(state)
    if (found := state.pop("_viewfold_format")) > FORMAT:
        raise ValueError(
            f"This {estimator_name} was saved in format {found}, and this release of viewfold "
            f"reads formats up to {FORMAT}. Upgrade viewfold."
        )
    for older in range(found, FORMAT):
        state = _MIGRATIONS[older](state)
    return state | {name: _restored(value) for name, value in state.items() if _is_private(name)}


def _is_private(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def _plain(value: Any) -> Any:
    if type(value) in _KINDS:
        saved = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return {KIND: _KINDS[type(value)]} | _plain(saved)
    if type(value) is SimpleNamespace:
        return {KIND: "struct"} | vars(value)
    if type(value) is sparse.csr_array:
        parts = (value.data, value.indices, value.indptr)
        return {KIND: "csr", "parts": parts, "shape": value.shape}
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if type(value) is list else value


def _restored(value: Any) -> Any:
    if type(value) is not dict:
        return list(map(_restored, value)) if type(value) is list else value
    items = {key: _restored(item) for key, item in value.items()}
    if (kind := items.pop(KIND, None)) == "csr":
        return sparse.csr_array(items["parts"], items["shape"])
    return items if kind is None else (_RECORDS | {"struct": SimpleNamespace})[kind](**items)
