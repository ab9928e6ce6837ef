"""What `edit`, `discretize` and `refit` share: which models they take, and fitting one again."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from glasskern.editing.empty_nodes import with_old_effects
from glasskern.estimators.base import fitted_record
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.shared.additive import Additive
from glasskern.functions.axes import NumberAxis
from glasskern.model.features import CalendarFeature
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.regression import has_hurdle
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import Floats, replace
from glasskern.tables.frames import as_frame, as_list, as_name, is_dask_frame, select


def additive_record(model: Any, function: str) -> PredictionRecord:
    fitted_record(model)
    if not isinstance(model, Additive):
        raise ValueError(
            f"{function} takes AdditiveClassifier, AdditiveRegressor or AdditiveSurvival, and this "
            f"is {type(model).__name__}."
        )
    if has_hurdle(model._fitted):
        raise ValueError(
            f"{function} takes one sum of terms, and a hurdle has two. Fit a model without it, "
            'such as family="tweedie"; or one of the chance and one of the size.'
        )
    if model._fitted.causes:
        raise ValueError(
            f"{function} takes one sum of terms, and competing risks have one for each cause. Fit "
            "an AdditiveSurvival to one cause, with the others as censored, for its hazard ratios."
        )
    return model._fitted


def refitted(model: Additive, revision: Revision, X: Any, y: Any, weights: Any) -> PredictionRecord:
    """The choices of the first fit stand: its family, its classes' order, and its cycles."""
    record, fitter = revision.record, copy.copy(model)
    record.refuse_unweighted(weights)
    chosen = _arguments_of(model, record)
    fitter.set_params(**{name: chosen[name] for name in chosen.keys() & fitter.get_params().keys()})
    if any(change.action == "refit" for change in record.history):
        # It may hold effects that no rows of its own stand for, which this fit must not lose.
        revision = dataclasses.replace(revision, allows_empty=True)
    fitter._revision = revision
    found: PredictionRecord = fitter.fit(_own_columns(record, X), y, weights)._fitted
    if revision.allows_empty:
        found = with_old_effects(record, _with_held_as_before(found, revision))
    # The terms and their steps were chosen by the fit before, so no test of them would hold.
    predictors = tuple(
        replace(each.without_facts("p_value"), intercept=each.intercept + record.loading)
        for each in found.predictors
    )
    return replace(found, predictors=predictors, history=record.history, loading=record.loading)


def level_variance(effects: Effects, j: int) -> float | None:
    """At REML's optimum, the prior variance is the levels' mean of effect² + its error²."""
    squares = []
    for term in (predictor.term((j,)) for predictor in effects.predictors):
        if term.errors is None:
            return None
        seen = np.flatnonzero(term.weights[:-2])
        squares.append(term.table()[seen].var() + np.mean(term.errors[seen] ** 2))
    return float(np.mean(squares)) or None


def steps_of(record: PredictionRecord) -> dict[int, Floats]:
    """For each feature that is cut into bins, the knots at which they start."""
    return {
        term.features[0]: axis.knots[: -1 if axis.period else None]
        for term in record.predictors[0].terms
        if len(term.key) == 1 and isinstance(axis := term.axes[0], NumberAxis) and axis.stepped
    }


def _with_held_as_before(found: PredictionRecord, revision: Revision) -> PredictionRecord:
    """A fit gives each level without rows a new level's effect, even in a term that it holds."""
    held, (first, *others) = {term.key: term for term in revision.held}, found.predictors
    terms = []
    for term in first.terms:
        if (old := held.get(term.key)) and old.profile and term.profile:
            term = replace(old, profile=replace(old.profile, concurvity=term.profile.concurvity))
        terms.append(term)
    return replace(found, predictors=(replace(first, terms=tuple(terms)), *others))


def _arguments_of(model: Additive, record: PredictionRecord) -> dict[str, Any]:
    """Those that name just the record's terms, since edits may have dropped some."""
    effects, names = Effects.of(record), record.schema.names
    present = {column.name for column in record.features}

    def of_present(by_term: Any) -> dict[Any, Any]:
        terms = {effects.name(key) for key in effects.keys}
        return {
            term: value
            for term, value in (by_term or {}).items()
            if term in terms or {*map(as_name, as_list(term))} <= present
        }

    time = None if record.time is None else names[record.time]
    cycles: dict[Any, list[str]] = {} if time is None else {time: []}
    for each in record.derived:
        if isinstance(each, CalendarFeature):
            cycles.setdefault(names[each.source], []).append(each.cycle)
    arguments = {
        "family": getattr(model, "family_", None),
        "power": getattr(model, "power_", 1.5),
        "interactions": "auto",  # The revision has its own list.
        "max_order": 3,
        "shapes": of_present(model.shapes),
        "time": time,
        "holidays": None,  # The revision has their tables.
        "series": None,  # The revision has its own.
        "cycles": of_present(getattr(model, "cycles", None)) | cycles,
    }
    if isinstance(model.smoothing, Mapping):
        arguments["smoothing"] = of_present(model.smoothing)
    if hasattr(model, "order_"):
        arguments["ordinal"] = record.classes
    return arguments


def _own_columns(record: PredictionRecord, X: Any) -> Any:
    """As `predict` finds them: by name, among any others."""
    names = record.schema.names
    if is_dask_frame(X):
        select(X._meta, names, "the model")  # Refuses a table that lacks one.
        return X[names]
    return as_frame(record.schema.select(X)).set_axis(names, axis=1)
