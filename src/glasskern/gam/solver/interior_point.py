"""Minimising the objective under shapes, by a primal-dual interior-point method.

The shapes are conditions C·x ≥ 0 with slacks s and multipliers λ. Each step is a Newton step on
F − μ·Σ log s, and μ falls towards 0. Every iterate has the shapes, and for any λ ≥ 0

    F − min F ≤ ½‖∇F − Cᵀλ‖² + λᵀC·x
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.lapack import dtpqrt, dtrtri

from glasskern.gam.solver.block import Preconditioner
from glasskern.gam.solver.conjugate import conjugate_gradients
from glasskern.gam.solver.newton import ROUNDING, Iterate, Solution
from glasskern.gam.solver.shapes import ColumnShape, column_shapes
from glasskern.model.certificate import certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

# Shapes hold with this much to spare, so that rounding in a prediction cannot break them.
_LEEWAY = 1e-10
# A start close to the conditions is slow to leave.
_FIRST_LEEWAY = 0.1
# A step stops this far along the way to the nearest condition.
_TO_BOUNDARY = 0.995
# If so many steps do not halve the duality gap, rounding has the upper hand. Once μ is small
# enough, each step should.
_PATIENCE, _LAST_PATIENCE = 12, 4
# The columns that LAPACK factors at a time.
_PANEL = 32
# A larger λ/s magnifies the rounding of C·x past the size of the step.
_MOST_WEIGHT = 1e30
# Of a Newton system's squared residual. The next step mends what is left.
_REDUCTION = 1e-10


class _Cone:
    """All conditions, on the unknowns x: first z, and then the floors."""

    def __init__(self, shapes: list[ColumnShape], scales: Floats) -> None:
        self.shapes, self.n_coefficients = shapes, len(scales)
        self.units = np.r_[scales, np.ones(shapes[-1].last_floor - len(scales))]
        every = [each for shape in shapes for each in shape.conditions]
        self._blocks = [(c.unknowns, c.matrix * self.units[c.unknowns]) for c in every]
        self._ends = np.cumsum([len(c.matrix) for c in every])[:-1]

    @cached_property
    def touched(self) -> np.ndarray:
        """Which coefficients the conditions read."""
        every = np.concatenate([unknowns for unknowns, _ in self._blocks])
        return np.isin(np.arange(self.n_coefficients), every)

    def times(self, x: Floats) -> Floats:
        return np.concatenate([matrix @ x[unknowns] for unknowns, matrix in self._blocks])

    def transposed_times(self, values: Floats) -> Floats:
        total = np.zeros(len(self.units))
        for (unknowns, matrix), own in zip(self._blocks, np.split(values, self._ends), strict=True):
            total[unknowns] += own @ matrix
        return total

    def root(self, weights: Floats, dense: Ints) -> Floats:
        """A few rows R with RᵀR = Cᵀ·diag(weights)·C, on `dense` unknowns: all that C reads."""
        roots = []
        for (unknowns, matrix), own in zip(
            self._blocks, np.split(weights, self._ends), strict=True
        ):
            rows = matrix * np.sqrt(own)[:, None]
            rows = np.linalg.qr(rows, mode="r") if len(rows) > len(unknowns) else rows
            roots.append(np.zeros((len(rows), len(dense))))
            roots[-1][:, np.searchsorted(dense, unknowns)] = rows
        return np.vstack(roots)

    def repaired(self, z: Floats, leeway: float) -> tuple[Floats, Floats]:
        """The nearby z that has the shapes with this leeway, and its slacks."""
        x = np.pad(z, (0, len(self.units) - len(z))) * self.units
        slacks = np.concatenate([each for shape in self.shapes for each in shape.repair(x, leeway)])
        return np.divide(x, self.units, np.zeros(len(x)), where=self.units > 0)[: len(z)], slacks

    def forces(self, multipliers: Floats) -> dict[int, Floats]:
        """Cᵀλ in z, for each shaped column."""
        pieces, blocks, forces = iter(np.split(multipliers, self._ends)), iter(self._blocks), {}
        for shape in self.shapes:
            force = np.zeros(len(self.units))
            for own in shape.balanced([next(pieces) for _ in shape.conditions]):
                unknowns, matrix = next(blocks)
                force[unknowns] += own @ matrix
            forces[shape.place] = force[: self.n_coefficients]
        return forces


class _DensePart:
    """The unknowns that the preconditioner treats exactly: a block's coefficients, and the floors.

    `root` is R for RᵀR = A among them, which is 0 on the floors.
    """

    def __init__(self, cone: _Cone, current: Iterate) -> None:
        self.block = current.final_block(cone.touched)
        free = Preconditioner(self.block, current.scales, current.dispersion)
        floors = np.arange(cone.n_coefficients, len(cone.units))
        self.unknowns = np.r_[self.block.chosen, floors]
        self.inverse_diagonal = np.pad(1 / (1 + free.strengths), (0, len(floors)))
        self.root = np.pad(dtrtri(free.inverse_root)[0], (0, len(floors)))


class _NewtonSystem:
    """A + Cᵀ·diag(λ/s)·C.

    Near the optimum λ/s spans twenty orders of magnitude, and A would be lost in the rounding of
    that sum. So the two roots are joined by a QR factorisation.
    """

    def __init__(self, cone: _Cone, current: Iterate, dense: _DensePart, weights: Floats) -> None:
        self._cone, self._current, self._dense, self._weights = cone, current, dense, weights
        rows, panel = cone.root(weights, dense.unknowns), min(len(dense.root), _PANEL)
        self._root = dtpqrt(0, panel, dense.root, rows)[0] if len(rows) else dense.root

    @property
    def bound_root(self) -> Floats:
        inverse: Floats = solve_triangular(self._root, np.eye(len(self._root)))
        return inverse[: len(self._dense.block.chosen)]

    def solve(self, descent: Floats, least_square: float) -> Floats:
        """Beside a far value, rounding in C·x can derail the iteration, but not its first guess."""
        if self._weights.max(initial=0) > _MOST_WEIGHT:
            return self._precondition(descent)
        limits = {"reduction": _REDUCTION, "least_square": least_square}
        with np.errstate(all="ignore"):
            step = conjugate_gradients(
                self._times, self._precondition, descent, Iterate.most_inner_steps, **limits
            )
            is_downhill = 0 < step @ descent < np.inf
        return step if is_downhill else self._precondition(descent)

    def _times(self, x: Floats) -> Floats:
        n = self._cone.n_coefficients
        image = self._cone.transposed_times(self._weights * self._cone.times(x))
        image[:n] += self._current.hessian_times(x[:n])
        return image

    def _precondition(self, x: Floats) -> Floats:
        solved, dense = x * self._dense.inverse_diagonal, self._dense.unknowns
        solved[dense] = cho_solve((self._root, False), x[dense], check_finite=False)
        return solved


def solve_shaped(
    free: Iterate, tol: float, max_iter: int, progress: Progress
) -> tuple[Solution, dict[int, Floats], Floats]:
    """Start from `free`, which is near the optimum without the shapes.

    Also return the forces Cᵀλ on the coefficients, by the place of the column whose shape exerts
    them; and R⁻¹ for the block's precision with the binding conditions held fixed.
    """
    cone = _Cone(column_shapes(free.design), free.scales)
    current, slacks = _start(cone, free)
    dense, count = _DensePart(cone, current), max(len(slacks), 1)
    mu = max(current.objective - free.objective, 1.0) / count
    multipliers, n = mu / slacks, cone.n_coefficients
    gaps: list[float] = []
    for iteration in range(1, max_iter + 1):
        system = _NewtonSystem(cone, current, dense, multipliers / slacks)
        descent = cone.transposed_times(mu / slacks)
        descent[:n] -= current.gradient
        goal = max(tol * current.objective, 0.1 * mu * count) / 2
        step = system.solve(descent, goal)
        change = cone.times(step)
        multiplier_change = (mu - multipliers * change) / slacks - multipliers
        current, length = _line_search(current, step[:n], slacks, change, mu)
        slacks, dual_length = slacks + length * change, _longest(multipliers, multiplier_change)
        multipliers = np.clip(
            multipliers + dual_length * multiplier_change,
            1e-6 * mu / slacks,
            1e6 * mu / slacks,
        )
        forces = cone.forces(multipliers)
        gaps.append(_gap(current, forces))
        progress(f"solving with shapes: gap {min(gaps[-1], current.objective):.1e}")
        patience = _LAST_PATIENCE if mu * count < tol * current.objective else _PATIENCE
        is_stuck = min(gaps[-patience:]) > min(gaps[:-patience], default=np.inf) / 2
        if gaps[-1] <= tol * current.objective / 2 or is_stuck or iteration == max_iter:
            break
        # The further the step went, the nearer the iterate is to the path, and the more μ may fall.
        fall = np.clip((1 - min(length, dual_length)) ** 2, 0.05, 1)
        mu = max(fall * float(multipliers @ slacks), 0.05 * tol * current.objective) / count
        is_quadratic = current.expansion.likelihood.family.is_quadratic
        if not is_quadratic and dense.block.has_moved(current.expansion.coefficients):
            dense = _DensePart(cone, current)
    current = current.at(cone.repaired(current.z, _LEEWAY)[0])
    gap = min(_gap(current, forces), current.objective)  # No loss is negative.
    certificate = certify(current.objective, gap, tol, iteration)
    return Solution([current], [dense.block], certificate), forces, system.bound_root


def _start(cone: _Cone, free: Iterate) -> tuple[Iterate, Floats]:
    """The free optimum with its shaped terms shrunk, while that helps, and then repaired.

    The leeway shrinks less than they do, so that the start stays well inside the conditions.
    """

    def repaired(size: float) -> tuple[Iterate, Floats]:
        shrunk = np.where(cone.touched, size * free.z, free.z)
        z, slacks = cone.repaired(shrunk, _FIRST_LEEWAY * max(size, 0.01))
        return free.at(z), slacks

    best, slacks = repaired(1.0)
    flat = repaired(0.0)
    for size in 0.2 ** np.arange(1, 30):
        trial, trial_slacks = repaired(size)
        if np.isfinite(best.objective) and trial.objective >= 0.99 * best.objective:
            break
        best, slacks = trial, trial_slacks
    return (best, slacks) if best.objective < 2 * flat[0].objective else flat


def _line_search(
    current: Iterate, step: Floats, slacks: Floats, change: Floats, mu: float
) -> tuple[Iterate, float]:
    for length in _longest(slacks, change) * 0.5 ** np.arange(20):
        trial = current.at(current.z + length * step)
        barrier = -mu * np.log1p(length * change / slacks).sum()
        if trial.objective + barrier <= current.objective * (1 + 100 * ROUNDING):
            return trial, float(length)
    return current, 0.0


def _longest(values: Floats, change: Floats) -> float:
    """The longest share of the change, up to all of it, that keeps the values clear of 0."""
    return float(_TO_BOUNDARY / np.max(-change / values, initial=_TO_BOUNDARY))


def _gap(current: Iterate, forces: dict[int, Floats]) -> float:
    """½‖∇F − Cᵀλ‖² + λᵀC·x. The forces on the floors are 0, so z stands for x."""
    force = np.sum(list(forces.values()), axis=0)
    rest = current.gradient - force
    return float(rest @ rest / 2 + abs(force @ current.z))
