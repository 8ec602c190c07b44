import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from viewfold import stack_views

A = np.arange(12.0).reshape(4, 3)
B = np.array([[0, 1], [2, 0], [0, 0], [3, 4]])


def table(values, keys):
    return pd.DataFrame(values, index=list(keys)).add_prefix("c")


def test_a_list_gives_widths_and_a_dict_gives_slices():
    X, views = stack_views([A, B, A[:, 0]])
    assert_array_equal(X, np.column_stack([A, B, A[:, 0]]))
    assert views == [3, 2, 1]
    assert stack_views({"a": A, "b": B})[1] == {"a": slice(0, 3), "b": slice(3, 5)}


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("f4", "f4", "f4"),
        ("f4", "u1", "f4"),
        ("f2", "?", "f4"),
        ("f4", "i4", "f8"),
        ("f4", "f8", "f8"),
        ("u1", "?", "f8"),
    ],
)
@pytest.mark.parametrize("second_as", [np.asfortranarray, pd.DataFrame, sparse.coo_array])
def test_float32_is_kept_when_nothing_is_lost(first, second, joined, second_as):
    X, _ = stack_views([A.astype(first), second_as(B.astype(second))])
    assert (X if sparse.issparse(X) else np.asarray(X)).dtype == joined
    assert_array_equal(sparse.csr_array(X).toarray(), np.hstack([A, B.astype(second)]))


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_the_data_is_copied_once(kind):
    views = [kind(np.ones((20_000, 50))) for _ in range(3)]
    index = np.arange(20_000)[::-1]
    tracemalloc.start()
    X, _ = stack_views(views, index=index)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * np.asarray(X).nbytes
    assert np.asarray(X).flags.c_contiguous


def test_large_csr_views_are_copied_once():
    dense = np.random.default_rng(0).poisson(0.3, size=(3, 10_000, 600)).astype(float)
    dense[:, :7] = dense[:, -7:] = 0
    views = list(map(sparse.csr_array, dense))
    tracemalloc.start()
    X, _ = stack_views(views)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * (X.data.nbytes + X.indices.nbytes)
    assert (sparse.hstack(views) != X).nnz == 0


def test_sparse_views_may_be_all_zero():
    X, _ = stack_views([sparse.csr_array((4, 2))] * 2)
    assert (X.shape, X.nnz) == ((4, 4), 0)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_sparse_views_stay_sparse(layout):
    X, _ = stack_views([A, sparse.coo_matrix(B).asformat(layout)])
    assert X.format == "csr"
    assert_array_equal(X.toarray(), np.hstack([A, B]))


@pytest.mark.parametrize("n_views", [1, 2])
def test_unsorted_64_bit_input_is_tidied_in_the_result_only(n_views):
    indices = np.array([2, 0, 2], dtype=np.int64)
    view = sparse.csr_array(([1.0, 2.0, 3.0], indices, np.array([0, 3], dtype=np.int64)))
    X, _ = stack_views([view] * n_views)
    assert_array_equal(X.toarray(), [[2, 0, 4] * n_views])
    assert X.indices.dtype == np.int32
    assert_array_equal(view.indices, [2, 0, 2])
    assert_array_equal(view.data, [1, 2, 3])


def test_tables_align_on_the_union_of_their_keys():
    rna, lipid = table(A, "dbca"), table(B[:3], "aed")
    X, views = stack_views({"rna": rna, "rna__2": lipid})
    expected = pd.concat([rna.add_prefix("rna__"), lipid.add_prefix("rna__2__")], axis=1)
    pd.testing.assert_frame_equal(X, expected.astype(float))
    assert list(X.index) == list("dbcae")
    assert views == {"rna": slice(0, 3), "rna__2": slice(3, 5)}


def test_index_chooses_and_orders_the_samples():
    age = pd.Series([30, 40], index=["a", "b"], name="years")
    X, _ = stack_views({"rna": table(A, "abcd"), "age": age}, index=["c", "a"])
    assert_array_equal(X, [[6, 7, 8, np.nan], [0, 1, 2, 30]])
    assert X.columns[-1] == "age__years"


def test_multi_level_keys_align():
    keys = pd.MultiIndex.from_product([["p", "q"], [1, 2]])
    X, _ = stack_views([pd.DataFrame(A, keys), pd.DataFrame(B, keys).iloc[::-1]])
    assert_array_equal(X, np.hstack([A, B]))


def test_every_kind_of_blank_becomes_nan():
    nullable = pd.DataFrame({"n": pd.array([1, None], "Int64"), "o": [True, pd.NA]})
    masked = np.ma.array([[1], [2]], mask=[[0], [1]])
    X, _ = stack_views([nullable, masked, [[1], [None]]])
    assert_array_equal(X, [[1] * 4, [np.nan] * 4])


def test_a_sparse_table_stores_one_nan_for_a_missing_view():
    words = table(B[:2], "ba").astype(pd.SparseDtype(float, 0))
    X, _ = stack_views({"rna": table(A[:3], "abc"), "words": words}, index=list("abc"))
    assert_array_equal(X.toarray()[:, 3:], [[2, 0], [0, 1], [np.nan, 0]])


@pytest.mark.parametrize(
    ("views", "index", "message"),
    [
        ([], None, "empty"),
        ([A, B.T], None, r"\(4, 3\).*\(2, 4\).*Transpose"),
        ([A, np.ones((4, 0))], None, r"shape \(4, 0\)"),
        ([np.ones((4, 2, 2))], None, "Flatten"),
        ([[[1, 2], [3]]], None, "differ in length"),
        ([A + 1j], None, "not numeric"),
        ([A], range(5), "5 samples"),
        (
            {"t": table(A, "abcd").assign(sex=list("mfmf"))},
            None,
            "'sex' of view 't'.*'m' in row 'a'",
        ),
        ({"t": table(A, "abca")}, None, r"'t' has duplicate keys, such as \['a'\]"),
        ([table(A, "abcd")], list("aa"), "index has duplicate"),
        ([table(A, ["a", None, "b", "c"])], None, "blank key in row 1"),
        ([table(A, "0123"), table(B, range(4))], None, "no key in common"),
        ([table(A, "abcd")], range(4), "no key in common with index"),
        ([table(A, "abcd")], list("az"), r"in no view, such as \['z'\]"),
        ([table(A, "abcd"), B], list("dcba"), "has no index"),
        ([pd.DataFrame(B, columns=["g", "g"])], None, "repeat"),
        ([[[0, np.nan]], sparse.eye(1)], None, "row 0, column 1"),
    ],
)
def test_bad_input_names_its_cause(views, index, message):
    with pytest.raises(ValueError, match=message):
        stack_views(views, index=index)


@pytest.mark.parametrize("keys", ["dcba", "abc", "abcde"])
def test_a_sparse_result_says_which_sample_each_row_is(keys):
    rna = table(np.arange(len(keys)), keys)
    words = table(B, "abcd").astype(pd.SparseDtype(float, 0))
    assert stack_views([rna, words])[0].index.tolist() == list(dict.fromkeys(keys + "abcd"))
    with pytest.raises(ValueError, match="index="):
        stack_views([rna, table(A, "abcd"), np.ones(len({*keys, *"abcd"}))])
    X, _ = stack_views([rna, words], index=list("ba"))
    assert_array_equal(X.toarray(), [[keys.index("b"), 2, 0], [keys.index("a"), 0, 1]])
    assert_array_equal(stack_views([table(A, "abcd"), words])[0].toarray(), np.hstack([A, B]))


def test_one_matrix_is_not_a_list_of_views():
    with pytest.raises(TypeError, match="list or dict"):
        stack_views(A)


def test_arrays_do_not_need_pandas():
    code = (
        "import sys; sys.modules['pandas'] = None; import viewfold;"
        "print(viewfold.stack_views([[[1, 2]], [[3]]])[1])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[2, 1]"
