"""What the report says of any model, as plain values for its templates."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord, Record
from glasskern.reporting import wording
from glasskern.reporting.dials import dial_of, span_of_steps
from glasskern.runtime.words import counted
from glasskern.storage.arguments import restore, store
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


def settings(model: Any) -> dict[str, str]:
    return {name: repr(_plain(value)) for name, value in model.get_params(deep=False).items()}


def columns(record: Record, notes: Callable[[int], list[str]]) -> list[dict[str, str]]:
    """`notes` takes a column's place, and says what training saw of it."""
    return [
        {
            "name": wording.title(column.name),
            "kind": "ordered " * column.ordered + _READ_AS[column.kind],
            "details": _details(column, notes(j)),
        }
        for j, column in enumerate(record.schema.columns)
    ]


def range_and_gaps(model: Effects, j: int) -> list[str]:
    """Of a column with a term, whose knots reach the far values that a histogram leaves out."""
    column, summary = model.record.schema.columns[j], model.record.summaries[j]
    frame, parts = model.curve((j,)), []
    values = frame[frame["kind"] == "value"]
    dial = dial_of(model.record, j)
    if dial.span:
        parts.append(wording.phrases(" to ".join(map(dial.label, dial.span)), dial.note))
    elif dial.period:
        unit = "" if column.kind == "number" else " s"
        parts.append(f"a cycle of {wording.number(dial.period, 6)}{unit}")
    elif not column.has_levels and values["weight"].any():
        ends = [values["value"].iloc[end] for end in (0, -1)]
        if span := span_of_steps(model.record, j):
            ends = [from_seconds(end, column.kind) for end in span]
        low, high = (wording.cell(end) for end in ends)
        if column.kind == "number":  # Few digits, but enough to tell the ends apart.
            digits = 4 if abs(ends[1]) < 100 * (ends[1] - ends[0]) else 15
            low, high = (wording.number(end, digits) for end in ends)
        parts.append(f"always {low}" if ends[0] == ends[1] else f"{low} to {high}")
    missing = frame["weight"][frame["kind"] == "missing"].sum() / frame["weight"].sum()
    if gaps := summary.gaps if summary else missing:
        parts.append(f"{wording.percent(gaps)} missing")
    return parts


def time_promises(record: PredictionRecord) -> list[str]:
    """What the model takes for granted about its cycles and about the future."""
    dials = {wording.title(c.name): dial_of(record, j) for j, c in enumerate(record.features)}
    said = []
    for name, dial in dials.items():
        if dial.is_trend:
            said.append(
                f"Past {dial.label(dial.last)}, the last date in training, the trend of {name} "
                "carries on in a straight line. Its slope is a mean of the past ones, in which "
                "recent years count most and, unless it has a shape, an unsteady one is damped. "
                "That is an assumption: the model foresees no turn, and takes every other effect "
                "to stay as it was. Before the first date, the trend stays at its first value."
            )
        elif dial.cycle:
            clock = f", by {dial.note}" if dial.note else ""
            said.append(f"The effect of {name} comes round again every {dial.cycle}{clock}.")
        elif dial.period:
            said.append(f"The effect of {name} wraps around: its cycle ends where it starts.")
    return said


def typical_values(record: PredictionRecord, left_out: Collection[int | None]) -> list[str]:
    """Each column at its median or its commonest level, as in "law at 0"."""
    said = []
    for j, (column, summary) in enumerate(
        zip(record.schema.columns, record.summaries, strict=True)
    ):
        if summary and j not in left_out and j not in record.roles.values():
            if column.has_levels:
                value = wording.one_line([*column.levels, "(other)"][int(summary.typical)], 30)
            else:
                value = _end(summary.typical, column)
            said.append(f"{wording.title(column.name)} at {value}")
    return said


def conditioning(record: Record) -> list[str]:
    """A conditional density keeps no summary of its training columns."""
    is_conditional = not any(record.summaries)
    return ["This density is conditional on the values of other columns."] if is_conditional else []


def median(record: Record, j: int) -> list[str]:
    """Nothing, unless the record has a summary of the column's numbers."""
    column, summary = record.schema.columns[j], record.summaries[j]
    if not (summary and summary.histogram):
        return []
    value, length = summary.typical, np.ptp(summary.histogram.edges)
    if column.kind == "number":
        return [f"median about {wording.number(value, 3 if abs(value) < 10 * length else 8)}"]
    return [f"median about {wording.cell(wording.rounded_time(value, length, column.kind))}"]


def limits(word: str, ends: tuple[float | None, float | None], column: Column) -> list[str]:
    """As in "bounded from 0"; nothing if both ends are open."""
    named = zip(("from", "up to"), ends, strict=True)
    parts = [f"{side} {_end(end, column)}" for side, end in named if end is not None]
    return [" ".join([word, *parts])] if parts else []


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


def _end(value: float, column: Column) -> str:
    if column.kind == "number":
        return wording.number(value, 6 if abs(value) < 1000 else 10)
    return wording.cell(from_seconds(round(value), column.kind))


def _plain(value: Any) -> Any:
    """The argument as a user would type it, the same before saving and after loading."""
    try:
        value = restore(store(value, ""))
    except ValueError:
        return value
    return value.tolist() if isinstance(value, np.ndarray) else value
