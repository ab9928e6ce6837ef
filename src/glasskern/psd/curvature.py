"""The curvature of a PSD problem near a point, to precondition steps and to choose new columns."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, eigh
from scipy.linalg.lapack import dpotrs

from glasskern.psd.problem import Point
from glasskern.runtime.values import Floats

_MOST_ROWS = 6000
# A factor with more entries is preconditioned by its metric alone.
_MOST_ENTRIES = 1600


class Curvature:
    """Per output, a metric Σᵢ fᵢ·loss″ᵢ·φᵢφᵢᵀ + penalties, and the spectrum of ∇A against it."""

    def __init__(self, point: Point) -> None:
        problem, n_blocks = point.problem, len(point.factors)
        self._bends = _second_derivatives(point)
        sizes = self._bends.copy()
        sizes[:, :n_blocks] *= point.outputs[:, :n_blocks]
        sizes[:, :n_blocks] += 0.1 * np.abs(point.slopes[:, :n_blocks])
        metrics = np.array([problem.features.gram(column) for column in sizes.T])
        metrics[:n_blocks] += problem.cost_sizes
        gradients = point.prices + problem.l2 * point.matrices
        if problem.unit is not None:
            metrics += abs(point.alignment) * problem.unit
            gradients -= point.alignment * problem.unit
        if problem.ridge is not None:
            metrics[-1] += np.diag(problem.ridge)
        floor = 1e-12 * np.trace(metrics, axis1=1, axis2=2) + 1e-300
        floor[:n_blocks] += problem.l2 * np.sum(point.factors**2, axis=(1, 2))
        self.metrics = metrics + floor[:, None, None] * np.eye(metrics.shape[1])
        self.spectra = [
            eigh(g, m, check_finite=False) for g, m in zip(gradients, self.metrics, strict=False)
        ]

    def preconditioner(self, point: Point) -> Callable[[Floats], Floats]:
        """An approximate inverse Hessian in z, output by output, for a point near this one."""
        phi, rows = point.problem.features.some_rows(1 + len(point.outputs) // _MOST_ROWS)
        bends = self._bends[rows] * len(point.outputs) / len(rows)
        solvers = [
            _factor_solver(factor, spectrum, phi, bends[:, k], len(rows) < len(point.outputs))
            for k, (factor, spectrum) in enumerate(zip(point.factors, self.spectra, strict=True))
        ]
        split, shape = len(point.linear), point.factors.shape
        inverse = np.linalg.inv(self.metrics[-1]) if split else np.empty((0, 0))

        def precondition(gradient: Floats) -> Floats:
            parts = (
                solve(g) for solve, g in zip(solvers, gradient[split:].reshape(shape), strict=True)
            )
            return np.concatenate([inverse @ gradient[:split], *parts], axis=None)

        return precondition


def _second_derivatives(point: Point) -> Floats:
    """By finite differences, as if the loss were a sum over rows and outputs."""
    bends = np.empty_like(point.outputs)
    for k, output in enumerate(point.outputs.T):
        nudge = 1e-5 * (output + 1e-300 if k < len(point.factors) else np.ones(len(output)))
        nudged = point.outputs.copy()
        nudged[:, k] += nudge
        with np.errstate(all="ignore"):
            bends[:, k] = np.abs(point.problem.loss(nudged)[1][:, k] - point.slopes[:, k]) / nudge
    return np.where(bends < 1e100, bends, 0)


def _factor_solver(
    factor: Floats, spectrum: tuple[Floats, Floats], phi: Floats, bends: Floats, is_sample: bool
) -> Callable[[Floats], Floats]:
    """The Hessian in U is 4·Σᵢ loss″ᵢ·(φᵢ ⊗ Uᵀφᵢ)(φᵢ ⊗ Uᵀφᵢ)ᵀ + 2·∇A ⊗ I. Make it definite."""
    values, vectors = spectrum
    if factor.size > _MOST_ENTRIES:
        return lambda gradient: vectors @ (vectors.T @ gradient) / 4
    roots = 2 * np.sqrt(bends)[:, None] * (phi @ factor)
    jacobian = ((phi @ vectors)[:, :, None] * roots[:, None]).reshape(len(phi), -1)
    hessian = jacobian.T @ jacobian
    damping = max(-values[0], 1e-3 if is_sample else 1e-6) + 1e-12 * hessian.trace()
    hessian.flat[:: factor.size + 1] += np.repeat(2 * (np.abs(values) + damping), factor.shape[1])
    root = cholesky(hessian.T, overwrite_a=True, check_finite=False)
    return lambda gradient: (
        vectors @ dpotrs(root, (vectors.T @ gradient).ravel())[0].reshape(factor.shape)
    )
