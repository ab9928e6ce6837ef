from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from glasskern.families import REGRESSION_FAMILIES, family_named
from glasskern.families.binomial import Binomial
from glasskern.families.gamma import RobustGamma
from glasskern.families.huber import Huber
from glasskern.families.multinomial import Multinomial
from glasskern.families.truncated import MOST_TRUNCATION, TruncatedCounts
from glasskern.families.tweedie import Tweedie

FAMILIES = [family_named(name, dispersion=0.4) for name in REGRESSION_FAMILIES]
FAMILIES += [Tweedie(1), Tweedie(2), Binomial()]
SMOOTH = [each for each in FAMILIES if not isinstance(each, Huber)]


def targets_of(family):
    """Those of a few values that the family allows."""
    allowed = []
    for y in (-2.0, 0.0, 0.1, 0.3, 0.7, 1.0, 3.0, 6.0):
        with suppress(ValueError):
            family.check_target(np.array([y]), "y")
            allowed.append(y)
    assert allowed
    return allowed


@pytest.mark.parametrize("family", SMOOTH, ids=repr)
def test_derivatives_equal_finite_differences(family):
    y, f = (grid.ravel() for grid in np.meshgrid(targets_of(family), np.linspace(-4, 4, 17)))
    at, below, above = family(y, f), family(y, f - 1e-5), family(y, f + 1e-5)
    assert_allclose(at.residual, (below.value - above.value) / 2e-5, rtol=1e-6, atol=1e-8)
    assert_allclose(at.curvature, (below.residual - above.residual) / 2e-5, rtol=1e-6, atol=1e-8)
    assert (at.value >= 0).all()


def test_the_logistic_loss_is_exact_in_its_tails():
    value, residual, _ = Binomial()(np.array([1.0, 0, 1]), np.array([50.0, 1e4, -1e4]))
    assert_allclose(value, [np.exp(-50), 1e4, 1e4])
    assert_allclose(residual, [np.exp(-50), -1, 1])


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_a_loss_stays_finite_and_convex_at_any_linear_predictor(family):
    f = np.r_[-1e9, np.linspace(-1000, 1000, 81), 1e9]
    for y in targets_of(family):
        value, residual, curvature = family(np.full(len(f), y), f)
        assert np.isfinite([value, residual, curvature]).all()
        tangents = value[:-1] - residual[:-1] * np.diff(f)
        assert (value[1:] >= tangents - 1e-9 * (1 + np.abs(value[:-1]) + value[1:])).all()


@pytest.mark.parametrize("family", [Huber(0, 1), RobustGamma(1, 5)], ids=repr)
def test_a_robust_loss_is_convex_and_pulls_within_a_bound(family):
    f = np.linspace(-30, 30, 241) + 0.01
    for y in np.full((3, len(f)), [[1e-3], [2.0], [1e9]]):
        at, below, above = family(y, f), family(y, f - 1e-5), family(y, f + 1e-5)
        slopes = (below.value - above.value) / 2e-5
        assert_allclose(at.residual, slopes, atol=1e-6 * (1 + at.value.max() * 1e-4))
        assert (np.diff(at.residual) < 1e-12).all()
        assert np.abs(at.residual).max() <= 4 + 1e-9


def test_the_multinomials_gradient_and_hessian_equal_finite_differences():
    rng, family = np.random.default_rng(0), Multinomial(tuple("abcd"))
    y, (f, direction) = 1.0 * rng.integers(4, size=50), rng.normal(0, 3, (2, 4, 50))
    at, hessian_times = family.joint(y, f)
    below, above = (family.joint(y, f + step * direction)[0] for step in (-1e-5, 1e-5))
    slopes = (below.value - above.value) / 2e-5
    assert_allclose(np.sum(at.residual * direction, axis=0), slopes, atol=1e-7)
    assert_allclose(hessian_times(direction), (below.residual - above.residual) / 2e-5, atol=1e-7)
    assert_allclose(hessian_times(np.eye(4)[:, [2]])[2], at.curvature[2])


@pytest.mark.parametrize("a", [0, 1e-3, 0.4, MOST_TRUNCATION])
def test_a_truncated_loss_is_its_convex_log_likelihood(a):
    family, f, counts = TruncatedCounts(a), np.linspace(-8, 3, 45), np.arange(1.0, 900)[:, None]
    law = stats.nbinom(1 / a, 1 / (1 + a * np.exp(f))) if a else stats.poisson(np.exp(f))
    logs = law.logpmf(counts) - law.logsf(0)
    at, below, above = (family(counts, f + step) for step in (0, -1e-5, 1e-5))
    assert_allclose(np.diff(at.value[:30]), -np.diff(logs[:30]), atol=1e-6)
    assert_allclose(at.residual[:30], (below.value - above.value)[:30] / 2e-5, atol=1e-5)
    assert_allclose(at.curvature[:30], (below.residual - above.residual)[:30] / 2e-5, atol=1e-5)
    wide = family(counts, np.linspace(-300, 300, 1201))
    assert (wide.value >= 0).all()
    assert (np.diff(wide.residual) <= 1e-9 * (1 + np.abs(wide.residual[:, 1:]))).all()
