"""A survival record at the times that a user asks about."""

from functools import partial
from typing import Any, cast

import numpy as np

from glasskern.functions.axes import LevelAxis
from glasskern.model.features import TimeFeature
from glasskern.model.hazards import Steps
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.hazard import CompetingHead, HazardHead
from glasskern.model.heads.mean import MeanHead
from glasskern.model.reading.contrasts import contrast
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord, Record
from glasskern.runtime.values import Floats, replace
from glasskern.tables.causes import place_among
from glasskern.tables.cells import from_seconds
from glasskern.tables.spans import read_times
from glasskern.tables.targets import Label


def encoded_times(record: Record, times: Any, argument: str = "times") -> Floats:
    if not (isinstance(record, PredictionRecord) and isinstance(record.head, HazardHead)):
        raise ValueError("times is for a survival model, AdditiveSurvival, and this is not one.")
    return read_times(times, record.head.target.is_span, argument)


def at_time(record: PredictionRecord, at: Any) -> PredictionRecord:
    """The record whose terms are read at that time. None is its horizon."""
    if at is None:
        return record
    times = encoded_times(record, at, "at")
    if len(times) != 1:
        raise ValueError(f"at takes one time; got {len(times)}.")
    return replace(record, derived=(replace(record.derived[0], at=float(times[0])),))


def hazard_contrast(
    record: PredictionRecord, address: object, base: Any, value: Any, level: float, at: Any
) -> Any:
    effects, time = Effects.of(at_time(record, at)), len(record.schema.columns)
    if time not in effects.find(address):
        if at is None:  # Among steps without events, a mean of logs would say nothing.
            effects = Effects.of(_without_strata(record))
        feature = cast(TimeFeature, effects.record.derived[0])
        found = contrast(
            effects, address, base, value, level, {} if at is None else {time: feature.at}
        )
        if any((j, time) in effects.keys for j in effects.find(address)):
            when = f"at {from_seconds(feature.at, feature.column.kind)}"
            found.columns.name = "over the follow-up" if at is None else when
        return found
    if at is not None:
        raise ValueError(f"The term {address!r} has its own times, in base and value. Drop at.")
    found = contrast(effects, address, base, value, level)
    # The baseline's steps were chosen because they differ, so no interval between two would hold.
    found[found.filter(regex="lower|upper").columns] = np.nan
    return found


def _without_strata(record: PredictionRecord) -> PredictionRecord:
    (predictor,) = record.predictors
    terms = tuple(term for term in predictor.terms if term is not record.strata)
    return replace(record, predictors=(replace(predictor, terms=terms),))


def with_times(record: Record, times: Any) -> Record:
    """The record whose outputs also hold the survival to each time. None is no time."""
    if times is None:
        return record
    distinct = tuple(dict.fromkeys(encoded_times(record, times).tolist()))
    return replace(record, head=replace(cast(PredictionRecord, record).head, times=distinct))


def survival(
    record: PredictionRecord, X: Floats, times: Floats, n_jobs: int | None = None
) -> Floats:
    return np.exp(-cumulative_hazards(record, X, times, n_jobs))


def cause_place(record: PredictionRecord, cause: object) -> int | None:
    """Among the record's causes, from 0. None stands for any cause."""
    return None if cause is None else place_among(record.causes, cause)


def cause_number(record: PredictionRecord, cause: object) -> int | None:
    """As lifetimes hold it, from 1."""
    return None if (place := cause_place(record, cause)) is None else place + 1


def lacks_cause(record: PredictionRecord, cause: Label | None) -> bool:
    """Of another record's causes, which may be text where these are numbers."""
    return cause is not None and str(cause) not in map(str, record.causes)


def risks_from(
    record: PredictionRecord,
    X: Floats,
    start: float,
    times: Floats,
    cause: Label | None,
    n_jobs: int | None = None,
) -> Floats:
    """Given survival to `start`, which is all that rows with late entry can tell of."""
    if lacks_cause(record, cause):  # A fold's fit may lack a rare one.
        return np.zeros((len(X), len(times)))
    found = risks(record, X, np.r_[start, times], cause_place(record, cause), n_jobs)
    if not start:
        return found[:, 1:]
    entered = np.maximum(survival(record, X, np.array([start]), n_jobs), np.finfo(float).tiny)
    return np.clip((found[:, 1:] - found[:, :1]) / entered, 0, 1)


def risks(
    record: PredictionRecord,
    X: Floats,
    times: Floats,
    cause: int | None,
    n_jobs: int | None = None,
) -> Floats:
    """Rows × times: the cumulative incidence of the cause at this place, or of any event."""
    if cause is None:
        return -np.expm1(-cumulative_hazards(record, X, times, n_jobs))
    head = cast(CompetingHead, record.head)
    incidences = partial(head.incidences, times=times.tolist(), place=cause)
    return np.minimum(record.compute_matrix(incidences, X, n_jobs), 1)


def cumulative_hazards(
    record: PredictionRecord, X: Floats, times: Floats, n_jobs: int | None = None
) -> Floats:
    """Rows × times, for an encoded table and encoded times."""
    hazards = partial(_head(record).cumulative_hazards, times=times.tolist())
    return record.compute_matrix(hazards, X, n_jobs)


def _head(record: PredictionRecord) -> HazardHead:
    return cast(HazardHead, record.head)


def at_horizon(record: PredictionRecord) -> PredictionRecord:
    """The model as a sum of terms under a log link, if no effect changes with time.

    H(horizon) = exp(log H₀(horizon) + the columns' effects). A stratum's effect takes in its own
    H₀.
    """
    time, predictor = len(record.schema.columns), record.predictor(LINEAR)
    steps, horizon = Steps.of(predictor), np.array([_head(record).horizon])
    strata = [steps.strata] if steps.strata else []
    if changing := steps.pairs or [t for t in strata if not isinstance(t.axes[0], LevelAxis)]:
        raise ValueError(
            f"The effect of column {record.schema.names[changing[0].features[0]]!r} changes with "
            "time, so no one table gives the prediction. Fit an AdditiveSurvival with "
            "proportional=True."
        )
    common = float(np.log(steps._replace(strata=None).integrals(horizon).item()))
    steady = predictor.without_uncertainty().without_feature(time)
    terms = {term.key: term for term in steady.terms}
    for pair in strata:
        term = terms[pair.features[:1]]
        effects = term.table() + np.log(steps.integrals(horizon)[:, 0]) - common
        terms[term.key] = replace(term, function=term.axes[0].function(effects))
    steady = replace(steady, intercept=common, terms=tuple(terms.values()))
    return replace(record, predictors=(steady,), head=MeanHead("log", "poisson"), derived=())
