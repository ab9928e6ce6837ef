"""The scores of a few coefficients, given all the others, and their variance if they are 0.

A score is here Rao's: the gradient of the log-likelihood where those coefficients are 0.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, ndtr

from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.matrix import WRITTEN_ROWS, DesignColumns, Grouping
from glasskern.gam.inference.clusters import Absorption, count_units
from glasskern.gam.smoothing.dispersion import spare_share
from glasskern.gam.solver.block import DenseBlock, inverse_root
from glasskern.gam.solver.likelihood import ExpandedBatch, RowDerivatives, each_chunk
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise, regular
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
        hessian, noise, groupings = _moments(best, chosen)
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
        # What differs between groups is known only as well as their number allows.
        spares = []
        for between, n_groups in groupings:
            share = spare_share(n_groups, float(between @ (1 - self._inverse.diagonal())))
            spares.append(1 / (between**2 / (share * n_groups) + (1 - between) ** 2 / self._spare))
            share **= 2  # As if each group were left out: groups differ much in their leverage.
        self._spare = np.min(spares or [self._spare], axis=0)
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


def _moments(best: Iterate, chosen: Ints) -> tuple[Floats, Floats, list[tuple[Floats, float]]]:
    """H, and J over φ; and for each grouping, each column's share between groups, and their number.

    With groups, H has their effects absorbed, and J = Σ s·sᵀ for each group's s = Σ B·r. Those are
    the groups of the coarsest grouping. What their own slopes can mimic counts as between them.
    """
    expansion, design = best.expansion, best.design
    noise = _OwnNoise(expansion.likelihood.family, False, best.dispersion)
    if not design.groupings:
        block = DenseBlock.of(expansion, chosen, best.dispersion, _ROWS_PER_COEFFICIENT, noise)
        assert block.noise is not None
        return block.hessian, block.noise, []
    work = partial(_group_scores, design.columns(chosen), design.groupings[-1], noise)
    alone, scores = np.split(expansion.rows.total(work), [len(chosen)])
    sandwich = (alone + scores.T @ scores) / best.dispersion
    found, shares = Absorption.of(best, chosen), []
    each = zip(design.groupings, np.split(found.sums, found.groups.ends[1:-1]), strict=True)
    for grouping, sums in each:
        own = slice(grouping.n_groups)
        inverses = np.linalg.inv(regular(noise.group_moments(grouping, expansion)[-1][own]))
        by_group = sums.reshape(*grouping.coefficients.shape, -1)[own]
        between = np.einsum("gaj,gab,gbj->j", by_group, inverses, by_group)
        between /= np.maximum(found.gram.diagonal(), 1e-300)
        shares.append((np.minimum(between, 1), count_units(design, grouping)))
    return found.hessian, sandwich, shares


def _group_scores(
    columns: DesignColumns, groups: Grouping, noise: Noise, batch: ExpandedBatch
) -> Floats:
    """The gradient's variance over the rows in no group, and below it each group's Σ B·r."""
    size = len(columns.factors)
    total = np.zeros((size + len(groups.coefficients), size))
    for chunk, own in each_chunk(batch):
        deviations = np.sqrt(noise.variances(chunk, own))
        for rows in row_blocks(len(chunk), WRITTEN_ROWS):
            positions = chunk.positions_at(rows)
            written, nodes = columns.at(positions), positions[groups.place].astype(np.intp)
            loops.add_by_group(nodes, own.residual[None, rows], written, total[size:])
            is_alone = nodes >= groups.n_groups
            alone = written[:, is_alone] * deviations[rows][is_alone]
            total[:size] += alone @ alone.T
    return total[: size + groups.n_groups]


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
