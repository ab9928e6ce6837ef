"""A model's history, done again on other rows: the fit, and then its steps and its edits."""

from contextlib import suppress
from typing import Any

import pandas as pd

from glasskern.editing.discretize import discretize
from glasskern.editing.edit import edit
from glasskern.editing.refit import refit
from glasskern.estimators.base import with_classes
from glasskern.metrics.scored_rows import known_classes
from glasskern.model.reading.effects import INTERCEPT, Effects
from glasskern.model.record import Record
from glasskern.runtime.stored import restore
from glasskern.tables.frames import as_frame, select


def recorded_steps(record: Record) -> list[tuple[str, dict[str, Any]]]:
    """Each action but a calibration, with its arguments."""
    record.refuse_combined("cannot be fitted again, as cv would")
    changes = [change for change in record.history if change.action != "calibrate"]
    for change in changes:
        if change.arguments is None:
            raise ValueError(
                f"cv repeats each step that made the model, but what {change.action} was given is "
                "not on record, as in a file of an earlier version. Fit the model again and repeat "
                "that step, or validate it without cv on new rows."
            )
    return [(change.action, restore(change.arguments)) for change in changes]


def first_names(record: Record) -> list[Any]:
    """Of the columns that the first fit read, with any that it left out or an edit dropped."""
    before = (given["columns"] for _, given in recorded_steps(record) if "columns" in given)
    return list(next(before, record.schema.offered_names))


def first_columns(record: Record, X: Any) -> Any:
    names = first_names(record)
    return as_frame(select(X, names, "cv, which repeats the first fit,")).set_axis(names, axis=1)


def replayed(record: Record, twin: Any, X: Any, y: Any, weights: Any) -> Any:
    """The unfitted `twin`, fitted to these rows and changed as the record was, but uncalibrated.

    Nothing that the record learned is used. Classes keep its order, on which edits depend.
    """
    classes, is_ordered = record.classes, getattr(twin, "_is_ordinal", False)
    if classes:
        places = known_classes(classes, y).astype(int)
        y = pd.Series(pd.Series(classes).to_numpy()[places] if is_ordered else places, y.index)
        twin.set_params(**{"ordinal": classes} if is_ordered else {})
    model = twin.fit(X, y, sample_weight=weights)
    for action, given in recorded_steps(record):
        if action == "discretize":
            model = discretize(model, X, y, sample_weight=weights, **given)
        elif action == "refit":
            model = refit(model, X, y, sample_weight=weights)
        else:
            rows = {"X": X, "y": y, "sample_weight": weights} if given["has_rows"] else {}
            model = _edited(model, given["term"], given["effects"], rows)
    if classes and not is_ordered:
        return with_classes(model, tuple(classes[place] for place in model.classes_))
    return model


def _edited(model: Any, term: Any, effects: Any, rows: dict[str, Any]) -> Any:
    """A term or a level that this fit lacks is not there to be overruled."""
    if term != INTERCEPT:
        known = Effects.of(model._fitted)
        try:
            known.find(term)
        except (KeyError, ValueError):
            return model
        if effects is not None:
            held = {}
            for value, effect in effects.items():
                with suppress(ValueError):
                    known.asked("effects", [value], term)
                    held[value] = effect
            if not (effects := held):
                return model
    return edit(model, term, effects, reason="As before.", **rows)
