"""Each placed row's key, and how often the table repeats it.

Equal rows have equal keys, so they draw the same random signs. Their number is needed to give
those draws the right size.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.families.staged import StagedFamily
from glasskern.gam.design import keys
from glasskern.gam.design.chunks import Chunk, PlacedRows
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.gam.units import Units
from glasskern.runtime.values import Floats, Ints

# Equal rows are counted in a table of buckets: enough that unequal rows seldom share one, up to a
# size that every batch can afford to return.
_BUCKETS_PER_ROW = 32
_MOST_BUCKETS = 2**20
# A quantile of the buckets' counts, which is 0 until about a sixth of them are taken.
_USUAL_BUCKET = 0.85
# Of a standardised target: rows that are this close count as equal.
_SAME_TARGET = 1e-4
# Of a block of time. Regular dates lie on the edges of blocks, where rounding would decide.
_OFF_EDGE = 1e-6 * 0.5**0.5


def with_keys_and_repeats(
    rows: PlacedRows, columns: Sequence[PlacedColumn], units: Units, orientation: float
) -> PlacedRows:
    starts = np.cumsum([0, *(column.axis.size for column in columns)])
    node_keys = np.concatenate([keys.numbered_keys(c.key, c.axis.size) for c in columns])
    rows = rows.map(partial(_with_keys, starts, node_keys, units.mean, orientation))
    size = int(min(_BUCKETS_PER_ROW * round(units.n_rows) + 1, _MOST_BUCKETS))
    counts = rows.total(partial(_bucket_counts, size))
    # Rows that differ share buckets too. So many are to be expected, and are not counted.
    crowding = float(np.quantile(counts, _USUAL_BUCKET, method="lower"))
    sharing = [(j, c) for j, c in enumerate(columns) if c.input.is_group or c.input.is_trend]
    if isinstance(units.family, StagedFamily):  # Its pieces have signs of their own.
        sharing = []
    group = max(sharing, key=lambda each: each[1].input.is_group, default=None)
    finish = partial(_with_repeats, counts, crowding, group)
    return rows.map(finish).held()


def _with_keys(
    starts: Ints, node_keys: Ints, mean: float, orientation: float, chunks: list[Chunk]
) -> list[Chunk]:
    keyed = []
    for chunk in chunks:
        own = keys.keys_of_numbers(orientation * (chunk.y - mean), _SAME_TARGET)
        keys.add_node_keys(chunk.positions, starts, node_keys, own)
        keyed.append(replace(chunk, keys=keys.mixed(own)))
    return keyed


def _buckets(chunk: Chunk, size: int) -> Ints:
    return ((chunk.keys >> np.uint64(8)) % np.uint64(size)).astype(np.intp)


def _bucket_counts(size: int, chunks: list[Chunk]) -> Floats:
    """Σ copies·w², which is the number of rows if all weigh 1."""
    buckets = np.concatenate([_buckets(chunk, size) for chunk in chunks])
    sizes = np.concatenate([chunk.copies * chunk.weights**2 for chunk in chunks])
    return np.bincount(buckets, sizes, size).astype(np.float32)


def _with_repeats(
    counts: Floats,
    crowding: float,
    group: tuple[int, PlacedColumn] | None,
    chunks: list[Chunk],
) -> list[Chunk]:
    finished = []
    for chunk in chunks:
        found = counts[_buckets(chunk, len(counts))]
        sizes, own = chunk.copies * chunk.weights**2, chunk.keys
        together = np.maximum(found - crowding, np.minimum(found, chunk.copies * sizes))
        repeats = np.maximum(together / sizes, np.minimum(chunk.copies, 1))
        repeats = repeats.astype(counts.dtype)  # Single precision halves their room.
        if group:
            j, column = group
            numbers, is_grouped = group_numbers(column, chunk.positions[j])
            shared = keys.keys_of_groups(column.key, numbers)
            own = np.where(is_grouped, keys.with_signs_of(own, shared), own)
            repeats[is_grouped] = chunk.copies[is_grouped]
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
