"""The solver's own units for the target and the weights, so that the user's change nothing."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.rows import RawPart, Rows
from glasskern.core.losses import Loss, score_of
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Units:
    """The solver sees (y − centre)/scale, under weights times `weight`, which sum to `n_rows`.

    `base` is the best constant score there.
    """

    weight: float
    n_rows: float
    centre: float = 0.0
    scale: float = 1.0
    base: float = 0.0

    def convert(self, part: RawPart) -> RawPart:
        y = (part.y - self.centre) / self.scale
        return replace(part, y=y, weights=part.weights * self.weight)


def choose_units(rows: Rows[RawPart], loss: Loss, frequency_weights: bool) -> Units:
    """Standardise a Gaussian target, and make relative weights sum to (Σw)²/Σw².

    Left as they are, a weight of 10 would count as ten independent rows, and the fit overfit.
    """
    total, weighted_y = rows.total(_first_moments)
    mean = weighted_y / total
    concentration, shift, square = rows.total(partial(_second_moments, total, mean))
    n_rows = total if frequency_weights else 1 / concentration
    if loss.link != "identity":
        return Units(n_rows / total, n_rows, base=score_of(mean, loss.link))
    variance = square - shift**2
    # What is left of a constant target is the rounding of its mean.
    scale = np.sqrt(variance) if variance > 1e-8 * square else 1.0
    return Units(n_rows / total, n_rows, mean + shift, scale)


def _first_moments(part: RawPart) -> Floats:
    return np.array([part.weights.sum(), part.weights @ part.y])


def _second_moments(total: float, mean: float, part: RawPart) -> Floats:
    share, deviation = part.weights / total, part.y - mean
    return np.array([share @ share, share @ deviation, share @ deviation**2])
