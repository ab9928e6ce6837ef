"""What `time` brings to a model whose series have a state: its terms' features, and their clock."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.gam.selection.interactions import Interactions
from glasskern.gam.series.clock import Clock
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.cycle import Cycle
from glasskern.metrics.scored_rows import target_varies
from glasskern.model.features import MONTH_STARTS, CalendarFeature, SameDate, is_season
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.rows.training import TrainingSet
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.clocks import local_times
from glasskern.tables.dates import DAY, HOUR
from glasskern.tables.schema import Schema

# A date in the second half of a month is taken to end its period, and any other to start it.
_LAST_STARTING_DAY = 15
# The most steps of a day that each get a knot: those of five minutes.
_DAY_KNOTS = 288


def with_periods(calendar: Calendar, schema: Schema) -> Calendar:
    """Where dates are days or months, each stands for all of its period in their cycle."""
    if not (frequency := calendar.frequency):
        return calendar
    cycles = _cycles(calendar, schema)

    def changed(each: MainEffect) -> MainEffect:
        if not (isinstance(each, Cycle) and each.column in cycles):
            return each
        match cycles[each.column].cycle:
            case "year" if frequency.months:
                firsts = np.arange(12) % frequency.months == _first_month(calendar, schema)
                return each.in_steps(np.union1d(0.0, MONTH_STARTS[firsts]))
            case "week" if frequency.seconds == DAY:
                return each.in_steps(np.arange(7.0))
            case "day" if frequency.seconds < HOUR / 2:
                return replace(each, most_knots=_DAY_KNOTS)
        return each

    return replace(calendar, main_effects=list(map(changed, calendar.main_effects)))


def with_states(
    calendar: Calendar, training: TrainingSet, revised: PredictionRecord | None = None
) -> Calendar:
    """With the features of the disturbances and the past seasons, which mark a model with states.

    A trend with a shape stays a slow curve. Dates that never step have no state, nor has a target
    that never changes.
    """
    schema = training.schema
    if (time := calendar.time) is None:
        return calendar
    if revised:
        kept = (each for each in revised.derived if isinstance(each, SameDate))
        return replace(calendar, features=(*calendar.features, *kept))
    is_shaped = any(each.column == time and each.shape.words for each in calendar.main_effects)
    if is_shaped or not calendar.frequency or not target_varies(training.batches):
        return calendar
    parts = ["disturbances", "past seasons"] if _cycles(calendar, schema) else ["disturbances"]
    features = [SameDate(f"{schema.names[time]} ({part})", time) for part in parts]
    for feature in features:
        if feature.name in schema.names:
            raise ValueError(
                f"Column {feature.name!r} has the name of a term of the time. Rename it."
            )
    if count := training.batches.total(partial(_n_undated, time)):
        warn(
            f"Column {schema.names[time]!r} has no date in {counted(count, 'row')}. Such rows take "
            "no part in the fit. Give each its date, or remove it if it is a total."
        )
    return replace(calendar, features=(*calendar.features, *features))


def pools_series(
    calendar: Calendar, series: Any, asked: Interactions, main_effects: Sequence[MainEffect]
) -> bool:
    """Whether the `series` were only found, and the `asked` interactions leave out their pairs."""
    if series is not None or isinstance(asked, str | int):
        return series is None and not asked
    pairs = [{main_effects[k].column for k in places} for places in asked]
    return not any(calendar.series in pair and pair & calendar.dated for pair in pairs)


def clock_of(calendar: Calendar, schema: Schema, is_pooled: bool = False) -> Clock | None:
    """None without states. If it `is_pooled`, the series have none of their own."""
    features = enumerate(calendar.features, len(schema.columns))
    places = [j for j, each in features if isinstance(each, SameDate)]
    if not (places and (timeline := calendar.timeline) and (frequency := timeline.frequency)):
        return None
    assert calendar.time is not None
    column, series = schema.columns[calendar.time], None if is_pooled else calendar.series
    constants = {j for j, each in enumerate(timeline.constants) if each and series is not None}
    return Clock(
        time=calendar.time,
        series=series,
        cycles=_cycles(calendar, schema),
        disturbances=places[0],
        past_seasons=places[1] if places[1:] else None,
        step=frequency.seconds,
        months=frequency.months,
        first_month=_first_month(calendar, schema),
        zone=column.shown_zone,
        constants=frozenset(constants),
    )


def _cycles(calendar: Calendar, schema: Schema) -> dict[int, CalendarFeature]:
    features = enumerate(calendar.features, len(schema.columns))
    return {j: each for j, each in features if is_season(each, calendar.time)}


def _first_month(calendar: Calendar, schema: Schema) -> int:
    """From 0: the earliest month of a year in which a period starts."""
    if not (calendar.timeline and calendar.frequency and (months := calendar.frequency.months) > 1):
        return 0
    assert calendar.time is not None
    column, last = schema.columns[calendar.time], calendar.timeline.last_dates.max(keepdims=True)
    day = local_times(last, column.shown_zone).astype("datetime64[s]").item()
    return int(day.month - (day.day <= _LAST_STARTING_DAY)) % months


def _n_undated(time: int, batch: Batch) -> int:
    return int(np.isnan(batch.X[:, time]).sum())
