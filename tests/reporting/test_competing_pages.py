"""Competing risks and strata, in the plots, the notebook summary and the report."""

import numpy as np
import pandas as pd
import pytest
from engines import answers, chromium, enter
from numpy.testing import assert_allclose
from sklearn.model_selection import ShuffleSplit

import glasskern as gk
from glasskern.model.reading.lifetimes import risks
from glasskern.reporting.sections.lifetimes import survival_section
from glasskern.reporting.sections.misses import comparisons_of
from glasskern.validation.held_out import HeldOut
from glasskern.validation.risk_curves import risk_groups

CAUSES = ["<b>$x$", "zero"]


@pytest.fixture(scope="module")
def cohort():
    """Those on the yearly plan leave at its renewals."""
    rng, n = np.random.default_rng(0), 400
    X = pd.DataFrame({"x": rng.normal(size=n), "plan": rng.choice(["month", "year"], n)})
    times = rng.exponential([15 * np.exp(-X["x"]), 20 * np.exp(X["x"] / 2), np.full(n, 30)])
    times[0] = np.where(X["plan"] == "year", 12 * np.ceil(times[0] / 12), times[0])
    return X, pd.DataFrame({"t": times.min(0), "why": np.take([*CAUSES, "0"], times.argmin(0))})


@pytest.fixture(scope="module")
def model(cohort):
    asked = {"strata": "plan", "proportional": True, "shapes": {"x": "linear"}}
    return gk.AdditiveSurvival(competing=True, **asked).fit(*cohort)


def test_a_plot_has_every_cause_unless_one_is_named(model):
    figure = gk.plot(model, "x")
    assert [axes.get_label() for axes in figure.axes] == [f"{cause}: x" for cause in CAUSES]
    for axes, cause in zip(figure.axes, CAUSES, strict=True):
        for shown in (axes, gk.plot(model, "x", predictor=cause).axes[0]):
            x, effects = shown.lines[1].get_data()
            assert_allclose(effects, model.curve("x", at=x, predictor=cause)["effect"], atol=1e-9)
    assert len(gk.plot(model).axes) == 8
    with pytest.raises(ValueError, match="one of the causes"):
        gk.plot(model, predictor="death")
    with pytest.raises(ValueError, match="no term"):
        gk.plot(model, ("x", "plan"))


def test_strata_are_drawn_as_each_level_s_cumulative_hazard(cohort):
    X, y = cohort[0], cohort[1].assign(why=cohort[1]["why"] == CAUSES[0])
    model = gk.AdditiveSurvival(strata="plan").fit(X[["plan"]], y)
    (axes,) = gk.plot(model, ("plan", "(time)")).axes
    levels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert levels == ["month", "year"]
    for level, line in zip(levels, axes.lines, strict=True):
        times, hazards = line.get_data()
        survival = model.predict_survival(pd.DataFrame({"plan": [level]}), times)[0]
        assert_allclose(np.exp(-hazards), survival)
    assert "any two rows with the same plan is the same" in model._repr_html_()


def test_events_that_tie_at_a_renewal_are_no_miss():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame({"plan": rng.choice(["month", "year"], n)})
    times = rng.exponential(12, n)
    times = np.where(X["plan"] == "year", 12 * np.ceil(times / 12), times)
    y = pd.DataFrame({"t": np.minimum(times, 30), "left": times < 30})
    model = gk.AdditiveSurvival(strata="plan").fit(X, y)
    (table,) = comparisons_of(model._fitted, HeldOut.of(model, X, y)).terms
    assert_allclose(table.expected, table.actual, rtol=0.05)


def test_the_summary_names_each_cause_and_what_holds(model):
    text = model._repr_html_()
    assert "<b>" not in text
    for said in ("hazard of cause “zero”", "add up to 1", "need not hold for an incidence"):
        assert said in text


def test_observed_and_expected_are_of_each_cause(model, cohort):
    X, y = cohort[0], cohort[1].assign(t=cohort[1]["t"] + 1e-6)  # So that none ends with a step.
    test = HeldOut.of(model, X, y)
    tables = [each for each in comparisons_of(model._fitted, test).terms if each.title == "plan"]
    for cause, table in zip(CAUSES, tables, strict=True):
        ranks = np.argsort(model.predict_incidence(X, [model.horizon_], cause)[:, 0])
        lowest = risk_groups(test, test.batch, cause)[0]
        rows = ranks[: len(lowest.y)]
        predicted = model.predict_incidence(X.iloc[rows], lowest.times, cause).mean(axis=0)
        assert_allclose(lowest.predicted, predicted, atol=1e-12)
        assert lowest.n_events == (y["why"].iloc[rows] == cause).sum()
        assert lowest.observed.at(3) == pytest.approx(
            np.interp(3, lowest.times, predicted), abs=0.04
        )
        assert table.actual @ table.counts == pytest.approx((y["why"] == cause).sum())
    ran_up = pd.Series(-np.log(np.diag(model.predict_survival(X, y["t"])))).groupby(X["plan"])
    assert_allclose(sum(each.expected for each in tables), ran_up.mean()[tables[0].labels])


def test_the_brier_curve_passes_through_the_score(model, cohort):
    X, y = cohort
    weights = np.arange(len(X)) % 3 + 1
    test = HeldOut.of(model, X, y, weights, cause="zero")
    _, _, shown, *_ = survival_section(test, test.batch)["brier"].readout["entries"][0]
    time = float(np.quantile(y["t"], 0.1, weights=weights, method="inverted_cdf"))
    found = gk.validate(model, X, y, sample_weight=weights, cause="zero", times=[time]).scores
    assert shown == [
        f"{each:.3f}" for each in found.loc[("Brier score", time), ["model", "constant"]]
    ]


def test_under_cv_each_row_is_predicted_by_the_fit_without_it(model, cohort):
    test = HeldOut.of(model, *cohort, cv=ShuffleSplit(2, test_size=0.4, random_state=0))
    times = np.array(test.scorer.record.head.times)
    chosen = np.arange(0, len(test.batch), 3)
    found = test.predicted(lambda fit, rows: risks(fit, rows.X, times, None), chosen)
    assert_allclose(found, test.checks.sample.ours.known["risks"][chosen])


def test_a_cause_that_a_fold_lacks_is_still_shown(cohort, tmp_path):
    X, y = (each.head(60) for each in cohort)
    y = y.assign(why=["rare", *y["why"][1:].replace(CAUSES[0], "0")])
    model = gk.AdditiveSurvival(competing=True, interactions=0).fit(X[["x"]], y)
    gk.report(model, tmp_path / "report.html", X, y, cv=2)
    assert "events of cause “rare” per row" in (tmp_path / "report.html").read_text("utf-8")


def test_the_calculator_gives_the_incidences_at_any_time(model, cohort, tmp_path):
    gk.report(model, tmp_path / "report.html", *cohort, times=[6, 13], cause=CAUSES[0])
    rows = pd.DataFrame({"x": [1.0, None], "plan": ["year", "month"]})
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("b").count() == 0
        for k, time in [(0, 11.5), (0, 12), (1, 0), (1, 7.25), (1, 900)]:
            enter(page, rows.iloc[k])
            page.fill("#asked-time", str(time))
            incidences = [model.predict_incidence(rows, [time], each)[k, 0] for each in CAUSES]
            expected = [model.predict_survival(rows, [time])[k, 0], *incidences]
            assert_allclose(answers(page)[:3], expected, rtol=0, atol=1e-9)
        assert "Past the last event" in page.inner_text("#time-note")
        page.fill("#asked-time", "-1")
        assert page.inner_text("#answer") == "No prediction: check the time."
