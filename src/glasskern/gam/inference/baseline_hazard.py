"""A survival fit's baseline, from the clock's time back to the user's."""

from typing import cast

import numpy as np
from scipy.special import chdtrc

from glasskern.families.clock import Clock
from glasskern.families.hazard import Hazard
from glasskern.functions.grids import Grid
from glasskern.model.hazards import EMPTY_STEP
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime.values import Floats, replace


def in_real_time(predictor: Predictor, time: int, clock: Clock) -> Predictor:
    """The term of the feature `time` becomes the log hazard in each of the clock's steps.

    That is its interval's intercept plus the log of the clock's rate, centred over the events. The
    error also holds how well each step is known within its interval: 1/events, less the interval's.

    Steps follow chance clusters of events. The most extreme run of n of the N events lies about
    √(2·log(N/n)/n) from its true log hazard, so a step's own error holds that too. A cumulative
    hazard does not depend on where the steps fall, and so its error does not.
    """
    coarse, axis = predictor.term((time,)), clock.axis(clock.steps)
    by_interval = cast(TermProfile, coarse.profile)
    known, errors = cast(TermUncertainty, by_interval.uncertainty), cast(Floats, by_interval.errors)
    # Each step's interval. The time after the last event joins the last, and missing stays missing.
    intervals = by_interval.axes[0].locate(axis.points)[0]
    events = np.r_[np.add.reduceat(clock.events, clock.steps[:-1]), 0]
    logs = coarse.function(axis.knots) + np.log(clock.rates)
    mean = float(np.average(logs, weights=events))
    in_interval = np.bincount(intervals[:-1], events)
    of_interval = 1 / np.maximum(in_interval, EMPTY_STEP)[intervals[:-1]]
    within = np.r_[1 / np.maximum(events, EMPTY_STEP) - of_interval, 0]
    in_step = np.maximum(events, 1)
    chosen = np.r_[2 * np.log(in_step.sum() / in_step) / in_step, 0]
    profile = TermProfile(
        (axis,),
        np.r_[by_interval.weights.sum() * events / events.sum(), 0],
        float(np.sqrt(np.average((logs - mean) ** 2, weights=events))),
        len(clock.steps) - 2.0,
        errors=np.sqrt(errors[intervals] ** 2 + within + chosen),
        uncertainty=TermUncertainty(
            (),
            np.sqrt(known.independent[intervals] ** 2 + within),
            tuple(factor[:, intervals] for factor in known.factors),
        ),
        p_value=_constant_hazard_p_value(
            clock, coarse.function(by_interval.axes[0].points), errors
        ),
    )
    fine = Term((time,), axis.function(np.r_[logs - mean, 0]), profile)
    terms = tuple(fine if term is coarse else term for term in predictor.terms)
    return replace(predictor, intercept=predictor.intercept + mean, terms=terms)


def with_strata(predictor: Predictor, time: int, family: Hazard) -> Predictor:
    """Any strata become a pair with the time, whose steps are those of all their clocks.

    Its weights are the events that each level is fitted to have in each step.
    """
    if not (strata := family.strata):
        return predictor
    clock, ratios = family.clock, family.ratios
    steps = np.union1d(clock.steps, 1 + np.flatnonzero(np.diff(ratios).any(axis=0)))
    fitted = np.add.reduceat(strata.expected(clock) * ratios, steps[:-1], axis=1)
    seen = np.maximum(strata.events.sum(axis=1, keepdims=True), EMPTY_STEP)
    fitted *= seen / np.maximum(fitted.sum(axis=1, keepdims=True), 1e-300)
    logs = np.log(ratios[:, steps[:-1]])
    errors = np.array([_of_own_steps(*each) for each in zip(logs, fitted, strict=True)]) ** -0.5
    # The time after the last event, and a missing one, have the common baseline.
    logs, fitted, errors = (np.pad(each, ((0, 0), (0, 2))) for each in (logs, fitted, errors))
    axes = strata.axis, clock.axis(steps)
    profile = TermProfile(
        axes,
        fitted * (predictor.term((time,)).weights.sum() / fitted.sum()),
        float(np.sqrt(np.average(logs**2, weights=fitted))),
        float(np.count_nonzero(np.diff(ratios))),
        errors=errors,
        uncertainty=TermUncertainty((), errors),
    )
    pair = Term((strata.column, time), Grid(axes, logs), profile)
    return replace(predictor, terms=(*predictor.terms, pair))


def _of_own_steps(logs: Floats, events: Floats) -> Floats:
    """The events in the run of equal `logs` that each step belongs to."""
    runs = np.r_[0, np.cumsum(np.diff(logs) != 0)]
    return np.maximum(np.bincount(runs, events), EMPTY_STEP)[runs]


def _constant_hazard_p_value(clock: Clock, intercepts: Floats, errors: Floats) -> float:
    """Wald's test that the intervals have one mean hazard. Steps were chosen to differ."""
    starts = clock.intervals[:-1]
    logs = np.log(clock.mean_rates(clock.intervals)) + intercepts[:-1]
    variances = np.maximum(1 / np.add.reduceat(clock.events, starts), errors[:-1] ** 2)
    square = np.sum((logs - np.average(logs, weights=1 / variances)) ** 2 / variances)
    return float(chdtrc(len(starts) - 1, square)) if len(starts) > 1 else 1.0
