"""How much each predictor's waves may move the forms, by the evidence of their scores.

Ranks spread even a predictor of pure noise over the whole range. Under one fixed penalty, the forms
would then fit noise along it, and undo the smoothing that the predictor was given.
"""

import numpy as np

from glasskern.model.heads.bases import HARMONICS
from glasskern.psd.conditional.centre_and_spread import CentreAndSpread
from glasskern.psd.conditional.losses import Quantiles, Variance
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.standard_units import centre_and_scale
from glasskern.runtime.values import Floats

# The prior variances k of the first wave that are tried, in units of its score's noise.
_STRENGTHS = np.geomspace(0.05, 1e6, 60)
# Under the usual penalty, this gives the first wave about half the predictor's standard deviation.
_ROOM = 3


def wave_scales(
    loss: Variance | Quantiles, waves: BasisMatrix, copies: Floats | None, alpha: float
) -> Floats:
    """A factor of at most 1 on each function of a `WaveBasis`, whose penalty is `alpha`.

    Wave j has a standardised score of variance 1 + k/j², and k is chosen by its marginal
    likelihood. The loss has a curvature near 1 and the wave a mean square of 1/2j², so the factor
    that gives its coefficient this prior is √(2kα).
    """
    squares = _squared_scores(loss, waves, copies, alpha).reshape(-1, 1, HARMONICS)
    variances = 1 + _STRENGTHS[:, None] / np.arange(1, HARMONICS + 1) ** 2
    deviances = np.sum(squares / variances + np.log(variances), axis=-1)
    best = deviances.astype(np.float32).argmin(axis=1)  # So that rounding breaks no tie.
    strengths = _STRENGTHS[best]
    return np.r_[1, np.repeat(np.sqrt(np.minimum(2 * strengths * alpha, 1)), HARMONICS)]


def most_scales(learned: CentreAndSpread, weights: Floats) -> Floats:
    """Waves only bend a predictor, so they get no more room than it has variation of its own.

    The scores cannot show that, since the predictor was fitted to the same rows.
    """
    deviations = centre_and_scale(np.column_stack(learned.fitted), weights)[1]
    deviations[0] /= learned.unit
    deviations[2:] = np.inf  # A skew acts only through its waves, and is there on clear evidence.
    return np.r_[1, np.repeat(np.maximum(_ROOM * deviations, 1e-6), HARMONICS)]


def _squared_scores(
    loss: Variance | Quantiles, waves: BasisMatrix, copies: Floats | None, alpha: float
) -> Floats:
    """Each wave's squared score over its sandwich variance, as a mean over the forms."""
    slopes = loss(loss.start(waves, alpha).outputs)[1]
    slopes -= np.outer(loss.shares, slopes.sum(axis=0))
    scores = waves.transposed_times(slopes)[1:]
    variances = slopes**2 * (1.0 if copies is None else copies[:, None])
    noise = np.column_stack([waves.gram(each).diagonal()[1:] for each in variances.T])
    squares: Floats = np.mean(scores**2 / np.maximum(noise, 1e-300), axis=1)
    return squares
