"""Terms of a table's density: each a Gaussian in the scores, times shares for every column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.functions.table.axis import TableAxis
from glasskern.functions.table.filtering import filtered
from glasskern.runtime.values import Floats, Ints, Value


class Evidence(NamedTuple):
    """Rows × columns of `states`, with −1 where unknown; rows × scores of their ends; log dz/dx."""

    states: Ints
    low: Floats
    high: Floats
    log_rates: Floats

    @classmethod
    def of(cls, axes: Sequence[TableAxis], X: Floats, is_known: object = True) -> "Evidence":
        known = np.broadcast_to(np.asarray(is_known), X.shape)
        cells = zip(*(axis.cells(x) for axis, x in zip(axes, X.T, strict=True)), strict=True)
        states, low, high, log_rates = (
            np.where(known, np.column_stack(each), unknown)
            for each, unknown in zip(cells, (-1, -np.inf, np.inf, 0.0), strict=True)
        )
        scored = scored_columns(axes)
        low, high = np.ascontiguousarray(low[:, scored]), np.ascontiguousarray(high[:, scored])
        return cls(states, low, high, log_rates.sum(axis=1))


def scored_columns(axes: Sequence[TableAxis]) -> list[int]:
    """The columns that hold ordinary numbers, and so have a normal score."""
    return [j for j, axis in enumerate(axes) if axis.ordinary]


class Terms(Value, frozen=True):
    """`shares` holds terms × states for each column. Every term has a mass of 1."""

    means: Floats
    covariances: Floats
    shares: tuple[Floats, ...]

    def _check(self) -> None:
        self._require(self.means.ndim == 2, "sizes must agree")
        count, size = self.means.shape
        self._require(self.covariances.shape == (count, size, size), "sizes must agree")
        self._require(all(s.ndim == 2 and len(s) == count for s in self.shares), "bad shares")
        self._require(all((s > 0).all() for s in self.shares), "shares must be positive")

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def joined(cls, groups: Sequence["Terms"]) -> "Terms":
        shares = zip(*(group.shares for group in groups), strict=True)
        both = Gaussians.joined([group.gaussians for group in groups])
        return cls(both.means, both.covariances, tuple(map(np.concatenate, shares)))

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.covariances)

    def log_shares(self, states: Ints) -> Floats:
        """Rows × terms: the log of the product of the shares of each row's states."""
        total = np.zeros((len(states), len(self)))
        for shares, own in zip(self.shares, states.T, strict=True):
            total += np.vstack([np.log(shares.T), np.zeros(len(self))])[own]  # −1 takes the 0.
        return total

    def given(self, rows: Evidence, wanted: Sequence[int] = ()) -> tuple[Floats, Floats, Floats]:
        """What `filtered` gives, with the states' shares in the masses."""
        log_masses, means, covariances = filtered(
            self.means, self.covariances, rows.low, rows.high, np.array(wanted, np.int64)
        )
        return log_masses + self.log_shares(rows.states), means, covariances

    def root_products(self, first: Ints, second: Ints) -> tuple[Floats, "Terms"]:
        """√(pₖpₗ) is a multiple of a term. Return the log of that overlap, and the term."""
        log_overlaps, gaussians = self.gaussians.root_products(first, second)
        roots = [np.sqrt(each[first] * each[second]) for each in self.shares]
        log_overlaps = log_overlaps + sum(np.log(each.sum(axis=1)) for each in roots)
        shares = tuple(each / each.sum(axis=1, keepdims=True) for each in roots)
        return log_overlaps, Terms(gaussians.means, gaussians.covariances, shares)
