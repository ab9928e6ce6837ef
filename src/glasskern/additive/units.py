"""The solver's own units for the target and the weights, so that the user's change nothing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glasskern.additive.rows import RawPart, Rows
from glasskern.core.losses import Gaussian, Logistic, Loss, NegativeBinomial, Tweedie, score_of
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Units:
    """The solver sees (y − centre)/scale, under weights times `weight`, which sum to `n_rows`.

    Exposures are divided by their mean, `exposure`.
    """

    loss: Loss
    weight: float
    n_rows: float
    exposure: float = 1.0
    centre: float = 0.0
    scale: float = 1.0

    def convert(self, part: RawPart) -> RawPart:
        part = _as_rates(self.loss, part)
        exposure = None if part.exposure is None else part.exposure / self.exposure
        y = (part.y - self.centre) / self.scale
        return RawPart(part.X, y, part.weights * self.weight, part.offset, exposure)

    @property
    def effect_scale(self) -> float:
        """From the solver's scores to the user's, they are times this, plus `score_shift`."""
        return self.scale if self.loss.link == "identity" else 1.0

    @property
    def score_shift(self) -> float:
        return self.centre if self.loss.link == "identity" else float(np.log(self.scale))

    def user_dispersion(self, dispersion: float) -> float:
        power = self.loss.power if isinstance(self.loss, Tweedie) else 0
        return float(dispersion * self.scale ** (2 - power) * self.exposure)


def choose_units(rows: Rows[RawPart], loss: Loss, frequency_weights: bool) -> Units:
    """Standardise the target where the family allows, and make relative weights sum to (Σw)²/Σw².

    Left as they are, a weight of 10 would count as ten independent rows, and the fit overfit.
    """
    total, exposed, weighted_y = rows.total(partial(_first_moments, loss))
    mean = weighted_y / exposed
    concentration, shift, square = rows.total(partial(_second_moments, loss, total, exposed, mean))
    n_rows = total if frequency_weights else 1 / concentration
    centre, scale = 0.0, mean if isinstance(loss, Tweedie) else 1.0
    if isinstance(loss, Gaussian):
        variance = square - shift**2
        # What is left of a constant target is the rounding of its mean.
        centre, scale = mean + shift, np.sqrt(variance) if variance > 1e-8 * square else 1.0
    return Units(loss, n_rows / total, n_rows, exposed / total, centre, scale)


def best_constant(rows: Rows[RawPart], units: Units, loss: Loss) -> float:
    """The intercept of a fit without terms, in the solver's units."""
    total, outcome, offset, spread = rows.total(partial(_null_moments, units, loss))
    constant = score_of(outcome / total, loss.link) - offset / total
    for _ in range(100 if spread else 0):
        pull, curvature = rows.total(partial(_null_derivatives, units, loss, constant))
        step = float(np.clip(pull / curvature, -1, 1))
        constant += step
        if abs(step) < 1e-3:
            break
    return float(constant)


def _as_rates(loss: Loss, part: RawPart) -> RawPart:
    """y is a total over its exposure: fit y/e with weight e, or take log e as an offset."""
    y, offset, exposure = part.y, part.offset, part.exposure
    if exposure is not None and isinstance(loss, NegativeBinomial):
        offset, exposure = np.log(exposure) + (0 if offset is None else offset), None
    elif exposure is not None:
        y = y / exposure
    if offset is not None and isinstance(loss, Gaussian):
        y, offset = y - offset, None
    return RawPart(part.X, y, part.weights, offset, exposure)


def _first_moments(loss: Loss, part: RawPart) -> Floats:
    part = _as_rates(loss, part)
    return np.array([part.weights.sum(), part.loss_weights.sum(), part.loss_weights @ part.y])


def _second_moments(loss: Loss, total: float, exposed: float, mean: float, part: RawPart) -> Floats:
    part = _as_rates(loss, part)
    share, deviation = part.loss_weights / exposed, part.y - mean
    return np.array([np.sum((part.weights / total) ** 2), share @ deviation, share @ deviation**2])


def _null_moments(units: Units, loss: Loss, part: RawPart) -> Floats:
    part = units.convert(part)
    weights = part.loss_weights
    y = part.y == loss.positive if isinstance(loss, Logistic) else part.y
    offsets = (0, 0) if part.offset is None else (weights @ part.offset, len(weights))
    return np.array([weights.sum(), weights @ y, *offsets])


def _null_derivatives(units: Units, loss: Loss, constant: float, part: RawPart) -> Floats:
    part = units.convert(part)
    _, residual, curvature = loss(
        part.y, np.add(constant, 0 if part.offset is None else part.offset)
    )
    return np.array([part.loss_weights @ residual, part.loss_weights @ curvature])
