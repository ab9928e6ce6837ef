"""`fit_psd`: the best PSD form in the user's own features, under the user's own convex loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy.linalg import null_space, orth
from sklearn.exceptions import ConvergenceWarning

from glasskern.model.certificate import Certificate, certify, shortfall
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point, Problem, PSDLoss, frobenius_gap, least_eigenvalue
from glasskern.runtime.arguments import check_count, check_positive, checked_matrix
from glasskern.runtime.threads import single_threaded_blas
from glasskern.runtime.values import Floats, read_only
from glasskern.runtime.warning import warn

# The subsets of a cone's rows that are searched for its edges. More would take many seconds.
_MOST_SUBSETS = 20_000


@dataclass(frozen=True, eq=False)
class PSDSolution:
    """The result of `fit_psd`.

    Attributes:
        factor: U, features × rank, with A = UUᵀ. With a cone, one per ray: rays × features × rank.
        certificate: How far from the optimum this can be.
        rays: With a cone, outputs × rays: the outputs are these mixtures of the PSD models.
    """

    factor: Floats
    certificate: Certificate
    rays: Floats | None = None

    def predict(self, phi: Any) -> Floats:
        """f at rows of features: ‖Uᵀφ‖², or with a cone, rows × outputs."""
        squares = np.sum((np.asarray(phi, float) @ self.factor) ** 2, axis=-1)
        return squares if self.rays is None else squares.T @ self.rays.T


def fit_psd(
    phi: Any,
    loss: Callable[[Floats], tuple[float, Any]],
    *,
    alpha: float,
    l2_ratio: float = 0.01,
    linear: Any = None,
    unit_integral: Any = None,
    cone: Any = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
) -> PSDSolution:
    """Minimise loss(f) + α·tr A + (α·l2_ratio/2)·‖A‖²_F over A ⪰ 0, where fᵢ = φᵢᵀAφᵢ.

    Args:
        phi: The features, rows × features.
        loss: Takes f and returns the value and gradient of a smooth convex loss. Outside its
            domain the value may be infinite or NaN.
        alpha: The trace penalty, λ₁.
        l2_ratio: The Frobenius penalty λ₂, as a share of λ₁. At 0, a fit that stops short may
            have an infinite gap.
        linear: A matrix W; adds tr(AW) to the objective, for each output.
        unit_integral: A matrix W ⪰ 0; holds A to tr(AW) = 1.
        cone: A matrix C; fits rows × outputs with C·f ≥ 0 at any input. Each ray of that cone is
            one PSD model, and carries the penalties.
        tol: The duality gap to reach, relative to the objective.
        max_iter: The most steps.
    """
    check_positive("alpha", alpha)
    check_positive("l2_ratio", l2_ratio, also=(0,))
    check_positive("tol", tol)
    check_count("max_iter", max_iter)
    if cone is not None and unit_integral is not None:
        raise ValueError("unit_integral is for one output, so it cannot be given with cone.")
    phi = checked_matrix("phi", phi)
    size = phi.shape[1]
    rays = None if cone is None else rays_of(checked_matrix("cone", cone))
    shares = np.ones(1) if rays is None else rays.sum(axis=0)
    charged = np.zeros((size, size)) if linear is None else _symmetric("linear", linear, size)
    costs = alpha * np.eye(size) + shares[:, None, None] * charged
    unit = None if unit_integral is None else _symmetric("unit_integral", unit_integral, size)
    if unit is not None and np.linalg.eigvalsh(unit)[0] < -1e-6 * unit.trace() + 1e-300:
        raise ValueError("unit_integral must be positive semi-definite, and not zero.")
    problem = Problem(BasisMatrix.of(phi), _checked_loss(loss, rays), costs, alpha * l2_ratio, unit)
    with single_threaded_blas():
        start = _start(problem, phi)
        if l2_ratio:
            point, certificate = solve(start, frobenius_gap, tol, max_iter)
        else:
            point, certificate = _solve_with_trace_alone(start, alpha, tol, max_iter)
    if not certificate.converged:
        warn(shortfall(certificate, "fit_psd", max_iter), ConvergenceWarning)
    factor = read_only(point.factors[0] if rays is None else point.factors)
    return PSDSolution(factor, certificate, None if rays is None else read_only(rays))


def rays_of(cone: Floats) -> Floats:
    """Outputs × rays, whose non-negative mixtures are the cone {y: Cy ≥ 0}.

    An edge is scaled to max(C·ray) = 1; a free direction comes in both signs.
    For independent rows, the edges are the columns of C's pseudo-inverse: one PSD model per row.
    """
    span, free = orth(cone.T), null_space(cone)
    reduced, rank = cone @ span, span.shape[1]
    if rank and comb(len(cone), rank - 1) > _MOST_SUBSETS:
        raise ValueError(f"cone has too many dependent rows: {len(cone)}, of rank {rank}.")
    edges: list[Floats] = []
    for tight in reversed(list(combinations(range(len(cone)), rank - 1)) if rank else []):
        line = null_space(reduced[list(tight)]) if tight else np.ones((1, 1))
        heights = reduced @ line[:, 0]
        peak = heights[np.argmax(np.abs(heights))]
        edge = span @ line[:, 0] / peak
        is_edge = line.shape[1] == 1 and (heights / peak).min() > -1e-10
        if is_edge and not any(np.allclose(edge, other) for other in edges):
            edges.append(edge)
    if not edges and not free.size:
        raise ValueError("cone allows only f = 0.")
    return np.column_stack([*edges, free, -free])


def _solve_with_trace_alone(
    start: Point, alpha: float, tol: float, max_iter: int
) -> tuple[Point, Certificate]:
    """Without the Frobenius term, ⟨G, A⟩ bounds the gap only where G ⪰ 0.

    At the optimum G is singular, so aim at a slightly smaller α, which leaves G a margin.
    """
    problem, size = start.problem, start.problem.features.size
    rough, first = solve(start, lambda p: float(np.abs(p.gradient) @ np.abs(p.z)), 1e-3, max_iter)
    margin = min(alpha / 2, tol * abs(rough.objective) / (2 * np.sum(rough.factors**2) + 1e-300))

    def gap(point: Point) -> float:
        multiplier = 0 if problem.unit is None else point.alignment * problem.unit
        G = point.matrix_gradients + margin * np.eye(size) - multiplier
        if min(least_eigenvalue(each, np.eye(size)) for each in G) < 0:
            return np.inf
        return max(float(np.vdot(G, point.matrices)), 0.0)

    eased = Point(replace(problem, costs=problem.costs - margin * np.eye(size)), rough.z)
    steps = first.iterations
    if steps < max_iter:
        eased, second = solve(eased, gap, tol, max_iter - steps)
        steps += second.iterations
    point = Point(problem, eased.z)
    return point, certify(point.objective, gap(eased), tol, steps)


def _start(problem: Problem, phi: Floats) -> Point:
    """The best multiple of a factor that makes f positive, and about even, over the rows."""
    gram = phi.T @ phi
    gram += (1e-3 * gram.trace() / len(gram) or 1.0) * np.eye(len(gram))
    noise = np.random.default_rng(0).normal(size=(len(problem.costs), len(phi), 2))
    targets = np.concatenate([np.ones((len(noise), len(phi), 1)), 0.3 * noise], axis=2)
    factors = np.linalg.solve(gram, phi.T @ targets)
    scales = [1.0] if problem.unit is not None else 10.0 ** np.arange(-6, 7)
    with np.errstate(all="ignore"):
        points = [Point.at(problem, factors * scale) for scale in scales]
    finite = [p for p in points if np.isfinite(p.objective) and np.isfinite(p.gradient).all()]
    if not finite:
        raise ValueError("loss is not finite at any f tried. Is a row of phi all zero?")
    # The smallest factor may be the best, but it is next to the saddle at 0.
    best = int(np.argmin([point.objective for point in finite]))
    return finite[best or len(finite) // 3]


def _checked_loss(loss: Callable[[Floats], tuple[float, Any]], rays: Floats | None) -> PSDLoss:
    def on_rays(squares: Floats) -> tuple[float, Floats]:
        f = squares[:, 0].copy() if rays is None else squares @ rays.T
        result = loss(f)
        if not (isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 0):
            raise ValueError("loss must return a pair: one number, and its gradient in f.")
        if np.shape(result[1]) != f.shape:
            if np.isfinite(result[0]):
                raise ValueError(
                    f"loss gave a gradient of shape {np.shape(result[1])}, not {f.shape}."
                )
            return np.inf, np.zeros_like(squares)
        gradient = np.asarray(result[1], float)
        return float(result[0]), gradient[:, None] if rays is None else gradient @ rays

    return on_rays


def _symmetric(name: str, given: Any, size: int) -> Floats:
    matrix = checked_matrix(name, given)
    if matrix.shape != (size, size):
        raise ValueError(
            f"{name} must be {size} × {size}, as phi has {size} features; got {matrix.shape}."
        )
    return (matrix + matrix.T) / 2
