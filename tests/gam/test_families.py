"""Families, offsets and exposures, several classes, and bands."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import numbers
from scipy.special import expit, softmax
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import GridSearchCV, KFold

import glasskern as gk

FAMILIES = ["gaussian", "poisson", "gamma", "tweedie", "negative_binomial"]


def policies(n=600, size=3.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(-2, 2, n), "years": rng.uniform(0.2, 3, n)})
    rate = size * np.exp(np.sin(X["age"]))
    return X, rate.to_numpy(), rng.poisson(rate * X["years"] * rng.gamma(5, 0.2, n))


@pytest.mark.parametrize("family", FAMILIES)
def test_exposure_scales_the_prediction_and_its_unit_changes_nothing(family):
    X, rate, y = policies()
    y = y + 0.1 * (family == "gamma")
    model = gk.AdditiveRegressor(family=family, exposure="years").fit(X, y)
    assert list(model.explain(X)) == ["(intercept)", "age"]
    assert np.std(model.predict(X) / X["years"] / rate) < 0.1
    assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * model.predict(X))
    days = X.assign(years=365 * X["years"])
    other = gk.AdditiveRegressor(family=family, exposure="years").fit(days, y)
    assert_allclose(other.predict(days), model.predict(X), rtol=1e-6)
    assert_allclose(other.confidence_interval(days), model.confidence_interval(X), rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_weight_of_a_curve_is_the_exposure(family):
    X, _, y = policies()
    X["young"] = X["age"] < 0
    model = gk.AdditiveRegressor(family=family, exposure="years", interactions=[("age", "young")])
    model.fit(X, y + 0.1, np.full(len(y), 2))
    expected = 2 * X.groupby("young")["years"].sum()
    assert_allclose(model.curve("young")["weight"], expected)
    assert_allclose(model.curve(("age", "young")).groupby("value_2")["weight"].sum(), expected)


def test_an_offset_is_no_credit_to_the_score():
    X, _, y = policies()
    by_exposure = gk.AdditiveRegressor(family="poisson", exposure="years").fit(X, y).score(X, y)
    X["years"] = np.log(X["years"])
    by_offset = gk.AdditiveRegressor(family="poisson", offset="years").fit(X, y).score(X, y)
    assert by_offset == pytest.approx(by_exposure, abs=0.005)
    model = gk.AdditiveRegressor(offset="years").fit(X, y)
    expected = 1 - np.mean((y - model.predict(X)) ** 2) / np.var(y - X["years"])
    assert model.score(X, y) == pytest.approx(expected)


def test_a_grid_search_scores_with_the_exposure():
    X, _, y = policies()
    model = gk.AdditiveRegressor(family="poisson", exposure="years")
    search = GridSearchCV(model, {"smoothing": [1.0]}, cv=2).fit(X, y)
    train, test = next(KFold(2).split(X))
    years = X["years"][test]
    rates = model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) / years
    expected = d2_tweedie_score(y[test] / years, rates, sample_weight=years, power=1)
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize("size", [0.02, 1e6])
def test_poisson_totals_are_met(size):
    X, _, y = policies(size=size)
    model = gk.AdditiveRegressor(family="poisson", exposure="years").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-6)


def test_the_negative_binomial_finds_its_overdispersion():
    X, _, y = policies(5000)
    model = gk.AdditiveRegressor(family="negative_binomial", exposure="years").fit(X, y)
    assert model.dispersion_ == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("family", ["gaussian", "poisson", None])
def test_an_offset_is_added_as_it_is(family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000), "known": rng.normal(2, 1, 3000)})
    score = X["known"] + np.sin(X["x"]) - 2
    y = {
        "gaussian": score,
        "poisson": rng.poisson(np.exp(score)),
        None: rng.random(3000) < expit(score),
    }
    model = (
        gk.AdditiveRegressor(family=family, offset="known")
        if family
        else gk.AdditiveClassifier(offset="known")
    )
    terms = model.fit(X, y[family]).explain(X)
    assert list(terms) == ["(intercept)", "(offset)", "x"]
    assert np.abs(terms.sum(axis=1) - score).mean() < 0.15


@pytest.mark.parametrize(
    ("arguments", "change", "message"),
    [
        ({"family": "poisson"}, lambda X, y: (X, y - 1), "'claims' is negative.*Poisson"),
        ({"family": "gamma"}, lambda X, y: (X, y), "'claims' is 0 or negative.*gamma"),
        ({"family": "tweedie"}, lambda X, y: (X, y * 0), "'claims' is 0 in every row"),
        ({"family": "tweedie", "power": 3}, lambda X, y: (X, y), "power must be from 1 to 2"),
        ({"power": 1.2}, lambda X, y: (X, y), "power is for"),
        ({"exposure": "age"}, lambda X, y: (X, y), "'age' is negative"),
        ({"exposure": "years"}, lambda X, y: (X.mask(X > 2.9), y), "'years' has a missing value"),
        ({"offset": np.ones(600)}, lambda X, y: (X, y), "name of a column"),
    ],
)
def test_mistakes_are_named(arguments, change, message):
    X, _, y = policies()
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(**arguments).fit(*change(X, pd.Series(y, name="claims")))


def test_three_classes():
    X, signal, _, _ = numbers(2000)
    truth = softmax(np.column_stack([signal, 2 * X[:, 0] * X[:, 2], 0 * signal]), axis=1)
    drawn = (np.random.default_rng(1).random((2000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    y = np.array(["a", "b", "c"])[drawn]
    model = gk.AdditiveClassifier().fit(X, y)
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.05
    assert (0, 2) in model.interactions_
    assert_allclose(model.explain(X)["b"].sum(axis=1), model.decision_function(X)[:, 1], atol=1e-10)
    assert set(model.curve(0)["class"]) == {"a", "b", "c"}
    with pytest.raises(ValueError, match=r"shapes speaks of.*3 classes"):
        gk.AdditiveClassifier(shapes={0: "increasing"}).fit(X, y)


@pytest.mark.parametrize("family", ["gaussian", "poisson", None])
def test_ninety_percent_bands_cover_about_that(family):
    on_curve, on_mean = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (600, 2))
        score = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 3
        mean = {"gaussian": score, "poisson": np.exp(score), None: expit(score)}[family]
        y = (
            rng.normal(mean, 0.5)
            if family == "gaussian"
            else rng.poisson(mean)
            if family
            else rng.random(600) < mean
        )
        model = (gk.AdditiveRegressor(family=family) if family else gk.AdditiveClassifier()).fit(
            X, y
        )
        curve = model.curve(0)
        true = np.sin(2 * curve["value"]) - np.sin(2 * X[:, 0]).mean()
        on_curve.append(true.between(curve["lower"], curve["upper"]).mean())
        low, high = model.confidence_interval(X).T
        on_mean.append(np.mean((low <= mean) & (mean <= high)))
    assert 0.85 <= np.mean(on_curve) <= 0.95
    assert 0.85 <= np.mean(on_mean) <= 0.95
