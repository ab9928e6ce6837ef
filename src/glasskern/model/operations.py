"""The few operations in which every prediction is written, and NumPy's version of them.

A value stands for one number per row. Values take +, −, × and ÷ with each other and with floats,
and all else goes through `Operations`. NumPy's values are arrays. Those of `glasskern.export` only
note what was done to them, and SQL, ONNX and JavaScript are written from that note.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from glasskern.functions.axes import Axis, Location
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.gaussian.gaussians import gaussian_kernel
from glasskern.functions.grids import Grid
from glasskern.runtime.values import Floats
from glasskern.tables.targets import Label

# e to this power is near the largest float; a straight curve far out of range can pass it.
LARGEST_LOG = 700


class Arithmetic(Protocol):
    def __add__(self, other: Any, /) -> Self: ...
    def __radd__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __truediv__(self, other: Any, /) -> Self: ...
    def __rtruediv__(self, other: Any, /) -> Self: ...
    def __neg__(self) -> Self: ...


V = TypeVar("V", bound=Arithmetic)


class Operations(Protocol[V]):
    def curve(self, function: Curve | LevelTable, x: V) -> V:
        """A function of one feature."""

    def locate(self, axis: Axis, x: V) -> Any:
        """Where x lies on the axis, in whatever form `grid` takes."""

    def grid(self, function: Grid, locations: Sequence[Any]) -> V:
        """A function of several features, each located on its axis."""

    def total(self, constant: float, values: Sequence[V]) -> V:
        """The constant plus all the values, of which there may be none."""

    def running_totals(self, values: Sequence[V]) -> list[V]:
        """Added strictly from the left, so that values ≥ 0 give totals that never fall."""

    def combine(self, values: Sequence[V], matrix: Floats) -> list[V]:
        """Σᵢ values[i]·matrix[i, k], for each k."""

    def kernel(
        self, values: Sequence[V], landmarks: Floats, widths: Floats, matrix: Floats
    ) -> list[V]:
        """`combine` of the Gaussian kernel between the values and each landmark."""

    def exp(self, x: V, largest: int = LARGEST_LOG) -> V:
        """e to the power of min(x, largest)."""

    def remainder(self, x: V, period: float) -> V:
        """x − period·⌊x/period⌋"""

    def log(self, x: V) -> V:
        """Of an x above 0."""

    def sqrt(self, x: V) -> V: ...

    def cos(self, x: V) -> V: ...

    def maximum(self, values: Sequence[V]) -> V: ...

    def sort(self, values: Sequence[V]) -> list[V]:
        """Within each row, from the least to the largest."""

    def label_of_largest(self, values: Sequence[V], labels: Sequence[Label]) -> V:
        """Of equal values the first counts. The result is an output, and takes no arithmetic."""


class ArrayOperations:
    """`Operations` on NumPy vectors of so many rows."""

    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows

    def curve(self, function: Curve | LevelTable, x: Floats) -> Floats:
        return function(x)

    def locate(self, axis: Axis, x: Floats) -> Location:
        return axis.locate(x)

    def grid(self, function: Grid, locations: Sequence[Location]) -> Floats:
        return function.at(locations)

    def total(self, constant: float, values: Sequence[Floats]) -> Floats:
        total = np.full(self._n_rows, float(constant))
        for each in values:
            total += each
        return total

    def running_totals(self, values: Sequence[Floats]) -> list[Floats]:
        return list(np.cumsum(values, axis=0))

    def combine(self, values: Sequence[Floats], matrix: Floats) -> list[Floats]:
        return list(matrix.T @ np.array(values))

    def kernel(
        self, values: Sequence[Floats], landmarks: Floats, widths: Floats, matrix: Floats
    ) -> list[Floats]:
        return list(matrix.T @ gaussian_kernel(np.column_stack(values), landmarks, widths).T)

    def exp(self, x: Floats, largest: int = LARGEST_LOG) -> Floats:
        return np.exp(np.minimum(x, largest))

    def remainder(self, x: Floats, period: float) -> Floats:
        return x % period

    def log(self, x: Floats) -> Floats:
        return np.log(x)

    def sqrt(self, x: Floats) -> Floats:
        return np.sqrt(x)

    def cos(self, x: Floats) -> Floats:
        return np.cos(x)

    def maximum(self, values: Sequence[Floats]) -> Floats:
        largest: Floats = reduce(np.maximum, values)
        return largest

    def sort(self, values: Sequence[Floats]) -> list[Floats]:
        return list(np.sort(values, axis=0))

    def label_of_largest(self, values: Sequence[Floats], labels: Sequence[Label]) -> Any:
        return label_array(labels)[np.argmax(values, axis=0)]


def label_array(labels: Sequence[Label]) -> Any:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)
