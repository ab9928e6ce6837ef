import io
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glasskern
from glasskern.cli.main import main

FIT = "--target days --event died --set interactions=0"
GRADES = ["low", "so-so,mostly", "high"]
ORDER = " ".join(f"--order {grade}" for grade in GRADES)


@pytest.fixture
def lives(table):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300).round(2)
    life, watch = rng.exponential(300 * np.exp(-x)), rng.exponential(600, 300)
    days = np.ceil(np.minimum(life, watch)) + 1
    frame = pd.DataFrame({"x": x, "days": days, "died": (life < watch).astype(int)})
    frame.to_csv("lives.csv", index=False)
    return frame


@pytest.fixture
def grades(table):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300).round(2)
    places = np.digitize(2 * x + rng.logistic(size=300), [-1, 1])
    frame = pd.DataFrame({"x": x, "grade": pd.Categorical.from_codes(places, GRADES, ordered=True)})
    frame.to_csv("grades.csv", index=False)
    frame.to_parquet("grades.parquet")
    return frame


def written(printed):
    return pd.read_csv(io.StringIO(printed.out))


def in_sqlite(query, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return pd.read_sql(query, database)


def test_a_survival_fit_is_the_librarys_and_its_outputs_agree(run, lives):
    lives = lives.assign(start=lives.days // 4 * (lives.index % 2), w=1 + lives.index % 3)
    lives.to_csv("lives.csv", index=False)
    flags = "--entry start --weight w --proportional --shape x=increasing"
    said = run(f"fit lives.csv {FIT} {flags}").out
    assert "concordance" in said.lower()
    assert "Brier" in said
    assert "on 60 rows" in said
    saved = glasskern.load("model.json")
    assert list(saved.feature_names_in_) == ["x"]
    model = glasskern.AdditiveSurvival(
        interactions=0, proportional=True, shapes={"x": "increasing"}
    )
    model.fit(lives[["x"]], lives[["days", "died", "start"]], sample_weight=lives.w)
    lives[["x"]].to_csv("new.csv", index=False)
    got = written(run("predict model.json new.csv --times 365,30.5 --explain"))
    assert list(got)[:3] == ["prediction", "survival_365", "survival_30.5"]
    np.testing.assert_allclose(got.iloc[:, 1:3], model.predict_survival(lives[["x"]], [365, 30.5]))
    query = run("export model.json --to sql --table t --dialect sqlite --times 365,30.5 --explain")
    pd.testing.assert_frame_equal(in_sqlite(query.out, lives[["x"]]), got)
    run("report model.json lives.csv")
    assert "Brier" in Path("report.html").read_text(encoding="utf-8")
    lives.drop(columns="start").to_csv("new.csv", index=False)
    assert "needs column 'start'" in run("report model.json new.csv", 2).err


def test_time_spans_words_and_gaps(run, lives):
    run(f"fit lives.csv {FIT} --test lives.csv")
    plain = written(run("predict model.json lives.csv --times 365"))
    assert "--times holds time spans" in run("predict model.json lives.csv --times 3days", 2).err
    spelled = lives.assign(
        days=pd.to_timedelta(lives.days, "D"), died=lives.died.map({0: "No", 1: "TRUE"})
    )
    gaps = spelled.head(2).assign(died=["lost", None])
    pd.concat([spelled, gaps]).to_csv("spans.csv", index=False)
    printed = run(f"fit spans.csv {FIT} --na lost --test spans.csv --report report.html")
    assert "skipped 2 rows" in printed.err
    got = written(run("predict model.json lives.csv --times 365days"))
    np.testing.assert_allclose(got.survival_365_days, plain.survival_365, atol=1e-4)
    assert (
        "as in the fit, read column 'died' with --na lost" in run("report model.json spans.csv").err
    )
    assert '"365 days"' in run("predict model.json lives.csv --times 365", 2).err
    onnx = pytest.importorskip("onnx")
    run("export model.json --to onnx --times 365days")
    assert [each.name for each in onnx.load("model.onnx").graph.output] == list(got)


def test_a_test_file_without_events_gets_no_score(run, lives):
    lives.assign(died=0).to_csv("new.csv", index=False)
    printed = run(f"fit lives.csv {FIT} --test new.csv")
    assert "too few events for a score" in printed.err
    assert "Held-out" not in printed.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--event coded", "coded 1 and 2"),
        ("--event causes", "0, 1"),
        ("--event words", "holds 'alive'"),
        ("--event x", "swapped"),
        ("--event days", "a column of its own"),
        ("--event died --entry late", "after the exit 'days' in 1 row, first on line 9"),
        ("--event died --entry gappy", "Write 0"),
        ("--entry late", "needs --event"),
        ("--proportional", "needs --event"),
        ("--event died --proportional --set proportional=false", "not both"),
        ("--event died --positive 1", "--positive is for"),
        ("--event died --ordinal", "--ordinal is for classes"),
        ("--event died --model quantiles", "takes no --event"),
        ("--event died --drop died", "--drop names the event"),
        ("--event died --weight died", "--weight names the event"),
        ("--event died --groups died", "cannot also be"),
        ("--event died --set offset=days", "The offset, 'days', cannot also be the target"),
        ("--event died --set family=poisson", "no argument 'family'"),
    ],
)
def test_refusals_of_lifetimes(run, lives, flags, cause):
    lives.assign(
        coded=lives.died + 1,
        causes=lives.index % 3,
        words=lives.died.map({0: "alive", 1: "dead"}),
        late=1e6 * (lives.index == 7),
        gappy=np.where(lives.index == 7, np.nan, 0),
    ).to_csv("bad.csv", index=False)
    assert cause in run(f"fit bad.csv --target days {flags}", 2).err
    assert not Path("model.json").exists()


@pytest.mark.parametrize("given", [f"grades.csv {ORDER}", "grades.parquet --ordinal"])
def test_ordered_classes_keep_their_order(run, grades, given):
    said = run(f"fit {given} --target grade --shape x=increasing").out
    assert "from the lowest: 'low' in" in said
    assert "Held-out" in said
    model = glasskern.AdditiveClassifier(ordinal=True, shapes={"x": "increasing"})
    model.fit(grades[["x"]], grades.grade)
    got = written(run("predict model.json grades.csv"))
    assert list(got) == ["prediction", *(f"probability_{grade}" for grade in GRADES)]
    by_label = got[[f"probability_{grade}" for grade in model.classes_]]
    np.testing.assert_allclose(by_label, model.predict_proba(grades[["x"]]))
    assert glasskern.load("model.json").ordinal == GRADES
    run("report model.json grades.csv")
    assert "is not one" in run("predict model.json grades.csv --times 1", 2).err


def test_effects_differ_between_the_cuts_unless_that_is_forbidden(run):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 800)
    grade = np.digitize(np.exp(x) * rng.logistic(size=800), [-1, 1])
    pd.DataFrame({"x": x, "grade": grade}).to_csv("ends.csv", index=False)
    assert "x & (cut)" in run("fit ends.csv --target grade --ordinal").out
    assert "x & (cut)" in written(run("predict model.json ends.csv --explain"))
    assert "(cut)" not in run("fit ends.csv --target grade --ordinal --proportional").out
    assert glasskern.load("model.json").proportional


@pytest.mark.parametrize(
    ("flags", "classes"),
    [("--ordinal", [5, 10, 15]), ("--order 15 --order 12 --order 10 --order 5.0", [15, 12, 10, 5])],
)
def test_whole_numbers_are_ordered_classes(run, grades, flags, classes):
    numbers = grades.assign(grade=5 * grades.grade.cat.codes + 5, ward=grades.index % 20)
    numbers.to_csv("grades.csv", index=False)
    assert "of 4 groups" in run(f"fit grades.csv --target grade --groups ward {flags}").out
    assert glasskern.load("model.json").order_.tolist() == classes


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target grade --ordinal", "--order high --order low --order so-so,mostly."),
        ("--target grade --order low --order high", "'so-so,mostly', which --order does not"),
        (f"--target grade {ORDER} --order low", "'low' twice"),
        (f"--target grade {ORDER} --positive low", "--positive is for"),
        (f"--target grade {ORDER} --model klr", "takes no --order"),
        ("--target grade --set ordinal=true", "give --ordinal"),
        ("--target x --ordinal", "whole numbers"),
    ],
)
def test_refusals_of_orders(run, grades, flags, cause):
    assert cause in run(f"fit grades.csv {flags}", 2).err


def in_parts(frame):
    Path("parts").mkdir(exist_ok=True)
    for k in range(2):
        frame.iloc[k::2].to_parquet(f"parts/{k}.parquet", index=False)


def test_lifetimes_on_dask(run, lives, small_cluster):
    lives = lives.assign(ward=lives.index % 20, died=(lives.died == 1).astype("boolean"))
    lives.loc[3, "died"] = None
    lives.to_parquet("whole.parquet")
    in_parts(lives)
    predictions = []
    for given in ("parts --dask", "whole.parquet"):
        assert "concordance" in run(f"fit {given} {FIT} --groups ward").out
        predictions.append(written(run("predict model.json whole.parquet --times 100")))
    pd.testing.assert_frame_equal(*predictions, rtol=1e-3)


def test_ordered_classes_on_dask(run, grades, small_cluster):
    in_parts(grades)
    assert "Held-out" in run("fit parts --dask --target grade --ordinal --test parts").out
    assert glasskern.load("model.json").order_.tolist() == GRADES


def test_dask_does_not_guess_an_order_from_row_groups(grades, small_cluster, capsys):
    """As Polars writes them, each row group lists only the levels that it holds."""
    parts = [grades[grades.grade != "low"], grades[grades.grade == "low"]]
    tables = [
        pa.Table.from_pandas(part.assign(grade=part.grade.cat.remove_unused_categories()))
        for part in parts
    ]
    with pq.ParquetWriter("groups.parquet", tables[0].schema) as writer:
        for each in tables:
            writer.write_table(each)
    assert main(["fit", "groups.parquet", "--dask", "--target", "grade", "--ordinal"]) == 2
    assert "--order" in capsys.readouterr().err


def test_a_challengers_columns_are_in_the_order_that_predict_writes(run, grades):
    model = glasskern.AdditiveClassifier(ordinal=True).fit(grades[["x"]], grades["grade"])
    glasskern.save(model, "model.json")
    own = pd.DataFrame(model.predict_proba(grades), columns=model.classes_)
    grades.join(own).to_csv("both.csv", index=False)
    run("validate model.json both.csv --out . " + " ".join(f"--against {g}" for g in GRADES))
    assert pd.read_csv("scores.csv")["difference"].abs().max() < 1e-9


@pytest.mark.parametrize("flags", ["", "--competing"])
def test_blanks_that_may_stand_for_censoring_are_refused(lives, capsys, flags):
    lives.assign(died=lives["died"].replace(0, np.nan)).to_csv("lives.csv", index=False)
    assert main(f"fit lives.csv {FIT} {flags}".split()) == 2
    assert "The event 'died' is never 0, and has a missing value" in capsys.readouterr().err
