"""A location-scale model: one additive predictor for each row's centre, one for its spread.

The PSD forms then have only the standardised residuals left to model.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.additive.results.trend import carried_on
from glasskern.additive.selection.interactions import Interactions
from glasskern.additive.terms.columns import Input
from glasskern.families.base import Family
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import ADDED_VARIANCE, CENTRE, LOG_SPREAD, SKEW
from glasskern.model.heads.bases import WaveBasis
from glasskern.model.heads.location import DEVIATION_PER_SPREAD, Location
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.psd.conditional.new_levels import new_level_variances
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.weights import effective_rows, evidence_scale
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# In a smaller group, the left-out residuals are so alike that each gives the others' size away.
_LEAST_GROUP_ROWS = 10
# In left-out log-likelihood, what the log link or a skew must gain. Chance seldom gives as much.
_CLEAR_GAIN = 4
# No row's precision is more than e to this power from the typical one.
_PRECISION_REACH = 7


@dataclass(frozen=True)
class CentreAndSpread:
    """The centre, the log spread, any skew, and any variance of new levels, as predictors.

    The log spread reads the centre's predictor as one more feature. `fitted` holds the values of
    the basis's predictors at the training rows. `centre`, in the units of y, and `log_spread` are
    as if each row had been left out. `plain_centre` is the left-out mean of the first fit, in which
    effects add and no spread weighs the rows. `family` is the centre's. `penalty_factor`
    multiplies every penalty, and is 1 unless the weights depend on the residuals.
    """

    predictors: tuple[Predictor, ...]
    location: Location
    family: Family
    basis: WaveBasis
    fitted: tuple[Floats, ...]
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, ...]]
    plain_centre: Floats
    penalty_factor: float
    unit: float
    """The typical standard deviation of the noise, on the link's scale."""

    def with_variance(self, more: Sequence[Term]) -> "CentreAndSpread":
        """A copy with more terms in the variance that widens the bands."""
        others = tuple(each for each in self.predictors if each.name != ADDED_VARIANCE)
        terms = [t for each in self.predictors if each.name == ADDED_VARIANCE for t in each.terms]
        return dataclasses.replace(
            self,
            predictors=(*others, Predictor(ADDED_VARIANCE, 0.0, (*terms, *more))),
            location=replace(self.location, unit=self.unit),
        )


@dataclass(frozen=True)
class _Round:
    """One fit of both. `loss` is the left-out mean of log(spread) + |residual|/spread."""

    family: Family
    predictors: tuple[Predictor, Predictor]
    fitted: tuple[Floats, Floats]
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, ...]]
    loss: float


def learn_centre_and_spread(
    rows: Batch,
    inputs: Sequence[Input],
    interactions: Interactions,
    progress: Progress,
    *,
    with_skew: bool = False,
    family: Family | None = None,
    is_floored: bool = False,
) -> CentreAndSpread:
    """Fit the mean, then a log-link model of its absolute residuals; then both again, by 1/spread.

    Unless its `family` is given, the first round is tried with effects that add and with effects
    that multiply. They are judged by likelihood, since a squared error sees only the largest rows.
    If y `is_floored`, any negative one is a 0 that was moved off its pile.

    Residuals of rows that were fitted are too small. Left-out ones are why the intervals cover.
    But a left-out value is no input: where the fit is flat, it would give the row's own y away.
    """
    y, weights = rows.y, rows.weights
    first = plain = _fit_round(rows, inputs, family or Gaussian(), None, 0, progress)
    if family is None and (is_floored or y.min() >= 0) and np.ptp(y) > 0:
        rival = _fit_round(rows, inputs, Gamma() if y.min() > 0 else Poisson(), None, 0, progress)
        if effective_rows(weights) * (plain.loss - rival.loss) > _CLEAR_GAIN:
            first = rival
    # The loss has a variance of its own, and the precision is for the rest.
    relative = first.log_spread - first.family.log_deviation(first.centre)
    # Squared, since the few heavy rows that a sample holds understate it.
    penalty_factor = _design_effect(weights, (y - first.centre) / np.exp(first.log_spread)) ** 2
    last = _fit_round(
        rows, inputs, first.family, precision_of(relative), interactions, progress, penalty_factor
    )

    predictors, fitted = [*last.predictors], [*last.fitted]
    z = (y - last.centre) / np.exp(last.log_spread)
    residuals = Batch(rows.X, z, weights)
    if with_skew and (skew := _skew(residuals, inputs, penalty_factor, progress)):
        predictors.append(skew)
        fitted.append(predictor_values(skew, rows.X))
    names = tuple(each.name for each in predictors)
    basis = WaveBasis(names, tuple(ranks_of(each, weights) for each in fitted))

    is_log = last.family.link == "log"
    noise = np.exp(last.log_spread) / (last.centre if is_log else 1)
    unit = DEVIATION_PER_SPREAD * float(np.exp(np.average(np.log(noise), weights=weights)))
    unexplained = (z**2 - DEVIATION_PER_SPREAD**2) * (noise / unit) ** 2
    if between := new_level_variances(predictors[0], rows.X, inputs, unexplained, unit):
        predictors.append(between)
    return CentreAndSpread(
        predictors=tuple(predictors),
        location=Location("log" if is_log else "identity", unit if between else None),
        family=last.family,
        basis=basis,
        fitted=tuple(fitted),
        centre=last.centre,
        log_spread=last.log_spread,
        pairs=last.pairs,
        plain_centre=plain.centre,
        penalty_factor=penalty_factor,
        unit=unit,
    )


def precision_of(log_spread: Floats) -> Floats:
    """1/spread. Given as a precision, that moves neither knots nor centring."""
    return np.exp(np.clip(np.median(log_spread) - log_spread, -_PRECISION_REACH, _PRECISION_REACH))


def fit_mean(
    rows: Batch,
    precision: Floats | None,
    inputs: Sequence[Input],
    family: Family,
    settings: Settings,
    progress: Progress,
) -> AdditiveFit:
    """An additive model of the mean. Under a log link, a latent y below 0 counts as 0."""
    y = np.maximum(rows.y, 0) if family.link == "log" else rows.y
    batches = LocalBatches.of(Batch(rows.X, y, rows.weights, precision=precision))
    return fit_additive(batches, inputs, [family], settings, progress)


def _fit_round(
    rows: Batch,
    inputs: Sequence[Input],
    family: Family,
    precision: Floats | None,
    interactions: Interactions,
    progress: Progress,
    smoothing: float = 1.0,
) -> _Round:
    """Fit the mean, and then a Gamma model of the sizes of its left-out residuals."""
    X, y, weights = rows.X, rows.y, rows.weights
    mean = fit_mean(rows, precision, inputs, family, Settings(interactions, smoothing), progress)
    first = replace(mean.predictors[0].without_uncertainty(), name=CENTRE)
    time = next((each.column for each in inputs if each.is_trend), None)
    first = first if time is None else carried_on(first, time)
    centre, pairs = mean.left_out_predictors(), mean.interactions
    linear = predictor_values(first, X)
    del mean  # Its placed rows are as large as X.
    scales = np.ones(len(y))
    if family.link == "log":
        # One Newton step can overshoot for a row that is alone, and exp would magnify that.
        centre = scales = np.exp(np.clip(centre, linear.min() - 1, linear.max() + 1))
    # An exact fit would leave the spread no logarithm.
    least = 1e-7 * np.std(y) + 1e-12 * np.abs(y).max() or 1e-12
    sizes = np.abs(y - centre)
    sizes += least + 1e-3 * scales * np.average(sizes, weights=weights) / np.mean(scales)
    # Where a series grows past all that it has been, so must its spread.
    keeps_growing = time is not None and family.link == "log"
    wider = np.column_stack([X, linear])
    batches = LocalBatches.of(Batch(wider, sizes, weights))
    spread = fit_additive(
        batches,
        [*_of_noise(inputs, X), Input(X.shape[1], is_linear=keeps_growing)],
        [Gamma()],
        _noise_settings(smoothing),
        progress,
    )
    second = replace(spread.predictors[0].without_uncertainty(), name=LOG_SPREAD)
    log_spread = spread.left_out_predictors()
    loss = float(np.average(log_spread + sizes / np.exp(log_spread), weights=weights))
    fitted = linear, predictor_values(second, wider)
    return _Round(family, (first, second), fitted, centre, log_spread, pairs, loss)


def _design_effect(weights: Floats, z: Floats) -> float:
    """How many times fewer rows the weights are worth in the outer tenths of z than overall.

    It is about 1 unless they depend on the residual. Then a few heavy rows hold a whole tail.
    """
    if not np.ptp(weights):
        return 1.0
    low, high = np.quantile(z, [0.1, 0.9], weights=weights, method="inverted_cdf")
    tails = (z <= low, z >= high)
    return max(1.0, *(evidence_scale(weights) / evidence_scale(weights, 1.0 * t) for t in tails))


def _noise_settings(smoothing: float) -> Settings:
    return Settings(interactions=0, smoothing=smoothing, max_knots=16)


def _of_noise(inputs: Sequence[Input], X: Floats) -> list[Input]:
    """The inputs of the spread and the skew: all but the trend, and a column of small groups."""
    return [
        each
        for each in inputs
        if not each.is_trend
        if not each.is_group or len(X) >= _LEAST_GROUP_ROWS * (each.n_levels or 0)
    ]


def _skew(
    standardised: Batch, inputs: Sequence[Input], smoothing: float, progress: Progress
) -> Predictor | None:
    """An additive model of whether z is above its median, if that clearly depends on the row.

    Rows with one mean and one spread can still differ in which way their noise leans.
    """
    z, weights, inputs = standardised.y, standardised.weights, _of_noise(inputs, standardised.X)
    above = 1.0 * (z > np.quantile(z, 0.5, weights=weights, method="inverted_cdf"))
    if not (above.any() and inputs):
        return None
    rows = Batch(standardised.X, above, weights)
    fit = fit_mean(rows, None, inputs, Gaussian(), _noise_settings(smoothing), progress)
    constant, error = (
        weights @ (above - each) ** 2
        for each in (np.average(above, weights=weights), fit.left_out_predictors())
    )
    if effective_rows(weights) / smoothing * (1 - error / constant) / 2 <= _CLEAR_GAIN:
        return None
    return replace(fit.predictors[0].without_profiles(), name=SKEW)
