import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from presented import compared

import glasskern as gk


def test_rates_are_weighted_totals_over_weighted_exposure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"zone": rng.choice(["a", "b"], 200), "years": rng.uniform(0.1, 3, 200)})
    y, weights = rng.poisson(X["years"] * (1 + (X["zone"] == "b"))), rng.integers(0, 4, 200)
    model = gk.AdditiveRegressor(family="poisson", exposure="years").fit(X, y)
    (zone,) = compared(model, X, y, weights).terms
    parts = X[["years"]].assign(actual=y, expected=model.predict(X))
    totals = parts.mul(weights, axis=0).groupby(X["zone"]).sum().loc[zone.labels]
    assert_allclose(zone.actual, totals["actual"] / totals["years"])
    assert_allclose(zone.expected, totals["expected"] / totals["years"])


def test_each_row_is_in_one_group_and_missing_values_and_codes_stand_apart(regressor, table):
    terms = {term.title: term for term in compared(regressor, *table).terms}
    assert {term.counts.sum() for term in terms.values()} == {600}
    assert terms["income"].labels[-2:] == ["code −999", "missing"]
    assert terms["income"].counts[-2:].tolist() == [30, 40]
    assert terms["empty"].labels == ["missing"]
    assert terms["shop"].labels[-1] == "(other)"


def test_calibration_groups_rows_by_their_prediction(classifier, labelled):
    X, y = labelled
    (line,) = compared(classifier, X, y).calibration
    shares = classifier.predict_proba(X)[:, 1]
    tenths = np.argsort(shares).reshape(10, -1)
    assert_allclose(line.expected, shares[tenths].mean(axis=1))
    assert_allclose(line.actual, (y == "late").to_numpy()[tenths].mean(axis=1))


def test_a_density_is_calibrated_on_its_own_draws(density):
    found = compared(density, density.sample(4000, random_state=0))
    for each in found.calibration + found.terms:
        assert_allclose(each.actual, each.expected, atol=0.035)


def test_an_intensity_compares_weighted_counts(intensity, events):
    (when,) = compared(intensity, events[:30], None, np.full(30, 5.0)).terms
    assert when.actual.sum() == 150
    assert when.expected.sum() == pytest.approx(intensity.expected_count({}))


def test_quantiles_compare_their_coverage(events):
    X, y = events.iloc[:, 1:2], events["depth"]
    model = gk.MultiQuantileRegressor(quantiles=(0.1, 0.9)).fit(X, y)
    low, high = model.predict_quantiles(X).T
    band = compared(model, X, y).terms[1]
    assert_allclose(band.expected, 0.8)
    assert band.actual @ band.counts == pytest.approx(y.between(low, high).sum())


def test_one_row_is_enough_for_a_report(nonnegative, events, tmp_path):
    gk.report(nonnegative, tmp_path / "report.html", events[:1], [1.0])
    assert "Actual against expected" in (tmp_path / "report.html").read_text(encoding="utf-8")
