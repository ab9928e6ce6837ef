"""Mistyped targets and heavy tails: quantiles stay, and a model of the mean names the rows."""

import numpy as np
import pandas as pd
import pytest
from manual import OneThreadClient
from sklearn.linear_model import LinearRegression

import glasskern as gk


def linear_rows(seed, n=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), [f"r{i}" for i in range(n)], list("abcd"))
    return X, X @ [1, -1, 0.5, 0], rng.normal(size=n)


def mistyped(n_wild, value=99_999):
    """Rows to fit, and new rows with their true means."""
    rng = np.random.default_rng(n_wild)
    X = pd.DataFrame(rng.normal(size=(4000, 2)), [f"r{i}" for i in range(4000)], ["a", "b"])
    truth = 10 + np.sin(2 * X["a"]) + X["b"]
    y = (truth + rng.normal(0, 0.3, 4000)).mask(np.arange(4000) < n_wild, value)
    return (X[:2000], y[:2000]), (X[2000:], truth[2000:])


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.mark.parametrize(("n_wild", "value"), [(1, 99_999), (2, 99_999), (20, -9999)])
def test_quantiles_barely_move(n_wild, value):
    rows, new = mistyped(n_wild, value)
    model = gk.MultiQuantileRegressor(quantiles=[0.1, 0.5, 0.9]).fit(*rows)
    assert error(model, *new) < 0.08
    assert np.ptp(model.predict_quantiles(new[0]), axis=1).mean() == pytest.approx(0.77, abs=0.1)


@pytest.mark.parametrize(("n_wild", "value"), [(1, 99_999), (2, 99_999), (20, -9999)])
def test_a_model_of_the_mean_names_the_rows_and_is_no_worse_than_least_squares(n_wild, value):
    rows, new = mistyped(n_wild, value)
    with pytest.warns(UserWarning, match=f"{value}.*'r0'"):
        mean = gk.AdditiveRegressor().fit(*rows)
    with pytest.warns(UserWarning, match=f"{value}.*'r0'"):
        variance = gk.HeteroscedasticRegressor().fit(*rows)
    assert error(mean, *new) < error(LinearRegression().fit(*rows), *new)
    assert error(variance, *new) < 0.2


@pytest.mark.parametrize("noise", ["lognormal", "Cauchy"])
def test_the_median_is_found_under_heavy_tails(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    median = np.exp(X[:, 0] / 2)
    y = median * rng.lognormal(0, 3, 3000)
    if noise == "Cauchy":
        y = median + rng.standard_cauchy(3000)
    assert np.mean(np.abs(gk.MultiQuantileRegressor().fit(X, y).predict(X) - median)) < 0.3


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_wild_row_of_an_array_is_named_by_its_position(family):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(size=(20_000, 2)), np.arange(20_000) % 3
    y = rng.poisson(3 * np.exp(X[:, 0]))
    y[19_000] = 99_999
    with pytest.warns(UserWarning, match="is 99999 in the row with index 19000,"):
        gk.AdditiveRegressor(family=family).fit(X, y, weights)


def test_on_dask_a_wild_row_is_named_by_its_position_and_auto_chooses_alike():
    dd = pytest.importorskip("dask.dataframe")
    X, signal, noise = linear_rows(0)
    frame = X.assign(y=np.exp(signal / 2) + noise**2 / 10).reset_index(drop=True)
    with OneThreadClient():
        parts = dd.from_pandas(frame, 3)
        model = gk.AdditiveRegressor(family="auto", interactions=0)
        assert model.fit(parts[list("abcd")], parts["y"]).family_ == "tweedie"
        parts = dd.from_pandas(frame.assign(y=frame["y"].mask(frame.index == 1500, 1000)), 3)
        with pytest.warns(UserWarning, match="position 1,500"):
            gk.AdditiveRegressor(interactions=0).fit(parts[list("abcd")], parts["y"])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("target", ["one event", "rare counts", "lognormal", "Pareto"])
def test_heavy_tails_and_rare_counts_get_no_warning(target, family):
    X, _, noise = linear_rows(0)
    rng = np.random.default_rng(1)
    y = {
        "one event": 1.0 * (X.index == "r17"),
        "rare counts": rng.poisson(0.003, len(X)) + 30 * (X.index == "r17"),
        "lognormal": np.exp(X["a"] + 1.5 * noise),
        "Pareto": rng.pareto(1.5, len(X)),
    }[target]
    model = gk.AdditiveRegressor(family=family, interactions=0).fit(X, y)
    assert model.certificate_.converged


@pytest.mark.parametrize("group", ["a pair", "a rare level"])
def test_a_small_group_with_a_large_effect_is_not_taken_for_wild_rows(group):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"b": rng.normal(size=3000), "g": rng.choice(list("abc"), 3000)})
    X.loc[:4, "g"] = "rare"
    inside = (X["b"] > 1.3) & (X["g"] == "a") if group == "a pair" else X["g"] == "rare"
    y = rng.normal(size=3000) + inside * rng.normal(500, 30, 3000)
    quantiles = gk.MultiQuantileRegressor().fit(X, y).predict_quantiles(X[inside])
    assert np.median(quantiles, axis=0) == pytest.approx([450, 480, 500, 520, 550], abs=150)


@pytest.mark.parametrize(
    ("n_rows", "wild"), [(8197, [150, 900, 4000, 2e4]), (20_000, [1e5] * 2500)]
)
def test_wild_rows_of_any_sizes_are_named_at_the_end_of_a_table(n_rows, wild):
    X, signal, noise = linear_rows(0, n_rows)
    y, first = np.r_[(signal + noise)[: -len(wild)], wild], n_rows - len(wild)
    with pytest.warns(UserWarning, match=f"the {len(wild):,} rows with index 'r{first}'"):
        gk.AdditiveRegressor(interactions=0).fit(X, y)


@pytest.mark.filterwarnings("ignore:The target .* is .* rows with index")
def test_a_variance_holds_a_kind_of_outcome_that_no_column_explains():
    X, signal, noise = linear_rows(0)
    y = signal + noise + 100 * (np.arange(len(X)) % 7 == 0)
    mean, deviation = gk.HeteroscedasticRegressor().fit(X, y).predict(X, return_std=True)
    assert (mean.mean(), deviation.mean()) == pytest.approx((y.mean(), y.std()), rel=0.05)
