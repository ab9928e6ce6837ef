"""The time to an event, with a hazard ratio that is constant within each interval of time.

Time is cut into many short cells, and each interval is a run of them. An event has the probability
of its whole cell, by the complementary log-log link (Prentice and Gloeckler, 1978), so tied times
need no correction. Time is measured by a `Clock` that already follows the baseline, against which a
few intervals are enough.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, Family
from glasskern.families.clock import Clock
from glasskern.families.person_periods import PersonPeriodFamily, PersonPeriods
from glasskern.families.risk_sets import COMPETING, survived_spans
from glasskern.families.strata import Strata, sums_by_level
from glasskern.rows.batches import Batch
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import EVENT

# A power of two, so that a history is exact as a float. The cells must be fewer, and so must
# twice the strata.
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
    """y is a row's `_History` as one number, whose whole part is its event."""

    clock: Clock
    strata: Strata | None = None
    is_estimated: bool = False
    title = "hazard"
    link = "log"
    period_family = _Period()
    # A hazard has no ceiling, so a few events without a censored row nearby are easily memorised.
    least_noise = 1.0

    @classmethod
    def on(cls, clock: Clock, strata: Strata | None = None, is_estimated: bool = False) -> Self:
        starts, n_events = clock.intervals[:-1], clock.events.sum()
        return cls(
            clock,
            strata,
            is_estimated,
            baseline=np.zeros(len(starts)),
            shares=np.add.reduceat(clock.events, starts) / n_events,
            periods_per_row=(clock.at_risk[starts].sum() + n_events) / clock.n_rows,
        )

    def with_histories(self, batch: Batch) -> Batch:
        """The batch with each lifetime packed into one number, as this family reads its y."""
        first, last = survived_spans(self.clock.times, batch.y)
        nodes = self.strata.axis.locate(batch.X[:, self.strata.column])[0] if self.strata else 0
        rest = 2 * nodes + (batch.y[:, EVENT] == COMPETING)
        packed = (last + (first + rest / _BASE) / _BASE) / _BASE
        return replace(batch, y=np.floor(batch.y[:, EVENT]) + packed)

    @cached_property
    def ratios(self) -> Floats:
        """Strata × cells: each one's clock over that of all the rows."""
        return self.strata.ratios(self.clock) if self.strata else np.ones((1, 1))

    @cached_property
    def _readings(self) -> Floats:
        if not self.strata:
            return self.clock.readings[None]
        totals = np.cumsum(self.ratios * np.diff(self.clock.readings), axis=1)
        return np.pad(totals, ((0, 0), (1, 0)))

    def person_periods(self, y: Floats) -> PersonPeriods:
        intervals = self.clock.intervals
        interval_of = np.repeat(np.arange(len(intervals) - 1), np.diff(intervals))
        most = len(y) * len(intervals)
        room = np.empty(most, np.uint32), np.empty(most, np.uint8), np.empty(most)
        count = _write_periods(*_History.of(y), self._readings, intervals, interval_of, *room)
        return PersonPeriods(room[0][:count], room[1][:count], room[2][:count])

    @property
    def needs_estimate(self) -> bool:
        return not self.is_estimated

    def estimation_sums(
        self, y: Floats, linear: Floats, weights: Floats, inflations: Floats | float
    ) -> Floats:
        """Strata × cells: Σ w·exp(η) and Σ w over the rows at risk, for η without the time."""
        ratios = np.exp(np.clip(linear, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK))
        first, last, events, nodes = _History.of(y)
        rows, n_cells = (nodes, len(self._readings), first, last, events), len(self.clock.times)
        return np.array([sums_by_level(*rows, w, n_cells) for w in (weights * ratios, weights)])

    def reestimated(self, sums: Floats) -> Self:
        """The hazard of all rows together falls as the frail ones leave, even within an interval.

        A clock that ignored that would shrink strong effects by several per cent.
        """
        clock = replace(self.clock, risks=_mean_ratios(sums.sum(axis=1)))
        strata = self.strata and replace(self.strata, risks=_mean_ratios(sums))
        return self.on(clock, strata, is_estimated=True)


def _mean_ratios(sums: Floats) -> Floats:
    is_known = (sums > 0).all(axis=0)
    return np.where(is_known, sums[0] / np.where(is_known, sums[1], 1), 1)


class _History(NamedTuple):
    """A row survived the cells from `first` to before `last`, which holds any event.

    That is 1, or `COMPETING`. `nodes` are the rows' strata.
    """

    first: Ints
    last: Ints
    events: Floats
    nodes: Ints

    @classmethod
    def of(cls, y: Floats) -> "_History":
        whole = (y * _BASE**3).astype(np.int64)
        rest, first, last = (whole >> (k * _BITS) & (_BASE - 1) for k in range(3))
        return cls(first, last, np.floor(y) + COMPETING * (rest & 1), rest >> 1)


@compiled
def _write_periods(
    firsts: Ints,
    lasts: Ints,
    events: Floats,
    nodes: Ints,
    clocks: Floats,
    intervals: Ints,
    interval_of: Ints,
    owners: Ints,
    periods: Ints,
    times: Floats,
) -> int:
    """Fill the last three arrays with the fields of `PersonPeriods`, and return their length."""
    n = np.uint64(0)
    for i in range(len(events)):
        first, last, readings = firsts[i], lasts[i], clocks[nodes[i]]
        if first < last:
            for k in range(interval_of[first], interval_of[last - 1] + 1):
                start, stop = max(first, intervals[k]), min(last, intervals[k + 1])
                owners[n], periods[n] = i, k
                times[n] = readings[stop] - readings[start]
                n += np.uint64(1)
        if events[i]:
            owners[n], periods[n] = i, interval_of[last]
            length = readings[last + 1] - readings[last]
            times[n] = -length if events[i] == 1 else COMPETING * length
            n += np.uint64(1)
    return int(n)
