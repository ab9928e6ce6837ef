"""The arguments `categorical`, `special`, `shapes`, `groups` and `series`, as a schema."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glasskern.estimators.arguments.named_terms import asked_interactions, interacting_columns
from glasskern.gam.terms.base import MainEffect, Shape
from glasskern.gam.terms.kinds import main_effect
from glasskern.rows.given import GivenRows
from glasskern.rows.inference import infer_schema
from glasskern.rows.training import TrainingSet
from glasskern.tables.frames import Name, as_list, as_name
from glasskern.tables.pooling import LevelUse, RowMeaning
from glasskern.tables.schema import Column, Schema, position_of

_SHAPES = {
    "increasing": ("slope", 1),
    "decreasing": ("slope", -1),
    "convex": ("bend", 1),
    "concave": ("bend", -1),
    "linear": ("is_linear", True),
}


def requested_schema(table: GivenRows, meaning: RowMeaning, arguments: Mapping[str, Any]) -> Schema:
    """The table's schema under an estimator's arguments, of which it may lack some."""
    shapes, time = arguments.get("shapes"), arguments.get("time")
    interactions = asked_interactions(arguments["interactions"])
    if shapes is not None and not isinstance(shapes, Mapping):
        raise ValueError(
            f'shapes must map columns to shapes, as in {{"age": "increasing"}}; got {shapes!r}.'
        )
    shaped = {as_name(name) for name in shapes or ()}
    roles = "groups", "series", "strata"
    groups, series, strata = (_names(arguments.get(role), role, table) for role in roles)
    if arguments.get("series") is not None and time is None:
        raise ValueError("series tells apart series of dates, so it needs time, their column.")
    for role in ("time", "offset", "exposure"):
        if isinstance(name := arguments.get(role), str | int) and name in series:
            raise ValueError(f"Column {name!r} cannot be both the {role} and the series.")
    if both := [name for name in groups if name in shaped]:
        raise ValueError(
            f"shapes names column {both[0]!r}, which holds the groups. They take none."
        )
    costly = frozenset(shaped | interacting_columns(interactions))
    use = LevelUse(costly, frozenset(groups), frozenset(shaped), frozenset(series))
    dated = None if time is None or np.ndim(time) else as_name(time)
    categorical = [*as_list(arguments["categorical"]), *strata]
    schema = infer_schema(table, categorical, arguments["special"], meaning, use, dated)
    return Schema(tuple(_in_its_role(column, shaped, time) for column in schema.columns))


def _names(given: Any, argument: str, table: GivenRows) -> list[Name]:
    if getattr(given, "ndim", 0) > 1 or len(listed := as_list(given)) > len(table.names):
        raise ValueError(f"{argument} takes the name of a column of X, or a list; not its values.")
    names = [table.names[position_of(name, table.names, argument)] for name in listed]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{argument} names column {twice[0]!r} twice.")
    return names


def _in_its_role(column: Column, shaped: set[Name], time: Any) -> Column:
    """A boolean with a shape is read as 0 and 1, and the numbers of the time as years."""
    if column.kind == "boolean" and column.name in shaped:
        return Column(column.name, "number")
    is_time = time is not None and not np.ndim(time) and column.name == as_name(time)
    if is_time and column.kind == "number" and not column.special:
        return Column(column.name, "date", zone="", in_years=True)
    return column


def read_main_effects(schema: Schema, shapes: Any, without: Sequence[int] = ()) -> list[MainEffect]:
    """One for each column, but for those that play another role."""
    signs: dict[int, dict[str, Any]] = {}
    for name, given in (shapes or {}).items():
        j, words = schema.position(name, "shapes"), as_list(given)
        column = schema.columns[j]
        if j in without:
            raise ValueError(f"shapes names column {name!r}, which has no term.")
        if column.has_levels and not column.ordered:
            raise ValueError(
                f"shapes names column {name!r}, which is read as a category, which has no order. "
                "If its levels have one, store it as an ordered category, as pandas, Polars and "
                "a Parquet file can. A text file cannot."
            )
        signs[j] = dict(
            _SHAPES[word] for word in words if isinstance(word, str) and word in _SHAPES
        )
        if not words or len(signs[j]) < len(words) or {"bend", "is_linear"} <= signs[j].keys():
            raise ValueError(
                f"The shape of column {name!r} must be 'increasing' or 'decreasing'; 'linear', "
                f"'convex' or 'concave'; or one of each; got {given!r}."
            )
        if column.ordered and signs[j].keys() != {"slope"}:
            raise ValueError(
                f"Column {name!r} is an ordered category, whose levels have no distances. It can "
                f"be 'increasing' or 'decreasing', not convex, concave or linear; got {given!r}."
            )
    main_effects = [
        main_effect(j, column, Shape(**signs.get(j, {})))
        for j, column in enumerate(schema.columns)
        if j not in without
    ]
    if not main_effects:
        raise ValueError("The table has no columns to learn from, besides its offset or exposure.")
    return main_effects


def with_values(main_effects: Sequence[MainEffect], training: TrainingSet) -> list[MainEffect]:
    """With their columns' counted values, so that the solver need not count again."""
    return [
        replace(each, values=training.values.get(each.column, each.values)) for each in main_effects
    ]
