"""The range of a target, which no quantile leaves, and its point masses."""

import math

import numpy as np

from glasskern.model.operations import Operations, V
from glasskern.runtime.values import Floats, Value


class Bounds(Value, frozen=True):
    """None is an open end.

    Within an end's margin a quantile bends, and nears the end without reaching it. That is for an
    end on which no row lay: a weight is never 0. Without a margin, the quantile stops at the end.
    """

    low: float | None = None
    high: float | None = None
    low_margin: float = 0.0
    high_margin: float = 0.0

    def _check(self) -> None:
        self._require(self.ends[0] < self.ends[1], "the low end must lie below the high one")
        self._require(min(self.low_margin, self.high_margin) >= 0, "no margin is negative")

    @property
    def ends(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def held(self, ops: Operations[V], quantile: V) -> V:
        """It is monotone, even in floating point, so the levels' order and shapes stay."""
        if self.low is not None:
            quantile = _above(ops, quantile, self.low, self.low_margin)
        if self.high is not None:
            quantile = -_above(ops, -quantile, -self.high, self.high_margin)
            quantile = quantile + 0.0  # Or a quantile of 0 could be printed as −0.
        return quantile

    def unbent(self, y: Floats) -> Floats:
        """The inverse of `held`. No y may lie on an end that has a margin."""
        low, high = self.ends
        return -_unbent(-_unbent(y, low, self.low_margin), -high, self.high_margin)


class PointMass(Value, frozen=True):
    """A value that many rows share.

    `predictor` names the log odds of y ≤ value; at the high bound, those of y < value. `reach` is
    the mean distance of the other rows from it.
    """

    value: float
    predictor: str
    reach: float

    def _check(self) -> None:
        self._require(self.reach > 0, "the reach must be positive")


def _above(ops: Operations[V], q: V, end: float, margin: float) -> V:
    """max(q, end + m²/(m + d)), where d is how far q lies below end + m. It has no kink."""
    if not margin:
        return ops.maximum([q, ops.total(end, [])])
    depth = ops.maximum([-q + (end + margin), ops.total(0.0, [])])
    return ops.maximum([q, margin / (depth + margin) * margin + end])


def _unbent(y: Floats, end: float, margin: float) -> Floats:
    if not margin:
        return y
    return np.where(y < end + margin, end + 2 * margin - margin * (margin / (y - end)), y)
