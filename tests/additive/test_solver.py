"""The fast paths against dense formulas and cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import dense_design, hat_matrix, prior_covariance, prior_factor
from samples import numbers

from glasskern.additive import evidence, posterior
from glasskern.additive.fit import Input, Settings, fit_additive
from glasskern.additive.knots import choose_knots
from glasskern.additive.newton import Iterate
from glasskern.additive.rows import LocalTable
from glasskern.additive.summaries import ValueWeights
from glasskern.core.losses import Gaussian, Logistic

LOSSES = [Gaussian(), Logistic()]


def fit(loss, **settings):
    X, _, y, classes = numbers(200)
    X[:, 2] = np.arange(200) % 3
    X[::9, 1] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    table = LocalTable.of(X, classes * 1.0 if loss.link == "logit" else y, weights)
    inputs = [Input(0), Input(1), Input(2, n_levels=3)]
    return fit_additive(table, inputs, loss, Settings(max_knots=12, **settings)), X


def optimum(state):
    B, y, weights = dense_design(state.likelihood)
    features = B @ prior_factor(state)
    z = cp.Variable(features.shape[1])
    f = state.likelihood.base + features @ z
    is_logistic = state.likelihood.loss.link == "logit"
    losses = cp.logistic(f) - cp.multiply(y, f) if is_logistic else cp.square(y - f) / 2
    problem = cp.Problem(cp.Minimize(weights @ losses / state.dispersion + cp.sum_squares(z) / 2))
    problem.solve(cp.CLARABEL)
    return problem.value


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_passes_equal_dense_products(loss):
    result, X = fit(loss)
    likelihood, point = result.state.likelihood, result.state.point
    B, y, weights = dense_design(likelihood)
    design = likelihood.design
    assert_allclose(
        B[:, design.blocks[1]][:, :-1], hat_matrix(X[:, 0], design.axes[0].knots), atol=1e-14
    )
    value, residual, curvature = loss(y, likelihood.base + B @ point.coefficients)
    assert point.loss == pytest.approx(weights @ value)
    assert_allclose(point.pull, B.T @ (weights * residual), atol=1e-10)
    hessian = B.T @ (B * (weights * curvature)[:, None])
    assert_allclose(likelihood.hessian(point.coefficients), hessian, atol=1e-10)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_fit_is_cvxpys_optimum(loss):
    result, _ = fit(loss)
    assert result.certificate.converged
    assert result.certificate.objective == pytest.approx(optimum(result.state), rel=1e-7)


@pytest.mark.parametrize(
    ("loss", "smoothing"), [(Gaussian(), 300), (Logistic(), 300), (Logistic(), 1e-3)]
)
def test_the_gap_is_honest_when_stopped_early(loss, smoothing):
    best = fit(loss, smoothing=smoothing, tol=1e-13)[0]
    assert best.certificate.objective == pytest.approx(optimum(best.state), rel=1e-7)
    early = [
        fit(loss, smoothing=smoothing, max_iter=k, tol=1e-13)[0].certificate for k in (1, 2, 3)
    ]
    distances = [each.objective - best.certificate.objective for each in early]
    assert distances[0] > 1e-9
    assert not early[0].converged
    assert all(each.gap >= far - 1e-12 for each, far in zip(early, distances, strict=True))


@pytest.mark.parametrize(("weak", "tolerance"), [(0.0, 1e-6), (posterior._WEAK, 0.02)])
def test_evidence_statistics_equal_the_dense_formulas(monkeypatch, weak, tolerance):
    state = fit(Logistic())[0].state
    monkeypatch.setattr(posterior, "_WEAK", weak)
    belief = state.posterior()
    current = Iterate(belief, state.point, belief.whiten(state.point.coefficients))
    fits, freedoms = evidence._part_statistics(state.priors, current)
    H, a = state.curvature.hessian, state.point.pull
    P = np.linalg.solve(np.eye(len(H)) + H @ prior_covariance(state), H)
    expected = []
    for prior, block in zip(state.priors, state.likelihood.design.blocks, strict=True):
        for K in prior.basis @ prior.parts @ prior.basis.T:
            expected.append([a[block] @ K @ a[block], np.vdot(P[block, block], K)])
    theta = np.concatenate(state.thetas)[:, None]
    found = theta * np.column_stack([fits, freedoms])
    assert_allclose(found[:, 0], (theta * expected)[:, 0], atol=1e-3)
    assert_allclose(found[:, 1], (theta * expected)[:, 1], atol=tolerance)


def test_summaries_add_up_however_the_rows_are_split():
    rng = np.random.default_rng(0)
    x, weights = np.round(rng.lognormal(size=9000), 3), rng.random(9000)
    x[::50] = np.nan
    whole = ValueWeights.of(x, weights)
    parts = [ValueWeights.of(x[i], weights[i]) for i in np.split(rng.permutation(9000), [0, 40])]
    merged = parts[0] + parts[1] + parts[2]
    assert_allclose(merged.weights, whole.weights)
    assert np.array_equal(choose_knots(merged, 64).values, choose_knots(whole, 64).values)


@pytest.mark.parametrize("max_knots", [2, 3, 16, 64])
def test_knots_are_data_values_that_span_the_data(max_knots):
    x = np.r_[np.zeros(900), np.random.default_rng(0).lognormal(size=300), 1e12]
    knots = choose_knots(ValueWeights.of(x, np.ones(len(x))), max_knots).values
    assert 0.75 * max_knots <= len(knots) <= max_knots
    assert set(knots) <= set(x)
    assert (knots[0], knots[-1]) == (0, 1e12)
