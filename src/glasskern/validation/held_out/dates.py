"""Holding out the latest rows, so that a score speaks of a forecast."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glasskern.cli.inputs.dataset import Dataset
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.cluster.batches import ClusterBatches
from glasskern.runtime.values import Floats
from glasskern.tables.cells import as_numbers, label
from glasskern.tables.frames import is_dask
from glasskern.tables.moments import as_moments
from glasskern.tables.schema import Column

# Each pass narrows the search by this factor, and sends back only as many counts.
_BINS = 4096


@dataclass(frozen=True)
class HeldDates:
    """The rows from the moment `start` on, in seconds. A row without a date is never held out.

    If all rows have one date, `start` is infinite.
    """

    column: Column
    start: float

    @classmethod
    def of(cls, record: Record, rows: Dataset, one_in: int) -> "HeldDates | None":
        """If the model has a time: at most that share of the rows, but at least the last date."""
        if not isinstance(record, PredictionRecord) or record.time is None:
            return None
        column = record.schema.columns[record.time]
        return cls(column, _start(column, rows, one_in))

    @property
    def shown(self) -> str:
        moment = as_moments(np.array([self.start]), self.column.clock or self.column.zone)[0]
        return label(moment)

    def part(self, rows: Dataset, *, held: bool) -> Dataset:
        return rows.chosen(self.column.name, partial(self._is_chosen, held))

    def _is_chosen(self, held: bool, dates: Any) -> Any:
        return (self.column.encode(dates) >= self.start) == held


@dataclass(frozen=True)
class _Bins:
    """Of the moments in each bin: their count, the first and the last."""

    counts: Floats
    firsts: Floats
    lasts: Floats

    @classmethod
    def of(cls, edges: Floats, moments: Floats) -> "_Bins":
        places, size = np.searchsorted(edges, moments), len(edges) + 1
        firsts, lasts = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(firsts, places, moments)
        np.maximum.at(lasts, places, moments)
        return cls(np.bincount(places, minlength=size).astype(float), firsts, lasts)

    def __add__(self, other: "_Bins") -> "_Bins":
        firsts, lasts = np.minimum(self.firsts, other.firsts), np.maximum(self.lasts, other.lasts)
        return _Bins(self.counts + other.counts, firsts, lasts)


def _start(column: Column, rows: Dataset, one_in: int) -> float:
    """The moment that follows the last kept row's. It is exact, however the rows are split."""
    cells = [rows.X[column.name], *([] if rows.weights is None else [rows.weights])]

    def binned(edges: Any) -> _Bins:
        survey = partial(_binned, column, np.array(edges, float))
        return ClusterBatches.zipped(*cells).total(survey) if is_dask(rows.X) else survey(cells)

    bins = binned([])
    n_rows, first, last = bins.counts[0], bins.firsts[0], bins.lasts[0]
    low, high = first, last
    while low < high:
        bins = binned(np.r_[np.nextafter(low, -np.inf), np.linspace(low, high, _BINS)])
        k = np.searchsorted(np.cumsum(bins.counts), n_rows - n_rows // one_in)
        low, high = bins.firsts[k], bins.lasts[k]
    if low < last:
        return float(binned([low]).firsts[1])
    return float(last if first < last else np.inf)


def _binned(column: Column, edges: Floats, cells: Any) -> _Bins:
    moments = column.encode(cells[0])
    is_counted = ~np.isnan(moments)
    for weights in cells[1:]:
        is_counted &= as_numbers(weights, "number", weights.name) > 0
    return _Bins.of(edges, moments[is_counted])
