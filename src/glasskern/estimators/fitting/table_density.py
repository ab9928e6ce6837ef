"""What `PSDDensity` needs for whole tables: choosing that model, and its schema."""

from typing import Any

import numpy as np

from glasskern.functions.table.axis import ORDINARY
from glasskern.model.record import TableDensityRecord
from glasskern.psd.table.axes import are_discrete
from glasskern.rows.given import GivenRows
from glasskern.rows.inference import infer_schema, numbers_only_schema
from glasskern.rows.observations import without_copies
from glasskern.runtime.values import Floats
from glasskern.tables.frames import as_list, as_name
from glasskern.tables.levels import are_mostly_distinct
from glasskern.tables.pooling import FEW_LEVELS, LevelUse, RowMeaning
from glasskern.tables.schema import Schema

# Every component has a share for each level.
_MOST_LEVELS = 1000
# A standard deviation of so many times a normal's, for the same quartiles, smears the bulk.
_SKEWED = 3
# The distance between a standard normal's quartiles.
_NORMAL_QUARTILES = 1.349


def plain_numbers(given: GivenRows) -> tuple[Schema, Floats] | None:
    """The schema and the rows, if all are numbers, booleans or dates, with no missing value."""
    frame = given.batches.whole.X
    try:
        schema = numbers_only_schema(frame, "PSDDensity")
    except ValueError:
        return None
    X = schema.encode(frame)
    return None if np.isnan(X).any() else (schema, X)


def holds_discrete_values(schema: Schema, X: Floats) -> bool:
    """Whether any column of plain numbers does. Dates do, since they may follow a calendar."""
    if any(column.kind == "date" for column in schema.columns):
        return True
    return any(map(are_discrete, without_copies(X, np.ones(len(X)))[0].T))


def is_skewed(X: Floats) -> bool:
    """Whether Gaussians in the columns' own units would be too wide for the bulk of one."""
    if (X[0] == X).all(axis=0).any():  # Only they give a constant column a density.
        return False
    low, high = np.quantile(X, [0.25, 0.75], axis=0)
    varies = high > low
    with np.errstate(over="ignore", invalid="ignore"):  # An overflow is skewed too.
        spreads = np.std(X[:, varies] / (high - low)[varies], axis=0)
    return not (spreads <= _SKEWED / _NORMAL_QUARTILES).all()


def table_schema(given: GivenRows, categorical: Any, frequency_weights: bool) -> Schema:
    """No level is pooled, since a sample must be able to name it."""
    use = LevelUse(shaped=frozenset(given.names))
    schema = infer_schema(given, categorical, None, RowMeaning(frequency_weights), use)
    declared = {as_name(name) for name in as_list(categorical)}
    n_rows = given.batches.whole.weights.sum() if frequency_weights else given.n_rows
    for column in schema.columns:
        count = len(column.levels) + column.pooled
        if count > _MOST_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {count:,} labels, and a density takes at most "
                f"{_MOST_LEVELS:,}. Group them, or drop the column if it is an ID."
            )
        is_guessed = column.name not in declared
        if is_guessed and count > FEW_LEVELS and are_mostly_distinct(count, n_rows):
            raise ValueError(
                f"Column {column.name!r} looks like an ID: it has {count:,} labels in "
                f"{n_rows:,.0f} rows, which samples would repeat. Drop it, or list it as "
                "categorical."
            )
    return schema


def usual_logs(record: TableDensityRecord, drawn: Floats, logs: Floats, X: Floats) -> Floats:
    """For each cell of X, the mean of the `logs` of `drawn` cells that are like it.

    An ordinary number's log density depends on its unit and its rounding, and that of another
    state does not. So those have no allowance, and do not count towards that of the numbers.
    """
    usual = np.tile(logs.mean(axis=0), (len(X), 1))
    for j, axis in enumerate(record.density.axes):
        if axis.ordinary:
            of_drawn, of_given = (
                axis.cells(rows[:, j]).states == axis.size + ORDINARY for rows in (drawn, X)
            )
            usual[:, j] = of_given * (logs[of_drawn, j].mean() if of_drawn.any() else 0.0)
    return usual
