"""Scores and their intervals in words, for the command and the report."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.describing import wording


class Figure(NamedTuple):
    """A score in words. Either part is empty if the rows leave it undefined."""

    value: str
    interval: str


def score_name(key: Any) -> str:
    """Of a line of `scores`, which for a survival model is also named by its time."""
    if isinstance(key, str):
        return key
    name, time = key
    # It pairs rows over their whole follow-up. Only the risks that rank them have a time.
    return f"{name}{' of the risks' * (name == 'concordance')} {by_time(time)}"


def by_time(time: Any) -> str:
    if isinstance(time, pd.Timedelta):
        return f"by {wording.elapsed(time.total_seconds(), True)}"
    return f"by time {wording.number(time, 5)}"


def score_figure(line: Any, name: str = "model", is_brief: bool = False) -> Figure:
    """Of a column of `scores`. An interval has two digits of its width, as has a brief value."""
    prefix = {"model": "", "difference": "difference_"}.get(name, name)
    value, *ends = (line.get(key, np.nan) for key in (name, f"{prefix}lower", f"{prefix}upper"))
    if not (np.isfinite(ends).all() and ends[1] > ends[0]):
        return Figure("" if np.isnan(value) else wording.number(value, 4), "")
    last = np.floor(np.log10(ends[1] - ends[0])) - 1

    def text(each: float) -> str:
        if -6 <= last <= 0:
            return f"{round(each, -int(last)) + 0.0:,.{-int(last)}f}".replace("-", "−")
        return wording.number(each, int(np.clip(np.log10(abs(each) or 1) // 1 - last + 1, 1, 15)))

    is_brief |= name == "difference"
    return Figure(
        text(value) if is_brief else wording.number(value, 4), " to ".join(map(text, ends))
    )
