"""The effect of a level that training never had: the one that gives the mean outcome over levels.

The levels count by their rows. Under a log or logit link that is not their mean effect, which would
speak for the median level. A missing value in a category that had none counts as a new level too.
With random slopes, the groups' mean outcome is matched at each value of the number.
"""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np
from scipy.special import expit, ndtri

from glasskern.functions.axes import NumberAxis, node_inputs
from glasskern.functions.grids import Grid
from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR, ZERO, Pooling
from glasskern.model.heads.mean import HurdleHead
from glasskern.model.operations import ArrayOperations
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key, Term
from glasskern.runtime.values import Floats, replace
from glasskern.tables.schema import Column

# A standard normal as a few points of equal weight.
_NORMAL = ndtri((np.arange(8) + 0.5) / 8)
_NORMAL /= _NORMAL.std()
# Of the largest effect. A mean this near 0 is 0, but for the solver's tolerance.
_CENTRED = 1e-5
# Each step takes at least a fair share of what is left, and under the log link all of it.
_MOST_STEPS = 50
# Pooled levels share the node of new ones. So many of them say as much of it as all the others do.
_POOLED_LEVELS = 32
# A level is held to so many deviations of the other side; but to no less than a factor of 7.
_FAR_DEVIATIONS, _FAR_LINK = 3, 2.0


def with_new_levels(
    predictors: Sequence[Predictor],
    columns: Sequence[Column],
    pooled: Pooling,
    offset: float = 0.0,
    is_hazard: bool = False,
) -> tuple[Predictor, ...]:
    """For predictors with the same terms. `offset` is a typical one. An edited term stays.

    A fit gives a level its mean outcome, but that of a hazard gives it its mean hazard. One that is
    uncertain lets more survive than its mean would, so there the level's error is a frailty.
    """
    terms = [{term.key: term for term in each.terms} for each in predictors]
    for j, column in enumerate(columns):
        term = terms[0].get((j,))
        if not (term and term.errors is not None and column.has_levels):
            continue
        if term.weights[:-2].any():
            given = column, pooled, offset, term.errors * is_hazard
            effects = new_level_effects(predictors, j, *given)
            for own, effect in zip(terms, effects, strict=True):
                own[j,] = _with_new_level(own[j,], float(effect), column)
            for key in _slopes(predictors[0], j, column):
                along = _new_slopes(predictors, key, *given) - effects[:, None]
                for own, row in zip(terms, along, strict=True):
                    own[key] = _with_new_slope(own[key], row, column)
    return tuple(
        replace(p, terms=tuple(own.values())) for p, own in zip(predictors, terms, strict=True)
    )


def new_level_effects(
    predictors: Sequence[Predictor],
    j: int,
    column: Column,
    pooled: Pooling,
    offset: float = 0.0,
    frailties: Floats | float = 0.0,
) -> Floats:
    """The e with pooled(rest + e) = pooled(rest + each level's effect), for each predictor.

    The rest of a row is taken to be normal, with the variance of the other terms. The column's
    interactions, which are 0 at a new level, add theirs to the levels'. Its `_slopes` do not.
    """
    levels = np.array([each.term((j,)).table() for each in predictors])
    without = [(j,), *_slopes(predictors[0], j, column)]
    return _matching(predictors, j, column, pooled, levels, offset, without, frailties)


def _matching(
    predictors: Sequence[Predictor],
    j: int,
    column: Column,
    pooled: Pooling,
    levels: Floats,
    centre: Floats | float,
    without: Collection[Key],
    frailties: Floats | float,
) -> Floats:
    """`levels` is predictors × nodes. The rest has this `centre`, and is `without` some terms.

    Each level's exp(effect) is the mean of a log-normal, whose log has the deviation `frailties`.
    """
    sizes = predictors[0].term((j,)).weights
    if column.is_group:  # A new group is a draw from the groups, whatever their sizes.
        sizes = np.r_[sizes[:-2] > 0, 0, 0]
    levels, shares = np.ascontiguousarray(levels[:, sizes > 0]), sizes[sizes > 0] / sizes.sum()
    apart, joint = np.transpose([_deviations(each, j, without) for each in predictors])[..., None]
    normal = np.array([np.roll(_NORMAL, 3 * k) for k in range(len(predictors))])
    unknown = np.broadcast_to(frailties, sizes.shape)[sizes > 0, None]
    spreads = np.hypot(np.hypot(apart, joint)[:, None], unknown)
    rows = (levels + centre)[:, :, None] - unknown**2 / 2 + spreads * normal[:, None]
    even = np.full(len(_NORMAL), 1 / len(_NORMAL))
    wanted = pooled(predictors, rows.reshape(len(rows), -1), np.outer(shares, even).ravel())
    effects, largest = levels @ shares, np.abs(levels).max()
    for _ in range(_MOST_STEPS):
        step = wanted - pooled(predictors, effects[:, None] + centre + apart * normal, even)
        effects += step
        if np.abs(step).max() <= 1e-9 * largest:
            break
    return np.where(np.abs(effects) > _CENTRED * largest, effects, 0)


def _deviations(predictor: Predictor, j: int, without: Collection[Key]) -> tuple[float, float]:
    """Those of the sum of the terms without feature j, and of its interactions."""
    sizes = {
        t.key: t.profile.importance for t in predictor.terms if t.profile and t.key not in without
    }
    apart, joint = ([s for key, s in sizes.items() if (j in key) == has] for has in (False, True))
    return float(np.hypot.reduce([0.0, *apart])), float(np.hypot.reduce([0.0, *joint]))


def _slopes(predictor: Predictor, j: int, column: Column) -> list[Key]:
    """The random slopes of a column along which a new group's effect may bend."""
    pairs = (t for t in predictor.terms if column.is_group and t.features[0] == j and t.axes[1:])
    return [term.key for term in pairs if not cast(NumberAxis, term.axes[1]).straight]


def _new_slopes(
    predictors: Sequence[Predictor],
    key: Key,
    column: Column,
    pooled: Pooling,
    offset: float,
    frailties: Floats,
) -> Floats:
    """Predictors × the number's nodes: a new group's effect with its slope's.

    That bends between the knots, so the lines between them are fitted to their middles too.
    """
    term = predictors[0].term(key)
    (j, number), (groups, axis) = term.features, term.axes
    assert isinstance(axis, NumberAxis)
    points = np.r_[node_inputs(axis), (axis.knots[1:] + axis.knots[:-1]) / 2]
    without, found = [(j,), (number,), *_slopes(predictors[0], j, column)], []
    intercepts = np.array([each.term((j,)).table() for each in predictors])
    for x in points[:, None]:
        cells = [groups.points, np.repeat(x, groups.size)]
        levels = intercepts + np.array([each.term(key).function(*cells) for each in predictors])
        common = np.array([each.term((number,)).function(x) for each in predictors])
        centre = offset + common
        found.append(_matching(predictors, j, column, pooled, levels, centre, without, frailties))
    hats = np.transpose([axis.function(unit)(points) for unit in np.eye(axis.size)])
    if axis.period:  # Its last knot is its first.
        hats[:, 0] += hats[:, len(axis.knots) - 1]
        hats[:, len(axis.knots) - 1] = 0
    effects: Floats = np.linalg.lstsq(hats, np.array(found))[0].T
    if axis.period:
        effects[:, len(axis.knots) - 1] = effects[:, 0]
    return effects


def _new_shares(term: Term, column: Column) -> Floats:
    """How far each node of the category takes a new level's effect."""
    assert term.profile
    is_seen = column.group_weights(term.profile.weights_along(0)) > 0
    shares = np.where(is_seen, 0.0, 1.0)
    if column.ordered:  # Its empty levels lie between their neighbours.
        shares[:-2] = 0
    if is_seen[-2]:
        shares[-2] = _POOLED_LEVELS / (_POOLED_LEVELS + column.pooled)
    return shares


def _with_new_slope(term: Term, effects: Floats, column: Column) -> Term:
    grid, shares = cast(Grid, term.function), _new_shares(term, column)[:, None]
    return replace(term, function=Grid(grid.axes, grid.effects + shares * (effects - grid.effects)))


def _with_new_level(term: Term, effect: float, column: Column) -> Term:
    """Its error is the distance of the levels' true effects from it."""
    profile, table = term.profile, term.table()
    assert profile
    assert profile.errors is not None
    function = profile.axes[0].function(table + _new_shares(term, column) * (effect - table))
    seen, known = np.flatnonzero(profile.weights[:-2]), profile.uncertainty
    distances = np.hypot(table[seen] - effect, profile.errors[seen])
    spread = np.hypot.reduce(distances) / np.sqrt(max(len(seen) - 1, 1))
    if column.is_group:  # Its errors hold its prior already.
        spread = abs(effect)

    def widened(errors: Floats) -> Floats:
        return np.where(term.is_new, np.hypot(errors, spread), errors)

    if known and not known.groups:
        excess = max(spread**2 - _variance_between(table[seen], profile.errors[seen], effect), 0)
        known = replace(
            known, independent=widened(known.independent), new_level_excess=float(excess)
        )
    return Term(
        term.features, function, replace(profile, errors=widened(profile.errors), uncertainty=known)
    )


def _variance_between(effects: Floats, errors: Floats, new: float) -> float:
    """That of the levels' true effects, about their own mean.

    A level without events has an effect far below the rest, and how far says nothing. So on the
    side that the link flattens, which the `new` level's effect lies away from, they are held in.
    """
    side = np.sign(new - effects.mean()) if new else 0.0
    rises = side * (effects - np.median(effects))
    reach = max(_FAR_DEVIATIONS * np.sqrt(2 * np.mean(np.maximum(rises, 0) ** 2)), _FAR_LINK)
    is_far = rises < -reach
    effects = np.where(is_far, np.median(effects) - side * reach, effects)
    squares = (effects - effects.mean()) ** 2 + errors**2 * ~is_far
    return float(squares.sum() / max(len(effects) - 1, 1))


def across_hurdle(record: PredictionRecord) -> tuple[Predictor, ...]:
    """With the size at which a new level has the mean outcome over levels, for a typical row.

    Each part's own mean over levels falls short if those with the most events have the largest.
    """
    head, size, zero = cast(HurdleHead, record.head), *map(record.predictor, (LINEAR, ZERO))
    typical = [np.array([each.typical if each else 0.0]) for each in record.summaries]
    constants = [replace(each, terms=(), covariance_root=None) for each in (size, zero)]
    rows = Computation(ArrayOperations(1), typical, constants)
    start, odds = (head.at_exposure(rows, name) for name in (LINEAR, ZERO))
    terms = {term.key: term for term in size.terms}
    for j, column in enumerate(record.schema.columns):
        of_zeros = zero.term((j,)) if column.has_levels and (j,) in terms else None
        if not (of_zeros and of_zeros.weights[:-2].any()):
            continue
        shares = np.r_[of_zeros.weights[:-2] > 0, 0, 0] if column.is_group else of_zeros.weights
        chances, table = expit(-odds - of_zeros.table()), terms[j,].table()
        means = chances * head.rate_at(rows.ops, start + table)
        wanted, effect = np.average(means, weights=shares) / chances[-2], table[-2]
        for _ in range(_MOST_STEPS):
            effect += np.clip(np.log(wanted / head.rate_at(rows.ops, start + effect)[0]), -0.1, 0.1)
        table = table + _new_shares(of_zeros, column) * (effect - table[-2])
        terms[j,] = replace(terms[j,], function=of_zeros.axes[0].function(table))
    return replace(size, terms=tuple(terms.values())), *record.predictors[1:]
