"""A polyhedral cone {y: Cy ≥ 0} as the non-negative mixtures of its rays."""

from itertools import combinations
from math import comb

import numpy as np
from scipy.linalg import null_space, orth

from glasskern.runtime.values import Floats

_MOST_SUBSETS = 20_000


def rays_of(cone: Floats) -> Floats:
    """Outputs × rays. An edge is scaled to max(C·ray) = 1; a free direction comes in both signs.

    For independent rows, the edges are the columns of C's pseudo-inverse: one PSD model per row.
    """
    span, free = orth(cone.T), null_space(cone)
    reduced, rank = cone @ span, span.shape[1]
    if rank and comb(len(cone), rank - 1) > _MOST_SUBSETS:
        raise ValueError(f"cone has too many dependent rows: {len(cone)}, of rank {rank}.")
    edges: list[Floats] = []
    for tight in reversed(list(combinations(range(len(cone)), rank - 1)) if rank else []):
        line = null_space(reduced[list(tight)]) if tight else np.ones((1, 1))
        heights = reduced @ line[:, 0]
        peak = heights[np.argmax(np.abs(heights))]
        edge = span @ line[:, 0] / peak
        is_edge = line.shape[1] == 1 and (heights / peak).min() > -1e-10
        if is_edge and not any(np.allclose(edge, other) for other in edges):
            edges.append(edge)
    if not edges and not free.size:
        raise ValueError("cone allows only f = 0.")
    return np.column_stack([*edges, free, -free])
