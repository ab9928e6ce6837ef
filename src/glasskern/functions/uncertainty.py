"""The posterior variance of a sum of terms, in a form small enough to save."""

from collections.abc import Sequence

import numpy as np

from glasskern.functions.axes import Axis
from glasskern.functions.grids import function_on
from glasskern.runtime.values import Floats, Value


class TermNoise(Value, frozen=True):
    """One term's share, as effects at its slots.

    Each of `shared` is a function whose coefficient is tied to those of other terms. `alone` is
    the standard deviation of the rest.
    """

    shared: tuple[Floats, ...]
    alone: Floats

    def _check(self) -> None:
        self._require(
            all(each.shape == self.alone.shape for each in self.shared), "sizes must agree"
        )


class Uncertainty(Value, frozen=True):
    """With v the shared functions at a row, the intercept's 1 first: ‖rootᵀv‖² + Σ alone².

    `root` is upper triangular, and is stored row by row without its zeros.
    """

    terms: tuple[TermNoise, ...]
    root: Floats

    def _check(self) -> None:
        size = self._size
        self._require(self.root.shape == (size * (size + 1) // 2,), "the root must suit the terms")

    @property
    def _size(self) -> int:
        return 1 + sum(len(term.shared) for term in self.terms)

    def variance(
        self, axes: Sequence[Sequence[Axis]], values: Sequence[Sequence[Floats]]
    ) -> Floats:
        """At some rows, given each term's axes and the rows' values in its columns."""
        n_rows = len(values[0][0])
        shared, variance = [np.ones(n_rows)], np.zeros(n_rows)
        for term, on, at in zip(self.terms, axes, values, strict=True):
            shared += [function_on(on, effects)(*at) for effects in term.shared]
            variance += function_on(on, term.alone)(*at) ** 2
        root = np.zeros((self._size, self._size))
        root[np.triu_indices(self._size)] = self.root
        return variance + np.sum((root.T @ np.array(shared)) ** 2, axis=0)
