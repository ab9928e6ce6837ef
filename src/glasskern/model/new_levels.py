"""The effect of a level that training never had: the one that gives the mean outcome over levels.

The levels count by their rows. Under a log or logit link that is not their mean effect, which would
speak for the median level. A missing value in a category that had none counts as a new level too.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, replace
from glasskern.tables.schema import Column

Pooled = Callable[[Sequence[Predictor], Floats, Floats], Floats]
"""As `Head.pooled`."""

# A standard normal as a few points of equal weight.
_NORMAL = ndtri((np.arange(8) + 0.5) / 8)
_NORMAL /= _NORMAL.std()
# Of the largest effect. A mean this near 0 is 0, but for the solver's tolerance.
_CENTRED = 1e-5
# Each step takes at least a fair share of what is left, and under the log link all of it.
_MOST_STEPS = 50
# Pooled levels share the node of new ones. So many of them say as much of it as all the others do.
_POOLED_LEVELS = 32


def with_new_levels(
    predictors: Sequence[Predictor], columns: Sequence[Column], pooled: Pooled, offset: float = 0.0
) -> tuple[Predictor, ...]:
    """For predictors with the same terms. `offset` is a typical one. An edited term stays."""
    terms = [{term.key: term for term in each.terms} for each in predictors]
    for j, column in enumerate(columns):
        term = terms[0].get((j,))
        if not (term and term.errors is not None and column.has_levels):
            continue
        if term.weights[:-2].any():
            effects = new_level_effects(predictors, j, column, pooled, offset)
            for own, effect in zip(terms, effects, strict=True):
                own[j,] = _with_new_level(own[j,], float(effect), column)
    return tuple(
        replace(p, terms=tuple(own.values())) for p, own in zip(predictors, terms, strict=True)
    )


def new_level_effects(
    predictors: Sequence[Predictor], j: int, column: Column, pooled: Pooled, offset: float = 0.0
) -> Floats:
    """The e with pooled(rest + e) = pooled(rest + each level's effect), for each predictor.

    The rest of a row is taken to be normal, with the variance of the other terms. The column's
    interactions, which are 0 at a new level, add theirs to the levels'.
    """
    sizes = predictors[0].term((j,)).weights
    if column.is_group:  # A new group is a draw from the groups, whatever their sizes.
        sizes = np.r_[sizes[:-2] > 0, 0, 0]
    levels = np.array([each.term((j,)).table()[sizes > 0] for each in predictors])
    shares = sizes[sizes > 0] / sizes.sum()
    apart, joint = np.transpose([_deviations(each, j) for each in predictors])[..., None]
    normal = np.array([np.roll(_NORMAL, 3 * k) for k in range(len(predictors))])
    rows = levels[:, :, None] + (offset + np.hypot(apart, joint) * normal)[:, None]
    even = np.full(len(_NORMAL), 1 / len(_NORMAL))
    wanted = pooled(predictors, rows.reshape(len(rows), -1), np.outer(shares, even).ravel())
    effects, largest = levels @ shares, np.abs(levels).max()
    for _ in range(_MOST_STEPS):
        step = wanted - pooled(predictors, effects[:, None] + offset + apart * normal, even)
        effects += step
        if np.abs(step).max() <= 1e-9 * largest:
            break
    return np.where(np.abs(effects) > _CENTRED * largest, effects, 0)


def _deviations(predictor: Predictor, j: int) -> tuple[float, float]:
    """Those of the sum of the terms without feature j, and of its interactions."""
    sizes = {t.key: t.profile.importance for t in predictor.terms if t.profile and t.key != (j,)}
    apart, joint = ([s for key, s in sizes.items() if (j in key) == has] for has in (False, True))
    return float(np.hypot.reduce([0.0, *apart])), float(np.hypot.reduce([0.0, *joint]))


def _with_new_level(term: Term, effect: float, column: Column) -> Term:
    """Its error is the distance of the levels' true effects from it."""
    profile = term.profile
    assert profile
    assert profile.errors is not None
    (axis,), is_seen = profile.axes, profile.weights > 0
    table, seen = term.table(), np.flatnonzero(is_seen[:-2])
    distances = np.hypot(table[seen] - effect, profile.errors[seen])
    spread = np.hypot.reduce(distances) / np.sqrt(max(len(seen) - 1, 1))
    shares = 1.0 * ~is_seen
    if column.ordered:  # Its empty levels lie between their neighbours.
        shares[:-2] = 0
    if is_seen[-2]:
        shares[-2] = _POOLED_LEVELS / (_POOLED_LEVELS + column.pooled)

    def widened(errors: Floats) -> Floats:
        return np.where((shares > 0) | ~is_seen, np.hypot(errors, spread), errors)

    known = profile.uncertainty
    known = known and replace(known, independent=widened(known.independent))
    profile = replace(profile, errors=widened(profile.errors), uncertainty=known)
    return Term(term.features, axis.function(table + shares * (effect - table)), profile)
