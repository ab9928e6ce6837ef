"""A rising, piecewise linear change of a column's scale.

It draws far values in, or lets a clock run only in opening hours. A model is fitted to the images.
"""

from math import comb

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats, Value, is_increasing, replace


class Warp(Value, frozen=True):
    """Straight lines through (`knots`, `images`). The first and the last go on without end."""

    knots: Floats
    images: Floats

    def _check(self) -> None:
        self._require(len(self.knots) == len(self.images) > 1, "each knot needs an image")
        self._require(is_increasing(self.knots) and is_increasing(self.images), "it must rise")

    def __call__(self, x: Floats) -> Floats:
        return _through(x, self.knots, self.images)

    def inverse(self, u: Floats) -> Floats:
        return _through(u, self.images, self.knots)

    def slopes(self, x: Floats) -> Floats:
        """At a knot, that on its right."""
        k = np.searchsorted(self.knots[1:-1], x, "right")
        return (self.images[k + 1] - self.images[k]) / (self.knots[k + 1] - self.knots[k])

    def then(self, other: "Warp") -> "Warp":
        """x ↦ other(self(x))"""
        knots = np.union1d(self.knots, self.inverse(other.knots))
        images, first = np.unique(other(self(knots)), return_index=True)  # Rounding may join two.
        return Warp(knots[first], images)

    def before(self, curve: Curve) -> Curve:
        """x ↦ curve(warp(x)), by expanding each of the curve's pieces about every knot in it."""
        images = np.union1d(curve.knots, self.images)
        knots = self.inverse(images)
        is_last = np.r_[knots[1:] > knots[:-1], True]  # Rounding may join two.
        knots, images = knots[is_last], images[is_last]
        places = np.r_[0, np.searchsorted(curve.knots, images, "right")]
        shifts = np.r_[images[0], images] - curve.knots[np.maximum(places - 1, 0)]
        shifts /= curve.unit or 1.0
        old, pieces = curve.pieces[places], np.zeros((len(places), curve.pieces.shape[1]))
        for power in range(pieces.shape[1]):
            for k in range(power + 1):
                pieces[:, k] += comb(power, k) * old[:, power] * shifts ** (power - k)
        pieces *= self.slopes(np.r_[knots[0], knots])[:, None] ** np.arange(pieces.shape[1])
        return replace(curve, knots=knots, pieces=pieces)


Warps = tuple[Warp | None, ...]
"""One for each column, with None where it stays as it is; or empty if all do."""


def warped(X: Floats, warps: Warps, *, back: bool = False) -> Floats:
    """Rows, or one row, with each column through its warp or, if `back`, through its inverse."""
    if not any(warps):
        return X
    result = np.array(X, float)
    for j, warp in enumerate(warps):
        if warp:
            result[..., j] = warp.inverse(X[..., j]) if back else warp(X[..., j])
    return result


def _through(x: Floats, xs: Floats, ys: Floats) -> Floats:
    first, last = (ys[1] - ys[0]) / (xs[1] - xs[0]), (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
    with np.errstate(over="ignore"):  # Infinity is then as good an image as any.
        beyond = first * np.minimum(x - xs[0], 0) + last * np.maximum(x - xs[-1], 0)
    found: Floats = np.interp(x, xs, ys) + beyond
    return found
