"""The exact sum of two models' terms of the same columns, on axes that have the nodes of both."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from glasskern.editing.terms import times_along
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, beside, node_inputs
from glasskern.functions.grids import Grid, function_on
from glasskern.model.summaries import Histogram
from glasskern.model.terms import Term, TermProfile
from glasskern.runtime.values import Floats, Ints, replace
from glasskern.tables.schema import Column

# Of a node's weight. So little goes where the histogram has no rows, unless it has none nearby.
_TRACE = 1e-9


class Summand(NamedTuple):
    """A term whose features are renumbered as in the sum, and the columns that it was fitted to."""

    term: Term
    columns: Sequence[Column]

    def along(self, j: int) -> tuple[Axis, Column]:
        k = self.term.features.index(j)
        return self.term.axes[k], self.columns[k]


def level_nodes(own: Column, joint: Column) -> Ints:
    """For each node of a category with more levels, the one that it has in its `own` column."""
    other = len(own.levels)
    return np.array([*(own.places.get(level, other) for level in joint.levels), other, other + 1])


def summed_term(
    summands: Sequence[Summand],
    features: Sequence[Column],
    histograms: Sequence[Histogram | None],
    shape: tuple[str, ...],
) -> Term:
    """Its weights are the first summand's as shares, which histograms divide among finer nodes."""
    first, axes = summands[0], []
    places = first.term.features
    for j in places:
        own = [each.along(j)[0] for each in summands]
        axes.append(_joint_axis(own, features[j], is_alone=len(places) == 1))
    total, weights = np.zeros([axis.size for axis in axes]), first.term.weights
    for each in summands:
        term = each.term
        table = term.function.effects if isinstance(term.function, Grid) else term.table()
        table = table.transpose([term.features.index(j) for j in places])
        for k, (j, axis) in enumerate(zip(places, axes, strict=True)):
            hats = _hats(*each.along(j), axis, features[j])
            table = times_along(hats, table, k)
            if each is first:
                masses = _masses(axis, histograms[j], first.columns[k], features[j])
                parts = hats.maximum(0).minimum(1) * masses[:, None]
                parts = parts * (1 / np.maximum(parts.sum(axis=0), np.finfo(float).tiny))
                weights = times_along(parts, weights, k)
        total += table
    weights = np.ascontiguousarray(weights / weights.sum())
    importance = np.sqrt(np.sum(weights * (total - np.sum(weights * total)) ** 2))
    profile = TermProfile(tuple(axes), weights, float(importance), shape=shape)
    return Term(places, function_on(axes, total), profile)


def _joint_axis(axes: Sequence[Any], column: Column, is_alone: bool) -> Axis:
    if column.has_levels:
        return LevelAxis(len(column.levels))
    period, stepped = axes[0].period, all(axis.stepped for axis in axes)
    if any(axis.period != period for axis in axes):
        raise ValueError(
            f"Column {column.name!r} wraps around differently in the two models, so no one table "
            "holds both. Give both the same cycles."
        )
    edges = np.concatenate([[], *(axis.knots[1:] for axis in axes if axis.stepped)])
    if stepped:
        knots = np.r_[min(axis.knots[0] for axis in axes), edges]
    elif len(edges) and (period or not is_alone):
        raise ValueError(
            f"Column {column.name!r} has bands in one model and a curve in the other, in a cycle "
            "or an interaction of both, where no table can jump. Discretize both, or neither."
        )
    else:  # Where a bin starts, the sum jumps between two neighbouring floats.
        curves = (axis.knots for axis in axes if not axis.stepped)
        knots = np.concatenate([*curves, edges, [beside(edge, -1) for edge in edges]])
    if (straight := any(axis.straight for axis in axes)) and len(axes) > 1:
        reach = np.ptp(knots) or 1.0  # The outer pieces set the slope, so a flat part must end.
        knots = np.r_[knots, knots.min() - reach, knots.max() + reach]
    # A knot on a special code would read as that code. A cycle's ends must stay where they are.
    is_code = np.isin(knots, column.special) & (knots != period) & ((knots != 0) | (not period))
    sides = (1,) if stepped else (-1, 1)
    moved = [beside(knot, side) for knot in knots[is_code] for side in sides]
    special = np.sort(np.array(column.special, float))
    return NumberAxis(np.union1d(knots[~is_code], moved), special, straight, stepped, period)


def _hats(own: Axis, column: Column, joint: Axis, joint_column: Column) -> Any:
    """Sparse joint nodes × own nodes: it carries a table from one axis to the other."""
    if isinstance(own, NumberAxis) and isinstance(joint, NumberAxis):
        knots, apart = np.split(node_inputs(joint), [len(joint.knots)])
        ordinary = replace(own, special=np.empty(0)).locate(knots)
        nodes, shares = map(np.concatenate, zip(ordinary, own.locate(apart), strict=True))
    else:
        nodes, shares = level_nodes(column, joint_column), np.zeros(joint.size)
    cells = np.tile(np.arange(joint.size), 2), np.r_[nodes, np.minimum(nodes + 1, own.size - 1)]
    return sparse.csr_array((np.r_[1 - shares, shares], cells), (joint.size, own.size))


def _masses(axis: Axis, histogram: Histogram | None, own: Column, joint: Column) -> Floats:
    """About how many rows each node has, beside the others that come from the same node."""
    if isinstance(axis, LevelAxis):
        return np.r_[[level in own.places for level in joint.levels], 1.0, 1.0]
    edges = axis.knots[1:] if axis.stepped else axis.knots[1:] / 2 + axis.knots[:-1] / 2
    masses = np.ones(len(axis.knots))
    if histogram and not axis.period:
        masses = histogram.rebinned(np.r_[-np.inf, edges, np.inf])
    return np.r_[masses, np.zeros(axis.size - len(masses))] + _TRACE
