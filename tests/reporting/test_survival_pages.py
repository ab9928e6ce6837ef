"""The plots, scores, report and calculator of a survival model."""

import re

import numpy as np
import pandas as pd
import pytest
from engines import answers, chromium, enter
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.effects import Effects
from glasskern.reporting.page.calculator import calculator_of
from glasskern.reporting.sections.misses import comparisons_of
from glasskern.reporting.terms.figures import views_of
from glasskern.reporting.terms.pairs import margin_of
from glasskern.reporting.terms.views import table_lines
from glasskern.validation.held_out import HeldOut
from glasskern.validation.risk_curves import risk_groups

EVENT = "<b>died"
POINTS = "line => line.getAttribute('points').split(' ').map(p => p.split(',').map(Number))"


@pytest.fixture(scope="module")
def cohort():
    rng, n = np.random.default_rng(0), 500
    X = pd.DataFrame({"x": rng.normal(size=n), "arm": rng.choice(["a", "a", "b"], n)})
    X["known"] = rng.normal(0, 0.2, n)
    times = 100 * rng.exponential(np.exp(-X["x"] - X["known"])) ** np.where(X["arm"] == "a", 1, 2)
    ends = rng.uniform(20, 200, n)
    y = pd.DataFrame({"t": np.minimum(times, ends), EVENT: times < ends})
    return X, y.assign(entry=y["t"] * rng.choice([0, 0.3], n))


def fitted(X, y):
    settings = {"interactions": [("arm", "(time)")], "shapes": {"x": "increasing"}}
    return gk.AdditiveSurvival(**settings, offset="known").fit(X, y)


@pytest.fixture(scope="module")
def model(cohort):
    return fitted(*cohort)


@pytest.fixture(scope="module")
def of_spans(cohort):
    X, y = cohort
    return fitted(X, y.assign(**{c: pd.to_timedelta(y[c], unit="D") for c in ("t", "entry")}))


def test_ratios_stand_at_their_logs(model):
    (axes,) = gk.plot(model, "x").axes
    labels = [float(text.get_text()) for text in axes.get_yticklabels()]
    assert 1 in labels
    assert len(labels) >= 3
    assert_allclose(np.exp(axes.get_yticks()), labels)


def test_the_baseline_is_a_hazard_per_day_in_steps(of_spans, cohort):
    (line,) = gk.plot(of_spans, "(time)").axes[0].lines
    seconds, logs = line.get_data()
    assert line.get_drawstyle() == "steps-post"
    assert logs[-1] == logs[-2]
    row, at = cohort[0].head(1), pd.Timedelta(seconds=seconds[3:5].mean())
    others = of_spans.explain(row, at=at).drop(columns=["(intercept)", "(time)"]).sum(axis=1)
    before, after = np.log(of_spans.predict_survival(row, [at, at + pd.Timedelta("1min")]))[0]
    assert np.exp(logs[3] + others.item()) == pytest.approx((before - after) * 1440, rel=1e-6)


def test_an_effect_that_changes_is_the_contrast_at_each_time(model):
    (view,) = views_of(Effects.of(fitted_record(model)), (1, 3), 1)
    assert view.classes == ("b vs a",)
    assert np.ptp(view.trace.effects) > 0.5
    for time, each in zip(view.knots, view.at_knots, strict=True):
        (found,) = model.contrast("arm", "a", "b", at=time, level=0.9).itertuples()
        assert each.effects[0] == pytest.approx(found.difference)
        assert each.intervals[:, 0] == pytest.approx([found.lower, found.upper])
    labels = [line.label for line in table_lines(view)]
    assert (labels[0][:5], labels[-1][-2:], len(labels)) == ("under", "on", len(view.knots))


def test_a_stepped_side_of_a_heat_map_shows_its_last_step():
    X = pd.DataFrame({"x": np.linspace(0, 12, 200)})
    steps = gk.discretize(gk.AdditiveRegressor().fit(X, X["x"]), X, X["x"], edges={"x": [1, 10]})
    (strip,) = margin_of(Effects.of(steps._fitted), (0,), 0).strips
    assert set(strip.nearness.argmax(axis=1)) == {0, 1, 2}
    assert (strip.nearness.argmax(axis=1) == np.digitize(strip.points, [1, 10])).all()


def test_expected_events_and_risk_groups_follow_the_curves(model, cohort):
    X, y = (part.head(25) for part in cohort)
    y = y.assign(t=y["t"] + 1e-6)  # So that none ends with a step.
    test = HeldOut.of(model, X, y)
    entered, left = (np.diag(model.predict_survival(X, y[c])) for c in ("entry", "t"))
    (by_arm,) = (t for t in comparisons_of(fitted_record(model), test).terms if t.title == "arm")
    ran_up = pd.Series(np.log(entered / left)).groupby(X["arm"]).mean()
    assert_allclose(by_arm.expected, ran_up[by_arm.labels], atol=1e-9)
    (group,) = risk_groups(test, test.batch, None)
    assert_allclose(1 - group.predicted, model.predict_survival(X, group.times).mean(axis=0))
    assert model.predict_survival(X, group.median).mean() == pytest.approx(0.5, abs=0.005)
    assert group.n_at_risk(30) == ((y["entry"] < 30) & (y["t"] >= 30)).sum()


@pytest.mark.parametrize("case", ["no event", "one row", "all at 0"])
def test_rows_without_a_comparable_pair_still_get_a_report(model, cohort, case, tmp_path):
    X, y = (part.head(1 if case == "one row" else 20) for part in cohort)
    y = y.assign(**{EVENT: case != "no event"}, entry=0.0, t=y["t"] * (case != "all at 0"))
    gk.report(model, tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "leave undefined" in page
    assert "concordance of the risks by" not in page
    assert re.search("the hazard of the event “.*” never falls, at every time", page)
    assert "same at every time" not in page
    assert EVENT not in page
    dashes = page.split('id="drift"')[0].count('"number">—<')
    assert dashes == model.summary()["p_value"].isna().sum()


def test_the_calculator_equals_python(model, of_spans, tmp_path):
    rows = pd.DataFrame({"x": [1, None, 0], "arm": ["b", "a", "a"], "known": [0.1, 1, -6]})
    with chromium() as browser:
        for each, as_times in ((model, np.array), (of_spans, lambda t: pd.to_timedelta(t, "s"))):
            gk.report(each, tmp_path / "report.html")
            page, curve = browser.new_page(), calculator_of(fitted_record(each))["model"]["curve"]
            page.goto((tmp_path / "report.html").as_uri())
            for k in range(len(rows)):
                enter(page, rows.iloc[k])
                *shown, median = answers(page)
                _, pixels = np.transpose(page.eval_on_selector("polyline", POINTS))
                times = [*np.linspace(0, curve["times"][-2], len(pixels))]
                times.append(float(curve["start"]) * curve["unit"])
                expected = each.predict_survival(rows, as_times(times))[k]
                expected = [*expected, 1 - expected[-1]]
                assert_allclose([*(170 - pixels) / 160, *shown], expected, rtol=0, atol=1e-9)
                assert ("not reached" in page.inner_text("#answer")) == (k == 2)
                if k < 2:
                    half = each.predict_survival(rows, as_times([median]))[k]
                    assert_allclose(half, 0.5, rtol=0, atol=1e-9)


def test_concordance_is_not_said_to_stop_at_the_time(model, cohort, tmp_path):
    gk.report(model, tmp_path / "report.html", *cohort)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "concordance of the risks by" in page
    assert "comes first, at any time in the follow-up" in page


@pytest.mark.parametrize("counts_rows", [False, True])
def test_the_band_takes_weights_as_the_scores_do(cohort, counts_rows):
    X, y = cohort
    model = gk.AdditiveSurvival(interactions=0, frequency_weights=counts_rows).fit(X, y)
    tests = (HeldOut.of(model, X, y, np.full(len(X), weight)) for weight in (1, 100))
    once, heavy = (risk_groups(test, test.batch, None)[0].observed.errors for test in tests)
    np.testing.assert_allclose(heavy, once / 10 if counts_rows else once, atol=1e-9)
