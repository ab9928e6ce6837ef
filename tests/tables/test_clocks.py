"""A model's clock: the zone behind offsets from UTC, and how times without a zone are read."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glasskern as gk
from glasskern.cli.main import main
from glasskern.tables.clocks import Readings
from glasskern.tables.dates import own_offsets
from glasskern.tables.schema import Column


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("Australia/Melbourne", "Australia/Sydney"),
        ("Pacific/Auckland", "Pacific/Auckland"),
        ("Europe/Paris", "Europe/Berlin"),
        ("America/New_York", "America/New_York"),
    ],
)
def test_a_shared_clock_is_named_for_a_place_where_people_live(written, found):
    times = pd.Series(pd.date_range("2013-01-01", periods=730, freq="D", tz=written))
    moments = np.array([each.timestamp() for each in times])
    assert Readings.of(moments, own_offsets(times)).zone() == found


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Europe/Dublin"])
def test_a_time_without_a_zone_is_read_as_datetime_reads_it(zone):
    shown = pd.date_range("2024-01-01", "2025-01-01", freq="30min")
    shown = shown.append(pd.DatetimeIndex(["1944-07-01", "2150-07-01"]))
    expected = [each.replace(tzinfo=ZoneInfo(zone)).timestamp() for each in shown.to_pydatetime()]
    assert Column("when", "date", zone=zone).encode(pd.Series(shown)).tolist() == expected


@pytest.fixture(scope="module")
def hours():
    when = pd.Series(pd.date_range("2024-03-01", periods=500, freq="h", tz="America/New_York"))
    return when, np.sin(when.dt.hour.to_numpy() * np.pi / 12)


@pytest.mark.parametrize("written", ["named", "offsets", "some offsets"])
def test_a_model_of_new_york_reads_local_times(hours, written):
    when, y = hours
    local = when.dt.tz_localize(None)
    trained_on = {
        "named": when,
        "offsets": when.astype(str),
        "some offsets": when.astype(str).where(when.index % 3 > 0, local.astype(str)),
    }[written]
    model = gk.AdditiveRegressor(time="when").fit(trained_on.to_frame("when"), y)
    expected = model.predict(when.to_frame("when"))
    assert_allclose(expected, y, atol=0.02)
    for cells in (local, local.astype(str), local.astype(object), local.astype("category")):
        assert_array_equal(model.predict(cells.to_frame("when")), expected)
    effects = (model.curve("when", at=each[::50])["effect"] for each in (local, when))
    assert_array_equal(*effects)
    assert gk.drift(model, local.to_frame("when")).equals(gk.drift(model, when.to_frame("when")))


def test_a_density_reads_local_times(hours):
    when, local = hours[0].to_frame("when"), hours[0].dt.tz_localize(None).to_frame("when")
    density = gk.PSDDensity().fit(when)
    assert_array_equal(density.score_samples(local), density.score_samples(when))
    assert density.cdf("2024-03-12 09:00") == density.cdf("2024-03-12 13:00Z")


def test_a_zone_without_rules_is_refused_by_its_column():
    with pytest.raises(ValueError, match="'when' was trained in the time zone 'Mars/Gale'"):
        Column("when", "date", zone="Mars/Gale").encode(pd.Series(["2024-01-01"]))


def test_offsets_of_no_one_zone_leave_no_clock_to_read_by():
    column = Column("when", "date", zone="UTC", clock="")
    with pytest.warns(UserWarning, match="fit no one time zone"):
        assert column.encode(pd.Series(["1970-01-01 01:00"])).tolist() == [3600]


def test_the_dates_of_a_curve_can_be_given_back(hours):
    model = gk.AdditiveRegressor().fit(hours[0].to_frame("when"), np.arange(500.0))
    curve = model.curve("when").query("kind == 'value'")
    assert curve["value"][0] == hours[0][0]
    assert_allclose(model.curve("when", at=curve["value"].tolist())["effect"], curve["effect"])


def test_a_model_of_numbers_only_finds_the_clock_behind_offsets(hours):
    X = hours[0].astype(str).to_frame("when")
    model = gk.KernelLogisticClassifier().fit(X, hours[1] > 0)
    local = hours[0].dt.tz_localize(None).to_frame("when")
    assert_array_equal(model.predict_proba(local), model.predict_proba(X))


def test_filled_and_given_times_are_on_the_clock_of_the_model(hours, tmp_path, capsys):
    X = pd.DataFrame({"when": hours[0], "kind": ["a", "b"] * 250})
    density, rows = gk.PSDDensity().fit(X), X.head(2).mask(np.eye(2, dtype=bool))
    local = density.impute(rows.assign(when=rows["when"].dt.tz_localize(None)))["when"]
    assert local.equals(density.impute(rows)["when"].dt.tz_localize(None))
    gk.save(density, path := tmp_path / "density.json")
    assert main(["sample", str(path), "-n", "1", "--given", "when=2024-03-03 09:00"]) == 0
    assert "2024-03-03 09:00:00-05:00" in capsys.readouterr().out
