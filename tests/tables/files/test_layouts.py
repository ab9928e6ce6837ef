"""Files without a header, with spaces between columns, compressed, or in a code page."""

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
        "p,x,s\ne,x,y\np,b,s\ne,b,y\n",
        "unknown,a,1,2.5\n3,a,4,1.5\n5,b,2,0.5\n",
        "a,1,2,3\nb,3,1,2\na,2,2,2\n",
    ],
)
def test_a_first_row_of_data_is_refused_where_its_words_recur(read, content):
    with pytest.raises(ValueError, match=r"Line 1 .* give --no-header"):
        read(content)
    table = read(content, header=False, na=("unknown",))
    assert len(table) == len(content.strip().splitlines())
    assert list(table) == [str(j) for j in range(table.shape[1])]


@pytest.mark.parametrize(
    "content",
    [
        "group,1,0\na,10,20\nb,12,25\n",
        "city,country,18\nOslo,NO,5\nRome,IT,7\n",
        "gene,6,24\nA,5.5,30.1\nB,7.2,12.5\nC,3.1,9\nD,8,2\nE,1,1\n",
        "shop,2021,2022\nA,1900,2050\nB,1950,2010\nC,2020,1990\n",
        "Ann,34,52000\nBob,50,61000\nCy,51,48000\n",
        "Ann,1990,2015\nBob,1985,2011\nCy,1970,1999\n",
        "?,x,3\n1,y,4\n2,z,5\n",
        "2024-01-31,Oslo\n2024-02-01,Rome\n",
        "country,2019,2020\nChad,1500,2500\nPeru,2100,1700\n",
    ],
)
def test_a_first_row_that_may_be_either_is_a_header_in_doubt(opened, content):
    file = opened(content)
    assert (file.doubtful_header_line, len(file.cells)) == (1, content.count("\n") - 1)
    for header in (True, False):
        assert opened(content, header=header).doubtful_header_line is None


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
        "id,7,3\n1,4,5\n2,8,1\n",
        "city,2024-01-01,2024-02-01\nOslo,1,2\nRome,3,4\n",
        "milk,bread\nmilk,\n,bread\nmilk,bread\n",
        "male,town\nmale,Oslo\nfemale,Rome\n",
        ",0,1\n0,5,6\n1,7,8\n",
        "0,1\n5,6\n7,8\n",
    ],
)
def test_names_that_are_numbers_or_levels_are_names(read, opened, content):
    names = content.splitlines()[0].split(",")
    assert list(read(content)) == [name or "Unnamed: 0" for name in names]
    assert opened(content).doubtful_header_line is None


def test_the_flag_settles_names_that_look_like_data(read):
    assert read("7,3\n4,5\n", header=True).to_dict("list") == {"7": [4], "3": [5]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", " "),
        "  city       x   n \n  Oslo     1.5  10\n  Rome  -20.25  NA  \n\n  Oslo       3   7\n",
        "city      x   n\nOslo    1.5  10\nRome -20.25  NA\nOslo      3   7\n",
        "city x n\nOslo  1.5  10\nRome  -20.25  NA\nOslo  3  7\n",
        "Cities\n\n" + CLEAN.replace(",", "   "),
        '"city" "x" "n"\n"Oslo" 1.5 10\n"Rome" -20.25 NA\n"Oslo" 3 7\n',
    ],
)
def test_spaces_part_the_columns_if_the_flag_says_so(read, content):
    pd.testing.assert_frame_equal(read(content, sep=" "), read(CLEAN))


@pytest.mark.parametrize("content", [CLEAN.replace(",", " "), CLEAN.replace(",", "    ")])
def test_without_that_flag_the_message_names_it(opened, content):
    with pytest.raises(ValueError, match="give --sep ' '"):
        opened(content).find("x", "--target")


def test_quoted_cells_between_spaces_ask_for_that_flag_too(read):
    with pytest.raises(ValueError, match=r"Line 1 cannot be split.*--sep"):
        read('"city" "x"\n"Oslo" 1.5\n')


@pytest.mark.parametrize(("row", "cells"), [("Bern         2", 2), ("New York  US  2", 4)])
def test_an_aligned_row_with_a_blank_or_a_space_in_a_cell_is_refused(read, row, cells):
    lines = ["city  state  pay", "Oslo  NO     1", row, "Rome  IT     3", "Nice  FR     4"]
    with pytest.raises(ValueError, match=f"Line 3 has {cells} cells"):
        read("\n".join(lines), sep=" ")


def test_a_table_as_r_prints_it(read):
    table = read("  Length Width\n1    5.1   3.5\n2    4.9   3.0\n", sep=" ")
    assert table.to_dict("list") == {"row.names": [1, 2], "Length": [5.1, 4.9], "Width": [3.5, 3]}


def test_quotes_keep_wide_spaces_in_an_aligned_cell(read):
    assert read('x  name\n1  "a  b"\n2  "c \\"d\\""\n', sep=" ")["name"].tolist() == [
        "a  b",
        'c "d"',
    ]


@pytest.mark.parametrize(("title", "x"), [("", "1"), ("Sizes\n", "1"), ("", "")])
def test_regular_tabs_are_the_only_separator(read, title, x):
    row = f"size 10  20\t{x}\n"
    table = read(f"{title}note\tx\n{row * 3}size 1  4\t2\n")
    assert table["note"].tolist() == ["size 10  20"] * 3 + ["size 1  4"]


def test_a_tab_after_aligned_numbers_is_one_more_space(read):
    table = read('18.0   8\t"chevy malibu"\n15.0   6\t"buick"\n', header=False, sep=" ")
    assert table.iloc[0].tolist() == [18, 8, "chevy malibu"]


@pytest.mark.parametrize("sep", [",", ";", "\t"])
@pytest.mark.parametrize("title", ['"Staff list"', "Staff"])
def test_a_title_above_two_columns_is_no_header_from_r(read, sep, title):
    table = read(f'{title}\n"name","dept"\n"Ann","a"\n"Bob","b"\n"Cy","a"\n'.replace(",", sep))
    assert table.to_dict("list") == {"name": ["Ann", "Bob", "Cy"], "dept": ["a", "b", "a"]}


@pytest.mark.parametrize("content", ["full name\nAnn Lee\nBob Ray\n", "net price\n1 234\n5 678\n"])
def test_one_column_may_hold_spaces(read, content):
    assert list(read(content)) == content.splitlines()[:1]


@pytest.mark.parametrize(
    ("sep", "quote"), [(" ", '"'), (" ", ""), ("\t", '"'), ("\t", ""), (",", '"'), (";", "")]
)
@pytest.mark.parametrize("labels", [["1", "2", "5"], ["a", "b", "c"]])
def test_a_table_from_r_has_row_names(read, sep, quote, labels):
    rows = ["'Oslo',1.5,10", "'Rome',-20.25,NA", "'Oslo',3,7"]
    lines = ["'city','x','n'", *(f"'{a}',{row}" for a, row in zip(labels, rows, strict=True))]
    flags = {"sep": sep} if sep == " " else {}
    table = read("\n".join(lines).replace(",", sep).replace("'", quote), **flags)
    assert table.columns[0] == "row.names"
    pd.testing.assert_frame_equal(table.iloc[:, 1:], read(CLEAN))


def test_r_quotes_commas_spaces_and_quotes(read):
    table = read('"name" "x"\n"1" "Lee, Ann \\"Jo\\"" 1\n"2" "Ray, Bob" 2\n', sep=" ")
    assert table["name"].tolist() == ['Lee, Ann "Jo"', "Ray, Bob"]
    assert read('"x"\n"1" 0.5\n"2" 7\n', sep=" ")["x"].tolist() == [0.5, 7]


def test_a_separator_that_ends_each_row_makes_no_row_names(read):
    assert read("a\tb\n1\t2\t\n3\t4\t\n").to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize(
    ("pack", "name"),
    [(gzip.compress, "a.csv.gz"), (bz2.compress, "a.bz2"), (lzma.compress, "A.XZ")],
)
def test_a_compressed_file_is_read_up_to_a_limit(read, monkeypatch, pack, name):
    data = pack(CLEAN.encode())
    monkeypatch.setattr(packed, "MOST_UNPACKED_BYTES", len(CLEAN))
    pd.testing.assert_frame_equal(read(data, name=name), read(CLEAN))
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(data[:-9], name=name)
    with pytest.raises(ValueError, match=f"unpacks to more than {len(CLEAN)} bytes"):
        read(pack(CLEAN.encode() + b"\n"), name=name)


def test_a_plain_file_with_the_name_of_a_compressed_one_is_refused(read):
    with pytest.raises(ValueError, match=r"take \.gz off its name"):
        read(CLEAN, name="a.csv.gz")


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def with_byte(archive, place, value):
    """With one byte of the first entry in the archive's directory changed."""
    changed = bytearray(archive)
    changed[archive.index(b"PK\x01\x02") + place] = value
    return bytes(changed)


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "xlsx", "parquet"])
def test_the_one_table_in_a_zip_file_is_read(opened, ending):
    table, content = pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]}), io.BytesIO()
    if ending == "xlsx":
        table.to_excel(content, index=False)
    elif ending == "parquet":
        table.to_parquet(content)
    else:
        table.to_csv(content, index=False, compression="gzip" if "gz" in ending else None)
    name = f"sales/2024.{ending}"
    others = ["sales/", f"__MACOSX/sales/._2024.{ending}", "sales/.DS_Store", "README.txt", "a.pdf"]
    file = opened(zipped(dict.fromkeys(others, "") | {name: content.getvalue()}), name="a.zip")
    assert file.infer(["a", "b"]).to_dict("list") == table.to_dict("list")
    assert file.layout.startswith(repr(name))


def test_a_zip_file_is_read_up_to_the_limit(read, monkeypatch):
    monkeypatch.setattr(packed, "MOST_UNPACKED_BYTES", len(CLEAN))
    pd.testing.assert_frame_equal(read(zipped({"a": CLEAN})), read(CLEAN))
    with pytest.raises(ValueError, match="unpacks to more than"):
        read(zipped({"a": CLEAN + "\n"}))


ONE_TABLE = zipped({"a.csv": CLEAN})
FAULTY_ZIPS = {
    "several files: 'train.csv'.*'test.txt'": zipped({"train.csv": CLEAN, "test.txt": CLEAN}),
    "without a table": zipped({}),
    "has a password": with_byte(ONE_TABLE, 8, 1),
    "cannot be unpacked here": with_byte(ONE_TABLE, 10, 9),
    "Bad CRC": with_byte(ONE_TABLE, 24, len(CLEAN) - 4),
    "not a whole workbook or zip file": ONE_TABLE[:-30],
    "is an archive": zipped({"a.zip": ONE_TABLE}),
}


@pytest.mark.parametrize("message", FAULTY_ZIPS)
def test_a_faulty_zip_file_is_refused(read, message):
    with pytest.raises(ValueError, match=message):
        read(FAULTY_ZIPS[message], name="a.zip")


@pytest.mark.parametrize("word", ["été", "à côté", "ÅÄÖ", "½", "°C", "“x”", "µ", "±", "ß"])
@pytest.mark.parametrize(("encoding", "rows"), [("cp1252", 1), ("cp1252", 300), ("utf-8", 1)])
def test_a_short_text_keeps_its_letters(read, encoding, word, rows):
    table = read(("a,p\n" + f"{word},£10\n" * rows).encode(encoding))
    assert table.iloc[0].tolist() == [word, 10]


@pytest.mark.parametrize(
    ("encoding", "told", "words"),
    [
        ("cp1251", "cp1251", "город Москва Казань Пермь"),
        ("gbk", "gb18030", "城市 北京 上海 广州"),
        ("gb18030", "gb18030", "城市 北京 上海 𠮷野家"),
        ("cp932", "cp932", "都市 東京 ①名古屋 髙松"),
        ("cp949", "cp949", "도시 서울 부산 대구"),
        ("cp1253", "cp1253", "πόλη Αθήνα Πάτρα Λάρισα"),
        ("cp874", "cp874", "เมือง กรุงเทพ เชียงใหม่ ภูเก็ต"),
        ("utf-16", "utf-16-le", "city Köln 東京 Пермь"),
    ],
)
def test_the_encoding_is_found_and_named(opened, encoding, told, words):
    name, *towns = words.split()
    towns = ["Oslo"] * 2000 + towns * 50
    lines = [f"{name};n", *(f"{town};{k}" for k, town in enumerate(towns))]
    file = opened("\r\n".join(lines).encode(encoding))
    assert file.infer([name])[name].tolist() == towns
    assert file.layout.startswith(told)


def test_a_long_column_of_pounds_is_no_other_script(read):
    table = read("".join(["price\n", *(f"£{k}\n" for k in range(3000))]).encode("cp1252"))
    assert table["price"].tolist() == list(range(3000))


def test_bytes_that_do_not_fit_the_encoding_are_refused(read):
    with pytest.raises(ValueError, match=r"not text in one encoding.*--encoding"):
        read("a\nKöln\n".encode("utf-8-sig") + "Köln\n".encode("cp1252"))


@pytest.mark.parametrize("flags", [{}, {"header": True}])
@pytest.mark.parametrize(
    "part",
    ["x,y\n1,2\n3,4\n", "town,paid\nOslo,yes\nBonn,no\n", '\ufeff"x","y"\n1,a\n3,b\n', "x\n1\n2\n"],
)
def test_a_repeated_header_is_refused(read, part, flags):
    with pytest.raises(ValueError, match="Line 4 repeats the header"):
        read(part + part, **flags)


@pytest.mark.parametrize("content", ["0,1\n0,1\n2,3\n", "tea,milk\ntea,milk\ntea,\n"])
def test_a_true_row_may_equal_the_header(read, content):
    assert len(read(content, header=True)) == 2
