"""The passes over rows. Each is a function of one part whose results add up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.solver.hessians import Hessian, WholeHessian
from glasskern.additive.solver.sketch import Sketch
from glasskern.additive.terms.design import Chunk, Design, tridiagonal
from glasskern.families.base import Family
from glasskern.rows.batches import Batches
from glasskern.runtime.values import Floats

RowWeights = Callable[[list[Chunk]], list[Floats]]
"""From a part's chunks to the diagonal of W."""

# A Hessian is sketched if it is too large to factor, or if many rows make it dear: the work is in
# updates of a pair of columns at a row. With few rows, all ties matter to the smoothing.
_MOST_WHOLE = 4500
_MOST_WORK = 1e7
_FEW_ROWS = 30_000


@dataclass(frozen=True)
class Visit:
    """Coefficients, and there: Σ w·loss, and its gradient with the sign turned."""

    coefficients: Floats
    loss: float
    pull: Floats


@dataclass(frozen=True)
class Likelihood:
    """Σᵢ wᵢ·loss(yᵢ, base + offsetᵢ + (B·coefficients)ᵢ), over rows that may be anywhere.

    With `probes`, a few functions of each column, a large problem's Hessian is sketched.
    """

    rows: Batches[list[Chunk]]
    design: Design
    family: Family
    base: float = 0.0
    n_rows: float = 0.0
    probes: Sequence[Floats] = ()

    @property
    def is_sketched(self) -> bool:
        columns, products = len(self.design.axes), sum(len(p.picks) for p in self.design.pairs)
        work = self.n_rows * (columns**2 / 2 + columns * products / 8 + products**2 / 400)
        is_dear = work > _MOST_WORK and self.n_rows > _FEW_ROWS
        return bool(self.probes) and (is_dear or self.design.size > _MOST_WHOLE)

    def whole_if_possible(self) -> "Likelihood":
        return replace(self, probes=()) if self.design.size <= _MOST_WHOLE else self

    def at(self, coefficients: Floats) -> Visit:
        sums = self.rows.total(
            partial(_gradient, self.design, self.family, self.based(coefficients))
        )
        return Visit(coefficients, float(sums[-1]), sums[:-1])

    def hessian(self, coefficients: Floats) -> Hessian:
        return self.hessian_by(
            partial(_curvatures, self.design, self.family, self.based(coefficients))
        )

    def hessian_by(self, weights: RowWeights) -> Hessian:
        if self.is_sketched:
            sketch = Sketch(self.design, self.probes)
            return sketch.hessian(self.rows.total(partial(_weighted, sketch.sums, weights)))
        upper = self.rows.total(partial(_weighted, self.design.gram, weights))
        return WholeHessian(symmetric(upper), self.design.blocks)

    def based(self, coefficients: Floats) -> Floats:
        return np.concatenate([coefficients[:1] + self.base, coefficients[1:]])


def column_grams(rows: Batches[list[Chunk]], design: Design) -> list[Floats]:
    """Each column's BᵀwB, by the rows' counts."""
    bands = rows.total(partial(_bands, design))
    return [tridiagonal(bands[block]) for block in design.blocks[1 : 1 + len(design.axes)]]


def symmetric(upper: Floats) -> Floats:
    whole = upper + upper.T
    np.fill_diagonal(whole, upper.diagonal())
    return whole


def _gradient(design: Design, family: Family, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    total = np.zeros(1)

    def residuals() -> Iterator[Floats]:
        # One chunk at a time, so that it is still in cache when its residuals are summed.
        for chunk, scores in zip(chunks, design.each_score(chunks, coefficients), strict=True):
            value, residual, _ = family(chunk.y, scores)
            total[0] += chunk.weights @ value
            yield chunk.weights * residual

    return np.append(design.sums(chunks, residuals()), total)


def _curvatures(
    design: Design, family: Family, coefficients: Floats, chunks: list[Chunk]
) -> list[Floats]:
    scores = design.each_score(chunks, coefficients)
    return [c.weights * family(c.y, f).curvature for c, f in zip(chunks, scores, strict=True)]


def _weighted(
    work: Callable[[list[Chunk], list[Floats]], Floats], weights: RowWeights, chunks: list[Chunk]
) -> Floats:
    return work(chunks, weights(chunks))


def _bands(design: Design, chunks: list[Chunk]) -> Floats:
    return design.bands(chunks, [chunk.counts for chunk in chunks])
