"""What a model says of values and levels that no training row had."""

import engines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glasskern as gk

pytestmark = pytest.mark.filterwarnings("ignore:Column .* has unseen labels")


def ages(slope, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(40, 70, 3000), "z": rng.normal(size=3000)})
    return X, slope * X["x"] + rng.normal(0, 0.3, 3000)


@pytest.mark.parametrize(("slope", "end", "far"), [(0.03, 70, 90), (-0.1, 40, 10)])
def test_intervals_take_in_a_curve_that_goes_on(slope, end, far):
    model = gk.AdditiveRegressor().fit(*ages(slope))
    rows = pd.DataFrame({"x": np.linspace(end, far, 5), "z": 0.0})
    low, high = model.confidence_interval(rows).T
    assert (low[1:] < slope * rows["x"][1:]).all()
    assert (high[1:] > slope * rows["x"][1:]).all()
    assert (np.diff(high - low) > 0).all()
    assert high[-1] - low[-1] < 6 * abs(slope * (far - end))
    change = model.contrast("x", end, far).iloc[0]
    assert change["lower"] < slope * (far - end) < change["upper"]
    band = model.curve("x", at=[end, far])
    assert np.diff(band["upper"] - band["lower"]) > abs(slope * (far - end))


def test_a_prediction_interval_widens_too():
    model, rows = gk.MultiQuantileRegressor().fit(*ages(0.1)), pd.DataFrame({"x": [90], "z": 0.0})
    ((low, *_, high),) = model.predict_quantiles(rows)
    assert low < 9 < high


@pytest.mark.parametrize("groups", [None, "shop"])
@pytest.mark.parametrize("kind", ["poisson", "gamma", "binary"])
def test_a_new_level_gets_the_mean_outcome_over_levels(kind, groups):
    rng, shop = np.random.default_rng(0), np.arange(9000) % 300
    X, effects = pd.DataFrame({"shop": [f"s{k}" for k in shop]}), rng.normal(size=300)[shop]
    new = pd.DataFrame({"shop": ["new"]})
    if kind == "binary":
        y = rng.random(9000) < expit(1.5 * effects - 2.5)
        found = gk.AdditiveClassifier(groups=groups).fit(X, y).predict_proba(new)[0, 1]
    else:
        mean = np.exp(1 + effects)
        y = rng.poisson(mean) if kind == "poisson" else rng.gamma(2, mean / 2)
        found = gk.AdditiveRegressor(family=kind, groups=groups).fit(X, y).predict(new)[0]
    assert found == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize(("absent", "sign"), [("E", 1), ("AC", -1)])
def test_a_shape_holds_at_a_declared_level_without_rows(absent, sign):
    rng, grades = np.random.default_rng(0), pd.CategoricalDtype(list("ABCDE"), ordered=True)
    seen = rng.choice(sorted(set("ABCDE") - set(absent)), 500)
    X = pd.DataFrame({"grade": pd.Series(seen, dtype=grades)})
    y = sign * (1 + X["grade"].cat.codes) + rng.normal(0, 0.1, 500)
    model = gk.AdditiveRegressor(shapes={"grade": "increasing" if sign > 0 else "decreasing"})
    every = pd.DataFrame({"grade": list("ABCDE")})
    found = model.fit(X, y).predict(every)
    assert_allclose(found, [1, 2, 3, 4, 4] if sign > 0 else [-2, -2, -3, -4, -5], atol=0.05)
    assert (sign * np.diff(found) >= 0).all()
    for exported in engines.by_sql("sqlite", model, every), engines.by_onnx(model, every):
        engines.assert_equal(exported, {"prediction": found})
