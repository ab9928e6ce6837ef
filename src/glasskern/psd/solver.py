"""The one PSD solver: L-BFGS on thin factors, which grow until the gap proves the optimum."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.linalg import eigh

from glasskern.core.certificate import Certificate, certify
from glasskern.core.lbfgs import lbfgs
from glasskern.core.progress import Progress, silent
from glasskern.psd.problem import Point
from glasskern.runtime.values import Floats

_NEW_COLUMNS = 3
# How far the preconditioner may speed up a factor's short columns.
_DAMPING = 0.03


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
    metrics = _metrics(point)
    while True:
        before = point.objective
        steps = lbfgs(point, Point.moved, _preconditioner(point, metrics), memory=12, rescale=True)
        taken = 0
        for point in islice(steps, min(15 + iterations // 3, max_iter - iterations)):  # noqa: B007
            taken += 1
        iterations += max(taken, 1)
        gap = gap_at(point)
        progress(f"solving: gap {gap:.1e}")
        is_idle = gap >= 0.9 * least_gap and before - point.objective <= 1e-14 * abs(before)
        idle_rounds, least_gap = idle_rounds + 1 if is_idle else 0, min(least_gap, gap)
        certificate = certify(point.objective, gap, tol, iterations, least_scale)
        if certificate.converged or iterations >= max_iter or idle_rounds == 3:
            return point, certificate
        metrics = _metrics(point)
        point = _regrown(point, metrics)


def _metrics(point: Point) -> Floats:
    """Per output, a stand-in for the curvature in φ: Σᵢ |∂loss/∂fᵢ|·φᵢφᵢᵀ, plus the penalties."""
    problem = point.problem
    sizes = np.abs(point.slopes)
    sizes = sizes + 0.1 * np.median(sizes, axis=0)
    metrics = np.array([problem.features.gram(column) for column in sizes.T])
    values, vectors = np.linalg.eigh(problem.costs)
    metrics[: len(values)] += vectors * np.abs(values)[:, None] @ vectors.transpose(0, 2, 1)
    if problem.unit is not None:
        metrics += abs(point.alignment) * problem.unit
    if problem.ridge is not None:
        metrics[-1] += np.diag(problem.ridge)
    floor = 1e-12 * np.trace(metrics, axis1=1, axis2=2) + 1e-300
    floor[: len(values)] += problem.l2 * np.sum(point.factors**2, axis=(1, 2))
    return metrics + floor[:, None, None] * np.eye(metrics.shape[1])


def _preconditioner(point: Point, metrics: Floats) -> Callable[[Floats], Floats]:
    factors, split = point.factors, len(point.linear)
    left = np.linalg.inv(metrics)
    lengths = factors.transpose(0, 2, 1) @ metrics[: len(factors)] @ factors
    totals = np.trace(lengths, axis1=1, axis2=2)[:, None, None] + 1e-300
    right = np.linalg.inv(lengths / totals + _DAMPING * np.eye(factors.shape[2])) / 8

    def precondition(gradient: Floats) -> Floats:
        in_factors = (
            left[: len(factors)] @ gradient[split:].reshape(factors.shape) @ right
        ).ravel()
        return np.r_[left[-1] @ gradient[:split], in_factors] if split else in_factors

    return precondition


def _regrown(point: Point, metrics: Floats) -> Point:
    problem = point.problem
    gradients = point.prices + problem.l2 * point.matrices
    if problem.unit is not None:
        gradients = gradients - point.alignment * problem.unit
    kept, added = [], []
    for factor, gradient, metric in zip(point.factors, gradients, metrics, strict=False):
        lengths, rotation = np.linalg.eigh(factor.T @ metric @ factor)
        kept.append((factor @ rotation)[:, lengths >= 1e-10 * lengths[-1]])
        values, vectors = eigh(
            gradient, metric, subset_by_index=(0, min(_NEW_COLUMNS, len(metric)) - 1)
        )
        # A direction that the factor already spans needs no column of its own.
        spanned = (kept[-1].T @ metric @ vectors) ** 2 / (
            lengths[-kept[-1].shape[1] :, None] + 1e-300
        )
        is_new = (values < 0) & (lengths[-kept[-1].shape[1] :] @ spanned <= -values * lengths.sum())
        size = max(lengths.sum(), 1e-6 * abs(point.objective))
        added.append(vectors[:, is_new] * np.sqrt(-values[is_new] * size))
    rank = max(old.shape[1] + new.shape[1] for old, new in zip(kept, added, strict=True))
    for length in [*0.3 ** np.arange(1, 12), 0]:
        joined = [np.hstack([old, length * new]) for old, new in zip(kept, added, strict=True)]
        factors = np.array([np.pad(each, ((0, 0), (0, rank - each.shape[1]))) for each in joined])
        with np.errstate(all="ignore"):
            trial = Point.at(problem, factors, point.linear)
        if trial.objective <= point.objective + 1e-13 * abs(point.objective):
            return trial
    return point
