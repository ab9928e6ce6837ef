"""`score` on weights and targets at which plain sums go wrong."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk

X = pd.DataFrame({"x": np.linspace(0, 2, 120)})
Y = np.exp(X["x"] + np.random.default_rng(0).normal(size=120) / 3).to_numpy()
MODELS = {
    "gaussian": gk.AdditiveRegressor(),
    "gamma": gk.AdditiveRegressor(family="gamma"),
    "non-negative": gk.NonNegativeRegressor(),
    "quantiles": gk.MultiQuantileRegressor(),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].fit(X, Y)


@pytest.mark.parametrize("scale", [1e307, 2.0**-1070])
def test_the_scale_of_the_weights_changes_no_score(model, scale):
    weights = np.resize([1.0, 2, 4], len(X))
    assert model.score(X, Y, scale * weights) == pytest.approx(model.score(X, Y, weights))


@pytest.mark.parametrize("value", [0.1, 1, 1e6 + 0.3])
def test_nothing_is_explained_of_a_constant_target(model, value):
    assert model.score(X, np.full(len(X), value)) == 0
