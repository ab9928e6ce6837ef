"""The likelihood of a `PersonPeriodFamily`, which the solver sees as that of more rows.

Their derivatives would take rows × periods of room. So an expansion keeps only the part of η that
a row's periods share, and works them out anew in each pass.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.families.person_periods import PersonPeriodFamily
from glasskern.gam.design.chunks import Chunk, PersonPeriodChunk
from glasskern.gam.design.matrix import Layout
from glasskern.gam.solver.likelihood import (
    BatchExpansion,
    BlockLoss,
    Expansion,
    Likelihood,
    RowDerivatives,
    linear_predictor,
)
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class PersonPeriodLikelihood(Likelihood):
    family: PersonPeriodFamily

    def tables(self, coefficients: Floats) -> Floats:
        """The baseline's term is what the fit adds to the family's own baseline."""
        cells = super().tables(coefficients)
        cells[self.design.cell_slices[self._baseline]][:-1] += self.family.baseline
        return cells

    @property
    def n_reads(self) -> float:
        return self.n_rows * self.family.periods_per_row

    @property
    def uses_wild_bootstrap(self) -> bool:
        """The residuals vanish as a frailty takes them up, which would let it grow."""
        return not (self.is_even or self.design.groupings)

    def at(self, coefficients: Floats) -> Expansion:
        design, k, cells = self.design, self._baseline, self.tables(coefficients)
        batches = self.rows.map(partial(_expanded, design.layout, self.family, cells)).held()
        expansion = Expansion.of(self, coefficients, batches)
        if (found := self.family.coupling(cells[design.cell_slices[k]][:-1])) is None:
            return expansion
        functions, weight = design.terms[k].margins[0].fine_functions[:-1], self.n_rows
        descent, hessian = -found.gradient @ functions, functions.T @ found.hessian @ functions
        extra = BlockLoss(
            design.coefficient_slices[k], weight * found.value, weight * descent, weight * hessian
        )
        return replace(expansion, extra=extra)

    def with_family(self, family: Family, coefficients: Floats) -> Expansion:
        """Its baseline has taken up what the term had added."""
        coefficients = coefficients.copy()
        coefficients[self.design.coefficient_slices[self._baseline]] = 0
        return super().with_family(family, coefficients)

    @property
    def _baseline(self) -> int:
        return next(k for k, term in enumerate(self.design.terms) if term.varies_by_period)


@dataclass(frozen=True)
class _SplitExpansion(BatchExpansion):
    layout: Layout
    family: PersonPeriodFamily
    cells: Floats

    def derivatives(self, chunk: Chunk, kept: Floats) -> tuple[PersonPeriodChunk, RowDerivatives]:
        return self.with_loss(chunk, kept)[:2]

    def with_loss(
        self, chunk: Chunk, of_rows: Floats
    ) -> tuple[PersonPeriodChunk, RowDerivatives, float]:
        split, layout = PersonPeriodChunk(chunk, self.family.person_periods(chunk.y)), self.layout
        coarse = layout.coarse(chunk) if len(layout.by_period) > 1 else np.empty((0, 0))
        linear, weights = layout.at_periods(split, coarse, self.cells, of_rows), split.weights
        value, residual, curvature = self.family.period_family(split.y, linear)
        residual *= weights
        curvature *= weights
        return split, RowDerivatives(residual, curvature), float(weights @ value)


def _expanded(
    layout: Layout, family: PersonPeriodFamily, cells: Floats, chunks: list[Chunk]
) -> BatchExpansion:
    expansion, loss = _SplitExpansion([], layout.zeros(), layout, family, cells), 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for chunk in chunks:
            coarse = layout.coarse(chunk)
            expansion.keeps.append(linear_predictor(layout, cells, chunk, coarse))
            split, derivatives, own_loss = expansion.with_loss(chunk, expansion.keeps[-1])
            layout.add(split, coarse, derivatives.residual, expansion.sums)
            loss += own_loss
    expansion.sums[-1] = loss
    return expansion
