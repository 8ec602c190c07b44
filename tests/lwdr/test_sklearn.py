import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from viewfold import LWDR, LWDRCV

from .problems import TIGHT, make_views

BOTH = pytest.mark.parametrize("estimator", [LWDR, LWDRCV])


def expected_failures(estimator):
    if getattr(estimator, "scaling", None) != "auto":
        return {}
    reason = "leaving out a row of weight 2 is not leaving out one of its two copies"
    kinds = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(
    [
        LWDR(),
        LWDR(scaling="standard", **TIGHT),
        LWDR(scaling="cosine", kernel="rbf", **TIGHT),
        LWDRCV(alphas=[0.1], betas=[0.1, 1.0]),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:Classes .* weigh so little")
def test_estimator_checks(estimator, check):
    check(estimator)


@BOTH
def test_search_over_a_pipeline_with_roc_auc(estimator):
    X, y, widths = make_views((30, 30))
    pipeline = make_pipeline(StandardScaler(), estimator(widths))
    grid = {f"{estimator.__name__.lower()}__gamma": [1.0, 3.0]}
    assert (
        GridSearchCV(pipeline, grid, scoring="roc_auc", error_score="raise").fit(X, y).best_score_
        > 0.9
    )
    assert cross_val_score(clone(pipeline), X, y).mean() > 0.8


@BOTH
def test_pandas_output_keeps_the_index(estimator):
    X, y, widths = make_views()
    frame = pd.DataFrame(X, index=np.arange(len(X)) + 100).add_prefix("x")
    model = estimator(widths).set_output(transform="pandas").fit(frame, y)
    features = model.transform(frame)
    assert features.index.equals(frame.index)
    assert list(features.columns) == [f"{estimator.__name__.lower()}{j}" for j in range(3)]
    assert isinstance(model.predict(frame), np.ndarray)
    assert isinstance(pickle.loads(pickle.dumps(model)).transform(frame), pd.DataFrame)


@BOTH
def test_column_transformer_prefixes_name_the_views(estimator):
    X, y, _ = make_views((15, 15), (2, 2))
    frame = pd.DataFrame(X, columns=list("abcd")).assign(site=list("xyz") * 10)
    steps = [
        ("rna", StandardScaler(), ["a", "b"]),
        ("rna2", StandardScaler(), ["c", "d"]),
        ("site", OneHotEncoder(sparse_output=False), ["site"]),
    ]
    columns = ColumnTransformer(steps).set_output(transform="pandas")
    views = {"site": "site__", "rna": "rna", "second": "rna2"}
    model = make_pipeline(columns, estimator(views)).fit(frame, y)[-1]
    assert model.view_names_ == ["site", "rna", "second"]
    by_position = estimator({"site": slice(4, 7), "rna": [0, 1], "second": [2, 3]})
    by_position.fit(columns.transform(frame).to_numpy(), y)
    assert_array_equal(model.view_weights_, by_position.view_weights_)


def test_recalibrated_probabilities_beat_the_class_shares():
    X, y, widths = make_views((150, 150), signal=0.5)
    model = CalibratedClassifierCV(LWDR(widths)).fit(X[:200], y[:200])
    assert brier_score_loss(y[200:], model.predict_proba(X[200:])[:, 1]) < 0.2


@BOTH
def test_verbose_shows_a_progress_bar(estimator, capsys):
    X, y, widths = make_views()
    estimator(widths).fit(X, y)
    assert capsys.readouterr() == ("", "")
    estimator(widths, verbose=True).fit(X, y)
    assert f"{estimator.__name__}: " in capsys.readouterr().err
