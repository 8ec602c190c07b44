import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from viewfold import LRCCF, LRCF, LWDR, LWDRCV, _saving

from .saved import answers

FIXTURES = sorted(Path(__file__).with_name("saved").glob("*.pickle"))
ESTIMATORS = pytest.mark.parametrize("estimator", [LWDR, LWDRCV, LRCF, LRCCF])


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
@pytest.mark.filterwarnings("error")
def test_a_saved_model_gives_its_saved_answers(path):
    model, X, wanted = pickle.loads(path.read_bytes())
    found = answers(model, X)
    assert_array_equal(found["predict"], wanted.pop("predict"))
    for name, values in wanted.items():
        assert_allclose(found[name], values, atol=1e-5, err_msg=name)


@ESTIMATORS
def test_the_current_format_has_a_fixture(estimator):
    assert f"format{_saving.FORMAT}-{estimator.__name__}" in [path.stem for path in FIXTURES]


@ESTIMATORS
def test_a_newer_format_is_refused(estimator, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_saving, "FORMAT", _saving.FORMAT + 1)
        saved = pickle.dumps(estimator())
    with pytest.raises(ValueError, match="Upgrade viewfold"):
        pickle.loads(saved)
