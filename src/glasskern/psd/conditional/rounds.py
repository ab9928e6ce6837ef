"""One round of a location-scale fit: the centre, and then the spread of what it leaves."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Family
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.families.robust import Huber, RobustGamma
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive
from glasskern.gam.inference.trend import carried_on
from glasskern.gam.selection.interactions import Interactions
from glasskern.gam.terms.columns import Input
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import CENTRE, LOG_SPREAD
from glasskern.model.heads.location import Location
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# In a smaller group, the left-out residuals are so alike that each gives the others' size away.
_LEAST_GROUP_ROWS = 10
# No row's precision is more than e to this power from the typical one.
_PRECISION_REACH = 7
# Huber's threshold is so many times the residual that one row in `most_spreads` passes: 2.3
# standard deviations of normal noise.
_THRESHOLD = 2
# Of the first round's threshold. After an exact fit, a smaller one would make outliers of all rows.
_LEAST_THRESHOLD = 1e-3
# So many rows, so many thresholds out, are enough to ask whether they have something in common.
_LEAST_FAR_ROWS, _FAR = 3, 2
# The chance of lying that far out, past which it is no accident. Few rows' effects are shrunk.
_FORETOLD = 0.25
NOISE_SETTINGS = Settings(interactions=0, max_knots=16)


@dataclass(frozen=True)
class Round:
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


def precision_of(log_spread: Floats) -> Floats:
    """1/spread. Given as a precision, that moves neither knots nor centring."""
    return np.exp(np.clip(np.median(log_spread) - log_spread, -_PRECISION_REACH, _PRECISION_REACH))


def fit_rows(
    rows: Batch, inputs: Sequence[Input], family: Family, settings: Settings, progress: Progress
) -> AdditiveFit:
    return fit_additive(LocalBatches.of(rows), inputs, [family], settings, progress)


@dataclass(frozen=True)
class Fitter:
    """With `most_spreads`, the fits are robust. No residual within `reach` is an outlier."""

    rows: Batch
    inputs: Sequence[Input]
    most_spreads: float | None
    progress: Progress
    reach: float = 0.0

    def explained_reach(self, first: Round, last: Round, interactions: Interactions) -> float:
        """A threshold that takes in the outliers which the columns foretell; 0 if there are none.

        Such rows are a small group with a large effect, which a robust fit would pass over.
        """
        early, late = (each.rows.y - each.centre for each in (first, last))
        residuals = np.where(np.abs(early) > np.abs(late), early, late)
        sides = np.sign(residuals) * (np.abs(residuals) > _FAR * self._far(np.abs(residuals)))
        if np.count_nonzero(sides) < _LEAST_FAR_ROWS:
            return 0.0
        rows, settings = dataclasses.replace(self.rows, y=sides), Settings(interactions)
        fit = fit_rows(rows, self.inputs, Gaussian(), settings, self.progress)
        is_foretold = sides * fit.left_out_predictors() > _FORETOLD
        if is_foretold.sum() < _LEAST_FAR_ROWS:
            return 0.0
        return _THRESHOLD * float(np.median(np.abs(residuals[is_foretold])))

    def round(
        self, location: Location, before: Round | None = None, interactions: Interactions = 0
    ) -> Round:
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
            [
                *inputs_of_noise(self.inputs, rows.X),
                Input(rows.X.shape[1], is_linear=keeps_growing),
            ],
            self._spread_family(sizes),
            NOISE_SETTINGS,
            self.progress,
        )
        second = replace(spread.predictors[0].without_uncertainty(), name=LOG_SPREAD)
        log_spread = spread.left_out_predictors()
        losses = log_spread + sizes / np.exp(log_spread) - log_slopes
        fitted = linear, predictor_values(second, wider)
        return Round(
            rows, location, family, (first, second), fitted, centre, log_spread, pairs, losses
        )

    def _family(self, y: Floats, location: Location, before: Round | None) -> Family:
        if self.most_spreads:
            median = weighted_quantile(y, self.rows.weights, 0.5)
            sizes = np.abs(y - (before.centre if before else median))
            threshold = max(self._far(sizes), _LEAST_THRESHOLD * self._far(np.abs(y - median)))
            return Huber(median, threshold or 1.0)
        if location.link == "identity":
            return Gaussian()
        return Gamma() if y.min() > 0 else Poisson()

    def _spread_family(self, sizes: Floats) -> Family:
        if not self.most_spreads:
            return Gamma()
        typical = self._typical(sizes)
        return RobustGamma(typical, max(self.most_spreads, self.reach / typical))

    def _far(self, sizes: Floats) -> float:
        """The size past which a robust fit takes one to be an outlier."""
        if not self.most_spreads:
            return np.inf
        usual = weighted_quantile(sizes, self.rows.weights, 1 - 1 / self.most_spreads)
        return max(_THRESHOLD * usual, self.reach) or float(sizes.max())

    def _typical(self, sizes: Floats) -> float:
        return float(np.average(np.minimum(sizes, self._far(sizes)), weights=self.rows.weights))


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def inputs_of_noise(inputs: Sequence[Input], X: Floats) -> list[Input]:
    """The inputs of the spread and the skew: all but the trend, and a column of small groups."""
    return [
        each
        for each in inputs
        if not each.is_trend
        if not each.is_group or len(X) >= _LEAST_GROUP_ROWS * (each.n_levels or 0)
    ]
