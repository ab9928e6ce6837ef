"""The scores of a few coefficients, given all the others, and their variance if they are 0.

A score is here Rao's: the gradient of the log-likelihood where those coefficients are 0.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import fdtrc, ndtr

from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.matrix import DesignColumns
from glasskern.gam.inference.clusters import (
    GROUPED_ROWS,
    absorbed,
    count_units,
    group_sums,
)
from glasskern.gam.smoothing.dispersion import spare_share
from glasskern.gam.solver.block import DenseBlock, inverse_root
from glasskern.gam.solver.likelihood import ExpandedBatch, RowDerivatives, each_chunk
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A sample with so many rows for each coefficient understates a variance by at most a twelfth.
_ROWS_PER_COEFFICIENT = 12


class Score(NamedTuple):
    """Its `variance` by the model and by the residuals, and each entry's `spare` freedom."""

    values: Floats
    variance: Floats
    sandwich: Floats
    spare: Floats


@dataclass(frozen=True)
class _OwnNoise(Noise):
    """Each row's squared residual, with no floor: the model's variance has a test of its own."""

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        return chunk.copies * chunk.squares(derivatives.residual, derivatives.curvature, 1.0)


class Scores:
    """Within a block of `chosen` coefficients, whose priors are widened to the `least` strengths.

    `edf` is that of the whole fit.
    """

    def __init__(self, best: Iterate, chosen: Ints, least: Floats, edf: float) -> None:
        expansion, dispersion = best.expansion, best.dispersion
        hessian, noise, between, n_groups = _moments(best, chosen)
        masses = np.maximum(hessian.diagonal(), 1e-12 * hessian[0, 0] + 1e-100) / dispersion
        scales = np.maximum(best.scales[chosen], np.sqrt(least / masses))
        whitening = np.outer(scales, scales / dispersion)
        root = inverse_root(hessian * whitening + np.eye(len(chosen)))
        self._chosen, self._inverse = chosen, root @ root.T
        z = expansion.coefficients[chosen] / scales
        self._z = z - self._inverse @ (z - scales * expansion.descent[chosen] / dispersion)

        n_rows = expansion.likelihood.n_rows
        share = spare_share(n_rows, edf)
        self._spare = np.full(len(chosen), max(share * n_rows, 1))
        if n_groups:  # What differs between groups is known only as well as their number allows.
            share = spare_share(n_groups, float(between @ (1 - self._inverse.diagonal())))
            self._spare = 1 / (between**2 / (share * n_groups) + (1 - between) ** 2 / self._spare)
            share **= 2  # As if each group were left out: groups differ much in their leverage.
        self._surplus = (noise / share - hessian) * whitening

    def of(self, tested: Ints) -> Score:
        """u = S·ẑ, for S = ((A⁻¹)ⱼⱼ)⁻¹ and the block's optimum ẑ.

        Its variance is V = S − I; or, with the gradient's variance J in place of the Hessian H,
        V + S·[A⁻¹·(J − H)·A⁻¹]ⱼⱼ·S. But for their units, none depends on these coefficients' prior.
        """
        own = np.searchsorted(self._chosen, tested)
        precision = np.linalg.inv(self._inverse[np.ix_(own, own)])
        variance, loadings = precision - np.eye(len(own)), precision @ self._inverse[own]
        sandwich = variance + loadings @ self._surplus @ loadings.T
        return Score(precision @ self._z[own], variance, sandwich, self._spare[own])


def _moments(best: Iterate, chosen: Ints) -> tuple[Floats, Floats, Floats, float]:
    """H, and J over φ; each column's share of variance between groups, and their number.

    With groups, H has their effects absorbed, and J = Σ s·sᵀ for each group's s = Σ B·r.
    """
    expansion, likelihood = best.expansion, best.expansion.likelihood
    noise = _OwnNoise(likelihood.family, False, best.dispersion)
    found = likelihood.design.random_effect
    if found is None:
        block = DenseBlock.of(expansion, chosen, best.dispersion, _ROWS_PER_COEFFICIENT, noise)
        assert block.noise is not None
        return block.hessian, block.noise, np.zeros(len(chosen)), 0
    (margin, own), columns = found, likelihood.design.columns(chosen)
    gram, sums = group_sums(best, margin, chosen)
    n_nodes = margin.covariate.n_own_levels
    work = partial(_group_scores, columns, margin.place, n_nodes, noise)
    alone, scores = np.split(expansion.rows.total(work), [len(chosen)])
    reached = sums[:n_nodes][sums[:n_nodes, 0] > 0]
    between = (1 / reached[:, 0]) @ reached**2 / np.maximum(gram.diagonal(), 1e-300)
    hessian = absorbed(gram, sums, best.scales[own], best.dispersion)
    return hessian, (alone + scores.T @ scores) / best.dispersion, between, count_units(margin)


def _group_scores(
    columns: DesignColumns, place: int, n_groups: int, noise: Noise, batch: ExpandedBatch
) -> Floats:
    """The gradient's variance over the rows in no group, and below it each group's Σ B·r."""
    size = len(columns.factors)
    total = np.zeros((size + n_groups, size))
    for chunk, own in each_chunk(batch):
        deviations = np.sqrt(noise.variances(chunk, own))
        for rows in row_blocks(len(chunk), GROUPED_ROWS):
            positions = chunk.positions_at(rows)
            written, nodes = columns.at(positions), positions[place].astype(int)
            groups, members = np.unique(nodes, return_inverse=True)
            sums = sparse.csr_array((own.residual[rows], (members, np.arange(len(nodes)))))
            total[size + groups[groups < n_groups]] += (sums @ written.T)[groups < n_groups]
            alone = written[:, nodes >= n_groups] * deviations[rows][nodes >= n_groups]
            total[:size] += alone @ alone.T
    return total


# Of the weights' sum. A smaller statistic has a tail of 1 to five digits.
_NEGLIGIBLE = 1e-10
# In standard deviations from the mean. Nearer, the formula is 0/0, and its limit serves.
_AT_THE_MEAN = 1e-3


def weighted_chi2_tail(statistic: float, weights: Floats, spare: float) -> float:
    """P(Σ λ·χ²₁ > statistic·χ²_d/d), for the `weights` λ and d `spare` degrees of freedom.

    By the saddlepoint t of the difference, whose cumulant function is K: the tail is
    Φ(−w − log(v/w)/w), with K′(t) = 0, w = sign(t)·√(−2·K(t)) and v = t·√K″(t).
    """
    weights = weights[weights > 0]
    if not len(weights) or statistic <= _NEGLIGIBLE * weights.sum():
        return 1.0
    if len(weights) == 1:
        return float(fdtrc(1, spare, statistic / weights[0]))
    sizes = np.append(weights, -statistic / spare) / weights.max()
    counts = np.append(np.ones(len(weights)), spare)
    variance = 2 * counts @ sizes**2
    if abs(counts @ sizes) < _AT_THE_MEAN * np.sqrt(variance):
        return float(ndtr(-8 * counts @ sizes**3 / variance**1.5 / 6))
    poles = (1 - 1e-12) / (2 * sizes[-1]), (1 - 1e-12) / 2
    t = brentq(lambda t: counts @ (sizes / (1 - 2 * t * sizes)), *poles, xtol=1e-30, maxiter=500)
    w = np.sign(t) * np.sqrt(counts @ np.log1p(-2 * t * sizes))
    v = t * np.sqrt(2 * counts @ (sizes / (1 - 2 * t * sizes)) ** 2)
    return float(ndtr(-w - np.log(v / w) / w))
