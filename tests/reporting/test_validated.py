"""The report shows what `validate` finds, also by cross-validation."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reported import LEVELS, TEXT, fitted
from sklearn.base import clone
from sklearn.model_selection import RepeatedKFold

import glasskern as gk
from glasskern.describing.scores import score_figure
from glasskern.reporting.sections.misses import comparisons_of
from glasskern.reporting.sections.residuals import residual_section
from glasskern.validation.held_out import HeldOut


def section(page, name):
    return page.split(f'<section id="{name}"')[1].split("</section>")[0]


def numbers_after(markup, heading):
    cells = markup.split(f'<th scope="row">{html.escape(heading)}</th>')[1].split("</tr>")[0]
    text = re.sub("<.*?>", " ", cells).replace("−", "-")
    return [float(word) for word in text.split() if word not in ("to", "none")]


def test_scores_differences_subgroups_and_curves_are_those_of_validate(tmp_path):
    model, X, y = fitted("two classes")
    asked = {"by": TEXT, "against": model.predict_proba(X)[:, 1] ** 2, "level": 0.8}
    gk.report(model, tmp_path / "report.html", X, y, **asked)
    page, found = (tmp_path / "report.html").read_text("utf-8"), gk.validate(model, X, y, **asked)
    for name in ("log-loss", "calibration slope"):
        line = found.scores.loc[name]
        shown = numbers_after(section(page, "scores"), name)[:4]
        assert_allclose(shown, line[["model", "lower", "upper", "against"]], atol=0.005)
        shown = numbers_after(section(page, "challenger"), name)
        assert_allclose(shown, line.filter(like="difference"), atol=0.005)
    own = found.subgroups[found.subgroups["group"] == LEVELS[0]].iloc[0]
    shown = numbers_after(section(page, "subgroups"), LEVELS[0])[:4]
    assert_allclose(shown, own[["rows", "model", "lower", "upper"]].astype(float), atol=0.005)
    readout = json.loads(re.search("data-readout='(.*?)'", section(page, "decisions"))[1])
    _, label, values, *_ = readout["entries"][19]
    assert label == "From a risk of 20%"
    expected = found.decision.loc[19, ["model", "against", "treat_all", "treat_none"]]
    assert_allclose([float(each) for each in values], expected, rtol=0.005)
    assert "smooth calibration curve" in section(page, "calibration")


def test_under_cv_no_check_reads_the_fit_of_all_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
    y = X["a"] + rng.normal(size=150)
    model = gk.AdditiveRegressor(interactions=0).fit(X, y)
    test, own = HeldOut.of(model, X, y, cv=3), HeldOut.of(model, X, y)
    predictions = test.checks.residuals["prediction"]
    (table, _), (in_sample, _) = (comparisons_of(model._fitted, t).terms for t in (test, own))
    assert table.expected @ table.counts == pytest.approx(predictions.sum())
    assert not np.allclose(table.expected, in_sample.expected)
    shown = residual_section(test)["checks"][0].picture.readout["entries"]
    median = shown[len(shown) // 2][2][0]
    assert float(median) == pytest.approx(np.sort(test.checks.residuals["residual"])[74], abs=0.006)
    # Another fit of all the rows changes nothing, since only the folds' fits are read.
    wrong = HeldOut.of(clone(model).fit(X, -y), X, y, cv=3)
    assert residual_section(wrong)["checks"][0].picture.readout["entries"] == shown
    assert residual_section(own)["checks"][0].picture.readout["entries"] != shown


def test_a_row_counts_once_however_many_splits_test_it(tmp_path):
    model, X, y = fitted("two classes")
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    gk.report(model, tmp_path / "report.html", X, y, cv=cv)
    said = section((tmp_path / "report.html").read_text("utf-8"), "scores")
    assert f"the {len(X):,} rows, predicted by cross-validation in 4 splits" in said


@pytest.mark.parametrize("kind", ["ordinal", "forecast", "variance"])
def test_other_kinds_are_reported_by_cross_validation(kind, tmp_path):
    model, X, y = fitted(kind)
    with pytest.raises(ValueError, match="give X and y"):
        gk.report(model, tmp_path / "report.html", X, cv=2)
    gk.report(model, tmp_path / "report.html", X, y, cv=2)
    said = section((tmp_path / "report.html").read_text("utf-8"), "scores")
    assert "by 2-fold cross-validation" in said
    assert ("last fold alone" in said) == (kind != "ordinal")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ((0.81234, 0.7, 0.8991), ("0.8123", "0.70 to 0.90")),
        ((54321, 51234, 57891), ("54,321", "51,234 to 57,891")),
        ((2e-9, 1.234e-9, 3e-9), ("2e−9", "1.2e−9 to 3e−9")),
        ((-np.inf, np.nan, np.nan), ("−∞", "")),
    ],
)
def test_an_interval_has_the_digits_of_its_width(line, shown):
    assert score_figure(dict(zip(("model", "lower", "upper"), line, strict=True))) == shown
