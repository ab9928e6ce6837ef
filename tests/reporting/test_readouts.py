"""What the pictures of awkward models give under the pointer, against the models and their rows."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk

N = 800
NORMAL, NOISE = np.random.default_rng(0).normal(size=(2, N))
EVEN = np.random.default_rng(1).random(N)
ZONE = np.random.default_rng(2).choice(["north", "south"], N)
DAYS = pd.date_range("2021-01-04", periods=N, tz="Asia/Tokyo")


@pytest.fixture
def page_of(tmp_path):
    def written(model, *rows):
        gk.report(model, tmp_path / "report.html", *rows)
        return (tmp_path / "report.html").read_text("utf-8")

    return written


def card(page, title):
    return re.search(f"<h3>{re.escape(title)}(?: <em>|</h3>).*?</article>", page, re.DOTALL)[0]


def readouts(page, title):
    return list(map(json.loads, re.findall("data-readout='([^']*)'", card(page, title))))


def shares(readout):
    return {label: float(rows.strip("<%")) / 100 for _, label, _, _, rows in readout["entries"]}


def paired(x, y, **arguments):
    X = pd.DataFrame({"x": x, "zone": ZONE})
    return gk.AdditiveRegressor(interactions=[("x", "zone")], **arguments).fit(X, y), X


def test_the_rows_of_a_point_mass_lie_at_its_value(page_of):
    x = np.where(NORMAL < 0.8, 0, 500 + 500 * EVEN)
    model, _ = paired(x, x / 500 + NOISE)
    page = page_of(model)
    (curve,), (heat_map, lines) = readouts(page, "x"), readouts(page, "x &amp; zone")
    on_map = shares(heat_map)["x 0, zone north"] + shares(heat_map)["x 0, zone south"]
    assert_allclose([shares(curve)["0"], shares(lines)["0"], on_map], np.mean(x == 0), atol=0.02)
    bars = gk.plot(model, "x").axes[0].patches[0].get_data().values
    assert bars[1:15].max() < 0.01 * bars[0]


def test_the_last_round_value_keeps_its_rows(page_of):
    x = np.minimum(EVEN, 0.7)  # 35 × 0.02 is a little more than 0.7.
    (curve,) = readouts(page_of(paired(x, x + NOISE)[0]), "x")
    assert shares(curve)["0.7"] == pytest.approx(np.mean(x > 0.69), abs=0.02)


@pytest.mark.parametrize("x", [1.7e12 + (100 * NORMAL).round(), 1e9 + NORMAL / 10])
def test_long_numbers_are_labelled_in_full(page_of, x):
    model, _ = paired(x, NORMAL + NOISE)
    page = page_of(model)
    (curve,) = readouts(page, "x")
    expected = model.curve("x", at=[float(label.replace(",", "")) for label in shares(curve)])
    assert_allclose([entry[2][0] for entry in curve["entries"]], expected["effect"], atol=1e-4)
    assert all(len(shares(each)) == len(each["entries"]) for each in readouts(page, "x &amp; zone"))


def test_a_long_special_code_keeps_its_digits(page_of):
    x = np.where(EVEN < 0.2, 99_999_999_999, NORMAL)
    page = page_of(paired(x, NOISE, special={"x": [99_999_999_999]})[0])
    assert "99999999999" in shares(readouts(page, "x")[0])


def test_outcomes_far_from_zero_differ(page_of):
    model, _ = paired(NORMAL, 1e10 + NORMAL + NOISE)
    table = card(page_of(model), "x").split('<div class="scroll scaled as-outcome">')[1]
    outcomes = re.findall(r"</td><td>([^ <]+) <small>", table)
    assert len(set(outcomes)) > 0.9 * len(outcomes) > 10


def test_a_fan_has_no_readout_at_a_special_code(page_of):
    X = pd.DataFrame({"x": np.where(EVEN < 0.2, 0, NORMAL)})
    model = gk.HeteroscedasticRegressor(special={"x": [0]}).fit(X, NOISE + 5 * (EVEN < 0.2))
    labels = shares(readouts(page_of(model), "x")[0])
    assert "1" in labels
    assert "0" not in labels


def test_dates_and_weekdays_have_their_shares(page_of):
    X, y = pd.DataFrame({"when": DAYS}), NOISE + (DAYS.day_of_week > 4)
    page = page_of(gk.AdditiveRegressor(time="when").fit(X, y))
    (week,), (trend,) = readouts(page, "when (week)"), readouts(page, "when")
    assert [entry[1] for entry in week["entries"]] == list(DAYS[:7].strftime("%a"))
    assert_allclose(list(shares(week).values()), 1 / 7, atol=0.005)
    found = np.array(list(shares(trend).values()))
    assert found.sum() == pytest.approx(1, abs=0.03)
    assert found.max() < 2 * np.median(found)


def test_the_steps_of_a_cycle_go_round_once(page_of):
    y = 3 * np.sin(2 * np.pi * EVEN) + NOISE
    model, X = paired(360 * EVEN, y, cycles={"x": 360})
    page = page_of(gk.discretize(model, X, y, edges={"x": [90, 180]}))
    steps = ["0 to under 90", "90 to under 180", "180 to under 360"]
    (curve,), (heat_map, lines) = readouts(page, "x"), readouts(page, "x &amp; zone")
    assert list(shares(curve)) == list(shares(lines)) == steps
    assert {label.split(",")[0] for label in shares(heat_map)} == {f"x {step}" for step in steps}


def test_an_effect_that_changes_counts_events(page_of):
    times = np.exp(NOISE)
    y = pd.DataFrame({"years": np.minimum(times, 1), "event": times < 1})
    model = gk.AdditiveSurvival(interactions=[("zone", "(time)")])
    (lines,) = readouts(page_of(model.fit(pd.DataFrame({"zone": ZONE}), y)), "zone &amp; (time)")
    label, share = next(iter(shares(lines).items()))
    assert lines["weight"] == "events"
    assert share == pytest.approx(np.mean(times[times < 1] < float(label.split()[1])), abs=0.01)


def test_a_dropped_time_takes_its_trend_and_its_cycles_from_the_page(page_of):
    X, y = pd.DataFrame({"when": DAYS, "x": NORMAL}), NOISE + (DAYS.day_of_week > 4)
    model = gk.edit(gk.AdditiveRegressor(time="when").fit(X, y), "when", None, reason="It is flat")
    for page in (page_of(model), page_of(model, X, y)):
        assert "carried on past" not in page
        entries = re.search('id="calculator-model">(.*?)</script>', page)[1]
        assert [column["name"] for column in json.loads(entries)["columns"]] == ["x"]
    assert gk.plot(model).axes


def test_a_column_that_is_mostly_zero_is_held_at_two_values(page_of):
    X = pd.DataFrame({"x": NORMAL, "cost": np.where(EVEN < 0.93, 0, 1 + EVEN)})
    model = gk.AdditiveRegressor(interactions=[("x", "cost")]).fit(X, NORMAL * X["cost"] + NOISE)
    first, _ = readouts(page_of(model), "x &amp; cost")[1]["names"]
    assert first == "cost 0"


def test_the_lines_of_small_numbers_are_the_sum_of_the_terms(page_of):
    model, _ = paired(EVEN / 1800, np.sin(20 * EVEN) * (ZONE == "north") + NOISE / 10)
    lines = readouts(page_of(model), "x &amp; zone")[1]
    x = [float(label.replace("−", "-")) for label in shares(lines)]
    expected = model.explain(pd.DataFrame({"x": x, "zone": "north"})).iloc[:, 1:].sum(axis=1)
    assert_allclose([entry[2][0] for entry in lines["entries"]], expected, atol=1e-5)


@pytest.mark.parametrize("edges", [[-1, 0, 1], [-1, 1]])
def test_a_step_is_not_read_at_a_special_code(page_of, edges):
    is_code = EVEN < 0.2
    y = NORMAL + 9 * is_code * (ZONE == "north") + NOISE
    model, X = paired(np.where(is_code, 0, NORMAL), y, special={"x": [0]})
    model = gk.discretize(model, X, y, edges={"x": edges})
    heat_map, lines = readouts(page_of(model), "x &amp; zone")
    step = f"{edges[-2]} to under 1".replace("-", "−")
    effects = model.explain(pd.DataFrame({"x": [0.5], "zone": "north"})).iloc[0]
    found = {entry[1]: entry[2][0] for entry in heat_map["entries"] + lines["entries"]}
    assert found[f"x {step}, zone north"] == pytest.approx(effects["x & zone"], abs=1e-4)
    assert found[step] == pytest.approx(effects.drop("(intercept)").sum(), abs=1e-4)
