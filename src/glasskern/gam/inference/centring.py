"""Moving what an interaction holds of a constant, or of one column alone, to where it is read."""

from itertools import permutations

import numpy as np
from scipy.linalg import block_diag

from glasskern.functions.axes import Axis
from glasskern.gam.terms.bases import Side, TermBasis
from glasskern.runtime.values import Floats

# In rows. Without it, the chance make-up of a few rows at a knot would put a kink in the curve.
_STIFFNESS = 300
# The ridge settles what the rows leave open, and centres the curves.
_RIDGE = 1e-3


def split_off(
    term: TermBasis, weights: Floats, tables: Floats
) -> tuple[Floats, list[Floats], Floats]:
    """Split each table into a constant, a curve along each axis, and the rest, by least squares.

    `weights` are the training rows' at the cells. The last axis of `tables`, and of each result,
    runs over the tables. With a shaped column only the constant goes: the rest would bend its
    curve the wrong way.
    """
    axes = range(weights.ndim)
    constants = np.tensordot(weights, tables, weights.ndim) / weights.sum()
    tables = tables - constants
    if term.is_shaped:
        return constants, [np.zeros((size, len(constants))) for size in term.shape], tables

    def summed(values: Floats, *kept: int) -> Floats:
        return values.sum(axis=tuple(k for k in axes if k not in kept))

    margins, ends = [summed(weights, k) for k in axes], np.cumsum([0, *term.shape])
    gram = _STIFFNESS * block_diag(*(_bending(side.axis) for side in term.sides))
    gram += np.diag(np.concatenate([(1 + _RIDGE) * each + (each == 0) for each in margins]))
    for j, k in permutations(axes, 2):
        joint = summed(weights, j, k)
        gram[ends[j] : ends[j + 1], ends[k] : ends[k + 1]] = joint if j < k else joint.T
    weighted = weights[..., None] * tables
    sums = np.vstack([summed(weighted, k) for k in axes])
    if any(side.column.tied for side in term.sides):  # What moves to a cycle must wrap around too.
        hats = block_diag(*(_closed(side) for side in term.sides))
        solved = hats @ np.linalg.solve(hats.T @ gram @ hats, hats.T @ sums)
    else:
        solved = np.linalg.solve(gram, sums)
    curves = np.split(solved, ends[1:-1])
    is_reached = np.ones(1, bool)
    for k, (curve, margin) in enumerate(zip(curves, margins, strict=True)):
        others = tuple(j for j in axes if j != k)
        tables = tables - np.expand_dims(curve, others)
        side = term.sides[k]
        is_known = (margin > 0) | np.isin(side.nodes, side.column.tied)
        is_reached = is_reached & np.expand_dims(is_known[:, None], others)
    return constants, curves, tables * is_reached


def _closed(side: Side) -> Floats:
    return side.column.hats(side.nodes, side.nodes[~np.isin(side.nodes, side.column.tied)])


def _bending(axis: Axis) -> Floats:
    """The sum of squared second differences over the knots, as a matrix."""
    bends = np.diff(np.eye(len(getattr(axis, "knots", ())), axis.size), 2, axis=0)
    return bends.T @ bends
