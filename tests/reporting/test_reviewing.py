"""A reviewer's jobs on a report, each against the figure that Python gives."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from engines import chromium
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.describing.history import history_sentences
from glasskern.model.record import Change
from glasskern.runtime.values import replace

N = 900
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.choice(np.setdiff1d(np.arange(30, 71), [40]), N).astype(float),
        "arm": RNG.choice(["drug", "half dose", "placebo"], N, p=[0.5, 0.3, 0.2]),
        "year": RNG.integers(2005, 2024, N),
    }
)
RISK = (X["age"] - 50) / 15 - 0.8 * (X["arm"] == "drug") + (X["year"] - 2014) / 20
Y = (RISK + RNG.logistic(size=N) > 0).rename("ill")
TIMES = RNG.exponential(8 * np.exp(-RISK))
LIVES = pd.DataFrame({"years": np.minimum(TIMES, 9), "died": TIMES < 9})


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def written(tmp_path):
    def page_of(model, *rows):
        gk.report(model, tmp_path / "report.html", *rows)
        return (tmp_path / "report.html").read_text("utf-8")

    return page_of


@pytest.fixture
def opened(browser, written):
    page, errors = browser.new_page(viewport={"width": 320, "height": 640}), []
    page.on("pageerror", lambda error: errors.append(str(error)))

    def open_report(model, *rows):
        page.set_content(written(model, *rows))
        return page

    yield open_report
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def model():
    return gk.AdditiveClassifier(interactions=[("age", "arm")]).fit(X, Y)


def card(page, title):
    return page.locator(".card").filter(has_text=re.compile(rf"^\s*{re.escape(title)}\s[^&]")).first


def numbers(text):
    return [float(x) for x in re.findall(r"-?\d[\d.]*", text.replace("−", "-").replace(",", ""))]


def typed(term, value):
    term.get_by_label("Read at").fill(str(value))
    return term.locator("output").text_content().replace("90%", "")


def entries(term):
    found = json.loads(term.locator(".plot").first.get_attribute("data-readout"))["entries"]
    return {label: values[0] for _, label, values, *_ in found}


def contrasts(term):
    rows = term.locator(".contrasts tbody tr").all()
    cells = [row.locator("td").all_text_contents() for row in rows]
    return {name: numbers(" ".join(figures)) for name, *figures in cells}


def test_an_edited_curve_reads_as_edited_and_keeps_its_range(opened, model):
    edited = gk.edit(model, "age", {50: 1.0, 60: 1.5, 90: 2.0}, reason="Agreed")
    edited = gk.edit(edited, "arm", {"drug": -0.5, None: 0}, reason="Trial", X=X, y=Y)
    page = opened(edited)
    term = card(page, "age")
    found = entries(term)
    assert (found["50"], found["60"], found["90"]) == (1, 1.5, 2)
    assert_allclose([*found.values()], edited.curve("age", at=[*map(float, found)])["effect"], 1e-5)
    assert numbers(typed(term, 50)) == [2.72]
    assert "just under 50" in term.locator(".effects").text_content()
    assert "30 to 70" in page.text_content("#columns")
    page.fill("#entry-0", "80")
    assert page.text_content("#note-0") == "Outside the training range."
    assert page.locator("#history li").all_text_contents() == [
        "The effect of “age” was set to 1 at 50, 1.5 at 60 and 2 at 90. As ratios, those are "
        "2.72, 4.48 and 7.39. The reason given is “Agreed”.",
        "The effect of “arm” was set to -0.5 for “drug” and 0 for a missing value. As ratios, "
        "those are 0.607 and 1. The other terms were fitted again on 900 rows. The reason given "
        "is “Trial”.".replace("-", "−"),
    ]


def test_an_open_bin_is_within_the_range(opened, model):
    steps = gk.discretize(model, X, Y, edges={"age": [45, 55]})
    page = opened(steps)
    for value, note in ((30, ""), (70, ""), (71, "Outside the training range.")):
        page.fill("#entry-0", str(value))
        assert page.text_content("#note-0") == note
    expected = steps.contrast("age", 35, 65).filter(like="ratio").iloc[0]
    assert_allclose(contrasts(card(page, "age"))["from 55 on against under 45"], expected, 0.006)


def test_every_change_is_told(model):
    changed = gk.refit(gk.edit(model, "year", None, reason="Leaks"), X, Y)
    odd = Change("edit", {"note": 1})
    assert history_sentences(replace(changed._fitted, history=(*changed._fitted.history, odd))) == [
        "The term “year” was dropped. The reason given is “Leaks”.",
        "The same terms were fitted again on 900 rows.",
        "It was changed by “edit”, note 1.",
    ]


def test_a_curve_is_read_at_any_value(opened, model):
    page = opened(model)
    term = card(page, "age")
    assert entries(term)["40"] == pytest.approx(model.curve("age", at=[40])["effect"][0], 1e-5)
    for value in (30, 40, 52.37, 70):
        expected = model.curve("age", at=[value]).loc[0, ["effect", "lower", "upper"]]
        assert_allclose(numbers(typed(term, value)), np.exp(expected.astype(float)), 0.006)
    page.check("#readings [value=sum]")
    assert_allclose(numbers(term.locator("output b").text_content()), expected["effect"], 0.006)
    assert typed(term, 71) == "The curve runs from 30 to 70."
    assert typed(term, "4,0").startswith("Enter a number")
    assert not re.search(r"2,0\d\d", page.locator("main").text_content())


@pytest.mark.parametrize("is_survival", [False, True])
def test_a_treatment_stands_against_a_base_that_the_reader_chooses(opened, model, is_survival):
    model = gk.AdditiveSurvival().fit(X, LIVES) if is_survival else model
    page = opened(model)
    term = card(page, "arm")
    for base, value in (("placebo", "drug"), ("drug", "placebo"), ("drug", "half dose")):
        if base != "placebo":  # That is the default, though it is the rarest.
            term.get_by_label("Base").select_option(base)
        expected = model.contrast("arm", base, value).filter(like="ratio").iloc[0]
        assert_allclose(contrasts(term)[f"{value} against {base}"], expected, 0.006)
    if is_survival:
        for place, value in enumerate(X.iloc[0]):
            entry = page.locator(f"#entry-{place}")
            entry.select_option(label=value) if place == 1 else entry.fill(str(value))
        page.fill("#asked-time", "5")
        survival = float(page.locator("#answer data").first.get_attribute("value"))
        assert survival == pytest.approx(np.ravel(model.predict_survival(X[:1], [5]))[0])
        page.hover("#survival svg")
        time, percent = numbers(page.text_content("#pointed-time"))
        expected = np.ravel(model.predict_survival(X[:1], [time]))[0]
        assert percent == pytest.approx(100 * expected, abs=0.006)
        page.click("#survival svg")
        assert float(page.input_value("#asked-time")) == time


def test_drift_opens_the_report_and_its_table_fits_a_phone(opened, written, model):
    moved = X.assign(age=X["age"] + 15)
    page, psi = opened(model, moved), gk.drift(model, moved)["psi"]
    said = page.inner_text("main > header")
    assert "have drifted" in said
    assert f"age ({psi['age']:.2f})" in said
    assert "year" not in said
    ends = page.locator("#drift :is(td, th)").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    assert max(ends) <= 320
    assert "show no <a" in written(model, X)


def test_a_weekly_cycle_drives_a_quantile_forecast(written):
    days = pd.date_range("2021-01-04", periods=500)
    rows = pd.DataFrame({"day": days, "price": RNG.normal(size=500)})
    sales = 100 + 40 * (days.day_of_week > 4) + 4 * rows["price"] + RNG.normal(size=500)
    page = written(gk.MultiQuantileRegressor(time="day").fit(rows, sales))
    leading = re.search('class="leading".*?</ol>', page, re.DOTALL)[0]
    (day, full), (price, share) = re.findall(r'">(\w+)</a>.*?width: ([\d.]+)', leading)
    assert (day, price, full) == ("day", "price", "100.0")
    assert float(share) == pytest.approx(100 * 4 / (40 * np.sqrt(10) / 7), abs=3)


def test_the_centre_is_in_the_units_of_the_target(opened):
    size = pd.DataFrame({"size": np.linspace(0, 4, N)})
    noise = np.random.default_rng(1).normal(size=N)
    cost = (1000 * np.exp(size["size"] + (0.1 + size["size"] / 10) * noise)).rename("cost")
    fit = gk.MultiQuantileRegressor().fit(size, cost)
    page = opened(fit)
    term = card(page, "(centre)")
    assert "the row's centre of cost, on a log scale" in term.locator("svg").text_content()
    values = [numbers(label)[0] for label in entries(term)]
    assert_allclose([values[0], values[-1]], [1000, 1000 * np.exp(4)], 0.25)
    assert_allclose(numbers(typed(term, values[5]))[0], np.exp([*entries(term).values()][5]), 0.006)
    middle = fit.predict(pd.DataFrame({"size": [1.234]}))[0]
    assert numbers(typed(card(page, "size"), 1.234))[0] == pytest.approx(middle, 0.002)


def test_a_rare_level_that_a_density_misses_is_named(written):
    rng, shops = np.random.default_rng(2), [f"shop {k}" for k in range(30)]
    shares = 1 / np.arange(1, 31)
    rows = pd.DataFrame({"shop": rng.choice(shops, 2000, p=shares / shares.sum())})
    rows["year"] = rng.integers(2018, 2022, 2000)
    density, new = gk.PSDDensity().fit(rows[:1500]), rows[1500:]
    assert "The worst misfit" not in written(density, new)
    # The rare levels' total stays as it was.
    new = new.assign(shop=new["shop"].replace(shops[18:], "shop 27"))
    page = written(density, new)
    share = (new["shop"] == "shop 27").mean()
    assert f"worst misfit</a>: shop, <strong>shop 27</strong>, has {share:.1%} of the test" in page
    assert re.search(r"<text[^>]*>shop 27<", page)
    assert re.search(r"<text[^>]*>2019<", page)


@pytest.mark.parametrize("step", ["ME", "W"])
def test_a_forecast_is_listed_at_its_own_dates(written, step):
    dates = pd.DataFrame({"when": pd.date_range("2019-01-01", periods=60, freq=step)})
    sales = 50_000 + np.arange(60) + np.random.default_rng(3).normal(size=60)
    fit = gk.AdditiveRegressor(time="when").fit(dates, sales)
    table = re.search('id="forecast".*?<tbody>(.*?)</tbody>', written(fit), re.DOTALL)[1]
    cells = np.reshape(re.findall("<td[^>]*>([^<]*)", table.replace(",", "")), (-1, 4))
    expected = fit.forecast(len(cells))
    assert cells[:, 0].tolist() == expected["when"].astype(str).tolist()
    assert_allclose(cells[:, 1:].astype(float), expected.iloc[:, 1:], atol=0.06, rtol=0)
