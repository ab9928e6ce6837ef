"""A sum of terms, read by column: each column's share of it, and how much that share varies.

With v(T) the mean of a term over all but the columns T, taken as independent, a column j of its n
gets the Shapley value Σ_{T ∌ j} |T|!·(n − |T| − 1)!/n! · (v(T ∪ j) − v(T)). Of a pair f, column a
so gets its marginal mean, and half of what the two marginal means leave.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import node_inputs
from glasskern.functions.grids import Grid, function_on
from glasskern.model.computation import Computation
from glasskern.model.features import CutFeature, TimeFeature
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term, has_unweighed_knots
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name


class Share(NamedTuple):
    """A column's in the term at `place`: `fraction`·term + Σ factor·marginal mean − `mean`.

    The term's axis `k` reads the column.
    """

    place: int
    term: Term
    k: int
    fraction: float
    marginals: list[tuple[float, Term]]
    mean: float

    @property
    def others(self) -> tuple[int, ...]:
        return _all_but([self.k], self.term)

    def table(self, held: Mapping[int, float]) -> Floats:
        """At the term's nodes, before the mean is taken off."""
        cells = self.term.cells(held)
        pieces = [(self.fraction, self.term), *self.marginals]
        found = (factor * t.function(*map(cells.__getitem__, t.features)) for factor, t in pieces)
        return np.reshape(sum(found), self.term.weights.shape)


@dataclass(frozen=True)
class Shares:
    """`by_column` has the columns that some term reads, in the table's order.

    The features that are `held`, a time or a cut, are the same in every row and get no share.
    """

    record: PredictionRecord
    predictor: Predictor
    by_column: dict[int, list[Share]]
    held: dict[int, float]

    @classmethod
    def of(cls, record: PredictionRecord, predictor: Predictor) -> "Shares":
        derived = record.derived_by_place.items()
        held = {j: 1.0 * f.at for j, f in derived if isinstance(f, TimeFeature | CutFeature)}
        found: dict[int, list[Share]] = {}
        for place in range(len(predictor.terms)):
            for j, share in _shares_of(record, predictor, place, held):
                found.setdefault(j, []).append(share)
        return cls(record, predictor, dict(sorted(found.items())), held)

    @property
    def places(self) -> dict[Name, int]:
        """Of each column of the training table. It is −1 for one that `max_terms` left out."""
        schema = self.record.schema
        return dict.fromkeys(schema.offered_names, -1) | {n: j for j, n in enumerate(schema.names)}

    def mean(self, j: int) -> float:
        return sum(share.mean for share in self.by_column.get(j, ()))

    def base(self, rows: Computation[V]) -> V:
        """The intercept, the terms' means, and the terms that read no column."""
        shared = {share.place for own in self.by_column.values() for share in own}
        rest = [
            v for place, v in enumerate(rows.effects(self.predictor.name)) if place not in shared
        ]
        return rows.ops.total(self.predictor.intercept + sum(map(self.mean, self.by_column)), rest)

    def value(self, rows: Computation[V], j: int) -> V:
        name, values = self.predictor.name, []
        effects = rows.once(("effects", name), partial(rows.effects, name))
        for share in self.by_column.get(j, ()):
            values.append(effects[share.place] * share.fraction)
            for factor, term in share.marginals:
                key = "marginal", name, share.place, term.features
                values.append(rows.once(key, partial(rows.effect, term)) * factor)
        return rows.ops.total(0.0 - self.mean(j), values)

    def variance(self, j: int) -> float:
        """Of a column's value over the training rows. A date's trend and cycles add theirs."""
        return sum(map(self._variance, self.by_feature(j)))

    def by_feature(self, j: int) -> list[list[Share]]:
        found: dict[int, list[Share]] = {}
        for share in self.by_column.get(j, ()):
            found.setdefault(share.term.features[share.k], []).append(share)
        return list(found.values())

    def _variance(self, shares: Sequence[Share]) -> float:
        """Σₜ Var sₜ + Σ_{t ≠ u} Cov(E[sₜ | x], E[sᵤ | x]), for the shares sₜ of one feature x.

        No rows are kept, only each term's weights. So two shares vary together only through x.
        """
        finest = max(shares, key=lambda share: share.term.axes[share.k].size)
        x = node_inputs(finest.term.axes[finest.k])
        at_x = finest.term.weights.sum(axis=finest.others)
        total, means = 0.0, []
        for share in shares:
            term, table = share.term, share.table(self.held)
            assert term.profile
            variance, whole = (_variance(t, term.weights) for t in (table, term.table(self.held)))
            # Rows vary less than the knots around them. The term's importance says by how much.
            is_measured = whole > 0 and self.held.keys().isdisjoint(term.features)
            total += variance * term.profile.importance**2 / whole if is_measured else variance
            along = term.weights.sum(axis=share.others)
            sums = (table * term.weights).sum(axis=share.others)
            given = np.divide(sums, along, out=np.zeros(len(sums)), where=along > 0)
            means.append(term.axes[share.k].function(given)(x))
        crossed = _variance(np.sum(means, axis=0), at_x) - sum(_variance(m, at_x) for m in means)
        return max(total + crossed, 0.0)


def column_importances(record: PredictionRecord) -> Floats:
    """Over classes, causes or a hurdle's two parts, the root of the mean of their variances."""
    parts = record.predicting_parts.values()
    sums = [Shares.of(part, part.predictor(n)) for part in parts for n in part.head.explained]
    return np.sqrt([np.mean([s.variance(j) for s in sums]) for j in sums[0].places.values()])


def _shares_of(
    record: PredictionRecord, predictor: Predictor, place: int, held: Mapping[int, float]
) -> Iterator[tuple[int, Share]]:
    """Features from the same columns are one player, whose value those columns share equally."""
    term = predictor.terms[place]
    players: dict[tuple[int, ...], list[int]] = {}
    for k, feature in enumerate(term.features):
        if sources := record.sources_of(feature):
            players.setdefault(sources, []).append(k)
    n, marginals = len(players), {}
    is_set_by_hand = record.is_edited and term.errors is None
    if n > 1:
        mean = float(np.average(term.table(held), weights=_independent(term, [*players.values()])))
        for known in (each for size in range(1, n) for each in combinations(players, size)):
            marginals[known] = _marginal(
                term, [own for p, own in players.items() if p not in known]
            )
    elif n and (own := tuple(j for j in term.key if j not in held)) != term.key:
        # Strata are not centred at each time. Their weights are of events, so take the column's.
        rows = next((each for each in predictor.terms if each.key == own), term)
        cells = rows.cells() | {j: np.full(rows.weights.size, at) for j, at in held.items()}
        effects = term.function(*(cells[j] for j in term.features))
        mean = float(np.average(effects, weights=rows.weights.ravel()))
    elif n and (is_set_by_hand or record.is_combined or record.head.exposure is not None):
        mean = _uncentred_mean(record, predictor, place, held)
    else:  # A fit centres its terms, by the rows' weights alone.
        mean = 0.0
    for player, axes in players.items():
        fraction = 1 / (n * len(player))
        pieces = [
            (fraction / comb(n - 1, len(known) - 1), marginal)
            if player in known
            else (-fraction / comb(n - 1, len(known)), marginal)
            for known, marginal in marginals.items()
        ]
        for j in player:
            yield j, Share(place, term, axes[0], fraction, pieces, fraction * mean)


def _independent(term: Term, groups: Sequence[list[int]]) -> Floats:
    """The shares of the rows at the term's nodes, were these groups of its axes independent."""
    weights, found = term.weights / term.weights.sum(), np.ones(term.weights.shape)
    for own in groups:
        found *= weights.sum(axis=_all_but(own, term), keepdims=True)
    return found


def _marginal(term: Term, groups: Sequence[list[int]]) -> Term:
    """An interaction's mean over these groups of its axes, as a term of the others."""
    grid, averaged = term.function, tuple(k for own in groups for k in own)
    assert isinstance(grid, Grid)
    kept = _all_but(averaged, term)
    weights = _independent(term, groups).mean(axis=kept, keepdims=True)
    axes = [grid.axes[k] if k in kept else axis for k, axis in enumerate(term.axes)]
    mesh = np.meshgrid(*map(node_inputs, axes), indexing="ij")
    effects = grid(*(each.ravel() for each in mesh)).reshape(mesh[0].shape)
    function = function_on([axes[k] for k in kept], (effects * weights).sum(axis=averaged))
    return Term(tuple(term.features[k] for k in kept), function)


def _uncentred_mean(
    record: PredictionRecord, predictor: Predictor, place: int, held: Mapping[int, float]
) -> float:
    """Where an edit added knots, only a fit on rows knows it exactly."""
    term, known = predictor.terms[place], record.training_predictions
    if known and known.means is not None and has_unweighed_knots(term):
        # The means are of the terms that do not change with time.
        place = sum(all(map(record.sources_of, each.key)) for each in predictor.terms[:place])
        return float(known.means[record.head.explained.index(predictor.name), place])
    return float(np.average(term.table(held), weights=term.weights))


def _all_but(axes: Sequence[int], term: Term) -> tuple[int, ...]:
    return tuple(k for k in range(len(term.features)) if k not in axes)


def _variance(values: Floats, weights: Floats) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))
