"""Functions of two encoded columns."""

from collections.abc import Sequence

import numpy as np

from glasskern.functions.axes import Axis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints, Value


class Surface(Value, frozen=True, tag="surface"):
    """One effect for each pair of slots on two axes, and bilinear between knots."""

    axes: tuple[Axis, Axis]
    effects: Floats

    def _check(self) -> None:
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.effects.shape == sizes, "there must be one effect per pair of slots")

    def __call__(self, first: Floats, second: Floats) -> Floats:
        return _bilinear(self.effects, *self.axes[0].locate(first), *self.axes[1].locate(second))


def function_on(axes: Sequence[Axis], effects: Floats) -> Curve | LevelTable | Surface:
    """The function that has these effects at the slots of one axis, or of two."""
    return axes[0].function(effects) if len(axes) == 1 else Surface((axes[0], axes[1]), effects)


@compiled
def _bilinear(effects: Floats, rows: Ints, down: Floats, columns: Ints, across: Floats) -> Floats:
    out = np.empty(len(rows))
    last_row, last_column = effects.shape[0] - 1, effects.shape[1] - 1
    for i in range(len(rows)):
        r, c = rows[i], columns[i]
        below, beside = min(r + 1, last_row), min(c + 1, last_column)
        upper = effects[r, c] + across[i] * (effects[r, beside] - effects[r, c])
        lower = effects[below, c] + across[i] * (effects[below, beside] - effects[below, c])
        out[i] = upper + down[i] * (lower - upper)
    return out
