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
from glasskern.runtime.values import Floats

C = dict(
    noise=0.15,
    ar=0.15,
    art=2.8,
    ar2=0,
    ar2t=20,
    level=0.15,
    slope=0.015,
    damp=3,
    drift=0.1,
    smooth=0.3,
    rough=0.15,
    ch=0.008,
    sd=2,
    nu=1e3,
    pw=3,
    thr=3.5,
    endstep=1,
    lslope=0,
    ly=3,
    yh=6,
    dh=12,
    ev=0,
    wn=0,
    br=0,
    sp=0,
    cap=16,
    margin=2,
    low=0.7,
    lose=10,
    long=1,short=0,st=1,ratio=6.,most=4,frac=.34,
)
import os

C.update(eval("dict(%s)" % os.environ.get("GKC", "")))


class Season(NamedTuple):
    """The sines and cosines of one cycle's first harmonics, as functions of its `feature`.

    `waves` is the nodes of the `axis` × those. The cycle is so many `steps` long. If it `is_whole`,
    the dates could show no quicker wave.
    """

    feature: int
    axis: NumberAxis
    waves: Floats
    harmonics: Floats
    steps: float
    is_whole: bool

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


class Prior(NamedTuple):
    """Each log variance is normal."""

    means: Floats
    deviations: Floats


class _Component(NamedTuple):
    """It gives `shares` of itself to some `places` among the variances. A season has a `feature`."""

    median: float
    places: slice | int
    shares: Floats | float = 1.0
    feature: int | None = None


@dataclass(frozen=True)
class Structure:
    """The state is the level, its slopes, the disturbances, and then each season's waves."""

    seasons: Sequence[Season]
    year: float = 1.0

    @property
    def period(self) -> float:
        """The steps of its shortest cycle."""
        return min((each.steps for each in self.seasons), default=1.0)

    @cached_property
    def slopes(self) -> list[tuple[float, float]]:
        """Each one's rate of decay, and the median of its variance."""
        months = min(self.year, 12)
        found = [(0.0, C["drift"] / months * self._month_share**2)]
        if C["long"] or self.year < 20:
            found.append((1 / (C["damp"] * self.year), C["slope"] / months * self._month_share**2))
        if C["short"] and self.year > 20:
            found.append((1 / (C["st"] * self.period), C["short"] / self.period))
        return found

    @property
    def _month_share(self) -> float:
        return min(12 / self.year, 1)

    @cached_property
    def disturbances(self) -> list[tuple[float, float]]:
        lifetimes = C["art"] * C["ratio"] ** np.arange(C["most"])
        return [(1 / each, C["ar"]) for each in lifetimes if each == C["art"] or each < C["frac"] * self.year]

    @cached_property
    def rates(self) -> Floats:
        return np.array([rate for rate, _ in (*self.slopes, *self.disturbances)])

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
        return np.array([1.0, *[0] * len(self.slopes), *[1] * len(self.disturbances)])

    def rows(self, n_dates: int, phases: Sequence[Floats]) -> Floats:
        """Dates × the state: how an observation reads it. `phases` has each season's feature."""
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
    def prior(self) -> Prior:
        means = np.log([each.median for each in self._components])
        return Prior(means, np.full(len(means), 1.0 * C["sd"]))

    def smoothing(self, settings: Settings, time: int) -> Floats:
        """The factor that the user asks of each component. The first is the noise's."""
        keys = ((time if each.feature is None else each.feature,) for each in self._components)
        factors = np.array(
            [settings.term_smoothing.get(key, settings.smoothing) for key in keys], float
        )
        factors[[0, *range(self.passing.start + 1, self.passing.stop + 1)]] = 1
        return factors

    @cached_property
    def _components(self) -> list[_Component]:
        size, parts = self.size, enumerate((*self.slopes, *self.disturbances), 1)
        found = [_Component(C["noise"], -1), _Component(C["level"] * self._month_share, size)]
        found += [_Component(median, size + k) for k, (_, median) in parts]
        for season, span in zip(self.seasons, self.spans, strict=True):
            smooth = season.harmonics ** -C["pw"] / np.sum(season.harmonics ** -C["pw"])
            rough, changes = 1 / len(smooth), slice(span.start + size, span.stop + size)
            found += [
                _Component(C["smooth"], span, smooth, season.feature),
                _Component(C["rough"], span, rough, season.feature),
                _Component(C["ch"], changes, (smooth + rough) / season.steps, season.feature),
            ]
        return found
