"""The time scale of a survival fit: its cells, its intervals, and the clock that it is read by.

Cells end at the event times, or at about 2,000 of their quantiles. The clock is Breslow's estimate
of the baseline's cumulative hazard, in as few straight steps as stay well inside the Kaplan-Meier
confidence interval. Like the knots of a curve, all this is chosen before the final convex fit.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from glasskern.families.risk_sets import at_risk_sums, survived_spans
from glasskern.functions.axes import NumberAxis
from glasskern.model.hazards import EMPTY_STEP
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT

# Each interval has an intercept of its own, which needs some events and slows the fit.
_MOST_INTERVALS, _EVENTS_PER_INTERVAL = 12, 10
# In standard errors of the Kaplan-Meier curve: how far a step may stray from it.
_TOLERANCE = 0.5
# The same on the scale of log(−log S), just inside the 95% confidence interval.
_CONFIDENCE_LIMIT = 1.8
# The share of the events that have happened by the `horizon`.
_HORIZON_SHARE = 2 / 3
# Sums of weights that differ by less are equal but for rounding.
_TIE = 1e-9


@dataclass(frozen=True)
class Clock:
    """Cell m runs from `edges[m]` to `edges[m + 1]`, and holds the events up to `times[m]`.

    A cell ends at its time, except that events at 0 get a short cell after 0. The first cell starts
    at the first entry. `events` and `at_risk` count effective rows, whatever the weights' scale.
    `risks` is the mean hazard ratio of the rows at risk. `time_after` is the time that rows spent
    at risk after the last event.

    `intervals` and `steps` are runs of cells. Each lists its runs' first cells, and then the number
    of cells.
    """

    times: Floats
    edges: Floats
    events: Floats
    at_risk: Floats
    risks: Floats
    time_after: float
    n_rows: float

    @property
    def horizon(self) -> float:
        return float(self.edges[_cells_reaching(self.events, np.array([_HORIZON_SHARE]))[0]])

    @cached_property
    def intervals(self) -> Ints:
        count = int(np.clip(self.events.sum() / _EVENTS_PER_INTERVAL + _TIE, 1, _MOST_INTERVALS))
        inner = _cells_reaching(self.events, np.arange(1, count) / count)
        inner = inner[inner <= np.flatnonzero(self.events)[-1]]
        return np.unique(np.r_[0, inner, len(self.times)])

    @cached_property
    def steps(self) -> Ints:
        tolerances = _tolerances(self.events, self.at_risk)
        return _steps(self.intervals, self.observed, self.exposures, tolerances)

    def steps_against(self, expected: Floats) -> Ints:
        """Those of one level's ratio to the events that are `expected` of it.

        It needs a surplus of two events, where all rows together need less than one.
        """
        tolerances = (1 - _tolerances(self.events, self.at_risk)[1]) * np.array([[1], [-1]])
        return _steps(np.array([0, len(self.times)]), self.observed, expected, tolerances)

    @cached_property
    def exposures(self) -> Floats:
        return self.at_risk * self.risks * np.diff(self.edges)

    @cached_property
    def rates(self) -> Floats:
        """The hazard in each step, and last that after the last event.

        There the last interval's hazard counts as half an event, against those that did not come.
        """
        last = slice(self.intervals[-2], None)
        observed, exposures = self.observed[last].sum(), self.exposures[last].sum()
        missed = self.time_after * self.risks[-1] * observed / exposures
        return np.r_[
            self.mean_rates(self.steps), observed / exposures * EMPTY_STEP / (EMPTY_STEP + missed)
        ]

    @cached_property
    def readings(self) -> Floats:
        """The cumulative hazard at each edge."""
        rates = np.repeat(self.rates[:-1], np.diff(self.steps))
        return np.r_[0, np.cumsum(rates * np.diff(self.edges))]

    def mean_rates(self, runs: Ints) -> Floats:
        """The hazard in each run of cells: the steps, or the intervals."""
        observed, exposures = (
            np.add.reduceat(c, runs[:-1]) for c in (self.observed, self.exposures)
        )
        rates: Floats = np.where(observed > 0, observed, EMPTY_STEP) / exposures
        return rates

    def axis(self, first_cells: Ints) -> NumberAxis:
        """A cell holds its end but not its start, so each knot lies just after an edge."""
        knots = np.nextafter(self.edges[first_cells], np.inf)
        return NumberAxis(np.r_[self.edges[0], knots[1:]], stepped=True)

    @cached_property
    def observed(self) -> Floats:
        """−n·log(1 − d/n) for d events among n, which is about d unless many are tied.

        Where all who are left have their event, half a row is taken to survive.

        With late entry, a few early rows would settle everyone's later survival. So as in Lai and
        Ying (1991), a risk set says little while n is under the cube root m of the largest
        that follows. It counts (n/m)² as much.
        """
        shares = np.minimum(self.events / self.at_risk, 1 - 0.5 / (self.at_risk + 1))
        enough = np.cbrt(np.maximum.accumulate(self.at_risk[::-1])[::-1])
        credibility = np.minimum(np.maximum(self.at_risk, 1) / enough, 1) ** 2
        return -self.at_risk * np.log1p(-shares) * credibility


def choose_clock(
    batches: Batches[Batch], name: str = "duration", times: Floats | None = None
) -> Clock:
    """The batches' y holds lifetimes, with at least one event. `name` is the duration's.

    One of several causes is given the `times` of them all.
    """
    if times is None:
        times = column_values(batches.map(_event_times), {0: ()})[0].values
    largest = max(batches.total(_largest_weight))
    sums = batches.total(partial(_risk_sums, times, largest))
    scale = _rows_per_weight(*sums["of_kinds"])
    events = scale * sums["events"]
    at_risk = np.maximum(scale * sums["at_risk"], events)
    edges = np.r_[min(batches.total(_first_entry)), times]
    if not times[0]:
        edges[1] = min(batches.total(_shortest_time)) / 2
    if np.isinf(edges[1]):
        raise ValueError(f"The duration {name!r} is 0 in every row, so no time is observed.")

    risks = np.ones(len(times))
    time_after, n_rows = scale * sums["time_after"], scale * sums["weights"]
    return Clock(times, edges, events, at_risk, risks, time_after, n_rows)


def _rows_per_weight(of_events: Floats, of_others: Floats) -> float:
    """Σ w·r² / Σ w²·r², from both kinds' Σ w and Σ w². r is 1 for an event, and else their share.

    If every event was kept and a sample of the others, each event so counts almost in full.
    """
    share = of_events[0] / (of_events[0] + of_others[0])
    once, twice = of_events + share**2 * of_others
    return float(once / twice)


def _cells_reaching(events: Floats, shares: Floats) -> Ints:
    """How many cells it takes to hold each share of the events."""
    return 1 + np.searchsorted(np.cumsum(events) / events.sum(), shares - _TIE)


def _tolerances(events: Floats, at_risk: Floats) -> Floats:
    """In events, for too many and for too few. At the start those are far from alike.

    After a time with few at risk, Greenwood's error would stay large for good.
    """
    so_far = np.cumsum(events)
    so_far[so_far == 0] = 1
    greenwood = at_risk * np.sqrt(np.cumsum(events / at_risk**2))
    either = _TOLERANCE * np.minimum(greenwood, np.sqrt(so_far)) + 1
    return np.array(
        [np.minimum(either, -so_far * np.expm1(-_CONFIDENCE_LIMIT / np.sqrt(so_far))), -either]
    )


def _steps(intervals: Ints, observed: Floats, exposed: Floats, tolerances: Floats) -> Ints:
    """Split each run of cells where its events are furthest from those of one constant hazard."""
    found, runs = list(intervals), list(pairwise(intervals))
    while runs:
        first, end = runs.pop()
        seen, expected = np.cumsum(observed[first:end]), np.cumsum(exposed[first:end])
        surplus = seen - expected * (seen[-1] / expected[-1])
        misses = np.max(surplus / tolerances[:, first:end], axis=0)
        worst = int(misses.astype(np.float32).argmax())  # So that rounding breaks no tie.
        if misses[worst] > 1 + _TIE:
            found.append(middle := first + worst + 1)
            runs += [(first, middle), (middle, end)]
    return np.unique(found)


def _event_times(batch: Batch) -> Batch:
    times = np.where(batch.y[:, EVENT] > 0, batch.y[:, DURATION], np.nan)
    return Batch(times[:, None], None, batch.weights)


def _largest_weight(batch: Batch) -> list[float]:
    return [float(batch.weights.max())]


def _first_entry(batch: Batch) -> list[float]:
    return [float(batch.y[:, ENTRY].min())]


def _shortest_time(batch: Batch) -> list[float]:
    times = batch.y[:, [DURATION, ENTRY]]
    return [float(times[times > 0].min(initial=np.inf))]


def _risk_sums(times: Floats, unit: float, batch: Batch) -> Sums:
    """With weights in this unit: two sums for each cell, and some over all the rows."""
    y, weights, n_cells = batch.y, batch.weights / unit, len(times)
    first, last = survived_spans(times, y)
    after = np.maximum(y[:, DURATION] - np.maximum(y[:, ENTRY], times[-1]), 0)
    is_event, powers = y[:, EVENT] == 1, np.array([weights, weights**2 / batch.counts])
    return Sums(
        events=np.bincount(last, weights * is_event, n_cells + 1)[:n_cells],
        at_risk=at_risk_sums(first, last, y[:, EVENT], weights, n_cells),
        weights=weights.sum(),
        of_kinds=np.array([powers @ is_event, powers @ ~is_event]),
        time_after=weights @ after,
    )
