"""The flags that told `fit` how values are written, which the model file remembers.

A word for a missing value always holds, since the model has never met it as a value. But a later
file may come from elsewhere, so the other flags never change a column that can be read without
them. A column that would be refused gets the fewest of them that let it be read. A mark for
decimals or thousands is left out where the file gives reason to doubt it.
"""

import codecs
import dataclasses
import re
import shlex
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

from glasskern.cli.messages import note, working
from glasskern.cli.reading.targets import Target
from glasskern.estimators.base import fitted_record
from glasskern.runtime.values import replace
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import TableFile
from glasskern.tables.files.written.numbers import decimal_marks
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Notation, Schema

Flags = tuple[str, ...]
"""Some of the fields that `Notation` and `FileOptions` share."""

# A word such as 1.234 or $1,234, whose two readings differ by a factor of 1,000.
_TWO_WAYS = r"[^\d.,]*[1-9]\d{0,2}([.,])\d{3}(?:[eE][-+]?\d+)?[^\d.,]*"
_SMALL_WHOLE = r"[^\d.,]*[1-9]\d{0,2}[^\d.,]*"
# The decimal mark that a file's separator hints at.
_USUAL_DECIMAL = {",": ".", ";": ","}
_MARKS = {"decimal", "thousands"}
# The flags that can change a column of each kind, besides --na.
_BEARING = {"number": _MARKS, "code": _MARKS, "date": {"date_format"}}


def remember_flags(
    model: Any, file: TableFile, options: FileOptions, target: Target | None
) -> None:
    """Give a fitted model what its file and the options say of how values are written."""
    record = fitted_record(model)
    columns = [*record.schema.columns, *(target.roles.values() if target else [])]
    numbers = [str(column.name) for column in columns if column.kind == "number"]
    percentages = tuple(filter(file.has_percentages, numbers))
    flags = options.na, options.decimal, options.thousands, options.date_format
    encoding = older_encoding(file, options)
    if any(flags) or percentages or encoding:
        schema = replace(record.schema, notation=Notation(*flags, percentages, encoding))
        model._adopt(replace(record, schema=schema))


def older_encoding(file: TableFile, options: FileOptions) -> str | None:
    name = codecs.lookup(options.encoding or file.guessed_encoding or "utf-8").name
    return None if name.startswith("utf-") else name


def with_remembered_flags(
    file: TableFile, options: FileOptions, schema: Schema, target: Target | None = None
) -> TableFile:
    """The file with the model's columns read, and a line on each use of a remembered flag."""
    notation = schema.notation
    if notation is None or file.written is None:
        return file
    wanted = dict(zip(file.names_for(schema), schema.columns, strict=True))
    for column in target.roles.values() if target else ():
        wanted[file.find(column.name, "scoring the model")] = column
    choices = _choices(options, notation)
    under = cache(lambda own: file if own == options else file.under(own))

    def read(name: str, own: FileOptions) -> Any:
        """None where the column is refused."""
        with suppress(ValueError):
            cells = under(own).column(name, wanted[name])
            if target and target.classes and wanted[name] is target.column:
                target.values(cells.to_frame(target.column.name))  # Refuses an unknown class.
            return cells

    typed = {}
    used: dict[Flags, list[Name]] = defaultdict(list)
    unused: dict[Flags, list[Name]] = defaultdict(list)
    with working(f"Reading the columns of {file.path}"):
        for name, column in wanted.items():
            bearing = [flags for flags in choices if set(flags) <= _BEARING.get(column.kind, set())]
            for flags in bearing:
                own = choices[flags]
                if set(flags) & _MARKS and _is_in_doubt(file, name, own):
                    continue
                if (cells := read(name, own)) is not None:
                    break
            else:
                continue  # It is refused later, in the terms of the flags that were given.
            typed[name] = cells
            for fuller in bearing[bearing.index(flags) + 1 :]:
                other = read(name, choices[fuller])
                if other is not None and _differ(other, cells):
                    unused[tuple(field for field in fuller if field not in flags)].append(name)
                    break
            if own.na != options.na:
                other = read(name, dataclasses.replace(own, na=options.na))
                flags = ("na", *flags) if other is None or _differ(other, cells) else flags
            if flags:
                used[flags].append(name)
    for flags, names in used.items():
        spelled = _spelled(flags, notation)
        note(f"{file.path}: as in the fit, read {quote_columns(names)} with {spelled}")
    for flags, names in unused.items():
        note(
            f"Warning: {file.path}: fit was given {_spelled(flags, notation)}, which would change "
            f"{quote_columns(names)}. If this file is written the same way, give that again."
        )
    return dataclasses.replace(under(choices[()]), already_read=typed)


def all_flags(options: FileOptions, schema: Schema) -> FileOptions:
    """Those that were given, with as many remembered ones as go with them."""
    return list(_choices(options, schema.notation).values())[-1] if schema.notation else options


def _choices(options: FileOptions, notation: Notation) -> dict[Flags, FileOptions]:
    """Each way to add remembered flags, the fewest first. Those that were given take precedence."""
    na = (*options.na, *(word for word in notation.na if word not in options.na))
    fields = ("decimal", "thousands", "date_format")
    free = [field for field in fields if getattr(notation, field) and not getattr(options, field)]
    choices = {}
    for count in range(len(free) + 1):
        for flags in combinations(free, count):
            added = {field: getattr(notation, field) for field in flags}
            with suppress(ValueError):  # A remembered mark may be given for the other purpose.
                choices[flags] = dataclasses.replace(options, na=na, **added)
    return choices


def _is_in_doubt(file: TableFile, name: str, options: FileOptions) -> bool:
    """Whether a remembered mark would settle the likes of 1.234 on too little evidence."""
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
