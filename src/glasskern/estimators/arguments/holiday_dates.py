"""A country's code, or a user's mapping, as named days."""

import datetime as dt
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.model.features import NO_HOLIDAY
from glasskern.runtime.extras import import_extra
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed

# Longer than a model is used, yet a table of so many years leaves an export small.
_YEARS_AHEAD = 30
# What the package adds to a name for one year alone. It is still the same holiday.
_REMARKS = re.compile(r" \((estimated|substituted from [^)]*)\)|, estimated(?=\))")
OBSERVED = " (observed)"
_EPOCH = dt.date(1970, 1, 1).toordinal()


class Holidays(NamedTuple):
    """Each name's `days` since 1970, for whole `years`. An earlier name wins a shared day."""

    days: dict[str, list[int]]
    years: range


def day_number(date: dt.date) -> int:
    return date.toordinal() - _EPOCH


def date_of(day: float) -> dt.date:
    return dt.date.fromordinal(int(day) + _EPOCH)


def read_holidays(given: Any, first: dt.date, last: dt.date) -> Holidays:
    """For a series that runs from the `first` date to the `last`."""
    if isinstance(given, str):
        return _of_country(given, range(first.year - 1, last.year + _YEARS_AHEAD + 1))
    if not (isinstance(given, Mapping) and given and all(isinstance(k, str) for k in given)):
        raise ValueError(
            'holidays takes the code of a country, as "DE" or "US-CA", or maps names to dates, as '
            f'{{"Fair": ["2024-05-04", "2025-05-03"]}}; got {given!r:.80}.'
        )
    dates = {name: _listed_dates(name, own) for name, own in given.items()}
    years = {name: {date.year for date in own} for name, own in dates.items()}
    ended = [name for name, own in dates.items() if own[-1] <= last]
    # Beside others that go on, an event of one year alone was not forgotten.
    if forgotten := [n for n in ended if len(years[n]) > 1 or len(ended) == len(dates)]:
        warn(
            f"holidays has no date after {last}, the last in training, for "
            f"{listed(list(map(repr, forgotten)))}, so no forecast will show such a day. If it "
            "comes again, list its future dates too."
        )
    every = {first.year, last.year}.union(*years.values())
    # The list is complete only until the dates of a recurring holiday run out.
    ends = [max(own) for name, own in years.items() if len(own) > 1 and name not in ended]
    days = {name: list(map(day_number, own)) for name, own in dates.items()}
    return Holidays(days, range(min(every), min(ends, default=max(every)) + 1))


def _listed_dates(name: str, given: Any) -> list[dt.date]:
    if name.strip() in ("", NO_HOLIDAY):
        raise ValueError(f"A holiday cannot be named {name!r}.")
    is_list = isinstance(given, Collection) and not isinstance(given, str)
    if not (dates := {_date(name, each) for each in (given if is_list else [given])}):
        raise ValueError(f"The holiday {name!r} has no date.")
    return sorted(dates)


def _date(name: str, given: Any) -> dt.date:
    """As written, whatever its zone. Text must be ISO 8601, since 01/02/2024 has two meanings."""
    try:
        date = pd.Timestamp(given) if isinstance(given, np.datetime64) else given
        date = dt.datetime.fromisoformat(date) if isinstance(date, str) else date
        return dt.date(date.year, date.month, date.day)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"The holiday {name!r} has {given!r}, which is no date. Write dates as 2024-01-31."
        ) from None


def _of_country(code: str, wanted: range) -> Holidays:
    calendars = {year: _calendar(code, year) for year in wanted}
    known = {year: each for year, each in calendars.items() if each is not None}
    if not known:
        raise ValueError(
            f"The holidays of {code!r} are not known from {wanted[0]} to {wanted[-1]}. Give a "
            "mapping from names to dates."
        )
    days: dict[str, list[int]] = {}
    for calendar in known.values():
        for date in sorted(calendar):
            for name in calendar.get_list(date):
                days.setdefault(_REMARKS.sub("", name), []).append(day_number(date))
    # A holiday comes before a day in lieu of another, and then in the order of the year.
    ranked = sorted(days.items(), key=lambda each: each[0].endswith(OBSERVED))
    return Holidays(dict(ranked), range(min(known), max(known) + 1))


def _calendar(code: str, year: int) -> Any:
    """None for a year that the package knows in part or not at all, as with lunar holidays."""
    package = import_extra("holidays", "holidays", "holidays with a country's code")
    country, _, region = code.upper().partition("-")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = package.country_holidays(country, region or None, year, language="en_US")
        except (NotImplementedError, TypeError):
            regions = package.list_supported_countries().get(country)
            own = f" The regions of {country} are {', '.join(regions)}." if regions else ""
            raise ValueError(
                f'holidays has the unknown code {code!r}. Give a country\'s ISO code, as "DE", '
                f'or with a region, as "US-CA".{own}'
            ) from None
    is_partial = any(each.category is UserWarning for each in caught)
    return found if found.start_year <= year <= found.end_year and not is_partial else None
