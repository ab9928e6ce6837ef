"""Checks of a whole survival target, such as how its event is coded and whether X leaks it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted, listed
from glasskern.tables.lifetimes.columns import (
    CODING,
    DURATION,
    ENTRY,
    EVENT,
    LAYOUT,
    ROLES,
    LifetimeColumns,
    read_column,
    read_lifetimes,
    swapped_fault,
)
from glasskern.tables.lifetimes.times import check_kind, kind_words
from glasskern.tables.targets import refuse_rows

# Of more distinct codes than this, a message need only know that they are many.
_MOST_CODES = 10


@dataclass(frozen=True)
class LifetimeSurvey:
    """What only all the rows together can tell. The surveys of a table's parts add up.

    For each column, `codes` has its smallest distinct values and `spans` whether it held time
    spans. `leaks` names the columns that X holds too.
    """

    names: tuple[str, ...]
    codes: tuple[frozenset[float], ...]
    spans: tuple[frozenset[bool], ...]
    leaks: frozenset[str]
    n_events: int
    n_events_at_zero: int

    @classmethod
    def of(cls, frame: Any, X: Any = None) -> "LifetimeSurvey":
        """Faults of single rows are raised here."""
        y, spans = read_lifetimes(frame)
        names, happened = tuple(frame.columns), y[:, EVENT] == 1
        # Otherwise the columns may be in another order, which is the fault to name.
        if not spans[EVENT] and np.isin(y[:, EVENT], (0, 1)).all():
            for place in (DURATION, ENTRY)[: len(names) - 1]:
                refuse_rows(y[:, place] < 0, f"The {ROLES[place]} {names[place]!r} is negative")
            if len(names) > ENTRY and spans[ENTRY] == spans[DURATION]:
                _check_entries(y, names)
        shared = [j for j in (DURATION, EVENT) if X is not None and names[j] in X.columns]
        return cls(
            names,
            tuple(_smallest(np.unique(y[:, j])[: _MOST_CODES + 1]) for j in range(len(names))),
            tuple(frozenset([is_span]) for is_span in spans),
            frozenset(names[j] for j in shared if _holds(X[names[j]], y[:, j], ROLES[j])),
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
        )

    def for_fitting(self) -> LifetimeColumns:
        columns = self.columns()
        if not self.n_events:
            raise ValueError(
                f"The event {columns.event!r} is 0 in every row, so there is no event at all to "
                f"learn from. {CODING}"
            )
        for role, name in zip(ROLES, self.names, strict=False):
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
        return columns

    def check_for_scoring(self, fitted: LifetimeColumns) -> None:
        columns = self.columns()
        check_kind(columns.is_span, fitted.is_span, f"The duration {columns.duration!r}")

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
            return swapped_fault(names)
        start = f"The event {names[EVENT]!r}"
        if True in self.spans[EVENT]:
            return f"{start} holds time spans, but {LAYOUT}."
        if codes <= {1, 2}:
            found = "is coded 1 and 2" if 1 in codes else "is 2 in every row, as if coded 1 and 2"
            return f"{start} {found}. {CODING} If 2 is the event, give {names[EVENT]} == 2."
        shown = listed([f"{code:g}" for code in sorted(codes)[:_MOST_CODES]], _MOST_CODES)
        if len(codes) > _MOST_CODES:
            return f"{start} holds {shown} and more. {CODING} Are duration and event swapped?"
        if all(code >= 0 and code % 1 == 0 for code in codes):
            return (
                f"{start} holds {shown}, as if for several causes. {CODING} For the hazard of "
                f"one cause, give {names[EVENT]} == {max(codes):g} or the like."
            )
        return f"{start} holds {shown}. {CODING}"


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


def _holds(cells: Any, values: Floats, role: str) -> bool:
    try:
        return np.array_equal(read_column(cells, role)[0], values)
    except ValueError:
        return False


def _smallest(codes: Iterable[float]) -> frozenset[float]:
    return frozenset(sorted(map(float, codes))[: _MOST_CODES + 1])
