"""The way of rows through a model: columns → features → terms → predictors.

This is the only place where a predictor is evaluated, for NumPy and for every export. A head asks
for what it needs by name, and each thing is worked out once.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from glasskern.functions.axes import Axis
from glasskern.functions.grids import Grid
from glasskern.model.operations import ArrayOperations, Operations, V
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats

Result = TypeVar("Result")

# A block's rows stay in cache while each term reads its column.
_BLOCK_ROWS = 8192


class Feature(Protocol):
    """One that is derived from the columns or from a predictor."""

    def value(self, rows: "Computation[V]") -> V: ...


class Computation(Generic[V]):
    """`columns` are the encoded columns of some rows, as values that `ops` takes.

    `places` says which rows of a table they are.
    """

    def __init__(
        self,
        ops: Operations[V],
        columns: Sequence[V],
        predictors: Sequence[Predictor],
        derived: Sequence[Feature] = (),
        places: slice = slice(None),
    ) -> None:
        self.ops, self.columns, self._derived, self.places = ops, columns, derived, places
        self._predictors = {predictor.name: predictor for predictor in predictors}
        self._known: dict[Hashable, Any] = {}

    def feature(self, j: int) -> V:
        if j < len(self.columns):
            return self.columns[j]
        return self.once(("feature", j), lambda: self._derived[j - len(self.columns)].value(self))

    def fitted(self, name: str) -> Predictor:
        return self._predictors[name]

    def effects(self, name: str) -> list[V]:
        """Those of a predictor's terms, in their order."""
        return self._effects(name, self._predictors[name].terms)

    def predictor(self, name: str) -> V:
        own = self._predictors[name]
        return self.once(("predictor", name), lambda: self._total(own, own.intercept, own.terms))

    def predictor_without(self, name: str, j: int) -> V:
        """Without its intercept, and the terms that read feature j."""
        own = self._predictors[name]
        return self._total(own, 0.0, [term for term in own.terms if j not in term.features])

    def interactions_at(self, name: str, j: int, node: int) -> list[V]:
        """The effects of those whose last feature is j, with that held at one node of its axis."""
        terms = self._predictors[name].terms
        return [self.effect(t.held(node)) for t in terms if t.features[1:] and t.features[-1] == j]

    def _total(self, predictor: Predictor, constant: float, terms: Sequence[Term]) -> V:
        offset = [] if predictor.offset is None else [self.feature(predictor.offset)]
        return self.ops.total(constant, self._effects(predictor.name, terms) + offset)

    def _effects(self, name: str, terms: Sequence[Term]) -> list[V]:
        return [self.once((name, t.features), partial(self.effect, t)) for t in terms]

    def effect(self, term: Term) -> V:
        """Of any term on these features, also one that no predictor has."""
        if not isinstance(term.function, Grid):
            return self.ops.curve(term.function, self.feature(term.features[0]))
        return self.ops.grid(
            term.function, list(map(self._located, term.features, term.function.axes))
        )

    def _located(self, j: int, axis: Axis) -> Any:
        return self.once(("located", j, axis.key), lambda: self.ops.locate(axis, self.feature(j)))

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        if key not in self._known:
            self._known[key] = compute()
        return cast(Result, self._known[key])


def compute_rows(
    wanted: Callable[[Computation[Floats]], Mapping[Any, Floats]],
    X: Floats,
    predictors: Sequence[Predictor],
    derived: Sequence[Feature] = (),
    n_jobs: int | None = None,
) -> dict[Any, Floats]:
    """The `wanted` values at each row of an encoded table, by NumPy."""

    def of_block(rows: slice) -> Mapping[Any, Floats]:
        ops, columns = ArrayOperations(len(X[rows])), list(X[rows].T)
        return wanted(Computation(ops, columns, predictors, derived, rows))

    blocks = list(map_in_order(of_block, row_blocks(len(X), _BLOCK_ROWS) or [slice(0)], n_jobs))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def predictor_values(predictor: Predictor, X: Floats, n_jobs: int | None = None) -> Floats:
    """One predictor alone, at rows that hold all the features that it reads."""
    name = predictor.name
    return compute_rows(lambda rows: {name: rows.predictor(name)}, X, [predictor], (), n_jobs)[name]
