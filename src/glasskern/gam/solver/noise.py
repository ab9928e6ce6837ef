"""The noise in the gradient, against which a term's fit is judged.

It is each row's own residual, as in the wild bootstrap (Wu, 1986), inflated by the row's leverage.
A mistyped y, the largest claim or a heavy row then looks like noise where it lies, however closely
the fit follows it, and buys the model no flexibility. Classes of even weight take the model's
variance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design import hashes, loops
from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.matrix import Grouping
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, RowDerivatives, each_chunk
from glasskern.runtime.values import Floats

# A row that the fit has memorised would claim to have no noise, but for the family's `least_noise`.
# The usual floor raises the total of normal noise by a twelfth, which this takes back.
_AFTER_FLOOR = 0.92
# Of a block's trace. A group of one row has no slope, and its block is singular but for rounding.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Noise:
    """In the loss's units. It is the rows' own if it `uses_wild_bootstrap`, and else φ·W.

    The rows' own variances are multiplied by the `factor`.
    `of_groups` holds a grouping, and a shift in each of its coefficients.
    """

    family: Family
    uses_wild_bootstrap: bool
    dispersion: float
    orientation: float = 1.0
    factor: float = 1.0
    draw: int = 0
    of_groups: tuple[Grouping, Floats] | None = None

    def within(self, groups: Grouping, expansion: Expansion) -> "Noise":
        """With each group's scores shifted to the size that independent rows would give them.

        A group's rows share their signs, so its residuals keep their pattern. But their scores s
        hold what the group's effects have not yet taken up, and that must not pass for noise. The
        shift is H⁻¹·(L·ε − s), for the group's Hessian H, the scores' variance L·Lᵀ and signs ε.
        """
        _, scores, variances, hessians = self.group_moments(groups, expansion)
        scores, count = scores[..., :1], groups.n_functions
        signs = np.copysign(1.0, scores)
        of_slopes = hashes.numbered_hashes(1, len(scores) * (count - 1)) & np.uint64(1)
        signs[:, 1:, 0] = signs[:, 0] * (1.0 - 2.0 * of_slopes.reshape(len(scores), -1))
        wanted = np.linalg.cholesky(regular(variances)) @ signs
        shifts = np.linalg.solve(regular(hessians), wanted - scores)[..., 0]
        shifts[groups.n_groups :] = 0  # Pooled levels and missing values are no group.
        return replace(self, of_groups=(groups, shifts))

    def group_moments(self, groups: Grouping, expansion: Expansion) -> Floats:
        """Each group's Σ w·z·zᵀ, with the residuals, deviations, variances and curvatures as w."""
        return expansion.rows.total(partial(_group_moments, self, groups))

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Each row's part of the variance of its observation."""
        residual, curvature, inflation = derivatives
        if not self.uses_wild_bootstrap:
            return self.dispersion * curvature
        information = self.family.information(residual, curvature, chunk.loss_weights)
        # Where the loss is nearly straight, nothing else would hold back a fit to a lack of events.
        least = np.maximum(self.family.least_noise * information, information - curvature)
        own = chunk.copies * chunk.squares(residual, curvature, inflation)
        return _AFTER_FLOOR * np.maximum(self.factor * own, self.dispersion * least)

    def deviations(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """With the residuals' signs. Equal rows draw alike, so each gives 1/√repeats."""
        sizes = np.sqrt(self.variances(chunk, derivatives) / chunk.repeats)
        signed = np.copysign(sizes, self.orientation * derivatives.residual)
        if self.of_groups:
            groups, shifts = self.of_groups
            nodes, functions = groups.at(chunk.rows.positions)
            signed += derivatives.curvature * np.einsum("ij,ji->i", shifts[nodes], functions)
        return signed

    def draws(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Rows × lanes."""
        signs = hashes.signs_of(chunk.hashes, self.draw)
        return loops.scaled_rows(signs, self.deviations(chunk, derivatives))


def regular(blocks: Floats) -> Floats:
    """Semidefinite matrices, made definite."""
    sizes = np.einsum("...ii", blocks)[..., None, None]
    padded: Floats = blocks + (_RIDGE * sizes + 1e-100) * np.eye(blocks.shape[-1])
    return padded


def _group_moments(noise: Noise, groups: Grouping, batch: ExpandedBatch) -> Floats:
    sums = np.zeros((4, *groups.coefficients.shape, groups.n_functions))
    for chunk, own in each_chunk(batch):
        of_noise = noise.deviations(chunk, own), noise.variances(chunk, own)
        weights = np.array([chunk.by_row(w) for w in (own.residual, *of_noise, own.curvature)])
        loops.add_group_moments(*groups.at(chunk.rows.positions), weights, sums)
    return sums
