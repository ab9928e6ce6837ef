"""Finding the two knots that each value lies between, in compiled loops: most of a prediction."""

import numpy as np
from numpy import uint64

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

# A block stays in the fastest cache through all the steps of its search.
_BLOCK_ROWS = 512
_LARGEST = float(np.finfo(float).max)


@compiled
def count_at_most(knots: Floats, x: Floats) -> Ints:
    """For each x, how many of the knots, of which there is at least one, are ≤ x.

    A block of rows takes each step of the binary search together, with no branch to mispredict.
    """
    counts = np.zeros(len(x), np.uint32)
    for first in range(0, len(x), _BLOCK_ROWS):
        values, found = x[first : first + _BLOCK_ROWS].copy(), counts[first : first + _BLOCK_ROWS]
        length = len(knots)
        while length > 1:
            half = length >> 1
            ahead = knots[half:]
            for i in range(len(values)):
                found[i] += np.uint32(half) & -np.int32(ahead[found[i]] <= values[i])
            length -= half
        for i in range(len(values)):
            found[i] += knots[found[i]] <= values[i]
    return counts


@compiled
def find_positions(x: Floats, knots: Floats, special: Floats, out: Floats) -> None:
    """Write each x's position among the nodes of a `NumberAxis`."""
    x, n_knots = x.copy(), len(knots)
    counts = count_at_most(knots, x)
    # By the count: the node on the left, its knot, and one over the distance to the next.
    nodes, lefts, rates = np.zeros(n_knots + 1), np.zeros(n_knots + 1), np.zeros(n_knots + 1)
    for k in range(1, n_knots):
        nodes[k], lefts[k] = k - 1, knots[k - 1]
        rates[k] = min(1 / (knots[k] - knots[k - 1]), _LARGEST)
    nodes[n_knots] = n_knots - 1
    for i in range(len(x)):
        n = uint64(counts[i])
        share = (x[i] - lefts[n]) * rates[n]
        position = nodes[n] + (share if share < 1 else 1.0)  # Never NaN: it becomes an index.
        out[i] = position if x[i] == x[i] else n_knots + len(special)
    for code in range(len(special)):
        for i in range(len(x)):
            out[i] = n_knots + code if x[i] == special[code] else out[i]


@compiled
def evaluate_pieces(
    x: Floats, knots: Floats, pieces: Floats, missing: float, unit: float
) -> Floats:
    """Evaluate a `Curve`'s polynomials by Horner's rule."""
    out, degree = x.copy(), pieces.shape[1] - 1
    counts, rate = count_at_most(knots, out), 1 / unit
    for i in range(len(out)):
        piece = uint64(counts[i])
        step = (out[i] - knots[piece - uint64(piece > 0)]) * rate
        if degree == 1:
            value = pieces[piece, 1] * step + pieces[piece, 0]
        else:
            value = pieces[piece, degree]
            for power in range(degree - 1, -1, -1):
                value = value * step + pieces[piece, power]
        out[i] = value if step == step else missing
    return out
