"""Huber's (1964) loss, under which no row can pull harder than a bound.

Past the bound the loss goes on along its tangent, so it stays convex. Its curvature there is that
of iteratively reweighted least squares, which steers the steps better than the true 0 would. A mean
or a standard deviation of y would be as wild as its wildest row, so it is given its own units.
"""

from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Derivatives
from glasskern.families.gaussian import Gaussian
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Huber(Gaussian):
    """½·r² while |r| ≤ 1, and then |r| − ½, for the residual r in units of the `threshold`.

    That curvature claims more than the rows tell. φ is divided by the `efficiency` to make up.
    """

    centre: float = 0.0
    threshold: float = 1.0
    efficiency: float = 1.0
    title = "Huber"
    is_quadratic = False

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        residual = y - linear
        held = np.clip(residual, -1, 1)
        return Derivatives(held * (residual - held / 2), held, 1 / np.maximum(np.abs(residual), 1))

    def outcome(self, y: Floats) -> Floats:
        return np.clip(y, -1, 1)

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        return self.centre, self.threshold

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        """From the precision, which is all of the curvature within the threshold."""
        return self.efficiency * np.maximum(curvature, np.abs(residual))


FAMILY = Huber
