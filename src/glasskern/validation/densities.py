"""A density or an intensity has no target. It is scored by how likely it finds the rows."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import logsumexp

from glasskern.describing import wording
from glasskern.functions.gaussian.density import Density, as_arrays
from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.metrics.constants import best_gaussian_log_density, even_rate_log_likelihood
from glasskern.metrics.metrics import LogDensity, PoissonLogLikelihood, Predictions
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import DensityRecord, Record, TableDensityRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column
from glasskern.validation.comparisons import GROUPS_PER_COLUMN, Comparison, Comparisons
from glasskern.validation.scorer import Baseline, Score, Scorer

# The highest density regions whose coverage is checked.
_MASSES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
# So many give a region's mass to within about 0.01.
_RANKED_DRAWS = 4000
# Gaussians times points: a few seconds of work at most.
WORK_BUDGET = 20_000_000
_LEAST_DRAWS, _MOST_DRAWS = 20_000, 600_000
# Draws × Gaussians at a time, which bounds the memory.
_BLOCK_CELLS = 1_000_000


class DensityScorer(Scorer[DensityRecord]):
    has_target = False
    baseline = Baseline("Gaussian", "the single Gaussian that fits them best")

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        total = self.record.total
        metric = LogDensity() if total is None else PoissonLogLikelihood(total)
        meaning = "How well the model expected these rows, per row. Higher is better."
        return [Score("mean log-likelihood", metric, meaning)]

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        return {"log_densities": predicted.log_densities}

    def is_like(self, other: Record) -> bool:
        """Of other columns, or with another number of events, a likelihood means another thing."""
        is_alike = other.kind == self.record.kind == "density"
        return is_alike and set(other.schema.names) == set(self.record.schema.names)

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        value = best_gaussian_log_density(self.record, rows)
        return {} if value is None else {scores[0].name: value}

    def count_outside(self, rows: ScoredRows) -> int:
        (low, high), X = self.record.density.support, rows.batches.whole.X
        return int(((low > X) | (high < X)).any(axis=1).sum())

    def comparisons(self, batch: Batch, shown: Record | None = None) -> Comparisons:
        """Shares of the rows. Weighted draws stand in for integrals, whose cost has no bound."""
        density, shares = self.record.density, batch.weights / batch.weights.sum()
        draws, masses = weighted_draws(density)
        terms = [
            _by_intervals(column, batch.X[:, j], shares, draws[:, j], masses)
            for j, column in enumerate(self.record.schema.columns)
        ]
        even = np.searchsorted(np.cumsum(masses), (np.arange(_RANKED_DRAWS) + 0.5) / _RANKED_DRAWS)
        floors = np.quantile(density.log_density(draws[even]), 1 - _MASSES)
        inside = density.log_density(batch.X)[:, None] >= floors
        labels, counts = [f"densest {mass:.0%}" for mass in _MASSES], inside.sum(axis=0)
        regions = _of_shares("By region", labels, shares @ inside, _MASSES, counts, shares)
        return Comparisons([regions], terms, is_by_draws=True)


class IntensityScorer(DensityScorer):
    counts_events = True
    baseline = Baseline(in_words="the best constant rate")

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        return {scores[0].name: even_rate_log_likelihood(self.record, rows)}

    def comparisons(self, batch: Batch, shown: Record | None = None) -> Comparisons:
        """A column's groups hold counts of events in place of shares."""
        shares, seen = super().comparisons(batch), batch.weights.sum()
        total, variance_per_event = self.record.total or 0, batch.weights @ batch.weights / seen
        counts = [
            replace(
                each,
                measure="events",
                is_share=False,
                actual=each.actual * seen,
                expected=each.expected * total,
                errors=np.sqrt(each.expected * total * variance_per_event),
            )
            for each in shares.terms
        ]
        return shares._replace(terms=counts)


class TableDensityScorer(Scorer[TableDensityRecord]):
    has_target = False
    baseline = Baseline("Independent", "the same model with its columns taken as independent")

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        meaning = (
            "How well the model expected these rows, per row: a log probability for discrete "
            "cells, and a log density for continuous ones. Higher is better."
        )
        return [Score("mean log-likelihood", LogDensity(), meaning)]

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        independent = _independent(cast(TableDensityRecord, predicted.record), predicted.batch)
        return {"log_densities": predicted.log_densities, "independent": independent}

    def is_like(self, other: Record) -> bool:
        return super().is_like(other) and set(other.schema.names) == set(self.record.schema.names)

    def constants(self, predicted: Predictions) -> dict[str, float]:
        logs, weights = predicted.known["independent"], predicted.batch.weights
        return {"mean log-likelihood": float(np.average(logs, weights=weights))}

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        batch = rows.batches.whole
        logs = _independent(self.record, batch)
        return {scores[0].name: float(np.average(logs, weights=batch.weights))}

    def count_outside(self, rows: ScoredRows) -> int:
        """A special code may lie past a bound and still have a probability."""
        (low, high), X = np.array(self.record.bounds, float).T, rows.batches.whole.X
        beyond = X[((low > X) | (high < X)).any(axis=1)]  # An open end is NaN: nothing passes it.
        return int(np.isneginf(self.record.density.log_density(beyond)).sum()) if len(beyond) else 0

    def comparisons(self, batch: Batch, shown: Record | None = None) -> Comparisons:
        """None as tables: pictures of its samples compare the rows with the model."""
        return Comparisons([], [])


def _independent(record: TableDensityRecord, batch: Batch) -> Floats:
    """Σⱼ log fⱼ(xⱼ), for the marginals fⱼ."""
    places = range(len(record.schema.columns))
    return np.sum([record.density.marginal([j]).log_density(batch.X[:, [j]]) for j in places], 0)


def weighted_draws(density: Density) -> tuple[Floats, Floats]:
    """Rows, and weights that sum to 1, by importance sampling.

    Unlike exact draws, their cost is known beforehand.
    """
    form, size, rng = density.form, len(density.centre), np.random.default_rng(0)
    # The data's own spread covers for features that lie mostly outside the bounds.
    spread = Gaussians(np.zeros((1, size)), 1.5 * np.eye(size)[None])
    proposal = Gaussians.joined([form.gaussians, spread])
    heights = np.sum(form.factor**2, axis=1) + np.exp(form.log_mixture)
    shares = np.r_[0.6 * heights / heights.sum() + 0.1 / len(heights), 0.3]
    counts = rng.multinomial(np.clip(WORK_BUDGET // len(shares), _LEAST_DRAWS, _MOST_DRAWS), shares)
    parts = zip(counts, proposal.means, np.linalg.cholesky(proposal.covariances), strict=True)
    Z = np.vstack([mean + rng.normal(size=(n, size)) @ root.T for n, mean, root in parts])
    X, (low, high) = density.values_at(Z), as_arrays(density.bounds)
    inside = ((low <= X) & (high >= X)).all(axis=1)
    Z, logs = Z[inside], np.empty(inside.sum())
    for rows in row_blocks(len(Z), max(1, _BLOCK_CELLS // (len(shares) + size**2))):
        each = proposal.log_densities(Z[rows])
        logs[rows] = form.log_values(each[:, :-1]) - logsumexp(each + np.log(shares), axis=1)
    return X[inside][:, list(density.shown)], np.exp(logs - logsumexp(logs))


def _by_intervals(
    column: Column, x: Floats, shares: Floats, draws: Floats, masses: Floats
) -> Comparison:
    """Each holds about as much of the model's mass."""
    levels = np.linspace(0, 1, GROUPS_PER_COLUMN[1] + 1)[1:-1]
    cuts = np.unique(np.quantile(draws, levels, weights=masses, method="inverted_cdf"))
    cuts = _between_ties(cuts, x)
    places, size = np.searchsorted(cuts, x), len(cuts) + 1
    return _of_shares(
        wording.title(column.name),
        wording.edge_labels(wording.value_labels(cuts, column.kind)),
        np.bincount(places, shares, size).astype(float),
        np.bincount(np.searchsorted(cuts, draws), masses, size).astype(float),
        np.bincount(places, minlength=size),
        shares,
    )


def _of_shares(
    name: str, labels: list[str], actual: Floats, expected: Floats, counts: Ints, weights: Floats
) -> Comparison:
    """The error is √(p(1 − p)·Σ w²) for weights that sum to 1, and that of the draws behind p."""
    variances = np.maximum(expected * (1 - expected), 0) * (weights @ weights + 1 / _RANKED_DRAWS)
    return Comparison(
        (name,), "share of rows", True, labels, actual, expected, counts, np.sqrt(variances)
    )


def _between_ties(cuts: Floats, x: Floats) -> Floats:
    """Rounded values stand for the interval around them, so a cut goes halfway between two."""
    values = np.unique(x)
    if not 1 < len(values) < len(x) / 2:
        return cuts
    above = np.searchsorted(values, cuts)
    halfway = np.r_[np.nan, (values[1:] + values[:-1]) / 2, np.nan][above]
    return np.unique(np.where(np.isnan(halfway), cuts, halfway))
