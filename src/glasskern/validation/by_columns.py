"""The columns by which a validation's rows are grouped, which the model need not read."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.record import Record
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime import values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.cells import LEVEL_KINDS, as_labels, ordered_labels, stored_kind
from glasskern.tables.frames import Name, as_list
from glasskern.tables.schema import Column, Schema, position_of


def by_columns(record: Record, given: GivenRows, by: Any) -> list[Column]:
    """Those that `by` names, which the model need not read.

    Its own are read as it reads them, but with every label that these rows hold.
    """
    names = given.names
    own = dict(zip(record.schema.names, record.schema.columns, strict=True))
    if by is None:
        asked = list(own)
    elif isinstance(by, pd.Series) and len(by) > len(names):
        raise ValueError("by takes the names of columns, and not their values. Add those to X.")
    else:
        is_by_position = len(names) == len(own) and set(names) != set(own)
        known = list(own) if is_by_position else names
        asked = list(dict.fromkeys(known[position_of(n, names, "by")] for n in as_list(by)))
        if not asked:
            raise ValueError("by names no column. Leave it out for those that the model reads.")
    found = given.batches.total(partial(_survey, record.schema, asked))
    columns = []
    for name in asked:
        kinds = list(dict.fromkeys(found["kinds", name])) or ["number"]
        if len(kinds) > 1:
            raise ValueError(
                f"Column {name!r} holds {kinds[0]}s and {kinds[1]}s. Give it one type."
            )
        column = own.get(name) or Column(name, kinds[0])
        if column.has_levels:
            labels = sorted(found["labels", name], key=float if column.kind == "code" else str)
            order = column.levels if column.ordered else found["order", name]
            levels = tuple(dict.fromkeys([*order, *labels]))
            column = Column(name, column.kind, levels, is_group=True)
        columns.append(column)
    return columns


def encoded_columns(record: Record, columns: list[Column], frame: Any) -> list[Floats]:
    """Dates with a time zone are grouped and labelled by their own clock."""
    found = []
    named = _named(record.schema, frame, [column.name for column in columns])
    for column in columns:
        cells = named[column.name]
        if column.kind == "date" and isinstance(cells.dtype, pd.DatetimeTZDtype):
            cells = cells.dt.tz_localize(None)
        found.append(values.replace(column, zone=None).encode(cells))
        if np.isinf(found[-1]).any():
            raise ValueError(f"Column {column.name!r} has an infinite value. Make it missing.")
    return found


def _named(own: Schema, frame: Any, asked: list[Name]) -> Any:
    """A frame that has the asked names. The model's columns may match those of X by position."""
    if all(name in frame.columns for name in asked):
        return frame
    by_position = own.select(frame)
    return by_position.set_axis(pd.Index(own.names, dtype=object), axis=1)


def _survey(own: Schema, asked: list[Name], batch: Batch) -> Sums:
    found, named = Sums(), _named(own, batch.X, asked)
    kinds = {column.name: column.kind for column in own.columns}
    for name in asked:
        cells = named[name]
        kind = kinds[name] if name in kinds else stored_kind(cells, name)
        has_levels = kind in LEVEL_KINDS
        found["kinds", name] = [kind] if cells.notna().any() else []
        labels = as_labels(cells, kind)[1] if has_levels else []
        found["labels", name] = Counter(filter(None, labels))
        found["order", name] = list(ordered_labels(cells, kind) or ()) if has_levels else []
    return found
