"""The table alone, read as a person would read it, gives the model's predictions."""

import datetime as dt
from itertools import product

import numpy as np
import pandas as pd
import pytest
from rated import NUMBERS, awkward_rows, fitted, quietly, timed, training
from scipy.special import expit, softmax

import glasskern as gk

BASE = {"age": 33, "it's [a/b]": "007", "History": True}


def shares(places, x):
    """How much each of one side's places counts for a value."""
    kinds = places["kind"].to_numpy()
    if pd.isna(x):
        return kinds == "gap"
    if "level" in kinds:
        is_level = (kinds == "level") & (places["value"] == str(x)).to_numpy()
        return is_level if is_level.any() else kinds == "unseen"
    x = pd.Timedelta(str(x)) if isinstance(x, dt.time) else x
    x = x.total_seconds() if isinstance(x, pd.Timedelta) else x
    x = x.timestamp() if isinstance(x, pd.Timestamp) else x
    low, high = places["low"].to_numpy(), places["high"].to_numpy()
    if (is_code := np.isin(kinds, ["special code", "unseen"]) & (low == x)).any():
        return is_code
    if "band" in kinds:
        return (kinds == "band") & (low <= x) & (x < high)
    knots, found = low[kinds == "knot"], np.zeros(len(kinds))
    k = np.clip(np.searchsorted(knots, x, "right") - 1, 0, len(knots) - 2)
    t = (x - knots[k]) / (knots[k + 1] - knots[k])
    t = t if "straight on" in places["value"].iloc[0] else np.clip(t, 0, 1)
    found[k : k + 2] = 1 - t, t
    return found


def totals(table, rows, measure="effect"):
    found = np.full(len(rows), table[measure].iloc[0])
    for term, own in table[~table["term"].str.startswith("(")].groupby("term"):
        sides = []
        for name, suffix in zip(term.split(" & "), ["", "_2", "_3"], strict=False):
            places = own[[each + suffix for each in ("value", "kind", "low", "high")]]
            places = places.set_axis(["value", "kind", "low", "high"], axis=1).drop_duplicates()
            sides.append([shares(places, x) for x in rows[name]])
        for i, each in enumerate(zip(*sides, strict=True)):
            found[i] += np.prod(list(product(*each)), axis=1) @ own[measure]
    return found


@pytest.mark.parametrize(
    ("name", "base"),
    [
        *product(["counts", "risk", "stepped", "edited"], [None]),
        *product(["counts", "stepped", "classes", "ordinal", "survival"], [BASE]),
    ],
)
def test_the_table_alone_predicts(name, base):
    model = fitted(name)
    rows, table = awkward_rows(model), model.table(base=base)
    if name == "classes":
        found = softmax([totals(own, rows) for _, own in table.groupby("class")], axis=0).T
    elif name == "ordinal":
        cuts = table["effect"][table["kind"] == "threshold"].to_numpy()
        found = -np.diff(expit(totals(table, rows)[:, None] + cuts), prepend=1, append=0)
    elif name == "counts":
        found = np.exp(totals(table, rows) + rows["prior"]) * rows["years"]
    elif name == "survival":
        found = np.exp(totals(table, rows))
    else:
        found = expit(np.outer(totals(table, rows), [-1, 1]))
    expected = quietly(getattr(model, "predict_proba", model.predict), rows)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_dates_times_and_pooled_levels_are_tabled():
    model = fitted("timed")
    rows, table = pd.concat([awkward_rows(model), timed()[0][:20]]), model.table()
    meant = rows.replace({"debts": {float(np.float32(5.7)): 5.7}})
    np.testing.assert_allclose(totals(table, meant), quietly(model.predict, rows), rtol=1e-9)
    labels = {"under 2021-07-02 01:00:00 UTC", "12:20:00 and over", "(pooled or new level)"}
    assert labels | {"4 to under 5.7"} <= set(table["value"])


def test_the_knots_of_a_jump_are_told_apart():
    labels = set(fitted("edited").table()["value"].str.removesuffix(" (interpolate)"))
    assert labels >= {"just under 30", "30", "41", "just over 41"}
    dated = gk.edit(fitted("risk"), "day", {pd.Timestamp("2021-02-03"): 9}, reason="A fair.")
    assert dated.table().query("term == 'day'")["value"].is_unique


def test_what_no_table_holds_is_refused():
    X, z = training()
    X, z = X[NUMBERS].fillna(40)[:100], z[:100]
    with pytest.raises(ValueError, match="'age' bends between its knots"):
        gk.KernelLogisticClassifier(alpha=0.01).fit(X, z > 1).table()
    changing = gk.AdditiveSurvival(interactions=[("age", "(time)")], max_knots=4)
    quietly(changing.fit, X, pd.DataFrame({"duration": np.exp(-z), "event": z > -1}))
    with pytest.raises(ValueError, match="'age' changes with time"):
        changing.table()


def test_a_network_is_tabled_on_its_own_knots():
    X, z = training()
    X = X[NUMBERS].fillna(40)
    model = quietly(gk.SaturnnClassifier(random_state=0).fit, X[:150], z[:150] > 1)
    rows = pd.concat([X[:5], X[:5] * 9, -X[:5]])
    expected = model.decision_function(rows)
    np.testing.assert_allclose(totals(model.table(), rows), expected, atol=1e-9)


def test_the_base_has_ratio_one_and_shares_sum_to_one():
    table = fitted("stepped").table(base=BASE)
    age = table[table["term"] == "age"]
    assert age["ratio"][(age["low"] <= 33) & (age["high"] > 33)].tolist() == [1]
    assert table["ratio"][table["value"] == "007"].tolist() == [1]
    np.testing.assert_allclose(table.groupby("term")["share"].sum(), 1)


@pytest.mark.parametrize("adverse", ["bad", "good"])
def test_points_follow_their_definition(adverse):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.uniform(0, 10, 2000)})
    is_adverse = rng.random(2000) < expit(1 - 0.8 * X["income"])
    y = np.where(is_adverse, adverse, "fair")
    shape = "decreasing" if adverse == "good" else "increasing"
    model = gk.AdditiveClassifier(shapes={"income": shape}, special={"income": [-9]})
    table = quietly(model.fit, X, y).table(points=(600, 50, 20), adverse=adverse)
    knots = table[table["kind"] == "knot"]
    assert (np.diff(knots["points"]) >= -1e-9).all()
    assert table["kind"][table["low"] == -9].tolist() == ["unseen"]
    rows = pd.DataFrame({"income": knots["low"]})
    odds = model.decision_function(rows) * (-1 if adverse == "good" else 1)
    scores = np.interp(np.log([25, 50, 100]), odds, totals(table, rows, "points"))
    np.testing.assert_allclose(scores, [580, 600, 620])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("risk", {"points": (600, 50, 20)}, "adverse"),
        ("risk", {"points": (600, 0, 20), "adverse": "bad"}, "must be positive"),
        ("risk", {"adverse": "bad"}, "adverse is for points"),
        ("counts", {"points": (600, 50, 20)}, "two classes"),
        ("counts", {"base": {"years": 1}}, "'years', which has no term"),
        ("risk", {"base": {"zone": 5}}, "'zone' never had"),
        ("risk", {"base": {"age": [1, 2]}}, "one value"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(name).table(**arguments)
