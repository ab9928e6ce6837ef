"""The solver's own units for the target and the weights, so that the user's change nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.core.losses import Gaussian, Logistic, Loss, NegativeBinomial, Tweedie, score_of
from glasskern.rows.batches import RawPart, Rows
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Units:
    """The solver sees (y − centre)/scale, under weights times `weight`, which sum to `n_rows`.

    `n_given` counts the rows, whatever their relative weights. Under a log link `n_events` counts
    those whose y is not 0. Precisions, which exposures are, are divided by their mean, `precision`.
    `is_counts` says that the family is Poisson and every y a whole number.
    """

    loss: Loss
    weight: float
    n_rows: float
    n_given: float
    n_events: float
    is_relative: bool
    is_counts: bool
    has_exposure: bool
    precision: float
    centre: float
    scale: float
    design_effect: float = 1.0

    def convert(self, part: RawPart) -> RawPart:
        part = _as_rates(self.loss, part)
        return replace(
            part,
            y=(part.y - self.centre) / self.scale,
            weights=part.weights * self.weight,
            precision=None if part.precision is None else part.precision / self.precision,
        )

    @property
    def effect_scale(self) -> float:
        """From the solver's scores to the user's, they are times this, plus `score_shift`."""
        return self.scale if self.loss.link == "identity" else 1.0

    @property
    def score_shift(self) -> float:
        return self.centre if self.loss.link == "identity" else float(np.log(self.scale))

    def solver_dispersion(self, dispersion: float) -> float:
        """From a dispersion in the target's units, at an exposure of 1."""
        power = self.loss.power if isinstance(self.loss, Tweedie) else 0
        return float(dispersion * self.design_effect / self.scale ** (2 - power) / self.precision)


def choose_units(rows: Rows[RawPart], losses: Sequence[Loss], frequency_weights: bool) -> Units:
    """Standardise the target where the family allows, and make relative weights sum to (Σw)²/Σw².

    Left as they are, a weight of 10 would count as ten independent rows, and the fit overfit.
    """
    loss = losses[0]
    tallies, sums = rows.total(partial(_first_moments, loss))
    count, fractions, with_exposure = tallies
    total, exposed, weighted_y = sums
    mean = weighted_y / exposed
    concentration, shift, square = rows.total(partial(_second_moments, loss, total, exposed, mean))
    n_rows = total if frequency_weights else 1 / concentration
    centre, scale = 0.0, mean if isinstance(loss, Tweedie) else 1.0
    if isinstance(loss, Gaussian):
        variance = square - shift**2
        # What is left of a constant target is the rounding of its mean.
        centre, scale = mean + shift, np.sqrt(variance) if variance > 1e-8 * square else 1.0
    units = Units(
        loss,
        weight=n_rows / total,
        n_rows=n_rows,
        n_given=total if frequency_weights else count,
        n_events=n_rows,
        is_relative=not frequency_weights,
        is_counts=loss == Tweedie(1) and not fractions,
        has_exposure=bool(with_exposure),
        precision=exposed / total,
        centre=centre,
        scale=scale,
    )
    if loss.link == "log":
        weight, squares = rows.total(partial(_event_weights, units))
        units = replace(units, n_events=weight if frequency_weights else weight**2 / squares)
    if frequency_weights or isinstance(loss, Gaussian) or np.isclose(n_rows, count):
        return units
    return replace(units, design_effect=_design_effect(rows, losses, units))


def _design_effect(rows: Rows[RawPart], losses: Sequence[Loss], units: Units) -> float:
    """δ = Σ w²·r² / Σ w·r², for the residuals r of the intercept alone.

    It is the variance of the gradient over what the weights claim, and about 1 unless they depend
    on y. If every event was kept and a tenth of the other rows, the events hold the evidence, and
    each counts in full however small its weight: δ is a tenth.
    """
    constants = [best_constant(rows, units, loss) for loss in losses]
    twice, once = rows.total(partial(_weighted_squares, units, losses, constants))
    return float(twice / once) if once else 1.0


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
    """y is a total over its exposure: fit y/e with the precision e, or take log e as an offset."""
    if part.exposure is not None and isinstance(loss, NegativeBinomial):
        offset = np.log(part.exposure) + (0 if part.offset is None else part.offset)
        part = replace(part, offset=offset)
    elif part.exposure is not None:
        part = replace(part, y=part.y / part.exposure, precision=part.exposure)
    if part.offset is not None and isinstance(loss, Gaussian):
        part = replace(part, y=part.y - part.offset, offset=None)
    return part


def _first_moments(loss: Loss, part: RawPart) -> Floats:
    rates = _as_rates(loss, part)
    weights = rates.loss_weights
    tallies = len(part), np.count_nonzero(part.y != np.rint(part.y)), part.exposure is not None
    return np.array([tallies, (part.weights.sum(), weights.sum(), weights @ rates.y)])


def _second_moments(loss: Loss, total: float, exposed: float, mean: float, part: RawPart) -> Floats:
    part = _as_rates(loss, part)
    share, deviation = part.loss_weights / exposed, part.y - mean
    return np.array([np.sum((part.weights / total) ** 2), share @ deviation, share @ deviation**2])


def _weighted_squares(
    units: Units, losses: Sequence[Loss], constants: Sequence[float], part: RawPart
) -> Floats:
    part = units.convert(part)
    offset = np.zeros(len(part)) if part.offset is None else part.offset
    each = zip(losses, constants, strict=True)
    squares = sum(loss(part.y, constant + offset).residual ** 2 for loss, constant in each)
    squares = squares * part.loss_weights**2
    return np.array([np.sum(squares), np.sum(squares / part.weights)])


def _event_weights(units: Units, part: RawPart) -> Floats:
    weights = units.weight * part.weights[part.y != 0]
    return np.array([weights.sum(), weights @ weights])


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
