"""Chunks: the placed rows as a pass reads them, whole or split into their person-periods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasskern.families.person_periods import PersonPeriods
from glasskern.rows.batches import Batches
from glasskern.runtime.splitmix import mixed
from glasskern.runtime.values import Floats, Ints


@dataclass(frozen=True)
class Chunk:
    """A few rows. `positions` is columns × rows.

    `weights` are the rows' own, and `loss_weights` those times any precision. `copies` is that of
    a `Batch`. Rows that lie alike have equal `hashes`, and so draw the same signs. `repeats` says
    about how many times a row's noise they have together. In a group, the lowest bits of a hash,
    which give the signs, are the group's.
    """

    positions: Floats
    y: Floats
    weights: Floats
    loss_weights: Floats
    copies: Floats
    offset: Floats | None
    exposure: Floats | None
    hashes: Ints
    repeats: Floats

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rows(self) -> "Chunk":
        return self

    def positions_at(self, chosen: slice | Ints) -> Floats:
        return np.ascontiguousarray(self.positions[:, chosen])

    def by_row(self, values: Floats) -> Floats:
        return values

    def squares(self, residual: Floats, curvature: Floats, inflation: Floats | float) -> Floats:
        return inflation * residual**2


@dataclass(frozen=True)
class PersonPeriodChunk:
    """Stands in for a chunk with one row for each person-period, and the period as a column."""

    rows: Chunk
    person_periods: PersonPeriods

    def __len__(self) -> int:
        return len(self.y)

    @property
    def y(self) -> Floats:
        return self.person_periods.y

    @cached_property
    def weights(self) -> Floats:
        return self.rows.weights.take(self.person_periods.owners)

    @property
    def loss_weights(self) -> Floats:
        return self.weights

    @cached_property
    def copies(self) -> Floats:
        return self.rows.copies.take(self.person_periods.owners)

    @cached_property
    def repeats(self) -> Floats:
        return self.rows.repeats.take(self.person_periods.owners)

    @cached_property
    def hashes(self) -> Ints:
        shared = self.rows.hashes.take(self.person_periods.owners)
        return mixed(shared + self.person_periods.periods * np.uint64(2) + (self.y < 0))

    def positions_at(self, chosen: slice | Ints) -> Floats:
        of_rows = self.rows.positions.take(self.person_periods.owners[chosen], axis=1)
        return np.vstack([of_rows, self.person_periods.periods[chosen]])

    def by_row(self, values: Floats) -> Floats:
        """The sums over each row's periods."""
        return np.bincount(self.person_periods.owners, values, len(self.rows)).astype(float)

    def squares(self, residual: Floats, curvature: Floats, inflation: Floats | float) -> Floats:
        """Each row's squared residual, shared among its periods, whose own may cancel."""
        squares = inflation * self.by_row(residual) ** 2
        of_rows = squares / np.maximum(self.by_row(curvature), 1e-300)
        return of_rows.take(self.person_periods.owners) * curvature


AnyChunk = Chunk | PersonPeriodChunk
PlacedRows = Batches[list[Chunk]]
