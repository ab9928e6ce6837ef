"""A density's calculus against quadrature, and the inputs that broke other estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glasskern as gk
from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.psd.density import fit as density_fit
from glasskern.psd.solver import features


def banana(n=300, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    return pd.DataFrame({"a": 10 + a, "b": 3 * np.abs(a**2 / 2 + 0.4 * rng.normal(size=n))})


def rule(low, high, inner=(-np.inf, np.inf), panels=30):
    """Gauss–Legendre nodes and weights, on panels that are finest within `inner`."""
    edges = np.r_[np.linspace(low, high, panels), np.linspace(*np.clip(inner, low, high), panels)]
    edges = np.unique(edges)
    nodes, weights = np.polynomial.legendre.leggauss(6)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def on_grid(model, a, b):
    points = pd.DataFrame({"a": np.repeat(a, len(b)), "b": np.tile(b, len(a))})
    return np.exp(model.score_samples(points)).reshape(len(a), len(b))


@pytest.fixture(
    scope="module",
    params=[
        (f, b) for f in ("learned", "gaussian") for b in (None, {"a": (6.5, 13.5), "b": (0, None)})
    ],
    ids=lambda p: f"{p[0]}-{'bounded' if p[1] else 'free'}",
)
def fitted(request):
    kind, bounds = request.param
    kernel = {"bandwidth": 0.9, "n_landmarks": 25, "alpha": 1e-3} if kind == "gaussian" else {}
    model = gk.PSDDensity(features=kind, bounds=bounds, **kernel).fit(banana())
    along_a = rule(*((6.5, 13.5) if bounds else (-70, 90)), (4, 16), 30)
    along_b = rule(0 if bounds else -200, 200, (-15, 30), 60)
    return model, along_a, along_b


def test_the_integral_moments_and_marginals(fitted):
    model, (a, da), (b, db) = fitted
    f = on_grid(model, a, b)
    assert da @ f @ db == pytest.approx(1, abs=1e-6)
    mean = np.array([da * a @ f @ db, da @ f @ (db * b)])
    u, v = a - mean[0], b - mean[1]
    across = da * u @ f @ (db * v)
    assert_allclose(model.mean(), mean, atol=1e-5)
    expected = [[da * u**2 @ f @ db, across], [across, da @ f @ (db * v**2)]]
    assert_allclose(model.covariance(), expected, atol=1e-4)
    for name, x, integral in (("a", a, f @ db), ("b", b, da @ f)):
        found = model.marginal([name]).score_samples(pd.DataFrame({name: x[::7]}))
        assert_allclose(np.exp(found), integral[::7], atol=1e-6)


def test_boxes(fitted):
    model, (a, da), _ = fitted
    (x, dx), (y, dy) = rule(9, 10.5), rule(1, 4)
    expected = dx @ on_grid(model, x, y) @ dy
    assert model.probability({"a": (9, 10.5), "b": (1, 4)}) == pytest.approx(expected, abs=1e-8)
    assert model.probability({"b": (1, 4)}) == pytest.approx(
        da @ on_grid(model, a, y) @ dy, abs=1e-6
    )
    assert model.probability({"a": (None, np.inf)}) == pytest.approx(1, abs=1e-9)


def test_conditionals_with_their_cdf_and_quantiles(fitted):
    model, (a, da), _ = fitted
    given, joint = model.condition({"b": 3.0}), on_grid(model, a, [3.0])[:, 0]
    assert_allclose(np.exp(given.score_samples(a[:, None])), joint / (da @ joint), atol=1e-6)
    x, dx = rule(a[0] - da[0], 9.3, (6, 14)) if not model.bounds else rule(6.5, 9.3)
    assert given.cdf(9.3) == pytest.approx(dx @ np.exp(given.score_samples(x[:, None])), abs=1e-6)
    levels = np.array([1e-4, 0.3, 0.99])
    for one in (given, model.marginal("b")):
        assert_allclose(one.cdf(one.ppf(levels)), levels, atol=1e-8)
    assert_allclose(model.marginal("a").cdf([-1e300, 1e300]), [0, 1], atol=1e-9)


def test_samples_follow_the_density(fitted):
    model = fitted[0]
    drawn = model.sample(4000, random_state=0)
    assert model.sample(5, random_state=1).equals(model.sample(5, random_state=1))
    edges_a, edges_b = [-np.inf, 9, 9.7, 10.3, 11, np.inf], [-np.inf, 0.7, 1.5, 3, np.inf]
    observed = np.histogram2d(drawn["a"], drawn["b"], [edges_a, edges_b])[0].ravel()
    cells = [{"a": edges_a[i : i + 2], "b": edges_b[j : j + 2]} for i in range(5) for j in range(4)]
    expected = 4000 * np.array([model.probability(cell) for cell in cells])
    assert stats.chisquare(observed, expected).pvalue > 1e-3
    given = model.condition({"b": 3.0})
    assert stats.kstest(given.sample(1000, random_state=0)["a"], given.cdf).pvalue > 1e-3


def test_the_log_density_is_finite_within_the_bounds_however_far(fitted):
    model = fitted[0]
    far = pd.DataFrame({"a": [10, 10, 60, -1e200], "b": [150, 1e6, 1, 1]})
    inside = [True, True, not model.bounds, not model.bounds]
    assert np.isfinite(model.score_samples(far)).tolist() == inside
    assert np.isfinite(model.marginal("b").score_samples(far)).all()
    with pytest.warns(UserWarning, match="'b' is set to 150"):
        assert np.isfinite(model.condition({"b": 150}).mean()).all()


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_box_probabilities_equal_scipys(size):
    rng = np.random.default_rng(size)
    roots, means = rng.normal(size=(3, size, size)), rng.normal(size=(3, size))
    means[0] = -1  # A limit at the mean is a special case of Owen's formula.
    gaussians = Gaussians(means, roots @ roots.mT)
    for low, high in ([-1, -1], [2, 2]), ([-np.inf, -1], [2, np.inf]):
        low, high = np.resize(low, size), np.resize(high, size)
        expected = [
            stats.multivariate_normal(mean, covariance, seed=0).cdf(high, lower_limit=low)
            for mean, covariance in zip(means, gaussians.covariances, strict=True)
        ]
        assert_allclose(gaussians.masses(low, high), expected, atol=1e-8 if size < 3 else 3e-4)


def test_many_tight_clusters_get_more_components_than_the_usual_most(monkeypatch):
    monkeypatch.setattr(density_fit, "_SIZES", (1, 2, 3, 4, 6))
    monkeypatch.setattr(density_fit, "_FURTHER_SIZES", (8, 12))
    rng = np.random.RandomState(0)
    X = rng.uniform(0, 1, (10, 2))[rng.randint(10, size=900)] + 0.003 * rng.normal(size=(900, 2))
    truth = -np.log(10) - np.log(2 * np.pi * np.e * 0.003**2)
    assert gk.PSDDensity().fit(X[:400]).score(X[400:]) > truth - 0.8


@pytest.mark.parametrize("arguments", [{}, {"features": "gaussian", "n_landmarks": 15}])
def test_units_and_the_scale_of_weights_change_nothing(arguments):
    X, weights = banana(120), np.random.default_rng(0).integers(0, 4, 120)
    logs = gk.PSDDensity(**arguments).fit(X, sample_weight=weights).score_samples(X)
    kept = weights > 0
    scaled = gk.PSDDensity(**arguments).fit(X[kept] * 20, sample_weight=weights[kept] * 1e3)
    assert_allclose(scaled.score_samples(X * 20), logs - 2 * np.log(20), atol=1e-9)


def test_a_uniform_density_is_level_up_to_its_bounds():
    model = gk.PSDDensity(bounds={0: (0, 1)}).fit(np.random.default_rng(0).random((10_000, 1)))
    assert_allclose(np.exp(model.score_samples([[0], [1]])), 1, atol=0.1)
    assert (model.score_samples([[-1e-9], [1.001]]) == -np.inf).all()
    x, dx = rule(0, 1)
    assert dx @ np.exp(model.score_samples(x[:, None])) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["learned", "gaussian"])
def test_rounded_values_give_no_spikes(kind):
    X = np.round(np.random.default_rng(0).normal(size=(600, 1)))
    model = gk.PSDDensity(features=kind, discrete=False).fit(X)
    heights = np.exp(model.score_samples([[0], [0.5]]))
    assert heights[0] < 1.2 * np.mean(X == 0)
    assert heights[1] > 0.6 * heights[0]


@pytest.mark.parametrize("seed", range(2))
def test_a_multiple_of_another_column_is_named(seed):
    X = banana(150, seed).assign(twice=lambda X: 2 * X["a"])
    with pytest.warns(UserWarning, match="columns 'a', 'twice'"):
        model = gk.PSDDensity(random_state=seed).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert np.isfinite(model.score_samples(X.assign(twice=0))).all()


def test_the_tails_hardly_widen_a_small_table():
    X = banana(50)
    assert_allclose(np.diag(gk.PSDDensity().fit(X).covariance()), X.var(), rtol=0.25)


def test_too_few_rows_give_one_gaussian():
    X = banana(6)
    model = gk.PSDDensity().fit(X)
    assert_allclose(model.mean(), X.mean())
    assert model.certificate_.converged


def test_single_precision_features_give_the_same_fit(monkeypatch):
    X = banana(150)
    expected = gk.PSDDensity().fit(X).score_samples(X)
    monkeypatch.setattr(features, "_LARGE", 0)
    monkeypatch.setattr(features, "_BLOCK_ROWS", 64)
    assert_allclose(gk.PSDDensity().fit(X).score_samples(X), expected, atol=0.01)


def test_an_intensity_counts_events_in_time():
    start, days = pd.Timestamp("2024-01-01"), 100 * np.random.default_rng(0).random(2000) ** 0.5
    events = pd.DataFrame({"when": start + pd.to_timedelta(days, "D")})
    model = gk.PSDIntensity(bounds={"when": ("2024-01-01", "2024-04-10")}).fit(events)
    assert model.expected_count({}) == pytest.approx(2000)
    assert model.expected_count({"when": (None, "2024-02-20")}) == pytest.approx(500, rel=0.1)
    per_day = model.predict(pd.DataFrame({"when": ["2024-04-09", "2025-01-01"]})) * 86_400
    assert_allclose(per_day, [39.6, 0], rtol=0.15)
    drawn = [model.sample(random_state=seed) for seed in range(20)]
    assert np.std([len(each) for each in drawn]) == pytest.approx(2000**0.5, rel=0.4)
    assert drawn[0]["when"].between(start, "2024-04-10").all()
    with pytest.warns(UserWarning, match="no window for column 'when'"):
        gk.PSDIntensity().fit(events[:50].astype(str))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: gk.PSDDensity(bounds={"a": (10, 11)}).fit(X), "bounds of column 'a' must hold"),
        (lambda X: gk.PSDDensity(bounds={"a": (1, 0)}).fit(X), "'a' has its low above"),
        (lambda X: gk.PSDDensity(bounds=(0, 1)).fit(X), "bounds must map columns"),
        (lambda X: gk.PSDDensity(bandwidth=1).fit(X), "bandwidth is for features"),
        (lambda X: gk.PSDDensity(alpha=1).fit(X.assign(c="text")), "'c' holds text"),
        (lambda X: gk.PSDDensity().fit(X).cdf(0), "one column"),
        (lambda X: gk.PSDDensity().fit(X).condition({"a": None}), "'a' needs a finite value"),
        (lambda X: gk.PSDDensity().fit(X).marginal("a").ppf(2), "levels from 0 to 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(banana(10))
