"""A table's independent observations, in an order that depends only on what they hold.

Folds, samples and landmarks are drawn from that order, so shuffling the rows changes no model.
The copies of a row, as a join or a bootstrap makes them, are one observation with all their weight.
Left apart, they would land on both sides of a fold, and reward a model that memorises them. Rows
that are equal by chance, as in a table of a few categories, stay observations of their own.
The columns alone must tell the two apart here. With a target, `copies.py` has more to go by.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from glasskern.runtime.values import Flags, Floats, Ints

# Columns depend on each other, so chance may repeat a row so many times more than is estimated.
_DEPENDENCE = 10
# One category settles another if it tells the level so many times as often as a blind guess.
_GUESSES = 4
# Steps between values that differ by less than this share are those of a grid, perhaps a bent one.
_EVEN = 0.1


def row_order(columns: Sequence[Floats], weights: Floats) -> tuple[Ints, Flags]:
    """By the first column, then the next, and last the weights; and where another row starts."""
    order, is_new = np.arange(len(weights)), np.arange(len(weights)) == 0
    for j, x in enumerate([*columns, weights]):
        tied = np.flatnonzero(~(is_new & np.r_[is_new[1:], True]))
        own = x[order[tied]]
        within = np.lexsort([own, np.cumsum(is_new[tied])]) if j else np.argsort(own)
        order[tied], own = order[tied[within]], own[within]
        if j < len(columns):
            is_new[tied[1:]] |= (own[:-1] != own[1:]) & ~np.isnan(own[:-1])  # NaNs come last.
    return order, is_new


def observations(
    columns: Sequence[Floats], weights: Floats, with_levels: Collection[int] = ()
) -> tuple[Ints, Ints]:
    """The `row_order`, and the places in it where each observation starts."""
    order, is_new = row_order(columns, weights)
    if is_new.all():
        return order, np.arange(len(order))
    counts = np.diff(np.flatnonzero(is_new), append=len(order))
    is_chance = _repeats_by_chance([x[order[is_new]] for x in columns], counts, with_levels)
    return order, np.flatnonzero(is_new | np.repeat(is_chance, counts))


def without_copies(
    X: Floats, weights: Floats, with_levels: Collection[int] = ()
) -> tuple[Floats, Floats]:
    """A row for each of the `observations`, and its total weight."""
    order, starts = observations(list(X.T), weights, with_levels)
    return X[order[starts]], np.add.reduceat(weights[order], starts)


def _repeats_by_chance(distinct: list[Floats], counts: Ints, with_levels: Collection[int]) -> Flags:
    """Whether each distinct row would be about as common in independent draws.

    With pⱼ the chance of its value in column j, n·∏ pⱼ other rows would equal it if the columns
    were independent. If only column j is, then pⱼ times those that differ from it there alone. And
    on a grid, about as many as lie one step away. A row with over √n repeats is a point mass: as
    one observation, it would outweigh all the others.
    """
    n_rows = counts.sum()
    columns = _without_implied_labels(
        [np.unique(x, return_inverse=True) for x in distinct], counts, with_levels
    )
    # A row's key is the sum of a random key for each of its values, so one is easily changed.
    rng = np.random.default_rng(0)
    keys = [rng.integers(2**63, size=len(values) + 1, dtype=np.uint64) for values, _ in columns]
    whole = np.sum([own[codes] for own, (_, codes) in zip(keys, columns, strict=True)], axis=0)
    independent, is_likely = np.full(len(counts), float(n_rows)), counts**2 > n_rows
    for own, (values, codes) in zip(keys, columns, strict=True):
        # A row's own repeats make its value common only if others could have hit just that value.
        is_grid = _is_grid(values[np.unique(codes[counts > 1])])
        chances = (np.bincount(codes, counts)[codes] - (0 if is_grid else counts)) / n_rows
        independent *= chances
        rest = whole - own[codes]
        is_likely |= _DEPENDENCE * chances * (_total_at(rest, rest, counts) - counts) >= counts - 1
        if is_grid:
            beside = sum(_total_at(rest + own[codes + step], whole, counts) for step in (-1, 1))
            is_likely |= 2 * beside >= counts - 1
    return is_likely | (_DEPENDENCE * independent >= counts - 1)


def _total_at(wanted: Ints, keys: Ints, counts: Ints) -> Floats:
    """For each wanted key, the counts of all rows that have it."""
    totals = pd.Series(counts).groupby(keys, sort=False).sum()
    return np.asarray(totals.reindex(wanted, fill_value=0), float)


def _without_implied_labels(
    columns: list[tuple[Floats, Ints]], counts: Ints, with_levels: Collection[int]
) -> list[tuple[Floats, Ints]]:
    """A category that another mostly settles, as a town does its country, makes no row rarer."""
    kept, order = dict(enumerate(columns)), np.argsort(counts, kind="stable")
    for j in with_levels:
        own = columns[j][1]
        enough = np.clip(_GUESSES * np.bincount(own, counts).max() / counts.sum(), 0.5, 1)
        for values, codes in [kept[k] for k in with_levels if k != j and k in kept]:
            implied = np.empty(len(values), int)
            implied[codes[order]] = own[order]  # That of the commonest row is written last.
            if np.average(implied[codes] == own, weights=counts) >= enough:
                del kept[j]
                break
    return list(kept.values())


def _is_grid(values: Floats) -> bool:
    """Whether many of these increasing values lie midway between their neighbours."""
    steps = np.diff(values)
    is_midway = np.abs(np.diff(steps)) <= _EVEN * steps[1:]
    return bool(3 * is_midway.sum() > len(is_midway))  # One in twenty is so by luck.
