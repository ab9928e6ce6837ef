"""Inference from rows that are dependent within clusters: groups, or blocks of time.

The random effects are *absorbed*: eliminated from the Hessian of the other coefficients, as its
Schur complement.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from glasskern.gam.design import loops
from glasskern.gam.design.matrix import WRITTEN_ROWS, Design, DesignColumns, Grouping
from glasskern.gam.solver.absorbed import Absorbed
from glasskern.gam.solver.block import DenseBlock, strongest
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, each_chunk, each_row
from glasskern.gam.solver.newton import Iterate, Solution, solve
from glasskern.gam.terms.base import Covariate
from glasskern.gam.terms.basis import Margin
from glasskern.runtime.progress import Progress
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# Random effects times coefficients of the block. Each batch returns so many sums, which must fit in
# memory.
_MOST_GROUP_SUMS = 2e7


class Absorption(NamedTuple):
    """For the `chosen` columns B: BᵀWB, the `sums` ZᵀWB, and what `Absorbed.solved` gives."""

    groups: Absorbed
    chosen: Ints
    gram: Floats
    sums: Floats
    moves: Floats
    taken: Floats

    @classmethod
    def of(cls, best: Iterate, chosen: Ints) -> "Absorption":
        design = best.design
        work = partial(_group_sums, design.columns(chosen), design.groupings)
        gram, sums = np.split(best.expansion.rows.total(work), [len(chosen)])
        best.expansion.add_extra_hessian(gram, chosen)
        groups = Absorbed(best, design.groupings)
        return cls(groups, chosen, gram, sums, *groups.solved(sums))

    @property
    def hessian(self) -> Floats:
        """A column that is constant within groups is known only as well as their number allows.

        With the groups' effects held, it would seem to be known as well as the rows' number allows.
        """
        return self.gram - self.taken * (1 - 1e-10)


def solve_absorbed(
    start: Iterate, tol: float, max_iter: int, progress: Progress
) -> tuple[Solution, tuple[DenseBlock, Absorption] | None]:
    """`solve`, steered by the block elimination of the groups. If that still holds, it is returned.

    Groups can stand in for the intercept and for much else. Steps that ignore it take long.
    """
    block = start.final_block()
    others, absorption = with_groups_absorbed(start, block)
    of_others, groups = start.preconditioner([others]), absorption.groups
    own, scales = groups.coefficients, start.scales[others.chosen]
    inverses = 1 / np.maximum(groups.scales, 1e-100)

    def precondition(residual: Floats) -> Floats:
        reduced = residual.copy()
        reduced[others.chosen] -= scales * (inverses * residual[own] @ absorption.moves)
        step = of_others(reduced)
        moved = inverses * (absorption.moves @ (scales * step[others.chosen]))
        step[own] = groups.root @ (groups.root.T @ residual[own]) - moved
        return step

    solution = solve(start, tol, max_iter, progress, [block], precondition)
    is_quadratic = start.expansion.likelihood.family.is_quadratic
    return solution, (others, absorption) if is_quadratic else None


def with_groups_absorbed(best: Iterate, block: DenseBlock) -> tuple[DenseBlock, Absorption]:
    """A block of other coefficients, which allows for the groups' effects."""
    strengths, plain = best.strengths(block.diagonal) * ~best.design.is_random, best.parametric
    room = min(len(block.chosen), room_beside_groups(best.design)) - plain.sum()
    found = Absorption.of(best, strongest(strengths, int(max(room, 1)), plain))
    return replace(block, chosen=found.chosen, hessian=found.hessian), found


def room_beside_groups(design: Design) -> float:
    """The most coefficients of a block."""
    return float(_MOST_GROUP_SUMS / design.is_random.sum())


def count_units(design: Design, grouping: Grouping) -> float:
    """The groups, and the rows that are in none: those of pooled levels and missing values."""
    weights = design.terms[grouping.terms[0]].margins[0].covariate.weights
    within, alone = np.split(weights, [grouping.n_groups])
    return max(float(np.count_nonzero(within) + alone.sum()), 1)


def _group_sums(columns: DesignColumns, groupings: list[Grouping], batch: ExpandedBatch) -> Floats:
    """The columns' BᵀWB, and below it ZᵀWB."""
    ends = np.cumsum([len(columns.factors), *(each.coefficients.size for each in groupings)])
    total = np.zeros((ends[-1], ends[0]))
    gram, *sums = np.split(total, ends[:-1])
    for chunk, own in each_chunk(batch):
        for rows in row_blocks(len(chunk), WRITTEN_ROWS):
            positions, roots = chunk.positions_at(rows), np.sqrt(own.curvature[rows])
            written = columns.at(positions) * roots
            gram += written @ written.T
            for grouping, out in zip(groupings, sums, strict=True):
                nodes, functions = grouping.at(positions)
                loops.add_by_group(nodes, functions * roots, written, out)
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
