"""Proven bounds on objective − optimum. Each replaces the loss by its tangent, which lies below."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar

from glasskern.psd.solver.problem import Point
from glasskern.runtime.values import Floats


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


def budget_gap(point: Point, metric: Floats, budget: float = 1.0) -> float:
    """⟨G, A⟩ + budget·max(0, −λ), with λ the least eigenvalue of G relative to the metric M.

    It holds for one block, if the optimum is known to have tr(A·M) ≤ budget.
    """
    shortfall = max(0.0, -least_eigenvalue(point.matrix_gradients[0], metric))
    return max(point.alignment + budget * shortfall, 0.0)


def least_eigenvalue(matrix: Floats, metric: Floats) -> float:
    return float(eigh(matrix, metric, eigvals_only=True, subset_by_index=(0, 0))[0])
