"""How far a predictor's true value may lie from its fitted one: as variances, and joint draws.

A row's error is a sum of loadings times standard normals. Each normal has a *key* that says what it
stands for, such as one level of one column, and its draws depend on that key and the seed alone.
So rows share what they have in common, in one call or in many.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64
from scipy import sparse
from scipy.special import ndtri

from glasskern.functions.axes import LevelAxis
from glasskern.functions.grids import function_on
from glasskern.model.extrapolation import onward_errors
from glasskern.model.predictors import (
    Features,
    Predictor,
    Unshared,
    group_columns,
    new_groups,
    own_deviations,
)
from glasskern.model.reading.term_errors import corners
from glasskern.model.terms import Term
from glasskern.runtime.splitmix import STEP, mixed
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# The cells of curves and interactions are too many for a normal each. With random signs they share
# so many, as in a count sketch, which gives a total's variance from them to within about 6%.
_SKETCH = 512
# The rows whose dense loadings are written out at a time.
_ROWS = 4096
# What a key stands for.
_SHARED, _CELL, _BEYOND, _LEVEL, _NEW_LEVEL, _GROUP, _NEW_GROUP, _PATH, _DATE = range(9)


class Variances(NamedTuple):
    """`within` is the posterior's, with the spread of new levels or groups about their own mean.

    `beyond` is what lying outside the data adds.
    """

    within: Floats
    beyond: Floats


def predictor_variances(predictor: Predictor, feature: Features) -> Variances:
    rest = Unshared.of(predictor.terms, feature)
    shared = np.sum(_shared_loadings(predictor, feature) ** 2, axis=0)
    return Variances(shared + rest.within, rest.beyond)


def predictor_draws(
    predictor: Predictor, feature: Features, labels: Mapping[int, Ints], n_draws: int, seed: int
) -> Floats:
    """Rows × draws, with the mean 0. After `add_path_draws`, they have the `predictor_variances`.

    A draw's coefficients depend on the seed alone, so all rows share them, also between calls.
    `labels` has, for each category, a hash of each row's label. It tells new levels apart.
    """
    salt = np.random.SeedSequence(seed).generate_state(1, uint64)

    def normals(keys: Ints) -> Floats:
        return _normals(keys ^ salt, n_draws)

    draws = _dense_draws(predictor, feature, normals)
    for rows, loadings, keys in _keyed(predictor, feature, labels):
        distinct, places = np.unique(keys, return_inverse=True)
        draws[rows] += loadings[:, None] * normals(distinct)[places]
    if found := list(group_columns(predictor.terms, feature)):
        columns = sparse.hstack([z for _, z in found], format="csr")
        used = np.unique(columns.indices)
        root = sparse.vstack([own.root for own, _ in found], format="csr")[used]
        reached = np.unique(root.indices)
        draws += columns[:, used] @ (root[:, reached] @ normals(_keys(_GROUP, reached)))
    return draws


def add_path_draws(
    term: Term, values: Sequence[Floats], labels: Ints | None, seed: int, draws: Floats
) -> None:
    """Add a trend's errors at some rows to their draws. `labels` tell new series apart.

    A series' rows follow one path of its state. What that lacks of their variance, such as the
    error of a season, is drawn for each date by itself.
    """
    paths, (moments, *codes), n_draws = term.paths, values, draws.shape[1]
    assert paths
    salt = np.random.SeedSequence([seed, *term.features]).generate_state(1, uint64)
    nodes = term.axes[1].locate(codes[0])[0] if codes else np.zeros(len(moments), int)
    owners = _keys(nodes)
    if codes and labels is not None:
        owners = np.where(nodes == term.axes[1].size - 2, _keys(_NEW_LEVEL, labels), owners)
    variances = function_on(term.axes, own_deviations(term))(*values) ** 2
    steps = np.nan_to_num(paths.steps_after(moments, nodes)).astype(np.int64)
    if len(later := np.flatnonzero(steps > 0)):
        found = np.empty((len(later), n_draws))

        def normals(keys: Ints, stride: int, entry: int) -> Floats:
            return _normals(_keys(_PATH, keys, stride, entry) ^ salt, n_draws)

        of_paths = paths.draws(steps[later], nodes[later], owners[later], normals, found)
        shares = np.minimum(variances[later] / np.maximum(of_paths, 1e-300), 1)
        found *= np.sqrt(shares)[:, None]
        draws[later] += found
        variances[later] -= shares * of_paths
    keys, rest = _keys(_DATE, owners, steps) ^ salt, np.sqrt(np.maximum(variances, 0))
    for rows in row_blocks(len(draws), _ROWS):
        draws[rows] += rest[rows, None] * _normals(keys[rows], n_draws)


def is_category(term: Term) -> bool:
    return len(term.axes) == 1 and isinstance(term.axes[0], LevelAxis) and not term.group_errors


def _shared_loadings(predictor: Predictor, feature: Features) -> Floats:
    """The first normal is the intercept's alone, which is how well the rows' total is known."""
    loadings = predictor.loadings(feature)
    if twice := counted_twice(predictor):
        loadings[0] = np.sqrt(np.maximum(loadings[0] ** 2 - twice, 0))
    return loadings


def counted_twice(predictor: Predictor) -> float:
    """Of the intercept's variance: a large category's independent levels err in their total too."""
    twice = 0.0
    for term in filter(is_category, predictor.terms):
        if term.uncertainty and term.uncertainty.level_slack:
            shares = term.weights[:-2] / term.weights.sum()
            twice += np.sum((shares * term.uncertainty.independent[:-2]) ** 2)
    return float(twice) if predictor.group_directions is None else 0.0


def _deviations(term: Term, feature: Features) -> Floats:
    return np.abs(function_on(term.axes, own_deviations(term))(*map(feature, term.features)))


def _beyond(predictor: Predictor, feature: Features) -> Floats:
    """The ends of all terms' axes × rows."""
    each = (onward_errors(term, list(map(feature, term.features))) for term in predictor.terms)
    return np.vstack([np.empty((0, len(feature(0)))), *each])


def _dense_draws(
    predictor: Predictor, feature: Features, normals: Callable[[Ints], Floats]
) -> Floats:
    """Of the shared functions, of going beyond the data, and of the cells of other terms."""
    tables = [
        term
        for term in predictor.terms
        if not (is_category(term) or term.group_errors or term.paths)
        if term.uncertainty and term.uncertainty.independent.any()
    ]
    of_shared = normals(_keys(_SHARED, np.arange(predictor.n_shared)))
    draws = np.empty((len(feature(0)), of_shared.shape[1]))
    for rows in row_blocks(len(draws), _ROWS):

        def some(j: int, rows: slice = rows) -> Floats:
            return feature(j)[rows]

        draws[rows] = _shared_loadings(predictor, some).T @ of_shared
        for kind, loadings in (
            (_CELL, _sketch(tables, some)),
            (_BEYOND, _beyond(predictor, some).T),
        ):
            used = np.flatnonzero(loadings.any(axis=0))
            draws[rows] += loadings[:, used] @ normals(_keys(kind, used))
    return draws


def _sketch(terms: Sequence[Term], feature: Features) -> Floats:
    """Rows × `_SKETCH`: the errors of the cells around each row, scaled to the row's variance."""
    loadings = np.zeros((len(feature(0)), _SKETCH if terms else 0))
    rows, variances = np.arange(len(loadings)), np.zeros(len(loadings))
    for term in terms:
        assert term.uncertainty
        errors = term.uncertainty.independent
        for nodes, shares in corners(term.axes, list(map(feature, term.features))):
            keys = _keys(*term.features, np.ravel_multi_index(nodes, errors.shape))
            signs = 1.0 - 2.0 * (keys >> uint64(63))
            loadings[rows, keys % uint64(_SKETCH)] += signs * shares * errors[nodes]
        variances += _deviations(term, feature) ** 2
    lengths = np.maximum(np.einsum("ij,ij->i", loadings, loadings), 1e-300)
    loadings *= (np.sqrt(variances) / np.sqrt(lengths))[:, None]
    return loadings


def _keyed(
    predictor: Predictor, feature: Features, labels: Mapping[int, Ints]
) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Some rows, each with a loading and its normal's key: for levels, and for new groups."""
    for term in filter(is_category, predictor.terms):
        (j,), deviations = term.features, _deviations(term, feature)
        rows = np.flatnonzero(deviations)
        nodes = term.axes[0].locate(feature(j)[rows])[0]
        is_other = nodes == term.axes[0].size - 2
        keys = np.where(is_other, _keys(_NEW_LEVEL, j, labels[j][rows]), _keys(_LEVEL, j, nodes))
        yield rows, deviations[rows], keys
    for new in new_groups(predictor.terms, feature):
        own = labels[new.column][new.rows].astype(uint64)
        for k, loadings in enumerate(new.loadings.T):
            yield new.rows, loadings, _keys(_NEW_GROUP, new.column, k, own)


def _keys(*parts: Ints | int) -> Ints:
    """A hash of whole numbers, for each entry of the arrays among them."""
    keys: Ints = np.zeros(1, uint64)
    for part in parts:
        keys = mixed(keys + np.asarray(part).astype(uint64) + STEP)
    return keys


def _normals(keys: Ints, n_draws: int) -> Floats:
    """Keys × draws, with each key as a generator's state. NumPy would take longer to seed them."""
    bits = mixed(keys[:, None] + STEP * np.arange(1, n_draws + 1, dtype=uint64))
    return np.asarray(ndtri(((bits >> uint64(12)) + 0.5) / 2.0**52))
