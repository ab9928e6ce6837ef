"""The map from a user's columns to the interval [−r, r] where the neurons' kinks start."""

from dataclasses import dataclass, replace

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.functions.warp import Warps, warped
from glasskern.rows.batches import Batch
from glasskern.rows.far_values import far_value_warp
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats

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


@dataclass(frozen=True)
class ScaledTable:
    """The rows after the `warps` that draw far values in; and each such column's values and map."""

    rows: Batch
    values: list[ValueWeights]
    scales: list[Scale]
    warps: Warps

    @classmethod
    def of(cls, training: TrainingSet, radius: float, scale: bool) -> "ScaledTable":
        """Map each column's range to [−radius, radius], or leave the numbers as they are."""
        rows, values = training.whole, list(training.values.values())
        _refuse_unscalable(training, scale)
        if not scale:
            as_given = Scale(-radius, radius, radius)
            return cls(rows, values, [as_given] * len(values), (None,) * len(values))
        warps = tuple(map(far_value_warp, values))
        values = [
            ValueWeights.of(warp(each.values), each.weights) if warp else each
            for each, warp in zip(values, warps, strict=True)
        ]
        scales = [Scale(float(each.values[0]), float(each.values[-1]), radius) for each in values]
        return cls(replace(rows, X=warped(rows.X, warps)), values, scales, warps)


def _refuse_unscalable(training: TrainingSet, scale: bool) -> None:
    for name, x in zip(training.schema.names, training.whole.X.T, strict=True):
        low, high = float(x.min()), float(x.max())
        fault = f"Column {name!r} runs from {low:.3g} to {high:.3g}, which is"
        if not scale and max(-low, high) > _LARGEST_UNSCALED:
            raise ValueError(f"{fault} too large for scale=False. Rescale it, or set scale=True.")
        if scale and low < high and not _SHORTEST_RANGE <= high - low < np.inf:
            raise ValueError(f"{fault} at the limit of floating-point numbers. Rescale it.")
