"""Confidence intervals for a row's fitted mean, or for the probability of each class."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit, log_expit, logsumexp, ndtri, softmax

from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR, ZERO
from glasskern.model.heads.classes import LogitHead, OrderedHead, OrdinalHead, SequentialHead
from glasskern.model.heads.mean import HurdleHead, MeanHead
from glasskern.model.predictors import unshared_variance
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import Floats

# Points along each half of an ellipse. Between them, a bound is missed by under 0.3% of its reach.
_COSINES = np.cos(np.linspace(0, np.pi, 25))[:, None]
# Of the largest possible number of rows nearby, at which one class would have no prior at all.
# At that limit some intervals are a fifth wider than the joint posterior's.
_BELOW_ONE = 0.85
# In log-odds. An interval then runs from 0 to 1, and its products are still floats.
_LARGEST_ERROR = 1e50
# The square of a chance at these log-odds is still a float.
_LARGEST_LOG_ODDS = 300


class _Way(NamedTuple):
    """The log of the chance of a way through some cuts, and the parts of its error.

    The cuts share the standard normals of the `loadings`. The `variance` is of what they do not.
    """

    log_chance: Floats
    loadings: Floats
    variance: Floats


def confidence_bounds(
    record: PredictionRecord, matrix: Floats, level: float, n_jobs: int | None
) -> Floats:
    """Rows × 2; or for a classifier, rows × the head's classes × 2."""
    refuse_edited(record)
    of_head, z = _BY_KIND.get(record.kind, _of_mean), float(ndtri((1 + level) / 2))
    bounds = record.compute_matrix(partial(of_head, record, z), matrix, n_jobs)
    return bounds.reshape(len(bounds), len(record.classes), 2) if record.classes else bounds


def refuse_edited(record: PredictionRecord) -> None:
    record.refuse_combined("has no intervals and no distribution")
    if not record.has_covariance:
        raise ValueError(
            "This model was edited, so no interval speaks for its predictions. The model from "
            "before the edit has one."
        )


def _of_hurdle(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    """The two fits are independent, so their reaches in the log of the mean add as squares."""
    head, signs = cast(HurdleHead, record.head), np.array([[0], [-z], [z]])
    size, zero = (
        head.at_exposure(rows, name) + signs * record.predictor(name).errors(rows.feature)
        for name in (LINEAR, ZERO)
    )
    sizes, logs = head.rate_at(rows.ops, size), log_expit(-zero[[0, 2, 1]])
    log_sizes = np.log(np.maximum(sizes, 1e-300))
    down, up = np.hypot(log_sizes[1:] - log_sizes[0], logs[1:] - logs[0])
    mean = sizes[0] * head.chance_at(rows, zero[0])
    return [mean * np.exp(-down), mean * rows.ops.exp(up, _LARGEST_LOG_ODDS)]


def _of_mean(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    reach = z * record.predictor(LINEAR).errors(rows.feature)
    head, linear = cast(MeanHead, record.head), rows.predictor(LINEAR)
    return [head.mean_at(rows, linear - reach), head.mean_at(rows, linear + reach)]


def _of_logit(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    reach = z * record.predictor(LINEAR).errors(rows.feature)
    head, linear = cast(LogitHead, record.head), rows.predictor(LINEAR)
    return [head.mean_at(rows, each + e) for each in (-linear, linear) for e in (-reach, reach)]


def _of_softmax(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    """Symmetric in each class's log-odds against the rest, but within what the others leave.

    The log-odds of a class that is all but impossible are barely known, from above too. But it
    cannot have the probability that another class surely has.
    """
    names = record.head.predictors
    linears = np.array([rows.predictor(name) for name in names])
    errors = np.array([record.predictor(name).errors(rows.feature) for name in names])
    reach = z * np.sqrt(list(_log_odds_variances(linears, np.minimum(errors, _LARGEST_ERROR) ** 2)))
    others = [np.delete(np.arange(len(names)), k) for k in range(len(names))]
    log_odds = linears - np.array([logsumexp(linears[rest], axis=0) for rest in others])
    least, most = log_odds - reach, log_odds + reach
    most = np.minimum(most, [-least[rest].max(axis=0) for rest in others])
    return [expit(each) for bounds in zip(least, most, strict=True) for each in bounds]


def _log_odds_variances(linears: Floats, held: Floats) -> Iterator[Floats]:
    """From each predictor's variance vₖ with the others `held`, which is all that a record keeps.

    Around a row, the predictors have about the precision diag(1/s) + n·(diag(p) − p·pᵀ), for prior
    variances s and n rows nearby. Its diagonal is 1/v, which bounds n, and then gives
    s. The Sherman–Morrison formula inverts it.
    """
    shares = softmax(linears, axis=0)
    n = _BELOW_ONE / np.maximum(np.max(held * shares * (1 - shares), axis=0), 1e-300)
    apart = 1 / (1 / held + n * shares**2)
    rest = np.maximum(1 - n * np.sum(shares**2 * apart, axis=0), 1e-12)
    for k in range(len(linears)):
        slopes = np.insert(-softmax(np.delete(linears, k, axis=0), axis=0), k, 1, axis=0)
        shared = np.sum(shares * apart * slopes, axis=0)
        yield np.sum(apart * slopes**2, axis=0) + n * shared**2 / rest


def _of_ordinal(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    """From the joint posterior of the log-odds at the cuts below and above each class."""
    head, predictor = cast(OrdinalHead, record.head), record.predictor(LINEAR)
    if head.covariances is None:
        raise ValueError("This model's file lacks the errors of its thresholds. Fit it again.")
    with_terms, among = np.split(head.covariances, [predictor.n_shared], axis=1)
    log_odds = rows.predictor(LINEAR) - head.thresholds[:, None]
    variance = predictor.errors(rows.feature) ** 2
    crossed = with_terms @ predictor.shared_at(rows.feature)

    def covariance(j: int, k: int) -> Floats:
        return np.asarray(variance + crossed[j] + crossed[k] + among[j, k])

    first, last = (z * np.sqrt(covariance(k, k)) * np.array([[-1], [1]]) for k in (0, -1))
    found = [expit(first - log_odds[0])]
    for k in range(len(log_odds) - 1):
        middle = (covariance(k, k) + covariance(k + 1, k + 1) + 2 * covariance(k, k + 1)) / 4
        width = among[k, k] + among[k + 1, k + 1] - 2 * among[k, k + 1]
        both = crossed[k] - crossed[k + 1] + (among[k, k] - among[k + 1, k + 1]) / 2
        ellipse = (z**2 * each for each in (middle, width, both))
        found.append(_between(log_odds[k], log_odds[k + 1], *ellipse))
    found.append(expit(log_odds[-1] + last))
    return _with_unseen(head, found)


def _of_sequential(record: PredictionRecord, z: float, rows: Computation[Floats]) -> list[Floats]:
    """By the delta method in each class's log-odds, from log p = Σ log σ(±η) over its cuts."""
    head, predictor = cast(SequentialHead, record.head), record.predictor(LINEAR)
    cut, linears = record.cut, np.array(head.at_cuts(rows))
    steady = unshared_variance([t for t in predictor.terms if cut not in t.key], rows.feature)

    def step(k: int, side: int, before: _Way) -> Iterator[_Way]:
        """The ways that pass cut k towards the `side`, and that stop at it."""

        def feature(j: int) -> Floats:
            return np.full(linears.shape[1], float(k)) if j == cut else rows.feature(j)

        loadings = np.vstack([predictor.loadings(feature), np.sqrt(steady) + 0 * linears[k]])
        own = unshared_variance([t for t in predictor.terms if cut in t.key], feature)
        for sign in (side, -side):
            onward = np.clip(sign * linears[k], -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
            slope = sign * expit(-onward)
            changes = log_expit(onward), slope * loadings, slope**2 * own
            yield _Way(*map(np.add, before, changes))

    def bounds(way: _Way) -> Floats:
        rest = -np.expm1(way.log_chance)
        reach = z * np.sqrt(np.sum(way.loadings**2, axis=0) + way.variance) / rest
        return np.asarray(expit(way.log_chance - np.log(rest) + np.array([-reach, reach])))

    def along(side: int) -> Iterator[Floats]:
        way = _Way(*np.zeros((3, 1)))
        for k in head.ways[side]:
            way, stopped = step(k, side, way)
            if k != head.middle:
                yield bounds(stopped)
        yield bounds(way)

    return _with_unseen(head, [*reversed(list(along(-1))), *along(1)])


def _with_unseen(head: OrderedHead, of_seen: list[Floats]) -> list[Floats]:
    bounds = np.zeros((len(head.classes), *of_seen[0].shape))
    bounds[list(head.seen)] = of_seen
    return list(np.concatenate(bounds))


def _between(u: Floats, v: Floats, of_middle: Floats, of_width: Floats, of_both: Floats) -> Floats:
    """The range of σ(u) − σ(v) on an ellipse, given as the covariances of (u + v)/2 and u − v.

    That is the delta method where the probability is monotone. But an inner class is likeliest at
    a middle of 0, where that would give it no error.
    """
    middle, width, reach = (u + v) / 2, u - v, np.sqrt(of_middle)
    along = np.vstack([np.tile(_COSINES, len(u)), np.clip(-middle / reach, -1, 1)])
    across = np.sqrt((1 - along**2) * np.maximum(of_width - of_both**2 / of_middle, 0))
    middles, widths = middle + along * reach, width + along * of_both / reach

    def chances(widths: Floats) -> Floats:
        return expit(middles + widths / 2) * expit(widths / 2 - middles) * -np.expm1(-widths)

    least, most = chances(np.maximum(widths - across, 0)), chances(np.maximum(widths + across, 0))
    return np.array([least.min(axis=0), most.max(axis=0)])


_BY_KIND = {
    "hurdle": _of_hurdle,
    "logit": _of_logit,
    "softmax": _of_softmax,
    "ordinal": _of_ordinal,
    "sequential": _of_sequential,
}
