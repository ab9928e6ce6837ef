"""`fit --time`, local clocks in files, and times that are far off."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk


def hours(start, periods, zone="Australia/Melbourne"):
    when = pd.date_range(start, periods=periods, freq="h", tz=zone)
    noise = np.random.default_rng(0).normal(0, 0.1, periods)
    return pd.DataFrame({"when": when, "y": 10 * (when.hour == 18) + noise})


@pytest.fixture
def months(table):
    rng, k = np.random.default_rng(0), np.repeat(np.arange(48), 3)
    when = pd.period_range("1949-01", periods=48, freq="M").astype(str)[k]
    y = k + 5 * np.sin(np.pi * k / 6) + rng.normal(0, 0.3, 144)
    frame = pd.DataFrame({"month": when, "shop": list("abc") * 48, "y": y})
    frame = frame.sample(frac=1, random_state=0)
    frame.to_csv("months.csv", index=False)


@pytest.mark.parametrize("flags", ["", "--groups shop"])
def test_the_latest_whole_dates_are_held_out(run, months, flags):
    printed = run(f"fit months.csv --target y --time month {flags}")
    assert "on 27 rows from 1952-04-01 on" in printed.out
    assert "Cycles of 'month': year\n" in printed.out
    assert float(printed.out.split("latest slope is ")[1].split()[0]) == pytest.approx(12, abs=0.5)
    assert float(printed.out.split("R²")[1].split()[0]) > 0.8
    pd.DataFrame({"month": ["1900-01", "2000-01"], "shop": "a"}).to_csv("far.csv", index=False)
    assert not run("predict model.json far.csv").err


def test_fit_says_what_it_found(run, table):
    days = pd.DataFrame({"when": pd.date_range("2023-01-01", periods=800)})
    level = np.exp(days.index / 365.25 * np.log(1.2)) * np.where(days.index < 200, 100, 300)
    days.assign(y=level * np.random.default_rng(0).normal(1, 0.01, 800)).to_csv(
        "d.csv", index=False
    )
    out = run("fit d.csv --target y --time when").out
    assert "Family: gamma, chosen" in out
    assert float(out.split("latest slope is ")[1].split("% a year")[0]) == pytest.approx(20, abs=2)
    size = out.split("Breaks and outliers: 1\n  2023-07-20  break")[1].split("%")[0]
    assert float(size) == pytest.approx(200, abs=4)


def test_holidays_are_fitted_and_listed(run, table):
    hours("2023-03-20", 1000).to_parquet("hours.parquet")
    printed = run("fit hours.parquet --target y --time when --holidays AU-VIC")
    assert "holidays: anzac day" in printed.out.lower()
    assert gk.load("model.json").holidays == "AU-VIC"


def test_a_stray_date_is_neither_fitted_nor_scored(run, months):
    frame = pd.read_csv("months.csv")
    frame.loc[0, "month"] = "2201-01"
    frame.to_csv("typo.csv", index=False)
    printed = run("fit typo.csv --target y --time month")
    assert "1 row dated far" in printed.err
    assert float(printed.out.split("R²")[1].split()[0]) > 0.8


def test_the_flag_is_suggested_and_cycles_can_be_set(run, months):
    assert "give --time month." in run("fit months.csv --target y").out
    printed = run('fit months.csv --target y --time month --set cycles={"month":[]}')
    assert "Cycles of 'month': none" in printed.out
    assert "give --time" not in printed.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--time month --event shop", "does not go with --event"),
        ("--holidays DE", "--holidays needs --time"),
        ("--time month --holidays XX", "unknown code"),
        ("--time month --model nonnegative", "takes no --time. It is for additive"),
        ("--time month --drop month", "cannot also be"),
        ("--time month --set time=month", "not both"),
        ("--time shop", "must hold plain dates"),
    ],
)
def test_a_faulty_time_is_refused(run, months, flags, message):
    assert message in run(f"fit months.csv --target y {flags}", status=2).err


@pytest.mark.parametrize("zone", ["Australia/Adelaide", "Europe/London"])
def test_written_offsets_keep_the_local_clock(run, zone):
    past, future = hours("2013-03-01", 1100, zone), hours("2014-01-01", 8760, zone)
    past.to_csv("past.csv", index=False)
    future.to_csv("future.csv", index=False)
    assert "same offsets" in run("fit past.csv --target y --time when").out
    assert "Warning" not in run("predict model.json future.csv --out p.csv").err
    assert np.abs(pd.read_csv("p.csv")["prediction"] - future["y"]).max() < 2
    text = gk.AdditiveRegressor(time="when").fit(past[["when"]].astype(str), past["y"])
    assert np.abs(text.predict(future[["when"]].astype(str)) - future["y"]).max() < 2


def test_a_clock_that_cannot_be_known_gets_a_warning(run):
    winter, summer = hours("2013-06-01", 200), hours("2013-12-01", 48)
    winter.to_csv("winter.csv", index=False)
    summer.to_csv("summer.csv", index=False)
    assert "Warning" not in run("fit winter.csv --target y --time when --set interactions=0").err
    assert "48 rows whose offset" in run("predict model.json summer.csv").err
    assert not run("predict model.json winter.csv").err
    pd.concat([winter, hours("2013-06-01", 200, "Asia/Tokyo")]).to_csv("two.csv", index=False)
    assert "fit no one time zone" in run("fit two.csv --target y --time when").err


@pytest.mark.parametrize("start", ["2013-03-25", "2013-09-25"])
def test_local_times_may_repeat_or_skip_an_hour(run, start):
    frame = hours(start, 600)
    frame.assign(when=frame["when"].dt.tz_localize(None)).to_csv("naive.csv", index=False)
    printed = run("fit naive.csv --target y --time when")
    assert "Warning" not in printed.err
    assert float(printed.out.split("R²")[1].split()[0]) > 0.99


def test_times_far_past_the_last_event_get_a_warning(run):
    years = np.r_[np.linspace(0.1, 10, 100), 50]
    pd.DataFrame({"x": years % 0.3, "t": years, "e": years < 50}).to_csv("t.csv", index=False)
    run("fit t.csv --target t --event e")
    assert not run("predict model.json t.csv --times 5,19.9").err
    printed = run("predict model.json t.csv --times 5,20.1")
    assert "--times 20.1 is far beyond the last event in training, at 10." in printed.err
