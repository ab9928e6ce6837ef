"""Densities of whole tables: fit, sample --given, impute and predict --explain."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import glasskern as gk
from glasskern.cli.main import main
from glasskern.cli.reading.given import fixed_cells, parse_given
from glasskern.cli.writing.filled_cells import among_written
from glasskern.tables.files.options import FileOptions
from glasskern.tables.schema import Column, Schema

MODELLED = ["region", "rooms", "rent", "garden", "since"]


def as_text(source):
    source = io.StringIO(source.out) if hasattr(source, "out") else source
    return pd.read_csv(source, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with flats.csv and its density. Rent is far higher in the north."""
    folder, rng, n = tmp_path_factory.mktemp("flats"), np.random.default_rng(0), 300
    north = rng.random(n) < 0.5
    flats = pd.DataFrame(
        {
            "region": np.where(north, "north", "south"),
            "rooms": pd.array(rng.integers(1, 6, n), "Int64"),
            "rent": [f"{rent:.2f}" for rent in rng.normal(500 + 500 * north, 30)],
            "garden": rng.choice(["TRUE", "FALSE"], n),
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        }
    ).mask(rng.random((n, 5)) < 0.06)
    flats.insert(1, "id", [f"{k:05}" for k in range(n)])
    flats["remark"] = rng.choice(["NA", "", "1.50"], n)
    flats.to_csv(folder / "flats.csv", index=False)
    line = ["fit", str(folder / "flats.csv"), "--model", "density", "--set", "discrete=true"]
    line += ["--drop", "id", "--drop", "remark", "--out", str(folder / "density.json")]
    assert main(line) == 0
    return folder


@pytest.fixture
def flats(fitted, run, capsys):
    capsys.readouterr()
    for name in ("flats.csv", "density.json"):
        Path(name).write_bytes((fitted / name).read_bytes())
    return as_text("flats.csv")


def assert_own_types(rows):
    forms = {
        "region": "north|south",
        "rooms": r"\d",
        "rent": r"\d+(?:\.\d\d?)?",
        "garden": "(?i:true|false)",
        "since": r"202\d-\d\d-\d\d",
    }
    for name, form in forms.items():
        assert rows[name].str.fullmatch(f"(?:{form})?").all(), name


def test_samples_keep_the_leading_zeros_of_codes(run):
    run("fit data.csv --model density --drop x --drop amount")
    assert set(as_text(run("sample model.json -n 50 --seed 0")).zip) == {"01234", "1234"}


def test_samples_are_written_in_the_tables_types(run, flats):
    drawn = as_text(run("sample density.json -n 300 --seed 0"))
    assert list(drawn) == MODELLED
    assert_own_types(drawn)
    assert (drawn == "").mean().between(0.005, 0.2).all()
    run("sample density.json -n 300 --seed 0 --out drawn.parquet")
    stored = pd.read_parquet("drawn.parquet")
    assert [stored[name].dtype.kind for name in MODELLED[1:]] == ["i", "f", "b", "M"]


def test_given_values_steer_the_sample_and_keep_their_places(run, flats):
    fixed = "--given since=2024-03-01 --given rooms=3 --given garden=true"
    for region, rent in (("north", 1000), ("south", 500)):
        drawn = as_text(run(f"sample density.json -n 60 --seed 0 {fixed} --given region={region}"))
        assert list(drawn) == MODELLED
        others = drawn.drop(columns="rent").drop_duplicates()
        assert others.to_numpy().tolist() == [[region, "3", "True", "2024-03-01"]]
        assert pd.to_numeric(drawn.rent).median() == pytest.approx(rent, abs=50)
    assert (as_text(run("sample density.json -n 9 --given rooms=")).rooms == "").all()


def test_a_continuous_density_of_an_array_takes_given_values(run, table):
    model = gk.PSDDensity().fit(table[["x", "amount"]].to_numpy())
    gk.save(model, "model.json")
    drawn = as_text(run("sample model.json -n 5 --seed 0 --given 0=0.5")).astype(float)
    assert (drawn["0"] == 0.5).all()
    expected = model.condition({0: 0.5}).sample(5, random_state=0)
    np.testing.assert_allclose(drawn[["1"]], expected)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--given rooms", "takes COL=VALUE"),
        ("--given floor=2", "names column 'floor'"),
        ("--given rooms=2 --given rooms=3", "twice"),
        ("--given rooms=many", "'rooms' takes a number"),
        ("--given since=01/02/2024", "'since' takes a date"),
        ("--given garden=maybe", "true or false"),
        ("--given region=west", "'west'"),
        (" ".join(f"--given {name}=" for name in MODELLED), "none is left"),
    ],
)
def test_bad_given_values_are_refused(run, flats, flags, cause):
    assert cause in run(f"sample density.json -n 3 {flags} --out drawn.csv", status=2).err
    assert not Path("drawn.csv").exists()


def test_names_and_levels_may_hold_an_equals_sign():
    schema = Schema((Column("a=b", "text", ("<=50K", "NA")), Column("x", "number")))
    assert parse_given(["a=b=<=50K"], schema) == {"a=b": "<=50K"}
    assert parse_given(["a=b=NA"], schema) == {"a=b": "NA"}
    assert parse_given(["x=NA"], schema) == {"x": None}


def test_a_fixed_value_is_never_changed_to_suit_its_columns_type():
    assert fixed_cells(2.5, pd.Series([1]), 2).tolist() == [2.5, 2.5]
    assert fixed_cells(None, pd.Series([True]), 2).isna().all()
    local = pd.Series(pd.to_datetime(["2024-01-01"]).tz_localize("America/Denver"))
    moment = pd.Timestamp("2024-06-01 12:00+02:00")
    assert str(fixed_cells(moment, local, 1)[0]) == "2024-06-01 04:00:00-06:00"


def test_impute_fills_the_models_gaps_and_copies_all_else(run, flats):
    printed = run("impute density.json flats.csv")
    filled, gaps = as_text(printed), flats[MODELLED] == ""
    assert printed.err == f"Filled {gaps.sum().sum()} missing values.\n"
    assert (filled[MODELLED] != "").all().all()
    pd.testing.assert_frame_equal(filled.mask(gaps.reindex_like(flats).eq(True), ""), flats)
    assert_own_types(filled)
    assert set(filled.garden) == {"TRUE", "FALSE"}
    asked = filled[gaps.rent != gaps.region]
    assert ((asked.rent.astype(float) > 750) == (asked.region == "north")).mean() > 0.9


def test_impute_keeps_the_types_of_parquet(run, flats):
    types = {"rooms": "Int16", "garden": "boolean", "id": str}
    typed = pd.read_csv("flats.csv", dtype=types, parse_dates=["since"])
    typed.to_parquet("flats.parquet")
    run("impute density.json flats.parquet --out filled.parquet")
    assert pq.read_schema("filled.parquet").types == pq.read_schema("flats.parquet").types
    from_parquet = as_text(run("impute density.json flats.parquet"))
    from_text = as_text(run("impute density.json flats.csv"))
    for name in ("id", "region", "rooms", "since"):
        assert from_parquet[name].equals(from_text[name])
    run("impute density.json flats.csv --out filled.parquet")
    stored = pd.read_parquet("filled.parquet")
    assert [stored[name].dtype.kind for name in MODELLED[1:]] == ["i", "f", "b", "M"]


@pytest.mark.parametrize(
    ("kind", "cells", "values", "flags", "expected"),
    [
        ("number", ["1.234,5", "2"], [1234.5, 2, 0.25], {}, "0,25"),
        ("number", ["1,234", "2"], [1.234, 2, 0.5], {"decimal": ","}, "0,5"),
        ("number", ["1,234", "2"], [1234, 2, 5000], {"thousands": ","}, "5000"),
        ("number", ["8.9%", "2%"], [0.089, 0.02, 0.07], {}, "7%"),
        ("date", ["31/01/2024"], ["2024-01-31", "2024-03-02"], {}, "02/03/2024"),
        (
            "date",
            ["01/02/24"],
            ["2024-01-02", "2024-03-04"],
            {"date_format": "%m/%d/%y"},
            "03/04/24",
        ),
        ("date", ["01/02/24"], ["2024-01-02", "1924-03-04"], {"date_format": "%m/%d/%y"}, None),
        ("boolean", ["1"], [True, False], {}, "0"),
    ],
)
def test_new_values_are_written_like_their_neighbours(kind, cells, values, flags, expected):
    written = pd.Series([*cells, ""], dtype="string[pyarrow]")
    values = pd.to_datetime(pd.Series(values)) if kind == "date" else pd.Series(values)
    merged = among_written(
        written, values, written == "", Column("c", kind), [FileOptions(**flags)]
    )
    assert merged is None if expected is None else merged.tolist() == [*cells, expected]


def test_explain_ranks_the_odd_row_first_and_names_its_cell(run, flats):
    rows = flats[(flats[MODELLED] != "").all(axis=1)].head(40).reset_index(drop=True)
    rows.loc[7, "rent"] = "5000.00"
    rows.to_csv("new.csv", index=False)
    assert list(as_text(run("predict density.json new.csv"))) == ["prediction"]
    ranked = pd.read_csv(io.StringIO(run("predict density.json new.csv --keep rent --explain").out))
    cells = [f"{name} (log density)" for name in MODELLED]
    added = ["log_density", "surprise", "rank", "oddest_column"]
    assert list(ranked) == ["rent", "prediction", *added, *cells]
    assert ranked.loc[7, ["rank", "oddest_column"]].tolist() == [1, "rent"]
    assert ranked.sort_values("rank").surprise.is_monotonic_decreasing
    model, X = gk.load("density.json"), pd.read_csv("new.csv", parse_dates=["since"])[MODELLED]
    np.testing.assert_allclose(ranked.log_density, model.score_samples(X))
    np.testing.assert_allclose(ranked[cells], model.explain(X))


def test_a_continuous_density_explains_and_imputes(run, table):
    run("fit data.csv --model density --drop zip --drop paid")
    assert as_text(run("predict model.json data.csv --explain"))["rank"].astype(int).min() == 1
    for flag in ("--by-column", "--predictor mean"):
        assert "not for a density" in run(f"predict model.json data.csv --explain {flag}", 2).err
    table.assign(amount=None).to_csv("new.csv", index=False)
    filled = as_text(run("impute model.json new.csv"))
    assert np.corrcoef(filled.amount.astype(float), table.amount)[0, 1] > 0.85


def test_other_models_are_refused(run, table):
    gk.save(gk.PSDIntensity(bounds={"x": (-5, 5)}).fit(table[["x"]]), "model.json")
    assert "takes no --given" in run("sample model.json --given x=1", status=2).err
    assert "is for --model density" in run("impute model.json data.csv", status=2).err
    assert "is an input" in run("impute model.json data.csv --out data.csv", status=2).err


def test_a_filled_file_of_percentages_can_be_read_again(run, table):
    words = table.x.map("{:.2f}%".format).str.replace(".", ",")
    table.assign(x=words.mask(table.index < 20)).to_csv("data.csv", sep=";", index=False)
    run("fit data.csv --model density")
    run("impute model.json data.csv --out filled.csv")
    assert as_text("filled.csv").x[20:].tolist() == words[20:].tolist()
    assert "Filled 0 missing values" in run("impute model.json filled.csv").err


def test_an_odd_cell_ranks_first_also_in_a_row_full_of_gaps(run):
    rng = np.random.RandomState(0)
    table = pd.DataFrame(rng.lognormal(8, 1, (400, 5)).round(2), columns=list("abcde"))
    table.loc[::2, ["b", "c", "d", "e"]] = np.nan
    table.to_csv("amounts.csv", index=False)
    run("fit amounts.csv --model density --out amounts.json")
    table.loc[10, "a"] = -5
    table.to_csv("new.csv", index=False)
    ranked = pd.read_csv(io.StringIO(run("predict amounts.json new.csv --explain").out))
    assert ranked.loc[10, "log_density"] > ranked.log_density.median()
    assert ranked.loc[10, ["rank", "oddest_column"]].tolist() == [1, "a"]


def test_sample_and_impute_say_when_a_level_gets_an_apostrophe(run):
    rng = np.random.RandomState(0)
    table = pd.DataFrame({"test": rng.choice(["-ve", "pos"], 200), "age": rng.normal(50, 9, 200)})
    table.to_csv("tests.csv", index=False)
    run("fit tests.csv --model density --out tests.json")
    for command in ("sample tests.json -n 50", "impute tests.json tests.csv"):
        assert "apostrophe in column 'test'" in run(command).err
        assert "apostrophe" not in run(f"{command} --out rows.parquet").err
