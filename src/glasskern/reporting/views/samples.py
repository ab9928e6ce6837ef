"""A density's samples beside real rows, as shares of the same bins.

The bins come from the model alone, so no value of a given row is shown. They hold about equal
shares, and so neither a long tail nor a far placeholder can squash the others.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.special import xlogy

from glasskern.model.record import TableDensityRecord
from glasskern.model.summaries import Bins, interval_starts
from glasskern.reporting import wording
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Column
from glasskern.validation.groups import value_labels

N_SAMPLES = 10_000
"""Chance then moves a share by at most half a percentage point, as a standard error."""

SAMPLES, TEST, TRAINING = "Samples", "Test rows", "Training rows"
# Stretches or levels. A pair has fewer, so that a few hundred rows fill its cells.
_PER_COLUMN, _PER_SIDE = 10, 6
# The share from which one value is a bin of its own.
_PILE_IN_COLUMN, _PILE_IN_SIDE = 0.05, 0.15


@dataclass(frozen=True)
class SharesView:
    """One column or two. `shares` has, for each source of rows, an axis for each of them."""

    names: list[str]
    labels: list[list[str]]
    shares: dict[str, Floats]
    dependence: float | None = None

    @property
    def title(self) -> str:
        return " & ".join(self.names)

    @property
    def peak(self) -> float:
        return float(max(shares.max() for shares in self.shares.values()))

    @property
    def remark(self) -> str:
        """The total variation distance ½·Σ|p − q|: the share that would have to change bins."""
        if len(self.shares) < 2:
            return ""
        drawn, real = self.shares.values()
        return f"{np.abs(drawn - real).sum() / 2:.0%} apart"


class Samples:
    """Without `rows`, a column stands beside its training summary, and a pair stands alone."""

    def __init__(self, record: TableDensityRecord, rows: Batch | None = None) -> None:
        self._record = record
        self._drawn = record.density.sample(N_SAMPLES, np.random.RandomState(0))
        self._sources = {SAMPLES: (self._drawn, np.full(N_SAMPLES, 1 / N_SAMPLES))}
        if rows is not None:
            self._sources[TEST] = rows.X, rows.weights / rows.weights.sum()

    def column(self, j: int) -> SharesView:
        summary, column = self._record.summaries[j], self._record.schema.columns[j]
        training = summary.bins if summary and TEST not in self._sources else None
        bins = training or _bins(column, self._drawn[:, j], _PER_COLUMN, _PILE_IN_COLUMN)
        shares = {name: bins.weights_of(X[:, j], w) for name, (X, w) in self._sources.items()}
        if training:
            shares[TRAINING] = training.shares
        return _view([column], [bins], shares)

    def pair(self, j: int, k: int) -> SharesView:
        columns, sides = self._record.schema.columns, self._sides
        return _view([columns[j], columns[k]], [sides[j], sides[k]], self._crossed(j, k))

    def leading_pairs(self, most: int) -> list[SharesView]:
        """The most dependent, in the samples or the rows: one that the model missed must show."""

        def dependence(pair: tuple[int, int]) -> float:
            tables = self._crossed(*pair).items()
            return max(_information(table, self._sources[name][1]) for name, table in tables)

        pairs = sorted(combinations(range(len(self._sides)), 2), key=dependence, reverse=True)
        return [replace(self.pair(*p), dependence=max(dependence(p), 0)) for p in pairs[:most]]

    @cached_property
    def _sides(self) -> list[Bins]:
        each = zip(self._record.schema.columns, self._drawn.T, strict=True)
        return [_bins(c, x, _PER_SIDE, _PILE_IN_SIDE) for c, x in each]

    @cached_property
    def _places(self) -> dict[str, list[Ints]]:
        return {
            name: [_places_in(bins, x) for bins, x in zip(self._sides, X.T, strict=True)]
            for name, (X, _) in self._sources.items()
        }

    def _crossed(self, j: int, k: int) -> dict[str, Floats]:
        across, up = len(self._sides[j].shares), len(self._sides[k].shares)
        tables = {}
        for name, places in self._places.items():
            sums = np.bincount(places[j] * up + places[k], self._sources[name][1], across * up)
            tables[name] = sums.astype(float).reshape(across, up)
        return tables


def _bins(column: Column, x: Floats, most: int, pile: float) -> Bins:
    """The commonest levels; or each of a few values; or stretches, with piles and codes apart."""
    is_plain = x < len(column.levels) if column.has_levels else ~np.isin(x, column.special)
    values, counts = np.unique(x[is_plain & ~np.isnan(x)], return_counts=True)
    edges = np.empty(0)
    if column.has_levels or len(values) <= most:
        own = np.sort(np.argsort(-counts, kind="stable")[:most])
    else:
        own = np.flatnonzero(counts > pile * counts.sum())
        others, sizes = np.delete(values, own), np.delete(counts, own).astype(float)
        count = max(1, round(most * sizes.sum() / counts.sum()))
        # No stretch runs across a pile, so the bins have one order.
        edges = np.union1d(others[interval_starts(sizes, count)[1:] - 1], values[own])
    apart = np.r_[values[own], column.special[:most]]
    return Bins(edges, apart, np.zeros(len(edges) + len(apart) + 2))


def _places_in(bins: Bins, x: Floats) -> Ints:
    places = np.searchsorted(bins.edges, x)
    for place, value in enumerate(bins.values, len(bins.edges) + 1):
        places[x == value] = place
    places[np.isnan(x)] = len(bins.shares) - 1
    return places


def _information(table: Floats, weights: Floats) -> float:
    """Σ p·log(p/(pᵢ·pⱼ)), less the (r − 1)(c − 1)/2n that chance adds, with n = 1/Σ w²."""
    sides = table.sum(axis=0), table.sum(axis=1)
    found = xlogy(table, table).sum() - sum(xlogy(side, side).sum() for side in sides)
    freedom = np.prod([np.count_nonzero(side) - 1 for side in sides])
    return float(found - freedom * (weights @ weights) / 2)


def _view(columns: list[Column], bins: list[Bins], shares: dict[str, Floats]) -> SharesView:
    """With the bins in reading order, and without those that are empty in every source."""
    total, orders, labels = np.sum(list(shares.values()), axis=0), [], []
    for axis, (column, own) in enumerate(zip(columns, bins, strict=True)):
        named = {k: label for k, label in _labels(column, own) if total.take(k, axis).any()}
        orders.append(list(named))
        labels.append(list(named.values()))
    names = [wording.title(column.name) for column in columns]
    return SharesView(names, labels, {name: each[np.ix_(*orders)] for name, each in shares.items()})


def _labels(column: Column, bins: Bins) -> list[tuple[int, str]]:
    """Each bin's place and label. A pile stands after the last stretch that ends below it."""
    if column.has_levels:
        keys = [*bins.edges + np.inf, np.inf, *bins.values]
        labels = ["(other)", "(unseen)"][: len(bins.edges) + 1]
        labels += [wording.printable(column.levels[int(k)]) for k in bins.values]
    else:
        is_code = np.isin(bins.values, column.special)
        # A stretch is sorted by its upper end, but the last has none.
        last = np.nextafter(bins.edges[-1], np.inf) if len(bins.edges) else np.inf
        keys = [*bins.edges, last, *np.where(is_code, np.inf, bins.values)]
        labels = _stretch_labels(column, bins)
        for value, code in zip(bins.values, is_code.tolist(), strict=True):
            labels.append("code " * code + _exact(column, value))
    order = np.argsort(keys, kind="stable").tolist()
    return [*((k, labels[k]) for k in order), (len(labels), "missing")]


def _stretch_labels(column: Column, bins: Bins) -> list[str]:
    if not len(bins.edges):
        return ["other values"]
    ends = value_labels(bins.edges, column.kind)
    if len(set(ends)) < len(ends):
        ends = [_exact(column, edge) for edge in bins.edges]
    labels = [f"up to {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"past {ends[-1]}"]
    # The stretches of a training summary may run across a pile.
    around = np.searchsorted(bins.edges, np.setdiff1d(bins.values, [*bins.edges, *column.special]))
    return [label + " (rest)" * (k in around) for k, label in enumerate(labels)]


def _exact(column: Column, value: float) -> str:
    if column.kind == "number" and value % 1 == 0 and abs(value) < 1e9:
        return wording.number(value)
    return wording.cell(from_seconds(value, column.kind))
