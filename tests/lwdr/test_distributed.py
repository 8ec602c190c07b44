import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from dask.sizeof import sizeof
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from viewfold import LWDR, LWDRCV, distributed

from .problems import TIGHT, assert_close, make_views

pytestmark = pytest.mark.process


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("scaling", ["auto", "cosine", None])
@pytest.mark.parametrize("hard", [False, True])
def test_arrays_give_the_in_memory_model(client, scaling, hard):
    X, y, widths = make_views((900, 700, 9))
    if hard:
        X, y = X[y.argsort()] + 1e6, np.sort(y)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = LWDR(widths, scaling=scaling, **TIGHT)
    assert (
        distributed.fit(model, da.from_array(X, (150, 5)), da.from_array(y, 400), weights) is model
    )
    whole = LWDR(widths, scaling=scaling, **TIGHT).fit(X, y, weights)
    assert_close(model.coef_, whole.coef_)
    assert_close(model.predict_proba(X), whole.predict_proba(X), 1e-4)
    assert_array_equal(
        da.from_array(X, (500, -1)).map_blocks(model.predict, drop_axis=1, dtype=int).compute(),
        whole.predict(X),
    )


def test_frames_with_names_gaps_and_empty_partitions(client):
    X, y, _ = make_views((300, 300), (2, 3))
    X[::7, :2] = np.nan
    frame = pd.DataFrame(X, columns=["a0", "a1", "b0", "b1", "b2"])
    frame = frame.assign(label=np.array(["no", "yes"])[y], row=np.arange(600))
    parts = dd.from_pandas(frame, npartitions=6)
    parts, frame = parts[parts["row"] >= 150], frame[150:]
    columns = list(frame.columns[:5])
    model = distributed.fit(LWDR({"b": "b", "a": "a"}, **TIGHT), parts[columns], parts["label"])
    whole = LWDR({"b": "b", "a": "a"}, **TIGHT).fit(frame[columns], frame["label"])
    assert_close(model.coef_, whole.coef_)
    assert_close(model.predict_proba(frame[columns]), whole.predict_proba(frame[columns]), 1e-4)
    assert model.feature_names_in_.tolist() == columns
    assert model.classes_.tolist() == ["no", "yes"]


def test_each_block_is_read_once_and_a_lost_worker_changes_nothing(client, tmp_path):
    X, y, widths = make_views((1200, 1200))

    def read(block, block_id=None, dies_at=None):
        log = tmp_path / f"{dies_at}-{block_id[0]}"
        first_time = not log.exists()
        with log.open("a") as file:
            file.write("x")
        if block_id[0] == dies_at and first_time:
            os._exit(1)
        return block

    wanted = LWDR(widths, **TIGHT).fit(X, y).coef_
    for dies_at in (None, 7):
        blocks = da.from_array(X, (200, -1)).map_blocks(read, dies_at=dies_at, meta=X[:0])
        assert_close(distributed.fit(LWDR(widths, **TIGHT), blocks, y).coef_, wanted)
    assert [log.read_text() for log in tmp_path.glob("None-*")] == ["x"] * 12
    assert (tmp_path / "7-7").read_text() == "xx"
    client.wait_for_workers(2, timeout=60)


def test_grid_search_on_the_dask_backend(client):
    X, y, widths = make_views((30, 30))
    search = GridSearchCV(LWDR(widths), {"beta": [0.1, 10]}, cv=2)
    wanted = search.fit(X, y).cv_results_["mean_test_score"]
    with parallel_config("dask", n_jobs=2):
        assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], wanted)


@pytest.mark.parametrize(("sizes", "n_landmarks"), [((90, 60, 9), "auto"), ((9000, 900, 9), 40)])
def test_a_kernel_gives_the_in_memory_model(client, sizes, n_landmarks):
    X, y, widths = make_views(sizes)
    X, y, new = X[y.argsort()], np.sort(y), X[:150].copy()
    X[::9, :4] = new[::2, 4:10] = np.nan
    params = {"kernel": ["rbf", "rbf", "linear"], "n_landmarks": n_landmarks, "tol": 1e-9}
    model = distributed.fit(LWDR(widths, **params), da.from_array(X, (len(y) // 7, -1)), y)
    whole = LWDR(widths, **params).fit(X, y)
    assert_close(model.transform(new), whole.transform(new), 1e-3)
    assert_close(model.predict_proba(new[1::2]), whole.predict_proba(new[1::2]), 1e-3)


def test_bad_input(client):
    X, y, widths = make_views((50, 50))
    blocks = da.from_array(X, (40, -1))
    with pytest.raises(TypeError, match="Only LWDR"):
        distributed.fit(LWDRCV(widths), blocks, y)
    with pytest.raises(TypeError, match="Dask array"):
        distributed.fit(LWDR(widths), X, y)
    with pytest.raises(ValueError, match="100 rows, but y has 99"):
        distributed.fit(LWDR(widths), blocks, y[1:])
    with pytest.raises(ValueError, match="NaN"):
        distributed.fit(LWDR(widths), blocks, ["a", "b", "c", np.nan] * 25, 2.0)
    with pytest.raises(TypeError, match=r"viewfold\.distributed\.fit"):
        LWDR(widths).fit(blocks, y)
    X[45, 2] = np.nan
    model = LWDR(widths)
    with pytest.raises(ValueError, match=r"block 1 of X.*NaN in row 5,"):
        distributed.fit(model, da.from_array(X, (40, -1)), y)
    assert not hasattr(model, "classes_")


def test_a_model_passes_through_dask_whole():
    X, y, widths = make_views()
    model = LWDR(widths).fit(X, y)
    (found,) = dask.compute({"model": model, "sum": da.ones(2).sum()}, scheduler="synchronous")
    assert_array_equal(found["model"].predict(X), model.predict(X))


def merged_table():
    """Labels and features from two frames. The merge leaves its rows in no fixed order."""
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    frame = pd.DataFrame(rng.normal(size=(900, 4)) + 6 * np.eye(3, 4)[y]).add_prefix("g")
    labels = pd.DataFrame({"y": y, "w": 1.0 + y})
    left, right = (dd.from_pandas(each.reset_index(), 5) for each in (frame, labels))
    return left.merge(right, on="index").drop(columns="index"), frame, y


def test_labels_and_weights_may_be_columns():
    table, frame, y = merged_table()
    model = distributed.fit(LWDR(**TIGHT), table, "y", "w")
    assert_close(model.coef_, LWDR(**TIGHT).fit(frame, y, 1.0 + y).coef_, 1e-6)
    with pytest.raises(ValueError, match="'label' is not among the columns"):
        distributed.fit(LWDR(), table, "label")


def test_parts_taken_separately_from_a_merge_are_paired_or_refused():
    table, frame, y = merged_table()
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        for X, labels in [
            (table[list(frame)], table.y),
            (table[list(frame)].values, table.y.values),
        ]:
            with pytest.raises(ValueError, match="one run of a merge"):
                distributed.fit(LWDR(), X, labels)
    held = table.persist()
    assert (
        distributed.fit(LWDR(), held[list(frame)].values, held.y.values).score(frame.values, y)
        > 0.99
    )


def test_an_empty_partition_predicts():
    _, frame, y = merged_table()
    model, rows = LWDR().fit(frame, y), dd.from_pandas(frame, 5)
    found = rows.map_partitions(lambda part: part.loc[400:]).map_partitions(model.predict).compute()
    assert np.array_equal(found, model.predict(frame[400:]))


def test_dask_knows_the_size_of_a_summary():
    X = np.random.default_rng(0).normal(size=(100, 2000))
    assert X.nbytes < sizeof(LWDR().fit(X, np.arange(100) % 2)._model_.summary) < 1.2 * X.nbytes
