"""What `fit` tells about dates: the trend, the cycles, and the clock that those follow."""

import shlex
from typing import Any, cast

import numpy as np

from glasskern.cli.messages import note, say
from glasskern.estimators.base import fitted_record
from glasskern.model.calendar import YEAR, CalendarFeature
from glasskern.model.record import PredictionRecord
from glasskern.tables.schema import Column


def say_time(model: Any) -> None:
    if "time" not in model.get_params():
        return
    record = cast(PredictionRecord, fitted_record(model))
    cycles = _cycles(record)
    if record.time is not None:
        say(f"Time: {record.schema.names[record.time]!r}")
        say(f"Trend: {_trend(record, record.time)}")
    for j, column in enumerate(record.schema.columns):
        if own := [each.cycle for each in cycles if each.source == j]:
            say(f"Cycles of {column.name!r}: {', '.join(own)}{_clock(column)}")
        elif j == record.time:
            say(f"Cycles of {column.name!r}: none")
    dates = [str(column.name) for column in record.schema.columns if column.kind == "date"]
    if dates and record.time is None:
        say(
            f"{dates[0]!r} holds dates. To forecast, with a trend, cycles and a score on the "
            f"latest rows, give --time {shlex.quote(dates[0])}."
        )


def say_lost_cycles(model: Any, trial: Any) -> None:
    ours, theirs = (_cycles(cast(PredictionRecord, fitted_record(each))) for each in (model, trial))
    for name in sorted({each.name for each in ours} - {each.name for each in theirs}):
        note(
            f"Warning: The earlier rows are too few for the cycle {name!r}, so the scores are of "
            "a model without it."
        )


def _cycles(record: PredictionRecord) -> list[CalendarFeature]:
    return [each for each in record.derived if isinstance(each, CalendarFeature)]


def _trend(record: PredictionRecord, time: int) -> str:
    terms = [term for each in record.predictors for term in each.terms if time in term.features]
    curves: list[Any] = [term.function for term in terms if len(term.features) == 1]
    slopes = [np.diff(curve(curve.knots[-1] + np.array([0, YEAR])))[0] for curve in curves]
    if len(terms) == len(slopes) and not any(slopes):
        return "stays level past the last date"
    if len(record.predictors) > 1:
        return "carries on past the last date"
    varying = ", and by a slope for each series" if len(terms) > 1 else ""
    return f"carries on past the last date, by {slopes[0]:+.3g} a year on the link scale{varying}"


def _clock(column: Column) -> str:
    if column.clock:
        return f", by the clock of {column.clock}, which has the same offsets from UTC"
    return f", by the clock of {column.zone}" if column.zone else ""
