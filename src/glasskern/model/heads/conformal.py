"""Split-conformal calibration (Lei et al., 2018): which of n held-out scores stands for a level.

A new score is as likely to take any of the n + 1 places among them. So it lies below the k-th
smallest with a probability of at most k/(n + 1), and at or below it with at least that.
"""

import math
from collections.abc import Sequence

import numpy as np

from glasskern.model.heads.bounds import Bounds
from glasskern.model.operations import Operations, V
from glasskern.runtime.values import Floats

# An interval is wider by this share of its ends' size, or rounding could push out tied outcomes.
ROUNDING = 1e-14
# (1 − 0.9)/2 is just under 0.05, and must not cost a rank.
_SLACK = 1e-12


def rows_needed(level: float) -> int:
    """The least n with (n + 1)·min(τ, 1 − τ) ≥ 1."""
    return math.ceil(1 / (min(level, 1 - level) + _SLACK)) - 1


def floor_score(scores: Floats, level: float) -> float:
    """The ⌊(n + 1)τ⌋-th of the sorted scores. At most the share τ of new ones lie below it."""
    return float(scores[max(math.floor((len(scores) + 1) * (level + _SLACK)), 1) - 1])


def ceiling_score(scores: Floats, level: float) -> float:
    """The ⌈(n + 1)τ⌉-th. At least the share τ of new ones lie at or below it."""
    return floor_score(scores[::-1], 1 - level)


def level_shift(y: Floats, quantile: Floats, unit: Floats, level: float, bounds: Bounds) -> float:
    """How many units to move a quantile, before its bounds, so that it errs only outwards.

    The score is (y − quantile)/unit. No quantile lies above a y on the high bound, or below one on
    the low bound. So at a point mass a range of shifts is right, and the least of them is taken.
    """
    (low, high), unbent = bounds.ends, bounds.unbent(y)
    scores = (unbent - quantile) / unit
    rounding = ROUNDING * (np.abs(y) + np.abs(unbent) + np.abs(quantile)) / unit
    most = floor_score(np.sort(np.where(y == high, np.inf, scores - rounding)), level)
    least = ceiling_score(np.sort(np.where(y == low, -np.inf, scores + rounding)), level)
    return min(most, max(least, 0.0)) if level < 0.5 else max(least, min(most, 0.0))


def ordered_outwards(ops: Operations[V], quantiles: Sequence[V], middle: int) -> list[V]:
    """Where levels cross, the outer one gives way. Sorting would narrow prediction intervals."""
    ordered = list(quantiles)  # No level reads another's result: SQL would nest a query for each.
    for k in range(middle + 1, len(ordered)):
        ordered[k] = ops.maximum(quantiles[middle : k + 1])
    for k in range(middle):
        ordered[k] = -ops.maximum([-each for each in quantiles[k : middle + 1]])
    return ordered
