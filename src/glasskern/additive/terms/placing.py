"""Placing the rows on the columns' axes, once. Every later pass reads these chunks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from glasskern.additive.terms import keys, loops
from glasskern.additive.terms.columns import Input, PlacedColumn, choose_axes
from glasskern.additive.units import Units
from glasskern.functions.axes import Axis
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A chunk's values in eight lanes stay in cache while each term reads its table.
_CHUNK_ROWS = 8192
# Equal rows are counted in a table of buckets: enough that unequal rows seldom share one, up to a
# size that every batch can afford to return.
_BUCKETS_PER_ROW = 32
_MOST_BUCKETS = 2**20
# A quantile of the buckets' counts, which is 0 until about a sixth of them are taken.
_USUAL_BUCKET = 0.85
# Rows per distinct row. The count of those is an estimate, so up to here there are no copies.
_FEW_COPIES = 1.1
# Of a standardised target: rows that are this close count as equal.
_SAME_TARGET = 1e-4


@dataclass(frozen=True)
class Chunk:
    """A few rows. `positions` is columns × rows.

    `weights` are the rows' own, and `loss_weights` those times any precision. Equal rows have
    equal `keys`, and `repeats` says about how many there are in the whole table. In a group, the
    lowest bits of a key, which give the signs, are the group's, and `repeats` is 1.
    """

    positions: Floats
    y: Floats
    weights: Floats
    loss_weights: Floats
    offset: Floats | None
    exposure: Floats | None
    keys: Ints
    repeats: Floats

    def __len__(self) -> int:
        return len(self.y)


PlacedRows = Batches[list[Chunk]]


class Placement(NamedTuple):
    """`copies` is how often the table holds each of its rows, where that is no chance."""

    rows: PlacedRows
    columns: list[PlacedColumn]
    orientation: float
    copies: float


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
    columns = [
        PlacedColumn(each, axis, places, own[:, :2].copy(), key)
        for each, (axis, places), own, key in zip(
            inputs, axes, sums, _column_keys(sums), strict=True
        )
    ]
    slot_keys = np.concatenate([keys.numbered_keys(c.key, c.axis.size) for c in columns])
    orientation = _orientation(sums)
    rows = rows.map(partial(_with_keys, starts, slot_keys, units.mean, orientation))
    size = int(min(_BUCKETS_PER_ROW * round(units.n_given) + 1, _MOST_BUCKETS))
    counts = rows.total(partial(_bucket_counts, size, units.is_relative))
    # Rows that differ share buckets too. So many are to be expected, and are not counted.
    crowding = float(np.quantile(counts, _USUAL_BUCKET, method="lower"))
    group = next(((j, c) for j, c in enumerate(columns) if c.input.is_group), None)
    finish = partial(_with_repeats, counts.astype(np.float32), crowding, group)
    copies = _copies(rows, columns, counts, units, partial(_with_keys, starts, slot_keys, 0.0, 0.0))
    return Placement(rows.map(finish).held(), columns, orientation, copies)


def _placed(
    inputs: Sequence[Input], axes: Sequence[Axis], units: Units, batch: Batch
) -> list[Chunk]:
    batch, chunks = units.convert(batch), []
    has_equal_weights = batch.weights.min() == batch.weights.max()
    equal = np.full(min(len(batch), _CHUNK_ROWS), batch.weights[0])  # Then all chunks share these.
    unset = np.empty(0, np.uint64), np.empty(0)
    every = np.empty(len(axes) * len(batch))  # One block gets huge pages.
    for rows in row_blocks(len(batch), _CHUNK_ROWS):
        some = batch.rows(rows)
        if has_equal_weights:
            some = replace(some, weights=equal[: len(some)])
        positions = every[len(axes) * rows.start : len(axes) * rows.stop].reshape(len(axes), -1)
        for each, axis, out in zip(inputs, axes, positions, strict=True):
            axis.positions(some.X[:, each.column], out)
        roles = some.offset, some.exposure
        chunks.append(Chunk(positions, some.y, some.weights, some.loss_weights, *roles, *unset))
    return chunks


def _column_sums(starts: Ints, mean: float, chunks: list[Chunk]) -> Floats:
    sums = np.zeros((starts[-1] + 1, 3))
    for chunk in chunks:
        loops.add_column_sums(chunk.positions, starts, chunk.weights, chunk.y - mean, sums)
    return sums


def _ramp(size: int) -> Floats:
    """Weights that differ from slot to slot, and are not symmetric."""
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


def _with_keys(
    starts: Ints, slot_keys: Ints, mean: float, orientation: float, chunks: list[Chunk]
) -> list[Chunk]:
    keyed = []
    for chunk in chunks:
        own = keys.keys_of_numbers(orientation * (chunk.y - mean), _SAME_TARGET)
        keys.add_slot_keys(chunk.positions, starts, slot_keys, own)
        keyed.append(replace(chunk, keys=keys.mixed(own)))
    return keyed


def _buckets(chunk: Chunk, size: int) -> Ints:
    return ((chunk.keys >> np.uint64(8)) % np.uint64(size)).astype(np.intp)


def _bucket_counts(size: int, is_relative: bool, chunks: list[Chunk]) -> Floats:
    buckets = np.concatenate([_buckets(chunk, size) for chunk in chunks])
    copies = None if is_relative else np.concatenate([chunk.weights for chunk in chunks])
    return np.bincount(buckets, copies, size).astype(np.float32 if is_relative else float)


def _copies(
    rows: PlacedRows,
    columns: Sequence[PlacedColumn],
    counts: Floats,
    units: Units,
    keyed_without_target: Callable[[list[Chunk]], list[Chunk]],
) -> float:
    """Rows per distinct row, if chance cannot explain the repeats; else 1.

    A fit can memorise a row and all its copies at the price of one, and then finds no noise left.
    Classes and counts are safe from that, since their dispersion has a floor.
    """
    distinct = _n_distinct(counts)
    copies = units.n_given / distinct
    if copies < _FEW_COPIES or not units.has_free_dispersion:
        return 1.0
    # The chance that two rows lie alike, were the columns independent.
    chance = prod(np.sum((c.weights / c.weights.sum()) ** 2) for c in columns)
    if units.n_given * chance > _FEW_COPIES - 1:
        return 1.0
    # Where rows that lie alike differ in y, the noise shows.
    count = partial(_bucket_counts, len(counts), units.is_relative)
    alike = rows.map(keyed_without_target).total(count)
    return 1.0 if distinct > _FEW_COPIES * _n_distinct(alike) else copies


def _n_distinct(counts: Floats) -> float:
    """D different rows leave about the share exp(−D/size) of the buckets empty."""
    empty = np.mean(counts == 0)
    return float(-len(counts) * np.log(empty)) if empty else np.inf


def _with_repeats(
    counts: Floats,
    crowding: float,
    group: tuple[int, PlacedColumn] | None,
    chunks: list[Chunk],
) -> list[Chunk]:
    finished = []
    for chunk in chunks:
        found = counts[_buckets(chunk, len(counts))]
        repeats, own = np.maximum(found - np.float32(crowding), np.minimum(found, 1)), chunk.keys
        if group:
            j, column = group
            slots, signs = chunk.positions[j].astype(np.intp), np.uint64(255)
            shared = keys.numbered_keys(column.key, column.axis.size)[slots]
            is_grouped = slots < column.axis.size - 2  # Pooled levels and gaps are no group.
            own = np.where(is_grouped, own & ~signs | shared & signs, own)
            repeats[is_grouped] = 1
        finished.append(replace(chunk, keys=own, repeats=repeats))
    return finished
