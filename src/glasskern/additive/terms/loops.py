"""Compiled loops over rows in the hat basis.

`positions` is columns × rows (see `functions.axes`), and column j's slots begin at `starts[j]`.
A row on a column's last slot touches the next one with weight 0, so vectors and matrices carry
one spare entry at their end. Unsigned indices spare Numba its check for negative ones.
"""

import numpy as np
from numpy import uint64

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

PROBES = 4
"""The functions of each column that sketches and screens use."""


@compiled
def add_scores(positions: Floats, starts: Ints, lines: Floats, scores: Floats) -> None:
    """scores += B·coefficients, where lines[slot] is the height and slope in the position there."""
    for j in range(len(positions)):
        column, own = positions[j], lines[starts[j] :]
        for i in range(len(column)):
            slot = uint64(np.int32(column[i]))
            scores[i] += own[slot, 0] + column[i] * own[slot, 1]


@compiled
def add_slot_sums(positions: Floats, starts: Ints, per_row: Floats, sums: Floats) -> None:
    """The transpose of `add_scores`."""
    for j in range(len(positions)):
        column, own = positions[j], sums[starts[j] :]
        for i in range(len(column)):
            slot, value = uint64(np.int32(column[i])), per_row[i]
            moment = value * column[i]
            own[slot, 0] += value
            own[slot, 1] += moment


@compiled
def add_bands(positions: Floats, starts: Ints, weights: Floats, bands: Floats) -> None:
    """Add each column's own block of BᵀWB, which is tridiagonal: bands[s] is entries (s, s:s+2)."""
    for j in range(len(positions)):
        column, own = positions[j], bands[starts[j] :]
        for i in range(len(column)):
            slot = np.int32(column[i])
            share = column[i] - slot
            left = weights[i] * (1 - share)
            own[uint64(slot), 0] += left * (1 - share)
            own[uint64(slot), 1] += left * share
            own[uint64(slot + 1), 0] += weights[i] * share * share


@compiled
def add_crossings(positions: Floats, starts: Ints, weights: Floats, gram: Floats) -> None:
    """Add the blocks of BᵀWB that lie above the columns' own."""
    for j in range(len(positions)):
        for k in range(j + 1, len(positions)):
            first, second = positions[j], positions[k]
            top, side = starts[j], starts[k]
            for i in range(len(first)):
                row, column = np.int32(first[i]), np.int32(second[i])
                lower = weights[i] * (first[i] - row)
                upper = weights[i] - lower
                share = second[i] - column
                r, c = uint64(top + row), uint64(side + column)
                gram[r, c] += upper - upper * share
                gram[r, c + uint64(1)] += upper * share
                gram[r + uint64(1), c] += lower - lower * share
                gram[r + uint64(1), c + uint64(1)] += lower * share


@compiled
def add_surface(first: Floats, second: Floats, table: Floats, scores: Floats) -> None:
    """scores += the table, read bilinearly at two columns' positions. It has a spare edge."""
    for i in range(len(first)):
        row, column = np.int32(first[i]), np.int32(second[i])
        r, c, across = uint64(row), uint64(column), second[i] - column
        upper = table[r, c] + across * (table[r, c + uint64(1)] - table[r, c])
        lower = table[r + uint64(1), c]
        lower += across * (table[r + uint64(1), c + uint64(1)] - lower)
        scores[i] += upper + (first[i] - row) * (lower - upper)


@compiled
def add_surface_sums(first: Floats, second: Floats, per_row: Floats, table: Floats) -> None:
    """The transpose of `add_surface`."""
    for i in range(len(first)):
        row, column = np.int32(first[i]), np.int32(second[i])
        r, c, across = uint64(row), uint64(column), second[i] - column
        lower = per_row[i] * (first[i] - row)
        upper = per_row[i] - lower
        table[r, c] += upper - upper * across
        table[r, c + uint64(1)] += upper * across
        table[r + uint64(1), c] += lower - lower * across
        table[r + uint64(1), c + uint64(1)] += lower * across


@compiled
def read_rows(positions: Floats, table: Floats) -> Floats:
    """B·table for one column, where the table is slots × k."""
    out = np.empty((len(positions), table.shape[1]))
    for i in range(len(positions)):
        slot = int(positions[i])
        left, right = table[slot], table[min(slot + 1, len(table) - 1)]
        share, row = positions[i] - slot, out[i]
        for k in range(len(row)):
            row[k] = left[k] + share * (right[k] - left[k])
    return out


@compiled
def add_slot_rows(
    positions: Floats, starts: Ints, rows: Floats, weights: Floats, sums: Floats
) -> None:
    """sums += Bᵀ·diag(weights)·rows"""
    for j in range(len(positions)):
        for i in range(len(rows)):
            slot = np.int32(positions[j, i])
            right = weights[i] * (positions[j, i] - slot)
            _add_scaled(sums[starts[j] + slot], weights[i] - right, rows[i])
            if right:
                _add_scaled(sums[starts[j] + slot + 1], right, rows[i])


@compiled
def _add_scaled(total: Floats, scale: float, row: Floats) -> None:
    for k in range(len(row)):
        total[k] += scale * row[k]


@compiled
def write_products(left: Floats, right: Floats, picks: Ints, out: Floats, start: int) -> None:
    """out[i, start + k] = left[i, picks[k, 0]]·right[i, picks[k, 1]]"""
    for i in range(len(left)):
        a, b, row = left[i], right[i], out[i, start:]
        for k in range(len(picks)):
            row[k] = a[uint64(picks[k, 0])] * b[uint64(picks[k, 1])]


@compiled
def write_probes(
    positions: Floats, rows: Ints, starts: Ints, table: Floats, scales: Floats, out: Floats
) -> None:
    """out[k] begins with 1 and each column's `PROBES` functions at rows[k], all times its scale."""
    for k in range(len(rows)):
        i, row = uint64(rows[k]), out[k]
        scale = row[0] = scales[i]
        for j in range(len(positions)):
            slot = np.int32(positions[j, i])
            right = scale * (positions[j, i] - slot)
            s, at = uint64(starts[j] + slot), uint64(1 + PROBES * j)
            for f in range(PROBES):
                row[at + uint64(f)] = (scale - right) * table[s, f] + right * table[
                    s + uint64(1), f
                ]


@compiled
def add_cell_moments(first: Floats, second: Floats, weights: Floats, moments: Floats) -> None:
    """moments[row, column, a, b] += weight·uᵃ·vᵇ, at the positions row + u and column + v."""
    for i in range(len(first)):
        row, column = np.int32(first[i]), np.int32(second[i])
        cell, weight, v = moments[uint64(row), uint64(column)], weights[i], second[i] - column
        for a in range(3):
            cell[a, 0] += weight
            cell[a, 1] += weight * v
            cell[a, 2] += weight * v * v
            weight *= first[i] - row
