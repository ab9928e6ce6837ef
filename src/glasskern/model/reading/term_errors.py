"""A term's posterior errors at any values, from what is saved for its nodes."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.model.extrapolation import onward_errors
from glasskern.model.features import SameDate
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key, Term
from glasskern.runtime.values import Floats, Ints


def effect_errors(predictor: Predictor, key: Key, values: Sequence[Floats]) -> Floats:
    """The standard deviation of the effect Σ cᵢ·fᵢ, where fᵢ is the effect at a node nearby.

    Each fᵢ has the profile's error, and the correlations are those of the shared functions. So the
    confidence interval of a line narrows to its pivot, and widens beyond the data. The correlations
    of the rest are not saved, and it is bounded by Σ |cᵢ|·sᵢ.
    """
    term = predictor.term(key)
    if term.errors is None:
        return np.full(len(values[0]), np.nan)
    own, rest, within = term.uncertainty, term.errors.copy(), within_rows(term, values)

    def loadings_at(points: Sequence[Floats]) -> Floats:
        """The effect at some values, in terms of the posterior's standard normals."""
        assert own
        return root.T @ np.array(own.shared_at(term.axes, points))

    shared: Any = np.zeros((1, len(values[0])))
    carried: Any = 0.0
    if own and own.n_shared and predictor.covariance_root is not None:
        root = predictor.root_of(key)
        for nodes, shares in corners(term.axes, within):
            loadings = loadings_at(term.inputs_at(nodes))
            saved = np.hypot(np.linalg.norm(loadings, axis=0), own.independent[nodes])
            # The profile's errors allow for centring, and for covariances that were not saved.
            scales = term.errors[nodes] / np.where(saved > 0, saved, 1)
            shared = shared + shares * scales * loadings
            rest[nodes] = np.where(saved > 0, scales * own.independent[nodes], rest[nodes])
        if not all(map(partial(np.array_equal, equal_nan=True), values, within)):
            # Past the end of a trend's rows, the uncertainty of its slope adds to that there.
            there, at_end = (np.sum(loadings_at(each) ** 2, axis=0) for each in (values, within))
            carried = np.sqrt(np.maximum(there - at_end, 0))
    bound = abs(node_loadings(term, rest, within)).sum(axis=1)
    onward = np.linalg.norm(onward_errors(term, within), axis=0)
    return np.asarray(reduce(np.hypot, [np.linalg.norm(shared, axis=0), bound, onward, carried]))


def is_passing(record: PredictionRecord, key: Key) -> bool:
    """Whether it is a series' disturbances or past seasons, which have no errors of their own."""
    return any(isinstance(record.derived_by_place.get(j), SameDate) for j in key)


def difference_bound(term: Term, start: Sequence[Floats], end: Sequence[Floats]) -> Floats:
    """For a term whose correlations are not saved: sd(A − B) ≤ sd(A) + sd(B), whatever they are.

    Two values in one step, such as a month, have the very same effect.
    """
    assert term.errors is not None
    before, after = (abs(node_loadings(term, term.errors, x)).sum(axis=1) for x in (start, end))
    is_same = (term.function(*start) == term.function(*end)) & np.isclose(before, after, 1e-9, 0)
    return np.where(is_same, 0, before + after)


def within_rows(term: Term, values: Sequence[Floats]) -> list[Floats]:
    """The values, with a date held within a slow trend's rows. Its two outer knots have none.

    A trend with a state has errors at knots far into the future, and so is not held.
    """
    within = list(values)
    for k, axis in enumerate(term.axes):
        is_straight = isinstance(axis, NumberAxis) and axis.straight and len(axis.knots) > 3
        if is_straight and not term.paths and not term.weights.take(0, k).any():
            within[k] = np.clip(values[k], axis.points[1], axis.points[-3])
    return within


def node_loadings(term: Term, errors: Floats, values: Sequence[Floats]) -> Any:
    """Sparse rows × nodes: the effect at each row, in terms of one standard normal for each node.

    A centred line, or a choice of two levels, has one coefficient. So its two nodes share one
    normal, with opposite signs.
    """
    n, opposites = len(values[0]), [_opposites(term, k) for k in range(len(values))]
    loadings = sparse.csr_array((n, errors.size))
    for nodes, shares in corners(term.axes, values):
        entries, merged = shares * errors[nodes], list(nodes)
        for k, two in enumerate(opposites):
            if len(two) == 2:
                entries = np.where(nodes[k] == two[1], -entries, entries)
                merged[k] = np.where(nodes[k] == two[1], two[0], nodes[k])
        cells = np.ravel_multi_index(merged, errors.shape)
        loadings += sparse.csr_array((entries, (np.arange(n), cells)), loadings.shape)
    return loadings


def weights_near(term: Term, values: Sequence[Floats]) -> Floats:
    """The training weight near each row: that of the nodes around it, and 0 beyond the knots."""
    weights = sum(shares * term.weights[nodes] for nodes, shares in corners(term.axes, values))
    for axis, x in zip(term.axes, values, strict=True):
        if isinstance(axis, NumberAxis):
            slack = 1e-6 * np.ptp(axis.knots)  # A date is shown, and so given back, rounded.
            is_beyond = (x < axis.knots[0] - slack) | (x > axis.knots[-1] + slack)
            weights = np.where(is_beyond & ~np.isin(x, axis.special), 0, weights)
    return np.maximum(weights, 0)


def _opposites(term: Term, k: int) -> Ints:
    """The knots or levels of axis k that training reached."""
    axis = term.axes[k]
    n_ordinary = len(axis.knots) if isinstance(axis, NumberAxis) else axis.size - 1
    assert term.profile
    return np.flatnonzero(term.profile.weights_along(k)[:n_ordinary])


def corners(
    axes: Sequence[Axis], values: Sequence[Floats]
) -> Iterator[tuple[tuple[Ints, ...], Floats]]:
    """Each corner of the cells that the rows lie in: its nodes, and its share in each row."""
    ends = []
    for axis, x in zip(axes, values, strict=True):
        nodes, shares = axis.locate(x)
        ends.append([(nodes, 1 - shares), (nodes + (shares != 0), shares)])
    for corner in product(*ends):
        yield tuple(at for at, _ in corner), np.prod([share for _, share in corner], axis=0)
