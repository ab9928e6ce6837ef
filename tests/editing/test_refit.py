"""A model's second year: `refit` keeps what was approved, and `compare` says what moved."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone

import glasskern as gk
from glasskern.editing.replay import replayed
from glasskern.runtime.values import replace

PLACES = ["term", "value", "kind"]


@cache
def year(number):
    """Income matters twice as much in the second."""
    rng, n = np.random.default_rng(number), 900
    X = pd.DataFrame(
        {
            "income": rng.uniform(0, 100, n).round(),
            "age": rng.uniform(20, 70, n).round(),
            "job": rng.choice(list("abcd"), n),
            "home": rng.choice(["own", "rent", "<b>"], n),
            "sex": rng.choice(["f", "m"], n),
        }
    )
    z = number * (X["income"] - 50) / 50 + (X["age"] - 45) / 20 + 1.5 * (X["job"] == "d")
    return X, z + (X["home"] == "own") / 2 - 0.5, rng.random(n)


def loans(number):
    X, z, draws = year(number)
    return X, pd.Series(draws < expit(z), name="good")


@cache
def banded(pairs=()):
    model = gk.AdditiveClassifier(shapes={"income": "increasing"}, interactions=list(pairs))
    edges = {"income": [20, 40, 60, 80], "age": [30, 45, 60]}
    return gk.discretize(model.fit(*loans(1)), *loans(1), edges=edges)


@cache
def card():
    barred = gk.edit(banded(), "sex", None, reason="Barred.")
    edited = gk.edit(barred, "home", {"rent": 0.25}, reason="Policy.")
    return gk.edit(edited, "(intercept)", edited.table()["effect"][0] - 0.3, reason="Prudence.")


def effects(model, term):
    return model.table().query("term == @term").set_index("value")["effect"]


def test_a_scorecard_keeps_its_rows_edits_and_shapes(tmp_path):
    gk.save(card(), tmp_path / "card.json")
    X, y = loans(2)
    new = gk.refit(gk.load(tmp_path / "card.json"), X.drop(columns="sex"), y)
    assert new.table()[PLACES].equals(card().table()[PLACES])
    assert effects(new, "home").equals(effects(card(), "home"))
    shares = new.table().query("term == 'home'").set_index("value")["share"]
    assert shares["own"] == pytest.approx((X["home"] == "own").mean())
    assert new.summary()["concurvity"].notna().all()
    income = effects(new, "income")[:5]
    assert income.is_monotonic_increasing
    assert np.ptp(income) > 1.4 * np.ptp(effects(card(), "income")[:5])
    assert expit(new.decision_function(X) + 0.3).mean() == pytest.approx(y.mean(), abs=1e-3)
    assert new.history_ == [*card().history_, {"action": "refit", "rows": 900, "held": "home"}]


def test_a_scorecard_keeps_its_edits_where_rows_are_new_or_lacking():
    X, y = loans(2)
    kept = ~X["income"].between(60, 79)
    with pytest.warns(UserWarning, match="no rows at|new levels"):
        new = gk.refit(card(), X[kept].replace({"home": {"rent": "boat"}}), y[kept])
    assert new.table()[PLACES].equals(card().table()[PLACES])
    assert effects(new, "home").equals(effects(card(), "home"))
    assert effects(new, "income")[:5].is_monotonic_increasing
    assert new.history_[-1]["new_levels"] == "home: 'boat'"
    assert new.history_[-1]["empty"] == "income: '60 to under 80'; home: 'rent'"


def test_cross_validation_repeats_a_refit():
    X, y = loans(2)
    old = gk.AdditiveClassifier(interactions=0).fit(X[["job"]], y)
    old = gk.edit(old, "(intercept)", 1.0, reason="Prudence.")
    again = replayed(gk.refit(old, X, y)._fitted, clone(old), X[["job"]], y, None)
    assert [change["action"] for change in again.history_] == ["edit", "refit"]


@pytest.mark.parametrize("pairs", [(), (("income", "job"), ("age", "job"))])
def test_what_is_empty_or_new_is_reported_and_nothing_is_lost(pairs, tmp_path):
    old, (X, y) = banded(pairs), loans(2)
    kept = ~X["income"].between(60, 79) & (X["age"] < 60) & (X["job"] != "d")
    X, y = X[kept].replace({"home": {"<b>": "boat"}}), y[kept]
    with pytest.warns(UserWarning, match="no rows at|new levels") as caught:
        new = gk.refit(old, X, y)
    assert len(caught) == 5
    assert new.history_[-1]["new_levels"] == "home: 'boat'"
    empty = "income: '60 to under 80'; age: '60 and over'; job: 'd'; home: '<b>'"
    assert new.history_[-1]["empty"] == empty
    gk.save(new, tmp_path / "new.json")
    with pytest.warns(UserWarning, match="no rows at|new levels"):
        third = gk.refit(gk.load(tmp_path / "new.json"), X, y)
    with pytest.warns(UserWarning, match="no rows at"):
        edited = gk.edit(new, "sex", None, reason="Barred.", X=X, y=y)
    for model in (new, third, edited):
        moved = effects(model, "age") - effects(old, "age")
        assert moved["60 and over"] == pytest.approx(moved["45 to under 60"])
        moved = effects(model, "job") - effects(old, "job")
        assert moved["d"] == pytest.approx(moved[X["job"]].mean())
        for job in "abcd":
            rows = X.iloc[[0] * 5].assign(income=[10, 30, 50, 70, 90], job=job, home="own")
            assert np.diff(model.decision_function(rows)).min() > -1e-9
        was, now = (effects(each, "income").to_numpy() for each in (old, model))
        assert now[2] > np.mean(now[:2]) + 0.5  # An empty bin does not hold the others at 0.
        assert (now[3] - now[2]) / (now[4] - now[2]) == pytest.approx(
            (was[3] - was[2]) / (was[4] - was[2])
        )
    assert new.table()[PLACES].equals(old.table()[PLACES])
    curve = new.curve("age").query("value == 60")
    assert (curve["upper"] - curve["lower"]).item() > 0.2


@pytest.mark.parametrize("kind", ["classes", "ordered", "counts", "survival"])
def test_the_same_rows_give_the_same_model_and_a_level_outlives_its_rows(kind):
    X, z, draws = year(1)
    X, grades = X[["income", "job"]], np.digitize(z + np.log(draws / (1 - draws)), [-1, 1])
    model, y = {
        "classes": (gk.AdditiveClassifier(), grades),
        "ordered": (gk.AdditiveClassifier(ordinal=list("lmh")), np.array(list("lmh"))[grades]),
        "counts": (gk.AdditiveRegressor(family="poisson"), grades),
        "survival": (
            gk.AdditiveSurvival(),
            pd.DataFrame({"duration": -np.log(draws) / np.exp(z), "event": draws > 0.1}),
        ),
    }[kind]
    old = model.set_params(interactions=0, max_knots=6).fit(X, y)
    same = gk.compare(old, gk.refit(old, X, y), X)
    assert same.terms["change"].max() < 1e-3
    kept = (X["job"] != "d").to_numpy()
    with pytest.warns(UserWarning, match="'job' has no rows at 'd'"):
        new = gk.refit(old, X[kept], y[kept])
    assert gk.compare(old, new, X).terms.loc["job", "change"] < 0.3 * same.terms.loc["job", "old"]
    if kind != "survival":
        assert (np.diff(new.confidence_interval(X[~kept])) > 0).all()


def test_compare_counts_the_moves_and_names_the_terms():
    X, y = loans(2)
    new = gk.refit(card(), X, y)
    found = gk.compare(banded(), new, X)
    assert found.terms.loc["sex", "status"] == "old only"
    assert found.terms.index[0] == "income"
    moved = new.explain(X)["income"] - banded().explain(X)["income"]
    assert found.terms.loc["income", "change"] == pytest.approx(moved.std(ddof=0))
    moves = new.predict_proba(X)[:, 1] - banded().predict_proba(X)[:, 1]
    counts = [((low <= moves) & (moves < high)).sum() for low, high in found.rows.to_numpy()[:, :2]]
    assert found.rows["count"].tolist() == counts
    assert_allclose(found.rows["share"].sum(), 1)


def test_prices_move_by_ratios():
    X, z, _ = year(1)
    old = gk.AdditiveRegressor(family="gamma", interactions=0).fit(X[["job"]], np.exp(z))
    found = gk.compare(old, gk.refit(old, X, 1.07 * np.exp(z)), X)
    assert found.rows.loc["+5% to +10%", "share"] == 1
    assert "+7.0%" in found.headline
    plain = gk.AdditiveRegressor(interactions=0).fit(X[["job"]], np.exp(z))
    assert gk.compare(old, plain, X).terms["change"].isna().all()
    with pytest.raises(ValueError, match="one outcome"):
        gk.compare(old, banded(), X)


def test_an_effect_that_changes_over_time_is_compared_at_one_time():
    X, _, draws = year(1)
    X = X[["income"]]
    y = pd.DataFrame({"duration": (-np.log(draws)) ** (0.3 + X["income"] / 50), "event": True})
    y.loc[::20, "event"] = False
    old = gk.AdditiveSurvival(interactions=[("income", "(time)")], max_knots=4).fit(X, y)
    (time,) = old._fitted.derived
    later = clone(old)._adopt(replace(old._fitted, derived=(replace(time, at=4 * time.at),)))
    assert (later.explain(X) - old.explain(X))["income & (time)"].std() > 0.05
    assert gk.compare(old, later, X).terms["change"].max() == 0


def test_a_curve_that_loses_a_stretch_is_reported():
    old, (X, y) = gk.AdditiveClassifier(interactions=0).fit(*loans(1)), loans(2)
    assert "narrower" not in gk.refit(old, X[:100], y[:100]).history_[-1]
    with pytest.warns(UserWarning, match="'age' had at least .* outside its range"):
        new = gk.refit(old, X[X["age"] < 55], y[X["age"] < 55])
    assert new.history_[-1]["narrower"] == "age"


def test_what_cannot_be_served_is_refused():
    X, y = loans(2)
    smooth = gk.AdditiveClassifier(interactions=0).fit(X[["age", "job"]], y, X["income"] + 1)
    with pytest.raises(ValueError, match="fitted with weights"):
        gk.refit(smooth, X, y)
    with pytest.raises(ValueError, match="'age' has no values"):
        gk.refit(smooth, X.assign(age=np.nan), y, sample_weight=X["income"] + 1)
    paired = gk.AdditiveClassifier(interactions=[("age", "job")]).fit(X[["age", "job"]], y)
    with pytest.raises(ValueError, match="'age & job' cannot be fitted again"):
        gk.refit(paired, X.assign(age=40), y)
    dated = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    series = gk.AdditiveRegressor(time="day", family="gaussian").fit(dated, X["age"][:60])
    with pytest.raises(ValueError, match="without time"):
        gk.refit(series, dated, X["age"][:60])
    frame = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=2)
    with pytest.raises(TypeError, match="Dask"):
        gk.compare(smooth, smooth, frame)
    with pytest.raises(TypeError, match="Dask"):
        gk.refit(smooth, frame, y)


def sloped(slope, lead):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 1500), "g": rng.choice(list("abc"), 1500)})
    return X, X["x"] * (slope + lead * (X["g"] == "c")) + rng.normal(size=1500)


def test_a_shaped_curve_beside_an_edit_is_fitted_again_where_its_shape_allows():
    model = gk.AdditiveRegressor(interactions=[("x", "g")], shapes={"x": "increasing"})
    edited = gk.edit(model.fit(*sloped(1, -0.8)), "g", {"a": 0.0}, reason="A cap.")
    steeper = gk.refit(edited, *sloped(2, -0.8))
    assert steeper.history_[-1]["held"] == "g, x & g"
    ends = pd.DataFrame({"x": [2, 8], "g": "b"})
    assert np.diff(steeper.predict(ends)) == pytest.approx(12, abs=0.6)
    with pytest.warns(UserWarning, match="The curve of 'x' stays as it was"):
        flatter = gk.refit(edited, *sloped(0, 0))
    line = pd.DataFrame({"x": np.linspace(-5, 15, 200), "g": "c"})
    assert np.diff(flatter.predict(line)).min() > -1e-9


def test_only_a_place_that_once_had_rows_is_ever_empty():
    X, y = sloped(1, 1)
    model = gk.AdditiveRegressor(family="gamma", interactions=0).fit(X, y := y + 9)
    with pytest.warns(UserWarning, match="new levels|no rows at 'c'"):
        second = gk.refit(model, X.replace("c", "new"), y)
    is_kept = X["g"] != "c"
    with pytest.warns(UserWarning, match="no rows at 'c', so"):
        third = gk.refit(second, X[is_kept], y[is_kept])
    assert third.history_[-1]["empty"] == "g: 'c'"
    assert "empty" not in gk.refit(third, X, y).history_[-1]
