"""Bands of a forecast: they come from the errors of one step, and widen with the horizon."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk


def wandering(seed, step=1.0, n=180):
    """Months: a season, noise, and a level that takes random steps."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"when": pd.date_range("2000", periods=n, freq="MS"), "price": rng.random(n)})
    season = 5 * np.sin(2 * np.pi * X.index / 12) - 3 * X["price"]
    return X, (season + np.cumsum(rng.normal(0, step, n)) + rng.normal(size=n)).to_numpy()


def band(model, X):
    if hasattr(model, "predict_interval"):
        return model.predict_interval(X)
    return model.predict_quantiles(X)[:, [0, -1]]


@pytest.mark.parametrize("estimator", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
@pytest.mark.parametrize("step", [0, 1])
def test_the_band_covers_the_future(estimator, step):
    covered, growth = [], []
    for seed in range(10):
        X, y = wandering(seed, step)
        low, high = band(estimator(time="when").fit(X[:156], y[:156]), X).T
        covered.append(np.mean(((low <= y) & (y <= high))[156:]))
        growth.append((high - low)[-6:].mean() / (high - low)[:156].mean())
    assert 0.8 < np.mean(covered) < 0.985
    assert np.median(growth) > 2 if step else np.median(growth) < 1.4


def test_the_band_of_a_growing_series_grows_with_it():
    X, y = wandering(0, step=0)
    y = np.exp(X.index / 40 + y / 30)
    low, high = band(gk.MultiQuantileRegressor(time="when").fit(X[:132], y[:132]), X[132:]).T
    assert np.mean((low <= y[132:]) & (y[132:] <= high)) > 0.8
    assert np.max(high / low) < 1.4


def test_promises_hold_far_into_the_future():
    X, y = wandering(1)
    model = gk.MultiQuantileRegressor(
        time="when", shapes={"price": "decreasing"}, bounds=(-60, None)
    )
    model = model.fit(X[:140], y[:140]).calibrate(X[140:], y[140:])
    for when in ("1900-01-01", "2011-08-01 00:00:01", "2013-05-17", "2200-01-01"):
        found = model.predict_quantiles(
            pd.DataFrame({"when": when, "price": np.linspace(-2, 3, 99)})
        )
        assert (np.diff(found, axis=1) >= 0).all()
        assert (np.diff(found, axis=0) <= 1e-9).all()
        assert found.min() >= -60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shapes": {"when": "increasing"}}, "along which intervals widen"),
        ({"features": "gaussian"}, 'time is for features="learned"'),
    ],
)
def test_what_cannot_be_forecast_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.MultiQuantileRegressor(time="when", **arguments).fit(*wandering(0))


def test_a_series_that_ended_early_has_its_own_horizon():
    parts = [X.assign(shop=f"s{k}", y=y) for k in range(4) for X, y in [wandering(k)]]
    table = pd.concat([parts[0][:100], *parts[1:]])
    model = gk.MultiQuantileRegressor(time="when").fit(table.drop(columns="y"), table["y"])
    ended, running = (np.ptp(band(model, part), axis=1) for part in parts[:2])
    assert ended[:100].mean() == pytest.approx(running[:100].mean(), rel=0.5)
    assert ended[-12:].mean() > 2 * running[-12:].mean()


def test_closed_days_leave_effects_that_multiply():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"store": rng.choice(list("abcde"), 3000), "weekend": rng.random(3000) < 0.3})
    sizes = X["store"].map(dict(zip("abcde", 2 * 10.0 ** np.arange(5), strict=True)))
    y = sizes * (1 + 0.3 * X["weekend"]) * rng.normal(1, 0.1, 3000) * (rng.random(3000) > 0.03)
    found = (
        gk.MultiQuantileRegressor()
        .fit(X, y)
        .predict_quantiles(X[:1].assign(store="a", weekend=True))
    )
    np.testing.assert_allclose(found[0, 1:], [2.4, 2.6, 2.77, 3.02], rtol=0.15)


def test_the_share_of_a_point_mass_follows_its_trend_into_the_future():
    days, rng = pd.date_range("2015", periods=2000), np.random.default_rng(0)
    y = np.maximum(rng.normal(np.linspace(1.5, 0, 2000)), 0)
    model = gk.MultiQuantileRegressor(time="when").fit(pd.DataFrame({"when": days}), y)
    later = pd.DataFrame({"when": days[-1] + pd.to_timedelta([0, 730], "D")})
    # The mean has then fallen by 0.55, which takes the share of zeros from 0.5 to 0.71.
    assert model.cdf(later, [0, 0]) == pytest.approx([0.5, 0.71], abs=0.1)
