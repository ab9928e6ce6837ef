"""The columns of a survival target, in any form that a user has them, as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats, Value
from glasskern.runtime.words import counted
from glasskern.tables.arrow import is_arrow_column
from glasskern.tables.cells import as_numbers, stored_kind
from glasskern.tables.frames import as_frame, is_dask
from glasskern.tables.lifetimes.times import SPAN_TEXT
from glasskern.tables.targets import check_target_length, refuse_rows, require_target

DURATION, EVENT, ENTRY = range(3)
"""The places in an array of lifetimes, rows × 3."""

ROLES = ("duration", "event", "entry")
LAYOUT = "y must have two columns, the duration and then the event, and a third for late entry"
CODING = "It must be 1 or True where the event happened, and 0 or False where the row is censored."


class LifetimeColumns(Value, frozen=True):
    """The names of y's columns, and whether its times were time spans, which count in seconds."""

    duration: str
    event: str
    entry: str | None
    is_span: bool


def lifetime_frame(y: Any, n_rows: int, reader: str) -> Any:
    """Return y as a frame of the duration, the event and any entry. No cell is checked yet."""
    require_target(y, reader)
    if is_dask(y):
        raise TypeError("y is on Dask, but X is in memory. Take both from one frame.")
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if not fields:
        if isinstance(y, list | tuple) or not (hasattr(y, "shape") or is_arrow_column(y)):
            y = np.array(y, dtype=object)
        shape = (len(y),) if is_arrow_column(y) else tuple(y.shape)
        if len(shape) != 2:
            raise ValueError(f"For {reader}, {LAYOUT}, but its shape is {shape}.")
        if shape[0] in (2, 3) and shape[1] == n_rows > 3:
            raise ValueError(f"{LAYOUT}, but it holds them as rows. Use numpy.column_stack.")
    width = len(fields) if fields else y.shape[1]
    if width not in (2, 3):
        raise ValueError(f"For {reader}, {LAYOUT}, but it has {counted(width, 'column')}.")
    frame = as_frame(y)
    if fields and width == 2 and y.dtype[0].kind == "b":  # As scikit-survival orders them.
        frame = frame.iloc[:, ::-1]
    check_target_length(len(frame), n_rows)
    is_unnamed = list(frame.columns) == list(range(width))
    frame.columns = list(ROLES[:width] if is_unnamed else map(str, frame.columns))
    return frame


def lifetime_array(frame: Any) -> Floats:
    """Rows × 3, of a frame that a `LifetimeSurvey` has passed. Without an entry, that is 0."""
    return read_lifetimes(frame)[0]


def read_lifetimes(frame: Any) -> tuple[Floats, list[bool]]:
    """The lifetimes, and for each column whether it holds time spans."""
    y, spans = np.zeros((len(frame), 3)), []
    if stored_kind(frame.iloc[:, DURATION], frame.columns[DURATION]) == "boolean":
        raise ValueError(swapped_fault(tuple(frame.columns)))
    for j, (name, cells) in enumerate(frame.items()):
        y[:, j], is_span = read_column(cells, ROLES[j])
        spans.append(is_span)
        subject = f"The {ROLES[j]} {name!r}"
        refuse_rows(np.isnan(y[:, j]), f"{subject} has a gap (NaN)", " Drop or fill such rows.")
        refuse_rows(np.isinf(y[:, j]), f"{subject} is infinite")
    return y, spans


def read_column(cells: Any, role: str) -> tuple[Floats, bool]:
    """One column as numbers, and whether it holds time spans, which become seconds."""
    name, kind = cells.name, stored_kind(cells, cells.name)
    if kind in ("date", "time"):
        advice = CODING if role == "event" else "Subtract each row's start, to get time spans."
        found = "dates" if kind == "date" else "times of day"
        raise ValueError(f"The {role} {name!r} holds {found}. {advice}")
    if kind != "text":
        is_span = kind == "duration"
        return as_numbers(cells, "duration" if is_span else "number", name), is_span
    try:
        return as_numbers(cells, "number", name), False
    except ValueError:
        words = [str(word) for word in cells.dropna().unique() if str(word).strip()]
    others = [word for word in words if not SPAN_TEXT.search(word)]
    if not others:
        return as_numbers(cells, "duration", name), True
    shown = max(others, key=lambda word: pd.isna(pd.to_numeric(word, errors="coerce")))
    advice = (
        CODING
        if role == "event"
        else 'It must be all numbers, or all time spans such as "365 days", and come in its place: '
        f"{LAYOUT}."
    )
    raise ValueError(f"The {role} {name!r} holds text, such as {shown!r}. {advice}")


def swapped_fault(names: tuple[str, ...]) -> str:
    return (
        f"The duration and the event seem swapped: {names[DURATION]!r} comes first, and holds "
        f"only 0 and 1. Give {names[EVENT]!r} first if it is the duration."
    )
