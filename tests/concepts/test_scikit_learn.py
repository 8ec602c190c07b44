"""Both estimators inside scikit-learn's tools."""

import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.concepts.problems import blobs, first_labels
from viewfold import LRCCF, LRCF
from viewfold.metrics import clustering_accuracy


def expected_failures(estimator):
    reason = "uses -1 as a class, where it means an unknown label"
    return {"check_classifiers_classes": reason} if isinstance(estimator, LRCCF) else {}


@parametrize_with_checks([LRCF(), LRCCF()], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_searches_with_no_labels_and_with_a_few():
    X, y = blobs()
    scoring = make_scorer(clustering_accuracy)
    search = GridSearchCV(LRCF(random_state=0), {"n_clusters": [2, 3]}, scoring=scoring).fit(X, y)
    assert (search.best_params_, search.best_score_) == ({"n_clusters": 3}, 1)
    assert cross_val_score(LRCCF(views=[4, 8]), X, first_labels(y, 30)).min() == 1


def test_pipeline_with_pandas_output():
    X, y = blobs()
    frame = pd.DataFrame(X, index=range(100, 190)).add_prefix("x")
    steps = StandardScaler(), LRCF(3, views={"all": "x"}, random_state=0), RidgeClassifier(0.01)
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(frame, y)
    embedded = pipeline[:2].transform(frame)
    assert list(embedded.columns) == ["lrcf0", "lrcf1", "lrcf2"]
    assert embedded.index.equals(frame.index)
    assert pipeline.score(frame, y) == 1
