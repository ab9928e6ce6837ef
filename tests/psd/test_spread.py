"""Quantiles and variance: their problems against other solvers, and their promises."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import mixed
from scipy import optimize, stats

import glasskern as gk
from glasskern.psd.conditional.losses import Quantiles, Variance
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.low_rank import solve

NINE = np.linspace(0.1, 0.9, 9)
KINDS = [{}, {"features": "gaussian", "n_landmarks": 15}]
N, ALPHA = 60, 0.01
X_SMALL = np.linspace(0, 1, N)
PHI = np.cos(np.pi * np.outer(X_SMALL, range(4)))
Z = np.sin(4 * X_SMALL) + (0.2 + X_SMALL) * np.random.default_rng(0).normal(size=N)
PENALTIES = np.array([1e-6, ALPHA, ALPHA, ALPHA])


def wavy(n, seed=0):
    """x·sin x with skewed noise that grows."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    return x[:, None], x * np.sin(x) + (0.5 + x / 4) * rng.lognormal(0, 0.6, n)


def assert_solves(loss, best):
    def run(max_iter):
        return solve(
            loss.start(BasisMatrix.of(PHI), ALPHA), loss.gap, 1e-8, max_iter, least_scale=1
        )[1]

    assert run(5000).converged
    assert run(5000).objective == pytest.approx(best, abs=1e-6)
    early = [run(steps) for steps in (1, 3, 8, 12, 20)]
    assert all(each.gap >= each.objective - run(5000).objective for each in early)
    assert any(np.isfinite(each.gap) and each.objective > best + 1e-6 for each in early)


def test_the_variance_problem_equals_cvxpys():
    A, b = cp.Variable((4, 4), PSD=True), cp.Variable(4)
    q, eta = 0.01 + cp.sum(cp.multiply(PHI @ A, PHI), axis=1), PHI @ b
    ratios = sum(cp.quad_over_lin(eta[i], q[i]) for i in range(N))
    loss = (ratios / 2 - cp.sum(cp.log(q)) / 2 - eta @ Z + q @ Z**2 / 2) / N
    problem = cp.Problem(cp.Minimize(loss + PENALTIES @ (cp.diag(A) + cp.square(b) / 2)))
    assert_solves(Variance(Z, np.full(N, 1 / N)), problem.solve(cp.CLARABEL))


@pytest.mark.parametrize("levels", [[0.1, 0.25, 0.5, 0.8], [0.5, 0.9]])
def test_the_quantile_problem_equals_scipys_at_full_rank(levels):
    def objective(v):
        b, factors = v[:4], v[4:].reshape(-1, 4, 4)
        steps = np.cumsum([np.zeros(N), *(np.sum((PHI @ U) ** 2, axis=1) for U in factors)], axis=0)
        e = (Z - PHI @ b - steps + steps[levels.index(0.5)]).T / 0.15
        loss = 0.15 * np.sum(e * (levels - stats.norm.cdf(-e)) + stats.norm.pdf(e)) / N
        return loss + PENALTIES @ (np.sum(factors**2, axis=(0, 2)) + b**2 / 2)

    start = np.random.default_rng(0).normal(size=4 + 16 * (len(levels) - 1)) / 4
    best = optimize.minimize(objective, start, tol=1e-8).fun
    assert_solves(Quantiles(Z, np.full(N, 1 / N), levels, 0.15), best)


@pytest.mark.parametrize("arguments", KINDS, ids=["learned", "gaussian"])
@pytest.mark.parametrize("seed", range(2))
def test_levels_never_cross_and_the_variance_stays_finite(arguments, seed):
    X, y = wavy(250, seed)
    probes = np.r_[np.linspace(-20, 30, 5000), -1e4, 1e4, 1e300][:, None]
    quantiles = (
        gk.MultiQuantileRegressor(quantiles=NINE, **arguments).fit(X, y).predict_quantiles(probes)
    )
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    mean, sd = gk.HeteroscedasticRegressor(**arguments).fit(X, y).predict(probes, return_std=True)
    assert np.abs(mean).max() < 10 * np.abs(y).max()
    assert np.isfinite(sd).all()
    assert (sd > 0).all()


def test_levels_cover_on_skewed_growing_noise():
    model, (X, y) = gk.MultiQuantileRegressor().fit(*wavy(5000)), wavy(100_000, 1)
    below = y[:, None] <= model.predict_quantiles(X)
    assert_allclose(below.mean(axis=0), model.quantiles, atol=0.02)
    assert_allclose(below[X[:, 0] > 7].mean(axis=0), model.quantiles, atol=0.05)


@pytest.mark.filterwarnings(
    "ignore:Column '.*' has (unseen labels|missing values)"
)  # The probes do.
@pytest.mark.parametrize("seed", range(3))
def test_every_level_is_monotone_and_none_cross(seed):
    X, y = mixed(600, seed)
    y = y + X["income"].clip(upper=3) * np.random.default_rng(seed).normal(size=600) / 2
    shapes = {"income": "increasing", "age": "decreasing"}  # The second is false.
    model = gk.MultiQuantileRegressor(shapes=shapes, interactions=[("income", "town")])
    with pytest.warns(UserWarning, match="contradict the shape of column 'age'"):
        model.fit(X, y)
    assert_allclose(
        np.mean(y.to_numpy()[:, None] <= model.predict_quantiles(X), axis=0),
        model.quantiles,
        atol=0.04,
    )
    others = X[:20].assign(town=["unseen", None, "east", "north"] * 5)
    for name, sign in (("income", 1), ("age", -1)):
        x = np.r_[-1e5, np.linspace(0, X[name].max(), 200), 1e5]
        probes = others.loc[others.index.repeat(len(x))].assign(**{name: np.tile(x, 20)})
        found = model.predict_quantiles(probes).reshape(20, len(x), -1)
        assert (sign * np.diff(found, axis=1) >= 0).all()
        assert (np.diff(found, axis=2) >= 0).all()


@pytest.mark.filterwarnings("ignore:Too few rows for an interval")
@pytest.mark.parametrize("seed", range(3))
def test_a_contradicted_shape_leaves_about_the_unconditional_quantiles(seed):
    """Leverages that ignored the binding shape would be near 1, and blow the residuals up."""
    x = np.arange(15.0)
    y = 115 + 2.5 * x + x**2 / 14 + np.random.default_rng(seed).normal(0, 0.4, 15)
    with pytest.warns(UserWarning, match="contradict the shape"):
        model = gk.MultiQuantileRegressor(shapes={0: "decreasing"}).fit(x[:, None], y)
    expected = np.tile(np.quantile(y, model.quantiles), (15, 1))
    assert_allclose(model.predict_quantiles(x[:, None]), expected, atol=0.2 * np.ptp(y))


@pytest.mark.parametrize("seed", range(5, 9))
def test_levels_that_are_flat_at_zero_contradict_no_shape(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 1))
    model = gk.MultiQuantileRegressor(quantiles=np.arange(1, 20) / 20, shapes={0: "increasing"})
    model.fit(x, np.maximum(rng.normal(x[:, 0]), 0))
    assert (np.diff(model.predict_quantiles(np.sort(x, axis=0)), axis=0) >= 0).all()


@pytest.mark.parametrize("levels", [0, 3], ids=["flat", "three groups"])
@pytest.mark.parametrize("seed", range(3))
def test_a_mostly_zero_target_with_few_distinct_means(levels, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(3000, 1)) if levels else rng.random((3000, 1))
    y = (rng.random(3000) < 0.1) * rng.exponential(1000, 3000)
    found = gk.MultiQuantileRegressor(quantiles=[0.95, 0.99]).fit(X, y).predict_quantiles(X)
    assert_allclose(np.mean(y[:, None] <= found, axis=0), [0.95, 0.99], atol=0.01)
    mean, sd = gk.HeteroscedasticRegressor().fit(X, y).predict(X, return_std=True)
    assert_allclose([mean.mean(), sd.mean()], [y.mean(), y.std()], rtol=0.15)


def test_the_median_is_always_fitted_and_levels_keep_their_order():
    X, y = wavy(300)
    model = gk.MultiQuantileRegressor(quantiles=(0.9, 0.1)).fit(X, y)
    high, low = model.predict_quantiles(X).T
    assert ((low < model.predict(X)) & (model.predict(X) < high)).all()
    alone = gk.MultiQuantileRegressor(quantiles=[0.5]).fit(X, y)
    assert np.mean(y < alone.predict(X)) == pytest.approx(0.5, abs=0.05)


def test_the_variance_is_found_from_text_and_gaps():
    X, _ = mixed(3000)
    sd = np.where(X["town"] == "east", 2, 0.5) * np.where(X["age"].isna(), 2, 1)
    y = X["member"] + sd * np.random.default_rng(1).normal(size=3000)
    model = gk.HeteroscedasticRegressor().fit(X, y)
    mean, found = model.predict(X, return_std=True)
    assert np.abs(np.log(found / sd)).mean() < 0.1
    assert_allclose(model.log_likelihood(X, y), stats.norm.logpdf(y, mean, found))
    assert_allclose(model.predict_interval(X, 0.8).T, stats.norm.interval(0.8, mean, found))


@pytest.mark.parametrize("estimator", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
def test_units_weights_and_exact_targets(estimator):
    X, y = mixed(300)
    weights = np.random.default_rng(0).integers(0, 3, 300)
    expected = estimator().fit(X[weights > 0], y[weights > 0], weights[weights > 0]).predict(X)
    moved = X.assign(income=X["income"] * 1e9)
    assert_allclose(
        estimator().fit(moved, y * 1e-6, weights * 1e3).predict(moved) * 1e6, expected, atol=1e-6
    )
    for exact in (np.zeros(300), np.full(300, 0.1), X["member"] * 2.0):
        assert_allclose(estimator().fit(X, exact).predict(X), exact, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"quantiles": (0.1, 0.1)}, "repeated level"),
        ({"quantiles": (0, 0.5)}, "between 0 and 1; got 0"),
        ({"quantiles": (5, 95)}, "between 0 and 1; got 5"),
        ({"quantiles": ()}, "1 to 99 levels"),
        ({"shapes": {"age": "convex"}}, "'age' is to be linear, convex or concave"),
        ({"features": "gaussian", "shapes": {"age": "increasing"}}, "shapes is for features"),
        ({"features": "gaussian"}, "'town' holds text"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.MultiQuantileRegressor(**arguments).fit(*mixed(50))
