"""The training rows that a law's parameters are estimated from: a tally of all, and a sample."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from glasskern.rows.batches import Batch, Batches
from glasskern.rows.copies import row_hashes
from glasskern.runtime.values import Floats

SAMPLED = 10_000
"""Of the rows whose y is 0, and of the others. They give a dispersion to about 2%."""

# Equal rows are counted in buckets: so many to a row of the sample, so that few others join them.
_BUCKETS = 16 * SAMPLED


class Tallies(NamedTuple):
    """The rows whose y is 0, the others, those over 1, and those that are not whole numbers.

    `weight` is the sum of all weights, and `exposure` that of the weighted exposures.
    """

    zeros: float
    others: float
    over_one: float
    fractions: float
    fractional_exposures: float
    weight: float
    exposure: float

    @property
    def are_trials(self) -> bool:
        """Whether y and the exposure are both whole numbers."""
        return not (self.fractions or self.fractional_exposures)

    @property
    def mean_exposure(self) -> float:
        return float(self.exposure / self.weight)


@dataclass(frozen=True)
class TrainingRows:
    batches: Batches[Batch]

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(*self.batches.total(_tallies))

    @cached_property
    def sample(self) -> Batch:
        """The same however the table is ordered or split. Rare events are all kept.

        A hash draws equal rows together. So they are merged, and the more of them there are, the
        likelier they are drawn. Each row of the sample counts for all that it stands in for.
        """
        rates = SAMPLED / np.maximum([self.tallies.others, self.tallies.zeros], SAMPLED)
        sizes = np.ones(1)
        if rates.min() < 1:
            sizes = self.batches.total(_bucket_sizes)
            sizes = np.maximum(sizes / max(np.median(sizes), 1), 1)
        parts = self.batches.total(partial(_drawn, rates, sizes))
        fields = [name for name, values in vars(parts[0]).items() if values is not None]
        return _merged(Batch(**{n: np.concatenate([vars(p)[n] for p in parts]) for n in fields}))


def _tallies(batch: Batch) -> Floats:
    y, exposures = batch.y, batch.exposures
    kinds = y == 0, y != 0, y > 1, y != np.rint(y), exposures != np.rint(exposures)
    return np.r_[np.count_nonzero(kinds, axis=1), batch.weights.sum(), batch.weights @ exposures]


def _bucket_sizes(batch: Batch) -> Floats:
    return np.bincount((row_hashes(batch) % _BUCKETS).astype(int), None, _BUCKETS).astype(float)


def _drawn(rates: Floats, sizes: Floats, batch: Batch) -> list[Batch]:
    hashes = row_hashes(batch)
    chances = np.minimum(rates[(batch.y == 0).astype(int)] * sizes[hashes % len(sizes)], 1)
    chosen = np.flatnonzero(hashes / 2.0**64 <= chances)
    rows, chances = batch.rows(chosen), chances[chosen]
    rows = replace(rows, weights=rows.weights / chances, copies=chances / rows.counts)
    return [_merged(rows)]


def _merged(batch: Batch) -> Batch:
    places = pd.factorize(row_hashes(batch))[0]
    weights, counts = (
        np.bincount(places, each).astype(float) for each in (batch.weights, batch.counts)
    )
    rows = batch.rows(np.unique(places, return_index=True)[1])
    return replace(rows, X=np.asarray(rows.X), weights=weights, copies=1 / counts)
