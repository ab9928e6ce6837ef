"""The tangent kernel κ₀: the product of SATURNN's gradients at its random start."""

from typing import Any

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.runtime.arguments import check_count, check_positive, check_seed
from glasskern.runtime.values import Floats
from glasskern.saturnn.kernels import Kernel, kernel_inputs
from glasskern.saturnn.neurons import Neurons, SortedColumn, Start
from glasskern.saturnn.scaling import ScaledTable


def tangent_kernel(
    X: Any, Y: Any, *, width: int = 10_000, radius: float = 1.0, random_state: Any = 0
) -> Floats:
    """The tangent kernel of a SATURNN between the rows of X and of Y, exact at any input.

    With p = width and the neurons aₖ(x) = sₖ·x[vₖ] + bₖ that `random_state` draws, it is

        κ₀(x, z) = [1 + Σₖ relu(aₖ(x))·relu(aₖ(z)) + βₖ²·1{aₖ(x) > 0}·1{aₖ(z) > 0}] / p

    The numbers are taken as given.
    """
    check_count("width", width)
    check_positive("radius", radius)
    check_seed(random_state)
    left, right = kernel_inputs(X, Y, "tangent_kernel")
    start = Start.draw(width, left.shape[1], radius, random_state)
    matrix = np.ones((len(left), len(right)))
    for x, z, span in zip(left.T, right.T, start.spans, strict=True):
        matrix += _column_matrix(x, z, start, span)
    return matrix / width


def bind_tangent(table: ScaledTable, start: Start) -> Kernel:
    """The tangent kernel of this start, bound to the training rows."""
    columns = [
        _TangentColumn(SortedColumn(x, scale), start, span)
        for x, scale, span in zip(table.rows.X.T, table.scales, start.spans, strict=True)
    ]
    return Kernel(1 / len(start.signs), columns)


def _column_matrix(x: Floats, z: Floats, start: Start, span: slice) -> Floats:
    """Of the neurons of one sign, those active at both x and z are those active at the lesser."""
    matrix = np.zeros((len(x), len(z)))
    for sign in (-1, 1):
        chosen = start.signs[span] == sign
        order = np.argsort(-start.biases[span][chosen])
        b, beta = start.biases[span][chosen][order], start.beta[span][chosen][order]
        u, v = sign * x[:, None], sign * z
        active = np.minimum(np.searchsorted(-b, u), np.searchsorted(-b, v))
        linear, square = np.cumsum(np.r_[0, b]), np.cumsum(np.r_[0, b**2 + beta**2])
        matrix += u * v * active + (u + v) * linear[active] + square[active]
    return matrix


class _TangentColumn:
    def __init__(self, column: SortedColumn, start: Start, span: slice) -> None:
        self._scale, self._start, self._span = column.scale, start, span
        self._neurons = Neurons(column, start.signs[span], start.biases[span])

    def matrix(self, x: Floats, z: Floats) -> Floats:
        matrix = _column_matrix(self._scale(x), self._scale(z), self._start, self._span)
        return matrix / len(self._start.signs)

    def add_product(self, a: Floats, product: Floats) -> None:
        product += self._neurons.at_rows(*self._coefficients(a))

    def curve(self, a: Floats) -> Curve:
        return self._neurons.curve(*self._coefficients(a))

    def _coefficients(self, a: Floats) -> tuple[Floats, Floats]:
        ramps, steps = self._neurons.over_rows(a / len(self._start.signs))
        return ramps, steps * self._start.beta[self._span] ** 2
