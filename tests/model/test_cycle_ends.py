"""A cycle's last knot is its start again, even where the same number is a special code."""

import numpy as np
import pandas as pd
import pytest

from glasskern import AdditiveRegressor


def fitted(code):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.uniform(1, 359, 2000), "coast": rng.choice(["no", "yes"], 2000)})
    is_calm = X.index < 200
    effect = np.where(is_calm, -5, np.cos(np.radians(X["wind"])))
    y = effect * (1 + (X["coast"] == "yes")) + rng.normal(0, 0.1, len(X))
    X.loc[is_calm, "wind"] = code
    model = AdditiveRegressor(
        cycles={"wind": 360},
        special={"wind": [code]},
        interactions=[("wind", "coast")],
        max_knots=6,
    )
    return model.fit(X, y), X


@pytest.fixture(scope="module")
def calm_as_360():
    return fitted(360)


@pytest.mark.parametrize("term", ["wind", ("wind", "coast")])
@pytest.mark.parametrize("at", [None, [359.5]])
def test_a_curve_is_the_same_under_any_code(calm_as_360, term, at):
    if at and term != "wind":
        at = [(at[0], "yes")]
    found, expected = (model.curve(term, at=at) for model, _ in (calm_as_360, fitted(999)))
    bands = ["effect", "lower", "upper"]
    np.testing.assert_allclose(found[bands], expected[bands], atol=1e-6)


def test_a_contrast_averages_over_the_rows(calm_as_360):
    model, X = calm_as_360
    change = model.predict(X.assign(coast="yes")) - model.predict(X.assign(coast="no"))
    assert model.contrast("coast", "no", "yes")["difference"].item() == pytest.approx(change.mean())
