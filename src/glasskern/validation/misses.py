"""The groups of rows that a model misses most, judged against what chance alone would do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from glasskern.validation.comparisons import MARKED, Comparison, Line

_MOST_LISTED = 5
# The chance that a faultless model has any group that is called beyond chance.
_FALSE_ALARMS = 0.05


class Miss(NamedTuple):
    comparison: Comparison
    line: Line
    is_beyond_chance: bool


class Misses(NamedTuple):
    """`worst` has at most one group of each comparison. Of all `n_groups`, `n_marked` are off."""

    worst: list[Miss]
    n_groups: int
    n_marked: int

    @property
    def n_by_chance(self) -> int:
        return round(2 * ndtr(-MARKED) * self.n_groups)


def worst_misses(comparisons: Sequence[Comparison]) -> Misses:
    """Among n groups, a miss is beyond chance from Φ⁻¹(1 − 0.05/2n) errors: Bonferroni's bound."""
    sizes = [np.abs(each.misses) for each in comparisons]
    n_groups = sum(map(len, sizes))
    beyond = -ndtri(_FALSE_ALARMS / (2 * max(n_groups, 1)))
    ranked = sorted(zip(comparisons, sizes, strict=True), key=lambda pair: -pair[1].max())
    worst = [
        Miss(comparison, comparison.lines[own.argmax()], bool(own.max() >= beyond))
        for comparison, own in ranked[:_MOST_LISTED]
        if own.max() >= MARKED
    ]
    return Misses(worst, n_groups, sum(int((own >= MARKED).sum()) for own in sizes))
