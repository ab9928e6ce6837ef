"""The regressor's predictive distribution, against outcomes that are drawn from the truth."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outcome_tables import CASES, gamma, simulate, tweedie
from scipy import stats
from scipy.special import expit

import glasskern as gk

pytestmark = pytest.mark.filterwarnings("ignore:The draws of .* have outliers")


@cache
def fitted(name, n=4000):
    return gk.AdditiveRegressor(interactions=0, **CASES[name].arguments).fit(*simulate(name, n))


def randomised_centiles(model, X, y):
    below = model.cdf(X, y - np.where(y == np.rint(y), 1e-9, 0))
    return np.random.default_rng(0).uniform(below, np.maximum(model.cdf(X, y), below))


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_and_residuals_are_uniform(name):
    model, (X, y) = fitted(name), simulate(name, 6000, seed=1)
    lower, upper = model.predict_interval(X).T
    covers = pd.Series((lower <= y) & (y <= upper))
    quarters = covers.groupby(X["b"] // 0.25).mean()
    assert covers.mean() >= 0.88
    assert quarters.min() >= 0.86
    if CASES[name].is_continuous:
        assert covers.mean() <= 0.92
        assert quarters.max() <= 0.94
    # Twice what chance gives one such table in twenty: the fit has an error too.
    assert stats.kstest(randomised_centiles(model, X, y), "uniform").statistic < 0.035
    assert (np.r_[lower, upper] % 1 == 0).all() == (y % 1 == 0).all()


@pytest.mark.parametrize("name", CASES)
def test_draws_quantiles_and_centiles_agree_where_the_fit_is_unsure(name):
    model, X = fitted(name, 120), simulate(name, 6, seed=1)[0]
    X.loc[:1, "a"], levels = [2.6, -3], [0.9, 0.1, 0.5]
    draws, quantiles = model.sample(X, 8000, random_state=0), model.predict_quantiles(X, levels)
    for level, y in zip(levels, quantiles.T, strict=True):
        assert (model.cdf(X, y) >= level - 1e-7).all()
        assert (model.cdf(X, y - 1e-5 * (1 + np.abs(y))) < level).all()
        assert_allclose(np.mean(draws <= y[:, None], axis=1), model.cdf(X, y), atol=0.035)
    if "huber" not in name:
        errors = draws.std(axis=1) / np.sqrt(8000)
        assert (np.abs(draws.mean(axis=1) - model.predict(X)) < 4.5 * errors)[2:].all()


@pytest.mark.parametrize("name", CASES)
def test_promises_hold_far_outside_the_data_and_after_saving(name, tmp_path):
    X = simulate(name, 40, seed=2)[0]
    X["a"] = np.r_[np.geomspace(1, 1e300, 19), -np.geomspace(1, 1e300, 19), np.nan, 0]
    if "e" in X:
        X.loc[36:, "e"] = [1, 10**9, 1, 0]
    gk.save(fitted(name), tmp_path / "model.json")
    model, levels = gk.load(tmp_path / "model.json"), [1e-9, 0.05, 0.5, 0.95, 1 - 1e-9]
    quantiles, draws = model.predict_quantiles(X, levels), model.sample(X, 3, random_state=0)
    assert_array_equal(quantiles, fitted(name).predict_quantiles(X, levels))
    found, family = np.hstack([quantiles, draws]), model.family_
    assert np.isfinite(found).all()
    assert family in ("gaussian", "huber") or (found >= 0).all()
    assert family != "binomial" or (np.asarray(X.get("e", 1)) >= found.T).all()
    assert "e" not in X or not found[-1].any()
    centiles = np.array([model.cdf(X, y) for y in (-1e300, -1, 0, 0.5, 1, 7, 1e12, 1e308)])
    assert (np.diff(centiles, axis=0, prepend=0, append=1) >= -1e-12).all()
    assert model.predict_interval(X[:0]).shape == (0, 2)


@pytest.mark.parametrize("family", ["poisson", "gamma", "binomial"])
def test_a_new_groups_distribution_is_the_exact_mixture_over_groups(family):
    rng, members = np.random.default_rng(0), np.arange(6000) % 600
    spread = stats.norm.ppf((np.arange(600) + 0.5) / 600)

    def law(effects):
        if family == "binomial":
            return stats.binom(200, expit(effects - 1))
        mean = 200 * np.exp(effects)
        return stats.poisson(mean) if family == "poisson" else stats.gamma(50, scale=mean / 50)

    X = pd.DataFrame({"group": members, "n": 200})
    model = gk.AdditiveRegressor(family=family, groups="group", exposure="n")
    model.fit(X, law(spread[members]).rvs(random_state=rng))
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    quantiles = model.predict_quantiles(pd.DataFrame({"group": [-1], "n": 200}), levels)
    assert_allclose(law(spread[:, None]).cdf(quantiles).mean(axis=0), levels, atol=0.02)


def test_rows_share_a_new_groups_draw_by_its_label_and_none_if_it_is_missing():
    rng, members = np.random.default_rng(0), np.arange(400) % 40
    y = 5 * rng.normal(size=40)[members] + rng.normal(size=400)
    model = gk.AdditiveRegressor(groups="g").fit(pd.DataFrame({"g": members.astype(str)}), y)
    draws = model.sample(pd.DataFrame({"g": ["x", "x", "y", None, None]}), 2000, random_state=0)
    assert_allclose(np.corrcoef(draws), np.eye(5)[[0, 0, 2, 3, 4]][:, [0, 0, 2, 3, 4]], atol=0.08)


@pytest.mark.parametrize(
    ("name", "n"), [("gaussian", 200), ("huber", 1000), ("poisson hurdle", 200)]
)
def test_a_totals_interval_covers_though_the_fits_error_is_most_of_it(name, n):
    errors = []
    for seed in range(30):
        model = gk.AdditiveRegressor(interactions=0, **CASES[name].arguments)
        X, y = simulate(name, 5 * n, seed)
        totals = model.fit(X[:n], y[:n]).sample(X[n:], 60, random_state=seed).sum(axis=0)
        errors.append((y[n:].sum() - totals.mean()) / totals.std())
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.35  # With the noise alone it is 2.2.


def test_amounts_under_a_count_family_keep_their_variance_and_their_zeros():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(4000)})
    costs = tweedie(rng, 3 + X["x"], 2, 1.6)
    for y in (gamma(rng, 3 + X["x"], 0.5), costs, np.rint(1000 * costs)):
        model = gk.AdditiveRegressor(family="poisson").fit(X, y)
        draws = model.sample(X, 50, random_state=0)
        means = model.predict(X)[:, None]
        assert np.mean((draws - means) ** 2 / means) == pytest.approx(model.dispersion_, rel=0.03)
        assert np.mean(draws == 0) == pytest.approx(np.mean(y == 0), abs=0.005)


def test_shares_of_a_few_things_have_their_point_masses_at_both_ends():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000)})
    y = rng.binomial(5, expit(1.5 * X["x"])) / 5
    model = gk.AdditiveRegressor(family="binomial").fit(X, y)
    draws, (lower, upper) = model.sample(X, 20, random_state=0), model.predict_interval(X).T
    assert_allclose([np.mean(draws == end) - np.mean(y == end) for end in (0, 1)], 0, atol=0.01)
    assert np.mean((lower <= y) & (y <= upper)) >= 0.88


def test_a_level_without_events_does_not_swell_a_new_levels_draws():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": rng.choice(list("abcz"), 1500, p=[0.33, 0.33, 0.3, 0.04])})
    model = gk.AdditiveRegressor(family="poisson").fit(X, rng.poisson(3 * (X["level"] != "z")))
    new = pd.DataFrame({"level": ["a"] * 9 + ["new"]})
    assert model.sample(new, 4000, random_state=0)[-1].mean() == pytest.approx(2.9, rel=0.1)
    assert 1 <= model.predict_quantiles(new, [0.5])[-1] <= 3
    assert model.predict_interval(new)[-1, 1] < 12


def test_one_far_row_is_not_all_of_a_simulated_total():
    X = simulate("gamma", 2000, seed=1)[0]
    X.loc[0, "a"] = 999
    totals = fitted("gamma").sample(X, 200, random_state=0).sum(axis=0)
    assert np.quantile(totals, 0.9) < 1.1 * fitted("gamma").predict(X).sum()


def test_rows_without_a_group_widen_only_their_own_intervals():
    rng, members = np.random.default_rng(0), np.arange(1200) % 60
    y = 5 * rng.normal(size=60)[members] + rng.normal(size=1200)
    X = pd.DataFrame({"g": np.where(rng.random(1200) < 0.2, np.nan, members)})
    model = gk.AdditiveRegressor(groups="g").fit(X, y)
    widths = np.ptp(model.predict_interval(pd.DataFrame({"g": [7, np.nan]})), axis=1)
    assert_allclose(widths / 2 / 1.645, [1, y.std()], rtol=0.12)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_targets_unit_changes_nothing(unit):
    X, y = simulate("tweedie", 500)
    plain, scaled = (
        gk.AdditiveRegressor(interactions=0, **CASES["tweedie"].arguments).fit(X, y * each)
        for each in (1, unit)
    )
    assert_allclose(scaled.predict_interval(X) / unit, plain.predict_interval(X), rtol=0.01)


def test_sample_warns_that_totals_are_too_narrow_under_a_tail_that_the_family_lacks():
    X = simulate("gamma varying", 3000)[0]
    model = gk.AdditiveRegressor(family="gamma").fit(
        X, np.random.default_rng(0).lognormal(0, 1.5, 3000)
    )
    with pytest.warns(UserWarning, match="heavier tail"):
        model.sample(X)


@pytest.mark.parametrize("unit", [1, 0.37], ids=["counts", "amounts"])
def test_a_heavy_tail_leaves_the_poisson_median_among_the_rows(unit):
    X, random = simulate("poisson", 2000)[0], np.random.default_rng(0)
    y = unit * random.poisson(random.lognormal(5, 2, 2000))
    model = gk.AdditiveRegressor(family="poisson").fit(X, y)
    shares = np.mean(y[:, None] < model.predict_quantiles(X, [0.5, 0.95]), axis=0)
    assert 0.35 < shares[0] < 0.7
    assert 0.92 < shares[1] < 0.98
    with pytest.warns(UserWarning, match="heavier tail"):
        model.sample(X)


def test_sample_warns_that_hubers_draws_have_the_outliers_that_its_centre_ignores():
    with pytest.warns(UserWarning, match=r"their mean is \+1\.\d+ robust deviations"):
        fitted("huber").sample(simulate("huber", 5)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: model.predict_interval(X, 90), "level must be a number between"),
        (lambda model, X: model.predict_quantiles(X, [0.5, 1]), "Each of quantiles"),
        (lambda model, X: model.predict_quantiles(X, []), "Each of quantiles"),
        (lambda model, X: model.cdf(X, [1, 2]), "5 rows, but the target has 2"),
        (lambda model, X: model.sample(X, 0), "n_draws"),
        (lambda model, X: model.sample(X, 10**9), "several times"),
        (lambda model, X: model.sample(X.assign(e=2.5)), "'e' counts trials, but holds 2.5"),
        (lambda model, X: model.explain(X, predictor="zero"), "hurdle=True"),
        (lambda model, X: gk.edit(model, "b", None, reason="Barred").sample(X), "was edited"),
    ],
)
def test_what_cannot_be_answered_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted("binomial"), simulate("binomial", 5)[0])


def test_a_cdf_at_one_y_warns_once_of_unseen_labels():
    X = pd.DataFrame({"kind": ["a", "b"] * 50})
    model = gk.AdditiveRegressor().fit(X, np.random.default_rng(0).normal(size=100))
    with pytest.warns(UserWarning, match="unseen labels") as caught:
        model.cdf(X.assign(kind="c"), 0)
    assert len(caught) == 1
