"""The pass that sketches a Hessian, in time linear in the columns but for one small product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasskern.additive.solver.hessians import SketchedHessian
from glasskern.additive.terms import loops
from glasskern.additive.terms.design import Chunk, Design, Pair, tridiagonal
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

_BLOCK_ROWS = 1024
_PAIR_PROBES = 10


@dataclass(frozen=True)
class Sketch:
    """`probes` holds `loops.PROBES` functions of each column, at its slots."""

    design: Design
    probes: Sequence[Floats]

    @cached_property
    def _leading(self) -> Design:
        return self.design.with_pairs([pair.cut(_PAIR_PROBES) for pair in self.design.pairs])

    def sums(self, chunks: Sequence[Chunk], weights: Sequence[Floats]) -> Floats:
        """The columns' bands, the pairs' cell moments and the probes' Gram matrix, end to end."""
        design, leading = self.design, self._leading
        n_pair_probes = sum(len(pair.picks) for pair in leading.pairs)
        gram = np.zeros((1 + loops.PROBES * len(self.probes) + n_pair_probes,) * 2)
        moments = [np.zeros((len(pair.left), len(pair.right), 3, 3)) for pair in design.pairs]
        table = np.vstack([*self.probes, np.zeros(loops.PROBES)])
        values = np.empty((_BLOCK_ROWS, len(gram)))
        for chunk, per_row in zip(chunks, weights, strict=True):
            for pair, cells in zip(design.pairs, moments, strict=True):
                loops.add_cell_moments(
                    chunk.positions[pair.first], chunk.positions[pair.second], per_row, cells
                )
            roots = np.sqrt(per_row)
            for rows in row_blocks(len(roots), _BLOCK_ROWS):
                Z = values[: rows.stop - rows.start]
                loops.write_probes(
                    chunk.positions,
                    np.arange(rows.start, rows.stop),
                    design.starts - 1,
                    table,
                    roots,
                    Z,
                )
                if n_pair_probes:
                    Z[:, -n_pair_probes:] = (
                        leading.pair_rows(chunk.positions[:, rows]) * roots[rows, None]
                    )
                gram += Z.T @ Z
        return np.concatenate([design.bands(chunks, weights), *moments, gram], axis=None)

    def hessian(self, sums: Floats) -> SketchedHessian:
        design, n_columns = self.design, len(self.probes)
        sizes = [
            2 * design.blocks[n_columns].stop,
            *(9 * len(p.left) * len(p.right) for p in design.pairs),
        ]
        bands, *moments, gram = np.split(sums, np.cumsum(sizes))
        own = [tridiagonal(bands.reshape(-1, 2)[block]) for block in design.blocks[: 1 + n_columns]]
        own += [_pair_block(pair, cells) for pair, cells in zip(design.pairs, moments, strict=True)]
        # A column's hat functions sum to 1, so the constant is one more probe of each.
        probes = [
            np.ones((1, 1)),
            *(np.column_stack([np.ones(len(each)), each]) for each in self.probes),
        ]
        picks = [
            np.zeros(1, int),
            *(np.r_[0, 1 + loops.PROBES * j + np.arange(loops.PROBES)] for j in range(n_columns)),
        ]
        start = 1 + loops.PROBES * n_columns
        for pair in design.pairs:
            probes.append(np.eye(len(pair.picks))[:, :_PAIR_PROBES])
            picks.append(start + np.arange(probes[-1].shape[1]))
            start += len(picks[-1])
        return SketchedHessian.of(own, design.blocks, probes, picks, gram.reshape(start, start))


def _pair_block(pair: Pair, moments: Floats) -> Floats:
    """On a cell, a product of two of a column's functions is quadratic in the row's share."""

    def quadratics(functions: Floats) -> Floats:
        rises = np.diff(functions, axis=0, append=functions[-1:])
        mixed = functions[:, :, None] * rises[:, None]
        powers = (
            functions[:, :, None] * functions[:, None],
            mixed + mixed.transpose(0, 2, 1),
            rises[:, :, None] * rises[:, None],
        )
        return np.stack(powers, axis=1).reshape(3 * len(functions), -1)

    n_left, n_right = pair.left.shape[1], pair.right.shape[1]
    table = (
        moments.reshape(len(pair.left), len(pair.right), 3, 3)
        .transpose(0, 2, 1, 3)
        .reshape(3 * len(pair.left), -1)
    )
    products = (quadratics(pair.left).T @ table @ quadratics(pair.right)).reshape(
        n_left, n_left, n_right, n_right
    )
    left, right = pair.picks.T
    return products[left[:, None], left, right[:, None], right]
