"""Local clocks: the times that one shows, and which one lies behind some offsets from UTC."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats
from glasskern.tables.dates import DAY, as_moments, as_seconds, offset_at

# From 1700 to 2250, where every version of pandas knows the zones.
FIRST_LOCAL, LAST_LOCAL = -8.5e9, 8.8e9
# Zones that fit the rows are compared on each day of the next years.
_DAYS_AHEAD = 5 * 365
# The years 1900 to 2200. A date such as 9999-12-31 is a placeholder, and follows no clock.
_FIRST, _LAST = -2_208_988_800, 7_258_118_400
# Where many people live, for the clocks that several zones share. The name is shown to users.
_POPULOUS = frozenset(
    {
        *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
        *("America/Anchorage", "America/Halifax", "America/Santiago", "America/Sao_Paulo"),
        *("America/Mexico_City", "Europe/London", "Europe/Berlin", "Europe/Athens"),
        *("Europe/Moscow", "Africa/Cairo", "Africa/Casablanca", "Asia/Jerusalem"),
        *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
    }
)


def local_times(moments: Floats, zone: str | None) -> Floats:
    """What the zone's clock shows, in seconds since 1970."""
    known = np.clip(np.floor(moments), FIRST_LOCAL, LAST_LOCAL)
    return moments + (as_seconds(as_moments(known, zone).tz_localize(None)) - known)


def first_moments(local: Floats, zone: str | None) -> Floats:
    """A time that comes twice is its first, and one that is skipped is the next that exists."""
    if not zone:
        return local
    shown = as_moments(local, None).tz_localize(zone, np.ones(len(local), bool), "shift_forward")
    return as_seconds(shown.tz_convert(None))


def moments_at(local: Floats, zone: str | None) -> Floats:
    """When the clock first shows these rising times, or a later one."""
    return np.maximum.accumulate(first_moments(local, zone)) if zone else local


@dataclass(frozen=True)
class Readings:
    """The first and the last moment of each day and offset. Those of a table's parts add up."""

    ends: Any

    @classmethod
    def of(cls, moments: Floats, offsets: Floats) -> "Readings":
        known = (moments > _FIRST) & (moments < _LAST) & ~np.isnan(offsets)
        moments, offsets = moments[known], offsets[known]
        ends = pd.Series(moments).groupby([moments // DAY, offsets]).agg(["min", "max"])
        return cls(np.c_[ends.to_numpy().ravel(), np.repeat(ends.index.get_level_values(1), 2)])

    def __add__(self, other: "Readings") -> "Readings":
        return self.of(*np.r_[self.ends, other.ends].T)

    def zone(self) -> str:
        """A zone whose clock shows all these offsets, or "" if there is none.

        Zones that agree so far may part later. The future that most of them share is taken.
        """
        # Shuffled, so that a wrong zone fails early.
        ends = np.random.default_rng(0).permutation(self.ends).tolist()
        if not ends:
            return ""
        ahead = (max(ends)[0] + DAY * np.arange(_DAYS_AHEAD)).tolist()
        futures = defaultdict(list)
        for name in sorted(name for name in available_timezones() if "/" in name):
            rules = ZoneInfo(name)
            if all(offset_at(rules, moment) == offset for moment, offset in ends):
                futures[tuple(offset_at(rules, moment) for moment in ahead)].append(name)
        if not futures:
            return ""
        names = max(futures.values(), key=len)
        return min(names, key=_remoteness)


def _remoteness(name: str) -> tuple[bool, bool]:
    return name not in _POPULOUS, name.startswith(("Antarctica/", "Arctic/"))
