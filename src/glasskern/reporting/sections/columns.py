"""How each column was read, and what training saw of it, in words."""

from collections.abc import Collection

import numpy as np

from glasskern.describing import wording
from glasskern.describing.models import drivers
from glasskern.describing.sums import role_word
from glasskern.describing.timing import timing_of, training_span
from glasskern.model.reading.effects import Effects
from glasskern.model.record import DensityRecord, PredictionRecord, Record, TableDensityRecord
from glasskern.runtime.words import counted
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Column

_READ_AS = {
    "number": "numbers",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
    "text": "categories",
    "code": "numbered categories",
    "boolean": "true or false",
}
_LETTERS_OF_LEVELS = 60


def columns(record: Record) -> list[dict[str, str]]:
    return [
        {
            "name": wording.title(column.name),
            "kind": "groups"
            if column.is_group
            else "ordered " * column.ordered + _READ_AS[column.kind],
            "details": _details(column, _notes(record, j)),
        }
        for j, column in enumerate(record.schema.columns)
    ]


def typical_values(record: PredictionRecord, left_out: Collection[int | None]) -> list[str]:
    """Each column at its median or its commonest level, as in "law at 0"."""
    said = []
    for j, column in enumerate(record.schema.columns):
        if (summary := record.summaries[j]) and j not in (*left_out, *record.roles.values()):
            if column.has_levels:
                value = wording.one_line([*column.levels, "(other)"][int(summary.typical)], 30)
            else:
                value = _end(summary.typical, column)
            said.append(f"{wording.title(column.name)} at {value}")
    return said


def _details(column: Column, notes: list[str]) -> str:
    parts = []
    if column.levels:
        parts.append(f"{counted(len(column.levels), 'level')}: {_first(column.levels)}")
    if column.pooled:
        parts.append(f"{counted(column.pooled, 'rare level')} pooled as “(other)”")
    parts += notes
    if column.special:
        parts.append(f"special codes: {', '.join(map(wording.cell, column.special))}")
    return "; ".join(parts)


def _first(levels: tuple[str, ...]) -> str:
    named = [f"“{level}”" for level in wording.told_apart(levels[:_LETTERS_OF_LEVELS], 40)]
    room = int((np.cumsum([len(name) for name in named]) <= _LETTERS_OF_LEVELS).sum())
    return ", ".join(named[:room]) + " and more" * (room < len(named))


def _notes(record: Record, j: int) -> list[str]:
    whole = record.as_prediction()
    model = drivers(whole.part(whole.part_names[0]) if whole and whole.causes else record)
    if whole and model:
        if roles := [role for role, place in whole.roles.items() if place == j]:
            return [f"the {role_word(whole, roles[0])}, which has no term"]
        if (j,) not in model.keys:
            return ["without a term of its own"]
    notes = _range(model, j) if model else _median(record, j) + _limits(record, j)
    if (summary := record.summaries[j]) and summary.missing:
        notes.append(f"{wording.percent(summary.missing)} missing")
    return notes


def _range(model: Effects, j: int) -> list[str]:
    """Of a column with a term, whose knots reach the far values that a histogram leaves out."""
    column, timing = model.record.schema.columns[j], timing_of(model.record, j)
    if timing.span:
        return [wording.phrases(" to ".join(map(timing.label, timing.span)), timing.note)]
    if timing.period:
        unit = "" if column.kind == "number" else " s"
        return [f"a cycle of {wording.number(timing.period, 6)}{unit}"]
    if column.has_levels:
        return []
    frame = model.curve((j,))
    values = frame[(frame["kind"] == "value") & (frame["weight"] > 0)]
    if values.empty:
        return []
    ends = [values["value"].iloc[end] for end in (0, -1)]
    if span := training_span(model.record, j):
        ends = [from_seconds(end, column.kind) for end in span]
    low, high = (wording.cell(end) for end in ends)
    if column.kind == "number":  # Few digits, but enough to tell the ends apart.
        digits = 4 if abs(ends[1]) < 100 * (ends[1] - ends[0]) else 15
        low, high = (wording.number(end, digits) for end in ends)
    return [f"always {low}" if ends[0] == ends[1] else f"{low} to {high}"]


def _median(record: Record, j: int) -> list[str]:
    """Nothing, unless the record has a summary of the column's numbers."""
    column, summary = record.schema.columns[j], record.summaries[j]
    if not (summary and summary.histogram):
        return []
    value, length = summary.typical, np.ptp(summary.histogram.edges)
    if column.kind == "number":
        return [f"median about {wording.number(value, 3 if abs(value) < 10 * length else 8)}"]
    return [f"median about {wording.cell(wording.rounded_time(value, length, column.kind))}"]


def _limits(record: Record, j: int) -> list[str]:
    """A density's, as in "bounded from 0"; nothing if both ends are open."""
    if isinstance(record, DensityRecord):
        word = "bounded" if record.total is None else "window"
        ends = record.density.bounds[record.density.shown[j]]
    elif isinstance(record, TableDensityRecord):
        word, ends = "bounded", record.bounds[j]
    else:
        return []
    column, named = record.schema.columns[j], zip(("from", "up to"), ends, strict=True)
    parts = [f"{which} {_end(end, column)}" for which, end in named if end is not None]
    return [" ".join([word, *parts])] if parts else []


def _end(value: float, column: Column) -> str:
    if column.kind == "number":
        return wording.number(value, 6 if abs(value) < 1000 else 10)
    return wording.cell(from_seconds(round(value), column.kind))
