"""The target: the task that it sets, its classes and their order, and its values in a table."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.cli.messages import note
from glasskern.estimators.base import with_classes
from glasskern.model.record import Record
from glasskern.runtime.words import counted, listed
from glasskern.tables.cells import Kind, as_labels, as_numbers, label, ordered_labels, stored_kind
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.columns import tidy
from glasskern.tables.frames import is_dask, quote_columns
from glasskern.tables.schema import Column
from glasskern.tables.targets import Label, RowError, warn_of_class_spellings
from glasskern.validation.folds import Rows

_KINDS = ("number", "code", "text", "boolean")
_LABELS_SHOWN = 10


@dataclass(frozen=True)
class Target:
    """For classes, the levels of `column` are their labels. Of two, the positive one is last.

    If it `is_ordered`, they run from the lowest class to the highest, and some may have no rows.
    """

    column: Column
    is_ordered: bool = False

    lacking = "a target"
    """What a row that is skipped lacks."""

    @property
    def task(self) -> str:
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
    def names(self) -> list[str]:
        return [str(column.name) for column in self.roles.values()]

    def typed(self, file: TableFile) -> dict[Any, Any]:
        """The cells of its columns in a file."""
        return {
            column.name: file.column(file.find(column.name, f"--{role}"), column)
            for role, column in self.roles.items()
        }

    def values(self, cells: Any) -> Any:
        """The y of those rows of a frame that have one, under the frame's index."""
        name, levels = self.column.name, self.column.levels
        y = pd.Series(self.column.encode(cells[name]), cells.index, name=name).dropna()
        if not levels:
            return y
        if (is_other := y == len(levels)).any():
            raise ValueError(
                f"The target {name!r} holds {label(cells[name][is_other.idxmax()])!r}, but its "
                f"classes are {listed(list(map(repr, levels)))}."
            )
        return pd.Series(self.classes, name=name).take(y.to_numpy(int)).set_axis(y.index)

    def check(self, y: Any) -> None:
        """Refuse the `values` that a fit would, which could not name their line."""

    def read(self, file: TableFile) -> Any:
        """The `values` in a file."""
        y = cells = pd.DataFrame(self.typed(file))
        try:
            y = self.values(cells)
            self.check(y)
        except RowError as error:
            (fault, advice), first = error.fault, y.index[error.first]
            place = f"on line {first}" if file.written else f"in row {first + 1}"
            rows = counted(error.count, "row")
            raise ValueError(f"{file.path}: {fault} in {rows}, first {place}.{advice}") from None
        except ValueError as error:
            raise ValueError(f"{file.path}: {error}") from None
        if y.empty:
            names = quote_columns(self.names)
            raise ValueError(f"{file.path}: every row is without {self.lacking}, in {names}.")
        if skipped := len(cells) - len(y):
            note(f"{file.path}: skipped {counted(skipped, 'row')} without {self.lacking}.")
        return y


def fit_rows(target: Target | None, model: Any, rows: Rows) -> Any:
    """Fit on the classes' places, so that the positive one is last even where it sorts first."""
    X, y, weights = rows
    if target is None or not target.classes or target.is_ordered:
        return model.fit(X, y, sample_weight=weights)
    classes = target.classes
    places = {each: place for place, each in enumerate(classes)}
    y = y.map(places, meta=(y.name, int)) if is_dask(y) else y.map(places)
    model.fit(X, y, sample_weight=weights)
    # A class may have lost all its rows to weights of zero.
    return with_classes(model, tuple(classes[int(place)] for place in model.classes_))


def choose_target(file: TableFile, name: str, positive: str | None, *, regress: str) -> Target:
    """Labels are classes. So are two distinct numbers, unless `regress` names a flag against it."""
    cells = file.infer_classes(name)
    if stored_kind(cells, name) == "text" and cells.nunique() > 2:
        cells = file.infer([name])[name]  # Names the stray word, if most are numbers.
    kind = stored_kind(cells, name)
    if kind not in _KINDS:
        raise ValueError(f"The target {name!r} holds {kind}s. It must hold numbers or classes.")
    if regress:
        if kind not in ("number", "code") or positive is not None:
            cause = f"{name!r} holds labels" if positive is None else "--positive is for classes"
            raise ValueError(f"{regress} is for a regression, but {cause}. Classes need no family.")
        return Target(Column(name, "number"))
    if kind == "number":
        distinct = np.unique(as_numbers(cells, kind, name))
        if np.count_nonzero(~np.isnan(distinct)) > 2:
            if positive is not None:
                raise ValueError(f"--positive is for two classes, but {name!r} holds many numbers.")
            return Target(Column(name, kind))
        kind = "code"
    levels = _sorted_labels(cells, kind, name)
    if positive is not None:
        if len(levels) > 2:
            raise ValueError(
                f"--positive is for two classes, but {name!r} has {len(levels):,}. "
                "If one marks a missing value, give --na."
            )
        chosen = _level(positive, levels, kind)
        if chosen not in levels:
            raise ValueError(f"--positive takes {levels[0]!r} or {levels[1]!r}; got {positive!r}.")
        levels.sort(key=lambda level: level == chosen)  # The positive class goes last.
    return Target(Column(name, kind, tuple(levels)))


def choose_ordered(file: TableFile, name: str, order: Sequence[str]) -> Target:
    """In the `order` given, or else in the one that Parquet declares, or that of the numbers."""
    cells = file.infer_classes(name)
    stored = stored_kind(cells, name)
    if stored not in _KINDS:
        raise ValueError(f"The target {name!r} holds {stored}s, which cannot be ordered classes.")
    kind = "code" if stored == "number" else stored
    seen = _sorted_labels(cells, kind, name)
    flags = " ".join(f"--order {shlex.quote(each)}" for each in seen[:_LABELS_SHOWN])
    rest = " ..." if len(seen) > _LABELS_SHOWN else ""
    advice = f"Put these in order, from the lowest class to the highest: {flags}{rest}."

    levels = tuple(_level(word, seen, kind) for word in order) or ordered_labels(cells, kind)
    if levels is None and kind == "text":
        raise ValueError(
            f"The target {name!r} holds text, whose order --ordinal cannot know. {advice} If a "
            "word marks a missing value, give --na."
        )
    levels = levels or tuple(seen)
    if unlisted := [repr(each) for each in seen if each not in levels]:
        raise ValueError(
            f"The target {name!r} holds {listed(unlisted)}, which --order does not list. {advice}"
        )
    if "" in levels:
        raise ValueError("--order takes the label of a class, and got an empty one.")
    if twice := [each for each in levels if levels.count(each) > 1]:
        raise ValueError(f"--order lists {twice[0]!r} twice.")
    if kind != "text" and (odd := [each for each in levels if not _is_whole(each)]):
        raise ValueError(
            f"Ordered classes are all text or all whole numbers, but {odd[0]!r} would be among "
            f"those of {name!r}."
        )
    return Target(Column(name, kind, levels), is_ordered=True)


def saved_target(record: Record) -> Target:
    """The target that a model was fitted on, to read from another file."""
    record.refuse_combined("has no target to read from a file")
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


def _sorted_labels(cells: Any, kind: Kind, name: str) -> list[str]:
    """The two or more classes that the cells hold. Codes are sorted as numbers."""
    found = {text for text in as_labels(cells, kind)[1] if text is not None}
    levels = sorted(found, key=float if kind == "code" else str)
    if len(levels) < 2:
        held = f"1 distinct value ({levels[0]!r})" if levels else "no values"
        raise ValueError(f"The target {name!r} has {held}. It needs two classes, or numbers.")
    warn_of_class_spellings(levels, name)  # The estimator may see only their places.
    return levels


def _level(word: str, levels: Sequence[str], kind: Kind) -> str:
    """The label that a flag means, which may spell 5 as 5.0."""
    return word if word in levels else label(tidy(word), kind)


def _is_whole(level: str) -> bool:
    return level in ("False", "True") or level.removeprefix("-").isdecimal()


def _as_class(level: str, kind: Kind) -> Any:
    if kind == "boolean":
        return level == "True"
    return int(level) if kind == "code" and float(level).is_integer() else level
