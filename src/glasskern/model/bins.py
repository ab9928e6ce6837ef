"""The bins in which new rows are compared with those of training."""

import numpy as np

from glasskern.runtime.values import Floats, Ints, Value, is_increasing, replace

# Chance alone adds about 0.002 a bin to the PSI of 1,000 rows a side, which must stay under 0.1.
MOST_BINS = 20
MOST_STRETCHES = 10
MOST_LEVELS = MOST_BINS - 3
"""So many levels can have bins of their own, beside rare levels, unseen labels and gaps."""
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


class Bins(Value, frozen=True):
    """Stretches that end at `edges`, and one past them; then each of `values`; then the gap.

    `shares` is the training weight in each. `span` is the least and the largest ordinary number.
    """

    edges: Floats
    values: Floats
    shares: Floats
    span: tuple[float, float] | None = None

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
            return cls._empty(np.empty(0), np.array(codes, float))
        shares, room = weights / weights.sum(), MOST_BINS - 1 - len(codes)
        # Rounding must not decide a tie, or Dask would choose other bins.
        own = _largest(shares.round(12), _MUCH, room // 2)
        others, sizes = np.delete(values, own), np.delete(shares, own)
        count = min(round(sizes.sum() * MOST_BINS), MOST_STRETCHES, room - len(own))
        edges = others[stretch_starts(sizes, count)[1:] - 1] if count > 1 else np.empty(0)
        bins = cls._empty(edges, np.r_[values[own], codes])
        return replace(bins, span=(float(values[0]), float(values[-1])))

    @classmethod
    def for_levels(cls, shares: Floats, n_rows: int, usual_unseen: float) -> "Bins":
        """Empty ones. Rare levels share a bin, which takes new labels too if those are usual."""
        least = np.clip(_LEAST_LEVEL_ROWS / n_rows, _LEAST_LEVEL_SHARE, _MUCH)
        edges = [len(shares) - 0.5] if usual_unseen < _FEW_UNSEEN else []
        own = _largest(shares, float(least), MOST_LEVELS)
        return cls._empty(np.array(edges, float), own.astype(float))

    @classmethod
    def _empty(cls, edges: Floats, values: Floats) -> "Bins":
        return cls(edges, values, np.zeros(len(edges) + len(values) + 2))

    def meant(self, x: Floats) -> Floats:
        """A value all but on an edge, value or end is read as that one. A float32 may lie so."""
        marks = np.unique([*self.edges, *self.values, *(self.span or ())])
        if len(marks) < 2:
            return x
        nearest = marks[np.searchsorted(marks[:-1] / 2 + marks[1:] / 2, x)]
        return np.where(np.abs(x - nearest) < _ALL_BUT_ON * np.diff(marks).min(), nearest, x)

    def weights_of(self, x: Floats, weights: Floats) -> Floats:
        """The weight of these encoded values in each bin."""
        x, places = np.ascontiguousarray(x), np.zeros(len(x), np.uint8)
        for edge in self.edges:  # For so few edges, this is several times faster than a search.
            places += x > edge
        for place, value in enumerate(self.values, len(self.edges) + 1):
            np.putmask(places, x == value, place)
        places[np.isnan(x)] = len(self.shares) - 1
        return np.bincount(places, weights, len(self.shares)).astype(float)

    def filled(self, weights: Floats) -> "Bins":
        return replace(self, shares=weights / weights.sum())


class TrainingPredictions(Value, frozen=True):
    """What drift needs that depends on the terms. A change of those makes it void.

    There are `bins` for each explained predictor, or else for the prediction. `means` has a row
    for each of those, with the mean of each part that `evaluation.reference.parts` gives. It is
    None if only a sample of the rows was at hand.
    """

    bins: tuple[Bins, ...]
    means: Floats | None = None


def stretch_starts(sizes: Floats, most: int) -> Ints:
    """Where each run of about equal weight starts, among sorted values of these weights."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    runs = np.minimum(np.floor((middles * most).round(9)), most - 1)
    return np.unique(runs, return_index=True)[1]


def without_last_bits(x: Floats) -> Floats:
    """Equal predictions must share a bin, though rounding may have set them a little apart."""
    fractions, exponents = np.frexp(x)
    rounded: Floats = np.ldexp(np.round(fractions * 2.0**_KEPT_BITS), exponents - _KEPT_BITS)
    return rounded


def _largest(shares: Floats, least: float, most: int) -> Ints:
    """The places, in order, of at most so many shares that reach `least`."""
    first = np.argsort(-shares, kind="stable")[:most]
    return np.sort(first[shares[first] >= least])
