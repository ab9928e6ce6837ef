"""A cycle's last knot is its start again, even where the same number is a special code."""

import numpy as np
import pandas as pd
import pytest

from glasskern import AdditiveRegressor, discretize


def fitted(code, knots):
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
        **knots,
    )
    return model.fit(X, y), X, y


# With many knots, the pair has a coarser axis than the column.
@pytest.fixture(scope="module", params=[{"max_knots": 6}, {}], ids=["few knots", "many knots"])
def knots(request):
    return request.param


@pytest.fixture(scope="module")
def calm_as_360(knots):
    return fitted(360, knots)


@pytest.fixture(scope="module")
def calm_as_999(knots):
    return fitted(999, knots)


@pytest.mark.parametrize("term", ["wind", ("wind", "coast")])
@pytest.mark.parametrize("at", [None, [359.5]])
def test_a_curve_is_the_same_under_any_code(calm_as_360, calm_as_999, term, at):
    if at and term != "wind":
        at = [(at[0], "yes")]
    found, expected = (model.curve(term, at=at) for model, *_ in (calm_as_360, calm_as_999))
    bands = ["effect", "lower", "upper"]
    np.testing.assert_allclose(found[bands], expected[bands], atol=1e-6)


def test_a_contrast_averages_over_the_rows(calm_as_360):
    model, X, _ = calm_as_360
    change = model.predict(X.assign(coast="yes")) - model.predict(X.assign(coast="no"))
    assert model.contrast("coast", "no", "yes")["difference"].item() == pytest.approx(change.mean())


def test_the_steps_are_the_same_under_any_code():
    """The second number's edges follow its pair with the cycle, at the cycle's end too."""

    def stepped(code):
        rng = np.random.default_rng(0)
        X = pd.DataFrame({"wind": rng.uniform(1, 359, 2000), "x": rng.uniform(0, 10, 2000)})
        is_calm = X.index < 100
        effect = np.where(is_calm, 3.0 * (X["x"] > 2), np.cos(np.radians(X["wind"])) * (X["x"] > 7))
        y = effect + rng.normal(0, 0.1, len(X))
        X.loc[is_calm, "wind"] = code
        model = AdditiveRegressor(
            cycles={"wind": 360},
            special={"wind": [code]},
            interactions=[("wind", "x")],
            max_knots=6,
        )
        return discretize(model.fit(X, y), X, y, max_bands=2).predict(X)

    np.testing.assert_allclose(stepped(360), stepped(999), atol=1e-6)
