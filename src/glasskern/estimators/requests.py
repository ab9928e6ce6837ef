"""The table arguments, from the user's column names to what the solver takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from glasskern.additive.selection.pairs import Interactions
from glasskern.additive.terms.columns import Input
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_count
from glasskern.tables.frames import as_list, as_name
from glasskern.tables.inference import TableInParts, schema_of_parts
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.schema import Column, Schema

_SHAPES = {
    "increasing": ("slope", 1),
    "decreasing": ("slope", -1),
    "convex": ("bend", 1),
    "concave": ("bend", -1),
}
_MOST_PAIRS = 300


def shaped_schema(
    table: TableInParts, categorical: Any, special: Any, shapes: Any, meaning: RowMeaning
) -> Schema:
    """A boolean with a shape is read as the numbers 0 and 1."""
    if shapes is not None and not isinstance(shapes, Mapping):
        raise ValueError(
            f'shapes must map columns to shapes, as in {{"age": "increasing"}}; got {shapes!r}.'
        )
    schema = schema_of_parts(table, categorical, special, meaning)
    shaped = {as_name(name) for name in shapes or ()}
    return Schema(
        tuple(
            Column(c.name, "number") if c.kind == "boolean" and c.name in shaped else c
            for c in schema.columns
        )
    )


def read_inputs(schema: Schema, shapes: Any, without: Sequence[int] = ()) -> list[Input]:
    """One input per column, but for those that play another role."""
    signs: dict[int, dict[str, Any]] = {}
    for name, given in (shapes or {}).items():
        j, words = schema.position(name, "shapes"), as_list(given)
        column = schema.columns[j]
        if j in without:
            raise ValueError(f"shapes names column {name!r}, which has no term.")
        if column.has_levels and not column.ordered:
            raise ValueError(
                f"shapes names column {name!r}, which is read as a category, which has no order. "
                "If its levels have one, store it as an ordered category."
            )
        signs[j] = dict(
            _SHAPES[word] for word in words if isinstance(word, str) and word in _SHAPES
        )
        if not words or len(signs[j]) < len(words):
            raise ValueError(
                f"The shape of column {name!r} must be 'increasing' or 'decreasing', 'convex' or "
                f"'concave', or one of each; got {given!r}."
            )
        if column.ordered and "bend" in signs[j]:
            raise ValueError(
                f"Column {name!r} is an ordered category, whose levels have no distances. It can "
                f"be 'increasing' or 'decreasing', but not convex or concave; got {given!r}."
            )
    inputs = [
        Input(
            j, len(column.levels) if column.has_levels else None, column.special, **signs.get(j, {})
        )
        for j, column in enumerate(schema.columns)
        if j not in without
    ]
    if not inputs:
        raise ValueError("The table has no columns to learn from, besides its offset or exposure.")
    return inputs


def read_interactions(given: Any, schema: Schema, inputs: Sequence[Input]) -> Interactions:
    if isinstance(given, str | Integral | float | None):
        check_count("interactions", given, least=0, also=("auto",))
        if isinstance(given, str):
            return given
        _refuse_too_many(count := int(given))  # type: ignore[arg-type]
        return count
    place = {each.column: k for k, each in enumerate(inputs)}
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for names in given:
        columns = [schema.position(name, "interactions") for name in as_list(names)]
        if len(columns) != 2 or len(place.keys() & columns) != 2:
            raise ValueError(
                f"interactions must list pairs of two columns that have terms; got {names!r}."
            )
        first, second = (inputs[place[j]] for j in columns)
        if first.is_shaped and second.is_shaped and (first.bend or second.bend):
            raise ValueError(
                f"The pair {names!r} joins a convex or concave column with another shaped one. "
                "Beyond the data, both shapes could not hold."
            )
        pairs.setdefault(frozenset(columns), (place[columns[0]], place[columns[1]]))
    _refuse_too_many(len(pairs))
    return list(pairs.values())


def _refuse_too_many(count: int) -> None:
    if count > _MOST_PAIRS:
        raise ValueError(f"interactions asks for {count:,} pairs; the most is {_MOST_PAIRS}.")


def with_values(inputs: Sequence[Input], training: TrainingSet) -> list[Input]:
    """So that the solver and the record's summaries share one look at each column."""
    return [replace(each, values=training.values.get(each.column)) for each in inputs]
