"""A mixture in each row: a few laws of one kind, and a chance that the outcome is simply 0."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize.elementwise import find_root

from glasskern.functions.laws.base import Law
from glasskern.runtime.values import Floats, Ints

# Quantiles are sought down to e to this power of their upper bound. A lesser one is as good as 0.
_LOG_RANGE = 200.0
# The search ends at this power, just under any point mass at the upper bound.
_JUST_UNDER = -1e-15


@dataclass(frozen=True)
class Mixture:
    """Row i has `counts[i]` of the `laws`, whose `weights` add up to 1.

    Those have `means` and `deviations`. No outcome of a row is above its `most`.
    """

    laws: Law
    means: Floats
    deviations: Floats
    weights: Floats
    counts: Ints
    zero_chances: Floats
    most: Floats

    def cdf(self, y: Floats) -> Floats:
        """P(Y ≤ y)"""
        chances = self.laws.cdf(y[self._owners])
        # Over the sum of the weights as it is rounded, so that certainty is exactly 1.
        sums = np.add.reduceat(np.array([self.weights * chances, self.weights]), self._starts, 1)
        chances = sums[0] / sums[1]
        return np.asarray(chances + self.zero_chances * ((y >= 0) - chances))

    def log_density(self, y: Floats) -> Floats:
        """At a point mass, the log of its probability."""
        logs = self.laws.log_density(y[self._owners]) + np.log(self.weights)
        with np.errstate(divide="ignore"):
            of_laws = np.logaddexp.reduceat(logs, self._starts) + np.log1p(-self.zero_chances)
            return np.asarray(np.logaddexp(of_laws, np.log(self.zero_chances * (y == 0))))

    def quantile(self, level: float) -> Floats:
        """The least y whose `cdf` reaches the level."""
        found, rows = np.zeros(len(self.counts)), np.flatnonzero(self.zero_chances < level)
        levels = (level - self.zero_chances[rows]) / (1 - self.zero_chances[rows])
        is_direct = (self.counts[rows] == 1) & self.laws.has_quantiles
        if is_direct.any():
            direct = rows[is_direct]
            found[direct] = self.laws.rows(self._starts[direct]).quantile(levels[is_direct])
        if not is_direct.all():
            found[rows[~is_direct]] = self._sought(rows[~is_direct], levels[~is_direct])
        return found

    def _sought(self, rows: Ints, levels: Floats) -> Floats:
        """Of the laws alone, below the bound of Cantelli's inequality."""
        reach = np.zeros(len(self.counts))
        reach[rows] = np.sqrt(levels / (1 - levels))
        bounds = self.means + reach[self._owners] * self.deviations
        # Twice that, since a law may have been given a little more variance than was asked for.
        high = np.minimum(2 * np.maximum.reduceat(bounds, self._starts), self.most)[rows]

        def surplus(y: Floats, places: Ints) -> Floats:
            return self._cdf_of_laws(rows[places], y) - levels[places]

        if self.laws.is_whole:
            return _least_whole(surplus, np.ceil(high))
        return _least_amount(surplus, high)

    def _cdf_of_laws(self, rows: Ints, y: Floats) -> Floats:
        counts = self.counts[rows]
        owners = np.repeat(np.arange(len(rows)), counts)
        own = np.arange(len(owners)) + (self._starts[rows] - np.cumsum(counts) + counts)[owners]
        chances = self.laws.rows(own).cdf(y[owners])
        return np.bincount(owners, self.weights[own] * chances, len(rows)).astype(float)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def _owners(self) -> Ints:
        return np.repeat(np.arange(len(self.counts)), self.counts)


def _least_amount(surplus: Callable[[Floats, Ints], Floats], high: Floats) -> Floats:
    """The least y from 0 to `high` at which the surplus is not negative, sought as log(y/high)."""
    found, places = np.zeros(len(high)), np.arange(len(high))
    places = places[surplus(found, places) < 0]
    root = find_root(
        lambda log, at: surplus(high[at] * np.exp(log), at),
        (np.full(len(places), -_LOG_RANGE), np.full(len(places), _JUST_UNDER)),
        args=(places,),
        tolerances={"xatol": 1e-12, "xrtol": 1e-12},
    )
    nearer_end = np.where(root.f_bracket[0] > 0, -_LOG_RANGE, 0)
    logs = np.where(root.success, root.x, nearer_end)
    found[places] = high[places] * np.exp(np.where(logs < _JUST_UNDER, logs, 0))
    return found


def _least_whole(surplus: Callable[[Floats, Ints], Floats], high: Floats) -> Floats:
    """The least whole number from 0 to `high` at which the surplus is not negative, by halving."""
    low, places = np.full(len(high), -1.0), np.arange(len(high))
    while len(places):
        middle = np.floor(low[places] / 2 + high[places] / 2)
        is_open = (low[places] < middle) & (middle < high[places])
        places, middle = places[is_open], middle[is_open]
        is_reached = surplus(middle, places) >= 0
        high[places[is_reached]], low[places[~is_reached]] = middle[is_reached], middle[~is_reached]
    return high
