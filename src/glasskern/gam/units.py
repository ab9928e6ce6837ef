"""The solver's own units for the target and the weights, so that the user's change nothing."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.values import Floats

# For the intercept beside an offset. A step moves it by at most 1, and a few are the rule.
_MOST_NEWTON_STEPS = 100
# Weights that leave the table worth this share of its rows are as good as even.
_EVEN = 0.98


@dataclass(frozen=True)
class Units:
    """The solver sees (y − centre)/scale, under weights times `weight`, which sum to `n_rows`.

    `family` is that of the first predictor, before any of its parameters are estimated.
    `n_rows` counts the independent observations, and `n_events` is what the weights of those that
    the family calls events are worth. `is_even` says that the observations weigh about the same.
    Precisions, which exposures are, are divided by their mean, `precision`. `is_whole` says that
    every y is a whole number. `mean` is that of y as the solver sees it.
    """

    family: Family
    weight: float
    n_rows: float
    n_events: float
    is_even: bool
    is_whole: bool
    has_exposure: bool
    precision: float
    centre: float
    scale: float
    mean: float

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

    def solver_dispersion(self, dispersion: float) -> float:
        """From a dispersion in the target's units, at an exposure of 1."""
        unit = self.family.dispersion_unit(self.scale)
        return float(dispersion / unit / self.precision)


def choose_units(rows: Batches[Batch], family: Family) -> Units:
    """Standardise the target where the family allows, and give observations a mean weight of 1."""
    tallies, sums = rows.total(partial(_first_moments, family))
    n_rows, fractions, with_exposure = tallies
    total, exposed, weighted_y = sums
    mean = weighted_y / exposed
    of_rows, of_events, (shift, square) = rows.total(
        partial(_second_moments, family, total, exposed, mean)
    )
    worth, n_events = (once**2 / twice for once, twice in (of_rows, of_events))
    variance = square and square - shift**2
    # What is left of a constant target is the rounding of its mean.
    deviation = np.sqrt(variance) if variance > 1e-8 * square else 0.0
    centre, scale = family.standardisation(mean + shift, deviation)
    return Units(
        family,
        weight=n_rows / total,
        n_rows=n_rows,
        n_events=n_events,
        is_even=bool(worth > _EVEN * n_rows),
        is_whole=not fractions,
        has_exposure=bool(with_exposure),
        precision=exposed / total,
        centre=centre,
        scale=scale,
        mean=(mean + shift - centre) / scale,
    )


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
    """The observations, rows of fractional y, and any exposure; then Σ w, Σ w·e and Σ w·e·y."""
    rates = family.as_rates(batch)
    weights = rates.loss_weights
    fractions = np.count_nonzero(batch.y != np.rint(batch.y))
    tallies = batch.counts.sum(), fractions, batch.exposure is not None
    return np.array([tallies, (batch.weights.sum(), weights.sum(), weights @ rates.y)])


def _second_moments(
    family: Family, total: float, exposed: float, mean: float, batch: Batch
) -> Floats:
    """Σ w and Σ copies·w² of all rows and of the events; then the two moments of y − mean."""
    batch = family.as_rates(batch)
    shares, deviation = batch.loss_weights / exposed, batch.y - mean
    weights = batch.weights / total
    sums = np.array([weights, weights**2 / batch.counts])
    counts = sums.sum(axis=1), sums @ family.events(batch.y)
    squares = 0 if family.is_scale_free else shares @ deviation**2
    return np.array([*counts, (shares @ deviation, squares)])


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
