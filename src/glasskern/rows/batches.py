"""The training rows, which the solver sees only through passes whose results add up."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

from glasskern.rows.sorting import summarise
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats

Part = TypeVar("Part", covariant=True)
Result = TypeVar("Result")

# A part's Hessian is large, so parts are few. Their size must not depend on the threads.
_MOST_PARTS = 8
_LEAST_ROWS = 16_384


@dataclass(frozen=True)
class RawPart:
    """Some rows of an encoded table. A row's noise has a variance of 1/`precision`."""

    X: Floats
    y: Floats
    weights: Floats
    offset: Floats | None = None
    exposure: Floats | None = None
    precision: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def loss_weights(self) -> Floats:
        return self.weights if self.precision is None else self.weights * self.precision

    def rows(self, chosen: Any) -> "RawPart":
        given = {name: values for name, values in vars(self).items() if values is not None}
        return RawPart(**{name: values[chosen] for name, values in given.items()})


class Rows(ABC, Generic[Part]):
    @abstractmethod
    def map(self, function: Callable[[Part], Result]) -> "Rows[Result]":
        """The rows with `function` applied to each part."""

    @abstractmethod
    def total(self, function: Callable[[Part], Result]) -> Result:
        """One pass: the sum of `function` over the parts, in order."""


class Table(Rows[RawPart]):
    @abstractmethod
    def value_weights(
        self, columns: Sequence[int], skipped: Sequence[Floats]
    ) -> list[ValueWeights]:
        """Each column's thinned summary, without its `skipped` codes."""


@dataclass(frozen=True)
class LocalRows(Rows[Part]):
    """Parts in this process, worked on by threads."""

    parts: Sequence[Part]
    n_jobs: int | None

    def map(self, function: Callable[[Part], Result]) -> "LocalRows[Result]":
        return LocalRows(list(map_in_order(function, self.parts, self.n_jobs)), self.n_jobs)

    def total(self, function: Callable[[Part], Result]) -> Result:
        results: Any = map_in_order(function, self.parts, self.n_jobs)
        total: Result = reduce(operator.iadd, results)
        return total


@dataclass(frozen=True)
class LocalTable(LocalRows[RawPart], Table):
    whole: RawPart

    @classmethod
    def of(cls, whole: RawPart, n_jobs: int | None = None) -> "LocalTable":
        size = max(_LEAST_ROWS, -(-len(whole.X) // _MOST_PARTS))
        return cls([whole.rows(rows) for rows in row_blocks(len(whole.X), size)], n_jobs, whole)

    def value_weights(
        self, columns: Sequence[int], skipped: Sequence[Floats]
    ) -> list[ValueWeights]:
        def of_group(group: slice) -> list[ValueWeights]:
            return summarise(self.whole.X, self.whole.weights, columns[group], skipped[group])

        groups = row_blocks(len(columns), 1 if self.whole.X.flags.f_contiguous else 2)
        found = map_in_order(of_group, groups, self.n_jobs if len(self.parts) > 1 else 1)
        return [summary for group in found for summary in group]
