"""The command on files as their publishers save them, and what it says that it decided."""

import io
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import glasskern as gk
from glasskern.cli.reading.decisions import looks_like_an_id
from glasskern.tables.schema import Column

RNG = np.random.default_rng(0)


def decided(printed):
    """The lines between the columns and the task."""
    return "\n".join(printed.out.split("\n\nTask:")[0].split("\n\n")[1:])


def test_columns_without_a_header_go_by_position(run, table):
    table = table.assign(grade=table.index % 3, years=1 + table.index % 2, n=table.index % 4)
    table.to_csv("named.csv", index=False)
    Path("bare.data").write_text(table.to_csv(index=False, header=False).replace(",", ", ") + "\n")
    assert "--no-header" in run("fit bare.data --target 6", status=2).err
    flags = "--target {} --drop {} --shape {}=increasing --set family=poisson --set exposure={}"
    named = flags.format("n", "paid", "x", "years") + ' --set categorical=["grade"]'
    run(f'fit named.csv {named} --set interactions=[["x","grade"]] --out named.json')
    bare = flags.format(6, 3, 0, 5) + " --set categorical=[4] --set interactions=[[0,4]]"
    assert "no header" in run(f"fit bare.data --no-header {bare} --test bare.data").out
    expected = run("predict named.json named.csv --keep zip").out.splitlines()
    found = run("predict model.json bare.data --no-header --keep 1").out.splitlines()
    assert found == ["1,prediction", *expected[1:]]
    run("report model.json bare.data --no-header")
    assert "deviance" in Path("report.html").read_text(encoding="utf-8")
    assert "--no-header" in run("predict model.json bare.data", status=2).err
    assert "by position" in run("predict named.json bare.data --no-header", status=2).err


def test_a_clean_file_needs_no_decision(run, table):
    table.loc[:3, "x"] = np.nan
    table.assign(price=RNG.choice(900_000, 120, replace=False)).to_csv("data.csv", index=False)
    assert decided(run("fit data.csv --target amount")) == ""


def test_fit_says_what_it_decided(run, table):
    table = table.assign(
        x=table["x"].astype(str).mask(table.index < 3, "?"),
        paid=(table["paid"] == "yes").astype(int).astype(str).mask(table.index > 117, "."),
        rate=[f"{k % 9}.5%" for k in table.index],
        region=["NA", "", "EU", "AS"] * 30,
        shop=[f"s{k}" if k < 40 else "big" for k in table.index],
        serial=table.index + 1,
    )
    table.to_csv("data.csv", sep="\t", index_label=False)
    said = decided(run("fit data.csv --target paid --set interactions=0"))
    model = gk.load("model.json")
    for part in (
        "holds row names",
        "'?' is read as missing in 'x' (3 rows).",
        "'.' is read as missing in 'paid' (2 rows).",
        "'NA' is read as missing in 'region' (30 rows).",
        "'NA' is merged with the blanks in column 'region'.",
        "Percentages in column 'rate' are divided by 100",
        "40 levels of 'shop' (33.9% of the rows)",
        "--drop serial.",
    ):
        assert part in said
    assert len(said.splitlines()) == 8
    assert model.classes_.tolist() == [0, 1]
    assert "row.names" not in model.feature_names_in_

    printed = run("predict model.json data.csv --keep row.names")
    assert "Percentages in column 'rate'" in printed.err
    X = table.assign(
        x=pd.to_numeric(table["x"], errors="coerce"),
        rate=(table.index % 9 + 0.5) / 100,
        region=table["region"].replace("NA", ""),
    )
    predicted = pd.read_csv(io.StringIO(printed.out), index_col="row.names")["prediction"]
    np.testing.assert_allclose(predicted[table.index], model.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    ("names", "encoding", "told", "flag"),
    [
        (["x", "Москва", "y"], "cp1251", "as cp1251, give --encoding", "--encoding cp1251"),
        (["18", "city", "y"], "utf-8", "Line 1 is read as the header", "--header"),
    ],
)
def test_every_command_tells_of_a_guessed_layout(run, table, names, encoding, told, flag):
    table = table.assign(zip=["Oslo", "Rome"] * 60)
    table[["x", "zip", "paid"]].to_csv("data.csv", index=False, header=names, encoding=encoding)
    assert told in decided(run("fit data.csv --target y"))
    for command in ("predict", "report"):
        assert told in run(f"{command} model.json data.csv").err
    assert told not in run(f"fit data.csv --target y {flag}").out
    assert told not in run(f"predict model.json data.csv {flag}").err


def test_a_mark_that_may_part_thousands_is_told(run, table):
    table["visits"] = [f"{30 * k:,}" for k in table.index]
    table["dose"] = [f"{1 + k / 7:.3f}".replace(".", ",") for k in table.index]
    table.to_csv("data.csv", sep=";", decimal=",", index=False)
    told = "'1,020' in column 'visits' is read with three decimals. If it means 1020,"
    (said,) = decided(run("fit data.csv --target amount --set interactions=0")).splitlines()
    assert said.startswith(told)
    assert told in run("predict model.json data.csv").err


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("a", np.arange(200), True),
        ("a", RNG.permutation(np.arange(10_001, 10_400))[:200], True),
        ("a", 15_600_000 + RNG.choice(250_000, 200, replace=False), True),
        ("CustomerNo", RNG.choice(10**6, 200, replace=False), True),
        ("a", RNG.choice(np.arange(10**5, 10**6), 200, replace=False), False),
        ("a", np.unique(RNG.lognormal(12, 0.5, 200).round()), False),
        ("a", np.arange(1900, 2020), False),
        ("a", np.arange(18, 80), False),
        ("a", RNG.normal(size=200), False),
        ("store_id", np.arange(200) % 50, False),
        ("created_at", 1_700_000_000 + 3600 * np.arange(200), False),
    ],
)
def test_ids_are_told_from_measurements(name, values, expected):
    assert looks_like_an_id(Column(name, "number"), pd.Series(values)) == expected


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="It lacks some of the types.")
def test_any_column_of_parquet_can_be_kept(run, table):
    gk.save(gk.AdditiveRegressor().fit(table[["x"]], table["amount"]), "model.json")
    key = uuid.UUID(int=2**100 + 7)
    kept = {
        "key": (pa.array([key.bytes, None], pa.uuid()), str(key)),
        "json": (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
        "hash": (pa.array([b"\xff\x00", None], pa.binary(2)), "ff00"),
        "word": (pa.array([b"ab", None]), "ab"),
        "list": (pa.array([[2**62 + 1, None], None]), f"[{2**62 + 1}, null]"),
        "record": (pa.array([{"a": "é"}, None]), '{"a": "é"}'),
        "large": (pa.array([2**62 + 1, None]), str(2**62 + 1)),
        "view": (pa.array(["v", None], pa.string_view()), "v"),
    }
    stored = pa.table({name: values for name, (values, _) in kept.items()} | {"x": [0.5, 1.5]})
    pq.write_table(stored, "new.parquet")
    line = "predict model.json new.parquet " + " ".join(f"--keep {name}" for name in kept)
    written = pd.read_csv(io.StringIO(run(line).out), dtype=str, na_filter=False)[list(kept)]
    assert written.to_numpy().tolist() == [[text for _, text in kept.values()], [""] * len(kept)]
    run(f"{line} --out out.parquet")
    copied = pq.read_table("out.parquet")
    assert copied.select(list(kept)).to_pylist() == stored.select(list(kept)).to_pylist()
    assert copied["key"].type == pa.uuid()
    assert list(pd.read_parquet("out.parquet")) == [*kept, "prediction"]


@pytest.mark.parametrize("places", [("", ""), ("year=2023", "year=2024")])
def test_dask_reads_far_dates_and_says_what_it_decided(run, table, small_cluster, places):
    ends = np.where(table.index % 2, "9999-12-31", "2024-01-31").astype("datetime64[us]")
    shops = [f"s{k}" if k < 40 else "big" for k in table.index]
    stored = pa.table({"y": table["amount"], "end": ends, "shop": shops, "serial": range(500, 620)})
    for k, place in zip((0, 60), places, strict=True):
        Path("parts", place).mkdir(parents=True, exist_ok=True)
        spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        pq.write_table(stored.slice(k, 60), Path("parts", place, f"{k}.parquet"), **spark)
    said = decided(run("fit parts --dask --target y --test parts --set interactions=0"))
    assert "40 levels of 'shop' (33.3% of the rows)" in said
    assert "--drop serial" in said
    if places[0]:
        stored = stored.append_column("year", pa.array(["2023"] * 60 + ["2024"] * 60))
    pq.write_table(stored, "whole.parquet")
    run("fit whole.parquet --target y --set interactions=0 --out whole.json")
    found, expected = (gk.load(name).predict(stored) for name in ("model.json", "whole.json"))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_an_offset_is_scored_against_a_constant_plus_the_offset(run, table, small_cluster):
    base = 10.0 * (table.index % 7)
    stored = table[["x"]].assign(base=base, y=table["amount"] + base)
    stored.to_parquet("rows.parquet")
    for flag in ("", "--dask"):
        out = run(f"fit rows.parquet --target y --set offset=base --test rows.parquet {flag}").out
        error = np.mean((stored["y"] - gk.load("model.json").predict(stored)) ** 2)
        assert "R²" not in out
        assert float(out.split("D²")[1].split()[0]) == pytest.approx(
            1 - error / np.var(table["amount"]), abs=1e-4
        )
