"""The Gaussian kernel of a PSD regressor, with its settings chosen on held-out rows."""

from collections.abc import Callable
from functools import cache

import numpy as np

from glasskern.functions.gaussian.gaussians import gaussian_kernel
from glasskern.functions.warp import warped
from glasskern.model.heads.forms import KernelBasis
from glasskern.psd.conditional.basis import ChosenBasis
from glasskern.psd.landmarks import landmark_count, landmark_rows, whitening
from glasskern.psd.search import climb, splits
from glasskern.psd.settings import PSDSettings
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.standard_units import centre_and_scale, standardised
from glasskern.rows.far_values import far_value_warp
from glasskern.rows.observations import observations
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

# The search makes many fits, so it takes only a sample.
_SEARCHED_ROWS = 3000

HeldOutLoss = Callable[[Floats, float, Ints, Ints], float]
"""From all rows' features, α, the rows to fit on and the rows to score on, to a summed loss."""


def choose_kernel(
    X: Floats,
    y: Floats,
    weights: Floats,
    settings: PSDSettings,
    held_out_loss: HeldOutLoss,
    progress: Progress,
    *,
    constant: bool = False,
) -> ChosenBasis:
    """The kernel's features at the bandwidth and α with the least held-out loss.

    With `constant`, the rows' features start with a 1 that the basis's mixing leaves out. The
    target `y` tells apart rows that are equal in X.
    """
    n_landmarks = landmark_count(settings.n_landmarks, len(X))  # Refuses before the search.
    order, starts = observations([*X.T, y], weights)
    warps = tuple(far_value_warp(ValueWeights.of(x, weights)) for x in X.T)
    X = warped(X, warps)
    centre, scale = centre_and_scale(X[order], weights[order])
    scale = np.where(scale > 0, scale, 1e100)  # A constant column is to have no effect.
    Z, rng = standardised(X, centre, scale), settings.rng
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(X)))
    folds = [
        (order[np.isin(owners, fit)], order[np.isin(owners, held)])
        for fit, held in splits(len(starts), rng, _SEARCHED_ROWS)
    ]
    searched = np.concatenate(folds[0]) if folds else np.arange(1)
    candidates = Z[order[starts]]
    some_landmarks = candidates[landmark_rows(candidates, settings.few_landmarks, rng)]

    def features(rows: Floats, landmarks: Floats, widths: Floats, mixing: Floats) -> Floats:
        phi = gaussian_kernel(rows, landmarks, widths) @ mixing
        return np.column_stack([np.ones(len(phi)), phi]) if constant else phi

    @cache
    def features_at(bandwidth: float) -> Floats:
        widths = np.full(Z.shape[1], bandwidth)
        found = features(Z[searched], some_landmarks, widths, whitening(some_landmarks, widths))
        phi = np.zeros((len(Z), found.shape[1]))  # Rows that no fold reads take no memory.
        phi[searched] = found
        return phi

    def score(bandwidth: float, alpha: float) -> float:
        progress(f"trying bandwidth {bandwidth:.2g} and alpha {alpha:.1g}")
        return -sum(held_out_loss(features_at(bandwidth), alpha, *fold) for fold in folds)

    usual = 0.8 * np.sqrt(Z.shape[1])
    bandwidths = [settings.bandwidth] if settings.bandwidth else usual * 1.6 ** np.arange(-6, 7)
    alphas = [settings.alpha] if settings.alpha else 1e-3 * 5.0 ** np.arange(-4, 5)
    bandwidth, alpha = climb(score, [list(bandwidths), list(alphas)])
    landmarks = candidates[landmark_rows(candidates, n_landmarks, rng)]
    widths = np.full(Z.shape[1], bandwidth)
    mixing = whitening(landmarks, widths)
    return ChosenBasis(
        KernelBasis(
            centre + scale * landmarks, bandwidth * scale, constant, warps if any(warps) else ()
        ),
        mixing,
        BasisMatrix(
            len(Z),
            mixing.shape[1] + constant,
            lambda rows: features(Z[rows], landmarks, widths, mixing),
        ),
        alpha,
        {"bandwidth": bandwidth, "n_landmarks": len(landmarks)},
    )
