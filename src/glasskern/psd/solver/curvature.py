"""The curvature of a PSD problem in its factors, to precondition steps and choose new columns."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, eigh
from scipy.linalg.lapack import dpotrs

from glasskern.psd.solver.problem import Point
from glasskern.runtime.values import Floats, Ints

# The Hessian only preconditions, so on a longer table a sample of the rows will do.
_SAMPLE_ROWS = 6000
# With more unknowns, steps are preconditioned by the metrics alone.
_MOST_ENTRIES = 1600


class FactorCurvature:
    """Per output, a metric Σᵢ fᵢ·loss″ᵢ·φᵢφᵢᵀ + penalties, and the spectrum of ∇A against it."""

    def __init__(self, point: Point) -> None:
        problem, n_blocks = point.problem, len(point.factors)
        sizes = np.column_stack(
            [np.abs(_second_derivatives(point, k)[:, k]) for k in range(point.outputs.shape[1])]
        )
        sizes[:, :n_blocks] *= point.outputs[:, :n_blocks]
        self._sample, self._sample_weights = _sample(sizes)
        self._seconds = np.array(
            [_second_derivatives(point, k)[self._sample] for k in range(sizes.shape[1])]
        )
        sizes[:, :n_blocks] += 0.1 * np.abs(point.slopes[:, :n_blocks])
        metrics = np.array([problem.features.gram(column) for column in sizes.T])
        metrics[:n_blocks] += problem.cost_sizes
        gradients = point.matrix_gradients + problem.l2 * point.matrices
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
        """An approximate inverse Hessian in z, for a point near this one.

        In the factors, the Hessian is Σᵢ Jᵢᵀ·loss″ᵢ·Jᵢ + 2·∇A ⊗ I, with Jᵢ = 2·φᵢ ⊗ Uᵀφᵢ. It is
        built in the spectra's bases, where the second term is diagonal and can be made positive.
        """
        size, rank = point.factors.shape[1:]
        split, bases = len(point.linear), [vectors for _, vectors in self.spectra]
        solve_inside = self._inside_solver(point) if len(point.z) <= _MOST_ENTRIES else None
        inverse = np.linalg.inv(self.metrics[-1]) if split and not solve_inside else np.eye(split)

        def precondition(gradient: Floats) -> Floats:
            by_block = gradient[split:].reshape(point.factors.shape)
            rotated = [basis.T @ each for basis, each in zip(bases, by_block, strict=True)]
            inside = np.concatenate([*rotated, inverse @ gradient[:split]], axis=None)
            inside = solve_inside(inside) if solve_inside else inside / 4
            blocks = inside[: len(inside) - split].reshape(len(bases), size, rank)
            back = [basis @ each for basis, each in zip(bases, blocks, strict=True)]
            return np.concatenate([inside[len(inside) - split :], *back], axis=None)

        return precondition

    def _inside_solver(self, point: Point) -> Callable[[Floats], Floats]:
        """Solve with that Hessian, whose order is the factors, then the linear coefficients."""
        problem, phi = point.problem, point.problem.features.rows(self._sample)
        least = 1e-6 if len(phi) == len(point.outputs) else 1e-3
        jacobians, diagonals = [], []
        for factor, (values, vectors) in zip(point.factors, self.spectra, strict=True):
            jacobians.append(
                ((phi @ vectors)[:, :, None] * (2 * phi @ factor)[:, None]).reshape(len(phi), -1)
            )
            diagonals.append(
                np.repeat(2 * (np.abs(values) + max(-values[0], least)), factor.shape[1])
            )
        if problem.ridge is not None:
            jacobians.append(phi)
            diagonals.append(problem.ridge + least * self.metrics[-1].diagonal())
        # Each row's second derivatives across the outputs, as a sum of squares.
        seconds = self._seconds.transpose(1, 0, 2) * self._sample_weights[:, None, None]
        values, vectors = (
            np.linalg.eigh(seconds)
            if len(jacobians) > 1
            else (seconds[:, 0], np.ones_like(seconds))
        )
        roots = vectors * np.sqrt(np.abs(values))[:, None]
        hessian = np.diag(np.concatenate(diagonals))
        negligible = 1e-4 * np.median(np.abs(roots).max(axis=(1, 2)))
        for root in roots.transpose(2, 1, 0):
            used = np.flatnonzero(np.abs(root).max(axis=0) > negligible)
            stacked = np.hstack(
                [each[used] * r[used, None] for each, r in zip(jacobians, root, strict=True)]
            )
            hessian += stacked.T @ stacked
        hessian.flat[:: len(hessian) + 1] *= 1 + 1e-10
        factor = cholesky(hessian.T, overwrite_a=True, check_finite=False)
        return lambda vector: dpotrs(factor, vector)[0]


def _second_derivatives(point: Point, k: int) -> Floats:
    """Each slope's derivative in output k, by finite differences, as if rows were independent."""
    output, nudged = point.outputs[:, k], point.outputs.copy()
    nudge = 1e-6 * (output + 1e-300 if k < len(point.factors) else np.ones(len(output)))
    nudged[:, k] += nudge
    with np.errstate(all="ignore"):
        seconds = (point.problem.loss(nudged)[1] - point.slopes) / nudge[:, None]
    return np.where(np.abs(seconds) < 1e100, seconds, 0)


def _sample(sizes: Floats) -> tuple[Ints, Floats]:
    """Rows drawn in step with their curvature, which a few may hold, and the weight of each."""
    if len(sizes) <= _SAMPLE_ROWS:
        return np.arange(len(sizes)), np.ones(len(sizes))
    shares = sizes @ (1 / (sizes.sum(axis=0) + 1e-300)) + 1e-3 / len(sizes)
    count = max(_SAMPLE_ROWS, len(sizes) // 50)
    draws = (np.arange(count) + 0.5) * shares.sum() / count
    rows, counts = np.unique(np.searchsorted(np.cumsum(shares), draws), return_counts=True)
    return rows, counts * shares.sum() / count / shares[rows]
