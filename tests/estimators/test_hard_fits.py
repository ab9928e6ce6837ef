"""Fits that broke other libraries."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import mixed, numbers
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import glasskern as gk

CLASSIFIERS = [
    gk.AdditiveClassifier,
    gk.KernelLogisticClassifier,
    partial(gk.KernelLogisticClassifier, kernel="tangent"),
    gk.SaturnnClassifier,
]


def scores(model, X):
    return model.explain(X).sum(axis=1).to_numpy()


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e9, 0), (1, 1e6), (-3, 7)])
def test_the_unit_of_the_target_changes_nothing(factor, shift):
    X, y = mixed()
    plain, other = (gk.AdditiveRegressor().fit(X, each) for each in (y, y * factor + shift))
    assert_allclose((other.predict(X) - shift) / factor, plain.predict(X), atol=1e-6)
    assert_allclose(*(m.summary()["degrees_of_freedom"] for m in (plain, other)), atol=1e-6)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, gk.AdditiveRegressor])
@pytest.mark.parametrize("n", [300, 5000])
def test_the_unit_of_a_column_changes_nothing(estimator, n):
    X, _, _, y = numbers(n)
    X[:, 1] = np.round(X[:, 1] * 30)
    moved = X * [1e-6, 1e9, 1] + [0, 0, 1e4]
    plain, other = estimator().fit(X, y), estimator().fit(moved, y)
    assert_allclose(scores(other, moved), scores(plain, X), atol=1e-6)
    assert_allclose(*(m.summary()["degrees_of_freedom"] for m in (plain, other)), atol=1e-6)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, gk.AdditiveRegressor])
def test_weights_are_relative_and_zero_is_no_row(estimator):
    X, _, _, y = numbers()
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * 1.0
    kept = weights > 0
    expected = scores(estimator().fit(X[kept], y[kept], weights[kept]), X)
    for each in (weights, weights * 1000, weights / weights.sum()):
        assert_allclose(scores(estimator().fit(X, y, each), X), expected, atol=1e-6)


def test_frequency_weights_are_repeated_rows():
    X, y = mixed()
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = gk.AdditiveRegressor(frequency_weights=True).fit(X, y, counts)
    repeated = gk.AdditiveRegressor().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


@pytest.mark.parametrize("constant", [0.0, 0.1, -1e12])
def test_a_constant_target_is_reproduced(constant):
    X, _ = mixed()
    model = gk.AdditiveRegressor().fit(X, np.full(len(X), constant))
    assert (model.predict(X) == constant).all()
    assert model.certificate_.converged


@pytest.mark.parametrize("n", [30, 50_000])
def test_a_noiseless_target_is_reproduced(n):
    X = np.random.default_rng(0).integers(0, 6, (n, 3))
    y = X[:, 0] ** 2 - 3 * X[:, 1]
    model = gk.AdditiveRegressor().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-3)
    assert model.certificate_.converged


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(("n", "flipped"), [(4, 0), (10, 0), (2000, 0), (2000, 2)])
def test_separated_classes_are_ranked_and_finite(estimator, n, flipped):
    X = np.linspace(0, 1, n)[:, None]
    truth = X[:, 0] > 0.5
    y = truth ^ np.isin(np.arange(n), [n // 2 - 5, n // 2 + 5][:flipped])
    model = estimator().fit(X, y)
    found = model.decision_function(X)
    assert np.isfinite(found).all()
    assert roc_auc_score(truth, found) > 0.9999
    assert np.ptp(model.predict_proba(X)[:, 1]) > (0.5 if n > 4 else 0.2)


def excess_over_a_constant(estimator, n, d, positives):
    """The expected log-loss on new rows, less that of the training rows' base rate."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 20_000, d))
    risk = X[:n, 0] * 2 + rng.logistic(size=n)
    threshold = np.sort(risk)[-positives - 1]
    found = estimator().fit(X[:n], risk > threshold).decision_function(X[n:])
    truth, base = expit(X[n:, 0] * 2 - threshold), logit(positives / n)
    return np.mean(np.logaddexp(0, found) - np.logaddexp(0, base) - truth * (found - base))


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_ten_positives_are_no_worse_than_a_constant(estimator):
    assert excess_over_a_constant(estimator, 100_000, 4, 10) <= 0


# So few rows cannot undo the network's random start; its page in the manual says so.
@pytest.mark.parametrize("estimator", [c for c in CLASSIFIERS if c is not gk.SaturnnClassifier])
def test_more_columns_than_rows_are_no_worse_than_a_constant(estimator):
    assert excess_over_a_constant(estimator, 40, 100, 20) <= 0


def test_threads_change_nothing():
    X, _, _, y = numbers(40_000)
    one, three = (gk.AdditiveClassifier(n_jobs=k).fit(X, y).decision_function(X) for k in (1, 3))
    assert np.array_equal(one, three)


def test_more_smoothing_is_smoother():
    X, _, y, _ = numbers()
    models = [gk.AdditiveRegressor(smoothing=s).fit(X, y) for s in (0.01, 1, 100)]
    rough, automatic, smooth = (m.summary()["degrees_of_freedom"].sum() for m in models)
    assert rough > automatic > smooth


def test_the_true_curves_and_noise_are_found():
    X, signal, y, _ = numbers(3000)
    model = gk.AdditiveRegressor().fit(X, y)
    assert np.std(model.predict(X) - signal) < 0.05
    assert model.summary().loc[2, "importance"] < 0.02
    assert model.dispersion_ == pytest.approx(0.09, rel=0.1)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_stopping_short_warns(estimator):
    X, _, _, y = numbers()
    with pytest.warns(ConvergenceWarning, match="stopped short after 1 steps"):
        model = estimator(max_iter=1, tol=1e-40).fit(X, y)
    assert not model.certificate_.converged
