"""The target of a survival model: the columns of the duration, the event and any entry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.cli.flags.model import Task
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import note
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.record import Record
from glasskern.runtime.values import Floats
from glasskern.runtime.words import counted, listed
from glasskern.tables.cells import Kind, as_labels, label, stored_kind
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.gaps import GAP_MARKS
from glasskern.tables.lifetimes import LifetimeColumns, LifetimeSurvey
from glasskern.tables.schema import Column
from glasskern.tables.targets import RowError, refuse_rows

_INDICATORS = {
    **dict.fromkeys(["1", "true", "yes"], 1.0),
    **dict.fromkeys(["0", "false", "no"], 0.0),
    **dict.fromkeys(["", *GAP_MARKS], np.nan),
}
_CODING = (
    "It must be 1, true or yes where the event happened, and 0, false or no where the row is "
    "censored."
)
# More codes than this are hardly causes, and may be durations.
_MOST_CAUSES = 10


@dataclass(frozen=True, kw_only=True)
class LifetimeTarget(Target):
    """`column` is the duration. The event is read as text, since it has several spellings."""

    event: Column
    entry: Column | None

    @classmethod
    def of(cls, names: LifetimeColumns) -> "LifetimeTarget":
        kind: Kind = "duration" if names.is_span else "number"
        entry = None if names.entry is None else Column(names.entry, kind)
        return cls(Column(names.duration, kind), event=Column(names.event, "text"), entry=entry)

    @property
    def task(self) -> Task:
        return "survival"

    @property
    def roles(self) -> dict[str, Column]:
        entry = {"entry": self.entry} if self.entry else {}
        return {"target": self.column, "event": self.event, **entry}

    def takes(self, column: Column, cells: Any) -> bool:
        return column is not self.event or set(_codes(cells)[1]) <= set(_INDICATORS)

    def read(self, file: TableFile) -> Any:
        cells = {
            column.name: file.column(file.find(column.name, f"--{role}"), column)
            for role, column in self.roles.items()
        }
        lines = file.cells.index
        try:
            y = self._lifetimes(pd.DataFrame(cells))
            lines = y.index
            self._check_entries(y)
            LifetimeSurvey.of(y)
        except RowError as error:
            raise ValueError(f"{file.path}: {_placed(error, lines, file)}") from None
        except ValueError as error:
            raise ValueError(f"{file.path}: {error}") from None
        if y.empty:
            raise ValueError(f"{file.path}: no row has both a duration and an event.")
        if skipped := len(file.cells) - len(y):
            note(f"{file.path}: skipped {counted(skipped, 'row')} without a duration or an event.")
        return y

    def in_partition(self, frame: Any) -> Any:
        frame = frame.reset_index(drop=True)
        y = self._lifetimes(frame)
        self._check_entries(y)
        return frame.loc[y.index].assign(**dict(y.items()))

    def within(self, frame: Any) -> Any:
        return frame[[column.name for column in self.columns]]

    def _lifetimes(self, frame: Any) -> Any:
        """Of the rows that have a duration and an event."""
        y = pd.DataFrame(index=frame.index)
        for column in self.columns:
            cells = frame[column.name]
            values = indicators(cells) if column is self.event else column.encode(cells)
            is_span = column.kind == "duration"
            y[column.name] = pd.to_timedelta(values, unit="s").as_unit("us") if is_span else values
        return y.dropna(subset=[self.column.name, self.event.name])

    def _check_entries(self, y: Any) -> None:
        """A gap may well mean no late entry, so skipping its row could bias the fit."""
        if self.entry:
            refuse_rows(
                y[self.entry.name].isna().to_numpy(),
                f"The entry {self.entry.name!r} has a gap",
                " Write 0 where a row was watched from the start.",
            )


def choose_lifetimes(times: TableFile, duration: str, event: str, entry: str | None) -> Target:
    """`times` needs every column's name, but the cells of only the duration."""
    names = [times.find(duration, "--target"), times.find(event, "--event")]
    entry = None if entry is None else times.find(entry, "--entry")
    if names[0] == names[1] or entry in names:
        raise ValueError("--target, --event and --entry must each name a column of its own.")
    kind = stored_kind(times.infer(names[:1])[names[0]], names[0])
    if kind not in ("number", "code", "duration"):
        advice = {
            "date": "Subtract each row's start.",
            "time": "Write them as numbers, or as in '0 days 01:30:00'.",
        }.get(kind, "Are --target and --event swapped?")
        found = {"text": "text", "time": "times of day"}.get(kind, f"{kind}s")
        raise ValueError(
            f"With --event, the target {names[0]!r} must hold numbers or time spans such as "
            f"'365 days', but it holds {found}. {advice}"
        )
    return LifetimeTarget.of(LifetimeColumns(names[0], names[1], entry, kind == "duration"))


def saved_lifetimes(record: Record) -> LifetimeColumns | None:
    """The columns that a survival model was fitted on. Any other model has none."""
    head = getattr(record, "head", None)
    return head.target if isinstance(head, HazardHead) else None


def indicators(cells: Any) -> Floats:
    """1 for an event, 0 for a censored row, and NaN for a gap."""
    places, codes = _codes(cells)
    if not set(codes) <= set(_INDICATORS):
        raise ValueError(f"The event {cells.name!r} {_fault(set(codes))}")
    values: Floats = np.array([_INDICATORS[code] for code in codes])[places]
    return values


def _codes(cells: Any) -> tuple[Any, list[str]]:
    places, words = as_labels(cells, "text")
    codes = [label((word or "").strip(), "code") for word in words]
    return places, [code.lower() if code.lower() in _INDICATORS else code for code in codes]


def _fault(codes: set[str]) -> str:
    codes = codes - {"", *GAP_MARKS}
    if codes <= {"1", "2"}:
        return f"is coded 1 and 2. {_CODING} If 2 is the event, subtract 1 from that column."
    if len(codes) > _MOST_CAUSES:
        return f"holds many different values. {_CODING} Are --target and --event swapped?"
    if all(code.isdecimal() for code in codes):
        return (
            f"holds {listed(sorted(codes, key=int), _MOST_CAUSES)}, as if for several causes. "
            f"{_CODING} For the hazard of one cause, write 1 for it and 0 for all else."
        )
    return f"holds {min(codes - set(_INDICATORS))!r}. {_CODING} If it marks a gap, give --na."


def _placed(error: RowError, lines: Any, file: TableFile) -> str:
    """The library counts positions among the rows that it got, where a person needs a line."""
    (fault, advice), first = error.fault, lines[error.first]
    place = f"on line {first}" if file.written else f"in row {first + 1}"
    return f"{fault} in {counted(error.count, 'row')}, first {place}.{advice}"
