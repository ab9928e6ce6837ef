"""The knots at which the states are kept: the past, thinned if it is long, and a future."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.series.clock import Clock, Dates
from glasskern.gam.series.solution import States
from glasskern.gam.series.structure import Structure
from glasskern.gam.series.tracks import Points
from glasskern.runtime.values import Floats, Ints

# The past dates that a term keeps: at most over a year of hours, and fewer where series are so many
# that a table would have more cells. Two thirds of them are the latest.
_MOST_DATES, _FEWEST_DATES, _MOST_CELLS = 10_000, 48, 4e6
# The future has a knot at each of so many steps, and then at steps that grow by this factor.
_NEAR_STEPS, _GROWTH = 60, 1.2
# By so many of its lifetimes a slope has faded, and the level goes on straight.
_LIFETIMES = 12


@dataclass(frozen=True)
class Timeline:
    """The `points` in time at which the terms are read, at these `moments`."""

    clock: Clock
    dates: Dates
    points: Points
    moments: Floats

    @classmethod
    def of(
        cls, clock: Clock, structure: Structure, dates: Dates, common: States | None, n_series: int
    ) -> "Timeline":
        """The events of the `common` series keep their dates, however old they are."""
        steps, most = dates.steps, int(np.clip(_MOST_CELLS / n_series, _FEWEST_DATES, _MOST_DATES))
        first_whole = len(steps) - (len(steps) if len(steps) <= most else 2 * most // 3)
        older = np.linspace(0, first_whole, most // 3).astype(int)
        events = np.flatnonzero(common.series[0].events.any(axis=0) if common else [])
        kept = np.unique(np.r_[older, events, np.maximum(events - 1, 0), first_whole : len(steps)])
        # What passes at one date must not hold through a break in the dates after it.
        closing = steps[kept[:-1]][np.diff(steps[kept]) > 1.5] + 1
        span = max(np.ptp(steps), 1)
        furthest = max(
            _LIFETIMES / structure.rates[structure.rates > 0].min(), span, 2 * _NEAR_STEPS
        )
        count = np.ceil(np.log(furthest / _NEAR_STEPS) / np.log(_GROWTH))
        ahead = np.r_[1:_NEAR_STEPS, np.round(_NEAR_STEPS * _GROWTH ** np.arange(count + 2))]
        added = np.r_[steps[0] - np.ceil(span) - 1, steps[0] - 1, closing, steps[-1] + ahead]
        every, order = np.unique(np.r_[steps[kept], added], return_index=True)
        moments = np.r_[dates.moments[kept], clock.moments(added)][order]
        rows = structure.rows(
            len(every), [clock.phases(s.feature, moments) for s in structure.seasons]
        )
        return cls(clock, dates, Points(every, rows, every < steps[first_whole]), moments)

    @cached_property
    def trend(self) -> tuple[NumberAxis, Ints]:
        """Its axis, and the point that each knot reads. Over a period of months it is level."""
        places = np.arange(len(self.moments))
        if not self.clock.months:
            return NumberAxis(self.moments, straight=True), places
        ended = np.flatnonzero(np.diff(self.points.steps) == 1)
        knots, order = np.unique(
            np.r_[self.moments, self.moments[ended + 1] - 1], return_index=True
        )
        return NumberAxis(knots, straight=True), np.r_[places, ended][order]
