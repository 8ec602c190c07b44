"""Format 1, of viewfold 0.1.0, which pickled private classes by the names that they had then."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from viewfold._cluster.donors import Donors
from viewfold._data.cells import Cells
from viewfold._data.samples import Samples

_MODULES = """
    _views _scaling _lwdr _lwdr.estimator _lwdr.tuned _lwdr.fitted _lwdr.settings _lwdr.summary
    _lwdr.labelled _lwdr.model _lwdr.rule _lwdr.kernel_view _concepts _concepts.lrcf
    _concepts.lrccf _concepts.model _concepts.scaling _concepts.space _concepts.readout _stack
    _importance
"""
_CLASSES = """
    Views Scaling Fitted Settings Kernel Summary Labelled Model Projection Rule KernelView
    ConceptModel ConceptScaling Space Readout
"""


class _Stored:
    """Stands in for each of those classes, and receives its fields."""


def register_modules(*public: Any) -> None:
    """Let pickle find the old names. It looks for them before any code of ours sees the state."""
    module = ModuleType("viewfold._format1")
    vars(module).update(dict.fromkeys(_CLASSES.split(), _Stored))
    vars(module).update({item.__name__: item for item in public})
    sys.modules.update({f"viewfold.{name}": module for name in _MODULES.split()})


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """The same estimator in format 2."""
    if "fit_intercept" in state:  # a fit of LWDR's holds its rows, and may be a checkpoint
        state |= {"keep_rows": "_fitted_" in state, "n_features_to_select": None}
        state["n_landmarks"] = "auto"
    else:
        state["view_weights"] = "auto"
    if "_views_" not in state:
        return state  # it was not fitted
    state["_views_"] = views = _record("views", vars(state["_views_"]))
    if "_fitted_" in state:
        fitted = state.pop("_fitted_")
        return state | {
            "n_gross_cells_": np.zeros(state["n_features_in_"], np.int64),
            "_models_": [_model(fitted, views)],
            "_declared_classes_": state["classes_"] if fitted.declared else None,
        }
    clusters, classes = state.pop("_clusters_"), state.pop("_classes_", None)
    state["_predictor_"] = _concept_predictor(state.pop("_model_"), clusters, classes)
    return state | {"view_weights_": np.full(len(views["names"]), 1 / len(views["names"]))}


def _record(kind: str, *parts: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"__kind__": kind} | {name: x for part in (*parts, more) for name, x in part.items()}


def _kept(old: Any, names: str) -> dict[str, Any]:
    return {name: getattr(old, name) for name in names.split()}


def _scaling(name: str | None, unit_rows: Any, centre: Any, scale: Any) -> dict[str, Any]:
    return _record("scaling", name=name, unit_rows=tuple(unit_rows), centre=centre, scale=scale)


def _view_kernel(old: Any, view: int, views: dict[str, Any]) -> dict[str, Any]:
    return _record("kernel", vars(old), where=f"view {views['names'][view]!r}")


def _settings(fitted: Any, views: dict[str, Any]) -> dict[str, Any]:
    old = fitted.settings
    kernels = {view: _view_kernel(kernel, view, views) for view, kernel in old.kernels.items()}
    scaling = "auto" if fitted.automatic else old.scaling
    return _record("settings", vars(old), views=views, scaling=scaling, kernels=kernels, threads=0)


def _model(fitted: Any, views: dict[str, Any]) -> dict[str, Any]:
    old = fitted.summary

    def samples(rows: Any) -> dict[str, Any]:
        present = ~np.isnan(rows.squared_lengths)
        lengths, odds = np.where(present, rows.squared_lengths, 0), np.ones(len(present))
        more = {
            "present": present,
            "squared_lengths": lengths,
            "odds": odds,
            "classes": old.classes,
        }
        return vars(rows) | more

    rows = next(iter(old.forms.values()))
    is_reduced = not rows.weights.all()
    stored = samples(old.sample if is_reduced else rows)
    cells = Cells.of(Samples(**stored), None, 0)
    forms = {key: _record("samples", samples(x)) for key, x in old.forms.items() if is_reduced}
    summary = {"reductions": forms, "constants": old.levels, "n_rows": old.n_rows}
    return _record(
        "model",
        settings=_settings(fitted, views),
        full=_predictor(fitted.model, views),
        repair=_record("repair", vars(cells.repair)),
        views_seen=samples(rows)["present"].any(axis=0),
        summary=_record(
            "summary", summary, rows=_record("samples", stored), cells=_record("cells", vars(cells))
        ),
    )


def _predictor(model: Any, views: dict[str, Any]) -> dict[str, Any]:
    old, rule = model.projection, model.rule

    def kernel_view(view: Any) -> dict[str, Any]:
        first, end = views["bounds"][view.view : view.view + 2]
        scale = np.ones(end - first) if old.scaling.scale is None else old.scaling.scale[first:end]
        fading = 1 if view.damping is None else view.damping
        centre = None if view.centre is None else view.centre / np.where(scale, scale, 1)
        return _record(
            "kernel view",
            _kept(view, "view basis"),
            mixtures=view.coefficients.T,
            kernel=_view_kernel(view.kernel, view.view, views),
            scaling=_scaling(old.scaling.name, [old.form[view.view]], centre, scale * fading),
            offset=view.means @ view.coefficients,
        )

    return _record(
        "predictor",
        _kept(old, "coefficients intercept"),
        scaling=_scaling(old.scaling.name, old.form, old.scaling.centre, old.scaling.scale),
        kernel_views=list(map(kernel_view, old.kernel_views)),
        rule=_record(
            "struct",
            _kept(rule, "offset anchors weights quotas bias gain centres"),
            metric=np.zeros((0, len(rule.offset))) if rule.metric is None else rule.metric,
            class_bounds=rule.bounds,
            class_positions=rule.classes,
            sharpness=1.0,
            reach=0.0,  # it was not calibrated
        ),
    )


def _concept_predictor(model: Any, clusters: Any, classes: Any) -> dict[str, Any]:
    old, space = model.scaling, model.space

    def view_metric(view: int) -> dict[str, Any]:
        span = slice(*old.bounds[view : view + 2])
        centre, scale = (None if each is None else each[span] for each in (old.centre, old.scale))
        length = 1.0 if old.lengths is None else float(old.lengths[view])
        columns = _scaling(None, [False], centre, scale)
        return _record(
            "view metric",
            root=False,
            columns=columns,
            unit=bool(old.unit[view]),
            length_after=length,
        )

    metric = _record(
        "metric",
        _kept(old, "bounds is_sparse"),
        views=list(map(view_metric, range(len(old.unit)))),
        weights=np.ones(len(old.unit)),
        joined_length=1.0 if old.unit.any() else None,  # the views' own lengths include it
    )
    is_kernel = space.kernel == "precomputed"
    index = _record(
        "neighbour index", _kept(space, "values references originals"), is_kernel=is_kernel
    )
    donors = Donors.among(np.zeros((len(model.v), len(old.unit))), model.v.shape[1])
    return _record(
        "concept predictor",
        _kept(model, "regularizer n_neighbors strength v basis coupling"),
        # It did not keep the columns' means, which would fill blank cells.
        space=_record(
            "space", metric=metric, repair=None, donors=_record("donors", vars(donors)), index=index
        ),
        feature_strength=model.strength,
        feature_coupling=model.coupling,
        rule=None,
        kernel=_record("kernel", function=space.kernel, params=space.kernel_params, where="X"),
        clusters=_record("readout", vars(clusters)),
        classes=classes and _record("readout", vars(classes)),
    )
