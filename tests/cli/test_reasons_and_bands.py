"""`--reasons`, `discretize`, and every command on an edited model."""

import io
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk


@pytest.fixture
def model(table):
    fitted = gk.AdditiveClassifier(interactions=0).fit(table[["x", "amount"]], table.paid)
    gk.save(fitted, "model.json")
    return fitted


def assert_both_give_reasons(run, table, model):
    flags = "--reasons 2 --adverse no"
    expected = model.reasons(table, adverse="no", top=2)
    printed = pd.read_csv(io.StringIO(run(f"predict model.json data.csv {flags}").out))
    query = run(f"export model.json --to sql --table t --dialect sqlite {flags}").out
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        queried = pd.read_sql(query, database)
    for found in (printed, queried):
        assert list(found) == ["prediction", *expected]
        assert list(found.reason_1.fillna("")) == list(expected.reason_1.fillna(""))
        assert_allclose(found.effect_1, expected.effect_1)


def test_predict_and_export_give_reasons(run, table, model):
    assert_both_give_reasons(run, table, model)


def test_predict_explains_by_column(run, table):
    X = table[["x", "amount"]]
    model = gk.AdditiveClassifier(interactions=[tuple(X)], max_knots=5).fit(X, table.paid)
    gk.save(model, "model.json")
    printed = pd.read_csv(io.StringIO(run("predict model.json data.csv --explain --by-column").out))
    assert list(printed) == ["prediction", "(intercept)", *X]
    assert_allclose(printed.iloc[:, 1:], model.explain(X, by="column"))


def test_discretize_saves_what_python_gives(run, table, model):
    table = table.assign(w=1 + np.arange(len(table)) % 3)
    table.to_csv("data.csv", index=False)
    flags = "--max-bands 3 --edges x=-0.5,0.25 --weight w --out steps.json"
    printed = run(f"discretize model.json data.csv {flags}").out
    X, edges = table[["x", "amount"]], {"x": [-0.5, 0.25]}
    expected = gk.discretize(model, X, table.paid, edges=edges, max_bands=3, sample_weight=table.w)
    assert_allclose(gk.load("steps.json").predict_proba(X), expected.predict_proba(X))
    assert "3 bands  -0.5, 0.25\n" in printed
    assert "before  after" in printed


def test_every_command_takes_an_edited_model(run, table, model):
    edited = gk.edit(model, "amount", None, reason="Not known in time")
    edited = gk.edit(edited, "x", {-9: 5.0, 9: 9.0}, reason="A tariff")
    gk.save(edited, "model.json")
    assert_both_give_reasons(run, table, edited)
    # All its effects are positive, yet they count against the rows below the average.
    reasons = edited.reasons(table, adverse="no").reason_1
    assert set(reasons[table.x < -0.5]) == {"x"}
    assert reasons[table.x > 0.5].isna().all()
    run("predict model.json data.csv --explain")
    run("export model.json --to onnx")
    run("report model.json data.csv")
    assert "was edited" in run("discretize model.json data.csv --out steps.json", status=2).err


def test_mistakes_are_refused(run, model):
    saved, steps = Path("model.json").read_bytes(), "discretize model.json data.csv --out"
    for line, words in [
        ("predict model.json data.csv --reasons 2", "--adverse must name"),
        ("predict model.json data.csv --adverse no", "is for --reasons"),
        ("export model.json --to onnx --reasons 2", "is for --to sql"),
        (f"{steps} ./model.json", "would be overwritten"),
        (f"{steps} steps.json --edges x", "COL=a,b,c"),
        (f"{steps} steps.json --edges x=low", "takes numbers"),
        (f"{steps} steps.json --edges y=1", "names column 'y'"),
        (f"{steps} steps.json --edges x=1 --edges x=2", "twice"),
    ]:
        assert words in run(line, status=2).err
    assert Path("model.json").read_bytes() == saved
    assert not Path("steps.json").exists()


def test_a_model_whose_positive_class_sorts_first_can_be_refitted(run, table):
    shaped = "--drop amount --shape x=decreasing"
    run(f"fit data.csv --target paid --positive no {shaped} --out smooth.json")
    assert "Warning" not in run("discretize smooth.json data.csv --out steps.json").err
    smooth, steps = gk.load("smooth.json"), gk.load("steps.json")
    edited = gk.edit(smooth, "zip", None, reason="Not allowed", X=table, y=table["paid"])
    for model in (steps, edited):
        assert model.classes_.tolist() == ["yes", "no"]
        assert np.abs(model.predict_proba(table) - smooth.predict_proba(table)).mean() < 0.1


def test_refit_saves_the_new_model_and_shows_what_moved(run, table, model):
    later = table.iloc[::2].reset_index(drop=True)
    later.to_csv("later.csv", index=False)
    said = run("refit model.json later.csv --out new.json --report new.html").out
    expected = gk.refit(model, later, later.paid)
    assert_allclose(gk.load("new.json").predict_proba(table), expected.predict_proba(table), 1e-6)
    headline = gk.compare(model, expected, later).headline
    page = Path("new.html").read_text("utf-8")
    assert headline in said
    assert headline in page
    assert page.split('id="changed-terms"')[1].split("</section>")[0].count("<svg") == 2
