"""Strata, as in a stratified Cox model: each level's clock, as a ratio to that of all the rows.

Such a ratio is a step function that follows the level's own Kaplan-Meier curve, and has the mean 1.
The column's own term then says how high the level's hazard is in all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.clock import Clock
from glasskern.families.risk_sets import at_risk_sums, survived_spans
from glasskern.functions.axes import Axis
from glasskern.model.hazards import EMPTY_STEP
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import EVENT

# The chance that a table gets strata though no level needs them.
_FALSE_ALARMS = 1e-3


@dataclass(frozen=True)
class Strata:
    """The arrays are nodes of the `axis` × cells, and mean what those of a `Clock` do."""

    column: int
    axis: Axis
    events: Floats
    at_risk: Floats
    risks: Floats

    def ratios(self, clock: Clock) -> Floats:
        """Observed over expected events in each step. It is 1 where a level has none at risk."""
        found = np.ones(self.events.shape)
        for node, own, expected in self._levels(clock):
            steps = own.steps_against(expected)
            seen, due = (np.add.reduceat(each, steps[:-1]) for each in (own.observed, expected))
            ratios = (seen + EMPTY_STEP) / (due * seen.sum() / due.sum() + EMPTY_STEP)
            ratios = np.repeat(ratios, np.diff(steps))
            found[node] = np.where(expected > 0, ratios / np.average(ratios, weights=expected), 1)
        return found

    def expected(self, clock: Clock) -> Floats:
        """The events that each level would have in each cell by the common clock."""
        return np.asarray(self.at_risk * self.risks * np.diff(clock.readings))

    def misfit(self, clock: Clock) -> tuple[float, int]:
        """The largest 2·n·D² among the levels and windows, and how many of those there are.

        D is Kolmogorov's distance between the times of a level's n events and those that the hazard
        of all rows gives it. By chance, 2·n·D² passes z with at most 2·exp(−z) (Massart, 1990). A
        window is an interval, within which no pair with the time could follow a level. One of a
        single cell, such as a date of renewal, takes in the cell before it.
        """
        found, starts = [0.0], clock.intervals[:-1]
        starts = np.where(np.diff(clock.intervals) > 1, starts, np.maximum(starts - 1, 0))
        windows = list(map(slice, starts, clock.intervals[1:]))
        for _, own, _ in self._levels(clock):
            expected = own.at_risk * clock.observed / clock.at_risk
            for window in windows:
                seen, due = np.cumsum(own.observed[window]), np.cumsum(expected[window])
                if seen[-1] > 0 and due[-1] > 0:
                    distance = np.abs(seen / seen[-1] - due / due[-1]).max()
                    found.append(2 * own.events[window].sum() * distance**2)
        return max(found), len(found)

    def _levels(self, clock: Clock) -> Iterator[tuple[int, Clock, Floats]]:
        for node, expected in enumerate(self.expected(clock)):
            if expected.any():
                at_risk = np.maximum(self.at_risk[node], 1e-9)
                yield node, replace(clock, events=self.events[node], at_risk=at_risk), expected


def count_strata(batches: Batches[Batch], clock: Clock, axes: Mapping[int, Axis]) -> list[Strata]:
    """For each of these columns, in one pass."""
    sums, found = batches.total(partial(_sums, clock.times, axes)), []
    for j, axis in axes.items():
        events, at_risk = sums[j] * (clock.n_rows / sums["weights"])
        found.append(Strata(j, axis, events, np.maximum(at_risk, events), np.ones(events.shape)))
    return found


def demanded_strata(candidates: list[Strata], clock: Clock) -> Strata | None:
    """The column whose levels differ most in when their events come, if that is beyond chance."""
    misfits, counts = np.transpose([each.misfit(clock) for each in candidates])
    is_clear = misfits.max() > np.log(2 * counts.sum() / _FALSE_ALARMS)
    return candidates[int(misfits.argmax())] if is_clear else None


def sums_by_level(
    nodes: Ints, n_nodes: int, first: Ints, last: Ints, shares: Floats, values: Floats, n_cells: int
) -> Floats:
    """Nodes × cells: `at_risk_sums` within each level."""
    starts, size = nodes * (n_cells + 1), n_nodes * (n_cells + 1)
    spans = starts + first, starts + last
    # Counting tells exactly where nobody is at risk, which a difference of weights would not.
    sums, counts = (at_risk_sums(*spans, shares, v, size) for v in (values, np.ones(len(values))))
    return (np.maximum(sums, 0) * (counts > 0)).reshape(n_nodes, -1)[:, :-1]


def _sums(times: Floats, axes: Mapping[int, Axis], batch: Batch) -> Sums:
    (first, last), shares = survived_spans(times, batch.y), batch.y[:, EVENT]
    weights, n_cells = batch.weights, len(times)
    found = Sums(weights=weights.sum())
    for j, axis in axes.items():
        nodes = axis.locate(batch.X[:, j])[0]
        cells = nodes * (n_cells + 1) + last
        events = np.bincount(cells, weights * (shares == 1), axis.size * (n_cells + 1))
        at_risk = sums_by_level(nodes, axis.size, first, last, shares, weights, n_cells)
        found[j] = np.array([events.reshape(axis.size, -1)[:, :-1], at_risk])
    return found
