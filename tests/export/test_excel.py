"""The workbook's formulas, recalculated by LibreOffice, and the values that it is saved with."""

import csv
import shutil
import subprocess

import forecasters
import numpy as np
import openpyxl
import pandas as pd
import pytest
from rated import LEVELS, awkward_rows, fitted, quietly
from services import lacking

import glasskern as gk
from glasskern.cli.main import main
from glasskern.estimators.base import fitted_record, outputs_of
from glasskern.export import recent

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


def fill(book, row):
    entries = cells(book)
    for column, value in row.items():
        cell = entries[column]
        if getattr(value, "tzinfo", None):
            value = value.tz_localize(None)
        cell.value = None if pd.isna(value) else value
        if isinstance(value, str):
            cell.data_type = "s"


def recalculated(folder, files):
    """For each, the values on the sheet that scores, by the names beside them."""
    if not shutil.which("soffice"):
        lacking("LibreOffice Calc is not installed.")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", AS_CSV, *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    for file in files:
        with (folder / file).with_suffix(".csv").open(encoding="utf-8", newline="") as lines:
            yield {line[0]: line[1] for line in csv.reader(lines)}


def test_recalculated_formulas_predict(tmp_path):
    asked = {}
    for name, count in CASES.items():
        book, rows = export(name, tmp_path / "book.xlsx"), awkward_rows(fitted(name))
        if name == "decimal":
            rows.loc[:1, "income"] = np.float32([30.3, 41.7]).tolist()
        for i in range(count):
            fill(book, rows.astype(object).iloc[i])
            book.save(tmp_path / f"{name}{i}.xlsx")  # Without the formulas' values.
            asked[f"{name}{i}.xlsx"] = name, rows.iloc[[i]]
    for (name, row), found in zip(asked.values(), recalculated(tmp_path, asked), strict=True):
        check(name, found, row)


def scored(model, rows, folder):
    gk.to_excel(model, folder / "book.xlsx")
    book, files = openpyxl.load_workbook(folder / "book.xlsx"), [f"{i}.xlsx" for i in rows.index]
    for file, (_, row) in zip(files, rows.astype(object).iterrows(), strict=True):
        fill(book, row)
        book.save(folder / file)
    return [found["prediction"] for found in recalculated(folder, files)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", forecasters.CASES)
def test_a_model_with_states_predicts(name, tmp_path):
    """At the outlier, a second before the future starts and as it does, far ahead, and undated."""
    model, rows = forecasters.fitted(name), forecasters.awkward_rows(name)
    rows = rows.iloc[np.array([6, 19, 18, 49, 63, 65]) * (len(rows) // 66)]
    found = list(map(float, scored(model, rows, tmp_path)))
    assert found == pytest.approx(quietly(model.predict, rows), rel=1e-9)


def test_many_series_lose_their_oldest_dates_and_say_so(tmp_path, monkeypatch):
    model = forecasters.fitted("products")
    monkeypatch.setattr(recent, "MOST_CELLS", 2000)
    first = pd.Timestamp(recent.Recent.of(fitted_record(model)).first_shown)
    when = first + pd.to_timedelta([-1, 0, 1e8], "s")
    rows = pd.DataFrame({"when": when, "shop": "b", "item": "y"})
    with pytest.warns(UserWarning, match=f"the workbook starts at {first:%F}"):
        before, *found = scored(model, rows, tmp_path)
    assert before == "#N/A"
    assert list(map(float, found)) == pytest.approx(quietly(model.predict, rows[1:]), rel=1e-9)
    with pytest.raises(ValueError, match="Give base a date from then on"):
        gk.to_excel(model, tmp_path / "book.xlsx", base={"when": when[0]})
    monkeypatch.setattr(recent, "MOST_CELLS", 100)
    with pytest.raises(ValueError, match=r"at most 100 cells for the future .* fewer series"):
        gk.to_excel(model, tmp_path / "book.xlsx")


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
