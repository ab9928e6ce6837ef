"""What a file's way of writing its values means for a fit, and for later files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glasskern as gk
from glasskern.estimators.base import fitted_record

pytestmark = pytest.mark.usefixtures("no_second_fit")

FIT = "fit own.csv --target y"
LONG = [str(10**19 + k) for k in (1, 2, 3)]


def write(words, path="own.csv", y=(0, 10, 20)):
    pd.DataFrame({"c": words * 20, "y": list(y) * 20}).to_csv(path, index=False)


def saved_column():
    return fitted_record(gk.load("model.json")).schema.columns[0]


def predicted(run):
    return np.array(run("predict model.json own.csv").out.split()[1:4], float)


@pytest.mark.parametrize(
    ("words", "kind", "levels"),
    [
        (["250.1", "250.10", "3"], "text", ["250.1", "250.10", "3"]),
        (["1E2", "10E1", "3"], "text", ["10E1", "1E2", "3"]),
        (LONG, "code", LONG),
        ([f"-{LONG[0]}.0", f"{int(LONG[1]):,}", ""], "code", [f"-{LONG[0]}", LONG[1]]),
        (["1.0", "2.50", "1E2"], "code", ["1", "2.5", "100"]),
    ],
)
def test_a_declared_category_keeps_its_labels_apart(run, words, kind, levels):
    write(words)
    printed = run(f"{FIT} --set categorical=c")
    assert (f"{words[0]!r} and {words[1]!r} are two levels" in printed.out) == (kind == "text")
    assert (saved_column().kind, list(saved_column().levels)) == (kind, levels)
    assert predicted(run) == pytest.approx([0, 10, 20], abs=0.01)


def test_long_codes_still_find_levels_that_were_floats(run):
    words = [str(k * 10**19 + 1) for k in (1, 2, 3)]
    write(words)
    X = pd.DataFrame({"c": list(map(float, words)) * 20})
    with pytest.warns(UserWarning, match="as floats"):
        model = gk.AdditiveRegressor(categorical=["c"]).fit(X, [0, 10, 20] * 20)
    gk.save(model, "model.json")
    assert predicted(run) == pytest.approx([0, 10, 20], abs=0.01)


def test_two_spellings_of_a_number_are_one_class(run):
    write(["a", "b", "c"], y=["1", "1.0", "0"])
    assert "Positive class: '1', in 40 of 60 rows" in run(FIT).out


def test_bare_numbers_after_percentages_are_fractions_or_refused(run):
    write(["5.0%", "6%", "7%"], y=["1%", "2%", "3%"])
    write(["0.05", "0.06", "0.07"], "bare.csv")
    write(["5", "6", "7"], "large.csv")
    write(["0", "0", "0"], "zero.csv")
    pd.read_csv("bare.csv").to_parquet("bare.parquet")
    assert "percentages in columns 'c'" in run(f"{FIT} --test bare.csv").err
    assert "'y', but this file has bare" in run("report model.json bare.csv").err
    for name in ("bare.csv", "bare.parquet"):
        assert "percentages in column 'c', but" in run(f"predict model.json {name}").err
    assert "such as 6, which would be 600%" in run("predict model.json large.csv", status=2).err
    for name in ("own.csv", "zero.csv"):
        assert "Warning" not in run(f"predict model.json {name}").err


@pytest.mark.parametrize(
    ("offsets", "zone"), [(["-07:00"] * 3, "-07:00"), (["-07:00", "-0600", "-07:00"], "UTC")]
)
def test_offsets_count_as_time_zones(run, offsets, zone):
    plain = [f"2024-{month:02}-01 10:00" for month in (1, 6, 12)]
    write(plain, "plain.csv")
    write([moment + offset for moment, offset in zip(plain, offsets, strict=True)])
    assert "2024-01-01 17:00:00 to 2024-12-01 17:00:00" in run(FIT).out
    assert saved_column().zone == zone
    assert run("predict model.json plain.csv") == run("predict model.json own.csv")
    run("fit plain.csv --target y")
    assert "had no time zone in training" in run("predict model.json own.csv").err


def test_two_spellings_of_a_class_get_one_warning(run):
    write(["a", "b", "c"], y=["yes", "Yes", "no"])
    assert run(FIT).err.count("holds both 'Yes' and 'yes'") == 1


@pytest.mark.parametrize("target", ["y", "1"])
def test_no_header_on_a_file_with_one(run, target):
    Path("own.csv").write_text("x,y\n1,2\n3,4\n5,6\n")
    assert "remove --no-header" in run(f"fit own.csv --no-header --target {target}", 2).err


def test_fit_prints_the_dispersion(run):
    write(["a", "a", "b"])
    printed = run(f"{FIT} --set family=poisson").out
    assert f"Dispersion: {gk.load('model.json').dispersion_:.4g}\n" in printed
    assert "Dispersion" not in run(FIT).out
