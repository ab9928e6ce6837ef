"""Placing the rows on the columns' axes, once. Every later pass reads these chunks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from glasskern.families.staged import StagedFamily
from glasskern.functions.axes import Axis
from glasskern.gam.design import keys, loops
from glasskern.gam.design.chunks import Chunk, PlacedRows
from glasskern.gam.design.repeats import with_keys_and_repeats
from glasskern.gam.terms.columns import Input, PlacedColumn, choose_axes
from glasskern.gam.units import Units
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A chunk's values in eight lanes stay in cache while each term reads its table.
_CHUNK_ROWS = 8192
# Rows that are split into pieces take more room, so their chunks are so many times shorter.
_SPLIT_SHRINK = 2


class Placement(NamedTuple):
    rows: PlacedRows
    columns: list[PlacedColumn]
    orientation: float


def place_rows(
    batches: Batches[Batch],
    inputs: Sequence[Input],
    units: Units,
    max_knots: int,
    is_last_use: bool = False,
) -> Placement:
    """Each step's result takes the place of the last, so a cluster ends with one copy."""
    axes = choose_axes(batches, inputs, max_knots)
    rows = batches.map(partial(_placed, inputs, [axis for axis, _ in axes], units)).held()
    if is_last_use:
        batches.release()
    starts = np.cumsum([0, *(axis.size for axis, _ in axes)])
    sums = np.split(rows.total(partial(_column_sums, starts, units.mean))[:-1], starts[1:-1])
    columns = []
    each_column = zip(inputs, axes, sums, _column_keys(sums), strict=True)
    for asked, (axis, knots), own, key in each_column:
        places, tied = (knots.places, knots.tied) if knots else (None, ())
        columns.append(PlacedColumn(asked, axis, places, own[:, :2].copy(), key, tied))
    orientation = _orientation(sums)
    return Placement(with_keys_and_repeats(rows, columns, units, orientation), columns, orientation)


def _placed(
    inputs: Sequence[Input], axes: Sequence[Axis], units: Units, batch: Batch
) -> list[Chunk]:
    batch, chunks = units.convert(batch), []
    family = units.family
    size = _CHUNK_ROWS // (_SPLIT_SHRINK if isinstance(family, StagedFamily) else 1)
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
        for each, axis, out in zip(inputs, axes, positions, strict=True):
            axis.positions(some.X[:, each.column], out)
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


def _column_keys(sums: Sequence[Floats]) -> list[int]:
    """From how a column's rows and targets lie along it. Equal columns are numbered."""
    found, seen = [], Counter[int]()
    for own in sums:
        moments = np.abs(_ramp(len(own)) @ own) / (own[:, 0].sum() + 2 * own[:, 1].sum())
        each = np.multiply(keys.keys_of_numbers(moments, 1e-6), np.array([1, 3, 5], np.uint64))
        key = int(keys.mixed(each).sum())
        seen[key] += 1
        found.append(int(keys.numbered_keys(key, seen[key])[-1]))
    return found
