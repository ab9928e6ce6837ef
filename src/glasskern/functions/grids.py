"""Functions of two or three features: a table of effects, read by linear interpolation."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from glasskern.functions.axes import Axis, Location
from glasskern.functions.curves import Curve, LevelTable
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints, Value


class Grid(Value, frozen=True, tag="grid"):
    """One effect for each combination of nodes on its axes, and linear along each between knots."""

    axes: tuple[Axis, ...]
    effects: Floats

    def _check(self) -> None:
        self._require(len(self.axes) in (2, 3), "there must be two or three axes")
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.effects.shape == sizes, "each combination of nodes needs an effect")

    def __call__(self, *values: Floats) -> Floats:
        return self.at([axis.locate(x) for axis, x in zip(self.axes, values, strict=True)])

    def at(self, locations: Sequence[Location]) -> Floats:
        """The effects of rows that are already located on the axes."""
        if len(locations) == 2:
            return _bilinear(self.effects, *locations[0], *locations[1])
        return _trilinear(self.effects, *locations[0], *locations[1], *locations[2])


def function_on(axes: Sequence[Axis], effects: Floats) -> Curve | LevelTable | Grid:
    """The function that has these effects at the nodes of the axes."""
    return axes[0].function(effects) if len(axes) == 1 else Grid(tuple(axes), effects)


@compiled
def _between(effects: Floats, row: int, down: float, column: int, across: float) -> float:
    r, c = uint64(row), uint64(column)
    below = uint64(min(row + 1, effects.shape[0] - 1))
    beside = uint64(min(column + 1, effects.shape[1] - 1))
    upper = effects[r, c] + across * (effects[r, beside] - effects[r, c])
    lower = effects[below, c] + across * (effects[below, beside] - effects[below, c])
    value: float = upper + down * (lower - upper)
    return value


@compiled
def _bilinear(effects: Floats, rows: Ints, down: Floats, columns: Ints, across: Floats) -> Floats:
    out = np.empty(len(rows))
    for i in range(len(rows)):
        out[i] = _between(effects, rows[i], down[i], columns[i], across[i])
    return out


@compiled
def _trilinear(
    effects: Floats,
    layers: Ints,
    deep: Floats,
    rows: Ints,
    down: Floats,
    columns: Ints,
    across: Floats,
) -> Floats:
    out = np.empty(len(rows))
    for i in range(len(rows)):
        behind = min(layers[i] + 1, len(effects) - 1)
        front = _between(effects[layers[i]], rows[i], down[i], columns[i], across[i])
        back = _between(effects[behind], rows[i], down[i], columns[i], across[i])
        out[i] = front + deep[i] * (back - front)
    return out
