"""How many rows a table of relative weights is worth: its effective sample size."""

import numpy as np

from glasskern.runtime.values import Floats


def effective_rows(weights: Floats, copies: Floats | None = None) -> float:
    """(Σw)²/Σ copies·w² (Kish, 1965). Automatic choices would take a weight of 10 as ten rows."""
    return float(weights.sum() / design_effect(weights, copies))


def design_effect(
    weights: Floats, copies: Floats | None = None, residuals: Floats | float = 1.0
) -> float:
    """Σ copies·w²·r² / Σ w·r²: the weight that is worth one independent row.

    With the residuals r of a constant, a rare class that was sampled more densely than the rest
    counts in full.
    """
    largest = weights.max()
    once = weights / largest * np.square(residuals)
    own = weights / largest if copies is None else weights / largest * copies
    return float(largest * (once @ own) / once.sum())
