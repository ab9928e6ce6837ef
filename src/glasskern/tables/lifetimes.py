"""The target of a survival model: each row's duration, whether it ended in the event, its entry.

Its times are plain numbers or time spans.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime import values
from glasskern.runtime.values import Floats, Value
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted, listed
from glasskern.tables.arrow import is_arrow_column
from glasskern.tables.causes import (
    CENSORED,
    MOST_CAUSES,
    cause_codes,
    cause_numbers,
    read_causes,
    warn_if_uncensored,
)
from glasskern.tables.cells import as_numbers, stored_kind
from glasskern.tables.frames import as_frame, is_dask
from glasskern.tables.spans import SPAN_TEXT, check_kind, kind_words
from glasskern.tables.targets import Label, check_target_length, refuse_rows, require_target

DURATION, EVENT, ENTRY, CAUSE = range(4)
"""The places in an array of lifetimes, rows × 3. Competing risks add the `cause_numbers`."""

_ROLES = ("duration", "event", "entry")
_LAYOUT = "y must have two columns, the duration and then the event, and a third for late entry"
_CODING = "It must be 1 or True where the event happened, and 0 or False where the row is censored."

# The causes and 0. Of more distinct codes, a message need only know that they are many.
_MOST_CODES = MOST_CAUSES + 1


class LifetimeColumns(Value, frozen=True):
    """The names of y's columns, and whether its times were time spans, which count in seconds."""

    duration: str
    event: str
    entry: str | None
    is_span: bool
    causes: tuple[Label, ...] = ()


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
            raise ValueError(f"For {reader}, {_LAYOUT}, but its shape is {shape}.")
        if shape[0] in (2, 3) and shape[1] == n_rows > 3:
            raise ValueError(f"{_LAYOUT}, but it holds them as rows. Use numpy.column_stack.")
    width = len(fields) if fields else y.shape[1]
    if width not in (2, 3):
        raise ValueError(f"For {reader}, {_LAYOUT}, but it has {counted(width, 'column')}.")
    frame = as_frame(y)
    if fields and width == 2 and y.dtype[0].kind == "b":  # As scikit-survival orders them.
        frame = frame.iloc[:, ::-1]
    check_target_length(len(frame), n_rows)
    is_unnamed = list(frame.columns) == list(range(width))
    frame.columns = list(_ROLES[:width] if is_unnamed else map(str, frame.columns))
    return frame


def lifetime_array(frame: Any, causes: tuple[Label, ...] = ()) -> Floats:
    """Of a frame that a `LifetimeSurvey` has passed. Without an entry, that is 0."""
    if not causes:
        return _read_lifetimes(frame)[0]
    numbers = cause_numbers(frame.iloc[:, EVENT], causes)
    return np.column_stack([_read_lifetimes(_with_events(frame, numbers > 0))[0], numbers])


def _with_events(frame: Any, happened: Any) -> Any:
    frame = frame.copy(deep=False)
    frame.isetitem(EVENT, happened)
    return frame


def _read_lifetimes(frame: Any) -> tuple[Floats, list[bool]]:
    """The lifetimes, and for each column whether it holds time spans."""
    y, spans = np.zeros((len(frame), 3)), []
    if stored_kind(frame.iloc[:, DURATION], frame.columns[DURATION]) == "boolean":
        raise ValueError(_swapped_fault(tuple(frame.columns)))
    for j, (name, cells) in enumerate(frame.items()):
        y[:, j], is_span = _read_column(cells, _ROLES[j])
        spans.append(is_span)
        subject = f"The {_ROLES[j]} {name!r}"
        refuse_rows(np.isnan(y[:, j]), f"{subject} is missing (NaN)", " Drop or fill such rows.")
        refuse_rows(np.isinf(y[:, j]), f"{subject} is infinite")
    return y, spans


def _read_column(cells: Any, role: str) -> tuple[Floats, bool]:
    """One column as numbers, and whether it holds time spans, which become seconds."""
    name, kind = cells.name, stored_kind(cells, cells.name)
    if kind in ("date", "time"):
        advice = _CODING if role == "event" else "Subtract each row's start, to get time spans."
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
        _CODING
        if role == "event"
        else 'It must be all numbers, or all time spans such as "365 days", and come in its place: '
        f"{_LAYOUT}."
    )
    raise ValueError(f"The {role} {name!r} holds text, such as {shown!r}. {advice}")


def _swapped_fault(names: tuple[str, ...]) -> str:
    return (
        f"The duration and the event seem swapped: {names[DURATION]!r} comes first, and holds "
        f"only 0 and 1. Give {names[EVENT]!r} first if it is the duration."
    )


@dataclass(frozen=True)
class LifetimeSurvey:
    """What only all the rows together can tell. The surveys of a table's parts add up.

    For each column, `codes` has its smallest distinct values and `spans` whether it held time
    spans. `leaks` names the columns that X holds too. Competing risks have the `causes`' codes.
    """

    names: tuple[str, ...]
    codes: tuple[frozenset[float], ...]
    spans: tuple[frozenset[bool], ...]
    leaks: frozenset[str]
    n_events: int
    n_events_at_zero: int
    causes: frozenset[str] = frozenset()

    @classmethod
    def of_causes(cls, frame: Any, X: Any = None) -> "LifetimeSurvey":
        cells = frame.iloc[:, EVENT]
        places, codes = cause_codes(cells)
        found = cls.of(_with_events(frame, np.not_equal(codes, CENSORED)[places]), X)
        is_leak = X is not None and cells.name in X and np.array_equal(X[cells.name], cells)
        seen = sorted({codes[k] for k in np.unique(places)})[: 2 * MOST_CAUSES]
        leaks = found.leaks | {cells.name} if is_leak else found.leaks
        return replace(found, causes=frozenset(seen), leaks=leaks)

    @classmethod
    def of(cls, frame: Any, X: Any = None) -> "LifetimeSurvey":
        """Faults of single rows are raised here."""
        y, spans = _read_lifetimes(frame)
        names, happened = tuple(frame.columns), y[:, EVENT] == 1
        # Otherwise the columns may be in another order, which is the fault to name.
        if not spans[EVENT] and np.isin(y[:, EVENT], (0, 1)).all():
            for place in (DURATION, ENTRY)[: len(names) - 1]:
                refuse_rows(y[:, place] < 0, f"The {_ROLES[place]} {names[place]!r} is negative")
            if len(names) > ENTRY and spans[ENTRY] == spans[DURATION]:
                _check_entries(y, names)
        shared = [j for j in (DURATION, EVENT) if X is not None and names[j] in X.columns]
        return cls(
            names,
            tuple(_smallest(np.unique(y[:, j])[: _MOST_CODES + 1]) for j in range(len(names))),
            tuple(frozenset([is_span]) for is_span in spans),
            frozenset(names[j] for j in shared if _holds(X[names[j]], y[:, j], _ROLES[j])),
            int(happened.sum()),
            int((happened & (y[:, DURATION] == 0)).sum()),
        )

    def __add__(self, other: "LifetimeSurvey") -> "LifetimeSurvey":
        return LifetimeSurvey(
            self.names,
            tuple(_smallest(a | b) for a, b in zip(self.codes, other.codes, strict=True)),
            tuple(a | b for a, b in zip(self.spans, other.spans, strict=True)),
            self.leaks & other.leaks,
            self.n_events + other.n_events,
            self.n_events_at_zero + other.n_events_at_zero,
            self.causes | other.causes,
        )

    def for_fitting(self) -> LifetimeColumns:
        columns = self.columns()
        if not self.n_events:
            raise ValueError(
                f"The event {columns.event!r} is 0 in every row, so there is no event at all to "
                f"learn from. {_CODING}"
            )
        for role, name in zip(_ROLES, self.names, strict=False):
            if name in self.leaks:
                raise ValueError(
                    f"X holds the {role} {name!r} itself, which leaks the answer. Drop it from X."
                )
        if columns.entry is not None and self.n_events_at_zero:
            warn(
                f"In {counted(self.n_events_at_zero, 'row')} the event happened with the entry "
                f"{columns.entry!r} and the duration {columns.duration!r} both 0. Such a row "
                "counts as watched from the start. Drop it if its event came before its entry."
            )
        if not self.causes:
            return columns
        return values.replace(columns, causes=read_causes(self.causes, columns.event))

    def check_for_scoring(self, fitted: LifetimeColumns) -> None:
        columns = self.columns()
        check_kind(columns.is_span, fitted.is_span, f"The duration {columns.duration!r}")
        if fitted.entry is not None and columns.entry is None:
            warn(
                f"The model was fitted with the entry {fitted.entry!r}, but y has none. Each row "
                "counts as watched from 0. If that is so, give entries of 0."
            )
        if self.causes:
            warn_if_uncensored(self.causes, columns.event)

    def columns(self) -> LifetimeColumns:
        """Refuses what can be neither fitted nor scored."""
        if not self._is_indicator(EVENT):
            raise ValueError(self._event_fault())
        duration, event = self.names[:ENTRY]
        entry = self.names[ENTRY] if len(self.names) > ENTRY else None
        for name, spans in zip(self.names, self.spans, strict=True):
            if len(spans) > 1:
                raise ValueError(f"Column {name!r} holds both time spans and plain numbers.")
        is_span = True in self.spans[DURATION]
        if entry is not None and self.spans[ENTRY] != self.spans[DURATION]:
            raise ValueError(
                f"The duration {duration!r} holds {kind_words(is_span)}, but the entry {entry!r} "
                f"holds {kind_words(not is_span)}. Give both in the same kind and unit."
            )
        return LifetimeColumns(duration, event, entry, is_span)

    def _is_indicator(self, place: int) -> bool:
        return self.codes[place] <= {0, 1} and True not in self.spans[place]

    def _event_fault(self) -> str:
        names, codes = self.names, self.codes[EVENT]
        if len(names) > ENTRY and self._is_indicator(ENTRY) and 1 in self.codes[ENTRY]:
            return (
                f"The third column of y, {names[ENTRY]!r}, holds only 0 and 1, and the second, "
                f"{names[EVENT]!r}, does not. The order must be (exit, event, entry), and not "
                "(entry, exit, event)."
            )
        if self._is_indicator(DURATION):
            return _swapped_fault(names)
        start = f"The event {names[EVENT]!r}"
        if True in self.spans[EVENT]:
            return f"{start} holds time spans, but {_LAYOUT}."
        if codes <= {1, 2}:
            found = "is coded 1 and 2" if 1 in codes else "is 2 in every row, as if coded 1 and 2"
            return f"{start} {found}. {_CODING} If 2 is the event, give {names[EVENT]} == 2."
        shown = listed([f"{code:g}" for code in sorted(codes)[:_MOST_CODES]], _MOST_CODES)
        if len(codes) > _MOST_CODES:
            return f"{start} holds {shown} and more. {_CODING} Are duration and event swapped?"
        if all(code >= 0 and code % 1 == 0 for code in codes):
            return (
                f"{start} holds {shown}, as if for several causes. {_CODING} If they are "
                "competing risks, with 0 for censored, give competing=True."
            )
        return f"{start} holds {shown}. {_CODING}"


def _check_entries(y: Floats, names: tuple[str, ...]) -> None:
    duration, event, entry = y.T
    refuse_rows(
        entry > duration,
        f"The entry {names[ENTRY]!r} is after the exit {names[DURATION]!r}",
        " Both count from the same start, so the duration includes the time before entry.",
    )
    refuse_rows(
        (entry == duration) & (entry > 0) & (event == 1),
        f"The event {names[EVENT]!r} happens at the moment of the entry {names[ENTRY]!r}",
        " Such a row was never at risk. Drop it, or move its entry a little earlier.",
    )


def _holds(cells: Any, wanted: Floats, role: str) -> bool:
    try:
        return np.array_equal(_read_column(cells, role)[0], wanted)
    except ValueError:
        return False


def _smallest(codes: Iterable[float]) -> frozenset[float]:
    return frozenset(sorted(map(float, codes))[: _MOST_CODES + 1])
