"""Dates, times of day and durations as people write them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from glasskern.tables.dates import as_moments, read_moments, written_zones

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LIKE_A_TIME = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"

LIKE_A_DATE = (
    r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d{1,2}[-/.]\d|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|\d{{1,2}}[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} (?:\d{{1,2}},? )?\d{{4}})(?:,?[ T]\d.*)?"
)
LIKE_A_DURATION = r"-?\d+ days?(?:,? \+?\d+:\d\d:\d\d(?:\.\d+)?)?|\d+:\d\d:\d\d(?:\.\d+)?"

# Years of two digits are left to --date-format, since their century would be a guess.
_FORMATS = (
    *(mark.join(("%d", "%m", "%Y")) for mark in "/.-"),
    *(mark.join(("%m", "%d", "%Y")) for mark in "/.-"),
    *(form for b in ("%b", "%B") for form in (f"%d {b} %Y", f"%d-{b}-%Y", f"{b} %Y")),
    *(form for b in ("%b", "%B") for form in (f"{b} %d, %Y", f"{b} %d %Y")),
    "%Y/%m/%d",
    "%Y.%m.%d",
)
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p")
# The calendar repeats after this long.
_CYCLE_YEARS = 400
_CYCLE = np.timedelta64(146_097, "D").astype("timedelta64[us]")


def date_readings(words: Any, date_format: str | None) -> dict[str, Any]:
    """The words as moments in each format that they may have, with NaT where it does not fit."""
    readings = {date_format: read_dates(words, date_format)} if date_format else {}
    iso = _iso_dates(words)
    for whole in (*readings.items(), ("%Y-%m-%d", iso)):
        if whole[1].notna().all():
            return dict([whole])
    parts = words.str.extract(rf"^(.*?)(?:,? ({LIKE_A_TIME}))?$", flags=re.IGNORECASE | re.DOTALL)
    since_midnight = _clock(parts[1].fillna("0:00")) - pd.Timestamp("1900-01-01")
    for form in [date_format] if date_format else _FORMATS:
        if read_dates(parts[0].head(50), form).notna().any():
            readings[form] = read_dates(parts[0], form) + since_midnight
    if date_format:
        readings[date_format] = read_dates(words, date_format).fillna(readings[date_format])
    return readings | {"%Y-%m-%d": iso}


def read_dates(words: Any, form: str) -> Any:
    """Moments in UTC, where a word names its zone."""
    moments = _parsed(words, form)
    unread = words[moments.isna()].dropna()
    if len(unread) and "%Y" in form:
        return moments.fillna(_far_moments(unread, form))
    return moments


def in_their_zones(moments: Any, words: Any) -> Any:
    """Moments in UTC, each moved to the offset that its word names, for the schema to see."""
    zones = written_zones(words.str.replace("UTC", "Z"))
    parts = [
        part.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else part
        for zone, part in moments.groupby(np.asarray(zones))
    ]
    if len(parts) > 1:  # No type of column holds several zones.
        return pd.concat([part.astype(object) for part in parts])
    return parts[0] if parts else moments


def _iso_dates(words: Any) -> Any:
    """Read as the same text is in memory."""
    alike = words[words.str.match(r"\d{4}-")]
    return pd.Series(as_moments(read_moments(alike)[0], None), alike.index).reindex(words.index)


def _far_moments(words: Any, form: str) -> Any:
    """Those that nanoseconds cannot hold, such as 9999-12-31, read in a year of like calendar."""
    before = "" if form.startswith("%Y") else r".*?(?=\d{4}(?!\d))"
    parts = words.str.extract(rf"^({before})(\d{{4}})(.*)$").dropna()
    years = parts[1].astype("int64")
    is_far = ~years.between(1678, 2261) & (years > 0)
    parts, years = parts[is_far], years[is_far]
    cycles = (years - 1800) // _CYCLE_YEARS
    near = parts[0] + (years - cycles * _CYCLE_YEARS).astype(parts[0].dtype) + parts[2]
    return _parsed(near, form) + cycles.to_numpy() * _CYCLE


def _parsed(words: Any, form: str) -> Any:
    try:
        moments = pd.to_datetime(words, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise ValueError(f"--date-format {form!r} cannot be used: {error}.") from None
    return moments.dt.tz_localize(None).dt.as_unit("us")


def read_times_of_day(words: Any) -> Any:
    return _clock(words).dt.time


def read_durations(words: Any) -> Any:
    # pandas would take a bare number as nanoseconds.
    return pd.to_timedelta(words.where(words.str.contains("[a-zA-Z:]")), errors="coerce")


def _clock(words: Any) -> Any:
    words = words.str.replace(" ", "", regex=False)
    moments = read_dates(words, _CLOCK_FORMATS[0])
    for form in _CLOCK_FORMATS[1:]:
        moments = moments.fillna(read_dates(words[moments.isna()], form))
    return moments
