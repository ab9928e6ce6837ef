"""Calibration as a regression of the outcomes on the predictions, through the model's link g.

In Van Calster's terms (2016), the slope is b in g(mean) = a + b·g(prediction), and the intercept is
a with b held at 1. The curve has a restricted cubic spline in place of the line. Each is fitted by
quasi-likelihood, and its influence values are those of the sandwich.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from glasskern.metrics.estimates import Clusters, Estimate
from glasskern.runtime.values import Floats, Ints
from glasskern.validation.comparisons import Outcome

LEAST_PROBABILITY = float(np.finfo(float).eps)
"""As in scikit-learn's log-loss, a certainty that is wrong costs much, but not infinitely much."""

# Harrell's quantiles for four and for three knots. Two give a line.
_KNOTS = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9), (0, 1))
# The quantiles at which the curve is read. Past them it would rest on a few rows.
_POINTS = np.linspace(0.01, 0.99, 50)
# Scoring takes under ten steps, unless the predictions separate the outcomes and it never ends.
_MOST_STEPS, _TOLERANCE = 40, 1e-8
# In the root mean square of the link. A longer step could leap to where the rows have no curvature.
_LONGEST_STEP = 2.0
# A spread under this share of the predictions' size is rounding.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Calibration:
    """Under the log link, the outcome's variance grows as this `power` of its mean.

    If the outcome's weights are themselves estimated, `to_rows` adds that to each influence.
    """

    outcome: Outcome
    link: str
    power: float = 1.0
    to_rows: Callable[[Floats], Floats] = np.asarray

    def estimates(self, folds: Ints | None) -> dict[str, Estimate]:
        """A score is left out if it has no finite value, as a slope of equal predictions.

        The slope is taken within folds. A fold with high outcomes was predicted from low ones, so
        between folds it would be negative even on noise.
        """
        x, weights, found = self._linear, self._weights, {}
        folds = np.zeros(len(x), np.intp) if folds is None else pd.factorize(folds)[0]
        centres = (np.bincount(folds, weights * x) / np.bincount(folds, weights))[folds]
        ones, spread = np.ones(len(x)), np.sqrt(weights @ (x - centres) ** 2)
        is_varied = spread > _ROUNDING * max(np.abs(x).max(), 1)
        if is_varied and (fit := self._fit(np.array([ones, (x - centres) / spread]), x)):
            found["calibration slope"] = Estimate(1 + fit[0][1] / spread, fit[1][1] / spread)
        if fit := self._fit(ones[None], x):
            unit = self._unit if self.link == "identity" else 1.0
            found["calibration intercept"] = Estimate(unit * fit[0][0], unit * fit[1][0])
        return found

    def curve(self, clusters: Clusters, level: float) -> Any:
        """With fewer knots where the rows can't bear four, down to a constant."""
        x = self._linear
        quantiles = np.r_[_POINTS, *_KNOTS]
        short = quantiles * (1 - _ROUNDING)  # So that no rounding of weights picks the next row.
        found: Any = np.quantile(x, short, weights=self._weights, method="inverted_cdf")
        at = dict(zip(quantiles, found, strict=True))
        points = np.unique(found[: len(_POINTS)])
        ends = np.full((3, len(points)), np.nan)
        for levels in (*_KNOTS, (0.5,)):
            knots = np.unique([at[each] for each in levels])
            if len(knots) < len(levels):
                continue
            if fit := self._fit(_spline(x, knots), x if len(knots) > 1 else knots[0] + 0 * x):
                basis = _spline(points, knots).T
                margins = clusters.margins(fit[1].T, basis, level)
                ends = (points if len(knots) > 1 else knots[0]) + basis @ fit[0]
                ends = ends + np.outer([0, -1, 1], margins)
                break
        with np.errstate(over="ignore"):
            values = self._unit * self._mean(np.vstack([points, ends]))
        return pd.DataFrame(values.T, columns=["prediction", "observed", "lower", "upper"])

    def _fit(self, basis: Floats, offset: Floats) -> tuple[Floats, Floats] | None:
        """The coefficients and their influences, by Fisher's scoring; None if it has no end."""
        y = self.outcome.actual / self.outcome.exposure / self._unit
        weights, found = self._weights, np.zeros(len(basis))
        for _ in range(_MOST_STEPS):
            with np.errstate(all="ignore"):
                residuals, curvatures = self._derivatives(y, offset + found @ basis)
                information = (basis * (weights * curvatures)) @ basis.T
            if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
                return None
            inverse = np.linalg.inv(information)
            step = inverse @ (basis @ (weights * residuals))
            length = np.sqrt(weights @ (step @ basis) ** 2)
            if length < _TOLERANCE * (1 + np.abs(found).max()):
                exposures = weights / self.outcome.weights * self.outcome.weights.sum()
                influences = inverse @ basis * (residuals * exposures)
                return found + step, np.array(list(map(self.to_rows, influences)))
            found += step / (1 if self.link == "identity" else max(length / _LONGEST_STEP, 1))
        return None

    def _derivatives(self, y: Floats, linear: Floats) -> tuple[Floats, Floats | float]:
        """The quasi-likelihood's slope in the link, and Fisher's information."""
        mean = self._mean(linear)
        if self.link == "logit":
            rest = expit(-linear)
            return y * rest - (1 - y) * mean, mean * rest
        if self.link == "identity":
            return y - mean, 1.0
        size = mean ** (2 - self.power)
        return size * (y / mean - 1), size

    def _mean(self, linear: Floats) -> Floats:
        inverse: Any = {"logit": expit, "log": np.exp, "identity": np.asarray}[self.link]
        return np.asarray(inverse(linear))

    @cached_property
    def _weights(self) -> Floats:
        return self.outcome.sizes / self.outcome.sizes.sum()

    @cached_property
    def _unit(self) -> float:
        """Of a mean, so that its powers stay in range."""
        return 1.0 if self.link == "logit" else float(np.abs(self.outcome.rates).mean()) or 1.0

    @cached_property
    def _linear(self) -> Floats:
        rates = self.outcome.expected / self.outcome.exposure / self._unit
        if self.link == "logit":
            return np.asarray(logit(np.clip(rates, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))
        return np.log(np.maximum(rates, LEAST_PROBABILITY)) if self.link == "log" else rates


def _spline(x: Floats, knots: Floats) -> Floats:
    """The basis, as functions × rows, of the cubic splines that are straight past the knots."""
    if len(knots) == 1:
        return np.ones((1, len(x)))
    x, knots = ((each - knots[0]) / np.ptp(knots) for each in (x, knots))
    *cubes, last = (np.maximum(x - knot, 0) ** 3 for knot in knots)
    *bends, end = ((cube - last) / (1 - knot) for cube, knot in zip(cubes, knots, strict=False))
    return np.array([np.ones(len(x)), x, *(bend - end for bend in bends)])
