"""A kernel interpolated on a few knots per column: K ≈ B·L·Lᵀ·Bᵀ, with B the hat basis.

This small model chooses α, gives the exact solver its start, and preconditions its steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from glasskern.families.binomial import Binomial
from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.knots import choose_knots
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.saturnn.hats import HatBasis
from glasskern.saturnn.kernels import Kernel

# The most for one column.
_KNOTS = 80
# The system over all knots is dense, so its size follows the rows, within these bounds.
_ALL_KNOTS = (360, 3000)
_MAX_STEPS = 40
# Of 1/α. Separated classes would push it up for ever, and pure noise down.
_THETA_RANGE = (1e-6, 1e4)
# The root mean square change in the log-odds past which a Hessian is computed anew.
_STALE = 0.1


@dataclass(frozen=True)
class _Iterate:
    """Coefficients of B, and there: Σ w·loss, its negative gradient, and the weights W."""

    coefficients: Floats
    loss: float
    negative_gradient: Floats
    curvatures: Floats


@dataclass(frozen=True)
class Factored:
    """The Cholesky factor of αI + LᵀHL, for one Hessian H of the loss."""

    hessian: Floats
    projected: Floats
    alpha: float
    root: Floats

    def solve(self, vector: Floats) -> Floats:
        return cho_solve((self.root, False), vector, check_finite=False)

    def freedom(self) -> Floats:
        """Each direction's degrees of freedom: the diagonal of I − α·(αI + LᵀHL)⁻¹."""
        inverse = dtrtri(self.root)[0]
        return 1 - self.alpha * np.einsum("ij,ij->i", inverse, inverse)


class KnotModel:
    """The log-odds are B·L·z. `spans` slice z: the constant's part, then each column's."""

    def __init__(
        self, batches: LocalBatches[Batch], summaries: Sequence[ValueWeights], kernel: Kernel
    ) -> None:
        budget = int(np.clip(22 * len(batches.whole.y) ** (1 / 3), *_ALL_KNOTS))
        count = min(_KNOTS, max(4, budget // len(summaries)))
        self.axes = [NumberAxis(choose_knots(summary, count).values) for summary in summaries]
        self._hats, self._batches = HatBasis(batches, self.axes), batches
        self._factors = [np.full((1, 1), np.sqrt(kernel.constant))]
        for axis, column in zip(self.axes, kernel.columns, strict=True):
            variances, vectors = np.linalg.eigh(column.matrix(axis.knots, axis.knots))
            kept = variances > 1e-12 * variances[-1]
            factor = vectors[:, kept] * np.sqrt(variances[kept])
            self._factors.append(np.pad(factor, ((0, 1), (0, 0))))  # No row is on the gap's node.
        self._factor = sparse.block_diag(list(map(sparse.coo_array, self._factors)), format="csr")
        edges = np.cumsum([0, *(factor.shape[1] for factor in self._factors)])
        self.spans = [slice(*ends) for ends in pairwise(edges.tolist())]
        self._base = Binomial().linear_at(
            np.average(batches.whole.y, weights=batches.whole.weights)
        )

    def expand(self, z: Floats) -> Floats:
        """B·L·z"""
        return self._hats.expand(self._factor @ z)

    def project(self, per_row: Floats) -> Floats:
        """Lᵀ·Bᵀ·per_row"""
        return self._hats.project(per_row) @ self._factor

    def fit(
        self, alpha: float | None, weight_unit: float, progress: Progress
    ) -> tuple[Floats, Factored]:
        """Minimise Σ w·logloss + (α/2)·‖z‖²; without α, choose it by the evidence too.

        The evidence counts a weight of `weight_unit` as one row.
        """
        settled = alpha is not None
        alpha = weight_unit if alpha is None else alpha
        constant = np.r_[self._base, np.zeros(self._hats.size - 1)]
        system, centre = self.weighted(self._iterate_at(constant).curvatures, alpha), constant
        # Start near the base rate: from log-odds of zero, a rare class is smoothed away.
        z = system.solve(system.hessian @ constant @ self._factor)
        point = self._iterate_at(self._factor @ z)
        for step in range(1, 2 * _MAX_STEPS):
            progress(f"knot model: step {step}")
            z, point, decrease = self._newton_step(z, point, system)
            if settled and decrease < 1e-4 * alpha:
                break
            if not settled:
                change = _evidence_step(float(alpha * z @ z) / weight_unit, system.freedom().sum())
                theta = np.clip(weight_unit / alpha * np.exp(change), *_THETA_RANGE)
                is_still = abs(np.log(theta * alpha / weight_unit)) < 0.01
                settled = (is_still and decrease < weight_unit) or step >= _MAX_STEPS
                alpha = alpha if settled else float(weight_unit / theta)
            moved = point.coefficients - centre
            if moved @ system.hessian @ moved > _STALE**2 * system.hessian[0, 0]:
                system, centre = self.weighted(point.curvatures, alpha), point.coefficients
            elif alpha != system.alpha:
                system = _factored(system.hessian, system.projected, alpha)
        return z, system

    def weighted(self, weights: Floats, alpha: float) -> Factored:
        """Factor the system for the Hessian BᵀWB with these weights W."""
        hessian = self._hats.gram(weights)
        return _factored(hessian, self._project_rows(self._project_rows(hessian).T), alpha)

    def _iterate_at(self, coefficients: Floats) -> _Iterate:
        rows = self._batches.whole
        curvatures = np.empty(len(rows))

        def loss_of(some: slice, linear: Floats) -> tuple[float, Floats]:
            weights = rows.weights[some]
            value, residual, curvature = Binomial()(rows.y[some], linear)
            np.multiply(weights, curvature, out=curvatures[some])
            return float(weights @ value), weights * residual

        loss, negative_gradient = self._hats.loss_and_projection(coefficients, loss_of)
        return _Iterate(coefficients, loss, negative_gradient, curvatures)

    def _newton_step(
        self, z: Floats, point: _Iterate, system: Factored
    ) -> tuple[Floats, _Iterate, float]:
        gradient = system.alpha * z - point.negative_gradient @ self._factor
        direction = -system.solve(gradient)
        decrease, before = -float(gradient @ direction), point.loss + system.alpha * z @ z / 2
        for length in 0.5 ** np.arange(30):
            trial = z + length * direction
            found = self._iterate_at(self._factor @ trial)
            after = found.loss + system.alpha * trial @ trial / 2
            if after <= before * (1 + 1e-12) - 1e-4 * length * decrease:
                return trial, found, decrease
        return z, point, 0.0

    def _project_rows(self, matrix: Floats) -> Floats:
        blocks = zip(self._factors, self._hats.blocks, strict=True)
        return np.vstack([factor.T @ matrix[block] for factor, block in blocks])


def _factored(hessian: Floats, projected: Floats, alpha: float) -> Factored:
    ridge = alpha + 1e-15 * projected.trace()  # A tiny α is lost in rounding.
    root = cholesky(projected + ridge * np.eye(len(projected)), check_finite=False)
    return Factored(hessian, projected, alpha, root)


def _evidence_step(fit: float, freedom: float) -> float:
    """The step in log(1/α): (fit − freedom) / (max(fit, freedom) + ½).

    The evidence is stationary where the fit, α·‖z‖², equals the degrees of freedom.
    """
    return (fit - freedom) / (max(fit, freedom) + 0.5)
