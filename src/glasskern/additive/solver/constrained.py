"""Minimising the penalised loss under shapes: Newton steps, each a projection onto their cone."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr
from scipy.optimize import nnls

from glasskern.additive.solver.newton import Curvature, Iterate, State
from glasskern.additive.solver.posterior import Posterior
from glasskern.additive.terms.shapes import Shapes
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Shapes hold with this much to spare, so that rounding in a prediction cannot break them.
_MARGIN = 1e-10
_MOST_ROUNDS = 500
# After so many, a new Hessian no longer repays its pass.
_NEWTON_STEPS = 30


def solve_shaped(
    state: State, shapes: Shapes, tol: float, max_iter: int, progress: Progress
) -> tuple[Iterate, Certificate, Floats]:
    """Every iterate has the shapes. With conditions C·c ≥ 0 and any multipliers λ ≥ 0,

    F − min F ≤ ½‖∇F − LᵀCᵀλ‖² + λᵀC·c

    The last result is the rows of C that bind, each times its multiplier.
    """
    likelihood, at = state.likelihood.whole_if_possible(), state.point.coefficients
    if state.likelihood.is_sketched:
        state = replace(state, curvature=Curvature(likelihood.hessian(at), at))
    # On a whole Hessian, a quadratic loss needs one step; more cannot beat rounding.
    most_steps = 5 if likelihood.family.is_quadratic and not likelihood.is_sketched else max_iter
    posterior = state.posterior(exact=True)
    current = Iterate(posterior, state.point, posterior.whiten(state.point.coefficients))
    active = np.zeros((0, likelihood.design.size))

    def iterate_at(coefficients: Floats) -> Iterate:
        coefficients = shapes.repaired(coefficients, _MARGIN / 2)
        return Iterate(posterior, likelihood.at(coefficients), posterior.whiten(coefficients))

    for iteration in range(1, max_iter + 1):
        step, active, multipliers = _projected_step(current, shapes, active)
        target = current.point.coefficients + posterior.coefficients(step)
        if iteration == 1:  # The free optimum lacks the shapes. The intercept alone has them.
            current = iterate_at(np.zeros(len(target)))
        start, is_stuck = current.point.coefficients, iteration > 1
        for length in 0.5 ** np.arange(30):
            with np.errstate(over="ignore", invalid="ignore"):
                trial = iterate_at(start + length * (target - start))
                if trial.objective <= current.objective * (1 + 1e-10):
                    current, is_stuck = trial, is_stuck and length < 1e-6
                    break
        coefficients = current.point.coefficients
        rest = current.gradient - posterior.whitened_pull(multipliers @ active)
        gap = min(float(rest @ rest / 2 + multipliers @ (active @ coefficients)), current.objective)
        progress(f"solving with shapes: gap {gap:.1e}")
        certificate = certify(current.objective, max(gap, 0), tol, iteration)
        if certificate.converged or is_stuck or iteration == most_steps:
            break
        if not likelihood.family.is_quadratic and iteration < _NEWTON_STEPS:
            curvature = Curvature(likelihood.hessian(coefficients), coefficients)
            posterior = replace(state, curvature=curvature).posterior(exact=True)
            current = Iterate(posterior, current.point, posterior.whiten(coefficients))
    return current, certificate, multipliers[:, None] * active


def _projected_step(
    current: Iterate, shapes: Shapes, active: Floats
) -> tuple[Floats, Floats, Floats]:
    """The best step in z on the quadratic model, the conditions that bind, and their multipliers.

    With the precision A = RᵀR, the dual is non-negative least squares in R⁻ᵀLᵀCᵀ. Conditions
    join it when a step breaks them, and leave it when their multiplier is 0.
    """
    posterior: Posterior = current.posterior
    from_edge = current.point.coefficients - _MARGIN * shapes.inside
    position = posterior.root_times(posterior.whiten(from_edge))
    descent = -posterior.root_solve(current.gradient, transposed=True)

    def normals_of(rows: Floats) -> tuple[Floats, Floats]:
        normals = posterior.root_solve(posterior.whitened_pull(rows).T, transposed=True)
        lengths = np.linalg.norm(normals, axis=0)
        return rows / lengths[:, None], normals / lengths

    active, normals = normals_of(active)
    for _ in range(_MOST_ROUNDS):
        multipliers = _nonnegative_least_squares(normals, -(position + descent))
        binding = multipliers > 0
        active, normals, multipliers = active[binding], normals[:, binding], multipliers[binding]
        step = posterior.root_solve(descent + normals @ multipliers)
        reached = from_edge + posterior.coefficients(step)
        rows = shapes.tightest(reached)
        broken = rows[rows @ reached < -1e-13 * max(1, np.abs(reached).max())]
        rows, new_normals = normals_of(broken)
        is_new = np.abs(new_normals.T @ normals).max(axis=1, initial=0) < 1 - 1e-14
        if not is_new.any():
            return step, active, multipliers
        active = np.vstack([active, rows[is_new]])
        normals = np.hstack([normals, new_normals[:, is_new]])
    return step, active[: len(multipliers)], multipliers


def _nonnegative_least_squares(matrix: Floats, target: Floats) -> Floats:
    if not matrix.shape[1]:
        return np.zeros(0)
    (triangle,) = qr(np.column_stack([matrix, target]), mode="r", check_finite=False)
    triangle = triangle[: matrix.shape[1]]
    return nnls(triangle[:, :-1], triangle[:, -1], maxiter=50 * matrix.shape[1])[0]
