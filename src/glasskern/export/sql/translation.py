"""SQL for the engines that we do not test, translated by sqlglot."""

from collections.abc import Sequence
from typing import Any

from glasskern.runtime.extras import import_extra
from glasskern.runtime.warning import warn
from glasskern.tables.schema import Column

# A date as seconds since 1970, where sqlglot has no translation. {} is the column.
_DATE_SECONDS = {
    "bigquery": "(UNIX_MICROS(CAST({} AS TIMESTAMP)) / 1e6)",
    "mysql": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {}) / 1e6)",
    "tsql": "(DATEDIFF_BIG(MICROSECOND, '1970-01-01', {}) / 1e6)",
}


def translated(query: str, dialect: str, columns: Sequence[Column]) -> str:
    """`query` is in the portable dialect, and reads `columns`."""
    sqlglot = import_extra("sqlglot", "sql", f"The SQL dialect {dialect!r}")
    known = sorted(each.value for each in sqlglot.Dialects if each.value)
    if dialect not in known:
        raise ValueError(f"dialect must be one of {', '.join(known)}; got {dialect!r}.")
    tree = sqlglot.parse_one(query, "duckdb")
    kinds = {str(column.name): column.kind for column in columns}
    for seconds in list(tree.find_all(sqlglot.exp.TimeToUnix)):
        if seconds.sql(dialect).startswith("TIME_TO_UNIX("):  # sqlglot's own name; no engine's.
            seconds.replace(
                sqlglot.exp.var(_seconds(seconds.this, kinds[seconds.this.name], dialect))
            )
    notice = f"SQL for {dialect} is translated by sqlglot, and untested. Check it against predict."
    warn(notice)
    return f"/* {notice} */\n{tree.sql(dialect, copy=False)}"


def _seconds(cell: Any, kind: str, dialect: str) -> str:
    if kind != "date" or dialect not in _DATE_SECONDS:
        raise ValueError(
            f"to_sql cannot read column {cell.name!r}, which holds {kind}s, in the dialect "
            f"{dialect!r}. Turn it into a number and refit, or use sqlite, duckdb or postgres."
        )
    return _DATE_SECONDS[dialect].format(cell.sql(dialect))
