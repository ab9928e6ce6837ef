"""Drift in a category of many levels."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.runtime.values import replace


def shops(rng, n, chances):
    return pd.DataFrame({"shop": rng.choice(len(chances), n, p=chances / chances.sum())}).map(
        "s{}".format
    )


def fitted(X, weights=None):
    return gk.AdditiveRegressor().fit(X, np.arange(len(X)) % 2.0, weights)


def as_version_2(model):
    record = fitted_record(model)
    summaries = tuple(replace(each, level_weights=None) for each in record.summaries)
    return gk.AdditiveRegressor()._adopt(replace(record, summaries=summaries))


def psi(model, X, weights=None):
    return gk.drift(model, X, sample_weight=weights).loc["shop", "psi"]


@pytest.mark.filterwarnings("ignore:Column 'shop'")
@pytest.mark.parametrize(("n_levels", "skew"), [(300, 0), (300, 1), (2000, 0), (30, 0)])
def test_a_few_shops_are_a_shift_and_a_fresh_sample_is_none(n_levels, skew):
    rng, chances = np.random.default_rng(0), np.arange(1.0, n_levels + 1) ** -skew
    model = fitted(shops(rng, 6000, chances))
    ten = chances * np.isin(np.arange(n_levels), rng.choice(n_levels, 10, replace=False))
    for each in model, as_version_2(model):
        for n in (60, 300, 5000):
            assert psi(each, shops(rng, n, chances)) < 0.1 < 0.25 < psi(each, shops(rng, n, ten))


def test_large_samples_give_the_psi_of_the_levels():
    rng = np.random.default_rng(0)
    chances = np.ones(100), rng.lognormal(0, 0.6, 100)
    p, q = (each / each.sum() for each in chances)
    found = psi(fitted(shops(rng, 20_000, p)), shops(rng, 20_000, q))
    assert found == pytest.approx((q - p) @ np.log(q / p), rel=0.1)


def test_weights_count_on_both_sides(tmp_path):
    rng, even = np.random.default_rng(0), np.ones(300)
    X, new = shops(rng, 4000, even), shops(rng, 2000, even)
    old_weights, weights = (1 + 20.0 * each["shop"].str.endswith("7") for each in (X, new))
    gk.save(fitted(X, old_weights), tmp_path / "m.json")
    model = gk.load(tmp_path / "m.json")
    assert psi(model, new, weights) < 0.1
    assert psi(as_version_2(model), new, weights) < 0.1
    assert psi(model, new, 1 + 20.0 * new["shop"].str.endswith("3")) > 0.25


def test_neither_copies_of_new_rows_nor_narrow_floats_are_drift():
    rng = np.random.default_rng(0)
    X = shops(rng, 6500, np.ones(500)).assign(
        x=rng.normal(size=6500), rate=rng.integers(1, 21, 6500) / 10
    )
    model = gk.AdditiveRegressor(interactions=0).fit(
        X[:6000], X["rate"][:6000] + rng.normal(size=6000)
    )
    assert psi(model, pd.concat([X[6000:]] * 3)) < 0.1
    rates = X[["rate"]]
    model = gk.AdditiveRegressor().fit(rates, X["rate"] + X["x"])
    assert gk.drift(model, rates.astype("float32"))["psi"].max() < 1e-6
