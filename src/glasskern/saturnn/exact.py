"""Kernel logistic regression, solved exactly from products with K alone.

The kernel matrix K, rows × rows, is never formed. Newton's method takes its steps by conjugate
gradients, which a small spline model of the same kernel preconditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.families.binomial import Binomial
from glasskern.model.certificate import Certificate, certify
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.value_weights import ValueWeights
from glasskern.rows.weights import design_effect
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.saturnn.kernels import Kernel
from glasskern.saturnn.knot_model import Factored, KnotModel

_MAX_INNER_STEPS = 300
# The relative change in W past which the preconditioner is built anew. Until then steps use the
# old W throughout, as Woodbury's identity needs the same one on both sides.
_STALE = 5e-3


@dataclass(frozen=True)
class KernelProblem:
    """Minimise Σᵢ wᵢ·logloss(yᵢ, fᵢ) + (α/2)·aᵀKa over a, with f = Ka."""

    kernel: Kernel
    y: Floats
    weights: Floats
    alpha: float

    def objective(self, a: Floats, f: Floats) -> float:
        return float(self.weights @ Binomial()(self.y, f).value + self.alpha * a @ f / 2)


@dataclass(frozen=True)
class KernelFit:
    """`freedoms` is each column's degrees of freedom in the knot model."""

    dual_coef: Floats
    alpha: float
    freedoms: list[float]
    certificate: Certificate


def fit_kernel(
    kernel: Kernel,
    batches: LocalBatches[Batch],
    summaries: Sequence[ValueWeights],
    alpha: float | None,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> KernelFit:
    """Solve the `KernelProblem`; without α, at the one that the evidence chooses."""
    y, weights = batches.whole.y, batches.whole.weights
    knots = KnotModel(batches, summaries, kernel)
    unit = design_effect(weights, batches.whole.copies, y - np.average(y, weights=weights))
    z, system = knots.fit(alpha, unit, progress)
    problem = KernelProblem(kernel, y, weights, system.alpha)
    a, certificate = _newton(problem, knots, z, tol, max_iter, progress)
    freedom = system.freedom()
    freedoms = [max(float(freedom[span].sum()), 0.0) for span in knots.spans[1:]]
    return KernelFit(a, system.alpha, freedoms, certificate)


def _newton(
    problem: KernelProblem,
    knots: KnotModel,
    z: Floats,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> tuple[Floats, Certificate]:
    """Newton's method from the knot model's optimum.

    With u = w ⊙ (y − σ(f)) and the dual residual e = u − αa, the duality gap is exactly eᵀKe/(2α).
    """
    kernel, alpha, weights = problem.kernel, problem.alpha, problem.weights
    at_knots = Binomial()(problem.y, knots.expand(z))
    basis_weights = weights * at_knots.curvature
    system = knots.weighted(basis_weights, alpha)
    # The knot model's u, moved by its last Newton step: K/α would magnify what is left of that.
    residual = weights * at_knots.residual
    last_step = system.solve(knots.project(residual) - alpha * z)
    a = (residual - basis_weights * knots.expand(last_step)) / alpha
    iteration, is_stuck = 0, False
    while True:
        f = kernel.multiply(a)
        _, residual, curvature = Binomial()(problem.y, f)
        dual_residual = weights * residual - alpha * a
        k_residual = kernel.multiply(dual_residual)
        objective = problem.objective(a, f)
        gap = abs(float(dual_residual @ k_residual)) / (2 * alpha)
        progress(f"solving: gap {gap:.1e}")
        if iteration and (gap <= tol * objective or iteration == max_iter or is_stuck):
            return a, certify(objective, gap, tol, iteration)
        iteration += 1
        goal = max(0.1 * tol * objective, gap * min(1e-4, gap / objective))
        # The start's f is rougher than the knot model's, whose W is the better guess at first.
        change = np.abs(weights * curvature - basis_weights).sum() / basis_weights.sum()
        if change > (_STALE if iteration > 1 else 0.2):
            basis_weights = weights * curvature
            system = knots.weighted(basis_weights, alpha)
        root = np.sqrt(basis_weights)
        v, k_v = _conjugate_gradients(problem, knots, system, root, root * k_residual, goal)
        step, k_step = (dual_residual - root * v) / alpha, (k_residual - k_v) / alpha
        length = _step_length(problem, a, f, step, k_step, float(dual_residual @ k_step))
        a, is_stuck = a + length * step, length == 0


def _conjugate_gradients(
    problem: KernelProblem,
    knots: KnotModel,
    system: Factored,
    root: Floats,
    target: Floats,
    goal: float,
) -> tuple[Floats, Floats]:
    """Solve (αI + W^½KW^½)·v = target, with root = W^½. Return v and K·W^½·v.

    The preconditioner is the knot model's inverse, by Woodbury's identity. A residual r would
    leave the next gap at rᵀW^½KW^½r/(2α³); stop when that is about `goal`.
    """
    alpha = problem.alpha
    v, k_v, direction = np.zeros((3, len(target)))
    residual, last_product = target.copy(), np.inf
    for _ in range(_MAX_INNER_STEPS):
        projected = knots.project(root * residual)
        if (projected @ projected + alpha * residual @ residual) / (2 * alpha**3) <= goal:
            break
        preconditioned = residual - root * knots.expand(system.solve(projected))
        product = float(residual @ preconditioned)
        direction = preconditioned + product / last_product * direction
        k_direction = problem.kernel.multiply(root * direction)
        image = alpha * direction + root * k_direction
        length = product / (direction @ image)
        v += length * direction
        k_v += length * k_direction
        residual -= length * image
        last_product = product
    return v, k_v


def _step_length(
    problem: KernelProblem, a: Floats, f: Floats, step: Floats, k_step: Floats, decrease: float
) -> float:
    """Halve the step until it meets Armijo's condition; 0 if it never does."""
    before = problem.objective(a, f)
    for length in 0.5 ** np.arange(40):
        after = problem.objective(a + length * step, f + length * k_step)
        if after <= before * (1 + 1e-10) - 1e-4 * length * max(decrease, 0):
            return float(length)
    return 0.0
