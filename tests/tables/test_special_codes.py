"""A special code is found whatever the width of the floats that hold it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.tables.schema import Column


@pytest.mark.parametrize("narrow", ["float32", "Float32", "float32[pyarrow]"])
@pytest.mark.parametrize("code", [-999.9, np.float32(-999.9), 999_999_999])
def test_at_fit_and_at_predict_time(code, narrow):
    wide = pd.DataFrame({"x": np.r_[np.arange(40.0), [float(str(code))] * 10]})
    y = np.r_[np.arange(40.0), [-50] * 10]
    for fitted_on, new in [(wide, wide.astype(narrow)), (wide.astype(narrow), wide)]:
        model = gk.AdditiveRegressor(special={"x": [code]}).fit(fitted_on, y)
        assert model.curve("x").query("kind == 'special'")["weight"].tolist() == pytest.approx([10])
        assert_allclose(model.predict(new), y, atol=0.1)


def test_a_widened_float32_matches_and_a_true_neighbour_does_not():
    column = Column("x", "number", special=(-999.9, 999_999_999.0))
    cells = pd.Series([float(np.float32(-999.9)), -999.90001, 1e9])
    assert column.encode(cells).tolist() == [-999.9, -999.90001, 1e9]
    assert column.encode(pd.Series([-999.9], dtype="float16")).tolist() == [-999.9]


def test_codes_that_the_type_merges_get_a_warning():
    column = Column("x", "number", special=(999_999_998.0, 999_999_999.0))
    with pytest.warns(UserWarning, match="'x' is stored as float32.*999999998 and 999999999"):
        column.encode(pd.Series([999_999_999], dtype="float32"))
