"""The binomial and Huber families, Tweedie's power, a varying dispersion and the hurdle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from outcome_tables import CASES, counts, simulate, tweedie
from scipy.special import expit

import glasskern as gk
from glasskern.gam.regression import sample


def fitted(name, n=3000, **changes):
    X, y = simulate(name, n)
    return gk.AdditiveRegressor(**CASES[name].arguments | changes).fit(X, y), X, y


def curves(rng, n):
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 3)), columns=list("abc"))
    return X, np.sin(2 * X["a"]) + X["b"] * X["c"] / 2


@pytest.mark.parametrize("decimals", [0, 3], ids=["cells", "numbers"])
def test_binomial_counts_give_the_model_of_a_row_for_each_trial(decimals):
    rng = np.random.default_rng(0)
    X = curves(rng, 300)[0].round(decimals).drop_duplicates()
    trials = rng.integers(1, 30, len(X))
    successes = rng.binomial(trials, expit(np.sin(2 * X["a"]) + X["b"] * X["c"] / 2))
    counted = gk.AdditiveRegressor(family="binomial", exposure="n").fit(
        X.assign(n=trials), successes
    )
    labels = np.concatenate([np.arange(n) < k for k, n in zip(successes, trials, strict=True)])
    expanded = gk.AdditiveClassifier().fit(X.loc[X.index.repeat(trials)], labels)
    assert counted.dispersion_ == 1
    assert counted.interactions_ == expanded.interactions_
    assert ("b", "c") in counted.interactions_
    assert_allclose(counted.predict(X.assign(n=1)), expanded.predict_proba(X)[:, 1], atol=2e-3)
    assert_allclose(
        counted.confidence_interval(X.assign(n=1)), expanded.confidence_interval(X), atol=4e-3
    )


def test_overdispersed_trials_buy_no_flexibility():
    model, X, _ = fitted("beta-binomial", 1000)
    assert not model.interactions_
    assert model.dispersion_ == pytest.approx(1 + (X["e"].mean() - 1) / 7, rel=0.15)
    assert fitted("beta-binomial", 1000, dispersion=3.0)[0].dispersion_ == 3


def test_the_binomial_score_is_against_the_best_constant_beside_an_offset():
    X, y = simulate("binomial", 500)
    X = pd.DataFrame({"same": 1.0, "e": X["e"], "offset": 2 * X["a"]})
    model = gk.AdditiveRegressor(family="binomial", exposure="e", offset="offset", dispersion=1)
    assert model.fit(X, y).score(X, y) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("power", "dispersion"), [(1.1, 1), (1.4, 9), (1.6, 0.3), (1.85, 3)])
def test_tweedies_power_is_found(power, dispersion):
    rng = np.random.default_rng(0)
    X, linear = curves(rng, 4000)
    model = gk.AdditiveRegressor(family="tweedie", power="auto")
    model.fit(X, tweedie(rng, np.exp(linear), dispersion, power))
    assert model.power_ == pytest.approx(power, abs=0.05)
    assert model.dispersion_ == pytest.approx(dispersion, rel=0.12)


@pytest.mark.parametrize(("noise", "size"), [(0.05, 1e9), (1, 12)])
def test_gross_outliers_on_one_side_barely_move_hubers_centre(noise, size):
    rng = np.random.default_rng(0)
    X, truth = curves(rng, 4000)
    y = truth + noise * rng.normal(size=len(X))

    def error(family, y):
        return np.sqrt(
            np.mean((gk.AdditiveRegressor(family=family).fit(X, y).predict(X) - truth) ** 2)
        )

    assert error("huber", y + size * noise * (rng.random(len(X)) < 0.02)) < 1.25 * error(
        "gaussian", y
    )


def test_hubers_confidence_intervals_are_as_wide_as_its_errors():
    rng, found = np.random.default_rng(0), []
    X = pd.DataFrame({"x": np.linspace(-1, 1, 200)})
    for _ in range(80):
        model = gk.AdditiveRegressor(family="huber", shapes={"x": "linear"})
        model.fit(X, 3 * X["x"] + rng.standard_t(3, 200))
        lower, upper = model.confidence_interval(X.iloc[[0, -1]]).T
        found.append(((lower + upper) / 2 - [-3, 3]) / (upper - lower) * 2 * 1.645)
    assert np.sqrt(np.mean(np.square(found))) == pytest.approx(1, abs=0.15)


def test_a_varying_dispersion_is_read_as_terms_and_sharpens_the_mean():
    model, X, y = fitted("gaussian varying")
    truth = 0.7 * np.sin(X["a"]) + 0.4 * (X["c"] == "p")
    plain = gk.AdditiveRegressor().fit(X, y)
    assert np.std(model.predict(X) - truth) < 0.6 * np.std(plain.predict(X) - truth)
    logs = model.explain(X, predictor="dispersion").sum(axis=1)
    assert np.sqrt(np.mean((logs - 5 * (X["b"] - 0.5)) ** 2)) < 0.15
    ratio = model.contrast("b", 0.25, 0.75, predictor="dispersion").iloc[0]
    assert ratio["ratio_lower"] < np.exp(2.5) < ratio["ratio_upper"]
    assert model.summary(predictor="dispersion").index[0] == "b"
    assert model.table(predictor="dispersion")["ratio"].max() > 8
    stepped = gk.discretize(model, X, y)
    assert stepped.curve("b", predictor="dispersion")["effect"].is_monotonic_increasing


def test_a_hurdles_mean_is_the_product_of_its_two_parts():
    model, X, y = fitted("gamma hurdle varying")
    zero, size = (model.explain(X, predictor=name).sum(axis=1) for name in ("zero", "mean"))
    one = X.assign(e=1)
    assert_allclose(model.predict(one), expit(-zero) * np.exp(size))
    assert_allclose(model.cdf(one, 0), expit(zero))
    # Neither part followed the exposure.
    assert np.mean(model.predict(X.assign(e=30)) / model.predict(X.assign(e=3))) < 1.2
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)
    truth = expit(0.5 + X["a"] / 2 - X["b"]) * np.exp(
        0.5 + 0.7 * np.sin(X["a"]) + 0.4 * (X["c"] == "p")
    )
    lower, upper = model.confidence_interval(X).T
    assert np.mean((lower < truth) & (truth < upper)) > 0.8
    assert np.median(upper / lower) < 1.5


def test_counts_beyond_a_hurdle_keep_in_proportion_to_their_exposure():
    model, X, _ = fitted("poisson hurdle")
    assert np.mean(model.predict(X.assign(e=30)) / model.predict(X.assign(e=10))) == pytest.approx(
        3, rel=0.1
    )


def test_a_hurdles_zeros_follow_the_offset_too():
    X, y = simulate("poisson hurdle", 3000)
    logged = X.assign(e=np.log(X["e"]))
    model = gk.AdditiveRegressor(family="poisson", hurdle=True, offset="e").fit(logged, y)
    assert_allclose(model.cdf(logged, 0), fitted("poisson hurdle")[0].cdf(X, 0), atol=0.06)


@pytest.mark.parametrize("name", ["negative binomial hurdle", "gamma hurdle varying"])
def test_a_monotone_shape_binds_both_parts_of_a_hurdle(name):
    shapes = {"b": "increasing"}  # The zeros contradict it.
    with pytest.warns(UserWarning, match="contradict"):
        model, X, _ = fitted(name, shapes=shapes, interactions=[("a", "b")])
    rows = [X[:200].assign(b=value) for value in (-50, *np.linspace(0, 1, 30), 50)]
    assert (np.diff([model.predict(each) for each in rows], axis=0) >= 0).all()
    assert (np.diff([model.cdf(each, 0) for each in rows], axis=0) <= 1e-12).all()


@pytest.mark.parametrize(
    ("arguments", "y", "message"),
    [
        ({"family": "binomial"}, [0, 1, 2], "too large in 10 of its rows"),
        ({"family": "binomial", "exposure": "e"}, [0, 1, 4], "too large in 10 of its rows"),
        ({"family": "binomial", "dispersion": "varying"}, [0, 1, 1], "one trial"),
        ({"family": "binomial", "exposure": "e"}, [0, 1 / 3, 1], "Multiply it by 'e'"),
        ({"family": "huber", "dispersion": 2}, [0, 1, 2], "finds the scale"),
        ({"power": "auto"}, [0, 1, 2], 'power is for family="tweedie"'),
        ({"hurdle": True}, [0, 1, 2], "needs a family of sizes"),
        ({"family": "gamma", "hurdle": True}, [3, 1, 2], "never 0"),
        ({"family": "gamma", "hurdle": True}, [0, -1, 2], "negative in 10"),
        ({"family": "poisson", "hurdle": True, "shapes": {"x": "convex"}}, [0, 1, 2], "convex"),
    ],
)
def test_what_cannot_be_fitted_is_refused(arguments, y, message):
    X = pd.DataFrame({"x": np.arange(30), "e": 3})
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(**arguments).fit(X, y * 10)


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("gaussian varying", [1, 1, 1]),
        ("huber varying", [0, 0, 1]),
        ("gamma varying", [1, 1, 1]),
        ("tweedie", [0, 0, 1]),
        ("shares", [0, 1, 1]),
        ("beta-binomial varying", [0, 1, 1]),
        ("negative binomial hurdle", [0, 1, 1]),
        ("gamma hurdle varying", [0, 0, 1]),
    ],
)
def test_a_target_without_noise_is_fitted(name, y):
    X = pd.DataFrame({"x": np.arange(30) % 3, "e": 2})
    model = gk.AdditiveRegressor(**CASES[name].arguments).fit(X, y * 10)
    assert_allclose(model.predict(X[:3]), y, atol=0.35)
    assert np.isfinite(model.predict_interval(X)).all()


@pytest.mark.parametrize("family", ["negative_binomial", "gamma", "huber"])
def test_the_sample_of_a_long_table_of_equal_rows_gives_the_law_of_all(family, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(3, size=100_000)})
    y = counts(rng, 1.0 + X["x"], 0.5) + (family == "gamma")
    sampled = gk.AdditiveRegressor(family=family).fit(X, y)
    monkeypatch.setattr(sample, "SAMPLED", len(X))
    whole = gk.AdditiveRegressor(family=family).fit(X, y)
    assert sampled.dispersion_ == pytest.approx(whole.dispersion_, rel=0.02)


def test_a_hurdles_given_dispersion_is_the_negative_binomials_a():
    model = fitted("negative binomial hurdle", dispersion=0.1, interactions=0)[0]
    assert model.dispersion_ == 0.1
    assert model.summary()["degrees_of_freedom"].sum() < 15


def test_a_new_group_has_a_hurdles_mean_where_frequent_claims_are_large():
    rng, members = np.random.default_rng(0), np.arange(4000) % 100
    risks, X = rng.normal(size=100)[members], pd.DataFrame({"g": members})
    y = rng.binomial(1, expit(1.2 * risks - 0.5)) * rng.gamma(2, np.exp(0.8 * risks))
    model = gk.AdditiveRegressor(family="gamma", hurdle=True, groups="g").fit(X, y)
    assert model.predict(X[:1] - 1) == pytest.approx(y.mean(), rel=0.05)
