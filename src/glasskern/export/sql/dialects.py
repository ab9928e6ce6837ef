"""What differs between SQL engines: how a column is read, and how a table of numbers is held."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind


@dataclass(frozen=True)
class Dialect:
    """In the templates, {0} is the column.

    `numbers` read it as a number, `text` as text that is compared exactly, and `digits` as the
    digits before any decimal point. `entry` picks from a list of numbers by a place from 0.
    `levels` names the rows {0} as the table {1}, with column1 and column2. `fence` ends a subquery,
    and keeps the planner from pasting its columns into every use. `name_bytes` is where the engine
    cuts a name off. An engine that `chains` gets its subqueries listed under WITH, not nested.
    """

    numbers: Mapping[Kind, str]
    text: str = "CAST({0} AS TEXT)"
    digits: str = "CAST({0} AS TEXT)"
    entry: Callable[[Floats, str], str] | None = None
    levels: str | None = None
    fence: str = ""
    greatest: str = "GREATEST"
    name_bytes: int | None = None
    chains: bool = False


def _sqlite_seconds(moment: str) -> str:
    return f"(STRFTIME('%s', {moment}) + (STRFTIME('%f', {moment}) - STRFTIME('%S', {moment})))"


def _with_times(number: str, seconds: str) -> dict[Kind, str]:
    return {"number": number, "date": seconds, "time": seconds, "duration": seconds}


def _spelled(numbers: Floats) -> list[str]:
    return [repr(each) for each in numbers.tolist()]


def _sqlite_entry(numbers: Floats, place: str) -> str:
    """SQLite has no arrays, but finds a part of a blob at once. In UTF-16, a digit is two bytes."""
    spelled = _spelled(numbers)
    width = max(map(len, spelled))
    blob = "CAST('" + "".join(each.ljust(width) for each in spelled) + "' AS BLOB)"
    size = f"{width} * LENGTH(CAST('0' AS BLOB))"
    return f"CAST(SUBSTR({blob}, {place} * {size} + 1, {size}) AS REAL)"


def _duckdb_entry(numbers: Floats, place: str) -> str:
    return f"CAST('[{','.join(_spelled(numbers))}]' AS DOUBLE[])[{place} + 1]"


def _postgres_entry(numbers: Floats, place: str) -> str:
    return f"(CAST('{{{','.join(_spelled(numbers))}}}' AS DOUBLE PRECISION[]))[{place} + 1]"


_SQLITE_NUMBER = "CAST(NULLIF({0}, '') AS REAL)"
# PostgreSQL casts a boolean to no kind of float, and its text of a float is what a driver reads.
_POSTGRES_NUMBER = (
    "NULLIF(CAST(CASE CAST({0} AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
    "ELSE CAST({0} AS TEXT) END AS DOUBLE PRECISION), 'NaN')"
)
# A driver returns a CHAR(n) with its padding, which a cast drops and CONCAT keeps.
_POSTGRES_TEXT = (
    "CASE RIGHT(CONCAT({0}) COLLATE \"C\", 1) WHEN ' ' THEN CONCAT({0}) "
    'ELSE CAST({0} AS TEXT) END COLLATE "C"'
)
_EPOCH = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
_DIGITS = "SPLIT_PART(CAST({0} AS TEXT), '.', 1)"
_LEVELS = "(VALUES {0}) AS {1} (column1, column2)"

TESTED = {
    "sqlite": Dialect(
        {
            "number": _SQLITE_NUMBER,
            "date": _sqlite_seconds("{0}"),
            "time": _sqlite_seconds("'1970-01-01 ' || {0}"),
            "duration": _SQLITE_NUMBER,
        },
        text="CAST({0} AS TEXT) COLLATE BINARY",
        digits="SUBSTR({0}, 1, INSTR({0} || '.', '.') - 1)",
        entry=_sqlite_entry,
        levels="(VALUES {0}) AS {1}",
        fence=" LIMIT -1 OFFSET 0",
        greatest="MAX",
        chains=True,  # Up to version 3.45, its parser holds only about a dozen nested ones.
    ),
    "duckdb": Dialect(
        _with_times("NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))", "EPOCH({0})"),
        text='CAST({0} AS TEXT) COLLATE "binary"',
        digits=_DIGITS,
        entry=_duckdb_entry,
        levels=_LEVELS,
    ),
    "postgres": Dialect(
        _with_times(_POSTGRES_NUMBER, _EPOCH),
        text=_POSTGRES_TEXT,
        digits=_DIGITS,
        entry=_postgres_entry,
        levels=_LEVELS,
        fence=" OFFSET 0",
        name_bytes=63,
    ),
}
# What sqlglot translates from, as DuckDB's SQL. Few other engines have a NaN to look for.
PORTABLE = Dialect(_with_times("CAST({0} AS DOUBLE)", "EPOCH({0})"))
