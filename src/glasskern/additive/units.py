"""The solver's own units for the target and the weights, so that the user's change nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.weights import evidence_sums
from glasskern.runtime.values import Floats

# For the intercept beside an offset. A step moves it by at most 1, and a few are the rule.
_MOST_NEWTON_STEPS = 100


@dataclass(frozen=True)
class Units:
    """The solver sees (y − centre)/scale, under weights times `weight`, which sum to `n_rows`.

    `n_given` counts the rows, whatever their relative weights, and `n_events` those that the family
    calls events. Precisions, which exposures are, are divided by their mean, `precision`.
    `is_whole` says that every y is a whole number. `mean` is that of y as the solver sees it.
    A row is held `copies` times on average, and the copies add no evidence. `_design_effect`
    explains the field of that name.
    """

    family: Family
    weight: float
    n_rows: float
    n_given: float
    n_events: float
    is_relative: bool
    is_whole: bool
    has_exposure: bool
    precision: float
    centre: float
    scale: float
    mean: float
    design_effect: float = 1.0
    copies: float = 1.0

    def convert(self, batch: Batch) -> Batch:
        """What does not change is not copied."""
        batch, is_standard = self.family.as_rates(batch), (self.centre, self.scale) == (0, 1)
        return replace(
            batch,
            y=np.asarray(batch.y, float) if is_standard else (batch.y - self.centre) / self.scale,
            weights=batch.weights if self.weight == 1 else batch.weights * self.weight,
            precision=None if batch.precision is None else batch.precision / self.precision,
        )

    @property
    def shift(self) -> float:
        """The user's linear predictor is this, plus `effect_scale` times the solver's."""
        return self.family.predictor_units(self.centre, self.scale)[0]

    @property
    def effect_scale(self) -> float:
        return self.family.predictor_units(self.centre, self.scale)[1]

    @property
    def least_dispersion(self) -> float:
        """In the target's units."""
        return self.family.least_dispersion(self.is_whole)

    @property
    def has_free_dispersion(self) -> bool:
        """Whether φ has no floor, and most rows bear on it."""
        is_free = self.family.has_dispersion and not self.least_dispersion
        return is_free and self.n_events > self.n_rows / 2

    def solver_dispersion(self, dispersion: float) -> float:
        """From a dispersion in the target's units, at an exposure of 1."""
        unit = self.family.dispersion_unit(self.scale)
        return float(dispersion * self.design_effect * self.copies / unit / self.precision)


def choose_units(
    rows: Batches[Batch], families: Sequence[Family], frequency_weights: bool
) -> Units:
    """Standardise the target where the family allows, and make relative weights sum to (Σw)²/Σw².

    Left as they are, a weight of 10 would count as ten independent rows, and the fit overfit.
    """
    family = families[0]
    tallies, sums = rows.total(partial(_first_moments, family))
    count, fractions, with_exposure = tallies
    total, exposed, weighted_y = sums
    mean = weighted_y / exposed
    of_rows, of_events, (shift, square) = rows.total(
        partial(_second_moments, family, total, exposed, mean)
    )
    n_rows, n_events = (
        total * once if frequency_weights else once**2 / twice
        for once, twice in (of_rows, of_events)
    )
    if not frequency_weights and np.isclose(n_rows, count, rtol=1e-12):
        n_rows = count  # Equal weights, whatever the rounding.
    variance = square - shift**2
    # What is left of a constant target is the rounding of its mean.
    deviation = np.sqrt(variance) if variance > 1e-8 * square else 0.0
    centre, scale = family.standardisation(mean + shift, deviation)
    units = Units(
        family,
        weight=n_rows / total,
        n_rows=n_rows,
        n_given=total if frequency_weights else count,
        n_events=n_events,
        is_relative=not frequency_weights,
        is_whole=not fractions,
        has_exposure=bool(with_exposure),
        precision=exposed / total,
        centre=centre,
        scale=scale,
        mean=(mean + shift - centre) / scale,
    )
    # Least squares has one variance for all rows, so there the count above is already right.
    if frequency_weights or family.is_quadratic or np.isclose(n_rows, count):
        return units
    return replace(units, design_effect=_design_effect(rows, families, units))


def _design_effect(rows: Batches[Batch], families: Sequence[Family], units: Units) -> float:
    """δ = Σ w²·r² / Σ w·r², for the residuals r of the intercept alone.

    It is the variance of the gradient over what the weights claim, and about 1 unless they depend
    on y. If every event was kept and a tenth of the other rows, the events hold the evidence, and
    each counts in full however small its weight: δ is a tenth.
    """
    constants = [best_constant(rows, units, family) for family in families]
    once, twice = rows.total(partial(_weighted_squares, units, families, constants))
    return float(twice / once) if once else 1.0


def best_constant(rows: Batches[Batch], units: Units, family: Family) -> float:
    """The intercept of a fit without terms, in the solver's units."""
    total, outcome, offset, has_offset = rows.total(partial(_null_moments, units, family))
    constant = family.linear_at(outcome / total) - offset / total
    if not has_offset:
        return float(constant)
    for _ in range(_MOST_NEWTON_STEPS):
        residual, curvature = rows.total(partial(_null_derivatives, units, family, constant))
        step = float(np.clip(residual / curvature, -1, 1))
        constant += step
        if abs(step) < 1e-3:
            break
    return float(constant)


def _first_moments(family: Family, batch: Batch) -> Floats:
    """The rows, those whose y is not whole, and any exposure; then Σ w, Σ w·e and Σ w·e·y."""
    rates = family.as_rates(batch)
    weights = rates.loss_weights
    tallies = len(batch), np.count_nonzero(batch.y != np.rint(batch.y)), batch.exposure is not None
    return np.array([tallies, (batch.weights.sum(), weights.sum(), weights @ rates.y)])


def _second_moments(
    family: Family, total: float, exposed: float, mean: float, batch: Batch
) -> Floats:
    """The `evidence_sums` of all rows and of the events; then the two moments of y − mean."""
    batch = family.as_rates(batch)
    shares, deviation = batch.loss_weights / exposed, batch.y - mean
    weights = batch.weights / total
    counts = evidence_sums(weights), evidence_sums(weights[family.events(batch.y)])
    return np.array([*counts, (shares @ deviation, shares @ deviation**2)])


def _weighted_squares(
    units: Units, families: Sequence[Family], constants: Sequence[float], batch: Batch
) -> Floats:
    batch = units.convert(batch)
    offset = np.zeros(len(batch)) if batch.offset is None else batch.offset
    each = zip(families, constants, strict=True)
    squares = sum(family(batch.y, constant + offset).residual ** 2 for family, constant in each)
    return evidence_sums(batch.weights, squares * (batch.loss_weights / batch.weights) ** 2)


def _null_moments(units: Units, family: Family, batch: Batch) -> Floats:
    """Σ w, Σ w·outcome and Σ w·offset; and 1 if there is an offset."""
    batch = units.convert(batch)
    weights = batch.loss_weights
    offsets = (0, 0) if batch.offset is None else (weights @ batch.offset, 1)
    return np.array([weights.sum(), weights @ family.outcome(batch.y), *offsets])


def _null_derivatives(units: Units, family: Family, constant: float, batch: Batch) -> Floats:
    batch = units.convert(batch)
    assert batch.offset is not None
    _, residual, curvature = family(batch.y, constant + batch.offset)
    return np.array([batch.loss_weights @ residual, batch.loss_weights @ curvature])
