"""What `edit` and `discretize` share: which models they take, and fitting one again."""

import copy
from collections.abc import Iterator
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.shared.additive import Additive
from glasskern.model.calendar import CalendarFeature
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import replace
from glasskern.tables.frames import as_frame, is_dask_frame, select


def additive_record(model: Any, function: str) -> PredictionRecord:
    fitted_record(model)
    if not isinstance(model, Additive):
        raise ValueError(
            f"{function} takes AdditiveClassifier, AdditiveRegressor or AdditiveSurvival, and this "
            f"is {type(model).__name__}."
        )
    return model._fitted


def refitted(model: Additive, revision: Revision, X: Any, y: Any, weights: Any) -> PredictionRecord:
    """The choices of the first fit stand: its family, its classes' order, and its cycles."""
    record, fitter = revision.record, copy.copy(model)
    chosen: dict[str, Any] = {"family": getattr(model, "family_", None)}
    if getattr(model, "_is_ordinal", False):
        chosen["ordinal"] = record.classes
    if isinstance(model.interactions, Iterator):  # The first fit has used it up.
        chosen["interactions"] = "auto"
    names = record.schema.names
    cycles: dict[Any, list[str]] = {} if record.time is None else {names[record.time]: []}
    for each in record.derived:
        if isinstance(each, CalendarFeature):
            cycles.setdefault(names[each.source], []).append(each.cycle)
    chosen["cycles"] = dict(getattr(model, "cycles", None) or {}) | cycles
    fitter.set_params(**{name: chosen[name] for name in chosen.keys() & fitter.get_params().keys()})
    fitter._revision = revision
    found: PredictionRecord = fitter.fit(_own_columns(record, X), y, weights)._fitted
    # The terms and their steps were chosen by the fit before, so no test of them would hold.
    predictors = tuple(map(without_p_values, found.predictors))
    return replace(found, predictors=predictors, history=record.history)


def _own_columns(record: PredictionRecord, X: Any) -> Any:
    """As `predict` finds them: by name, among any others."""
    names = record.schema.names
    if is_dask_frame(X):
        select(X._meta, names, "the model")  # Refuses a table that lacks one.
        return X[names]
    return as_frame(select(X, names, "the model")).set_axis(names, axis=1)


def without_p_values(predictor: Predictor) -> Predictor:
    terms = (
        replace(term, profile=term.profile and replace(term.profile, p_value=None))
        for term in predictor.terms
    )
    return replace(predictor, terms=tuple(terms))
