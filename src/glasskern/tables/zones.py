"""When the clocks of a time zone change, as plain numbers that a model can keep."""

import datetime as dt
from functools import partial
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


def known_stretch(first: float, last: float) -> tuple[int, int]:
    """The moments between which `clock_changes` lists the changes."""
    start = int(np.clip(first - _WEEK, _AT_MOST[0], _ALWAYS[0]))
    return start, int(np.clip(last + _AHEAD, _ALWAYS[1], _AT_MOST[1]))


def clock_changes(zone: str, first: float, last: float) -> tuple[Floats, Floats]:
    """Moments, and local time less UTC from each on, in seconds. They span `first` to `last`."""
    if zone[0] in "+-":
        return np.zeros(1), np.array([fixed_offset(zone)])
    offset = partial(offset_at, ZoneInfo(zone))
    start, end = known_stretch(first, last)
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
