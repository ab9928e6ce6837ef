"""What `fit` was told about numbers, dates and gaps serves later files that would be refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glasskern as gk
from glasskern.estimators.base import fitted_record

pytestmark = pytest.mark.usefixtures("no_second_fit")

FIT = "fit data.csv --target amount --drop paid --drop zip --set interactions=0"
CASES = {
    "--na unknown": ["unknown", "1.5", "2.5"],
    "--na inf": ["inf", "1.5", "2.5"],
    "--decimal ,": ["1,250", "2,500", "3,750"],
    "--thousands _": ["1_250", "2_500", "750"],
    "--date-format %d/%m/%Y": ["01/02/2024", "02/03/2024", "03/01/2024"],
    "--date-format %Y%m%d": ["20240201", "20240302", "20240103"],
    "--na - --decimal ,": ["-", "2,500", "3,750"],
}


def write(table, words, path="data.csv"):
    rows = table.assign(x=words * 40, amount=table["amount"].round().astype(int) + [0, 9, 20] * 40)
    if path.endswith(".xlsx"):
        rows.assign(size=table["x"]).to_excel(path, index=False)
    else:
        rows.to_csv(path, sep="\t", index=False)


@pytest.mark.parametrize("flags", CASES)
def test_predict_needs_no_flag_again(run, table, flags):
    write(table, CASES[flags])
    run(f"{FIT} {flags}")
    given = run(f"predict model.json data.csv {flags}")
    assert not given.err
    remembered = run("predict model.json data.csv")
    assert remembered.out == given.out
    assert len(set(given.out.splitlines()[1:])) == 3
    assert remembered.err == f"data.csv: as in the fit, read column 'x' with {flags}\n"


def test_a_report_needs_no_flag_again(run, table):
    flags = "--na - --decimal ,"
    write(table, CASES[flags])
    run(f"{FIT} {flags}")
    run(f"report model.json data.csv {flags} --out given.html")
    assert flags in run("report model.json data.csv").err
    assert Path("report.html").read_bytes() == Path("given.html").read_bytes()


def test_a_workbook_keeps_its_true_numbers(run, table):
    write(table, CASES["--decimal ,"], "data.xlsx")
    run(FIT.replace(".csv", ".xlsx") + " --decimal ,")
    remembered = run("predict model.json data.xlsx --explain")
    assert remembered.out == run("predict model.json data.xlsx --explain --decimal ,").out
    assert remembered.err == "data.xlsx: as in the fit, read column 'x' with --decimal ,\n"


@pytest.mark.parametrize(
    ("flags", "words", "values", "warns"),
    [
        ("--decimal ,", ["1.25", "3.5"], [1.25, 3.5], False),
        ("--decimal ,", ["1.250", "3.500"], [1.25, 3.5], True),
        ("--na - --decimal ,", ["-", "3.5"], [np.nan, 3.5], False),
        (
            "--date-format %d/%m/%Y",
            ["02/13/2024", "02/03/2024"],
            ["2024-02-13", "2024-02-03"],
            False,
        ),
    ],
)
def test_a_column_that_reads_without_a_flag_is_read_so(run, table, flags, words, values, warns):
    write(table, CASES[flags])
    run(f"{FIT} {flags}")
    pd.DataFrame({"x": words, "id": [1, 2]}).to_csv("new.csv", index=False)
    printed = run("predict model.json new.csv")
    expected = gk.load("model.json").predict(pd.DataFrame({"x": values}))
    np.testing.assert_allclose(np.array(printed.out.split()[1:], float), expected)
    assert ("Warning" in printed.err) == warns
    assert "with --decimal" not in printed.err


@pytest.mark.parametrize("words", [["-999", "1.5", "2.5"], ["unknown", "red", "blue"]])
def test_a_word_for_a_gap_stays_one_where_it_could_pass_for_a_value(run, table, words):
    write(table, words)
    run(f"{FIT} --na {words[0]} --decimal .")
    printed = run("predict model.json data.csv")
    assert printed.out == run(f"predict model.json data.csv --na {words[0]}").out
    assert printed.err == f"data.csv: as in the fit, read column 'x' with --na {words[0]}\n"


def test_a_given_flag_takes_precedence(run, table):
    write(table, CASES["--date-format %d/%m/%Y"])
    run(f"{FIT} --date-format %d/%m/%Y")
    printed = run("predict model.json data.csv --date-format %m/%d/%Y")
    assert not printed.err
    assert printed.out != run("predict model.json data.csv").out


def test_a_word_that_fit_never_saw_is_still_refused(run, table):
    write(table, CASES["--na unknown"])
    run(f"{FIT} --na unknown")
    write(table, ["unknown", "oops", "1.5"])
    assert (
        "'oops' in column 'x' is not a number" in run("predict model.json data.csv", status=2).err
    )


def test_a_report_skips_the_targets_that_fit_skipped(run, table):
    table.loc[:4, "paid"] = "pending"
    table.to_csv("data.csv", index=False)
    run("fit data.csv --target paid --na pending")
    said = run("report model.json data.csv").err
    assert "read column 'paid' with --na pending" in said
    assert "skipped 5 rows" in said


def test_nothing_is_remembered_without_a_flag_or_after_another_fit(run, table):
    run(f"{FIT} --sep ,")
    assert fitted_record(gk.load("model.json")).schema.notation is None
    run(f"{FIT} --na ?")
    model = gk.load("model.json")
    assert fitted_record(model).schema.notation.na == ("?",)
    assert fitted_record(model.fit(table[["x"]], table["amount"])).schema.notation is None


@pytest.mark.parametrize(
    ("flags", "sep", "words", "values"),
    [
        ("--decimal ,", ";", ["1.234", "2.500"], None),
        ("--decimal ,", ",", ["1,234", "660"], None),
        ("--decimal ,", ",", ["1,234", "2,500"], None),
        ("--decimal ,", "\t", ["1,234", "660"], None),
        ("--decimal .", "\t", ["1,234", "2,500"], None),
        ("--decimal .", ";", ["1.234", "2.500"], None),
        ("--thousands ,", ";", ["1,234", "2,500"], None),
        ("--thousands .", ",", ["1,234", "2,500"], None),
        ("--decimal ,", ";", ["1,234", "2,500"], [1.234, 2.5]),
        ("--decimal , --thousands .", ";", ["1.234", "660"], [1234, 660]),
        ("--thousands ,", ",", ["1,234", "660"], [1234, 660]),
    ],
)
def test_a_remembered_mark_settles_no_word_in_doubt(run, table, flags, sep, words, values):
    write(table, ["1", "700", "3000"])
    run(f"{FIT} {flags}")
    pd.DataFrame({"x": words, "id": [1, 2]}).to_csv("new.csv", sep=sep, index=False)
    printed = run("predict model.json new.csv", status=0 if values else 2)
    if values:
        expected = gk.load("model.json").predict(pd.DataFrame({"x": values}))
        np.testing.assert_allclose(np.array(printed.out.split()[1:], float), expected)
    else:
        assert "could be 1.234 or 1234" in printed.err or "could be 1234 or 1.234" in printed.err


@pytest.mark.parametrize("flag", ["", "--encoding cp932"])
def test_a_short_file_is_read_in_the_encoding_of_the_training_file(run, flag):
    table = pd.DataFrame(
        {"sex": ["男", "女"] * 30, "y": np.arange(60) % 2 * 100 + np.arange(60) / 99}
    )
    table.to_csv("train.csv", index=False, encoding="cp932")
    run(f"fit train.csv --target y {flag}")
    for encoding in "cp932", "utf-8", "utf-16":
        table[1:2].to_csv("new.csv", index=False, encoding=encoding)
        assert float(run("predict model.json new.csv").out.split()[1]) == pytest.approx(100, abs=1)


def test_the_classes_of_a_target_are_read_as_in_the_fit(run, table):
    """Without the mark they would be read too, but as labels that are no classes."""
    table.assign(paid=np.where(table["paid"] == "yes", "2_000", "1_000")).to_csv("data.csv")
    run("fit data.csv --target paid --drop zip --set interactions=0 --thousands _")
    assert "read column 'paid' with --thousands _" in run("report model.json data.csv").err
