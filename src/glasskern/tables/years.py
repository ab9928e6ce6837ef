"""Whole years as dates. Each stands for its 1 January."""

from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name
from glasskern.tables.moments import DAY

# Other whole numbers more likely count days or rows, or spell a date as 2403 or 202403 does.
_FIRST_YEAR, _LAST_YEAR = 1000, 2299


def read_years(years: Floats, name: Name) -> Floats:
    """In seconds since 1970. A gap stays one."""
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
