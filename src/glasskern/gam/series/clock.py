"""The dates of a table as the states count them: in steps, and by their places in the cycles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.series.structure import Season, Structure
from glasskern.gam.terms.base import MainEffect
from glasskern.model.features import MONTH_STARTS, PERIODS, SECONDS, CalendarFeature, values_at
from glasskern.rows.batches import Batch
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.clocks import local_times, moments_at

# The most distinct dates of a series. Finer ones, such as those of single orders, are rounded.
_MOST_DATES = 200_000
# The harmonics that a state holds, since a date costs the square of its size. They are all that
# hours, days or months can show. Quicker ones are left to the additive fit, and never change.
_HARMONICS = {"day": 12, "week": 3, "year": 6}
# A year of weeks has all of its own too, so that each series may have its own Christmas.
_WEEKS = 52
# About twice, in cycles.
_TWICE = 1.9


class Dates(NamedTuple):
    """The table's distinct ones: their `moments`, their `steps`, and their `rows` in the state."""

    moments: Floats
    steps: Floats
    rows: Floats


@dataclass(frozen=True)
class Clock:
    """The places of the features that the states' terms read, and the dates' usual `step`.

    `disturbances` and `past_seasons` are the time again, under names of their own. Where dates step
    by whole `months`, each stands for its period, and one period starts in `first_month`, from 0.
    The columns `constants` never change within a series.
    """

    time: int
    series: int | None
    cycles: Mapping[int, CalendarFeature]
    disturbances: int
    past_seasons: int | None
    step: float
    months: int = 0
    first_month: int = 0
    zone: str | None = None
    constants: frozenset[int] = frozenset()

    def read(
        self, rows: Batch, effects: Sequence[MainEffect], max_knots: int
    ) -> tuple[list[MainEffect], Structure, Dates, Ints]:
        """The effects with their cycles' values, the state, the dates, and each row's date."""
        given, places = np.unique(rows.X[:, self.time], return_inverse=True)
        moments, merged = np.unique(self._starts(given), return_inverse=True)
        found, seasons, phases = list(effects), [], []
        for k, each in enumerate(effects):
            if each.column in self.cycles:
                phases.append(self.phases(each.column, moments))
                found[k] = replace(each, values=ValueWeights.of(phases[-1], np.ones(len(moments))))
                season = self._season(found[k], max_knots)
                came_once = np.ptp(moments) < _TWICE * (season.steps - 1) * self.step
                seasons.append(season._replace(came_once=bool(came_once)))
        structure = Structure(seasons, max(SECONDS["year"] / self.step, 1))
        dates = Dates(moments, self.steps(moments), structure.rows(len(moments), phases))
        return found, structure, dates, merged[places]

    def _season(self, effect: MainEffect, max_knots: int) -> Season:
        cycle, (axis, phases, _) = self.cycles[effect.column].cycle, effect.nodes(max_knots)
        assert isinstance(axis, NumberAxis)
        assert phases is not None
        steps = SECONDS[cycle] / self.step
        if self.months:  # A period that runs over the new year has two knots.
            months = np.searchsorted(MONTH_STARTS, axis.knots % PERIODS["year"])
            steps = 12 / self.months
            phases = (months - self.first_month) // self.months / steps
        most = _WEEKS // 2 if cycle == "year" and steps < _WEEKS + 1 else _HARMONICS[cycle]
        return Season.of(effect.column, axis, phases, steps, most)

    def _starts(self, moments: Floats) -> Floats:
        """For each distinct moment, in rising order: the start of the period that it stands for."""
        if self.months:
            return self.moments(self.steps(moments))
        if len(moments) <= _MOST_DATES:
            return moments
        width = np.ptp(moments) / _MOST_DATES
        return np.asarray(moments[0] + (moments - moments[0]) // width * width)

    def steps(self, moments: Floats) -> Floats:
        """Since 1970."""
        if not self.months:
            return moments / self.step
        local = local_times(moments, self.zone) if self.zone else moments
        months = local.astype("datetime64[s]").astype("datetime64[M]").astype(float)
        return np.asarray((months - self.first_month) // self.months)

    def moments(self, steps: Floats) -> Floats:
        """The inverse of `steps`, for rising ones."""
        if not self.months:
            return steps * self.step
        months = (steps * self.months + self.first_month).astype("datetime64[M]")
        return moments_at(months.astype("datetime64[s]").astype(float), self.zone)

    def phases(self, feature: int, moments: Floats) -> Floats:
        """The values of one cycle's feature."""
        return values_at(self.cycles[feature], moments)
