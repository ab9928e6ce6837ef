"""The two convex losses of a standardised target z: that of a variance, and that of quantiles.

Each brings its start, and its own bound on the distance from the optimum. The first feature is 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, eigh

from glasskern.model.heads.variance import LEAST_PRECISION
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.problem import Point, Problem, least_eigenvalue
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats

# The constant is all but free, or predictions would drift away from the data. The little that is
# left of its penalty lets the certificate cover it, and keeps a noiseless precision finite.
_CONSTANT_PENALTY = 1e-6


@dataclass(frozen=True)
class Variance:
    """mean [q·(z − η/q)² − log q]/2, jointly convex in q = 0.01 + φᵀAφ and η = φᵀb."""

    z: Floats
    shares: Floats

    def __call__(self, outputs: Floats) -> tuple[float, Floats]:
        precision = LEAST_PRECISION + outputs[:, 0]
        mean = outputs[:, 1] / precision
        value = self.shares @ (precision * (self.z - mean) ** 2 - np.log(precision)) / 2
        slopes = np.column_stack([(self.z**2 - mean**2 - 1 / precision) / 2, mean - self.z])
        return float(value), slopes * self.shares[:, None]

    def start(self, features: BasisMatrix, alpha: float) -> Point:
        mean = self.shares @ self.z
        precision = 1 / (self.shares @ (self.z - mean) ** 2 + 2 * _CONSTANT_PENALTY)
        return _constant_start(
            self, features, alpha, np.array([precision]), float(mean * precision)
        )

    def gap(self, point: Point) -> float:
        """⟨G, A⟩ + ‖g‖²/2μ − ½·log(1 + min(0, λ)), for G's least eigenvalue λ against mean φφᵀ/2q.

        The last term is what −log q, lying above its tangent, leaves of −⟨G, A*⟩.
        """
        metric = point.problem.features.gram(
            self.shares / (2 * (LEAST_PRECISION + point.outputs[:, 0]))
        )
        try:  # The largest of these is 1/(1 + λ). The metric itself may be singular.
            largest = eigh(metric, point.matrix_gradients[0] + metric, eigvals_only=True)[-1]
        except LinAlgError:
            return np.inf
        return _tangent_gap(point, np.log(max(largest, 1)) / 2)


@dataclass(frozen=True)
class Quantiles:
    """The mean over rows of Σₖ h·[e·(τₖ − Φ(−e)) + ϕ(e)], with e = (z − levelₖ)/h.

    That is the pinball loss smoothed over a width h. The outputs are the levels' spacings, then the
    median.
    """

    z: Floats
    shares: Floats
    levels: Sequence[float]
    width: float

    def __call__(self, outputs: Floats) -> tuple[float, Floats]:
        levels = np.array(self.levels)
        return _smoothed_pinball(
            outputs, self.z, self.shares, levels, self.levels.index(0.5), self.width
        )

    def start(self, features: BasisMatrix, alpha: float) -> Point:
        values = np.quantile(self.z, self.levels, weights=self.shares, method="inverted_cdf")
        spacings = np.diff(values) + 0.1 * self.width
        return _constant_start(self, features, alpha, spacings, values[self.levels.index(0.5)])

    def gap(self, point: Point) -> float:
        """Σₖ ⟨Gₖ, Aₖ⟩ + ‖g‖²/2μ + objective·Σₖ max(0, −λₖ).

        λₖ is Gₖ's least eigenvalue against Mₖ = min(τₖ, 1 − τₖ₊₁)·mean φφᵀ + the penalty. Two
        levels lose at least that share of their spacing, so tr(Aₖ*·Mₖ) is at most the objective.
        """
        gram, shortfall = point.problem.features.gram(self.shares), 0.0
        for k, (G, cost) in enumerate(
            zip(point.matrix_gradients, point.problem.costs, strict=True)
        ):
            metric = min(self.levels[k], 1 - self.levels[k + 1]) * gram + cost
            shortfall += max(0.0, -least_eigenvalue(G, metric))
        return min(_tangent_gap(point, point.objective * shortfall), point.objective)


@compiled
def _smoothed_pinball(
    outputs: Floats, z: Floats, shares: Floats, levels: Floats, middle: int, width: float
) -> tuple[float, Floats]:
    slopes, total = np.empty_like(outputs), 0.0
    for i in range(len(z)):
        value, derivative = _one_level((z[i] - outputs[i, -1]) / width, levels[middle])
        for side, count in ((-1, middle), (1, len(levels) - 1 - middle)):
            level, first = outputs[i, -1], middle - (side < 0)
            for k in range(count):
                level += side * outputs[i, first + side * k]
                loss, slopes[i, first + side * k] = _one_level(
                    (z[i] - level) / width, levels[middle + side * (k + 1)]
                )
                value += loss
            # A spacing moves every level beyond it, and the median moves them all.
            beyond = 0.0
            for k in range(count - 1, -1, -1):
                beyond += slopes[i, first + side * k]
                slopes[i, first + side * k] = -side * shares[i] * beyond
            derivative += beyond
        slopes[i, -1] = -shares[i] * derivative
        total += shares[i] * value
    return width * total, slopes


@compiled
def _one_level(e: float, level: float) -> tuple[float, float]:
    """e·(τ − Φ(−e)) + ϕ(e), and its derivative."""
    if abs(e) > 9:  # The normal's tail is below rounding.
        return e * (level - (e < 0)), level - (e < 0)
    derivative = level - math.erfc(e / math.sqrt(2)) / 2
    return e * derivative + math.exp(-e * e / 2) / math.sqrt(2 * math.pi), derivative


def smoothing_width(n_rows: float, is_skewed: bool = False) -> float:
    """A fixed width would bias the outer levels, however many the rows.

    Skewed noise has a steep side, over which the usual width would spill.
    """
    return (0.05 if is_skewed else 0.15) * min(1.0, (1000 / n_rows) ** (1 / 3))


def _constant_start(
    loss: Variance | Quantiles,
    features: BasisMatrix,
    alpha: float,
    squares: Floats,
    constant: float,
) -> Point:
    penalties = np.r_[_CONSTANT_PENALTY, np.full(features.size - 1, alpha)]
    costs = np.tile(np.diag(penalties), (len(squares), 1, 1))
    first = np.eye(features.size, 1)
    problem = Problem(features, loss, costs, ridge=penalties)
    return Point.at(problem, np.sqrt(squares)[:, None, None] * first, constant * first[:, 0])


def _tangent_gap(point: Point, bound: float) -> float:
    """Σₖ ⟨Gₖ, Aₖ⟩ + ‖g‖²/2μ + bound, where `bound` is at least −Σₖ ⟨Gₖ, Aₖ*⟩.

    g is the gradient in the linear coefficients, and μ their ridge.
    """
    linear = point.linear_gradient @ (point.linear_gradient / np.asarray(point.problem.ridge)) / 2
    return max(float(point.alignment + linear + bound), 0.0)
