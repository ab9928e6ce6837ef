import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from numpy.testing import assert_array_equal

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.heads.forms import SquareHead
from glasskern.storage import model_file


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model):
        gk.save(model, tmp_path / "model.json")
        return gk.load(tmp_path / "model.json")

    return save_and_load


def test_a_density_and_those_derived_from_it_come_back(density, events, reloaded):
    given = density.condition({"when": events["when"][0]})
    for model in (density, density.marginal(["depth", "when"]), given, given.marginal("depth")):
        loaded = reloaded(model)
        assert loaded.get_params() == model.get_params()
        assert_array_equal(loaded.score_samples(events[:5]), model.score_samples(events[:5]))
        assert loaded.sample(5, random_state=0).equals(model.sample(5, random_state=0))


def test_rates_and_means_come_back(intensity, nonnegative, events, reloaded):
    kernel = gk.NonNegativeRegressor(features="gaussian", bandwidth=1, n_landmarks=8, alpha=0.01)
    for model in (intensity, nonnegative, kernel.fit(events.iloc[:, :2], events["depth"].abs())):
        assert_array_equal(reloaded(model).predict(events), model.predict(events))


@pytest.mark.parametrize(
    "ends",
    [
        (None, np.inf),
        [-np.inf, np.float32(2)],
        (dt.date(2020, 1, 1), dt.datetime(2030, 1, 1, 12)),
        (np.datetime64("2020-01-01", "ns"), pd.Timestamp("2030-01-01", tz="Asia/Tokyo")),
        (dt.time(1), dt.time(23, 30)),
        (dt.timedelta(hours=-1), np.timedelta64(3, "D")),
    ],
)
def test_bounds_of_every_kind_come_back(density, reloaded, ends):
    model = gk.PSDDensity(bounds={"when": ends})._adopt(fitted_record(density))
    assert reloaded(model).bounds == {"when": ends}


def test_a_factor_without_columns_comes_back(nonnegative, events, reloaded):
    record = fitted_record(nonnegative)
    forms = record.head.forms
    zero = SquareHead(replace(forms, factors=(forms.factors[0][:, :0],)))
    model = gk.NonNegativeRegressor()._adopt(replace(record, head=zero))
    assert_array_equal(reloaded(model).predict(events), 0)


@pytest.mark.parametrize(
    ("fixture", "name"),
    [
        ("density", "PSDIntensity"),
        ("density", "AdditiveRegressor"),
        ("intensity", "PSDDensity"),
        ("nonnegative", "PSDDensity"),
        ("nonnegative", "AdditiveRegressor"),
        ("regressor", "NonNegativeRegressor"),
        ("regressor", "KernelLogisticClassifier"),
        ("regressor", "MultiQuantileRegressor"),
    ],
)
def test_an_estimator_must_match_its_record(request, tmp_path, fixture, name):
    path = tmp_path / "model.json"
    gk.save(request.getfixturevalue(fixture), path)
    saved = json.loads(path.read_bytes())
    saved["model"] |= {"estimator": name, "arguments": {}}
    path.write_text(json.dumps(saved | {"checksum": model_file._checksum(saved["model"])}))
    with pytest.raises(ValueError, match=f"not that of {name}"):
        gk.load(path)
