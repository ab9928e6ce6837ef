"""Leaving out a few rows that are dated far from all the others, as a mistyped year is.

They would be all that an end of the trend rests on, and a forecast would start only after them.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glasskern.estimators.arguments.calendar import distinct_minutes
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Flags, Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import MINUTE
from glasskern.tables.frames import as_list
from glasskern.tables.schema import Schema

# Stray rows are at most this share. A short series may have three, if those are a tenth at most.
_SHARE, _FEW_ROWS, _FEW_SHARE = 0.01, 3, 0.1
# They lie beyond a break of so many usual steps, which is this share of the others' span too.
_BREAK_STEPS, _BREAK_SHARE = 20, 0.25
# Mistyped dates are scattered. So many usual steps among them are a series that has resumed.
_RESUMED_STEPS = 5


def without_stray_dates(
    given: GivenRows, training: TrainingSet, time: Any, series: Any
) -> GivenRows | None:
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
    ends = minutes[[early, -1 - late]]
    named = (training.schema.position(name, "series") for name in as_list(series))
    span = _Span(training.schema, j, tuple(named), ends)
    known = np.unique(np.concatenate(given.batches.total(span.series_within)))
    strays = np.concatenate(given.batches.total(partial(span.strays, known)))
    if not len(strays):
        return None
    farthest = strays.max() if strays.max() > ends[1] else strays.min()
    first, last, example = (from_seconds(MINUTE * t, "date").date() for t in (*ends, farthest))
    warn(
        f"Column {column.name!r} has {counted(len(strays), 'row')} "
        f"dated far from all the others, such as {example}. Those run from {first} to {last}. "
        "Such rows are left out of the fit. Mend any date that is mistyped."
    )
    is_usual, kept = partial(span.is_usual, known), given.kept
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


@dataclass(frozen=True)
class _Span:
    """The `ends` of the usual dates, in minutes, and the places of the time and the series."""

    schema: Schema
    time: int
    series: tuple[int, ...]
    ends: Floats

    def series_within(self, batch: Batch) -> list[np.ndarray]:
        minutes = self._minutes(batch)
        return [np.unique(self._keys(batch)[(self.ends[0] <= minutes) & (minutes <= self.ends[1])])]

    def is_usual(self, known: np.ndarray, batch: Batch) -> Flags:
        """A row without a date stays, and so does a series that is not `known` within the ends."""
        minutes = self._minutes(batch)
        is_beyond = (minutes < self.ends[0]) | (minutes > self.ends[1])
        return np.asarray(~(is_beyond & np.isin(self._keys(batch), known)))

    def strays(self, known: np.ndarray, batch: Batch) -> list[Floats]:
        return [self._minutes(batch)[~self.is_usual(known, batch)]]

    def _minutes(self, batch: Batch) -> Floats:
        return np.floor(self._encoded(batch, self.time) / MINUTE)

    def _keys(self, batch: Batch) -> np.ndarray:
        """Equal within a series, in every batch."""
        codes = [np.zeros(len(batch)), *(self._encoded(batch, j) for j in self.series)]
        frame = pd.DataFrame(np.column_stack(codes)).fillna(-1)
        return np.asarray(pd.util.hash_pandas_object(frame, index=False))

    def _encoded(self, batch: Batch, j: int) -> Floats:
        return self.schema.columns[j].encode(batch.X.iloc[:, j])
