import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest

from glasskern.rows.given import given_rows
from glasskern.rows.inference import infer_schema
from glasskern.tables.pooling import LevelUse, RowMeaning
from glasskern.tables.schema import Column, Schema

CLEAN = """\
city,income,joined,member
Köln,1234.5,2024-01-31,true
São Paulo,-20.25,2024-02-01,false
Köln,,2023-12-05,true
"""
SEMICOLONS = CLEAN.replace(",", ";")


def schema_of(frame):
    given = given_rows(frame, None, None, "A test", needs_target=False)
    return infer_schema(given, None, None, RowMeaning(), LevelUse())


def dated(form):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: pd.Timestamp(day[0]).strftime(form), CLEAN)


def test_a_clean_file_is_typed(read):
    table = read(CLEAN)
    assert [c.kind for c in schema_of(table).columns] == ["text", "number", "date", "boolean"]
    assert table.iloc[1].tolist() == ["São Paulo", -20.25, pd.Timestamp("2024-02-01"), False]
    assert np.isnan(table["income"][2])


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u202f234"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-20", "-$20"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Members, 2024\n\n" + CLEAN,
    "padded title": "Members,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "None": CLEAN.replace(",,", ",None,"),
    "tabs": CLEAN.replace(",", "\t"),
    "no last line end": CLEAN.rstrip(),
    "quotes": CLEAN.replace("Köln", '"Köln"'),
    "capitals": CLEAN.replace("true", "TRUE"),
    "day first": dated("%d.%m.%Y"),
    "month first": dated("%m/%d/%Y %I:%M %p"),
    "month names": dated("%d %b %Y"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, way):
    pd.testing.assert_frame_equal(read(SAVED[way]), read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message", "flags", "first"),
    [
        (
            "a,b\n01/02/2024,x\n03/04/2024,y\n",
            "Line 2: '01/02/2024' in column 'a'.*--date-format %d/%m/%Y",
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp("2024-02-01"),
        ),
        (
            "a,b\n31/01/24,x\n",
            "Line 2.*--date-format",
            {"date_format": "%d/%m/%y"},
            pd.Timestamp("2024-01-31"),
        ),
        ('a,b\n1,"x\ny"\n\n-,y\n2,x\n', "Line 5: '-' in column 'a'.*--na", {"na": ("-",)}, 1),
        ("a;b\n1.234;x\n", "Line 2.*1.234 or 1234.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n"1,234",x\n', "Line 2.*--decimal", {"thousands": ","}, 1234),
        ("By,me\na,b,c\n1,2,3\n", "Line 2 has 3 cells.*--skip-rows", {"skip_rows": 1}, 1),
        ("a,b\n1,x\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, 1),
    ],
)
def test_a_doubt_names_its_place_and_the_flag_settles_it(read, content, message, flags, first):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **flags)["a"][0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells.*--sep or --skip-rows"),
        ("a,b\n1,2\n3,4,\n5,6\n", "Line 3 has 3 cells"),
        ("a,b\n1,x,2\n3,y,4\n", "Line 2 has 3 cells"),
        ('a,b\n1,"x\n2,y\n', "Line 2 cannot be split"),
        ("a,a\n1,2\n", "'a' more than once"),
        ("1,2.5\n3,4\n", "Line 1 should name the columns"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4 looks like a row of totals"),
        ("a,b\nx,1\ny,2\nИтого:,3\n", "Line 4 looks like a row of totals"),
        ("a,b\n12%,x\n15,y\n", "Line 3: '15' in column 'a' has no percent sign, but '12%'"),
        ("a,b\n(1.5),x\n2,y\n", r"Line 2: '\(1.5\)'"),
        ("a,b\n$1,x\n€2,y\n", "Line 3: '€2'"),
        ("a;b\n1,5;x\n2.5;y\n", "in column 'a' is not a number"),
        ("a,b\n2024-01-31,x\n2024-02-30,y\n", "Line 3: '2024-02-30'"),
        ("a,b\n", "no rows"),
        ("", "no table"),
        (b"PK\x03\x04", "not a whole workbook"),
        (b"\x1f\x8b", "compressed"),
        (b"PAR1 cut short", "not a whole Parquet file"),
    ],
)
def test_a_damaged_file_is_refused(read, content, message):
    with pytest.raises(ValueError, match=r"q\[1\].csv: .*" + message):
        read(content)


def test_a_late_fraction_and_a_leading_hash_are_read_as_written(read):
    table = read("a,b\n" + "x,1\n" * 50_000 + "#N/A,1.6\n")
    assert table["b"].iloc[-1] == 1.6
    assert table["a"].isna().sum() == 1


@pytest.mark.parametrize("way", ["plain", "quoted", "parquet"])
def test_too_many_columns_are_refused(read, way):
    wide = pd.DataFrame(np.zeros((1, 5001))).add_prefix("x")
    content = (
        wide.to_parquet()
        if way == "parquet"
        else wide.to_csv(index=False, quoting=int(way == "quoted"))
    )
    with pytest.raises(ValueError, match="5,001 columns, and the limit is 5,000"):
        read(content)


def test_a_late_word_settles_the_decimal_mark(read):
    assert (
        read("a;b\n" + "".join(f"1.{k};x\n" for k in range(100, 200)) + "0,5;x\n")["a"][0] == 1100
    )


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read("a,b\n1.234,x\n")["a"][0] == 1.234


def test_numbers_keep_every_digit(read):
    values = np.random.default_rng(0).lognormal(0, 20, 200)
    assert read("a\n" + "\n".join(map(str, values)))["a"].tolist() == values.tolist()


def test_codes_levels_times_and_durations(read):
    table = read("zip,garage,at,took\n01234,None,9:30,1 days 02:00:00\n99999,Big,1:05 PM,0:00:05\n")
    assert table.iloc[0].tolist() == ["01234", "None", dt.time(9, 30), pd.Timedelta(hours=26)]
    assert table["at"][1] == dt.time(13, 5)


def test_a_number_given_as_a_missing_value_matches_by_value(read):
    assert read("a\n-999.0\n2\n", na=("-999",))["a"].isna().tolist() == [True, False]


@pytest.mark.parametrize("word", ["not\u00a0known", " unknown", "ignore\u0301"])
def test_a_word_given_as_a_missing_value_is_one_at_predict_time_too(opened, word):
    file = opened(f"a,b\nred,1\n{word},2\nblue,3\n", na=(word,))
    assert file.infer(["a"])["a"].isna().tolist() == [False, True, False]
    assert file.column("a", Column("a", "text", ("blue", "red"))).isna().tolist() == [
        False,
        True,
        False,
    ]


def test_a_declared_category_may_mix_numbers_and_words(opened):
    file = opened("children,b\n0,x\n1,x\n2+,x\n")
    assert file.infer(["children"], ["children"])["children"].tolist() == ["0", "1", "2+"]


def test_the_schema_decides_how_a_file_is_read(opened):
    schema = Schema(
        (
            Column("zip", "text", ("01234", "1234")),
            Column("country", "text", (" US", "NA")),
            Column("income", "number"),
            Column("grade", "code", ("1", "2")),
        )
    )
    file = opened("extra,Grade,income,country,zip\n?,2.0,,NA,1234\n?,x,,US,01234\n")
    expected = [[1, 1, np.nan, 1], [0, 0, np.nan, 2]]
    np.testing.assert_array_equal(schema.encode(file.conform(schema)), expected)


def test_parquet_encodes_as_the_text_file_does(read, opened):
    table = read(CLEAN)
    schema = schema_of(table)
    file = opened(table.astype({"city": "category"}).set_axis([7, 3, 9]).to_parquet())
    assert schema_of(file.infer(list(file.cells))).names == schema.names
    np.testing.assert_array_equal(schema.encode(file.conform(schema)), schema.encode(table))
