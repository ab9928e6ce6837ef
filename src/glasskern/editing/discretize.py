"""`discretize`: a model whose curves are steps on round edges, as a rating table needs."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np

from glasskern.editing.edges import best_edges
from glasskern.editing.merging import best_groups
from glasskern.editing.refitting import additive_record, level_variance, refitted
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.shared.history import on_record, with_change
from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.base import MainEffect
from glasskern.model.features import TIME
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.effects import Effects
from glasskern.model.record import Change, PredictionRecord
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.arguments import check_count
from glasskern.runtime.values import Floats, is_increasing, replace
from glasskern.tables.cells import from_seconds
from glasskern.tables.narrow_floats import as_decimals
from glasskern.tables.schema import Column, Schema, position_of

# Of the variance of all the terms. An edge that gains less is not worth a line of the table.
_LEAST_GAIN = 2e-6
# A pair of two columns with more would be a table that nobody can read, and slow to fit.
_MOST_BANDS = 100


def discretize(
    model: Any,
    X: Any,
    y: Any,
    *,
    edges: Any = None,
    max_bands: int = 8,
    max_levels: Any = None,
    sample_weight: Any = None,
) -> Any:
    """A new additive model whose curves are steps, fitted again on these rows.

    It has the model's terms, and keeps its monotone shapes. A bin, which a rating table calls a
    band, holds its lower edge and not its upper one. Levels, special codes and missing values keep
    effects of their own. A linear, convex or concave column, or a trend, cannot be steps, and is
    refused.

    Args:
        model: A fitted additive model, without edits, a hurdle or competing risks. It is left as
            it is.
        X: The rows to fit the steps to, usually those of training.
        y: Their target.
        edges: For some columns, where their bins meet, as `{"age": [25, 40, 65]}`. The others get
            round edges that follow the model's curves.
        max_bands: The most bins of a column whose edges are not given.
        max_levels: The most groups into which each category's levels are merged, by their effects
            and their weight; or that for some, as `{"state": 5}`. An ordered category merges only
            neighbours. New rows still hold the levels' own labels.
        sample_weight: The rows' weights. It is required if the model was fitted with weights.
    """
    record = additive_record(model, "discretize")
    check_count("max_bands", max_bands, least=2)
    if max_bands > _MOST_BANDS:
        raise ValueError(f"max_bands may be at most {_MOST_BANDS}; got {max_bands}.")
    _refuse_what_cannot_be_steps(record)
    most_groups = _most_groups(record, max_levels)
    choose = partial(_steps, record, _given_edges(record, edges), max_bands)
    stepped = refitted(model, Revision(record, choose), X, y, sample_weight)
    # Levels make up for some of what bins lose, so they are merged by their effects beside those.
    if (merged := _merged_schema(stepped, most_groups)) != record.schema:
        revision = Revision(replace(record, schema=merged), choose)
        stepped = refitted(model, revision, X, y, sample_weight)
    details: Any = {"max_bands": int(max_bands), "rows": stepped.n_rows}
    for column in (each for each in merged.columns if each.merged):
        groups = (f"{k}: {', '.join(group)}" for k, group in enumerate(column.merged, 1))
        details[f"groups of {column.name}"] = "; ".join(groups)
    merging = {} if max_levels is None else {"max_levels": max_levels}
    change = Change("discretize", details, on_record(edges=edges, max_bands=max_bands, **merging))
    return with_change(model, stepped, change)


def _refuse_what_cannot_be_steps(record: PredictionRecord) -> None:
    record.refuse_combined("cannot be discretized")
    if record.is_edited:
        raise ValueError(
            "This model was edited, and fitting its steps would undo that. Discretize the model "
            "from before the edit, and then edit the steps."
        )
    if record.time is not None:
        raise ValueError(
            f"Column {record.schema.names[record.time]!r} is the time, whose trend carries on, and "
            "so cannot be steps. Fit without time; cycles can be steps."
        )
    effects = Effects.of(record)
    for key in effects.keys:
        if words := {"linear", "convex", "concave"}.intersection(effects.profile(key).shape):
            raise ValueError(
                f"Column {effects.name(key)!r} is {words.pop()}, which steps cannot be. Fit it "
                "without that shape, or as increasing or decreasing."
            )


def _given_edges(record: PredictionRecord, edges: Any) -> dict[int, Floats]:
    if edges is not None and not isinstance(edges, Mapping):
        raise ValueError(f'edges must map columns to lists, as {{"age": [25, 65]}}; got {edges!r}.')
    features, found = record.features, {}
    for name, given in (edges or {}).items():
        record.schema.refuse_unread(name, "edges")
        j = position_of(name, [column.name for column in features], "edges")
        if features[j].has_levels or (j,) not in record.predictors[0].keys or name == TIME:
            raise ValueError(f"edges names column {name!r}, which has no curve to cut.")
        own = np.empty(0)
        if not hasattr(given, "__len__") or len(given):
            (own,) = AskedValues.of("edges", given, [features[j]], [name]).encoded
        if not is_increasing(own) or len(own) >= _MOST_BANDS:
            raise ValueError(
                f"The edges of column {name!r} must rise, and be fewer than {_MOST_BANDS}; "
                f"got {given!r}."
            )
        found[j] = own
    return found


def _most_groups(record: PredictionRecord, max_levels: Any) -> dict[int, int]:
    """By column. Random effects and strata are no effects of levels, and so are left alone."""
    if max_levels is None:
        return {}
    predictor, strata = record.predictors[0], record.strata
    categories = [
        j
        for j, column in enumerate(record.schema.columns)
        if column.has_levels and not column.is_group and (j,) in predictor.keys
        if not (strata and j in strata.features)
    ]
    if not isinstance(max_levels, Mapping):
        check_count("max_levels", max_levels, least=2)
        if not categories:
            raise ValueError("max_levels merges levels, but this model has no category to merge.")
        return dict.fromkeys(categories, max_levels)
    found = {}
    for name, most in max_levels.items():
        check_count(f"max_levels of {name!r}", most, least=2)
        if (j := record.schema.position(name, "max_levels")) not in categories:
            raise ValueError(
                f"max_levels names column {name!r}, which has no levels to merge. It takes a "
                "category that is neither the groups nor the strata."
            )
        found[j] = most
    return found


def _merged_schema(record: PredictionRecord, most: Mapping[int, int]) -> Schema:
    """With the groups, which every later fit keeps. Earlier ones stay whole."""
    effects, columns = Effects.of(record), list(record.schema.columns)
    for j, count in most.items():
        column, profile = columns[j], effects.profile((j,))
        leaders, units = np.unique(column.leaders[:-2], return_inverse=True)
        weights = np.bincount(units, profile.weights[:-2]).astype(float)
        if len(leaders) <= count or not weights.any():
            continue
        along = _along(effects, j, leaders.astype(float))
        is_ordered = column.ordered or bool(profile.shape)
        groups = best_groups(along, weights, count, is_ordered)[units]
        merged = (tuple(compress(column.levels, groups == k)) for k in np.unique(groups))
        # Neighbours are chosen too little by chance to need their levels' shrinkage.
        is_free = not (is_ordered or column.merged)
        variance = level_variance(effects, j) if is_free else column.level_variance
        columns[j] = replace(column, merged=tuple(merged), level_variance=variance)
    return replace(record.schema, columns=tuple(columns))


def _steps(
    record: PredictionRecord,
    given: Mapping[int, Floats],
    max_bands: int,
    batches: Batches[Batch],
    main_effects: list[MainEffect],
) -> dict[int, Floats]:
    """For each number, the knots at which its steps start: its least value, then its edges."""
    numbers = [each for each in main_effects if each.needs_values and not each.varies_by_period]
    unknown = column_values(batches, {e.column: e.special for e in numbers if e.values is None})
    effects = Effects.of(record)
    variance = sum(effects.importance(key) ** 2 for key in effects.keys)
    least_gain = _LEAST_GAIN * len(effects.predictors) * variance
    steps = {}
    for each in numbers:
        j, summary = each.column, each.values or unknown[each.column]
        summary = ValueWeights.of(as_decimals(summary.values), summary.weights)
        if period := cast(NumberAxis, effects.profile((j,)).axes[0]).period:
            summary = ValueWeights.of(summary.values % period, summary.weights)
        if not len(summary.values):
            if j in given:
                name = record.features[j].name
                raise ValueError(f"edges names column {name!r}, which has no values in these rows.")
            continue
        if (edges := given.get(j)) is None:
            along = _along(effects, j, summary.values)
            edges = best_edges(summary, along, record.features[j].kind, max_bands, least_gain)
        _refuse_empty_bins(record.features[j], edges, summary.values)
        steps[j] = np.r_[0 if period else summary.values[0], edges]
    return steps


def _along(effects: Effects, j: int, values: Floats) -> Floats:
    """Values × the cells of feature j's terms in their other columns, times √(share of rows)."""
    found = []
    for term in (t for each in effects.predictors for t in each.terms if j in t.features):
        k = term.features.index(j)
        cells, shares = term.cells_across((k,))
        points = [np.tile(each, len(values)) for each in cells]
        points[k] = np.repeat(values, len(shares))
        found.append(term.function(*points).reshape(len(values), -1) * np.sqrt(shares))
    return np.hstack(found)


def _refuse_empty_bins(column: Column, edges: Floats, values: Floats) -> None:
    counts = np.diff(np.r_[0, np.searchsorted(values, edges), len(values)])
    if not counts.all():
        k = int(counts.argmin())
        where = f"from {from_seconds(edges[k - 1], column.kind)} " if k else ""
        where += f"below {from_seconds(edges[k], column.kind)} " if k < len(edges) else "up "
        raise ValueError(
            f"Column {column.name!r} has no rows in the band {where.strip()}, or too few to tell. "
            "Drop an edge there."
        )
