"""A bin, level, code or missing value that new rows lack keeps the effect that it had.

A fit centres each term afresh, so what is kept is the distance from a reference: the neighbours
for bins and ordered levels, and the mean over the rows for the rest. With M the matrix that gives
each node's reference, a term's table becomes M·new + (old − M·old) along each of its axes.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from scipy import sparse

from glasskern.editing.shape_breaks import new_break
from glasskern.editing.terms import times_along
from glasskern.functions.axes import LevelAxis, NumberAxis, node_inputs
from glasskern.functions.grids import function_on
from glasskern.model.features import CUT, TIME
from glasskern.model.predictors import Predictor
from glasskern.model.reading.margins import Margin, margins_of
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.values import Flags, Floats, replace
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed

# A line of a message or of the history. A column of groups may lack thousands.
_MOST_NAMED = 10


def quoted_labels(labels: list[str]) -> str:
    return listed(list(map(repr, labels)), _MOST_NAMED)


def empty_margins(old: PredictionRecord, new: PredictionRecord) -> list[tuple[Margin, Flags]]:
    """For each feature that has any, its nodes that had an effect of their own and have no rows."""
    found = {}
    for term in sorted(new.predictors[0].terms, key=lambda term: -len(term.key)):
        before = old.predictors[0].term(term.key) if term.key in old.predictors[0].keys else None
        margins = margins_of(term, [new.features[j] for j in term.features])
        for margin in margins:  # A main effect comes last, and so has the last word.
            if before and margin.column.name not in (TIME, CUT):
                found[margin.feature] = margin, _is_empty(before, margin)
    return [found[j] for j in sorted(found) if found[j][1].any()]


def empty_places(margin: Margin, is_empty: Flags) -> list[str]:
    """As a rating table names them."""
    return [
        place.value for k, place in zip(margin.nodes, margin.places, strict=True) if is_empty[k]
    ]


def with_old_effects(old: PredictionRecord, new: PredictionRecord) -> PredictionRecord:
    empty = {margin.feature: (margin, nodes) for margin, nodes in empty_margins(old, new)}
    if not empty:
        return new
    for margin, nodes in empty.values():
        places = quoted_labels(empty_places(margin, nodes))
        warn(
            f"Column {margin.column.name!r} has no rows at {places}, so the effect there is the "
            "old one, relative to the rest of the column."
        )
    kept = (_predictor(old.predictor(each.name), each, empty) for each in new.predictors)
    return replace(new, predictors=tuple(kept))


def _n_ordinary(margin: Margin) -> int:
    axis = margin.axis
    return axis.n_levels if isinstance(axis, LevelAxis) else len(axis.knots)


def _is_empty(before: Term, margin: Margin) -> Flags:
    """The nodes without rows that had some before, or had an effect that was carried over."""
    assert before.profile
    axis, n, k = margin.axis, _n_ordinary(margin), before.features.index(margin.feature)
    nodes = before.axes[k].locate(node_inputs(axis))[0]
    had_rows = margin.column.group_weights(before.profile.weights_along(k)) > 0
    is_known = had_rows[nodes] | np.isin(nodes, before.profile.carried)
    if isinstance(axis, LevelAxis):
        is_known[n] = bool(margin.column.pooled)
    else:
        is_known[:n] = axis.stepped
        is_known[n - 1] &= not axis.period  # The end of a cycle is its start.
        had_values = before.profile.weights_along(k)[: n - axis.size].any()
        if had_values and not (axis.stepped or margin.weights[:n].any()):
            raise ValueError(
                f"Column {margin.column.name!r} has no values in these rows, so its curve cannot "
                "be fitted again. Give rows that have some, or drop the column with edit."
            )
    return np.asarray(is_known & (margin.column.group_weights(margin.weights) == 0))


def _predictor(
    old: Predictor, new: Predictor, empty: Mapping[int, tuple[Margin, Flags]]
) -> Predictor:
    """Where the old distances would break a shape, interactions give theirs up first."""
    shapes = {t.key[0]: t.profile.shape for t in new.terms if t.profile and t.profile.shape}
    for most_order in (3, 1, 0):
        terms = list(new.terms)
        for i, term in enumerate(terms):
            if term.key not in old.keys or term.function is old.term(term.key).function:
                continue
            keeps = len(term.key) <= most_order or not shapes.keys() & term.key
            for j in sorted(empty.keys() & term.key):
                main = old.term((j,)) if (j,) in old.keys else None
                terms[i] = _term(old.term(term.key), terms[i], main, *empty[j], keeps)
        touched = {j for term in terms if empty.keys() & term.key for j in term.key}
        asked = ((j, word) for j in touched & shapes.keys() for word in shapes[j])
        # Against the old terms, since the fit left the empty bins out of their shapes.
        if not any(new_break(old.terms, terms, j, word) for j, word in asked):
            return replace(new, terms=tuple(terms))
    names = [margin.column.name for margin, _ in empty.values()]
    raise ValueError(
        f"These rows leave parts of {names} empty, and their old effects would break a shape. "
        "Give rows that cover those columns."
    )


def _term(
    old: Term, new: Term, main: Term | None, whole: Margin, is_empty: Flags, keeps: bool
) -> Term:
    assert new.profile
    k = new.features.index(whole.feature)
    axis = new.axes[k]
    if axis.size != whole.axis.size:  # An interaction has fewer of a curve's knots.
        apart = is_empty[_n_ordinary(whole) :]
        is_empty = np.r_[np.zeros(axis.size - len(apart), bool), apart]
    margin = Margin(whole.feature, whole.column, axis, new.profile.weights_along(k))
    mixed = partial(times_along, _references(margin, is_empty, main), k=k)

    def on_new_nodes(function: Callable[..., Floats]) -> Floats:
        inputs = new.inputs_at([nodes.ravel() for nodes in np.indices(new.weights.shape)])
        ordered = (inputs[new.features.index(j)] for j in old.features)
        return function(*ordered).reshape(new.weights.shape)

    before, profile = on_new_nodes(old.function), new.profile
    table = mixed(new.table()) + keeps * (before - mixed(before))
    if profile.errors is not None and old.errors is not None:
        here = np.expand_dims(is_empty, [i for i in range(table.ndim) if i != k])
        old_errors = on_new_nodes(function_on(old.axes, old.errors))
        errors = here * np.hypot(old_errors, mixed(profile.errors))
        if (known := profile.uncertainty) and not known.groups:
            known = replace(known, independent=np.maximum(known.independent, errors))
        profile = replace(profile, errors=np.maximum(profile.errors, errors), uncertainty=known)
    if len(new.key) == 1:
        profile = replace(profile, carried=tuple(np.flatnonzero(is_empty).tolist()))
    return Term(new.features, function_on(new.axes, table), profile)


def _references(margin: Margin, is_empty: Flags, main: Term | None) -> sparse.csr_array:
    """M. Each row is a mean of nodes, so the other columns' shapes hold at the reference too."""
    axis, weights, n = margin.axis, margin.weights, _n_ordinary(margin)
    old = main.function(node_inputs(axis)) if main else np.arange(axis.size)
    is_shaped = bool(main and main.profile and main.profile.shape)
    seen = np.flatnonzero(weights[:n])
    has_order = isinstance(axis, NumberAxis) or margin.column.ordered
    mixing = sparse.lil_array(sparse.identity(axis.size))
    for node in np.flatnonzero(is_empty):
        mixing[node, node] = 0
        if has_order and node < n and len(seen):
            after = int(np.searchsorted(seen, node))
            low, high = seen[max(after - 1, 0)], seen[min(after, len(seen) - 1)]
            # Under a shape it keeps its share of the way between them, which cannot overshoot.
            way = old if is_shaped and old[low] != old[high] else np.arange(n)
            first = margin.column.leaders[node] if margin.column.merged else node  # Of its group.
            share = np.clip((way[first] - way[low]) / (way[high] - way[low] or 1), 0, 1)
            mixing[node, low] = 1 - share
            mixing[node, high] += share
        else:
            among = np.flatnonzero(weights)
            mixing[node, among] = weights[among] / weights[among].sum()
    if isinstance(axis, NumberAxis) and axis.period:
        mixing[[n - 1]] = mixing[[0]]
    return sparse.csr_array(mixing)
