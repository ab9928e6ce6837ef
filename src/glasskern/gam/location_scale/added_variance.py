"""How far off the centre is at a level that training never saw, or beyond its values."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from glasskern.functions.axes import LevelAxis, NumberAxis, node_inputs
from glasskern.functions.grids import function_on
from glasskern.gam.terms.base import MainEffect
from glasskern.model.extrapolation import onward_slopes
from glasskern.model.group_errors import GroupErrors
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile
from glasskern.runtime.values import Floats, replace

# Smoothing is chosen on the same groups, so a curve takes more than its degrees of freedom show.
_COST_OF_CHOOSING = 1.5
# Beyond the data, τ stops at so many times the noise, or on the scale of logs at a factor of e².
# Further out an interval would say no more, and one mistyped value would spoil any mean score.
_LARGEST_IN_UNITS, _LARGEST_ON_LOGS = 100, 2
# It also stops at so many times the column's range.
_MOST_RANGES = 100
# As shares of the distance at which it stops.
_DISTANCES = np.r_[0, 0.5 ** np.arange(10)]
# Along a random slope, τ² is then too large by at most 0.4% of the variance of its whole rise.
_SLOPE_KNOTS = 9


def new_level_variances(
    centre: Predictor, X: Floats, effects: Sequence[MainEffect], unexplained: Floats, unit: float
) -> list[Term]:
    """For each category, τ² at an unseen level and a missing value that training lacked; in unit².

    Pooled rows share the node of unseen levels, so the spread has learned some of τ² from them.
    The rest is `unexplained`: the squared left-out residual less the spread's variance.
    """
    terms, groups = [], {each.column for each in effects if each.has_clusters}
    for term in centre.terms:
        assert term.profile
        axis, j = term.profile.axes[0], term.features[0]
        if len(term.features) > 1 or not isinstance(axis, LevelAxis):
            continue
        shared = 1 + (_freedom_between(centre, X, j, axis.n_levels) if j in groups else 0)
        between, table = _between_levels(centre, term, shared, unit), np.zeros(axis.size)
        unseen, missing = axis.n_levels, axis.n_levels + 1
        pooled = unexplained[X[:, j] == unseen]
        table[unseen] = np.clip((between + pooled.sum()) / (1 + len(pooled)), 0, between)
        table[missing] = 0 if term.profile.weights[missing] else between
        if table.any():
            terms.append(Term((j,), function_on((axis,), table)))
            slopes = (t for t in centre.terms if t.group_errors and t.features[:-1] == (j,))
            terms += [_along_slope(term, each, table) for each in slopes]
    return terms


def _along_slope(intercepts: Term, slopes: Term, table: Floats) -> Term:
    """What a random slope adds to the `table` of τ², as a share (‖p + q‖² − ‖p‖²)/‖p‖² of that.

    p and q are the loadings of a new group's intercept, and of its slope at a value of the number.
    """
    groups, axis = slopes.axes
    assert isinstance(axis, NumberAxis)
    if not axis.stepped:  # Lines between them make about a parabola.
        even = np.linspace(axis.knots[0], axis.knots[-1], _SLOPE_KNOTS)
        knots = np.union1d(axis.knots, np.setdiff1d(even, axis.special))
        axis = replace(axis, knots=knots, straight=False)
    own = cast(GroupErrors, slopes.group_errors)
    (p,) = cast(GroupErrors, intercepts.group_errors).prior
    q = own.functions_at(slopes.axes, [node_inputs(axis)] * 2) @ own.prior
    shares = np.sum((p + q) ** 2, axis=1) / (p @ p) - 1
    return Term(slopes.features, function_on((groups, axis), np.outer(table, shares)))


def onward_variances(
    centre: Predictor, effects: Sequence[MainEffect], unit: float, is_log: bool
) -> list[Term]:
    """For each number, τ² beyond its training values, where the centre stays flat; in unit².

    A column with a shape gets none, since an interval that widened along it would break that.
    """
    terms, largest = [], _LARGEST_ON_LOGS / unit if is_log else _LARGEST_IN_UNITS
    for each in effects:
        j = each.column
        found = [onward_slopes(t, t.features.index(j)) for t in centre.terms if j in t.features]
        if each.shape.is_constrained or found[0] is None:
            continue
        slopes = np.hypot.reduce([own / unit for own in found if own is not None], axis=0)
        axis = cast(NumberAxis, cast(TermProfile, centre.term((j,)).profile).axes[0])
        low, high = axis.knots[[0, -1]]
        # Errors are listed at distances that double, and lines between them make about a parabola.
        furthest = np.minimum(largest / np.maximum(slopes, 1e-300), _MOST_RANGES * (high - low))
        below, above = np.outer(furthest, _DISTANCES)
        knots = np.unique(np.r_[low - below, high + above])
        errors = slopes[0] * np.maximum(low - knots, 0) + slopes[1] * np.maximum(knots - high, 0)
        table = np.r_[errors**2, np.zeros(len(axis.special) + 1)]
        terms.append(Term((j,), NumberAxis(knots, axis.special).function(table)))
    return terms


def _between_levels(centre: Predictor, term: Term, shared: float, unit: float) -> float:
    """(K + p)/(K − p)·[mean(effect² + error²) + the variances of the column's interactions].

    Shrunk effects vary less than true ones, by their errors. The factor is for a new draw about
    a mean that took p `shared` degrees of freedom from only K levels.
    """
    assert term.profile
    assert term.profile.errors is not None
    seen = np.flatnonzero(term.profile.weights[:-2])
    if len(seen) < 2:
        return 0.0
    effects, errors = term.function(seen.astype(float)) / unit, term.profile.errors[seen] / unit
    joint = sum(
        (each.profile.importance / unit) ** 2
        for each in centre.terms
        if each.profile and len(each.features) > 1 and term.features[0] in each.features
        if not each.group_errors
    )
    factor = (len(seen) + shared) / max(len(seen) - shared, 1)
    return float(factor * (np.mean(effects**2 + errors**2) + joint))


def _freedom_between(centre: Predictor, X: Floats, j: int, n_groups: int) -> float:
    """The degrees of freedom of the terms whose columns are constant within the groups."""
    rows = np.flatnonzero(X[:, j] < n_groups)
    _, firsts, groups = np.unique(X[rows, j], return_index=True, return_inverse=True)
    constant = {
        k
        for k in range(X.shape[1])
        if k != j and np.array_equal(X[rows, k], X[rows[firsts[groups]], k], equal_nan=True)
    }
    return _COST_OF_CHOOSING * sum(
        term.profile.degrees_of_freedom or 0.0
        for term in centre.terms
        if term.profile and constant.issuperset(term.features)
    )
