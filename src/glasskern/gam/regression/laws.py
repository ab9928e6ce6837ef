"""Which law a family's outcome has, and its parameters from left-out rows."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import ndtr, ndtri

from glasskern.gam.regression.left_out import LeftOutRows
from glasskern.model.heads.outcome import Outcome
from glasskern.runtime.values import Floats, replace

# Nearer to 1, Tweedie's law is a comb of spikes. Nearer to 2, it has no zeros to speak of.
POWERS = (1.02, 1.98)
# The likeliest dispersion is sought within e to this power of the one that the moments give.
_LOG_REACH = 9.0
# So that one impossible row, such as a mistyped one, does not settle the likeliest law alone.
_LEAST_LOG_DENSITY = -100.0
# A lesser share is 0 to any reader.
_LEAST_LOG_MARGIN = -100.0
# With so many times the variance, a total's 90% interval covers 82%. The ratio is skewed, so it
# must also be so many of its standard errors from 1.
_NOTABLE_RATIO, _CLEAR_ERRORS = 1.5, 5
# Counts seldom have such a dispersion. With so many more zeros, a 90% lower bound would be wrong.
_MANY_UNITS, _MANY_ZEROS = 50, 0.05


def log_likelihood(rows: LeftOutRows, outcome: Outcome, factor: float = 1.0) -> float:
    """The mean over the rows, with their dispersions so many times as large."""
    found = rows.scaled(factor).law(outcome).log_density(rows.y)
    if not outcome.is_whole:  # In units of the mean, so that the floor means the same in any.
        found = found + np.where(rows.y > 0, np.log(rows.means), 0)
    return rows.mean(np.fmax(found, _LEAST_LOG_DENSITY))


def likeliest_factor(rows: LeftOutRows, outcome: Outcome) -> float:
    """What the dispersions should be multiplied by."""
    least = outcome.least_dispersion / rows.dispersions.max()

    @cache
    def loss(log: float) -> float:
        return -log_likelihood(rows, outcome, np.exp(log))

    # Far from its peak the likelihood is flat, so that is first found by steps from the start.
    start = 0.0
    while abs(start) < _LOG_REACH:
        best = min((start, start - 1, start + 1), key=loss)
        if best == start:
            break
        start = best
    bounds = max(start - 1, np.log(least) if least else -np.inf), start + 1
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 2e-3}).x))


def likeliest_power(rows: LeftOutRows, outcome: Outcome, is_fixed: bool) -> float:
    """Tweedie's, with the dispersion that is likeliest for it, unless that `is_fixed`."""
    typical = rows.mean(np.log(rows.means / rows.exposures))

    def loss(values: Floats) -> float:
        power, log = values
        # The variance at a typical mean stays, so that the two hardly bear on each other.
        factor = 1 if is_fixed else np.exp(log + (outcome.power - power) * typical)
        return -log_likelihood(rows, replace(outcome, power=power, tweedie_power=power), factor)

    start = np.clip(outcome.power, 1.1, 1.9), np.log(likeliest_factor(rows, outcome))
    options = {"xatol": 2e-3, "fatol": np.inf, "initial_simplex": start + 0.05 * np.eye(3, 2)}
    bounds = [POWERS, (None, None)]
    return float(minimize(loss, start, method="Nelder-Mead", bounds=bounds, options=options).x[0])


def variance_ratio(rows: LeftOutRows, outcome: Outcome) -> float:
    """Σ w·r² / Σ w·V where that is clearly over 1, as under a tail that the law lacks; else 1.

    Its error is that under a gamma law's kurtosis.
    """
    deviations = rows.total_deviations(outcome)
    shares = rows.weights * (deviations / deviations.max()) ** 2
    ratio = float(rows.weights @ ((rows.y - rows.means) / deviations.max()) ** 2 / shares.sum())
    shares /= shares.sum()
    error = np.sqrt(shares**2 @ ((2 + 6 * (deviations / rows.means) ** 2) / rows.observations))
    return ratio if ratio > max(_NOTABLE_RATIO, 1 + _CLEAR_ERRORS * error) else 1.0


def may_have_tail(outcome: Outcome) -> bool:
    """Whether the least dispersion leaves room for a notable `variance_ratio`."""
    return outcome.dispersion > _NOTABLE_RATIO * outcome.least_dispersion


def with_point_masses(rows: LeftOutRows, outcome: Outcome) -> Outcome:
    """For a law that was given only its variance: with as many rows at each end as there are."""

    def surplus(trial: Outcome, at_end: Floats) -> float:
        law = rows.law(trial)
        return rows.mean(law.cdf(at_end) - law.below(at_end) - (rows.y == at_end))

    def root(rising: Callable[[float], float], low: float, high: float) -> float:
        if rising(low) >= 0 or rising(high) <= 0:
            return low if rising(low) >= 0 else high
        return float(brentq(rising, low, high, xtol=1e-4))

    zeros = np.zeros(len(rows.y))
    if outcome.law == "tweedie":
        power = root(lambda p: -surplus(replace(outcome, tweedie_power=p), zeros), *POWERS)
        return replace(outcome, tweedie_power=power)

    def margin(at_end: Floats, side: Floats) -> float:
        """By its log, since under a steep law it is tiny."""
        if not (rows.y == at_end).any():
            return 0.0

        def rising(log: float) -> float:
            return surplus(replace(outcome, margins=tuple(np.exp(log) * side)), at_end)

        return float(np.exp(root(rising, _LEAST_LOG_MARGIN, np.log(0.5))))

    low, high = np.eye(2)
    return replace(outcome, margins=(margin(zeros, low), margin(rows.exposures, high)))


def with_residuals(rows: LeftOutRows, outcome: Outcome) -> Outcome:
    """With the left-out residuals' own quantiles in place of the normal ones."""
    standard = (rows.y - rows.means) / rows.total_deviations(outcome)
    n = rows.observations.sum()
    reach = max(ndtri(n / (n + 1)), 0.1)
    # As with a histogram's bins, more rows pay for finer ones.
    scores = np.linspace(-reach, reach, 2 * int(reach * n ** (1 / 3) / 1.5) + 3)
    residuals = np.clip(_quantiles(standard, rows, ndtr(scores)), -1e12, 1e12)
    # Tied residuals would leave a score without a place.
    rises = np.maximum(np.diff(residuals), 1e-9 * np.maximum(np.abs(residuals[1:]), 1))
    residuals = residuals + np.r_[0, np.cumsum(rises - np.diff(residuals))]
    return replace(outcome, scores=tuple(scores.tolist()), residuals=tuple(residuals.tolist()))


def _quantiles(values: Floats, rows: LeftOutRows, levels: Floats) -> Floats:
    """Between the sorted values, of which the k-th of n observations has the level k/(n + 1)."""
    order, n = np.argsort(values), rows.observations.sum()
    sizes = n * rows.weights[order] / rows.weights.sum()
    middles, reaches = np.cumsum(sizes) + (1 - sizes) / 2, np.maximum(sizes - 1, 0) / 2
    places = np.column_stack([middles - reaches, middles + reaches]).ravel() / (n + 1)
    return np.interp(levels, places, np.repeat(values[order], 2))


def may_be_amounts(outcome: Outcome) -> bool:
    """Whether whole numbers come in steps of so many units that they may be rounded costs."""
    is_poissons = (outcome.law, outcome.variance) == ("counts", "power")
    return is_poissons and outcome.dispersion > _MANY_UNITS


def has_many_more_zeros(rows: LeftOutRows, outcome: Outcome) -> bool:
    return rows.mean((rows.y == 0) - rows.law(outcome).cdf(0 * rows.y)) > _MANY_ZEROS
