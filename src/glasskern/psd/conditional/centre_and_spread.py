"""A location-scale model: one additive predictor for each row's centre, one for its spread.

The PSD forms then have only the standardised residuals left to model. For a variance, the centre
is the mean. For quantiles both are robust, so that no tail and no mistyped target can move them.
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
from glasskern.families.robust import Huber, RobustGamma
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import ADDED_VARIANCE, CENTRE, LOG_SPREAD, SKEW
from glasskern.model.heads.bases import WaveBasis
from glasskern.model.heads.location import DEVIATION_PER_SPREAD, Location
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.psd.conditional.new_levels import new_level_variances
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.weights import effective_rows
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# In a smaller group, the left-out residuals are so alike that each gives the others' size away.
_LEAST_GROUP_ROWS = 10
# In left-out log-likelihood, what the log link or a skew must gain. Chance seldom gives as much.
_CLEAR_GAIN = 4
# Towards that, no row counts for more than this. A mistyped one would else choose the link.
_MOST_ROW_GAIN = 3
# No row's precision is more than e to this power from the typical one.
_PRECISION_REACH = 7
# A robust spread counts a residual as at most so many spreads, which normal noise never reaches.
# It then bears up to one wild row in as many.
_MOST_SPREADS = 6
# Huber's threshold is so many times the residual that one row in `_MOST_SPREADS` passes: 2.8
# standard deviations of normal noise.
_THRESHOLD = 2
# Of the first round's threshold. After an exact fit, a smaller one would make outliers of all rows.
_LEAST_THRESHOLD = 1e-3
_NOISE_SETTINGS = Settings(interactions=0, max_knots=16)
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


@dataclass(frozen=True)
class _Round:
    """One fit of both to the `rows`, whose y is on the scale of the `location`.

    `losses` holds each row's left-out log(spread) + |residual|/spread, in the units of y.
    """

    rows: Batch
    location: Location
    family: Family
    predictors: tuple[Predictor, Predictor]
    fitted: tuple[Floats, Floats]
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, ...]]
    losses: Floats

    @property
    def z(self) -> Floats:
        return np.asarray((self.rows.y - self.centre) / np.exp(self.log_spread))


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
    fitter = _Fitter(rows, inputs, most, progress)
    first = plain = fitter.round(Location())
    if given_y.min() >= 0 and np.ptp(given_y) > 0:
        knee = _knee(rows.y, weights) if for_quantiles else None
        challenger = fitter.round(Location("log", knee=knee))
        gains = np.clip(plain.losses - challenger.losses, -_MOST_ROW_GAIN, _MOST_ROW_GAIN)
        if n_rows * np.average(gains, weights=weights) > _CLEAR_GAIN:
            first = challenger
    last = fitter.round(first.location, first, interactions)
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


def precision_of(log_spread: Floats) -> Floats:
    """1/spread. Given as a precision, that moves neither knots nor centring."""
    return np.exp(np.clip(np.median(log_spread) - log_spread, -_PRECISION_REACH, _PRECISION_REACH))


def fit_rows(
    rows: Batch, inputs: Sequence[Input], family: Family, settings: Settings, progress: Progress
) -> AdditiveFit:
    return fit_additive(LocalBatches.of(rows), inputs, [family], settings, progress)


@dataclass(frozen=True)
class _Fitter:
    """With `most_spreads`, the fits are robust."""

    rows: Batch
    inputs: Sequence[Input]
    most_spreads: float | None
    progress: Progress

    def round(
        self, location: Location, before: _Round | None = None, interactions: Interactions = 0
    ) -> _Round:
        """Fit the centre, and then a gamma model of the sizes of its left-out residuals."""
        y, log_slopes = location.linked(self.rows.y)
        rows, precision = dataclasses.replace(self.rows, y=y), None
        if before:  # The loss has a variance of its own, and the precision is for the rest.
            precision = precision_of(before.log_spread - before.family.log_deviation(before.centre))
        family = self._family(y, location, before)
        weighed = dataclasses.replace(rows, precision=precision)
        fit = fit_rows(weighed, self.inputs, family, Settings(interactions), self.progress)
        first = replace(fit.predictors[0].without_uncertainty(), name=CENTRE)
        time = next((each.column for each in self.inputs if each.is_trend), None)
        first = first if time is None else carried_on(first, time)
        centre, pairs = fit.left_out_predictors(), fit.interactions
        linear = predictor_values(first, rows.X)
        del fit  # Its placed rows are as large as X.
        scales = np.ones(len(y))
        if family.link == "log":
            # One Newton step can overshoot for a row that is alone, and exp would magnify that.
            centre = scales = np.exp(np.clip(centre, linear.min() - 1, linear.max() + 1))
        sizes = np.abs(y - centre)
        typical = self._typical(sizes)
        # An exact fit would leave the spread no logarithm.
        least = 1e-7 * self._typical(np.abs(y - np.median(y))) + 1e-12 * self._typical(np.abs(y))
        sizes += (least or 1e-12) + 1e-3 * scales * typical / np.mean(scales)
        # Where a series grows past all that it has been, so must its spread.
        keeps_growing = time is not None and location.link == "log"
        wider = np.column_stack([rows.X, linear])
        spread = fit_rows(
            dataclasses.replace(rows, X=wider, y=sizes),
            [*_of_noise(self.inputs, rows.X), Input(rows.X.shape[1], is_linear=keeps_growing)],
            RobustGamma(self._typical(sizes), self.most_spreads) if self.most_spreads else Gamma(),
            _NOISE_SETTINGS,
            self.progress,
        )
        second = replace(spread.predictors[0].without_uncertainty(), name=LOG_SPREAD)
        log_spread = spread.left_out_predictors()
        losses = log_spread + sizes / np.exp(log_spread) - log_slopes
        fitted = linear, predictor_values(second, wider)
        return _Round(
            rows, location, family, (first, second), fitted, centre, log_spread, pairs, losses
        )

    def _family(self, y: Floats, location: Location, before: _Round | None) -> Family:
        if self.most_spreads:
            median = _quantile(y, self.rows.weights, 0.5)
            sizes = np.abs(y - (before.centre if before else median))
            threshold = max(self._far(sizes), _LEAST_THRESHOLD * self._far(np.abs(y - median)))
            return Huber(median, threshold or 1.0)
        if location.link == "identity":
            return Gaussian()
        return Gamma() if y.min() > 0 else Poisson()

    def _far(self, sizes: Floats) -> float:
        """The size past which a robust fit takes one to be an outlier."""
        if not self.most_spreads:
            return np.inf
        usual = _quantile(sizes, self.rows.weights, 1 - 1 / self.most_spreads)
        return _THRESHOLD * usual or float(sizes.max())

    def _typical(self, sizes: Floats) -> float:
        return float(np.average(np.minimum(sizes, self._far(sizes)), weights=self.rows.weights))


def _most_spreads(y: Floats, weights: Floats) -> float:
    """Rows on a point mass have no noise, and beside them the others must not pass for wild."""
    masses = np.bincount(np.unique(y, return_inverse=True)[1], weights)
    return float(_MOST_SPREADS / max(1 - masses.max() / masses.sum(), 1 / len(y)))


def _knee(y: Floats, weights: Floats) -> float:
    return 0.0 if y.min() > 0 else _quantile(y[y > 0], weights[y > 0], _KNEE_LEVEL) / 2


def _quantile(values: Floats, weights: Floats, level: float) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def _optimism(predictors: Sequence[Predictor], n_rows: float) -> float:
    """1 + k/n. A left-out row still helped to choose the smoothing of the k terms in use."""
    profiles = (term.profile for each in predictors for term in each.terms)
    freedoms = np.array([each.degrees_of_freedom for each in profiles if each], float)
    return float(1 + np.sum(freedoms / (1 + freedoms)) / n_rows)


def _of_noise(inputs: Sequence[Input], X: Floats) -> list[Input]:
    """The inputs of the spread and the skew: all but the trend, and a column of small groups."""
    return [
        each
        for each in inputs
        if not each.is_trend
        if not each.is_group or len(X) >= _LEAST_GROUP_ROWS * (each.n_levels or 0)
    ]


def _skew(standardised: Batch, inputs: Sequence[Input], progress: Progress) -> Predictor | None:
    """An additive model of whether z is above its median, if that clearly depends on the row.

    Rows with one mean and one spread can still differ in which way their noise leans.
    """
    z, weights, inputs = standardised.y, standardised.weights, _of_noise(inputs, standardised.X)
    above = 1.0 * (z > _quantile(z, weights, 0.5))
    if not (above.any() and inputs):
        return None
    rows = dataclasses.replace(standardised, y=above)
    fit = fit_rows(rows, inputs, Gaussian(), _NOISE_SETTINGS, progress)
    constant, error = (
        weights @ (above - each) ** 2
        for each in (np.average(above, weights=weights), fit.left_out_predictors())
    )
    if effective_rows(weights, rows.copies) * (1 - error / constant) / 2 <= _CLEAR_GAIN:
        return None
    return replace(fit.predictors[0].without_profiles(), name=SKEW)
