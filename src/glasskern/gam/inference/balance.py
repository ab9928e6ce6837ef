"""The balance property: the fitted total is the actual one.

A canonical link has it by itself. Under the others, a fit balances the residuals relative to their
means. Shrunk effects leave the largest means too low, and then the total falls short.
"""

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.solver.newton import Iterate
from glasskern.runtime.values import Floats

# Times the first-order shortfall, which leaves room for the higher orders.
_REACH = 2


def balancing_shift(best: Iterate) -> float:
    """log(Σ w·y / Σ w·μ) for a log link, but only as far as shrinkage can explain it.

    To first order that is at most Σ r·f / Σ W, for the residuals r and the sum of terms f. It is 0
    for a GLM. More would let the noise of a few large rows move every prediction.
    """
    expansion = best.expansion
    actual, fitted = expansion.likelihood.total(expansion.coefficients, _totals)
    most = _REACH * abs(expansion.descent @ expansion.coefficients) / expansion.diagonal[0]
    return float(np.clip(np.log(actual / fitted), -most, most))


def _totals(chunk: Chunk, linear: Floats) -> Floats:
    means = np.exp(np.minimum(linear, LARGEST_FITTED_LOG))
    return np.array([chunk.loss_weights @ chunk.y, chunk.loss_weights @ means])
