from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from samples import numbers
from scipy.special import ndtri

import glasskern as gk
from glasskern.model.reading.contrasts import contrast
from glasskern.model.reading.effects import Effects

BAND = ["effect", "lower", "upper"]
DAY = pd.Timestamp("2020-01-01")
SAVED = Path(__file__).parents[1] / "storage" / "saved" / "version_1"


@pytest.fixture(scope="module")
def fitted():
    rng, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=["a", "b", "line", "bowl", "pay"])
    X["plan"], X["on"] = rng.choice(list("pqr"), n), rng.random(n) < 0.4
    X["store"] = [f"s{k}" for k in rng.integers(50, size=n)]
    X["day"] = DAY + pd.to_timedelta(rng.integers(400, size=n), "D")
    X["wait"] = pd.to_timedelta(rng.integers(90, size=n), "min")
    y = np.sin(X["a"]) + X["a"] * X["b"] + X["line"] + X["bowl"] ** 2 + X["pay"] + X["on"]
    y += (X["plan"] == "q") * (1 + X["a"]) + X["store"].str[1:].astype(int) % 3 + rng.normal(size=n)
    X.loc[:99, "pay"], X.loc[100:199, "pay"] = -999, np.nan
    model = gk.AdditiveRegressor(
        interactions=[("a", "b"), ("a", "plan"), ("a", "b", "on")],
        max_order=3,
        shapes={"line": "linear", "bowl": "convex"},
        special={"pay": [-999]},
    )
    return model.fit(X, y), X


def width(frame):
    return (frame["upper"] - frame["lower"]).to_numpy()


def test_a_curve_at_its_own_values_is_the_same_curve(fitted):
    model, X = fitted
    for term in [*X.columns, *model.interactions_]:
        whole = model.curve(term)
        backwards = whole[::-1].reset_index(drop=True)
        at = backwards if isinstance(term, tuple) else backwards["value"].tolist()
        found = model.curve(term, at=at)
        assert_allclose(found[[*BAND, "weight"]], backwards[[*BAND, "weight"]], atol=1e-6)
        assert found["kind"].tolist() == backwards["kind"].tolist()
        assert list(found.columns) == list(whole.columns)


def test_a_curve_with_pooled_levels_and_classes_takes_its_own_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": [*rng.choice(list("abc"), 300), *(f"t{k}" for k in range(60))]})
    model = gk.AdditiveClassifier().fit(X, rng.integers(3, size=360))
    whole = model.curve("town")
    assert "pooled" in set(whole["kind"])
    assert_frame_equal(model.curve("town", at=whole["value"]), whole)
    assert model.curve("town", at="b")["class"].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"'t1'.*too seldom"):
        model.curve("town", at="t1")
    with pytest.raises(ValueError, match="two classes"):
        model.contrast("town", "a", "b")


def test_a_curve_at_rows_is_what_explain_gives(fitted):
    model, X = fitted
    terms, rows = model.explain(X), X
    for column in X:
        assert_allclose(model.curve(column, at=rows[column])["effect"], terms[column])
    tuples = list(zip(rows["plan"], rows["a"], strict=True))
    assert_allclose(model.curve(("plan", "a"), at=tuples)["effect"], terms["a & plan"])
    assert_allclose(model.curve("a & plan", at=rows)["effect"], terms["a & plan"])


def test_intervals_follow_the_level_and_grow_along_straight_ends(fitted):
    model, X = fitted
    ratio = width(model.curve("a", level=0.5)) / width(model.curve("a"))
    assert_allclose(ratio, ndtri(0.75) / ndtri(0.95))
    steps = np.array([0, 0.5, -1, 10, -100])
    widths = width(model.curve("line", at=X["line"].mean() + steps))
    assert_allclose(widths, np.abs(steps) * widths[2], rtol=1e-4, atol=1e-6)
    for side in (-1, 1):
        beyond = model.curve("bowl", at=side * np.array([5, 10, 100]))
        assert (np.diff(width(beyond)) > 0.1).all()
        assert not beyond["weight"].any()


@pytest.mark.parametrize(
    ("term", "base", "values"),
    [
        ("a", -1, [0.3, 9]),
        ("plan", "p", ["q", "r"]),
        ("on", False, [True]),
        ("pay", 0, [-999, None, 1.5]),
        ("line", 0, [50]),
        ("store", "s0", ["s1"]),
        ("day", DAY, [DAY + pd.Timedelta(days=99)]),
        ("wait", pd.Timedelta(0), [pd.Timedelta(hours=1)]),
        (("plan", "a"), ("p", 0), [("q", 1), ("r", -0.4)]),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'pay' has missing values")
def test_a_contrast_is_the_mean_change_over_the_training_rows(fitted, term, base, values):
    model, X = fitted

    def mean_at(value):
        cells = dict(zip(term, value, strict=True)) if isinstance(term, tuple) else {term: value}
        return model.predict(X.assign(**cells)).mean()

    found = model.contrast(term, base, values)
    assert list(found.columns) == ["difference", "lower", "upper"]
    assert found.index.tolist() == values
    assert_allclose(found["difference"], [mean_at(v) - mean_at(base) for v in values], atol=1e-6)
    assert (width(found) > 0).all()
    assert not model.contrast(term, base, base).to_numpy().any()


def test_close_values_have_a_narrow_interval(fitted):
    model, _ = fitted
    near, nearer, far = width(model.contrast("a", 0.3, [0.3001, 0.30001, 1]))
    assert_allclose(near, 10 * nearer, rtol=1e-3)
    assert near < far / 100


def test_a_fixed_feature_is_not_averaged(fitted):
    model, _ = fitted
    held = contrast(Effects.of(model._fitted), "plan", "p", "q", 0.95, fixed={0: 1.5})
    both = model.contrast(("plan", "a"), ("p", 1.5), ("q", 1.5))
    assert_allclose(held["difference"], both["difference"])
    assert_allclose(width(held), width(both), rtol=0.2)
    assert width(held) > 1.2 * width(model.contrast("plan", "p", "q"))


def test_a_large_category_has_the_errors_of_its_means(fitted):
    model, X = fitted
    counts = X["store"].value_counts()
    error = np.sqrt(model.dispersion_ * (1 / counts["s0"] + 1 / counts["s1"]))
    assert_allclose(width(model.contrast("store", "s0", "s1")), 2 * 1.96 * error, rtol=0.2)


@pytest.mark.parametrize("family", ["Gaussian", "Binomial", "Poisson"])
def test_linear_terms_with_little_smoothing_match_a_glm(family):
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.normal(size=2000)})
    X["on"] = 1.0 * (X["x"] + rng.normal(size=2000) > 0)
    theirs = getattr(sm.families, family)()
    mean = theirs.link.inverse((0.4 * X["x"] + 0.6 * X["on"]).to_numpy())
    arguments = {"shapes": {"x": "linear"}, "smoothing": 1e-3, "interactions": 0}
    if family == "Binomial":
        y, model = 1 * (rng.random(2000) < mean), gk.AdditiveClassifier(**arguments)
    elif family == "Poisson":
        y = rng.poisson(mean)
        model = gk.AdditiveRegressor(family="poisson", dispersion=1, **arguments)
    else:
        y, model = rng.normal(mean), gk.AdditiveRegressor(**arguments)
    glm = sm.GLM(y, sm.add_constant(X), theirs).fit()
    model.fit(X, y)
    for column in X:
        found = model.contrast(column, 0, 1, level=0.9).iloc[0].to_numpy()
        wanted = [glm.params[column], *glm.conf_int(0.1).loc[column]]
        assert_allclose(found[:3], wanted, atol=0.05 * glm.bse[column])
        assert_allclose(found[3:], [] if family == "Gaussian" else np.exp(found[:3]))


@pytest.mark.parametrize(
    ("term", "value", "message"),
    [
        ("plan", "P", "'P', which column 'plan' never had"),
        ("plan", [None], "a missing value, which column 'plan' never had"),
        ("a", np.nan, "a missing value, which column 'a' never had"),
        ("a", np.inf, "infinite value for column 'a'"),
        ("a", "high", "'a' should hold numbers"),
        ("day", 3, "'day' should hold dates"),
        ("a", [], "is empty"),
        ("a", [(1, 2)], "flat list"),
        (("a", "b"), [1, 2], "takes a tuple"),
        (("a", "b"), pd.DataFrame({"a": [1]}), "needs columns 'a'"),
    ],
)
def test_values_without_an_estimate_are_refused(fitted, term, value, message):
    model, _ = fitted
    with pytest.raises(ValueError, match=message):
        model.curve(term, at=value)
    with pytest.raises(ValueError, match=message):
        model.contrast(term, value, value)


def test_bad_levels_and_lengths_are_refused(fitted):
    model, _ = fitted
    with pytest.raises(ValueError, match="level"):
        model.contrast("a", 0, 1, level=95)
    with pytest.raises(ValueError, match="level"):
        model.curve("a", level=0)
    with pytest.raises(ValueError, match="one base, or one for each"):
        model.contrast("a", [0, 1], 1)


def test_a_kernel_model_has_differences_without_bounds():
    X, _, _, classes = numbers()
    model = gk.KernelLogisticClassifier().fit(X, classes)
    term = model.summary().index.tolist()[0]
    found, curve = model.contrast(term, 0, 0.5), model.curve(term, at=[0, 0.5])
    assert_allclose(found["difference"], np.diff(curve["effect"]))
    assert found[["lower", "ratio_upper"]].isna().all(axis=None)
    assert curve["lower"].isna().all()


@pytest.mark.parametrize("name", ["additive_binary", "additive_counts"])
def test_version_1_files_have_contrasts(name):
    model = gk.load(SAVED / f"{name}.model.json")
    for term in model.summary().index:
        whole = model.curve(term).query("weight > 0 and kind == 'value'")
        whole = whole[whole.filter(like="kind").eq("value").all(axis=1)]
        assert_allclose(model.curve(term, at=whole)[BAND], whole[BAND], atol=1e-6)
        assert (width(model.contrast(term, whole[:1], whole[1:])) > 0).all()


def test_a_saved_model_has_the_same_contrasts(fitted, tmp_path):
    model, _ = fitted
    gk.save(model, tmp_path / "model.json")
    loaded = gk.load(tmp_path / "model.json")
    for asked in (("a", 0, 1), ("store", "s0", "s1")):
        assert_frame_equal(loaded.contrast(*asked), model.contrast(*asked))


def test_the_interval_of_a_shrunk_effect_is_that_of_least_squares():
    on = np.arange(400) % 2 == 0
    noise = np.random.default_rng(0).normal(size=400)
    y = 0.25 * on + noise - np.where(on, noise[on].mean(), noise[~on].mean())
    model = gk.AdditiveRegressor(dispersion=1).fit(pd.DataFrame({"on": on}), y)
    difference, *bounds = model.contrast("on", False, True).iloc[0]
    assert difference < 0.23
    assert_allclose(bounds, [0.25 - 0.196, 0.25 + 0.196], atol=1e-3)


def test_an_effect_that_is_shrunk_to_nothing_keeps_a_wide_interval():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((1000, 12)) < 0.5), rng.normal(size=1000)
    X_and_constant = np.column_stack([X, np.ones(1000)])
    y -= X_and_constant @ np.linalg.lstsq(X_and_constant, y)[0]
    found = gk.AdditiveRegressor(dispersion=1, smoothing=100).fit(X, y).contrast(3, False, True)
    assert_allclose(found.iloc[0], [0, -0.125, 0.125], atol=0.005)
