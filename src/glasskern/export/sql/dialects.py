"""What differs between SQL engines: how a column is read, and how a table of numbers is held."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind


@dataclass(frozen=True)
class Dialect:
    """In the templates, {0} is the column.

    `numbers` read it as a number; a date, as the seconds since 1970 that its clock shows. `instant`
    reads a date that has a zone as seconds in UTC, and any other as NULL. It also gets the names of
    the column, the table and any schema, as literals.

    `text` reads it as text that is compared exactly, with a literal written as `key`. Where that
    drops the padding of a CHAR(n), `padded` keeps it. `digits` are those before any decimal point.

    `entry` picks from a list of numbers by a place from 0. `levels` names the rows {0} as the table
    {1}, with column1 and column2. `fence` ends a subquery, and keeps the planner from pasting its
    columns into every use. `name_bytes` is where the engine cuts a name off, and no name may hold a
    `barred` character. An engine that `chains` gets its subqueries listed under WITH, not nested.
    """

    numbers: Mapping[Kind, str]
    instant: str = "CAST(NULL AS DOUBLE)"
    text: str = "CAST({0} AS TEXT)"
    padded: str | None = None
    key: str = "{0}"
    digits: str = "CAST({0} AS TEXT)"
    entry: Callable[[Floats, str], str] | None = None
    levels: str | None = None
    fence: str = ""
    greatest: str = "GREATEST"
    name_bytes: int | None = None
    barred: str = ""
    chains: bool = False


def _sqlite_seconds(moment: str) -> str:
    return f"(STRFTIME('%s', {moment}) + (STRFTIME('%f', {moment}) - STRFTIME('%S', {moment})))"


def numbers_and_times(number: str, seconds: str) -> dict[Kind, str]:
    shown = seconds.format("CAST({0} AS TIMESTAMP)")
    return {"number": number, "date": shown, "time": seconds, "duration": seconds}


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
# SQLite's dates are text, which may end in an offset such as -05:00.
_SQLITE_SHOWN = "CASE WHEN {0} GLOB '*:*[+-]*' THEN SUBSTR({0}, 1, LENGTH({0}) - 6) ELSE {0} END"
_EPOCH = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
_DIGITS = "SPLIT_PART(CAST({0} AS TEXT), '.', 1)"
VALUES_TABLE = "(VALUES {0}) AS {1} (column1, column2)"

TESTED = {
    "sqlite": Dialect(
        {
            "number": _SQLITE_NUMBER,
            "date": _sqlite_seconds(_SQLITE_SHOWN),
            "time": _sqlite_seconds("'1970-01-01 ' || {0}"),
            "duration": _SQLITE_NUMBER,
        },
        instant=f"CASE WHEN {{0}} GLOB '*:*[Zz+-]*' THEN {_sqlite_seconds('{0}')} END",
        text="CAST({0} AS TEXT) COLLATE BINARY",
        digits="SUBSTR({0}, 1, INSTR({0} || '.', '.') - 1)",
        entry=_sqlite_entry,
        levels="(VALUES {0}) AS {1}",
        fence=" LIMIT -1 OFFSET 0",
        greatest="MAX",
        chains=True,  # Up to version 3.45, its parser holds only about a dozen nested ones.
    ),
    "duckdb": Dialect(
        numbers_and_times("NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))", "EPOCH({0})"),
        instant="CASE TYPEOF({0}) WHEN 'TIMESTAMP WITH TIME ZONE' THEN EPOCH({0}) END",
        text='CAST({0} AS TEXT) COLLATE "binary"',
        digits=_DIGITS,
        entry=_duckdb_entry,
        levels=VALUES_TABLE,
    ),
    "postgres": Dialect(
        numbers_and_times(_POSTGRES_NUMBER, _EPOCH),
        instant=f"CASE PG_TYPEOF({{0}}) WHEN CAST('timestamptz' AS REGTYPE) THEN {_EPOCH} END",
        text='CAST({0} AS TEXT) COLLATE "C"',
        padded='CONCAT({0}) COLLATE "C"',
        digits=_DIGITS,
        entry=_postgres_entry,
        levels=VALUES_TABLE,
        fence=" OFFSET 0",
        name_bytes=63,
    ),
}
