"""The parts of a series' state, and the prior on their variances.

Time runs in steps of the dates' usual distance. Variances are in units of a series' mean squared
change from one date to the next, so that one prior serves series of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.fit import Settings
from glasskern.gam.series import kalman
from glasskern.runtime.values import Floats

# The medians of the variance components, for monthly dates or coarser ones. The noise, the level's
# shocks and each disturbance share the changes about evenly, and leave room for a season.
_NOISE = _LEVEL = _DISTURBANCE = 0.15
# A year's worth of steps has so much of a slope that lasts for ever, and of one that fades.
_DRIFT, _SLOPE = 0.1, 0.015
# A season's smooth waves, all its waves alike, and how both change over one cycle.
_SMOOTH, _ROUGH, _CHANGING = 0.3, 0.15, 0.008
# A smooth season's k-th harmonic has a variance in proportion to k to this power.
_SMOOTHNESS = -3
# Of each log variance: a factor of 50 either way is no surprise. The drift is one number, which
# could never outweigh as narrow a prior.
_DEVIATION, _OF_DRIFT = 2.0, 4.0
# A slope fades to 1/e in so many years, or in as many steps as those have months.
_SLOPE_YEARS = 3
# In steps, the same for the disturbances. But for the first, they must pass within a third of a
# year.
_LIFETIMES = (2.8, 17.0, 100.0, 600.0)
# Of a month. Dates that are closer than about an hour have the prior of those.
_LEAST_SHARE = 1e-3
# The drift's place among the components.
DRIFT = 1


class Season(NamedTuple):
    """The sines and cosines of one cycle's first harmonics, as functions of its `feature`.

    `waves` is the nodes of the `axis` × those. The cycle is so many `steps` long. If it `is_whole`,
    the dates could show no quicker wave. If it `came_once`, such a wave could as well be a break.
    """

    feature: int
    axis: NumberAxis
    waves: Floats
    harmonics: Floats
    steps: float
    is_whole: bool
    came_once: bool = False

    @classmethod
    def of(
        cls, feature: int, axis: NumberAxis, phases: Floats, steps: float, most: int
    ) -> "Season":
        """`phases` are those of the knots, from 0 to 1. Each wave has the mean square 1."""
        count = int(np.clip(round(steps) // 2, 1, most))
        harmonics = np.repeat(np.arange(1.0, count + 1), 2)
        angles = 2 * np.pi * np.outer(phases, harmonics) + np.pi / 2 * (np.arange(2 * count) % 2)
        waves = np.zeros((axis.size, 2 * count))
        waves[:-1] = np.sqrt(2) * np.cos(angles)
        return cls(feature, axis, waves, harmonics, steps, round(steps) // 2 <= most)

    def at(self, values: Floats) -> Floats:
        """Rows × waves."""
        nodes, shares = self.axis.locate(values)
        following = self.waves[np.minimum(nodes + 1, len(self.waves) - 1)]
        return self.waves[nodes] + shares[:, None] * (following - self.waves[nodes])


class Hyperprior(NamedTuple):
    """Each log variance is normal."""

    means: Floats
    deviations: Floats


class _Part(NamedTuple):
    """A slope or a disturbance: its rate of decay by the step, and the median of its variance."""

    rate: float
    median: float


class _Component(NamedTuple):
    """It gives `shares` of itself to the variances at `places`. A season's has a `feature`."""

    median: float
    places: slice | int
    shares: Floats | float = 1.0
    feature: int | None = None


@dataclass(frozen=True)
class Structure:
    """The state is the level, its slopes, the disturbances, and then each season's waves.

    A `year` has so many steps, and at least one.
    """

    seasons: Sequence[Season]
    year: float

    @cached_property
    def slopes(self) -> list[_Part]:
        """A drift, and a damped slope."""
        months, share = min(self.year, 12), self._month_share
        damped = _Part(1 / (_SLOPE_YEARS * months), _SLOPE / months * share)
        return [_Part(0.0, _DRIFT / months * share**2), damped]

    @cached_property
    def disturbances(self) -> list[_Part]:
        longest = max(self.year / 3, _LIFETIMES[0])
        return [_Part(1 / each, _DISTURBANCE) for each in _LIFETIMES if each <= longest]

    @property
    def _month_share(self) -> float:
        """That of a step. From hour to hour or day to day, most of what changes will pass."""
        return float(np.clip(12 / self.year, _LEAST_SHARE, 1))

    @property
    def shaken(self) -> int:
        """The disturbance that a shock moves: the second, if that fades within a week."""
        return self.passing.start + int(_LIFETIMES[1] < self.year / 52)

    @cached_property
    def rates(self) -> Floats:
        return np.array([each.rate for each in (*self.slopes, *self.disturbances)])

    def moves(self, elapsed: Floats) -> Floats:
        return kalman.moves_over(elapsed, self.rates, len(self.slopes))

    def one_step(self) -> tuple[Floats, Floats]:
        """For the state before its seasons: the transition, and each entry's unit shocks."""
        size, parts = self.passing.stop, np.arange(1, self.passing.stop)
        kept, carried, to_level, to_both, to_itself = self.moves(np.array([0.0, 1.0]))[1].T
        transition, shocks = np.diag(np.r_[1, kept]), np.zeros((size, size, size))
        transition[0, 1:], shocks[:, 0, 0] = carried, np.r_[1, to_level]
        shocks[parts, parts, parts] = to_itself
        shocks[parts, 0, parts] = shocks[parts, parts, 0] = to_both
        return transition, shocks

    @cached_property
    def passing(self) -> slice:
        """The disturbances' places in the state."""
        return slice(1 + len(self.slopes), 1 + len(self.rates))

    @cached_property
    def spans(self) -> list[slice]:
        """Those of the seasons."""
        ends = np.cumsum([self.passing.stop, *(len(each.harmonics) for each in self.seasons)])
        return [slice(*each) for each in pairwise(ends.tolist())]

    @cached_property
    def size(self) -> int:
        return self.passing.stop + sum(len(each.harmonics) for each in self.seasons)

    @property
    def reading(self) -> Floats:
        """How an observation reads the state before its seasons."""
        return np.repeat([1.0, 0.0, 1.0], [1, len(self.slopes), len(self.disturbances)])

    def rows(self, n_dates: int, phases: Sequence[Floats]) -> Floats:
        """Dates × the state: how an observation reads it, at the seasons' `phases`."""
        waves = (each.at(own) for each, own in zip(self.seasons, phases, strict=True))
        return np.hstack([np.tile(self.reading, (n_dates, 1)), *waves])

    @cached_property
    def loadings(self) -> Floats:
        """Components × the state's variances at first, those of its shocks, and the noise's."""
        loadings = np.zeros((len(self._components), 2 * self.size + 1))
        for row, each in zip(loadings, self._components, strict=True):
            row[each.places] = each.shares
        return loadings

    @cached_property
    def prior(self) -> Hyperprior:
        means = np.log([each.median for each in self._components])
        deviations = np.full(len(means), _DEVIATION)
        deviations[DRIFT] = _OF_DRIFT
        return Hyperprior(means, deviations)

    def smoothing(self, settings: Settings, time: int) -> Floats:
        """The factor that the user asks of each component. Noise and disturbances take none."""
        terms = [(time if each.feature is None else each.feature,) for each in self._components]
        factors = np.array(
            [settings.term_smoothing.get(k, settings.smoothing) for k in terms], float
        )
        factors[self.passing] = factors[-1] = 1
        return factors

    @cached_property
    def _components(self) -> list[_Component]:
        """Those of the state's first entries in their order, the seasons', and the noise's."""
        size, parts = self.size, enumerate((*self.slopes, *self.disturbances), 1)
        found = [_Component(_LEVEL * self._month_share, size)]
        found += [_Component(part.median, size + k) for k, part in parts]
        for season, span in zip(self.seasons, self.spans, strict=True):
            smooth = season.harmonics**_SMOOTHNESS / np.sum(season.harmonics**_SMOOTHNESS)
            rough, changes = 1 / len(smooth), slice(span.start + size, span.stop + size)
            found += [
                _Component(_SMOOTH, span, smooth, season.feature),
                _Component(_ROUGH, span, rough, season.feature),
                _Component(_CHANGING, changes, (smooth + rough) / season.steps, season.feature),
            ]
        return [*found, _Component(_NOISE, -1)]
