"""The target of a survival model: each row's duration, whether it ended in the event, its entry.

`columns` reads y, and `survey` checks what only all its rows together can tell. `times` reads the
times that a user asks about.
"""

from glasskern.tables.lifetimes.columns import (
    DURATION,
    ENTRY,
    EVENT,
    LifetimeColumns,
    lifetime_array,
    lifetime_frame,
)
from glasskern.tables.lifetimes.survey import LifetimeSurvey
from glasskern.tables.lifetimes.times import read_times

__all__ = [
    "DURATION",
    "ENTRY",
    "EVENT",
    "LifetimeColumns",
    "LifetimeSurvey",
    "lifetime_array",
    "lifetime_frame",
    "read_times",
]
