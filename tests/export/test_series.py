"""A model with states outside Python: in the past and the future, and where periods meet."""

import engines
import numpy as np
import pandas as pd
import pytest
from engines import SQL_ENGINES, assert_equal
from forecasters import CASES, awkward_rows, fitted
from numpy.testing import assert_allclose
from scipy import stats

import glasskern as gk
from glasskern.estimators.base import fitted_record, outputs_of

TARGETS = [*SQL_ENGINES, "onnx"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def exported(target, model, rows, **more):
    zone = rows["when"].dt.tz and "UTC"
    if target == "onnx":
        seconds = (rows["when"] - pd.Timestamp(0, tz=zone)).dt.total_seconds()
        return pd.DataFrame(engines.by_onnx(model, rows.assign(when=seconds), **more))
    types = dict.fromkeys(rows, "TEXT") | {"when": "TIMESTAMPTZ" if zone else "TIMESTAMP"}
    rows = rows.astype(object).where(rows.notna(), None)
    return engines.by_sql(target, model, rows, types, **more).drop(columns="id").astype(float)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_predictions_equal_python(name, target):
    model, rows = fitted(name), awkward_rows(name)
    assert fitted_record(model).has_states
    assert_equal(exported(target, model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["months", "hours", "shops"])
def test_an_interval_widens_with_the_trend_as_pythons_does(name, target):
    """Only the holidays' own uncertainty is left out."""
    model, rows = fitted(name), awkward_rows(name)
    found, expected = exported(target, model, rows, interval=0.9), model.predict_interval(rows)
    ratios = (found["upper"] - found["lower"]) / np.ptp(expected, axis=1)
    assert ratios.between(0.97, 1 + 1e-9).all()
    assert_allclose(found["upper"] + found["lower"], expected.sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["days", "products"])
def test_other_laws_give_what_pythons_interval_can_be_drawn_from(name, target):
    model = fitted(name)
    ahead = model.forecast(400 if name == "days" else 24).iloc[::23].reset_index(drop=True)
    with pytest.warns(UserWarning, match="gives trend_std, dispersion. The mean is uncertain"):
        found = exported(target, model, ahead[list(model.feature_names_in_)], interval=0.9)
    assert list(found) == ["prediction", "trend_std", "dispersion"]
    rng, (prediction, error, d) = np.random.default_rng(0), found.to_numpy().T
    m = prediction * np.exp(error * rng.normal(size=(40_000, 1)))
    law = stats.gamma(1 / d, scale=m * d)
    if name == "products":
        law = stats.nbinom(m / (d - 1 + 1e-9), 1 / (d + 1e-9))
    ends = np.quantile(law.rvs(random_state=rng), [0.05, 0.95], axis=0).T
    expected = ahead[["lower", "upper"]].to_numpy()
    assert (np.abs(ends - expected) < 0.03 * np.ptp(expected, axis=1, keepdims=True)).all()


def test_the_variance_is_that_of_each_series():
    model, rows = fitted("shops"), awkward_rows("shops").head(5)
    notes = {each.key: each.value for each in gk.to_onnx(model).metadata_props}
    assert "d = dispersion (that of the series" in notes["variance"]
    found = exported("onnx", model, rows, interval=0.9)["dispersion"]
    assert_allclose(found, np.arange(1, 6) ** 3, rtol=0.3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
@pytest.mark.parametrize("name", ["months", "products"])
def test_quantiles_and_variances_equal_python(name, kind, target):
    model, rows = fitted(name, kind), awkward_rows(name)
    assert_equal(exported(target, model, rows), outputs_of(model, rows))
