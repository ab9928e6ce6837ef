"""How much less a series tells than independent rows would."""

from functools import partial

import numpy as np

from glasskern.gam.design.repeats import group_numbers
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, each_row
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.runtime.values import Floats


def variance_inflation(expansion: Expansion, place: int, trend: PlacedColumn) -> float:
    """Σ (a block's Σ r)² / Σ r² for the residuals r, and at least 1.

    That is right for a slow term, such as the trend, and too much for a quick one.
    """
    size = int(group_numbers(trend, np.array([trend.n_ordinary - 1.0]))[0][0]) + 1
    sums = expansion.rows.total(partial(_block_sums, place, trend, size))
    return max(float(sums[:-1] @ sums[:-1] / sums[-1]), 1.0) if sums[-1] else 1.0


def _block_sums(place: int, trend: PlacedColumn, size: int, batch: ExpandedBatch) -> Floats:
    """Each block's Σ r, and then Σ r² over all."""
    sums = np.zeros(size + 1)
    for chunk, own in each_row(batch):
        blocks, has_date = group_numbers(trend, chunk.positions[place])
        sums[:-1] += np.bincount(blocks, own.residual * has_date, size)
        sums[-1] += own.residual @ (own.residual * has_date)
    return sums
