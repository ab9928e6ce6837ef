"""A term with effects that a person has chosen.

Levels, steps and the cells of an interaction take the new effects as they are. A curve gains a knot
at each chosen value, runs straight between those, and stays as it was outside them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, beside, node_inputs
from glasskern.functions.grids import Grid, function_on
from glasskern.model.heads.base import Pooling
from glasskern.model.new_levels import new_level_effects
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile
from glasskern.runtime.values import Floats, Ints, replace
from glasskern.tables.schema import Column

# Of the effects' size. An edit that ends so near the curve joins it.
_JOINS = 1e-12


def has_cells(axis: Axis) -> bool:
    """Whether each value lies in one node: levels and steps do, and a curve's values do not."""
    return not isinstance(axis, NumberAxis) or axis.stepped


def times_along(matrix: Any, table: Floats, k: int) -> Floats:
    """The matrix, which may be sparse, times each line of the table along its axis k."""
    moved = np.moveaxis(table, k, 0)
    product = matrix @ moved.reshape(len(moved), -1)
    return np.moveaxis(product.reshape(-1, *moved.shape[1:]), 0, k)


def with_whole_groups(
    columns: Sequence[Column], values: Sequence[Floats], effects: Floats
) -> tuple[list[Floats], Floats]:
    """The values and their effects, in which a merged level stands for all those of its group."""
    values = list(values)
    for k, column in enumerate(columns):
        if column.merged:
            axis = LevelAxis(len(column.levels))
            named = column.leaders[axis.locate(values[k])[0]]
            rows, nodes = np.nonzero(np.equal.outer(named, column.leaders))
            values, effects = [each[rows] for each in values], effects[rows]
            values[k] = axis.points[nodes]
    return values, effects


def edited_term(term: Term, values: Sequence[Floats], effects: Floats) -> Term:
    """`values` holds, for each axis, where each of the effects is to be. It has no errors."""
    assert term.profile
    axes, weights = term.axes, term.weights
    if isinstance(term.function, Grid):
        table = term.function.effects.copy()
    else:
        axis, x = axes[0], values[0]
        table = term.table()
        if isinstance(axis, NumberAxis) and len(rows := _ordinary_in_order(axis, x)):
            line = x[rows], effects[rows]
            if axis.stepped:
                _set_bins(axis, table, *line)
            else:
                finer, table = _with_line(term, axis, *line)
                axes, weights = (finer,), np.zeros(finer.size)
                kept = np.searchsorted(finer.knots, axis.knots)
                weights[np.r_[kept, len(finer.knots) : finer.size]] = term.weights
    table[tuple(axis.locate(x)[0] for axis, x in zip(axes, values, strict=True))] = effects
    for k, axis in enumerate(axes):
        if isinstance(axis, NumberAxis) and axis.period:
            along = np.moveaxis(table, k, 0)
            along[len(axis.knots) - 1] = along[0]
    shares = weights / weights.sum()
    importance = np.sqrt(np.sum(shares * (table - np.sum(shares * table)) ** 2))
    own = TermProfile(axes, weights, float(importance), shape=term.profile.shape)
    return Term(term.features, function_on(axes, table), own)


def with_empty_levels_following(
    before: Term, edited: Predictor, column: Column, named: Floats, pooled: Pooling
) -> Term:
    """A category's edited term, in which the nodes without rows follow those with rows.

    The `named` nodes stay, and so does any that an earlier edit set apart.
    """
    term, (axis,) = edited.term(before.key), before.axes
    is_seen = column.group_weights(before.weights) > 0
    old, table = before.table(), term.table()
    nodes, seen = np.arange(len(table)), np.flatnonzero(is_seen[:-2])
    mean = new_level_effects([edited], before.features[0], column, pooled)
    was, now = np.full(len(table), old[-2]), np.full(len(table), mean.item())
    if column.ordered:
        was[:-2], now[:-2] = (np.interp(nodes[:-2], seen, each[seen]) for each in (old, table))
    follows = ~is_seen & ~np.isin(nodes, axis.locate(named)[0]) & np.isclose(old, was)
    return replace(term, function=axis.function(np.where(follows, now, table)))


def _ordinary_in_order(axis: NumberAxis, x: Floats) -> Ints:
    """The places of the values that are neither missing nor a special code, from the least up."""
    rows = np.flatnonzero(~np.isnan(x) & ~np.isin(x, axis.special))
    return rows[np.argsort(x[rows])]


def _set_bins(axis: NumberAxis, table: Floats, x: Floats, effects: Floats) -> None:
    """The bins between those that hold the values lie on a line through the lower edges."""
    bins = axis.locate(x)[0]
    between = slice(bins[0], bins[-1] + 1)
    table[between] = np.interp(axis.knots[between], axis.knots[bins], effects)


def _with_line(
    term: Term, axis: NumberAxis, x: Floats, effects: Floats
) -> tuple[NumberAxis, Floats]:
    """Where the line does not join the curve, a knot on the next float holds the curve's value."""
    old, knots = term.function(x[[0, -1]]), [axis.knots, x]
    size = np.abs(np.r_[effects, term.function(axis.knots)]).max()
    for side, end, jump in zip((-1, 1), x[[0, -1]], effects[[0, -1]] - old, strict=True):
        if abs(jump) > _JOINS * size:
            wraps = axis.period and end == 0 and side < 0
            knots.append(np.array([beside(axis.knots[-1] if wraps else end, side)]))
    joined = np.unique(np.concatenate(knots))
    if axis.straight:  # The outer pieces set the slope beyond, so they must be the curve's own.
        reach = np.ptp(joined)
        below, above = joined[joined < x[0]], joined[joined > x[-1]]
        if len(below) < 2:
            joined = np.union1d(joined, [joined[0] - reach])
        if len(above) < 2:
            joined = np.union1d(joined, [joined[-1] + reach])
    if axis.period:
        joined = joined[(joined >= 0) & (joined <= axis.period)]
    finer = replace(axis, knots=joined)
    table = term.function(node_inputs(finer))
    is_inside = (x[0] <= joined) & (joined <= x[-1])
    table[: len(joined)][is_inside] = np.interp(joined[is_inside], x, effects)
    return finer, table
