"""From solved states to terms like any other: tables over the time, the cycles and the series.

The *trend* is the level. A cycle's term is its latest season, and how earlier ones differed is the
term of the *past seasons*. The *disturbances* hold the outliers too. The trend's uncertainty speaks
for all of them together, since their errors offset each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.functions.grids import function_on
from glasskern.gam.inference.posterior import rounded
from glasskern.gam.series.solution import States
from glasskern.gam.series.structure import Season
from glasskern.gam.series.timeline import Timeline
from glasskern.gam.series.tracks import Parts, Track
from glasskern.model.features import PERIODS
from glasskern.model.paths import KINDS, Event, Paths
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, Ints

# Of its largest. A disturbance that has faded to less needs no more knots.
_FADED = 1e-4


class _Kept(NamedTuple):
    """Of a series' `Track`, which is too large to keep for thousands of them."""

    seasons: list[Floats]
    season_variances: list[Floats]
    last_covariance: Floats
    shocks: Floats
    edfs: Floats
    spread: float
    one_step: float
    missed: Floats
    events: Floats


class Readout:
    """Its tables are nodes × the series that were fitted. With several, `series` is their axis.

    `weights` are those of the cells. The terms lack each series' mean, which is in `levels`.
    """

    def __init__(
        self,
        solved: States,
        timeline: Timeline,
        weights: Floats,
        series: LevelAxis | None,
        n_jobs: int | None,
    ) -> None:
        self.solved, self.timeline, self.weights, self.series = solved, timeline, weights, series
        self.cells, self.structure = solved.cells, solved.series[0].structure
        self.moments = timeline.dates.moments[self.cells.dates]
        self.sizes = np.bincount(self.cells.series, weights).astype(float)
        self.days = list(map(self._days, self.structure.seasons))
        count, self.kept = len(solved.series), list[_Kept]()
        tables = np.empty((len(Parts._fields), len(timeline.moments), count))
        for k, (parts, kept) in enumerate(map_in_order(self._read, range(count), n_jobs)):
            tables[..., k] = parts
            self.kept.append(kept)
        self.parts, self.edfs = Parts(*tables), self._each("edfs").sum(axis=0)
        self.levels = np.zeros(count)
        self._centred = [self._trend(), *map(self._season, range(len(self.structure.seasons)))]

    def terms(self) -> list[Term]:
        """The trend first."""
        clock, edf = self.timeline.clock, self.edfs[self.structure.passing].sum()
        found = [*self._centred, self._passing(clock.disturbances, self.parts.disturbances, edf)]
        if clock.past_seasons is not None:
            found.append(self._passing(clock.past_seasons, self.parts.past_seasons, 0.0))
        return found

    def events(self) -> Iterator[Event]:
        for code, span, kept in zip(self.cells.codes, self.cells.spans, self.kept, strict=True):
            for kind, t in np.argwhere(kept.events):
                facts = float(self.moments[span][t]), float(kept.events[kind, t])
                yield Event(KINDS[kind], *facts, int(code) if self.series else None)

    @property
    def missed(self) -> Floats:
        """For each cell, the error of predicting it from the earlier ones."""
        return np.concatenate([each.missed for each in self.kept])

    @property
    def one_step(self) -> Floats:
        """Each series' variance of that, beyond its noise."""
        return self._each("one_step")

    @property
    def level_errors(self) -> Floats:
        noise = 1 / np.bincount(self.cells.series, 1 / self.solved.noise)
        return np.asarray(np.sqrt(noise + self.one_step / np.bincount(self.cells.series)))

    def by_node(self, table: Floats, unknown: Floats | float = 0.0) -> Floats:
        """With the last axis over the nodes of the `series`; or without it, if there is one."""
        if not self.series:
            return table[..., 0]
        found = np.empty((*table.shape[:-1], self.series.size))
        found[:] = unknown
        found[..., self.cells.codes] = table
        return found

    def _read(self, k: int) -> tuple[Parts, _Kept]:
        dates, size = self.cells.dates[self.cells.spans[k]], self.structure.passing.stop
        track = Track(self.solved, k, self.timeline.dates.steps[dates])
        effects, variances = [], []
        for season, at, days in zip(
            self.structure.seasons, self.structure.spans, self.days, strict=True
        ):
            effects.append(season.waves @ track.last[at])
            variances.append(np.sum(season.waves @ track.covariance[at, at] * season.waves, axis=1))
            if days is not None:
                recurring = track.take_recurring(days[dates], season.axis.size - 2)
                effects[-1][:-1] += np.r_[recurring, recurring[0]]
        return track.at(self.timeline.points), _Kept(
            seasons=effects,
            season_variances=variances,
            last_covariance=track.path_covariance,
            shocks=track.shocks[:size],
            edfs=track.edfs,
            spread=track.spread,
            one_step=track.one_step,
            missed=track.missed,
            events=track.events,
        )

    def _days(self, season: Season) -> Ints | None:
        """For a year of days that came twice, each date's knot. No wave is as sharp as one day."""
        if season.came_once or round(season.steps) != PERIODS["year"]:
            return None
        phases = self.timeline.clock.phases(season.feature, self.timeline.dates.moments)
        return np.rint(season.axis.positions(phases)).astype(int) % (season.axis.size - 2)

    def _each(self, field: str) -> Floats:
        return np.array([getattr(each, field) for each in self.kept])

    def _trend(self) -> Term:
        """A missing date has the series' mean level, and all its spread as its error."""
        (axis, places), spreads = self.timeline.trend, self._each("spread")
        weights, level = self._weights(axis, self.moments), self.parts.level[places]
        means = np.average(level, axis=0, weights=weights[:-1])
        self.levels += means
        effects = np.vstack([level - means, 0 * means])
        errors, of_signal = (
            np.sqrt(np.vstack([each[places], spreads]))
            for each in (self.parts.level_variances, self.parts.variances)
        )
        unknown = np.sqrt(np.mean(of_signal**2, axis=1, keepdims=True) + spreads.mean())
        known = TermUncertainty((), rounded(self.by_node(of_signal, unknown)), paths=self._paths())
        edf = self.edfs[: self.structure.passing.start].sum() - len(means)
        return self._term(self.timeline.clock.time, axis, effects, weights, errors, edf, known)

    def _season(self, k: int) -> Term:
        season, span, timeline = self.structure.seasons[k], self.structure.spans[k], self.timeline
        phases = timeline.clock.phases(season.feature, timeline.dates.moments)[self.cells.dates]
        weights = self._weights(season.axis, phases)
        effects = np.transpose([each.seasons[k] for each in self.kept])
        means = np.average(effects, axis=0, weights=weights)
        effects[:-1] -= means
        self.levels += means
        errors = np.sqrt(np.maximum([each.season_variances[k] for each in self.kept], 0).T)
        return self._term(
            season.feature, season.axis, effects, weights, errors, self.edfs[span].sum()
        )

    def _passing(self, feature: int, effects: Floats, edf: float) -> Term:
        """In steps, with no knot where it stays 0."""
        moments, ends = self.timeline.moments, self.timeline.dates.moments[[0, -1]]
        is_left = np.abs(effects) > _FADED * np.abs(effects).max(axis=0)
        is_left[[0, -1]] = False
        is_kept = is_left.any(axis=1)
        is_kept |= np.r_[True, is_kept[:-1]] | np.isin(moments, ends)
        axis = NumberAxis(moments[is_kept], stepped=True)
        effects = np.pad(rounded(effects * is_left)[is_kept], ((0, 1), (0, 0)))
        return self._term(
            feature, axis, effects, self._weights(axis, self.moments), 0 * effects, edf
        )

    def _weights(self, axis: NumberAxis, x: Floats) -> Floats:
        """From the cells' values."""
        (nodes, shares), count = axis.locate(x), len(self.cells.codes)
        places, size = nodes * count + self.cells.series, axis.size * count
        found = np.bincount(places, self.weights * (1 - shares), size).astype(float)
        found[count:] += np.bincount(places, self.weights * shares, size)[:-count]
        return found.reshape(axis.size, count)

    def _term(
        self,
        feature: int,
        axis: NumberAxis,
        effects: Floats,
        weights: Floats,
        errors: Floats,
        edf: float,
        known: TermUncertainty | None = None,
    ) -> Term:
        axes, features = list[Axis]([axis]), [feature]
        if self.series and (of_series := self.timeline.clock.series) is not None:
            axes, features = [axis, self.series], [feature, of_series]
        importance = float(np.sqrt(np.average(effects**2, weights=weights)))
        unknown = np.sqrt(np.mean(effects**2 + errors**2, axis=1, keepdims=True))
        weights, errors = rounded(self.by_node(weights)), rounded(self.by_node(errors, unknown))
        known = known or TermUncertainty((), np.zeros(weights.shape))
        profile = TermProfile(
            tuple(axes), weights, importance, max(float(edf), 0.0), (), errors, known
        )
        return Term(tuple(features), function_on(axes, self.by_node(effects)), profile)

    def _paths(self) -> Paths:
        """A series that training lacked moves as the others do on average, from the last date."""

        def by_node(each: Floats, unknown: Floats | float) -> Floats:
            found = self.by_node(np.moveaxis(each, 0, -1), np.expand_dims(unknown, -1))
            return np.moveaxis(found, -1, 0) if self.series else found[None]

        (transition, units), lasts = self.structure.one_step(), self._each("last_covariance")
        shocks = np.tensordot(self._each("shocks"), units, 1)
        ends = self.moments[[span.stop - 1 for span in self.cells.spans]]
        return Paths(
            self.timeline.clock.step,
            self.structure.reading,
            transition,
            by_node(ends, ends.max()),
            by_node(lasts, lasts.mean(axis=0)),
            by_node(shocks, shocks.mean(axis=0)),
            by_node(self.solved.dispersions / self.solved.dispersion, 1.0) if self.series else None,
        )
