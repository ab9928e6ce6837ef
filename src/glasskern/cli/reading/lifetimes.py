"""The target of a survival model, which is a duration, an event and any entry, and `--times`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.cli.messages import note
from glasskern.cli.reading.targets import Target
from glasskern.estimators.base import fitted_record
from glasskern.model.hazards import Steps
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.record import Record
from glasskern.runtime.words import listed
from glasskern.tables.causes import CENSORED, MOST_CAUSES
from glasskern.tables.cells import Kind, as_labels, from_seconds, label, stored_kind
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.columns import MISSING_MARKS
from glasskern.tables.lifetimes import LifetimeColumns, LifetimeSurvey
from glasskern.tables.schema import Column
from glasskern.tables.spans import read_times
from glasskern.tables.targets import refuse_rows

_NO_CODES = ("", *MISSING_MARKS)
_INDICATORS = {
    **dict.fromkeys(["1", "true", "yes"], 1.0),
    **dict.fromkeys(["0", "false", "no"], 0.0),
    **dict.fromkeys(_NO_CODES, np.nan),
}
_CODING = (
    "It must be 1, true or yes where the event happened, and 0, false or no where the row is "
    "censored."
)
# So many times the last event's time is more often a mistake of unit than a question.
_FAR = 2


@dataclass(frozen=True, kw_only=True)
class LifetimeTarget(Target):
    """`column` is the duration. The event is read as text, since it has several spellings."""

    event: Column
    entry: Column | None
    is_competing: bool = False

    lacking = "a duration or an event"

    @classmethod
    def of(cls, names: LifetimeColumns, is_competing: bool = False) -> "LifetimeTarget":
        kind: Kind = "duration" if names.is_span else "number"
        entry = None if names.entry is None else Column(names.entry, kind)
        event, is_competing = Column(names.event, "text"), is_competing or bool(names.causes)
        return cls(
            Column(names.duration, kind), event=event, entry=entry, is_competing=is_competing
        )

    @property
    def task(self) -> str:
        return "survival"

    @property
    def roles(self) -> dict[str, Column]:
        entry = {"entry": self.entry} if self.entry else {}
        return {"target": self.column, "event": self.event, **entry}

    def values(self, cells: Any) -> Any:
        y = pd.DataFrame(index=cells.index)
        for column in self.roles.values():
            own = cells[column.name]
            values = self.events(own) if column is self.event else column.encode(own)
            is_span = column.kind == "duration"
            y[column.name] = pd.to_timedelta(values, unit="s").as_unit("us") if is_span else values
        is_known = y[self.column.name].notna() & y[self.event.name].notna()
        events = y[self.event.name]
        if not (events == (CENSORED if self.is_competing else 0)).any():
            refuse_rows(
                (y[self.column.name].notna() & events.isna()).to_numpy(),
                f"The event {self.event.name!r} is never 0, and has a missing value",
                " Write 0 where a row is censored.",
            )
        if self.entry:  # A missing one may mean no late entry, so skipping it could bias the fit.
            refuse_rows(
                (is_known & y[self.entry.name].isna()).to_numpy(),
                f"The entry {self.entry.name!r} has a missing value",
                " Write 0 where a row was watched from the start.",
            )
        return y[is_known]

    def events(self, cells: Any) -> Any:
        """1 for an event and 0 for a censored row, or else each row's cause as text."""
        places, words = as_labels(cells, "text")
        codes = [label((word or "").strip(), "code") for word in words]
        if self.is_competing:
            causes = [None if code in _NO_CODES else code for code in codes]
            return pd.array(causes, "string")[places]
        codes = [code.lower() if code.lower() in _INDICATORS else code for code in codes]
        if not set(codes) <= set(_INDICATORS):
            raise ValueError(f"The event {cells.name!r} {_fault(set(codes))}")
        return np.array([_INDICATORS[code] for code in codes])[places]

    def check(self, y: Any) -> None:
        (LifetimeSurvey.of_causes if self.is_competing else LifetimeSurvey.of)(y)


def choose_lifetimes(
    times: TableFile, duration: str, event: str, entry: str | None, is_competing: bool
) -> Target:
    """`times` needs every column's name, but the cells of only the duration."""
    event = times.find(event, "--event")
    entry = None if entry is None else times.find(entry, "--entry")
    if len({duration, event, entry}) < 3:
        raise ValueError("--target, --event and --entry must each name a column of its own.")
    kind = stored_kind(times.infer([duration])[duration], duration)
    if kind not in ("number", "code", "duration"):
        advice = {
            "date": "Subtract each row's start.",
            "time": "Write them as numbers, or as in '0 days 01:30:00'.",
        }.get(kind, "Are --target and --event swapped?")
        found = {"text": "text", "time": "times of day"}.get(kind, f"{kind}s")
        raise ValueError(
            f"With --event, the target {duration!r} must hold numbers or time spans such as "
            f"'365 days', but it holds {found}. {advice}"
        )
    return LifetimeTarget.of(
        LifetimeColumns(duration, event, entry, kind == "duration"), is_competing
    )


def saved_lifetimes(record: Record) -> LifetimeColumns | None:
    """The columns that a survival model was fitted on. Any other model has none."""
    head = getattr(record, "head", None)
    return head.target if isinstance(head, HazardHead) else None


def parse_times(given: Sequence[str] | None, model: object) -> list[str] | None:
    """The times of `--times` as they were written, once the model is known to take them."""
    if not given:
        return None
    record: Any = fitted_record(model)
    columns = saved_lifetimes(record)
    if columns is None:
        raise ValueError(
            f"--times is for a model that was fitted with --event, and {type(model).__name__} is "
            "not one."
        )
    times = [time.strip() for each in given for time in each.split(",")]
    values = read_times(times, columns.is_span, "--times")
    last = max(float(Steps.of(each).knots[-1]) for each in record.predictors)  # The last event.
    if far := [time for time, value in zip(times, values, strict=True) if value > _FAR * last]:
        shown = from_seconds(last, "duration") if columns.is_span else f"{last:.6g}"
        note(
            f"Warning: --times {', '.join(far)} is far beyond the last event in training, at "
            f"{shown}. Check the unit. From there on, the last hazard is assumed to hold."
        )
    return times


def _fault(codes: set[str]) -> str:
    codes = codes.difference(_NO_CODES)
    if codes <= {"1", "2"}:
        return f"is coded 1 and 2. {_CODING} If 2 is the event, subtract 1 from that column."
    if len(codes) > MOST_CAUSES + 1:
        return f"holds many different values. {_CODING} Are --target and --event swapped?"
    advice = "If they are competing causes, with 0 for censored, give --competing."
    if all(code.isdecimal() for code in codes):
        return f"holds {listed(sorted(codes, key=int), MOST_CAUSES + 1)}. {_CODING} {advice}"
    others = codes - set(_INDICATORS)
    advice = f" {advice}" * (CENSORED in codes and len(others) > 1)
    return f"holds {min(others)!r}. {_CODING} If it means missing, give --na.{advice}"
