import numpy as np
import pytest
from numpy.testing import assert_allclose

from glasskern.core.losses import Gaussian, Logistic, NegativeBinomial, Tweedie

LOSSES = [
    (Gaussian(), [-2.0, 0.3]),
    (Logistic(), [0.0, 1.0]),
    (Tweedie(1), [0.0, 3.0]),
    (Tweedie(1.5), [0.0, 0.7]),
    (Tweedie(2), [0.1, 5.0]),
    (NegativeBinomial(0.4), [0.0, 6.0]),
]


@pytest.mark.parametrize(("loss", "targets"), LOSSES, ids=repr)
def test_derivatives_equal_finite_differences(loss, targets):
    y, f = (grid.ravel() for grid in np.meshgrid(targets, np.linspace(-4, 4, 17)))
    at, below, above = loss(y, f), loss(y, f - 1e-5), loss(y, f + 1e-5)
    assert_allclose(at.residual, (below.value - above.value) / 2e-5, rtol=1e-6, atol=1e-8)
    assert_allclose(at.curvature, (below.residual - above.residual) / 2e-5, rtol=1e-6, atol=1e-8)
    assert (at.value >= 0).all()


def test_the_logistic_loss_is_exact_in_its_tails():
    value, residual, _ = Logistic()(np.array([1.0, 0, 1]), np.array([50.0, 1e4, -1e4]))
    assert_allclose(value, [np.exp(-50), 1e4, 1e4])
    assert_allclose(residual, [np.exp(-50), -1, 1])


@pytest.mark.parametrize(("loss", "targets"), LOSSES, ids=repr)
def test_a_loss_stays_finite_and_convex_at_any_score(loss, targets):
    f = np.r_[-1e9, np.linspace(-1000, 1000, 81), 1e9]
    for y in targets:
        value, residual, curvature = loss(np.full(len(f), y), f)
        assert np.isfinite([value, residual, curvature]).all()
        tangents = value[:-1] - residual[:-1] * np.diff(f)
        assert (value[1:] >= tangents - 1e-9 * (1 + np.abs(value[:-1]) + value[1:])).all()
