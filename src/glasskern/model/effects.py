"""An additive record as frames that a person can read."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.functions.sums import Term
from glasskern.model.record import AdditiveRecord
from glasskern.rows.roles import role_values
from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds
from glasskern.tables.frames import Name, as_list
from glasskern.tables.schema import Column, Schema

INTERCEPT = "(intercept)"
OFFSET = "(offset)"
BAND_LEVEL = 0.9


def term_name(term: Term, schema: Schema) -> Name:
    names = [schema.names[j] for j in term.columns]
    return names[0] if len(names) == 1 else " & ".join(map(str, names))


def term_position(record: AdditiveRecord, address: object) -> int:
    """The place of the term that a user addressed by its column, its two columns, or its name."""
    terms = record.scores[0].function.terms
    names = [term_name(term, record.schema) for term in terms]
    if isinstance(address, str) and address in names:
        return names.index(address)
    wanted = sorted(record.schema.position(name, "term") for name in as_list(address))
    for position, term in enumerate(terms):
        if sorted(term.columns) == wanted:
            return position
    pairs = [name for name, term in zip(names, terms, strict=True) if len(term.columns) == 2]
    raise ValueError(f"The model has no term {address!r}. Its pairs are {pairs}.")


def explanation(record: AdditiveRecord, X: Floats, index: Any) -> Any:
    offset, frames = role_values(X, record.schema, record.offset, "offset"), []
    for score in record.scores:
        terms = score.function.terms
        effects = [np.full(len(X), score.function.intercept), *(term(X) for term in terms)]
        names = [INTERCEPT, *(term_name(term, record.schema) for term in terms)]
        if offset is not None:
            effects.insert(1, offset)
            names.insert(1, OFFSET)
        frames.append(pd.DataFrame(np.column_stack(effects), index=index, columns=names))
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, axis=1, keys=record.classes, names=["class", "term"])


def curve_frame(record: AdditiveRecord, position: int, output: int = 0) -> Any:
    """One score's term, with a row for each slot or pair of slots that is worth showing."""
    score = record.scores[output]
    term, profile = score.function.terms[position], score.profiles[position]
    slots = np.indices(profile.weights.shape).reshape(len(profile.axes), -1)
    columns, shown = {}, np.ones(slots.shape[1], bool)
    for k, (axis, j, suffix) in enumerate(
        zip(profile.axes, term.columns, ("", "_2"), strict=False)
    ):
        values, kinds = slot_labels(axis, record.schema.columns[j])
        columns[f"value{suffix}"] = pd.Series([values[slot] for slot in slots[k]], dtype=object)
        columns[f"kind{suffix}"] = np.array(kinds)[slots[k]]
        is_reached = np.bincount(slots[k], profile.weights.ravel()) > 0
        shown &= (np.isin(kinds, ["value", "special"]) | is_reached)[slots[k]]
    effects = term.function(
        *(axis.points[slot] for axis, slot in zip(profile.axes, slots, strict=True))
    )
    reach = (
        np.nan if profile.errors is None else ndtri((1 + BAND_LEVEL) / 2) * profile.errors.ravel()
    )
    columns |= {"effect": effects, "lower": effects - reach, "upper": effects + reach}
    frame = pd.DataFrame(columns | {"weight": profile.weights.ravel()})
    frame = frame[shown].reset_index(drop=True)
    return frame.assign(**{name: _typed(frame[name]) for name in frame if "value" in name})


def _typed(values: Any) -> Any:
    """In their own type of storage, unless floats would merge large codes."""
    is_large = any(isinstance(v, Integral) and abs(int(v)) >= 2**53 for v in values)
    return values if is_large else values.infer_objects()


def curve_of_all_classes(record: AdditiveRecord, position: int) -> Any:
    if len(record.scores) == 1:
        return curve_frame(record, position)
    frames = [
        curve_frame(record, position, k).assign(**{"class": c})
        for k, c in enumerate(record.classes)
    ]
    return pd.concat(frames, ignore_index=True)


def slot_labels(axis: Axis, column: Column) -> tuple[list[Any], list[str]]:
    """Each slot's value as the user knows it (None where it has none), and its kind."""
    if isinstance(axis, NumberAxis):
        values = [from_seconds(point, column.kind) for point in axis.points[:-1]]
        kinds = ["value"] * len(axis.knots) + ["special"] * len(axis.special)
    else:
        read = {"code": pd.to_numeric, "boolean": "True".__eq__}.get(column.kind, str)
        values = [*map(read, column.levels), None]
        kinds = ["value"] * axis.n_levels + ["pooled"]
    return [*values, None], [*kinds, "missing"]


def importances(record: AdditiveRecord) -> Floats:
    """Each term's standard deviation; over several classes, the root of their mean square."""
    return np.sqrt(
        np.mean([[p.importance**2 for p in score.profiles] for score in record.scores], axis=0)
    )


def summary_frame(record: AdditiveRecord) -> Any:
    score = record.scores[0]
    freedoms = np.array(
        [[p.degrees_of_freedom for p in each.profiles] for each in record.scores], float
    )
    frame = pd.DataFrame(
        {
            "importance": importances(record),
            "degrees_of_freedom": freedoms.sum(axis=0),
            "shape": [", ".join(profile.shape) or "free" for profile in score.profiles],
        },
        pd.Index([term_name(term, record.schema) for term in score.function.terms], name="term"),
    )
    return frame.sort_values("importance", ascending=False, kind="stable")
