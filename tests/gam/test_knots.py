import numpy as np
import pytest
from numpy.testing import assert_allclose

from glasskern.gam.terms.knots import choose_knots
from glasskern.rows.value_weights import ValueWeights


def test_summaries_add_up_however_the_rows_are_split():
    rng = np.random.default_rng(0)
    x, weights = np.round(rng.lognormal(size=9000), 3), rng.random(9000)
    x[::50] = np.nan
    whole = ValueWeights.of(x, weights)
    loadings = [ValueWeights.of(x[i], weights[i]) for i in np.split(rng.permutation(9000), [0, 40])]
    merged = loadings[0] + loadings[1] + loadings[2]
    assert_allclose(merged.weights, whole.weights)
    assert np.array_equal(choose_knots(merged, 64).values, choose_knots(whole, 64).values)


@pytest.mark.parametrize("max_knots", [2, 3, 16, 64])
def test_knots_are_data_values_that_span_the_data(max_knots):
    x = np.r_[np.zeros(900), np.random.default_rng(0).lognormal(size=300), 1e12]
    knots = choose_knots(ValueWeights.of(x, np.ones(len(x))), max_knots).values
    assert 0.75 * max_knots <= len(knots) <= max_knots
    assert set(knots) <= set(x)
    assert (knots[0], knots[-1]) == (0, 1e12)
