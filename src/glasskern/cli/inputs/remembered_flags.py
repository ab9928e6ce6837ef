"""The flags that told `fit` how values are written, which the model file remembers.

A word for a gap always holds, since the model has never met it as a value. But a later file may
come from elsewhere, so the other flags never change a column that can be read without them. A
column that would be refused gets the fewest of them that let it be read. A mark for decimals or
thousands is left out where the file gives reason to doubt it.
"""

import dataclasses
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from glasskern.cli.inputs.files import older_encoding
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import note, working
from glasskern.estimators.base import fitted_record
from glasskern.runtime.values import replace
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.numbers import decimal_marks
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Column, Notation, Schema

Flags = tuple[str, ...]
"""Some of the fields that `Notation` and `FileOptions` share."""

# A word such as 1.234 or $1,234, whose two readings differ by a factor of 1,000.
_TWO_WAYS = r"[^\d.,]*[1-9]\d{0,2}([.,])\d{3}(?:[eE][-+]?\d+)?[^\d.,]*"
_SMALL_WHOLE = r"[^\d.,]*[1-9]\d{0,2}[^\d.,]*"
# The decimal mark that a file's separator hints at.
_USUAL_DECIMAL = {",": ".", ";": ","}


def remembering(model: Any, file: TableFile, options: FileOptions, target: Target | None) -> Any:
    """The fitted model, with what its file and the options say of how values are written."""
    record = fitted_record(model)
    columns = [*record.schema.columns, *(target.columns if target else [])]
    numbers = [str(column.name) for column in columns if column.kind == "number"]
    percentages = tuple(filter(file.has_percentages, numbers))
    flags = options.na, options.decimal, options.thousands, options.date_format
    encoding = older_encoding(file, options)
    if not (any(flags) or percentages or encoding):
        return model
    schema = replace(record.schema, notation=Notation(*flags, percentages, encoding))
    return model._adopt(replace(record, schema=schema))


def with_remembered_flags(
    file: TableFile, options: FileOptions, schema: Schema, target: Target | None = None
) -> TableFile:
    """The file with the model's columns read, and a line on each use of a remembered flag."""
    notation = schema.notation
    if notation is None or file.written is None:
        return file
    wanted = dict(zip(file.names_for(schema), schema.columns, strict=True))
    targets = target.columns if target else []
    wanted |= {file.find(column.name, "scoring the model"): column for column in targets}
    typed = {}
    used: dict[Flags, list[Name]] = defaultdict(list)
    unused: dict[Flags, list[Name]] = defaultdict(list)
    readings = _Readings(file, dict(_choices(options, notation)))
    with working(f"Reading the columns of {file.path}"):
        for name, column in wanted.items():
            read = partial(readings.of, name, column, target if column in targets else None)
            choices = [flags for flags in readings.choices if _bear_on(flags, column)]
            trusted = (flags for flags in choices if not readings.is_in_doubt(name, flags))
            if (plainest := next(read(trusted), None)) is None:
                continue  # It is refused later, in the terms of the flags that were given.
            flags, typed[name] = plainest
            if ("na", *flags) in choices:
                with_gaps = next(read([("na", *flags)]), None)
                if with_gaps and _differ(with_gaps[1], typed[name]):
                    flags, typed[name] = with_gaps
            if flags:
                used[flags].append(name)
            fuller = choices[choices.index(flags) + 1 :]
            fullest = next(read(reversed(fuller)), None)
            if fullest and _differ(fullest[1], typed[name]):
                cause = next(own for own, cells in read(fuller) if _differ(cells, typed[name]))
                unused[tuple(field for field in cause if field not in flags)].append(name)
    for flags, names in used.items():
        spelled = _spelled(flags, notation)
        note(f"{file.path}: as in the fit, read {quote_columns(names)} with {spelled}")
    for flags, names in unused.items():
        note(
            f"Warning: {file.path}: fit was given {_spelled(flags, notation)}, which would change "
            f"{quote_columns(names)}. If this file is written the same way, give that again."
        )
    return dataclasses.replace(file, already_read=typed)


def all_flags(options: FileOptions, schema: Schema) -> FileOptions:
    """Those that were given, with as many remembered ones as go with them."""
    return list(_choices(options, schema.notation))[-1][1] if schema.notation else options


def _choices(options: FileOptions, notation: Notation) -> Iterator[tuple[Flags, FileOptions]]:
    """Each way to add remembered flags, the fewest first. Those that were given take precedence."""
    added: dict[str, Any] = {}
    if set(notation.na) - set(options.na):
        added["na"] = (*options.na, *notation.na)
    for field in ("decimal", "thousands", "date_format"):
        if getattr(notation, field) and not getattr(options, field):
            added[field] = getattr(notation, field)
    for count in range(len(added) + 1):
        for flags in combinations(added, count):
            try:
                yield flags, dataclasses.replace(options, **{each: added[each] for each in flags})
            except ValueError:  # A remembered mark is one that was given for the other purpose.
                continue


class _Readings:
    """A file under each choice of flags, opened when it is first needed."""

    def __init__(self, file: TableFile, choices: dict[Flags, FileOptions]) -> None:
        self.choices = choices
        self._files: dict[Flags, TableFile] = {(): file}

    def is_in_doubt(self, name: str, flags: Flags) -> bool:
        """Whether a remembered mark would settle the likes of 1.234 on too little evidence."""
        if not {"decimal", "thousands"} & set(flags):
            return False
        file, options = self._files[()], self.choices[flags]
        words = file.cells[name].dropna().unique().tolist()
        marks = {found[1] for word in words if (found := re.fullmatch(_TWO_WAYS, word))}
        decimals = decimal_marks(options.decimal, options.thousands)
        if not marks or len(decimals) > 1:  # Then the flags settle nothing about such a word.
            return False
        (decimal,) = decimals
        if _USUAL_DECIMAL.get(file.sep or "", decimal) != decimal:
            return True
        if marks - {decimal, options.thousands}:  # Fit was never told that it marks thousands.
            return True
        return decimal in marks and any(re.fullmatch(_SMALL_WHOLE, word) for word in words)

    def of(
        self, name: str, column: Column, target: Target | None, choices: Iterable[Flags]
    ) -> Iterator[tuple[Flags, Any]]:
        """The column under each of those choices that leaves nothing in it to refuse."""
        for flags in choices:
            if flags not in self._files:
                self._files[flags] = self._files[()].under(self.choices[flags])
            try:
                cells = self._files[flags].column(name, column)
            except ValueError:
                continue
            if column.kind == "number" and np.isinf(column.encode(cells)).any():
                continue
            if target and not target.takes(column, cells):
                continue
            yield flags, cells


def _bear_on(flags: Flags, column: Column) -> bool:
    marks = ("decimal", "thousands")
    own = {"number": marks, "code": marks, "date": ("date_format",)}.get(column.kind, ())
    return set(flags) <= {"na", *own}


def _differ(one: Any, other: Any) -> bool:
    is_filled = one.notna()
    if (is_filled != other.notna()).any():
        return True
    return bool((one[is_filled] != other[is_filled]).any())


def _spelled(flags: Flags, notation: Notation) -> str:
    words = []
    for field in flags:
        for value in notation.na if field == "na" else [getattr(notation, field)]:
            words += [f"--{field.replace('_', '-')}", value]
    return shlex.join(words)
