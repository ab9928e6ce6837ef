"""Scores of a predicted distribution: its own loss, and how often outcomes fall where it says."""

import numpy as np
from scipy.special import ndtri

from glasskern.core.spread import QuantileRecord, SpreadRecord, VarianceRecord
from glasskern.runtime.values import Floats

PINBALL, LIKELIHOOD, COVERAGE = "pinball loss", "log-likelihood", "coverage"
_GAUSSIAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def shown_levels(record: SpreadRecord) -> Floats:
    """In rising order, with the median. A Gaussian has every level, so the usual five stand in."""
    if isinstance(record, QuantileRecord):
        return np.array(record.fitted_levels)
    return np.array(_GAUSSIAN_LEVELS)


def shown_quantiles(record: SpreadRecord, X: Floats) -> Floats:
    """Encoded rows × `shown_levels`."""
    if isinstance(record, QuantileRecord):
        return record.fitted_quantiles(X)
    assert isinstance(record, VarianceRecord)
    mean, deviation = record.mean_and_deviation(X).T
    return mean[:, None] + np.outer(deviation, ndtri(_GAUSSIAN_LEVELS))


def level_name(level: float) -> str:
    return f"{100 * level:.10g}%"


def model_scores(record: SpreadRecord, X: Floats, y: Floats, weights: Floats) -> dict[str, float]:
    """The weights sum to 1, here and below."""
    if isinstance(record, VarianceRecord):
        mean, deviation = record.mean_and_deviation(X).T
        return _gaussian_scores(mean, deviation, y, weights)
    assert isinstance(record, QuantileRecord)
    return _quantile_scores(record, record.fitted_quantiles(X), y, weights)


def rival_scores(record: SpreadRecord, y: Floats, weights: Floats) -> dict[str, float]:
    """Those of the rows' own quantiles, or of their best Gaussian, which needs a spread."""
    if isinstance(record, QuantileRecord):
        found = np.quantile(y, shown_levels(record), weights=weights, method="inverted_cdf")
        return _quantile_scores(record, found[None], y, weights)
    if not np.ptp(y):
        return {}
    mean = np.full(1, weights @ y)
    return _gaussian_scores(mean, np.sqrt([weights @ (y - mean) ** 2]), y, weights)


def _quantile_scores(
    record: QuantileRecord, fitted: Floats, y: Floats, weights: Floats
) -> dict[str, float]:
    levels = shown_levels(record)
    errors = y[:, None] - fitted
    losses = weights @ np.maximum(levels * errors, (levels - 1) * errors)
    scores = {PINBALL: float(losses[np.isin(levels, record.levels)].mean())}
    if len(levels) > 1:
        is_inside = (errors[:, 0] >= 0) & (errors[:, -1] <= 0)
        scores[_band(levels[0], levels[-1])] = float(weights @ is_inside)
    return scores


def _gaussian_scores(
    mean: Floats, deviation: Floats, y: Floats, weights: Floats
) -> dict[str, float]:
    z, (low, *_, high) = (y - mean) / deviation, _GAUSSIAN_LEVELS
    logs = -(z**2 + np.log(2 * np.pi)) / 2 - np.log(deviation)
    is_inside = np.abs(z) <= ndtri(high)
    return {LIKELIHOOD: float(weights @ logs), _band(low, high): float(weights @ is_inside)}


def _band(low: float, high: float) -> str:
    return f"{COVERAGE} of the {level_name(high - low)} band"
