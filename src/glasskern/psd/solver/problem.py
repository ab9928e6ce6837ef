"""The convex problem behind every PSD model, and its value, gradient and duality gap at a point."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar

from glasskern.psd.solver.features import BasisMatrix
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats

PSDLoss = Callable[[Floats], tuple[float, Floats]]
"""From outputs, rows × outputs, to a convex loss and its gradient in them."""


@dataclass(frozen=True)
class Problem:
    """Minimise loss(f) + Σₖ [tr(AₖCₖ) + (l2/2)·‖Aₖ‖²] + ½·Σⱼ ridgeⱼ·bⱼ² over Aₖ ⪰ 0 and b.

    Output k is φᵀAₖφ. With `ridge`, a last output φᵀb follows. `costs` stacks the Cₖ, trace
    penalty included. With `unit` = W, the one matrix is held to tr(AW) = 1.
    """

    features: BasisMatrix
    loss: PSDLoss
    costs: Floats
    l2: float = 0.0
    unit: Floats | None = None
    ridge: Floats | None = None

    @cached_property
    def cost_sizes(self) -> Floats:
        """The costs with their eigenvalues made positive."""
        values, vectors = np.linalg.eigh(self.costs)
        return vectors * np.abs(values)[:, None] @ vectors.transpose(0, 2, 1)


class Point:
    """The problem at Aₖ = UₖUₖᵀ, for factors of blocks × features × rank, and at the linear b.

    z is b and then the factors, as one vector. `slopes` is the loss's gradient in the `outputs`.
    Under the unit constraint, U is scaled onto it, so the objective ignores the length of z.
    """

    def __init__(self, problem: Problem, z: Floats) -> None:
        self.problem, self.z = problem, z
        n_blocks, size = problem.costs.shape[:2]
        self.linear = z[: size if problem.ridge is not None else 0]
        rank = (len(z) - len(self.linear)) // max(n_blocks * size, 1)
        factors = z[len(self.linear) :].reshape(n_blocks, size, rank)
        length = 1.0 if problem.unit is None else np.sqrt(np.vdot(factors, problem.unit @ factors))
        self.factors = factors = factors / length

        roots = problem.features.times(
            np.concatenate([*factors, self.linear.reshape(size, -1)], axis=1)
        )
        split = n_blocks * rank
        self.outputs = _outputs(roots, n_blocks, rank)
        loss, self.slopes = problem.loss(self.outputs)

        _apply_chain_rule(roots, self.slopes, n_blocks, rank)
        summed = problem.features.transposed_times(roots)
        half = summed[:, :split].reshape(size, n_blocks, rank).transpose(1, 0, 2)
        charged = problem.costs @ factors
        self.objective = float(loss + np.vdot(factors, charged))
        half = half + charged
        if problem.l2:
            overlaps = factors.transpose(0, 2, 1) @ factors
            self.objective += problem.l2 / 2 * float(np.vdot(overlaps, overlaps))
            half += problem.l2 * factors @ overlaps
        # ⟨∇, A⟩, which is 0 at the optimum, or minus the multiplier of the unit constraint.
        self.alignment = float(np.vdot(half, factors))
        if problem.unit is not None:
            half = (half - self.alignment * problem.unit @ factors) / length
        self.linear_gradient = summed[:, split:].ravel()
        if problem.ridge is not None:
            self.objective += float(problem.ridge @ self.linear**2 / 2)
            self.linear_gradient = self.linear_gradient + problem.ridge * self.linear
        self.gradient = np.concatenate([self.linear_gradient, 2 * half.ravel()])

    @classmethod
    def at(cls, problem: Problem, factors: Floats, linear: Floats | None = None) -> "Point":
        return cls(problem, np.r_[[] if linear is None else linear, factors.ravel()])

    @cached_property
    def matrices(self) -> Floats:
        return self.factors @ self.factors.transpose(0, 2, 1)

    @cached_property
    def matrix_gradients(self) -> Floats:
        """Gₖ = Σᵢ (∂loss/∂fᵢₖ)·φᵢφᵢᵀ + Cₖ: the gradient in Aₖ, but for the Frobenius term."""
        grams = [self.problem.features.gram(self.slopes[:, k]) for k in range(len(self.factors))]
        return self.problem.costs + np.reshape(grams, self.problem.costs.shape)


def frobenius_gap(point: Point) -> float:
    """Σₖ ⟨Gₖ, Aₖ⟩ + (l2/2)·‖Aₖ‖² + ‖[−Gₖ]₊‖²/(2·l2): the paper's dual, at α = ∇loss.

    Under tr(AW) = 1, any multiplier ν gives such a bound with G + νW in place of G.
    """
    problem, matrices = point.problem, point.matrices

    def bound(G: Floats) -> float:
        negative = np.minimum(np.linalg.eigvalsh(G), 0)
        linear = np.vdot(G, matrices) + problem.l2 / 2 * np.vdot(matrices, matrices)
        return max(float(linear + np.vdot(negative, negative) / (2 * problem.l2)), 0.0)

    if (unit := problem.unit) is None:
        return bound(point.matrix_gradients)
    G = point.matrix_gradients - point.alignment * unit
    if (at_guess := bound(G)) == 0:
        return 0.0
    best = minimize_scalar(lambda nu: bound(G + nu * unit), (0, at_guess), tol=1e-3)
    return min(at_guess, float(best.fun))


def least_eigenvalue(matrix: Floats, metric: Floats) -> float:
    return float(eigh(matrix, metric, eigvals_only=True, subset_by_index=(0, 0))[0])


@compiled
def _outputs(roots: Floats, n_blocks: int, rank: int) -> Floats:
    """Each block's sum of squares, and then any linear output as it is."""
    n_linear = roots.shape[1] - n_blocks * rank
    outputs = np.empty((len(roots), n_blocks + n_linear))
    for i in range(len(roots)):
        for k in range(n_blocks):
            total = 0.0
            for r in range(k * rank, (k + 1) * rank):
                total += roots[i, r] ** 2
            outputs[i, k] = total
        if n_linear:
            outputs[i, -1] = roots[i, -1]
    return outputs


@compiled
def _apply_chain_rule(roots: Floats, slopes: Floats, n_blocks: int, rank: int) -> None:
    """Make the roots half the loss's gradient in them, and any linear output its slope."""
    for i in range(len(roots)):
        for k in range(n_blocks):
            for r in range(k * rank, (k + 1) * rank):
                roots[i, r] *= slopes[i, k]
        if slopes.shape[1] > n_blocks:
            roots[i, -1] = slopes[i, -1]
