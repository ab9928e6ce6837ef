import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

from glasskern.families.tweedie import Tweedie


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_a_far_prediction_stays_finite_and_leaves_other_rows_alone(power):
    y, linear = np.array([1.0, 2, 3]), np.array([0.5, -800, -800])
    found = Tweedie(power).deviances(y, linear, None)
    assert found[0] == pytest.approx(mean_tweedie_deviance([1], [np.exp(0.5)], power=power))
    assert (found[1:] > 1000).all()
    assert np.isfinite(found).all()
