"""The time to an event, with a hazard ratio that is constant within each interval of time.

Time is cut into many short cells, and each interval is a run of them. An event has the probability
of its whole cell, by the complementary log-log link (Prentice and Gloeckler, 1978), so tied times
need no correction. Time is measured by a `Clock` that already follows the baseline, against which a
few intervals are enough.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, Family
from glasskern.families.clock import Clock
from glasskern.families.person_periods import PersonPeriodFamily, PersonPeriods
from glasskern.families.risk_sets import at_risk_sums, survived_spans
from glasskern.rows.batches import Batch
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import EVENT

# A power of two, so that a history is exact as a float. The cells must be fewer.
_BITS = 12
_BASE = 2**_BITS
# Sums over the rows at risk are differences, which would lose ratios of a wider range.
_LARGEST_LOG_RISK = 12


class _Period(Family):
    """A person-period survived the clock's time y, or had its event within the time −y.

    With μ = exp(η), the loss is μ·y or −log(1 − exp(μ·y)).
    """

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        value = np.exp(np.minimum(linear, LARGEST_FITTED_LOG))
        value *= y
        residual, curvature, events = -value, value.copy(), np.flatnonzero(y < 0)
        # Below the floor, the loss goes on along its tangent.
        within = np.clip(linear[events], -LARGEST_FITTED_LOG, LARGEST_FITTED_LOG)
        hazard = -y[events] * np.exp(within)
        chance = -np.expm1(-hazard)
        residual[events] = slope = hazard * np.exp(-hazard) / chance
        curvature[events] = np.maximum(slope * (hazard / chance - 1), 0)
        value[events] = slope * (within - linear[events]) - np.log(chance)
        return Derivatives(value, residual, curvature)


@dataclass(frozen=True, eq=False)
class Hazard(PersonPeriodFamily):
    """y is a row's history as one number: event + (last + first/`_BASE`)/`_BASE`.

    The row survived the cells from `first` to before `last`, and any event is in the cell `last`.
    """

    clock: Clock
    is_estimated: bool = False
    title = "hazard"
    link = "log"
    period_family = _Period()
    # A hazard has no ceiling, so a few events without a censored row nearby are easily memorised.
    least_noise = 1.0

    @classmethod
    def on(cls, clock: Clock, is_estimated: bool = False) -> Self:
        starts, n_events = clock.intervals[:-1], clock.events.sum()
        return cls(
            clock,
            is_estimated,
            baseline=np.zeros(len(starts)),
            shares=np.add.reduceat(clock.events, starts) / n_events,
            periods_per_row=(clock.at_risk[starts].sum() + n_events) / clock.n_rows,
        )

    def with_histories(self, batch: Batch) -> Batch:
        """The batch with each lifetime packed into one number, as this family reads its y."""
        first, last = survived_spans(self.clock.times, batch.y)
        return replace(batch, y=batch.y[:, EVENT] + (last + first / _BASE) / _BASE)

    def person_periods(self, y: Floats) -> PersonPeriods:
        intervals = self.clock.intervals
        interval_of = np.repeat(np.arange(len(intervals) - 1), np.diff(intervals))
        most = len(y) * len(intervals)
        room = np.empty(most, np.uint32), np.empty(most, np.uint8), np.empty(most)
        count = _write_periods(*_history(y), self.clock.readings, intervals, interval_of, *room)
        return PersonPeriods(room[0][:count], room[1][:count], room[2][:count])

    @property
    def needs_estimate(self) -> bool:
        return not self.is_estimated

    def estimation_sums(
        self, y: Floats, linear: Floats, weights: Floats, inflations: Floats | float
    ) -> Floats:
        """Σ w·exp(η) and Σ w over the rows at risk in each cell, for η without the time."""
        ratios = np.exp(np.clip(linear, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK))
        history, n_cells = _history(y), len(self.clock.times)
        return np.array([at_risk_sums(*history, w, n_cells) for w in (weights * ratios, weights)])

    def reestimated(self, sums: Floats) -> Self:
        """The hazard of all rows together falls as the frail ones leave, even within an interval.

        A clock that ignored that would shrink strong effects by several per cent.
        """
        risks = np.divide(
            sums[0], sums[1], out=np.ones(sums.shape[1]), where=(sums > 0).all(axis=0)
        )
        return self.on(replace(self.clock, risks=risks), is_estimated=True)


def _history(y: Floats) -> tuple[Ints, Ints, Floats]:
    """Each row's `first`, `last` and event, unpacked."""
    whole = (y * _BASE**2).astype(np.int64)
    return whole & (_BASE - 1), (whole >> _BITS) & (_BASE - 1), np.floor(y)


@compiled
def _write_periods(
    firsts: Ints,
    lasts: Ints,
    events: Floats,
    readings: Floats,
    intervals: Ints,
    interval_of: Ints,
    owners: Ints,
    periods: Ints,
    times: Floats,
) -> int:
    """Fill the last three arrays with the fields of `PersonPeriods`, and return their length."""
    n = np.uint64(0)
    for i in range(len(events)):
        first, last = firsts[i], lasts[i]
        if first < last:
            for k in range(interval_of[first], interval_of[last - 1] + 1):
                start, stop = max(first, intervals[k]), min(last, intervals[k + 1])
                owners[n], periods[n] = i, k
                times[n] = readings[stop] - readings[start]
                n += np.uint64(1)
        if events[i]:
            owners[n], periods[n] = i, interval_of[last]
            times[n] = readings[last] - readings[last + 1]
            n += np.uint64(1)
    return int(n)
