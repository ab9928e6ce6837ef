"""The map from a user's columns to the interval [−r, r] where the neurons' kinks start."""

from dataclasses import dataclass

import numpy as np

from glasskern.additive.summaries import ValueWeights
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats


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
        pieces *= self.slope ** np.arange(pieces.shape[1])
        return Curve(knots, pieces)


def column_scales(summaries: list[ValueWeights], radius: float, scale: bool) -> list[Scale]:
    """Map each column's range to [−radius, radius], or leave the numbers as they are."""
    if not scale:
        return [Scale(-radius, radius, radius)] * len(summaries)
    return [Scale(float(s.values[0]), float(s.values[-1]), radius) for s in summaries]
