"""The Gaussian posterior of the coefficients, from which bands and leverages come.

It has covariances within the dense block, which on a tall table comes from a sample of the rows.
The other coefficients are taken as independent, which overstates the variance that they add to a
prediction, since they partly stand in for each other. So for predictions their variances are scaled
to the degrees of freedom that the fit has.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from glasskern.additive.solver.block import DenseBlock, Preconditioner, inverse_root, strongest
from glasskern.additive.solver.likelihood import ExpandedBatch, each_chunk
from glasskern.additive.solver.newton import Iterate
from glasskern.additive.terms.bases import Side
from glasskern.additive.terms.design import Design, DesignColumns
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# The coefficients whose covariances a saved model keeps. Its size grows with their square.
_MOST_SAVED = 300
# Groups times coefficients of the block. Each batch returns so many sums, which must fit in memory.
MOST_GROUP_SUMS = 2e7
# The degrees of freedom are estimates. So they count for at most this share of the rows, and the
# independent variances keep at least this share of their size.
_MOST_FREEDOM, _LEAST_OVERLAP = 0.95, 0.1


@dataclass(frozen=True)
class Posterior:
    """The `chosen` coefficients have the covariance root·rootᵀ, and the others `variances`.

    Of the fit's degrees of `freedom`, the chosen hold `joint_freedom`. Each on its own, the others
    would hold `freedom_alone`.
    """

    chosen: Ints
    root: Floats
    variances: Floats
    freedom: float
    joint_freedom: float
    freedom_alone: float

    @classmethod
    def of(
        cls, approximation: Preconditioner, freedom: float, kept: Ints | None = None
    ) -> "Posterior":
        """With `kept`, only those places in the block are not taken as independent."""
        chosen, root = approximation.block.chosen, approximation.inverse_root
        if kept is not None and len(kept) < len(chosen):
            chosen, root = chosen[kept], inverse_root(approximation.precision[np.ix_(kept, kept)])
        scales, strengths = approximation.scales, approximation.strengths
        variances, alone = scales**2 / (1 + strengths), strengths / (1 + strengths)
        variances[chosen] = alone[chosen] = 0
        joint = float(len(chosen) - np.sum(root**2))
        return cls(chosen, scales[chosen, None] * root, variances, freedom, joint, alone.sum())

    def overlapping_variances(self, n_rows: float, at_new_rows: bool) -> Floats:
        """`variances`, scaled to what they add to a prediction together.

        With ν degrees of freedom, a training row's leverage is about h = ν/n, and a new row's
        variance is the odds h/(1 − h) times the noise's. The parts' odds add up.
        """
        shares = np.minimum(np.array([self.freedom, self.joint_freedom]) / n_rows, _MOST_FREEDOM)
        whole, joint = shares / (1 - shares)
        odds = max(whole - joint, 0)
        wanted = n_rows * (odds if at_new_rows else odds / (1 + odds))
        overlap = np.clip(wanted / (self.freedom_alone + 1e-9), _LEAST_OVERLAP, 1)
        return float(overlap) * self.variances


def saved_posterior(best: Iterate, approximation: Preconditioner, freedom: float) -> Posterior:
    """Small enough for a model file. Levels that are their own functions are never correlated."""
    design, chosen = best.expansion.likelihood.design, approximation.block.chosen
    strengths = approximation.strengths.copy()
    for term, block in zip(design.terms, design.blocks, strict=True):
        if any(side.functions is None for side in term.sides):
            strengths[block] = 0
    plain = design.plain_effects[chosen]
    kept = strongest(strengths[chosen], _MOST_SAVED - 1 - int(plain.sum()), plain)
    return Posterior.of(approximation, freedom, kept)


def with_groups_absorbed(best: Iterate, block: DenseBlock) -> DenseBlock:
    """A block that allows for the groups' effects: H − Sᵀ·(diag(W) + φ/σ²)⁻¹·S, for their sums S.

    A column that is constant within groups is known only as well as their number allows. With
    the groups' effects held fixed, it would seem to be known as well as the rows' number allows.
    """
    found = group_term(best.expansion.likelihood.design)
    assert found
    side, own = found
    strengths = best.scales**2 * block.diagonal / best.dispersion
    strengths[own] = 0
    plain = best.expansion.likelihood.design.plain_effects & (best.scales > 0)
    room = min(len(block.chosen), MOST_GROUP_SUMS / side.count) - plain.sum()
    chosen = strongest(strengths, int(max(room, 1)), plain)
    hessian = absorbed(*group_sums(best, side, chosen), best.scales[own], best.dispersion)
    return replace(block, chosen=chosen, hessian=hessian)


def group_term(design: Design) -> tuple[Side, slice] | None:
    """The side of the groups' own term, and its coefficients."""
    each = zip(design.terms[1:], design.blocks[1:], strict=True)
    return next(((t.sides[0], own) for t, own in each if t.sides[0].column.input.is_group), None)


def count_units(groups: Side) -> float:
    """The groups, and the rows that are in none: those of pooled levels and gaps."""
    within, alone = np.split(groups.column.weights, [groups.column.n_ordinary - 1])
    return max(float(np.count_nonzero(within) + alone.sum()), 1)


def group_sums(best: Iterate, groups: Side, chosen: Ints) -> tuple[Floats, Floats]:
    """BᵀWB among the chosen, and each group's Σ W·B."""
    columns = best.expansion.likelihood.design.columns(chosen)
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
        for rows in row_blocks(len(chunk), 2048):
            positions = chunk.positions_at(rows)
            roots = np.sqrt(own.curvature[rows])
            written = columns.at(positions) * roots
            groups, members = np.unique(positions[place].astype(int), return_inverse=True)
            total[:size] += written @ written.T
            total[size + groups] += (
                sparse.csr_array((roots, (members, np.arange(len(roots))))) @ written.T
            )
    return total
