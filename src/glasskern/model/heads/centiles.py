"""P(Y ≤ y) for each row, from a few of its quantiles."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from glasskern.model.heads.bounds import Bounds, PointMass
from glasskern.runtime.values import Flags, Floats

# A share of exactly 0 or 1 has no log odds.
_LEAST_SHARE = 1e-12


def centiles(
    y: Floats,
    quantiles: Mapping[float, Floats],
    bounds: Bounds,
    masses: Sequence[tuple[PointMass, Floats]],
) -> Floats:
    """The log odds of the level are linear in y between the quantiles, and carry on beyond them.

    So the tails are exponential. Each point mass comes with the log odds that its predictor gives.
    The share of one on a bound is held between the levels that lie on the bound and the others.
    """
    (low, high), knots = bounds.ends, np.column_stack(list(quantiles.values()))
    levels = np.broadcast_to(list(quantiles), knots.shape)
    shares = {mass.value: expit(log_odds) for mass, log_odds in masses}
    reaches = {mass.value: mass.reach for mass, _ in masses}

    on_low, on_high = knots <= low, knots >= high
    at_low = np.clip(shares.get(low, 0.0), *_levels_around(levels, on_low))
    under_high = np.clip(shares.get(high, 1.0), *_levels_around(levels, ~on_high))
    under_high = np.maximum(under_high, at_low)
    levels = np.where(on_low, at_low[:, None], np.where(on_high, under_high[:, None], levels))
    odds = logit(np.clip(levels, _LEAST_SHARE, 1 - _LEAST_SHARE))

    below = _tail_scale(knots, odds, on_high[:, 1], reaches.get(high))
    above = _tail_scale(-knots[:, ::-1], -odds[:, ::-1], on_low[:, -2], reaches.get(low))
    first, last = knots[:, 0], knots[:, -1]
    lower = _tail(first - y, first - low, below, odds[:, 0])
    upper = _tail(y - last, high - last, above, -odds[:, -1])
    found = np.select(
        [y < low, y >= high, y < first, y >= last],
        [
            0.0,
            1.0,
            at_low + (levels[:, 0] - at_low) * lower,
            levels[:, -1] + (under_high - levels[:, -1]) * (1 - upper),
        ],
        _between(y, knots, levels, odds),
    )
    inner = {value: shares[value] for value in sorted(shares) if low < value < high}
    return np.where((low <= y) & (y < high), _through_masses(y, found, inner), found)


def centiles_among(z: Floats, scores: Floats) -> Floats:
    """k/(n + 1) at the k-th of the sorted scores, linear between them, with logistic tails."""
    n = len(scores)
    after = np.searchsorted(scores, z, side="right")
    left, right = scores[np.maximum(after - 1, 0)], scores[np.minimum(after, n - 1)]
    step = np.divide(z - left, right - left, out=np.zeros(len(z)), where=right > left)
    # The scores have a mean square of 1, as a logistic distribution of the scale √3/π has.
    beyond = (z - np.clip(z, scores[0], scores[-1])) * np.pi / np.sqrt(3)
    inside = (np.maximum(after, 1) + step) / (n + 1)
    return np.where(beyond == 0, inside, expit(logit(inside) + beyond))


def _levels_around(levels: Floats, is_before: Flags) -> tuple[Floats, Floats]:
    """Each row's last level before some point, or 0, and its first level after it, or 1."""
    return np.where(is_before, levels, 0).max(axis=1), np.where(is_before, 1, levels).min(axis=1)


def _between(y: Floats, knots: Floats, levels: Floats, odds: Floats) -> Floats:
    """Of levels that tie, the highest counts."""
    rows = np.arange(len(y))
    k = np.clip((knots <= y[:, None]).sum(axis=1), 1, knots.shape[1] - 1)
    left, right = knots[rows, k - 1], knots[rows, k]
    gone = np.clip(y, left, right) - left
    step = np.divide(gone, right - left, out=np.zeros(len(y)), where=right > left)
    found = expit(odds[rows, k - 1] + step * (odds[rows, k] - odds[rows, k - 1]))
    return np.asarray(np.clip(found, levels[rows, k - 1], levels[rows, k]))


def _tail_scale(knots: Floats, odds: Floats, is_in_mass: Flags, reach: float | None) -> Floats:
    """The distance in which the log odds rise by 1, from the first level to the next that differs.

    Where that one lies in a point mass on the far bound, that mass's reach stands in.
    """
    rows, k = np.arange(len(knots)), np.argmax(knots > knots[:, :1], axis=1)
    run, rise = knots[rows, k] - knots[:, 0], odds[rows, k] - odds[:, 0]
    scale = np.divide(run, rise, out=np.zeros(len(knots)), where=rise > 0)
    return scale if reach is None else np.where(is_in_mass, reach, scale)


def _tail(distance: Floats, room: Floats, scale: Floats, odds: Floats) -> Floats:
    """The share of a tail that lies beyond a distance: 1 at its quantile, and 0 at the bound."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        beyond, cut = (expit(odds - each / scale) for each in (distance, room))
        share = (beyond - cut) / (expit(odds) - cut)
    return np.where(distance > 0, np.clip(np.nan_to_num(share), 0, 1), 1.0)


def _through_masses(y: Floats, found: Floats, shares: Mapping[float, Floats]) -> Floats:
    """Quantiles only lie near a point mass within the bounds, so there its own share counts."""
    if not shares:
        return found
    rising = np.sort(list(shares.values()), axis=0)
    steps, rows = np.vstack([np.zeros(len(y)), rising, np.ones(len(y))]), np.arange(len(y))
    k = np.searchsorted(list(shares), y, side="right")
    least, most = steps[k, rows], steps[k + 1, rows]
    return np.where(np.isin(y, list(shares)), least, np.clip(found, least, most))
