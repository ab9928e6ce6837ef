"""`edit`: a model in which a person has overruled a term, with the reason on record."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.editing.held_terms import refitted_around_edits
from glasskern.editing.refitting import additive_record
from glasskern.editing.shape_breaks import new_break
from glasskern.editing.terms import (
    edited_term,
    has_cells,
    with_empty_levels_following,
    with_whole_groups,
)
from glasskern.estimators.shared.history import on_record, with_change
from glasskern.functions.axes import NumberAxis
from glasskern.model.dropping import without_column
from glasskern.model.features import CUT, TIME
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.predictors import Predictor
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.effects import INTERCEPT, Effects
from glasskern.model.record import Change, PredictionRecord
from glasskern.model.terms import Key, Term
from glasskern.runtime.stored import Stored
from glasskern.runtime.values import Floats, replace
from glasskern.tables.cells import from_seconds


def edit(
    model: Any,
    term: Any,
    effects: Any,
    *,
    reason: str,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
) -> Any:
    """A new additive model in which one term has the effects that you give.

    `explain` then shows exactly those, on the link scale. An edit that would break a shape is
    refused. The edited term has no confidence interval, and without rows the new model has no
    certificate.

    Args:
        model: A fitted additive model with one sum of terms. It is left as it is.
        term: A column, or a tuple of columns; or "(intercept)", whose `effects` is one number.
        effects: Maps levels or values to effects, with a line between values and no change outside
            them. The key None is the missing value. In a term of steps, a value stands for its
            whole bin, and a merged level for its group. A pair or a triple of levels or steps
            takes tuples. None in place of the mapping drops the term; for a column, it drops every
            term that reads it, and new rows may lack it.
        reason: Why. It is kept in `history_`, in the model file and in the report.
        X: With `y`, rows on which the intercept and the other terms are fitted again. Terms that
            were edited, and the interactions of their columns, stay as they are, and so does a
            change that was made to the intercept.
        y: Those rows' target.
        sample_weight: Those rows' weights. It is required if the model was fitted with weights.
    """
    record = additive_record(model, "edit")
    _check_arguments(record, reason, X, y, sample_weight)
    if isinstance(term, str) and term == INTERCEPT:
        return _with_intercept(model, record, effects, reason, X)
    known = Effects.of(record)
    key, before = known.find(term), known.predictors[0].without_uncertainty()
    if (name := known.name(key)) in (TIME, CUT):
        what = "the baseline hazard" if name == TIME else "the baseline at each cut"
        raise ValueError(f"The term {name!r} is {what}, which cannot be edited.")
    if isinstance(effects, pd.Series):
        effects = effects.to_dict()
    new = None if effects is None else _edited(known, key, term, effects)
    is_barred = new is None and len(key) == 1 and key[0] < len(record.schema.columns)
    terms = tuple(filter(None, (new if each.key == key else each for each in before.terms)))
    if is_barred:
        terms = tuple(
            t for t in terms if all(key[0] not in record.sources_of(k) for k in t.features)
        )
    if all(known.name(each.key) in (TIME, CUT) for each in terms):
        raise ValueError(f"{known.name(key)!r} is the model's last term, so it cannot be dropped.")
    changed = {*key, *(j for each in before.terms if each not in terms for j in each.features)}
    _refuse_broken_shapes(known, sorted(changed), terms)
    edited = _overruled(record, replace(before, terms=terms))
    if is_barred and key[0] not in record.roles.values():  # A premium's exposure may have terms.
        edited = without_column(edited, key[0])
    if X is not None:
        record.refuse_combined("cannot be fitted around an edit")
        edited, _ = refitted_around_edits(model, edited, X, y, sample_weight)
    shown = "dropped" if effects is None else _listed(effects)
    n_rows = None if X is None else edited.n_rows
    columns = {"columns": record.schema.offered_names} if is_barred else {}
    given = on_record(term=term, effects=effects, has_rows=X is not None, **columns)
    return with_change(model, edited, _change(str(known.name(key)), shown, reason, given, n_rows))


def _change(term: str, effects: str, reason: str, given: Stored, n_rows: int | None) -> Change:
    """The edit as `history_` and the model file hold it."""
    return Change(
        "edit", {"term": term, "effects": effects, "reason": reason, "refitted_rows": n_rows}, given
    )


def _with_intercept(model: Any, record: PredictionRecord, value: Any, reason: str, X: Any) -> Any:
    if isinstance(record.head, HazardHead):
        raise ValueError("A survival model's intercept is its baseline, which cannot be edited.")
    if X is not None:
        raise ValueError("The intercept is edited without rows, since a fit would undo the edit.")
    if not _is_finite(value):
        raise ValueError(f"The intercept must be one finite number; got {value!r}.")
    predictor = replace(record.predictors[0].without_uncertainty(), intercept=float(value))
    loading = record.loading + predictor.intercept - record.predictors[0].intercept
    edited = replace(_overruled(record, predictor), loading=loading)
    given = on_record(term=INTERCEPT, effects=value, has_rows=False)
    return with_change(model, edited, _change(INTERCEPT, repr(float(value)), reason, given, None))


def _overruled(record: PredictionRecord, predictor: Predictor) -> PredictionRecord:
    """The record with this predictor, and without what held only for the fitted one."""
    predictors = (predictor.without_facts("p_value", "concurvity"),)
    return replace(record, predictors=predictors, certificate=None, training_predictions=None)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _check_arguments(record: PredictionRecord, reason: Any, X: Any, y: Any, weights: Any) -> None:
    if not (isinstance(reason, str) and reason.strip()):
        raise ValueError(f"reason must say in words why the term is edited; got {reason!r}.")
    if (X is None) != (y is None) or (X is None and weights is not None):
        raise ValueError(
            "To fit the other terms again, give X and y. Else give neither, and no weights."
        )
    if "dispersion" in record.head.readable:
        raise ValueError(
            "An edited model has no prediction intervals, which is all that a varying dispersion "
            'serves. Fit with dispersion="auto" to edit.'
        )
    if len(record.predictors) > 1:
        raise ValueError(
            "edit takes one sum of terms, and this model has one for each of its "
            "classes. Fit an AdditiveClassifier to one class against the rest, or with ordinal."
        )


def _edited(known: Effects, key: Key, address: Any, effects: Any) -> Term:
    name, axes = known.name(key), known.profile(key).axes
    if not (isinstance(effects, Mapping) and effects):
        raise ValueError(
            f"effects must map values of {name!r} to numbers, or be None; got {effects!r}."
        )
    for value, effect in effects.items():
        if not _is_finite(effect):
            raise ValueError(
                f"The effect of {name!r} at {value!r} must be a finite number; got {effect!r}."
            )
    if len(axes) > 1 and not all(map(has_cells, axes)):
        raise ValueError(
            f"The term {name!r} is a smooth surface, which has no cells to set. Drop it with None, "
            "or discretize the model first."
        )
    asked = known.asked("effects", list(effects), address)
    numbers = np.array(list(effects.values()), float)
    _refuse_contradictions(known, key, asked, numbers)
    values, numbers = with_whole_groups(known.columns(key), asked.encoded, numbers)
    term, column = edited_term(known.term(key), values, numbers), known.columns(key)[0]
    if len(key) > 1 or not (column.has_levels and known.profile(key).weights[:-2].any()):
        return term
    terms = tuple(term if each.key == key else each for each in known.predictors[0].terms)
    after = replace(known.predictors[0], terms=terms, covariance_root=None)
    pooled = known.record.head.pooled
    return with_empty_levels_following(known.term(key), after, column, values[0], pooled)


def _refuse_contradictions(known: Effects, key: Key, asked: AskedValues, effects: Floats) -> None:
    name, places = known.name(key), []
    axes = known.profile(key).axes
    for axis, column, x in zip(axes, known.columns(key), asked.encoded, strict=True):
        period = axis.period if isinstance(axis, NumberAxis) else None
        plain = x[~np.isin(x, getattr(axis, "special", ()))]
        if period and ((plain < 0) | (plain >= period)).any():
            raise ValueError(
                f"{name!r} wraps around, so its values are from 0 to under {period:g}."
            )
        places.append(axis.locate(x)[0] if has_cells(axis) else np.nan_to_num(x, nan=np.inf))
        if column.merged:
            places[-1] = column.leaders[axis.locate(x)[0]]
    first: dict[tuple[Any, ...], int] = {}
    for i, place in enumerate(zip(*places, strict=True)):
        if effects[first.setdefault(place, i)] != effects[i]:
            both = [asked.given[0].tolist()[k] for k in (first[place], i)]
            raise ValueError(
                f"effects gives {both[0]!r} and {both[1]!r} different effects, but in "
                f"{name!r} they are one band or level, or one group of levels."
            )


def _refuse_broken_shapes(known: Effects, features: Sequence[int], after: Sequence[Term]) -> None:
    for j in (j for j in features if (j,) in known.keys):
        column, words = known.record.features[j], known.profile((j,)).shape
        left = [term.key for term in after if j in term.key]
        for word in words if left else ():
            if ends := new_break(known.predictors[0].terms, after, j, word):
                low, high = (
                    column.levels[int(x)] if column.has_levels else _shown(x, column.kind)
                    for x in ends
                )
                place = f"at {low}" if low == high else f"from {low} to {high}"
                if len(left) > 1:
                    place += ", with its interactions at their least favourable"
                raise ValueError(
                    f"Column {column.name!r} is {word}, and this edit would break that {place}."
                )


def _shown(x: float, kind: Any) -> str:
    return f"{x if abs(x) > 1e-100 else 0:.12g}" if kind == "number" else str(from_seconds(x, kind))


def _listed(effects: Mapping[Any, Any]) -> str:
    return "; ".join(f"{'gap' if v is None else v}: {float(e)!r}" for v, e in effects.items())
