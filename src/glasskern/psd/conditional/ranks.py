"""A predictor's rank: the share of the training rows below its value, as a curve.

Ranks are spread evenly over [0, 1] whatever the predictor's scale, so one basis suits every table.
"""

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats

_QUANTILES = 64


def ranks_of(predicted: Floats, weights: Floats) -> Curve:
    """Interpolated quantiles move little with the values, even where those nearly tie."""
    summary = ValueWeights.of(predicted, weights)
    below = (np.cumsum(summary.weights) - summary.weights / 2) / summary.weights.sum()
    shares = np.linspace(0, 1, _QUANTILES)
    values = np.interp(shares, below, summary.values)
    # Values that differ by rounding alone must not get different ranks.
    is_new = np.r_[True, np.diff(values) > 1e-9 * max(np.ptp(values), np.abs(values).max() * 1e-3)]
    group = np.cumsum(is_new) - 1
    ranks = np.bincount(group, shares) / np.bincount(group)
    return NumberAxis(values[is_new]).function(np.append(ranks, 0))
