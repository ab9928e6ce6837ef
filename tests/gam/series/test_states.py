"""Series with states, beside other columns and each other: effects, intervals and paths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glasskern as gk
from glasskern.estimators.base import fitted_record


def shops(seed, n_shops=1, n=132, together=1.0):
    """Weeks of a wandering level, a season and a wandering price, with the log of the mean."""
    rng = np.random.default_rng(seed)

    def walk(step, count):
        return np.cumsum(rng.normal(0, step, (n, count)), axis=0)

    common = together * (walk(0.015, 1) + rng.normal(0, 0.04, (n, 1)))
    common += 0.2 * np.sin(2 * np.pi * np.arange(n)[:, None] / 52.18)
    price = walk(0.1, n_shops) + rng.normal(0, 0.3, (n, n_shops))
    linear = rng.normal(4, 0.5, n_shops) + common + walk(0.015, n_shops) - 0.2 * price
    when = pd.date_range("2020", periods=n, freq="W").repeat(n_shops)
    X = pd.DataFrame({"when": when, "shop": np.tile(np.arange(n_shops), n), "price": price.ravel()})
    return X, linear.ravel(), rng


def fitted(X, y, n=None, **arguments):
    return gk.AdditiveRegressor(time="when", series="shop", **arguments).fit(X[:n], y[:n])


OUTCOMES = {
    "gaussian": lambda linear, rng: 100 * linear + rng.normal(0, 5, len(linear)),
    "huber": lambda linear, rng: 100 * linear + 4 * rng.standard_t(5, len(linear)),
    "gamma": lambda linear, rng: np.exp(linear) * rng.gamma(200, 1 / 200, len(linear)),
    "poisson": lambda linear, rng: rng.poisson(np.exp(linear)),
    "negative_binomial": lambda linear, rng: rng.negative_binomial(20, expit(3 - linear)),
    "tweedie": lambda linear, rng: rng.gamma(4 * rng.poisson(np.exp(linear)), 0.25),
    "binomial": lambda linear, rng: rng.binomial(300, expit(linear - 4)),
}


@pytest.mark.parametrize("family", OUTCOMES)
def test_every_family_has_states_and_intervals_that_cover(family):
    covered, effects = [], []
    for seed in range(4):
        X, linear, rng = shops(seed, 6)
        y, roles = OUTCOMES[family](linear, rng), {}
        if family == "binomial":
            X["trials"], roles = 300, {"exposure": "trials"}
        model = fitted(X, y, 720, family=family, **roles)
        assert model.certificate_.converged
        low, high = model.predict_interval(X[720:]).T
        covered.append(np.mean((low <= y[720:]) & (y[720:] <= high)))
        effects.append(model.contrast("price", -0.5, 0.5)["difference"].item())
    assert 0.85 < np.mean(covered) < 0.97
    unit = 100 if family in ("gaussian", "huber") else 1
    assert np.mean(effects) / unit == pytest.approx(-0.2, rel=0.15)


@pytest.mark.parametrize("shapes", [None, {"price": "decreasing"}])
def test_an_effect_is_told_from_a_level_that_moves_with_it(shapes):
    rng, when = np.random.default_rng(0), pd.date_range("2010", periods=200, freq="MS")
    level = np.cumsum(rng.normal(0, 3, 200))
    X = pd.DataFrame(
        {"when": when, "shop": 0, "price": 30 * (when.year > 2017) + rng.normal(0, 9, 200)}
    )
    model = fitted(X, level + 60 * (when.year > 2017) - 0.5 * X["price"].to_numpy(), shapes=shapes)
    assert model.contrast("price", 0, 10)["difference"].item() == pytest.approx(-5, abs=1)
    assert list(model.events_["when"]) == [pd.Timestamp("2018")]


@pytest.mark.parametrize("together", [0, 1])
def test_totals_over_weeks_and_shops_have_the_right_spread(together):
    scores = []
    for seed in range(16):
        X, linear, rng = shops(seed, 8, together=together)
        y = OUTCOMES["gaussian"](linear, rng)
        draws = fitted(X[["when", "shop"]], y + 20 * X["price"], 960).sample(
            X[960:], 300, random_state=0
        )
        actual = (y + 20 * X["price"]).to_numpy()[960:]
        errors = (draws - actual[:, None]).reshape(12, 8, -1).sum(axis=0)
        errors = np.vstack([errors.sum(axis=0), errors])
        scores.append(errors.mean(axis=1) / errors.std(axis=1))
    of_all, of_each = np.square(scores)[:, 0], np.square(scores)[:, 1:]
    assert 0.8 < np.sqrt(of_each.mean()) < 1.1
    assert 0.55 < np.sqrt(of_all.mean()) < 1.3  # Sixteen totals give it to within a fifth.


def test_draws_have_the_intervals_and_are_the_same_in_any_call():
    X, linear, rng = shops(0, 4)
    model = fitted(X, OUTCOMES["gamma"](linear, rng), 400)
    rows = pd.concat([X[380:], X[-8:].assign(shop=9), X[-1:].assign(when=pd.Timestamp("2120"))])
    draws, bounds = model.sample(rows, 2000, random_state=0), model.predict_interval(rows)
    inside = np.mean((bounds[:, :1] <= draws) & (draws <= bounds[:, 1:]), axis=1)
    assert_allclose(inside, 0.9, atol=0.03)
    early, late = (model.sample(X.iloc[[k]], 2000, random_state=0)[0] for k in (-5, -1))
    assert np.corrcoef(early, late)[0, 1] > 0.5


def test_a_short_series_and_a_new_one_borrow_the_season():
    X, linear, rng = shops(0, 10, n=182, together=0)
    y, is_past = OUTCOMES["gamma"](linear, rng), X.index < 1560
    is_known = is_past & ((X["shop"] > 0) | (X.index >= 1520))
    model, is_asked = fitted(X[is_known], y[is_known]), ~is_past & (X["shop"] == 0)
    season = 0.2 * np.sin(2 * np.pi * np.arange(156, 182) / 52.18)
    with pytest.warns(UserWarning, match="unseen labels"):
        of_new = model.predict(X[is_asked].assign(shop=99, price=0))
    for found in np.log([of_new, model.predict(X[is_asked].assign(price=0))]):
        assert np.std(found - season) < 0.03 < 0.06 < np.std(season)
    assert np.abs(np.log(model.predict(X[is_asked])) - linear[is_asked]).mean() < 0.1


def test_unrelated_series_of_any_size_are_forecast_as_if_alone():
    rng, months = np.random.default_rng(0), np.arange(72)
    own = [1e6 * (9 + np.sin(months * np.pi / 6)), 5 + months / 9, np.full(72, -3.0)]
    own = [each + rng.normal(0, 0.02 * abs(each[0]), 72) for each in own]
    X = pd.DataFrame({"when": pd.date_range("2015", periods=72, freq="MS")})
    table = pd.concat([X.assign(shop=k) for k in range(3)])
    model = fitted(table[table.index < 60], np.concatenate([each[:60] for each in own]))
    for k, y in enumerate(own):
        alone = fitted(X.assign(shop=k), y, 60, family="gaussian").predict_interval(
            X.assign(shop=k)[60:]
        )
        assert_allclose(model.predict_interval(X.assign(shop=k)[60:]), alone, rtol=0.02)


def test_series_of_zeros_and_of_rare_amounts_do_no_harm():
    X, linear, rng = shops(0, 4)
    y = np.exp(linear) * rng.gamma(50, 1 / 50, len(X)) * (X["shop"] > 0)
    y = np.where((X["shop"] == 1) & (rng.random(len(X)) > 0.1), 0, y)
    found = fitted(X, y, 480).predict(X[480:]).reshape(-1, 4).mean(axis=0)
    assert found[0] < 0.01
    assert_allclose(found[1:], y[:480].reshape(-1, 4).mean(axis=0)[1:], rtol=0.6)


def test_many_rows_of_a_date_share_its_noise():
    rng, days = np.random.default_rng(0), pd.date_range("2024", periods=220)
    of_days, X = rng.normal(0, 2, 220).repeat(30), pd.DataFrame({"when": days.repeat(30)})
    model = gk.AdditiveRegressor(time="when").fit(
        X[:6000], (of_days + rng.normal(size=6600))[:6000]
    )
    draws = model.sample(X[6000:6030], 2000, random_state=0)
    assert model.dispersion_ == pytest.approx(1, rel=0.1)
    assert draws.mean(axis=0).std() == pytest.approx(2, rel=0.2)


def test_the_order_of_the_rows_the_labels_and_the_unit_change_nothing():
    X, linear, rng = shops(0, 5)
    y, order = OUTCOMES["gaussian"](linear, rng), rng.permutation(600)
    renamed = X.assign(shop=4 - X["shop"])
    expected = fitted(X, y, 600).predict(X)
    assert_allclose(
        fitted(renamed.iloc[order], 1e6 * y[order]).predict(renamed) / 1e6, expected, rtol=5e-3
    )


def test_a_holiday_at_the_end_is_no_break():
    rng, when = np.random.default_rng(0), pd.date_range("2024", periods=24 * 70, freq="h")
    mean = 100 + 20 * np.sin(2 * np.pi * when.hour.to_numpy() / 24)
    y = mean + rng.normal(size=len(when)) - 40 * (np.arange(len(when)) // 24 == 59)
    model = gk.AdditiveRegressor(time="when").fit(pd.DataFrame({"when": when[:1440]}), y[:1440])
    assert list(model.events_["kind"]).count("break") == 0
    assert_allclose(model.predict(pd.DataFrame({"when": when[-120:]})), mean[-120:], rtol=0.05)


def test_a_long_series_keeps_few_knots_and_its_events():
    rng, X = np.random.default_rng(0), pd.DataFrame({"when": pd.date_range("1900", periods=30_000)})
    y = np.cumsum(rng.normal(0, 0.1, 30_000)) + rng.normal(size=30_000) + 30 * (X.index == 777)
    model = gk.AdditiveRegressor(time="when", cycles={"when": ()}).fit(X, y)
    assert fitted_record(model).predictors[0].term((0,)).axes[0].size < 14_000
    low, high = model.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.91, abs=0.03)
    assert model.predict(X[776:779]) == pytest.approx(y[776:779], abs=3)


def test_more_smoothing_steadies_the_level():
    X, linear, _ = shops(0)
    rough, smooth = (
        gk.AdditiveRegressor(time="when", smoothing={"when": factor})
        .fit(X[["when"]], linear)
        .explain(X)
        for factor in (1, 1000)
    )
    assert smooth["when"].diff().std() < 0.1 * rough["when"].diff().std()


@pytest.mark.parametrize("term", ["price", "when (year)", ("when", "shop")])
def test_an_edited_model_is_fitted_again_around_its_edit(term):
    X, linear, rng = shops(0, 3)
    y = OUTCOMES["gaussian"](linear, rng)
    model, effects = fitted(X, y), {"price": {-9: 0.0, 9: 0.0}, "when (year)": {100: 5.0}}.get(term)
    edited = gk.edit(model, term, effects, reason="to see", X=X, y=y)
    assert set(model.explain(X)) - set(edited.explain(X)) == (set() if effects else {"when & shop"})
    assert edited.score(X, y) > 0.9
    assert_allclose(edited.explain(X).sum(axis=1), edited.predict(X))


def test_series_of_many_sizes_share_a_factor():
    X, linear, rng = shops(0, 12)
    y = rng.poisson(np.exp(linear + X["shop"] / 3 + 0.2 * X["price"]))
    assert fitted(X[["when", "shop"]], y).family_ == "gamma"
