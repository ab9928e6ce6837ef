"""Inference from rows that are dependent within clusters: groups, or blocks of time.

Each row is in one group, so the Hessian of a random effect is diagonal. It can then be *absorbed*:
eliminated from the Hessian of the other coefficients, as its Schur complement.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from glasskern.gam.design.matrix import DesignColumns
from glasskern.gam.solver.block import DenseBlock, strongest
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, each_chunk, each_row
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.base import Covariate
from glasskern.gam.terms.basis import Margin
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
    found = best.design.random_effect
    assert found
    margin, own = found
    strengths = best.strengths(block.diagonal)
    strengths[own] = 0
    plain = best.parametric
    room = min(len(block.chosen), MOST_GROUP_SUMS / margin.count) - plain.sum()
    chosen = strongest(strengths, int(max(room, 1)), plain)
    hessian = absorbed(*group_sums(best, margin, chosen), best.scales[own], best.dispersion)
    return replace(block, chosen=chosen, hessian=hessian)


def count_units(groups: Margin) -> float:
    """The groups, and the rows that are in none: those of pooled levels and missing values."""
    within, alone = np.split(groups.covariate.weights, [groups.covariate.n_own_levels])
    return max(float(np.count_nonzero(within) + alone.sum()), 1)


def group_sums(best: Iterate, groups: Margin, chosen: Ints) -> tuple[Floats, Floats]:
    """BᵀWB among the chosen, and each group's Σ W·B."""
    columns = best.design.columns(chosen)
    total = best.expansion.rows.total(partial(_group_sums, columns, groups.place, groups.count))
    best.expansion.add_extra_hessian(total, chosen)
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


def autocorrelation_factor(expansion: Expansion, time: Margin) -> float:
    """Σ (a block's Σ r)² / Σ r² for the residuals r, and at least 1.

    That is right for a slow term, such as the trend, and too much for a quick one.
    """
    trend = time.covariate
    size = int(trend.effect.clusters(trend, np.array([trend.n_ordinary - 1.0]))[0][0]) + 1
    sums = expansion.rows.total(partial(_block_sums, time.place, trend, size))
    return max(float(sums[:-1] @ sums[:-1] / sums[-1]), 1.0) if sums[-1] else 1.0


def _block_sums(place: int, trend: Covariate, size: int, batch: ExpandedBatch) -> Floats:
    """Each block's Σ r, and then Σ r² over all."""
    sums = np.zeros(size + 1)
    for chunk, own in each_row(batch):
        blocks, has_date = trend.effect.clusters(trend, chunk.positions[place])
        sums[:-1] += np.bincount(blocks, own.residual * has_date, size)
        sums[-1] += own.residual @ (own.residual * has_date)
    return sums
