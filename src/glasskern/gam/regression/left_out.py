"""Approximate leave-one-out predictions, from which the noise is read: a fitted row lies too close.

These come from a finished predictor, so they serve any batch of the training rows, on a cluster
too. Those of `inference.leverage` come from the solver's fuller posterior, and need its rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.functions.laws.base import Law
from glasskern.gam.inference.leverage import MOST_LEVERAGE
from glasskern.gam.regression.sample import SAMPLED
from glasskern.model.computation import predictor_values
from glasskern.model.heads.outcome import Outcome
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# In its own deviations. One Newton step can overshoot, and a link would magnify that.
_LONGEST_STEP = 3
# On a link's scale. A row far beyond the others may have any error, which the link would overflow.
# A left-out mean's error goes through the link in full, so it is held tighter.
_MOST_ERROR, _MOST_LEFT_OUT_ERROR = 1e3, 3
# The shared functions of so many rows are written out at a time.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class LeftOutRows:
    """`means` are the left-out ones, with the standard deviations `errors`. `fitted` are not.

    Each row stands for `counts` observations.
    """

    y: Floats
    weights: Floats
    counts: Floats
    exposures: Floats
    fitted: Floats
    means: Floats
    errors: Floats
    dispersions: Floats

    def scaled(self, factor: float) -> "LeftOutRows":
        """With the dispersions so many times as large."""
        return replace(self, dispersions=factor * self.dispersions)

    def deviations(self, outcome: Outcome) -> Floats:
        """Of y about its true mean."""
        dispersions = np.maximum(self.dispersions, outcome.least_dispersion)
        return outcome.deviations(self.means, dispersions, self.exposures)

    def total_deviations(self, outcome: Outcome) -> Floats:
        """Of y about its left-out mean."""
        return np.hypot(self.deviations(outcome), self.errors)

    def law(self, outcome: Outcome) -> Law:
        return outcome.law_at(self.means, self.total_deviations(outcome), self.exposures)

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def observations(self) -> Floats:
        """`counts`, scaled down to those that a sample can have seen."""
        return self.counts * min(SAMPLED / self.counts.sum(), 1)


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

    def moves(self, linear: Floats, errors: Floats) -> Floats:
        """How far the rate moves with η's error."""
        return (self.family.mean_at(linear + errors) - self.family.mean_at(linear - errors)) / 2

    def left_out(self, batch: Batch) -> LeftOutRows:
        """η − v·u/(1 − h), by one Newton step, and its variance v/(1 − h).

        v is the posterior variance of a row's η, u its score, and h = v·information its leverage.
        """
        exposures = batch.exposures
        linear, dispersions = self.linear(batch), self.dispersions(batch)
        blocks = (batch.X[rows] for rows in row_blocks(len(batch), _BLOCK_ROWS))
        errors = np.concatenate([self.predictor.errors(partial(_column, X)) for X in blocks])
        if self.family.link != "identity":
            errors = np.minimum(errors, _MOST_ERROR)
        fitted = exposures * self.family.mean_at(linear)
        deviations = self.outcome.deviations(fitted, dispersions, exposures) + 1e-300
        worth = self.row_worth * batch.weights / batch.counts
        # √v·dμ/dη over y's deviation, by a central difference. h is its square times the worth.
        pulls = 1e3 * exposures * self.moves(linear, 1e-3 * errors) / deviations
        kept = 1 - np.minimum(worth * pulls**2, MOST_LEVERAGE)
        residuals = np.clip(batch.y - fitted, -self.reach * exposures, self.reach * exposures)
        steps = worth * pulls * residuals / deviations / np.sqrt(kept)
        errors = errors / np.sqrt(kept)
        if self.family.link != "identity":
            steps = np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP)
            errors = np.minimum(errors, _MOST_LEFT_OUT_ERROR)
        linear = linear - steps * errors
        means = exposures * self.family.mean_at(linear)
        errors = exposures * self.moves(linear, errors)
        given = batch.y, batch.weights, batch.counts, exposures
        return LeftOutRows(*given, fitted, means, errors, dispersions)


def _column(X: Floats, j: int) -> Floats:
    return X[:, j]
