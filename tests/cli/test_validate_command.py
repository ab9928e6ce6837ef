"""`glasskern validate`, `fit` on a small table, and competing risks by the command."""

import io
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import glasskern as gk
from glasskern.cli.fitting import scores

FIT = "fit causes.csv --target days --event cause --competing --strata zip --proportional"


@pytest.fixture
def causes(table):
    rng, n = np.random.default_rng(2), len(table)
    days = rng.exponential(np.exp(-table["x"] / 2)).round(3)
    frame = table[["x"]].assign(zip=np.resize(["a", "b"], n), days=days)
    frame["cause"] = rng.choice(["0", "mean", "zero"], n)
    frame.to_csv("causes.csv", index=False)
    return frame


def test_the_tables_are_those_of_python(run, table, no_second_fit):
    run("fit data.csv --target paid --positive no --drop amount --drop zip")
    run("fit data.csv --target paid --positive no --drop x --drop zip --out old.json")
    flags = "--cv 3 --by zip --against old.json --level 0.8"
    said = run(f"validate model.json data.csv {flags} --out checks").out
    asked = {"cv": 3, "by": "zip", "against": gk.load("old.json"), "level": 0.8}
    found = gk.validate(gk.load("model.json"), table, table["paid"], **asked)
    assert {path.stem for path in Path("checks").iterdir()} == set(found)
    assert_frame_equal(pd.read_csv("checks/scores.csv", index_col="score"), found.scores)
    assert_allclose(pd.read_csv("checks/subgroups.csv")["lower"], found.subgroups["lower"])
    _, value, lower, _, upper, *_ = said[said.index("  AUC") :].split()
    expected = found.scores.loc["AUC", ["model", "lower", "upper"]]
    assert_allclose([float(value), float(lower), float(upper)], expected, atol=0.005)
    assert "80% interval" in said
    assert "Where 'zip' is 01234, on" in said


def test_a_column_is_a_challenger_and_rows_without_a_target_are_skipped(run, table, no_second_fit):
    run("fit data.csv --target amount --drop paid")
    rows = table.assign(guess=2 * table["x"], amount=table["amount"].where(table.index % 7 > 0))
    rows.to_csv("new.csv", index=False)
    run("validate model.json new.csv --against guess --out . --report report.html")
    error = np.sqrt(((rows["amount"] - rows["guess"]) ** 2).mean())
    assert pd.read_csv("scores.csv", index_col=0).loc["RMSE", "against"] == pytest.approx(error)
    assert 'id="differences"' in Path("report.html").read_text("utf-8")


def test_cv_reads_a_column_that_an_edit_dropped(run, table):
    model = gk.AdditiveRegressor(interactions=0).fit(table[["x", "paid"]], table["amount"])
    gk.save(gk.edit(model, "paid", None, reason="Not known in time."), "model.json")
    assert "by 2-fold cross-validation" in run("validate model.json data.csv --cv 2").out


def test_cv_reads_a_column_that_max_terms_left_out(run, table):
    model = gk.AdditiveRegressor(interactions=0, max_terms=1)
    gk.save(model.fit(table[["x", "paid"]], table["amount"]), "model.json")
    assert "by 2-fold cross-validation" in run("validate model.json data.csv --cv 2").out


def test_mistakes_are_refused_and_nothing_is_written(run, table, no_second_fit):
    run("fit data.csv --target paid --drop amount")
    table.drop(columns="paid").to_csv("bare.csv", index=False)
    before = set(Path().iterdir())
    for line, fault in {
        "validate model.json data.csv --times 3": "fitted with --event",
        "validate model.json data.csv --cause 1": "fitted with --competing",
        "validate model.json data.csv --by sex": "--by",
        "validate model.json data.csv --against old.json": "model file",
        "validate model.json data.csv --against model.json --against x": "one model file",
        "validate model.json data.csv --against amount": "probabilities",
        "validate model.json data.csv --level 95": "between 0 and 1",
        "validate model.json data.csv --cv 500": "500 folds",
        "validate model.json bare.csv": "'paid'",
        "report model.json bare.csv --cv 2": "'paid'",
        "report model.json --cv 2": "none is given",
        "fit data.csv --target amount --competing": "needs --event",
        "fit data.csv --target amount --event paid --strata zip --drop zip": "be dropped",
    }.items():
        assert fault in run(f"{line} --out checks", status=2).err
    assert "is a file" in run("validate model.json data.csv --out bare.csv", status=2).err
    assert set(Path().iterdir()) == before


def test_fit_cross_validates_only_a_small_table(run, table, as_a_small_table, monkeypatch):
    fit = "fit data.csv --target amount --drop zip --drop paid"
    said = run(fit).out
    found = gk.validate(gk.AdditiveRegressor(), table[["x"]], table["amount"], cv=5)
    assert "on 120 rows by 5-fold cross-validation" in said
    assert said.split("RMSE")[1].split()[0] == f"{found.scores.loc['RMSE', 'model']:.4g}"
    monkeypatch.setattr(scores, "_FEW_ROWS", 120)
    assert "on 24 rows left out of a second fit" in run(fit).out


def test_competing_causes_are_fitted_predicted_and_exported(run, causes):
    assert "--competing" in run("fit causes.csv --target days --event cause", status=2).err
    said, counts = run(FIT).out, causes["cause"].value_counts()
    assert f"'mean' in {counts['mean']}, 'zero' in {counts['zero']} of 120 rows" in said
    assert "Strata of cause zero: 'zip'" in said
    assert "Top terms of the log hazard of cause mean" in said
    model = gk.AdditiveSurvival(competing=True, strata="zip", proportional=True)
    model.fit(X := causes[["x", "zip"]], causes[["days", "cause"]])
    assert "--predictor mean or zero" in run("predict model.json causes.csv --explain", 2).err
    printed = run("predict model.json causes.csv --times 1 --explain --predictor zero").out
    found = pd.read_csv(io.StringIO(printed))
    assert_allclose(found["incidence_zero_1"], model.predict_incidence(X, [1], "zero")[:, 0])
    assert_allclose(found["x"], model.explain(X, predictor="zero")["x"], atol=1e-12)
    query = run("export model.json --to sql --table t --dialect sqlite --times 1").out
    X.to_sql("t", connection := sqlite3.connect(":memory:"))
    assert_allclose(pd.read_sql(query, connection)["incidence_zero_1"], found["incidence_zero_1"])
    connection.close()
    said = run("validate model.json causes.csv --times 0.5,1 --cause zero").out
    assert "scores of cause zero" in said
    assert "Brier score by time 0.5" in said
    assert "--cause must be" in run("validate model.json causes.csv --cause 0", status=2).err


def test_competing_causes_on_dask(run, causes, small_cluster):
    Path("parts").mkdir()
    causes = causes.assign(cause=causes["cause"].map({"0": 0, "mean": 2, "zero": 10}))
    for k, part in causes.groupby(causes["cause"] == 2):  # No part has all the codes.
        part.to_parquet(f"parts/{k}.parquet")
    said = run(FIT.replace("causes.csv", "parts --dask")).out
    assert "Held-out scores of any cause" in said
    model, X = gk.load("model.json"), causes[["x", "zip"]]
    twin = gk.AdditiveSurvival(**model.get_params()).fit(X, causes[["days", "cause"]])
    assert model.causes_.tolist() == [2, 10]
    assert_allclose(model.predict(X), twin.predict(X), rtol=1e-4)


def test_rows_within_the_dates_of_training_get_a_warning(run):
    days = pd.date_range("2024-01-01", periods=200)
    walk = pd.DataFrame({"day": days, "y": np.random.default_rng(0).normal(size=200).cumsum()})
    gk.save(gk.AdditiveRegressor(time="day").fit(walk[["day"]][:150], walk["y"][:150]), "walk.json")
    walk.to_csv("all.csv", index=False)
    walk[150:].to_csv("later.csv", index=False)
    assert "150 rows within the dates of training" in run("validate walk.json all.csv").err
    assert "within the dates" not in run("validate walk.json later.csv").err


def test_an_impossible_outcome_gets_a_warning(run, table):
    counts = table.assign(amount=table["amount"].abs().round())
    model = gk.AdditiveRegressor(family="poisson").fit(counts[["x"]], counts["amount"])
    gk.save(model, "model.json")
    counts.assign(amount=counts["amount"] + 0.5 * (counts.index < 2)).to_csv("new.csv", index=False)
    assert "2 rows for impossible" in run("validate model.json new.csv").err


def test_discretize_prints_the_survival_scores_of_validate(run, causes, no_second_fit):
    rows = causes.assign(cause=1 * (causes["cause"] != "0"))
    rows.to_csv("events.csv", index=False)
    run("fit events.csv --target days --event cause --drop zip --proportional")
    said = run("discretize model.json events.csv --out steps.json").out
    shown = said.split("  Brier score by time")[1].split()[1:3]
    for text, path in zip(shown, ("model.json", "steps.json"), strict=True):
        found = gk.validate(gk.load(path), rows, rows[["days", "cause"]]).scores
        assert float(text) == pytest.approx(found.loc["Brier score", "model"].item(), abs=1e-4)
