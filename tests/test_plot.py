import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import normaltest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from viewfold import LRCF, LWDRCV, plot, stack_views

# The last is in a font that matplotlib ships, but not in its default one.
NAMES = ["$x$", r"$\oops{$", "_a", "белок", "の"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Model(BaseEstimator):
    def fit(self, **attributes):
        vars(self).update(attributes)
        return self


@pytest.fixture(autouse=True)
def _without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def shown(texts):
    """What the texts say, once they have been drawn without a warning and without TeX."""
    texts[0].figure.savefig(io.BytesIO())
    assert not any(text.get_parse_math() for text in texts)
    return [text.get_text() for text in texts]


def test_weights_are_bars_with_literal_names():
    weights = [0.1, 0, 0.2, 0.3, 0.4]
    _, given = plt.subplots()
    ax = plot.view_weights(Model().fit(view_names_=NAMES, view_weights_=weights), ax=given)
    assert ax is given
    assert [bar.get_width() for bar in ax.patches] == weights
    assert shown(ax.get_yticklabels()) == NAMES


def test_importance_shows_its_spread():
    result = Bunch(view_names=[1, "b"], importances_mean=[0.3, -0.1], importances_std=[0.1, 0.2])
    whiskers = plot.view_importance(result).collections[0].get_segments()
    assert_allclose([line[:, 0] for line in whiskers], [[0.2, 0.4], [-0.3, 0.1]])


def test_convergence_curves_share_a_legend():
    ax = plot.convergence(Model().fit(objective_history_=[3, 2, 1.5], n_iter_=3), label="_a")
    plot.convergence(Model().fit(objective_history_=[1], n_iter_=0), ax=ax, label="$x$")
    assert_array_equal(ax.lines[0].get_xydata(), [[1, 3], [2, 2], [3, 1.5]])
    assert_array_equal(ax.lines[1].get_xydata(), [[0, 1]])
    assert shown(ax.get_legend().get_texts()) == ["_a", "$x$"]


def test_an_embedding_groups_its_points_by_label():
    points = np.sin(np.arange(16.0)).reshape(8, 2)
    ax = plot.embedding(points, [*NAMES, None, np.nan, pd.NA])
    names = shown(ax.get_legend().get_texts())
    drawn = {n: c.get_offsets().tolist() for n, c in zip(names, ax.collections, strict=True)}
    expected = {name: [points[k].tolist()] for k, name in enumerate(NAMES)}
    assert drawn == expected | {"unknown": points[5:].tolist()}


def test_a_plane_in_more_dimensions_keeps_its_distances():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 6))
    assert_allclose(pdist(plot.embedding(points).collections[0].get_offsets()), pdist(points))


def test_two_classes_on_a_line_do_not_hide_each_other():
    score = np.linspace(0, 1, 20)
    ax = plot.embedding(np.column_stack([1 - score, score]), [0, 1] * 10)
    upper, lower = (strip.get_offsets() for strip in ax.collections)
    assert_allclose(upper[:, 0], score[::2])
    assert upper[:, 1].min() > lower[:, 1].max()


def test_many_classes_are_named_on_the_points():
    ax = plot.embedding(np.arange(60.0).reshape(30, 2), np.arange(30))
    assert shown(list(ax.texts)) == [str(k) for k in range(30)]


@pytest.mark.parametrize("order", "CF")
def test_concepts_are_tiled_as_images(order):
    image = np.arange(6).reshape(2, 3)
    model = Model().fit(components_=[[9, *image.ravel(order)], [9] * 7])
    grid = plot.concepts(model, (2, 3), order=order, columns=slice(1, 7)).images[0].get_array()
    assert_allclose(grid[:, :3], image / 5)
    assert_array_equal(grid[:, 4:], np.zeros((2, 3)))


def test_bad_input_names_its_cause_and_opens_no_figure():
    with pytest.raises(NotFittedError):
        plot.convergence(Model())
    with pytest.raises(ValueError, match="no view_weights_"):
        plot.view_weights(Model().fit(other_=1))
    with pytest.raises(TypeError, match="Pass the result of"):
        plot.view_importance(Model())
    with pytest.raises(ValueError, match="7 values"):
        plot.concepts(Model().fit(components_=np.ones((2, 7))))
    assert not plt.get_fignums()


def test_an_embedding_and_its_labels_must_share_an_index():
    points, labels = pd.DataFrame([[0, 1], [2, 0], [3, 5]]), pd.Series(list("abb"))
    with pytest.raises(ValueError, match="different indexes"):
        plot.embedding(points, labels[::-1])
    assert_array_equal(plot.embedding(points, labels).collections[0].get_offsets(), [[0, 1]])


def cohort(signal):
    """Feature g is high in group g, in both views. A third of the samples lack the second."""
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    first, second = rng.normal(size=(2, 150, 40)) + signal * np.eye(3, 40)[y]
    tables = {"$a$": pd.DataFrame(first).add_prefix("_g"), "b": pd.DataFrame(second[:100])}
    X, views = stack_views(tables)
    return LRCF(3, views=views, random_state=0).fit(X), X, y


def test_the_layout_of_clusters_does_not_know_them():
    model, X, _ = cohort(0)
    other = LRCF(2, views=model.views, scaling=model.scaling_, random_state=1).fit(X)
    drawn = [[x.get_offsets() for x in plot.clusters(m, X).collections] for m in (model, other)]
    assert [len(points) for points in drawn[0]] == np.bincount(model.predict(X)).tolist()
    assert_allclose(*(np.sort(np.vstack(each), axis=0) for each in drawn))
    # On noise it is a Gaussian cloud, where the model's own features fall into three arms.
    assert normaltest(np.vstack(drawn[0])).pvalue.min() > 0.01
    assert normaltest(model.embedding_).pvalue.max() < 0.01


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_clusters_of_any_width_keep_their_gaps(width, store):
    X = store(np.random.default_rng(0).normal(size=(60, width)) + 20 * (np.arange(60) % 2)[:, None])
    left, right = (x.get_offsets()[:, 0] for x in plot.clusters(LRCF(2).fit(X), X).collections)
    assert abs(left.mean() - right.mean()) > 5 * left.std()


def test_markers_are_the_features_that_differ_and_noise_has_none():
    model, X, y = cohort(6)
    ax = plot.markers(model, X, y)
    assert shown(ax.get_yticklabels()) == [f"{v}{g}" for v in ("$a$: _g", "b: ") for g in range(3)]
    cells, expected = ax.images[0].get_array(), X["b__0"].iloc[y.argsort(kind="stable")]
    assert_allclose(cells[3].filled(np.nan), (expected - expected.mean()) / expected.std(ddof=0))
    assert not plot.markers(*cohort(0)[:2]).images


def test_presence_counts_each_view():
    model, X, y = cohort(0)
    ax = plot.view_presence(X, model.views, np.array(NAMES)[y])
    assert shown(ax.get_yticklabels()) == ["$a$ (150)", "b (100)"]
    assert shown(ax.get_xticklabels()) == sorted(NAMES[:3])
    assert (
        plot.view_presence(X, model.views).images[0].get_array()[1].tolist() == [1] * 100 + [0] * 50
    )


@pytest.mark.parametrize(("has_structure", "title"), [(True, "Suggested: 3"), (False, "No sign")])
def test_the_counts_curve_says_whether_to_believe_it(has_structure, title):
    choice = Bunch(n_clusters=[2, 3], scores=[1, 2], stability=[0.5, 0.9], best_n_clusters=3)
    ax = plot.n_clusters(Bunch(**choice, has_structure=has_structure))
    assert title in ax.get_title()
    assert_array_equal(ax.lines[1].get_xydata(), [[2, 0.5], [3, 0.9]])


def test_pictures_do_not_depend_on_the_output_container():
    model, X, y = cohort(3)
    with config_context(transform_output="pandas"):
        assert len(plot.embedding(model.transform(X), y).collections) == 3
        assert len(plot.clusters(model, X).collections) == 3


def test_a_signature_is_drawn_by_view_with_its_frequencies():
    clusterer, X, y = cohort(6)
    counts = [{"$a$": 3, "b": 1}, 2]
    model = LWDRCV(clusterer.views, n_features_to_select=counts).fit(X, y)
    ax = plot.signature(model)
    assert shown(ax.get_yticklabels())[:3] == ["_g0", "_g1", "_g2"]
    assert shown(ax.get_legend().get_texts()) == ["$a$", "b"]
    assert [bar.get_width() for bar in ax.patches] == [*model.selection_frequency_[model.support_]]
    (curve,) = plot.signature_length(model).lines
    assert curve.get_xdata().tolist() == [2, 4]
    assert curve.get_ydata()[1] == model.cv_results_["left_out_accuracy"][model.best_index_]
    model.set_params(n_features_to_select=[*counts, None]).fit(X, y)
    assert plot.signature_length(model).lines[1].get_ydata()[0] > 0.9
