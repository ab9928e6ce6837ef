"""A baseline for each level: named, or found where the data demand it."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose
from samples import cohort

import glasskern as gk

PLANS = pd.DataFrame({"plan": ["annual", "monthly"], "age": 40.0})


def subscribers(seed=0, n=5000, months=48, days=0):
    """Monthly plans lose 5% a month, and annual ones 30% at each renewal."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": rng.choice(PLANS["plan"], n), "age": rng.normal(40, 10, n)})
    times = np.where(X["plan"] == "annual", 12 * rng.geometric(0.3, n), rng.geometric(0.05, n))
    times, ends = times - days / 30 * rng.random(n), rng.integers(1, months + 1, n)
    return X, pd.DataFrame({"months": np.minimum(times, ends), "left": times <= ends})


@pytest.mark.parametrize(("months", "days"), [(24, 0), (30, 0), (36, 0), (60, 0), (48, 10)])
@pytest.mark.parametrize("how", ["named", "found", "found in a number"])
def test_each_plan_keeps_its_own_curve(how, months, days):
    X, y = subscribers(months, months=months, days=days)
    rows, times = pd.concat([X, PLANS]), np.arange(24)
    if how == "found in a number":
        rows["plan"] = (rows["plan"] == "annual").astype(int)
    model = gk.AdditiveSurvival(strata="plan" if how == "named" else None).fit(rows[:-2], y)
    for plan, found in zip(PLANS["plan"], model.predict_survival(rows[-2:], times), strict=True):
        curve = KaplanMeierFitter().fit(*y[X["plan"] == plan].to_numpy(float).T)
        assert_allclose(found, curve.predict(times), atol=0.025)


@pytest.mark.parametrize("arguments", [{"proportional": True}, {"interactions": 0}])
def test_none_are_found_where_effects_may_not_change(arguments):
    assert gk.AdditiveSurvival(**arguments).fit(*subscribers()).interactions_ == []


@pytest.mark.parametrize("seed", range(4))
def test_proportional_levels_get_none(seed):
    X, y = cohort(3000, seed, strength=2)
    y["time"] = np.ceil(y["time"] * 10) if seed % 2 else y["time"]
    model = gk.AdditiveSurvival().fit(X.assign(d=(X.index % 20).astype(str)), y)
    assert not {("b", "(time)"), ("d", "(time)")} & set(model.interactions_)


@pytest.mark.filterwarnings("ignore:Starting with pandas version 4.0")  # From within lifelines.
@pytest.mark.parametrize("late", [False, True])
def test_effects_and_curves_are_those_of_a_stratified_cox_model(late):
    X, y = cohort(3000, late=late)
    X["site"] = (X["a"] + np.random.default_rng(1).normal(size=len(X)) > 0).astype(int)
    times = [name for name in y if name != "event"]
    y[times] = y[times].pow(1 + 2 * X["site"], axis=0)
    entry = "entry" if late else None
    cox = CoxPHFitter().fit(X.join(y), "time", "event", entry_col=entry, strata="site")
    lines = {"shapes": dict.fromkeys("abc", "linear"), "smoothing": 1e-4, "interactions": 0}
    model = gk.AdditiveSurvival(strata="site", proportional=True, **lines).fit(X, y)
    for name in "abc":
        found, error = model.contrast(name, 0, 1).iloc[0], cox.standard_errors_[name]
        assert found["difference"] == pytest.approx(cox.params_[name], abs=error / 2)
        assert found["upper"] - found["lower"] == pytest.approx(2 * 1.96 * error, rel=0.1)
    if not late:  # lifelines' baseline takes no notice of late entry.
        expected = cox.predict_survival_function(X[:40], [0.1, 0.4, 1]).T.loc[X.index[:40]]
        assert_allclose(model.predict_survival(X[:40], [0.1, 0.4, 1]), expected, atol=0.04)


def test_strata_survive_steps_edits_and_a_table():
    X, y = subscribers()
    model = gk.AdditiveSurvival(strata="plan", interactions=0).fit(X, y)
    expected = model.predict_survival(PLANS, [11, 23])
    stepped = gk.discretize(model, X, y)
    edited = gk.edit(model, "age", {20: 0.0, 60: 0.0}, reason="Not allowed", X=X, y=y)
    for each in (stepped, edited):
        assert_allclose(each.predict_survival(PLANS, [11, 23]), expected, atol=0.01)
    table = gk.edit(model, "age", None, reason="Barred").table().set_index("value")["effect"]
    assert_allclose(np.exp(table.iloc[0] + table[PLANS["plan"]]), model.predict(PLANS), rtol=0.02)
    barred = gk.edit(model, "plan", None, reason="Barred", X=X, y=y)
    assert barred.predict_survival(PLANS[["age"]], 11).max() < 0.85


def test_small_empty_and_new_levels_get_curves():
    X, y = cohort(300)
    X["site"] = np.where(X.index < 6, "quiet", (X.index % 40).astype(str))
    y.loc[:5, "event"], X.loc[6:9, "site"] = False, None
    model = gk.AdditiveSurvival(strata="site").fit(X, y)
    rows = X[:12].assign(site=["quiet", "1", None, "new"] * 3)
    found, bounds = model.predict_survival(rows, 0.5), model.confidence_interval(rows, 0.5)
    assert ((bounds[..., 0] < found) & (found < bounds[..., 1]) & (bounds[..., 1] < 1)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strata": "site"}, "'site', which has 120 levels, and the most is 100"),
        ({"strata": ["b", "c"]}, "one column"),
        ({"strata": "e"}, "strata names"),
        ({"strata": "b", "groups": "b"}, "only one of those roles"),
        ({"strata": "b", "interactions": [("b", "(time)")]}, "own baselines already"),
    ],
)
def test_bad_strata_are_refused(arguments, message):
    X, y = cohort(600)
    with pytest.raises(ValueError, match=message):
        gk.AdditiveSurvival(**arguments).fit(X.assign(site=X.index % 120), y)
