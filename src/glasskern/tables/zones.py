"""When the clocks of a time zone change, as plain numbers that a model can keep."""

import datetime as dt
from functools import cache, partial
from zoneinfo import ZoneInfo

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.moments import DAY, HOUR

_WEEK = 7 * DAY
# Changes are listed at least from 1970 to 2100, and at most over the years that have rules.
_ALWAYS, _AT_MOST = (0, 4_102_444_800), (-3_000_000_000, 8_000_000_000)
# Within those limits, the list runs about fifty years past the last training row.
_AHEAD = 50 * 52 * _WEEK


def offset_at(rules: ZoneInfo, moment: float) -> float:
    """Local time less UTC at that moment, in seconds."""
    offset = dt.datetime.fromtimestamp(moment, rules).utcoffset()
    return offset.total_seconds() if offset else 0.0


def fixed_offset(zone: str) -> float:
    """The same for a zone that is "UTC" or an offset such as "-07:00". NaN for no zone."""
    if zone in ("", "UTC"):
        return 0.0 if zone else np.nan
    seconds = HOUR * int(zone[1:3]) + 60 * int(zone[4:])
    return float(-seconds if zone[0] == "-" else seconds)


@cache
def all_changes(zone: str) -> tuple[Floats, Floats]:
    """`clock_changes` over all the years that have rules."""
    return clock_changes(zone, *_AT_MOST)


def local_changes(zone: str) -> tuple[Floats, Floats]:
    """As `all_changes`, but each starts at a time on the zone's own clock.

    A time that comes twice is its first, and one that is skipped keeps the offset from before the
    change. That is how Python's own `datetime` reads both.
    """
    moments, offsets = all_changes(zone)
    return moments + np.maximum(offsets, np.r_[offsets[0], offsets[:-1]]), offsets


def local_offsets(zone: str, local: Floats) -> Floats:
    """Local time less UTC, when the zone's clock shows these times."""
    starts, offsets = local_changes(zone)
    return offsets[np.searchsorted(starts[1:], local, "right")]


def clock_changes(zone: str, first: float, last: float) -> tuple[Floats, Floats]:
    """Moments, and local time less UTC from each on, in seconds. They span `first` to `last`."""
    if zone[0] in "+-":
        return np.zeros(1), np.array([fixed_offset(zone)])
    offset = partial(offset_at, ZoneInfo(zone))
    start = int(np.clip(first - _WEEK, _AT_MOST[0], _ALWAYS[0]))
    end = int(np.clip(last + _AHEAD, _ALWAYS[1], _AT_MOST[1]))
    moments, offsets = [start], [offset(start)]
    for after in range(start + _WEEK, end, _WEEK):
        before = after - _WEEK
        if offset(after) == offsets[-1]:
            continue
        while after - before > 1:
            middle = (before + after) // 2
            before, after = (middle, after) if offset(middle) == offsets[-1] else (before, middle)
        moments.append(after)
        offsets.append(offset(after))
    return np.array(moments, float), np.array(offsets)
