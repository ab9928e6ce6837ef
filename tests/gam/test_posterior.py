"""Confidence intervals and left-out predictors, against the dense posterior and against refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import DenseProblem, dense_design, dense_term
from samples import busy, numbers
from scipy.special import logit
from small_fits import CLASSES, PAIRS, TRIPLE, drawn, small_fit

import glasskern as gk
from glasskern.families.binomial import Binomial
from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.terms.curve import Smooth
from glasskern.model.computation import predictor_values
from glasskern.rows.batches import Batch, LocalBatches

FAMILIES = [Gaussian(), Binomial(), Poisson()]


def fit_numbers(X, y, settings):
    table = LocalBatches.of(Batch(X, y, np.ones(len(y))))
    return fit_additive(table, [Smooth(j) for j in range(X.shape[1])], Gaussian(), settings)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("terms", [PAIRS, TRIPLE], ids=["pairs", "triple"])
def test_predictions_and_their_errors_equal_the_dense_posteriors(family, terms):
    fit, X = small_fit(family, terms=terms)
    dense, (predictor,), units = DenseProblem(fit.solutions[0], X), fit.predictors, fit.units
    expected = units.shift + units.effect_scale * dense.linear
    assert_allclose(predictor_values(predictor, X), expected, atol=1e-9)
    expected = units.effect_scale * dense.errors(dense.B)
    assert_allclose(predictor.errors(lambda j: X[:, j]), expected, rtol=0.05)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_interval_of_a_curve_equals_the_dense_posteriors(family):
    fit, X = small_fit(family, terms=0, max_knots=30)
    dense = DenseProblem(fit.solutions[0], X)
    for j in (0, 1):
        knots = fit.covariates[j].axis.knots
        loadings = np.zeros((len(knots), dense.design.size))
        at_knots = dense_term(dense.design.terms[1 + j], np.tile(knots[:, None], 3))
        loadings[:, dense.design.coefficient_slices[1 + j]] = at_knots
        found = fit.predictors[0].terms[j].profile.errors[: len(knots)]
        assert_allclose(found, fit.units.effect_scale * dense.errors(loadings), rtol=0.05)


def test_intervals_of_several_classes_are_near_the_dense_joint_posteriors():
    X, signal, _, _ = numbers(500)
    y = drawn(CLASSES, signal, np.random.default_rng(0))
    table = LocalBatches.of(Batch(X, y, np.ones(len(y))))
    fit = fit_additive(table, [Smooth(j) for j in range(3)], CLASSES, Settings(0))
    model = gk.AdditiveClassifier(interactions=0).fit(X, y)
    p, F = model.predict_proba(X).T[..., None], [DenseProblem(each, X).F for each in fit.solutions]
    blocks = [[F[j].T @ (F[k] * p[j] * ((j == k) - p[k])) for k in range(3)] for j in range(3)]
    covariance = np.linalg.inv(np.block(blocks) + np.eye(3 * F[0].shape[1]))
    widths = np.ptp(logit(model.confidence_interval(X, 0.6827)), axis=-1)
    for k in range(3):
        slopes = np.hstack([F[j] * ((j == k) - p[j]) / (1 - p[k]) for j in range(3)])
        ratios = widths[:, k] / 2 / np.sqrt(np.sum(slopes @ covariance * slopes, axis=1))
        assert_allclose(np.quantile(ratios, [0.05, 0.5, 0.95]), 1, atol=0.15)


def test_left_out_predictors_equal_refits():
    X, _, y, _ = numbers(80)
    fit = fit_numbers(X, y, Settings([(0, 1)], max_knots=8))
    dense, expected = DenseProblem(fit.solutions[0], X), []
    for i in range(80):
        rest = np.delete(dense.F, i, axis=0)
        ridge = rest.T @ rest + dense.dispersion * np.eye(rest.shape[1])
        expected.append(dense.F[i] @ np.linalg.solve(ridge, rest.T @ np.delete(dense.y, i)))
    found = fit.left_out_predictors()
    assert_allclose(found, y.mean() + y.std() * np.array(expected), atol=0.02)
    assert fit.left_out_error() == pytest.approx(np.sum((y - found) ** 2))


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_left_out_predictors_are_one_dense_newton_step_away(family):
    fit, X = small_fit(family)
    dense = DenseProblem(fit.solutions[0], X)
    variances = dense.errors(dense.B) ** 2 / dense.dispersion
    steps = variances * dense.residuals / (1 - variances * dense.curvatures)
    found = (fit.left_out_predictors() - fit.units.shift) / fit.units.effect_scale
    assert_allclose(dense.linear - found, steps, rtol=0.1, atol=1e-3)


def test_errors_and_leverages_stay_near_the_dense_ones_beyond_the_block():
    """A hard case for the approximation: there is a degree of freedom for every second row."""
    X, _, y = busy(1600)
    fit = fit_numbers(X, y, Settings([(0, 1), (1, 2), (2, 3)]))
    dense, scale = DenseProblem(fit.solutions[0], X), fit.units.scale
    new = busy(500, seed=1)[0]
    expected = scale * dense.errors(dense_design(dense.design, new))
    ratios = fit.predictors[0].errors(lambda j: new[:, j]) / expected
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
    assert_allclose(np.log(np.quantile(ratios, [0.05, 0.95])), 0, atol=np.log(1.6))
    leverages = dense.errors(dense.B) ** 2 / dense.dispersion
    left_out = scale * (dense.y - dense.linear) / (1 - leverages)
    assert fit.left_out_error() == pytest.approx(left_out @ left_out, rel=0.15)


def test_ninety_percent_intervals_cover_about_that_with_busy_pairs():
    covered = []
    for seed in range(4):
        X, signal, y = busy(5000, seed)
        low, high = gk.AdditiveRegressor().fit(X[:3000], y[:3000]).confidence_interval(X[3000:]).T
        covered.append(np.mean((low <= signal[3000:]) & (signal[3000:] <= high)))
    assert 0.85 <= np.mean(covered) <= 0.95
