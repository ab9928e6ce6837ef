"""How far new rows have moved from those of training, column by column.

The population stability index (PSI) compares the shares of rows in the same bins. The shift in a
column's mean effect says how much that moves the model.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.functions.axes import node_inputs
from glasskern.metrics.reference import row_terms, totals_and_sums
from glasskern.metrics.training_bins import AnyBins, training_bins
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import MOST_LEVELS, Bins, ColumnSummary
from glasskern.model.terms import Term, has_unweighed_knots
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.observations import observations
from glasskern.rows.summaries import bin_weights, level_sums
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints, replace
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Schema, role_values
from glasskern.validation.level_drift import divergences

PREDICTION = "(prediction)"
# The customary share for an empty bin, which keeps its logarithm finite.
_LEAST_SHARE = 1e-4
# From a few hundred rows up, chance adds less than this to the share of unseen labels.
_CHANCE = 0.05
# Of many levels, one keeps its bin if so many new rows are due there. Chance then adds at most
# a twentieth of the bin's share to the PSI.
_LEAST_EXPECTED_ROWS = 20
# The kinds of cell whose share of a column is reported.
_ODD_CELLS = ("missing", "unseen", "out_of_range")


class Drift(NamedTuple):
    """`lacks` says in sentences what the record does not hold, and so why figures are NaN."""

    frame: Any
    lacks: list[str]


def psi(old: Floats, new: Floats) -> float:
    """Σ (q − p)·log(q/p), for the shares p and q of these weights. Each is at least 0.0001."""
    p, q = (np.maximum(each / each.sum(), _LEAST_SHARE) for each in (old, new))
    return float((q - p) @ np.log(q / p))


def measure_drift(record: Record, rows: GivenRows, reader: str) -> Drift:
    """A row of figures for each column, and last for the prediction. It takes one pass."""
    bins = [training_bins(record, j) for j in range(len(record.schema.columns))]
    # To an encoder, new labels among groups are no surprise, so it says nothing of them.
    quiet = Schema(tuple(replace(c, is_group=c.has_levels) for c in record.schema.columns))
    sums = rows.batches.total(partial(_sums, record, quiet, bins, reader, rows.largest_weight))
    table = []
    for j, own in enumerate(bins):
        shares = [sums[kind, j] / sums["weight"] for kind in _ODD_CELLS]
        table.append([_column_psi(record, j, own, sums) if own else np.nan, *shares])
    names, shifts = record.schema.names, np.full(len(bins), np.nan)
    if model := record.as_prediction():
        table.append([_prediction_psi(model, sums), np.nan, np.nan, np.nan])
        names, shifts = [*names, PREDICTION], _effect_shifts(model, sums)
    index = pd.Index(names, name="column")
    frame = pd.DataFrame(table, index, ["psi", *_ODD_CELLS])
    return Drift(frame.assign(effect_shift=shifts), _lacks(record, bins))


def _sums(
    record: Record,
    schema: Schema,
    bins: list[AnyBins | None],
    reader: str,
    largest_weight: float,
    batch: Batch,
) -> Sums:
    """The weight in each column's bins and odd cells, and in the bins of the prediction."""
    X, weights = schema.encode(batch.X, reader), batch.weights / largest_weight
    copies = _copies(X, weights, schema)
    model, sums = record.as_prediction(), Sums(weight=weights.sum(), squares=copies @ weights**2)
    exposure = role_values(X, schema, model.head.exposure, "exposure") if model else None
    for j, (column, own) in enumerate(zip(schema.columns, bins, strict=True)):
        x, summary, unseen, outside = X[:, j], record.summaries[j], 0.0, np.nan
        if column.has_levels:
            unseen, outside = weights[x == len(column.levels)].sum(), 0.0
        elif summary and summary.bins:
            x = summary.bins.meant(x)
            low, high = summary.bins.span or (np.inf, -np.inf)
            outside = weights[((x < low) | (x > high)) & ~np.isin(x, column.special)].sum()
        sums["missing", j] = weights @ np.isnan(x)
        sums["unseen", j], sums["out_of_range", j] = unseen, outside
        if own and summary:
            # An older file's shares come from its terms, whose weights are times the exposure.
            sizes = weights if summary.bins or exposure is None else weights * exposure
            sums["bins", j] = own.weights_of(x, sizes)
            if len(column.levels) > MOST_LEVELS:
                # A version 2 file has its levels' shares of the rows, whatever the weights were.
                sizes = np.ones(len(x)) if summary.bins and not summary.level_weights else sizes
                sums["levels", j] = level_sums(x, sizes, copies, len(column.levels))
    if model:
        rows = Batch(X, None, weights)
        if not model.takes_gaps:
            rows = rows.rows(~np.isnan(X).any(axis=1))
        totals, of_parts = totals_and_sums(model, rows)
        known = model.training_predictions
        of_totals = known.bins if known else ()
        for k, each in enumerate(of_totals):
            totals.X[:, k] = each.meant(totals.X[:, k])
        sums.update(of_parts, predictions=bin_weights(of_totals, totals))
    return sums


def _copies(X: Floats, weights: Floats, schema: Schema) -> Floats:
    """How many rows each row's observation has. Only many levels make chance worth allowing for."""
    copies = np.ones(len(X))
    has_many = any(len(column.levels) > MOST_LEVELS for column in schema.columns)
    if has_many and X.shape[1] > 1:  # One column alone cannot tell copies from a shift.
        with_levels = [j for j, column in enumerate(schema.columns) if column.has_levels]
        order, starts = observations(list(X.T), weights, with_levels)
        sizes = np.diff(starts, append=len(X))
        copies[order] = np.repeat(sizes, sizes)
    return copies


def _column_psi(record: Record, j: int, bins: AnyBins, sums: Sums) -> float:
    old, new = bins.shares, sums["bins", j] / sums["bins", j].sum()
    column, summary = record.schema.columns[j], record.summaries[j]
    if not (summary and column.has_levels and isinstance(bins, Bins)):
        return psi(old, new)
    among_rare = 0.0
    if ("levels", j) in sums:
        places = len(bins.edges) + 1 + np.arange(len(bins.values))
        is_thin = old[places] * sums["weight"] ** 2 / sums["squares"] < _LEAST_EXPECTED_ROWS
        old, new = (_joined_to_first(each, places[is_thin]) for each in (old, new))
        is_rare = ~np.isin(np.arange(len(column.levels)), bins.values[~is_thin])
        before, after = _level_sums(summary, record.n_rows), sums["levels", j]
        forward, backward = divergences(before[:, is_rare], after[:, is_rare])
        among_rare = new[0] * forward + old[0] * backward
    # Unseen labels leave the rare levels' bin if they are far more than training foretold.
    if not len(bins.edges):
        usual = min(summary.usual_shares(column, record.n_rows).unseen, old[0])
        unseen = min(sums["unseen", j] / sums["weight"], new[0])
        if unseen > min(2 * usual, (1 + usual) / 2) + _CHANCE:
            old = np.r_[usual, old[0] - usual, old[1:]]
            new = np.r_[unseen, new[0] - unseen, new[1:]]
    return psi(old, new) + among_rare


def _joined_to_first(shares: Floats, places: Ints) -> Floats:
    kept = np.delete(shares, places)
    kept[0] += shares[places].sum()
    return kept


def _level_sums(summary: ColumnSummary, n_rows: int) -> Floats:
    if known := summary.level_weights:
        return np.array([known.sums, known.squares])
    return np.tile(summary.shares[:-1] * n_rows, (2, 1))


def _prediction_psi(record: PredictionRecord, sums: Sums) -> float:
    """The PSI of the prediction. Of several classes, it is the largest."""
    if not (record.training_predictions and sums["size"] > 0):
        return np.nan
    each = enumerate(record.training_predictions.bins)
    return max(psi(bins.shares, sums["predictions"][k]) for k, bins in each)


def _effect_shifts(record: PredictionRecord, sums: Sums) -> Floats:
    """The change in each term's mean, split evenly among its columns; and last, their total.

    Of several classes, each figure is that of the class for which it is largest.
    """
    n_columns, names = len(record.schema.columns), record.head.explained
    means = record.training_predictions.means if record.training_predictions else None
    if means is None and names:
        means = np.array([[_mean_effect(t) for t, _ in row_terms(record, n)] for n in names])
    shifts = np.full((max(len(names), 1), n_columns + 1), np.nan)
    if means is None or not sums["size"] > 0:
        return shifts[0].copy()
    moved = sums["parts"] / sums["size"] - means
    if names:
        shifts[:] = 0
        for (_, columns), own in zip(row_terms(record, names[0]), moved.T, strict=True):
            shifts[:, list(columns)] += own[:, None] / len(columns)
        shifts[:, list(record.roles.values())] = np.nan
    shifts[:, -1] = moved.sum(axis=1)
    return shifts[np.abs(shifts).argmax(axis=0), np.arange(n_columns + 1)]


def _mean_effect(term: Term) -> float:
    """The term's mean, by the training weight at its nodes."""
    assert term.profile
    if has_unweighed_knots(term):
        return np.nan
    points = np.meshgrid(*map(node_inputs, term.profile.axes), indexing="ij")
    effects = term.function(*(each.ravel() for each in points))
    return float(np.average(effects, weights=term.profile.weights.ravel()))


def _lacks(record: Record, bins: list[AnyBins | None]) -> list[str]:
    each = list(zip(record.schema.columns, record.summaries, bins, strict=True))
    unknown = [column.name for column, _, own in each if not own]
    coarse = [c.name for c, s, own in each if own and s and not (c.has_levels or s.bins)]
    said = []
    if unknown:
        said.append(f"The model lacks the training values of {quote_columns(unknown)}: no PSI.")
    if coarse:
        said.append(
            f"The model lacks the training range and bins of {quote_columns(coarse)}: no share "
            "out of range, and PSI is taken on its knots or histograms."
        )
    if (model := record.as_prediction()) and not model.training_predictions:
        said.append(
            "The model lacks its predictions for the training rows, as after an edit or in a "
            f"version 1 file: no PSI for {PREDICTION}."
        )
    if model and (edited := _without_mean_effect(model)):
        said.append(
            f"The model lacks the mean effect of {quote_columns(edited)}, whose curve was edited "
            f"between its knots: no effect_shift there or for {PREDICTION}."
        )
    return said


def _without_mean_effect(record: PredictionRecord) -> list[Name]:
    known = record.training_predictions
    if not record.is_edited or (known and known.means is not None):
        return []
    terms = row_terms(record, record.head.explained[0])
    places = {j for term, columns in terms if has_unweighed_knots(term) for j in columns}
    return [record.schema.names[j] for j in sorted(places)]
