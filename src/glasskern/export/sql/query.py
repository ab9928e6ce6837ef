"""to_sql: which columns the query returns, and under which headings."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.export.graph import Node
from glasskern.export.lowering import Lowered, lower_model
from glasskern.export.sql.dialects import TESTED, Dialect
from glasskern.export.sql.expressions import quoted
from glasskern.export.sql.reasons import MOST_REASONS, ranked
from glasskern.export.sql.source import Source
from glasskern.export.sql.stages import Stages, TooWideError
from glasskern.export.sql.translation import translatable, translated
from glasskern.model.reading.effects import free_heading, term_heading
from glasskern.model.reading.reasons import Reasons, reason_headings
from glasskern.runtime.arguments import check_count, check_flag
from glasskern.tables.frames import as_list


def to_sql(
    model: Any,
    *,
    table: str,
    dialect: str,
    keep: Any = (),
    explain: bool = False,
    times: Any = None,
    reasons: int = 0,
    adverse: Any = None,
    interval: float | None = None,
    predictor: Any = "mean",
) -> str:
    """Return a SELECT that scores each row of a table.

    A density, or a model with a Gaussian kernel, cannot be exported and is refused.

    Its columns are those in `keep`, then `prediction`: the mean, the median, or the probability
    of `classes_[1]`. With more classes it is the likeliest; each one's `probability_CLASS` follows.
    Quantiles follow as `q0.05` and so on, and a standard deviation as `std`. A survival model's
    `prediction` is its cumulative hazard at `horizon_`. A regressor adds any `zero_probability` and
    varying `dispersion`, and a comment states the law of its outcome.

    Args:
        table: The table's name. Dots separate it from a schema's.
        dialect: "sqlite", "duckdb" or "postgres". For any other dialect of sqlglot's, the query is
            translated, and is untested. One that is longer than its engine takes is refused.
        keep: Columns of the table to copy.
        explain: Whether to add the columns of `model.explain`, for a model that is a sum of terms.
        times: For a survival model. Each adds the survival to that time, such as `survival_365`;
            or `survival_365_days`, if the durations were time spans.
        reasons: How many of `model.reasons` to add, as `reason_1`, `effect_1` and so on; up to 20.
        adverse: For a classifier's reasons, the class that counts against a row.
        interval: For AdditiveRegressor, the level of a prediction interval, which is added as
            `lower` and `upper`. Of the fit's uncertainty it holds only that of a forecast's trend.
            Only the Gaussian and Huber families have one in closed form. Any other gets a warning,
            and its law's parameters in their place; for a forecast, `trend_std` and `dispersion`.
        predictor: The sum of terms that `explain` lists, as for `model.explain`.
    """
    check_flag("explain", explain)
    lowered = lower_model(model, "to_sql", times, interval, predictor, explain)
    if predictor != "mean" and not explain:
        raise ValueError("predictor says what explain lists. Give explain=True, or leave it out.")
    check_count("reasons", reasons, least=0)
    record = fitted_record(model).as_prediction()
    has_sums = record and (lowered.reasons or record.causes)
    ranking = Reasons.of(record, adverse) if record and has_sums and reasons else None
    if (explain or reasons) and not lowered.reasons:
        raise ValueError(
            f"{'explain=True' if explain else 'reasons'} takes a sum of terms, such as "
            f"AdditiveRegressor, and {type(model).__name__} is not one. It can be exported without."
        )
    if reasons > MOST_REASONS:
        raise ValueError(f"SQL gives at most {MOST_REASONS} reasons; got {reasons}.")
    if adverse is not None and not reasons:
        raise ValueError("adverse is for reasons. Say how many, as in reasons=4, or leave it out.")
    if not (isinstance(table, str) and all(table.split("."))):
        raise ValueError(f"table must be the name of a table; got {table!r}.")
    dialect = str(dialect).lower().replace("postgresql", "postgres")
    engine = TESTED.get(dialect) or translatable(dialect)
    for column in lowered.columns:
        if not column.has_levels and column.kind not in engine.numbers:
            raise ValueError(
                f"to_sql cannot read column {column.name!r}, which holds {column.kind}s, in the "
                f"dialect {dialect!r}. Turn it into a number and refit, or use sqlite, duckdb or "
                "postgres."
            )
    query = write_query(lowered, table, engine, as_list(keep), explain, ranking, reasons)
    # The query still starts with its SELECT, which is how some clients tell that it returns rows.
    comment = "".join(f"\n  /* {sentence} */" for sentence in lowered.notes.values())
    query = f"SELECT{comment}{query.removeprefix('SELECT')}"
    return query if dialect in TESTED else translated(query, dialect, lowered.outputs.values())


def write_query(
    lowered: Lowered,
    table: str,
    dialect: Dialect,
    keep: Sequence[Any],
    explain: bool,
    ranking: Reasons | None = None,
    top: int = 0,
) -> str:
    kept = list(dict.fromkeys(map(str, keep)))
    _refuse_merged_names([*(str(column.name) for column in lowered.columns), *kept], dialect)
    taken = {name.casefold() for name in kept}
    outputs = [*lowered.outputs, *reason_headings(top)]
    for name in outputs:
        if name.casefold() in taken:
            raise ValueError(f"keep names {name!r}, which is the name of an output column.")
    terms = {}
    taken |= {name.casefold() for name in outputs}
    for name, node in _terms(lowered) if explain else ():
        heading = free_heading(name, lambda text: text.casefold() in taken)
        taken.add(heading.casefold())
        terms[heading] = node

    headings = [quoted(name, '"') for name in _fitted_names([*kept, *outputs, *terms], dialect)]
    pushes = ranking.pushes(lowered.rows) if ranking else []
    wanted = [*lowered.outputs.values(), *pushes, *terms.values()]
    of_pushes = slice(len(lowered.outputs), len(lowered.outputs) + len(pushes))

    def query(is_narrow: bool) -> str:
        stages = Stages(Source(table, dialect), lowered.columns, dialect, is_narrow)
        copies, written = list(map(stages.kept, kept)), stages.written(wanted)
        if ranking:
            written[of_pushes] = ranked(ranking, written[of_pushes], top, stages, dialect)
        return stages.query(dict(zip(headings, copies + written, strict=True)))

    try:
        return query(is_narrow=False)
    except TooWideError:
        return query(is_narrow=True)


def _terms(lowered: Lowered) -> list[tuple[str, Node]]:
    classes: Sequence[tuple[object, ...]] = [(label,) for label in lowered.labels] or [()]
    each = zip(classes, lowered.reasons, strict=True)
    return [(term_heading((*own, name)), node) for own, parts in each for name, node in parts]


def _cut(name: str, n_bytes: int | None) -> str:
    return name.encode()[:n_bytes].decode(errors="ignore")


def _fitted_names(names: Sequence[str], dialect: Dialect) -> list[str]:
    """Cut, and with _ for each barred character. One that is then taken ends in a number."""
    limit, allowed = dialect.name_bytes, str.maketrans(dict.fromkeys(dialect.barred, "_"))

    def fit(name: str, ending: str = "") -> str:
        return (_cut(name, limit and limit - len(ending)) + ending).translate(allowed)

    taken, fitted = {name for name in names if name == fit(name)}, []
    for name in names:
        heading, endings = fit(name), (f" ({number})" for number in count(2))
        while heading != name and heading in taken:
            heading = fit(name, next(endings))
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
