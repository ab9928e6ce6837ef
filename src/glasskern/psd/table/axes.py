"""Choosing a column's axis: its piles, its rounding, and the map to normal scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from glasskern.functions.table.axis import TableAxis
from glasskern.functions.table.score_map import ScoreMap, in_steps
from glasskern.runtime.values import Floats

Flags = NDArray[np.bool_]
Ends = tuple[float | None, float | None]

# So few numbers are levels, as is a value with so large a share of the rows.
_FEW_VALUES, _PILE_SHARE = 8, 0.1
# A value that so many rows share keeps its own mass. A rarer one would disclose its rows.
_SHARED_ROWS, _MOST_SHARED = 5, 1000
_MOST_DECIMALS, _MOST_STRETCHES = 6, 64
# Every stretch and tail gets so many rows more, so that no value in it is impossible.
_SPARE_ROWS = 0.3
# A jump between neighbours of so many times the range of those around them ends a stretch.
# Among even values, chance gives one such jump in 30,000.
_WIDE, _AROUND = 3, 8


def number_axis(x: Floats, counts: Floats, is_discrete: bool, bounds: Ends) -> TableAxis:
    """The axis of a column of numbers. `counts` says how many rows each cell stands for."""
    is_gap = np.isnan(x)
    spelt, place = np.unique(x[~is_gap], return_inverse=True)
    step, decimals = _rounding(spelt) if is_discrete else (None, 0)
    # 0.1 + 0.2 and 0.3 are one value.
    values, same = np.unique(np.round(spelt, decimals) if step else spelt, return_inverse=True)
    rows = np.asarray(np.bincount(same[place], counts[~is_gap], len(values)), float)
    is_pile = is_discrete & (rows > _PILE_SHARE * rows.sum()) & (rows >= _SHARED_ROWS)
    is_few = is_discrete and len(values) <= _FEW_VALUES
    if is_few or len(values) - is_pile.sum() < 2:
        return TableAxis(spelt, None, bool(is_gap.any()), bounds)
    places, half = (values, 0.0) if step is None else (np.rint(values / step), 0.5)
    ends = [float(in_steps(np.array(b), step)) if step and b is not None else b for b in bounds]
    limits = _limits(places, is_pile, half, ends, is_discrete)
    own, rows = places[~is_pile], rows[~is_pile]
    stand_ins = (None, None) if is_discrete else _stand_ins(own, limits)
    for end in 0, -1:
        own[end] = own[end] if stand_ins[end] is None else stand_ins[end]
    is_shared = is_discrete & (rows >= _SHARED_ROWS)
    is_shared[np.argsort(-rows, kind="stable")[_MOST_SHARED:]] = False
    left, right = _cells(own, half, is_shared, limits)
    piles = places[is_pile & (places > own[0]) & (places < own[-1])] if step else places[:0]
    edges, masses = _stretches(own, rows, left, right, is_shared, piles)
    scores = ndtri(np.cumsum(np.r_[_SPARE_ROWS, masses]) / (masses.sum() + 2 * _SPARE_ROWS))
    reaches = _reach(own, rows), _reach(own[::-1], rows[::-1])
    ordinary = ScoreMap(scores, edges, reaches, limits, step, decimals, stand_ins)
    return TableAxis(values[is_pile], ordinary, bool(is_gap.any()), bounds)


def _reach(places: Floats, rows: Floats) -> float:
    """The range of the outermost few rows, which a tail's first score spans too."""
    middles = np.cumsum(rows) - rows / 2
    reach = np.interp(_AROUND, middles - middles[0], np.abs(places - places[0]))
    return float(reach)


def _rounding(values: Floats) -> tuple[float | None, int]:
    """The largest step of which all values are multiples, and its decimals, if they are few."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() * 10**decimals >= 2**50:
            break
        rounded = np.round(values, decimals)
        is_near = np.abs(rounded - values) <= 1e-14 * np.abs(values)
        if (is_near | (rounded.astype(np.float32).astype(float) == values)).all():
            whole = np.rint(values * 10**decimals).astype(np.int64)
            return int(np.gcd.reduce(whole)) / 10**decimals, decimals
    return None, 0


def _limits(
    places: Floats, is_pile: Flags, half: float, bounds: list[float | None], keeps_sign: bool
) -> Ends:
    """Ordinary numbers keep to the bounds and perhaps the column's sign, and pass no outer pile."""
    found = []
    for sign, bound in zip((1, -1), bounds, strict=True):  # As lower limits, of ±places.
        own, piles = sign * places[~is_pile], sign * places[is_pile]
        limits = (piles[piles < own.min()] + half).tolist()
        if keeps_sign and own.min() >= 0:
            limits.append(half if own.min() > 0 else -half)
        if bound is not None:
            limits.append(np.ceil(sign * bound) - half if half else sign * bound)
        found.append(float(sign * max(limits)) if limits else None)
    return found[0], found[1]


def _stand_ins(places: Floats, limits: Ends) -> Ends:
    """A value on a limit would get a mass. So it is moved a quarter of the way to the next."""
    low, high = (
        float(places[end] + (places[beside] - places[end]) / 4)
        if places[end] == limits[end]
        else None
        for end, beside in ((0, 1), (-1, -2))
    )
    return low, high


def _cells(places: Floats, half: float, is_shared: Flags, limits: Ends) -> tuple[Floats, Floats]:
    """What each value stands for: its step; itself, if shared; or half way to its neighbours."""
    if half:
        return places - half, places + half
    gaps = np.diff(places)
    before, after = np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]
    # Beside a wide gap, a value reaches only so far as its nearer neighbour suggests.
    furthest = _WIDE * np.minimum(before, after)
    below, above = np.minimum(before / 2, furthest), np.minimum(after / 2, furthest)
    # A tail needs room, or all of its mass would lie on the limit.
    low, high = (np.array(limits, float) + places[[0, -1]]) / 2
    left = np.fmax(np.where(is_shared, places, places - below), low)
    right = np.fmin(np.where(is_shared, places, places + above), high)
    left[1:] = np.where(left[1:] - right[:-1] < 1e-9 * gaps, right[:-1], left[1:])
    return left, right


def _stretches(
    places: Floats, rows: Floats, left: Floats, right: Floats, is_shared: Flags, piles: Floats
) -> tuple[Floats, Floats]:
    """Edges, and the rows between them. A stretch is a shared value, a run of others, or empty."""
    spans = places[_AROUND:] - places[:-_AROUND]
    unknown = np.full(min(_AROUND, len(places)), np.inf)
    around = np.minimum(np.r_[unknown, spans][:-1], np.r_[spans, unknown][1:])
    is_apart = is_shared[:-1] | is_shared[1:] | (np.diff(places) > _WIDE * around)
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
