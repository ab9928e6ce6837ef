"""to_sql: which columns the query returns, and under which headings."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from glasskern.export.graph import Node
from glasskern.export.lowering import Lowered, lower_model
from glasskern.export.sql.dialects import PORTABLE, TESTED, Dialect
from glasskern.export.sql.expressions import quoted
from glasskern.export.sql.source import Source
from glasskern.export.sql.stages import Stages, TooWideError
from glasskern.export.sql.translation import translated
from glasskern.model.headings import free_heading, term_heading
from glasskern.runtime.arguments import check_flag
from glasskern.tables.frames import as_list


def to_sql(
    model: Any,
    *,
    table: str,
    dialect: str,
    keep: Any = (),
    explain: bool = False,
    times: Any = None,
) -> str:
    """A SELECT that scores each row of a table. Densities and Gaussian kernels have none.

    Its columns are those in `keep`, then `prediction`: the mean, the median, or the probability
    of `classes_[1]`. With more classes it is the likeliest; each one's `probability_CLASS` follows.
    Quantiles follow as `q0.05` and so on, and a standard deviation as `std`. A survival model's
    `prediction` is its cumulative hazard at `horizon_`.

    Args:
        table: The table's name. Dots separate it from a schema's.
        dialect: "sqlite", "duckdb" or "postgres". Any other of sqlglot's is translated, untested.
        keep: Columns of the table to copy.
        explain: Whether to add the columns of `model.explain`, for a model that is a sum of terms.
        times: For a survival model. Each adds the survival to that time, such as `survival_365`;
            or `survival_365_days`, if the durations were time spans.
    """
    lowered = lower_model(model, "to_sql", times)
    check_flag("explain", explain)
    if explain and not lowered.reasons:
        raise ValueError(
            f"explain=True takes a sum of terms, such as AdditiveRegressor, and "
            f"{type(model).__name__} is not one. It can be exported without."
        )
    if not (isinstance(table, str) and all(table.split("."))):
        raise ValueError(f"table must be the name of a table; got {table!r}.")
    dialect = str(dialect).lower().replace("postgresql", "postgres")
    query = write_query(lowered, table, TESTED.get(dialect, PORTABLE), as_list(keep), explain)
    return query if dialect in TESTED else translated(query, dialect, lowered.columns)


def write_query(
    lowered: Lowered, table: str, dialect: Dialect, keep: Sequence[Any], explain: bool
) -> str:
    kept = list(dict.fromkeys(map(str, keep)))
    _refuse_merged_names([*(str(column.name) for column in lowered.columns), *kept], dialect)
    taken = {name.casefold() for name in kept}
    for name in lowered.outputs:
        if name.casefold() in taken:
            raise ValueError(f"keep names {name!r}, which is the name of an output column.")
    wanted = dict(lowered.outputs)
    taken |= {name.casefold() for name in wanted}
    for name, node in _reasons(lowered) if explain else ():
        heading = free_heading(name, lambda text: text.casefold() in taken)
        taken.add(heading.casefold())
        wanted[heading] = node

    headings = [quoted(name, '"') for name in _fitted_names([*kept, *wanted], dialect)]

    def query(is_narrow: bool) -> str:
        stages = Stages(Source(table, dialect), lowered.columns, dialect, is_narrow)
        fragments = [*map(stages.kept, kept), *stages.written(list(wanted.values()))]
        return stages.query(dict(zip(headings, fragments, strict=True)))

    try:
        return query(is_narrow=False)
    except TooWideError:
        return query(is_narrow=True)


def _reasons(lowered: Lowered) -> list[tuple[str, Node]]:
    classes: Sequence[tuple[object, ...]] = [(label,) for label in lowered.labels] or [()]
    each = zip(classes, lowered.reasons, strict=True)
    return [(term_heading((*own, name)), node) for own, parts in each for name, node in parts]


def _cut(name: str, n_bytes: int | None) -> str:
    return name.encode()[:n_bytes].decode(errors="ignore")


def _fitted_names(names: Sequence[str], dialect: Dialect) -> list[str]:
    """Cut as the engine would. One that is then taken ends in a number instead."""
    if (limit := dialect.name_bytes) is None:
        return list(names)
    taken, fitted = {name for name in names if name == _cut(name, limit)}, []
    for name in names:
        heading, endings = _cut(name, limit), (f" ({number})" for number in count(2))
        while heading != name and heading in taken:
            ending = next(endings)
            heading = _cut(name, limit - len(ending)) + ending
        taken.add(heading)
        fitted.append(heading)
    return fitted


def _refuse_merged_names(names: Sequence[str], dialect: Dialect) -> None:
    """The engine would read one column for both, and say nothing."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(_cut(name, dialect.name_bytes), name)) != name:
            raise ValueError(
                f"Columns {first!r} and {name!r} agree in their first {dialect.name_bytes} bytes, "
                "and this engine reads no more of a name. Rename one, and refit."
            )
