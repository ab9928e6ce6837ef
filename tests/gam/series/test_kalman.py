"""The filter and the smoother, against the dense Gaussian process that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.stats import multivariate_normal

from glasskern.functions.axes import NumberAxis
from glasskern.gam.series import kalman
from glasskern.gam.series.states import Series, Working
from glasskern.gam.series.structure import Season, Structure

N = 40


@pytest.fixture(scope="module")
def series():
    """Uneven steps, a known and an unknown noise, and an event of each kind."""
    rng, knots = np.random.default_rng(0), np.arange(8.0)
    season = Season.of(1, NumberAxis(knots, period=7.0), knots / 7, 7, 3)
    structure, steps = Structure([season], 365.0), np.cumsum(rng.choice([0.5, 1, 1, 3], N))
    working = Working(rng.normal(size=N).cumsum(), rng.random(N) / 10, 0.5 + rng.random(N))
    found = Series.of(structure, structure.rows(N, [steps % 7]), steps, working, 2.0, np.inf)
    found.logs = found.logs + rng.normal(2, 1, len(found.logs))
    found.events[[0, 1, 2], [5, 17, 29]] = 3, 4, 5
    return found


def covariances(series, model):
    """Of the level, and of the signal, from each part's own kernel."""
    structure, t = series.structure, np.cumsum(model.elapsed)
    earlier, apart = np.minimum.outer(t, t), np.abs(np.subtract.outer(t, t))
    drift, slope = model.shocks[1:3]
    rate = structure.rates[1]
    ends = np.add.outer(np.exp(-rate * t), np.exp(-rate * t))
    integrated = (2 * rate * earlier + ends - 1 - np.exp(-rate * apart)) / rate**2
    level = model.first[0] + model.shocks[0] * earlier + drift * np.outer(t, t) + slope * integrated
    level += 4 * np.outer(t >= t[17], t >= t[17])
    signal = level.copy()
    for j in range(structure.passing.start, structure.passing.stop):
        signal += model.shocks[j] * np.exp(-structure.rates[j - 1] * apart)
    fading = (t >= t[29]) * np.exp(-structure.rates[structure.shaken - 1] * apart[29])
    signal += 5 * np.outer(fading, fading)
    for j in range(structure.passing.stop, structure.size):
        signal += np.outer(*[model.rows[:, j]] * 2) * (model.first[j] + model.shocks[j] * earlier)
    return level, signal


def test_the_smoother_is_the_posterior(series):
    model, y = series.model(), series.working.y
    level, signal = covariances(series, model)
    inverse = np.linalg.inv(signal + np.diag(model.noise))
    u = kalman.solved(model, y)
    assert_allclose(u, inverse @ y, atol=1e-8)
    states = kalman.states_of(model, u)
    assert_allclose(states[:, 0], level @ u, atol=1e-7)
    assert_allclose(np.sum(states * model.rows, axis=1), signal @ u, atol=1e-7)
    filtered = kalman.gains_of(model)
    missed = kalman.innovations(model, filtered.gains, y[:, None])
    scores = kalman.scores_of(model, filtered, missed, True)
    assert_allclose(scores.level_variances, np.diag(level - level @ inverse @ level), atol=1e-5)
    steps = np.triu(np.ones((N, N)))
    assert_allclose(scores.events[:2], [u, steps @ u], atol=1e-8)
    assert_allclose(scores.precisions[1], np.diag(steps @ inverse @ steps.T), atol=1e-8)


def test_innovations_whiten_any_columns(series):
    model, columns = series.model(), np.random.default_rng(1).normal(size=(N, 3))
    filtered = kalman.gains_of(model)
    missed = kalman.innovations(model, filtered.gains, columns)
    whole = covariances(series, model)[1] + np.diag(model.noise)
    gram = missed.T @ (missed / filtered.variances[:, None])
    assert_allclose(gram, columns.T @ np.linalg.solve(whole, columns), atol=1e-8)


def test_the_state_is_carried_on_as_the_posterior_is(series):
    model, y, n = series.model(), series.working.y, 33
    signal = covariances(series, model)[1]
    weights = np.linalg.solve(signal[:n, :n] + np.diag(model.noise[:n]), signal[:n, n:]).T

    def part(dates):
        by_date = {
            name: getattr(model, name)[dates] for name in ("rows", "elapsed", "moves", "noise")
        }
        return model._replace(**by_date, jumps=model.jumps[:, dates].copy())

    past, future = part(slice(n)), part(slice(n - 1, None))
    last = kalman.states_of(past, kalman.solved(past, y[:n]))[-1]
    steps = future.rows, future.elapsed, future.moves, future.shocks
    states, variances = kalman.carried_on(*steps, last, kalman.gains_of(past).last)
    assert_allclose(np.sum(states * future.rows, axis=1)[1:], weights @ y[:n], atol=1e-7)
    expected = np.diag(signal[n:, n:] - weights @ signal[:n, n:])
    assert_allclose(variances[1:, 1], expected, rtol=1e-6)


def test_the_variances_are_the_mode_of_their_posterior(series):
    prior, y = series.structure.prior, series.working.y

    def log_posterior(logs):
        model = series.model(logs)
        whole = covariances(series, model)[1] + np.diag(model.noise)
        z = (logs - prior.means) / prior.deviations
        return multivariate_normal(np.full(N, series.centre), whole).logpdf(y) - z @ z / 2

    assert np.abs(approx_fprime(series.logs, log_posterior, 1e-4)).max() > 1
    chosen = Series(**vars(series))
    chosen.choose_variances(prior, y[:, None])
    best = minimize(lambda logs: -log_posterior(logs), chosen.logs)
    assert -best.fun - log_posterior(chosen.logs) < 0.05
    assert chosen.log_posterior - N / 2 * np.log(2 * np.pi) == pytest.approx(
        log_posterior(chosen.logs)
    )
