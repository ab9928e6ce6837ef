"""What the cells of a file mean: percentages, marks of a gap, codes, far dates, Arrow's types."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glasskern.tables.schema import Column

FAR = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), dt.datetime(2400, 2, 29)]
FAR += [dt.datetime(2024, 1, 31)]


def column(*words):
    return "a;b\n" + "".join(f"{word};x\n" for word in words)


def parquet(values, **how):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"a": values}), buffer, **how)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["8.90%", "-0.7%", "100%", "", "0"], [0.089, -0.007, 1, np.nan, 0]),
        (["8,9 %", "1.200,5\u00a0%", "?"], [0.089, 12.005, np.nan]),
        (["1", "?", "?", "?"], [1, np.nan, np.nan, np.nan]),
        ([".5", ".", "2"], [0.5, np.nan, 2]),
        (["1,5", " ? "], [1.5, np.nan]),
    ],
)
def test_percentages_and_marks_of_a_missing_value(opened, words, expected):
    file = opened(column(*words))
    np.testing.assert_array_equal(file.infer(["a"])["a"], expected)
    np.testing.assert_array_equal(file.column("a", Column("a", "number")), expected)


@pytest.mark.parametrize("words", [["8.9%", "8.9"], ["0.089", "0.1", "8.9%"]])
def test_two_scales_are_refused_at_predict_time_too(opened, words):
    with pytest.raises(ValueError, match="column 'a' has no percent sign"):
        opened(column(*words)).column("a", Column("a", "number"))


@pytest.mark.parametrize("word", ["2024-01-31", "31.01.2024", "9:30"])
def test_a_mark_among_dates_is_a_missing_value(read, word):
    assert read(column(word, "?", "?"))["a"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    "words",
    [
        ["yes", "no", "?"],
        ["1", "2", "x", "?"],
        ["A/5 21171", "PC 17599", "STON/O2. 3101282", *map(str, range(113803, 113815))],
        ["12E3", "12D3", "14E1"],
        ["250.83", "V57", "E885", "V45", "428", "276", "401", "8"],
        ["10.0.0.1", "10.0.0.2", "192.168.1.1"],
    ],
)
def test_labels_stay_as_written(read, words):
    assert read(column(*words))["a"].tolist() == words


@pytest.mark.parametrize(
    "odd", [["1O5"], ["unknown", "n.a.", "refused"], ["<5", "<10", ">90"], ["5 kg", "6 kg", "7 kg"]]
)
def test_a_few_words_among_numbers_are_refused(read, odd):
    with pytest.raises(ValueError, match=f"Line 13: '{odd[0]}' in column 'a' is not a number"):
        read(column(*range(10), "?", *odd))


def test_declared_labels_keep_their_signs(opened):
    for words in (["5%", "10%"], ["1", "2", "?"]):
        assert opened(column(*words)).infer(["a"], ["a"])["a"].tolist() == words


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        ("{0.year:04}-{0:%m-%d}", {}),
        ("{0.year:04}-{0:%m-%d} 00:00:00.0000000", {}),
        ("{0:%d/%m}/{0.year:04} 0:00", {}),
        ("{0:%b %d}, {0.year:04}", {}),
        ("{0.year:04}{0:%m%d}", {"date_format": "%Y%m%d"}),
        ("{0:%d%m}{0.year:04}", {"date_format": "%d%m%Y"}),
    ],
)
def test_far_dates_in_text(read, form, flags):
    dates = read(column(*map(form.format, FAR)), **flags)["a"]
    assert dates.to_numpy().tolist() == FAR


def test_a_far_day_that_does_not_exist_is_refused(read):
    with pytest.raises(ValueError, match="'2300-02-29'"):
        read(column("2024-01-31", "2300-02-29"))


def test_far_dates_from_spark(read):
    data = parquet(pa.array([*FAR, None]), use_deprecated_int96_timestamps=True, store_schema=False)
    assert pa.array(read(data)["a"]).to_pylist() == [*FAR, None]


def test_moments_keep_their_zone(read):
    noon = pd.Timestamp("2024-07-01 12:00", tz="America/Denver")
    cells = read(parquet(pa.array([noon])))["a"]
    assert (str(cells.dt.tz), cells[0]) == ("America/Denver", noon)
    assert read(column(noon.isoformat()))["a"][0] == noon


def test_an_offset_holds_only_for_its_own_row(read):
    words = ["2024-01-01 10:00+02:00", "2024-01-02 10:00", "9999-01-01 10:00:00-01:00"]
    expected = [
        dt.datetime(2024, 1, 1, 8),
        dt.datetime(2024, 1, 2, 10),
        dt.datetime(9999, 1, 1, 11),
    ]
    cells, dates = read(column(*words))["a"], Column("a", "date")
    assert dates.encode(cells).tolist() == [
        each.replace(tzinfo=dt.UTC).timestamp() for each in expected
    ]
    np.testing.assert_array_equal(dates.encode(cells), dates.encode(pd.Series(words)))


def test_missing_values_in_parquet_stay_missing_values(read):
    levels = Column("a", "text", ("x", "y"))
    words = pa.array(["y", None, "x"])
    np.testing.assert_array_equal(
        levels.encode(read(parquet(words.dictionary_encode()))["a"]), [1, np.nan, 0]
    )
    large = [2**62 + 1, None, 2**62 + 2]
    assert pa.array(read(parquet(pa.array(large)))["a"]).to_pylist() == large


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="It cannot write views.")
def test_views_of_text_are_text(read):
    cells = read(parquet(pa.array(["y", None, "x"], pa.string_view())))["a"]
    np.testing.assert_array_equal(Column("a", "text", ("x", "y")).encode(cells), [1, np.nan, 0])
