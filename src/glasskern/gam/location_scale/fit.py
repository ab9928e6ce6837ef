"""Fitting a location-scale model: its link, its centre and spread, and any skew.

The PSD forms then have only the standardised residuals left to model. For a variance, the centre
is the mean. For quantiles both are robust, so that no tail and no mistyped target can move them.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Family, Fitted
from glasskern.families.gaussian import Gaussian
from glasskern.families.location_scale import (
    THRESHOLD,
    LocationScale,
    left_out_centres,
    weighted_quantile,
)
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.location_scale.added_variance import new_level_variances
from glasskern.gam.location_scale.alternation import Formula, fit_one, sweep
from glasskern.gam.location_scale.series import centre_in_time, forecast_variances
from glasskern.gam.selection.interactions import Interactions
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.fit import SeriesFit
from glasskern.gam.series.links import multiplies
from glasskern.gam.terms.base import MainEffect, Shape
from glasskern.gam.terms.curve import Smooth
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import ADDED_VARIANCE, SKEW
from glasskern.model.heads.location import DEVIATION_PER_SPREAD, Location
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.weights import effective_rows
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

NOISE_SETTINGS = Settings(interactions=0, max_knots=16)
"""The noise says less than the centre does, so its models are coarser."""
# In left-out log-likelihood, what the log link or a skew must gain. Chance seldom gives as much.
_CLEAR_GAIN = 4
# Towards that, no row counts for more than this. A mistyped one would else choose the link.
_MOST_ROW_GAIN = 3
# A robust spread counts a residual as at most so many spreads, which normal noise seldom reaches.
# It then bears up to one wild row in as many.
_MOST_SPREADS = 4
# The log of a target with zeros is a line up to about this quantile of its other values.
_KNEE_LEVEL = 0.1
# So many rows, so many thresholds out, are enough to ask whether they have something in common.
_LEAST_FAR_ROWS, _FAR = 3, 2
# The chance of lying that far out, past which it is no accident. Few rows' effects are shrunk.
_PREDICTABLE = 0.25


@dataclass(frozen=True)
class CentreAndSpread:
    """The centre, the log spread, any skew, and any added variance, as predictors.

    The log spread reads the centre's predictor as one more feature. `fitted` holds the values of
    all but the added variance at the training rows. `target` is y as `Location.linked` gives it.
    `centre`, in its units, and `log_spread` are as if each row had been left out. `plain_centre` is
    the left-out centre of the first fit, in which effects add and no spread weighs the rows.
    `family` is the centre's.
    """

    predictors: tuple[Predictor, ...]
    location: Location
    family: Family
    fitted: tuple[Floats, ...]
    target: Floats
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, ...]]
    plain_centre: Floats
    optimism: float
    """The factor by which the errors of new rows exceed those of left-out ones."""
    unit: float
    """The typical standard deviation of the noise, on the link's scale."""
    series: SeriesFit | None
    """The centre's fit, if it has states."""

    @property
    def z(self) -> Floats:
        """The standardised residuals, as large as those of new rows would be."""
        return (self.target - self.centre) / np.exp(self.log_spread) * self.optimism

    def with_variance(self, more: Sequence[Term]) -> "CentreAndSpread":
        """A copy with more terms in the variance that widens the prediction intervals."""
        if not more:
            return self
        others = tuple(each for each in self.predictors if each.name != ADDED_VARIANCE)
        terms = [t for each in self.predictors if each.name == ADDED_VARIANCE for t in each.terms]
        return dataclasses.replace(
            self,
            predictors=(*others, Predictor(ADDED_VARIANCE, 0.0, (*terms, *more))),
            location=replace(self.location, unit=self.unit),
        )


def learn_centre_and_spread(
    rows: Batch,
    effects: Sequence[MainEffect],
    interactions: Interactions,
    given_y: Floats,
    progress: Progress,
    *,
    for_quantiles: bool,
    clock: Clock | None,
) -> CentreAndSpread:
    """Two sweeps of the `LocationScale` family. The first also chooses the link.

    With a `clock`, the centre has states, and each predictor is fitted once.

    If the `given_y` is never negative, it is tried with effects that add and with effects that
    multiply. They are judged by likelihood, since a squared error sees only the largest rows. The
    rows' own y differs from it where a point mass was moved off its bound.

    The spread reads the fitted centre, and not the left-out one: where the fit is flat, that would
    give the row's own y away.
    """
    weights, n_rows = rows.weights, effective_rows(rows.weights, rows.copies)
    of_noise = [each for each in effects if each.may_explain_spread(len(rows))]
    of_centre = Formula(effects, Settings(interactions))

    family = LocationScale(Location(), _most_spreads(given_y, weights) if for_quantiles else None)
    multiplying, series = None, None
    if given_y.min() >= 0 and np.ptp(given_y) > 0:
        knee = _knee(rows.y, weights) if for_quantiles else None
        multiplying = dataclasses.replace(family, location=Location("log", knee=knee))

    def of_spread(family: LocationScale) -> Formula:
        # Where a series grows past all that it has been, so must its spread.
        shape = Shape(is_linear=bool(clock) and family.location.link == "log")
        return Formula([*of_noise, Smooth(rows.X.shape[1], shape=shape)], NOISE_SETTINGS)

    def swept(family: LocationScale, before: Sequence[Fitted] = ()) -> list[Fitted]:
        return sweep(rows, family, (of_centre, of_spread(family)), progress, before)

    if clock:
        given = dataclasses.replace(rows, y=given_y)
        if multiplying and multiplies(given, effects, clock, of_centre.settings.max_knots):
            family = multiplying
        centre, series = centre_in_time(rows, effects, family, of_centre.settings, clock, progress)
        plain = [centre]
        spread = fit_one(1, rows, family, of_spread(family), plain, progress)
    else:
        first = plain = swept(family)
        if multiplying:
            challenger = swept(multiplying)
            gains = family.losses(rows.y, plain[1]) - multiplying.losses(rows.y, challenger[1])
            gains = np.clip(gains, -_MOST_ROW_GAIN, _MOST_ROW_GAIN)
            if n_rows * np.average(gains, weights=weights) > _CLEAR_GAIN:
                family, first = multiplying, challenger
        centre, spread = swept(family, first)
        if for_quantiles and (
            reach := _predictable_threshold(rows, family, first[0], centre, of_centre, progress)
        ):
            family = dataclasses.replace(family, reach=reach)
            centre, spread = swept(family, swept(family))

    predictors = [each.predictor.without_uncertainty() for each in (centre, spread)]
    fitted, centres = [centre.linear, spread.linear], left_out_centres(centre)
    z = (centre.y - centres) / np.exp(spread.left_out)
    if for_quantiles and (skew := _skew(dataclasses.replace(rows, y=z), of_noise, progress)):
        predictors.append(skew)
        fitted.append(predictor_values(skew, rows.X))
    noise = np.exp(spread.left_out) / (centres if centre.family.link == "log" else 1)
    unit = DEVIATION_PER_SPREAD * float(np.exp(np.average(np.log(noise), weights=weights)))
    learned = CentreAndSpread(
        predictors=tuple(predictors),
        location=family.location,
        family=centre.family,
        fitted=tuple(fitted),
        target=centre.y,
        centre=centres,
        log_spread=spread.left_out,
        pairs=centre.interactions,
        plain_centre=plain[0].left_out,
        optimism=_optimism(predictors, n_rows),
        unit=unit,
        series=series,
    )
    squares = np.minimum(np.abs(z), family.most_spreads or np.inf) ** 2
    unexplained = (squares - DEVIATION_PER_SPREAD**2) * (noise / unit) ** 2
    added = new_level_variances(centre.predictor, rows.X, effects, unexplained, unit)
    return learned.with_variance(added + (forecast_variances(series, unit) if series else []))


def _predictable_threshold(
    rows: Batch,
    family: LocationScale,
    first: Fitted,
    last: Fitted,
    formula: Formula,
    progress: Progress,
) -> float:
    """A threshold that takes in the outliers which the columns predict; 0 if there are none.

    Such rows are a small group with a large effect, which a robust centre would pass over.
    """
    early, late = (each.y - each.left_out for each in (first, last))
    residuals = np.where(np.abs(early) > np.abs(late), early, late)
    sizes = np.abs(residuals)
    signs = np.sign(residuals) * (sizes > _FAR * family.threshold(sizes, rows.weights))
    if np.count_nonzero(signs) < _LEAST_FAR_ROWS:
        return 0.0
    batches = LocalBatches.of(dataclasses.replace(rows, y=signs))
    fit = fit_additive(batches, formula.effects, Gaussian(), formula.settings, progress)
    is_predicted = signs * fit.left_out_predictors() > _PREDICTABLE
    if is_predicted.sum() < _LEAST_FAR_ROWS:
        return 0.0
    return THRESHOLD * float(np.median(sizes[is_predicted]))


def _most_spreads(y: Floats, weights: Floats) -> float:
    """Rows on a point mass have no noise, and beside them the others must not pass for wild."""
    masses = np.bincount(np.unique(y, return_inverse=True)[1], weights)
    return float(_MOST_SPREADS / max(1 - masses.max() / masses.sum(), 1 / len(y)))


def _knee(y: Floats, weights: Floats) -> float:
    return 0.0 if y.min() > 0 else weighted_quantile(y[y > 0], weights[y > 0], _KNEE_LEVEL) / 2


def _optimism(predictors: Sequence[Predictor], n_rows: float) -> float:
    """1 + k/n. A left-out row still helped to choose the smoothing of the k terms in use."""
    profiles = (term.profile for each in predictors for term in each.terms)
    edfs = np.array([each.degrees_of_freedom for each in profiles if each], float)
    return float(1 + np.sum(edfs / (1 + edfs)) / n_rows)


def _skew(
    standardised: Batch, effects: Sequence[MainEffect], progress: Progress
) -> Predictor | None:
    """An additive model of whether z is above its median, if that clearly depends on the row.

    Rows with one mean and one spread can still differ in which way their noise leans.
    """
    z, weights = standardised.y, standardised.weights
    above = 1.0 * (z > weighted_quantile(z, weights, 0.5))
    if not (above.any() and effects):
        return None
    rows = dataclasses.replace(standardised, y=above)
    fit = fit_additive(LocalBatches.of(rows), effects, Gaussian(), NOISE_SETTINGS, progress)
    constant, error = (
        weights @ (above - each) ** 2
        for each in (np.average(above, weights=weights), fit.left_out_predictors())
    )
    if effective_rows(weights, rows.copies) * (1 - error / constant) / 2 <= _CLEAR_GAIN:
        return None
    return replace(fit.predictors[0].without_profiles(), name=SKEW)
