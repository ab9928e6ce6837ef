"""A slice of benchmarks/sweep.py, with cells that no other test covers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sweep import MODELS, cell, faults
from sweep_tables import draw_case

import glasskern as gk

CELLS = {
    "gaussian": ["heavy_tails"],
    "poisson": ["unseen_levels"],
    "negative_binomial": ["bootstrap"],
    "tweedie": ["far_values"],
    "gamma": ["uneven_weights"],
    "binomial": ["sampled_by_target"],
    "huber": ["wild_targets"],
    "count_hurdle": ["join"],
    "two_classes": ["sampled_by_target", "small_groups"],
    "three_classes": ["join"],
    "ordered_classes": ["rare_events"],
    "survival": ["sampled_by_target", "small_groups"],
    "strata": ["sampled_by_target"],
    "premium": ["uneven_weights"],
    "skewed_quantiles": ["plain"],
    "variance": ["uneven_weights"],
    "nonnegative": ["short_and_wide", "plain"],
}


@pytest.mark.parametrize(("model", "hazard"), [(m, h) for m in CELLS for h in CELLS[m]])
def test_what_must_hold_anywhere(model, hazard):
    found = cell(model, hazard, seeds=3)
    assert not faults(found), found


def test_a_negative_binomial_mean_does_not_collapse_where_chance_left_no_events():
    kind = MODELS["negative_binomial"]
    case = draw_case(kind, "rare_events", True, seed=4)
    assert (kind.fit(case).predict(case.new_X) / kind.truth(case)).min() > 0.1


def shops(n_days=200):
    """Two series that have nothing in common. Each has a week of its own."""
    rng, days = np.random.default_rng(0), np.repeat(np.arange(n_days), 2)
    when = pd.Timestamp("2001") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"price": rng.normal(size=len(days)), "shop": ["a", "b"] * n_days})
    return X.assign(when=when), rng.normal(size=(2, 7))[np.tile([0, 1], n_days), days % 7], rng


@pytest.mark.parametrize("columns", [["when", "shop", "price"], ["price", "shop", "when"]])
def test_series_pair_with_a_column_and_not_twice_with_a_date_wherever_the_dates_stand(columns):
    X, weeks, rng = shops()
    y = weeks + X["price"] * (X["shop"] == "a") + rng.normal(0, 0.3, len(X))
    model = gk.AdditiveRegressor(time="when").fit(X[columns], y)
    assert {"shop", "price"} in list(map(set, model.interactions_))


def test_copies_of_a_series_rows_change_no_forecast():
    X, weeks, rng = shops()
    y, copied = weeks + rng.normal(size=len(X)), np.repeat(X.index, rng.geometric(0.3, len(X)))
    once, often = (
        gk.AdditiveRegressor(time="when", series="shop").fit(X.loc[rows], y[rows])
        for rows in (X.index, copied)
    )
    ahead = X.assign(when=X["when"] + pd.Timedelta(days=200))[:28]
    assert_allclose(often.predict(ahead), once.predict(ahead), atol=0.05)


def test_large_counts_give_unrelated_series_no_common_state():
    kind = MODELS["count_series"]
    case = draw_case(kind, "heavy_tails", False, seed=0)
    model = kind.estimator().fit(case.X[["when", "shop"]], case.y)
    assert model.summary()["degrees_of_freedom"]["when (disturbances)"] == 0


def test_a_wild_count_that_a_series_follows_is_named():
    X, _, rng = shops()
    y = rng.poisson(3, len(X))
    y[[100, 200]] = 99_999
    with pytest.warns(UserWarning, match="99999 in the 2 rows with index 100, 200"):
        gk.AdditiveRegressor(family="poisson", time="when").fit(X[["when", "shop"]], y)
