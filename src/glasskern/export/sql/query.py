"""to_sql: nested SELECTs that encode the columns, find the terms, and add them up."""

from collections.abc import Mapping
from typing import Any

from glasskern.export import pieces
from glasskern.export.sql import expressions
from glasskern.export.sql.dialects import PORTABLE, TESTED, Dialect
from glasskern.export.sql.expressions import number, quoted, total
from glasskern.functions.grids import Surface
from glasskern.functions.sums import Term
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.runtime.arguments import check_flag
from glasskern.runtime.extras import import_extra
from glasskern.runtime.warning import warn
from glasskern.tables.frames import as_list
from glasskern.tables.schema import Column

# PostgreSQL allows a SELECT 1,664 columns, and SQLite 2,000.
_MOST_COLUMNS = 1600


def to_sql(model: Any, *, table: str, dialect: str, keep: Any = (), explain: bool = False) -> str:
    """A SELECT that scores each row of a table with a model of additive form.

    Its columns are those in `keep`, then `prediction`: the mean, or the probability of
    `classes_[1]`. With more classes it is the likeliest; each one's `probability_CLASS` follows.

    Args:
        table: The table's name. Dots separate it from a schema's.
        dialect: "sqlite", "duckdb" or "postgres". Any other of sqlglot's is translated, untested.
        keep: Columns of the table to copy.
        explain: Whether to add the columns of `model.explain`.
    """
    record = pieces.exportable(model, "to_sql")
    check_flag("explain", explain)
    if not (isinstance(table, str) and all(table.split("."))):
        raise ValueError(f"table must be the name of a table; got {table!r}.")
    dialect = str(dialect).lower().replace("postgresql", "postgres")
    query = _query(record, table, TESTED.get(dialect, PORTABLE), as_list(keep), explain)
    return query if dialect in TESTED else _translated(query, dialect)


def _query(
    record: AdditiveRecord, table: str, dialect: Dialect, keep: list[Any], explain: bool
) -> str:
    kept = {f"k{i}": name for i, name in enumerate(keep)}
    columns = {f"x{j}": _encoded(column, dialect) for j, column in enumerate(record.schema.columns)}
    source = ".".join(quoted(part, '"') for part in table.split("."))
    query = _select({alias: _column(name) for alias, name in kept.items()} | columns, source)

    def wrap(carried: list[str], new: Mapping[str, str]) -> None:
        nonlocal query
        query = _select(
            {name: name for name in carried} | dict(new), f"(\n{query}{dialect.fence}\n)"
        )

    if located := _located(record):
        wrap([*kept, *columns], located)
    roles = [f"x{j}" for j in {record.offset, record.exposure} if j is not None]
    terms = [
        {f"t{k}_{i}": _term(term) for i, term in enumerate(score.function.terms)}
        for k, score in enumerate(record.scores)
    ]
    effects = {name: text for each in terms for name, text in each.items()}
    wrap([*kept, *sorted(roles)], effects)
    offset = [] if record.offset is None else [f"x{record.offset}"]
    scores = {
        f"s{k}": total([number(score.function.intercept), *offset, *terms[k]])
        for k, score in enumerate(record.scores)
    }
    wrap([*kept, *sorted(roles), *(effects if explain else ())], scores)

    outputs = {str(name): alias for alias, name in kept.items()}
    for name, text in _predictions(record, list(scores), dialect).items():
        if name.casefold() in map(str.casefold, outputs):
            raise ValueError(f"keep names {name!r}, which is the name of an output column.")
        outputs[name] = text
    for k, score in enumerate(record.scores if explain else ()):
        names = [reading.term_name(term, record.schema) for term in score.function.terms]
        headed = [
            (reading.INTERCEPT, number(score.function.intercept)),
            *((reading.OFFSET, x) for x in offset),
        ]
        for term, text in [*headed, *zip(names, terms[k], strict=True)]:
            name = f"{record.classes[k]}: {term}" if len(scores) > 1 else str(term)
            while name.casefold() in map(str.casefold, outputs):
                name += " (effect)"
            outputs[name] = text if text in terms[k] else _double(text)
    wrap([], {quoted(name, '"'): text for name, text in outputs.items()})
    return query


def _select(columns: Mapping[str, str], source: str) -> str:
    if len(columns) > _MOST_COLUMNS:
        raise ValueError(
            f"to_sql needs {len(columns):,} columns here; engines allow {_MOST_COLUMNS:,}."
        )
    lines = (text if name == text else f"{text} AS {name}" for name, text in columns.items())
    return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source} AS t"


def _column(name: object) -> str:
    """Qualified, or SQLite would take the name of an absent column for a string."""
    return "t." + quoted(name, '"')


def _encoded(column: Column, dialect: Dialect) -> str:
    """As `Column.encode` has it, with NULL for NaN."""
    cell = _column(column.name)
    if not column.has_levels:
        return dialect.numbers[column.kind].format(cell)
    if column.kind == "text":
        value = f"NULLIF(CAST({cell} AS TEXT), '')"
        keys = [quoted(level, "'") for level in column.levels]
    else:
        value = dialect.numbers["number"].format(cell)
        keys = [number(pieces.level_number(level)) for level in column.levels]
    listed = " ".join(f"WHEN {key} THEN {place}" for place, key in enumerate(keys))
    known = f"CASE {value} {listed} ELSE {len(keys)} END" if keys else "0"
    return f"CASE WHEN {value} IS NOT NULL THEN {known} END"


def _located(record: AdditiveRecord) -> dict[str, str]:
    """The slot and share of each column that is in a pair. All its pairs have one axis for it."""
    located: dict[str, str] = {}
    for term in record.scores[0].function.terms:
        if isinstance(term.function, Surface):
            for j, axis in zip(term.columns, term.function.axes, strict=True):
                slot, share = (
                    expressions.function(each, f"x{j}") for each in pieces.locators(axis)
                )
                located |= {f"slot{j}": f"CAST({slot} AS INTEGER)", f"share{j}": _double(share)}
    return located


def _term(term: Term) -> str:
    if not isinstance(term.function, Surface):
        return _double(expressions.function(term.function, f"x{term.columns[0]}"))
    first, second = term.columns
    cell = f"slot{first} * {term.function.axes[1].size} + slot{second}"
    return _double(
        expressions.bilinear(pieces.cells(term.function), cell, f"share{first}", f"share{second}")
    )


def _predictions(record: AdditiveRecord, scores: list[str], dialect: Dialect) -> dict[str, str]:
    if record.link == "softmax":
        top = f"{dialect.greatest}({', '.join(scores)})"
        odds = [_exp(f"{score} - {top}") for score in scores]
        labels = [quoted(c, "'") if isinstance(c, str) else repr(c + 0) for c in record.classes]
        choices = " ".join(
            f"WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True)
        )
        shares = {
            pieces.probability_name(c): f"{each} / ({total(odds)})"
            for c, each in zip(record.classes, odds, strict=True)
        }
        return {"prediction": f"CASE {top} {choices} END", **shares}
    mean = {"identity": "s0", "log": _exp("s0"), "logit": f"1 / (1 + {_exp('-s0')})"}[record.link]
    return {"prediction": mean if record.exposure is None else f"x{record.exposure} * {mean}"}


def _exp(x: str) -> str:
    """Within the range of a double: PostgreSQL fails on overflow and on underflow."""
    return f"EXP(CASE WHEN {x} > 700 THEN 700 WHEN {x} < -600 THEN -600 ELSE {x} END)"


def _double(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def _translated(query: str, dialect: str) -> str:
    sqlglot = import_extra("sqlglot", "sql", f"The SQL dialect {dialect!r}")
    known = sorted(each.value for each in sqlglot.Dialects if each.value)
    if dialect not in known:
        raise ValueError(f"dialect must be one of {', '.join(known)}; got {dialect!r}.")
    notice = f"SQL for {dialect} is translated by sqlglot, and untested. Check it against predict."
    warn(notice)
    return f"/* {notice} */\n" + sqlglot.transpile(query, "duckdb", dialect)[0]
