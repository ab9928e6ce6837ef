"""The one PSD solver: L-BFGS on thin factors, which grow until the gap proves the optimum.

Written as UUᵀ, a matrix is PSD without any constraint, and an optimum seldom needs many columns.
"""

from collections.abc import Callable
from itertools import islice

import numpy as np

from glasskern.model.certificate import Certificate, certify
from glasskern.psd.solver.curvature import FactorCurvature
from glasskern.psd.solver.lbfgs import lbfgs
from glasskern.psd.solver.problem import Point
from glasskern.runtime.progress import Progress, silent

# The most columns that a factor gains in one round.
_NEW_COLUMNS = 3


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
        steps = lbfgs(point, Point.moved, curvature.preconditioner(point), memory=12, rescale=True)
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
