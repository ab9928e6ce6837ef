"""Ranks of a score among the training rows."""

import numpy as np

from glasskern.functions.kernel_form import Ranks
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats

_QUANTILES = 64


def ranks_of(scores: Floats, weights: Floats) -> Ranks:
    """Interpolated quantiles move little when the scores do, even where scores nearly tie."""
    summary = ValueWeights.of(scores, weights)
    below = (np.cumsum(summary.weights) - summary.weights / 2) / summary.weights.sum()
    shares = np.linspace(0, 1, _QUANTILES)
    values = np.interp(shares, below, summary.values)
    # Scores that differ by rounding alone must not get different ranks.
    is_new = np.r_[True, np.diff(values) > 1e-9 * max(np.ptp(values), np.abs(values).max() * 1e-3)]
    group = np.cumsum(is_new) - 1
    return Ranks(values[is_new], np.bincount(group, shares) / np.bincount(group))
