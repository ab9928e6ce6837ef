"""The design matrix B, which is never formed: an intercept, each column's hat basis, and pairs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from glasskern.additive.terms import loops
from glasskern.functions.axes import Axis
from glasskern.rows.batches import Batch
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A chunk's positions stay in cache from the start of a pass's work on it to the end.
_CHUNK_ROWS = 16_384
_DENSE_ROWS = 512


@dataclass(frozen=True)
class Chunk:
    """A few rows, placed on the axes. `positions` is columns × rows.

    `counts` are the rows' own weights. `weights` are those times any precision, and multiply the
    losses. `sizes` are those times any exposure, and are what a reader is shown.
    """

    positions: Floats
    y: Floats
    weights: Floats
    counts: Floats
    sizes: Floats
    offset: Floats | None = None


@dataclass(frozen=True)
class Pair:
    """Products of a function of the term `first` and one of the term `second`.

    `left` and `right` hold each term's functions, slots × functions. `picks` lists the products.
    """

    first: int
    second: int
    left: Floats
    right: Floats
    picks: Ints

    def matrix(self, coefficients: Floats) -> Floats:
        """The coefficients as left functions × right functions; leading axes are kept."""
        matrix = np.zeros((*coefficients.shape[:-1], self.left.shape[1], self.right.shape[1]))
        matrix[..., self.picks[:, 0], self.picks[:, 1]] = coefficients
        return matrix

    def table(self, coefficients: Floats) -> Floats:
        """The effect at each pair of slots."""
        return self.left @ self.matrix(coefficients) @ self.right.T

    def project(self, table: Floats) -> Floats:
        """The transpose of `table`."""
        return (self.left.T @ table @ self.right)[self.picks[:, 0], self.picks[:, 1]]

    def cut(self, count: int) -> "Pair":
        """With only its first products, and only the functions that those use."""
        picks = self.picks[:count]
        left, right = (
            np.array(f[:, : picks[:, k].max() + 1]) for k, f in enumerate((self.left, self.right))
        )
        return replace(self, left=left, right=right, picks=picks)


class Design:
    """`blocks` slice a coefficient vector: the intercept's, each column's, each pair's."""

    def __init__(
        self, columns: Sequence[int], axes: Sequence[Axis], pairs: Sequence[Pair] = ()
    ) -> None:
        self.columns, self.axes, self.pairs = tuple(columns), tuple(axes), tuple(pairs)
        edges = np.cumsum([0, 1, *(axis.size for axis in axes), *(len(p.picks) for p in pairs)])
        self.blocks = [slice(*ends) for ends in pairwise(edges.tolist())]
        self.pair_blocks = self.blocks[1 + len(axes) :]
        self.size, self._n_slots = int(edges[-1]), int(edges[1 + len(axes)])
        self.starts = edges[1 : 1 + len(axes)]
        # Each slot's position on its axis, and whether rows can lie between it and the next.
        self._places = np.concatenate([[0.0], *(np.arange(axis.size) for axis in axes)])
        last_knots = [len(getattr(axis, "knots", ())) - 1 for axis in axes]
        self._is_between = self._places < np.repeat(
            [0, *last_knots], np.diff(edges[: 2 + len(axes)])
        )

    def with_pairs(self, pairs: Sequence[Pair]) -> "Design":
        return Design(self.columns, self.axes, pairs)

    def place(self, part: Batch) -> list[Chunk]:
        chunks, every = [], np.empty(len(self.axes) * len(part.X))  # One block gets huge pages.
        for rows in row_blocks(len(part.X), _CHUNK_ROWS):
            positions = every[len(self.axes) * rows.start : len(self.axes) * rows.stop]
            positions = positions.reshape(len(self.axes), rows.stop - rows.start)
            for j, (column, axis) in enumerate(zip(self.columns, self.axes, strict=True)):
                axis.positions(part.X[rows, column], positions[j])
            some = part.rows(rows)
            sizes = some.weights if some.exposure is None else some.weights * some.exposure
            chunks.append(
                Chunk(positions, some.y, some.loss_weights, some.weights, sizes, some.offset)
            )
        return chunks

    def scores(self, chunks: Sequence[Chunk], coefficients: Floats) -> list[Floats]:
        """B·coefficients, plus any offset."""
        return list(self.each_score(chunks, coefficients))

    def each_score(self, chunks: Sequence[Chunk], coefficients: Floats) -> Iterator[Floats]:
        at_slots = coefficients[: self._n_slots]
        slopes = np.diff(at_slots, append=0) * self._is_between
        lines = np.column_stack([at_slots - self._places * slopes, slopes])
        has_curves, tables = at_slots[1:].any(), [self._empty_table(pair) for pair in self.pairs]
        for table, pair, block in zip(tables, self.pairs, self.pair_blocks, strict=True):
            table[:-1, :-1] = pair.table(coefficients[block])
        for chunk in chunks:
            scores = np.full(len(chunk.y), coefficients[0])
            if has_curves:
                loops.add_scores(chunk.positions, self.starts, lines, scores)
            for pair, table in zip(self.pairs, tables, strict=True):
                loops.add_surface(
                    chunk.positions[pair.first], chunk.positions[pair.second], table, scores
                )
            yield scores if chunk.offset is None else scores + chunk.offset

    def sums(self, chunks: Sequence[Chunk], per_row: Iterable[Floats]) -> Floats:
        """Bᵀ·per_row"""
        sums, tables = np.zeros((self._n_slots, 2)), [self._empty_table(p) for p in self.pairs]
        for chunk, values in zip(chunks, per_row, strict=True):
            sums[0, 0] += values.sum()
            loops.add_slot_sums(chunk.positions, self.starts, values, sums)
            for pair, table in zip(self.pairs, tables, strict=True):
                loops.add_surface_sums(
                    chunk.positions[pair.first], chunk.positions[pair.second], values, table
                )
        projected = [p.project(t[:-1, :-1]) for p, t in zip(self.pairs, tables, strict=True)]
        to_next = (sums[:, 1] - self._places * sums[:, 0]) * self._is_between
        return np.concatenate([sums[:, 0] - np.diff(to_next, prepend=0), *projected])

    def table_sums(self, pair: Pair, chunks: Sequence[Chunk], per_row: Sequence[Floats]) -> Floats:
        """The sum of per_row at each of a pair's slots."""
        table = self._empty_table(pair)
        for chunk, values in zip(chunks, per_row, strict=True):
            loops.add_surface_sums(
                chunk.positions[pair.first], chunk.positions[pair.second], values, table
            )
        return table[:-1, :-1]

    def bands(self, chunks: Sequence[Chunk], weights: Sequence[Floats]) -> Floats:
        """The columns' own blocks of BᵀWB, packed for `tridiagonal`."""
        bands = np.zeros((self._n_slots + 1, 2))
        for chunk, per_row in zip(chunks, weights, strict=True):
            bands[0, 0] += per_row.sum()
            loops.add_bands(chunk.positions, self.starts, per_row, bands)
        return bands[:-1]

    def gram(self, chunks: Sequence[Chunk], weights: Sequence[Floats]) -> Floats:
        """The upper triangle of BᵀWB."""
        padded = np.zeros((self.size + 1, self.size + 1))
        for chunk, per_row in zip(chunks, weights, strict=True):
            loops.add_crossings(chunk.positions, self.starts, per_row, padded)
        gram, bands = padded[:-1, :-1], self.bands(chunks, weights)
        for block in self.blocks[: 1 + len(self.axes)]:
            own = tridiagonal(bands[block])
            gram[block, block] = np.triu(own)
            gram[0, block] = own.sum(axis=0)  # A column's hat functions sum to 1.
        if self.pairs:
            split = self._n_slots
            gram[:split, split:], gram[split:, split:] = self._pair_gram(chunks, weights)
        return gram

    def pair_rows(self, positions: Floats) -> Floats:
        """The pairs' columns of B, at a few rows."""
        rows = np.empty((positions.shape[1], self.size - self._n_slots))
        for pair, block in zip(self.pairs, self.pair_blocks, strict=True):
            left = loops.read_rows(positions[pair.first], pair.left)
            right = loops.read_rows(positions[pair.second], pair.right)
            loops.write_products(left, right, pair.picks, rows, block.start - self._n_slots)
        return rows

    def _pair_gram(
        self, chunks: Sequence[Chunk], weights: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        size = self.size - self._n_slots
        across, among = np.zeros((self._n_slots + 1, size)), np.zeros((size, size))
        for chunk, per_row in zip(chunks, weights, strict=True):
            for rows in row_blocks(len(per_row), max(_DENSE_ROWS, size)):
                positions = np.array(chunk.positions[:, rows])
                dense = self.pair_rows(positions)
                loops.add_slot_rows(positions, self.starts, dense, per_row[rows], across)
                dense *= np.sqrt(per_row[rows, None])
                among += dense.T @ dense
        across[0] = across[self.blocks[1]].sum(axis=0)
        return across[:-1], np.triu(among)

    def _empty_table(self, pair: Pair) -> Floats:
        return np.zeros((len(pair.left) + 1, len(pair.right) + 1))


def tridiagonal(bands: Floats) -> Floats:
    beside = np.diag(bands[:-1, 1], 1)
    return np.diag(bands[:, 0]) + beside + beside.T
