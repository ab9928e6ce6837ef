"""A location-scale family: one predictor for each row's centre, and one for its log spread.

The spread is the mean absolute residual, under a gamma loss. Residuals of rows that were fitted are
too small, so it is fitted to left-out ones, which is why prediction intervals cover.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasskern.families.base import Family, Fitted
from glasskern.families.gamma import Gamma, RobustGamma
from glasskern.families.gaussian import Gaussian
from glasskern.families.huber import Huber
from glasskern.families.poisson import Poisson
from glasskern.model.heads.base import CENTRE, LOG_SPREAD
from glasskern.model.heads.location import Location
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# No row's precision is more than e to this power from the typical one.
_PRECISION_REACH = 7
# Huber's threshold is so many times the residual that one row in `most_spreads` passes: 2.3
# standard deviations of normal noise.
THRESHOLD = 2
# Of the first sweep's threshold. After an exact fit, a smaller one would make outliers of all rows.
_LEAST_THRESHOLD = 1e-3


@dataclass(frozen=True)
class LocationScale(Family):
    """The centre is the mean of y on the scale of its `location`.

    With `most_spreads` both are robust, and a residual counts as at most so many spreads. None
    within `reach` is an outlier.
    """

    location: Location
    most_spreads: float | None = None
    reach: float = 0.0
    predictors = (CENTRE, LOG_SPREAD)
    title = "location-scale"

    def working(self, k: int, rows: Batch, latest: Sequence[Fitted]) -> tuple[Batch, Family]:
        rows = replace(rows, y=self.location.linked(rows.y)[0])
        return self._of_spread(rows, latest[0]) if k else self._of_centre(rows, latest)

    def losses(self, y: Floats, spread: Fitted) -> Floats:
        """Each row's left-out log(spread) + |residual|/spread, in the units of y."""
        return spread.left_out + spread.y / np.exp(spread.left_out) - self.location.linked(y)[1]

    def threshold(self, sizes: Floats, weights: Floats) -> float:
        """The size past which a robust fit takes a residual to be an outlier."""
        if not self.most_spreads:
            return np.inf
        usual = weighted_quantile(sizes, weights, 1 - 1 / self.most_spreads)
        return max(THRESHOLD * usual, self.reach) or float(sizes.max())

    def _of_centre(self, rows: Batch, latest: Sequence[Fitted]) -> tuple[Batch, Family]:
        y, weights, centres = rows.y, rows.weights, None
        if latest:  # The loss has a variance of its own, and the precision is for the rest.
            centres, (centre, spread) = left_out_centres(latest[0]), latest
            rest = spread.left_out - centre.family.log_deviation(centres)
            rows = replace(rows, precision=precision_of(rest))
        if self.most_spreads:
            median = weighted_quantile(y, weights, 0.5)
            least = _LEAST_THRESHOLD * self.threshold(np.abs(y - median), weights)
            sizes = np.abs(y - (median if centres is None else centres))
            return rows, Huber(median, max(self.threshold(sizes, weights), least) or 1.0)
        if self.location.link == "identity":
            return rows, Gaussian()
        return rows, Gamma() if y.min() > 0 else Poisson()

    def _of_spread(self, rows: Batch, centre: Fitted) -> tuple[Batch, Family]:
        def typical(values: Floats) -> float:
            held = np.minimum(np.abs(values), self.threshold(np.abs(values), rows.weights))
            return float(np.average(held, weights=rows.weights))

        y, centres = rows.y, left_out_centres(centre)
        sizes, scales = np.abs(y - centres), centres if centre.family.link == "log" else np.ones(1)
        # An exact fit would leave the spread no logarithm.
        least = 1e-7 * typical(y - np.median(y)) + 1e-12 * typical(y)
        sizes += (least or 1e-12) + 1e-3 * scales * typical(sizes) / np.mean(scales)
        if not self.most_spreads:
            return replace(rows, y=sizes), Gamma()
        usual = typical(sizes)
        most = max(self.most_spreads, self.reach / usual)
        # Rows that are held have no curvature, so its mean is 1 − most·P(held), and not 1.
        mean = np.average(np.minimum(sizes, most * usual), weights=rows.weights)
        held = np.minimum(sizes, most * mean)
        curvature = rows.weights @ (held * (held == sizes)) / (rows.weights @ held)
        return replace(rows, y=sizes), RobustGamma(usual, most, float(curvature) ** 2)


def left_out_centres(centre: Fitted) -> Floats:
    """One Newton step can overshoot for a row that is alone, and exp would magnify that."""
    if centre.family.link != "log":
        return centre.left_out
    return np.exp(np.clip(centre.left_out, centre.linear.min() - 1, centre.linear.max() + 1))


def precision_of(log_spread: Floats) -> Floats:
    """1/spread. Given as a precision, that moves neither knots nor centring."""
    return np.exp(np.clip(np.median(log_spread) - log_spread, -_PRECISION_REACH, _PRECISION_REACH))


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
