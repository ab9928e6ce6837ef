"""A column as its distinct values in order, which turns sums over rows into prefix sums."""

import numpy as np

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints


def distinct_values(x: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, and the place of each x among them."""
    x = np.array(x)
    return _distinct(x, np.argsort(x))


@compiled
def _distinct(x: Floats, order: Ints) -> tuple[Floats, Ints]:
    values, places = np.empty(len(x)), np.empty(len(x), np.uint32)
    for k in range(len(x)):
        values[k] = x[order[k]]
    last = 0
    for k in range(len(x)):
        if values[k] != values[last]:
            last += 1
            values[last] = values[k]
        places[order[k]] = last
    return values[: last + 1].copy(), places
