"""Placing the rows on the columns' axes, once. Every later pass reads these chunks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.functions.axes import Axis
from glasskern.gam.design import hashes, loops
from glasskern.gam.design.chunks import Chunk, PlacedRows
from glasskern.gam.design.repeats import with_hashes_and_repeats
from glasskern.gam.terms.base import Covariate, MainEffect
from glasskern.gam.units import Units
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.runtime.splitmix import mixed
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A chunk's values in eight lanes stay in cache while each term reads its table.
_CHUNK_ROWS = 8192
# Rows that are split into person-periods take more room, so their chunks are shorter.
_SPLIT_SHRINK = 2


def place_rows(
    batches: Batches[Batch],
    effects: Sequence[MainEffect],
    units: Units,
    max_knots: int,
    is_last_use: bool = False,
) -> tuple[PlacedRows, list[Covariate], float]:
    """The chunks, the covariates, and the target's `_orientation`.

    Each step's result takes the place of the last, so a cluster ends with one copy.
    """
    unknown = {e.column: e.special for e in effects if e.needs_values and e.values is None}
    found = column_values(batches, unknown)
    effects = [replace(each, values=found.get(each.column, each.values)) for each in effects]
    nodes = [each.nodes(max_knots) for each in effects]
    axes = {
        e.column: own.axis for e, own in zip(effects, nodes, strict=True) if not e.varies_by_period
    }
    is_split = len(axes) < len(effects)
    size = _CHUNK_ROWS // (_SPLIT_SHRINK if is_split else 1)
    rows = batches.map(partial(placed, axes, units, size)).held()
    if is_last_use:
        batches.release()
    starts = np.cumsum([0, *(axis.size for axis in axes.values())])
    sums = np.split(rows.total(partial(_column_sums, starts, units.mean))[:-1], starts[1:-1])
    covariates = [
        Covariate(effect, *at, own[:, :2].copy(), seed)
        for effect, at, own, seed in zip(effects, nodes, sums, _seeds(sums), strict=False)
    ]
    orientation = _orientation(sums)
    # Person-periods draw signs of their own, so they cannot share those of a cluster.
    rows = with_hashes_and_repeats(rows, covariates, units, orientation, not is_split)
    if is_split:
        assert effects[-1].values is not None
        tridiagonal = np.pad(units.n_rows * effects[-1].values.weights[:, None], (0, 1))
        covariates.append(Covariate(effects[-1], *nodes[-1], tridiagonal, seed=1))
    return rows, covariates, orientation


def placed(axes: Mapping[int, Axis], units: Units, size: int, batch: Batch) -> list[Chunk]:
    """Chunks of so many rows, on the axes of some columns. They have no hashes yet."""
    batch, chunks = units.convert(batch), []
    has_equal_weights = batch.weights.min() == batch.weights.max()
    ones = np.ones(min(len(batch), size))
    equal = ones * batch.weights[0]  # Then all chunks share these.
    unset = np.empty(0, np.uint64), np.empty(0)
    every = np.empty(len(axes) * len(batch))  # One block gets huge pages.
    for rows in row_blocks(len(batch), size):
        some = batch.rows(rows)
        if has_equal_weights:
            some = replace(some, weights=equal[: len(some)])
        positions = every[len(axes) * rows.start : len(axes) * rows.stop].reshape(len(axes), -1)
        for (j, axis), out in zip(axes.items(), positions, strict=True):
            axis.positions(some.X[:, j], out)
        copies = ones[: len(some)] if some.copies is None else some.copies
        weights = some.weights, some.loss_weights, copies
        chunks.append(Chunk(positions, some.y, *weights, some.offset, some.exposure, *unset))
    return chunks


def _column_sums(starts: Ints, mean: float, chunks: list[Chunk]) -> Floats:
    sums = np.zeros((starts[-1] + 1, 3))
    for chunk in chunks:
        loops.add_column_sums(chunk.positions, starts, chunk.weights, chunk.y - mean, sums)
    return sums


def _ramp(size: int) -> Floats:
    """Weights that differ from node to node, and are not symmetric."""
    return np.linspace(1, 2, size) ** 2


def _orientation(sums: Sequence[Floats]) -> float:
    """±1, which turns when the target does: from y to −y, or from one class to the other.

    What looks random is turned with it, so that the mirrored target gets the mirrored model.
    """
    lean = sum(_ramp(len(own)) @ own[:, 2] for own in sums)
    return -1.0 if lean < 0 else 1.0


def _seeds(sums: Sequence[Floats]) -> list[int]:
    """A hash of how each column's rows and targets lie along it. Equal columns are numbered."""
    found, seen = [], Counter[int]()
    for own in sums:
        moments = np.abs(_ramp(len(own)) @ own) / (own[:, 0].sum() + 2 * own[:, 1].sum())
        each = np.multiply(hashes.hashes_of_numbers(moments, 1e-6), np.array([1, 3, 5], np.uint64))
        seed = int(mixed(each).sum())
        seen[seed] += 1
        found.append(int(hashes.numbered_hashes(seed, seen[seed])[-1]))
    return found
