"""What the command decided about a file and its columns, where a person might decide otherwise."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pandas.api.types import is_float_dtype, is_string_dtype

from glasskern.cli.messages import say
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.words import MOST_LISTED, counted, listed
from glasskern.tables.cells import as_labels, as_numbers
from glasskern.tables.files.delimited import ROW_NAMES
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.frames import as_list, quote_columns
from glasskern.tables.levels import are_mostly_distinct
from glasskern.tables.schema import Column, Schema

# In fewer rows, any measurement may well have no ties.
_LEAST_ROWS = 20
# Independent draws that should tie this often have none in under 1% of tables.
_TELLING_TIES = 5
_ID_NAME = re.compile(r"^id\b|\b(id|key|no|nr|num|number|index|row|customer|account)$")
_MEASURE_NAME = re.compile(
    r"\b(price|cost|amount|value|income|salary|revenue|sales|population|area|count|total|age"
    r"|year|date|time|timestamp|epoch|at)s?\b"
)


def say_decisions(lines: Sequence[str]) -> None:
    if lines:
        say()
    for line in lines:
        say(line)


def about_words(file: TableFile, typed: dict[str, Any]) -> Iterator[str]:
    """`typed` holds the columns as they were read, under the file's names and index."""
    if file.written is None:
        return
    if file.has_row_names:
        yield (
            "The header is one cell short, as R writes it, so the first column holds row names. "
            f"It is left out; predict copies it with --keep {ROW_NAMES}."
        )
    yield from about_layout(file)
    yield from _about_missing_values(file, typed)
    yield from about_scales(file, typed)
    texts = {name: values for name, values in typed.items() if is_string_dtype(values.dtype)}
    if asked := [name for name, values in texts.items() if (values == "?").any()]:
        yield f"'?' is a level of {quote_columns(asked)}. If it means missing, give --na '?'."
    if codes := [name for name in texts if name in file.written.mixed_codes]:
        yield f"Numbers mix with other codes in {quote_columns(codes)}, so all are read as text."
    for name, (one, other) in file.written.equal_labels.items():
        yield f"{one!r} and {other!r} are two levels of {name!r}. If not, write them alike."


def about_layout(file: TableFile) -> Iterator[str]:
    """Guesses that would garble the labels, or lose a row, if they were wrong."""
    if (encoding := file.guessed_encoding) and not encoding.startswith("utf-"):
        yield f"The file is not UTF-8. If letters look wrong as {encoding}, give --encoding."
    if line := file.doubtful_header_line:
        yield (
            f"Line {line} is read as the header, though it resembles the rows below it. If it is "
            "data, give --no-header. If it is the header, --header says so."
        )


def about_scales(file: TableFile, typed: dict[str, Any]) -> Iterator[str]:
    """Numbers that their writer may have meant to be 100 or 1,000 times as large."""
    if file.written is None:
        return
    numbers = [name for name, values in typed.items() if is_float_dtype(values.dtype)]
    if names := [name for name in numbers if file.has_percentages(name)]:
        yield f"Percentages in {quote_columns(names)} are divided by 100: 8.9% is 0.089."
    for name in numbers:
        if word := file.written.doubtful_fractions.get(name):
            whole = word.replace(",", "").replace(".", "")
            yield (
                f"{word!r} in column {name!r} is read with three decimals. If it means {whole}, "
                "write that column without the mark."
            )


def _about_missing_values(file: TableFile, typed: dict[str, Any]) -> Iterator[str]:
    places, merged = defaultdict(list), defaultdict(list)
    for name, values in typed.items():
        missing = file.cells[name].loc[values.index[values.isna()]].str.strip().value_counts()
        for word, rows in missing.drop("", errors="ignore").items():
            places[word].append(f"{name!r} ({counted(rows, 'row')})")
            if "" in missing.index and is_string_dtype(values.dtype):
                merged[word].append(name)
    for word, named in places.items():
        yield f"{word!r} is read as missing in {listed(named)}."
    for word, names in merged.items():
        yield (
            f"{word!r} is merged with the blanks in {quote_columns(names)}. If it is a label, "
            "spell it another way."
        )


def survey(schema: Schema, X: Any) -> Sums:
    """Counts of rows, for `about_columns`. Those of a table's parts add up."""
    counts = Sums(rows=len(X))
    for column in schema.columns:
        cells = X[column.name]
        counts["id", column.name] = len(X) if looks_like_an_id(column, cells) else 0
        if column.pooled:
            counts["pooled", column.name] = int((column.encode(cells) == len(column.levels)).sum())
    return counts


def about_columns(schema: Schema, counts: Sums, arguments: Mapping[str, Any]) -> Iterator[str]:
    naming = ("exposure", "offset", "groups", "series")
    roles = [name for each in naming for name in as_list(arguments.get(each))]
    rows = counts["rows"]
    ids = [n for n in schema.names if counts["id", n] > rows / 2 and n not in roles]
    pooled = [
        f"{counted(column.pooled, 'level')} of {column.name!r} "
        f"({_share(counts['pooled', column.name] / rows)} of the rows)"
        for column in schema.columns
        if column.pooled
    ]
    if pooled:
        yield f"Rare levels are pooled, and share one effect: {listed(pooled)}."
    for name in ids[:MOST_LISTED]:
        yield (
            f"{name!r} looks like an ID or a row number. If it is one, give "
            f"--drop {shlex.quote(str(name))}."
        )


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def looks_like_an_id(column: Column, cells: Any) -> bool:
    """Whether a column tells rows apart, rather than telling something about them."""
    if len(cells) < _LEAST_ROWS or column.kind not in ("number", "code", "text"):
        return False
    if column.has_levels:
        return are_mostly_distinct(len(as_labels(cells, column.kind)[1]), len(cells))
    values = as_numbers(cells, "number", column.name)
    # Above 2⁵³ distinct cells may be equal as floats.
    if not ((values >= 0) & (values == np.round(values))).all() or not cells.is_unique:
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(column.name)).lower().strip()
    if _ID_NAME.search(words):
        return True
    return not _MEASURE_NAME.search(words) and _are_serial(values)


def _are_serial(values: Floats) -> bool:
    """Whether distinct whole numbers seem handed out, not measured."""
    least, lower, upper, most = np.quantile(values, [0, 0.25, 0.75, 1])
    are_years, are_ages = least >= 1500 and most <= 2200, least > 1 and most <= 120
    if are_years or are_ages:
        return False
    are_crowded = len(values) ** 2 / 4 >= _TELLING_TIES * (upper - lower)
    digits = len(f"{least:.0f}")
    are_of_one_length = digits == len(f"{most:.0f}")
    are_long = digits >= 8 or (digits >= 6 and most - least < least / 10)
    return bool(are_crowded or (are_of_one_length and are_long))
