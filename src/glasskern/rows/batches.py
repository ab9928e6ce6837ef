"""Batches: the only way in which a fit or a metric sees rows.

Work on rows is a function of one batch whose results add up. In memory the batches have a fixed
size and are added in order, so threads change no result. A Dask cluster is one more way to add.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats

Item = TypeVar("Item", covariant=True)
Result = TypeVar("Result")

# A batch's Hessian is large, so batches are few. Their size must not depend on the threads.
_MOST_BATCHES = 8
_LEAST_ROWS = 16_384


@dataclass(frozen=True)
class Batch:
    """Some rows, with their target, weights and roles.

    X and y are the user's frame and series at first, and floats once encoded; a class is then its
    place among the classes, and lifetimes are rows × 3. A row's noise has a variance in proportion
    to 1/`precision`. For the additive estimators, an encoded X may be
    `rows.columns.SharedColumns`.

    One independent observation has `copies` times a row's weight: k for each of k copies, and 1/k
    for a row that stands for k independent ones. None is 1.
    """

    X: Any
    y: Any
    weights: Floats
    offset: Floats | None = None
    exposure: Floats | None = None
    precision: Floats | None = None
    copies: Floats | None = None

    def __len__(self) -> int:
        return len(self.X)

    @property
    def loss_weights(self) -> Floats:
        return self.weights if self.precision is None else self.weights * self.precision

    @property
    def counts(self) -> Floats:
        """The independent observations in each row."""
        return np.broadcast_to(1.0, len(self)) if self.copies is None else 1 / self.copies

    @property
    def exposures(self) -> Floats:
        return np.ones(len(self)) if self.exposure is None else self.exposure

    def with_precisions(self, factors: Floats) -> "Batch":
        """Times any that the rows have."""
        return replace(self, precision=factors * (1 if self.precision is None else self.precision))

    def rows(self, chosen: Any) -> "Batch":
        given = {name: values for name, values in vars(self).items() if values is not None}
        return replace(self, **{name: values[chosen] for name, values in given.items()})


class Batches(ABC, Generic[Item]):
    """Batches, or what has been made of each."""

    is_in_memory: ClassVar[bool]

    @abstractmethod
    def map(self, function: Callable[[Item], Result]) -> "Batches[Result]":
        """With `function` applied to each. On Dask that is done anew in every pass."""

    def changed(self: "Batches[Batch]", change: Callable[[Batch], Batch]) -> "Batches[Batch]":
        """As `map`, but a table in memory is changed as one whole, and stays one."""
        return self.map(change)

    @abstractmethod
    def total(self, function: Callable[[Item], Result]) -> Result:
        """One pass: the sum of `function` over the batches."""

    @abstractmethod
    def held(self) -> "Batches[Item]":
        """The same batches, computed once and kept for many passes."""

    @abstractmethod
    def where(self, chosen: Sequence[object]) -> "Batches[Item]":
        """Those for which `chosen` is true."""

    def in_order(self) -> "Batches[Item]":
        """For sums whose order matters, as that of lists does. Held batches may add up in any."""
        return self

    def release(self) -> None:
        """Let a cluster drop the held batches that these come from. A later pass reads anew."""

    @abstractmethod
    def zip(self, other: "Batches[Result]") -> "Batches[tuple[Item, Result]]":
        """Each item paired with the one that was made of it in `other`. Both must be held."""

    def gathered(self: "Batches[Batch]") -> Batch:
        """All the rows, brought together in this process."""
        parts = self.in_order().total(_listed)
        fields = [name for name, values in vars(parts[0]).items() if values is not None]
        return Batch(**{n: np.concatenate([vars(each)[n] for each in parts]) for n in fields})

    @property
    def whole(self) -> Batch:
        """All the rows of a table in memory."""
        raise TypeError("This needs a table in memory, but got a Dask frame.")


@dataclass(frozen=True)
class LocalBatches(Batches[Item]):
    """In this process, worked on by threads. `source` is the batch that they were cut from."""

    items: Sequence[Item]
    n_jobs: int | None = None
    source: Batch | None = None
    is_in_memory = True

    @staticmethod
    def of(whole: Batch, n_jobs: int | None = None) -> "LocalBatches[Batch]":
        size = max(_LEAST_ROWS, -(-len(whole) // _MOST_BATCHES))
        return LocalBatches([whole.rows(r) for r in row_blocks(len(whole), size)], n_jobs, whole)

    def map(self, function: Callable[[Item], Result]) -> "LocalBatches[Result]":
        return LocalBatches(list(map_in_order(function, self.items, self.n_jobs)), self.n_jobs)

    def changed(self, change: Callable[[Batch], Batch]) -> "LocalBatches[Batch]":
        return LocalBatches.of(change(self.whole), self.n_jobs)

    def gathered(self: "LocalBatches[Any]") -> Batch:
        return self.whole if self.source or len(self.items) == 1 else super().gathered()

    def total(self, function: Callable[[Item], Result]) -> Result:
        results: Any = map_in_order(function, self.items, self.n_jobs)
        total: Result = reduce(operator.iadd, results)
        return total

    def where(self, chosen: Sequence[object]) -> "LocalBatches[Item]":
        return LocalBatches(list(compress(self.items, chosen)), self.n_jobs)

    def held(self) -> "LocalBatches[Item]":
        return self

    def zip(self, other: Batches[Result]) -> "LocalBatches[tuple[Item, Result]]":
        assert isinstance(other, LocalBatches)
        return LocalBatches(list(zip(self.items, other.items, strict=True)), self.n_jobs)

    @property
    def whole(self) -> Batch:
        (whole,) = self.items if self.source is None else [self.source]
        assert isinstance(whole, Batch)
        return whole


def _listed(batch: Batch) -> list[Batch]:
    return [batch]
