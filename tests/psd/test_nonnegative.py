import numpy as np
import pytest
from numpy.testing import assert_allclose

import glasskern as gk

KINDS = ["learned", "gaussian"]


def bumps(seed, n=200):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    truth = np.maximum(np.sin(2 * X[:, 0]) + 0.3 * X[:, 1], 0)
    return X, truth, truth + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_the_fit_is_close_and_never_negative(kind, seed):
    X, truth, y = bumps(seed)
    model = gk.NonNegativeRegressor(features=kind).fit(X, y)
    assert np.std(model.predict(X) - truth) < 0.1
    probes = (
        np.random.default_rng(seed).normal(size=(4, 2000, 2))
        * np.array([1, 5, 1e3, 1e30])[:, None, None]
    )
    predictions = model.predict(probes.reshape(-1, 2))
    assert np.isfinite(predictions).all()
    assert predictions.min() >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_units_change_nothing(kind):
    X, _, y = bumps(0, 80)
    moved = X * [1e-6, 1e9]
    expected = gk.NonNegativeRegressor(features=kind).fit(X, y).predict(X)
    found = gk.NonNegativeRegressor(features=kind).fit(moved, y * 1e9).predict(moved)
    assert_allclose(found / 1e9, expected, atol=1e-6)


@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_a_constant_target_is_reproduced(constant):
    X, _, _ = bumps(0)
    assert_allclose(
        gk.NonNegativeRegressor().fit(X, np.full(200, constant)).predict(X), constant, atol=1e-6
    )


def test_rare_costs_keep_their_total():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 4)), 100.0 * (rng.random(2000) < 0.01)
    assert gk.NonNegativeRegressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.02)
