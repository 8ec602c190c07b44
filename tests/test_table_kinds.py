"""Tables of every kind, in the estimators and in stack_views."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from anndata import AnnData, read_h5ad
from mudata import MuData
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from viewfold import LRCCF, LRCF, LWDR, LWDRCV, stack_views, view_importance
from viewfold.metrics import clustering_accuracy

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
rng, y = np.random.default_rng(0), np.arange(60) % 3
X = rng.normal(size=(60, 12)) + 2 * rng.normal(size=(3, 12))[y]
FRAME = pd.DataFrame(X, [f"s{i}" for i in range(60)]).add_prefix("g")
A, B = FRAME.iloc[:, :8], FRAME.iloc[:, 8:]

INDEXED = {
    "pandas": lambda frame: frame,
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow with an index": pa.Table.from_pandas,
    "xarray": xarray.DataArray,
    "AnnData": AnnData,
    "sparse AnnData": lambda f: AnnData(sparse.csr_matrix(f.to_numpy()), f[[]], f.T[[]]),
}
KINDS = INDEXED | {
    "polars": pl.from_pandas,
    "Arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
MODELS = [
    LWDR([8, 4]),
    LWDRCV([8, 4], betas=[0.1], alphas=[0.1], kernels=["linear"], cv=3),
    LRCF(3, views=[8, 4], random_state=0),
    LRCCF(views=[8, 4], random_state=0),
]


def numbers(table):
    return table.toarray() if sparse.issparse(table) else np.asarray(table)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_arrays_result_in_every_estimator(kind, model):
    frame = FRAME.copy()
    frame.iloc[:6, 8:] = frame.iloc[9, 2] = np.nan
    expected = model.fit(frame.to_numpy(), y).transform(frame.to_numpy())
    model.fit(KINDS[kind](frame), y)
    assert model.feature_names_in_.tolist() == list(frame)
    assert_allclose(model.transform(KINDS[kind](frame.iloc[:, ::-1])), expected, atol=1e-7)
    assert model.transform(KINDS[kind](frame[:0])).shape == (0, 3)
    with pytest.raises(ValueError, match=r"1 absent \['g0'\]"):
        model.predict(KINDS[kind](frame.iloc[:, 1:]))


@pytest.mark.parametrize("kind", INDEXED)
def test_indexed_kinds_are_aligned_on_their_samples(kind):
    joined, _ = stack_views({"a": INDEXED[kind](A), "b": INDEXED[kind](B[::-1])})
    assert_allclose(numbers(joined), X)
    assert list(joined.index) == list(FRAME.index)
    with pytest.raises(ValueError, match="different indexes"):
        LWDR().fit(joined, pd.Series(y, FRAME.index)[::-1])


@pytest.mark.parametrize("other", [B.to_numpy(), sparse.csr_array(B), pl.from_pandas(B)], ids=type)
@pytest.mark.parametrize("kind", KINDS)
def test_column_names_survive_stacking_and_splitting(kind, other):
    joined, views = stack_views({"a": KINDS[kind](A), "b": other})
    train, _, labels, _ = train_test_split(pickle.loads(pickle.dumps(joined)), y, random_state=0)
    model = LWDR(views).fit(train, labels)
    reordered, _ = stack_views({"a": KINDS[kind](A.iloc[:, ::-1]), "b": other})
    assert_allclose(model.transform(reordered), model.transform(joined))
    assert model.named_coefficients().loc["a"].index.tolist() == list(A)


def test_tables_without_keys_stay_in_their_library_and_precision():
    joined, _ = stack_views([pl.from_pandas(A.astype("f4")), pl.Series("z", y, pl.Float32)])
    assert joined.columns[-1] == "view1__z"
    assert set(joined.dtypes) == {pl.Float32}


def test_a_key_column_aligns_tables_that_have_no_index():
    a, b = (pl.from_pandas(each.rename_axis("id").reset_index()) for each in (A, B[:0:-1]))
    joined, _ = stack_views({"a": a, "b": b.to_arrow()}, index="id")
    assert_allclose(joined[1:], X[1:])
    assert joined.loc["s0"].isna().sum() == 4
    with pytest.raises(ValueError, match=r"column 'id' of view 'a'.*index="):
        stack_views({"a": a, "b": b})
    with pytest.raises(ValueError, match="'b' has no column or index 'id'"):
        stack_views({"a": a, "b": B}, index="id")


def test_a_mudata_is_its_modalities_in_the_order_of_its_samples():
    both = MuData({"rna": AnnData(A[5:]), "adt": AnnData(B[::-1])})
    joined, views = stack_views(both)
    assert list(views) == ["rna", "adt"]
    assert joined.index.equals(both.obs_names)
    assert_allclose(joined.loc[FRAME.index][5:], X[5:])
    with pytest.raises(ValueError, match="stack_views"):
        LRCF().fit(both)


def test_an_anndata_on_disk(tmp_path):
    KINDS["sparse AnnData"](FRAME).write_h5ad(tmp_path / "a.h5ad")
    assert LWDR().fit(read_h5ad(tmp_path / "a.h5ad", backed="r"), y).score(FRAME, y) == 1


def test_a_lazy_table_is_named():
    with pytest.raises(TypeError, match="Collect"):
        LWDR().fit(pl.from_pandas(FRAME).lazy(), y)


def test_index_levels_match_by_name():
    keys = pd.MultiIndex.from_product([range(4)] * 2, names=["patient", "visit"])
    table = pd.DataFrame({"v": np.arange(16.0)}, keys)
    turned = table.swaplevel().sort_index()
    joined, _ = stack_views({"a": table, "b": turned})
    assert_array_equal(joined.a__v, joined.b__v)
    with pytest.raises(ValueError, match="reorder_levels"):
        LWDR().fit(table, turned.v > 7)
    with pytest.raises(ValueError, match="different places"):
        stack_views({"a": table, "b": turned.rename_axis(["visit", "id"])})


def test_clustering_accuracy_minds_indexes():
    with pytest.raises(ValueError, match=r"labels_pred.loc\[labels_true.index\]"):
        clustering_accuracy(pd.Series(y), pd.Series(y)[::-1])


def test_keys_that_are_mostly_spelled_otherwise_are_shown():
    spelled = B.rename(lambda key: key if key < "s2" else key.upper())
    with pytest.warns(UserWarning, match=r"Only 12 of the 60 keys of view 'b'.*'S2'.*'s2'"):
        stack_views({"a": A, "b": spelled}, index=A.index)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_rare_view_or_a_larger_table_is_no_mismatch():
    assert stack_views({"a": A, "b": B[:3]})[0].shape == (60, 12)
    assert stack_views({"a": A, "b": B}, index=A.index[:5])[0].shape == (5, 12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "model",
    [
        LWDR({"a": "a", "b": "b"}).fit(stack_views({"a": A, "b": B})[0], y),
        LWDR({"b": list(B), "a": list(A)}).fit(FRAME.iloc[:, rng.permutation(12)], y),
    ],
    ids=["stacked", "interleaved"],
)
def test_a_new_cohort_is_laid_out_like_the_models(model, kind):
    names = model.feature_names_in_
    expected = FRAME[[name[name.index("g") :] for name in names]].set_axis(names, axis=1)
    more = KINDS[kind](A.assign(extra=1.0).iloc[:, ::-1])
    joined, views = stack_views({"b": KINDS[kind](B), "a": more}, like=FrozenEstimator(model))
    assert_allclose(numbers(joined), expected)
    assert_allclose(LWDR(views).fit(joined, y).coef_, model.coef_, atol=1e-6)
    expected.iloc[
        :, np.isin(np.arange(12), model._views_.positions(model.view_names_.index("b")))
    ] = np.nan
    alone, _ = stack_views({"a": more}, like=model)
    assert_allclose(model.transform(alone), model.transform(expected))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": A, "c": B}, "no view 'c'"),
        ({"a": A.iloc[:, 1:]}, r"view 'a' differ.*'g0'"),
        ({"b": X}, "12 columns, but the model expects 4"),
    ],
)
def test_a_cohort_that_does_not_fit_the_model_is_refused(tables, message):
    joined, views = stack_views({"a": A, "b": B})
    with pytest.raises(ValueError, match=message):
        stack_views(tables, like=LWDR(views).fit(joined, y))


def test_arrays_are_laid_out_by_position():
    joined, _ = stack_views([None, X[:, 8:]], like=LRCF(3, views=[8, 4]).fit(X))
    assert_array_equal(joined, np.c_[np.nan * X[:, :8], X[:, 8:]])


@pytest.mark.parametrize(
    "wrap",
    [
        FrozenEstimator,
        CalibratedClassifierCV,
        lambda model: CalibratedClassifierCV(FrozenEstimator(model)),
        lambda model: FrozenEstimator(GridSearchCV(make_pipeline(model), {}).fit(FRAME, y)),
    ],
)
def test_importance_sees_through_wrappers(wrap):
    table = FRAME.assign(**dict.fromkeys(B, np.random.default_rng(0).normal(size=60)))
    model = wrap(LWDR([8, 4]).fit(table, y)).fit(table, y)
    found = view_importance(model, table, y, n_repeats=2).importances_mean
    assert found[0] > 0.15 > abs(found[1])


@pytest.mark.process
def test_no_optional_library_is_imported_before_it_is_met():
    optional = ["anndata", "dask", "h5py", "matplotlib", "mudata", "polars", "xarray"]
    code = f"""
import sys, numpy as np, viewfold
viewfold.LWDR().fit(viewfold.stack_views([np.eye(4), [1, 2, 3, 4]])[0], [0, 0, 1, 1])
print([name for name in {optional} if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_keys_are_not_passed_over_in_tables_that_seem_to_have_none():
    first = pd.DataFrame({"u": [0.0, 1, 2]})
    joined, _ = stack_views([first, pa.Table.from_pandas(first[::-1])])
    assert_array_equal(joined.view0__u, joined.view1__u)
    with pytest.raises(ValueError, match="index='id'"):
        stack_views([first.rename_axis("id"), pl.DataFrame({"id": [2, 1, 0], "u": [2.0, 1, 0]})])


@pytest.mark.parametrize("spelling", [" s7 ", "S7"])
def test_one_key_that_is_nearly_another_is_shown(spelling):
    with pytest.warns(UserWarning, match=rf"\['{spelling}'\] against \['s7'\]"):
        stack_views({"a": A, "b": B[5:].rename({"s7": spelling})}, index=A.index)
