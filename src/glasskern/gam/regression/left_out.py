"""What a fit would have said of training rows had each been left out, which is what noise is read
from. A row that was fitted lies too close.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.functions.laws.base import Law
from glasskern.model.computation import predictor_values
from glasskern.model.heads.outcome import Outcome
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.copies import _cell_hashes, _target_hashes
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# Of the rows whose y is 0, and of the others. They give a dispersion to about 2%.
_SAMPLED = 10_000
# A leverage is an estimate, and 1/(1 − h) would magnify its error without bound.
_MOST_LEVERAGE = 0.95
# In its own deviations. One Newton step can overshoot, and a link would magnify that.
_LONGEST_STEP = 3
# The shared functions of so many rows are written out at a time.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class LeftOutRows:
    """`means` are the left-out ones, with the standard deviations `errors`. `fitted` are not."""

    y: Floats
    weights: Floats
    exposures: Floats
    fitted: Floats
    means: Floats
    errors: Floats
    dispersions: Floats

    def deviations(self, outcome: Outcome, factor: float = 1.0) -> Floats:
        """Of y about its true mean, with the dispersions so many times as large."""
        dispersions = np.maximum(factor * self.dispersions, outcome.least_dispersion)
        return outcome.deviations(self.means, dispersions, self.exposures)

    def law(self, outcome: Outcome, factor: float = 1.0) -> Law:
        """Of y about its left-out mean."""
        deviations = np.hypot(self.deviations(outcome, factor), self.errors)
        return outcome.law_at(self.means, deviations, self.exposures)

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def quantile(self, values: Floats, levels: Floats | float) -> Floats:
        """Between the sorted values, of which the k-th of n stands for the level k/(n + 1)."""
        order = np.argsort(values)
        weights = self.weights[order] / self.weights.mean()
        places = (np.cumsum(weights) + (1 - weights) / 2) / (len(values) + 1)
        return np.asarray(np.interp(levels, places, values[order]))


@dataclass(frozen=True)
class MeanModel:
    """A fit's `predictor`, and any for its log dispersion. A weight of 1 counts `row_worth` rows.

    Residuals pull on the fit no harder than at `reach`.
    """

    family: Family
    predictor: Predictor
    outcome: Outcome
    row_worth: float
    log_dispersion: Predictor | None = None
    reach: float = np.inf

    def linear(self, batch: Batch) -> Floats:
        linear = predictor_values(self.predictor, np.asarray(batch.X), 1)
        return linear if batch.offset is None else linear + batch.offset

    def dispersions(self, batch: Batch) -> Floats:
        found = np.full(len(batch), self.outcome.dispersion)
        if self.log_dispersion:
            found = np.exp(predictor_values(self.log_dispersion, np.asarray(batch.X), 1))
        return np.maximum(found, self.outcome.least_dispersion)

    def left_out(self, batch: Batch) -> LeftOutRows:
        """η − v·u/(1 − h), by one Newton step, and its variance v/(1 − h).

        v is the posterior variance of a row's η, u its score, and h = v·information its leverage.
        """
        exposures = np.ones(len(batch)) if batch.exposure is None else batch.exposure
        linear, dispersions = self.linear(batch), self.dispersions(batch)
        blocks = (batch.X[rows] for rows in row_blocks(len(batch), _BLOCK_ROWS))
        errors = np.concatenate([self.predictor.errors(partial(_column, X)) for X in blocks])

        def moves(linear: Floats, errors: Floats) -> Floats:
            """How far the mean moves with η's error."""
            high, low = (self.family.mean_at(linear + each) for each in (errors, -errors))
            return exposures * (high - low) / 2

        fitted = exposures * self.family.mean_at(linear)
        deviations = self.outcome.deviations(fitted, dispersions, exposures) + 1e-300
        worth = self.row_worth * batch.weights / batch.counts
        pulls = 1e3 * moves(linear, 1e-3 * errors) / deviations
        kept = 1 - np.minimum(worth * pulls**2, _MOST_LEVERAGE)
        residuals = np.clip(batch.y - fitted, -self.reach * exposures, self.reach * exposures)
        steps, errors = (
            worth * pulls * residuals / deviations / np.sqrt(kept),
            errors / np.sqrt(kept),
        )
        if self.family.link != "identity":
            steps, errors = np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP), np.minimum(errors, 3)
        linear = linear - steps * errors
        found = fitted, exposures * self.family.mean_at(linear), moves(linear, errors), dispersions
        return LeftOutRows(batch.y, batch.weights, exposures, *found)


def _column(X: Floats, j: int) -> Floats:
    return X[:, j]


def sample_of(batches: Batches[Batch], n_zeros: float, n_others: float) -> Batch:
    """Rows to estimate a law from, the same however the table is ordered or split.

    Rare events are all kept. Each row counts for the observations that it stands in for.
    """
    chances = np.minimum(_SAMPLED / np.maximum([n_others, n_zeros], 1), 1)
    parts = batches.total(partial(_sampled, chances))
    fields = {name for name, values in vars(parts[0]).items() if values is not None}
    return Batch(**{name: np.concatenate([vars(each)[name] for each in parts]) for name in fields})


def _sampled(chances: Floats, batch: Batch) -> list[Batch]:
    own = chances[(batch.y == 0).astype(int)]
    chosen = np.flatnonzero((_cell_hashes(batch) + _target_hashes(batch)) / 2.0**64 <= own)
    rows, own = batch.rows(chosen), own[chosen]
    return [
        replace(rows, X=np.asarray(rows.X), weights=rows.weights / own, copies=own / rows.counts)
    ]
