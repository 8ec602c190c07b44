import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import normalize

from bench.reference.lwdr import view_slices
from viewfold import LWDR, LWDRCV

from .problems import TIGHT, assert_close, make_views

SIZES = pytest.mark.parametrize("sizes", [(4, 4, 4), (90, 70, 5)])
SCALINGS = pytest.mark.parametrize("scaling", ["standard", "cosine", "pareto"])


def unit_rows(X, widths, least):
    views = [X[:, view] for view in view_slices(widths)]
    return np.hstack([normalize(view) if view.shape[1] >= least else view for view in views])


@SIZES
@SCALINGS
def test_scalings_follow_their_formulas(sizes, scaling):
    X, y, widths = make_views(sizes, (10, 1, 5))
    X = X * np.arange(1, 17) + 2
    rows = unit_rows(X, widths, {"standard": 99, "cosine": 2, "pareto": 10}[scaling])
    power = {"standard": 1, "cosine": 0, "pareto": np.repeat([0.5, 1, 1], widths)}[scaling]
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0) ** power
    for view in view_slices(widths):
        scaled[:, view] /= np.sqrt((scaled[:, view] ** 2).sum(axis=1).mean())
    model = LWDR(widths, scaling=scaling, **TIGHT).fit(X, y)
    assert_close(model.transform(X), LWDR(widths, scaling=None, **TIGHT).fit_transform(scaled, y))
    assert_close(model.transform(X), rows @ model.coef_.T + model.intercept_, 1e-10)


@pytest.mark.parametrize("size", [30, 700])
def test_auto_keeps_lengths_that_matter_and_drops_those_that_do_not(size):
    rng = np.random.default_rng(0)
    y = np.arange(2 * size) % 2
    direction = rng.uniform(1, 2, 12) + 0.1 * rng.normal(size=(len(y), 12))
    assert LWDR().fit(direction * (1 + y[:, None]), y).scaling_ == "standard"
    direction[:, 0] += 0.3 * y
    assert LWDR().fit(direction * rng.lognormal(0, 2, (len(y), 1)), y).scaling_ != "standard"


@pytest.mark.parametrize("size", [300, 3000])
def test_a_narrow_view_keeps_its_lengths_beside_one_that_must_lose_them(size):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2 * size)
    counts = (rng.normal(size=(len(y), 20)) + rng.normal(size=(3, 20))[y]) * rng.lognormal(
        0, 2, (len(y), 1)
    )
    body = [170, 70] * (1 + 0.2 * y[:, None]) * (1 + 0.04 * rng.normal(size=(len(y), 2)))
    X = np.hstack([counts, body])
    model = LWDR([20, 2]).fit(X[:size], y[:size])
    assert model.score(X[size:], y[size:]) > 0.99
    X[:, :20] = np.nan
    assert model.score(X[size:], y[size:]) > 0.98


@SIZES
@pytest.mark.parametrize("scaling", ["auto", "standard", "cosine", "pareto", None])
def test_degenerate_columns_and_rows(sizes, scaling):
    X, y, _ = make_views(sizes, (5, 4))
    X[:, 2] = 0.7
    X = np.hstack([X, X[:, :5], np.full((len(y), 3), 0.1), np.zeros((len(y), 2))])
    X[0, 5:9] = 0
    X[1] = X[2]
    model = LWDR([5, 4, 5, 3, 2], scaling=scaling).fit(X, y)
    assert np.isfinite(model.decision_function(np.vstack([X, np.zeros(19)]))).all()
    assert_array_equal(model.coef_[:, [2, 11, 14, 15, 16, 17, 18]], 0)
    assert_array_equal(model.view_weights_[3:], 0)
    assert model.view_weights_[0] == pytest.approx(model.view_weights_[2], abs=1e-4)


@pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
def test_constant_data_gives_the_class_shares(estimator):
    y = np.array([0, 0, 0, 1] * 5)
    features = estimator([2, 2]).fit_transform(np.ones((20, 4)), y)
    assert_close(
        features / features.sum(axis=1, keepdims=True), np.tile([0.65, 0.35], (20, 1)), 0.25
    )


@SIZES
@pytest.mark.parametrize("scaling", ["auto", "standard", "cosine"])
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_units_of_a_view_change_nothing(sizes, scaling, factor):
    X, y, widths = make_views(sizes)
    other = X * np.repeat([1, factor, 1], widths)
    model = LWDR(widths, scaling=scaling, **TIGHT)
    assert_close(model.fit_transform(other, y), model.fit_transform(X, y))


@SIZES
@pytest.mark.parametrize("scaling", ["standard", None])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_offset_changes_nothing(sizes, scaling, kernel):
    X, y, widths = make_views(sizes)
    model = LWDR(widths, scaling=scaling, kernel=kernel, **TIGHT)
    assert_close(model.fit_transform(X + 1e6, y), model.fit_transform(X, y))


@pytest.mark.parametrize("estimator", [LWDR, LWDRCV])
@pytest.mark.parametrize("offset", [0, 5, 1e6])
def test_one_telling_column_is_not_swamped_by_a_wide_view(estimator, offset):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = np.column_stack([y + 0.2 * rng.normal(size=300), 1e9 * rng.normal(size=(300, 1000))])
    X += offset
    assert estimator([1, 1000]).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_unscaled_views_of_very_different_size_are_still_solved(dtype):
    X, y, widths = make_views((4, 4, 4), (3, 20))
    X = (X * np.repeat([1e9, 1], widths)).astype(dtype)
    model = LWDR(widths, scaling=None).fit(X, y)
    assert model.dual_gap_ <= 1e-4
    # The large view is as good as unpenalised, and so is one only a thousandth its size.
    milder = X.astype(float) * np.repeat([1e-3, 1], widths)
    wanted = LWDR(widths, scaling=None).fit(milder, y).objective_history_[-1]
    assert model.objective_history_[-1] == pytest.approx(wanted, rel=2e-4)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("level", [1, 0.3, -7e5])
@pytest.mark.parametrize("size", [20, 400])
def test_a_float32_column_that_varies_by_rounding_alone_is_constant(size, level, streamed):
    X, y, widths = make_views((size,) * 3)
    X, rng, level = X.astype(np.float32), np.random.default_rng(0), np.float32(level)
    X[:, 0] = level + np.spacing(level) * rng.integers(-1, 2, len(y))
    X[:, 1] = level * (1 + 1e-6 * y)  # a few more steps than rounding gives
    model = LWDR(widths, scaling="standard")
    (model.partial_fit if streamed else model.fit)(X, y)
    assert not model.coef_[:, 0].any()
    assert model.coef_[:, 1].any()


def views_of_two_kinds(n_rows, n_classes, width, seed):
    """One view tells the classes by direction, under wild lengths, and one by length alone."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2 * n_classes, size=n_rows)
    directions = (
        3 + 1.5 * rng.normal(size=(n_classes, width))[y // 2] + rng.normal(size=(n_rows, width))
    )
    lengths = (1 + y[:, None] % 2) * rng.uniform(1, 2, (n_rows, width))
    return np.hstack([directions * rng.lognormal(0, 1.5, (n_rows, 1)), lengths]), y


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_classes", "width"), [(2, 12), (3, 40)])
@pytest.mark.parametrize(
    ("n", "route"), [(150, "fit"), (3000, "fit"), (3000, "batches"), (150, "tuned")]
)
@pytest.mark.heavy
def test_each_view_gets_the_scaling_that_it_needs(n, route, n_classes, width, seed):
    X, y = views_of_two_kinds(n + 1000, n_classes, width, seed)
    views = {"directions": slice(width), "lengths": slice(width, None)}
    model = LWDRCV(views, kernels=["linear"]) if route == "tuned" else LWDR(views, **TIGHT)
    for rows in np.array_split(np.arange(n), 4 if route == "batches" else 1):
        (model.partial_fit if route == "batches" else model.fit)(X[rows], y[rows])
    assert model.scaling_["directions"] != model.scaling_["lengths"] == "standard"
    assert model.score(X[n:], y[n:]) > 0.97
    if route != "tuned":
        named = LWDR(views, scaling=model.scaling_, **TIGHT).fit(X[:n], y[:n])
        assert_close(model.coef_, named.coef_)


@SIZES
def test_scalings_can_be_named_by_view(sizes):
    X, y, widths = make_views(sizes, (10, 4, 12))
    names, blocks = ["pareto", "cosine", "standard"], np.hsplit(X + 2, [10, 14])
    blocks = [normalize(blocks[0]), normalize(blocks[1]), blocks[2]]
    blocks = [
        (b - b.mean(0)) / b.std(0) ** power for b, power in zip(blocks, (0.5, 0, 1), strict=True)
    ]
    scaled = np.hstack([block / np.sqrt(block.var(axis=0).sum()) for block in blocks])
    wanted = LWDR(widths, scaling=None, **TIGHT).fit_transform(scaled, y)
    for scaling in names, dict(zip(["view0", "view1", "view2"], names, strict=True)):
        assert_close(LWDR(widths, scaling=scaling, **TIGHT).fit_transform(X + 2, y), wanted)
    assert LWDR(widths, scaling=["cosine"] * 3).fit(X, y).scaling_ == "cosine"


def test_views_that_a_dict_leaves_out_are_scaled_as_they_need():
    X, y = views_of_two_kinds(300, 2, 12, 0)
    model = LWDR([12, 12], scaling={"view1": "standard"}).fit(X, y)
    assert model.scaling_["view0"] in ("pareto", "cosine")


@pytest.mark.parametrize(
    ("scaling", "message"),
    [
        (["standard"], "1 entries"),
        ({"view9": "cosine"}, "names"),
        (["cosine", None, "auto"], "one of"),
    ],
)
def test_a_bad_scaling_by_view_is_refused(scaling, message):
    X, y, widths = make_views()
    with pytest.raises(ValueError, match=message):
        LWDR(widths, scaling=scaling).fit(X, y)
