"""Each placed row's key, and how often the table repeats it.

Equal rows have equal keys, so they draw the same random signs. Their number is needed to give
those draws the right size, and to keep exact copies from passing for a target without noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from glasskern.additive.terms.columns import PlacedColumn
from glasskern.additive.terms.passes import keys
from glasskern.additive.terms.passes.chunks import Chunk, PlacedRows
from glasskern.additive.units import Units
from glasskern.families.staged import StagedFamily
from glasskern.runtime.values import Floats, Ints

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
# Of a block of time. Regular dates lie on the edges of blocks, where rounding would decide.
_OFF_EDGE = 1e-6 * 0.5**0.5


def with_keys_and_repeats(
    rows: PlacedRows, columns: Sequence[PlacedColumn], units: Units, orientation: float
) -> tuple[PlacedRows, float]:
    """The rows with their `keys` and `repeats`; and the table's `copies`, as `Units` has them."""
    starts = np.cumsum([0, *(column.axis.size for column in columns)])
    slot_keys = np.concatenate([keys.numbered_keys(c.key, c.axis.size) for c in columns])
    rows = rows.map(partial(_with_keys, starts, slot_keys, units.mean, orientation))
    size = int(min(_BUCKETS_PER_ROW * round(units.n_given) + 1, _MOST_BUCKETS))
    counts = rows.total(partial(_bucket_counts, size, units.is_relative))
    # Rows that differ share buckets too. So many are to be expected, and are not counted.
    crowding = float(np.quantile(counts, _USUAL_BUCKET, method="lower"))
    sharing = [(j, c) for j, c in enumerate(columns) if c.input.is_group or c.input.is_trend]
    if isinstance(units.family, StagedFamily):  # Its pieces have signs of their own.
        sharing = []
    group = max(sharing, key=lambda each: each[1].input.is_group, default=None)
    finish = partial(_with_repeats, counts.astype(np.float32), crowding, group)
    copies = _copies(rows, columns, counts, units, partial(_with_keys, starts, slot_keys, 0.0, 0.0))
    return rows.map(finish).held(), copies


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
            numbers, is_grouped = group_numbers(column, chunk.positions[j])
            shared = keys.keys_of_groups(column.key, numbers)
            own = np.where(is_grouped, keys.with_signs_of(own, shared), own)
            repeats[is_grouped] = 1
        finished.append(replace(chunk, keys=own, repeats=repeats))
    return finished


def group_numbers(column: PlacedColumn, positions: Floats) -> tuple[Ints, np.ndarray]:
    """Each row's group or block of time, and whether it has one. A gap or pooled level has not."""
    if column.input.block is None:
        return positions.astype(np.intp), positions < column.n_own_levels
    knots = column.axis.points[: column.n_ordinary]
    elapsed = np.interp(positions, np.arange(len(knots)), knots - knots[0])
    numbers = (elapsed / column.input.block + _OFF_EDGE).astype(np.intp)
    return numbers, positions < len(knots)
