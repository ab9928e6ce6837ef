"""Dates and timestamps, as objects, ISO 8601 text or a type of their own; and their time zones.

A zone is a name such as "America/Denver", an offset such as "-07:00", or "" for none.
"""

import datetime as dt
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from glasskern.runtime.values import Floats

HOUR, DAY = 3600, 86_400
"""In seconds, the unit of every encoded date, time and duration."""

_OFFSET = r"\d[T ]\d[\d:.,]* ?(?P<offset>Z|[+-]\d\d?:?(?:\d\d)?)\s*$"
_LAST_SECOND = dt.datetime(9999, 12, 31, 23, 59, 59, tzinfo=dt.UTC).timestamp()


def read_moments(cells: Any) -> tuple[Floats, set[str]]:
    """Return seconds since 1970 (UTC), or NaN for what is no date; and the zones that occur.

    The cells have no gaps. A time without a zone is counted as if in UTC: only its column knows its
    clock.
    """
    seconds, zones = _read(cells)
    return within_calendar(seconds), zones


def within_calendar(seconds: Floats) -> Floats:
    """Rounding, or a zone, takes the usual "end of time" into a year that no calendar shows."""
    is_past = (seconds > _LAST_SECOND) & (seconds < _LAST_SECOND + DAY)
    return np.where(is_past, _LAST_SECOND, seconds)


def _read(cells: Any) -> tuple[Floats, set[str]]:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return _seconds(cells.array.tz_convert(None)), {_zone_name(cells.dtype.tz)}
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M":
        return _seconds(cells), {""}
    values = cells.to_numpy(dtype=object)
    has_zone, zones = _zones_of_text(values) if infer_dtype(values) == "string" else _zones(values)
    seconds = np.empty(len(values))
    # Apart, since pandas 2 gives a cell without an offset that of the cell before it.
    for rows in (has_zone, ~has_zone):
        if rows.any():
            seconds[rows] = _parsed(values[rows])
    return seconds, zones if has_zone.all() else zones | {""}


def written_zones(words: Any) -> Any:
    """The zone of each text: the offset from UTC that follows its time, if one does."""
    found = pc.extract_regex(pa.array(words.to_numpy(dtype=object), pa.large_string()), _OFFSET)
    offsets = pd.Series(pc.struct_field(found, "offset").fill_null("").to_pylist(), words.index)
    return offsets.map({offset: offset and _offset_name(offset) for offset in offsets.unique()})


def common_zone(zones: Iterable[str]) -> str:
    """The one zone of a column. UTC stands for several, such as a winter and a summer offset."""
    named = set(zones) - {""}
    return "UTC" if len(named) > 1 else next(iter(named), "")


def as_moments(seconds: Floats, zone: str | None) -> Any:
    """Undo `read_moments`, to the microsecond. An infinite value becomes NaT."""
    microseconds = np.where(np.isfinite(seconds), np.round(seconds * 1e6), np.nan)
    moments = pd.DatetimeIndex(microseconds.astype("datetime64[us]"))
    return moments.tz_localize("UTC").tz_convert(zone) if zone else moments


def _seconds(moments: Any) -> Floats:
    since = moments.to_numpy("datetime64[us]") - np.datetime64(0, "s")
    return np.asarray(since / np.timedelta64(1, "s"))


def _parsed(values: Any) -> Floats:
    moments = pd.to_datetime(values, utc=True, errors="coerce", format="ISO8601")
    seconds = _seconds(moments.tz_convert(None))
    unread = np.isnan(seconds)
    if unread.any():  # pandas 2 reads only the years 1677 to 2262.
        places, distinct = pd.factorize(values[unread])
        seconds[unread] = np.array([_far_moment(value) for value in distinct])[places]
    return seconds


def _far_moment(value: object) -> float:
    try:
        moment = dt.datetime.fromisoformat(str(value).strip())
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _zones_of_text(values: Any) -> tuple[Any, set[str]]:
    found = pc.extract_regex(pa.array(values, pa.large_string()), _OFFSET)
    offsets = found.drop_null().field("offset").unique().to_pylist()
    return np.asarray(found.is_valid()), {_offset_name(offset) for offset in offsets}


def _zones(values: Any) -> tuple[Any, set[str]]:
    found = [getattr(value, "tzinfo", None) for value in values]
    distinct = {id(zone): zone for zone in found if zone is not None}  # Not all can be hashed.
    has_zone = np.array([zone is not None for zone in found], bool)
    return has_zone, {_zone_name(zone) for zone in distinct.values()}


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
