"""The map from a user's columns to the interval [−r, r] where the neurons' kinks start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name

# Past this slope, or its inverse, a cubic's coefficients in the user's units near a float's limits.
_EXTREME_SLOPE = 1e30
# The inverse of a shorter range, or of the distances within it, overflows.
_SHORTEST_RANGE = 1e-300
# The kernel holds products of the values, and beside such ones its other terms round away.
_LARGEST_UNSCALED = 1e20


@dataclass(frozen=True)
class Scale:
    """Takes `low` to −radius and `high` to +radius; everything to 0 if the two are equal."""

    low: float
    high: float
    radius: float

    @property
    def slope(self) -> float:
        return 2 * self.radius / (self.high - self.low) if self.high > self.low else 0.0

    @property
    def middle(self) -> float:
        return self.low / 2 + self.high / 2

    def __call__(self, x: Floats) -> Floats:
        return (x - self.middle) * self.slope

    def curve(self, knots: Floats, pieces: Floats) -> Curve:
        """A curve in the user's units, from knots in those and pieces in the scaled ones."""
        if self.slope and not 1 / _EXTREME_SLOPE < self.slope < _EXTREME_SLOPE:
            return Curve(knots, pieces, unit=1 / self.slope)
        pieces *= self.slope ** np.arange(pieces.shape[1])
        return Curve(knots, pieces)


def refuse_unscalable(X: Floats, names: Sequence[Name], scale: bool) -> None:
    for name, low, high in zip(names, X.min(axis=0).tolist(), X.max(axis=0).tolist(), strict=True):
        fault = f"Column {name!r} runs from {low:.3g} to {high:.3g}, which is"
        if not scale and max(-low, high) > _LARGEST_UNSCALED:
            raise ValueError(f"{fault} too large for scale=False. Rescale it, or set scale=True.")
        if scale and low < high and not _SHORTEST_RANGE <= high - low < np.inf:
            raise ValueError(f"{fault} at the limit of floating-point numbers. Rescale it.")


def column_scales(summaries: list[ValueWeights], radius: float, scale: bool) -> list[Scale]:
    """Map each column's range to [−radius, radius], or leave the numbers as they are."""
    if not scale:
        return [Scale(-radius, radius, radius)] * len(summaries)
    return [Scale(float(s.values[0]), float(s.values[-1]), radius) for s in summaries]
