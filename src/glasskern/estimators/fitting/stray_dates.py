"""Leaving out a few rows that are dated far from all the others, as a mistyped year is.

They would be all that an end of the trend rests on, and a forecast would start only after them.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glasskern.estimators.arguments.calendar import distinct_minutes
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import MINUTE
from glasskern.tables.schema import Column

# Stray rows are at most this share. A short series may have three, if those are a tenth at most.
_SHARE, _FEW_ROWS, _FEW_SHARE = 0.01, 3, 0.1
# They lie beyond a break of so many usual steps, which is this share of the others' span too.
_BREAK_STEPS, _BREAK_SHARE = 20, 0.25
# Mistyped dates are scattered. So many usual steps among them are a series that has resumed.
_RESUMED_STEPS = 5


def without_stray_dates(given: GivenRows, training: TrainingSet, time: Any) -> GivenRows | None:
    """None if no date is stray. `training` holds the same rows, encoded."""
    if time is None or np.ndim(time):  # A faulty `time` is refused with the calendar.
        return None
    j = training.schema.position(time, "time")
    column = training.schema.columns[j]
    if column.kind != "date" or column.special:
        return None
    found = training.batches.total(partial(distinct_minutes, j))
    minutes, counts = found.values, found.weights
    if len(minutes) < 3:
        return None
    early, late = _n_stray(-minutes[::-1], counts[::-1]), _n_stray(minutes, counts)
    if not (early or late):
        return None
    usual = slice(early, len(minutes) - late)
    ends = minutes[usual][[0, -1]]
    first, last, example = (
        from_seconds(MINUTE * each, "date").date() for each in (*ends, minutes[-1 if late else 0])
    )
    warn(
        f"Column {column.name!r} has {counted(int(counts.sum() - counts[usual].sum()), 'row')} "
        f"dated far from all the others, such as {example}. Those run from {first} to {last}. "
        "Such rows are left out of the fit. Mend any date that is mistyped."
    )
    is_usual, kept = partial(_is_usual, column, j, ends), given.kept
    if kept is not None:
        kept = kept.copy()
        kept[given.kept] = is_usual(given.batches.whole)
    training.batches.release()
    batches = given.batches.map(lambda batch: batch.rows(is_usual(batch)))
    sizes = batches.in_order().total(lambda batch: [len(batch)])
    return replace(given, batches=batches.where(sizes), n_rows=sum(sizes), kept=kept)


def _n_stray(dates: Floats, counts: Floats) -> int:
    """How many of the last distinct dates are stray."""
    total, steps = counts.sum(), np.diff(dates)
    few = max(_SHARE * total, min(_FEW_ROWS, _FEW_SHARE * total), 1)
    earlier, step = np.cumsum(counts), np.median(steps)
    start = dates[np.searchsorted(earlier, few, "right")]  # Past any strays at the other end.
    is_break = steps > np.maximum(_BREAK_SHARE * (dates[:-1] - start), _BREAK_STEPS * step)
    for k in np.flatnonzero(is_break & (total - earlier[:-1] <= few)):
        if np.count_nonzero(steps[k:] < 2 * step) < _RESUMED_STEPS:
            return len(steps) - int(k)
    return 0


def _is_usual(column: Column, j: int, ends: Floats, batch: Batch) -> np.ndarray:
    """A row without a date stays."""
    minutes = np.floor(column.encode(batch.X.iloc[:, j]) / MINUTE)
    return ~((minutes < ends[0]) | (minutes > ends[1]))
