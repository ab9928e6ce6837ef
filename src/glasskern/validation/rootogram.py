"""How many outcomes fall in each bin, against how many a regression expects there.

Drawn on a scale of square roots, that is Tukey's rootogram (Kleiber and Zeileis, 2016).
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from scipy.special import ndtri
from scipy.stats import poisson

from glasskern.describing import wording
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.reading.outcomes import at_rows
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.validation.residuals import FALSE_ALARMS
from glasskern.validation.samples import sample_of

# Each edge costs a cdf of each row. So many rows give a count to about 1%.
_MOST_ROWS = 10_000
_MOST_BINS, _MOST_VALUES, _TAIL = 14, 25, 0.005
# Amounts whose upper tail is so many times their median get bins that grow.
_SKEWED = 8
# A count that is off by less than both these shares, of itself and of all, is not worth a word.
_NEGLIGIBLE, _NEGLIGIBLE_OF_ALL = 0.1, 0.005


@dataclass(frozen=True)
class Rootogram:
    """Weights in each bin. What is `expected` may come from a sample, and then has `variances`."""

    labels: list[str]
    counts: Floats
    actual: Floats
    expected: Floats
    variances: Floats

    @classmethod
    def of(cls, record: PredictionRecord, rows: ScoredRows) -> "Rootogram":
        sample = sample_of(rows, _MOST_ROWS)
        edges, labels = _bins(sample.y, cast(Any, record.head).outcome.law)

        def wanted(law: Any, y: Floats) -> list[Floats]:
            return [law.cdf(np.full(len(y), edge)) for edge in edges]

        chances = np.diff(at_rows(record, sample.X, wanted), prepend=0, append=1).clip(0)
        counts, actual = rows.batches.total(partial(_totals, edges))
        shares = sample.weights / sample.weights.sum()
        means, unseen = shares @ chances, max(1 - len(sample) / rows.n_rows, 0)
        variances = unseen * shares**2 @ (chances - means) ** 2
        # An open bin in which nothing can fall is left out.
        kept = np.flatnonzero((counts > 0) | (means > 1e-12))
        found = counts, actual, means * actual.sum(), variances
        return cls([labels[k] for k in kept], *(each[kept] for each in found))

    def sides(self, n_rows: float) -> Floats:
        """1 where there are too many outcomes and −1 too few, in rows worth so many independent.

        A count varies no more than Poisson's law has it, whose tails also hold for rare bins.
        """
        actual, expected = self.actual / self.actual.sum(), self.expected / self.actual.sum()
        tail = FALSE_ALARMS / (2 * len(actual))
        doubt = -ndtri(tail) * np.sqrt(self.variances)
        least = poisson.ppf(tail, n_rows * np.maximum(expected - doubt, 1e-300)) / n_rows
        most = poisson.isf(tail, n_rows * (expected + doubt + 1e-300)) / n_rows
        slack = np.maximum(_NEGLIGIBLE * expected, _NEGLIGIBLE_OF_ALL)
        is_over = actual > np.maximum(most, expected + slack)
        return np.asarray(1.0 * is_over - (actual < np.minimum(least, expected - slack)))


def _totals(edges: Floats, batch: Batch) -> Floats:
    places = np.searchsorted(edges, batch.y)
    return np.array([np.bincount(places, w, len(edges) + 1) for w in (None, batch.weights)])


def _bins(y: Floats, law: str) -> tuple[Floats, list[str]]:
    """The upper edges, and the labels. A 0 that the law can give stands alone, as may a 1."""
    is_whole, is_signed = not (y % 1).any(), law == "normal"
    ordinary = y if is_signed or not y.any() else y[y != 0]
    ends = _round_ends(ordinary, is_whole)
    ends = ends if is_signed else np.r_[0, ends[ends > 0]]
    digits = max(wording.digits_for(ends), 6)
    text = partial(wording.number, digits=digits)
    step = 1.0 * is_whole
    labels = [
        text(high) if low + step == high else f"{text(low + step)} to {text(high)}"
        for low, high in pairwise(ends)
    ]
    first = f"up to {text(ends[0])}" if is_signed or y.min() < 0 else "0"
    labels = [first, *labels, f"over {text(ends[-1])}"]
    if is_whole:  # A continuous law is rounded to the nearest.
        return ends + 0.5, labels
    if law == "shares" and ends[-1] == 1 == y.max():
        return np.r_[ends[:-1], np.nextafter(1, 0)], [*labels[:-1], "1"]
    return ends, labels


def _round_ends(y: Floats, is_whole: bool) -> Floats:
    low, middle, high = np.quantile(y, [_TAIL, 0.5, 1 - _TAIL], method="inverted_cdf")
    if is_whole and high - low <= _MOST_VALUES:
        return np.arange(low, high + 1)
    if low > 0 and high > _SKEWED * middle:
        powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        ends = np.outer(powers, [1, 2, 5]).ravel()
        return np.asarray(ends[(low <= ends) & (ends <= high)][-_MOST_BINS:])
    least = (high - low) / _MOST_BINS or abs(high) or 1.0
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    counts = np.arange(np.ceil(low / step), max(np.floor(high / step), np.ceil(low / step)) + 1)
    return np.array([float(f"{count * step:.15g}") for count in counts])
