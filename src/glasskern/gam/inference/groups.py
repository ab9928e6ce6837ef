"""Allowing for the groups' effects without holding them in a dense block.

Each row is in one group, so the Hessian among those effects is diagonal. They can then be
*absorbed*: eliminated from the Hessian of the other coefficients, as its Schur complement.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from glasskern.gam.design.matrix import DesignColumns
from glasskern.gam.solver.block import DenseBlock, strongest
from glasskern.gam.solver.likelihood import ExpandedBatch, each_chunk
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.bases import Side
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# Groups times coefficients of the block. Each batch returns so many sums, which must fit in memory.
MOST_GROUP_SUMS = 2e7
# The rows that are summed by group at a time, each time through a new sparse matrix.
GROUPED_ROWS = 2048


def with_groups_absorbed(best: Iterate, block: DenseBlock) -> DenseBlock:
    """A block that allows for the groups' effects: H − Sᵀ·(diag(W) + φ/σ²)⁻¹·S, for their sums S.

    A column that is constant within groups is known only as well as their number allows. With
    the groups' effects held fixed, it would seem to be known as well as the rows' number allows.
    """
    found = best.design.groups
    assert found
    side, own = found
    strengths = best.strengths(block.diagonal)
    strengths[own] = 0
    plain = best.plain_effects
    room = min(len(block.chosen), MOST_GROUP_SUMS / side.count) - plain.sum()
    chosen = strongest(strengths, int(max(room, 1)), plain)
    hessian = absorbed(*group_sums(best, side, chosen), best.scales[own], best.dispersion)
    return replace(block, chosen=chosen, hessian=hessian)


def count_units(groups: Side) -> float:
    """The groups, and the rows that are in none: those of pooled levels and gaps."""
    within, alone = np.split(groups.column.weights, [groups.column.n_own_levels])
    return max(float(np.count_nonzero(within) + alone.sum()), 1)


def group_sums(best: Iterate, groups: Side, chosen: Ints) -> tuple[Floats, Floats]:
    """BᵀWB among the chosen, and each group's Σ W·B."""
    columns = best.design.columns(chosen)
    total = best.expansion.rows.total(partial(_group_sums, columns, groups.place, groups.count))
    best.expansion.add_baseline_hessian(total, chosen)
    return total[: len(chosen)], total[len(chosen) :]


def absorbed(gram: Floats, sums: Floats, scales: Floats, dispersion: float) -> Floats:
    """`gram` less what the groups take up, whose effects have the prior deviations `scales`."""
    sums = sums * (scales / np.sqrt(scales**2 * sums[:, 0] + dispersion))[:, None]
    return gram - sums.T @ sums * (1 - 1e-10)


def _group_sums(columns: DesignColumns, place: int, n_groups: int, batch: ExpandedBatch) -> Floats:
    """The columns' BᵀWB, and below it each group's Σ W·B."""
    size = len(columns.factors)
    total = np.zeros((size + n_groups, size))
    for chunk, own in each_chunk(batch):
        for rows in row_blocks(len(chunk), GROUPED_ROWS):
            positions = chunk.positions_at(rows)
            roots = np.sqrt(own.curvature[rows])
            written = columns.at(positions) * roots
            groups, members = np.unique(positions[place].astype(int), return_inverse=True)
            total[:size] += written @ written.T
            total[size + groups] += (
                sparse.csr_array((roots, (members, np.arange(len(roots))))) @ written.T
            )
    return total
