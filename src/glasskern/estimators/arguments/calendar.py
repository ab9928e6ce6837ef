"""The arguments `time` and `cycles`: a slow trend, and terms that wrap around."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from glasskern.estimators.arguments.monthly_pattern import shows_monthly_pattern
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.gam.terms import cycle as cyclic
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.trend import Trend
from glasskern.model.features import (
    PERIODS,
    SECONDS,
    YEAR,
    CalendarFeature,
    Cycle,
    DateFeature,
    local_days,
    values_at,
)
from glasskern.model.timeline import SeriesFeature, Timeline
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.columns import SharedColumns
from glasskern.rows.inference import undated_time
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.tables.dates import DAY, HOUR, MINUTE, clock_changes
from glasskern.tables.frames import as_list
from glasskern.tables.frequency import Frequency
from glasskern.tables.schema import Column, Schema

# A cycle is found if the usual step is at most this share of it. Half a year can be 184 days.
_LONGEST_STEP: dict[Cycle, float] = {"day": 0.5, "week": 0.5, "month": 0.1, "year": 0.51}
# It must also come about twice, or it cannot be told from the trend. A month's pattern must stand
# a test, which needs more.
_LEAST_REPEATS: dict[Cycle, float] = {"day": 1.9, "week": 1.9, "month": 2.9, "year": 1.9}
# But a year is too long to wait for. A state weighs one year's season against its level.
_WITH_STATES: dict[Cycle, float] = _LEAST_REPEATS | {"year": 0.99}
# With more, the trend zigzags with the seasons, and its end is little but noise.
_KNOTS_PER_YEAR, _LEAST_KNOTS = 1, 4
# Rows so close together are not independent evidence. A short series needs shorter blocks.
_BLOCK, _BLOCK_STEPS, _LEAST_BLOCKS = 28 * DAY, 3, 12
# A year of days gets this many times `max_knots`, so that a holiday can have a knot of its own.
_YEAR_KNOTS = 6


@dataclass(frozen=True)
class Calendar:
    """`time` is the place of that column. The `features` follow the table's columns.

    `main_effects` are the solver's, for the columns and then for those features.
    """

    main_effects: list[MainEffect]
    features: tuple[DateFeature | SeriesFeature, ...] = ()
    time: int | None = None
    timeline: Timeline | None = None

    @property
    def frequency(self) -> Frequency | None:
        return self.timeline.frequency if self.timeline else None

    @property
    def series(self) -> int | None:
        """The place of the feature whose level tells a row's series, if there are several."""
        return self.timeline.series if self.timeline else None

    @property
    def dated(self) -> set[int]:
        """The places of the time and of the cycles."""
        found = (each for each in self.main_effects if isinstance(each, Trend | cyclic.Cycle))
        return {each.column for each in found}

    def schema(self, table: Schema) -> Schema:
        """The table's schema, with the features as if they were columns."""
        return Schema((*table.columns, *(feature.column for feature in self.features)))

    def widened(self, batch: Batch) -> Batch:
        """The batch with the features' values after its columns."""
        if not self.features:
            return batch
        X = batch.X
        columns = list(X.columns) if isinstance(X, SharedColumns) else list(X.T)
        return replace(batch, X=SharedColumns([*columns, *map(partial(_values, X), self.features)]))


@dataclass(frozen=True)
class Span:
    """The minutes that hold rows, in seconds. Its steps are those of all series together."""

    moments: Floats

    @classmethod
    def of(cls, batches: Batches[Batch], j: int, name: object) -> "Span":
        found = batches.total(partial(distinct_minutes, j))
        if not len(found.values):
            raise ValueError(f"Column {name!r} holds no date.")
        return cls(found.values * MINUTE)

    @property
    def steps(self) -> Floats:
        return np.diff(self.moments) if len(self.moments) > 1 else np.full(1, float(HOUR))

    @cached_property
    def step(self) -> float:
        return float(np.median(self.steps))

    @property
    def length(self) -> float:
        return float(self.moments[-1] - self.moments[0]) + self.step

    def days(self, offsets: Curve | None) -> Ints:
        return np.unique(local_days(self.moments, offsets)).astype(int)

    def resolves(self, cycle: Cycle) -> bool:
        return self.step <= _LONGEST_STEP[cycle] * SECONDS[cycle]

    def repeats(self, cycle: Cycle) -> float:
        return self.length / SECONDS[cycle]


def read_calendar(
    schema: Schema,
    main_effects: Sequence[MainEffect],
    batches: Batches[Batch],
    time: Any,
    cycles: Any,
    max_knots: int,
    has_states: bool,
) -> Calendar:
    by_column = {each.column: each for each in main_effects}
    place = _time_place(schema, time, by_column)
    asked = _asked_cycles(schema, cycles, by_column)
    features = list[CalendarFeature]()
    for j in sorted(asked if place is None else {*asked, place}):
        column = schema.columns[j]
        if column.kind != "date":
            by_column[j] = _periodic(by_column[j], column, asked[j])
            continue
        span = Span.of(batches, j, column.name)
        if j == place:
            by_column[j] = _trend(by_column[j], span, max_knots)
        if j in asked:
            found = _named_cycles(column, asked[j], span)
        else:  # It is the time, which has no state if it has a shape.
            is_state = has_states and not by_column[j].shape.words
            found = _found_cycles(span, _WITH_STATES if is_state else _LEAST_REPEATS)
        offsets = clock_offsets(column, span) if found else None
        for cycle in found:
            feature = CalendarFeature(f"{column.name} ({cycle})", j, cycle, offsets)
            needs_test = cycle == "month" and j not in asked
            if not needs_test or shows_monthly_pattern(batches, feature, span.days(offsets)):
                features.append(feature)
    for feature in features:
        if feature.name in schema.names:
            raise ValueError(f"Column {feature.name!r} has the name of a cycle's term. Rename it.")
    extra = [
        _cycle_term(k, each, max_knots) for k, each in enumerate(features, len(schema.columns))
    ]
    return Calendar([*by_column.values(), *extra], tuple(features), place)


def _time_place(schema: Schema, time: Any, main_effects: Mapping[int, MainEffect]) -> int | None:
    if time is None:
        return None
    if np.ndim(time):
        raise ValueError("time takes the name of one column of X, not its values or a list.")
    j = schema.position(time, "time")
    if schema.columns[j].kind != "date" or schema.columns[j].special or j not in main_effects:
        raise undated_time(time)
    return j


def _asked_cycles(
    schema: Schema, cycles: Any, main_effects: Mapping[int, MainEffect]
) -> dict[int, Any]:
    if cycles is not None and not isinstance(cycles, Mapping):
        raise ValueError(
            'cycles must map columns to periods, as in {"wind": 360, "when": ("week", "year")}; '
            f"got {cycles!r}."
        )
    asked = {schema.position(name, "cycles"): given for name, given in (cycles or {}).items()}
    for j in asked:
        if j not in main_effects or schema.columns[j].has_levels:
            raise ValueError(
                f"cycles names column {schema.names[j]!r}, which has no curve: it is read as a "
                "category, or is the offset or the exposure."
            )
    return asked


def _periodic(plain: MainEffect, column: Column, period: Any) -> MainEffect:
    if column.kind == "time" and as_list(period) == ["day"]:
        period = DAY
    if isinstance(period, bool) or not (isinstance(period, Real) and 0 < float(period) < np.inf):
        raise ValueError(
            f"Column {column.name!r} holds no dates, so its cycle is a period in its own unit, "
            f"such as 360; got {period!r}."
        )
    if plain.shape.words:
        raise ValueError(f"Column {column.name!r} wraps around, so it cannot have a shape.")
    return cyclic.Cycle(plain.column, special=plain.special, period=float(period))


def _found_cycles(span: Span, least: Mapping[Cycle, float]) -> list[Cycle]:
    return [c for c in PERIODS if span.resolves(c) and span.repeats(c) >= least[c]]


def _named_cycles(column: Column, given: Any, span: Span) -> list[Cycle]:
    names = as_list(given)
    if not all(isinstance(name, str) and name in PERIODS for name in names):
        raise ValueError(
            f"The cycles of column {column.name!r} must be among 'day', 'week', 'month' and "
            f"'year'; got {given!r}."
        )
    cycles = [cycle for cycle in PERIODS if cycle in names]
    for cycle in cycles:
        if span.repeats(cycle) < 0.99:
            raise ValueError(
                f"Column {column.name!r} spans less than one {cycle}, which is too short for that "
                "cycle. Leave it out of cycles."
            )
        if span.steps.min() > 0.9 * SECONDS[cycle]:
            raise ValueError(
                f"No two dates of column {column.name!r} are less than a {cycle} apart, so they "
                "cannot show that cycle. Leave it out of cycles."
            )
    return cycles


def clock_offsets(column: Column, span: Span) -> Curve | None:
    if column.clock == "":
        warn(
            f"Column {column.name!r} has several offsets from UTC that fit no one time zone, so "
            "its cycles follow UTC, not the local clock. Convert it to one zone, as tz_convert "
            "does, or drop the offsets to keep each row's local time."
        )
    if not (zone := column.local_zone):
        return None
    moments, offsets = clock_changes(zone, span.moments[0], span.moments[-1])
    return NumberAxis(moments, stepped=True).function(np.r_[offsets, 0])


def _trend(plain: MainEffect, span: Span, max_knots: int) -> MainEffect:
    knots = max(round(_KNOTS_PER_YEAR * span.length / YEAR) + 1, _LEAST_KNOTS)
    block = min(max(_BLOCK, _BLOCK_STEPS * span.step), span.length / _LEAST_BLOCKS)
    return Trend(
        plain.column, shape=plain.shape, most_knots=min(knots, max_knots), cluster_seconds=block
    )


def _cycle_term(place: int, feature: CalendarFeature, max_knots: int) -> MainEffect:
    most_knots = _YEAR_KNOTS * max_knots if feature.cycle == "year" else None
    kind = cyclic.Week if feature.cycle == "week" else cyclic.Cycle
    return kind(place, period=PERIODS[feature.cycle], most_knots=most_knots)


def _values(X: Any, feature: DateFeature | SeriesFeature) -> Floats:
    if isinstance(feature, SeriesFeature):
        return feature.codes([X[:, j] for j in feature.sources])
    return values_at(feature, X[:, feature.source])


def distinct_minutes(j: int, batch: Batch) -> ValueWeights:
    """Since 1970, with the number of rows in each."""
    return ValueWeights.of(np.floor(batch.X[:, j] / MINUTE), np.ones(len(batch)))
