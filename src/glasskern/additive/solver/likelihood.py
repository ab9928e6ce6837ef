"""The loss Σᵢ wᵢ·loss(yᵢ, ηᵢ) as a function of the coefficients, and its quadratic expansion.

Every function here that takes chunks is one pass over rows, whose results add up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from glasskern.additive.terms import loops
from glasskern.additive.terms.design import Design, Layout
from glasskern.additive.terms.placing import Chunk, PlacedRows
from glasskern.families.base import Family
from glasskern.rows.batches import Batches
from glasskern.runtime.values import Floats


class RowDerivatives(NamedTuple):
    """For one chunk, times the weights: minus the loss's derivative in η, and its second, W."""

    residual: Floats
    curvature: Floats


class BatchExpansion(NamedTuple):
    """`sums` holds the residuals' sums at the cells, and then the loss."""

    derivatives: list[RowDerivatives]
    sums: Floats


ExpandedBatch = tuple[list[Chunk], BatchExpansion]


@dataclass(frozen=True)
class Likelihood:
    """η is `base`, plus any offset, plus B·coefficients.

    The weights sum to `n_rows`. Unless they are relative, they count rows. `orientation` is
    ±1, and turns when the target does.
    """

    rows: PlacedRows
    design: Design
    family: Family
    base: float
    n_rows: float
    is_relative: bool
    orientation: float

    def tables(self, coefficients: Floats) -> Floats:
        cells = self.design.tables(coefficients)
        cells[0] += self.base
        return cells

    def at(self, coefficients: Floats) -> "Expansion":
        work = partial(_expanded, self.design.layout, self.family, self.tables(coefficients))
        expanded = self.rows.map(work).held()
        return Expansion(self, coefficients, expanded.total(_sums_of), expanded)

    def total(self, coefficients: Floats, function: Callable[[Chunk, Floats], Any]) -> Any:
        """The sum over the chunks of `function` of each and its η."""
        return self.rows.total(
            partial(_summed, self.design.layout, self.tables(coefficients), function)
        )


@dataclass(frozen=True)
class Expansion:
    """The loss at some coefficients, with its derivatives. `sums` adds up those of the batches."""

    likelihood: Likelihood
    coefficients: Floats
    sums: Floats
    batches: Batches[BatchExpansion]

    @property
    def loss(self) -> float:
        return float(self.sums[-1])

    @cached_property
    def descent(self) -> Floats:
        """Minus the gradient."""
        return self.likelihood.design.projected(self.sums)

    @cached_property
    def rows(self) -> Batches[ExpandedBatch]:
        return self.likelihood.rows.zip(self.batches.held())

    @cached_property
    def diagonal(self) -> Floats:
        """About that of the Hessian BᵀWB."""
        return self.likelihood.design.diagonal(self.cell_curvatures)

    def hessian_times(self, vector: Floats) -> Floats:
        design = self.likelihood.design
        return design.projected(
            self.rows.total(partial(_product, design.layout, design.tables(vector)))
        )

    @cached_property
    def cell_curvatures(self) -> Floats:
        """The sums of W at the cells. The first is that over all rows."""
        return self.rows.total(partial(_curvature_sums, self.likelihood.design.layout))


def linear_predictor(layout: Layout, cells: Floats, chunk: Chunk, coarse: Floats) -> Floats:
    linear = layout.read(chunk, coarse, cells)
    return linear if chunk.offset is None else linear + chunk.offset


def each_chunk(batch: ExpandedBatch) -> "zip[tuple[Chunk, RowDerivatives]]":
    return zip(batch[0], batch[1].derivatives, strict=True)


def _expanded(layout: Layout, family: Family, cells: Floats, chunks: list[Chunk]) -> BatchExpansion:
    sums, derivatives, loss = layout.zeros(), [], 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # A step that is far too long is refused.
        for chunk in chunks:
            coarse, weights = layout.coarse(chunk), chunk.loss_weights
            value, residual, curvature = family(
                chunk.y, linear_predictor(layout, cells, chunk, coarse)
            )
            loss += float(weights @ value)
            curvature = weights if family.is_quadratic else weights * curvature
            derivatives.append(RowDerivatives(weights * residual, curvature))
            layout.add(chunk, coarse, derivatives[-1].residual, sums)
    sums[-1] = loss  # A spare cell.
    return BatchExpansion(derivatives, sums)


def _sums_of(expansion: BatchExpansion) -> Floats:
    return expansion.sums.copy()


def _summed(
    layout: Layout, cells: Floats, function: Callable[[Chunk, Floats], Any], chunks: list[Chunk]
) -> Any:
    found = [function(c, linear_predictor(layout, cells, c, layout.coarse(c))) for c in chunks]
    return sum(found[1:], found[0])


def _product(layout: Layout, cells: Floats, batch: ExpandedBatch) -> Floats:
    sums = layout.zeros(cells.shape[1:])
    for chunk, derivatives in each_chunk(batch):
        coarse = layout.coarse(chunk)
        values = layout.read(chunk, coarse, cells)
        layout.add(chunk, coarse, loops.scaled_rows(values, derivatives.curvature), sums)
    return sums


def _curvature_sums(layout: Layout, batch: ExpandedBatch) -> Floats:
    return layout.sums(batch[0], (each.curvature for each in batch[1].derivatives))
