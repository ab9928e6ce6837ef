"""Columns in standard units, so that a fit does not depend on the user's own."""

import numpy as np

from glasskern.model.summaries import without_last_bits
from glasskern.runtime.values import Floats


def centre_and_scale(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is exactly 0 for a constant."""
    # Squares of 1e±200 are out of range. Dividing by a power of two changes no digit.
    unit = np.ldexp(0.5, np.frexp(np.abs(X).max(axis=0))[1])
    X = X / unit
    centre = X[0] + np.average(X - X[0], axis=0, weights=weights)
    return centre * unit, np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights)) * unit


def standardised(X: Floats, centre: Floats, scale: Floats) -> Floats:
    return snapped((X - centre) / scale)


def snapped(values: Floats) -> Floats:
    """Drop the last bits, which depend on the user's units and which a long search magnifies."""
    return without_last_bits(values, kept=30)
