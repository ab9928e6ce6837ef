"""What a record keeps of its training rows, for plots, warnings about new rows and drift."""

import numpy as np
from msgspec import field

from glasskern.runtime.values import Floats, Ints, Value, is_increasing, replace
from glasskern.tables.schema import Column
from glasskern.tables.surprises import UsualShares

# Chance alone adds about 0.002 a bin to the PSI of 1,000 rows each, which must stay under 0.1.
MOST_BINS = 20
MOST_INTERVALS = 10
MOST_LEVELS = MOST_BINS - 3
"""So many levels can have bins of their own, beside rare, unseen and missing ones."""
# A value with this share of the rows is a bin of its own.
_MUCH = 1 / MOST_BINS
# So is a smaller level, if it has so many rows that it did not come out on top by luck.
_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 30, 0.005
# Where chance brings fewer new labels than this, any that come are a sign of change.
_FEW_UNSEEN = 0.002
# About ten digits, which leaves rounding five to spoil.
_KEPT_BITS = 34
# Of the narrowest bin.
_ALL_BUT_ON = 1e-4


class Histogram(Value, frozen=True):
    """The share of a column's ordinary values that lies in each bin, by weight."""

    edges: Floats
    shares: Floats

    def _check(self) -> None:
        self._require(self.edges.ndim == 1 and len(self.edges) > 1, "a bin needs two edges")
        self._require(self.shares.shape == (len(self.edges) - 1,), "each bin needs a share")

    def rebinned(self, edges: Floats) -> Floats:
        """The shares of other bins, with the values taken as even within each of these."""
        return np.diff(np.interp(edges, self.edges, np.cumsum(np.r_[0, self.shares])))


class LevelWeights(Value, frozen=True):
    """Σ w and Σ w² over the rows of each level, in any unit. The second says how noisy a sum is."""

    sums: Floats
    squares: Floats

    def _check(self) -> None:
        self._require(self.sums.shape == self.squares.shape == (self.sums.size,), "bad sizes")


class Bins(Value, frozen=True):
    """The bins in which new rows are compared with those of training.

    They are the intervals up to each of `edges` and past them, each of `values`, the missing value.
    `shares` is the training weight in each, times the exposure if it is `by_exposure`. `span` is
    the least and the largest ordinary number, if there were any and they are known.
    """

    edges: Floats
    values: Floats
    shares: Floats
    span: tuple[float, float] | None = None
    by_exposure: bool = False

    def _check(self) -> None:
        self._require(is_increasing(self.edges) and self.values.ndim == 1, "edges must increase")
        size = len(self.edges) + len(self.values) + 2
        self._require(self.shares.shape == (size,), "each bin needs a share")
        self._require(size <= np.iinfo(np.uint8).max, "there are too many bins")

    @classmethod
    def for_numbers(cls, values: Floats, weights: Floats, special: tuple[float, ...]) -> "Bins":
        """Empty ones, from the increasing ordinary values and the weight at each."""
        codes = special[: MOST_BINS - 2]
        if not len(values):
            return cls.empty(np.empty(0), np.array(codes, float))
        shares, room = weights / weights.sum(), MOST_BINS - 1 - len(codes)
        # Rounding must not decide a tie, or Dask would choose other bins.
        own = _largest(shares.round(12), _MUCH, room // 2)
        others, sizes = np.delete(values, own), np.delete(shares, own)
        count = min(round(sizes.sum() * MOST_BINS), MOST_INTERVALS, room - len(own))
        edges = others[interval_starts(sizes, count)[1:] - 1] if count > 1 else np.empty(0)
        bins = cls.empty(edges, np.r_[values[own], codes])
        return replace(bins, span=(float(values[0]), float(values[-1])))

    @classmethod
    def for_levels(cls, shares: Floats, n_rows: int, usual_unseen: float) -> "Bins":
        """Empty ones. Rare levels share a bin, which takes new labels too if those are usual."""
        least = np.clip(_LEAST_LEVEL_ROWS / n_rows, _LEAST_LEVEL_SHARE, _MUCH)
        edges = [len(shares) - 0.5] if usual_unseen < _FEW_UNSEEN else []
        own = _largest(shares, float(least), MOST_LEVELS)
        return cls.empty(np.array(edges, float), own.astype(float))

    @classmethod
    def empty(cls, edges: Floats, values: Floats) -> "Bins":
        return cls(edges, values, np.zeros(len(edges) + len(values) + 2))

    def meant(self, x: Floats) -> Floats:
        """A value all but on an edge, value or end is read as that one. A float32 may lie so."""
        marks = np.unique([*self.edges, *self.values, *(self.span or ())])
        if len(marks) < 2:
            return x
        nearest = marks[np.searchsorted(marks[:-1] / 2 + marks[1:] / 2, x)]
        return np.where(np.abs(x - nearest) < _ALL_BUT_ON * np.diff(marks).min(), nearest, x)

    def places(self, x: Floats) -> Ints:
        """The bin of each encoded value."""
        x, places = np.ascontiguousarray(x), np.zeros(len(x), np.uint8)
        for edge in self.edges:  # For so few edges, this is several times faster than a search.
            places += x > edge
        for place, value in enumerate(self.values, len(self.edges) + 1):
            np.putmask(places, x == value, place)
        places[np.isnan(x)] = len(self.shares) - 1
        return places.astype(np.intp)

    def weights_of(self, x: Floats, weights: Floats) -> Floats:
        """The weight of these encoded values in each bin."""
        return np.bincount(self.places(x), weights, len(self.shares)).astype(float)

    def filled(self, weights: Floats) -> "Bins":
        return replace(self, shares=weights / weights.sum())


class ColumnSummary(Value, frozen=True):
    """`typical` is the median or the commonest level, encoded.

    `missing` and `shares` are shares of the training rows. The latter are those of a category's
    levels and then its pooled ones, or of a number's special codes. Only numbers have a histogram.
    For drift, where they are known: `bins` count the rows by their weights, and `level_weights`
    serve a category with too many levels for a bin each.
    """

    typical: float
    missing: float = field(name="gaps")
    shares: Floats
    histogram: Histogram | None = None
    bins: Bins | None = None
    level_weights: LevelWeights | None = None

    @classmethod
    def of_levels(cls, weights: Floats) -> "ColumnSummary":
        """From the weights of the levels, the pooled levels and the missing value."""
        shares = weights / weights.sum()
        return cls(float(shares[:-1].argmax()), float(shares[-1]), shares[:-1])

    @classmethod
    def of_numbers(
        cls, values: Floats, weights: Floats, apart: Floats, n_rows: float
    ) -> "ColumnSummary":
        """From increasing values with their rows, and those of special codes and missing values."""
        shares = apart / (weights.sum() + apart.sum())
        if not weights.any():
            return cls(0.0, float(shares[-1]), shares[:-1])
        low, median, high = np.quantile(
            values, (0.001, 0.5, 0.999), weights=weights, method="inverted_cdf"
        )
        histogram = _histogram(values, weights, low, high, n_rows)
        return cls(float(median), float(shares[-1]), shares[:-1], histogram)

    def suits(self, column: Column) -> bool:
        if column.has_levels:
            count = len(column.levels) + 1
            if self.level_weights and len(self.level_weights.sums) != len(column.levels):
                return False
            return self.shares.shape == (count,) and self.typical in range(count)
        return self.shares.shape == (len(column.special),)

    def level_bins(self, column: Column, n_rows: int) -> Bins:
        """A category's bins, still empty."""
        return Bins.for_levels(self.shares[:-1], n_rows, self.usual_shares(column, n_rows).unseen)

    def usual_shares(self, column: Column, n_rows: int) -> UsualShares:
        """The Good–Turing estimate (Good, 1953): new labels are as common as those seen once.

        Where such labels are pooled, they in turn are as common as those seen twice.
        """
        if not column.has_levels:
            return UsualShares(self.missing, 0.0)
        levels, most_rows = self.shares[:-1], 2 if column.pooled else 1
        rare = levels[levels * n_rows < most_rows + 0.5].sum()
        return UsualShares(self.missing, float(self.shares[-1] + rare))


class TrainingPredictions(Value, frozen=True):
    """What drift needs that depends on the terms. A change of those makes it void.

    There are `bins` for each explained predictor, or else for the prediction. `means` has a row
    for each of those, with the mean of each part that `metrics.reference.parts` gives. It is
    None if only a sample of the rows was at hand.
    """

    bins: tuple[Bins, ...]
    means: Floats | None = None


def interval_starts(sizes: Floats, most: int) -> Ints:
    """Where each run of about equal weight starts, among sorted values of these weights."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    runs = np.minimum(np.floor((middles * most).round(9)), most - 1)
    return np.unique(runs, return_index=True)[1]


def without_last_bits(x: Floats, kept: int = _KEPT_BITS) -> Floats:
    """Equal predictions must share a bin, though rounding may have set them a little apart."""
    fractions, exponents = np.frexp(x)
    rounded: Floats = np.ldexp(np.round(fractions * 2.0**kept), exponents - kept)
    return rounded


def _largest(shares: Floats, least: float, most: int) -> Ints:
    """The places, in order, of at most so many shares that reach `least`."""
    first = np.argsort(-shares, kind="stable")[:most]
    return np.sort(first[shares[first] >= least])


def _histogram(
    values: Floats, weights: Floats, low: float, high: float, n_rows: float
) -> Histogram | None:
    """Even bins from low to high, by Rice's rule. Each holds as many of any rounded values."""
    count = np.clip(2 * n_rows ** (1 / 3), 8, 60)
    with np.errstate(over="ignore", invalid="ignore"):
        step = np.median(np.diff(values)) if len(values) > 1 else abs(low) * 1e-6 or 1.0
        step = max(step, 1e-9 * (high - low))
        width = step * max(1, np.round((high - low) / count / step))
        if not np.isfinite([low - width, high + 2 * width]).all():
            return None
    edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    return Histogram(edges, np.histogram(values, edges, weights=weights)[0] / weights.sum())
