"""From solved states to terms like any other: tables over the time, the cycles and the series.

The *trend* is the level. A cycle's term is its latest season, and how earlier ones differed is the
term of the *past seasons*. The *disturbances* hold the outliers too. The trend's uncertainty speaks
for all of them together, since their errors offset each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, node_inputs
from glasskern.functions.grids import function_on
from glasskern.gam.inference.posterior import rounded
from glasskern.gam.series import kalman
from glasskern.gam.series.clock import Clock, Dates
from glasskern.gam.series.solution import States
from glasskern.gam.series.structure import Structure
from glasskern.gam.series.tracks import Parts, Points, Track
from glasskern.model.paths import KINDS, Event, Paths
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime import values
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, Ints

# The past dates that a term keeps: at most so many, and fewer where series are so many that a table
# would have more cells. Two thirds of them are the latest.
_MOST_DATES, _FEWEST_DATES, _MOST_CELLS = 3000, 48, 4e6
# The future has a knot at each of so many steps, and then at steps that grow by this factor.
_NEAR_STEPS, _GROWTH = 60, 1.2
# By so many of its lifetimes a slope has faded, and the level goes on straight.
_LIFETIMES = 12


@dataclass(frozen=True)
class Layout:
    """The `points` in time at which the terms are read, at these `moments`."""

    clock: Clock
    points: Points
    moments: Floats

    @classmethod
    def of(
        cls, clock: Clock, structure: Structure, dates: Dates, common: States | None, n_series: int
    ) -> "Layout":
        """The events of the `common` series keep their dates, however old they are."""
        steps, most = dates.steps, int(np.clip(_MOST_CELLS / n_series, _FEWEST_DATES, _MOST_DATES))
        first_whole = len(steps) - (len(steps) if len(steps) <= most else 2 * most // 3)
        older = np.linspace(0, first_whole, most // 3).astype(int)
        events = np.flatnonzero(common.series[0].events.any(axis=0) if common else [])
        kept = np.unique(np.r_[older, events, np.maximum(events - 1, 0), first_whole : len(steps)])
        # What passes at one date must not hold through a gap after it.
        closing = steps[kept[:-1]][np.diff(steps[kept]) > 1.5] + 1
        span = max(np.ptp(steps), 1)
        furthest = max(
            _LIFETIMES / structure.rates[structure.rates > 0].min(), span, 2 * _NEAR_STEPS
        )
        count = np.ceil(np.log(furthest / _NEAR_STEPS) / np.log(_GROWTH))
        ahead = np.r_[1:_NEAR_STEPS, np.round(_NEAR_STEPS * _GROWTH ** np.arange(count + 2))]
        added = np.r_[steps[0] - np.ceil(span) - 1, steps[0] - 1, closing, steps[-1] + ahead]
        every, order = np.unique(np.r_[steps[kept], added], return_index=True)
        moments = np.r_[dates.moments[kept], clock.moments(added)][order]
        rows = structure.rows(
            len(every), [clock.phases(s.feature, moments) for s in structure.seasons]
        )
        return cls(clock, Points(every, rows, every < steps[first_whole]), moments)

    @cached_property
    def trend(self) -> tuple[NumberAxis, Ints]:
        """Its axis, and the point that each knot reads. Over a period of months it is level."""
        places = np.arange(len(self.moments))
        if not self.clock.months:
            return NumberAxis(self.moments, straight=True), places
        ended = np.flatnonzero(np.diff(self.points.steps) == 1)
        knots, order = np.unique(
            np.r_[self.moments, self.moments[ended + 1] - 1], return_index=True
        )
        return NumberAxis(knots, straight=True), np.r_[places, ended][order]


@dataclass(frozen=True)
class Readout:
    """The `terms` are each series' own if there are several. They lack each one's mean `levels`.

    For each cell, `missed` is the error of predicting it from the earlier ones. Beyond the noise,
    that has each series' variance in `one_step`.
    """

    terms: list[Term]
    levels: Floats
    level_errors: Floats
    events: list[Event]
    missed: Floats
    one_step: Floats


def read_states(
    solved: States,
    dates: Dates,
    layout: Layout,
    weights: Floats,
    series: LevelAxis | None,
    n_jobs: int | None,
) -> Readout:
    """`weights` are those of the cells."""
    cells, clock, structure = solved.cells, layout.clock, solved.series[0].structure
    count, points = len(solved.series), layout.points

    def read(k: int) -> tuple[Track, Parts]:
        track = Track.of(solved, k, dates.steps[cells.dates[cells.spans[k]]])
        return track, track.at(points)

    tables = np.empty((len(Parts._fields), len(points.steps), count))
    lasts, covariances, shocks, edfs, events, missed, spreads = [], [], [], 0, [], [], []
    one_step = np.empty(count)
    for k, (track, parts) in enumerate(map_in_order(read, range(count), n_jobs)):
        tables[..., k], one_step[k], edfs = parts, track.one_step, edfs + track.edfs
        lasts.append(track.states[-1].copy())
        covariances.append(_summary(track, structure))
        shocks.append(track.shocks[: structure.passing.stop])
        missed.append(track.missed)
        spreads.append(track.signal.var())
        moments, code = dates.moments[cells.dates[cells.spans[k]]], series and int(cells.codes[k])
        for kind, sizes in zip(KINDS, track.events, strict=True):
            events += [
                Event(kind, float(moments[t]), float(sizes[t]), code) for t in np.flatnonzero(sizes)
            ]
    parts, tabulate = Parts(*tables), _Tabulator(solved, weights, series, clock.series)
    at_cells, terms, levels = dates.moments[cells.dates], [], np.zeros(count)

    for k, (season, span) in enumerate(zip(structure.seasons, structure.spans, strict=True)):
        nodes = tabulate.weights(
            season.axis, clock.phases(season.feature, dates.moments)[cells.dates]
        )
        effects = season.waves @ np.array(lasts)[:, span].T
        means = np.average(effects, axis=0, weights=nodes)
        errors = np.sqrt(np.transpose([each[1][k] for each in covariances]))
        effects[:-1] -= means
        terms.append(
            tabulate(season.feature, season.axis, effects, nodes, errors, edfs[span].sum())
        )
        levels += means

    axis, places = layout.trend
    nodes = tabulate.weights(axis, at_cells)
    means = np.average(parts.level[places], axis=0, weights=nodes[:-1])
    effects = np.vstack([parts.level[places] - means, np.zeros(count)])
    errors, whole = (np.sqrt(np.vstack([each[places], spreads])) for each in parts[-2:])
    trend = tabulate(
        clock.time, axis, effects, nodes, errors, edfs[: structure.passing.start].sum() - count
    )
    paths = _paths(
        solved,
        dates,
        clock,
        np.array(shocks),
        np.array([each[0] for each in covariances]),
        tabulate,
    )
    unknown = np.sqrt(np.mean(whole**2, axis=1) + np.mean(spreads))
    known = TermUncertainty((), rounded(tabulate.spread(whole, unknown[:, None])), paths=paths)
    terms.insert(0, values.replace(trend, profile=values.replace(trend.profile, uncertainty=known)))

    passing = {clock.disturbances: (parts.disturbances, edfs[structure.passing].sum())}
    if clock.past_seasons is not None:
        passing[clock.past_seasons] = parts.past_seasons, 0.0
    for feature, (effects, edf) in passing.items():
        is_left = np.abs(effects) > 1e-4 * np.abs(effects).max(axis=0)
        is_left[[0, -1]] = False
        is_kept = is_left.any(axis=1)
        is_kept |= np.r_[True, is_kept[:-1]] | np.isin(layout.moments, dates.moments[[0, -1]])
        axis = NumberAxis(layout.moments[is_kept], stepped=True)
        effects = np.pad(rounded(effects * is_left)[is_kept], ((0, 1), (0, 0)))
        terms.append(
            tabulate(feature, axis, effects, tabulate.weights(axis, at_cells), 0 * effects, edf)
        )
    noise = 1 / np.bincount(cells.series, 1 / solved.noise)
    level_errors = np.sqrt(noise + one_step / np.bincount(cells.series))
    return Readout(terms, levels + means, level_errors, events, np.concatenate(missed), one_step)


def _summary(track: Track, structure: Structure) -> tuple[Floats, list[Floats]]:
    """Of the last state: the covariance of all but the seasons, and each season's variances."""
    size, last = structure.passing.stop, track.last
    seasons = zip(structure.seasons, structure.spans, strict=True)
    variances = [np.sum(s.waves @ last[span, span] * s.waves, axis=1) for s, span in seasons]
    return last[:size, :size].copy(), [np.maximum(each, 0) for each in variances]


@dataclass(frozen=True)
class _Tabulator:
    """Makes terms from tables of nodes × the series that were fitted."""

    solved: States
    cell_weights: Floats
    series: LevelAxis | None
    feature: int | None

    def weights(self, axis: NumberAxis, x: Floats) -> Floats:
        """From the cells' values."""
        cells, (nodes, shares) = self.solved.cells, axis.locate(x)
        count, places = len(cells.codes), nodes * len(cells.codes) + cells.series
        found = np.bincount(places, self.cell_weights * (1 - shares), axis.size * count)
        found[count:] += np.bincount(places, self.cell_weights * shares, axis.size * count)[:-count]
        return found.reshape(axis.size, count)

    def spread(self, table: Floats, unknown: Floats | float = 0.0) -> Floats:
        """Over the nodes of the series' axis, along the last; or that of the one series."""
        if not self.series:
            return table[..., 0]
        found = np.empty((*table.shape[:-1], self.series.size))
        found[:] = unknown
        found[..., self.solved.cells.codes] = table
        return found

    def __call__(
        self,
        feature: int,
        axis: NumberAxis,
        effects: Floats,
        weights: Floats,
        errors: Floats,
        edf: float,
    ) -> Term:
        axes: tuple[Axis, ...] = (axis, self.series) if self.series else (axis,)
        features = (feature, self.feature) if self.series else (feature,)
        importance = float(np.sqrt(np.average(effects**2, weights=weights)))
        unknown = np.sqrt(np.mean(effects**2 + errors**2, axis=1, keepdims=True))
        weights, errors = rounded(self.spread(weights)), rounded(self.spread(errors, unknown))
        known = TermUncertainty((), np.zeros(weights.shape))
        profile = TermProfile(axes, weights, importance, max(float(edf), 0.0), (), errors, known)
        return Term(features, function_on(axes, self.spread(effects)), profile)  # type: ignore[arg-type]


def _paths(
    solved: States, dates: Dates, clock: Clock, shocks: Floats, lasts: Floats, tabulate: _Tabulator
) -> Paths:
    """A series that training lacked moves as the others do on average, from the last date on."""
    structure = solved.series[0].structure
    size, parts = structure.passing.stop, np.arange(1, structure.passing.stop)
    moves = structure.moves(np.array([0.0, 1.0]))[1]
    transition, units = np.diag(np.r_[1, moves[:, kalman.KEPT]]), np.zeros((size, size, size))
    transition[0, 1:], units[0, 0, 0] = moves[:, kalman.CARRIED], 1
    units[parts, 0, 0], units[parts, parts, parts] = moves[:, [kalman.TO_LEVEL, kalman.TO_ITSELF]].T
    units[parts, 0, parts] = units[parts, parts, 0] = moves[:, kalman.TO_BOTH]
    ends = dates.moments[solved.cells.dates[[span.stop - 1 for span in solved.cells.spans]]]

    def by_node(each: Floats, unknown: Floats | float) -> Floats:
        found = tabulate.spread(np.moveaxis(each, 0, -1), np.expand_dims(unknown, -1))
        return np.moveaxis(found, -1, 0) if tabulate.series else found[None]

    ratios = solved.dispersions / solved.dispersion
    covariances = np.tensordot(shocks, units, 1)
    return Paths(
        clock.step,
        structure.reading,
        transition,
        by_node(ends, dates.moments[-1]),
        by_node(lasts, lasts.mean(axis=0)),
        by_node(covariances, covariances.mean(axis=0)),
        by_node(ratios, 1.0) if tabulate.series else None,
    )


def counted_once(common: Term, own: Term) -> tuple[Term, Term]:
    """The two trends, with a part of the common one's variance moved to each series' own.

    The common trend holds the mean of the series' own wandering, and a total would count it twice.
    For S series with the variances v, that is S/(S − 1)/Σ(1/v).
    """
    assert common.errors is not None
    assert own.errors is not None
    errors = own.errors[:, own.weights.any(axis=0)]
    twice = (
        errors.shape[1] / (errors.shape[1] - 1) / np.sum(np.maximum(errors, 1e-150) ** -2, axis=1)
    )
    moved = np.minimum(twice, common.errors**2)

    def changed(term: Term, by: Floats) -> Term:
        assert term.profile
        assert term.uncertainty
        deviations = rounded(np.sqrt(np.maximum(term.uncertainty.independent**2 + by, 0)))
        known = values.replace(term.uncertainty, independent=deviations)
        return values.replace(term, profile=values.replace(term.profile, uncertainty=known))

    return changed(common, -moved), changed(own, moved[:, None])


def margin_of(pair: Term) -> Term:
    """The main effect 0, for series that have nothing in common."""
    axes, weights = pair.axes[:1], pair.weights.sum(axis=1)
    profile = TermProfile(
        axes, weights, 0.0, 0.0, (), 0 * weights, TermUncertainty((), 0 * weights)
    )
    return Term(pair.features[:1], function_on(axes, 0 * weights), profile)


def _with_added(term: Term, other: Term) -> Term:
    """The main effect of the states, plus what the additive fit has along the same feature."""
    (axis,), profile, known = term.axes, term.profile, other.uncertainty
    assert profile
    assert other.profile
    table = term.table() + other.function(node_inputs(axis))
    importance = float(np.sqrt(np.average(table**2, weights=term.weights)))
    profile = values.replace(profile, importance=importance)
    if known and (known.n_shared or known.independent.any()):  # A cycle, on the same axis.
        freedom = (profile.degrees_of_freedom or 0) + (other.profile.degrees_of_freedom or 0)
        errors = rounded(np.hypot(profile.errors, other.errors))  # type: ignore[arg-type]
        profile = values.replace(
            profile, uncertainty=known, errors=errors, degrees_of_freedom=freedom
        )
    return Term(term.features, axis.function(table), profile)


def with_states(others: Predictor, intercept: float, of_states: list[Term]) -> Predictor:
    """With these terms and this much more intercept.

    Main effects come first, in the order of their features. Shared functions keep theirs.
    """
    own = {term.key: term for term in of_states}
    terms = [_with_added(own.pop(t.key), t) if t.key in own else t for t in others.terms]
    every = sorted([*terms, *own.values()], key=lambda term: len(term.key) > 1)
    if not others.terms:
        every.sort(key=lambda term: (len(term.key), term.key))
    return values.replace(others, intercept=others.intercept + intercept, terms=tuple(every))
