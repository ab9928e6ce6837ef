"""Copies: rows that are equal because a bootstrap, a join or a frequency weight repeated them.

Copies all weigh on a fit, but together they are one observation. Rows that are equal by chance are
independent, and all count. A *cell* is the rows that are equal in X. Chance shows itself in two
ways: the columns are coarse enough to fill a cell, or the rows of a cell differ in y.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy import uint64

from glasskern.rows.batches import Batch, Batches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.jit import compiled
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# The rows' hashes come together in one place. Of a longer table, a sample of the cells does.
_MOST_ROWS = 2**20
# Where a row has fewer copies on average, they change no result that a person would notice.
_FEW_COPIES = 0.05
# Rows of one cell agree in y more often than any two rows do, since X bears on y. Up to so many
# times the odds, that is no sign of copying.
_ALIKE_ODDS = 3
# So many groups say something of how large the smallest are, which is this quantile of them.
_MANY_GROUPS, _SMALL_GROUPS = 30, 0.1
# A block's hashes stay in cache while each column is added.
_BLOCK_ROWS = 4096


def with_copies(
    batches: Batches[Batch],
    values: Mapping[int, ValueWeights],
    shape: tuple[int, int],
    frequency_weights: bool,
) -> Batches[Batch]:
    """The encoded batches with their `copies`. `values` are those of the columns, where known."""
    n_rows, n_columns = shape
    if frequency_weights:
        batches = batches.changed(_with_frequencies)
    last_cell = uint64(min(2**64 * _MOST_ROWS // n_rows, 2**64 - 1))
    listed = batches.total(partial(_cells_and_counts, last_cell))
    cells, counts = map(np.concatenate, zip(*listed, strict=True))
    if not len(cells) or _mean_twins(cells, counts) < _FEW_COPIES:
        return batches
    groups = _Groups.of(batches, values, n_columns, last_cell)
    shares = groups.copied_shares()
    if np.average(shares * groups.twins, weights=groups.counts) < _FEW_COPIES:
        return batches
    if n_rows > _MOST_ROWS:
        observations = groups.counts @ (1 / (1 + shares * groups.twins))
        return batches.changed(partial(_with_factor, groups.counts.sum() / observations))
    return batches.changed(partial(_with_own_copies, groups.keys, groups.weights, shares))


@dataclass(frozen=True)
class _Groups:
    """The groups of rows that are equal in X and y, each with one of the `keys`.

    Each has `counts` rows, and its cell `others` with another y. `target_shares` is the share of
    all rows that have its y. `expected` is the rows that its cell would hold if the columns were
    independent.
    """

    keys: Ints
    cells: Ints
    counts: Floats
    weights: Floats
    others: Floats
    target_shares: Floats
    expected: Floats

    @classmethod
    def of(
        cls,
        batches: Batches[Batch],
        values: Mapping[int, ValueWeights],
        n_columns: int,
        last_cell: uint64,
    ) -> "_Groups":
        total_weight, total_count = batches.total(_sizes)
        unknown = {j: () for j in range(n_columns) if j not in values}
        values = {**values, **column_values(batches, unknown)}
        listed = batches.total(partial(_groups_in_batch, values, total_weight, last_cell))
        keys, cells, chances, counts, weights = map(np.concatenate, zip(*listed, strict=True))
        keys, first, places = _distinct(keys)
        counts, weights = (np.bincount(places, each).astype(float) for each in (counts, weights))
        cells = cells[first]
        others = _totals(cells, counts) - counts
        target_shares = _totals(keys - cells, counts) / counts.sum()
        return cls(
            keys, cells, counts, weights, others, target_shares, total_count * chances[first]
        )

    @property
    def twins(self) -> Floats:
        return np.maximum(self.counts - 1, 0)

    def copied_shares(self) -> Floats:
        """The chance that a group's rows are copies: exp(−e)·(1 − Σ chance twins / Σ twins).

        e is the twins that chance would give one of its rows. In a cell with other targets, those
        tell it; else `expected` does. The sums are over all rows, each as shares of its cell.
        """
        odds = self.target_shares / np.maximum(1 - self.target_shares, 1e-12)
        by_chance = _ALIKE_ODDS * odds * self.others
        per_row = self.counts / np.maximum(self.twins + self.others, 1)
        twins = per_row @ self.twins
        unexplained = max(1 - per_row @ by_chance / twins, 0) if twins else 0
        shares = unexplained * np.exp(-np.where(self.others > 0, by_chance, self.expected))
        return np.clip((self._least_copies() - 1) / np.maximum(self.twins, 1), shares, 1)

    def _least_copies(self) -> Floats:
        """If many cells lack a noisy target, chance leaves many others with just one row of it.

        Where the smallest groups of that target are larger, all were copied so many times.
        """
        if np.count_nonzero(self.others) < _MANY_GROUPS:
            return np.ones(len(self.keys))
        targets = pd.factorize(self.keys - self.cells)[0]
        sizes = np.bincount(targets)[targets]
        targets[sizes < _MANY_GROUPS] = -1  # Rare targets are judged together.
        by_target = pd.Series(self.counts).groupby(targets)
        smallest = by_target.quantile(_SMALL_GROUPS, interpolation="lower")
        lacking = (len(pd.unique(self.cells)) - pd.Series(sizes)) / sizes
        is_telling = (by_target.size() >= _MANY_GROUPS) & (
            lacking.groupby(targets).sum() >= _MANY_GROUPS
        )
        return np.asarray(smallest.where(is_telling, 1.0)[targets])


def _with_frequencies(batch: Batch) -> Batch:
    return replace(batch, copies=1 / batch.weights)


def _with_factor(factor: float, batch: Batch) -> Batch:
    return replace(batch, copies=factor / batch.counts)


def _with_own_copies(keys: Ints, weights: Floats, shares: Floats, batch: Batch) -> Batch:
    groups = pd.Index(keys).get_indexer(row_hashes(batch))
    alone = 1 / batch.counts
    together = np.maximum(weights[groups] / batch.weights, alone)
    return replace(batch, copies=alone + shares[groups] * (together - alone))


def _sizes(batch: Batch) -> Floats:
    return np.array([batch.weights.sum(), batch.counts.sum()])


def _cells_and_counts(last_cell: uint64, batch: Batch) -> list[tuple[Ints, Floats]]:
    cells = cell_hashes(batch)
    return [(cells[cells <= last_cell], batch.counts[cells <= last_cell])]


def _mean_twins(cells: Ints, counts: Floats) -> float:
    """The other rows in a row's cell. This settles most tables, so it is kept quick."""
    if np.ptp(counts):
        return float(np.average(_totals(cells, counts), weights=counts) - 1)
    sizes = np.unique(cells, return_counts=True)[1]
    return float(counts[0] * np.average(sizes, weights=sizes) - 1)


def _groups_in_batch(
    values: Mapping[int, ValueWeights], total_weight: float, last_cell: uint64, batch: Batch
) -> list[tuple[np.ndarray, ...]]:
    cells = cell_hashes(batch)
    sampled = np.flatnonzero(cells <= last_cell)
    keys = (cells + _target_hashes(batch))[sampled]
    keys, first, places = _distinct(keys)
    chances, rows = np.ones(len(keys)), sampled[first]
    for j, summary in values.items():
        chances *= _value_weights(summary, total_weight, batch.X[rows, j]) / total_weight
    sums = (np.bincount(places, each[sampled], len(keys)) for each in (batch.counts, batch.weights))
    return [(keys, cells[rows], chances, *sums)]


def _value_weights(summary: ValueWeights, total_weight: float, x: Floats) -> Floats:
    """The weight of the rows that hold each value. Missing values have what the summary lacks."""
    weights = np.append(summary.weights, max(total_weight - summary.weights.sum(), 0))
    return weights[np.searchsorted(summary.values, x)]


def _distinct(keys: Ints) -> tuple[np.ndarray, Ints, Ints]:
    """The distinct keys, an entry of each, and each entry's place among them; without a sort."""
    places, distinct = pd.factorize(keys)
    entries = np.empty(len(distinct), np.intp)
    entries[places] = np.arange(len(keys))
    return distinct, entries, places


def _totals(keys: Ints, counts: Floats) -> Floats:
    """For each entry, the sum of the counts of all that have its key."""
    places = pd.factorize(keys)[0]
    return np.bincount(places, counts).astype(float)[places]


def row_hashes(batch: Batch) -> Ints:
    """Equal for rows that are equal in X and y."""
    return cell_hashes(batch) + _target_hashes(batch)


def cell_hashes(batch: Batch) -> Ints:
    hashes = np.zeros(len(batch), uint64)
    for rows in row_blocks(len(batch), _BLOCK_ROWS):
        _add_columns(np.asarray(batch.X[rows]), hashes[rows])
    return hashes


def _target_hashes(batch: Batch) -> Ints:
    hashes = np.ones(len(batch), uint64)
    _add_columns(np.column_stack([batch.y]), hashes)
    return hashes


@compiled
def _add_columns(X: Floats, hashes: Ints) -> None:
    """Each value is stirred in as by `runtime.splitmix`, which a cached loop may not call.

    All NaNs are one value, and so are 0 and −0.
    """
    for j in range(X.shape[1]):
        for i in range(len(hashes)):
            value = np.float64(np.inf if np.isnan(X[i, j]) else X[i, j] + 0.0)
            key = hashes[i] + value.view(uint64) + uint64(0x9E3779B97F4A7C15)
            key = (key ^ (key >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
            key = (key ^ (key >> uint64(27))) * uint64(0x94D049BB133111EB)
            hashes[i] = key ^ (key >> uint64(31))
