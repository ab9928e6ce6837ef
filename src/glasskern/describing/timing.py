"""How a feature's values are read off: round a cycle, as dates by a zone's clock, or as logs."""

import datetime as dt
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from glasskern.describing import wording
from glasskern.functions.axes import NumberAxis
from glasskern.model.features import (
    LAST_DAYS,
    MONTH_STARTS,
    PERIODS,
    CalendarFeature,
    Cycle,
    HolidayFeature,
    PredictorFeature,
)
from glasskern.model.reading.term_errors import is_passing
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import DAY

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# A picture carries the trend on for this share of the span of training.
_AHEAD = 0.2


@dataclass(frozen=True)
class Timing:
    """The default is that of a plain column.

    Any cycle has a `period`, and one of the calendar is named in `cycle`. If it `is_daily`, its
    values are whole days. A column of dates that is the time, or has cycles, has the `span` of
    training and any `zone`. If it `has_states`, it has a knot at each date and far beyond, or as a
    cycle a step for each place. The centre that a spread reads is in the `unit` of the target, and
    is shown so even where its value `is_log`.
    """

    period: float | None = None
    cycle: Cycle | None = None
    is_daily: bool = False
    zone: str = ""
    span: tuple[float, float] | None = None
    is_trend: bool = False
    has_states: bool = False
    unit: str = ""
    is_log: bool = False

    @property
    def last(self) -> float:
        assert self.span
        return self.span[1]

    @property
    def horizon(self) -> float:
        """Where a picture ends."""
        assert self.span
        ahead = _AHEAD * (self.last - self.span[0]) if self.is_trend else 0.0
        step = DAY if ahead > 10 * DAY else 1  # So that the last date has a plain label.
        return self.last + (ahead // step * step or ahead)

    @property
    def clock(self) -> dt.tzinfo:
        if self.zone[:1] in ("+", "-"):
            return dt.datetime.strptime(self.zone, "%z").tzinfo or dt.UTC
        return ZoneInfo(self.zone) if self.zone else dt.UTC

    @property
    def note(self) -> str:
        if self.unit:
            return f"the row's centre of {self.unit}" + ", on a log scale" * self.is_log
        return f"{self.zone} time" if self.zone and self.cycle != "year" else ""

    def local(self, moments: Floats) -> Floats:
        """The seconds of the dates, without a zone, that the zone's clock shows."""
        if not self.zone:
            return moments
        dates = pd.to_datetime(np.floor(moments), unit="s", utc=True)
        ahead = dates.tz_convert(self.clock).tz_localize(None) - dates.tz_localize(None)
        return moments + np.asarray(ahead.total_seconds())

    def moments(self, local: Any) -> Floats:
        """Undo `local` for pandas' dates. An hour that comes twice is read as its first."""
        dates = local.tz_localize(
            self.clock, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward"
        )
        return np.unique(dates.as_unit("us").asi8 / 1e6)

    def label(self, value: float) -> str:
        """Of a date, of a place in a cycle of the calendar, or of a log."""
        if self.is_log:
            return wording.number(float(np.exp(value)), 4)
        if not self.cycle:
            return wording.cell(from_seconds(self.local(np.array([value]))[0], "date"))
        if self.cycle == "day":
            return _clock_time(round(60 * value))
        day, minutes = divmod(round(value * DAY / 60), 24 * 60)
        if self.cycle == "week":
            weekday = WEEKDAYS[day % 7]
            return weekday if self.is_daily else f"{weekday} {_clock_time(minutes)}"
        if self.cycle == "month":
            return _day_of_month(day % PERIODS["month"])
        month = int(np.searchsorted(MONTH_STARTS, day % 365, "right")) - 1
        return f"{day % 365 - MONTH_STARTS[month] + 1} {MONTHS[month]}"


PLAIN = Timing()


def timing_of(record: PredictionRecord, j: int) -> Timing:
    """For the feature at that place."""
    place = j - len(record.schema.columns)
    if place >= 0 and isinstance(record.derived[place], PredictorFeature):
        unit = wording.one_line(record.target or "y", 20)
        return Timing(unit=unit, is_log=link_of(record) == "log")
    cycles, axis = calendar_features(record), own_axis(record, j) or _axis_in_pairs(record, j)
    if j in cycles and axis:
        cycle, zone = cycles[j].cycle, _zone(record, cycles[j].source)
        is_daily = cycle != "day" and not (axis.knots % 1).any()
        has_states = axis.stepped and (j,) in record.state_keys
        return Timing(axis.period, cycle, is_daily, zone, has_states=has_states)
    is_dated = j == record.time or is_passing(record, (j,))
    if is_dated and record.has_states and record.time is not None:
        span, zone = _span_of_states(record, record.time), _zone(record, record.time)
        return Timing(zone=zone, span=span, is_trend=True, has_states=True)
    if j != record.time and all(each.source != j for each in cycles.values()):
        return Timing(axis.period) if axis else PLAIN
    zone = _zone(record, j)
    if axis is None:  # It has no curve of its own, but its cycles go by its clock.
        return Timing(zone=zone, span=training_span(record, j))
    knots = axis.knots[trained_knots(axis, j == record.time)]
    span = training_span(record, j) if axis.stepped or record.is_edited else None
    return Timing(zone=zone, span=span or (knots[0], knots[-1]), is_trend=j == record.time)


def link_of(record: PredictionRecord) -> str:
    """That of the mean, or of the centre of a quantile or variance model."""
    return getattr(getattr(record.head, "location", record.head), "link", "identity")


def holiday_feature(record: PredictionRecord) -> HolidayFeature | None:
    """That of the holidays themselves, which comes before that of the days near them."""
    return next((each for each in record.derived if isinstance(each, HolidayFeature)), None)


def _span_of_states(record: PredictionRecord, time: int) -> tuple[float, float] | None:
    """Without stray dates, which the column's own range would hold."""
    terms = (each.term((time,)) for each in record.predictors if (time,) in each.keys)
    if not (record.timeline and (term := next(terms, None))):
        return training_span(record, time)
    return term.axes[0].points[np.argmax(term.weights > 0)], record.timeline.last_dates.max()


def _zone(record: PredictionRecord, j: int) -> str:
    return record.schema.columns[j].shown_zone or ""


def span_of_steps(record: PredictionRecord, j: int) -> tuple[float, float] | None:
    """The training range of a column that was cut into bins, whose last knot is only an edge."""
    axis = own_axis(record, j)
    return training_span(record, j) if axis and axis.stepped and not axis.period else None


def trained_knots(axis: NumberAxis, is_trend: bool) -> slice:
    """A slow trend has a knot beyond each end, only to set its slope there."""
    extra = int(is_trend and axis.straight and len(axis.knots) > 3)
    return slice(extra, len(axis.knots) - extra)


def calendar_features(record: PredictionRecord) -> dict[int, CalendarFeature]:
    """By their places among the features."""
    derived = enumerate(record.derived, len(record.schema.columns))
    return {j: feature for j, feature in derived if isinstance(feature, CalendarFeature)}


def own_axis(record: PredictionRecord, j: int) -> NumberAxis | None:
    """That of the feature's own curve, in the first predictor that has one."""
    profiles = (each.term((j,)).profile for each in record.predictors if (j,) in each.keys)
    axis = next((profile.axes[0] for profile in profiles if profile), None)
    return axis if isinstance(axis, NumberAxis) else None


def _axis_in_pairs(record: PredictionRecord, j: int) -> NumberAxis | None:
    """For a feature that has no term of its own."""
    terms = (term for each in record.predictors for term in each.terms if j in term.features)
    axis = next((t.profile.axes[t.features.index(j)] for t in terms if t.profile), None)
    return axis if isinstance(axis, NumberAxis) else None


def training_span(record: PredictionRecord, j: int) -> tuple[float, float] | None:
    """The knots need not say: an edit may add some beyond, and the last bin starts at its edge."""
    summary = record.summaries[j] if j < len(record.summaries) else None
    return summary.bins.span if summary and summary.bins else None


def _day_of_month(place: int) -> str:
    left = PERIODS["month"] - 1 - place
    if left >= LAST_DAYS:
        return _ordinal(place + 1)
    return f"{_ordinal(left + 1)} last day" if left else "last day"


def _ordinal(number: int) -> str:
    ending = "th" if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _clock_time(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"
