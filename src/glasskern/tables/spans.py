"""Times since a start, at which a user reads a survival model: plain numbers or time spans."""

import datetime as dt
import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats
from glasskern.tables.frames import as_series

# pandas would read text without a unit as nanoseconds.
SPAN_TEXT = re.compile(r"\d\s*[a-df-zA-DF-Z]|\d:\d")
_BARE_M = re.compile(r"^\s*[\d.]+\s*[mM]\s*$")


def read_times(times: Any, is_span: bool, argument: str) -> Floats:
    """One time or several, as a vector in the model's unit: seconds, if it has time spans."""
    if isinstance(times, np.ndarray) and times.ndim == 0:
        times = times[()]
    if isinstance(times, str) or not isinstance(times, Iterable):
        times = [times]
    elif hasattr(times, "to_numpy") and len(getattr(times, "shape", ())) < 2:
        times = as_series(times)
    elif hasattr(times, "columns"):
        raise ValueError(f"{argument} must be one time or a list of times, but is a table.")
    values = np.array([_time(each, is_span, argument) for each in times], float)
    if not len(values):
        raise ValueError(f"{argument} must hold at least one time.")
    return values


def _time(given: Any, is_span: bool, argument: str) -> float:
    value, has_unit = given, isinstance(given, dt.timedelta | np.timedelta64)
    if isinstance(given, str):
        has_unit = bool(SPAN_TEXT.search(given))
        if _BARE_M.search(given):
            raise ValueError(
                f"{argument} holds {given!r}, which may mean months. Give days, or min."
            )
    elif isinstance(given, bool) or not (has_unit or isinstance(given, Real | Decimal)):
        value = None
    try:
        time = pd.Timedelta(value) / pd.Timedelta(seconds=1) if has_unit else float(value)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(
            f"{argument} must be {kind_words(is_span)} that count from the start, but holds "
            f"{given!r}.{' Count years and months in days.' * is_span}"
        ) from None
    if not 0 <= time < np.inf:
        raise ValueError(f"{argument} must be finite and at least 0, but holds {given}.")
    check_kind(has_unit, is_span, argument)
    return float(time)


def check_kind(is_span: bool, model_is_span: bool, subject: str) -> None:
    if is_span != model_is_span:
        advice = 'time spans, such as "365 days"' if model_is_span else "numbers in the same unit"
        raise ValueError(
            f"{subject} holds {kind_words(is_span)}, but the model was fitted on "
            f"{kind_words(model_is_span)}. Give {advice}."
        )


def kind_words(is_span: bool) -> str:
    return "time spans" if is_span else "plain numbers"
