"""Mixtures of Gaussians times shares, by EM. A cell that is not ordinary has a latent score."""

import math
from typing import NamedTuple

import numpy as np

from glasskern.functions.table.terms import Terms
from glasskern.runtime.jit import compiled
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

NEVER_SEEN = 1e-9
"""The share of a state that training never had."""
_SIZES = (1, 2, 4, 8, 16, 32, 64)
# An average of mixtures bears more components than a single one does.
_MEMBERS = (1.0, 1.0, 1.5, 2.0)
_LEAST_ROWS_EACH, _HELD_OUT = 10, 0.2
# In nats a row. Further steps of EM gain little on new rows.
_MOST_STEPS, _LEAST_GAIN = 40, 2e-3
# A component's shares are shrunk towards the column's by so many rows.
_PRIOR_ROWS = 0.5
# A row with less of its weight in a component is left out of that one's sums.
_NEGLIGIBLE = 1e-5


class ScoredRows(NamedTuple):
    """Scores, with NaN where there is none; and states, numbered through all the columns."""

    Z: Floats
    states: Ints
    weights: Floats

    def at(self, rows: Ints) -> "ScoredRows":
        return ScoredRows(self.Z[rows], self.states[rows], self.weights[rows])


class TableMixture(NamedTuple):
    """`shares` is states × components."""

    weights: Floats
    means: Floats
    covariances: Floats
    shares: Floats


def averaged_mixtures(
    rows: ScoredRows, usual: list[Floats], rng: np.random.RandomState, progress: Progress
) -> tuple[Floats, Terms]:
    """The weights and the components of a few mixtures. `usual` holds each column's shares."""
    joined = np.concatenate(usual)
    size = _best_size(rows, joined, rng, progress)
    members = []
    for factor in _MEMBERS if size > 1 else (1,):
        progress(f"a mixture of {round(factor * size)}")
        members.append(_fitted(rows, joined, round(factor * size), rng))
    cuts = np.cumsum([len(each) for each in usual])[:-1]
    terms = [Terms(m.means, m.covariances, tuple(np.hsplit(m.shares.T, cuts))) for m in members]
    return np.concatenate([m.weights for m in members]) / len(members), Terms.joined(terms)


def _best_size(
    rows: ScoredRows, usual: Floats, rng: np.random.RandomState, progress: Progress
) -> int:
    """The size that scores best on held-out rows. Sizes double until two in a row do no better."""
    held, kept = np.split(rng.permutation(len(rows.Z)), [int(_HELD_OUT * len(rows.Z))])
    scores: list[float] = []
    for size in _SIZES:
        if size * _LEAST_ROWS_EACH > len(kept) or (scores and np.argmax(scores) < len(scores) - 2):
            break
        progress(f"trying {size} components")
        scores.append(_expectations(rows.at(held), _fitted(rows.at(kept), usual, size, rng))[0])
    return _SIZES[int(np.argmax(scores))] if scores else 1


def _fitted(rows: ScoredRows, usual: Floats, size: int, rng: np.random.RandomState) -> TableMixture:
    seeds = rng.choice(len(rows.Z), size, replace=False, p=rows.weights / rows.weights.sum())
    shares = np.tile(usual[:, None] / 2, size)
    shares[rows.states[seeds], np.arange(size)[:, None]] += 1 / 2
    spreads = np.tile(np.eye(rows.Z.shape[1]), (size, 1, 1))
    mixture = TableMixture(np.full(size, 1 / size), np.nan_to_num(rows.Z[seeds]), spreads, shares)
    last = -np.inf
    for _ in range(_MOST_STEPS):
        score, *sums = _expectations(rows, mixture)
        mixture = _maximised(usual, *sums)
        if abs(score - last) < _LEAST_GAIN:
            break
        last = score
    return mixture


def _maximised(
    usual: Floats, counts: Floats, firsts: Floats, seconds: Floats, tallies: Floats
) -> TableMixture:
    """The M step. With d scores, each covariance is shrunk towards the pooled one by d rows."""
    kept = counts >= min(1.0, counts.max())
    counts, size = counts[kept], firsts.shape[1]
    means = firsts[kept] / counts[:, None]
    scatters = seconds[kept] - firsts[kept][:, :, None] * means[:, None]
    # A tenth of a row of independent scores keeps a column that others settle from being exact.
    pooled = (scatters.sum(axis=0) + 0.1 * np.eye(size)) / (counts.sum() + 0.1)
    covariances = (scatters + size * pooled) / (counts + size)[:, None, None]
    shares = (tallies[:, kept] + _PRIOR_ROWS * usual[:, None]) / (counts + _PRIOR_ROWS)
    shares[usual <= NEVER_SEEN] = usual[usual <= NEVER_SEEN, None]
    return TableMixture(counts / counts.sum(), means, (covariances + covariances.mT) / 2, shares)


def _expectations(
    rows: ScoredRows, mixture: TableMixture
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The E step: the mean log-likelihood, and the sums that `_maximised` takes."""
    starts = np.log(mixture.weights) - np.linalg.slogdet(mixture.covariances)[1] / 2
    precisions = np.asarray(np.linalg.inv(mixture.covariances), float)
    log_shares = np.log(mixture.shares)
    return _sums(*rows, starts, mixture.means, precisions, np.ascontiguousarray(log_shares))


@compiled
def _invert(matrix: Floats, size: int) -> float:
    """Invert the positive definite leading block in place, and return its log determinant."""
    determinant = 1.0
    for p in range(size):
        pivot = matrix[p, p]
        determinant *= pivot
        matrix[p, p] = 1.0
        for j in range(size):
            matrix[p, j] /= pivot
        for i in range(size):
            if i != p:
                factor = matrix[i, p]
                matrix[i, p] = 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[p, j]
    return math.log(determinant)


@compiled
def _sums(
    Z: Floats,
    states: Ints,
    weights: Floats,
    starts: Floats,
    means: Floats,
    precisions: Floats,
    log_shares: Floats,
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The mean log-likelihood, but for a constant; and each component's Σ 1, z, zzᵀ and states.

    With the precision Λ, and r = Λ·(z − μ) for the missing scores m set to μ, those have the
    covariance C = Λₘₘ⁻¹ and the mean μₘ − C·rₘ.
    """
    count, size = means.shape
    counts, firsts, seconds = np.zeros(count), np.zeros(means.shape), np.zeros(precisions.shape)
    tallies, total = np.zeros(log_shares.shape), 0.0
    logs, deviations = np.empty(count), np.empty((count, size))
    r, filled = np.empty(size), np.empty(size)
    C, missing = np.empty(precisions.shape), np.empty(size, np.int64)
    for row in range(len(Z)):
        n_missing = 0
        for j in range(size):
            if np.isnan(Z[row, j]):
                missing[n_missing] = j
                n_missing += 1
        # Each component's log density at the row, and its guess at the missing scores.
        for k in range(count):
            logs[k] = starts[k]
        for state in states[row]:
            for k in range(count):
                logs[k] += log_shares[state, k]
        for k in range(count):
            for j in range(size):
                deviations[k, j] = 0.0 if np.isnan(Z[row, j]) else Z[row, j] - means[k, j]
            square = 0.0
            for i in range(size):
                product = 0.0
                for j in range(size):
                    product += precisions[k, i, j] * deviations[k, j]
                r[i] = product
                square += product * deviations[k, i]
            if n_missing:
                for i in range(n_missing):
                    for j in range(n_missing):
                        C[k, i, j] = precisions[k, missing[i], missing[j]]
                square += _invert(C[k], n_missing)
                for i in range(n_missing):
                    for j in range(n_missing):
                        deviations[k, missing[i]] -= C[k, i, j] * r[missing[j]]
                    square += deviations[k, missing[i]] * r[missing[i]]
            logs[k] -= square / 2
        top, whole = logs.max(), 0.0
        for k in range(count):
            logs[k] = math.exp(logs[k] - top)
            whole += logs[k]
        total += weights[row] * (top + math.log(whole))
        # The row joins each component's sums, by that one's share of its density.
        for k in range(count):
            if logs[k] < _NEGLIGIBLE * whole:
                continue
            weight = weights[row] * logs[k] / whole
            counts[k] += weight
            for state in states[row]:
                tallies[state, k] += weight
            for j in range(size):
                filled[j] = means[k, j] + deviations[k, j]
            for i in range(size):
                firsts[k, i] += weight * filled[i]
                for j in range(size):
                    seconds[k, i, j] += weight * filled[i] * filled[j]
            for i in range(n_missing):
                for j in range(n_missing):
                    seconds[k, missing[i], missing[j]] += weight * C[k, i, j]
    return total / weights.sum(), counts, firsts, seconds, tallies
