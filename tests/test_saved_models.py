import copy
import io
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from viewfold import LRCCF, LRCF, LWDR, LWDRCV
from viewfold._saving import state

from .lwdr.problems import make_views
from .saved import answers

FIXTURES = sorted(Path(__file__).with_name("saved").glob("*.pickle"))
EVERY_FIXTURE = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
ESTIMATORS = pytest.mark.parametrize("estimator", [LWDR, LWDRCV, LRCF, LRCCF])


class Names(pickle.Unpickler):
    """Notes each class and function that a pickle names."""

    def __init__(self, saved):
        super().__init__(io.BytesIO(saved))
        self.found = set()
        self.load()

    def find_class(self, module, name):
        self.found.add(f"{module}.{name}")
        return super().find_class(module, name)


def assert_answers(model, X, wanted):
    found = answers(model, X)
    for name, values in wanted.items():
        assert found[name].dtype == values.dtype, name
        if name == "predict":
            assert_array_equal(found[name], values)
        else:
            assert_allclose(found[name], values, rtol=1e-5, atol=1e-5, err_msg=name)


@EVERY_FIXTURE
@pytest.mark.filterwarnings("error")
def test_a_saved_model_gives_its_saved_answers(path):
    model, X, wanted = pickle.loads(path.read_bytes())
    if path.stem == "format1-LWDR-rare-columns":  # as the changelog says, for further batches
        model.set_params(kernel_params={"roots": False})
    saved_again = pickle.dumps(model)
    if path.stem.startswith("format1") and "missing view" in wanted:
        # Rows that lack a view get the current method, on the stored rows. So do further batches,
        # which changes a fit only where rows lack views, or where "auto" now chooses otherwise.
        now = answers(continued := pickle.loads(saved_again), X)
        is_same = model._model_.summary.rows.present.all() and continued.scaling_ == model.scaling_
        changed = ["missing view", "scores with a missing view"] + ["continued"] * (not is_same)
        for name in wanted.keys() & changed:
            assert np.mean(now[name].argmax(axis=1) == wanted[name].argmax(axis=1)) > 0.8, name
            wanted[name] = now[name].astype(wanted[name].dtype)
    assert_answers(model, X, wanted)
    assert_answers(pickle.loads(saved_again), X, wanted)


def test_a_model_of_format_1_keeps_its_rows_until_told_not_to_and_has_no_probabilities():
    model, X, wanted = pickle.loads(FIXTURES[0].with_name("format1-LWDR.pickle").read_bytes())
    row = model._model_.summary.rows.values[0].tobytes()
    assert row in pickle.dumps(model)
    saved = pickle.dumps(model.set_params(keep_rows=False))
    assert row not in saved
    assert_allclose(pickle.loads(saved).decision_function(X), wanted["scores"])
    assert not hasattr(model, "predict_proba")
    assert hasattr(model.partial_fit(X, wanted["predict"]), "predict_proba")


@EVERY_FIXTURE
def test_a_new_pickle_names_only_the_estimator_and_numpy(path):
    model = pickle.loads(path.read_bytes())[0]
    others = {name for name in Names(pickle.dumps(model)).found if not name.startswith("numpy")}
    users_own = {"sklearn.metrics.pairwise.laplacian_kernel"}
    assert others - users_own == {f"viewfold.{type(model).__name__}"}


@pytest.mark.process
@pytest.mark.parametrize("name", ["LWDRCV", "LRCCF"])
def test_format_1_opens_before_viewfold_is_imported(name):
    path = FIXTURES[0].with_name(f"format1-{name}.pickle")
    code = f"import pickle; print(type(pickle.load(open({str(path)!r}, 'rb'))[0]))"
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.strip() == f"<class 'viewfold.{name}'>"


@ESTIMATORS
def test_the_current_format_has_a_fixture(estimator):
    assert f"format{state.FORMAT}-{estimator.__name__}" in [path.stem for path in FIXTURES]


@ESTIMATORS
def test_a_newer_format_is_refused(estimator, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", state.FORMAT + 1)
        saved = pickle.dumps(estimator())
    with pytest.raises(ValueError, match="Upgrade viewfold"):
        pickle.loads(saved)


@ESTIMATORS
def test_an_unfitted_model_of_format_1_keeps_its_parameters(estimator):
    model, opened = estimator(max_iter=7), estimator.__new__(estimator)
    old = {name: value for name, value in vars(model).items() if name != "keep_rows"}
    opened.__setstate__(old | {"_viewfold_format": 1})
    assert vars(opened) == vars(model)


@ESTIMATORS
def test_copies_and_memory_maps_give_the_same_answers(estimator, tmp_path):
    X, y, widths = make_views((90, 80, 70))
    model = estimator(views=widths).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    opened = [copy.deepcopy(model), joblib.load(tmp_path / "model", mmap_mode="r")]
    wanted = answers(model, X)
    for other in opened:
        assert_answers(other, X, wanted)


class Subclass(LWDR):
    def __init__(self, views=None, *, note="none"):
        super().__init__(views, beta=2.0)
        self.note = note


def test_a_users_subclass_keeps_its_type_and_its_attributes():
    X, y, widths = make_views()
    model = clone(Subclass(widths, note="mine")).fit(X, y)
    model.extra_ = np.arange(3)
    opened = pickle.loads(pickle.dumps(model))
    assert (type(opened), opened.note, opened.extra_.tolist()) == (Subclass, "mine", [0, 1, 2])
    assert_array_equal(opened.transform(X), LWDR(widths, beta=2.0).fit(X, y).transform(X))
