"""What knots are chosen from: a column's distinct values and their weights."""

from dataclasses import dataclass

import numpy as np

from glasskern.runtime.values import Floats, Ints

# Many times the knots of any curve, yet few enough that a summary is small.
MAX_VALUES = 2048
# Equal weights put the ECDF on simple fractions. An irrational offset keeps these off them, so
# that rounding cannot decide which value is a quantile.
_PROBABILITIES = (np.arange(MAX_VALUES - 2) + 0.5**0.5) / (MAX_VALUES - 2)


@dataclass(frozen=True)
class ValueWeights:
    """Increasing values and the weight at each. Those of a table's parts add up to the whole's."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, x: Floats, weights: Floats) -> "ValueWeights":
        """Summarise the cells of a column that are not missing."""
        if len(x) and weights.min() == weights.max():  # A plain sort is several times faster.
            x = np.sort(x)
        else:
            order = np.argsort(x)
            x, weights = x[order], weights[order]
        present = int(np.searchsorted(x, np.nan))
        x, weights = x[:present], weights[:present]
        is_new = np.r_[True, x[1:] != x[:-1]][:present]
        if is_new.all():
            return cls(x, weights)
        starts = np.flatnonzero(is_new)
        return cls(x[starts], np.add.reduceat(weights, starts))

    @classmethod
    def at_quantiles(cls, x: Floats, weights: Floats, codes: Floats) -> "ValueWeights":
        """`of(x, weights).without(codes).thinned()`, which equal weights make much quicker."""
        if weights.min() < weights.max():
            return cls.of(x, weights).without(codes).thinned()
        x = np.sort(x[~np.isin(x, codes)] if len(codes) else x)
        x = x[: np.searchsorted(x, np.nan)]
        is_last = np.append(x[1:] != x[:-1], True)[: len(x)]
        if np.count_nonzero(is_last) <= MAX_VALUES:
            values = x[is_last]
        else:  # A quantile is a place in the sorted column.
            values = np.unique(x[np.r_[0, (_PROBABILITIES * len(x)).astype(int), -1]])
        return cls(values, weights[0] * np.diff(np.searchsorted(x, values, "right"), prepend=0))

    def __add__(self, other: "ValueWeights") -> "ValueWeights":
        return self.of(np.r_[self.values, other.values], np.r_[self.weights, other.weights])

    def without(self, codes: Floats) -> "ValueWeights":
        if not len(codes):
            return self
        kept = ~np.isin(self.values, codes)
        return ValueWeights(self.values[kept], self.weights[kept])

    def thinned(self) -> "ValueWeights":
        """Keep both ends and exact quantiles; each takes the weight of those dropped below it."""
        if len(self.values) <= MAX_VALUES:
            return self
        kept = self.kept_places()
        return ValueWeights(self.values[kept], np.diff(np.cumsum(self.weights)[kept], prepend=0))

    def kept_places(self) -> Ints:
        """The places of the values that `thinned` keeps."""
        if len(self.values) <= MAX_VALUES:
            return np.arange(len(self.values))
        cumulative = np.cumsum(self.weights)
        quantiles = np.searchsorted(cumulative, _PROBABILITIES * cumulative[-1])
        return np.unique(np.r_[0, quantiles, len(cumulative) - 1])
