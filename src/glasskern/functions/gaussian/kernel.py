"""The Gaussian kernel: how near two rows are, from 1 where they are equal to 0 far apart."""

import numpy as np
from scipy.spatial.distance import cdist

from glasskern.runtime.values import Floats


def gaussian_kernel(X: Floats, landmarks: Floats, widths: Floats) -> Floats:
    """exp(−½·Σⱼ (xⱼ − zⱼ)²/widthⱼ²), as rows × landmarks."""
    return np.exp(-np.minimum(cdist(X / widths, landmarks / widths, "sqeuclidean"), 1400) / 2)
