import io
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glasskern as gk
from glasskern.cli.fitting.models import ESTIMATORS
from glasskern.cli.main import app


def parsed(printed, **how):
    return pd.read_csv(io.StringIO(printed.out), **how)


def test_fit_prints_a_summary_and_saves_the_model_of_all_rows(run, table):
    printed = run("fit data.csv --target paid --set smoothing=2")
    for part in ("'01234'", "classification", "Positive class: 'yes'", "Held-out", "Certificate"):
        assert part in printed.out
    model = gk.AdditiveClassifier(smoothing=2).fit(table.drop(columns="paid"), table["paid"])
    predicted = parsed(run("predict model.json data.csv"))
    assert list(predicted) == ["prediction"]
    np.testing.assert_allclose(predicted["prediction"], model.predict_proba(table)[:, 1])


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(("no", "yes"), "no"), ((0, 1), "0"), ((False, True), "false"), (("#1", "#2"), "#1")],
)
def test_the_positive_class_is_the_one_predicted(run, table, labels, positive):
    table["paid"] = table["paid"].map({"no": labels[0], "yes": labels[1]})
    table[["x", "paid"]].to_csv("data.csv", index=False)
    run("fit data.csv --target paid --test data.csv --out usual.json")
    run(f"fit data.csv --target paid --test data.csv --positive {positive}")
    assert gk.load("usual.json").classes_.tolist() == list(labels)
    assert gk.load("model.json").classes_.tolist() == [labels[1], labels[0]]
    usual, turned = (parsed(run(f"predict {name}.json data.csv")) for name in ("usual", "model"))
    np.testing.assert_allclose(usual + turned, 1, atol=1e-6)


def test_rows_without_a_target_are_skipped_and_counted(run, table):
    table.loc[:2, "amount"] = np.nan
    table.to_parquet("data.parquet")
    printed = run("fit data.parquet --target amount")
    assert "skipped 3 rows" in printed.err
    assert "regression" in printed.out
    assert "all 117 rows" in printed.out


def test_effects_add_up_and_kept_columns_are_as_written(run):
    run("fit data.csv --target amount --drop paid")
    Path("new.csv").write_text("=id,x,zip\n007,1.50,01234\n=1+1,-2,1234\nNA,,9\n")
    printed = run("predict model.json new.csv --keep =id --keep x --explain")
    written = parsed(printed, dtype=str, na_filter=False)
    assert written["'=id"].tolist() == ["007", "'=1+1", "NA"]
    assert written["x"].tolist() == ["1.50", "-2", ""]
    effects = parsed(printed)[["(intercept)", "x (effect)", "zip"]]
    np.testing.assert_allclose(effects.sum(axis=1), parsed(printed)["prediction"])


def test_shapes_reach_the_model(run, table):
    table.assign(big=table["x"] > 0).to_csv("data.csv", index=False)
    shapes = "--shape x=increasing --shape X=concave --shape big=increasing"
    assert "increasing, concave" in run(f"fit data.csv --target amount {shapes}").out
    model = gk.load("model.json")
    assert model.shapes == {"x": ("increasing", "concave"), "big": "increasing"}
    predicted = parsed(run("predict model.json data.csv"))["prediction"]
    np.testing.assert_allclose(predicted, model.predict(table.assign(big=table["x"] > 0)))


def test_weights_are_no_feature_and_count_in_scores(run, table):
    weights = np.arange(120) % 3
    table.assign(w=weights).to_csv("data.csv", index=False)
    X, y = table.drop(columns="amount"), table["amount"]
    model = gk.AdditiveRegressor().fit(X, y, weights)
    printed = run("fit data.csv --target amount --weight w --test data.csv --report report.html")
    assert f"{model.score(X, y, weights):.4g}" in printed.out
    assert "80 weighted rows" in Path("report.html").read_text(encoding="utf-8")
    assert gk.load("model.json").feature_names_in_.tolist() == list(X)
    np.testing.assert_allclose(gk.load("model.json").predict(X), model.predict(X))

    # Rows that weigh next to nothing cannot spoil the held-out score.
    spoilt = table.assign(amount=y + 100 * (weights == 0), w=weights + 1e-9)
    spoilt.to_csv("data.csv", index=False)
    assert float(run("fit data.csv --target amount --weight w").out.split("RMSE")[1].split()[0]) < 3


def test_several_labels_give_a_probability_for_each(run, table):
    table["paid"] = pd.qcut(table["amount"], 3, ["no", "part", "yes"])
    table.to_csv("data.csv", index=False)
    printed = run("fit data.csv --target paid --drop amount")
    assert "3 classes" in printed.out
    assert "log-loss" in printed.out
    model, written = gk.load("model.json"), parsed(run("predict model.json data.csv --explain"))
    assert written["prediction"].tolist() == model.predict(table).tolist()
    chances = written[["probability_no", "probability_part", "probability_yes"]]
    np.testing.assert_allclose(chances, model.predict_proba(table))
    scores = written.filter(like="part: ").sum(axis=1)
    np.testing.assert_allclose(scores, model.decision_function(table)[:, 1])


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_a_family_makes_two_numbers_a_regression(run, table, role):
    table = table.assign(paid=1 * (table["paid"] == "yes"), years=1 + table.index % 3)
    table.loc[:19, "x"] = -99
    table.to_csv("data.csv", index=False)
    given = {"family": "poisson", role: "years", "special": {"x": [-99]}}
    settings = f'--set family=poisson --set {role}=years --set special={{"x":[-99]}}'
    printed = run(f'fit data.csv --target paid {settings} --set interactions=[["x","zip"]]')
    assert "deviance" in printed.out
    model = gk.AdditiveRegressor(**given, interactions=[("x", "zip")])
    model.fit(table.drop(columns="paid"), table["paid"])
    predicted = parsed(run("predict model.json data.csv"))["prediction"]
    np.testing.assert_allclose(predicted, model.predict(table))


def test_eklr_predicts_to_each_format(run):
    run("fit data.csv --target paid --model eklr --drop zip")
    expected = parsed(run("predict model.json data.csv"))
    assert not run("predict model.json data.csv --out p.parquet").out
    run("predict model.json data.csv --keep x --out p.tsv")
    np.testing.assert_allclose(pd.read_parquet("p.parquet"), expected)
    np.testing.assert_allclose(pd.read_csv("p.tsv", sep="\t")[["prediction"]], expected)


def test_a_warning_is_one_line_shown_once(run, table):
    table.assign(id=[f"row{i}" for i in table.index]).to_csv("data.csv", index=False)
    lines = run("fit data.csv --target paid").err.splitlines()
    assert [line[:20] for line in lines if "ID" in line] == ["Warning: Column 'id'"]


def test_a_tiny_table_is_fitted_without_a_score(run, table):
    table.head(4).to_csv("data.csv", index=False)
    assert "too few rows" in run("fit data.csv --target amount").err
    assert Path("model.json").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", "DATA"),
        ("fit data.csv --targt paid", "--targt"),
        ("fit absent.csv --target paid", "absent.csv"),
        ("fit data.csv", "--target"),
        ("fit data.csv --target pain", "'paid'"),
        ("fit data.csv --target paid --positive maybe", "'no' or 'yes'"),
        ("fit data.csv --target amount --positive 1", "two classes"),
        ("fit data.csv --target amount --model eklr", "regression"),
        ("fit data.csv --target paid --model eklr", "'zip'"),
        ("fit data.csv --target paid --model forest", "additive"),
        ("fit data.csv --target paid --drop paid", "the target"),
        ("fit data.csv --target paid --set depth=3", "smoothing"),
        ("fit data.csv --target paid --set smoothing=much", "positive number"),
        ("fit data.csv --target paid --set categorical=[x]", "JSON"),
        ("fit data.csv --target paid --sep ab", "--sep"),
        ("fit data.csv --target paid --encoding klingon", "--encoding"),
        ("fit data.csv --target paid --out ./data.csv", "is an input"),
        ("fit data.csv --target paid --report model.json", "is also --out"),
        ("fit data.csv --target paid --report absent/r.html", "no folder"),
        ("fit data.csv --target paid --test three.csv", "'maybe'"),
        ("fit three.csv --target paid --positive yes", "has 3"),
        ("fit three.csv --target paid --model eklr", "two classes"),
        ("fit three.csv --target paid --shape x=increasing", "3 classes"),
        ("fit data.csv --target paid --shape x", "COL=SHAPE"),
        ("fit data.csv --target paid --shape x=up", "'increasing'"),
        ("fit data.csv --target paid --shape age=convex", "'age'"),
        ("fit data.csv --target paid --shape x=convex --set shapes={}", "not both"),
        ("fit data.csv --target paid --shape x=convex --model eklr", "no --shape"),
        ("fit data.csv --target paid --weight x", "negative"),
        ("fit data.csv --target paid --weight paid", "the target"),
        ("fit data.csv --target paid --set family=poisson", "holds labels"),
        ("predict data.csv data.csv", "data.csv"),
        ("report m.json --na ?", "DATA"),
        ("report m.json data.csv --out data.csv", "is an input"),
        ("export m.json", "--to"),
        ("export m.json --to pmml", "sql, onnx or xlsx"),
        ("export m.json --to sql --table t", "--dialect"),
        ("export m.json --to onnx --keep x", "--keep is for --to sql"),
        ("export m.json --to onnx --explain", "--explain is for --to sql"),
        ("export m.json --to onnx --out m.json", "is an input"),
        ("demo --out data.csv", "folder"),
        ("fit data.csv --target paid --test .", "only fit --dask reads"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, table, line, cause):
    table.loc[0, "paid"] = "maybe"
    table.to_csv("three.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = run(line, status=2)
    (error,) = (line for line in printed.err.splitlines() if not line.startswith("Fitting"))
    assert error.startswith("Error: ")
    assert cause in error
    assert not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_ends_by_naming_its_report(run):
    report = Path("glasskern-demo", "report.html")
    assert run("demo").out.splitlines()[-1] == f"Open the main report first: {report}"
    for name in ("report", "quantiles", "density"):
        assert "<svg" in report.with_stem(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda command: command.name)
def test_help_gives_examples_with_only_the_commands_own_flags(run, command):
    flags, examples = run(f"{command.name} --help").out.split("For example:")
    assert f"    glasskern {command.name} " in examples
    assert set(re.findall(r"--[\w-]+", examples)) <= set(re.findall(r"\n  (--[\w-]+)", flags))


def test_help_cuts_no_summary_short_and_names_every_model(run):
    assert "..." not in run("--help").out.split("Commands:")[1]
    listed = run("fit --help").out.split("--model NAME")[1].split("--family")[0]
    assert set(ESTIMATORS) <= set(re.findall(r"\w+", listed))


def test_progress_is_shown_only_on_a_terminal(run, monkeypatch):
    line = "fit data.csv --target paid --drop zip --drop amount --report [b]r.html"
    assert "Reading" not in run(line.partition(" --report")[0]).err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printed = run(line)
    for task in ("Reading data.csv", "AdditiveClassifier", "Writing [b]r.html"):
        assert task in printed.err
    assert "\x1b" not in printed.out


def test_a_workbook_gives_the_model_of_the_text_file(run, table):
    table.to_excel("data.xlsx", index=False, sheet_name="Loans", startrow=2)
    run("fit data.csv --target paid --out text.json")
    assert "sheet 'Loans', header on line 3" in run("fit data.xlsx --target paid").out
    assert run("predict model.json data.xlsx").out == run("predict text.json data.csv").out
    assert "for text files" in run("predict model.json data.xlsx --sep ,", status=2).err


def test_a_missing_extra_is_one_line(run, table, monkeypatch):
    table.to_excel("data.xlsx", index=False)
    gk.save(gk.AdditiveRegressor().fit(table[["x"]], table["amount"]), "model.json")
    for module, extra, line in (
        ("python_calamine", "[excel]", "predict model.json data.xlsx"),
        ("onnx", "[onnx]", "export model.json --to onnx"),
    ):
        monkeypatch.setitem(sys.modules, module, None)
        (error,) = run(line, status=2).err.splitlines()
        assert extra in error


@pytest.mark.parametrize("labels", [("no", "yes"), (0.0, 1.0), ("0.5", "1.5"), (False, True), None])
def test_the_report_of_a_saved_model_is_that_of_the_library(run, table, labels):
    y = table["paid"].map({"no": labels[0], "yes": labels[1]}) if labels else table["amount"]
    table[["x"]].join(y).to_csv("data.csv", index=False)
    estimator = gk.AdditiveClassifier() if labels else gk.AdditiveRegressor()
    gk.save(estimator.fit(table[["x"]], y), "model.json")
    gk.report(gk.load("model.json"), "expected.html", table[["x"]], y)
    assert run("report model.json data.csv").out == "Report: report.html\n"
    assert Path("report.html").read_bytes() == Path("expected.html").read_bytes()


def test_a_report_needs_a_target_only_to_score_a_prediction(run, table):
    gk.save(gk.AdditiveRegressor().fit(table[["x"]], table["amount"].to_numpy()), "model.json")
    assert "has no column 'y'" in run("report model.json data.csv").out
    run("report model.json --out bare.html")
    assert "<svg" in Path("bare.html").read_text(encoding="utf-8")
    gk.save(gk.PSDDensity().fit(table[["x"]]), "model.json")
    run("report model.json data.csv")
    assert "log-likelihood" in Path("report.html").read_text(encoding="utf-8")
    assert "sum of terms" in run("export model.json --to onnx", status=2).err


def test_exports_are_those_of_the_library(run):
    run("fit data.csv --target paid")
    model = gk.load("model.json")
    query = gk.to_sql(model, table="t", dialect="sqlite", keep=["id"], explain=True) + "\n"
    line = "export model.json --to sql --table t --dialect sqlite --keep id --explain"
    assert run(line).out == query
    assert not run(f"{line} --out q.sql").out
    assert Path("q.sql").read_text(encoding="utf-8") == query
    run("export model.json --to onnx")
    assert Path("model.onnx").read_bytes() == gk.to_onnx(model).SerializeToString()


def test_version(run):
    assert run("--version").out.strip() == f"glasskern {gk.__version__}"


@pytest.mark.parametrize("name", ["saturnn", "klr"])
def test_the_network_and_its_kernel(run, table, name):
    run(f"fit data.csv --target paid --drop zip --drop amount --model {name} --set width=200")
    model = gk.load("model.json")
    assert model.get_params().get("kernel") == {"saturnn": None, "klr": "tangent"}[name]
    predicted = parsed(run("predict model.json data.csv"))["prediction"]
    np.testing.assert_allclose(predicted, model.predict_proba(table)[:, 1])
    assert predicted.corr(table["x"]) > 0.8


ONLY_X = "fit data.csv --drop zip --drop paid --drop amount"


def test_a_nonnegative_regression(run, table):
    printed = run("fit data.csv --target amount --drop zip --drop paid --model nonnegative")
    assert "RMSE" in printed.out
    predicted = parsed(run("predict model.json data.csv"))["prediction"]
    np.testing.assert_allclose(predicted, gk.load("model.json").predict(table))
    assert predicted.min() >= 0
    assert "density or intensity" in run("sample model.json -n 3", status=2).err


def test_a_density_is_fitted_evaluated_and_sampled(run, table):
    assert "mean log-likelihood" in run(f"{ONLY_X} --model density").out
    model = gk.load("model.json")
    predicted = parsed(run("predict model.json data.csv"))["prediction"]
    np.testing.assert_allclose(np.log(predicted), model.score_samples(table))
    drawn = parsed(run("sample model.json -n 7 --seed 3"))
    pd.testing.assert_frame_equal(drawn, model.sample(7, random_state=3))
    assert "Give -n" in run("sample model.json", status=2).err
    assert "is an input" in run("sample model.json -n 1 --out model.json", status=2).err
    assert "takes no --target" in run(f"{ONLY_X} --model density --target x", status=2).err


def test_an_intensity_of_dates_gives_one_realisation(run):
    days = pd.DataFrame({"day": pd.date_range("2024-01-02", periods=100, freq="3D")})
    days.to_csv("days.csv", index=False)
    run('fit days.csv --model intensity --set bounds={"day":["2024-01-01","2024-11-01"]}')
    rates = parsed(run("predict model.json days.csv"))["prediction"]
    assert rates.median() * 86_400 == pytest.approx(1 / 3, rel=0.2)
    run("sample model.json --seed 0 --out drawn.csv")
    drawn = pd.read_csv("drawn.csv", parse_dates=["day"])["day"]
    assert 60 < len(drawn) < 140
    assert drawn.between("2024-01-01", "2024-11-01").all()
    assert "takes no -n" in run("sample model.json -n 5", status=2).err


def test_an_intensity_is_scored_at_its_full_rate_and_in_its_full_window(run):
    x = np.random.default_rng(0).uniform(1, 9, 300)
    held = pd.Series(np.zeros(300)).groupby(np.zeros(300)).sample(frac=0.2, random_state=0).index
    x[held[:2]] = 0.9, 9.1
    pd.DataFrame({"x": x}).to_csv("events.csv", index=False)
    printed = run("fit events.csv --model intensity")
    score = float(printed.out.split("mean log-likelihood")[1].split()[0])
    assert score == pytest.approx(np.log(300 / 8.2) - 1, abs=0.12)
    pd.DataFrame({"x": [5.5, 20.5]}).to_csv("later.csv", index=False)
    assert "1 row outside" in run("fit events.csv --model intensity --test later.csv").err


def test_quantiles_keep_a_shape_and_report_coverage_per_level(run):
    flags = "--model quantiles --set quantiles=[0.9,0.1] --shape x=increasing"
    coverage = run(f"fit data.csv --target amount {flags}").out.split("Held-out coverage")[1]
    assert all(level in coverage for level in ("q0.1", "q0.5", "q0.9"))
    predicted = parsed(run("predict model.json data.csv"))
    assert list(predicted) == ["prediction", "q0.9", "q0.1"]
    assert predicted["prediction"].between(predicted["q0.1"], predicted["q0.9"]).all()
    assert gk.load("model.json").shapes == {"x": "increasing"}


def test_a_variance_model_writes_its_deviation(run, table):
    printed = run("fit data.csv --target amount --model heteroscedastic --test data.csv")
    assert "log-likelihood" in printed.out
    assert "q0.95" in printed.out
    predicted = parsed(run("predict model.json data.csv"))
    assert list(predicted) == ["prediction", "std"]
    np.testing.assert_allclose(predicted.T, gk.load("model.json").predict(table, return_std=True))


@pytest.mark.parametrize("name", ["quantiles", "heteroscedastic"])
def test_a_model_of_the_spread_is_exported(run, table, name):
    run(f"fit data.csv --target amount --model {name} --test data.csv")
    query = run("export model.json --to sql --table t --dialect sqlite").out
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database, index=False)
        scored = pd.read_sql(query, database)
    predicted = parsed(run("predict model.json data.csv"))
    pd.testing.assert_frame_equal(scored, predicted, rtol=1e-9, atol=1e-9)
    run("export model.json --to onnx")
    assert Path("model.onnx").read_bytes() == gk.to_onnx(gk.load("model.json")).SerializeToString()


def test_an_ordered_column_of_parquet_takes_a_shape(run, table):
    """The first row group lists only some of the levels."""
    sizes = ["small", "medium", "large"]
    table["size"] = pd.qcut(table["x"], 3, sizes)
    whole = table[["size", "amount"]]
    ends = whole[whole["size"] != "medium"].copy()
    ends["size"] = ends["size"].cat.remove_unused_categories()
    parts = [pa.Table.from_pandas(part, preserve_index=False) for part in (ends, whole)]
    pq.write_table(pa.concat_tables(parts), "data.parquet", row_group_size=len(ends))
    printed = run("fit data.parquet --target amount --shape size=increasing")
    assert "'small' < 'medium' < 'large'" in printed.out
    assert gk.load("model.json").curve("size")["value"].tolist() == sizes
