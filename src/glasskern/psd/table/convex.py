"""The convex step: a PSD matrix of 2 × 2 blocks, on the roots of the mixtures' components."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.values import Floats

MIXTURE_SHARE = 0.5
"""The mixtures keep so much of the mass, which bounds how far this step can overfit."""
# Steps between two looks at the gap.
_ROUND = 50


def best_blocks(
    products: Floats, overlaps: Floats, weights: Floats, constant: float, tol: float, max_iter: int
) -> tuple[Floats, Certificate]:
    """Minimise constant − Σ w·log(s + (1 − s)·Σ tr(A·M)) over blocks A ⪰ 0 with Σ tr(A·W) = 1.

    `products` is rows × blocks × (M₁₁, M₁₂, M₂₂), for M = φφᵀ over the mixtures' density; W is
    ∫φφᵀ, with the `overlaps` off its diagonal; s is `MIXTURE_SHARE`. In B = W^½·A·W^½, with the
    gradient −G, the gap is max λ(G) − Σ tr(G·B). B is held as UUᵀ/‖U‖².
    """
    count, flat = len(overlaps), products.reshape(len(products), -1)
    along, across = (1 + overlaps) ** -0.5, (1 - overlaps) ** -0.5
    whitening = _blocks(np.column_stack([along + across, along - across, along + across]) / 2)

    def at(factors: Floats) -> tuple[float, Floats, Floats]:
        """The loss, A, and G − Σ tr(G·B)·I."""
        B = factors @ factors.mT / np.sum(factors**2)
        A = whitening @ B @ whitening
        entries = np.column_stack([A[:, 0, 0], 2 * A[:, 0, 1], A[:, 1, 1]])
        ratios = MIXTURE_SHARE + (1 - MIXTURE_SHARE) * (flat @ entries.ravel())
        slopes = (1 - MIXTURE_SHARE) * ((weights / ratios) @ flat).reshape(count, 3)
        G = whitening @ _blocks(slopes) @ whitening
        return -float(weights @ np.log(ratios)), A, G - np.sum(G * B) * np.eye(2)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        factors = point.reshape(count, 2, 2)
        loss, _, shifted = at(factors)
        return loss, -2 * (shifted @ factors).ravel() / (point @ point)

    factors, steps = np.tile(np.eye(2), (count, 1, 1)) / np.sqrt(2 * count), 0
    while True:
        loss, A, shifted = at(factors)
        sizes, directions = np.linalg.eigh(shifted)
        certificate = certify(constant + loss, max(sizes.max(), 0), tol, steps, least_scale=1.0)
        if certificate.converged or steps >= max_iter:
            return A, certificate
        # A direction that has died out has no gradient, so those that would gain get a little.
        gains = (directions * np.clip(sizes, 0, 1)[:, None]) @ directions.mT
        B = factors @ factors.mT / np.sum(factors**2) + 1e-2 * gains / count + 1e-14 * np.eye(2)
        options: Any = {"maxiter": min(_ROUND, max_iter - steps), "ftol": 0, "gtol": 0}
        start = np.linalg.cholesky(B).ravel()
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        factors, steps = found.x.reshape(count, 2, 2), steps + max(found.nit, 1)


def _blocks(entries: Floats) -> Floats:
    return entries[:, [0, 1, 1, 2]].reshape(-1, 2, 2)
