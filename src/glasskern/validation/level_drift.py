"""Drift among levels that are too rare for a bin each.

In one bin, a move from some of them to others cannot show. Level by level, chance alone would give
a large PSI. So the new shares are first shrunk towards the old, by as much as chance explains.
"""

import numpy as np
from scipy.special import rel_entr

from glasskern.runtime.values import Floats

# In standard deviations. Many columns are watched, and often, so false alarms must be rare.
_MARGIN = 4


def divergences(old: Floats, new: Floats) -> tuple[float, float]:
    """Σ q·log(q/p) and Σ p·log(p/q), for the old shares p and the shrunk new ones q.

    Each argument holds Σ w and Σ w² for each level, as two rows.
    """
    old, new = old[:, old[0] > 0], new[:, old[0] > 0]
    if not (old[1].any() and new[1].any()):
        return 0.0, 0.0
    (p, p_noise), (q, q_noise) = ((a / a.sum(), b / a.sum() ** 2) for a, b in (old, new))
    q = p + np.sqrt(_real_share(q - p, p_noise, q_noise)) * (q - p)
    return float(rel_entr(q, p).sum()), float(rel_entr(p, q).sum())


def _real_share(change: Floats, old_noise: Floats, new_noise: Floats) -> float:
    """The share of Pearson's χ² = Σ change²/V that chance cannot explain.

    A noise is Σ w²/(Σ w)², and V is a change's variance if nothing has moved. Without drift,
    Σ (change² − both noises)/V has the mean 0 however few rows a level has, and for L levels a
    variance under 2L (Chan, Diakonikolas, Valiant and Valiant, 2014). In a thin sample it moves in
    jumps, one for each two new rows that share a level, so the margin also allows for two of those.
    """
    m, n = 1 / old_noise.sum(), 1 / new_noise.sum()
    # Rare levels are listed only if training met them, so its counts run high. The new rows never
    # get the larger say in V, or that bias would be divided by next to nothing.
    say = min(n / (m + n), 0.5)
    variances = ((1 - say) * m * old_noise + say * n * new_noise) * (1 / m + 1 / n)
    variances = np.maximum(variances, np.finfo(float).tiny)
    excess = np.sum((change**2 - old_noise - new_noise) / variances)
    jump = 2 / (n**2 * variances.min() + 2 * n / m)
    margin = _MARGIN * np.sqrt(2 * len(change)) + 2 * jump
    if excess <= margin:
        return 0.0
    # This starts from 0 at the margin, and takes next to nothing from a clear excess.
    return float((excess - margin**2 / excess) / np.sum(change**2 / variances))
