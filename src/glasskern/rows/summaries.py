"""Summaries of the training columns: their values by weight, and what a record keeps of them."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from glasskern.model.summaries import MOST_LEVELS, Bins, ColumnSummary, LevelWeights
from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.refinement import refined_value_weights
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.sums import Sums
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, replace
from glasskern.tables.schema import Schema


def column_values(
    batches: Batches[Batch], skipped: Mapping[int, Sequence[float]]
) -> dict[int, ValueWeights]:
    """`ValueWeights.thinned` of each column in `skipped`, without the codes listed there.

    Passes find that for any batches. A whole table in memory gives the same faster, by sorting.
    """
    codes = {j: np.array(each, float) for j, each in skipped.items()}
    if not isinstance(batches, LocalBatches) or batches.source is None:
        return refined_value_weights(batches, codes)
    whole, n_jobs = batches.source, batches.n_jobs if len(batches.items) > 1 else 1

    def summary(j: int) -> ValueWeights:
        return ValueWeights.at_quantiles(whole.X[:, j], whole.weights, codes[j])

    return dict(zip(codes, map_in_order(summary, list(codes), n_jobs), strict=True))


def column_summaries(
    batches: Batches[Batch], schema: Schema, values: Mapping[int, ValueWeights], n_rows: int
) -> tuple[ColumnSummary, ...]:
    """One pass counts the levels, codes and missing values, and one fills the bins of drift."""
    summaries = []
    counted = batches.total(partial(_counts, schema))
    mean_weight = counted.pop("weight") / n_rows  # In other units, the squares might overflow.
    for j, counts in counted.items():
        if j in values:
            weights = values[j].weights
            rows = weights / (weights.sum() or 1) * (n_rows - counts.sum())
            summaries.append(ColumnSummary.of_numbers(values[j].values, rows, counts, n_rows))
        else:
            summaries.append(ColumnSummary.of_levels(counts))
    empty = [
        Bins.for_numbers(values[j].values, values[j].weights, column.special)
        if j in values
        else summaries[j].level_bins(column, n_rows)
        for j, column in enumerate(schema.columns)
    ]
    found = batches.total(partial(_drift_weights, schema, empty, mean_weight))
    for j, bins in enumerate(empty):
        levels = LevelWeights(*found["levels", j]) if ("levels", j) in found else None
        summaries[j] = replace(summaries[j], bins=bins.filled(found[j]), level_weights=levels)
    return tuple(summaries)


def bin_weights(bins: Sequence[Bins], batch: Batch) -> Sums:
    """The weight in each bin of each column."""
    return Sums({j: each.weights_of(batch.X[:, j], batch.weights) for j, each in enumerate(bins)})


def level_sums(x: Floats, weights: Floats, copies: Floats | None, n_levels: int) -> Floats:
    """Σ w and Σ copies·w² at each level of an encoded category, as two rows."""
    nodes = np.fmin(x, n_levels).astype(np.intp)  # fmin replaces NaN.
    squares = weights**2 * (1 if copies is None else copies)
    return np.array([np.bincount(nodes, w, n_levels + 1)[:-1] for w in (weights, squares)])


def _drift_weights(schema: Schema, bins: Sequence[Bins], unit: float, batch: Batch) -> Sums:
    sums = bin_weights(bins, batch)
    for j, column in enumerate(schema.columns):
        if len(column.levels) > MOST_LEVELS:
            weights = batch.weights / unit
            sums["levels", j] = level_sums(batch.X[:, j], weights, batch.copies, len(column.levels))
    return sums


def _counts(schema: Schema, batch: Batch) -> Sums:
    """The total weight; and each column's rows at its levels or special codes, then at NaN."""
    counts = Sums(weight=batch.weights.sum())
    # One look at a whole matrix is far quicker than one at each of its columns.
    is_complete = isinstance(batch.X, np.ndarray) and not np.isnan(batch.X).any()
    for j, column in enumerate(schema.columns):
        x = batch.X[:, j]
        if column.has_levels:
            nodes = np.fmin(x, len(column.levels) + 1).astype(np.intp)  # fmin replaces NaN.
            counts[j] = np.bincount(nodes, minlength=len(column.levels) + 2)
        else:
            apart = [np.count_nonzero(x == code) for code in column.special]
            counts[j] = np.array([*apart, 0 if is_complete else np.count_nonzero(np.isnan(x))])
    return counts
