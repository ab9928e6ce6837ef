"""Compiled loops over rows: reading the terms' tables, and adding into them.

A row's position on an axis is its node plus its share of the next (see `functions.axes`). All
tables lie end to end in one array of cells, with or without lanes. A row on an axis's last node
touches the cell after it with weight 0, so that array has spare cells at its end. Unsigned indices
spare Numba its check for negative ones.
"""

import numpy as np
from numpy import uint64

from glasskern.gam.design.lanes import add_scaled, load, plus_scaled, store
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

_ONE = uint64(1)
# The fields of a term's row in a layout: its number of axes, its first cell, the three rows of
# positions that it reads, and the strides of its first two axes.
N_FIELDS = 7
ORDER, _START, _FIRST, _STRIDE = 0, 1, 2, 5


@compiled
def coarse_positions(fine: Floats, columns: Ints, starts: Ints, maps: Floats, out: Floats) -> None:
    """out[v] = the positions on a coarser axis, whose value at each fine node `maps` holds."""
    for v in range(len(columns)):
        column, own, row = fine[columns[v]], maps[starts[v] :], out[v]
        for i in range(len(column)):
            node = np.int32(column[i])
            left = own[uint64(node)]
            row[i] = left + (column[i] - node) * (own[uint64(node) + _ONE] - left)


@compiled
def read_tables(fine: Floats, coarse: Floats, layout: Ints, cells: Floats, out: Floats) -> None:
    """out = the sum of the tables at the rows. `layout` has a row for each term."""
    for i in range(len(out)):
        store(out, uint64(i), load(cells, uint64(0)))
    at, shares, strides = _room(len(out))
    for term in layout:
        n_between = _locate(fine if term[ORDER] == 1 else coarse, term, at, shares, strides)
        if n_between == 0:
            for i in range(len(at)):
                add_scaled(out, uint64(i), 1.0, load(cells, at[i]))
        elif n_between == 1:
            _read_line(at, shares[0], strides[0], cells, out)
        elif n_between == 2:
            _read_square(at, shares, strides, cells, out)
        else:
            _read_cube(at, shares, strides, cells, out)


@compiled
def add_to_tables(
    fine: Floats, coarse: Floats, layout: Ints, values: Floats, cells: Floats
) -> None:
    """The transpose of `read_tables`."""
    at, shares, strides = _room(len(values))
    for term in layout:
        n_between = _locate(fine if term[ORDER] == 1 else coarse, term, at, shares, strides)
        if n_between == 0:
            for i in range(len(at)):
                add_scaled(cells, at[i], 1.0, load(values, uint64(i)))
        elif n_between == 1:
            _add_line(at, shares[0], strides[0], values, cells)
        elif n_between == 2:
            _add_square(at, shares, strides, values, cells)
        else:
            _add_cube(at, shares, strides, values, cells)


@compiled
def _room(n_rows: int) -> tuple[Ints, Floats, Ints]:
    return np.empty(n_rows, np.uint32), np.empty((3, n_rows)), np.empty(3, np.uint64)


@compiled
def _locate(positions: Floats, term: Ints, at: Ints, shares: Floats, strides: Ints) -> int:
    """Fill in each row's first cell, and the shares and stride of each axis that needs them.

    Return the number of those: the axes on which some row lies between nodes. Each doubles the
    cells that a row touches, and levels or a few whole numbers never do.
    """
    at[:], n_between = term[_START], 0
    for k in range(term[ORDER]):
        axis, own, is_between = positions[term[_FIRST + k]], shares[n_between], False
        stride = np.int32(1 if k == term[ORDER] - 1 else term[_STRIDE + k])
        for i in range(len(at)):
            node = np.int32(axis[i])
            at[i] += np.uint32(node * stride)
            own[i] = axis[i] - node
            is_between |= own[i] != 0
        strides[n_between] = stride
        n_between += is_between
    return n_between


@compiled
def _read_line(at: Ints, shares: Floats, stride: int, cells: Floats, out: Floats) -> None:
    for i in range(len(at)):
        cell, share = uint64(at[i]), shares[i]
        total = plus_scaled(load(out, uint64(i)), 1 - share, load(cells, cell))
        store(out, uint64(i), plus_scaled(total, share, load(cells, cell + stride)))


@compiled
def _add_line(at: Ints, shares: Floats, stride: int, values: Floats, cells: Floats) -> None:
    for i in range(len(at)):
        cell, share, value = uint64(at[i]), shares[i], load(values, uint64(i))
        add_scaled(cells, cell, 1 - share, value)
        add_scaled(cells, cell + stride, share, value)


@compiled
def _read_square(at: Ints, shares: Floats, strides: Ints, cells: Floats, out: Floats) -> None:
    below, beside = strides[0], strides[1]
    for i in range(len(at)):
        cell, down, across = uint64(at[i]), shares[0, i], shares[1, i]
        both = down * across
        total = plus_scaled(load(out, uint64(i)), 1 - down - across + both, load(cells, cell))
        total = plus_scaled(total, across - both, load(cells, cell + beside))
        total = plus_scaled(total, down - both, load(cells, cell + below))
        store(out, uint64(i), plus_scaled(total, both, load(cells, cell + below + beside)))


@compiled
def _add_square(at: Ints, shares: Floats, strides: Ints, values: Floats, cells: Floats) -> None:
    below, beside = strides[0], strides[1]
    for i in range(len(at)):
        cell, down, across = uint64(at[i]), shares[0, i], shares[1, i]
        both, value = down * across, load(values, uint64(i))
        add_scaled(cells, cell, (1 - down) * (1 - across), value)
        add_scaled(cells, cell + beside, across - both, value)
        add_scaled(cells, cell + below, down - both, value)
        add_scaled(cells, cell + below + beside, both, value)


@compiled
def _read_cube(at: Ints, shares: Floats, strides: Ints, cells: Floats, out: Floats) -> None:
    far, stride = strides[0], strides[1]
    for i in range(len(at)):
        deep, down, across = shares[0, i], shares[1, i], shares[2, i]
        total = load(out, uint64(i))
        for corner in range(4):
            behind, below = uint64(corner >> 1), uint64(corner & 1)
            weight = (deep if behind else 1 - deep) * (down if below else 1 - down)
            cell = at[i] + behind * far + below * stride
            total = plus_scaled(total, weight - weight * across, load(cells, cell))
            total = plus_scaled(total, weight * across, load(cells, cell + _ONE))
        store(out, uint64(i), total)


@compiled
def _add_cube(at: Ints, shares: Floats, strides: Ints, values: Floats, cells: Floats) -> None:
    far, stride = strides[0], strides[1]
    for i in range(len(at)):
        deep, down, across = shares[0, i], shares[1, i], shares[2, i]
        value = load(values, uint64(i))
        for corner in range(4):
            behind, below = uint64(corner >> 1), uint64(corner & 1)
            weight = (deep if behind else 1 - deep) * (down if below else 1 - down)
            cell = at[i] + behind * far + below * stride
            add_scaled(cells, cell, weight - weight * across, value)
            add_scaled(cells, cell + _ONE, weight * across, value)


@compiled
def read_periods(
    coarse: Floats,
    layout: Ints,
    owners: Ints,
    periods: Ints,
    cells: Floats,
    of_rows: Floats,
    out: Floats,
) -> None:
    """out = the value of each person-period's row, plus the tables that vary by period."""
    for p in range(len(out)):
        store(out, uint64(p), load(of_rows, uint64(owners[p])))
    for t in range(len(layout)):
        table, stride = cells[layout[t, _START] :], layout[t, _STRIDE]
        if layout[t, ORDER] == 1:
            for p in range(len(out)):
                add_scaled(out, uint64(p), 1.0, load(table, uint64(periods[p])))
            continue
        positions = coarse[layout[t, _FIRST]]
        if layout[t, ORDER] == 3:
            at, shares, strides = _in_cube(coarse, layout[t], owners, periods)
            _read_square(at, shares, strides, table, out)
            continue
        for p in range(len(out)):
            node = np.int32(positions[owners[p]])
            share, cell = positions[owners[p]] - node, uint64(node * stride + periods[p])
            total = plus_scaled(load(out, uint64(p)), 1 - share, load(table, cell))
            store(out, uint64(p), plus_scaled(total, share, load(table, cell + uint64(stride))))


@compiled
def add_periods(
    coarse: Floats,
    layout: Ints,
    owners: Ints,
    periods: Ints,
    values: Floats,
    cells: Floats,
    of_rows: Floats,
) -> None:
    """The transpose of `read_periods`, which adds to `cells` and to `of_rows`."""
    for p in range(len(values)):
        add_scaled(of_rows, uint64(owners[p]), 1.0, load(values, uint64(p)))
    for t in range(len(layout)):
        table, stride = cells[layout[t, _START] :], layout[t, _STRIDE]
        if layout[t, ORDER] == 1:
            for p in range(len(values)):
                add_scaled(table, uint64(periods[p]), 1.0, load(values, uint64(p)))
            continue
        positions = coarse[layout[t, _FIRST]]
        if layout[t, ORDER] == 3:
            at, shares, strides = _in_cube(coarse, layout[t], owners, periods)
            _add_square(at, shares, strides, values, table)
            continue
        for p in range(len(values)):
            node = np.int32(positions[owners[p]])
            share, cell = positions[owners[p]] - node, uint64(node * stride + periods[p])
            add_scaled(table, cell, 1 - share, load(values, uint64(p)))
            add_scaled(table, cell + uint64(stride), share, load(values, uint64(p)))


@compiled
def _in_cube(coarse: Floats, term: Ints, owners: Ints, periods: Ints) -> tuple[Ints, Floats, Ints]:
    """As `_locate`, for a term of two columns and the period, and from that term's first cell."""
    at, shares, strides = _room(len(owners))
    at[:], strides[:2] = periods, term[_STRIDE:]
    for k in range(2):
        for p in range(len(at)):
            position = coarse[term[_FIRST + k], owners[p]]
            at[p] += np.uint32(np.int32(position) * term[_STRIDE + k])
            shares[k, p] = position - np.int32(position)
    return at, shares, strides


@compiled
def add_column_sums(fine: Floats, starts: Ints, weights: Floats, y: Floats, sums: Floats) -> None:
    """Add, at each node, entries (s, s) and (s, s + 1) of the column's BᵀwB, and that of Bᵀwy."""
    for j in range(len(fine)):
        column, own = fine[j], sums[starts[j] :]
        for i in range(len(column)):
            node = np.int32(column[i])
            share, s = column[i] - node, uint64(node)
            left = weights[i] * (1 - share)
            own[s, 0] += left * (1 - share)
            own[s, 1] += left * share
            own[s, 2] += left * y[i]
            own[s + _ONE, 0] += weights[i] * share * share


@compiled
def read_functions(fine: Floats, columns: Ints, starts: Ints, values: Floats, out: Floats) -> None:
    """out[k] = a function of one column, from its `values` at the fine nodes.

    A negative start, −1 − s, stands for the function that is 1 at node s alone.
    """
    for k in range(len(columns)):
        column, row = fine[columns[k]], out[k]
        if starts[k] < 0:
            for i in range(len(column)):
                row[i] = column[i] == -1 - starts[k]
            continue
        own = values[starts[k] :]
        for i in range(len(column)):
            node = np.int32(column[i])
            left = own[uint64(node)]
            row[i] = left + (column[i] - node) * (own[uint64(node) + _ONE] - left)


@compiled
def multiply_functions(functions: Floats, factors: Ints, out: Floats) -> None:
    """out[k] = the product of the three rows of `functions` that factors[k] names."""
    for k in range(len(factors)):
        a, b, c = functions[factors[k, 0]], functions[factors[k, 1]], functions[factors[k, 2]]
        row = out[k]
        for i in range(len(row)):
            row[i] = a[i] * b[i] * c[i]


@compiled
def add_group_moments(nodes: Ints, functions: Floats, weights: Floats, sums: Floats) -> None:
    """sums[k, node] += weights[k]·z·zᵀ, for each row's node and its `functions` z."""
    for k in range(len(weights)):
        for i in range(len(nodes)):
            for a in range(len(functions)):
                for b in range(len(functions)):
                    sums[k, nodes[i], a, b] += weights[k, i] * functions[a, i] * functions[b, i]


@compiled
def add_by_group(nodes: Ints, functions: Floats, written: Floats, sums: Floats) -> None:
    """sums[node] += z·bᵀ, for each row's node, its `functions` z and its `written` columns b."""
    for i in range(len(nodes)):
        for a in range(len(functions)):
            own = sums[nodes[i] * len(functions) + a]
            for j in range(len(own)):
                own[j] += functions[a, i] * written[j, i]


@compiled
def scaled_rows(values: Floats, factors: Floats) -> Floats:
    """values[i] *= factors[i], in place. NumPy is slow to broadcast along so few lanes."""
    for i in range(len(factors)):
        value = load(values, uint64(i))
        store(values, uint64(i), plus_scaled(plus_scaled(value, -1.0, value), factors[i], value))
    return values
