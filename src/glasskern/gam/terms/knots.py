"""A column's knots, at which its curve may bend: on a line, around a cycle or as steps."""

from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints

# Far above rounding and far below any real difference: a tie falls the same way in any unit.
_TIE = 1e-6
# Of a day: from 23:30, a day's effect turns into the next one's.
_LATEST_IN_DAY = 0.98
# For the prior, a day's two ends are this far apart, where two days are 1.
_WITHIN_DAY = 0.25


@dataclass(frozen=True)
class Knots:
    """Knots, and the place t of each in [0, 1] by which the prior measures distance.

    Those of a cycle's ends that are `tied` have no effect of their own, but close the circle.
    """

    values: Floats
    places: Floats
    tied: tuple[int, ...] = ()


def choose_knots(summary: ValueWeights, max_knots: int) -> Knots:
    """Take data values evenly spaced in 0.5·ECDF + 0.35·rank + 0.15·range.

    Each of the three runs from 0 to 1; rank is among the distinct values. The places are
    t = ½·ECDF + ½·range. Against outliers, range counts no gap between neighbouring values as
    more than their 10–90% spread, and both ends of such a gap become knots.
    """
    summary = summary.thinned()
    values = summary.values
    if len(values) < 2:
        return Knots(values if len(values) else np.zeros(1), np.zeros(1))
    gaps = np.diff(values)
    low, high = values[np.round(np.array([0.1, 0.9]) * (len(values) - 1) + _TIE).astype(int)]
    in_range = _to_unit(np.r_[0, np.cumsum(np.minimum(gaps, high - low))])
    ecdf = _to_unit(np.cumsum(summary.weights) - summary.weights / 2)
    chosen: Ints = np.arange(len(values))
    if len(values) > max_knots:
        wide = np.flatnonzero(gaps > (high - low) * (1 + _TIE))
        wide = wide[np.argsort(-gaps[wide], kind="stable")[: (max_knots - 2) // 4]]
        spacing = 0.5 * ecdf + 0.35 * np.linspace(0, 1, len(values)) + 0.15 * in_range
        even = evenly_spaced(spacing, max_knots - 2 * len(wide))
        chosen = np.unique(np.r_[even, wide, wide + 1])
    return Knots(values[chosen], (ecdf[chosen] + in_range[chosen]) / 2)


def cycle_knots(summary: ValueWeights, max_knots: int, period: float, by_day: bool) -> Knots:
    """Data values around a circle, between knots at 0 and at the period.

    `by_day`, they are each day's earliest and latest, so that a weekend can start within an hour.
    """
    summary = ValueWeights.of(summary.values % period, summary.weights)
    values = summary.values[summary.values < period]  # A tiny negative one rounds up to that.
    if by_day:
        days = np.split(values, np.flatnonzero(np.diff(np.floor(values))) + 1)
        ends = [(day[:1], day[day % 1 <= _LATEST_IN_DAY][-1:]) for day in days]
        own = np.unique(np.concatenate([each for two in ends for each in two]))
    elif len(values) > max_knots:
        own = choose_knots(ValueWeights(values, summary.weights[: len(values)]), max_knots).values
    else:
        own = values
    # Two knots that all but meet across the seam could differ by a step.
    if len(own) > 2 and own[0] + period - own[-1] < np.median(np.diff(own)) / 2 and not by_day:
        own = own[:-1]
    knots = np.unique(np.r_[0, own, period])
    places = (np.floor(knots) + _WITHIN_DAY * (knots % 1) if by_day else knots) / period
    return Knots(knots, places, tuple(np.flatnonzero(~np.isin(knots, own)).tolist()))


def step_knots(summary: ValueWeights, starts: Floats, period: float | None) -> Knots:
    """A step's place is the mean of those that its values have on a curve. A cycle's are even."""
    if period is not None:
        return Knots(np.r_[starts, period], np.linspace(0, 1, len(starts) + 1), (len(starts),))
    fine = choose_knots(summary, len(summary.values))
    steps = NumberAxis(starts, stepped=True).locate(summary.values)[0]
    weights = np.bincount(steps, summary.weights, len(starts))
    if len(starts) < 3 or not weights.all():
        return Knots(starts, np.linspace(0, 1, len(starts)))
    places = np.interp(summary.values, fine.values, fine.places)
    return Knots(starts, _to_unit(np.bincount(steps, summary.weights * places) / weights))


def evenly_spaced(places: Floats, count: int) -> Ints:
    """The indices of up to `count` of the increasing `places`, nearest to even steps from 0 to 1.

    Several steps fall on a heavily tied value, so the steps shrink until the count is used.
    """
    midpoints = (places[1:] + places[:-1]) / 2
    chosen, steps = np.array([0, len(places) - 1]), 2
    while len(chosen) < min(count, len(places)):
        steps += count - len(chosen)
        inner = np.searchsorted(midpoints, np.linspace(0, 1, steps)[1:-1] + _TIE)
        finer = np.unique(np.r_[0, inner, len(places) - 1])
        if len(finer) > count or steps > 20 * count:
            break
        chosen = finer
    return chosen


def _to_unit(increasing: Floats) -> Floats:
    return (increasing - increasing[0]) / (increasing[-1] - increasing[0])
