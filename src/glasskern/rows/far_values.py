"""Drawing in far values and heavy tails, for models that scale a column as a whole.

By its range or its standard deviation, one value of 999999 would squeeze all others into a sliver.
Such a column is warped first: its bulk keeps its distances, and its tails keep their order.
"""

import numpy as np
from scipy.special import ndtri

from glasskern.functions.warp import Warp
from glasskern.rows.value_weights import ValueWeights

# Between knots, in normal scores. Finer ones would follow the noise of the sample.
_STEP = 0.25
# No part may spread out more than so many times the densest. Normal or even values never do.
_MOST_SPREAD = 4
# A jump of so many times its distance from the median sets the values beyond it apart.
_JUMP = 3
# A column is warped if that shrinks its range so many times: with a few values set apart, or
# without. The second leaves ordinary skew alone, such as that of a lognormal(0, 1).
_SHRINKS_APART, _SHRINKS_ANY = 2, 15
# With a larger share of the rows, values that lie apart are a cluster like any other.
_FEW_ROWS = 0.1
# Values that differ by less than this share of their size are one, but for rounding.
_ROUNDING = 1e-12


def far_value_warp(column: ValueWeights) -> Warp | None:
    """None leaves an ordinary column as it is.

    With z the normal score of a distinct value's rank, and s the least slope Δx/Δz of four windows
    around the median, the images of two knots lie min(Δx, 4·s·Δz) apart.
    """
    is_new = np.r_[True, np.diff(column.values / 2) > _ROUNDING * np.abs(column.values[1:])]
    values = column.values[is_new]
    if len(values) < 3 or values[-1] / 2 - values[0] / 2 > np.finfo(float).max / 4:
        return None
    scores = ndtri((np.arange(len(values)) + 0.5) / len(values))
    windows = np.unique((np.array([1, 3, 5, 7, 9]) * len(values)) // 10)
    slopes = np.diff(values[windows]) / np.diff(scores[windows])
    distances = np.abs(values - values[len(values) // 2])
    inner = np.maximum(np.minimum(distances[:-1], distances[1:]), 2 * slopes.min())
    jumps = np.flatnonzero(np.diff(values) / _JUMP > inner)
    even = np.flatnonzero(np.diff(np.floor(scores / _STEP))) + 1
    places = np.unique(np.r_[0, even, jumps, jumps + 1, len(values) - 1])
    steps = np.where(np.isin(places[:-1], jumps), _STEP, np.diff(scores[places]))
    # The densest window's start is its own image, so that no digit of the bulk is lost.
    knots, start = values[places], np.searchsorted(places, windows[slopes.argmin()])
    lengths = np.r_[0, np.cumsum(np.minimum(np.diff(knots), _MOST_SPREAD * slopes.min() * steps))]
    below = (np.cumsum(column.weights) - column.weights)[is_new] / column.weights.sum()
    are_few_apart = (np.minimum(below, 1 - below)[jumps + 1] < _FEW_ROWS).any()
    if np.ptp(knots) / (_SHRINKS_APART if are_few_apart else _SHRINKS_ANY) <= lengths[-1]:
        return None
    return Warp(knots, knots[start] + (lengths - lengths[start]))
