"""The workbook's formulas, recalculated by LibreOffice, and the values that it is saved with."""

import csv
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rated import LEVELS, awkward_rows, fitted, quietly
from services import lacking

import glasskern as gk
from glasskern.cli.main import main
from glasskern.estimators.base import outputs_of

# How many of the awkward rows each model scores. Each row takes a workbook of its own.
CASES = {"stepped": 12, "edited": 5, "counts": 3, "calendar": 4}
CASES |= {"classes": 1, "ordinal": 1, "survival": 1, "timed cycle": 3, "decimal": 2}
CASES |= {"series": 5}
SCORECARD = {"points": (600, 50, 20), "adverse": "bad", "base": {"zone": 2}}
# The first sheet in UTF-8, with each number's digits and not as its cell shows it.
AS_CSV = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false"


def cells(book):
    """Of a name that is both a column and a term, the column's entry."""
    return {row[0].value: row[1] for row in reversed(list(book["Score"].rows))}


def check(name, found, row):
    """`found` has the values on the sheet that scores, by the names beside them."""
    expected = {k: v[0] for k, v in quietly(outputs_of, fitted(name), row).items()}
    if name == "stepped":
        odds = expected["prediction"] / (1 - expected["prediction"])
        expected["points"] = 600 + 20 * np.log2(odds / 50)
    for output in expected.keys() & found.keys() | {"prediction"}:
        assert float(found[output]) == pytest.approx(expected[output], rel=1e-9), (name, row)


def export(name, path):
    gk.to_excel(fitted(name), path, **(SCORECARD if name == "stepped" else {}))
    return openpyxl.load_workbook(path)


def test_recalculated_formulas_predict(tmp_path):
    if not shutil.which("soffice"):
        lacking("LibreOffice Calc is not installed.")
    asked = {}
    for name, count in CASES.items():
        book, rows = export(name, tmp_path / "book.xlsx"), awkward_rows(fitted(name))
        if name == "decimal":
            rows.loc[:1, "income"] = np.float32([30.3, 41.7]).tolist()
        entries = cells(book)
        for i in range(count):
            for column, value in rows.astype(object).iloc[i].items():
                cell = entries[column]
                if getattr(value, "tzinfo", None):
                    value = value.tz_localize(None)
                cell.value = None if pd.isna(value) else value
                if isinstance(value, str):
                    cell.data_type = "s"
            book.save(tmp_path / f"{name}{i}.xlsx")  # Without the formulas' values.
            asked[f"{name}{i}.xlsx"] = name, rows.iloc[[i]]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", AS_CSV, *asked]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    for file, (name, row) in asked.items():
        with (tmp_path / file).with_suffix(".csv").open(encoding="utf-8", newline="") as lines:
            check(name, {line[0]: line[1] for line in csv.reader(lines)}, row)


@pytest.mark.parametrize("name", CASES)
def test_saved_values_predict(name, tmp_path):
    entries = cells(export(name, tmp_path / "book.xlsx"))
    row = pd.DataFrame({each: [entries[each].value] for each in fitted(name).feature_names_in_})
    saved = cells(openpyxl.load_workbook(tmp_path / "book.xlsx", data_only=True))
    check(name, {title: cell.value for title, cell in saved.items()}, row)


def test_text_stays_text(tmp_path):
    book = export("edited", tmp_path / "book.xlsx")
    texts = {cell.value for cell in book["3 it_s _a_b_"]["A"] if cell.data_type == "s"}
    assert texts >= set(LEVELS)
    assert ("=1+1", "s") in [(cell.value, cell.data_type) for cell in book["Changes"][2]]


def test_the_command_writes_the_same_workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gk.save(fitted("stepped"), "m.json")
    flags = ["--base", "zone=2", "--points", "600,50,20", "--adverse", "bad"]
    assert main(["export", "m.json", "--to", "onnx", *flags]) != 0
    assert main(["export", "m.json", "--to", "xlsx", *flags]) == 0
    export("stepped", "book.xlsx")
    assert (tmp_path / "model.xlsx").read_bytes() == (tmp_path / "book.xlsx").read_bytes()
