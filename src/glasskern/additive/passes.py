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
    """Σᵢ wᵢ·loss(yᵢ, base + offsetᵢ + (B·coefficients)ᵢ), over rows that may be anywhere."""

    rows: Rows[list[Chunk]]
    design: Design
    loss: Loss
    base: float = 0.0

    def at(self, coefficients: Floats) -> Point:
        sums = self.rows.total(partial(_gradient, self.design, self.loss, self.based(coefficients)))
        return Point(coefficients, float(sums[-2]), sums[:-2], float(sums[-1]))

    def hessian(self, coefficients: Floats) -> Floats:
        return symmetric(
            self.rows.total(partial(_hessian, self.design, self.loss, self.based(coefficients)))
        )

    def based(self, coefficients: Floats) -> Floats:
        return np.concatenate([coefficients[:1] + self.base, coefficients[1:]])


def column_grams(rows: Rows[list[Chunk]], design: Design) -> list[Floats]:
    """Each column's BᵀwB, by the rows' counts."""
    bands = rows.total(partial(_bands, design))
    return [tridiagonal(bands[block]) for block in design.blocks[1 : 1 + len(design.axes)]]


def symmetric(upper: Floats) -> Floats:
    whole = upper + upper.T
    np.fill_diagonal(whole, upper.diagonal())
    return whole


def _gradient(design: Design, loss: Loss, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    total, pearson, residuals = 0.0, 0.0, []
    for chunk, scores in zip(chunks, design.scores(chunks, coefficients), strict=True):
        value, residual, _ = loss(chunk.y, scores)
        residuals.append(chunk.weights * residual)
        total += float(chunk.weights @ value)
        if loss.has_dispersion:
            pearson += float(chunk.weights @ loss.pearson(chunk.y, scores))
    return np.append(design.sums(chunks, residuals), (total, pearson))


def _hessian(design: Design, loss: Loss, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    scores = design.scores(chunks, coefficients)
    return design.gram(
        chunks, [c.weights * loss(c.y, f).curvature for c, f in zip(chunks, scores, strict=True)]
    )


def _bands(design: Design, chunks: list[Chunk]) -> Floats:
    return design.bands(chunks, [chunk.counts for chunk in chunks])
