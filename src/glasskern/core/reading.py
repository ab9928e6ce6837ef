"""An additive record as frames that a person can read."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.core.records import AdditiveRecord
from glasskern.functions.axes import Axis, NumberAxis
from glasskern.functions.sums import Term
from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds
from glasskern.tables.frames import Name
from glasskern.tables.schema import Column, Schema

INTERCEPT = "(intercept)"


def term_name(term: Term, schema: Schema) -> Name:
    return schema.names[term.columns[0]]


def term_position(record: AdditiveRecord, address: object) -> int:
    """The place of the term that a user addressed by its column."""
    wanted = (record.schema.position(address, "term"),)
    return [term.columns for term in record.scores[0].function.terms].index(wanted)


def explanation(record: AdditiveRecord, X: Floats, index: Any) -> Any:
    function = record.scores[0].function
    effects = [np.full(len(X), function.intercept), *(term(X) for term in function.terms)]
    names = [INTERCEPT, *(term_name(term, record.schema) for term in function.terms)]
    return pd.DataFrame(np.column_stack(effects), index=index, columns=names)


def curve_frame(record: AdditiveRecord, position: int) -> Any:
    score = record.scores[0]
    term, profile = score.function.terms[position], score.profiles[position]
    (axis,) = profile.axes
    values, kinds = slot_labels(axis, record.schema.columns[term.columns[0]])
    frame = pd.DataFrame(
        {
            "value": pd.Series(values, dtype=object),
            "kind": kinds,
            "effect": term.function(axis.points),
            "weight": profile.weights,
        }
    )
    shown = frame["kind"].isin(["value", "special"]) | (frame["weight"] > 0)
    return frame[shown].reset_index(drop=True).infer_objects()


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


def summary_frame(record: AdditiveRecord) -> Any:
    score = record.scores[0]
    names = [term_name(term, record.schema) for term in score.function.terms]
    frame = pd.DataFrame(
        [(profile.importance, profile.degrees_of_freedom) for profile in score.profiles],
        index=pd.Index(names, name="term"),
        columns=["importance", "degrees_of_freedom"],
        dtype=float,
    )
    return frame.assign(shape="free").sort_values("importance", ascending=False, kind="stable")
