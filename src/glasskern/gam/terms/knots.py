"""Where a curve may bend: knots at values of the data."""

from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints

# Far above rounding and far below any real difference: a tie falls the same way in any unit.
_TIE = 1e-6


@dataclass(frozen=True)
class Knots:
    """With the coordinate t of each in [0, 1], by which the prior measures distance."""

    values: Floats
    coordinates: Floats


def choose_knots(summary: ValueWeights, max_knots: int) -> Knots:
    """Take data values evenly spaced in 0.5·ECDF + 0.35·rank + 0.15·range.

    Each of the three runs from 0 to 1; rank is among the distinct values. The coordinates are
    t = ½·ECDF + ½·range. Against outliers, range counts no step between neighbouring values as
    more than their 10–90% spread, and both ends of such a step become knots.
    """
    summary = summary.thinned()
    values = summary.values
    if len(values) < 2:
        return Knots(values if len(values) else np.zeros(1), np.zeros(1))
    steps = np.diff(values)
    low, high = values[np.round(np.array([0.1, 0.9]) * (len(values) - 1) + _TIE).astype(int)]
    in_range = _to_unit(np.r_[0, np.cumsum(np.minimum(steps, high - low))])
    ecdf = _to_unit(np.cumsum(summary.weights) - summary.weights / 2)
    chosen: Ints = np.arange(len(values))
    if len(values) > max_knots:
        wide = np.flatnonzero(steps > (high - low) * (1 + _TIE))
        wide = wide[np.argsort(-steps[wide], kind="stable")[: (max_knots - 2) // 4]]
        spacing = 0.5 * ecdf + 0.35 * np.linspace(0, 1, len(values)) + 0.15 * in_range
        even = evenly_spaced(spacing, max_knots - 2 * len(wide))
        chosen = np.unique(np.r_[even, wide, wide + 1])
    return Knots(values[chosen], (ecdf[chosen] + in_range[chosen]) / 2)


def step_coordinates(summary: ValueWeights, starts: Floats) -> Floats:
    """A step's coordinate is the mean of those that its values have on a curve."""
    fine = choose_knots(summary, len(summary.values))
    steps = NumberAxis(starts, stepped=True).locate(summary.values)[0]
    weights = np.bincount(steps, summary.weights, len(starts))
    if len(starts) < 3 or not weights.all():
        return np.linspace(0, 1, len(starts))
    coordinates = np.interp(summary.values, fine.values, fine.coordinates)
    return _to_unit(np.bincount(steps, summary.weights * coordinates) / weights)


def evenly_spaced(coordinates: Floats, count: int) -> Ints:
    """The indices of up to `count` increasing `coordinates`, nearest to even steps from 0 to 1.

    Several steps fall on a heavily tied value, so the steps shrink until the count is used.
    """
    midpoints = (coordinates[1:] + coordinates[:-1]) / 2
    chosen, steps = np.array([0, len(coordinates) - 1]), 2
    while len(chosen) < min(count, len(coordinates)):
        steps += count - len(chosen)
        inner = np.searchsorted(midpoints, np.linspace(0, 1, steps)[1:-1] + _TIE)
        finer = np.unique(np.r_[0, inner, len(coordinates) - 1])
        if len(finer) > count or steps > 20 * count:
            break
        chosen = finer
    return chosen


def _to_unit(increasing: Floats) -> Floats:
    return (increasing - increasing[0]) / (increasing[-1] - increasing[0])
