"""The fast paths against dense formulas and cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import dense_design, hat_matrix, prior_covariance, prior_factor
from samples import numbers

from glasskern.additive.fit import Settings, fit_additive
from glasskern.additive.selection import evidence
from glasskern.additive.solver import posterior
from glasskern.additive.solver.newton import Iterate
from glasskern.additive.terms.columns import Input
from glasskern.additive.terms.knots import choose_knots
from glasskern.families.binomial import Binomial
from glasskern.families.gaussian import Gaussian
from glasskern.families.negative_binomial import NegativeBinomial
from glasskern.families.tweedie import Tweedie
from glasskern.model.computation import predictor_values
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.value_weights import ValueWeights

LOSSES = [Gaussian(), Binomial(), Tweedie(1), Tweedie(1.4), Tweedie(2), NegativeBinomial()]


def target(loss, signal, rng):
    if isinstance(loss, Gaussian):
        return signal + 0.3 * rng.normal(size=len(signal))
    if isinstance(loss, Binomial):
        return 1.0 * (2 * signal > rng.logistic(size=len(signal)))
    amounts = np.exp(signal / 2) * rng.gamma(3, size=len(signal))
    return amounts if loss == Tweedie(2) else 1.0 * rng.poisson(amounts)


def fit(loss, shapes=({}, {}), **settings):
    """Two numbers, one with gaps, and a category; two pairs."""
    X, signal, _, _ = numbers(200)
    rng = np.random.default_rng(0)
    X[:, 2] = np.arange(200) % 3
    signal = signal + X[:, 0] * (X[:, 2] - 1) / 2
    X[::9, 1] = np.nan
    losses = loss if isinstance(loss, list) else [loss]
    y = (
        np.digitize(signal + rng.normal(size=200), [-1, 1]) * 1.0
        if len(losses) > 1
        else target(loss, signal, rng)
    )
    table = LocalBatches.of(Batch(X, y, rng.uniform(0.5, 2, 200)))
    inputs = [Input(0, **shapes[0]), Input(1, **shapes[1]), Input(2, n_levels=3)]
    settings = Settings([(0, 2), (1, 0)], max_knots=7, **settings)
    return fit_additive(table, inputs, losses, settings), X


def symbolic_loss(loss, y, f):
    """Each row's loss, up to a constant."""
    if isinstance(loss, Gaussian):
        return cp.square(y - f) / 2
    if isinstance(loss, Binomial):
        return cp.logistic(f) - cp.multiply(y, f)
    if isinstance(loss, NegativeBinomial):
        return cp.multiply(
            y + 1 / loss.overdispersion, cp.logistic(f + np.log(loss.overdispersion))
        ) - cp.multiply(y, f)
    p = loss.power
    first = f if p == 2 else cp.exp((2 - p) * f) / (2 - p)
    return first + cp.multiply(y, -f if p == 1 else cp.exp((1 - p) * f) / (p - 1))


def optimum(state, conditions=lambda coefficients: []):
    """The optimal objective by cvxpy, on the library's scale, and the scores there."""
    B, y, weights = dense_design(state.likelihood)
    factor, loss = prior_factor(state), state.likelihood.family
    factor[0, 0] = 1  # The wide intercept, rescaled for the conic solver's sake.
    z = cp.Variable(factor.shape[1])
    f = state.likelihood.base + B @ factor @ z
    penalty = cp.sum_squares(z[1:]) / 2 + cp.square(z[0]) / (2e6 * state.thetas[0][0])
    objective = weights @ symbolic_loss(loss, y, f) / state.dispersion + penalty
    cp.Problem(cp.Minimize(objective), conditions(factor @ z)).solve(cp.CLARABEL)
    return weights @ loss(y, f.value).value / state.dispersion + penalty.value, f.value


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_passes_equal_dense_products(loss):
    result, X = fit(loss)
    likelihood, point = result.states[0].likelihood, result.states[0].point
    B, y, weights = dense_design(likelihood)
    design = likelihood.design
    assert_allclose(
        B[:, design.blocks[1]][:, :-1], hat_matrix(X[:, 0], design.axes[0].knots), atol=1e-14
    )
    value, residual, curvature = likelihood.family(y, likelihood.base + B @ point.coefficients)
    assert point.loss == pytest.approx(weights @ value)
    assert_allclose(point.pull, B.T @ (weights * residual), atol=1e-10)
    hessian = B.T @ (B * (weights * curvature)[:, None])
    assert_allclose(likelihood.hessian(point.coefficients).matrix, hessian, atol=1e-10)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_fit_is_cvxpys_optimum(loss):
    result, _ = fit(loss)
    assert result.certificate.converged
    objective, scores = optimum(state := result.states[0])
    assert result.certificate.objective == pytest.approx(objective, rel=1e-7)
    found = state.likelihood.base + dense_design(state.likelihood)[0] @ state.point.coefficients
    assert_allclose(found, scores, atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "smoothing"),
    [(Gaussian(), 3e3), (Binomial(), 300), (Binomial(), 1e-3), (Tweedie(1), 1e-2)],
)
def test_the_gap_is_honest_when_stopped_early(loss, smoothing):
    best = fit(loss, smoothing=smoothing, tol=1e-13)[0]
    assert best.certificate.objective == pytest.approx(optimum(best.states[0])[0], rel=1e-7)
    early = [
        fit(loss, smoothing=smoothing, max_iter=k, tol=1e-13)[0].certificate for k in (1, 2, 3)
    ]
    distances = [each.objective - best.certificate.objective for each in early]
    assert distances[0] > 1e-9
    assert not early[0].converged
    assert all(each.gap >= far - 1e-12 for each, far in zip(early, distances, strict=True))


@pytest.mark.parametrize(("weak", "tolerance"), [(0.0, 1e-6), (posterior._WEAK, 0.02)])
def test_evidence_statistics_equal_the_dense_formulas(monkeypatch, weak, tolerance):
    state = fit(Binomial())[0].states[0]
    monkeypatch.setattr(posterior, "_WEAK", weak)
    belief = state.posterior()
    current = Iterate(belief, state.point, belief.whiten(state.point.coefficients))
    fits, freedoms = evidence._part_statistics(state.priors, current)
    H, a = state.curvature.hessian.matrix / state.dispersion, state.point.pull / state.dispersion
    P = np.linalg.solve(np.eye(len(H)) + H @ prior_covariance(state), H)
    expected = []
    for prior, block in zip(state.priors, state.likelihood.design.blocks, strict=True):
        for K in prior.basis @ prior.parts @ prior.basis.T:
            expected.append([a[block] @ K @ a[block], np.vdot(P[block, block], K)])
    theta = np.concatenate(state.thetas)[:, None]
    found = theta * np.column_stack([fits, freedoms])
    assert_allclose(found[:, 0], (theta * expected)[:, 0], atol=1e-3)
    assert_allclose(found[:, 1], (theta * expected)[:, 1], atol=tolerance)


@pytest.mark.parametrize("loss", [Gaussian(), Binomial(), Tweedie(1)], ids=repr)
def test_a_shaped_fit_is_the_optimum_under_slack_constraints(loss):
    shapes = ({"slope": 1}, {"slope": -1})
    result, _ = fit(loss, shapes)
    design = result.states[0].likelihood.design

    def conditions(c):
        found = []
        for j, sign in enumerate((1, -1)):
            n_knots = len(design.axes[j].knots)
            rise = sign * cp.diff(c[design.blocks[1 + j]][:n_knots])
            for pair, block in zip(design.pairs, design.pair_blocks, strict=True):
                if j in (pair.first, pair.second):
                    units = pair.table(np.eye(len(pair.picks)))
                    units = units if j == pair.first else units.transpose(0, 2, 1)
                    steps = sign * np.diff(units[:, :n_knots], axis=1)
                    slack = cp.Variable(n_knots - 1)
                    found += [c[block] @ step >= slack for step in steps.transpose(2, 0, 1)]
                    rise = rise + slack
            found.append(rise >= 0)
        return found

    objective, _ = optimum(result.states[0], conditions)
    assert result.certificate.converged
    assert result.certificate.objective == pytest.approx(objective, rel=1e-6)
    assert objective > optimum(result.states[0])[0] + 1
    early = fit(loss, shapes, max_iter=1)[0].certificate
    assert early.gap >= early.objective - result.certificate.objective


def test_softmax_is_cvxpys_optimum_with_an_honest_gap():
    losses = [Binomial(k) for k in range(3)]
    result, _ = fit(losses)
    B, y, weights = dense_design(result.states[0].likelihood)
    factors = [prior_factor(state) for state in result.states]
    zs = [cp.Variable(factor.shape[1]) for factor in factors]
    f = cp.vstack(
        [s.likelihood.base + B @ L @ z for s, L, z in zip(result.states, factors, zs, strict=True)]
    )
    loss = cp.log_sum_exp(f, axis=0) - cp.sum(cp.multiply(np.eye(3)[:, y.astype(int)], f), axis=0)
    weights = weights / result.states[0].dispersion
    best = cp.Problem(cp.Minimize(weights @ loss + sum(map(cp.sum_squares, zs)) / 2)).solve(
        cp.CLARABEL
    )
    assert result.certificate.converged
    assert result.certificate.objective == pytest.approx(best, rel=1e-6)
    early = fit(losses, max_iter=2)[0].certificate
    assert early.gap >= early.objective - best > 1e-4


def test_terms_and_errors_equal_the_dense_posterior():
    result, X = fit(Gaussian())
    state, (predictor,), units = result.states[0], result.predictors, result.units
    B, L = dense_design(state.likelihood)[0], prior_factor(state)
    assert_allclose(
        predictor_values(predictor, X),
        units.centre + units.scale * B @ state.point.coefficients,
        atol=1e-9,
    )
    precision = np.eye(L.shape[1]) + L.T @ state.curvature.hessian.matrix @ L / state.dispersion
    variances = np.einsum("ij,ji->i", B @ L, np.linalg.solve(precision, (B @ L).T))
    assert_allclose(
        predictor.errors(lambda j: X[:, j]), units.scale * np.sqrt(variances), rtol=0.05
    )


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
