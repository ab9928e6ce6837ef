"""A model of time: its cycles' axes, its forecast, and a calculator that takes local times."""

import re

import numpy as np
import pandas as pd
import pytest
from engines import answers, chromium, enter
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.describing.timing import Timing
from glasskern.estimators.base import fitted_record
from glasskern.reporting.sections.series import series_views
from glasskern.reporting.sections.typical_rows import MOST_POINTS, periods
from glasskern.rows.batches import Batch

ZONE, TRAINED = "Australia/Melbourne", 1000


@pytest.fixture(scope="module")
def hours():
    """The clocks go back on 7 April."""
    rng, n = np.random.default_rng(0), 1200
    when = pd.date_range("2024-03-01", periods=n, freq="h", tz=ZONE)
    X = pd.DataFrame({"when": when, "wind": rng.uniform(0, 360, n)})
    y = np.sin(when.hour / 4) + (when.day_of_week > 4) + np.cos(np.radians(X["wind"]))
    return X, (y + np.arange(n) / 500 + rng.normal(size=n) / 4).to_numpy()


@pytest.fixture(scope="module")
def model(hours):
    X, y = hours
    model = gk.AdditiveRegressor(time="when", cycles={"wind": 360}, interactions=0)
    return model.fit(X[:TRAINED], y[:TRAINED])


@pytest.fixture(scope="module")
def path(model, hours, tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "report.html"
    gk.report(model, path, *hours)
    return path


def test_each_cycle_has_its_own_axis(model):
    axes = {each.get_label(): each for each in gk.plot(model).axes}
    ticks = {name: [t.get_text() for t in each.get_xticklabels()] for name, each in axes.items()}
    assert ticks["when (day)"] == ["00:00", "06:00", "12:00", "18:00", "24:00"]
    assert ticks["when (week)"] == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert ticks["wind"] == ["0", "90", "180", "270", "360"]
    assert ZONE in axes["when (day)"].get_xlabel()
    assert "carried on" in [text.get_text() for text in axes["when"].texts]
    assert "forecast" in [text.get_text() for text in axes["The whole span"].texts]


def test_a_close_up_has_the_rows_themselves_around_the_end_of_training(model, hours):
    (X, y), record = hours, fitted_record(model)
    encoded = record.encode(X)
    whole, close = series_views(record, Batch(encoded, y, np.ones(len(y))))
    rows = slice(TRAINED - 1 - 168, TRAINED + 168)
    assert close.timing.last == encoded[TRAINED - 1, 0]
    assert_allclose(close.actual[0], y[rows])
    assert_allclose(close.predicted[0], model.predict(X[rows]))
    assert whole.remark == "means over a day"
    assert_allclose(whole.actual[0, -2], y[TRAINED + 168 : TRAINED + 192].mean())


def test_no_period_straddles_the_end_of_training():
    moments = 3600.0 * np.arange(30_000)
    groups = periods(moments, Timing(span=(0, moments[20_001])))
    assert len(groups.middles) <= MOST_POINTS
    assert groups.places[20_001] < groups.places[20_002]


def test_each_shop_has_its_own_forecast():
    days = pd.date_range("2024-01-01", periods=60)
    X = pd.DataFrame({"day": days.repeat(2), "shop": ["a", "b"] * 60})
    y = np.arange(120) * np.tile([1, -1], 60) + np.random.default_rng(0).normal(size=120)
    model = gk.AdditiveRegressor(time="day", interactions=[("day", "shop")]).fit(X, y)
    for shop, view in zip("ab", series_views(fitted_record(model)), strict=True):
        rows = pd.DataFrame({"day": pd.to_datetime(view.x, unit="s"), "shop": shop})
        assert rows["day"].iloc[-1] > days[-1]
        assert_allclose(view.predicted[0], model.predict(rows))


def test_the_report_says_what_it_assumes(path):
    page = " ".join(re.sub("<[^>]*>", "", path.read_text(encoding="utf-8")).split())
    assert f"Training ends at 2024-04-11 14:00:00, {ZONE} time" in page
    for words in ("from its latest level", "no p-values", "(carried on)", "03:00 to 06:00"):
        assert words in page


def test_the_calculator_takes_local_times_in_any_browser(model, path):
    local = ["2024-04-07 01:59", "2024-04-07 03:00", "2024-10-06 03:00", "2031-01-05"]
    notes = {"2024-04-07 02:30": "second, end it with +10:00", "2024-10-06 02:30": "skip"}
    moments = {
        text: pd.Timestamp(text).tz_localize(ZONE, True, pd.Timedelta(1, "h"))
        for text in (*local, *notes)
    }
    for text in ("2024-04-07 02:30+11:00", "2024-04-07 02:30+10:00", "2024-04-07T02:30Z"):
        moments[text] = pd.Timestamp(text).tz_convert(ZONE)
    with chromium() as browser:
        page = browser.new_page(timezone_id="America/New_York")
        page.goto(path.as_uri())
        for text, moment in moments.items():
            enter(page, [text, 400])
            expected = model.predict(pd.DataFrame({"when": [moment], "wind": [400.0]}))
            assert_allclose(answers(page), expected, rtol=1e-9, atol=1e-9)
            places = page.locator("#reasons small").all_text_contents()
            assert set(places) == {f"{moment:%a}", f"{moment:%H:%M}"}
        for text, words in notes.items():
            enter(page, [text, 0])
            assert words in page.text_content("#note-0")
