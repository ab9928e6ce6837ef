"""Choosing a column's axis: its piles, its rounding, and the map to normal scores."""

import numpy as np
from scipy.special import ndtri

from glasskern.functions.table.axis import TableAxis
from glasskern.functions.table.score_map import ScoreMap
from glasskern.runtime.values import Floats

Ends = tuple[float | None, float | None]

# So few numbers are levels, as is a value with so large a share of the rows.
_FEW_VALUES, _PILE_SHARE = 8, 0.1
# A value that so many rows share keeps its own mass. A rarer one would disclose its rows.
_SHARED_ROWS, _MOST_SHARED = 5, 1000
_MOST_DECIMALS, _MOST_STRETCHES = 6, 64
# Every stretch and tail gets so many rows more, so that no value in it is impossible.
_SPARE_ROWS = 0.3
# A jump between neighbours of so many times the range of those around them ends a stretch.
_WIDE, _AROUND = 3, 4


def number_axis(x: Floats, counts: Floats, is_discrete: bool, bounds: Ends) -> TableAxis:
    """`counts` says how many rows each cell stands for."""
    is_gap = np.isnan(x)
    values, place = np.unique(x[~is_gap], return_inverse=True)
    rows = np.asarray(np.bincount(place, counts[~is_gap], len(values)), float)
    is_pile = is_discrete & (rows > _PILE_SHARE * rows.sum()) & (rows >= _SHARED_ROWS)
    is_few = is_discrete and len(values) <= _FEW_VALUES
    if is_few or len(values) - is_pile.sum() < 2:
        return TableAxis(values, None, bool(is_gap.any()), bounds)
    step, decimals = _rounding(values) if is_discrete else (None, 0)
    places, half = (values, 0.0) if step is None else (np.rint(values / step), 0.5)
    limits = _limits(
        places, is_pile, half, [None if b is None else b / (step or 1) for b in bounds]
    )
    own, rows = places[~is_pile], rows[~is_pile]
    is_shared = is_discrete & (rows >= _SHARED_ROWS)
    is_shared[np.argsort(-rows, kind="stable")[_MOST_SHARED:]] = False
    left, right = _cells(own, half, is_shared, limits)
    piles = places[is_pile & (places > own[0]) & (places < own[-1])] if step else places[:0]
    edges, masses = _stretches(own, rows, left, right, is_shared, piles)
    scores = ndtri(np.cumsum(np.r_[_SPARE_ROWS, masses]) / (masses.sum() + 2 * _SPARE_ROWS))
    inner = min(_AROUND, len(own) - 1)
    reaches = float(own[inner] - own[0]), float(own[-1] - own[-1 - inner])
    ordinary = ScoreMap(scores, edges, reaches, limits, step, decimals)
    return TableAxis(values[is_pile], ordinary, bool(is_gap.any()), bounds)


def _rounding(values: Floats) -> tuple[float | None, int]:
    """The largest step of which all are multiples, if a few decimals spell it; and those."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() * 10**decimals >= 2**50:
            break
        rounded = np.round(values, decimals)
        is_near = np.abs(rounded - values) <= 1e-14 * np.abs(values)
        if (is_near | (rounded.astype(np.float32).astype(float) == values)).all():
            whole = np.rint(values * 10**decimals).astype(np.int64)
            return int(np.gcd.reduce(whole)) / 10**decimals, decimals
    return None, 0


def _limits(places: Floats, is_pile: Floats, half: float, bounds: list[float | None]) -> Ends:
    """Ordinary numbers keep to the bounds and to the column's sign, and pass no outer pile."""
    found = []
    for sign, bound in zip((1, -1), bounds, strict=True):  # As lower limits, of ±places.
        own, piles = sign * places[~is_pile.astype(bool)], sign * places[is_pile.astype(bool)]
        limits = (piles[piles < own.min()] + half).tolist()
        if own.min() >= 0:
            limits.append(half if own.min() > 0 else -half)
        if bound is not None:
            limits.append(np.ceil(sign * bound - 1e-9) - half if half else sign * bound)
        found.append(float(sign * max(limits)) if limits else None)
    return found[0], found[1]


def _cells(places: Floats, half: float, is_shared: Floats, limits: Ends) -> tuple[Floats, Floats]:
    """What each value stands for: its step; itself, if shared; or half way to its neighbours."""
    if half:
        return places - half, places + half
    gaps = np.diff(places)
    near = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    # Beside a wide gap, a value reaches only so far as its nearer neighbour suggests.
    below, above = (
        np.minimum(each / 2, _WIDE * near) for each in (np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    )
    low, high = np.array(limits, float)
    left = np.fmax(np.where(is_shared, places, places - below), low)
    right = np.fmin(np.where(is_shared, places, places + above), high)
    left[1:] = np.where(left[1:] - right[:-1] < 1e-9 * gaps, right[:-1], left[1:])
    return left, right


def _stretches(
    places: Floats, rows: Floats, left: Floats, right: Floats, is_shared: Floats, piles: Floats
) -> tuple[Floats, Floats]:
    """Edges, and the rows between them. A stretch is a shared value, a run of others, or empty."""
    gaps, k = np.diff(places), np.arange(len(places) - 1)
    before = places[k] - places[np.maximum(k - _AROUND, 0)]
    after = places[np.minimum(k + 1 + _AROUND, len(places) - 1)] - places[k + 1]
    around = np.where(before * after > 0, np.minimum(before, after), before + after)
    shared = is_shared.astype(bool)
    is_apart = shared[:-1] | shared[1:] | (gaps > _WIDE * around)
    is_apart |= np.diff(np.searchsorted(piles, places)) > 0
    # Even in the scores, so that the tails get as much detail as the middle.
    count = min(2 * rows.sum() ** (1 / 3), _MOST_STRETCHES)
    scores = ndtri(np.cumsum(rows)[:-1] / (rows.sum() * (1 + 1e-12)))
    ends_run = np.diff(np.floor(np.tanh(scores / 2) * count / 2), prepend=-np.inf) > 0
    lasts = np.r_[np.flatnonzero(is_apart | ends_run), len(places) - 1]
    edges, masses = [left[0]], []
    for first, last in zip(np.r_[0, lasts[:-1] + 1], lasts, strict=True):
        if first and is_apart[first - 1]:
            between = piles[(piles > places[first - 1]) & (piles < places[first])]
            for pile in between:
                masses += [_SPARE_ROWS * (pile - 0.5 > edges[-1]), 0.0]
                edges += [pile - 0.5, pile + 0.5]
            if left[first] > edges[-1]:
                masses.append(_SPARE_ROWS)
                edges.append(left[first])
        masses.append(rows[first : last + 1].sum())
        edges.append(right[last])
    return np.array(edges), np.array(masses)
