"""What the report says of any model, as plain values for its templates."""

from typing import Any

import numpy as np

from glasskern.core.spread import SpreadRecord
from glasskern.estimators.base import fitted_record
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord, DensityRecord, NonNegativeRecord, Record
from glasskern.presentation import wording
from glasskern.presentation.density_scores import count_outside
from glasskern.presentation.scores import constant_scores, held_out_scores, meaning
from glasskern.rows.training import weighted_rows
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


def columns(record: Record) -> list[dict[str, str]]:
    return [
        {"name": wording.title(c.name), "kind": _READ_AS[c.kind], "details": _details(c, record)}
        for c in record.schema.columns
    ]


def roles(record: AdditiveRecord) -> dict[str, str]:
    """The names of the offset and the exposure, where the model has them."""
    places = {"offset": record.offset, "exposure": record.exposure}
    names = record.schema.names
    return {role: wording.title(names[j]) for role, j in places.items() if j is not None}


def scoring(model: Any, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
    scores = held_out_scores(model, X, y, sample_weight)
    constant = constant_scores(model, X, y, sample_weight)
    record = fitted_record(model)
    return {
        "n_outside": count_outside(record, X, sample_weight)
        if isinstance(record, DensityRecord)
        else 0,
        "n_rows": len(weighted_rows(X, sample_weight)[0]),
        "weighted": sample_weight is not None,
        "scores": [(name, scores[name], constant.get(name), meaning(name)) for name in scores],
    }


def _details(column: Column, record: Record) -> str:
    parts = []
    if column.levels:
        parts.append(f"{counted(len(column.levels), 'level')}: {_first(column.levels)}")
    if column.pooled:
        parts.append(f"{counted(column.pooled, 'rare level')} pooled as “(other)”")
    parts += _seen_in_training(column, record)
    if column.special:
        parts.append(f"special codes: {', '.join(map(wording.cell, column.special))}")
    return "; ".join(parts)


def _first(levels: tuple[str, ...]) -> str:
    named = [f"“{wording.one_line(level, 40)}”" for level in levels]
    room = int((np.cumsum([len(name) for name in named]) <= _LETTERS_OF_LEVELS).sum())
    return ", ".join(named[:room]) + " and more" * (room < len(named))


def _seen_in_training(column: Column, record: Record) -> list[str]:
    if isinstance(record, SpreadRecord) and (drivers := record.drivers()):
        return _seen_in_training(column, drivers[0])
    if isinstance(record, DensityRecord | NonNegativeRecord | SpreadRecord):
        return _median_and_bounds(column, record)
    if not isinstance(record, AdditiveRecord):
        return []
    j = record.schema.names.index(column.name)
    if j in (record.offset, record.exposure):
        return [f"the {'offset' if j == record.offset else 'exposure'}, which has no term"]
    frame = reading.curve_frame(record, reading.term_position(record, column.name))
    values = frame[frame["kind"] == "value"]
    parts = []
    if not column.has_levels and values["weight"].any():
        ends = [values["value"].iloc[end] for end in (0, -1)]
        low, high = (wording.cell(end) for end in ends)
        if column.kind == "number":  # Few digits, but enough to tell the ends apart.
            digits = 4 if abs(ends[1]) < 100 * (ends[1] - ends[0]) else 12
            low, high = (wording.number(end, digits) for end in ends)
        parts.append(f"always {low}" if len(values) == 1 else f"{low} to {high}")
    if missing := frame["weight"][frame["kind"] == "missing"].sum():
        parts.append(f"{wording.percent(missing / frame['weight'].sum())} missing")
    return parts


def _median_and_bounds(
    column: Column, record: DensityRecord | NonNegativeRecord | SpreadRecord
) -> list[str]:
    j, parts = record.schema.names.index(column.name), []
    if record.histograms and (histogram := record.histograms[j]):
        edges, median = histogram.edges, histogram.median
        if column.kind == "number":
            shown = wording.number(median, 3 if abs(median) < 10 * np.ptp(edges) else 8)
        else:
            step = 86_400 if np.ptp(edges) > 30 * 86_400 else 1
            shown = wording.cell(from_seconds(median // step * step, column.kind))
        parts.append(f"median about {shown}")
    if isinstance(record, DensityRecord):
        ends = record.density.bounds[record.density.shown[j]]
        limits = [
            f"{word} {_end(end, column)}"
            for word, end in zip(("from", "up to"), ends, strict=True)
            if end is not None
        ]
        if limits:
            parts.append(" ".join(["bounded" if record.total is None else "window", *limits]))
    return parts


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
