"""`max_terms`, and the concurvity that tells which terms could stand in for each other."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.estimators.fitting.few_terms import best_terms
from glasskern.metrics.overlap import Spans


def table(n=1500, seed=0):
    """The twins say the same, and each matters more than "small"."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=["noise", "a", "twin", "small", "b"])
    X["twin"] = X["a"] + 0.05 * X["twin"]
    sums = X["a"] + X["twin"] + 0.5 * np.sin(2 * X["small"]) + X["b"]
    return X, sums, rng


@pytest.mark.parametrize("kind", ["number", "count", "two", "three", "ordered", "lifetime"])
def test_of_two_columns_that_say_the_same_one_is_enough(kind):
    X, sums, rng = table()
    noisy = sums + rng.logistic(size=len(X)) / 2
    model, y = {
        "number": (gk.AdditiveRegressor(), 1e100 * noisy),
        "count": (gk.AdditiveRegressor(family="poisson"), rng.poisson(np.exp(sums / 2))),
        "two": (gk.AdditiveClassifier(), noisy > 0),
        "three": (gk.AdditiveClassifier(), np.digitize(noisy, [-1, 1])),
        "ordered": (gk.AdditiveClassifier(ordinal=True), np.digitize(noisy, [-1, 1])),
        "lifetime": (gk.AdditiveSurvival(), np.c_[np.exp(-noisy), noisy > -2]),
    }[kind]
    model.set_params(max_terms=3, max_knots=12).fit(X, y)
    terms = set(model.summary().index) - {"(time)"}
    assert terms in ({"a", "small", "b"}, {"twin", "small", "b"})
    assert model.certificate_.converged
    assert list(model.feature_names_in_) == list(X)
    for rows in (X[list(terms)], X.to_numpy()):
        assert_allclose(model.predict(rows), model.predict(X))


def test_a_small_model_is_saved_edited_and_chosen_anew_in_each_fold(tmp_path):
    X, sums, rng = table(400)
    y = rng.normal(sums + 3 * X["b"] * X["small"])
    gk.save(gk.AdditiveRegressor(max_terms=4, max_knots=8).fit(X, y), tmp_path / "model.json")
    model = gk.load(tmp_path / "model.json")
    assert model.interactions_ == [("small", "b")]
    assert (len(model.summary()), model.n_features_in_) == (4, 5)
    assert model.summary()["p_value"].isna().all()
    assert "noise" not in gk.to_sql(model, table="rows", dialect="sqlite")
    stepped = gk.edit(gk.discretize(model, X, y), "b", None, reason="Barred")
    assert len(stepped.summary()) == 2
    assert gk.validate(stepped, X, y, cv=2).scores.loc["R²", "model"] > 0.1
    with pytest.raises(ValueError, match="'noise'"):
        gk.validate(model, X.drop(columns="noise"), y, cv=2)


def test_a_limit_that_is_not_reached_changes_nothing():
    X, sums, rng = table(300)
    y = rng.normal(sums)
    found = (gk.AdditiveRegressor(max_terms=most).fit(X, y).summary() for most in (None, 50))
    pd.testing.assert_frame_equal(*found)


def test_groups_and_an_offset_stay():
    X, sums, rng = table(300)
    X["clinic"], y = X.index % 20, rng.normal(sums)
    model = gk.AdditiveRegressor(max_terms=2, groups="clinic", offset="b", interactions=0).fit(X, y)
    assert set(model.summary().index) in ({"a", "clinic"}, {"twin", "clinic"})
    assert_allclose(model.explain(X)["(offset)"], X["b"])


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_what_trying_every_set_does(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(200, 9)) + rng.normal(size=(200, 3)) @ rng.normal(size=(3, 9))
    values /= np.linalg.norm(values, axis=0)
    target, keys = values @ rng.normal(size=9), [*((j,) for j in range(7)), (0, 1), (2, 5)]
    places = {key: np.array([k]) for k, key in enumerate(keys)}

    def error(chosen):
        return np.linalg.lstsq(values[:, [keys.index(key) for key in chosen]], target)[1].item()

    allowed = [s for s in combinations(keys, 4) if all((j,) in s for key in s for j in key)]
    found = best_terms(Spans(places, values.T @ values, (values.T @ target)[:, None]), 4)
    assert tuple(sorted(found, key=keys.index)) in allowed
    assert error(found) == pytest.approx(min(map(error, allowed)))


def test_concurvity_is_the_share_that_other_columns_explain(tmp_path):
    X, sums, rng = table(3000)
    X["twin"] = X["a"] + rng.normal(size=3000) / 2
    lines = gk.AdditiveRegressor(interactions=0, shapes=dict.fromkeys(["a", "twin"], "linear"))
    found = lines.fit(X, rng.normal(sums + X["twin"])).summary()["concurvity"]
    assert_allclose(found[["a", "twin", "small", "b"]], [0.8, 0.8, 0, 0], atol=0.02)
    gk.report(lines, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    paragraph = page.split("<p>A term's importance")[1].split("</p>")[0]
    assert all(f"{words} is" in paragraph for words in ("concurvity", "p-value"))
    assert gk.edit(lines, "twin", None, reason="Barred").summary()["concurvity"].isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_terms": 0}, "max_terms must be"),
        ({"max_terms": 2, "hurdle": True, "family": "gamma"}, "can't go with hurdle"),
        ({"max_terms": 2, "time": "a"}, "can't go with time"),
    ],
)
def test_bad_limits_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(**arguments).fit(*table(50)[:2])


def test_a_strong_pair_displaces_weaker_columns():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=["a", "b", "c", "d", "noise"])
    X["g"] = rng.choice([-1, 1], n)
    y = 2 * X["a"] + 0.6 * X["b"] * (1 + X["g"]) + 0.5 * X["c"] + 0.4 * X["d"] + rng.normal(size=n)
    model = gk.AdditiveRegressor(max_terms=5).fit(X, y)
    assert set(model.summary().index) == {"a", "b", "c", "g", "b & g"}
    for name in (lambda: gk.plot(model, "d"), lambda: gk.discretize(model, X, y, edges={"d": [0]})):
        with pytest.raises(ValueError, match="'d', which max_terms left out"):
            name()


def test_postcodes_can_stand_in_for_their_region_and_other_levels_cannot():
    rng, n = np.random.default_rng(0), 2000
    codes = rng.integers(100, size=n)
    X = pd.DataFrame({"code": codes, "region": codes // 10, "other": rng.integers(10, size=n)})
    y = codes // 10 % 2 + X["other"] % 2 + rng.normal(size=n)
    model = gk.AdditiveRegressor(interactions=0, categorical=list(X)).fit(X, y)
    found = model.summary()["concurvity"]
    assert found["region"] == 1
    assert found["other"] < 0.03
