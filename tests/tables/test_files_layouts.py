"""Files without a header, with spaces between columns, compressed, or in Windows-1252."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest

from glasskern.tables.files import packed

CENSUS = """\
39, State-gov, 77516, 0, 0, <=50K
50, Private, ?, 0, 13, >50K
38, ?, 215646, 14, 0, <=50K

"""
CLEAN = "city,x,n\nOslo,1.5,10\nRome,-20.25,NA\nOslo,3,7\n"


@pytest.mark.parametrize(
    "content",
    [
        CENSUS,
        "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,other\n",
        "Ann,34,52000\nBob,50,61000\nCy,51,48000\n",
        "Ann,1990,2015\nBob,1985,2011\nCy,1970,1999\n",
        "?,x,3\n1,y,4\n2,z,5\n",
        "2024-01-31,Oslo\n2024-02-01,Rome\n",
        "p,x,s\ne,x,y\np,b,s\ne,b,y\n",
        "unknown,a,1,2.5\n3,a,4,1.5\n5,b,2,0.5\n",
        "a,1,2,3\nb,3,1,2\na,2,2,2\n",
        '18.0   8   307.0\t"chevy malibu"\n15.0   8   350.0\t"buick"\n',
    ],
)
def test_a_first_row_of_data_is_never_taken_for_names(read, content):
    with pytest.raises(ValueError, match=r"Line 1 .* give --no-header"):
        read(content)
    table = read(content, header=False, na=("unknown",))
    assert len(table) == len(content.strip().splitlines())
    assert list(table) == [str(j) for j in range(table.shape[1])]


def test_rows_without_a_header_below_a_note(read):
    with pytest.raises(ValueError, match="--skip-rows 1 --no-header"):
        read("|A note\n" + CENSUS)
    with pytest.raises(ValueError, match="--no-header"):
        read("|A note\n" + CENSUS, skip_rows=1)
    with pytest.raises(ValueError, match=r"Line 1 has 1 cell.*--skip-rows"):
        read("|A note\n" + CENSUS, header=False)
    table = read("|A note\n" + CENSUS, header=False, skip_rows=1)
    assert table.iloc[0].tolist() == [39, "State-gov", 77516, 0, 0, "<=50K"]


def test_without_a_header_a_sparse_row_and_an_empty_column_stay(read):
    table = read("1,,,\n2,,3,4\n5,,6,7\n", header=False)
    assert table.count().to_dict() == {"0": 3, "1": 0, "2": 2, "3": 2}


@pytest.mark.parametrize(
    "content",
    [
        "country,2019,2020\nChad,1500,2500\nPeru,2100,1700\n",
        "country,2020,2010,1990\nChad,1.5,2.5,3\nPeru,2.1,1.7,4\n",
        "country,2020\nChad,16\nPeru,33\n",
        "who,1,2,3\nAnn,3,1,2\nBob,2,2,5\n",
        "id,7,3\n1,4,5\n2,8,1\n",
        "city,2024-01-01,2024-02-01\nOslo,1,2\nRome,3,4\n",
        "plate,0.5,1,10\n" + "".join(f"p{k},2{k}.5,3{k}.1,4{k}.2\n" for k in range(6)),
        "milk,bread\nmilk,\n,bread\nmilk,bread\n",
        "male,town\nmale,Oslo\nfemale,Rome\n",
        ",0,1\n0,5,6\n1,7,8\n",
        "0,1\n5,6\n7,8\n",
    ],
)
def test_names_that_are_numbers_or_levels_are_names(read, content):
    names = content.splitlines()[0].split(",")
    assert list(read(content)) == [name or "Unnamed: 0" for name in names]


def test_the_flag_settles_names_that_look_like_data(read):
    assert read("7,3\n4,5\n", header=True).to_dict("list") == {"7": [4], "3": [5]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", " "),
        "  city       x   n \n  Oslo     1.5  10\n  Rome  -20.25  NA  \n\n  Oslo       3   7\n",
        "Cities\n\n" + CLEAN.replace(",", "   "),
        '"city" "x" "n"\n"Oslo" 1.5 10\n"Rome" -20.25 NA\n"Oslo" 3 7\n',
    ],
)
def test_spaces_may_part_the_columns(read, content):
    pd.testing.assert_frame_equal(read(content), read(CLEAN))


def test_aligned_cells_may_hold_single_spaces(read):
    table = read("city      mean pay\nNew York  1.5\nRome      2\n")
    assert table.to_dict("list") == {"city": ["New York", "Rome"], "mean pay": [1.5, 2]}


def test_an_aligned_row_with_a_blank_is_refused(read):
    with pytest.raises(ValueError, match="Line 3 has 2 cells"):
        read("a  b  c\n1  2  3\n4     6\n7  8  9\n1  2  3\n")


@pytest.mark.parametrize(
    "content",
    [
        "full name\nAnn Lee\nBob Ray\n",
        "when\n2024-01-31 10:00\n2024-02-01 11:00\n",
        "date of birth\n31 Jan 2024\n13 Feb 2024\n",
        "term\n36 months\n60 months\n",
        "price\n1 234\n5 678\n",
    ],
)
def test_one_column_may_hold_spaces(read, content):
    assert list(read(content)) == content.splitlines()[:1]


@pytest.mark.parametrize(
    ("sep", "quote"), [(" ", '"'), (" ", ""), ("\t", '"'), ("\t", ""), (",", '"'), (";", "")]
)
@pytest.mark.parametrize("labels", [["1", "2", "5"], ["a", "b", "c"]])
def test_a_table_from_r_has_row_names(read, sep, quote, labels):
    rows = ["'Oslo',1.5,10", "'Rome',-20.25,NA", "'Oslo',3,7"]
    lines = ["'city','x','n'", *(f"'{a}',{row}" for a, row in zip(labels, rows, strict=True))]
    table = read("\n".join(lines).replace(",", sep).replace("'", quote))
    assert table.columns[0] == "row.names"
    pd.testing.assert_frame_equal(table.iloc[:, 1:], read(CLEAN))


def test_r_quotes_commas_spaces_and_quotes(read):
    table = read('"name" "x"\n"1" "Lee, Ann \\"Jo\\"" 1\n"2" "Ray, Bob" 2\n')
    assert table["name"].tolist() == ['Lee, Ann "Jo"', "Ray, Bob"]
    assert read('"x"\n"1" 0.5\n"2" 7\n')["x"].tolist() == [0.5, 7]


def test_a_separator_that_ends_each_row_makes_no_row_names(read):
    assert read("a\tb\n1\t2\t\n3\t4\t\n").to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def zipped(data, names=("a.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("pack", "name"),
    [(gzip.compress, "a.gz"), (bz2.compress, "a.bz2"), (lzma.compress, "a"), (zipped, "a.zip")],
)
def test_a_compressed_file_is_read_up_to_a_limit(read, monkeypatch, pack, name):
    data = pack(CLEAN.encode())
    monkeypatch.setattr(packed, "MOST_UNPACKED_BYTES", len(CLEAN))
    pd.testing.assert_frame_equal(read(data, name=name), read(CLEAN, name=name))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(data[:-9], name=name)
    with pytest.raises(ValueError, match=f"unpacks to more than {len(CLEAN)} bytes"):
        read(pack(CLEAN.encode() + b"\n"), name=name)


def test_a_zip_of_two_files_is_refused(read):
    with pytest.raises(ValueError, match=r"cannot be unpacked.*b\.csv"):
        read(zipped(CLEAN, ["a.csv", "b.csv"]), name="a.zip")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("word", ["été", "à côté", "ÅÄÖ", "½", "°C", "“x”", "µ", "±", "ß"])
@pytest.mark.parametrize("rows", [1, 300])
def test_a_short_text_keeps_its_letters(read, encoding, word, rows):
    table = read(("a,p\n" + f"{word},£10\n" * rows).encode(encoding))
    assert table.iloc[0].tolist() == [word, 10]
