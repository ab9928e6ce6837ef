"""Actual and expected totals in groups of rows, in passes that work on Dask too."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.summaries import interval_starts
from glasskern.reporting import wording
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.schema import Column
from glasskern.validation.groups import stretch_labels

_STRETCHES = 10


def group_totals(
    batches: Batches[Batch], columns: Sequence[Column], names: Sequence[str]
) -> list[Any]:
    """A frame for each column of X: by level, or in stretches of about equal weight.

    A batch's y is rows × `names`, weighted already. A frame has those totals over the weight.
    """
    numbers = {j: column.special for j, column in enumerate(columns) if not column.has_levels}
    edges = {
        j: each.values[interval_starts(each.weights, _STRETCHES)[1:] - 1]
        for j, each in column_values(batches, numbers).items()
    }
    found = batches.total(partial(_totals, columns, edges))
    return [found[j].frame(column, names) for j, column in enumerate(columns)]


@dataclass(frozen=True)
class _Totals:
    """By group: levels or stretches, special codes, the gap. `sums` is rows, weight, then y."""

    sums: Floats
    lows: Floats
    highs: Floats

    def __add__(self, other: "_Totals") -> "_Totals":
        lows, highs = np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs)
        return _Totals(self.sums + other.sums, lows, highs)

    def frame(self, column: Column, names: Sequence[str]) -> Any:
        rows, weights, *totals = self.sums
        labels = np.full(len(rows), "missing", object)
        if column.has_levels:
            labels[:-1] = column.levels
        else:
            count = len(rows) - len(column.special) - 1
            labels[count:-1] = [f"code {wording.cell(code)}" for code in column.special]
            if len(at := np.flatnonzero(rows[:count])):
                labels[at] = stretch_labels(self.lows[at], self.highs[at], column.kind)
        frame = pd.DataFrame({"group": labels, "rows": rows.astype(int), "weight": weights})
        for name, total in zip(names, totals, strict=True):
            frame[name] = total / frame["weight"]
        return frame[rows > 0].reset_index(drop=True)


def _totals(columns: Sequence[Column], edges: dict[int, Floats], batch: Batch) -> Sums:
    found = Sums()
    for j, column in enumerate(columns):
        x = batch.X[:, j]
        if column.has_levels:
            size, places = len(column.levels) + 1, np.nan_to_num(x).astype(np.intp)
        else:
            size, places = len(edges[j]) + len(column.special) + 2, np.searchsorted(edges[j], x)
            for place, code in enumerate(column.special, len(edges[j]) + 1):
                places[x == code] = place
        places[np.isnan(x)] = size - 1
        sums = [np.bincount(places, each, size) for each in (None, batch.weights, *batch.y.T)]
        lows, highs = np.full((2, size), np.nan)
        np.fmin.at(lows, places, x)
        np.fmax.at(highs, places, x)
        found[j] = _Totals(np.array(sums, float), lows, highs)
    return found
