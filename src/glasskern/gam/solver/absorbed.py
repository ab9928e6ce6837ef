"""The Hessian among the random effects, which is sparse, so that they can be *absorbed*.

In the coordinates z it is D = I + σ·ZᵀWZ·σ/φ, for the groups' columns Z. Within one grouping that
is a small block for each group. Block Cholesky elimination from the finest grouping on gives a
sparse L with L·Lᵀ = D⁻¹ if they are nested. Where they cross, L leaves out how the groups of one
grouping are linked through another's, and conjugate gradients make up for that.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from glasskern.gam.design.matrix import Grouping
from glasskern.gam.solver.conjugate import conjugate_gradients
from glasskern.gam.solver.likelihood import ExpandedBatch, each_row
from glasskern.gam.solver.newton import Iterate
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# The entries of a sparse product. Only three large groupings that all cross would need more.
_MOST_ENTRIES = 2e7
# Conjugate gradients keep each step's residual, so they take a few columns at a time.
_MOST_STEPS, _SOLVED_AT_ONCE, _REDUCTION = 40, 300_000, 1e-12
# Columns: enough for a quick product, without a third array as large as S.
_MULTIPLIED_AT_ONCE = 16


class Absorbed:
    """The `groupings` at an iterate. Their `coefficients` run by grouping, node and function.

    `root` is L. For each grouping, `information` has each node's block of ZᵀWZ/φ, less what the
    groupings before it can take up.
    """

    def __init__(self, at: Iterate, groupings: Sequence[Grouping]) -> None:
        self.coefficients = np.concatenate([each.coefficients.ravel() for each in groupings])
        self.scales, self.dispersion = at.scales[self.coefficients], at.dispersion
        self.ends = np.cumsum([0, *(each.coefficients.size for each in groupings)])
        self._gram = at.expansion.rows.total(partial(_gram, groupings)) / at.dispersion
        self.information: list[Floats] = []
        parts: list[Any] = []
        for k, grouping in enumerate(groupings):
            parts.append(self._eliminated(k, grouping.n_functions, parts))
        self.root = sparse.hstack(parts, format="csr")

    def solved(self, sums: Floats) -> tuple[Floats, Floats]:
        """For S = ZᵀWB: A = σ·D⁻¹·σ·S/φ, and SᵀA.

        The groups' effects move by −A·c if B's coefficients move by c, and so they take SᵀA from
        BᵀWB. That is worked out so that an unfinished solve takes too little, never too much.
        """
        if len(self.information) == 1:  # L is exact.
            root = sparse.diags_array(self.scales / np.sqrt(self.dispersion)) @ self.root
            halves = root.T @ sums
            return root @ halves, halves.T @ halves
        scales, moves = self.scales[:, None], np.empty(sums.shape)
        taken = np.empty((sums.shape[1],) * 2)

        def product(z: Floats) -> Any:
            return z + scales * (self._gram @ (scales * z))

        def precondition(residual: Floats) -> Any:
            return self.root @ (self.root.T @ residual)

        for some in row_blocks(sums.shape[1], max(_SOLVED_AT_ONCE // len(sums), 1)):
            target = scales * sums[:, some] / self.dispersion
            moves[:, some] = conjugate_gradients(
                product, precondition, target, _MOST_STEPS, reduction=_REDUCTION
            )
        for some in row_blocks(sums.shape[1], _MULTIPLIED_AT_ONCE):
            doubled = 2 * scales * sums[:, some] - self.dispersion * product(moves[:, some])
            taken[:, some] = moves.T @ doubled
        moves *= scales
        return moves, (taken + taken.T) / 2

    def _eliminated(self, k: int, size: int, before: Sequence[Any]) -> Any:
        """Grouping k's columns of L, by Gram–Schmidt in D's inner product."""
        own, n = slice(*self.ends[k : k + 2]), len(self.scales)
        crossing = self._gram[:, own]
        columns = sparse.eye_array(n, own.stop - own.start, k=-own.start, format="csr")
        blocks = _blocks(columns, crossing, size)
        for part in before:
            along = _product((sparse.diags_array(self.scales) @ part).T, crossing)
            blocks -= _blocks(along, along, size)
            columns = columns - _product(part, along @ sparse.diags_array(self.scales[own]))
        if before:  # What L leaves out may leave less than nothing.
            values, vectors = np.linalg.eigh(blocks)
            blocks = vectors * np.maximum(values, 0)[:, None] @ vectors.mT
        self.information.append(blocks)
        scales = self.scales[own].reshape(-1, size, 1)
        roots = np.linalg.inv(np.linalg.cholesky(np.eye(size) + scales * blocks * scales.mT)).mT
        places = np.arange(len(roots) + 1)
        return columns @ sparse.bsr_array((roots, places[:-1], places)).tocsr()


def _blocks(left: Any, right: Any, size: int) -> Floats:
    """Those on the diagonal of leftᵀ·right, which is symmetric."""
    lefts, rights = ([each[:, a::size] for a in range(size)] for each in (left, right))
    blocks = np.empty((left.shape[1] // size, size, size))
    for a, b in zip(*np.triu_indices(size), strict=True):
        blocks[:, a, b] = blocks[:, b, a] = lefts[a].multiply(rights[b]).sum(axis=0)
    return blocks


def _product(left: Any, right: Any) -> Any:
    """Or zeros, if it could be too large."""
    left, right, shape = left.tocsc(), right.tocsr(), (left.shape[0], right.shape[1])
    most = min(np.diff(left.indptr) @ np.diff(right.indptr).astype(float), shape[0] * shape[1])
    return (left @ right).tocsr() if most <= _MOST_ENTRIES else sparse.csr_array(shape)


def group_columns(groupings: Sequence[Grouping], positions: Floats) -> Any:
    """Z at some rows, as sparse rows × coefficients."""
    places, values, start = [], [], 0
    for each in groupings:
        nodes, functions = each.at(positions)
        places.append(start + nodes * each.n_functions + np.arange(each.n_functions)[:, None])
        values.append(functions)
        start += each.coefficients.size
    entries, at = np.vstack(values).T, np.vstack(places).T
    starts = np.arange(len(entries) + 1) * entries.shape[1]
    return sparse.csr_array((entries.ravel(), at.ravel(), starts), (len(entries), start))


def _gram(groupings: Sequence[Grouping], batch: ExpandedBatch) -> Any:
    parts = [
        sparse.diags_array(np.sqrt(own.curvature)) @ group_columns(groupings, chunk.positions)
        for chunk, own in each_row(batch)
    ]
    columns = sparse.vstack(parts, format="csr")
    return columns.T.tocsr() @ columns
