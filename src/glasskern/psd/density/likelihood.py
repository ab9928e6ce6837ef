"""The convex step of a density: the best PSD form in given Gaussians."""

from dataclasses import dataclass

import numpy as np

from glasskern.functions.gaussian.form import GaussianForm
from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.model.certificate import Certificate
from glasskern.psd.density.mixtures import StandardPoints
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point, Problem, least_eigenvalue
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats

# Two wide Gaussians keep any outlier from a density of zero. Their masses, in rows, are small
# enough to add no more variance than a row or two would.
_WIDE = (3.0, 10.0)
_WIDE_ROWS = np.array([0.1, 0.004])
# The log of a weight of 0, kept finite.
_ABSENT = -1e300


@dataclass(frozen=True)
class DensityBasis:
    """The features φ = mixingᵀ·√N, their integrals W = ∫φφᵀ, and a fixed mixture to add to."""

    gaussians: Gaussians
    mixing: Floats
    integrals: Floats
    base: Floats


def root_integrals(gaussians: Gaussians, low: Floats, high: Floats) -> Floats:
    """∫√(NₖNₗ) over the box."""
    first, second = np.triu_indices(len(gaussians))
    log_overlaps, products = gaussians.root_products(first, second)
    overlaps = np.exp(log_overlaps)
    near = np.flatnonzero(overlaps > 1e-12)
    overlaps[near] *= products[near].masses(low, high)
    integrals = np.empty((len(gaussians),) * 2)
    integrals[first, second] = integrals[second, first] = overlaps
    return integrals


def wide_gaussians(size: int) -> Gaussians:
    return Gaussians(np.zeros((2, size)), np.array([width**2 * np.eye(size) for width in _WIDE]))


def fit_form(
    points: StandardPoints,
    basis: DensityBasis,
    alpha: float,
    tol: float,
    max_iter: int,
    progress: Progress = silent,
) -> tuple[GaussianForm, Certificate]:
    """Minimise −mean log(base + φᵀAφ) + tr(AW) + α·tr A over A ⪰ 0, then scale to integral 1.

    Along A's own ray the slope is zero at the optimum, so there tr(A·(W + αI)) is the mean of
    φᵀAφ/(base + φᵀAφ), which is at most 1. With the gradient G, and its least eigenvalue λ relative
    to W + αI, the duality gap is then at most ⟨G, A⟩ + max(0, −λ).
    """
    Z, shares = points.Z, points.weights / points.weights.sum()
    peaks, base = np.empty((2, len(Z)))

    def scaled_features(rows: slice) -> Floats:
        # Each row is divided by its largest density, which moves the loss by a constant.
        logs = basis.gaussians.log_densities(Z[rows])
        peaks[rows] = logs.max(axis=1)
        roots = np.exp(np.maximum(logs - peaks[rows, None], -100) / 2)
        base[rows] = roots**2 @ basis.base
        return roots @ basis.mixing

    size = basis.mixing.shape[1]
    features = BasisMatrix(len(Z), size, scaled_features)
    constant = shares @ peaks

    def loss(f: Floats) -> tuple[float, Floats]:
        density = base + f[:, 0]
        return float(-shares @ np.log(density) - constant), (-shares / density)[:, None]

    values, vectors = np.linalg.eigh(basis.integrals)
    cost = vectors * (np.maximum(values, 0) + alpha) @ vectors.T
    start = Point.at(Problem(features, loss, cost[None]), _start(features, shares, cost)[None])

    def gap(point: Point) -> float:
        least = least_eigenvalue(point.matrix_gradients[0], cost)
        return max(point.alignment + max(0.0, -least), 0.0)

    point, certificate = solve(start, gap, tol, max_iter, progress, least_scale=1.0)
    factor = point.factors[0]
    mass = np.vdot(factor, basis.integrals @ factor)
    return with_floor(basis.gaussians, basis.mixing @ factor, basis.base, mass, points), certificate


def with_floor(
    gaussians: Gaussians,
    factor: Floats,
    mixture: Floats,
    square_mass: float,
    points: StandardPoints,
) -> GaussianForm:
    """Add the wide Gaussians, and scale the whole to integral 1."""
    wide, box = wide_gaussians(points.Z.shape[1]), (points.low, points.high)
    shares = _WIDE_ROWS / len(points.Z)
    scale = (1 - shares.sum()) / (square_mass + mixture @ gaussians.masses(*box))
    weights = np.r_[mixture * scale, shares / wide.masses(*box)]
    log_weights = np.log(weights, where=weights > 0, out=np.full(len(weights), _ABSENT))
    every = Gaussians.joined([gaussians, wide])
    factor = np.pad(factor * np.sqrt(scale), ((0, 2), (0, 0)))
    return GaussianForm(every.means, every.covariances, factor, log_weights)


def _start(features: BasisMatrix, shares: Floats, cost: Floats) -> Floats:
    """A column along the mean feature, and two random ones that keep every row's f above zero."""
    noise = np.random.default_rng(0).normal(size=(features.size, 2))
    mean = features.transposed_times(shares[:, None])
    factor = np.hstack([mean, noise])
    return factor / np.sqrt(np.sum(factor * (cost @ factor), axis=0)) * (0.7, 0.1, 0.1)
