"""How much further a forecast misses than the rows that it was fitted on.

The centre is fitted again on the rows up to some earlier dates, and judged on those that follow.
What it misses by, beyond each row's own noise, is a variance τ² that grows with the horizon.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtri

from glasskern.additive.fit import Settings
from glasskern.additive.results.trend import carried_on
from glasskern.additive.terms.columns import Input
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.computation import predictor_values
from glasskern.model.heads.location import DEVIATION_PER_SPREAD
from glasskern.model.terms import Term
from glasskern.psd.conditional.centre_and_spread import CentreAndSpread, weighted_mean
from glasskern.rows.batches import Batch
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

# Where the past is cut, as shares of the dates. Each cut costs a fit, so a long table gets fewer.
_ORIGINS, _FEW_ORIGINS, _MANY_ROWS = (0.5, 0.6, 0.7, 0.8, 0.9), (0.65, 0.85), 10_000
_LEAST_PAST_ROWS = 6
# The band whose pinball loss chooses τ².
_LEVEL = 0.9
# τ² grows like the horizon to this power: between a wandering level, 1, and a wrong slope, 2.
_GROWTH = 1.5
# The sizes of τ that are tried, in units of the mean miss.
_TRIED = np.r_[0, np.geomspace(0.05, 4, 20)]
_MOST_JUDGED = 20_000
# As shares of the span. Past the last, τ² goes on straight.
_HORIZONS = np.geomspace(1e-3, 10, 21)


def forecast_variance(
    rows: Batch, inputs: Sequence[Input], learned: CentreAndSpread, progress: Progress
) -> Term | None:
    """(τ/unit)² as a term of the time: 0 up to the last date, and then a + b·horizon^1.5."""
    time = next(each.column for each in inputs if each.is_trend)
    dates = np.unique(rows.X[:, time])
    dates = dates[~np.isnan(dates)]
    shares = _ORIGINS if len(rows) < _MANY_ROWS else _FEW_ORIGINS
    origins = np.unique(np.quantile(dates, shares, method="lower"))
    trials = [_trial(rows, inputs, learned, time, origin, progress) for origin in origins]
    judged, horizons, misses = (np.concatenate(each) for each in zip(*trials, strict=True))
    if not len(judged) or not misses.any():
        return None
    is_log = learned.location.link == "log"
    noise = DEVIATION_PER_SPREAD * np.exp(learned.log_spread) / (learned.centre if is_log else 1)
    usual = _misses(rows.y, learned.centre, is_log) / noise
    widths = noise * np.quantile(usual, _LEVEL, weights=rows.weights, method="inverted_cdf")
    reach = horizons.mean()
    first, later = _best_variances(
        misses, (horizons / reach) ** _GROWTH, noise[judged], widths[judged], rows.weights[judged]
    )
    ahead = np.r_[min(1, np.diff(dates).min() / 2), np.ptp(dates) * _HORIZONS]
    ahead = np.unique(ahead[ahead >= ahead[0]])
    missed = first + later * (ahead / reach) ** _GROWTH
    # A few trials can all be lucky, so the whole past of the trend sets a floor.
    variances = np.maximum(missed, _wandering(learned.predictors[0].term((time,)), ahead))
    variances /= learned.unit**2
    axis = NumberAxis(dates[-1] + np.r_[-1, 0, ahead], straight=True)
    return Term((time,), axis.function(np.r_[0, 0, variances, 0]))


def _wandering(trend: Term, ahead: Floats) -> Floats:
    """The variance of a random walk whose steps vary as the trend's did from knot to knot."""
    assert isinstance(trend.function, Curve)
    knots = trend.function.knots[1:-1]  # Without the two that carry it on.
    if len(knots) < 3:
        return np.zeros(len(ahead))
    rises, lengths = np.diff(trend.function(knots)), np.diff(knots)
    steps = rises - lengths * rises.sum() / lengths.sum()
    rate: float = np.sum(steps**2 / lengths) / (len(steps) - 1)
    return rate * ahead


def _trial(
    rows: Batch,
    inputs: Sequence[Input],
    learned: CentreAndSpread,
    time: int,
    origin: float,
    progress: Progress,
) -> tuple[Ints, Floats, Floats]:
    """The later rows, how far they lie past the origin, and by how much they are missed."""
    dates = rows.X[:, time]
    past, is_later = rows.rows(dates <= origin), dates > origin
    for each in inputs:  # A new level is another matter, with a variance of its own.
        if each.n_levels is not None:
            levels = np.nan_to_num(rows.X[:, each.column], nan=-1)
            is_later &= np.isin(levels, levels[dates <= origin])
    later = np.flatnonzero(is_later)
    if len(past) < _LEAST_PAST_ROWS or not (len(later) and np.ptp(past.y)):
        return later[:0], np.empty(0), np.empty(0)
    share = (origin - np.nanmin(dates)) / (np.nanmax(dates) - np.nanmin(dates))
    earlier = [_of_the_past(each, share) for each in inputs]
    fit = weighted_mean(past, None, earlier, learned.family, Settings(learned.pairs), progress)
    linear = predictor_values(carried_on(fit.predictors[0], time), rows.X[later])
    is_log = learned.location.link == "log"
    centre = np.exp(np.minimum(linear, 300)) if is_log else linear
    return later, dates[later] - origin, _misses(rows.y[later], centre, is_log)


def _of_the_past(whole: Input, share: float) -> Input:
    """A trend keeps the spacing of its knots."""
    if whole.is_trend and whole.most_knots:
        whole = replace(whole, most_knots=max(round(share * (whole.most_knots - 1)) + 1, 2))
    return replace(whole, values=None)


def _misses(y: Floats, centre: Floats, is_log: bool) -> Floats:
    """On the link's scale. For the log, in a form that a y of 0 leaves finite."""
    return np.abs(y - centre) / ((y + centre) / 2 if is_log else 1)


def _best_variances(
    misses: Floats, growths: Floats, noise: Floats, widths: Floats, weights: Floats
) -> tuple[float, float]:
    """The a and b of τ² = a + b·growth with the least pinball loss of the band.

    A band of half-width w, at the noise σ, becomes w + Φ⁻¹(0.95)·(√(σ² + τ²) − σ).
    """
    order = np.lexsort((misses, growths))[:: 1 + len(misses) // _MOST_JUDGED]
    misses, growths, noise, widths, weights = (
        each[order] for each in (misses, growths, noise, widths, weights)
    )

    def loss(variances: tuple[float, float]) -> float:
        wider = np.sqrt(noise**2 + variances[0] + variances[1] * growths) - noise
        excess = misses - widths - ndtri((1 + _LEVEL) / 2) * wider
        return float(np.float32(weights @ np.maximum(_LEVEL * excess, (_LEVEL - 1) * excess)))

    tried = (_TRIED * misses.mean()) ** 2
    return min(product(tried.tolist(), repeat=2), key=loss)
