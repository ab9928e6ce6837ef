"""The Gaussian family: least squares, with a variance that is the same at every mean."""

from dataclasses import dataclass, replace

import numpy as np

from glasskern.families.base import Derivatives, Family
from glasskern.model.heads.outcome import VarianceName
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Gaussian(Family):
    """½·(y − η)²"""

    title = "Gaussian"
    link = "identity"
    has_dispersion = True
    is_quadratic = True

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        residual = y - linear
        return Derivatives(0.5 * residual**2, residual, np.ones_like(linear))

    def linear_at(self, mean: float) -> float:
        return float(mean)

    def mean_at(self, linear: Floats) -> Floats:
        return linear

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        return "power", 0.0

    def as_rates(self, batch: Batch) -> Batch:
        """The offset is taken off the rate, so that what is left can be standardised."""
        batch = super().as_rates(batch)
        if batch.offset is None:
            return batch
        return replace(batch, y=batch.y - batch.offset, offset=None)

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        return mean, deviation or 1.0

    def predictor_units(self, centre: float, scale: float) -> tuple[float, float]:
        return centre, scale

    def dispersion_unit(self, scale: float) -> float:
        return scale**2

    def log_deviation(self, mean: Floats) -> Floats:
        return np.zeros_like(mean)

    def constant_sums(
        self, y: Floats, weights: Floats, offset: Floats | None, exposure: Floats | None
    ) -> Floats:
        rates = self.as_rates(Batch(None, y, weights, offset, exposure))
        return np.array([rates.loss_weights @ rates.y, rates.loss_weights.sum()])


FAMILY = Gaussian
