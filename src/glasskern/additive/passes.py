"""The passes over rows. Each is a function of one part whose results add up."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glasskern.additive.design import Chunk, Design, tridiagonal
from glasskern.additive.rows import Rows
from glasskern.core.losses import Loss
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Point:
    """Coefficients, and there: Σ w·loss, its gradient with the sign turned, and Σ w·Pearson²."""

    coefficients: Floats
    loss: float
    pull: Floats
    pearson: float


@dataclass(frozen=True)
class Likelihood:
    """Σᵢ wᵢ·loss(yᵢ, base + (B·coefficients)ᵢ), over rows that may be anywhere."""

    rows: Rows[list[Chunk]]
    design: Design
    loss: Loss
    base: float = 0.0

    def at(self, coefficients: Floats) -> Point:
        sums = self.rows.total(
            partial(_gradient, self.design, self.loss, self._based(coefficients))
        )
        return Point(coefficients, float(sums[-2]), sums[:-2], float(sums[-1]))

    def hessian(self, coefficients: Floats) -> Floats:
        upper = self.rows.total(
            partial(_hessian, self.design, self.loss, self._based(coefficients))
        )
        return upper + np.triu(upper, 1).T

    def term_grams(self) -> list[Floats]:
        """Each term's BᵀwB under the rows' own weights."""
        bands = self.rows.total(partial(_bands, self.design))
        return [tridiagonal(bands[block]) for block in self.design.blocks[1:]]

    def _based(self, coefficients: Floats) -> Floats:
        return np.r_[coefficients[0] + self.base, coefficients[1:]]


def _gradient(design: Design, loss: Loss, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    sums = np.zeros(design.size + 2)
    for chunk in chunks:
        value, residual, curvature = loss(chunk.y, design.scores(chunk, coefficients))
        weighted = chunk.weights * residual
        sums[:-2] += design.slot_sums(chunk, weighted)
        sums[-2] += chunk.weights @ value
        if loss.has_dispersion:
            sums[-1] += weighted @ (residual / curvature)
    return sums


def _hessian(design: Design, loss: Loss, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    weights = [
        chunk.weights * loss(chunk.y, design.scores(chunk, coefficients)).curvature
        for chunk in chunks
    ]
    return design.gram(chunks, weights)


def _bands(design: Design, chunks: list[Chunk]) -> Floats:
    return design.bands(chunks, [chunk.weights for chunk in chunks])
