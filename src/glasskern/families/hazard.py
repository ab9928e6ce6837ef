"""The time to an event, with a hazard ratio that is constant within each stretch of time.

Time is cut into many short cells, and each stretch is a run of them. An event has the probability
of its whole cell (Prentice and Gloeckler, 1978), so tied times need no correction. Time is measured
by a *clock*, the cumulative hazard of all rows together, against which a few stretches are enough.
"""

from dataclasses import dataclass

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, Family
from glasskern.families.staged import Pieces, StagedFamily
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

# A power of two, so that a history is exact as a float. The cells must be fewer.
CELL_BASE = 4096


def histories(first: Ints, last: Ints, events: Floats) -> Floats:
    """Each row's target as one number: it survived the cells from `first` to before `last`.

    Any event is in the cell `last`.
    """
    history: Floats = events + (last + first / CELL_BASE) / CELL_BASE
    return history


class _Interval(Family):
    """A piece survived the clock's time y, or had its event within the time −y.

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
class Hazard(StagedFamily):
    """`clock` is read at each cell's start, and at the end. y comes from `histories`.

    `stretches` holds each stretch's first cell, and then the number of cells.
    """

    clock: Floats
    stretches: Ints
    title = "hazard"
    link = "log"
    piece_family = _Interval()

    def pieces(self, y: Floats) -> Pieces:
        n_stretches = len(self.stretches) - 1
        stretch_of = np.repeat(np.arange(n_stretches), np.diff(self.stretches))
        most = len(y) * (n_stretches + 1)
        room = np.empty(most, np.uint32), np.empty(most, np.uint8), np.empty(most)
        count = _write_pieces(y, self.clock, self.stretches, stretch_of, *room)
        return Pieces(room[0][:count], room[1][:count], room[2][:count])


@compiled
def _write_pieces(
    y: Floats,
    clock: Floats,
    stretches: Ints,
    stretch_of: Ints,
    owners: Ints,
    stages: Ints,
    times: Floats,
) -> int:
    n = np.uint64(0)
    for i in range(len(y)):
        whole = int(y[i] * CELL_BASE * CELL_BASE)
        first, last = whole % CELL_BASE, whole // CELL_BASE % CELL_BASE
        if first < last:
            for k in range(stretch_of[first], stretch_of[last - 1] + 1):
                owners[n], stages[n] = i, k
                times[n] = clock[min(last, stretches[k + 1])] - clock[max(first, stretches[k])]
                n += np.uint64(1)
        if y[i] >= 1:
            owners[n], stages[n], times[n] = i, stretch_of[last], clock[last] - clock[last + 1]
            n += np.uint64(1)
    return int(n)
