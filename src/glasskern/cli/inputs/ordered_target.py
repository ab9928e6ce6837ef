"""A target whose classes have an order: listed by flags, declared in Parquet, or of numbers."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from glasskern.cli.inputs.target import Target, sorted_labels
from glasskern.model.operations import label_array
from glasskern.runtime.words import listed
from glasskern.tables.cells import label, ordered_labels, stored_kind
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.columns import tidy
from glasskern.tables.schema import Column
from glasskern.tables.targets import warn_of_class_spellings

_LABELS_SHOWN = 10


@dataclass(frozen=True)
class OrderedTarget(Target):
    """The levels run from the lowest class to the highest, and some may have no rows.

    The estimator is told the order, so it is fitted on the labels, and not on their places.
    """

    @property
    def arguments(self) -> dict[str, Any]:
        return {"ordinal": list(self.classes)}

    def fit(self, model: Any, X: Any, y: Any, weights: Any) -> Any:
        return model.fit(X, y, sample_weight=weights)

    def with_labels(self, model: Any) -> Any:
        return model

    def in_partition(self, frame: Any) -> Any:
        frame, name = super().in_partition(frame), str(self.column.name)
        return frame.assign(**{name: label_array(self.classes)[frame[name].to_numpy(int)]})


def choose_ordered(file: TableFile, given: str, order: Sequence[str]) -> OrderedTarget:
    name = file.find(given, "--target")
    cells = file.infer_classes(name)
    stored = stored_kind(cells, name)
    if stored not in ("number", "code", "text", "boolean"):
        raise ValueError(f"The target {name!r} holds {stored}s, which cannot be ordered classes.")
    kind = "code" if stored == "number" else stored
    seen = sorted_labels(cells, kind)
    if len(seen) < 2:
        raise ValueError(f"The target {name!r} needs at least two classes, and has {len(seen)}.")
    warn_of_class_spellings(seen, name)
    levels = ordered_labels(cells, kind)
    if order:
        levels = tuple(word if word in seen else label(tidy(word), kind) for word in order)
        _check_listing(levels, seen, name)
    elif levels is None and kind == "text":
        raise ValueError(
            f"The target {name!r} holds text, whose order --ordinal cannot know. "
            f"{_how_to_list(seen)} If a word marks a gap, give --na."
        )
    target = OrderedTarget(Column(name, kind, levels or tuple(seen)))
    if kind != "text" and (odd := [c for c in target.column.levels if not _is_whole(c)]):
        raise ValueError(
            f"Ordered classes are all text or all whole numbers, but {odd[0]!r} would be among "
            f"those of {name!r}."
        )
    return target


def _check_listing(levels: Sequence[str], seen: Sequence[str], name: str) -> None:
    if unlisted := [each for each in seen if each not in levels]:
        raise ValueError(
            f"The target {name!r} holds {listed([repr(each) for each in unlisted])}, which "
            f"--order does not list. {_how_to_list(seen)}"
        )
    if "" in levels:
        raise ValueError("--order takes the label of a class, and got an empty one.")
    if twice := [each for each in levels if levels.count(each) > 1]:
        raise ValueError(f"--order lists {twice[0]!r} twice.")


def _how_to_list(seen: Sequence[str]) -> str:
    flags = " ".join(f"--order {shlex.quote(each)}" for each in seen[:_LABELS_SHOWN])
    rest = " ..." if len(seen) > _LABELS_SHOWN else ""
    return f"Put these in order, from the lowest class to the highest: {flags}{rest}."


def _is_whole(level: str) -> bool:
    return level in ("False", "True") or level.removeprefix("-").isdecimal()
