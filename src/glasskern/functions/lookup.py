"""Compiled searches among knots."""

import numpy as np

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats


@compiled
def _count_at_most(knots: Floats, x: float) -> int:
    """How many of the knots, of which there is at least one, are ≤ x. Free of branches on x."""
    start, length = np.uint64(0), np.uint64(len(knots))
    while length > 1:
        half = length >> np.uint64(1)
        start += half * np.uint64(knots[start + half] <= x)
        length -= half
    return np.int64(start) + (knots[start] <= x)


@compiled
def find_positions(x: Floats, knots: Floats, special: Floats, out: Floats) -> None:
    """Write each x's position among the slots of a `NumberAxis`."""
    n_knots = len(knots)
    gap_slot = n_knots + len(special)
    for i in range(len(x)):
        value = x[i]
        if np.isnan(value):
            out[i] = gap_slot
            continue
        above = _count_at_most(knots, value)
        if above == 0 or above == n_knots:
            out[i] = max(above - 1, 0)
        else:
            left = knots[above - 1]
            out[i] = above - 1 + (value - left) / (knots[above] - left)
        for k in range(len(special)):
            if value == special[k]:
                out[i] = n_knots + k


@compiled
def evaluate_pieces(x: Floats, knots: Floats, pieces: Floats, missing: float) -> Floats:
    """Evaluate a `Curve`'s polynomials by Horner's rule."""
    out = np.empty(len(x))
    degree = pieces.shape[1] - 1
    for i in range(len(x)):
        piece = _count_at_most(knots, x[i])
        step = x[i] - knots[max(piece - 1, 0)]
        value = pieces[piece, degree]
        for power in range(degree - 1, -1, -1):
            value = value * step + pieces[piece, power]
        out[i] = missing if np.isnan(x[i]) else value
    return out
