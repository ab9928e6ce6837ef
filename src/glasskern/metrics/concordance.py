"""Harrell's C, with each row's influence on it."""

from typing import Any

import numpy as np

from glasskern.metrics.follow_up import FollowUp
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import CAUSE, DURATION, EVENT


class NoComparablePairError(ValueError):
    """The rows leave concordance undefined."""


def of_cause(y: Floats, cause: int | None) -> Floats:
    """Lifetimes in which a row that ends by another cause outlasts all, as it never has this one.

    Their concordance is that of Wolbers and others (2009).
    """
    if cause is None:
        return y
    y, is_other = y.copy(), (y[:, EVENT] == 1) & (y[:, CAUSE] != cause)
    y[is_other, DURATION], y[is_other, EVENT] = np.inf, 0
    return y


def concordance(rows: FollowUp, risk: Any) -> tuple[float, Floats]:
    """The share of comparable pairs in which the earlier event has the higher risk.

    An event is comparable with each row that was then at risk and outlasted it. A pair weighs the
    product of its weights, and counts one half if its risks tie. A row's influence is the weight of
    its concordant pairs, less C times that of all its pairs, over the weight of all pairs.
    """
    risk = np.asarray(risk, float)
    if np.isnan(risk).any():
        raise ValueError("risk has a missing value (NaN).")
    ranks = np.unique(risk, return_inverse=True)[1][rows.rows]
    changes, events = rows.changes / rows.weights.max(), np.flatnonzero(rows.is_event)
    # The changes after an event and those tied with it add up to the rows that outlasted it.
    times = rows.moments[events]
    after = events[np.searchsorted(times, times, "right") - 1] + 1
    events, after = events[rows.at_risk[after] > 0], after[rows.at_risk[after] > 0]
    if not len(events):
        raise NoComparablePairError(
            "Concordance needs a comparable pair: a row with an event, and another that was at "
            "risk then and outlasted it. These rows have none."
        )
    backwards = ranks[events], len(ranks) - after, ranks, changes
    below, outlasting = _weights_below(*(each[::-1].copy() for each in backwards))
    below, outlasting, weights = below[::-1], outlasting[::-1], changes[events]
    total = weights @ outlasting
    value = float(np.clip(weights @ below / total, 0, 1))
    n_before = np.searchsorted(after, np.arange(len(ranks)), "right")
    lower, earlier = _weights_below(ranks, n_before, ranks[events], weights)
    excess = earlier - lower - value * earlier
    excess[events] += below - value * outlasting
    return value, np.bincount(rows.rows, changes * excess, len(risk)) / total


@compiled
def _weights_below(
    asked: Ints, n_changes: Ints, ranks: Ints, changes: Floats
) -> tuple[Floats, Floats]:
    """For each rank asked, the weight below it and half that on it; and the weight of all ranks.

    Before the k-th is asked, the first `n_changes[k]` changes are added to a Fenwick tree.
    """
    size = max(ranks.max(), asked.max()) + 1
    tree, on_rank = np.zeros(size + 1), np.zeros(size)
    below, totals = np.empty(len(asked)), np.empty(len(asked))
    done, total = 0, 0.0
    for k in range(len(asked)):
        while done < n_changes[k]:
            on_rank[ranks[done]] += changes[done]
            total += changes[done]
            node = ranks[done] + 1
            while node <= size:
                tree[node] += changes[done]
                node += node & -node
            done += 1
        below[k], totals[k] = on_rank[asked[k]] / 2, total
        node = asked[k]
        while node > 0:
            below[k] += tree[node]
            node -= node & -node
    return below, totals
