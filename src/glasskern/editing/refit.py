"""`refit`: last year's model, with its structure and its edits, on this year's rows."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glasskern.editing.empty_nodes import empty_margins, empty_places, quoted_labels
from glasskern.editing.held_terms import refitted_around_edits
from glasskern.editing.refitting import additive_record, level_variance, refitted, steps_of
from glasskern.estimators.fitting.revision import Revision
from glasskern.estimators.shared.history import on_record, with_change
from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.term_errors import corners
from glasskern.model.record import Change, PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn
from glasskern.tables.cells import label
from glasskern.tables.frames import is_dask_frame
from glasskern.tables.targets import row_weights

# The share of the old rows that may lie outside the new range unremarked. Of n new rows, chance
# leaves about 2/n outside, and all but never ten times that.
_OUTSIDE, _OUTSIDE_ROWS = 0.05, 20


def refit(model: Any, X: Any, y: Any, *, sample_weight: Any = None) -> Any:
    """A new additive model with this one's structure, and coefficients from these rows.

    It has the same terms, bins, levels, shapes and barred columns. An edited term stays whole, as
    do the interactions of its columns and a change that was made to the intercept. A bin or a
    level without rows keeps its old effect, relative to the rest of its column. A level that the
    model does not know is scored as unseen. Both get a warning, and are named in `history_`, as is
    a smooth curve whose new rows cover much less than its old ones.

    Args:
        model: A fitted additive model, without a `time`, a hurdle or competing risks. It is left
            as it is.
        X: The new rows, in memory.
        y: Their target.
        sample_weight: The rows' weights. It is required if the model was fitted with weights.
    """
    record = refittable_record(model)
    if is_dask_frame(X):
        raise TypeError("refit takes rows in memory, but X is a Dask frame. Compute it first.")
    record = _with_level_variances(model, record, X, y, sample_weight)
    table = pd.DataFrame(record.schema.select(X))
    rows, weights = record.schema.encode(X), row_weights(sample_weight, len(table))
    on_rows = partial(_on_rows, record=record, rows=rows, weights=weights)
    new, held = refitted_around_edits(model, record, X, y, sample_weight, on_rows)
    effects, steps = Effects.of(record), steps_of(record)
    if lost := [effects.name(key) for key in effects.keys if key not in new.predictors[0].keys]:
        raise ValueError(
            f"The term {lost[0]!r} cannot be fitted again, as its columns do not vary enough in "
            "these rows. Give rows in which they do, or drop the term with edit."
        )
    empty = {m.column.name: empty_places(m, nodes) for m, nodes in empty_margins(record, new)}
    details = {
        "rows": new.n_rows,
        "held": ", ".join(str(effects.name(term.key)) for term in held),
        "new_levels": _by_column(_new_levels(record, table, rows, weights)),
        "empty": _by_column(empty),
        "narrower": ", ".join(_narrower(record, new, {*steps, *(j for t in held for j in t.key)})),
    }
    said: Any = {name: value for name, value in details.items() if value}
    return with_change(model, new, Change("refit", said, on_record()))


def refittable_record(model: Any) -> PredictionRecord:
    record = additive_record(model, "refit")
    record.refuse_combined("cannot be refitted")
    if record.time is not None:
        raise ValueError(
            "refit takes an additive model without time, as a series needs its whole past. Call "
            "fit on the old and the new rows together."
        )
    return record


def _with_level_variances(
    model: Any, record: PredictionRecord, X: Any, y: Any, weights: Any
) -> PredictionRecord:
    """Merged levels are shrunk as far as these rows would shrink them unmerged.

    The rows may include those that chose the groups, in which the groups differ even by chance.
    """
    columns, steps = list(record.schema.columns), steps_of(record)
    keys = record.predictors[0].keys
    merged = [j for j, each in enumerate(columns) if each.level_variance and (j,) in keys]
    if not merged:
        return record
    apart = [
        replace(each, merged=(), level_variance=None) if j in merged else each
        for j, each in enumerate(columns)
    ]
    unmerged = replace(record, schema=replace(record.schema, columns=tuple(apart)))
    with warnings.catch_warnings(action="ignore"):  # The fit that counts gives them again.
        revision = Revision(unmerged, lambda *_: steps, allows_empty=True)
        effects = Effects.of(refitted(model, revision, X, y, weights))
    for j in (j for j in merged if (j,) in effects.keys):
        variance = level_variance(effects, j) or columns[j].level_variance
        columns[j] = replace(columns[j], level_variance=variance)
    return replace(record, schema=replace(record.schema, columns=tuple(columns)))


def _by_column(labels: dict[Any, list[str]]) -> str:
    return "; ".join(f"{name}: {quoted_labels(own)}" for name, own in labels.items())


def _new_levels(
    record: PredictionRecord, table: Any, rows: Floats, weights: Floats
) -> dict[Any, list[str]]:
    """With a warning for each column. The commonest come first."""
    found, terms = {}, record.predictors[0].terms
    for j, column in enumerate(record.schema.columns):
        is_new = (rows[:, j] == len(column.levels)) & (weights > 0)
        if column.has_levels and is_new.any() and any(j in term.key for term in terms):
            counts = table.iloc[is_new, j].astype(object).value_counts()
            found[column.name] = labels = [str(label(each)) for each in counts.index]
            what = "new or pooled" if column.pooled else "new"
            warn(
                f"Column {column.name!r} has {what} levels in {is_new.sum():,} of its rows: "
                f"{quoted_labels(labels)}. refit keeps the model's levels, so these are scored as "
                "unseen. For effects of their own, fit a new model."
            )
    return found


def _narrower(old: PredictionRecord, new: PredictionRecord, kept: set[int]) -> list[str]:
    """The smooth columns that lose a part of their curves, with a warning for each."""
    found = []
    for j, (before, after) in enumerate(zip(old.summaries, new.summaries, strict=True)):
        was, span = before and before.histogram, after and after.bins and after.bins.span
        if was and span and j not in kept and (j,) in old.predictors[0].keys:
            outside = was.shares[(was.edges[1:] < span[0]) | (was.edges[:-1] > span[1])].sum()
            if outside > max(_OUTSIDE, _OUTSIDE_ROWS / new.n_rows):
                found.append(str(name := old.schema.names[j]))
                warn(
                    f"Column {name!r} had at least {outside:.0%} of the old rows outside its range "
                    "in these, and the new curve keeps nothing of the old one there. Give rows "
                    "that cover the column, or discretize first, as empty bins keep their effects."
                )
    return found


def _on_rows(term: Term, record: PredictionRecord, rows: Floats, weights: Floats) -> Term:
    """A held term with the new rows' weights, so that a table's shares are all of one year."""
    assert term.profile
    values = record.feature_values(term.features, rows)
    effects = term.function(*values)
    spread = np.average((effects - np.average(effects, weights=weights)) ** 2, weights=weights)
    if (exposure := record.head.exposure) is not None:
        weights = weights * rows[:, exposure]
    # A row between two knots is shared. One beyond them counts at the last, even on a line.
    axes = [replace(a, straight=False) if isinstance(a, NumberAxis) else a for a in term.axes]
    totals = np.zeros(term.weights.shape)
    for nodes, shares in corners(axes, values):
        np.add.at(totals, nodes, weights * shares)
    profile = replace(term.profile, weights=totals, importance=float(np.sqrt(spread)))
    return replace(term, profile=profile)
