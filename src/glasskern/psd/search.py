"""Choosing a bandwidth or a penalty: climb a grid of them, by the score on held-out rows."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from glasskern.runtime.values import Ints

_MOST_ROWS = 20_000
_FOLDS = 5
# Folds are used until this many rows have been held out.
_ENOUGH_HELD_OUT = 1000

Split = tuple[Ints, Ints]


def splits(n_rows: int, rng: np.random.RandomState, most_rows: int = _MOST_ROWS) -> list[Split]:
    """Rows to fit on and rows to score on: five folds of a small table, one of a large one."""
    if n_rows < 2:
        return []
    order = rng.permutation(n_rows)[:most_rows]
    folds = np.array_split(order, min(_FOLDS, len(order)))
    used = folds[: math.ceil(_ENOUGH_HELD_OUT / len(folds[0]))]
    return [(np.setdiff1d(order, held), held) for held in used]


def climb(score: Callable[..., float], grids: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """From the middle of a grid, step along one axis at a time while the score rises."""

    @cache
    def score_at(place: tuple[int, ...]) -> float:
        return score(*(grid[i] for grid, i in zip(grids, place, strict=True)))

    here = tuple(len(grid) // 2 for grid in grids)
    while True:
        near = [
            (*here[:axis], i, *here[axis + 1 :])
            for axis, grid in enumerate(grids)
            for i in (here[axis] - 1, here[axis] + 1)
            if 0 <= i < len(grid)
        ]
        best = max([here, *near], key=score_at) if near else here
        if best == here:
            return tuple(float(grid[i]) for grid, i in zip(grids, here, strict=True))
        here = best
