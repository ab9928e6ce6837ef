"""What a record keeps of a series' state: the events that it had, and how its future may run."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints, Value

# A path takes at most so many strides. To reach further, each stride covers several steps.
_MOST_STRIDES = 2048
# Series × draws that are simulated at a time, which bounds the memory.
_CELLS = 2**18

Kind = Literal["outlier", "break", "shock"]
KINDS: tuple[Kind, ...] = ("outlier", "break", "shock")


class Event(Value, frozen=True):
    """An outlier has its `effect` on one date, and a break from then on. A shock's fades.

    `series` is the code of the one that had it, or None if all had.
    """

    kind: Kind
    moment: float
    effect: float
    series: int | None = None


class Paths(Value, frozen=True):
    """The error of a trend is `reading`·x, where x becomes `transition`·x + a shock at each `step`.

    For each node of the series, or for the one: the moment at which it `ends`, the covariance of x
    then, and that of its `shocks`. The noise of each has so many `dispersions` of the model's.
    """

    step: float
    reading: Floats
    transition: Floats
    ends: Floats
    covariances: Floats
    shocks: Floats
    dispersions: Floats | None = None

    def _check(self) -> None:
        self._require(self.reading.ndim == self.ends.ndim == 1 <= self.reading.size, "bad shapes")
        self._require(self.step > 0, "the step must be positive")
        square = (len(self.reading),) * 2
        fits = self.covariances.shape == self.shocks.shape == (*self.ends.shape, *square)
        self._require(fits and self.transition.shape == square, "sizes must agree")
        if (ratios := self.dispersions) is not None:
            self._require(ratios.shape == self.ends.shape, "each series needs a dispersion")
            self._require((ratios >= 0).all(), "a dispersion cannot be negative")

    def suits(self, axes: Sequence[Axis]) -> bool:
        """Those of its term: the time, and any series."""
        time, *series = axes
        if not series:
            return isinstance(time, NumberAxis) and len(self.ends) == 1 and self.dispersions is None
        kinds = list(map(type, axes))
        return kinds == [NumberAxis, LevelAxis] and series[0].size == len(self.ends)

    def steps_after(self, moments: Floats, nodes: Ints) -> Floats:
        """A period of months ends at the start of its last one, which may be a tenth early."""
        return np.floor((moments - self.ends[nodes]) / self.step + 0.1)

    def draws(
        self,
        steps: Ints,
        nodes: Ints,
        owners: Ints,
        normals: Callable[[Ints, int, int], Floats],
        out: Floats,
    ) -> Floats:
        """Write rows × draws, for rows so many steps past their ends. Return their variances.

        Rows with the same number among `owners` share a path. `normals` gives some owners × draws,
        for one stride and one entry of x.
        """
        transition, shocks, stride = self.transition, self.shocks, 1
        while steps.max() > _MOST_STRIDES * stride:
            shocks = transition @ shocks @ transition.T + shocks
            transition, stride = transition @ transition, 2 * stride
        strides, variances, size = -(-steps // stride), np.empty(len(steps)), len(self.reading)
        distinct, firsts, places = np.unique(owners, return_index=True, return_inverse=True)
        order = np.argsort(strides, kind="stable")
        for some in row_blocks(len(distinct), max(_CELLS // out.shape[1], 1)):
            rows = order[(places[order] >= some.start) & (places[order] < some.stop)]
            ends = np.searchsorted(strides[rows], np.arange(strides[rows[-1]] + 2))
            covariance, added = (each[nodes[firsts[some]]] for each in (self.covariances, shocks))
            root, later = _root(covariance), _root(added)
            x = np.zeros((len(root), size, out.shape[1]))
            for k in range(len(ends) - 1):
                drawn = np.stack([normals(distinct[some], k, j) for j in range(size)], axis=1)
                x, root = transition @ x + root @ drawn, later
                now = rows[ends[k] : ends[k + 1]]
                paths = places[now] - some.start
                out[now] = self.reading @ x[paths]
                variances[now] = (covariance @ self.reading @ self.reading)[paths]
                covariance = transition @ covariance @ transition.T + added
        return variances


def _root(covariances: Floats) -> Floats:
    """Symmetric, so that rounding can't turn it."""
    values, vectors = np.linalg.eigh(covariances)
    root: Floats = vectors * np.sqrt(np.maximum(values, 0))[:, None] @ vectors.swapaxes(1, 2)
    return root
