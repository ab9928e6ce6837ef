"""How much further a forecast misses than the rows that it was fitted on.

The centre is fitted again on the rows up to some earlier dates, and judged on those that follow.
What it misses by, beyond each row's own noise, is a variance τ² that grows with the horizon.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtri

from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.location_scale.fit import CentreAndSpread
from glasskern.gam.terms.base import MainEffect
from glasskern.model.computation import predictor_values
from glasskern.model.heads.location import DEVIATION_PER_SPREAD
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

# Where the past is cut, as shares of the dates. Each cut costs a fit, so a long table gets fewer.
_ORIGINS, _FEW_ORIGINS, _MANY_ROWS = (0.5, 0.6, 0.7, 0.8, 0.9), (0.65, 0.85), 10_000
_LEAST_PAST_ROWS = 6
# The prediction interval whose pinball loss chooses τ².
_LEVEL = 0.9
# τ² grows like the horizon to this power: between a wandering level, 1, and a wrong slope, 2.
_GROWTH = 1.5
# The sizes of τ that are tried, in units of the mean miss.
_TRIED = np.r_[0, np.geomspace(0.05, 4, 20)]
_MOST_JUDGED = 20_000
# As shares of the span. Past the last, τ² goes on straight.
_HORIZONS = np.geomspace(1e-3, 10, 21)
# A series has ended if it lacks this last share of the span. From then its τ² has so many knots.
_EARLY, _PAST_KNOTS = 0.05, 24


def forecast_variance(
    rows: Batch,
    effects: Sequence[MainEffect],
    learned: CentreAndSpread,
    time: int,
    progress: Progress,
) -> list[Term]:
    """(τ/unit)² as terms of the time: 0 up to the last date, and then a + b·horizon^1.5."""
    rows = replace(rows, y=learned.target)
    dates = np.unique(rows.X[:, time])
    dates = dates[~np.isnan(dates)]
    shares = _ORIGINS if len(rows) < _MANY_ROWS else _FEW_ORIGINS
    origins = np.unique(np.quantile(dates, shares, method="lower"))
    trials = [_trial(rows, effects, learned, time, origin, progress) for origin in origins]
    judged, horizons, misses = (np.concatenate(each) for each in zip(*trials, strict=True))
    if not len(judged) or not misses.any():
        return []
    is_log = learned.family.link == "log"
    noise = DEVIATION_PER_SPREAD * np.exp(learned.log_spread) / (learned.centre if is_log else 1)
    usual = learned.optimism * _misses(rows.y, learned.centre, is_log) / noise
    widths = noise * np.quantile(usual, _LEVEL, weights=rows.weights, method="inverted_cdf")
    reach = horizons.mean()
    first, later = _best_variances(
        misses, (horizons / reach) ** _GROWTH, noise[judged], widths[judged], rows.weights[judged]
    )

    def variance(ahead: Floats) -> Floats:
        ahead = np.maximum(ahead, 0)
        missed = first * (ahead > 0) + later * (ahead / reach) ** _GROWTH
        # A few trials can all be lucky, so the whole past of the trend sets a floor.
        return np.maximum(missed, _wandering_rate(trend) * ahead) / learned.unit**2

    centre = learned.predictors[0]
    trend, soonest = centre.term((time,)), min(1, np.diff(dates).min() / 2)
    knots = dates[-1] + np.unique(np.r_[-1, 0, soonest, np.ptp(dates) * _HORIZONS])
    axis = NumberAxis(np.unique(knots), straight=True)
    terms = [Term((time,), axis.function(np.r_[variance(axis.knots - dates[-1]), 0]))]
    levels = _levels(centre)
    for j in sorted({j for key in centre.keys if time in key for j in key} - {time}):
        terms += _of_ended_series(rows.X, time, j, levels[j], axis, variance)
    return terms


def _levels(centre: Predictor) -> dict[int, LevelAxis]:
    """The axis of each column that holds levels."""
    axes = {t.features[0]: t.profile.axes[0] for t in centre.terms if t.profile}
    return {j: axis for j, axis in axes.items() if isinstance(axis, LevelAxis)}


def _of_ended_series(
    X: Floats,
    time: int,
    series: int,
    levels: LevelAxis,
    axis: NumberAxis,
    variance: Callable[[Floats], Floats],
) -> list[Term]:
    """What a series that ends before the others adds, as its own horizon is longer."""
    dates = X[:, time]
    ends, last = np.full(levels.size, np.nan), np.nanmax(dates)
    np.fmax.at(ends, levels.locate(X[:, series])[0], dates)
    has_ended = ends < last - _EARLY * (last - np.nanmin(dates))
    if not has_ended.any():
        return []
    knots = np.union1d(np.linspace(ends[has_ended].min(), last, _PAST_KNOTS), axis.knots)
    knots = np.r_[knots[0] - 1, knots]
    own = variance(knots[:, None] - np.where(has_ended, ends, last))
    extra = np.maximum(own - variance(knots - last)[:, None], 0)
    grid = Grid((NumberAxis(knots), levels), np.pad(extra, ((0, 1), (0, 0))))
    return [Term((time, series), grid)]


def _wandering_rate(trend: Term) -> float:
    """The variance per second of a random walk whose steps vary as the trend's did."""
    assert isinstance(trend.function, Curve)
    knots = trend.function.knots[1:-1]  # Without the two that carry it on.
    if len(knots) < 3:
        return 0.0
    rises, lengths = np.diff(trend.function(knots)), np.diff(knots)
    steps = rises - lengths * rises.sum() / lengths.sum()
    rate: float = np.sum(steps**2 / lengths) / (len(steps) - 1)
    return rate


def _trial(
    rows: Batch,
    effects: Sequence[MainEffect],
    learned: CentreAndSpread,
    time: int,
    origin: float,
    progress: Progress,
) -> tuple[Ints, Floats, Floats]:
    """The later rows, how far they lie past the origin, and by how much they are missed."""
    dates = rows.X[:, time]
    past, is_later = rows.rows(dates <= origin), dates > origin
    for j in _levels(learned.predictors[0]):  # A new level has a variance of its own.
        levels = np.nan_to_num(rows.X[:, j], nan=-1)
        is_later &= np.isin(levels, levels[dates <= origin])
    later = np.flatnonzero(is_later)
    if len(past) < _LEAST_PAST_ROWS or not (len(later) and np.ptp(past.y)):
        return later[:0], np.empty(0), np.empty(0)
    share = (origin - np.nanmin(dates)) / (np.nanmax(dates) - np.nanmin(dates))
    earlier = [each.for_past(share) for each in effects]
    fit = fit_additive(
        LocalBatches.of(past), earlier, learned.family, Settings(learned.pairs), progress
    )
    linear = predictor_values(fit.predictors[0], rows.X[later])
    is_log = learned.family.link == "log"
    centre = np.exp(np.minimum(linear, 300)) if is_log else linear
    return later, dates[later] - origin, _misses(rows.y[later], centre, is_log)


def _misses(y: Floats, centre: Floats, is_log: bool) -> Floats:
    """On the link's scale. For the log, in a form that a y of 0 leaves finite."""
    return np.abs(y - centre) / ((np.maximum(y, 0) + centre) / 2 if is_log else 1)


def _best_variances(
    misses: Floats, growths: Floats, noise: Floats, widths: Floats, weights: Floats
) -> tuple[float, float]:
    """The a and b of τ² = a + b·growth with the least pinball loss of the interval.

    An interval of half-width w, at the noise σ, becomes w + Φ⁻¹(0.95)·(√(σ² + τ²) − σ).
    """
    order = np.lexsort((misses, growths))[:: 1 + len(misses) // _MOST_JUDGED]
    misses, growths, noise, widths, weights = (
        each[order] for each in (misses, growths, noise, widths, weights)
    )

    def loss(variances: tuple[float, float]) -> float:
        wider = np.sqrt(noise**2 + variances[0] + variances[1] * growths) - noise
        beyond = misses - widths - ndtri((1 + _LEVEL) / 2) * wider
        return float(np.float32(weights @ np.maximum(_LEVEL * beyond, (_LEVEL - 1) * beyond)))

    tried = (_TRIED * misses.mean()) ** 2
    return min(product(tried.tolist(), repeat=2), key=loss)
