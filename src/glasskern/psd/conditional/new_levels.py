"""How far off the centre is at a level that training never saw, whose effects count as 0."""

from collections.abc import Sequence

import numpy as np

from glasskern.additive.terms.columns import Input
from glasskern.functions.axes import LevelAxis
from glasskern.functions.grids import function_on
from glasskern.model.heads.base import ADDED_VARIANCE
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats

# Smoothing is chosen on the same groups, so a curve takes more than its degrees of freedom show.
_COST_OF_CHOOSING = 1.5


def new_level_variances(
    centre: Predictor, X: Floats, inputs: Sequence[Input], unexplained: Floats, unit: float
) -> Predictor | None:
    """For each category, τ² at an unseen level and at a gap that training lacked; in unit².

    Pooled rows share the slot of unseen levels, so the spread has learned some of τ² from them.
    The rest is `unexplained`: the squared left-out residual less the spread's variance.
    """
    terms, groups = [], {each.column for each in inputs if each.is_group}
    for term in centre.terms:
        assert term.profile
        axis, j = term.profile.axes[0], term.features[0]
        if len(term.features) > 1 or not isinstance(axis, LevelAxis):
            continue
        shared = 1 + (_freedom_between(centre, X, j, axis.n_levels) if j in groups else 0)
        between, table = _between_levels(centre, term, shared, unit), np.zeros(axis.size)
        unseen, gap = axis.n_levels, axis.n_levels + 1
        pooled = unexplained[X[:, j] == unseen]
        table[unseen] = np.clip((between + pooled.sum()) / (1 + len(pooled)), 0, between)
        table[gap] = 0 if term.profile.weights[gap] else between
        if table.any():
            terms.append(Term((j,), function_on((axis,), table)))
    return Predictor(ADDED_VARIANCE, 0.0, tuple(terms)) if terms else None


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
