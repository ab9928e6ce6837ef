"""Merged levels share their effects, in every term and through all that is done to the model."""

from functools import cache
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from engines import assert_equal, by_sql
from sklearn.model_selection import KFold

import glasskern as gk
from glasskern.cli.main import main
from glasskern.editing.merging import best_groups

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STATES = [f"s{k:02}" for k in range(42)]
TERRITORIES = {frozenset(STATES[k::3]) for k in range(3)}


@cache
def rows():
    rng, n = np.random.default_rng(0), 900
    state, grade, age = rng.integers(0, 42, n), rng.integers(0, 6, n), rng.uniform(-1, 1, n)
    grades = pd.Categorical.from_codes(grade, list("fedcba"), ordered=True)
    X = pd.DataFrame({"state": np.take(STATES, state), "grade": grades, "age": age})
    y = (state % 3) * (2 + age) + np.take([0, 0, 1, 1, 0, 0], grade) + rng.normal(0, 0.3, n)
    return X, y


@cache
def smooth():
    return gk.AdditiveRegressor(interactions=[("state", "age")], max_knots=5).fit(*rows())


@cache
def merged():
    return gk.discretize(smooth(), *rows(), max_bands=3, max_levels=3)


def groups(model, column):
    table = model.table().query("term == @column")
    return set(table.groupby("group")["value"].agg(frozenset))


def assert_tied(model):
    assert groups(model, "state") == TERRITORIES
    for age in (-0.9, 0.9):
        found = model.predict(pd.DataFrame({"state": STATES, "grade": "a", "age": age}))
        assert np.ptp(found.reshape(-1, 3), axis=0).max() < 1e-12
        assert np.diff(np.sort(found[:3])).min() > 0.1


@pytest.mark.parametrize("is_ordered", [False, True])
def test_the_groups_are_the_best_of_all(is_ordered):
    rng = np.random.default_rng(0)
    effects, weights = rng.normal(size=6), rng.exponential(size=6)

    def left(own):
        means = np.bincount(own, weights * effects) / np.maximum(np.bincount(own, weights), 1e-99)
        return weights @ (effects - means[own]) ** 2

    every = np.array(list(product(range(3), repeat=6)))
    every = every[(np.diff(every) >= 0).all(axis=1)] if is_ordered else every
    found = best_groups(effects[:, None], weights, 3, is_ordered)
    assert left(found) == pytest.approx(min(map(left, every)))


def test_groups_show_and_score_alike_everywhere(tmp_path):
    gk.save(merged(), tmp_path / "model.json")
    model, X = gk.load(tmp_path / "model.json"), rows()[0][:50]
    assert_tied(model)
    assert groups(model, "grade") == set(map(frozenset, ["fe", "dc", "ba"]))  # Only neighbours.
    found = by_sql("duckdb", model, X, {"state": "TEXT", "grade": "TEXT"})
    assert_equal(found, {"prediction": model.predict(X)})
    gk.to_excel(model, tmp_path / "model.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "model.xlsx")["1 state"]
    assert ("s01", "level", "group 2") in [row[:3] for row in sheet.values]
    assert model.history_[0]["groups of grade"] == "1: f, e; 2: d, c; 3: b, a"


def test_a_level_that_later_rows_lack_keeps_its_group():
    X, y = rows()
    kept = ~X["state"].isin(["s00", "s04"])
    assert_tied(gk.discretize(merged(), X[kept], y[kept], max_bands=3))
    assert_tied(gk.edit(merged(), "grade", {"f": 0}, reason="Filed", X=X[kept], y=y[kept]))


@pytest.mark.parametrize("lacking", [[], ["s00", "s04", "f"], STATES[1::3], ["d", "c"]])
def test_a_refit_keeps_the_groups(lacking):
    X, y = rows()
    kept = ~X.isin(lacking).any(axis=1)
    new = gk.refit(merged(), X[kept], y[kept] + np.where(X["grade"][kept] > "c", 0.5, 0))
    assert_tied(new)
    assert new.table()["group"].equals(merged().table()["group"])
    grades = new.table().query("term == 'grade'").groupby("group")["effect"]
    assert (grades.max() - grades.min()).max() < 1e-12
    assert grades.mean().iloc[2] - grades.mean().iloc[0] == pytest.approx(0.5, abs=0.1)
    assert ("empty" in new.history_[-1]) == (len(lacking) in (2, 14))  # Only a whole group is.


def test_groups_of_noise_stay_small_until_new_rows_speak():
    X, rng = rows()[0][["state", "age"]], np.random.default_rng(1)
    y = 1000 * rng.normal(size=len(X))
    whole = gk.AdditiveRegressor(interactions=0).fit(X, y)
    model = gk.discretize(whole, X, y, max_levels=3)
    edited = gk.edit(model, "age", None, reason="Barred", X=X, y=y)
    again = gk.refit(model, X, y)
    levels, *grouped = (each.explain(X)["state"] for each in (whole, model, edited, again))
    assert all(0.5 * levels.std() < each.std() < 1.1 * levels.std() for each in grouped)
    signal = 1000 * grouped[0] / grouped[0].std()
    new = gk.refit(model, X, signal + rng.permutation(y))
    assert new.explain(X)["state"].std() == pytest.approx(1000, rel=0.1)


def test_any_member_edits_its_group():
    edited = gk.edit(merged(), "state", {"s04": 9}, reason="Filed")
    assert_tied(gk.edit(edited, ("age", "state"), {(0.9, "s05"): -1}, reason="Filed"))
    assert (edited.explain(rows()[0])["state"] == 9).equals(rows()[0]["state"].isin(STATES[1::3]))
    with pytest.raises(ValueError, match="one group"):
        gk.edit(merged(), "state", {"s01": 1, "s04": 2}, reason="Filed")


def test_an_ordered_category_keeps_its_shape():
    X, y = rows()[0][["grade", "age"]], rows()[1] + rows()[0]["grade"].cat.codes / 3
    model = gk.AdditiveRegressor(shapes={"grade": "increasing"}, interactions=[("grade", "age")])
    model = gk.discretize(model.fit(X, y), X, y, max_levels={"grade": 3})
    for age in (-1, 0, 1):
        steps = np.diff(model.predict(pd.DataFrame({"grade": list("fedcba"), "age": age})))
        assert steps.min() > -1e-12
        assert 1 <= np.count_nonzero(steps > 1e-12) <= 2


def test_cross_validation_chooses_the_groups_anew():
    X, y = rows()[0][["state"]], rows()[1]
    model = gk.discretize(gk.AdditiveRegressor().fit(X, y), X, y, max_levels=5)
    folds, errors = KFold(2), []
    for train, test in folds.split(X):
        own = X.iloc[train], y[train]
        alike = gk.discretize(gk.AdditiveRegressor().fit(*own), *own, max_levels=5)
        assert groups(alike, "state") != groups(model, "state")
        errors.append(alike.predict(X.iloc[test]) - y[test])
    found = gk.validate(model, X, y, cv=folds).scores["model"]["RMSE"]
    assert found == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_the_command_merges_and_lists(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = rows()[0], pd.Series(rows()[1], name="y")
    X.assign(y=y).to_csv("rows.csv", index=False)
    gk.save(gk.AdditiveRegressor().fit(X[["state"]], y), "a.json")
    main(["discretize", "a.json", "rows.csv", "--max-levels", "3", "--out", "b.json"])
    assert groups(gk.load("b.json"), "state") == TERRITORIES
    assert "s01, s04" in capsys.readouterr().out


@pytest.mark.parametrize("most", [1, 2.5, {"age": 3}, {"town": 3}, {"state": 0}])
def test_a_bad_limit_is_refused(most):
    with pytest.raises((TypeError, ValueError), match="max_levels"):
        gk.discretize(smooth(), *rows(), max_levels=most)
