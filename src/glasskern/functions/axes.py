"""Axes: a column's values laid out as nodes, each of which can hold one effect.

A row's *position* on an axis is i + t: it counts 1 − t towards node i and t towards node i + 1.
That is the hat basis. The last node is always that of a missing value.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from msgspec import field
from msgspec.structs import force_setattr

from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.lookup import count_at_most, find_positions
from glasskern.runtime.values import Floats, Ints, Value, is_increasing
from glasskern.tables.narrow_floats import step_aliases, without_aliases

Location = tuple[Ints, Floats]
"""For each row, its node and its share of the next one."""

# Near 0 floats are so close that a step between two neighbours would have no finite slope.
_NARROWEST = 1e-150


class NumberAxis(Value, frozen=True, dict=True, tag="numbers"):
    """Nodes: the knots, the special codes, missing. Effects beyond them are flat or `straight`.

    If it is `stepped`, a knot's effect holds up to the next knot, with no line between them.
    With a `period`, the knots run from 0 to that, and any other value is read at its remainder.
    """

    knots: Floats
    special: Floats = field(default_factory=lambda: np.empty(0))
    straight: bool = False
    stepped: bool = False
    period: float | None = None

    def _check(self) -> None:
        self._require(is_increasing(self.knots) and self.knots.size, "knots must increase")
        self._require(is_increasing(self.special), "special codes must increase")
        self._require(not (self.straight and self.stepped), "steps cannot go on straight")
        self._require(self.period is None or self.period == self.knots[-1] > 0, "a cycle must end")
        if self.period is not None:  # A file spells 365 and 365.0 apart, and reads both as floats.
            force_setattr(self, "period", float(self.period))

    @property
    def size(self) -> int:
        return len(self.knots) + len(self.special) + 1

    @property
    def key(self) -> Hashable:
        """Equal for axes that locate every value alike."""
        return (
            self.knots.tobytes(),
            self.special.tobytes(),
            self.straight,
            self.stepped,
            self.period,
        )

    @property
    def points(self) -> Floats:
        """The encoded value that each node stands for. Read a function at `node_inputs` instead."""
        return np.concatenate([self.knots, self.special, [np.nan]])

    @cached_property
    def aliases(self) -> dict[float, float]:
        """The float32s beside its steps, and the numbers that they stand for."""
        return step_aliases(self.knots, self.stepped)

    def positions(self, x: Floats, out: Floats | None = None) -> Floats:
        out = np.empty(len(x)) if out is None else out
        find_positions(x, self.knots, self.special, out)
        if self.period is not None:
            beyond = (out < len(self.knots)) & ((x < 0) | (x > self.period))
            out[beyond] = NumberAxis(self.knots).positions(x[beyond] % self.period)
        if self.stepped:  # Just under a knot, a position may have been rounded up to it.
            among = out < len(self.knots)
            within = x[among] if self.period is None else x[among] % self.period
            within = without_aliases(within, self.aliases)
            out[among] = np.maximum(count_at_most(self.knots, within), 1) - 1
        return out

    def locate(self, x: Floats) -> Location:
        """Each position as a node and a share, which leaves [0, 1] beyond a straight axis."""
        positions, knots = self.positions(x), self.knots
        nodes = positions.astype(np.intp)
        shares = positions - nodes
        if self.straight and len(knots) > 1:
            beyond = (nodes < len(knots)) & ((x < knots[0]) | (x > knots[-1]))
            nodes[beyond] = left = np.minimum(nodes[beyond], len(knots) - 2)
            shares[beyond] = (x[beyond] - knots[left]) / (knots[left + 1] - knots[left])
        return nodes, shares

    def function(self, effects: Floats) -> Curve:
        """Join the knots' effects by straight lines, or hold each as a step."""
        at_knots = effects[: len(self.knots)]
        slopes = np.zeros(len(at_knots) - 1)
        if not self.stepped:
            slopes = np.diff(at_knots) / np.diff(self.knots)
        slopes = np.pad(slopes, 1, "edge" if self.straight and len(slopes) else "constant")
        pieces = np.column_stack([np.r_[at_knots[0], at_knots], slopes])
        special_effects = effects[len(self.knots) : -1]
        return Curve(
            self.knots,
            pieces,
            float(effects[-1]),
            self.special,
            special_effects,
            period=self.period,
        )


class LevelAxis(Value, frozen=True, tag="levels"):
    """Nodes: the levels, any other label, missing."""

    n_levels: int

    @property
    def size(self) -> int:
        return self.n_levels + 2

    @property
    def key(self) -> Hashable:
        """Equal for axes that locate every value alike."""
        return self.n_levels

    @property
    def points(self) -> Floats:
        """The encoded value that each node stands for."""
        return np.append(np.arange(self.n_levels + 1.0), np.nan)

    def positions(self, codes: Floats, out: Floats | None = None) -> Floats:
        return np.fmin(codes, self.size - 1, out=out)  # fmin replaces NaN.

    def locate(self, codes: Floats) -> Location:
        return self.positions(codes).astype(np.intp), np.zeros(len(codes))

    def function(self, effects: Floats) -> LevelTable:
        return LevelTable(effects[:-2], float(effects[-2]), float(effects[-1]))


Axis = NumberAxis | LevelAxis


def node_inputs(axis: Axis) -> Floats:
    """Where a function gives each node's effect.

    A cycle's end may be a special code's number, and a knot from a float32 may be a step's alias.
    """
    points = axis.points
    if isinstance(axis, NumberAxis):
        knots = points[: len(axis.knots)]
        for alias in axis.aliases:
            knots[knots == alias] = beside(alias, 1)
        if axis.period:
            knots[-1] = knots[0]
    return points


def beside(x: float, side: int) -> float:
    """The nearest place for another knot: above x for a `side` of 1, and below it for −1."""
    return float(np.nextafter(x, side * np.inf) if abs(x) > _NARROWEST else x + side * _NARROWEST)


def node_weights(axis: Axis, x: Floats, weights: Floats) -> Floats:
    """The weight of the rows at each node; a row between two knots is shared between them."""
    positions = axis.positions(x)
    nodes = positions.astype(np.intp)
    upper = np.bincount(nodes, weights * (positions - nodes), axis.size)
    return np.subtract(
        np.bincount(nodes, weights, axis.size), np.diff(upper, prepend=0), dtype=float
    )
