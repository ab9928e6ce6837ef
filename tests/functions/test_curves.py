import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import hat_matrix

from glasskern.functions.axes import LevelAxis, NumberAxis, node_weights
from glasskern.functions.curves import Curve


@pytest.mark.parametrize("n_knots", [1, 2, 3, 7, 8, 64, 65])
def test_an_axis_interpolates_and_stays_flat(n_knots):
    rng = np.random.default_rng(n_knots)
    knots, effects = np.sort(rng.normal(size=n_knots)), rng.normal(size=n_knots + 1)
    x = np.r_[rng.normal(size=200) * 2, knots, -1e300, 1e300]
    axis = NumberAxis(knots)
    expected = np.interp(x, knots, effects[:-1])
    assert_allclose(axis.function(effects)(x), expected, atol=1e-12)
    assert_allclose(np.interp(axis.positions(x), range(axis.size), effects), expected, atol=1e-12)
    weights = rng.random(len(x))
    assert_allclose(node_weights(axis, x, weights)[:-1], weights @ hat_matrix(x, knots))


def test_missing_values_and_special_codes_have_their_own_nodes():
    axis = NumberAxis(np.array([0.0, 10.0]), np.array([-999.0, 5.0]))
    x = np.array([-999, 5, np.nan, 4])
    assert_array_equal(axis.positions(x), [2, 3, 4, 0.4])
    assert_allclose(axis.function(np.array([0.0, 1, 7, 8, 9]))(x), [7, 8, 9, 0.4])


def test_levels_others_and_missing_values():
    table = LevelAxis(2).function(np.array([1.0, 2, 3, 4]))
    assert_array_equal(table(np.array([1, np.nan, 2, 0])), [2, 4, 3, 1])


def test_pieces_are_polynomials_from_the_knot_on_their_left():
    curve = Curve(np.array([0.0, 1]), np.array([[1.0, 2, 0], [5, 0, 4], [0, 1, 1]]))
    assert_allclose(curve(np.array([-3, 0, 0.5, 1, 3])), [-5, 5, 6, 0, 6])


def test_a_curve_is_immutable_and_checked():
    curve = Curve(np.array([0.0]), np.zeros((2, 2)))
    with pytest.raises(ValueError, match="read-only"):
        curve.pieces[0, 0] = 1
    with pytest.raises(ValueError, match="one more piece"):
        Curve(np.array([0.0, 1]), np.zeros((2, 2)))
    with pytest.raises(ValueError, match="increase"):
        Curve(np.array([1.0, 0]), np.zeros((3, 2)))
