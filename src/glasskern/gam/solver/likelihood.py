"""The loss Σᵢ wᵢ·loss(yᵢ, ηᵢ) as a function of the coefficients, and its quadratic expansion.

Every function here that takes chunks is one pass over rows, whose results add up.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from glasskern.families.base import Family
from glasskern.families.staged import StagedFamily
from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk, Chunk, PlacedRows, SplitChunk
from glasskern.gam.design.matrix import Design, Layout
from glasskern.rows.batches import Batches
from glasskern.runtime.values import Floats, Ints

_UNTOUCHED_BY_INFLATION = ("descent", "diagonal", "cell_curvatures")


class RowDerivatives(NamedTuple):
    """For one chunk, times the weights: minus the loss's derivative in η, and its second, W.

    A squared residual times its `inflation` is what it would be had the fit not followed the row.
    That is one for each row, even beside the derivatives of pieces.
    """

    residual: Floats
    curvature: Floats
    inflation: Floats | float = 1.0


class BatchExpansion(NamedTuple):
    """`sums` holds the residuals' sums at the cells, and then the loss."""

    derivatives: list[RowDerivatives]
    sums: Floats
    inflations: Sequence[Floats] = ()


class SplitExpansion(NamedTuple):
    """For rows in stages. The pieces' derivatives would take rows × stages of room.

    So it keeps only the part of η that a row's pieces share, and works them out in each pass.
    """

    of_rows: list[Floats]
    sums: Floats
    at_pieces: Callable[[Chunk, Floats], tuple[SplitChunk, RowDerivatives, float]]
    inflations: Sequence[Floats] = ()


ExpandedBatch = tuple[list[Chunk], BatchExpansion | SplitExpansion]


class BaselineLoss(NamedTuple):
    """A family's `Coupling` over all rows, in the coefficients of the baseline's `block`."""

    block: slice
    value: float
    descent: Floats
    hessian: Floats


@dataclass(frozen=True)
class Likelihood:
    """η is `base`, plus any offset, plus B·coefficients.

    The weights sum to `n_rows`, the number of observations. If it `is_even`, each of those weighs
    1. `orientation` is ±1, and turns when the target does.
    """

    rows: PlacedRows
    design: Design
    family: Family
    base: float
    n_rows: float
    is_even: bool
    orientation: float

    def tables(self, coefficients: Floats) -> Floats:
        """The design's, with `base` and any starting baseline added in."""
        cells = self.design.tables(coefficients)
        cells[0] += self.base
        if isinstance(self.family, StagedFamily):
            cells[self.design.spans[self.design.baseline]][:-1] += self.family.baseline
        return cells

    @property
    def n_pieces(self) -> float:
        """About how many pieces a pass reads. A row that is not split counts as one."""
        if isinstance(self.family, StagedFamily):
            return self.n_rows * self.family.pieces_per_row
        return self.n_rows

    def at(self, coefficients: Floats) -> "Expansion":
        layout, family, cells = self.design.layout, self.family, self.tables(coefficients)
        work: Callable[[list[Chunk]], Any]
        if isinstance(family, StagedFamily):
            work = partial(_split_expanded, layout, family, cells)
            baseline_loss = self._baseline_loss(family, cells)
        else:
            work, baseline_loss = partial(_expanded, layout, family, cells), None
        expanded: Batches[Any] = self.rows.map(work).held()
        return Expansion(self, coefficients, expanded.total(_sums_of), expanded, baseline_loss)

    def total(self, coefficients: Floats, function: Callable[[Chunk, Floats], Any]) -> Any:
        """The sum over the chunks of `function` of each and its η."""
        return self.rows.total(
            partial(_summed, self.design.layout, self.tables(coefficients), function)
        )

    def _baseline_loss(self, family: StagedFamily, cells: Floats) -> BaselineLoss | None:
        design, k, weight = self.design, self.design.baseline, self.n_rows
        if (found := family.coupling(cells[design.spans[k]][:-1])) is None:
            return None
        functions = design.terms[k].sides[0].fine_functions[:-1]
        descent, hessian = -found.gradient @ functions, functions.T @ found.hessian @ functions
        return BaselineLoss(
            design.blocks[k], weight * found.value, weight * descent, weight * hessian
        )


@dataclass(frozen=True)
class Expansion:
    """The loss at some coefficients, with its derivatives. `sums` adds up those of the batches."""

    likelihood: Likelihood
    coefficients: Floats
    sums: Floats
    batches: Batches[BatchExpansion | SplitExpansion]
    baseline_loss: BaselineLoss | None = None

    @property
    def loss(self) -> float:
        return float(self.sums[-1] + (self.baseline_loss.value if self.baseline_loss else 0))

    @cached_property
    def descent(self) -> Floats:
        """Minus the gradient."""
        descent = self.likelihood.design.projected(self.sums)
        if extra := self.baseline_loss:
            descent[extra.block] += extra.descent
        return descent

    @cached_property
    def rows(self) -> Batches[ExpandedBatch]:
        return self.likelihood.rows.zip(self.batches.held())

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of the Hessian BᵀWB, approximately."""
        diagonal = self.likelihood.design.diagonal(self.cell_curvatures)
        if extra := self.baseline_loss:
            diagonal[extra.block] += extra.hessian.diagonal()
        return diagonal

    def hessian_times(self, vector: Floats) -> Floats:
        design = self.likelihood.design
        sums = self.rows.total(partial(_product, design.layout, design.tables(vector)))
        image = design.projected(sums)
        if extra := self.baseline_loss:
            image[extra.block] += extra.hessian @ vector[extra.block]
        return image

    def with_inflations(self, variances: Floats, mean_odds: float) -> "Expansion":
        """With each row's inflation (1 + o)²/(1 + ō), for the odds o = h/(1 − h) of its leverage.

        For an ordinary row that is the sandwich estimator HC2, and for a row that the fit follows
        closely it is the jackknife, HC3. o is the row's W times the variance that independent
        coefficients of these `variances` give its η.
        """
        design = self.likelihood.design
        work = partial(
            _with_inflations, design.layout, design.variance_tables(variances), mean_odds
        )
        inflated = replace(self, batches=self.rows.map(work).held())
        vars(inflated).update({k: v for k, v in vars(self).items() if k in _UNTOUCHED_BY_INFLATION})
        return inflated

    def add_baseline_hessian(self, hessian: Floats, chosen: Ints) -> None:
        """Add the Hessian of any `baseline_loss`, in place, to one among the `chosen`."""
        if extra := self.baseline_loss:
            among = slice(*np.searchsorted(chosen, (extra.block.start, extra.block.stop)))
            own = chosen[among] - extra.block.start
            hessian[among, among] += extra.hessian[np.ix_(own, own)]

    @cached_property
    def cell_curvatures(self) -> Floats:
        """The sums of W at the cells. The first is that over all rows."""
        return self.rows.total(partial(_curvature_sums, self.likelihood.design.layout))


def linear_predictor(layout: Layout, cells: Floats, chunk: Chunk, coarse: Floats) -> Floats:
    linear = layout.read(chunk, coarse, cells)
    return linear if chunk.offset is None else linear + chunk.offset


def each_chunk(batch: ExpandedBatch) -> Iterator[tuple[AnyChunk, RowDerivatives]]:
    chunks, expansion = batch
    for k, rows in enumerate(chunks):
        chunk: AnyChunk = rows
        if isinstance(expansion, BatchExpansion):
            own = expansion.derivatives[k]
        else:
            chunk, own, _ = expansion.at_pieces(rows, expansion.of_rows[k])
        yield (
            chunk,
            own._replace(inflation=expansion.inflations[k]) if expansion.inflations else own,
        )


def each_row(batch: ExpandedBatch) -> Iterator[tuple[Chunk, RowDerivatives]]:
    """`each_chunk`, with any pieces of a row added up."""
    for chunk, own in each_chunk(batch):
        sums = chunk.by_row(own.residual), chunk.by_row(own.curvature)
        yield chunk.rows, RowDerivatives(*sums, own.inflation)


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


def _with_inflations(
    layout: Layout, variances: Floats, mean_odds: float, batch: ExpandedBatch
) -> BatchExpansion | SplitExpansion:
    inflations = []
    for chunk, own in each_row(batch):
        odds = layout.read(chunk, layout.coarse(chunk), variances) * own.curvature * chunk.copies
        inflations.append((1 + odds) ** 2 / (1 + mean_odds))
    return batch[1]._replace(inflations=inflations)


def _split_expanded(
    layout: Layout, family: StagedFamily, cells: Floats, chunks: list[Chunk]
) -> SplitExpansion:
    at_pieces = partial(_at_pieces, layout, family, cells)
    sums, of_rows, loss = layout.zeros(), [], 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for chunk in chunks:
            coarse = layout.coarse(chunk)
            of_rows.append(linear_predictor(layout, cells, chunk, coarse))
            split, derivatives, own_loss = at_pieces(chunk, of_rows[-1])
            layout.add(split, coarse, derivatives.residual, sums)
            loss += own_loss
    sums[-1] = loss
    return SplitExpansion(of_rows, sums, at_pieces)


def _at_pieces(
    layout: Layout,
    family: StagedFamily,
    cells: Floats,
    chunk: Chunk,
    of_rows: Floats,
) -> tuple[SplitChunk, RowDerivatives, float]:
    """The pieces, their derivatives and their loss."""
    split = SplitChunk(chunk, family.pieces(chunk.y))
    coarse = layout.coarse(chunk) if len(layout.staged) > 1 else np.empty((0, 0))
    linear, weights = layout.at_pieces(split, coarse, cells, of_rows), split.weights
    value, residual, curvature = family.piece_family(split.y, linear)
    residual *= weights
    curvature *= weights
    return split, RowDerivatives(residual, curvature), float(weights @ value)


def _sums_of(expansion: BatchExpansion | SplitExpansion) -> Floats:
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
    return layout.sums((chunk, own.curvature) for chunk, own in each_chunk(batch))
