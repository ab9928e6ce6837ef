"""When the clocks of a time zone change, as plain numbers that a model can keep."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np

from glasskern.runtime.values import Floats

_WEEK = 7 * 86_400
# Changes are listed at least from 1970 to 2100, and at most over the years that have rules.
_ALWAYS, _AT_MOST = (0, 4_102_444_800), (-3_000_000_000, 8_000_000_000)
_AHEAD = 50 * 52 * _WEEK


def known_stretch(first: float, last: float) -> tuple[int, int]:
    """The moments between which `clock_changes` lists the changes."""
    start = int(np.clip(first - _WEEK, _AT_MOST[0], _ALWAYS[0]))
    return start, int(np.clip(last + _AHEAD, _ALWAYS[1], _AT_MOST[1]))


def clock_changes(zone: str, first: float, last: float) -> tuple[Floats, Floats]:
    """Moments, and local time less UTC from each on, in seconds. They span `first` to `last`."""
    if zone[0] in "+-":
        fixed = dt.datetime.strptime(zone, "%z").utcoffset()
        assert fixed is not None
        return np.zeros(1), np.array([fixed.total_seconds()])
    rules = ZoneInfo(zone)

    def offset(moment: int) -> float:
        return (
            dt.datetime.fromtimestamp(moment, rules).utcoffset() or dt.timedelta()
        ).total_seconds()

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
