"""One column of a table's density: the states that a cell can be in, and its normal score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import field

from glasskern.functions.table.score_map import ScoreMap
from glasskern.runtime.values import Floats, Ints, Value, is_increasing

ORDINARY, MISSING, OTHER = -3, -2, -1
"""The places of the last three states. The last is anything that the column never holds."""


class Cells(NamedTuple):
    """Each cell's state; the scores that it leaves possible, if ordinary; and log dz/dx."""

    states: Ints
    low: Floats
    high: Floats
    log_rates: Floats


class Event(NamedTuple):
    """A cell is in one of the `states`, or is ordinary with a score from `low` to `high`."""

    states: Ints
    low: float = 0.0
    high: float = 0.0

    def ways(self) -> list[tuple[Ints, float, float]]:
        """The states and the range of scores of each part that is not empty."""
        ways = [(self.states, -np.inf, np.inf), (np.array([ORDINARY]), self.low, self.high)]
        return [(states, low, high) for states, low, high in ways if len(states) and low < high]


class TableAxis(Value, frozen=True):
    """The states: each of `values` (levels or point masses); an ordinary number; missing; other.

    Outside `bounds`, the density is 0.
    """

    values: Floats
    ordinary: ScoreMap | None = None
    has_missing: bool = field(default=False, name="has_gaps")
    bounds: tuple[float | None, float | None] = (None, None)

    def _check(self) -> None:
        self._require(is_increasing(self.values), "values must increase")
        self._require(len(self.values) or self.ordinary, "a column must hold some value")

    @property
    def size(self) -> int:
        return len(self.values) + 3

    @property
    def is_drawn(self) -> Floats:
        """1 for each state that training had, and 0 for the others."""
        return np.r_[np.ones(len(self.values)), self.ordinary is not None, self.has_missing, 0.0]

    def cells(self, x: Floats) -> Cells:
        with np.errstate(over="ignore"):  # Training may have had 0.1 in single precision.
            single = x.astype(np.float32).astype(float)
        x = np.where(
            np.isin(single, self.values[self.values % 1 != 0]) & ~np.isin(x, self.values), single, x
        )
        states = np.where(np.isnan(x), self.size + MISSING, self.size + OTHER)
        is_listed = np.isin(x, self.values)
        states[is_listed] = np.searchsorted(self.values, x[is_listed])
        low, high, log_rates = np.full(len(x), -np.inf), np.full(len(x), np.inf), np.zeros(len(x))
        if self.ordinary:
            rows = np.flatnonzero(states == self.size + OTHER)
            nearest = self.ordinary.rounded(x[rows])
            is_listed = np.isin(nearest, self.values)
            states[rows[is_listed]] = np.searchsorted(self.values, nearest[is_listed])
            first, last, rates = self.ordinary.cells(x[rows])
            kept = (first < np.inf) & (last > -np.inf) & ~is_listed
            rows = rows[kept]
            states[rows] = self.size + ORDINARY
            low[rows], high[rows], log_rates[rows] = first[kept], last[kept], rates[kept]
        least, most = np.array(self.bounds, float)
        if self.ordinary:
            x, (least, most) = map(self.ordinary.snapped, (x, np.array([least, most])))
        log_rates[(x < least) | (x > most)] = -np.inf
        return Cells(states, low, high, log_rates)

    def between(self, low: float, high: float) -> Event:
        if self.ordinary:
            low, high = self.ordinary.snapped(np.array([low, high], float))
        states = np.flatnonzero((low <= self.values) & (self.values <= high))
        if not self.ordinary:
            return Event(states)
        first, last = self.ordinary.between(np.array([low]), np.array([high]))
        return Event(states, float(first[0]), float(last[0]))

    def nearest(self, x: Floats) -> Floats:
        """The nearest values that the column can hold."""
        if self.ordinary:
            return self.ordinary.nearest(x)
        return self.values[np.abs(x[:, None] - self.values).argmin(axis=1)]


def scored_columns(axes: Sequence[TableAxis]) -> list[int]:
    """The columns that hold ordinary numbers, and so have a normal score."""
    return [j for j, axis in enumerate(axes) if axis.ordinary]


def row_cells(axes: Sequence[TableAxis], X: Floats, is_known: Any = True) -> Cells:
    """Rows × columns of states, with −1 where unknown; rows × scores of ends; each row's rate."""
    cells = zip(*(axis.cells(x) for axis, x in zip(axes, X.T, strict=True)), strict=True)
    states, low, high, log_rates = (
        np.where(is_known, np.column_stack(each), unknown)
        for each, unknown in zip(cells, (-1, -np.inf, np.inf, 0.0), strict=True)
    )
    low, high = (np.ascontiguousarray(end[:, scored_columns(axes)]) for end in (low, high))
    return Cells(states, low, high, log_rates.sum(axis=1))
