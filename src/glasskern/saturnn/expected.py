"""The expected kernel κ = E[κ₀]: the mean of SATURNN's tangent kernel over its random start."""

from typing import Any

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.runtime.arguments import check_count, check_positive
from glasskern.runtime.jit import compiled
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, Ints
from glasskern.saturnn.kernels import Kernel, kernel_inputs, threads_for
from glasskern.saturnn.scaling import Scale, ScaledTable

Cubic = tuple[float, float, float, float]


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


def bind_expected(table: ScaledTable, width: int) -> Kernel:
    """The expected kernel, bound to the training rows."""
    X, scales = table.rows.X, table.scales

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
    for sign in (-1, 1):
        beyond, beyond_z = np.maximum(sign * x - r, 0), np.maximum(sign * z - r, 0)
        if beyond.any() or beyond_z.any():
            matrix += np.outer(beyond, (sign * c_z + r) ** 2 / (8 * r) + beyond_z / 2)
            matrix += np.outer((sign * c + r) ** 2 / (8 * r), beyond_z)
    return matrix


class _ExpectedColumn:
    """Between neighbouring training values, Σᵢ aᵢ·k(x, xᵢ) is one cubic in x."""

    def __init__(self, x: Floats, scale: Scale, share: float) -> None:
        self._x, self._scale, self._share = x, scale, share
        clipped = np.clip(x, scale.low, scale.high)
        self._order = np.argsort(clipped).astype(np.uint32)
        self._sorted = scale(clipped.take(self._order))
        self._outside = np.flatnonzero(clipped != x)
        # How far each of those rows lies below −r, and above r.
        self._beyond = np.maximum(np.outer((-1, 1), scale(x[self._outside])) - scale.radius, 0)

    def matrix(self, x: Floats, z: Floats) -> Floats:
        return self._share * _column_matrix(self._scale(x), self._scale(z), self._scale.radius)

    def add_product(self, a: Floats, product: Floats) -> None:
        jumps, cubic, slopes = self._start(a)
        _add_values(self._sorted, jumps, cubic, self._order, product)
        product[self._outside] += slopes @ self._beyond

    def curve(self, a: Floats) -> Curve:
        scale, (jumps, cubic, (below, above)) = self._scale, self._start(a)
        x = np.r_[scale.low, np.sort(self._x).clip(scale.low, scale.high), scale.high]
        knots, pieces = _pieces(x, scale(x), np.pad(jumps, 1), cubic)
        pieces[0] = pieces[1, 0], -below, 0, 0
        pieces[-1, 1:] = above, 0, 0
        return scale.curve(knots, pieces)

    def _start(self, a: Floats) -> tuple[Floats, Floats, Floats]:
        """Each sorted row's jump, the cubic left of all rows, and the slopes beyond the ends."""
        r = self._scale.radius
        jumps, moments = _jumps(self._sorted, a, self._order, self._share / (2 * r))
        m0, m1, m2, m3 = 2 * r * np.array(moments)
        below, above = self._share * self._beyond @ a[self._outside]
        # Left of every row, Δ = xᵢ − x.
        cubic = np.array([m3 / 6 - m1, m0 - m2 / 2, m1 / 2, -m0 / 6]) / (4 * r)
        cubic[:2] += m0 * (r**2 / 6 + 0.5), m1 / 2
        # The rows beyond the ends add below·(x − r)²/8r and above·(x + r)²/8r.
        squares = below * np.array([r**2, -2 * r, 1]) + above * np.array([r**2, 2 * r, 1])
        cubic[:3] += squares / (8 * r)
        slopes = (m2 + np.array([-2, 2]) * r * m1 + r**2 * m0) / (8 * r)
        slopes += np.array([below, above]) / 2
        return jumps, cubic, slopes


@compiled
def _jumps(x: Floats, a: Floats, order: Ints, factor: float) -> tuple[Floats, Cubic]:
    """factor·a in sorted order, and its first four moments."""
    jumps = np.empty(len(x))
    for k in range(len(x)):
        jumps[k] = factor * a[order[k]]
    m0 = m1 = m2 = m3 = 0.0
    for k in range(len(x)):
        z, jump = x[k], jumps[k]
        m0, m1, m2, m3 = m0 + jump, m1 + jump * z, m2 + jump * z * z, m3 + jump * z * z * z
    return jumps, (m0, m1, m2, m3)


@compiled
def _passed(q: Cubic, z: float, jump: float) -> Cubic:
    """Passing a row at z turns the sign of its Δ, which adds jump·[(x − z)³/6 − (x − z)]."""
    return (
        q[0] + jump * z * (1 - z * z * (1 / 6)),
        q[1] + jump * (z * z * 0.5 - 1),
        q[2] - jump * z * 0.5,
        q[3] + jump * (1 / 6),
    )


@compiled
def _add_values(x: Floats, jumps: Floats, cubic: Floats, order: Ints, product: Floats) -> None:
    """Add the value at each row. Overwrites `jumps`."""
    q = cubic[0], cubic[1], cubic[2], cubic[3]
    for k, z in enumerate(x):
        q = _passed(q, z, jumps[k])
        jumps[k] = q[0] + z * (q[1] + z * (q[2] + z * q[3]))
    for k in range(len(x)):  # A loop of its own lets many of these cache misses overlap.
        product[order[k]] += jumps[k]


@compiled
def _pieces(x: Floats, scaled: Floats, jumps: Floats, cubic: Floats) -> tuple[Floats, Floats]:
    """The distinct x and, from the second piece on, the Taylor coefficients after each."""
    count = 1 + np.count_nonzero(x[1:] != x[:-1])
    knots, pieces, place = np.empty(count), np.empty((count + 1, 4)), 0
    q = cubic[0], cubic[1], cubic[2], cubic[3]
    for k, z in enumerate(scaled):
        q = _passed(q, z, jumps[k])
        place += k == 0 or x[k] != x[k - 1]
        knots[place - 1] = x[k]
        pieces[place, 0] = q[0] + z * (q[1] + z * (q[2] + z * q[3]))
        pieces[place, 1] = q[1] + z * (2 * q[2] + 3 * z * q[3])
        pieces[place, 2], pieces[place, 3] = q[2] + 3 * z * q[3], q[3]
    return knots, pieces
