"""Choosing a column's axis: point masses, rounding, any calendar, and the map to normal scores."""

from math import gcd

import numpy as np
from scipy.special import ndtri

from glasskern.functions.table.axis import TableAxis
from glasskern.functions.table.score_map import ScoreMap, in_steps
from glasskern.functions.warp import Warp
from glasskern.psd.calendar import calendar_warp
from glasskern.runtime.values import Flags, Floats
from glasskern.tables.clocks import local_times
from glasskern.tables.dates import DAY
from glasskern.tables.schema import Column

Ends = tuple[float | None, float | None]

# So few numbers are levels, as is a value with so large a share of the rows.
_FEW_VALUES, _OWN_STATE_SHARE = 8, 0.1
# A value that so many rows share keeps its own mass. A rarer one would disclose its rows.
_SHARED_ROWS, _MOST_SHARED = 5, 1000
# A point mass has so many times the rows of either neighbour, and this share of all.
_STANDS_OUT, _MASS_SHARE = 10, 0.01
# Past this size, a float has too few bits left to show that it is whole.
_EXACT = 2**50
_MOST_DECIMALS, _MOST_INTERVALS = 6, 64
# Every interval and tail gets so many rows more, so that no value in it is impossible.
_SPARE_ROWS = 0.3
# A jump between neighbours of so many times the range of those around them ends an interval.
# Among even values, chance gives one such jump in 30,000.
_WIDE, _AROUND = 3, 8


def are_discrete(x: Floats) -> bool:
    """Whether these are whole numbers, a few values that each repeat, or have a point mass.

    Rounding also repeats a value, but then its neighbours are about as common.
    """
    if (x % 1 == 0).all() and np.abs(x).max() < _EXACT:
        return True
    rows = np.unique(x, return_counts=True)[1]
    if len(rows) <= _FEW_VALUES:
        return len(x) >= _SHARED_ROWS * len(rows)
    padded = np.pad(rows, 1)
    least = np.maximum(_STANDS_OUT * np.maximum(padded[:-2], padded[2:]), _MASS_SHARE * len(x))
    return bool((rows >= least).any())


def column_axis(
    column: Column,
    x: Floats,
    counts: Floats,
    bounds: Ends,
    is_discrete: bool,
    are_frequencies: bool,
) -> TableAxis:
    """`counts` says how many rows each cell stands for: its copies, or only its weight."""
    is_missing = np.isnan(x)
    if is_missing.all():
        raise ValueError(
            f"Column {column.name!r} has only missing values, so it has no density. Drop it."
        )
    has_missing = bool(is_missing.any())
    if column.has_levels:
        return TableAxis(np.arange(len(column.levels), dtype=float), None, has_missing)
    given, place = np.unique(x[~is_missing], return_inverse=True)
    step, decimals = _rounding(given) if is_discrete else (None, 0)
    # 0.1 + 0.2 and 0.3 are one value.
    values, same = np.unique(np.round(given, decimals) if step else given, return_inverse=True)
    rows = np.asarray(np.bincount(same[place], counts[~is_missing], len(values)), float)
    # One heavy row is no sign that its value will come again.
    is_shared = is_discrete & (
        (rows if are_frequencies else np.bincount(same[place])) >= _SHARED_ROWS
    )
    is_mass = is_shared & (rows > _OWN_STATE_SHARE * rows.sum())
    is_few = is_discrete and len(values) <= _FEW_VALUES
    if is_few or len(values) - is_mass.sum() < 2:
        return TableAxis(given, None, has_missing, bounds)
    rows, is_shared, origin, calendar = rows[~is_mass], is_shared[~is_mass], 0.0, None
    if is_discrete and column.kind == "date":
        if step and not decimals:  # Weeks need not start on a Thursday, as 1970 did.
            step = float(np.gcd.reduce(np.diff(values).astype(np.int64)))
        step, origin, calendar = _calendar(values[~is_mass], rows, step, column.shown_zone or "")
    clocked = calendar or np.asarray
    places, half = (values, 0.0) if step is None else (np.rint((values - origin) / step), 0.5)
    ends = [
        float(in_steps(np.array(end - origin), step)) if step and end is not None else end
        for end in bounds
    ]
    limits, own = _limits(places, is_mass, half, ends, is_discrete), places[~is_mass]
    stand_ins = (None, None) if is_discrete else _stand_ins(own, limits)
    for end in 0, -1:
        own[end] = own[end] if stand_ins[end] is None else stand_ins[end]
    is_shared[np.argsort(-rows * is_shared, kind="stable")[_MOST_SHARED:]] = False
    points = places[is_mass & (places > own[0]) & (places < own[-1])] if step else places[:0]
    if step:
        left, right = clocked(own - half), clocked(own + half)
    else:
        left, right = _cells(clocked(own), is_shared, clocked(np.array(limits, float)))
    own, points = clocked(own), clocked(np.column_stack([points - half, points + half]))
    edges, masses = _intervals(own, rows, left, right, is_shared, points, is_stepped=bool(step))
    scores = ndtri(np.cumsum(np.r_[_SPARE_ROWS, masses]) / (masses.sum() + 2 * _SPARE_ROWS))
    reaches = _reach(own, rows), _reach(own[::-1], rows[::-1])
    ordinary = ScoreMap(scores, edges, reaches, limits, step, decimals, stand_ins, origin, calendar)
    return TableAxis(values[is_mass], ordinary, has_missing, bounds)


def _calendar(
    moments: Floats, rows: Floats, step: float | None, zone: str
) -> tuple[float | None, float, Warp | None]:
    """The step, which a calendar makes fine enough for every season; its origin; that calendar."""
    n_local, n_utc = (len(np.unique(x % DAY)) for x in (local_times(moments, zone), moments))
    zone = zone if n_local <= n_utc else ""  # Readings that go by UTC may be shown in any zone.
    slot = int(step) if step and not step % 1 else 0
    if slot:
        seasons = np.r_[moments, moments[0] + DAY * np.arange(-366, 367)]
        shifts = np.diff(local_times(seasons, zone) - seasons).astype(np.int64)
        slot = gcd(slot, int(np.gcd.reduce(shifts)))
        slot = gcd(slot, DAY) if slot % DAY else slot
    clock = calendar_warp(moments, rows, zone, slot)
    if not step:
        return None, 0.0, clock
    step = float(slot) if clock and slot else step
    origin = float(moments[0] % step) if slot else 0.0
    # A moment starts its slot, while a place is the middle of its step.
    return step, origin, clock and Warp((clock.knots - origin) / step - 0.5, clock.images / step)


def _reach(places: Floats, rows: Floats) -> float:
    """The range of the outermost few rows, which a tail's first score spans too."""
    middles = np.cumsum(rows) - rows / 2
    return float(np.interp(_AROUND, middles - middles[0], np.abs(places - places[0])))


def _rounding(values: Floats) -> tuple[float | None, int]:
    """The largest step of which all values are multiples, and its decimals, if they are few."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() * 10**decimals >= _EXACT:
            break
        rounded = np.round(values, decimals)
        is_near = np.abs(rounded - values) <= 1e-14 * np.abs(values)
        if (is_near | (rounded.astype(np.float32).astype(float) == values)).all():
            whole = np.rint(values * 10**decimals).astype(np.int64)
            return int(np.gcd.reduce(whole)) / 10**decimals, decimals
    return None, 0


def _limits(
    places: Floats, is_mass: Flags, half: float, bounds: list[float | None], keeps_sign: bool
) -> Ends:
    """Ordinary numbers keep to the bounds and perhaps their sign, and pass no outer point mass."""
    found = []
    for sign, bound in zip((1, -1), bounds, strict=True):  # As lower limits, of ±places.
        own, points = sign * places[~is_mass], sign * places[is_mass]
        limits = (points[points < own.min()] + half).tolist()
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


def _cells(places: Floats, is_shared: Flags, limits: Floats) -> tuple[Floats, Floats]:
    """What a value without a step stands for: itself, if shared; or half way to its neighbours."""
    distances = np.diff(places)
    before, after = np.r_[distances[0], distances], np.r_[distances, distances[-1]]
    # Beside a wide jump, a value reaches only so far as its nearer neighbour suggests.
    furthest = _WIDE * np.minimum(before, after)
    below, above = np.minimum(before / 2, furthest), np.minimum(after / 2, furthest)
    # A tail needs room, or all of its mass would lie on the limit.
    low, high = (limits + places[[0, -1]]) / 2
    left = np.fmax(np.where(is_shared, places, places - below), low)
    right = np.fmin(np.where(is_shared, places, places + above), high)
    left[1:] = np.where(left[1:] - right[:-1] < 1e-9 * distances, right[:-1], left[1:])
    return left, right


def _intervals(
    places: Floats,
    rows: Floats,
    left: Floats,
    right: Floats,
    is_shared: Flags,
    points: Floats,
    is_stepped: bool,
) -> tuple[Floats, Floats]:
    """Edges, and the rows between them. An interval is a shared value, a run of others, or empty.

    `points` holds the two ends of each point mass. An empty interval that a calendar makes shorter
    than a step beside it gets only that share of the spare rows.
    """
    spans = places[_AROUND:] - places[:-_AROUND]
    unknown = np.full(min(_AROUND, len(places)), np.inf)
    around = np.minimum(np.r_[unknown, spans][:-1], np.r_[spans, unknown][1:])
    is_apart = is_shared[:-1] | is_shared[1:] | (np.diff(places) > _WIDE * around)
    is_apart |= np.diff(np.searchsorted(points[:, 0], places)) > 0
    # Even in the scores, so that the tails get as much detail as the middle.
    count = min(2 * rows.sum() ** (1 / 3), _MOST_INTERVALS)
    scores = ndtri(np.cumsum(rows)[:-1] / (rows.sum() * (1 + 1e-12)))
    ends_run = np.diff(np.floor(np.tanh(scores / 2) * count / 2), prepend=-np.inf) > 0
    lasts = np.r_[np.flatnonzero(is_apart | ends_run), len(places) - 1]
    edges, masses, widths = [left[0]], [], is_stepped * (right - left)
    for first, last in zip(np.r_[0, lasts[:-1] + 1], lasts, strict=True):
        if first and is_apart[first - 1]:
            width = widths[first - 1 : first + 1].max()
            between = points[(points[:, 0] > places[first - 1]) & (points[:, 0] < places[first])]
            for start, end in between:
                masses += [_spare_rows(start - edges[-1], width), 0.0]
                edges += [start, end]
            if left[first] > edges[-1]:
                masses.append(_spare_rows(left[first] - edges[-1], width))
                edges.append(left[first])
        masses.append(rows[first : last + 1].sum())
        edges.append(right[last])
    return np.array(edges), np.array(masses)


def _spare_rows(length: float, step: float) -> float:
    return _SPARE_ROWS * (length / step if length < step else 1.0)
