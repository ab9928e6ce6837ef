"""Far values, and shapes that the rows resist."""

import warnings

import numpy as np
import pandas as pd
import pytest

import glasskern as gk

FAMILIES = ["gaussian", "poisson", "gamma", "tweedie", "negative_binomial", "logistic"]
SHAPES = [
    None,
    "increasing",
    "convex",
    "concave",
    ("increasing", "convex"),
    ("decreasing", "convex"),
]


def error(shape, x, signal, y):
    X = pd.DataFrame({"x": x})
    model = gk.AdditiveRegressor(shapes={"x": shape} if shape else None).fit(X, y)
    assert model.certificate_.converged
    return np.sqrt(np.mean((model.predict(X) - signal)[1:] ** 2))


@pytest.mark.filterwarnings("ignore:Column 'x' has a few values far outside")
@pytest.mark.parametrize("shape", ["concave", ("increasing", "concave")])
@pytest.mark.parametrize("seed", range(3))
def test_one_mistyped_age_costs_a_concave_curve_nothing(shape, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(18, 81, 2000).astype(float)
    signal = 2 * np.log(x)
    y = rng.normal(signal, 0.5)
    x[0] = 9_999_999_999
    assert error(shape, x, signal, y) < 1.1 * error(None, x, signal, y)


@pytest.mark.parametrize("curve", [lambda x: x, lambda x: -np.log(x), lambda x: x**2 / 1000])
def test_a_log_normal_column_takes_a_convex_shape(curve):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 2000)
    y = rng.normal(curve(x), 1)
    assert error("convex", x, curve(x), y) < 1.1 * error(None, x, curve(x), y)


def test_a_far_value_that_would_bend_the_curve_is_reported():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 1000)
    signal = x**2
    y = rng.normal(signal, 0.3)
    x[0] = 1e9
    with pytest.warns(UserWarning, match="'x' has a few values far outside"):
        assert error("convex", x, signal, y) < 0.06


@pytest.mark.parametrize("estimator", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_a_contradicted_shape_is_reported_and_a_harmless_one_is_not(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 2)), columns=["dose", "noise"])
    y = rng.normal(X["dose"])
    estimator(shapes={"dose": "increasing", "noise": "decreasing"}).fit(X, y)
    with pytest.warns(UserWarning, match="contradict the shape of column 'dose'"):
        estimator(shapes={"dose": "decreasing", "noise": "decreasing"}).fit(X, y)


def hard_table(family, rng):
    n = rng.choice([12, 60, 400])
    x = rng.normal(size=(n, 2))
    mean = np.exp(rng.choice([0, 0.5, 2]) * x[:, 0]) * rng.choice([3 / n, 10 / n, 1, 300])
    y = {
        "gaussian": mean + rng.standard_t(2, n),
        "gamma": rng.gamma(0.5, mean) + 1e-12,
        "tweedie": rng.gamma(2 * rng.poisson(mean), 500),
        "logistic": 1.0 * (rng.random(n) < mean / (1 + mean)),
    }.get(family, 1.0 * rng.poisson(mean))
    y[1:3] = (0, 1) if family == "logistic" else (1, rng.choice([1, 1, 1e4, 1e9]))
    if rng.random() < 0.3:
        x[:, 0] = np.exp(3 * x[:, 0])
    x[0, 0] = rng.choice([x[0, 0], np.nan, 9_999_999_999, -1e15, 1e100])
    return x, y, np.exp(2 * rng.normal(size=n)) if rng.random() < 0.2 else None


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_no_fit_gives_nan(family, shape):
    rng = np.random.default_rng([FAMILIES.index(family), SHAPES.index(shape)])
    model = gk.AdditiveClassifier() if family == "logistic" else gk.AdditiveRegressor(family=family)
    model.set_params(shapes={0: shape} if shape else None, interactions=0)
    for _ in range(4):
        X, y, weights = hard_table(family, rng)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # NumPy's warnings stay errors.
            model.fit(X, y, weights)
        X = np.vstack([X, 1e6 * rng.normal(size=(20, 2))])
        found = model.predict_proba(X) if family == "logistic" else model.predict(X)
        assert np.isfinite(found).all()
        assert np.isfinite(model.confidence_interval(X)).all()
        assert np.isfinite(model.curve(0)[["effect", "lower", "upper"]]).all(axis=None)
        assert np.isfinite(model.certificate_.gap)


def test_a_p_value_that_rounding_has_ruined_is_not_given():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    X[0, 0] = 1e100
    model = gk.AdditiveRegressor(shapes={0: ("increasing", "convex")}, interactions=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = model.fit(X, y).summary()["p_value"]
    assert (found.dropna() > 0.01).all()
