"""The exact thinned summary of a column whose rows are seen only through passes.

A column is cut into cells, each a run of its sorted values. A pass splits the cells that hold a
value which thinning keeps, until each of those holds only that value. So what a pass returns is
bounded, however many rows there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch, Batches
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints

# More cells a pass mean fewer passes, but larger results.
_CELLS = 32_768
# However few values a cell holds, it is cut into so many, so that every pass makes headway.
_LEAST_SPLIT = 8
# Each column adds its cells to what a batch returns, so this bounds the memory.
_COLUMNS_AT_ONCE = 32
_SIGN = np.uint64(1 << 63)


def refined_value_weights(
    rows: Batches[Batch], columns: Sequence[int], skipped: Sequence[Floats]
) -> list[ValueWeights]:
    """Each column's `ValueWeights.of(...).without(skipped).thinned()`."""
    everything = _Cells(*(np.array([v]) for v in (-np.inf, np.inf, 1.0, _CELLS + 1)))
    cells = [everything] * len(columns)
    while unsettled := [(k, at) for k, own in enumerate(cells) if len(at := own.unsettled())]:
        in_turn = dict(unsettled[:_COLUMNS_AT_ONCE])
        cuts = {k: _Cuts.of(columns[k], skipped[k], cells[k].at(at)) for k, at in in_turn.items()}
        for k, found in rows.total(partial(_split, cuts)).items():
            cells[k] = cells[k].replaced(in_turn[k], found.cells)
    return [own.summary.thinned() for own in cells]


@dataclass(frozen=True)
class _Cells:
    """Increasing runs of values: their ends, their weight, and at least their number of values."""

    lows: Floats
    highs: Floats
    weights: Floats
    counts: Ints

    @property
    def summary(self) -> ValueWeights:
        return ValueWeights(self.highs, self.weights)

    def unsettled(self) -> Ints:
        """The places of the cells that thinning keeps, but that still hold several values."""
        kept = self.summary.kept_places()
        return kept[self.lows[kept] < self.highs[kept]]

    def at(self, places: Any) -> "_Cells":
        return _Cells(*(field[places] for field in vars(self).values()))

    def joined(self, other: "_Cells") -> "_Cells":
        return _Cells(*(np.r_[field, getattr(other, name)] for name, field in vars(self).items()))

    def replaced(self, places: Ints, finer: "_Cells") -> "_Cells":
        cells = self.at(np.delete(np.arange(len(self.lows)), places)).joined(finer)
        return cells.at(np.argsort(cells.lows, kind="stable"))


@dataclass(frozen=True)
class _Found:
    """The cells that some rows fill. `ids` tell which of another batch's are the same."""

    ids: Ints
    cells: _Cells

    @classmethod
    def merged(cls, ids: Ints, cells: _Cells) -> "_Found":
        """Merge the cells that share one of these sorted ids."""
        starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]][: len(ids)])
        merges = (np.minimum, np.maximum, np.add, np.add)
        fields = zip(merges, vars(cells).values(), strict=True)
        return cls(ids[starts], _Cells(*(merge.reduceat(field, starts) for merge, field in fields)))

    def __add__(self, other: "_Found") -> "_Found":
        ids = np.r_[self.ids, other.ids]
        order = np.argsort(ids, kind="stable")
        return self.merged(ids[order], self.cells.joined(other.cells).at(order))


@dataclass(frozen=True)
class _Cuts:
    """Cells to split, from `firsts` to `lasts` in steps of `widths`, all as `_ranks`."""

    column: int
    skipped: Floats
    firsts: Ints
    lasts: Ints
    widths: Ints

    @classmethod
    def of(cls, column: int, skipped: Floats, cells: _Cells) -> "_Cuts":
        firsts, lasts, count = _ranks(cells.lows), _ranks(cells.highs), cells.counts.sum()
        pieces = np.maximum(_CELLS * (cells.counts / count), _LEAST_SPLIT).astype(np.uint64)
        # Once few values are left, each gets a cell of its own.
        widths = (lasts - firsts) // pieces + 1 if count > _CELLS else np.ones_like(firsts)
        return cls(column, skipped, firsts, lasts, widths)

    def found_in(self, batch: Batch) -> _Found:
        summary = ValueWeights.of(batch.X[:, self.column], batch.weights).without(self.skipped)
        ranks = _ranks(summary.values)
        cell = np.searchsorted(self.firsts, ranks, side="right") - 1
        inside = (cell >= 0) & (ranks <= self.lasts[cell])
        ranks, cell, values = ranks[inside], cell[inside], summary.values[inside]
        ids = ranks - (ranks - self.firsts[cell]) % self.widths[cell]
        counts = np.ones(len(values), np.int64)
        return _Found.merged(ids, _Cells(values, values, summary.weights[inside], counts))


def _split(cuts: dict[int, _Cuts], batch: Batch) -> Sums:
    return Sums({k: own.found_in(batch) for k, own in cuts.items()})


def _ranks(values: Floats) -> Ints:
    """Each value's place among all floats. Even steps in it settle any scale in a few passes."""
    bits = (values + 0.0).view(np.uint64)  # The sum turns −0 into 0.
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)
