"""How many rows a table of relative weights is worth as evidence."""

import numpy as np

from glasskern.runtime.values import Floats


def effective_rows(weights: Floats) -> float:
    """(Σw)²/Σw². Automatic choices would take a weight of 10 as ten rows, and overfit."""
    return float(weights.sum() * evidence_scale(weights))


def evidence_scale(weights: Floats, residuals: Floats | float = 1.0) -> float:
    """The factor Σ w·r² / Σ w²·r², after which relative weights count rows as evidence.

    Without residuals r, the weights then sum to `effective_rows`. With those of a constant, a rare
    class that was sampled more densely than the rest counts in full.
    """
    largest = weights.max()
    once, twice = evidence_sums(weights / largest, np.square(residuals))
    return float(once / twice / largest)


def evidence_sums(weights: Floats, squares: Floats | float = 1.0) -> Floats:
    """Σ w·r² and Σ w²·r², which add up over batches. The weights must be of moderate size."""
    once = weights * squares
    return np.array([once.sum(), once @ weights])
