"""The loss Σᵢ wᵢ·loss(yᵢ, ηᵢ) as a function of the coefficients, and its quadratic expansion.

Every function here that takes chunks is one pass over rows, whose results add up.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk, Chunk, PlacedRows
from glasskern.gam.design.matrix import Design, Layout
from glasskern.rows.batches import Batches
from glasskern.runtime.values import Floats, Ints

_UNTOUCHED_BY_INFLATION = ("descent", "diagonal", "cell_curvatures")


class RowDerivatives(NamedTuple):
    """For one chunk, times the weights: minus the loss's derivative in η, and its second, W.

    A squared residual times its `inflation` is what it would be had the fit not followed the row.
    That is one for each row, even beside the derivatives of its person-periods.
    """

    residual: Floats
    curvature: Floats
    inflation: Floats | float = 1.0


@dataclass(frozen=True)
class BatchExpansion:
    """`sums` holds the residuals' sums at the cells, and then the loss.

    What it `keeps` of each chunk gives that chunk's `derivatives`.
    """

    keeps: list[Any]
    sums: Floats
    inflations: Sequence[Floats] = field(default=(), kw_only=True)

    def derivatives(self, chunk: Chunk, kept: Any) -> tuple[AnyChunk, RowDerivatives]:
        return chunk, kept


ExpandedBatch = tuple[list[Chunk], BatchExpansion]


class BlockLoss(NamedTuple):
    """A part of the loss that reads one `block` of coefficients directly, and no rows."""

    block: slice
    value: float
    descent: Floats
    hessian: Floats


_NO_LOSS = BlockLoss(slice(0, 0), 0.0, np.empty(0), np.empty((0, 0)))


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
        """The design's, with `base` added in."""
        cells = self.design.tables(coefficients)
        cells[0] += self.base
        return cells

    @property
    def n_reads(self) -> float:
        """About how many values of η a pass works out."""
        return self.n_rows

    @property
    def n_free(self) -> int:
        """The number of predictors that this one stands for."""
        return 1

    @property
    def has_known_noise(self) -> bool:
        """Whether a row's mean settles its variance, as that of a class of even weight does."""
        return self.is_even and not (self.family.has_dispersion or self.family.has_overdispersion)

    @property
    def uses_wild_bootstrap(self) -> bool:
        """Whether the noise is to be the rows' own, as in the wild bootstrap, or the model's."""
        return self.design.has_clusters or not self.has_known_noise

    def at(self, coefficients: Floats) -> "Expansion":
        work = partial(_expanded, self.design.layout, self.family, self.tables(coefficients))
        return Expansion.of(self, coefficients, self.rows.map(work).held())

    def with_family(self, family: Family, coefficients: Floats) -> "Expansion":
        """The expansion under a family whose parameters were estimated anew."""
        return replace(self, family=family).at(coefficients)

    def total(self, coefficients: Floats, function: Callable[[Chunk, Floats], Any]) -> Any:
        """The sum over the chunks of `function` of each and its η."""
        cells = self.tables(coefficients)
        return self.rows.total(partial(_summed, self.design.layout, cells, function))


@dataclass(frozen=True)
class Expansion:
    """The loss at some coefficients, with its derivatives. `sums` adds up those of the batches."""

    likelihood: Likelihood
    coefficients: Floats
    sums: Floats
    batches: Batches[BatchExpansion]
    extra: BlockLoss = _NO_LOSS

    @staticmethod
    def of(
        likelihood: Likelihood, coefficients: Floats, batches: Batches[BatchExpansion]
    ) -> "Expansion":
        return Expansion(likelihood, coefficients, batches.total(_sums_of), batches)

    @property
    def members(self) -> list["Expansion"]:
        """One for each of the family's predictors."""
        return [self]

    @property
    def loss(self) -> float:
        return float(self.sums[-1] + self.extra.value)

    @cached_property
    def descent(self) -> Floats:
        """Minus the gradient."""
        descent = self.likelihood.design.projected(self.sums)
        descent[self.extra.block] += self.extra.descent
        return descent

    @cached_property
    def rows(self) -> Batches[ExpandedBatch]:
        return self.likelihood.rows.zip(self.batches.held())

    @cached_property
    def cell_curvatures(self) -> Floats:
        """The sums of W at the cells. The first is that over all rows."""
        return self.rows.total(partial(_curvature_sums, self.likelihood.design.layout))

    @cached_property
    def diagonal(self) -> Floats:
        """The diagonal of the Hessian BᵀWB, approximately."""
        diagonal = self.likelihood.design.diagonal(self.cell_curvatures)
        diagonal[self.extra.block] += self.extra.hessian.diagonal()
        return diagonal

    def hessian_times(self, vector: Floats) -> Floats:
        design = self.likelihood.design
        sums = self.rows.total(partial(_product, design.layout, design.tables(vector)))
        image = design.projected(sums)
        image[self.extra.block] += self.extra.hessian @ vector[self.extra.block]
        return image

    def add_extra_hessian(self, hessian: Floats, chosen: Ints) -> None:
        """In place, to a Hessian among the `chosen` coefficients."""
        block = self.extra.block
        among = slice(*np.searchsorted(chosen, (block.start, block.stop)))
        own = chosen[among] - block.start
        hessian[among, among] += self.extra.hessian[np.ix_(own, own)]

    def with_inflations(self, variances: Floats, mean_odds: float) -> "Expansion":
        """With each row's inflation (1 + o)²/(1 + ō), for the odds o = h/(1 − h) of its leverage.

        For an ordinary row that is the sandwich estimator HC2, and for a row that the fit follows
        closely it is the jackknife, HC3. o is the row's W times the variance that independent
        coefficients of these `variances` give its η.
        """
        design = self.likelihood.design
        tables = design.variance_tables(variances)
        work = partial(_with_inflations, design.layout, tables, mean_odds)
        inflated = replace(self, batches=self.rows.map(work).held())
        vars(inflated).update({k: v for k, v in vars(self).items() if k in _UNTOUCHED_BY_INFLATION})
        return inflated


def linear_predictor(layout: Layout, cells: Floats, chunk: Chunk, coarse: Floats) -> Floats:
    linear = layout.read(chunk, coarse, cells)
    return linear if chunk.offset is None else linear + chunk.offset


def each_chunk(batch: ExpandedBatch) -> Iterator[tuple[AnyChunk, RowDerivatives]]:
    chunks, expansion = batch
    for k, rows in enumerate(chunks):
        chunk, own = expansion.derivatives(rows, expansion.keeps[k])
        if expansion.inflations:
            own = own._replace(inflation=expansion.inflations[k])
        yield chunk, own


def each_row(batch: ExpandedBatch) -> Iterator[tuple[Chunk, RowDerivatives]]:
    """`each_chunk`, with any person-periods of a row added up."""
    for chunk, own in each_chunk(batch):
        sums = chunk.by_row(own.residual), chunk.by_row(own.curvature)
        yield chunk.rows, RowDerivatives(*sums, own.inflation)


def _expanded(layout: Layout, family: Family, cells: Floats, chunks: list[Chunk]) -> BatchExpansion:
    sums, derivatives, loss = layout.zeros(), [], 0.0
    with np.errstate(over="ignore", invalid="ignore"):  # A step that is far too long is refused.
        for chunk in chunks:
            coarse, weights = layout.coarse(chunk), chunk.loss_weights
            linear = linear_predictor(layout, cells, chunk, coarse)
            value, residual, curvature = family(chunk.y, linear)
            loss += float(weights @ value)
            curvature = weights if family.is_quadratic else weights * curvature
            derivatives.append(RowDerivatives(weights * residual, curvature))
            layout.add(chunk, coarse, derivatives[-1].residual, sums)
    sums[-1] = loss  # A spare cell.
    return BatchExpansion(derivatives, sums)


def _with_inflations(
    layout: Layout, variances: Floats, mean_odds: float, batch: ExpandedBatch
) -> BatchExpansion:
    inflations = []
    for chunk, own in each_row(batch):
        odds = layout.read(chunk, layout.coarse(chunk), variances) * own.curvature * chunk.copies
        inflations.append((1 + odds) ** 2 / (1 + mean_odds))
    return replace(batch[1], inflations=inflations)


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
    return layout.sums((chunk, own.curvature) for chunk, own in each_chunk(batch))
