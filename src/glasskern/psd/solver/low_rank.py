"""The one PSD solver: L-BFGS on thin factors, which grow until the duality gap proves the optimum.

Written as UUᵀ (Burer and Monteiro, 2003), a matrix is PSD without any constraint, and an optimum
seldom needs many columns. SciPy's L-BFGS takes no preconditioner and no infinite objective.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg.lapack import dtrtrs

from glasskern.model.certificate import Certificate, certify
from glasskern.psd.solver.curvature import FactorCurvature
from glasskern.psd.solver.problem import Point
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats

# The most columns that a factor gains in one round.
_NEW_COLUMNS = 3
# The steps that L-BFGS remembers: about those of one round.
_MEMORY = 12


def solve(
    point: Point,
    gap_at: Callable[[Point], float],
    tol: float,
    max_iter: int,
    progress: Progress = silent,
    *,
    least_scale: float = 0.0,
) -> tuple[Point, Certificate]:
    """Run from a start to a gap of tol·max(|objective|, least_scale).

    Each round takes some steps on the factors, then checks the gap. If that is too large, the
    gradient's most negative eigenvectors become new columns, and dead columns go.
    """
    iterations, idle_rounds, least_gap = 0, 0, np.inf
    curvature = FactorCurvature(point)
    while True:
        before, taken = point.objective, 0
        steps = _lbfgs(point, curvature.preconditioner(point))
        # A round is about as long as it takes to build its preconditioner.
        length = 8 + len(point.z) // 40 + iterations // 10
        for point in islice(steps, min(length, max_iter - iterations)):  # noqa: B007
            taken += 1
        iterations += max(taken, 1)
        gap = gap_at(point)
        progress(f"solving: gap {gap:.1e}")
        is_idle = gap >= 0.9 * least_gap and before - point.objective <= 1e-14 * abs(before)
        idle_rounds = idle_rounds + 1 if is_idle else 0
        least_gap = min(least_gap, gap)
        certificate = certify(point.objective, gap, tol, iterations, least_scale)
        if certificate.converged or iterations >= max_iter or idle_rounds == 3:
            return point, certificate
        curvature = FactorCurvature(point)
        point = _regrown(point, curvature)


def _regrown(point: Point, curvature: FactorCurvature) -> Point:
    """The point without its dead columns, and with new ones as long as the objective allows."""
    problem, kept, added = point.problem, [], []
    for factor, metric, spectrum in zip(
        point.factors, curvature.metrics, curvature.spectra, strict=False
    ):
        lengths, rotation = np.linalg.eigh(factor.T @ metric @ factor)
        kept.append((factor @ rotation)[:, lengths >= 1e-7 * lengths[-1]])
        values, vectors = (each[..., :_NEW_COLUMNS] for each in spectrum)
        # A direction that the factor already spans needs no column of its own.
        spanned = np.sum((factor.T @ metric @ vectors) ** 2, axis=0)
        is_new = (values < 0) & (spanned <= np.maximum(-values, 0.01) * lengths.sum())
        size = max(lengths.sum(), 1e-6 * abs(point.objective))
        added.append(vectors[:, is_new] * np.sqrt(-values[is_new] * size))
    if not kept:
        return point
    rank = max(old.shape[1] + new.shape[1] for old, new in zip(kept, added, strict=True))
    for length in [*0.3 ** np.arange(1, 12), 0]:
        joined = [np.hstack([old, length * new]) for old, new in zip(kept, added, strict=True)]
        factors = np.array([np.pad(each, ((0, 0), (0, rank - each.shape[1]))) for each in joined])
        with np.errstate(all="ignore"):
            trial = Point.at(problem, factors, point.linear)
        if trial.objective <= point.objective + 1e-13 * abs(point.objective):
            return trial
    return point


def _lbfgs(current: Point, precondition: Callable[[Floats], Floats]) -> Iterator[Point]:
    """The point after each step, until no step helps. `precondition` is known up to a factor."""
    steps = changes = np.empty((0, len(current.z)))
    factor = 1.0
    while True:
        # The compact form of the two-loop recursion, with the newest pair last.
        products = steps @ changes.T
        shares = _solved(products, steps @ current.gradient, False)
        direction = factor * precondition(shares @ changes - current.gradient)
        excess = products.diagonal() * shares + changes @ direction
        direction -= _solved(products, excess, True) @ steps
        if not (found := _line_search(current, direction)):
            return
        step, change = found.z - current.z, found.gradient - current.gradient
        if (product := float(step @ change)) > 0:
            steps = np.vstack([steps[1 - _MEMORY :], step])
            changes = np.vstack([changes[1 - _MEMORY :], change])
            factor = product / float(change @ precondition(change))
        current = found
        yield current


def _solved(matrix: Floats, vector: Floats, transposed: bool) -> Floats:
    """Solve with the matrix's upper triangle."""
    return dtrtrs(matrix, vector, trans=int(transposed))[0] if len(vector) else vector


def _line_search(current: Point, direction: Floats) -> Point | None:
    """Backtrack to a point that meets Armijo's rule. Return None if there is none."""
    slope, length = float(current.gradient @ direction), 1.0
    if not slope < 0:
        return None
    for _ in range(40):  # Each trial at least halves the step, which is then lost in rounding.
        with np.errstate(all="ignore"):  # A step out of the domain is shortened.
            trial = Point(current.problem, current.z + length * direction)
            rise, new_slope = trial.objective - current.objective, float(trial.gradient @ direction)
        if not np.isfinite(rise + new_slope):
            length *= 0.2
            continue
        # Near the optimum the objective changes by less than its rounding, but slopes still tell.
        if abs(rise) > 1e-10 * abs(current.objective):
            if rise <= 1e-4 * length * slope:
                return trial
        elif new_slope <= -0.9 * slope:
            return trial if new_slope > slope * (1 - 1e-3) else None
        length *= max(0.1, slope / (slope - new_slope)) if new_slope > -slope else 0.5
    return None
