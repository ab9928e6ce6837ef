"""A location-scale model: one additive predictor for each row's centre, one for its spread.

The PSD forms then have only the standardised residuals left to model. For a variance, the centre
is the mean. For quantiles both are robust, so that no tail and no mistyped target can move them.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Family
from glasskern.families.gaussian import Gaussian
from glasskern.gam.selection.interactions import Interactions
from glasskern.gam.terms.columns import Input
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import ADDED_VARIANCE, SKEW
from glasskern.model.heads.bases import WaveBasis
from glasskern.model.heads.location import DEVIATION_PER_SPREAD, Location
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.psd.conditional.new_levels import new_level_variances
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.psd.conditional.rounds import (
    NOISE_SETTINGS,
    Fitter,
    fit_rows,
    inputs_of_noise,
    weighted_quantile,
)
from glasskern.rows.batches import Batch
from glasskern.rows.weights import effective_rows
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# In left-out log-likelihood, what the log link or a skew must gain. Chance seldom gives as much.
_CLEAR_GAIN = 4
# Towards that, no row counts for more than this. A mistyped one would else choose the link.
_MOST_ROW_GAIN = 3
# A robust spread counts a residual as at most so many spreads, which normal noise seldom reaches.
# It then bears up to one wild row in as many.
_MOST_SPREADS = 4
# The log of a target with zeros is a line up to about this quantile of its other values.
_KNEE_LEVEL = 0.1


@dataclass(frozen=True)
class CentreAndSpread:
    """The centre, the log spread, any skew, and any added variance, as predictors.

    The log spread reads the centre's predictor as one more feature. `fitted` holds the values of
    the basis's predictors at the training rows. `target` is y as `Location.linked` gives it.
    `centre`, in its units, and `log_spread` are as if each row had been left out. `plain_centre` is
    the left-out centre of the first fit, in which effects add and no spread weighs the rows.
    `family` is the centre's.
    """

    predictors: tuple[Predictor, ...]
    location: Location
    family: Family
    basis: WaveBasis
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

    @property
    def z(self) -> Floats:
        """The standardised residuals, as large as those of new rows would be."""
        return (self.target - self.centre) / np.exp(self.log_spread) * self.optimism

    @property
    def spread_of_y(self) -> Floats:
        """As weights, the fitted centre would favour high z, and the left-out one low z."""
        centre = (self.fitted[0] + self.centre) / 2
        if not (knee := self.location.knee):
            return np.exp(self.log_spread + (0 if knee is None else centre))
        return 2 * knee * np.cosh(centre - np.log(knee)) * np.exp(self.log_spread)

    def with_variance(self, more: Sequence[Term]) -> "CentreAndSpread":
        """A copy with more terms in the variance that widens the bands."""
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
    inputs: Sequence[Input],
    interactions: Interactions,
    given_y: Floats,
    progress: Progress,
    *,
    for_quantiles: bool,
) -> CentreAndSpread:
    """Fit the centre and a log-link model of its absolute residuals; then both by 1/spread.

    If the `given_y` is never negative, the first round is tried with effects that add and with
    effects that multiply. They are judged by likelihood, since a squared error sees only the
    largest rows. The rows' own y differs from it where a point mass was moved off its bound.

    Residuals of rows that were fitted are too small. Left-out ones are why the intervals cover.
    But a left-out value is no input: where the fit is flat, it would give the row's own y away.
    """
    weights, n_rows = rows.weights, effective_rows(rows.weights, rows.copies)
    most = _most_spreads(given_y, weights) if for_quantiles else None
    fitter = Fitter(rows, inputs, most, progress)
    first = plain = fitter.round(Location())
    if given_y.min() >= 0 and np.ptp(given_y) > 0:
        knee = _knee(rows.y, weights) if for_quantiles else None
        challenger = fitter.round(Location("log", knee=knee))
        gains = np.clip(plain.losses - challenger.losses, -_MOST_ROW_GAIN, _MOST_ROW_GAIN)
        if n_rows * np.average(gains, weights=weights) > _CLEAR_GAIN:
            first = challenger
    last = fitter.round(first.location, first, interactions)
    if most and (reach := fitter.explained_reach(first, last, interactions)):
        fitter = dataclasses.replace(fitter, reach=reach)
        last = fitter.round(first.location, fitter.round(first.location), interactions)
    predictors, fitted = [*last.predictors], [*last.fitted]
    standardised = dataclasses.replace(rows, y=last.z)
    if for_quantiles and (skew := _skew(standardised, inputs, progress)):
        predictors.append(skew)
        fitted.append(predictor_values(skew, rows.X))
    names = tuple(each.name for each in predictors)
    noise = np.exp(last.log_spread) / (last.centre if last.family.link == "log" else 1)
    unit = DEVIATION_PER_SPREAD * float(np.exp(np.average(np.log(noise), weights=weights)))
    learned = CentreAndSpread(
        predictors=tuple(predictors),
        location=last.location,
        family=last.family,
        basis=WaveBasis(names, tuple(ranks_of(each, weights) for each in fitted)),
        fitted=tuple(fitted),
        target=last.rows.y,
        centre=last.centre,
        log_spread=last.log_spread,
        pairs=last.pairs,
        plain_centre=plain.centre,
        optimism=_optimism(predictors, n_rows),
        unit=unit,
    )
    squares = np.minimum(np.abs(last.z), most or np.inf) ** 2
    unexplained = (squares - DEVIATION_PER_SPREAD**2) * (noise / unit) ** 2
    return learned.with_variance(
        new_level_variances(predictors[0], rows.X, inputs, unexplained, unit)
    )


def _most_spreads(y: Floats, weights: Floats) -> float:
    """Rows on a point mass have no noise, and beside them the others must not pass for wild."""
    masses = np.bincount(np.unique(y, return_inverse=True)[1], weights)
    return float(_MOST_SPREADS / max(1 - masses.max() / masses.sum(), 1 / len(y)))


def _knee(y: Floats, weights: Floats) -> float:
    return 0.0 if y.min() > 0 else weighted_quantile(y[y > 0], weights[y > 0], _KNEE_LEVEL) / 2


def _optimism(predictors: Sequence[Predictor], n_rows: float) -> float:
    """1 + k/n. A left-out row still helped to choose the smoothing of the k terms in use."""
    profiles = (term.profile for each in predictors for term in each.terms)
    freedoms = np.array([each.degrees_of_freedom for each in profiles if each], float)
    return float(1 + np.sum(freedoms / (1 + freedoms)) / n_rows)


def _skew(standardised: Batch, inputs: Sequence[Input], progress: Progress) -> Predictor | None:
    """An additive model of whether z is above its median, if that clearly depends on the row.

    Rows with one mean and one spread can still differ in which way their noise leans.
    """
    z, weights, inputs = (
        standardised.y,
        standardised.weights,
        inputs_of_noise(inputs, standardised.X),
    )
    above = 1.0 * (z > weighted_quantile(z, weights, 0.5))
    if not (above.any() and inputs):
        return None
    rows = dataclasses.replace(standardised, y=above)
    fit = fit_rows(rows, inputs, Gaussian(), NOISE_SETTINGS, progress)
    constant, error = (
        weights @ (above - each) ** 2
        for each in (np.average(above, weights=weights), fit.left_out_predictors())
    )
    if effective_rows(weights, rows.copies) * (1 - error / constant) / 2 <= _CLEAR_GAIN:
        return None
    return replace(fit.predictors[0].without_profiles(), name=SKEW)
