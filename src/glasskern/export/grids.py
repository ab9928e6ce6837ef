"""A grid as curves and lookups, with each of its effects written once.

On an axis of numbers a row lies between two neighbouring knots, so one is even and one is odd.
Split by parity along each such axis, a grid falls into tables of which a row reads one entry each.
Reading all corners from the whole grid would make SQL repeat it four or eight times.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from glasskern.export.graph import Node
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.runtime.values import Floats


class Corner(NamedTuple):
    """Of these `entries` along an axis, a row takes the one at `place`, times any `weight`."""

    entries: slice
    place: Node
    weight: Node | None = None


def corners(
    axis: Axis, x: Node, curve_of: Callable[[Node, Curve, Mapping[float, float]], Node]
) -> list[Corner]:
    if isinstance(axis, LevelAxis):
        return [Corner(slice(None), x)]
    if axis.stepped:
        step = axis.function(np.arange(float(axis.size)))
        return [Corner(slice(None), curve_of(x, step, axis.aliases))]
    return [
        Corner(slice(parity, None, 2), *(curve_of(x, f, {}) for f in _curves(axis, parity)))
        for parity in (0, 1)
    ]


def interpolated(grid: Grid, located: Sequence[list[Corner]]) -> Node:
    """The sum, over each choice of one corner per axis, of its entry times its weights."""
    effects = grid.effects
    for k, axis in enumerate(grid.axes):
        if isinstance(axis, NumberAxis) and _has_slopes(axis):
            effects = _with_slopes(effects, k, len(axis.knots))

    def from_corners(chosen: tuple[Corner, ...]) -> Node:
        if len(chosen) == len(located):
            table = effects[tuple(corner.entries for corner in chosen)]
            return Node("lookup", tuple(corner.place for corner in chosen), table)
        parts = []
        for corner in located[len(chosen)]:
            part = from_corners((*chosen, corner))
            parts.append(part if corner.weight is None else corner.weight * part)
        return parts[0] if len(parts) == 1 else Node("add", tuple(parts))

    return from_corners(())


def _has_slopes(axis: NumberAxis) -> bool:
    return axis.straight and len(axis.knots) > 1


def _with_slopes(effects: Floats, k: int, n_knots: int) -> Floats:
    """Adds an entry before and one after the knots of axis k: the change over the end piece.

    Far beyond the knots, weights of 1 − t and t on two effects would cancel each other's digits.
    """
    along = np.moveaxis(effects, k, 0)
    changes = [along[1] - along[0], along[n_knots - 1] - along[n_knots - 2]]
    return np.moveaxis(np.insert(along, [0, n_knots], changes, axis=0), 0, k)


def _curves(axis: NumberAxis, parity: int) -> tuple[Curve, Curve]:
    """A row's index among the entries of this parity, and its weight there."""
    knots, added = axis.knots, int(_has_slopes(axis))
    with np.errstate(over="ignore"):
        rates = np.minimum(1 / np.diff(knots), np.finfo(float).max)
    rates = np.pad(rates, 1, "edge" if added else "constant")

    # For each piece of a curve: the entry of the knot that it starts from, and the other one.
    own = added + np.r_[0, np.arange(len(knots))]
    other = np.r_[own[0] + (-1 if added else 1), own[1:] + 1]
    own_slopes = -np.r_[0.0, rates[1:-1], 0.0]
    is_own = own % 2 == parity
    indices = np.where(is_own, own, other) // 2
    weights = np.column_stack([is_own, np.where(is_own, own_slopes, rates)])

    # The special codes, and last the missing value.
    apart = 2 * added + np.arange(len(knots), axis.size)
    is_here = apart % 2 == parity

    def curve(pieces: Floats, at_apart: Floats) -> Curve:
        return Curve(
            knots, pieces, float(at_apart[-1]), axis.special, at_apart[:-1], period=axis.period
        )

    index = curve(1.0 * indices[:, None], 1.0 * (apart // 2) * is_here)
    weight = curve(weights, 1.0 * is_here)
    return index, weight
