"""The Gaussian kernel: how near two rows are, from 1 where they are equal to 0 far apart."""

import numpy as np
from scipy.spatial.distance import cdist

from glasskern.runtime.values import Floats

# exp(−700) is near the least normal float. Smaller ones are slow to work with.
_LARGEST_SQUARE = 1400


def gaussian_kernel(X: Floats, landmarks: Floats, widths: Floats) -> Floats:
    """exp(−½·Σⱼ (xⱼ − zⱼ)²/widthⱼ²), as rows × landmarks."""
    squares = cdist(X / widths, landmarks / widths, "sqeuclidean")
    return np.exp(-np.minimum(squares, _LARGEST_SQUARE) / 2)
