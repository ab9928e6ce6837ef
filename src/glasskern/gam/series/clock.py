"""The dates of a table as the states count them: in steps, and by their places in the cycles."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glasskern.model.computation import Computation
from glasskern.model.features import CalendarFeature
from glasskern.model.operations import ArrayOperations
from glasskern.runtime.values import Floats
from glasskern.tables.clocks import local_times, moments_at

# The most distinct dates of a series. Finer ones, such as those of single orders, are rounded.
_MOST_DATES = 200_000


@dataclass(frozen=True)
class Clock:
    """The places of the features that the states' terms read, and the dates' usual `step`.

    `disturbances` and `past_seasons` are the time again, under names of their own. Where dates step
    by whole `months`, each stands for its period, and one period starts in `first_month`, from 0.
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

    def starts(self, moments: Floats) -> Floats:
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
        rows = Computation(ArrayOperations(len(moments)), [moments] * (self.time + 1), ())
        return self.cycles[feature].value(rows)
