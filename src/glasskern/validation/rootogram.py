"""How many outcomes fall in each bin, against how many a regression expects there.

Drawn on a scale of square roots, that is Tukey's rootogram (Kleiber and Zeileis, 2016).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import poisson

from glasskern.describing import wording
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.outcome import Outcome
from glasskern.model.reading.outcomes import at_rows
from glasskern.model.reading.regression import outcome_of
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.values import Floats
from glasskern.validation.residuals import FALSE_ALARMS
from glasskern.validation.samples import sampled_rows

# Each edge costs a cdf of each row. So many rows give a bin's count to a percent or two.
_MOST_ROWS = 20_000
_MOST_BINS, _MOST_VALUES, _TAIL = 14, 25, 0.005
# Amounts whose upper tail is so many times their median get bins that grow.
_SKEWED = 8
# Tukey's outer fence, in interquartile ranges. Outliers past it share the open bins.
_FENCE = 3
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
    def of(
        cls,
        record: PredictionRecord,
        rows: ScoredRows,
        folds: Sequence[tuple[PredictionRecord, Batch]] = (),
    ) -> "Rootogram":
        """Any `folds` hold the same rows, each with the record that predicts them."""
        tested = [(own, ScoredRows.of_batch(batch)) for own, batch in folds] or [(record, rows)]
        drawn = [sampled_rows(own, _MOST_ROWS * own.n_rows // rows.n_rows) for _, own in tested]
        sample = LocalBatches(drawn).gathered()
        edges, labels = _bins(sample.y, outcome_of(record))

        def wanted(law: Any, y: Floats) -> list[Floats]:
            return [law.cdf(np.full(len(y), edge)) for edge in edges]

        each = zip(tested, drawn, strict=True)
        cdfs = np.vstack([at_rows(own, batch.X, wanted) for (own, _), batch in each if len(batch)])
        chances = np.diff(cdfs, prepend=0, append=1).clip(0)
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
        margin = -ndtri(tail) * np.sqrt(self.variances)
        least = poisson.ppf(tail, n_rows * np.maximum(expected - margin, 1e-300)) / n_rows
        most = poisson.isf(tail, n_rows * (expected + margin + 1e-300)) / n_rows
        slack = np.maximum(_NEGLIGIBLE * expected, _NEGLIGIBLE_OF_ALL)
        is_over = actual > np.maximum(most, expected + slack)
        return np.asarray(1.0 * is_over - (actual < np.minimum(least, expected - slack)))


def _totals(edges: Floats, batch: Batch) -> Floats:
    places = np.searchsorted(edges, batch.y)
    return np.array([np.bincount(places, w, len(edges) + 1) for w in (None, batch.weights)])


def _bins(y: Floats, outcome: Outcome) -> tuple[Floats, list[str]]:
    """The upper edges, and the labels. A 0 that the law can give stands alone, as may a 1."""
    is_whole, is_signed = not (y % 1).any(), outcome.law == "normal"
    ends = edges = _round_ends(y if is_signed or not y.any() else y[y != 0], is_whole)
    if not is_signed:
        ends = edges = np.r_[0, ends[ends > 0]]
    if unit := 1.0 if outcome.is_whole else _rounding(y) or float(is_whole):
        # A rounded y stands for all that lie nearer to it than to the next.
        halves, firsts = np.unique(np.floor(ends / unit + 1e-6) + 0.5, return_index=True)
        ends, edges = ends[firsts], unit * halves
    text = partial(wording.number, digits=max(wording.digits_for(ends), 6))
    step = float(is_whole and unit == 1)
    labels = [
        text(high) if low + step == high else f"{text(low + step)} to {text(high)}"
        for low, high in pairwise(ends)
    ]
    first = f"up to {text(ends[0])}" if is_signed or y.min() < 0 else "0"
    labels = [first, *labels, f"over {text(ends[-1])}"]
    if not unit and outcome.law == "shares" and ends[-1] == 1 == y.max():
        return np.r_[ends[:-1], np.nextafter(1, 0)], [*labels[:-1], "1"]
    return edges, labels


def _rounding(y: Floats) -> float:
    """The unit that all are multiples of, if they are so few that most are ties; or else 0."""
    values = np.unique(y)
    if not 1 < len(values) < len(y) / 2:
        return 0.0
    unit = float(np.diff(values).min())
    return unit if np.allclose(values / unit, np.rint(values / unit), rtol=0, atol=1e-3) else 0.0


def _round_ends(y: Floats, is_whole: bool) -> Floats:
    levels = [_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL]
    low, lower, middle, upper, high = np.quantile(y, levels, method="inverted_cdf")
    if is_whole and high - low <= _MOST_VALUES:
        return np.arange(low, high + 1)
    if low > 0 and high > _SKEWED * middle:
        powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        ends = np.outer(powers, [1, 2, 5]).ravel()
        return np.asarray(ends[(low <= ends) & (ends <= high)][-_MOST_BINS:])
    if reach := _FENCE * (upper - lower):
        low, high = max(low, lower - reach), min(high, upper + reach)
    least = max((high - low) / _MOST_BINS, float(is_whole)) or abs(high) or 1.0
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    counts = np.arange(np.ceil(low / step), max(np.floor(high / step), np.ceil(low / step)) + 1)
    return np.array([float(f"{count * step:.15g}") for count in counts])
