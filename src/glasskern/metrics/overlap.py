"""How far a model's terms can stand in for each other, on a sample of its training rows.

A term *spans* its fitted effect and, if it has one column, a few plain functions of that. So it may
take over what another term said, also in a shape that it did not have.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from glasskern.functions.axes import NumberAxis
from glasskern.model.computation import Computation
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key, Term
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.values import Floats, Ints, replace

# A number adds so many powers of its rank, and a category its commonest levels.
_DEGREE, _MOST_LEVELS = 3, 8
# With fewer rows for each function, they would explain each other by chance. More are slow.
_ROWS_PER_FUNCTION, _MOST_FUNCTIONS = 10, 800
# From so many rows, a share of variance is known to about 0.01.
_CONCURVITY_ROWS = 4000
# Of a function's size. One that varies less is a constant.
_ROUNDING = 1e-9
RIDGE = 1e-8
"""Added to the correlations, since two functions may be one."""


class Spans(NamedTuple):
    """The `correlations` of all the functions, with each term's `places` among them.

    A term's effects come first, one for each predictor. `targets` is functions × predictors: the
    covariances with the sum of the terms.
    """

    places: dict[Key, Ints]
    correlations: Floats
    targets: Floats

    @classmethod
    def of(cls, record: PredictionRecord, predictors: Sequence[Predictor], rows: Batch) -> "Spans":
        """Of the terms that a row alone settles."""
        terms = [t for t in predictors[0].terms if all(map(record.sources_of, t.features))]
        plain = {term.key: list(_plain_functions(term)) for term in terms}
        count = len(terms) * len(predictors) + sum(map(len, plain.values()))
        is_rich = count <= min(len(rows) / _ROWS_PER_FUNCTION, _MOST_FUNCTIONS)
        spanned = {
            key: [each.term(key) for each in predictors] + own * is_rich
            for key, own in plain.items()
        }
        listed = [term for own in spanned.values() for term in own]

        def effects(block: Computation[Floats]) -> dict[int, Floats]:
            return dict(enumerate(map(block.effect, listed)))

        values = np.reshape(list(record.compute(effects, rows.X, 1).values()), (-1, len(rows)))
        shares = rows.weights / rows.weights.sum()
        ends = np.cumsum([0, *map(len, spanned.values())])
        places = {key: np.arange(*ends[k : k + 2]) for k, key in enumerate(spanned)}
        sums = _centred(
            np.array([values[ends[:-1] + k].sum(0) for k in range(len(predictors))]), shares
        )
        values = np.array([_centred(each, shares) for each in values]).reshape(values.shape)
        lengths = np.linalg.norm(values, axis=1, keepdims=True)
        values /= np.where(lengths > _ROUNDING, lengths, np.inf)
        return cls(places, values @ values.T, values @ sums.T)


def _centred(values: Floats, shares: Floats) -> Floats:
    """In a unit whose squares are floats, and times the roots of the shares."""
    values = values / max(np.abs(values).max(), 1e-300)
    return np.asarray((values - (values @ shares)[..., None]) * np.sqrt(shares))


def _plain_functions(term: Term) -> Iterator[Term]:
    if len(term.features) > 1 or not term.weights.any():
        return
    (axis,), shares = term.axes, term.weights / term.weights.sum()
    apart = np.argsort(-shares, kind="stable")[1:]
    tables = []
    if isinstance(axis, NumberAxis):
        count = len(axis.knots)
        ranks = np.cumsum(shares[:count]) - shares[:count] / 2 - shares[:count].sum() / 2
        powers = range(1, min(_DEGREE + 1, count))
        tables = [np.pad(ranks**power, (0, axis.size - count)) for power in powers]
        apart = np.arange(count, axis.size)
    nodes = np.arange(axis.size)
    tables += [1.0 * (nodes == node) for node in apart[:_MOST_LEVELS] if shares[node]]
    for table in tables:
        yield Term(term.features, axis.function(table))


def sample_of(batches: Batches[Batch], n_rows: int) -> Batch:
    """At most about so many, evenly spread."""
    parts = batches.total(partial(_spread, min(n_rows / batches.total(len), 1)))
    X, weights = map(np.concatenate, zip(*parts, strict=True))
    return Batch(X, None, weights / weights.max())


def _spread(share: float, batch: Batch) -> list[tuple[Floats, Floats]]:
    """At random, since a table may repeat itself at any stride."""
    chosen = np.random.default_rng(0).choice(len(batch), round(share * len(batch)), replace=False)
    rows = batch.rows(np.sort(chosen))
    return [(np.asarray(rows.X), rows.weights)]


def with_concurvity(record: PredictionRecord, batches: Batches[Batch]) -> PredictionRecord:
    """Each term's R² on what the others span, as in mgcv's "observed" concurvity."""
    if record.has_states:  # A level that moves can stand in for anything.
        return record
    rows, predictors = sample_of(batches, _CONCURVITY_ROWS), []
    for predictor in record.predictors:
        spans, found = Spans.of(record, [predictor], rows), {}
        inverse = np.linalg.inv(spans.correlations + RIDGE * np.eye(len(spans.correlations)))
        nested = _explained_by_levels(record, predictor, spans.places, rows)
        for key, own in spans.places.items():
            if spans.correlations[own[0], own[0]]:
                left = np.linalg.inv(inverse[np.ix_(own, own)])[0, 0]
                found[key] = round(float(np.clip(max(1 - left, nested[key]), 0, 1)), 3)
        terms = tuple(
            replace(term, profile=replace(term.profile, concurvity=found.get(term.key)))
            for term in predictor.terms
            if term.profile
        )
        predictors.append(replace(predictor, terms=terms))
    return replace(record, predictors=tuple(predictors))


def _explained_by_levels(
    record: PredictionRecord, predictor: Predictor, keys: Collection[Key], rows: Batch
) -> dict[Key, float]:
    """Each term's highest adjusted R² on all the levels of one other category.

    A span has few levels, and so misses that postcodes settle their region. With L levels in n
    rows, that R² is 1 − (variance within levels / variance)·(n − 1) / (n − L).
    """
    found, columns = dict.fromkeys(keys, 0.0), record.schema.columns
    categories = [j for j, column in enumerate(columns) if column.has_levels and (j,) in keys]
    if not categories:
        return found
    terms = list(map(predictor.term, keys))
    effects = record.compute(lambda own: {term.key: own.effect(term) for term in terms}, rows.X, 1)
    shares = rows.weights / rows.weights.sum()
    centred = np.array([_centred(each, shares) for each in effects.values()])
    variances, n = np.sum(centred**2, axis=1), len(rows)
    for j in categories:
        levels = np.unique(rows.X[:, j], return_inverse=True)[1]
        if 2 * (count := levels.max() + 1) > n:
            continue
        roots = np.sqrt(shares / np.bincount(levels, shares)[levels])
        between = np.sum((sparse.csr_array((roots, (levels, np.arange(n)))) @ centred.T) ** 2, 0)
        within = 1 - between / np.maximum(variances, _ROUNDING**2)
        for key, share in zip(effects, 1 - within * (n - 1) / (n - count), strict=True):
            found[key] = found[key] if j in key else max(found[key], share)
    return found
