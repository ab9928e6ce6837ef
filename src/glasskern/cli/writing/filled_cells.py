"""New values in a column of text, written like the cells around them.

A 0.5 among cells such as 1.234,5 or 8% would make the column unreadable, or read wrongly. So each
way of writing is tried in turn, and kept only if the whole column then reads back as it should.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from pandas.api.types import is_datetime64_dtype

from glasskern.tables.cells import as_numbers, label
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.columns import WrittenColumns
from glasskern.tables.files.written.dates import date_readings
from glasskern.tables.schema import Column

# Dates pass through seconds as floats, and percentages through a division.
_ROUNDING = 1e-14
_CLOCKS = ("", " %H:%M:%S", " %H:%M:%S.%f")
_BOOLEANS = (("false", "true"), ("FALSE", "TRUE"), ("0", "1"))


def among_written(
    cells: Any, values: Any, is_new: Any, column: Column, flags: Sequence[FileOptions]
) -> Any | None:
    """`cells`, with `values` where `is_new`. None if it reads back under none of the `flags`."""
    old, new = cells[~is_new].str.strip(), values[is_new]
    if column.has_levels:
        return cells.mask(is_new, _labels(new, old, column))
    wanted = as_numbers(values, column.kind, column.name)
    for options in flags:
        for words in _spellings(new, old, column, options):
            merged = cells.mask(is_new, words)
            reader = WrittenColumns(merged.to_frame("cells"), ",", options)
            try:
                read = as_numbers(reader.conform("cells", column), column.kind, column.name)
            except ValueError:
                continue
            if np.allclose(read, wanted, rtol=_ROUNDING, atol=0, equal_nan=True):
                return merged
    return None


def _labels(new: Any, old: Any, column: Column) -> Any:
    words = new.astype(object).map(lambda value: label(value, column.kind))
    if column.kind == "boolean":
        for false, true in _BOOLEANS:
            if old.isin([false, true]).any():
                return words.map({"False": false, "True": true})
    return words


def _spellings(new: Any, old: Any, column: Column, options: FileOptions) -> Iterator[Any]:
    if column.kind == "number":
        power, sign = (2, "%") if old.str.endswith("%").any() else (0, "")
        words = new.astype(object).map(lambda value: _digits(value, power) + sign)
        yield words
        yield words.str.replace(".", ",")
        return
    if is_datetime64_dtype(new) and len(old):
        for form, dates in date_readings(old, options.date_format).items():
            if dates.notna().all():
                yield from (new.dt.strftime(form + clock) for clock in _CLOCKS)
    yield new.astype("string")


def _digits(value: Any, power: int) -> str:
    """Of the value times a power of ten. In floats, 0.07 × 100 is 7.000000000000001."""
    return f"{Decimal(str(value)).scaleb(power).normalize():f}"
