"""Choosing groups of a category's levels, so that one effect for each follows theirs closely."""

import numpy as np

from glasskern.editing.edges import best_cuts, explained_by_runs
from glasskern.runtime.values import Floats, Ints

# The search takes the square of this. With more levels, cuts are tried evenly along their order.
_MOST_CUTS = 1000
# Of the weight. A level without rows joins the nearest group, and earns none of its own.
_LEAST_SHARE = 1e-9
# Of the variance. A group that gains less only parts levels whose effects are equal.
_LEAST_GAIN = 1e-6
# Each round lowers the variance that is left, and a few are usual.
_MOST_ROUNDS = 50


def best_groups(effects: Floats, weights: Floats, most: int, is_ordered: bool) -> Ints:
    """Each level's group. `effects` is levels × the functions to follow, a main effect first.

    Along one function or an order, that is Fisher's (1958) optimal grouping. With several, it is
    done along their first principal component, and Lloyd's (1982) rounds then improve on it.
    """
    shares = weights / weights.sum() + _LEAST_SHARE / len(weights) / 2
    effects = effects - shares @ effects
    order = np.arange(len(shares))
    if not is_ordered:
        direction = np.linalg.svd(np.sqrt(shares)[:, None] * effects, full_matrices=False)[2][0]
        order = np.argsort(effects @ direction * np.copysign(1, direction[0]), kind="stable")
    cuts = np.unique(np.linspace(0, len(order), _MOST_CUTS + 1).round().astype(int))
    gains = explained_by_runs(shares[order], effects[order], cuts, _LEAST_SHARE)
    gains[:, 1:-1] -= _LEAST_GAIN * shares @ np.sum(effects**2, axis=1)
    groups = np.empty(len(order), int)
    groups[order] = np.searchsorted(cuts[best_cuts(gains, most)], np.arange(len(order)), "right")
    for _ in range(0 if is_ordered else _MOST_ROUNDS):
        members = shares * np.equal.outer(np.unique(groups), groups)
        means = members @ effects / members.sum(axis=1, keepdims=True)
        before, groups = groups, np.argmax(2 * effects @ means.T - np.sum(means**2, axis=1), axis=1)
        if (groups == before).all():
            break
    return groups
