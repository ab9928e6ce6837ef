"""The expected kernel κ = E[κ₀]: the mean of SATURNN's tangent kernel over its random start."""

from typing import Any

import numpy as np

from glasskern.core.arguments import check_count, check_positive
from glasskern.functions.curves import Curve
from glasskern.runtime.jit import compiled
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, Ints
from glasskern.saturnn.distinct import distinct_values
from glasskern.saturnn.kernels import Kernel, kernel_inputs, threads_for
from glasskern.saturnn.scaling import Scale


def expected_kernel(X: Any, Y: Any, *, width: int = 10_000, radius: float = 1.0) -> Floats:
    """The expected kernel of a SATURNN between the rows of X and of Y, exact at any input.

    With p = width, r = radius, d columns and Δⱼ = |xⱼ − zⱼ|, inside [−r, r] it is

        κ(x, z) = 1/p + r²/6 + 1/(4rd) · Σⱼ [2r·(xⱼzⱼ + 1) − Δⱼ + Δⱼ³/6]

    Beyond, it goes on as a straight line in each column. The numbers are taken as given.
    """
    check_count("width", width)
    check_positive("radius", radius)
    left, right = kernel_inputs(X, Y, "expected_kernel")
    matrix = np.zeros((len(left), len(right)))
    for x, z in zip(left.T, right.T, strict=True):
        matrix += _column_matrix(x, z, radius)
    return 1 / width + matrix / left.shape[1]


def bind_expected(X: Floats, scales: list[Scale], width: int) -> Kernel:
    def bind(j: int) -> _ExpectedColumn:
        return _ExpectedColumn(X[:, j], scales[j], 1 / len(scales))

    return Kernel(1 / width, list(map_in_order(bind, range(len(scales)), threads_for(len(X)))))


def _column_matrix(x: Floats, z: Floats, r: float) -> Floats:
    """r²/6 + [2r·(cc′ + 1) − Δ + Δ³/6]/(4r) at the clipped values c and c′.

    Where x lies e beyond the end s·r, add e·(s·c′ + r)²/(8r); the same for z; and e·e′/2 where
    both lie beyond the same end.
    """
    c, c_z = np.clip(x, -r, r), np.clip(z, -r, r)
    distance = np.abs(c[:, None] - c_z)
    matrix = distance * (distance * distance / 6 - 1) / (4 * r)
    matrix += r**2 / 6 + (np.outer(c, c_z) + 1) / 2
    for side in (-1, 1):
        beyond, beyond_z = np.maximum(side * x - r, 0), np.maximum(side * z - r, 0)
        if beyond.any() or beyond_z.any():
            matrix += np.outer(beyond, (side * c_z + r) ** 2 / (8 * r) + beyond_z / 2)
            matrix += np.outer((side * c + r) ** 2 / (8 * r), beyond_z)
    return matrix


class _ExpectedColumn:
    """Between neighbouring training values, Σᵢ aᵢ·k(x, xᵢ) is one cubic in x."""

    def __init__(self, x: Floats, scale: Scale, share: float) -> None:
        self._scale, self._share = scale, share
        clipped = np.r_[scale.low, scale.high, np.clip(x, scale.low, scale.high)]
        self._knots, self._knot_of_row = distinct_values(clipped)
        self._knot_of_row = self._knot_of_row[2:]
        self._outside = np.flatnonzero(clipped[2:] != x)
        # How far each of those rows lies below −r, and above r.
        self._beyond = np.maximum(np.outer((-1, 1), scale(x[self._outside])) - scale.radius, 0)

    def matrix(self, x: Floats, z: Floats) -> Floats:
        return self._share * _column_matrix(self._scale(x), self._scale(z), self._scale.radius)

    def multiply(self, a: Floats) -> Floats:
        values = np.empty((len(self._knots), 1))
        slopes = self._sweep(a, values)
        product = values.ravel().take(self._knot_of_row)
        product[self._outside] += slopes @ self._beyond
        return product

    def curve(self, a: Floats) -> Curve:
        pieces = np.zeros((len(self._knots) + 1, 4))
        below, above = self._sweep(a, pieces[1:])
        pieces[0, :2] = pieces[1, 0], -below
        pieces[-1, 1:] = above, 0, 0
        return self._scale.curve(self._knots, pieces)

    def _sweep(self, a: Floats, out: Floats) -> Floats:
        """Fill in the cubic after each knot; return the outward slopes beyond the two ends."""
        r, knots = self._scale.radius, self._scale(self._knots)
        mass, (m0, m1, m2, m3) = _masses(self._knot_of_row, a, self._share, knots)
        below, above = self._share * self._beyond @ a[self._outside]
        # The powers of x left of every knot, where Δ = xᵢ − x.
        cubic = np.array([m3 / 6 - m1, m0 - m2 / 2, m1 / 2, -m0 / 6]) / (4 * r)
        cubic[:2] += m0 * (r**2 / 6 + 0.5), m1 / 2
        cubic[:3] += (below * np.array([r**2, -2 * r, 1]) + above * np.array([r**2, 2 * r, 1])) / (
            8 * r
        )
        _pass_knots(knots, mass, 1 / (4 * r), cubic, out)
        return (m2 + np.array([-2, 2]) * r * m1 + r**2 * m0) / (8 * r) + np.array(
            [below, above]
        ) / 2


@compiled
def _masses(
    knot_of_row: Ints, a: Floats, share: float, knots: Floats
) -> tuple[Floats, tuple[float, float, float, float]]:
    """The sum of share·a at each knot, and its first four moments."""
    mass = np.zeros(len(knots))
    for i in range(len(a)):
        mass[knot_of_row[i]] += share * a[i]
    m0 = m1 = m2 = m3 = 0.0
    for k in range(len(knots)):
        z = knots[k]
        m0, m1 = m0 + mass[k], m1 + mass[k] * z
        m2, m3 = m2 + mass[k] * z * z, m3 + mass[k] * z * z * z
    return mass, (m0, m1, m2, m3)


@compiled
def _pass_knots(knots: Floats, mass: Floats, factor: float, cubic: Floats, out: Floats) -> None:
    """Passing a knot z turns the sign of its Δ, which adds 2·mass·[(x − z)³/6 − (x − z)].

    Writes the value at each knot and, if `out` has room, the other Taylor coefficients there.
    """
    q0, q1, q2, q3 = cubic[0], cubic[1], cubic[2], cubic[3]
    for k in range(len(knots)):
        z, jump = knots[k], 2 * factor * mass[k]
        q0 += jump * z * (1 - z * z * (1 / 6))
        q1 += jump * (z * z * 0.5 - 1)
        q2 -= jump * z * 0.5
        q3 += jump * (1 / 6)
        out[k, 0] = q0 + z * (q1 + z * (q2 + z * q3))
        if out.shape[1] == 4:
            out[k, 1], out[k, 2], out[k, 3] = q1 + z * (2 * q2 + 3 * z * q3), q2 + 3 * z * q3, q3
