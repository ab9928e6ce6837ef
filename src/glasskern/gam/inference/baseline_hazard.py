"""A survival fit's baseline, from the clock's time back to the user's."""

from typing import cast

import numpy as np
from scipy.special import chdtrc

from glasskern.families.clock import Clock
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime.values import Floats, replace


def in_real_time(predictor: Predictor, time: int, clock: Clock) -> Predictor:
    """The term of the feature `time` becomes the log hazard in each of the clock's steps.

    That is its interval's intercept plus the log of the clock's rate, centred over the events. The
    error also holds how well each step is known within its interval: 1/events, less the interval's.
    """
    coarse, axis = predictor.term((time,)), clock.axis(clock.steps)
    by_interval = cast(TermProfile, coarse.profile)
    known, errors = cast(TermUncertainty, by_interval.uncertainty), cast(Floats, by_interval.errors)
    # Each step's interval. The time after the last event joins the last, and a missing one stays
    # so.
    intervals = by_interval.axes[0].locate(axis.points)[0]
    events = np.r_[np.add.reduceat(clock.events, clock.steps[:-1]), 0]
    logs = coarse.function(axis.knots) + np.log(clock.rates)
    mean = float(np.average(logs, weights=events))
    in_interval = np.bincount(intervals[:-1], events)
    within = np.r_[
        1 / np.maximum(events, 0.5) - 1 / np.maximum(in_interval, 0.5)[intervals[:-1]], 0
    ]
    profile = TermProfile(
        (axis,),
        np.r_[by_interval.weights.sum() * events / events.sum(), 0],
        float(np.sqrt(np.average((logs - mean) ** 2, weights=events))),
        len(clock.steps) - 2.0,
        errors=np.sqrt(errors[intervals] ** 2 + within),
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


def _constant_hazard_p_value(clock: Clock, intercepts: Floats, errors: Floats) -> float:
    """Wald's test that the intervals have one mean hazard. Steps were chosen to differ."""
    starts = clock.intervals[:-1]
    logs = np.log(clock.mean_rates(clock.intervals)) + intercepts[:-1]
    variances = np.maximum(1 / np.add.reduceat(clock.events, starts), errors[:-1] ** 2)
    square = np.sum((logs - np.average(logs, weights=1 / variances)) ** 2 / variances)
    return float(chdtrc(len(starts) - 1, square)) if len(starts) > 1 else 1.0
