"""Outcomes against a regression's whole distribution, by randomised quantile residuals.

Such a residual is Φ⁻¹(u), for a u that is uniform from P(Y < y) to P(Y ≤ y) (Dunn and Smyth, 1996).
If the model is right they are standard normal, in every family and at every prediction.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from glasskern.functions.laws.mixture import Mixture
from glasskern.metrics.metrics import Predictions
from glasskern.model.reading.outcomes import at_rows
from glasskern.model.reading.regression import outcome_of
from glasskern.model.record import PredictionRecord
from glasskern.model.summaries import without_last_bits
from glasskern.rows.batches import Batch
from glasskern.rows.weights import effective_rows
from glasskern.runtime.values import Floats
from glasskern.validation.samples import uniforms, variance_inflation

LEVEL = 0.9
FALSE_ALARMS = 0.01
"""The chance that a true model fails any one check."""
RUNNING_LEVELS = (0.05, 0.5, 0.95)

# The last digits of a probability near 1. They bound a residual at about 8.
_LEAST_TAIL = 1e-15
# A quantile that is off by this many standard deviations, or this share of itself, is no misfit
# worth a word, however many rows prove it. A 90% interval may then cover 86% to 93%.
_NEGLIGIBLE = 0.1
# The outermost level that is checked has so many rows beyond it, and is no rarer than this.
_TAIL_ROWS, _RAREST = 2, 0.001
_POINTS = 41
# n rows make √(n/this) groups, so that more rows give both more groups and surer ones.
_GROUP_ROWS, _MOST_GROUPS = 50, 10


class Residuals(NamedTuple):
    predictions: Floats
    values: Floats
    weights: Floats


def law_checks(predicted: Predictions, share: float = 1.0) -> dict[str, Floats]:
    """Of a seeded share of the rows, and NaN for the rest. Each costs its cdf and its density."""
    record, batch = cast(PredictionRecord, predicted.record), predicted.batch
    outcome, is_drawn = outcome_of(record), uniforms(batch, purpose=2) < share
    found, batch = np.full((3, len(batch)), np.nan), batch if share >= 1 else batch.rows(is_drawn)

    def wanted(law: Mixture, y: Floats) -> list[Floats]:
        cdf, logs = law.cdf(y), law.log_density(y)
        is_mass = outcome.is_whole | (y == law.most) | ((y == 0) & (outcome.law != "normal"))
        return [np.maximum(cdf - np.exp(np.where(is_mass, logs, -np.inf)), 0), cdf, logs]

    below, cdf, logs = at_rows(record, batch.X, wanted, batch.y, predicted.n_jobs).T
    places = below + uniforms(batch, purpose=0) * (cdf - below)
    is_covered = (cdf >= (1 - LEVEL) / 2) & (below < (1 + LEVEL) / 2)
    found[:, is_drawn] = logs, is_covered, ndtri(np.clip(places, _LEAST_TAIL, 1 - _LEAST_TAIL))
    return dict(zip(("log_densities", "is_covered", "residual"), found, strict=True))


@dataclass(frozen=True)
class Quantiles:
    """Those of some residuals, with the envelope in which chance or a negligible misfit keeps them.

    Of n independent rows, the level that the k-th lowest lies at is Beta(k, n + 1 − k).
    """

    levels: Floats
    found: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(
        cls, values: Floats, weights: Floats, levels: Floats, worth: float, n_checks: float
    ) -> "Quantiles":
        """A row is `worth` so many independent ones. Bonferroni's bound serves the `n_checks`."""
        found = np.quantile(values, levels, weights=weights, method="inverted_cdf")
        n_rows, tail = worth * effective_rows(weights), FALSE_ALARMS / (2 * n_checks)
        below, above = levels * n_rows, (1 - levels) * n_rows
        lower = ndtri(np.maximum(betaincinv(below, above + 1, tail), _LEAST_TAIL / 2))
        upper = -ndtri(np.maximum(betaincinv(above, below + 1, tail), _LEAST_TAIL / 2))
        normal = ndtri(levels)
        slack = _NEGLIGIBLE * np.maximum(np.abs(normal), 1)
        return cls(
            levels, found, np.minimum(lower, normal - slack), np.maximum(upper, normal + slack)
        )

    def allowing(self, shared: float) -> "Quantiles":
        """For an error that all the rows have, with this share of the variance.

        It may shift the quantiles, and leaves them less spread; but it gives them no other shape.
        """
        own, reach = np.sqrt(1 - shared), -ndtri(FALSE_ALARMS / 2) * np.sqrt(shared)
        shift = np.clip(self.found.mean(), -reach, reach)
        lower = np.minimum(self.lower, own * self.lower) + min(shift, 0)
        upper = np.maximum(self.upper, own * self.upper) + max(shift, 0)
        return replace(self, lower=lower, upper=upper)

    @property
    def normal(self) -> Floats:
        return np.asarray(ndtri(self.levels))

    @property
    def sides(self) -> Floats:
        """1 above the envelope, −1 below it, and else 0."""
        return np.asarray(1.0 * (self.found > self.upper) - (self.found < self.lower))


def row_worth(record: PredictionRecord, batch: Batch, residuals: Floats) -> float:
    """The independent rows that one stands for. The fit's own errors are shared by all of them."""
    inflation = max(
        variance_inflation(record, batch, each) for each in (residuals, np.abs(residuals))
    )
    return 1 / (inflation + effective_rows(batch.weights) / record.n_rows)


def overall(residuals: Residuals, worth: float) -> Quantiles:
    """For a Q-Q plot. Neighbouring levels move together, so they count as half as many checks."""
    rarest = np.clip(_TAIL_ROWS / effective_rows(residuals.weights), _RAREST, 0.25)
    levels = ndtr(ndtri(rarest) * np.linspace(1, -1, _POINTS))
    return Quantiles.of(residuals.values, residuals.weights, levels, worth, _POINTS / 2)


def along(fit: Floats, residuals: Residuals, worth: float) -> list[tuple[float, Quantiles]]:
    """The median fit and the running quantiles, in groups of about equal weight by the fit."""
    fit, weights = without_last_bits(fit), residuals.weights
    count = int(np.clip(np.sqrt(effective_rows(weights) / _GROUP_ROWS).round(), 1, _MOST_GROUPS))
    cuts = np.quantile(fit, np.arange(1, count + 1) / count, weights=weights, method="inverted_cdf")
    groups, levels, found = np.searchsorted(cuts[:-1], fit), np.array(RUNNING_LEVELS), []
    for rows in (groups == group for group in np.unique(groups)):
        own = Quantiles.of(
            residuals.values[rows], weights[rows], levels, worth, count * len(levels)
        )
        found.append((float(np.median(fit[rows])), own))
    return found
