"""The Gaussian kernel as a finite basis: one bump at each of a few rows, the landmarks.

Landmarks are to a kernel what knots are to a spline. This is Nyström's approximation.
"""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from glasskern.functions.gaussian.gaussians import gaussian_kernel
from glasskern.runtime.values import Floats, Ints

# What "auto" gives, and the most for which dense matrices of landmarks × landmarks are practical.
_AUTOMATIC, _MOST = 100, 5000
# Landmarks are picked from a sample of so many rows.
_SEARCHED_ROWS = 20_000
# Directions of K with a smaller share of its largest eigenvalue count as null.
_NULL = 1e-8


def landmark_count(count: int | str | None, n_rows: int) -> int:
    """The most landmarks that `n_landmarks` asks of so many rows."""
    asked = _AUTOMATIC if isinstance(count, str) else count
    wanted = n_rows if asked is None else asked
    if min(wanted, n_rows) > _MOST:
        raise ValueError(
            f"n_landmarks={count} gives {min(wanted, n_rows):,} landmarks, and at most {_MOST:,} "
            'fit in a dense matrix. Give a smaller number, or "auto".'
        )
    return wanted


def landmark_rows(Z: Floats, count: int | str | None, rng: np.random.RandomState) -> Ints:
    """The places of distinct rows: all for None, else `count`, spread by k-means++ seeding."""
    wanted, searched = landmark_count(count, len(Z)), rng.permutation(len(Z))[:_SEARCHED_ROWS]
    distinct = searched[np.unique(Z[searched], axis=0, return_index=True)[1]]
    if len(distinct) > wanted:
        distinct = distinct[kmeans_plusplus(Z[distinct], wanted, random_state=rng)[1]]
    return distinct


def whitening(landmarks: Floats, widths: Floats) -> Floats:
    """V⁻¹, for K = VᵀV without its null directions: the features are φ(x) = V⁻ᵀk(x)."""
    values, vectors = np.linalg.eigh(gaussian_kernel(landmarks, landmarks, widths))
    kept = values > _NULL * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])
