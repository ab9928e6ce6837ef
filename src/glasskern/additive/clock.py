"""The time scale of a survival fit: its cells, its stretches, and the clock that it is read by.

Cells end at the event times, or at about 2,000 of their quantiles. The clock is the cumulative
hazard of all rows together, in as few straight steps as stay well inside the Kaplan-Meier band.
Like the knots of a curve, all this is chosen before the convex fit.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from glasskern.families.hazard import Hazard, histories
from glasskern.functions.axes import NumberAxis
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT

# Each stretch has an intercept of its own, which needs some events. The fit's time grows with them.
_MOST_STRETCHES, _EVENTS_PER_STRETCH = 12, 10
# In standard errors of the Kaplan-Meier curve: how far a step may stray from it.
_TOLERANCE = 0.5
# Of the events, by `horizon`.
_HORIZON_SHARE = 2 / 3
# Sums of weights that differ by less are equal but for rounding.
_TIE = 1e-9


@dataclass(frozen=True)
class Clock:
    """Cell m runs from `edges[m]` to `edges[m + 1]`, and holds the events up to `times[m]`.

    Those are the same, but that events at 0 get a short cell after it. `steps` and `stretches`
    each list first cells, and then the number of cells. `rates` holds the hazard in each step, and
    last that after the last event. Counts are in rows of evidence, whatever the weights' scale.
    """

    times: Floats
    edges: Floats
    events: Floats
    at_risk: Floats
    stretches: Ints
    steps: Ints
    rates: Floats
    pieces_per_row: float

    @property
    def horizon(self) -> float:
        return float(self.edges[_cells_reaching(self.events, np.array([_HORIZON_SHARE]))[0]])

    @property
    def family(self) -> Hazard:
        rates = np.repeat(self.rates[:-1], np.diff(self.steps))
        shares = np.add.reduceat(self.events, self.stretches[:-1]) / self.events.sum()
        return Hazard(
            np.r_[0, np.cumsum(rates * np.diff(self.edges))],
            self.stretches,
            baseline=np.zeros(len(shares)),
            shares=shares,
            pieces_per_row=self.pieces_per_row,
        )

    def axis(self, first_cells: Ints) -> NumberAxis:
        """A cell holds its end but not its start, so each knot lies just after an edge."""
        knots = np.nextafter(self.edges[first_cells], np.inf)
        return NumberAxis(np.r_[0, knots[1:]], stepped=True)

    def with_histories(self, batch: Batch) -> Batch:
        return replace(batch, y=histories(*_cells(self.times, batch.y), batch.y[:, EVENT]))


def choose_clock(batches: Batches[Batch], frequency_weights: bool) -> Clock:
    """The batches' y holds lifetimes, with at least one event after the time 0."""
    times = column_values(batches.map(_event_times), {0: ()})[0].values
    largest = max(batches.total(_largest_weight))
    sums = batches.total(partial(_risk_sums, times, largest))
    total, squares, time_after = sums[2, :3]
    scale = largest if frequency_weights else total / squares
    events, at_risk = scale * sums[0, : len(times)], scale * sums[1, : len(times)]
    at_risk = np.maximum(at_risk, events)
    edges = np.r_[0, times]
    if not times[0]:
        edges[1] = min(batches.total(_shortest_time)) / 2

    count = int(np.clip(events.sum() / _EVENTS_PER_STRETCH + _TIE, 1, _MOST_STRETCHES))
    stretches = np.unique(
        np.r_[0, _cells_reaching(events, np.arange(1, count) / count), len(times)]
    )
    # Where all who are left have their event, half a row is taken to survive.
    jumps = -np.log1p(-np.minimum(events / at_risk, 1 - 0.5 / (at_risk + 1)))
    observed, exposed = at_risk * jumps, at_risk * np.diff(edges)
    steps = _steps(stretches, observed, exposed, _tolerances(events, at_risk))
    rates = np.add.reduceat(observed, steps[:-1]) / np.add.reduceat(exposed, steps[:-1])
    # The last stretch's hazard counts as half an event, against the time that passed without one.
    last = slice(stretches[-2], None)
    after = 0.5 / (0.5 * exposed[last].sum() / observed[last].sum() + scale * time_after)
    pieces = (at_risk[stretches[:-1]].sum() + events.sum()) / (scale * total)
    return Clock(times, edges, events, at_risk, stretches, steps, np.r_[rates, after], pieces)


def _cells_reaching(events: Floats, shares: Floats) -> Ints:
    """How many cells it takes to hold each share of the events."""
    return 1 + np.searchsorted(np.cumsum(events) / events.sum(), shares - _TIE)


def _tolerances(events: Floats, at_risk: Floats) -> Floats:
    """In events. After a time with few at risk, Greenwood's error would stay large for good."""
    greenwood = at_risk * np.sqrt(np.cumsum(events / at_risk**2))
    tolerances: Floats = _TOLERANCE * np.minimum(greenwood, np.sqrt(np.cumsum(events))) + 1
    return tolerances


def _steps(stretches: Ints, observed: Floats, exposed: Floats, tolerances: Floats) -> Ints:
    """Split each run of cells where its events are furthest from those of one constant hazard."""
    found, runs = list(stretches), list(pairwise(stretches))
    while runs:
        first, end = runs.pop()
        seen, expected = np.cumsum(observed[first:end]), np.cumsum(exposed[first:end])
        misses = np.abs(seen - expected * (seen[-1] / expected[-1])) / tolerances[first:end]
        worst = int(misses.astype(np.float32).argmax())  # So that rounding breaks no tie.
        if misses[worst] > 1 + _TIE:
            found.append(middle := first + worst + 1)
            runs += [(first, middle), (middle, end)]
    return np.unique(found)


def _cells(times: Floats, y: Floats) -> tuple[Ints, Ints]:
    """A row is at risk on (entry, exit]: its first cell, and the first that it did not survive."""
    first = np.searchsorted(times, y[:, ENTRY], "right") * (y[:, ENTRY] > 0)
    last = np.searchsorted(times, y[:, DURATION], "right")
    ends_with_event = (y[:, EVENT] > 0) & (last > 0) & (times[last - 1] == y[:, DURATION])
    return first, last - ends_with_event


def _event_times(batch: Batch) -> Batch:
    times = np.where(batch.y[:, EVENT] > 0, batch.y[:, DURATION], np.nan)
    return Batch(times[:, None], None, batch.weights)


def _largest_weight(batch: Batch) -> list[float]:
    return [float(batch.weights.max())]


def _shortest_time(batch: Batch) -> list[float]:
    times = batch.y[:, [DURATION, ENTRY]]
    return [float(times[times > 0].min(initial=np.inf))]


def _risk_sums(times: Floats, unit: float, batch: Batch) -> Floats:
    """Each cell's events and rows at risk; then Σ w, Σ w² and the time after the last event."""
    y, weights, size = batch.y, batch.weights / unit, len(times) + 3
    first, last = _cells(times, y)
    events = np.bincount(last, weights * y[:, EVENT], size)
    leaving = np.bincount(last, weights, size) - np.bincount(first, weights, size)
    # From the end, so that the last few rows are not lost in the rounding of all the others.
    survivors = np.r_[np.cumsum(leaving[::-1])[-2::-1], 0]
    after = np.maximum(y[:, DURATION] - np.maximum(y[:, ENTRY], times[-1]), 0)
    totals = np.pad([weights.sum(), weights @ weights, weights @ after], (0, size - 3))
    return np.array([events, survivors + events, totals])
