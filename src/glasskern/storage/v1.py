"""The migration of a version 1 record, of which there were six kinds, to today's.

Most parts kept their layout and only moved, so the JSON is rearranged and then read by today's
classes. A function's arguments are the fields of the old part that it takes, and `common` are
those that stay as they are. docs/reference/model-file-1.schema.json lists the old fields.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.record import DensityRecord, PredictionRecord, Record
from glasskern.model.summaries import ColumnSummary, Histogram
from glasskern.model.terms import Term
from glasskern.runtime.values import replace
from glasskern.storage.arrays import from_json, restore_array
from glasskern.storage.v2 import with_bins, with_outcome
from glasskern.tables.narrow_floats import rounded_code
from glasskern.tables.schema import Column

Json = dict[str, Any]

# Of the estimators with a sum of terms. Version 1 left that to the class, and did not record it.
_TAKE_MISSING_VALUES = ("AdditiveClassifier", "AdditiveRegressor")


def from_version_1(stored: Json, estimator: str) -> Record:
    """The record, with the same predictions."""
    old = dict(stored)
    kind, classes = old.pop("type"), old.pop("classes", [])
    unknown = [None] * len(old["schema"]["columns"])
    histograms, typical = old.pop("histograms", None) or unknown, old.pop("typical", unknown)
    match kind, classes:
        case "additive" | "network", _:
            new = _additive(classes, **old) | {"takes_gaps": estimator in _TAKE_MISSING_VALUES}
        case "density", []:
            new = old | {"takes_gaps": False}
        case "nonnegative", []:
            new = _nonnegative(**old) | {"takes_gaps": False}
        case "variance" | "quantiles", []:
            new = _spread(kind, **old)
        case _:
            raise ValueError(f"version 1 has no record of the type {kind!r} with these classes")
    record: Record = from_json(
        new | {"summaries": unknown}, DensityRecord if kind == "density" else PredictionRecord
    )
    terms = [_own_terms(record, j) for j in range(len(unknown))]
    columns = tuple(map(_without_missed_codes, record.schema.columns, terms))
    each = zip(columns, terms, histograms, typical, strict=True)
    summaries = tuple(_summary(*own) for own in each)
    record = replace(record, schema=replace(record.schema, columns=columns), summaries=summaries)
    # These summaries come from the terms' weights, which were times any exposure.
    model = record.as_prediction()
    by_exposure = model is not None and model.head.exposure is not None
    return with_outcome(with_bins(record, by_exposure))


def _additive(
    classes: list[Any],
    link: str,
    scores: list[Json],
    offset: int | None = None,
    exposure: int | None = None,
    family: str | None = None,
    power: float = 1.5,
    **common: Any,
) -> Json:
    """A score is what is now a predictor."""
    head: Json = {"type": link, "classes": classes}
    names = [f"class {k}" for k in range(len(classes))] if link == "softmax" else ["linear"]
    if not classes:
        head = {"type": "mean", "link": link, "family": family, "power": power}
    if exposure is not None:
        head["exposure_column"] = exposure
    if link == "softmax" and offset is not None:
        raise ValueError("a softmax has no offset")
    named = zip(names, scores, strict=True)
    predictors = [_profiled(name, **score) | {"offset": offset} for name, score in named]
    if "linearized" in common:
        predictors.append(_profiled("linearized", **common.pop("linearized")))
        common["objectives"] = {"linearized": common.pop("linearized_loss")}
    return common | {"predictors": predictors, "head": head}


def _nonnegative(function: Json, **common: Any) -> Json:
    basis, predictors = function["features"], []
    if basis["type"] == "mean":
        predictors = [_predictor("centre", **basis["mean"])]
        basis = _waves({"centre": basis["ranks"]}) | {"root_unit": basis["unit"]}
    head = {"type": "square", "forms": {"basis": basis, "factors": [function["factor"]]}}
    return common | {"predictors": predictors, "head": head}


def _spread(
    kind: str, frame: Json, factors: Any, linear: Any, monotone: Sequence[Json] = (), **common: Any
) -> Json:
    """A model of the variance or of quantiles. Its frame holds the centre and the spread."""
    common["takes_gaps"] = frame["type"] == "learned"
    if frame["type"] == "learned":
        predictors = [_profiled("centre", **frame["centre"])]
        predictors.append(_profiled("log spread", **frame["log_spread"]))
        basis = _waves({"centre": frame["centre_ranks"], "log spread": frame["spread_ranks"]})
        name = "(centre)"  # The spread reads the centre as one more column.
        while any(column["name"] == name for column in common["schema"]["columns"]):
            name = f"({name})"
        common["derived"] = [{"type": "predictor", "name": name, "predictor": "centre"}]
    else:
        predictors = [_predictor("centre", frame["centre"])]
        predictors.append(_predictor("log spread", math.log(frame["spread"])))
        basis = frame["kernel"] | {"has_constant": True}
    head: Json = {"type": kind, "forms": {"basis": basis, "factors": factors, "linear": linear}}
    if monotone:
        head = {"type": "sorted quantiles"}
        levels = zip(sorted({0.5, *common["levels"]}), monotone, strict=True)
        predictors += [_predictor(f"level {k}", **each) for k, (_, each) in enumerate(levels)]
    if kind == "quantiles":
        head |= {"levels": common.pop("levels"), "coverage": common.pop("coverage")}
    return common | {"predictors": predictors, "head": head}


def _waves(ranks: dict[str, Json]) -> Json:
    """The basis on these predictors. Their ranks were two lists, and are now a curve."""
    curves = []
    for each in ranks.values():
        values, shares = restore_array(each["values"]), restore_array(each["shares"])
        if values.shape != shares.shape:
            raise ValueError("each ranked value needs one share")
        curves.append(NumberAxis(values).function(np.r_[shares, 0]))
    return {"type": "waves", "predictors": list(ranks), "ranks": curves}


def _predictor(name: str, intercept: float, terms: Sequence[Json] = ()) -> Json:
    return {"name": name, "intercept": intercept, "terms": [_term(**each) for each in terms]}


def _term(columns: list[int], function: Json) -> Json:
    if function["type"] == "surface":
        function = function | {"type": "grid"}
    return {"features": columns, "function": function}


def _profiled(
    name: str, function: Json, profiles: list[Json], uncertainty: Json | None = None
) -> Json:
    """A predictor whose terms carry their own profiles and uncertainties."""
    predictor = _predictor(name, **function)
    for term, profile in zip(predictor["terms"], profiles, strict=True):
        term["profile"] = dict(profile)
    if uncertainty:
        predictor["covariance_root"] = uncertainty["root"]
        for term, own in zip(predictor["terms"], uncertainty["terms"], strict=True):
            term["profile"]["uncertainty"] = {"shared": own["shared"], "independent": own["alone"]}
    return predictor


def _own_terms(record: Record, j: int) -> list[Term]:
    """Column j's own terms that have a profile: those of each class, or of the centre."""
    if not (model := record.as_prediction()):
        return []
    predictors = model.predictors[: len(model.head.explained) or 1]
    return [term for each in predictors for term in each.terms if term.key == (j,) and term.profile]


def _without_missed_codes(column: Column, terms: list[Term]) -> Column:
    """Version 1 missed a code that a float32 had rounded, and learned its effect at a knot.

    Rows with that value must still reach the knot, so the column no longer lists the code.
    """
    knots = [term.function.knots for term in terms if isinstance(term.function, Curve)]

    def was_missed(code: float) -> bool:
        single = rounded_code(code, np.float32)
        return single != code and any(single in own for own in knots)

    return replace(column, special=tuple(code for code in column.special if not was_missed(code)))


def _summary(
    column: Column, terms: list[Term], old: Json | None, typical: float | None
) -> ColumnSummary | None:
    """From the training weights in a term, an `old` histogram, or both.

    An offset, an exposure and the columns of a conditional density have neither.
    """
    histogram = None
    if old:
        histogram = Histogram(restore_array(old["edges"]), restore_array(old["shares"]))
    summary = _from_term(terms[0], column) if terms else None
    if old and not terms:  # Such a model took only numbers, and no missing value.
        summary = ColumnSummary(float(old["median"]), 0.0, np.empty(0), histogram)
    if summary and typical is not None:
        return replace(summary, typical=float(typical), histogram=histogram)
    return summary


def _from_term(term: Term, column: Column) -> ColumnSummary | None:
    """Each knot stands for the values that are nearer to it than to any other."""
    (axis,), weights = term.axes, np.maximum(term.weights, 0)  # Rounding can leave one below 0.
    if not weights.any():
        return None
    if not isinstance(axis, NumberAxis):
        return ColumnSummary.of_levels(weights)
    knots, shares = axis.knots, weights / weights.sum()
    ordinary, missing = shares[: len(knots)], float(shares[-1])
    by_code = dict(zip(axis.special, shares[len(knots) : -1], strict=True))
    special = np.array([by_code.get(code, 0.0) for code in column.special], dtype=float)
    if not ordinary.any():
        return ColumnSummary(0.0, missing, special)
    median = float(np.quantile(knots, 0.5, weights=ordinary, method="inverted_cdf"))
    if len(knots) == 1:
        return ColumnSummary(median, missing, special)
    edges = np.r_[knots[0], knots[:-1] / 2 + knots[1:] / 2, knots[-1]]
    return ColumnSummary(median, missing, special, Histogram(edges, ordinary / ordinary.sum()))
