"""From a file of dates and sales to a forecast, its picture, its report and its backtest."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.reporting.forecast import forecast_figure
from glasskern.validation.folds import Rows

MONTHS = pd.date_range("2019-01-31", periods=51, freq="ME")
FIT = "fit sales.csv --target sales --time month --series shop --set interactions=0"


@pytest.fixture
def sales(table):
    """The last three months have prices, and no sales yet."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(["007", "<b>$x$"], 51), "month": np.tile(MONTHS, 2)})
    frame["price"] = rng.uniform(1, 2, 102).round(2)
    sales = 99 + 9 * np.sin(frame["month"].dt.month) - 20 * frame["price"] + frame.index // 51 * 30
    frame["sales"] = (sales + rng.normal(size=102)).where(frame["month"] < MONTHS[48])
    frame.to_csv("sales.csv", index=False)
    return frame


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"shop": str})


def test_two_commands_give_a_table_and_a_picture(run, sales):
    printed = run(f"{FIT} --drop price").out
    assert "Step: 1 month\nSeries: 2, by 'shop'" in printed
    hint = printed.split("To forecast: glasskern ")[1]
    found = read(run(hint).out)
    assert found["shop"].unique().tolist() == ["007", "<b>$x$"]
    assert found["month"][:3].tolist() == ["2023-01-31", "2023-02-28", "2023-03-31"]
    assert len(found) == 24
    assert Path("forecast.png").read_bytes().startswith(b"\x89PNG")
    run("forecast model.json --steps 1 --plot fit.svg --out next.parquet")
    assert_allclose(pd.read_parquet("next.parquet")["upper"], found["upper"][[0, 12]])


def test_rows_without_a_target_are_the_future(run, sales):
    run(f"{FIT} --report report.html")
    model, future = gk.load("model.json"), sales[sales["sales"].isna()]
    found = read(run("forecast model.json sales.csv --steps 3 --level 0.5").out)
    assert_allclose(found["prediction"], model.predict(future))
    assert_allclose(found[["lower", "upper"]], model.predict_interval(future, 0.5))
    future[["price", "shop"]].to_csv("plan.csv", index=False)
    assert read(run("forecast model.json plan.csv --steps 3 --level 0.5").out).equals(found)
    assert "future of column 'price'" in run("forecast model.json --steps 3", status=2).err
    assert "at 2023-04-30" in run("forecast model.json sales.csv --steps 4", status=2).err
    page = Path("report.html").read_text("utf-8")
    table = page.split("The forecast, as a table")[1].split("</table>")[0]
    shown = np.reshape(re.findall("<td[^>]*>(.*?)</td>", table), (6, 5))
    assert shown[:, 1].tolist() == found["month"].tolist()
    assert_allclose(shown[:, 2].astype(float), found["prediction"], atol=0.5)
    assert_allclose(shown[:, 3:].astype(float), model.predict_interval(future), atol=0.5)
    assert "<b>$x$" not in page


def test_the_picture_has_the_recent_rows_and_then_the_forecast(sales):
    past = sales.dropna()
    X, y = past[["shop", "month"]], past["sales"]
    model = gk.AdditiveRegressor(time="month").fit(X, y)
    found = model.forecast(3)
    axes = forecast_figure(model._fitted, found, Rows(X, y), 3, 0.9).axes[1]
    predicted, actual = (line.get_ydata() for line in axes.lines[:2])
    assert_allclose(actual[:-3], y[-25:])
    assert_allclose(predicted[-3:], found["prediction"][3:])


def test_later_rows_with_a_target_get_a_warning(run, sales):
    run(FIT)
    sales.fillna(1).to_csv("later.csv", index=False)
    assert "6 rows with a target after" in run("forecast model.json later.csv --steps 3").err


def test_a_backtest_prints_its_scores(run, sales):
    run(FIT)
    printed = run("backtest model.json sales.csv --steps 3 --origins 2 --out tried.csv").out
    tried = pd.read_csv("tried.csv")
    error = (tried["prediction"] - tried["actual"]).abs().mean()
    assert printed.split("\n  all")[1].split()[:2] == ["12", f"{error:.4g}"]


def test_mistakes_are_refused(run, sales):
    run("fit data.csv --target amount --out plain.json")
    run(f"{FIT} --drop price")
    for line, message in {
        "fit sales.csv --target sales --series shop": "needs --time",
        f"{FIT} --drop shop": "The series, 'shop', cannot",
        "forecast plain.json --steps 3": "--time",
        "backtest plain.json data.csv --steps 3": "with time",
        "forecast model.json --steps 3 --level 90": "--level must be between",
        "forecast model.json --steps 3 --plot next.txt": ".png, .svg or .pdf",
        "forecast model.json data.csv --steps 3": "none of the model's columns",
    }.items():
        assert message in run(line, status=2).err


def test_years_and_codes_are_written_whole(run):
    years = pd.DataFrame({"year": np.repeat(np.arange(1990, 2020), 2), "plot": [1, 2] * 30})
    years.assign(crop=np.random.default_rng(0).normal(size=60)).to_csv("crops.csv", index=False)
    assert "Step: 1 year" in run("fit crops.csv --target crop --time year --series plot").out
    assert "\n1,2020," in run("forecast model.json crops.csv --steps 2 --plot crops.png").out
    run("backtest model.json crops.csv --steps 2 --origins 1 --out tried.csv")
    assert "\n1,2018,2017,1," in Path("tried.csv").read_text("utf-8")


def test_the_suggested_steps_are_those_that_the_file_has(run, sales):
    hint = run(FIT).out.split("To forecast: glasskern ")[1].splitlines()[0]
    assert len(read(run(hint).out)) == 6


def test_rows_that_share_a_date_or_lack_one_are_told_of(run, sales):
    rows = sales.dropna().assign(shop=lambda rows: rows.index // 51)
    pd.concat([rows, rows[:1].assign(month=pd.NaT)]).to_csv("sales.csv", index=False)
    printed = run("fit sales.csv --target sales --time month")
    assert "96 rows share their date" in printed.out
    assert "--series shop" in printed.err
    assert "no date in 1 row" in printed.err
    printed = run(FIT)
    assert "share their" not in printed.out + printed.err


def test_dates_in_an_unknown_form_get_only_the_advice_that_helps(run):
    rows = pd.DataFrame({"month": pd.date_range("2001", periods=240, freq="MS").strftime("%b-%y")})
    rows.assign(y=np.random.default_rng(0).normal(size=240)).to_csv("m.csv", index=False)
    refusal = run("fit m.csv --target y --time month", status=2).err
    assert "--date-format" in refusal
    assert "an ID" not in refusal
    assert "Step: 1 month" in run("fit m.csv --target y --time month --date-format %b-%y").out


def test_a_launch_has_no_factor(run):
    sold = np.random.default_rng(0).poisson(500, 200) * (np.arange(200) >= 80)
    rows = pd.DataFrame({"day": pd.date_range("2022", periods=200), "sold": sold})
    rows.to_csv("launch.csv", index=False)
    assert "up from about 0" in run("fit launch.csv --target sold --time day").out
