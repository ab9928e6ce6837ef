"""The rows of a file for a forecast: the past, which has a target, and the future."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glasskern.cli.messages import note
from glasskern.cli.reading.files import conformed, has_column, open_files
from glasskern.cli.reading.remembered_flags import with_remembered_flags
from glasskern.cli.reading.targets import saved_target
from glasskern.model.record import PredictionRecord
from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions
from glasskern.tables.frames import quote_columns
from glasskern.tables.schema import Schema
from glasskern.validation.folds import Rows


def past_and_future(
    data: Path, options: FileOptions, record: PredictionRecord
) -> tuple[Rows | None, Any]:
    """Each has those of the model's columns that the file has, and is None if it has no rows."""
    assert record.timeline
    assert record.time is not None
    (file,) = open_files([data], options, record)
    columns = tuple(each for each in record.schema.columns if has_column(file, str(each.name)))
    if not columns:
        raise ValueError(f"{data} has none of the model's {quote_columns(record.schema.names)}.")
    schema = Schema(columns, record.schema.notation)
    target = saved_target(record) if record.target and has_column(file, record.target) else None
    file = with_remembered_flags(file, options, schema, target)
    X = conformed(file, record, target, schema)
    if target is None:
        return None, X
    y = target.values(pd.DataFrame(target.typed(file)))
    is_future, time = ~X.index.isin(y.index), record.schema.columns[record.time]
    if time.name in X:
        is_later = time.encode(X[time.name]) > record.timeline.last_dates.max()
        if count := int(np.sum(is_later & ~is_future)):
            note(
                f"Warning: {data} has {counted(count, 'row')} with a target after the last date "
                "in training. The forecast starts there, and does not learn from them. To start "
                "after them, fit again."
            )
        is_future |= is_later
    past = Rows(X.loc[y.index], y) if len(y) else None
    return past, X[is_future] if is_future.any() else None
