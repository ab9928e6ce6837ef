"""Far values and heavy tails, in every model that scales a column as a whole."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import glasskern as gk
from glasskern.functions.curves import Curve
from glasskern.rows.far_values import far_value_warp
from glasskern.rows.value_weights import ValueWeights

KERNEL = {"features": "gaussian", "n_landmarks": 30, "bandwidth": 0.7, "alpha": 1e-3}


def rows(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, 3 * X[:, 0] - 2 * np.abs(X[:, 1]) + 1.5 + rng.logistic(0, 0.3, n)


def warp_of(x):
    return far_value_warp(ValueWeights.of(x.astype(float), np.ones(len(x))))


def with_far_values(X):
    X = X.copy()
    X[0, 0], X[1:7, 1] = 999_999, [-1e9, -1e4, -300, 500, 1e5, 1e5]
    return X


def with_heavy_tails(X):
    return np.column_stack([stats.cauchy.ppf(stats.norm.cdf(X[:, 0])), np.exp(3 * X[:, 1])])


@pytest.mark.parametrize(
    "model",
    [
        gk.KernelLogisticClassifier(),
        gk.KernelLogisticClassifier(kernel="tangent", width=500),
        gk.SaturnnClassifier(width=2000),
    ],
    ids=repr,
)
def test_a_classifier_keeps_its_accuracy(model):
    (X, y), (new, truth) = rows(600, 0), rows(2000, 1)
    usual = clone(model).fit(X, y > 0).score(new, truth > 0)
    assert clone(model).fit(with_far_values(X), y > 0).score(new, truth > 0) > usual - 0.015
    heavy = clone(model).fit(with_heavy_tails(X), y > 0)
    assert heavy.score(with_heavy_tails(new), truth > 0) > usual - 0.03


@pytest.mark.parametrize(
    "estimator", [gk.NonNegativeRegressor, gk.HeteroscedasticRegressor, gk.MultiQuantileRegressor]
)
def test_a_kernel_regressor_keeps_its_accuracy(estimator):
    (X, y), (new, truth) = rows(300, 0), rows(1000, 1)
    usual, found = (
        np.median(np.abs(estimator(**KERNEL).fit(each, y.clip(0)).predict(new) - truth.clip(0)))
        for each in (X, with_far_values(X))
    )
    assert found < 1.3 * usual
    heavy = estimator(**KERNEL).fit(with_heavy_tails(X), y.clip(0))
    assert np.median(np.abs(heavy.predict(with_heavy_tails(new)) - truth.clip(0))) < 2 * usual


@pytest.mark.parametrize(
    "model",
    [
        gk.PSDDensity(**KERNEL),
        gk.PSDDensity(alpha=0.3),
        gk.PSDIntensity(bounds={0: (-1e6, 1e6), 1: (-1e9, 1e9)}),
    ],
    ids=["kernel", "learned", "intensity"],
)
def test_a_density_keeps_its_likelihood(model):
    X, new = rows(400, 0)[0], rows(1000, 1)[0]
    usual = clone(model).fit(X).score(new)
    assert clone(model).fit(with_far_values(X)).score(new) > usual - 0.12


@pytest.mark.parametrize("bounds", [None, {1: (-4, None)}])
def test_the_calculus_of_a_warped_density_equals_quadrature(bounds):
    X = rows(200, 0)[0] @ [[1, 0.5], [0, 0.8]]
    X[:3, 0] = -40, 60, 90
    model = gk.PSDDensity(bounds=bounds, **KERNEL | {"n_landmarks": 10}).fit(X)
    warp = model._fitted.density.warps[0]
    edges = np.union1d(warp.inverse(np.sinh(np.linspace(-5, 5, 900))), [*warp.knots, 30])
    (a, da), b = ((edges[1:] + edges[:-1]) / 2, np.diff(edges)), np.arange(-3.95, 40, 0.1)
    b = b if bounds else np.r_[-b[::-1][:-80], b]
    grid = np.column_stack([np.repeat(a, len(b)), np.tile(b, len(a))])
    masses = np.exp(model.score_samples(grid)) * np.repeat(da, len(b)) * 0.1
    assert_allclose(masses.sum(), 1, atol=1e-3)
    assert_allclose(model.mean(), masses @ grid, atol=5e-3)
    assert_allclose(model.covariance(), np.cov(grid.T, aweights=masses, ddof=0), rtol=0.02)
    far = masses[grid[:, 0] > 30].sum()
    assert_allclose(model.probability({0: (30, None)}), far, rtol=0.01)
    assert_allclose(np.mean(model.sample(20_000, random_state=0)[:, 0] > 30), far, rtol=0.25)
    given = model.condition({1: 0.5})
    assert_allclose(given.cdf(given.ppf([0.3, 0.999])), [0.3, 0.999])


def test_ordinary_columns_are_left_alone():
    rng = np.random.default_rng(0)
    for n in (30, 300, 2000):
        for draw in rng.normal, rng.uniform, rng.exponential, rng.lognormal, rng.poisson:
            assert warp_of(draw(size=n)) is None
    assert warp_of(rng.choice([1, 2, 3, 4, 5, 24, 24], 300)) is None
    assert warp_of(np.r_[rng.integers(2, size=300), 999_999])


def test_a_curve_after_a_warp_is_their_composition():
    rng = np.random.default_rng(0)
    warp = warp_of(rng.standard_cauchy(500) ** 3)
    curve = Curve(np.sort(rng.normal(size=9)), rng.normal(size=(10, 4)))
    x = np.r_[rng.standard_cauchy(2000) ** 3, 2 * warp.knots]
    assert_allclose(warp.before(curve)(x), curve(warp(x)), atol=1e-9)
