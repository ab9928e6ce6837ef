"""How well a survival model knows a risk, by the delta method.

An outcome is a function of each cause's hazard in each step of time. Its *slopes* are its
derivatives by the logs of those. The causes' fits are independent, so their variances add.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtri

from glasskern.model.computation import Computation
from glasskern.model.hazards import (
    EMPTY_STEP,
    LARGEST_HAZARD,
    Steps,
    cumulative_hazard,
    mean_way_through,
    step_edges,
)
from glasskern.model.heads.hazard import EventCounts, HazardHead
from glasskern.model.predictors import Features, Predictor, unshared_variance
from glasskern.model.reading.confidence import refuse_edited
from glasskern.model.reading.contrasts import widened_root
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, Ints

# An incidence that is nearer to 1 has lost the digits that its interval needs.
_ALL_BUT_ONE = 1 - 1e-12
_TINY = 1e-300


class Course(NamedTuple):
    """Some rows between rising `edges` of time. `hazards` is causes × steps × rows."""

    edges: Floats
    hazards: Floats

    @classmethod
    def of(cls, head: HazardHead, rows: Computation[Floats], times: Floats) -> "Course":
        edges = step_edges(map(rows.fitted, head.predictors), times.tolist())
        totals = [cumulative_hazard(rows, name, edges) for name in head.predictors]
        return cls(np.array(edges), np.diff(totals, axis=1))

    def until(self, time: float) -> Floats:
        """Steps × 1: 1 for each that ends by then, and else 0."""
        return (self.edges[1:, None] <= time).astype(float)

    def time_lost(self, time: float) -> Floats:
        """Steps × rows: from the mean time of an event within each, until then."""
        ways = mean_way_through(self.hazards.sum(axis=0)) * np.diff(self.edges)[:, None]
        return np.asarray(self.until(time) * (time - self.edges[:-1, None] - ways))

    def outcome(self, worths: Floats, cause: int | None) -> tuple[Floats, Floats]:
        """Σ (a step's worth)·(the chance of the event in it), and its slopes."""
        whole = self.hazards.sum(axis=0)
        survival = np.exp(-np.cumsum(whole, axis=0))
        lost = np.vstack([np.ones(whole.shape[1]), survival])[:-1] * -np.expm1(-whole)
        shares = self.hazards / np.maximum(whole, _TINY)
        own = worths * (1 if cause is None else shares[cause])
        gains = own * lost
        later = np.cumsum(gains[::-1], axis=0)[::-1] - gains
        slopes = self.hazards * (own * survival - later)
        if cause is not None:
            slopes -= gains * shares
            slopes[cause] += gains
        return gains.sum(axis=0), slopes


class HazardErrors:
    """One cause's predictor and what it rests on, for slopes in the steps between these edges."""

    def __init__(self, predictor: Predictor, counts: EventCounts, edges: Floats) -> None:
        self.predictor, self.steps, self.starts = predictor, Steps.of(predictor), counts.intervals
        self.time = self.steps.baseline.features[0]
        self.steady = [term for term in predictor.terms if self.time not in term.features]
        knots, weights = self.steps.knots, (self.steps.strata or self.steps.baseline).weights
        events = np.atleast_2d(weights)[:, : len(knots)] * (counts.n_events / weights.sum())
        self._in_step, self._in_interval = (_members(k, edges[:-1]) for k in (knots, self.starts))
        self._of_intervals = np.maximum(_members(self.starts, knots) @ events.sum(axis=0), _TINY)
        # A new level has the baseline of all the rows.
        self._events = np.where(events.any(axis=1, keepdims=True), events, events.sum(axis=0))

    def shared(self, feature: Features, slopes: Floats, at_rows: Floats) -> Floats:
        """Shared functions × rows, times the slopes. `at_rows` is the predictor's `shared_at`."""
        found = at_rows * slopes.sum(axis=0)
        for term in (self.steps.baseline, *self.steps.pairs):
            if span := self.predictor.span_of(term.key):
                at_horizon = _shared_at(term, feature)
                for at, slope in self.intervals(feature, slopes):
                    found[span] += slope * (_shared_at(term, at) - at_horizon)
        return found

    def intervals(self, feature: Features, slopes: Floats) -> Iterator[tuple[Features, Floats]]:
        """The rows at the start of each, and their slopes in it. Later ones may have none."""
        for start, slope in zip(self.starts, self._in_interval @ slopes, strict=True):
            if slope.any() or start == self.starts[0]:
                yield _with_value(feature, self.time, start), slope

    def strata(self, feature: Features) -> Ints:
        if not (pair := self.steps.strata):
            return np.zeros(len(feature(0)), int)
        return pair.axes[0].locate(feature(pair.features[0]))[0]

    def by_stratum(self, feature: Features, slopes: Floats) -> Floats:
        """Steps × strata: the totals of the rows' slopes."""
        return np.asarray(slopes @ np.eye(len(self._events))[self.strata(feature)])

    def shape_variance(self, slopes: Floats, strata: Ints) -> Floats:
        """Σ g²/e − (Σ g)²/Σ e, over the baseline's own steps with the slopes g and e events.

        That is Nelson and Aalen's variance, less that of the hazard's height.
        """
        events, slopes = self._events[strata].T, self._in_step @ slopes
        return _shape_variance(slopes, np.where(events > 0, events, EMPTY_STEP))

    def coarse_shape_variance(self, slopes: Floats) -> Floats:
        """The same over the intervals. The fit's covariance holds this in the place of that."""
        return _shape_variance(self._in_interval @ slopes, self._of_intervals[:, None])

    @cached_property
    def _widened_root(self) -> Floats:
        return widened_root(self.predictor)

    def variances(self, feature: Features, slopes: Floats, at_rows: Floats) -> Floats:
        """Of each row's own outcome."""
        loadings = self._widened_root @ self.shared(feature, slopes, at_rows)
        found = np.sum(loadings**2, axis=0) - self.coarse_shape_variance(slopes)
        found += slopes.sum(axis=0) ** 2 * unshared_variance(self.steady, feature)
        for at, slope in self.intervals(feature, slopes) if self.steps.pairs else ():
            found += slope**2 * unshared_variance(self.steps.pairs, at)
        return np.maximum(found, 0) + self.shape_variance(slopes, self.strata(feature))


def _with_value(feature: Features, place: int, value: float) -> Features:
    return lambda j: np.full(len(feature(0)), value) if j == place else feature(j)


def _shared_at(term: Term, feature: Features) -> Floats:
    assert term.uncertainty
    return np.array(term.uncertainty.shared_at(term.axes, list(map(feature, term.features))))


def _members(starts: Floats, times: Floats) -> Floats:
    """Starts × times: 1 where a time lies in the span from that start."""
    return np.eye(len(starts))[:, np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]


def _shape_variance(slopes: Floats, events: Floats) -> Floats:
    return np.asarray(np.sum(slopes**2 / events, 0) - slopes.sum(axis=0) ** 2 / events.sum(axis=0))


def hazard_errors(record: PredictionRecord, times: Floats) -> list[HazardErrors]:
    """One for each cause, to go with the `Course` to these times."""
    refuse_edited(record)
    head = cast(HazardHead, record.head)
    if not head.counts:
        raise ValueError("This model's file lacks the counts that an interval needs. Refit it.")
    predictors = list(map(record.predictor, head.predictors))
    edges = np.array(step_edges(predictors, times.tolist()))
    return [HazardErrors(*each, edges) for each in zip(predictors, head.counts, strict=True)]


def risk_bounds(
    record: PredictionRecord,
    X: Floats,
    times: Floats,
    cause: int | None,
    level: float,
    n_jobs: int | None,
) -> Floats:
    """Rows × times × 2, for the survival S or for a cause's incidence 1 − S.

    The interval is symmetric in log(−log S).
    """
    head, causes = cast(HazardHead, record.head), hazard_errors(record, times)
    z = ndtri(0.5 + level / 2)

    def bounds(rows: Computation[Floats]) -> Iterator[Floats]:
        course = Course.of(head, rows, times)
        shared = [each.predictor.shared_at(rows.feature) for each in causes]
        for time in times:
            if cause is None:
                slopes = course.hazards * course.until(time)
                hazard = slopes.sum(axis=(0, 1))
            else:
                risk, slopes = course.outcome(course.until(time), cause)
                risk = np.minimum(risk, _ALL_BUT_ONE)
                hazard, slopes = -np.log1p(-risk), slopes / (1 - risk)
            each = zip(causes, slopes / np.maximum(hazard, _TINY), shared, strict=True)
            variance = sum(own.variances(rows.feature, *given) for own, *given in each)
            factor = np.exp(np.minimum(z * np.sqrt(variance), np.log(LARGEST_HAZARD) / 2))
            least, most = hazard / factor, hazard * factor
            yield from np.exp([-most, -least]) if cause is None else -np.expm1([-least, -most])

    return record.compute_matrix(bounds, X, n_jobs).reshape(len(X), len(times), 2)
