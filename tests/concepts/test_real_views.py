"""Public multi-view sets and cohorts."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from bench.common.data import load, load_cohort
from bench.concepts.views import SETS, accuracy, incomplete
from viewfold import LRCF, stack_views


def test_the_multi_view_sets_whole_and_half_incomplete(data_dir):
    sets = [load(data_dir, name) for name in SETS]
    whole = np.mean([accuracy(x.data, x.views, x.target, 0) for x in sets])
    assert whole > 80
    assert (
        np.mean([accuracy(incomplete(x, 0.5, 0), x.views, x.target, 0) for x in sets]) > whole - 5
    )


def test_breast_cancer_subtypes_are_not_who_has_protein(data_dir):
    tables = load_cohort(data_dir, "BreastTCGA")
    y = tables.pop("labels").subtype
    X, views = stack_views(tables, index=y.index)
    found = LRCF(3, views=views, random_state=0).fit_predict(X)
    assert adjusted_rand_score(y, found) > 0.7
    assert adjusted_rand_score(X.notna().all(axis=1), found) < 0.05


def test_age_and_sex_do_not_take_over_a_cohort(data_dir):
    tables = load_cohort(data_dir, "ACC")
    people = tables.pop("clinical")
    clinic = pd.concat([people.years_to_birth, people.gender == "male"], axis=1)
    X, views = stack_views(tables | {"clinic": clinic}, index=people.index)
    found = LRCF(2, views=views, random_state=0).fit_predict(X)
    assert adjusted_rand_score(people.gender, found) < 0.1
