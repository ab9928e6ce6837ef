"""Which rows are at risk at each event time, for a survival fit and for its metrics.

`y` is rows × 3, as `tables.lifetimes` lays it out. A row is at risk on (entry, exit], and with an
entry of 0 at time 0 too. Where times tie, events come before censoring.
"""

import numpy as np

from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT

# In the place of an event of another cause. It is the share of its cell that such a row is at risk.
COMPETING = 0.5


def is_at_risk(y: Floats, time: float) -> np.ndarray:
    has_entered = (y[:, ENTRY] < time) | (y[:, ENTRY] == 0)
    return has_entered & (y[:, DURATION] >= time)


def survived_spans(times: Floats, y: Floats) -> tuple[Ints, Ints]:
    """For each row, the start and the stop of the slice of the rising `times` that it survived."""
    starts = np.searchsorted(times, y[:, ENTRY], "right") * (y[:, ENTRY] > 0)
    before, up_to = (np.searchsorted(times, y[:, DURATION], side) for side in ("left", "right"))
    return starts, np.where(y[:, EVENT] > 0, before, up_to)


def span_sums(starts: Ints, stops: Ints, values: Floats, n_times: int) -> Floats:
    """At each time, the sum of the values of the rows whose slice holds it."""
    size = n_times + 1
    leaving = np.bincount(stops, values, size) - np.bincount(starts, values, size)
    # From the end, so that the last few rows are not lost in the rounding of all the others.
    return np.cumsum(leaving[::-1])[::-1][1:]


def at_risk_sums(starts: Ints, stops: Ints, events: Floats, values: Floats, n_times: int) -> Floats:
    """`span_sums` over the rows at risk: those that survive a time, or have their event then.

    A row whose event is `COMPETING` counts half at its own time, as in a life table.
    """
    ending = np.bincount(stops, values * events, n_times + 1)[:n_times]
    return span_sums(starts, stops, values, n_times) + ending


def for_cause(y: Floats, place: int) -> Floats:
    """The lifetimes that a cause-specific hazard is fitted to. Other events are `COMPETING`."""
    found = y[:, :CAUSE].copy()
    found[y[:, CAUSE] != place + 1, EVENT] *= COMPETING
    return found
