"""The dense block: the Hessian among the few coefficients that the data determine best.

In the coordinates z = c/σ, where the prior is the identity, the objective has the Hessian
A = I + σ·BᵀWB·σ/φ. A coefficient's *strength* is its diagonal entry less 1. Most are weak, and
hardly take from each other. So A is close to its block among the strongest, plus its diagonal.
That approximation steers the steps and gives the confidence intervals. It changes neither the
optimum nor the certificate.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from glasskern.gam.design import hashes
from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.lanes import in_lanes
from glasskern.gam.design.matrix import WRITTEN_ROWS, DesignColumns, Layout
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, each_chunk
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# Where terms overlap, each would explain the same residual, and together they would overshoot.
_OVERLAP_DAMPING = 0.12
# The share of the edf outside the block, past which that happens.
_CROWDED = 0.3
# A coefficient of less strength has no place in the block.
_WEAK = 0.02
# So few rows cost little, however small the block, and a smaller sample would only be noisier.
_LEAST_SAMPLE = 3000
# A sample may cost as much as a pass, in which a row reads a term in the time of so many products.
_PRODUCTS_PER_READ = 100
# The root mean square change in η past which a block is computed anew.
_STALE = 0.2


@dataclass(frozen=True)
class DenseBlock:
    """BᵀWB among the `chosen`, and its `diagonal` for all, at some `coefficients`.

    If asked for, `noise` and `noise_diagonal` are the same of the gradient's variance, over φ.
    """

    chosen: Ints
    hessian: Floats
    diagonal: Floats
    coefficients: Floats
    may_overlap: bool
    noise: Floats | None = None
    noise_diagonal: Floats | None = None
    stale: float = _STALE

    @classmethod
    def of(
        cls,
        expansion: Expansion,
        chosen: Ints,
        dispersion: float,
        rows_per_coefficient: float,
        noise: Noise | None = None,
    ) -> "DenseBlock":
        """From a sample of the rows, if there are many more than those asked for."""
        design, diagonal = expansion.likelihood.design, expansion.diagonal
        affordable = _PRODUCTS_PER_READ * expansion.likelihood.n_rows * len(design.terms)
        wanted = max(
            rows_per_coefficient * len(chosen), affordable / len(chosen) ** 2, _LEAST_SAMPLE
        )
        is_tall = expansion.likelihood.n_reads > 1.5 * wanted
        sample = _Sample.of(expansion, dispersion, wanted) if is_tall else None
        work = partial(_grams, design.columns(chosen), sample, noise)
        grams = expansion.rows.total(work)
        for gram in grams:
            expansion.add_extra_hessian(gram, chosen)
        if sample:  # It may have missed a coefficient's few rows.
            lacking = np.maximum(diagonal[chosen] / 3 - grams[0].diagonal(), 0)
            grams += np.diag(lacking)
        block = cls(chosen, grams[0], diagonal, expansion.coefficients, design.may_overlap)
        if noise is None:
            return block
        sums = expansion.rows.total(partial(_noise_sums, design.layout, noise))
        noise_diagonal = design.diagonal(sums) / dispersion
        # Residuals change on the scale of the noise, which may be far finer than that of η.
        stale = _STALE * min(np.sqrt(dispersion), 1)
        return replace(block, noise=grams[1], noise_diagonal=noise_diagonal, stale=stale)

    def scaled(self, ratio: float, diagonal: Floats) -> "DenseBlock":
        """For a loss with so many times the curvature, whose own `diagonal` is known."""
        block = replace(self, hessian=ratio * self.hessian, diagonal=diagonal)
        if self.noise is None or self.noise_diagonal is None:
            return block
        factors = diagonal / np.maximum(self.diagonal, 1e-300)
        return replace(
            block, noise=ratio * self.noise, noise_diagonal=factors * self.noise_diagonal
        )

    def has_moved(self, coefficients: Floats) -> bool:
        """Whether η has changed by more than `stale`, as a root mean square weighted by W."""
        change = coefficients - self.coefficients
        inside = change[self.chosen]
        outside = np.delete(self.diagonal * change**2, self.chosen)
        square = inside @ self.hessian @ inside + outside.sum()
        return bool(square > self.stale**2 * self.diagonal[0])


def strongest(strengths: Floats, most: int, required: np.ndarray | None = None) -> Ints:
    """The places of the intercept, of any required coefficients, and of up to so many more."""
    largest = np.finfo(np.float32).max
    ranked = np.minimum(strengths, largest).astype(np.float32)  # So that rounding breaks no tie.
    is_chosen = np.zeros(len(ranked), bool) if required is None else required.copy()
    is_chosen[0] = True
    ranked[is_chosen] = 0
    least = np.partition(ranked, -most - 1)[-most - 1] if most < len(ranked) else 0
    return np.flatnonzero(is_chosen | (ranked > max(least, _WEAK)))


def share_outside(strengths: Floats, chosen: Ints) -> float:
    """The share of the edf that the coefficients not chosen would hold, each taken alone."""
    alone = strengths / (1 + strengths)
    return float(1 - alone[chosen].sum() / alone.sum())


class Preconditioner:
    """The inverse of the approximation to A, at the prior deviations `scales`."""

    def __init__(self, block: DenseBlock, scales: Floats, dispersion: float) -> None:
        self.block, self.scales, self.dispersion = block, scales, dispersion
        self.strengths = scales**2 * block.diagonal / dispersion
        self._inverse_diagonal = 1 / (1 + self.strengths)
        self.is_crowded = (
            block.may_overlap and share_outside(self.strengths, block.chosen) > _CROWDED
        )
        self._damped = self._inverse_diagonal * (_OVERLAP_DAMPING if self.is_crowded else 1)

    @cached_property
    def precision(self) -> Floats:
        """A within the block."""
        return self._whitened(self.block.hessian) + np.eye(len(self.block.chosen))

    @cached_property
    def inverse_root(self) -> Floats:
        return inverse_root(self.precision)

    def __call__(self, vector: Floats) -> Floats:
        chosen = self.block.chosen
        solved = vector * (self._damped if vector.ndim == 1 else self._in_lanes)
        solved[chosen] = self.inverse_root @ (self.inverse_root.T @ vector[chosen])
        return solved

    @cached_property
    def edfs(self) -> Floats:
        """Each coefficient's effective degrees of freedom: the diagonal of I − A⁻¹."""
        edfs = self.strengths * self._inverse_diagonal
        edfs[self.block.chosen] = 1 - np.einsum("ij,ij->i", self.inverse_root, self.inverse_root)
        return np.maximum(edfs, 0)

    def expected_fits(self) -> Floats:
        """The mean of each z², over targets drawn from the prior and the noise.

        With the noise's variance J in z, that is the diagonal of I − A⁻¹ + A⁻¹·(J − (A − I))·A⁻¹.
        """
        block = self.block
        if block.noise is None or block.noise_diagonal is None:
            return self.edfs
        extra = self.scales**2 * (block.noise_diagonal - block.diagonal) / self.dispersion
        extra *= self._inverse_diagonal**2
        inverse = self.inverse_root @ self.inverse_root.T
        surplus = self._whitened(block.noise - block.hessian)
        extra[block.chosen] = np.einsum("ij,ij->i", inverse @ surplus, inverse)
        return np.maximum(self.edfs + extra, 0)

    @cached_property
    def _in_lanes(self) -> Floats:
        return in_lanes(self._damped)

    def _whitened(self, matrix: Floats) -> Floats:
        scales = self.scales[self.block.chosen]
        return matrix * np.outer(scales, scales / self.dispersion)


def inverse_root(precision: Floats) -> Floats:
    """R⁻¹ for RᵀR = precision. Twin columns can leave that singular but for rounding."""
    padded = precision.copy()
    padded.flat[:: len(padded) + 1] *= 1 + 1e-11
    root: Floats = dtrtri(
        cholesky(padded.T, overwrite_a=True, check_finite=False), overwrite_c=True
    )[0]
    return root


@dataclass(frozen=True)
class _Sample:
    """Rows are drawn by about their leverage on the curves, so that rare values are kept."""

    curves: Layout
    rarities: Floats
    dispersion: float

    @classmethod
    def of(cls, expansion: Expansion, dispersion: float, n_rows: float) -> "_Sample":
        design, masses = expansion.likelihood.design, expansion.cell_curvatures
        rarities = np.zeros(len(masses))
        for term, span in zip(design.terms, design.cell_slices, strict=True):
            if len(term.margins) < 2 and all(
                margin.functions is not None for margin in term.margins
            ):
                rarities[span] = 1 / (masses[span] + dispersion)
        rarities *= n_rows / (rarities @ masses)
        return cls(design.layout.of_curves(), rarities, dispersion)

    def chances(self, chunk: AnyChunk, curvature: Floats) -> Floats:
        """Equal rows are drawn together, as one row that counts for them all would be."""
        rarity = self.curves.read(chunk, self.curves.coarse(chunk), self.rarities)
        return np.minimum(curvature * rarity * chunk.repeats, 1)


def _grams(
    columns: DesignColumns, sample: _Sample | None, noise: Noise | None, batch: ExpandedBatch
) -> Floats:
    """BᵀWB among the columns; and with `noise`, the same with its variances over φ for W."""
    positions, weights = [], []
    for chunk, derivatives in each_chunk(batch):
        own = derivatives.curvature[None]
        if noise:
            own = np.vstack([own, noise.variances(chunk, derivatives) / noise.dispersion])
        if sample:
            chances = sample.chances(chunk, own.max(axis=0))
            drawn = np.flatnonzero(hashes.uniform_of(chunk.hashes) < chances)
        positions.append(chunk.positions_at(drawn if sample else slice(None)))
        weights.append(own[:, drawn] / chances[drawn] if sample else own)
    if sample:
        positions, weights = [np.hstack(positions)], [np.hstack(weights)]
    size = len(columns.factors)
    grams = np.zeros((2 if noise else 1, size, size))
    for at, own in zip(positions, weights, strict=True):
        for rows in row_blocks(at.shape[1], WRITTEN_ROWS):
            written = columns.at(np.ascontiguousarray(at[:, rows]))
            for gram, each in zip(grams, own[:, rows], strict=True):
                scaled = written * np.sqrt(each)
                gram += scaled @ scaled.T
    return grams


def _noise_sums(layout: Layout, noise: Noise, batch: ExpandedBatch) -> Floats:
    return layout.sums((chunk, noise.variances(chunk, own)) for chunk, own in each_chunk(batch))
