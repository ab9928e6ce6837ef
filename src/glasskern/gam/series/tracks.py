"""One solved series, read at some points in time: its past as smoothed, and its future."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glasskern.gam.series import kalman
from glasskern.gam.series.solution import States
from glasskern.gam.series.states import Series
from glasskern.runtime.values import Floats

# A forecast's variance is wider by so many over the number of dates, as with Student's t: about so
# many variances were estimated from those.
_ESTIMATED = 6
# In deviations of one step. A larger event, such as a mistyped value, is not expected to recur.
_LARGEST_EVENT = 4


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


@dataclass(frozen=True)
class Track:
    """The smoothed `states` at the series' own `steps`, and the effects that each date has alone.

    `ahead` is the model of its future, whose state starts with the covariance `last`. A date then
    also has an effect of the variance `date_noise`. `missed` are the errors of predicting each date
    from those before, as large as they would be once the filter has settled at `one_step`.
    """

    series: Series
    steps: Floats
    states: Floats
    alone: Floats
    events: Floats
    level_variances: Floats
    variances: Floats
    edfs: Floats
    shocks: Floats
    last: Floats
    date_noise: float
    missed: Floats
    one_step: float

    @classmethod
    def of(cls, solved: States, k: int, steps: Floats) -> "Track":
        series, span = solved.series[k], solved.cells.spans[k]
        u, own, noise = solved.u[span], solved.own_variances(k), solved.noise[span]
        model = solved.model(k)
        filtered = kalman.gains_of(model)
        y = solved.fitted[span] - series.centre + noise * u
        missed = kalman.innovations(model, filtered.gains, y[:, None])
        scores = kalman.scores_of(model, filtered, missed, True)
        states = kalman.states_of(model, u)
        states[:, 0] += series.centre
        events, precisions = series.events * scores.events, scores.precisions
        edfs = np.sum((np.r_[model.first, model.shocks] * scores.means).reshape(2, -1), axis=0)
        edfs[0] += series.events[1] @ precisions[1]
        edfs[len(series.structure.rates)] += own @ precisions[0] + series.events[2] @ precisions[2]
        usual = filtered.variances - series.events.sum(axis=0)
        one_step = float(np.median(usual[len(usual) // 2 :]))
        settled = np.sqrt(
            np.minimum(np.maximum(one_step, noise + own) / np.maximum(usual, 1e-300), 1)
        )
        largest = np.where(
            events.any(axis=0), _LARGEST_EVENT * np.sqrt(np.maximum(one_step, noise)), np.inf
        )
        widening = 1 + _ESTIMATED / max(len(u), 2)
        shocks, of_outliers = _future_variances(series, events, one_step)
        date_noise = of_outliers + solved.has_date_noise * series.dispersion
        date_noise += (widening - 1) * np.median(noise + own)
        return cls(
            series,
            steps,
            states,
            own * u,
            events,
            np.maximum(scores.level_variances, 0),
            np.maximum(noise - noise**2 * precisions[0], 0),
            edfs,
            widening * shocks,
            widening * filtered.last,
            float(date_noise),
            np.clip(settled * missed[:, 0], -largest, largest),
            max(one_step - float(np.median(noise)), 0),
        )

    @property
    def signal(self) -> Floats:
        return np.einsum("ij,ij->i", self.states, self.series.rows) + self.alone

    def at(self, points: Points) -> Parts:
        n_past = np.searchsorted(points.steps, self.steps[-1], "right")
        past = self._past(Points(*(each[:n_past] for each in points)))
        future = self._future(Points(*(each[n_past:] for each in points)))
        return Parts(*map(np.concatenate, zip(past, future, strict=True)))

    def _past(self, points: Points) -> Parts:
        structure, steps = self.series.structure, self.steps
        passing, waves = structure.passing, slice(structure.passing.stop, None)
        disturbances = (
            np.einsum("ij,ij->i", self.states[:, passing], self.series.rows[:, passing])
            + self.alone
        )
        changes = self.states[:, waves] - self.states[-1, waves]
        seasons = np.einsum("ij,ij->i", changes, self.series.rows[:, waves])
        nearest = np.minimum(np.searchsorted(steps, points.steps), len(steps) - 1)
        is_seen = steps[nearest] == points.steps
        is_whole = is_seen & ~points.is_sparse
        level, level_variances, variances = (
            np.interp(points.steps, steps, each)
            for each in (self.states[:, 0], self.level_variances, self.variances)
        )
        # Away from its dates, the level wanders and what passes is unknown.
        before = steps[np.maximum(nearest - 1, 0)]
        away = np.minimum(np.abs(steps[nearest] - points.steps), np.abs(points.steps - before))
        level_variances += self.shocks[0] * away
        lacking = np.mean((disturbances - self.events[0] + seasons) ** 2) + self.shocks[0] * away
        return Parts(
            level,
            np.where(is_whole, disturbances[nearest], is_seen * self.events[0][nearest]),
            is_whole * seasons[nearest],
            level_variances,
            variances + ~is_whole * lacking,
        )

    def _future(self, points: Points) -> Parts:
        structure = self.series.structure
        gaps = np.diff(points.steps, prepend=np.full(2, self.steps[-1]))
        moves = structure.moves(gaps)
        rows = np.vstack([self.series.rows[-1], points.rows])
        model = kalman.Model(
            rows, gaps, moves, self.shocks, self.shocks, gaps, self.series.events[1:], 0
        )
        states, variances = (
            each[1:] for each in kalman.carried_on(model, self.states[-1], self.last)
        )
        disturbances = np.einsum(
            "ij,ij->i", states[:, structure.passing], points.rows[:, structure.passing]
        )
        of_level, of_signal = np.maximum(variances, 0).T
        return Parts(
            states[:, 0], disturbances, 0 * of_level, of_level, of_signal + self.date_noise
        )


def _future_variances(series: Series, events: Floats, one_step: float) -> tuple[Floats, float]:
    """Those of the state's shocks, and of outliers. Events will go on at the rate that they had.

    Each component is at its posterior mean, which lies above the mode.
    """
    structure, span = series.structure, max(series.gaps.sum(), 1)
    shocks = series.variances(series.logs + series.log_variances / 2)[structure.size : -1]
    outliers, breaks, passing = np.minimum(events**2, _LARGEST_EVENT**2 * one_step).sum(axis=1)
    shocks[0] += breaks / span
    shocks[structure.shaken] += passing / span / (2 * structure.rates[structure.shaken - 1])
    return shocks, outliers / len(series.gaps)
