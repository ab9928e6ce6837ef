"""AdditiveSurvival against Cox's model and Kaplan-Meier, and its promises."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose
from samples import cohort
from sklearn.model_selection import cross_val_score

import glasskern as gk

LINEAR = {"interactions": 0, "shapes": dict.fromkeys("abc", "linear"), "smoothing": 1e-4}


def fading(n=3000, seed=0):
    """The hazard ratio of `treated` is 0.25 up to the time 0.5, and 1 after it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"treated": rng.random(n) < 0.5, "age": rng.normal(size=n)})
    early, total = np.where(X["treated"], 0.25, 1), rng.exponential(size=n) / np.exp(X["age"] / 2)
    times = np.where(total < early / 2, total / early, total - early / 2 + 0.5)
    ends = rng.uniform(0, 5, n)
    return X, pd.DataFrame({"years": np.minimum(times, ends), "died": times <= ends})


@pytest.fixture(scope="module")
def changing():
    return gk.AdditiveSurvival().fit(*fading())


@pytest.mark.filterwarnings("ignore:Starting with pandas version 4.0")  # From within lifelines.
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("strength", [1, 2.5])
def test_linear_terms_are_those_of_cox(strength, late):
    X, y = cohort(3000, strength=strength, late=late)
    cox = CoxPHFitter().fit(X.join(y), "time", "event", entry_col="entry" if late else None)
    model = gk.AdditiveSurvival(proportional=True, **LINEAR).fit(X, y)
    assert model.certificate_.converged
    for name in X:
        found, error = model.contrast(name, 0, 1).iloc[0], cox.standard_errors_[name]
        assert found["difference"] == pytest.approx(cox.params_[name], abs=error / 4)
        assert found["upper"] - found["lower"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_heavy_ties_do_not_shrink_a_hazard_ratio():
    X, y = cohort(20_000, ends=np.inf)
    model = gk.AdditiveSurvival(**LINEAR).fit(X, y.assign(time=np.ceil(y["time"] / 0.5)))
    assert model.contrast("a", 0, 1)["difference"].item() == pytest.approx(0.7, abs=0.025)


@pytest.mark.parametrize(("shape", "late"), [(0.4, False), (4, False), (1.5, True)])
def test_without_effects_the_curve_stays_in_the_kaplan_meier_band(shape, late):
    X, y = cohort(2000, strength=0, shape=shape, late=late)
    band = KaplanMeierFitter().fit(y["time"], y["event"], entry=y.get("entry")).confidence_interval_
    band = band[(band.iloc[:, 0] > 0) & (band.iloc[:, 1] < 1)]
    curve = gk.AdditiveSurvival().fit(X, y).predict_survival(X[:200], band.index).mean(axis=0)
    assert ((band.iloc[:, 0] <= curve) & (curve <= band.iloc[:, 1])).all()


@pytest.mark.parametrize(
    ("rows", "times", "expected"),
    [
        (
            [(1, 1, 0), (2, 1, 0), (2, 0, 0), (3, 1, 0), (3, 0, 1), (3, 0, 1)],
            [1, 2, 3],
            [0.75, 0.6, 0.4],
        ),
        ([(1, 1), (2, 1), (3, 1), *[(10, 0)] * 7], [3, 10], [0.7, 0.7]),
        ([(0, 1), (0, 0), (1, 1), (2, 0)], [0, 0.9999, 1, 2], [1, 0.375, 0.375, 0.375]),
        ([(1, 1), (2, 1)], [1, 2], [0.5, 0]),
    ],
    ids=["late entry", "a plateau", "events at 0", "none is left"],
)
def test_tied_times_give_kaplan_meier(rows, times, expected):
    y = np.repeat(rows, 500, axis=0)
    X = np.random.default_rng(0).normal(size=(len(y), 1))
    found = gk.AdditiveSurvival().fit(X, y).predict_survival(X, times)
    assert_allclose(found.mean(axis=0), expected, atol=0.005)


def test_no_hazard_is_run_up_before_the_first_entry(tmp_path):
    """Ages in whole years, of rows that all enter at 50, are the years since then plus 50."""
    X, y = fading(1000)
    y["years"] = np.ceil(2 * y["years"])
    pairs, times = [("treated", "(time)")], np.array([0, 0.5, 1, 3])
    since = gk.AdditiveSurvival(interactions=pairs).fit(X, y)
    ages = y.assign(years=y["years"] + 50, entry=50)
    gk.save(gk.AdditiveSurvival(interactions=pairs).fit(X, ages), tmp_path / "model.json")
    by_age = gk.load(tmp_path / "model.json")
    assert (by_age.predict_survival(X, [0, 25, 50]) == 1).all()
    assert_allclose(by_age.predict_survival(X, times + 50), since.predict_survival(X, times))
    assert_allclose(by_age.summary()["p_value"], since.summary()["p_value"], atol=1e-6)


def test_an_effect_that_changes_is_found_and_read_at_a_time(changing):
    assert changing.interactions_ == [("treated", "(time)")]
    early, late = (changing.contrast("treated", False, True, at=t).iloc[0] for t in (0.2, 1.5))
    assert early["ratio_lower"] < 0.25 < early["ratio_upper"] < 0.4
    assert 0.6 < late["ratio_lower"] < 1 < late["ratio_upper"]
    assert gk.AdditiveSurvival(proportional=True).fit(*fading()).interactions_ == []


def test_survival_is_the_integral_of_the_explained_hazard(changing):
    X, y = fading()
    edges = np.r_[changing.curve("(time)")["value"], 2 * y["years"].max()]
    middles = (edges[1:] + edges[:-1]) / 2
    hazards = np.exp([changing.explain(X[:20], at=t).sum(axis=1) for t in middles]).T
    expected = np.exp(-np.cumsum(hazards * np.diff(edges), axis=1))
    assert_allclose(changing.predict_survival(X[:20], edges[1:]), expected, rtol=1e-9)
    at_horizon = changing.predict_survival(X, changing.horizon_)[:, 0]
    assert_allclose(np.exp(-changing.predict(X)), at_horizon)
    assert changing.horizon_ == pytest.approx(y["years"][y["died"]].quantile(2 / 3), rel=0.01)


def test_score_is_concordance(changing):
    X, y = fading(500, seed=1)
    expected = concordance_index(y["years"], -changing.predict(X), y["died"])
    assert changing.score(X, y) == pytest.approx(expected)
    assert cross_val_score(gk.AdditiveSurvival(), X, y, cv=2).min() > 0.55


@pytest.mark.parametrize("shape", ["increasing", ("increasing", "convex"), "linear"])
def test_promises_hold_at_any_input_and_time(shape):
    X, y = fading(800)
    pairs = [("(time)", "age"), ("treated", "(time)"), ("age", "treated")]
    model = gk.AdditiveSurvival(shapes={"age": shape}, interactions=pairs).fit(X, y)
    assert model.certificate_.converged
    ages = np.r_[-1e12, -50, np.linspace(-4, 4, 41), 50, 1e12]
    edges = model.curve("(time)")["value"].to_numpy()
    times = np.sort(np.r_[edges, np.nextafter(edges, 0), np.geomspace(1e-300, 1e300, 61)])
    for treated in (False, True):
        curves = model.predict_survival(pd.DataFrame({"treated": treated, "age": ages}), times)
        assert (curves[:, 0] == 1).all()
        assert (np.diff(curves, axis=1) <= 0).all()
        assert curves.min() >= 0
        assert shape == "linear" or (np.diff(curves, axis=0) <= 1e-12).all()


def test_order_units_and_the_form_of_y_change_nothing(changing):
    X, y = fading()
    times, order = np.array([0.1, 1, 3]), np.random.default_rng(0).permutation(len(X))
    expected = changing.predict_survival(X, times)
    structured = np.array(list(zip(y["died"], y["years"], strict=True)), "?,f8")
    shuffled = gk.AdditiveSurvival().fit(X.iloc[order], structured[order], np.full(len(X), 1e-9))
    assert_allclose(shuffled.predict_survival(X, times), expected, atol=1e-6)
    spans = gk.AdditiveSurvival().fit(X, y.assign(years=pd.to_timedelta(y["years"], "D")))
    assert_allclose(spans.predict_survival(X, pd.to_timedelta(times, "D")), expected, atol=1e-6)
    assert spans.horizon_ / pd.Timedelta(days=1) == pytest.approx(changing.horizon_)
    with pytest.raises(ValueError, match="fitted on time spans"):
        spans.predict_survival(X, [365])


def test_a_weight_of_two_can_be_the_row_twice():
    X, y = cohort(400, late=True)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted = gk.AdditiveSurvival(frequency_weights=True).fit(X, y, counts)
    repeated = gk.AdditiveSurvival().fit(*(each.loc[each.index.repeat(counts)] for each in (X, y)))
    assert_allclose(*(m.predict_survival(X, [0.3, 1]) for m in (weighted, repeated)), atol=1e-5)


def test_groups_widen_the_interval_of_what_they_share():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(40), 30)
    X = pd.DataFrame({"site": site, "size": rng.normal(size=40)[site]})
    times = rng.exponential(size=len(X)) / np.exp(rng.normal(0, 0.8, 40)[site] + X["size"] / 2)
    y = np.column_stack([times, np.ones(len(X))])
    shapes = {"size": "linear"}
    grouped = gk.AdditiveSurvival(groups="site", shapes=shapes).fit(X, y)
    plain = gk.AdditiveSurvival(shapes=shapes).fit(X[["size"]], y)
    wide, narrow = (m.contrast("size", 0, 1).iloc[0] for m in (grouped, plain))
    assert wide["lower"] < 0.5 < wide["upper"]
    assert wide["upper"] - wide["lower"] > 2.5 * (narrow["upper"] - narrow["lower"])


def test_an_offset_multiplies_the_hazard():
    X, y = cohort(3000)
    model = gk.AdditiveSurvival(offset="a").fit(X.assign(a=0.7 * X["a"] + 5), y)
    assert model.contrast("b", 0, 1)["difference"].item() == pytest.approx(-0.5, abs=0.1)
    assert_allclose(model.predict(X.assign(a=1)), np.e * model.predict(X.assign(a=0)))


@pytest.mark.parametrize("y", [[(1, 1), (2, 0)], [(3, 1)], [(0, 1), (5, 0), (5, 0)]])
def test_a_handful_of_rows_fits(y):
    X = np.arange(len(y))[:, None]
    curves = gk.AdditiveSurvival().fit(X, y).predict_survival(X, [0, 10])
    assert (curves[:, 0] == 1).all()
    assert (curves[:, 1] < 1).all()


def test_a_saved_model_comes_back_whole(changing, tmp_path):
    gk.save(changing, tmp_path / "model.json")
    loaded, (X, _) = gk.load(tmp_path / "model.json"), fading(50)
    assert np.array_equal(loaded.predict_survival(X, [1, 2]), changing.predict_survival(X, [1, 2]))
    pd.testing.assert_frame_equal(loaded.summary(), changing.summary())
    assert loaded.horizon_ == changing.horizon_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"proportional": True, "interactions": [("a", "(time)")]}, "proportional=True forbids"),
        ({"interactions": [("a", "b", "(time)")]}, "joins only pairs"),
        ({"smoothing": {"(time)": 2}}, "the baseline, which is not smoothed"),
        ({"proportional": True, "smoothing": {("a", "(time)"): 2}}, "will not have"),
        ({"shapes": {"(time)": "increasing"}}, r"shapes names column '\(time\)'"),
        ({"proportional": "yes"}, "proportional must be"),
    ],
)
def test_what_cannot_be_fitted_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.AdditiveSurvival(**arguments).fit(*cohort(100))


def test_a_table_without_time_is_refused():
    X, y = cohort(100)
    with pytest.raises(ValueError, match=r"'time' is 0 in every row"):
        gk.AdditiveSurvival().fit(X, y.assign(time=0))
    with pytest.raises(ValueError, match="the model's own time"):
        gk.AdditiveSurvival().fit(X.rename(columns={"a": "(time)"}), y)
    with pytest.raises(ValueError, match="times is for a survival model"):
        gk.to_onnx(gk.AdditiveRegressor().fit(X, y["time"]), times=[1])


@pytest.mark.parametrize("size", [1, 2])
def test_small_groups_without_a_frailty_do_not_inflate_a_ratio(size):
    X, y = cohort(1500)
    model = gk.AdditiveSurvival(groups="id", interactions=0).fit(X.assign(id=X.index // size), y)
    assert model.contrast("a", -1, 1)["difference"].item() == pytest.approx(1.4, abs=0.2)


def test_an_effect_that_changes_counts_from_the_first_entry():
    X, y = cohort(300, late=True)
    y[["time", "entry"]] += 70
    model = gk.AdditiveSurvival(interactions=[("a", "(time)")]).fit(X, y)
    curves = model.predict_survival(X, [0, 50, y["entry"].min(), 71])
    assert (curves[:, :3] == 1).all()
    assert (curves[:, 3] < 1).all()
    assert model.contrast("a", 0, 1, at=71).columns.name == "at 71.0"


@pytest.mark.parametrize("unit", [1, pd.Timedelta(days=1)])
def test_no_term_is_read_before_the_start(unit):
    X, y = fading(600)
    pair = "treated", "(time)"
    model = gk.AdditiveSurvival(interactions=[pair]).fit(X, y.assign(years=y["years"] * unit))
    for argument, read in (
        ("at", lambda time: model.curve("(time)", at=[unit, time])),
        ("at", lambda time: model.curve(pair, at=(True, time))),
        ("at", lambda time: model.curve(pair[::-1], at=(time, True))),
        ("base", lambda time: model.contrast("(time)", time, unit)),
        ("value", lambda time: model.contrast(pair, (False, unit), (True, time))),
    ):
        read(0 * unit)
        with pytest.raises(
            ValueError, match=f"times in {argument} must be at least 0, but one is -1"
        ):
            read(-unit)
    assert len(model.curve("age", at=-1)) == len(model.contrast("age", -1, -2)) == 1
    pd.testing.assert_frame_equal(model.curve(pair, at=model.curve(pair)), model.curve(pair))


@pytest.mark.filterwarnings("ignore:Starting with pandas version 4.0")
def test_a_contrast_is_the_average_over_the_follow_up(changing):
    X, y = fading()
    cox = CoxPHFitter().fit(X.join(y), "years", "died").params_["treated"]
    whole, last = (
        changing.contrast("treated", False, True, **at).iloc[0]
        for at in ({}, {"at": changing.horizon_})
    )
    assert whole["difference"] == pytest.approx(cox, abs=0.12)
    assert whole["lower"] < cox < whole["upper"] < 0
    assert last["lower"] > whole["upper"]


@pytest.mark.parametrize("early", [[[20.5, 1, 20]], [[5.1, 1, 5], [30.2, 1, 29], [31, 0, 30.5]]])
def test_a_risk_set_of_a_row_or_two_is_little_evidence(early):
    rng = np.random.default_rng(0)
    entry, death = rng.uniform(40, 80, 6000), 90 * rng.weibull(5, 6000)
    y = np.c_[np.minimum(death, entry + 10), death <= entry + 10, entry][death > entry]
    X = rng.normal(size=(len(y) + len(early), 2))
    without, found = (
        gk.AdditiveSurvival().fit(X[: len(each)], each).predict_survival(X, [60]).mean()
        for each in (y, np.r_[y, early])
    )
    assert found == pytest.approx(without, abs=0.05)


def test_the_steps_of_a_constant_hazard_have_intervals_that_hold_it():
    rng = np.random.default_rng(2)
    times, ends = rng.exponential(60, 1000), rng.uniform(20, 140, 1000)
    y = np.c_[np.minimum(times, ends), times < ends]
    model = gk.AdditiveSurvival().fit(X := rng.normal(size=(1000, 1)), y)
    steps, true = model.curve("(time)"), -np.log(60) - model.explain(X)["(intercept)"].iloc[0]
    assert np.mean((steps["lower"] <= true) & (true <= steps["upper"])) >= 0.9
