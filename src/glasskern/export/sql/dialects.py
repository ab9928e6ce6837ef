"""How each SQL engine reads a column as a number. In the templates, {} is the column."""

from collections.abc import Mapping
from dataclasses import dataclass

from glasskern.tables.cells import Kind


@dataclass(frozen=True)
class Dialect:
    """`fence` ends a subquery, and keeps the planner from pasting its columns into every use."""

    numbers: Mapping[Kind, str]
    fence: str = ""
    greatest: str = "GREATEST"


def _sqlite_seconds(moment: str) -> str:
    return f"(STRFTIME('%s', {moment}) + (STRFTIME('%f', {moment}) - STRFTIME('%S', {moment})))"


def _with_times(number: str, seconds: str) -> dict[Kind, str]:
    return {"number": number, "date": seconds, "time": seconds, "duration": seconds}


_SQLITE_NUMBER = "CAST(NULLIF({0}, '') AS REAL)"
# PostgreSQL casts a boolean to no kind of float, and its text of a double is exact.
_POSTGRES_NUMBER = (
    "NULLIF(CAST(CASE CAST({0} AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
    "ELSE CAST({0} AS TEXT) END AS DOUBLE PRECISION), 'NaN')"
)
_EPOCH = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"

TESTED = {
    "sqlite": Dialect(
        {
            "number": _SQLITE_NUMBER,
            "date": _sqlite_seconds("{0}"),
            "time": _sqlite_seconds("'1970-01-01 ' || {0}"),
            "duration": _SQLITE_NUMBER,
        },
        " LIMIT -1 OFFSET 0",
        "MAX",
    ),
    "duckdb": Dialect(
        _with_times("NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))", "EPOCH({0})")
    ),
    "postgres": Dialect(_with_times(_POSTGRES_NUMBER, _EPOCH), " OFFSET 0"),
}
# What sqlglot translates from, as DuckDB's SQL. Few other engines have a NaN to look for.
PORTABLE = Dialect(_with_times("CAST({0} AS DOUBLE)", "EPOCH({0})"))
