"""Rows in a few named groups, by the values of one or more columns, and their totals there.

A grouping is chosen first, and totals then add up over batches. So the rows may be on Dask.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from glasskern.describing import wording
from glasskern.describing.timing import MONTHS, PLAIN, WEEKDAYS, Timing
from glasskern.model.features import MONTH_STARTS
from glasskern.model.summaries import interval_starts
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column

TENTHS = 10


@dataclass(frozen=True)
class Grouping:
    """A column's ordinary groups; then one for each special code, and one for missing values.

    For a category, `cuts` holds each level's group. For numbers, it holds the upper end of each
    interval but the last. Without `names`, an interval is named by the values that fall in it.
    """

    column: Column
    cuts: Any
    names: Sequence[str] = ()
    timing: Timing = PLAIN

    @classmethod
    def of(
        cls, column: Column, x: Floats, weights: Floats, most: int, timing: Timing = PLAIN
    ) -> "Grouping":
        """At most so many intervals of about equal weight, or the commonest levels and the rest."""
        if column.has_levels:
            count = len(column.levels)
            sizes = np.bincount(np.nan_to_num(x, nan=count).astype(np.intp), weights)
            kept = np.sort(np.argsort(-sizes[:count], kind="stable")[:most])
            groups = np.full(count + 1, len(kept))
            groups[kept] = np.arange(len(kept))
            names = wording.told_apart([column.levels[k] for k in kept], 40)
            return cls(column, groups, [*names, "(other)"])
        if timing.cycle:
            starts, names = _parts_of_cycle(timing, most)
            return cls(column, np.nextafter(starts[1:], -np.inf), names)
        plain = _is_ordinary(column, x)
        values, inverse = np.unique(_on_clock(timing, x[plain]), return_inverse=True)
        firsts = interval_starts(np.bincount(inverse, weights[plain]).astype(float), most)
        return cls(column, values[firsts[1:] - 1], timing=timing)

    @classmethod
    def for_frame(cls, column: Column, x: Floats, weights: Floats) -> "Grouping":
        if column.has_levels:
            return cls.of_every_level(column)
        return cls.of(column, x, weights, TENTHS)

    @classmethod
    def of_every_level(cls, column: Column) -> "Grouping":
        return cls(column, np.arange(len(column.levels) + 1), [*column.levels, "(other)"])

    @property
    def n_ordinary(self) -> int:
        return len(self.names) or len(self.cuts) + 1

    @property
    def size(self) -> int:
        return self.n_ordinary + len(self.column.special) + 1

    def places(self, x: Floats) -> tuple[Ints, Floats]:
        """Each row's group; and the least and the largest value in each interval, as two rows."""
        ends = np.full((2, 0 if self.names else self.n_ordinary), np.nan)
        places, plain = np.full(len(x), self.size - 1), _is_ordinary(self.column, x)
        if self.column.has_levels:
            places[plain] = self.cuts[x[plain].astype(np.intp)]
            return places, ends
        values = _on_clock(self.timing, x[plain])
        places[plain] = intervals = np.searchsorted(self.cuts, values)
        for place, code in enumerate(self.column.special, self.n_ordinary):
            places[x == code] = place
        if not self.names:
            np.fmin.at(ends[0], intervals, values)
            np.fmax.at(ends[1], intervals, values)
        return places, ends

    def labels(self, ends: Floats) -> list[str]:
        names = list(self.names) or [""] * self.n_ordinary
        if len(seen := np.flatnonzero(~np.isnan(ends[0]))):
            texts = wording.value_labels(ends[:, seen].ravel(), self.column.kind)
            for k, low, high in zip(seen, texts, texts[len(seen) :], strict=False):
                names[k] = low if low == high else f"{low} to {high}"
        return [*names, *(f"code {wording.cell(code)}" for code in self.column.special), "missing"]


@dataclass(frozen=True)
class Totals:
    """By the groups of one column, or of several crossed. `ends` has an entry for each column."""

    sums: Sums
    ends: list[Floats]

    @classmethod
    def of(
        cls, groupings: Sequence[Grouping], X: Sequence[Floats], weighted: Mapping[str, Floats]
    ) -> "Totals":
        """`weighted` has each row's "weight", and any other values times that weight."""
        each, ends = zip(*map(Grouping.places, groupings, X), strict=True)
        shape = [grouping.size for grouping in groupings]
        places, values = np.ravel_multi_index(each, shape), {"rows": None, **weighted}
        sums = {name: np.bincount(places, own, math.prod(shape)) for name, own in values.items()}
        return cls(Sums(sums), list(ends))

    def __add__(self, other: "Totals") -> "Totals":
        both = zip(self.ends, other.ends, strict=True)
        ends = [np.array([np.fmin(a[0], b[0]), np.fmax(a[1], b[1])]) for a, b in both]
        return Totals(self.sums + other.sums, ends)

    def table(self, groupings: Sequence[Grouping]) -> dict[str, Any]:
        """For each group that has rows: its label, rows and weight, and the mean of each value."""
        labels = list(map(" & ".join, product(*map(Grouping.labels, groupings, self.ends))))
        seen = np.flatnonzero(self.sums["rows"])
        rows, weight, *totals = (each[seen] for each in self.sums.values())
        means = {name: own / weight for name, own in zip([*self.sums][2:], totals, strict=True)}
        return {"group": [labels[k] for k in seen], "rows": rows, "weight": weight, **means}


def _is_ordinary(column: Column, x: Floats) -> np.ndarray:
    return ~np.isnan(x) & ~np.isin(x, () if column.has_levels else column.special)


def _on_clock(timing: Timing, x: Floats) -> Floats:
    return x % timing.period if timing.period else timing.local(x)


def _parts_of_cycle(timing: Timing, most: int) -> tuple[Any, list[str]]:
    """Starts and names of whole hours, days or months. If days are merged, the weekend is apart."""
    if timing.cycle == "day":
        step = 24 // most
        hours = range(0, 24, step)
        return hours, [f"{timing.label(hour)} to {timing.label(hour + step)}" for hour in hours]
    if timing.cycle == "week":
        if most < len(WEEKDAYS):
            return [0, 5], ["Mon to Fri", "Sat and Sun"]
        return range(len(WEEKDAYS)), list(WEEKDAYS)
    if timing.cycle == "month":  # The first day and the last are those that most often stand out.
        starts = [0, *range(1, 30, -(-29 // max(most - 2, 1))), 30]
        ends = [dict.fromkeys(map(timing.label, (a, b - 1))) for a, b in pairwise([*starts, 31])]
        return starts, [" to ".join(each) for each in ends]
    step = -(-12 // most)
    names = [f"{MONTHS[k]} to {MONTHS[k + step - 1]}" for k in range(0, 12, step)]
    return MONTH_STARTS[::step], names


def stacked(heading: str, frames: dict[Any, Any]) -> Any:
    """One frame, whose first column has each part's key."""
    found = pd.concat(frames.values(), ignore_index=True)
    found.insert(0, heading, [key for key, frame in frames.items() for _ in frame.index])
    return found
