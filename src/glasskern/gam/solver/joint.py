"""The objective of a family with K predictors on one design, for `newton.solve`.

Each predictor keeps its own prior, and its own diagonal block of the Hessian, which steers the
steps. The blocks between predictors enter through the family's product with its Hessian. A pass
serves eight predictors at once, one in each lane.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.lanes import LANES
from glasskern.gam.design.matrix import Design, Layout
from glasskern.gam.solver.block import DenseBlock, Preconditioner
from glasskern.gam.solver.conjugate import Operator
from glasskern.gam.solver.likelihood import BatchExpansion, Expansion, RowDerivatives
from glasskern.gam.solver.newton import Iterate, Point, Solution, solve
from glasskern.rows.batches import Batches
from glasskern.runtime.progress import Progress
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats


def solve_jointly(
    family: Family,
    starts: Sequence[Iterate],
    blocks: Sequence[DenseBlock],
    tol: float,
    max_iter: int,
    progress: Progress,
) -> Solution:
    """From the fits of the family's `per_predictor`, whose smoothing it keeps.

    Under uneven weights each has its own φ. The joint loss has one, and the priors make up. Their
    `blocks` steer every step, since K new ones cost more than the steps that they would save.
    """
    shared = float(np.mean([each.dispersion for each in starts]))
    starts = [each.with_dispersion(shared) for each in starts]
    first = _at(family, starts, [each.expansion.coefficients for each in starts])
    solution = solve(first, tol, max_iter, progress, [replace(b, stale=np.inf) for b in blocks])
    return solution._replace(blocks=[each.final_block() for each in solution.predictors])


@dataclass(frozen=True)
class JointIterate(Point):
    """z is the predictors' end to end. `hessians` has each chunk's product with its Hessians."""

    family: Family
    members: list[Iterate]
    hessians: Batches[list[Operator]]
    # An inner step takes K times the room and the time, and the start is further off.
    most_inner_steps, reduction = 30, 0.1

    @property
    def predictors(self) -> list[Iterate]:
        return self.members

    @cached_property
    def z(self) -> Floats:
        return np.concatenate([each.z for each in self.members])

    @cached_property
    def gradient(self) -> Floats:
        return np.concatenate([each.gradient for each in self.members])

    def at(self, z: Floats) -> "JointIterate":
        coefficients = self._scales * z.reshape(self._scales.shape)
        return _at(self.family, self.members, list(coefficients))

    def hessian_times(self, vector: Floats) -> Floats:
        first = self.members[0]
        tables = _tables(first.design, self._scales * vector.reshape(self._scales.shape))
        rows = first.expansion.likelihood.rows.zip(self.hessians)
        sums = rows.total(partial(_product, first.design.layout, tables, len(self.members)))
        image = np.hstack([first.design.projected(each) for each in sums]).T[: len(self.members)]
        return (self._scales * image).ravel() / first.dispersion + vector

    def preconditioner(self, blocks: Sequence[DenseBlock]) -> Operator:
        """Each predictor's own. But a function added to all may meet nothing but the prior."""
        each = zip(self.members, blocks, strict=True)
        own = [Preconditioner(block, one.scales, one.dispersion) for one, block in each]
        inverses = 1 / np.maximum(self._scales, 1e-100)
        direction = self.family.is_shift_invariant * inverses / np.linalg.norm(inverses, axis=0)

        def common(vectors: Floats) -> Floats:
            return direction * np.sum(direction * vectors, axis=0)

        def precondition(vector: Floats) -> Floats:
            vectors = vector.reshape(direction.shape)
            shared = common(vectors)
            solved = np.array([one(v) for one, v in zip(own, vectors - shared, strict=True)])
            return (solved - common(solved) + shared).ravel()

        return precondition

    @cached_property
    def _scales(self) -> Floats:
        return np.array([each.scales for each in self.members])


def _at(family: Family, starts: Sequence[Iterate], coefficients: list[Floats]) -> JointIterate:
    likelihoods = [each.expansion.likelihood for each in starts]
    rows, design = likelihoods[0].rows, likelihoods[0].design
    bases = np.array([each.base for each in likelihoods])
    work = partial(_expanded, design.layout, family, _tables(design, np.array(coefficients)), bases)
    expanded = rows.map(work).held()
    sums, members = expanded.total(_sums_of), []
    for k, start in enumerate(starts):
        own = Expansion(likelihoods[k], coefficients[k], sums[k], expanded.map(itemgetter(k)))
        members.append(replace(start, expansion=own))
    return JointIterate(family, members, expanded.map(itemgetter(-1)).held())


def _in_lanes(values: Floats) -> list[Floats]:
    """From K × n, arrays of n × lanes. Spare lanes hold 0."""
    padded = np.pad(values, ((0, -len(values) % LANES), (0, 0)))
    return [np.ascontiguousarray(padded[some].T) for some in row_blocks(len(padded), LANES)]


def _tables(design: Design, coefficients: Floats) -> list[Floats]:
    return [design.tables(each) for each in _in_lanes(coefficients)]


def _read(layout: Layout, chunk: Chunk, coarse: Floats, tables: list[Floats], k: int) -> Floats:
    """k predictors × rows."""
    values = np.hstack([layout.read(chunk, coarse, cells) for cells in tables])
    return np.ascontiguousarray(values[:, :k].T)


def _add(layout: Layout, chunk: Chunk, coarse: Floats, values: Floats, sums: list[Floats]) -> None:
    for own, cells in zip(_in_lanes(values), sums, strict=True):
        layout.add(chunk, coarse, own, cells)


def _expanded(
    layout: Layout, family: Family, tables: list[Floats], bases: Floats, chunks: list[Chunk]
) -> list:
    """For each predictor its `BatchExpansion`, and last the chunks' products with the Hessian."""
    sums = [layout.zeros((LANES,)) for _ in tables]
    loss, derivatives, hessians = 0.0, [], []
    for chunk in chunks:
        assert chunk.offset is None, "An offset belongs to one predictor."
        coarse, weights = layout.coarse(chunk), chunk.loss_weights
        linear = _read(layout, chunk, coarse, tables, len(bases)) + bases[:, None]
        (value, residual, curvature), hessian_times = family.joint(chunk.y, linear)
        loss += float(weights @ value)
        residual *= weights
        derivatives.append(list(map(RowDerivatives, residual, weights * curvature)))
        hessians.append(hessian_times)
        _add(layout, chunk, coarse, residual, sums)
    cells = np.hstack(sums)
    cells[-1] = loss
    by_predictor = zip(zip(*derivatives, strict=True), cells.T, strict=False)
    return [*(BatchExpansion(list(kept), own) for kept, own in by_predictor), hessians]


def _sums_of(expanded: list) -> Floats:
    return np.array([each.sums for each in expanded[:-1]])


def _product(
    layout: Layout, tables: list[Floats], k: int, batch: tuple[list[Chunk], list[Operator]]
) -> Floats:
    sums = [layout.zeros((LANES,)) for _ in tables]
    for chunk, hessian_times in zip(*batch, strict=True):
        coarse = layout.coarse(chunk)
        values = hessian_times(_read(layout, chunk, coarse, tables, k))
        _add(layout, chunk, coarse, chunk.loss_weights * values, sums)
    return np.array(sums)
