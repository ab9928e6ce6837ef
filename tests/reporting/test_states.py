"""What is drawn and said of a model that follows its series."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.describing.findings import event_lines, latest_slope
from glasskern.describing.timing import timing_of
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.effects import Effects
from glasskern.reporting.sections.series import series_views
from glasskern.reporting.terms.figures import views_of
from glasskern.reporting.terms.views import table_lines

SHOPS = ["a", "b", "<i>c</i>", "d", "e"]


def days(count, **arguments):
    return pd.DataFrame({"when": pd.date_range("2018", periods=count, **arguments)})


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def view_of(model, term):
    effects = Effects.of(fitted_record(model))
    return views_of(effects, effects.find(term), 1)[0]


def page_of(model, tmp_path, *rows):
    gk.report(model, tmp_path / "report.html", *rows)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def lockdown():
    X = days(1461, tz="Australia/Melbourne")
    y = 100 * (1 + 0.2 * (X["when"].dt.day_of_week > 4)) * (1 + 0.02 * noise(1461))
    y[805:882] *= 0.3
    y[400] *= 2
    return X, y


@pytest.fixture(scope="module")
def model(lockdown):
    return gk.AdditiveRegressor(time="when", family="gamma").fit(*lockdown)


@pytest.fixture(scope="module")
def shops():
    X = days(400).merge(pd.DataFrame({"shop": SHOPS}), how="cross")
    y = 100 + 40 * ((X["shop"] == SHOPS[2]) & (X["when"] >= "2018-09-01")) + noise(len(X))
    return gk.AdditiveRegressor(time="when", series="shop", family="gaussian").fit(X, y)


@pytest.mark.parametrize("term", ["when", "when (disturbances)", "when (past seasons)"])
def test_a_dated_term_spans_training_and_a_little_more(model, term):
    view = view_of(model, term)
    ends = [view.timing.label(at) for at in (view.trace.x[0], view.timing.last)]
    assert ends == ["2018-01-01", "2021-12-31"]
    assert view.timing.label(view.trace.x[-1]).startswith("2022-10")
    assert len(view.trace.x) < 520
    assert len(table_lines(view)) <= 25 + 10 + 1
    assert view.has_intervals == (term == "when")


def test_thinning_keeps_an_outlier(model):
    view = view_of(model, "when (disturbances)")
    assert view.trace.effects.max() == model.curve("when (disturbances)")["effect"].max()
    assert max(table_lines(view), key=lambda line: line.effects[0]).label == "2019-02-05"


def test_the_trend_has_the_band_of_its_curve_and_it_widens(model):
    trace = view_of(model, "when").trace
    curve = model.curve("when", at=pd.to_datetime(trace.x, unit="s", utc=True))
    assert_allclose(trace.intervals[:, 0], curve[["lower", "upper"]].T, atol=1e-6)
    widths = np.ptp(trace.intervals[:, 0], axis=0)
    assert widths[-1] > 3 * np.median(widths)


def test_a_week_has_seven_steps(model):
    labels = [line.label for line in table_lines(view_of(model, "when (week)"))]
    assert labels == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


@pytest.mark.parametrize("kind", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_events_are_marked_and_listed_as_percentages(kind, lockdown, tmp_path):
    model = kind(time="when").fit(*lockdown)
    page = page_of(model, tmp_path)
    found = re.findall(r'<td>([-\d]+)</td><td>(\w+)</td><td class="number">(.*?)%', page)
    expected = [("2019-02-05", "outlier"), ("2020-03-16", "break"), ("2020-06-01", "break")]
    assert [each[:2] for each in found] == expected
    assert_allclose([float(each[2]) for each in found], [100, -70, 233], rtol=0.1)
    assert len(series_views(fitted_record(model))[0].events) == 3
    assert "on 2020-03-16" in model._repr_html_()
    assert len(page) < 1e6


def test_of_many_events_the_largest_come_first(model):
    lines, count = event_lines(fitted_record(model), 2)
    assert ([line.kind for line in lines], count) == (["break", "break"], 3)


def test_one_shops_break_is_not_told_of_the_others(shops, tmp_path):
    (line,) = [each for each in event_lines(fitted_record(shops), 20)[0] if each.kind == "break"]
    assert (line.date, line.kind, line.series) == ("2018-09-01", "break", "shop <i>c</i>")
    assert float(line.size) == pytest.approx(40, abs=1)
    views = series_views(fitted_record(shops))
    marked = {v.title.split(":")[0] for v in views for e in v.events if e.kind == "break"}
    assert marked == {"shop <i>c</i>"}
    assert "<i>c" not in page_of(shops, tmp_path) + shops._repr_html_()


def test_each_shop_has_a_line_of_its_whole_trend(shops):
    view = view_of(shops, ("when", "shop"))
    rises = dict(zip(view.classes, np.ptp(view.trace.effects, axis=1), strict=True))
    assert rises.pop(SHOPS[2]) == pytest.approx(40, abs=2)
    assert sorted(view.classes) == sorted(SHOPS)


@pytest.mark.parametrize("freq", ["B", "ME"])
def test_the_slope_goes_by_the_calendar(freq):
    X = days(400, freq=freq)
    y = 10 * (X["when"] - X["when"][0]).dt.days / 365.25 + 0.01 * noise(400)
    model = gk.AdditiveRegressor(time="when", family="gaussian").fit(X, y)
    slope, unit = latest_slope(fitted_record(model)).split(" ", 1)
    assert (float(slope), unit) == (pytest.approx(10, rel=0.05), "a year")


def test_dates_a_second_apart_are_listed():
    model = gk.AdditiveRegressor(time="when").fit(days(400, freq="s"), noise(400))
    assert len(table_lines(view_of(model, "when"))) >= 25


def test_quantiles_of_series_that_two_columns_name_have_a_report(tmp_path):
    X = days(60).merge(pd.DataFrame({"a": list("uuvv"), "b": list("xyxy")}), how="cross")
    y = 30 + noise(len(X))
    model = gk.MultiQuantileRegressor(time="when", series=["a", "b"]).fit(X, y)
    assert "The forecast against what happened" in page_of(model, tmp_path, X, y)


def test_a_slow_trend_keeps_its_picture(lockdown):
    X, y = lockdown
    record = fitted_record(gk.AdditiveClassifier(time="when").fit(X, pd.qcut(y, 3, False)))
    assert not any(timing_of(record, j).has_states for j in range(len(record.features)))


def test_rows_of_training_are_called_so(model, lockdown, tmp_path):
    assert "within the dates of training" in page_of(model, tmp_path, *lockdown)
    with pytest.warns(UserWarning, match="1,461 rows within the dates of training"):
        gk.validate(model, *lockdown)


def test_later_dates_are_no_drift(model, lockdown):
    later = lockdown[0][-50:] + pd.Timedelta(days=50)
    found = gk.drift(model, later)
    assert found[["psi", "out_of_range"]].isna().all(axis=None)
    assert found["effect_shift"].notna().all()


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_wandering_level_is_no_misfit(seed, tmp_path):
    X, y = days(500), 100 + np.cumsum(0.3 * noise(500, seed)) + noise(500, 9)
    model = gk.AdditiveRegressor(time="when", family="gaussian").fit(X[:350], y[:350])
    page = page_of(model, tmp_path, X[350:], y[350:])
    assert "Misfit." not in page
    assert "would clearly fit" not in page
    assert "within the dates of training" not in page


def test_a_contrast_is_bounded_by_the_errors_at_its_ends(model):
    for term, base, value in [
        ("when", "2023-06-01", "2023-06-02"),
        ("when", "2019-06-01", "2022-06-01"),
        ("when (week)", 0, 5),
    ]:
        ends = model.curve(term, at=[base, value])
        found = model.contrast(term, base, value, level=0.9)
        width = (ends["upper"] - ends["lower"]).sum()
        assert (found["upper"] - found["lower"]).item() == pytest.approx(width, rel=1e-3)
        assert width > 0


def test_what_passes_has_no_interval_of_its_own(model):
    term = "when (disturbances)"
    for frame in model.curve(term), model.contrast(term, "2019-02-04", "2019-02-05"):
        assert frame[["lower", "upper"]].isna().all(axis=None)


@pytest.mark.filterwarnings("ignore:Column 'shop' has unseen")
def test_new_series_are_drawn_against_their_forecast(shops, tmp_path):
    X = days(430)[400:].assign(shop="new")
    assert "The forecast against what happened" in page_of(shops, tmp_path, X, 100 + noise(30))


def test_too_many_series_for_a_calculator_are_named_as_the_cause(shops, tmp_path, monkeypatch):
    monkeypatch.setattr("glasskern.export.recent.MOST_CELLS", 1)
    page = page_of(shops, tmp_path)
    assert "a model of fewer series" in page
    assert "exact kernel fit" not in page
