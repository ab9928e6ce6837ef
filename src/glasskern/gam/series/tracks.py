"""One solved series, read at some points in time: its past as smoothed, and its future."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from glasskern.gam.series import kalman
from glasskern.gam.series.solution import States
from glasskern.gam.series.states import Series
from glasskern.runtime.values import Floats, Ints

# A forecast's variance is wider by so many over the number of dates, as with Student's t: about so
# many variances were estimated from those.
_ESTIMATED = 6
# In deviations of one step. A larger event, such as a mistyped value, is not expected to recur.
_LARGEST_EVENT = 4
# A break must have lasted a week. Till then, so much of it is the level's standard error.
_WEEKS_A_YEAR, _MAY_LAST = 52.2, 0.6
# A day recurs if it lies so many deviations of one step from its fortnight in this share of years.
_RECURRING, _FORTNIGHT, _MOST_YEARS = 2.5, 15, 0.7
# In standard errors of its mean. Chance gives that on one of 365 days in one series of 400.
_BEYOND_CHANCE = 4.5


class Points(NamedTuple):
    """Rising `steps`, with the `rows` by which an observation at each would read the state.

    Where a point `is_sparse`, not every date is one, so only outliers are kept of what passes.
    """

    steps: Floats
    rows: Floats
    is_sparse: np.ndarray


class Parts(NamedTuple):
    """At each point: three effects, the variance of the level, and that of the whole signal."""

    level: Floats
    disturbances: Floats
    past_seasons: Floats
    level_variances: Floats
    variances: Floats


class Track:
    """Its past at its own `steps`, in three parts, and the state at the `last` with a `covariance`.

    The future has these `shocks`, and an effect of each date's own with the variance `date_noise`.
    `missed` are the errors of predicting each date from those before, as large as they would be
    once the filter has settled. Beyond the noise, those have the variance `one_step`.

    What is *usual* goes by precision: the hours at which a shop is closed have no say.
    """

    def __init__(self, solved: States, k: int, steps: Floats) -> None:
        series, span, model = solved.series[k], solved.cells.spans[k], solved.model(k)
        u, own, noise = solved.u[span], solved.own_variances(k), solved.noise[span]
        self.series, self.steps, structure = series, steps, series.structure
        filtered = kalman.gains_of(model)
        y = solved.fitted[span] - series.centre + noise * u
        missed = kalman.innovations(model, filtered.gains, y[:, None])
        scores = kalman.scores_of(model, filtered, missed, True)
        self.events, self.edfs = series.events * scores.events, _edfs(model, scores, own)
        self.level_variances = np.maximum(scores.level_variances, 0)
        self.variances = np.maximum(noise - noise**2 * scores.precisions[0], 0)

        ordinary = np.maximum(filtered.variances - series.events.sum(axis=0), noise)
        self.shares = 1 / ordinary / np.sum(1 / ordinary)
        order = np.argsort(ordinary)
        usual = order[np.searchsorted(np.cumsum(self.shares[order]), 0.5)]
        self.usual, self.one_step = ordinary[usual], float(ordinary[usual] - noise[usual])
        settled = np.minimum(np.maximum(self.usual, noise + own) / ordinary, 1)
        self.missed, is_event = np.sqrt(settled) * missed[:, 0], self.events.any(axis=0)
        largest = np.abs(self.missed[~is_event]).max(initial=_LARGEST_EVENT * self.one_step**0.5)
        self.missed = np.clip(self.missed, -largest, largest)

        states, rows = kalman.states_of(model, u), series.rows
        covariance = _with_young_breaks_passing(series, states, self.events, filtered.last)
        states[:, 0] += series.centre
        passing, waves = structure.passing, slice(structure.passing.stop, None)
        self.level, self.last = states[:, 0].copy(), states[-1].copy()
        self.disturbances = states[:, passing].sum(axis=1) + own * u
        self.past_seasons = np.sum((states[:, waves] - self.last[waves]) * rows[:, waves], axis=1)
        # Under another loss, a working residual may be far larger than the effect that it asks for.
        self.residuals = solved.is_least_squares * noise * u
        signal = np.sum(states * rows, axis=1) + own * u
        self.spread = float(self.shares @ (signal - self.shares @ signal) ** 2)

        widening = 1 + _ESTIMATED / max(len(u), 2)
        shocks, of_outliers = _future_variances(series, self.events, self.usual)
        self.shocks, self.covariance = widening * shocks, widening * covariance
        own_noise = solved.has_date_noise * series.dispersion
        self.date_noise = of_outliers + widening * own_noise + (widening - 1) * noise[usual]

    @cached_property
    def usual_row(self) -> Floats:
        return self.shares @ self.series.rows

    @property
    def path_covariance(self) -> Floats:
        """Of the last state before its seasons, with their usual effect counted in the level."""
        size = self.series.structure.passing.stop
        change = np.eye(size, len(self.last))
        change[0, size:] = self.usual_row[size:]
        return change @ self.covariance @ change.T

    def take_recurring(self, days: Ints, n_days: int) -> Floats:
        """The mean of what befalls most years on one of these days of the year, for each of them.

        That is no event but a part of the season, so it leaves the disturbances and the events.
        """
        around = median_filter(self.level, _FORTNIGHT, mode="mirror")
        unusual = self.level - around + self.disturbances + self.residuals
        signs = np.sign(unusual) * (unusual**2 > _RECURRING**2 * self.usual)
        counts = np.bincount(days, minlength=n_days)
        recurs = np.abs(np.bincount(days, signs, n_days)) >= np.maximum(_MOST_YEARS * counts, 2)
        effects = np.bincount(days, unusual, n_days) / np.maximum(counts, 1)
        recurs &= counts * effects**2 > _BEYOND_CHANCE**2 * self.usual
        effects *= recurs
        self.disturbances = self.disturbances - effects[days] + recurs[days] * self.residuals
        self.events[:, recurs[days]] = 0
        self.events[1:, 1:][:, recurs[days[:-1]]] = 0  # The way back.
        return np.asarray(effects)

    def at(self, points: Points) -> Parts:
        n_past = np.searchsorted(points.steps, self.steps[-1], "right")
        past = self._past(Points(*(each[:n_past] for each in points)))
        future = self._future(Points(*(each[n_past:] for each in points)))
        return Parts(*map(np.concatenate, zip(past, future, strict=True)))

    def _past(self, points: Points) -> Parts:
        steps, outliers = self.steps, self.events[0]
        nearest = np.minimum(np.searchsorted(steps, points.steps), len(steps) - 1)
        is_seen = steps[nearest] == points.steps
        is_whole = is_seen & ~points.is_sparse
        level = np.interp(points.steps, steps, self.level)
        # Away from its dates, the level wanders and what passes is unknown.
        before = steps[np.maximum(nearest - 1, 0)]
        away = np.minimum(np.abs(steps[nearest] - points.steps), np.abs(points.steps - before))
        wandering, passing = self.shocks[0] * away, self.disturbances - outliers + self.past_seasons
        lacking = self.shares @ (passing**2 + self.variances) + wandering
        return Parts(
            level,
            np.where(is_whole, self.disturbances[nearest], is_seen * outliers[nearest]),
            is_whole * self.past_seasons[nearest],
            np.interp(points.steps, steps, self.level_variances) + wandering,
            np.where(is_whole, self.variances[nearest], lacking),
        )

    def _future(self, points: Points) -> Parts:
        """A point that stands for several steps has the usual error of the seasons, not its own."""
        structure, ahead = self.series.structure, points.steps - self.steps[-1]
        elapsed, is_wide = np.diff(ahead, prepend=[0, 0]), np.diff(ahead, append=np.inf) > 1.5
        rows = np.vstack([self.usual_row, np.where(is_wide[:, None], self.usual_row, points.rows)])
        states, variances = kalman.carried_on(
            rows, elapsed, structure.moves(elapsed), self.shocks, self.last, self.covariance
        )
        apart = (self.series.rows - self.usual_row) * np.sqrt(self.shares)[:, None]
        moments = apart.T @ apart
        of_seasons = np.vdot(moments, self.covariance) + ahead * (moments.diagonal() @ self.shocks)
        of_level, of_signal = np.maximum(variances[1:], 0).T
        of_signal = of_signal + self.date_noise + is_wide * of_seasons
        disturbances = states[1:, structure.passing].sum(axis=1)
        return Parts(states[1:, 0], disturbances, 0 * ahead, of_level, of_signal)


def _edfs(model: kalman.Model, scores: kalman.Scores, own: Floats) -> Floats:
    """For each entry of the state. Each date's `own` effects count with the disturbances."""
    edfs: Floats = np.sum((np.r_[model.first, model.shocks] * scores.means).reshape(2, -1), axis=0)
    edfs[0] += model.jumps[0] @ scores.precisions[1]
    edfs[model.shaken] += own @ scores.precisions[0] + model.jumps[1] @ scores.precisions[2]
    return edfs


def _with_young_breaks_passing(
    series: Series, states: Floats, events: Floats, last: Floats
) -> Floats:
    """Move those of the last week to the shocks, in place, and return the last state's covariance.

    They may be a holiday, unless they undo the break before them. The level is as unsure as that.
    """
    is_young = series.elapsed[::-1].cumsum()[::-1] * _WEEKS_A_YEAR <= series.structure.year
    young, earlier = events[1] * is_young, events[1, (events[1] != 0) & ~is_young]
    if not young.any() or young.sum() * earlier[-1:].sum() < 0:
        return last
    way = np.zeros(len(last))
    way[[0, series.structure.shaken]] = -1, 1
    states += np.outer(np.cumsum(young), way)
    events[1:] += [-young, young]
    return last + (_MAY_LAST * young.sum()) ** 2 * np.outer(way, way)


def _future_variances(series: Series, events: Floats, one_step: float) -> tuple[Floats, float]:
    """Those of the state's shocks, and of outliers. Events will go on at the rate that they had.

    Each component is at its posterior mean, which lies above the mode.
    """
    structure, span = series.structure, max(series.elapsed.sum(), 1)
    shocks = series.variances(series.logs + series.log_variances / 2)[structure.size : -1]
    outliers, breaks, passing = np.minimum(events**2, _LARGEST_EVENT**2 * one_step).sum(axis=1)
    shocks[0] += breaks / span
    shocks[structure.shaken] += passing / span / (2 * structure.rates[structure.shaken - 1])
    return shocks, outliers / len(series.elapsed)
