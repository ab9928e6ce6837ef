"""Kernel logistic regression, solved exactly from products with K alone.

The kernel matrix K, rows × rows, is never formed. Interpolated on a few knots per column, it is
K ≈ B·L·Lᵀ·Bᵀ, with B the hat basis. That small *knot model* chooses α, gives Newton's method its
start, and preconditions the conjugate gradients that find each step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

from glasskern.families.binomial import Binomial
from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.knots import choose_knots
from glasskern.model.certificate import Certificate, certify
from glasskern.rows.batches import Batch
from glasskern.rows.weights import design_effect
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.saturnn.hats import HatBasis
from glasskern.saturnn.kernels import Kernel
from glasskern.saturnn.scaling import ScaledTable

# The most for one column.
_KNOTS = 80
# The system over all knots is dense, so its size follows the rows, within these bounds.
_ALL_KNOTS = (360, 3000)
# They end loops that would not settle: the choice of α, and the conjugate gradients.
_MAX_STEPS, _MAX_INNER_STEPS = 40, 300
# Of α, in weights of one row. Separated classes would push it down for ever, and pure noise up.
_ALPHA_RANGE = (1e-4, 1e6)
# The knot model's Hessian is dear. It is kept until the log-odds move by this root mean square.
_STALE_LOG_ODDS = 0.1
# The relative change in W past which the preconditioner is built anew. Until then steps use the
# old W throughout, as Woodbury's identity needs the same one on both sides.
_STALE_WEIGHTS = 5e-3
# The start's f is rougher than the knot model's, whose W is the better guess at first.
_STALE_FIRST_WEIGHTS = 0.2


@dataclass(frozen=True)
class KernelFit:
    """`freedoms` is each column's degrees of freedom in the knot model."""

    dual_coef: Floats
    alpha: float
    freedoms: list[float]
    certificate: Certificate


def fit_kernel(
    kernel: Kernel,
    table: ScaledTable,
    alpha: float | None,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> KernelFit:
    """Minimise Σᵢ wᵢ·logloss(yᵢ, fᵢ) + (α/2)·aᵀKa over a, with f = Ka.

    Without α, take the one that maximises the knot model's marginal likelihood.
    """
    knots = _KnotModel(table, kernel)
    start, system = knots.fit(alpha, progress)
    a, certificate = _newton(kernel, knots, start, system.alpha, tol, max_iter, progress)
    return KernelFit(a, system.alpha, knots.freedoms(system, start.curvatures), certificate)


class _Iterate(NamedTuple):
    """A function f, its ‖f‖² in the kernel, and Σ w·loss with its derivatives at each row."""

    coefficients: Floats
    f: Floats
    square_norm: float
    loss: float
    residuals: Floats
    curvatures: Floats

    @classmethod
    def at(cls, rows: Batch, coefficients: Floats, f: Floats, square_norm: float) -> "_Iterate":
        (value, residual, curvature), w = Binomial()(rows.y, f), rows.weights
        return cls(coefficients, f, square_norm, float(w @ value), w * residual, w * curvature)

    def objective(self, alpha: float) -> float:
        return float(self.loss + alpha * self.square_norm / 2)


class _System:
    """αI + H, factored, for the Hessian H of the knot model's loss."""

    def __init__(self, hessian: Floats, alpha: float) -> None:
        self.hessian, self.alpha = hessian, alpha
        ridge = alpha + 1e-15 * hessian.trace()  # A tiny α is lost in rounding.
        self._root = cholesky(hessian + ridge * np.eye(len(hessian)), check_finite=False)

    def solve(self, vector: Floats) -> Floats:
        return cho_solve((self._root, False), vector, check_finite=False)

    def freedoms(self) -> Floats:
        """Each direction's degrees of freedom: the diagonal of I − α·(αI + H)⁻¹."""
        inverse = dtrtri(self._root)[0]
        return 1 - self.alpha * np.einsum("ij,ij->i", inverse, inverse)


class _KnotModel:
    """The log-odds are B·L·z. The entries of z are by column, after one for the constant."""

    def __init__(self, table: ScaledTable, kernel: Kernel) -> None:
        budget = int(np.clip(22 * len(table.rows) ** (1 / 3), *_ALL_KNOTS))
        count = min(_KNOTS, max(4, budget // len(table.values)))
        axes = [NumberAxis(choose_knots(values, count).values) for values in table.values]
        self.rows, self._hats, self._factors = table.rows, HatBasis(table.rows, axes), []
        for axis, column in zip(axes, kernel.columns, strict=True):
            variances, vectors = np.linalg.eigh(column.matrix(axis.knots, axis.knots))
            kept = variances > 1e-12 * variances[-1]
            factor = vectors[:, kept] * np.sqrt(variances[kept])
            self._factors.append(np.pad(factor, ((0, 1), (0, 0))))  # The missing value's node.
        # A column's hat functions sum to 1, so the first column carries the constant too.
        self._factors[0] = np.insert(self._factors[0], 0, np.sqrt(kernel.constant), axis=1)
        self._cuts = np.cumsum([factor.shape[1] for factor in self._factors])[:-1]

    def expand(self, z: Floats) -> Floats:
        """B·L·z"""
        by_column = map(np.matmul, self._factors, np.split(z, self._cuts))
        return self._hats.expand(np.concatenate(list(by_column)))

    def project(self, per_row: Floats) -> Floats:
        """Lᵀ·Bᵀ·per_row"""
        return self._from_nodes(self._hats.project(per_row))

    def system(self, weights: Floats, alpha: float) -> _System:
        """For H = LᵀBᵀWBL, with these weights W."""
        return _System(self._from_nodes(self._from_nodes(self._hats.gram(weights)).T), alpha)

    def freedoms(self, system: _System, weights: Floats) -> list[float]:
        """Each centred curve's degrees of freedom.

        Every column's kernel holds a constant, whose freedom is the intercept's. With m = LᵀBᵀW·1,
        a direction's share of that is m ⊙ (αI + H)⁻¹m / ΣW.
        """
        totals = self.project(weights)
        centred = system.freedoms() - totals * system.solve(totals) / weights.sum()
        return [max(float(each.sum()), 0.0) for each in np.split(centred, self._cuts)]

    def fit(self, alpha: float | None, progress: Progress) -> tuple[_Iterate, _System]:
        """Minimise Σ w·logloss + (α/2)·‖z‖² by Newton's method, and choose α if there is none."""
        rows, settled = self.rows, alpha is not None
        rate = np.average(rows.y, weights=rows.weights)
        one_row = design_effect(rows.weights, rows.copies, rows.y - rate)
        # Start near the base rate: from log-odds of zero, a rare class is smoothed away.
        fresh = _Iterate.at(rows, np.empty(0), np.full(len(rows), Binomial().linear_at(rate)), 0)
        system = self.system(fresh.curvatures, alpha := alpha or one_row)
        z = system.solve(self.project(fresh.curvatures * fresh.f))
        point = self._at(z, self.expand(z))
        for step in range(1, 2 * _MAX_STEPS):
            progress(f"knot model: step {step}")
            descent = self.project(point.residuals) - alpha * point.coefficients
            direction = system.solve(descent)
            decrease, moved = float(descent @ direction), self.expand(direction)
            point = _line_search(self._at, point, direction, moved, alpha, decrease) or point
            if settled and decrease < 1e-4 * alpha:
                break
            if not settled:
                proposed = _next_alpha(alpha, point.square_norm, system.freedoms().sum(), one_row)
                is_still = abs(np.log(proposed / alpha)) < 0.01
                settled = (is_still and decrease < one_row) or step >= _MAX_STEPS
                alpha = alpha if settled else proposed
            if np.average((point.f - fresh.f) ** 2, weights=fresh.curvatures) > _STALE_LOG_ODDS**2:
                system, fresh = self.system(point.curvatures, alpha), point
            elif alpha != system.alpha:
                system = _System(system.hessian, alpha)
        return point, system

    def _at(self, z: Floats, f: Floats) -> _Iterate:
        return _Iterate.at(self.rows, z, f, float(z @ z))

    def _from_nodes(self, at_nodes: Floats) -> Floats:
        """Lᵀ times a vector or a matrix."""
        blocks = zip(self._factors, np.split(at_nodes, self._hats.edges[1:-1]), strict=True)
        return np.concatenate([factor.T @ block for factor, block in blocks])


def _next_alpha(alpha: float, square_norm: float, freedom: float, one_row: float) -> float:
    """A damped Fellner–Schall update: the marginal likelihood peaks where α·‖z‖² = freedom.

    `one_row` is the weight that is worth one independent row.
    """
    penalty = alpha * square_norm / one_row
    change = (freedom - penalty) / (max(penalty, freedom) + 0.5)
    return one_row * float(np.clip(alpha / one_row * np.exp(change), *_ALPHA_RANGE))


def _newton(
    kernel: Kernel,
    knots: _KnotModel,
    start: _Iterate,
    alpha: float,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> tuple[Floats, Certificate]:
    """Newton's method from the knot model's optimum.

    With u = w ⊙ (y − σ(f)) and the dual residual e = u − αa, the duality gap is exactly eᵀKe/(2α).
    """

    def at(a: Floats, f: Floats) -> _Iterate:
        return _Iterate.at(knots.rows, a, f, float(a @ f))

    weights, system = start.curvatures, knots.system(start.curvatures, alpha)
    # The knot model's u, moved by its last Newton step: K/α would magnify what is left of that.
    last_step = system.solve(knots.project(start.residuals) - alpha * start.coefficients)
    a = (start.residuals - weights * knots.expand(last_step)) / alpha
    iteration, is_stuck = 0, False
    while True:
        point = at(a, kernel.multiply(a))
        dual_residual, objective = point.residuals - alpha * a, point.objective(alpha)
        k_residual = kernel.multiply(dual_residual)
        gap = abs(float(dual_residual @ k_residual)) / (2 * alpha)
        progress(f"solving: gap {gap:.1e}")
        if iteration and (gap <= tol * objective or iteration == max_iter or is_stuck):
            return a, certify(objective, gap, tol, iteration)
        iteration += 1
        goal = max(0.1 * tol * objective, gap * min(1e-4, gap / objective))
        change = np.abs(point.curvatures - weights).sum() / weights.sum()
        if change > (_STALE_WEIGHTS if iteration > 1 else _STALE_FIRST_WEIGHTS):
            weights, system = point.curvatures, knots.system(point.curvatures, alpha)
        root = np.sqrt(weights)
        v, k_v = _conjugate_gradients(kernel, knots, system, root, root * k_residual, goal)
        step, k_step = (dual_residual - root * v) / alpha, (k_residual - k_v) / alpha
        found = _line_search(at, point, step, k_step, alpha, float(dual_residual @ k_step))
        a, is_stuck = (found or point).coefficients, not found


def _conjugate_gradients(
    kernel: Kernel, knots: _KnotModel, system: _System, root: Floats, target: Floats, goal: float
) -> tuple[Floats, Floats]:
    """Solve (αI + W^½KW^½)·v = target, with root = W^½. Return v and K·W^½·v.

    The preconditioner is the knot model's inverse, by Woodbury's identity. A residual r would
    leave the next gap at rᵀW^½KW^½r/(2α³); stop when that is about `goal`.
    """
    alpha = system.alpha
    v, k_v, direction = np.zeros((3, len(target)))
    residual, last_product = target.copy(), np.inf
    for _ in range(_MAX_INNER_STEPS):
        projected = knots.project(root * residual)
        if (projected @ projected + alpha * residual @ residual) / (2 * alpha**3) <= goal:
            break
        preconditioned = residual - root * knots.expand(system.solve(projected))
        product = float(residual @ preconditioned)
        direction = preconditioned + product / last_product * direction
        k_direction = kernel.multiply(root * direction)
        image = alpha * direction + root * k_direction
        length = product / (direction @ image)
        v += length * direction
        k_v += length * k_direction
        residual -= length * image
        last_product = product
    return v, k_v


def _line_search(
    at: Callable[[Floats, Floats], _Iterate],
    point: _Iterate,
    step: Floats,
    step_in_f: Floats,
    alpha: float,
    decrease: float,
) -> _Iterate | None:
    """Halve the step until it meets Armijo's condition; None if it never does."""
    before = point.objective(alpha) * (1 + 1e-10)  # A rise within rounding is none.
    for length in 0.5 ** np.arange(40):
        trial = at(point.coefficients + length * step, point.f + length * step_in_f)
        if trial.objective(alpha) <= before - 1e-4 * length * max(decrease, 0):
            return trial
    return None
