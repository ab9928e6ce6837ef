"""The exact thinned summary of a column whose rows are seen only through passes.

A column is cut into cells, each a run of its sorted values. A pass splits the cells that hold a
value which thinning keeps, until each of those holds only that value. So what a pass returns is
bounded, however many rows there are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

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
    rows: Batches[Batch], skipped: Mapping[int, Floats]
) -> dict[int, ValueWeights]:
    """`ValueWeights.at_quantiles` of each column in `skipped`, without the codes listed there."""
    everything = _Cells(*(np.array([v]) for v in (np.uint64(0), -np.inf, np.inf, 1.0, _CELLS + 1)))
    cells = dict.fromkeys(skipped, everything)
    while unsettled := [(j, at) for j, own in cells.items() if len(at := own.unsettled())]:
        in_turn = dict(unsettled[:_COLUMNS_AT_ONCE])
        cuts = {j: (skipped[j], *cells[j].at(at).cuts()) for j, at in in_turn.items()}
        for j, finer in rows.total(partial(_split, cuts)).items():
            settled = np.delete(np.arange(len(cells[j].ids)), in_turn[j])
            cells[j] = cells[j].at(settled) + finer
    return {j: ValueWeights(own.highs, own.weights).thinned() for j, own in cells.items()}


@dataclass(frozen=True)
class _Cells:
    """Increasing runs of values: their ends, their weight, and at least their number of values.

    A cell's id is the rank at which it was cut. Cells of one id merge when they are added.
    """

    ids: Ints
    lows: Floats
    highs: Floats
    weights: Floats
    counts: Ints

    def unsettled(self) -> Ints:
        """The places of the cells that thinning keeps, but that still hold several values."""
        kept = ValueWeights(self.highs, self.weights).kept_places()
        return kept[self.lows[kept] < self.highs[kept]]

    def cuts(self) -> tuple[Ints, Ints, Ints]:
        """Each cell's first and last rank, and the width of the pieces to cut it into."""
        firsts, lasts, count = _ranks(self.lows), _ranks(self.highs), self.counts.sum()
        pieces = np.maximum(_CELLS * (self.counts / count), _LEAST_SPLIT).astype(np.uint64)
        # Once few values are left, each gets a cell of its own.
        widths = (lasts - firsts) // pieces + 1 if count > _CELLS else np.ones_like(firsts)
        return firsts, lasts, widths

    def at(self, places: Ints) -> "_Cells":
        return _Cells(*(field[places] for field in vars(self).values()))

    def merged(self) -> "_Cells":
        starts = np.flatnonzero(np.r_[True, self.ids[1:] != self.ids[:-1]][: len(self.ids)])
        merges = (np.minimum, np.minimum, np.maximum, np.add, np.add)
        fields = zip(merges, vars(self).values(), strict=True)
        return _Cells(*(merge.reduceat(field, starts) for merge, field in fields))

    def __add__(self, other: "_Cells") -> "_Cells":
        both = _Cells(*(np.r_[field, getattr(other, name)] for name, field in vars(self).items()))
        return both.at(np.argsort(both.ids, kind="stable")).merged()


def _split(cuts: Mapping[int, tuple[Floats, Ints, Ints, Ints]], batch: Batch) -> Sums:
    """For each column, the pieces that the batch's rows fill."""
    found = Sums()
    for j, (codes, firsts, lasts, widths) in cuts.items():
        summary = ValueWeights.of(batch.X[:, j], batch.weights).without(codes)
        ranks = _ranks(summary.values)
        cell = np.searchsorted(firsts, ranks, side="right") - 1
        inside = (cell >= 0) & (ranks <= lasts[cell])
        ranks, cell, values = ranks[inside], cell[inside], summary.values[inside]
        ids = ranks - (ranks - firsts[cell]) % widths[cell]
        counts = np.ones(len(values), np.int64)
        found[j] = _Cells(ids, values, values, summary.weights[inside], counts).merged()
    return found


def _ranks(values: Floats) -> Ints:
    """Each value's place among all floats. Even steps in it settle any scale in a few passes."""
    bits = (values + 0.0).view(np.uint64)  # The sum turns −0 into 0.
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)
