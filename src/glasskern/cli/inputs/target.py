"""The target column: the task that it sets, its classes, and which of two is the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.cli.flags.model import Task
from glasskern.cli.messages import note
from glasskern.estimators.base import with_classes
from glasskern.model.record import Record
from glasskern.runtime.words import counted
from glasskern.tables.cells import Kind, as_labels, as_numbers, label, stored_kind
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.columns import tidy
from glasskern.tables.schema import Column
from glasskern.tables.targets import Label, warn_of_class_spellings


@dataclass(frozen=True)
class Target:
    """For classes, the levels of `column` are their labels. Of two, the positive one is last."""

    column: Column

    @property
    def task(self) -> Task:
        return "classification" if self.column.levels else "regression"

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels as the library would take them from a frame."""
        return tuple(_as_class(level, self.column.kind) for level in self.column.levels)

    @property
    def roles(self) -> dict[str, Column]:
        """Each of its columns, by the flag that names it."""
        return {"target": self.column}

    @property
    def columns(self) -> list[Column]:
        return list(self.roles.values())

    @property
    def arguments(self) -> dict[str, Any]:
        """What the estimator must be told of it."""
        return {}

    def takes(self, column: Column, cells: Any) -> bool:
        """Whether the cells of one of its columns hold no label that would be refused."""
        return not (column.levels and (column.encode(cells) == len(column.levels)).any())

    def fit(self, model: Any, X: Any, y: Any, weights: Any) -> Any:
        """Fit with the positive class as `classes_[1]`, even where it sorts first."""
        if not self.column.levels:
            return model.fit(X, y, sample_weight=weights)
        model.fit(X, y.map({c: k for k, c in enumerate(self.classes)}), sample_weight=weights)
        return self.with_labels(model)

    def with_labels(self, model: Any) -> Any:
        """Give the labels to a model that was fitted on places in `classes`."""
        if not self.column.levels:
            return model
        # A class may have lost all its rows to weights of zero.
        classes = tuple(self.classes[int(place)] for place in model.classes_)
        return with_classes(model, classes)

    def read(self, file: TableFile) -> Any:
        """The target of those rows that have one, under the file's index."""
        name = file.find(self.column.name, "--target")
        cells = file.column(name, self.column)
        y = pd.Series(self.column.encode(cells), cells.index, name=self.column.name).dropna()
        if y.empty:
            raise ValueError(f"{file.path}: the target {name!r} has no values.")
        if len(y) < len(cells):
            note(f"{file.path}: skipped {counted(len(cells) - len(y), 'row')} without a target.")
        if not self.column.levels:
            return y
        if (is_other := y == len(self.column.levels)).any():
            raise ValueError(
                f"{file.path}: the target {name!r} holds {label(cells[is_other.idxmax()])!r}, but "
                f"its classes are {' and '.join(map(repr, self.column.levels))}."
            )
        return y.map(dict(enumerate(self.classes)))

    def in_partition(self, frame: Any) -> Any:
        """The rows that have a target. A class is given as its place in `classes`."""
        column = self.column
        y = column.encode(frame[column.name])
        if column.levels and (is_other := y == len(column.levels)).any():
            raise ValueError(
                f"The target {column.name!r} holds "
                f"{label(frame[column.name][is_other].iloc[0])!r}, which is not among its "
                f"{len(column.levels):,} classes."
            )
        return frame.assign(**{str(column.name): y})[~np.isnan(y)]

    def within(self, frame: Any) -> Any:
        """The y of a frame whose partitions are from `in_partition`."""
        return frame[self.column.name]


def choose_target(file: TableFile, given: str, positive: str | None, *, regress: bool) -> Target:
    """Labels are classes, and so are two distinct numbers unless `regress`."""
    name = file.find(given, "--target")
    cells = file.infer_classes(name)
    if stored_kind(cells, name) == "text" and cells.nunique() > 2:
        cells = file.infer([name])[name]  # Names the stray word, if most are numbers.
    kind = stored_kind(cells, name)
    if kind not in ("number", "code", "text", "boolean"):
        raise ValueError(f"The target {name!r} holds {kind}s. It must hold numbers or classes.")
    if regress:
        if kind not in ("number", "code") or positive is not None:
            cause = (
                "--positive is for classes" if positive is not None else f"{name!r} holds labels"
            )
            raise ValueError(f"--set family and exposure are for a regression, but {cause}.")
        return Target(Column(name, "number"))
    if kind == "number":
        distinct = np.unique(as_numbers(cells, kind, name))
        if np.count_nonzero(~np.isnan(distinct)) > 2:
            if positive is not None:
                raise ValueError(f"--positive is for two classes, but {name!r} holds many numbers.")
            return Target(Column(name, kind))
        kind = "code"
    levels = sorted_labels(cells, kind)
    if len(levels) < 2:
        held = f"1 distinct value ({levels[0]!r})" if levels else "no values"
        raise ValueError(f"The target {name!r} has {held}. It needs two classes, or numbers.")
    warn_of_class_spellings(levels, name)  # The estimator sees only their places.
    if positive is not None and len(levels) > 2:
        raise ValueError(
            f"--positive is for two classes, but {name!r} has {len(levels):,}. "
            "If one marks a gap, give --na."
        )
    if positive is not None:
        chosen = positive if positive in levels else label(tidy(positive), kind)
        if chosen not in levels:
            raise ValueError(f"--positive takes {levels[0]!r} or {levels[1]!r}; got {positive!r}.")
        levels.sort(key=lambda level: level == chosen)  # The positive class goes last.
    return Target(Column(name, kind, tuple(levels)))


def sorted_labels(cells: Any, kind: Kind) -> list[str]:
    """The distinct labels that the cells hold. Codes are sorted as numbers."""
    found = {text for text in as_labels(cells, kind)[1] if text is not None}
    return sorted(found, key=float if kind == "code" else str)


def saved_target(record: Record) -> Target:
    """The target that a model was fitted on, to read from another file."""
    if record.target is None:
        raise ValueError(
            "The model does not know its target's name, so it cannot be scored on a file, or "
            "refitted to one. Fit it on a named column; or, for a report, leave DATA out."
        )
    if not record.classes:
        return Target(Column(record.target, "number"))
    kind = stored_kind(pd.Series(record.classes), record.target)
    kind = "code" if kind == "number" else kind
    return Target(Column(record.target, kind, tuple(label(c, kind) for c in record.classes)))


def _as_class(level: str, kind: Kind) -> Any:
    if kind == "boolean":
        return level == "True"
    return int(level) if kind == "code" and float(level).is_integer() else level
