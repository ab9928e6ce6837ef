"""A column of any size gives the same fit, or a refusal that names it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import numbers
from sklearn.base import clone

import glasskern as gk
from glasskern.functions.axes import NumberAxis

each_model = pytest.mark.parametrize(
    "model",
    [
        gk.KernelLogisticClassifier(),
        gk.KernelLogisticClassifier(kernel="tangent", width=200),
        gk.SaturnnClassifier(width=200),
    ],
    ids=repr,
)


@pytest.fixture(scope="module")
def data():
    X, _, _, y = numbers(150, 2)
    return pd.DataFrame(X, columns=["a", "b"]), y


@each_model
@pytest.mark.parametrize("units", [[1e-105, 1e105], [1e-299, 1e300], [1, 1e-200]])
def test_the_fit_is_the_unscaled_one_also_after_saving(model, data, units, tmp_path):
    X, y = data
    rows = pd.concat([X, 1.7 * X])
    expected = clone(model).fit(X, y).predict_proba(rows)
    scaled = clone(model).fit(X * units, y)
    found = scaled.predict_proba(rows * units)
    assert_allclose(found, expected, atol=1e-8)
    gk.save(scaled, tmp_path / "model.json")
    assert_array_equal(gk.load(tmp_path / "model.json").predict_proba(rows * units), found)


def test_an_ordinary_curve_is_saved_without_a_unit(data, tmp_path):
    """So that a glasskern that does not know the field still opens it."""
    gk.save(gk.KernelLogisticClassifier().fit(data[0] * [1e-12, 1e18], data[1]), tmp_path / "m")
    assert '"unit"' not in (tmp_path / "m").read_text()


@pytest.mark.parametrize("model", [gk.KernelLogisticClassifier(), gk.SaturnnClassifier()], ids=repr)
@pytest.mark.parametrize(("scale", "unit"), [(True, 1e-310), (True, 4e307), (False, 1e200)])
def test_a_column_beyond_the_arithmetic_is_refused(model, data, scale, unit):
    with pytest.raises(ValueError, match=r"Column 'b' runs from .* Rescale it"):
        clone(model).set_params(scale=scale).fit(data[0] * [1, unit], data[1])


@pytest.mark.parametrize("knots", [[0, 1e-310, 2e-310], [-1.7e308, 1.6e308, 1.7e308]])
def test_positions_stay_on_the_axis(knots):
    """Compiled loops take them as indices, unchecked."""
    knots = np.array(knots)
    positions = NumberAxis(knots).positions(np.r_[knots, knots / 2])
    assert_array_equal(positions[:3], [0, 1, 2])
    assert ((positions >= 0) & (positions <= 2)).all()
