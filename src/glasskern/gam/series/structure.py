"""The parts of a series' state, and the prior on their variances.

Time runs in steps of the dates' usual distance. Variances are in units of a series' mean squared
change from one date to the next, so that one prior serves series of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.runtime.values import Floats

C = dict(noise=.15,ar=.15,art=2.8,ar2=0,ar2t=20,level=.15,slope=.015,damp=3,drift=.1,smooth=.3,rough=.15,ch=.008,chr=.017,sd=2,nu=1e3,pw=3,thr=3.5,tie=1,sds={},endstep=1,dyear=3,lslope=.03,yh=6,dh=12)
import os
C.update(eval("dict(%s)" % os.environ.get("GKC", "")))


class Season(NamedTuple):
    """The sines and cosines of one cycle's first harmonics, as functions of its `feature`.

    `waves` is the nodes of the `axis` × those. The cycle is so many `steps` long.
    """

    feature: int
    axis: NumberAxis
    waves: Floats
    harmonics: Floats
    steps: float

    @classmethod
    def of(cls, feature: int, axis: NumberAxis, phases: Floats, count: int, steps: float) -> "Season":
        """`phases` are those of the knots, from 0 to 1. Each wave has the mean square 1."""
        harmonics = np.repeat(np.arange(1.0, count + 1), 2)
        angles = 2 * np.pi * np.outer(phases, harmonics) + np.pi / 2 * (np.arange(2 * count) % 2)
        waves = np.sqrt(2) * np.cos(angles)
        return cls(feature, axis, np.pad(waves, ((0, 1), (0, 0))), harmonics, steps)

    def at(self, values: Floats) -> Floats:
        """Rows × waves."""
        nodes, shares = self.axis.locate(values)
        following = self.waves[np.minimum(nodes + 1, len(self.waves) - 1)]
        return self.waves[nodes] + shares[:, None] * (following - self.waves[nodes])


class Prior(NamedTuple):
    """Each log variance is normal."""

    means: Floats
    deviations: Floats


@dataclass(frozen=True)
class Structure:
    """The state is the level, its slopes, the disturbances, and then each season's waves."""

    seasons: Sequence[Season]
    year: float = 1.0

    @property
    def period(self) -> float:
        return min((each.steps for each in self.seasons), default=1.0)

    @cached_property
    def slopes(self) -> list[tuple[float, float]]:
        """Each one's rate of decay, and the median of its variance."""
        found = [(C.get("dr",0)/self.period, C["drift"] / self.period), (1 / (C["damp"] * self.period), C["slope"] / self.period)]
        return found

    @cached_property
    def disturbances(self) -> list[tuple[float, float]]:
        return [(1 / C["art"], C["ar"])] + ([(1 / C["ar2t"], C["ar2"])] if C["ar2"] else [])

    @cached_property
    def rates(self) -> Floats:
        return np.array([rate for rate, _ in (*self.slopes, *self.disturbances)])

    @cached_property
    def spans(self) -> list[slice]:
        """Those of the seasons in the state."""
        ends = np.cumsum([1 + len(self.rates), *(len(each.harmonics) for each in self.seasons)])
        return [slice(*each) for each in zip(ends[:-1], ends[1:], strict=True)]

    @cached_property
    def size(self) -> int:
        return 1 + len(self.rates) + sum(len(each.harmonics) for each in self.seasons)

    def rows(self, n_dates: int, phases: Sequence[Floats]) -> Floats:
        """Dates × the state: how an observation reads it. `phases` has each season's feature."""
        parts = np.r_[1, np.zeros(len(self.slopes)), np.ones(len(self.disturbances))]
        waves = (each.at(own) for each, own in zip(self.seasons, phases, strict=True))
        return np.hstack([np.tile(parts, (n_dates, 1)), *waves])

    @property
    def loadings(self) -> Floats:
        return self.components[0]

    @property
    def prior(self) -> Prior:
        return self.components[1]

    @cached_property
    def components(self) -> tuple[Floats, Prior]:
        """Components × the variances at first, those of the shocks, and the noise's; and a prior."""
        size, found = self.size, []

        def add(median: float, places: slice | int, shares: Floats | float = 1.0) -> None:
            found.append((median, np.zeros(2 * size + 1)))
            found[-1][1][places] = shares

        add(C["noise"], -1)
        add(C["level"], size)
        for k, (_, median) in enumerate((*self.slopes, *self.disturbances)):
            add(median, size + 1 + k)
        for season, span in zip(self.seasons, self.spans, strict=True):
            smooth = season.harmonics ** -C["pw"] / np.sum(season.harmonics ** -C["pw"])
            rough, changes = 1 / len(smooth), slice(span.start + size, span.stop + size)
            add(C["smooth"], span, smooth)
            add(C["rough"], span, rough)
            if C["tie"]:
                add(C["ch"], changes, (smooth + rough) / season.steps)
            else:
                add(C["ch"], changes, smooth / season.steps)
                add(C["chr"], changes, rough / season.steps)
        medians, loadings = map(np.array, zip(*found, strict=True))
        sds = np.full(len(medians), 1.0 * C["sd"])
        for k, v in C["sds"].items():
            if k < len(sds): sds[k] = v
        return loadings, Prior(np.log(medians), sds)
