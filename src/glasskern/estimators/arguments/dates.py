"""The arguments `time`, `cycles`, `series` and `holidays` together, as one calendar."""

from typing import Any, Protocol

from glasskern.estimators.arguments.calendar import Calendar, read_calendar
from glasskern.estimators.arguments.holidays import with_holidays
from glasskern.estimators.arguments.series import with_series
from glasskern.estimators.arguments.states import with_periods, with_states
from glasskern.gam.terms.base import MainEffect
from glasskern.model.record import PredictionRecord
from glasskern.rows.training import TrainingSet


class DateArguments(Protocol):
    time: Any
    cycles: Any
    series: Any
    holidays: Any


def read_date_arguments(
    model: DateArguments,
    training: TrainingSet,
    main_effects: list[MainEffect],
    max_knots: int,
    *,
    has_states: bool,
    revised: PredictionRecord | None = None,
) -> Calendar:
    """A record that is being `revised` keeps its series, its holidays and its states."""
    schema, batches = training.schema, training.batches
    calendar = read_calendar(
        schema, main_effects, batches, model.time, model.cycles, max_knots, has_states
    )
    calendar = with_series(calendar, training, model.series, revised)
    calendar = with_holidays(calendar, training, model.holidays, revised)
    calendar = with_periods(calendar, schema)
    return with_states(calendar, training, revised) if has_states else calendar
