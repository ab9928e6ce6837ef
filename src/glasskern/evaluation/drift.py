"""How far new rows have moved from those of training, column by column."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from glasskern.evaluation.reference import predicted, row_terms
from glasskern.functions.axes import NumberAxis, slot_inputs, slot_weights
from glasskern.model.bins import MOST_BINS, MOST_STRETCHES, Bins, stretch_starts
from glasskern.model.editing import has_unweighed_knots
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import Histogram
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.summaries import bin_weights
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.roles import role_values
from glasskern.tables.schema import Schema

PREDICTION = "(prediction)"
# The customary share for an empty bin, which keeps its logarithm finite.
_LEAST_SHARE = 1e-4
# From a few hundred rows up, chance adds less than this to the share of unseen labels.
_CHANCE = 0.05


class Drift(NamedTuple):
    """`lacks` says in sentences what the record does not hold, and so why figures are NaN."""

    frame: Any
    lacks: list[str]


def psi(old: Floats, new: Floats) -> float:
    """Σ (q − p)·log(q/p), for the shares p and q of these weights. Each is at least 0.0001."""
    p, q = (np.maximum(each / each.sum(), _LEAST_SHARE) for each in (old, new))
    return float((q - p) @ np.log(q / p))


def measure_drift(record: Record, rows: GivenRows, reader: str) -> Drift:
    """In one pass."""
    bins = [_bins(record, j) for j in range(len(record.schema.columns))]
    # To an encoder, new labels among groups are no surprise, so it says nothing of them.
    quiet = Schema(tuple(replace(c, is_group=c.has_levels) for c in record.schema.columns))
    sums = rows.batches.total(partial(_sums, record, quiet, bins, reader, rows.largest_weight))
    table = [
        [_column_psi(record, j, own, sums) if own else np.nan, *sums["odd", j] / sums["weight"]]
        for j, own in enumerate(bins)
    ]
    names, shifts = record.schema.names, np.full(len(bins), np.nan)
    if model := record.as_prediction():
        table.append([_prediction_psi(model, sums), np.nan, np.nan, np.nan])
        names, shifts = [*names, PREDICTION], _effect_shifts(model, sums)
    index = pd.Index(names, name="column")
    frame = pd.DataFrame(table, index, ["psi", "missing", "unseen", "out_of_range"])
    return Drift(frame.assign(effect_shift=shifts), _lacks(record, bins))


@dataclass(frozen=True)
class _KnotBins:
    """For a file without bins: runs of a curve's slots. A row between two knots is shared."""

    axis: NumberAxis
    starts: Ints
    shares: Floats
    span = None

    def weights_of(self, x: Floats, weights: Floats) -> Floats:
        return np.add.reduceat(slot_weights(self.axis, x, weights), self.starts)


def _bins(record: Record, j: int) -> Bins | _KnotBins | None:
    """The record's own, or the best that an older file allows."""
    summary, column, model = record.summaries[j], record.schema.columns[j], record.as_prediction()
    if summary is None or summary.bins:
        return summary.bins if summary else None
    if column.has_levels:
        empty = summary.level_bins(column, record.n_rows)
        slots = np.r_[np.arange(len(summary.shares)), np.nan]
        return empty.filled(empty.weights_of(slots, np.r_[summary.shares, summary.gaps]))
    if model and model.head.explained:
        first = model.predictor(model.head.explained[0])
        profile = first.term((j,)).profile if (j,) in first.keys else None
        if profile and isinstance(axis := profile.axes[0], NumberAxis):
            n_knots, weights = len(axis.knots), np.maximum(profile.weights, 0)
            runs = stretch_starts(weights[:n_knots], MOST_STRETCHES)
            starts = np.r_[runs, n_knots : axis.size]
            starts = np.unique(np.r_[starts[: MOST_BINS - 1], starts[-1]])
            return _KnotBins(axis, starts, np.add.reduceat(weights, starts))
    if summary.histogram is None:
        return None
    edges, shares = _merged(summary.histogram)
    shares = np.r_[shares * (1 - summary.gaps - summary.shares.sum()), summary.shares, summary.gaps]
    return Bins(edges, np.array(column.special, float), shares)


def _merged(histogram: Histogram) -> tuple[Floats, Floats]:
    """Inner edges and shares. A histogram's bin holds its lower edge, and not its upper one."""
    starts = stretch_starts(histogram.shares, MOST_STRETCHES)
    shares = np.add.reduceat(histogram.shares, starts) / histogram.shares.sum()
    return np.nextafter(histogram.edges[starts[1:]], -np.inf), shares


def _sums(
    record: Record,
    schema: Schema,
    bins: list[Bins | _KnotBins | None],
    reader: str,
    largest_weight: float,
    batch: Batch,
) -> Sums:
    X, weights = schema.encode(batch.X, reader), batch.weights / largest_weight
    model, sums = record.as_prediction(), Sums(weight=weights.sum())
    exposure = role_values(X, schema, model.head.exposure, "exposure") if model else None
    for j, (column, own) in enumerate(zip(schema.columns, bins, strict=True)):
        x, summary, unseen, outside = X[:, j], record.summaries[j], 0.0, np.nan
        if column.has_levels:
            unseen, outside = weights[x == len(column.levels)].sum(), 0.0
        elif summary and summary.bins:
            low, high = summary.bins.span or (np.inf, -np.inf)
            outside = weights[((x < low) | (x > high)) & ~np.isin(x, column.special)].sum()
        sums["odd", j] = np.array([weights @ np.isnan(x), unseen, outside])
        if own and summary:
            # An older file's shares come from its terms, whose weights are times the exposure.
            sizes = weights if summary.bins or exposure is None else weights * exposure
            sums["bins", j] = own.weights_of(x, sizes)
    if model:
        rows = Batch(X, None, weights)
        totals, of_parts = predicted(
            model, rows if model.takes_gaps else rows.rows(~np.isnan(X).any(axis=1))
        )
        known = model.training_predictions
        sums.update(of_parts, predictions=bin_weights(known.bins if known else (), totals))
    return sums


def _column_psi(record: Record, j: int, bins: Bins | _KnotBins, sums: Sums) -> float:
    """Unseen labels leave the rare levels' bin if they are far more than training foretold."""
    old, new = bins.shares, sums["bins", j] / sums["bins", j].sum()
    column, summary = record.schema.columns[j], record.summaries[j]
    if summary and column.has_levels and isinstance(bins, Bins) and not len(bins.edges):
        usual = min(summary.usual_shares(column, record.n_rows).unseen, old[0])
        unseen = min(sums["odd", j][1] / sums["weight"], new[0])
        if unseen > min(2 * usual, (1 + usual) / 2) + _CHANCE:
            old, new = (
                np.r_[usual, old[0] - usual, old[1:]],
                np.r_[unseen, new[0] - unseen, new[1:]],
            )
    return psi(old, new)


def _prediction_psi(record: PredictionRecord, sums: Sums) -> float:
    """Of several classes, the largest."""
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
    """Over the training weight at its slots."""
    assert term.profile
    if has_unweighed_knots(term):
        return np.nan
    points = np.meshgrid(*map(slot_inputs, term.profile.axes), indexing="ij")
    effects = term.function(*(each.ravel() for each in points))
    return float(np.average(effects, weights=term.profile.weights.ravel()))


def _lacks(record: Record, bins: list[Bins | _KnotBins | None]) -> list[str]:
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
