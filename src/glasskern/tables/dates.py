"""Dates as seconds since 1970: from objects, ISO 8601 text or whole years; and their time zones.

A zone is a name such as "America/Denver", an offset such as "-07:00", or "" for none.
"""

import datetime as dt
from bisect import bisect_left
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from glasskern.runtime.values import Floats
from glasskern.tables.arrow import unwrapped
from glasskern.tables.frames import Name

MINUTE, HOUR, DAY = 60, 3600, 86_400
"""In seconds, the unit of every encoded date, time and duration."""
FIRST_MONDAY = 4 * DAY
"""Its start, in seconds since 1970."""

_OFFSET = r"\d[T ]\d[\d:.,]* ?(?P<offset>Z|[+-]\d\d?:?(?:\d\d)?)\s*$"
LAST_SECOND = dt.datetime(9999, 12, 31, 23, 59, 59, tzinfo=dt.UTC).timestamp()

_WEEK = 7 * DAY
# Changes are listed at least from 1970 to 2100, and at most over the years that have rules.
_ALWAYS, _AT_MOST = (0, 4_102_444_800), (-3_000_000_000, 8_000_000_000)
# Within those limits, the list runs about fifty years past the last training row.
_AHEAD = 50 * 52 * _WEEK

# Other whole numbers more likely count days or rows, or spell a date as 2403 or 202403 does.
_FIRST_YEAR, _LAST_YEAR = 1000, 2299


def read_moments(cells: Any) -> tuple[Floats, set[str]]:
    """Return seconds since 1970 (UTC), or NaN for what is no date; and the zones that occur.

    No cell is missing. A time without a zone is counted as if in UTC: only its column knows its
    clock.
    """
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return as_seconds(cells.array.tz_convert(None)), {_zone_name(cells.dtype.tz)}
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M":
        return as_seconds(cells), {""}
    values = cells.to_numpy(dtype=object)
    zones = written_zones(values) if infer_dtype(values) == "string" else _stored_zones(values)
    seconds = np.empty(len(values))
    # Apart, since pandas 2 gives a cell without an offset that of the cell before it.
    for rows in (zones != "", zones == ""):
        if rows.any():
            seconds[rows] = _parsed(values[rows])
    return seconds, set(zones.categories)


def within_calendar(seconds: Floats) -> Floats:
    """Rounding, or a zone, takes the usual "end of time" into a year that no calendar shows."""
    is_past = (seconds > LAST_SECOND) & (seconds < LAST_SECOND + DAY)
    return np.where(is_past, LAST_SECOND, seconds)


def written_zones(words: Any) -> Any:
    """The zone of each text, as a categorical: any offset from UTC that follows its time."""
    found = pc.extract_regex(pa.array(np.asarray(words, object), pa.large_string()), _OFFSET)
    offsets = pc.struct_field(found, "offset").fill_null("").dictionary_encode()
    names = [offset and _offset_name(offset) for offset in offsets.dictionary.to_pylist()]
    return pd.Categorical(names).take(np.asarray(offsets.indices))


def own_offsets(cells: Any) -> Floats:
    """Each cell's local time less UTC, in seconds. NaN if it is missing, or has no zone."""
    cells = unwrapped(cells)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        ahead = cells.dt.tz_localize(None) - cells.dt.tz_convert(None)
        return np.asarray(ahead.dt.total_seconds(), float)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M":
        return np.full(len(cells), np.nan)
    zones = written_zones([str(cell) for cell in cells])
    return np.array([fixed_offset(zone) for zone in zones.categories])[zones.codes]


def as_moments(seconds: Floats, zone: str | None) -> Any:
    """Undo `read_moments`, to the microsecond. An infinite value becomes NaT."""
    microseconds = np.where(np.isfinite(seconds), np.round(seconds * 1e6), np.nan)
    moments = pd.DatetimeIndex(microseconds.astype("datetime64[us]"))
    return moments.tz_localize("UTC").tz_convert(zone) if zone else moments


def as_seconds(moments: Any) -> Floats:
    """Since 1970, of pandas' moments without a zone."""
    since = moments.to_numpy("datetime64[us]") - np.datetime64(0, "s")
    return within_calendar(since / np.timedelta64(1, "s"))


def _parsed(values: Any) -> Floats:
    moments = pd.to_datetime(values, utc=True, errors="coerce", format="ISO8601")
    seconds = as_seconds(moments.tz_convert(None))
    unread = np.isnan(seconds)
    if unread.any():  # pandas 2 reads only the years 1677 to 2262.
        places, distinct = pd.factorize(values[unread])
        seconds[unread] = np.array([_far_moment(value) for value in distinct])[places]
    return within_calendar(seconds)


def _far_moment(value: object) -> float:
    try:
        moment = dt.datetime.fromisoformat(str(value).strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _stored_zones(values: Any) -> Any:
    found = [getattr(value, "tzinfo", None) for value in values]
    distinct = {id(zone): zone for zone in found}  # Not all can be hashed.
    names = {key: _zone_name(zone) if zone else "" for key, zone in distinct.items()}
    return pd.Categorical([names[id(zone)] for zone in found])


def _zone_name(zone: dt.tzinfo) -> str:
    try:
        name: str = pa.timestamp("s", zone).tz
    except (ValueError, TypeError, pa.ArrowException):  # Such as the computer's own, unnamed zone.
        return "UTC"
    return _offset_name(name) if name[0] in "+-" else name


def _offset_name(offset: str) -> str:
    digits = offset[1:].replace(":", "")
    digits = digits.zfill(4) if len(digits) > 2 else digits.zfill(2) + "00"
    return f"{offset[0]}{digits[:2]}:{digits[2:]}" if int(digits) else "UTC"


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


def clock_changes(zone: str, first: float, last: float) -> tuple[Floats, Floats]:
    """Moments, and local time less UTC from each on, in seconds. They span `first` to `last`.

    They are plain numbers, which a model can keep and an export can read.
    """
    if zone[0] in "+-":
        return np.zeros(1), np.array([fixed_offset(zone)])
    offset = partial(offset_at, ZoneInfo(zone))
    start = int(np.clip(first - _WEEK, _AT_MOST[0], _ALWAYS[0]))
    end = int(np.clip(last + _AHEAD, _ALWAYS[1], _AT_MOST[1]))
    moments, offsets = [start], [offset(start)]
    for after in range(start + _WEEK, end, _WEEK):
        if offset(after) != offsets[-1]:
            week = range(after - _WEEK, after + 1)
            moments.append(week[bisect_left(week, True, key=lambda t: offset(t) != offsets[-1])])
            offsets.append(offset(moments[-1]))
    return np.array(moments, float), np.array(offsets)


def read_years(years: Floats, name: Name) -> Floats:
    """Whole years as their 1 January, in seconds since 1970. A missing value stays one."""
    present = years[~np.isnan(years)]
    others = present[
        (present != np.round(present)) | (present < _FIRST_YEAR) | (present > _LAST_YEAR)
    ]
    if len(others):
        raise ValueError(
            f"Column {name!r} is the time, and must hold plain dates, or whole years from "
            f"{_FIRST_YEAR} to {_LAST_YEAR}, but holds {others[0]:.15g}. In a file, write dates as "
            "2024-01-31, or give --date-format. In Python, convert them with pandas.to_datetime."
        )
    seconds: Floats = new_years_day(years, np.remainder)
    return seconds


def new_years_day(year: Any, remainder: Any) -> Any:
    """In seconds since 1970, by arithmetic that an export can do too.

    days = 365·(y − 1970) + ⌊(y − 1969)/4⌋ − ⌊(y − 1901)/100⌋ + ⌊(y − 1601)/400⌋
    """

    def cycles(since: int, length: int) -> Any:
        return (year - since - remainder(year - since, length)) / length

    leap_days = cycles(1969, 4) - cycles(1901, 100) + cycles(1601, 400)
    return ((year - 1970) * 365 + leap_days) * DAY
