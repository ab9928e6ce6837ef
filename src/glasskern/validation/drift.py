"""`drift`: how far new rows have moved from those of training, from the model alone.

The population stability index (PSI) compares the shares of rows in the same bins. The shift in a
column's mean effect says how much that moves the model.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from glasskern.estimators.base import fitted_record
from glasskern.metrics.reference import row_terms, totals_and_sums
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import MOST_LEVELS, ColumnSummary
from glasskern.model.terms import Term, has_unweighed_knots
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows, given_rows
from glasskern.rows.observations import observations
from glasskern.rows.summaries import bin_weights, level_sums
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats, Ints, replace
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.schema import Schema, role_values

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
# In standard deviations. Many columns are watched, and often, so false alarms must be rare.
_MARGIN = 4


def drift(model: Any, X: Any, *, sample_weight: Any = None) -> Any:
    """Say how far the rows of X have moved from the training rows. X may be a Dask frame.

    Returns a frame indexed by column name, with "(prediction)" last. `psi` is the population
    stability index. `missing`, `unseen` and `out_of_range` are the shares of X with a missing
    value, with a level that has no effect of its own, and with a number beyond those of training.
    `effect_shift` is what the column's shift adds to the mean linear predictor.

    A model that follows a series expects later dates, and predictions that move with them. So its
    time and its prediction have no `psi`, and no `out_of_range`.

    A figure that the model cannot give, as after an edit, is NaN, and a warning says why.
    """
    record, name = fitted_record(model), type(model).__name__
    record.refuse_combined("has no training rows of its own to drift from")
    rows = given_rows(X, None, sample_weight, name, needs_target=False)
    frame, lacks = measure_drift(record, rows, name)
    if lacks:
        warn(" ".join(lacks))
    return frame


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
    # To an encoder, new labels among groups are no surprise, so it says nothing of them.
    quiet = Schema(tuple(replace(c, is_group=c.has_levels) for c in record.schema.columns))
    sums = rows.batches.total(partial(_sums, record, quiet, reader, rows.largest_weight))
    table = []
    for j in range(len(record.summaries)):
        shares = [sums[kind, j] / sums["weight"] for kind in _ODD_CELLS]
        table.append([_column_psi(record, j, sums), *shares])
    names, shifts = record.schema.names, np.full(len(table), np.nan)
    if model := record.as_prediction():
        table.append([_prediction_psi(model, sums), np.nan, np.nan, np.nan])
        names, shifts = [*names, PREDICTION], _effect_shifts(model, sums)
    index = pd.Index(names, name="column")
    frame = pd.DataFrame(table, index, ["psi", *_ODD_CELLS])
    if model and model.has_states and model.time is not None:
        frame.iloc[[model.time, -1], [0, -1]] = np.nan
    return Drift(frame.assign(effect_shift=shifts), _lacks(record))


def _sums(record: Record, schema: Schema, reader: str, largest_weight: float, batch: Batch) -> Sums:
    """The weight in each column's bins and odd cells, and in the bins of the prediction."""
    X, weights = schema.encode(batch.X, reader), batch.weights / largest_weight
    copies = _copies(X, weights, schema)
    model, sums = record.as_prediction(), Sums(weight=weights.sum(), squares=copies @ weights**2)
    exposure = role_values(X, schema, model.head.exposure, "exposure") if model else None
    for j, (column, summary) in enumerate(zip(schema.columns, record.summaries, strict=True)):
        x, bins, unseen, outside = X[:, j], summary.bins if summary else None, 0.0, np.nan
        if column.has_levels:
            unseen, outside = weights[x == len(column.levels)].sum(), 0.0
        elif bins:
            x = bins.meant(x)
            low, high = bins.span or (np.inf, -np.inf)
            if not _lacks_range(summary):
                outside = weights[((x < low) | (x > high)) & ~np.isin(x, column.special)].sum()
        sums["missing", j] = weights @ np.isnan(x)
        sums["unseen", j], sums["out_of_range", j] = unseen, outside
        if summary and bins:
            sizes = weights * exposure if bins.by_exposure and exposure is not None else weights
            sums["bins", j] = bins.weights_of(x, sizes)
            if len(column.levels) > MOST_LEVELS:
                # Without the levels' weights in training, both sides count rows.
                sizes = sizes if summary.level_weights or bins.by_exposure else np.ones(len(x))
                sums["levels", j] = level_sums(x, sizes, copies, len(column.levels))
    if model:
        rows = Batch(X, None, weights)
        if not model.takes_missing:
            rows = rows.rows(~np.isnan(X).any(axis=1))
        totals, of_parts = totals_and_sums(model, rows)
        known = model.training_predictions
        of_totals = known.bins if known else ()
        for k, each in enumerate(of_totals):
            totals.X[:, k] = each.meant(totals.X[:, k])
        sums.update(of_parts, predictions=bin_weights(of_totals, totals))
    return sums


def _lacks_range(summary: ColumnSummary | None) -> bool:
    """Whether a column of numbers had ordinary values, whose least and largest are not known."""
    bins = summary.bins if summary else None
    return not bins or (not bins.span and bins.shares[: len(bins.edges) + 1].sum() > _LEAST_SHARE)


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


def _column_psi(record: Record, j: int, sums: Sums) -> float:
    column, summary = record.schema.columns[j], record.summaries[j]
    if not (summary and (bins := summary.bins)):
        return np.nan
    old, new = bins.shares, sums["bins", j] / sums["bins", j].sum()
    if not column.has_levels:
        return psi(old, new)
    among_rare = 0.0
    if ("levels", j) in sums:
        places = len(bins.edges) + 1 + np.arange(len(bins.values))
        is_thin = old[places] * sums["weight"] ** 2 / sums["squares"] < _LEAST_EXPECTED_ROWS
        old, new = (_joined_to_first(each, places[is_thin]) for each in (old, new))
        is_rare = ~np.isin(np.arange(len(column.levels)), bins.values[~is_thin])
        before, after = _level_sums(summary, record.n_rows), sums["levels", j]
        forward, backward = _divergences(before[:, is_rare], after[:, is_rare])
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


def _divergences(old: Floats, new: Floats) -> tuple[float, float]:
    """Σ q·log(q/p) and Σ p·log(p/q), for the old shares p and the shrunk new ones q.

    This is for levels too rare for a bin each. In one bin, a move from some of them to others
    cannot show. Level by level, chance alone would give a large PSI. So the new shares are first
    shrunk towards the old, by as much as chance explains.

    Each argument holds Σ w and Σ w² for each level, as two rows.
    """
    old, new = old[:, old[0] > 0], new[:, old[0] > 0]
    if not (old[1].any() and new[1].any()):
        return 0.0, 0.0
    (p, p_noise), (q, q_noise) = ((a / a.sum(), b / a.sum() ** 2) for a, b in (old, new))
    q = p + np.sqrt(_real_share(q - p, p_noise, q_noise)) * (q - p)
    return float(rel_entr(q, p).sum()), float(rel_entr(p, q).sum())


def _real_share(change: Floats, old_noise: Floats, new_noise: Floats) -> float:
    """The share of Pearson's χ² = Σ change²/V that chance cannot explain.

    A noise is Σ w²/(Σ w)², and V is a change's variance if nothing has moved. Without drift,
    Σ (change² − both noises)/V has the mean 0 however few rows a level has, and for L levels a
    variance under 2L (Chan, Diakonikolas, Valiant and Valiant, 2014). In a thin sample it moves in
    jumps, one for each two new rows that share a level, so the margin also allows for two of those.
    """
    m, n = 1 / old_noise.sum(), 1 / new_noise.sum()
    # Rare levels are listed only if training met them, so its counts run high. The new rows never
    # get the larger say in V, or that bias would be divided by next to nothing.
    say = min(n / (m + n), 0.5)
    variances = ((1 - say) * m * old_noise + say * n * new_noise) * (1 / m + 1 / n)
    variances = np.maximum(variances, np.finfo(float).tiny)
    excess = np.sum((change**2 - old_noise - new_noise) / variances)
    jump = 2 / (n**2 * variances.min() + 2 * n / m)
    margin = _MARGIN * np.sqrt(2 * len(change)) + 2 * jump
    if excess <= margin:
        return 0.0
    # This starts from 0 at the margin, and takes next to nothing from a clear excess.
    return float((excess - margin**2 / excess) / np.sum(change**2 / variances))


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
    if has_unweighed_knots(term):
        return np.nan
    return float(np.average(term.table().ravel(), weights=term.weights.ravel()))


def _lacks(record: Record) -> list[str]:
    said, each = [], list(zip(record.schema.columns, record.summaries, strict=True))
    if unknown := [column.name for column, own in each if not (own and own.bins)]:
        said.append(f"The model lacks the training bins of {quote_columns(unknown)}: no PSI.")
    if unknown := [c.name for c, own in each if not c.has_levels and _lacks_range(own)]:
        said.append(f"The model lacks the range of {quote_columns(unknown)}: no out_of_range.")
    if (model := record.as_prediction()) and not model.training_predictions:
        said.append(
            "The model lacks its predictions for the training rows, as after an edit or in an "
            f"old file: no PSI for {PREDICTION}."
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
