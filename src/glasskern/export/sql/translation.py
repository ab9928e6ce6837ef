"""SQL for other engines, translated by sqlglot from a query in DuckDB's SQL.

Arithmetic translates well. How a column is read does not, since engines differ in their casts,
collations and time zones. So each engine's own way is written here, and passes through untouched.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from glasskern.export.graph import Node, in_order
from glasskern.export.sql import entries
from glasskern.export.sql.dialects import VALUES_TABLE, Dialect, numbers_and_times
from glasskern.export.sql.entries import NATIVE, native
from glasskern.runtime.extras import import_extra
from glasskern.runtime.warning import warn

_DOUBLE = "CAST({0} AS DOUBLE)"
# NaN fails this both where it is unordered, and where it is larger than any number.
_NUMBER = f"CASE WHEN ABS({_DOUBLE}) <= 1e308 THEN {_DOUBLE} END"
_SHOWS_OFFSET = " OR ".join(f"CAST({{0}} AS TEXT) LIKE '%:%{sign}%'" for sign in "+-Z")

# Several engines cast a boolean to an integer, but not to a float.
_WITHOUT_DATES = Dialect(
    {"number": _NUMBER, "boolean": "CAST({0} AS INTEGER)"},
    digits="CAST(CAST({0} AS DECIMAL(38, 0)) AS TEXT)",
)
PORTABLE = replace(
    _WITHOUT_DATES,
    numbers={**_WITHOUT_DATES.numbers, **numbers_and_times(_NUMBER, "EPOCH({0})")},
    instant=f"CASE WHEN {_SHOWS_OFFSET} THEN EPOCH({{0}}) END",
    entry=entries.text_entry,
)

# It casts a boolean to no float. Its text of a float has every digit.
_BIGQUERY_NUMBER = (
    "CASE LOWER(CAST({0} AS TEXT)) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 WHEN 'nan' THEN NULL "
    "ELSE CAST(CAST({0} AS TEXT) AS DOUBLE) END"
)
_BIGQUERY = replace(
    _WITHOUT_DATES,
    numbers={
        "number": _BIGQUERY_NUMBER,
        "date": native("(UNIX_MICROS(TIMESTAMP(CAST({0} AS DATETIME), 'UTC')) / 1e6)"),
        "time": native("(TIME_DIFF({0}, TIME '00:00:00', MICROSECOND) / 1e6)"),
    },
    instant=f"CASE WHEN {_SHOWS_OFFSET} THEN "
    + native("UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6")
    + " END",
    text=native("COLLATE(CAST({0} AS STRING), '')"),
    entry=entries.bigquery_entry,
    barred='!"$()*,./;?@[\\]^`{}~',
)

_MYSQL_SECONDS = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {0}) / 1e6)"
_MYSQL_TIME = native(_MYSQL_SECONDS.format("TIMESTAMP('1970-01-01', {0})"))
# A TIMESTAMP is an instant, but shows as a DATETIME on the connection's clock. No function tells
# the two apart.
_MYSQL_INSTANT = (
    "CASE WHEN EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE DATA_TYPE = 'timestamp' "
    "AND COLUMN_NAME = {1} AND TABLE_NAME = {2} AND TABLE_SCHEMA = COALESCE({3}, DATABASE())) "
    "THEN CAST(UNIX_TIMESTAMP({0}) AS DOUBLE) END"
)
_MYSQL = replace(
    _WITHOUT_DATES,
    numbers={
        "number": _DOUBLE,
        "date": native(_MYSQL_SECONDS),
        "time": _MYSQL_TIME,
        "duration": _MYSQL_TIME,
    },
    instant=native(_MYSQL_INSTANT, 4),
    # As bytes, since even the collation utf8mb4_bin ignores trailing spaces.
    text=native("CAST(CONVERT({0} USING utf8mb4) AS BINARY)"),
    entry=entries.text_entry,
    fence=f" LIMIT {2**63 - 1}",
)

_ORACLE = replace(
    _WITHOUT_DATES, numbers={"number": native("NANVL(CAST({0} AS BINARY_DOUBLE), NULL)")}
)

# Through text, since UNIX_TIMESTAMP follows the session's zone, and TIMESTAMPDIFF its skipped hour.
_SPARK_SECONDS = "(UNIX_MICROS(CAST(CONCAT({0}, 'Z') AS TIMESTAMP_LTZ)) / 1e6)"
_SPARK = replace(
    _WITHOUT_DATES,
    numbers={
        "number": native("NANVL(CAST({0} AS DOUBLE), NULL)"),
        "date": native(_SPARK_SECONDS.format("CAST({0} AS TIMESTAMP_NTZ)")),
        "time": native(_SPARK_SECONDS.format("'1970-01-01 ', {0}")),
        "duration": native(_SPARK_SECONDS.format("TIMESTAMP_NTZ '1970-01-01 00:00:00' + {0}")),
    },
    instant=native(
        "CASE TYPEOF({0}) WHEN 'timestamp' THEN UNIX_MICROS(CAST({0} AS TIMESTAMP_LTZ)) / 1e6 END"
    ),
    entry=entries.spark_entry,
    levels=VALUES_TABLE,
)
_HIVE_SECONDS = (
    "(DATEDIFF({0}, '1970-01-01') * 864e2 + HOUR({0}) * 3600 + MINUTE({0}) * 60 + SECOND({0}))"
)
_HIVE = replace(
    _WITHOUT_DATES,
    numbers={"number": _NUMBER, "date": native(_HIVE_SECONDS)},
    entry=entries.text_entry,
)

_TRINO_SECONDS = (
    "(DATE_DIFF('millisecond', TIMESTAMP '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP)) / 1e3)"
)
_TRINO = replace(
    _WITHOUT_DATES,
    numbers={"number": _NUMBER, "date": native(_TRINO_SECONDS)},
    instant=native("CASE WHEN TYPEOF({0}) LIKE '%with time zone' THEN TO_UNIXTIME({0}) END"),
    entry=entries.trino_entry,
)

_TSQL_SECONDS = "(DATEDIFF_BIG(MICROSECOND, '1970-01-01', {0}) / 1e6)"
_TSQL_TEXT = "CAST({0} AS NVARCHAR(MAX))"
# Every collation ignores trailing spaces, so both sides of a comparison end in a full stop.
_TSQL_EXACT = "({0} COLLATE Latin1_General_100_BIN2 + N'.')"
# ISNULL has the type of the column, and so pads '' if that is a CHAR(n).
_TSQL_UNPADDED = (
    f"CASE WHEN {_TSQL_TEXT} NOT LIKE N'% ' THEN {_TSQL_TEXT} "
    f"WHEN DATALENGTH(ISNULL(NULLIF({{0}}, {{0}}), '')) = 0 THEN {_TSQL_TEXT} "
    f"ELSE RTRIM({_TSQL_TEXT}) END"
)
_TSQL = replace(
    _WITHOUT_DATES,
    numbers={
        "number": _DOUBLE,
        "date": native(_TSQL_SECONDS.format("CAST({0} AS DATETIME2)")),
        "time": native("(DATEDIFF_BIG(MICROSECOND, CAST('00:00' AS TIME), {0}) / 1e6)"),
    },
    instant=native(
        f"CASE SQL_VARIANT_PROPERTY({{0}}, 'BaseType') WHEN N'datetimeoffset' "
        f"THEN {_TSQL_SECONDS} END"
    ),
    text=native(_TSQL_EXACT.format(_TSQL_UNPADDED)),
    padded=native(_TSQL_EXACT.format(_TSQL_TEXT)),
    key="{0} || '.'",
    entry=entries.text_entry,
)

_READINGS = {
    "bigquery": _BIGQUERY,
    "clickhouse": replace(_WITHOUT_DATES, entry=entries.clickhouse_entry),
    "mysql": _MYSQL,
    "oracle": _ORACLE,
    "tsql": _TSQL,
    **dict.fromkeys(("spark", "databricks"), _SPARK),
    **dict.fromkeys(("hive", "spark2", "doris"), _HIVE),
    **dict.fromkeys(("trino", "presto", "athena", "dune"), _TRINO),
    **dict.fromkeys(("snowflake", "redshift", "materialize", "risingwave"), PORTABLE),
}
# In place of sqlglot's choices. SQL Server's VARCHAR holds only one code page. Oracle cannot
# compare a CLOB, and its DOUBLE PRECISION is a decimal, which ends at this size.
_ORACLE_LARGEST = 1e126
_TYPES = {
    "tsql": {"TEXT": "NVARCHAR(MAX)"},
    "oracle": {"TEXT": "VARCHAR2(4000)", "DOUBLE": "BINARY_DOUBLE"},
}

_KIB, _MIB = 2**10, 2**20
# The longest query that each engine takes by its manual, and any setting whose default that is.
_LIMITS = {
    "athena": (256 * _KIB, "bytes", None),
    "bigquery": (_MIB, "characters", None),
    "clickhouse": (256 * _KIB, "bytes", "max_query_size"),
    "databricks": (16 * _MIB, "bytes", None),
    "mysql": (64 * _MIB, "bytes", "max_allowed_packet"),
    "presto": (1_000_000, "characters", "query.max-length"),
    "redshift": (16 * _MIB, "bytes", None),
    "trino": (1_000_000, "characters", "query.max-length"),
    "tsql": (128 * _MIB, "characters", None),  # 65,536 packets of 4 KiB, in UTF-16.
}
# What makes a query long, by the axes of its tables, and how to have less of it.
_PARTS = (
    "knots. Fit with a smaller max_knots, or discretize the model.",
    "levels. Merge the rare ones, and refit.",
    "cells of pairs. Fit with fewer interactions, or a smaller max_knots.",
    "cells of triples. Fit with max_order=2, or name fewer triples in interactions.",
)


def translatable(dialect: str) -> Dialect:
    """How to write the query that is to be `translated`."""
    known = sorted(each.value for each in _sqlglot(dialect).Dialects if each.value)
    if dialect not in known:
        raise ValueError(f"dialect must be one of {', '.join(known)}; got {dialect!r}.")
    return _READINGS.get(dialect, _WITHOUT_DATES)


def translated(query: str, dialect: str, outputs: Iterable[Node]) -> str:
    """With a notice and a warning that it is untested. `outputs` tell why it is too long, if so."""
    sqlglot = _sqlglot(dialect)
    tree, exp = sqlglot.parse_one(query, "duckdb"), sqlglot.exp
    for call in list(tree.find_all(exp.Anonymous)):
        if call.name == NATIVE:
            template, *arguments = call.expressions
            call.replace(exp.var(template.name.format(*(each.sql(dialect) for each in arguments))))
    if types := _TYPES.get(dialect):
        for cast in tree.find_all(exp.Cast):
            if own := types.get(cast.to.this.name):
                cast.set("to", exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=own))
        for literal in list(tree.find_all(exp.Literal)):
            _give_type(literal, dialect, exp)
    notice = f"SQL for {dialect} is translated by sqlglot, and untested. Check it against predict."
    query = f"/* {notice} */\n{tree.sql(dialect, copy=False)}"
    if dialect in _LIMITS:
        _refuse_too_long(query, dialect, outputs)
    warn(notice)
    return query


def _refuse_too_long(query: str, dialect: str, outputs: Iterable[Node]) -> None:
    most, unit, setting = _LIMITS[dialect]
    if (length := len(query.encode() if unit == "bytes" else query)) <= most:
        return
    counts: Counter[int] = Counter()
    for node in in_order(outputs):
        if node.operation == "lookup":
            counts[node.detail.ndim] += node.detail.size
        elif node.operation == "curve":
            counts[0] += len(node.detail.knots)
    parts = "".join(f"\n- {n:,} {_PARTS[k]}" for k, n in counts.most_common())
    default = f", by the default of its {setting}" if setting else ""
    raise ValueError(
        f"This query has {length:,} {unit}, and the limit of {dialect} is {most:,}{default}. "
        f"Export the model to ONNX, or make it smaller. The query holds:{parts}"
    )


def _give_type(literal: Any, dialect: str, exp: Any) -> None:
    """Where a plain literal would lose what the type in `_TYPES` holds: N'Łódź', and 1e300d."""
    if dialect == "tsql" and literal.is_string:
        literal.replace(exp.National(this=literal.name))
    elif dialect == "oracle" and not literal.is_string:
        size = abs(float(literal.name))
        if size and not 1 / _ORACLE_LARGEST < size < _ORACLE_LARGEST:
            literal.replace(exp.var(f"{literal.name}d"))


def _sqlglot(dialect: str) -> Any:
    return import_extra("sqlglot", "sql", f"The SQL dialect {dialect!r}")
