"""Whether another family would clearly fit a regression's rows better, without another fit.

The model's means are held. Each other law gets its few parameters from the scored rows, and is
judged by its log score. So that counts and densities compare, every law is asked for the same
thing: the probability of y, to the resolution at which y was recorded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr, stdtrit

from glasskern.describing import wording
from glasskern.describing.sums import is_huber
from glasskern.functions.laws.base import Law
from glasskern.functions.laws.continuous import WarpedNormal
from glasskern.functions.laws.counts import PositiveCounts, positive_moments
from glasskern.functions.laws.mixture import Mixture
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads import outcome as laws
from glasskern.model.heads.mean import MeanHead
from glasskern.model.reading.outcomes import at_rows, has_outcomes
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.runtime import values
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column
from glasskern.validation.groups import Grouping
from glasskern.validation.samples import design_effect, effective_rows, sample_of

# So many rows show a material gain, and cost a small part of a fit. Under the fewest, none shows.
_MOST_ROWS, _FEWEST_ROWS = 4000, 30
# A gain must make each outcome 1% likelier, and be so many standard errors (Vuong, 1989).
_MATERIAL, _BEYOND_CHANCE = 0.01, 2.5
# No row adds more to a gain, so that one mistyped y decides nothing.
_MOST_ROW_GAIN = 4.0
# A plainer model is named if it has this share of the best one's gain.
_NEARLY = 0.8
# Of the log dispersion: the step of its grid, and the steps each way along which it may vary.
_STEP, _REACH = 0.6, 4
_GROUPS, _LEAST_LOG = 5, -700.0
# Within so many units of resolution, a density is too coarse a measure of a probability.
_COARSE = 3
# Whole numbers under these have too few values to show a shape, and the laws of counts serve them
# as well as those of amounts.
_LEAST_SHAPED, _LEAST_AMOUNT = 10, 100
_SCORES = np.linspace(-6, 6, 49)


class FamilyAdvice(NamedTuple):
    """What would fit better: an `estimator` with these `arguments`, by a `gain` in the log score.

    They take the place of `family`, `power`, `hurdle` and `dispersion`. `reason` is a clause.
    """

    estimator: str
    arguments: dict[str, Any]
    gain: float
    reason: str

    @property
    def call(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.estimator}({given})".replace("'", '"')

    def __str__(self) -> str:
        return f"{self.call} would clearly fit these rows better: {self.reason}."


def family_advice(record: Record, rows: ScoredRows) -> FamilyAdvice | None:
    """From a sample of rows that were not fitted on, in memory or on Dask.

    It is None unless the model is an additive regression, and another fits clearly better.
    """
    if not has_outcomes(record) or rows.n_rows < _FEWEST_ROWS:
        return None
    held = _Held(cast(PredictionRecord, record), sample_of(rows, _MOST_ROWS))
    if effective_rows(held.batch.weights) < _FEWEST_ROWS or not np.ptp(held.y):
        return None
    with np.errstate(all="ignore"):  # A law may rule rows out, which its score then shows.
        return _advice(held)


@dataclass(frozen=True)
class _Held:
    """The rows, and what the model says of them."""

    record: PredictionRecord
    batch: Batch

    @property
    def y(self) -> Floats:
        return cast(Floats, self.batch.y)

    @property
    def head(self) -> MeanHead:
        return cast(MeanHead, self.record.head)

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        return self.record.outputs(self.batch.X, 1)

    @cached_property
    def exposures(self) -> Floats:
        j = self.head.exposure
        return np.ones(len(self.y)) if j is None else self.batch.X[:, j]

    @cached_property
    def is_whole(self) -> bool:
        return not (self.y % 1).any()

    @cached_property
    def typical_count(self) -> float:
        """The median size of a y that is not 0; infinite unless all are whole numbers."""
        return float(np.median(np.abs(self.y[self.y != 0]))) if self.is_whole else np.inf

    @cached_property
    def resolution(self) -> float:
        gaps = np.diff(np.unique(self.y))
        return 1.0 if self.is_whole else float(max(gaps.min(), 1e-7 * np.median(gaps)))

    def mean(self, each: Floats) -> float:
        return float(np.average(each, weights=self.batch.weights))

    def means(self, link: str) -> Floats:
        """The predictions, within the link's range and at the level of these rows."""
        rates, actual = self.outputs["prediction"] / self.exposures, self.y / self.exposures
        if link == "identity":
            shift = self.mean(self.y - rates * self.exposures) / self.mean(self.exposures)
            return (rates + shift) * self.exposures
        if self.head.link == "identity":
            rates = np.maximum(rates, _floor(rates, actual))
        rates = rates * self.mean(self.y) / self.mean(rates * self.exposures)
        if link == "logit" and self.head.link != "logit":
            rates = np.minimum(rates, 1 - _floor(1 - rates, 1 - actual))
        return np.clip(rates, 1e-300, 1 - 1e-6 if link == "logit" else np.inf) * self.exposures

    @cached_property
    def chances(self) -> Floats:
        """That y is not 0: a hurdle's own, or else logistic in the log rate and the exposure's."""
        if "zero_probability" in self.outputs:
            return np.clip(1 - self.outputs["zero_probability"], 1e-12, 1 - 1e-12)
        logs = np.log([self.means("log") / self.exposures, self.exposures])
        X = np.vstack([np.ones(len(self.y)), logs - logs.mean(axis=1, keepdims=True)])
        signs, shares = np.where(self.y > 0, 1, -1), self.batch.weights / self.batch.weights.sum()

        def loss(slopes: Floats) -> tuple[float, Floats]:
            margins = signs * (slopes @ X)
            return -shares @ log_expit(margins), -X @ (shares * signs * expit(-margins))

        return np.clip(expit(minimize(loss, np.zeros(3), jac=True).x @ X), 1e-12, 1 - 1e-12)

    def log_chances(self, law: Law | Mixture, y: Floats, is_coarse: np.ndarray) -> Floats:
        """log P(|Y − y| < h/2) for the resolution h; by the density, unless a row `is_coarse`."""
        half = self.resolution / 2
        found = law.log_density(y) + np.log(self.resolution)
        if is_coarse.any():
            upper, lower = (law.cdf(np.where(is_coarse, y + side, 0)) for side in (half, -half))
            # Far out in the upper tail, a difference has no digits left.
            found = np.where(is_coarse & (lower < 1 - 1e-10), np.log(upper - lower), found)
        return np.fmax(found, _LEAST_LOG)

    def is_coarse(self, law: str, deviations: Floats) -> np.ndarray:
        """Where a law is narrow, or may have a point mass or a pole."""
        room = np.abs(self.y) if law != "shares" else np.minimum(self.y, self.exposures - self.y)
        lengths = deviations if law == "normal" else np.minimum(deviations, room)
        return np.asarray(lengths < _COARSE * self.resolution)

    def own_scores(self) -> Floats:
        """Those of the model as it is, with its fit's uncertainty."""
        outcome = cast(laws.Outcome, self.head.outcome)

        def wanted(law: Mixture, y: Floats) -> list[Floats]:
            is_coarse = self.is_whole or (np.abs(y) < _COARSE * self.resolution)
            is_coarse = (
                is_coarse | (y == law.most) | (law.deviations.min() < _COARSE * self.resolution)
            )
            return [self.log_chances(law, y, is_coarse & np.full(len(y), not outcome.is_whole))]

        return at_rows(self.record, self.batch.X, wanted, self.y, 1)[:, 0]

    @cached_property
    def groupings(self) -> dict[str, Ints]:
        """The rows in a few groups, by each thing that a dispersion might follow."""
        sorts = {"the prediction": self.outputs["prediction"] / self.exposures}
        if "dispersion" in self.outputs:
            sorts["the columns"] = self.outputs["dispersion"]
        columns = [(name, Column(name, "number"), x) for name, x in sorts.items()]
        for j, column in enumerate(self.record.schema.columns):
            if not (column.is_group or j in (self.record.time, *self.record.roles.values())):
                columns.append((f"“{wording.title(column.name)}”", column, self.batch.X[:, j]))
        return {
            name: Grouping.of(column, x, self.batch.weights, _GROUPS).places(x)[0]
            for name, column, x in columns
        }


def _floor(rates: Floats, actual: Floats) -> float:
    """A sum of effects may fall under 0. Its lowest rows get their own mean outcome."""
    order = np.argsort(rates)
    means = (np.cumsum(actual[order]) + actual.mean()) / np.arange(2, len(order) + 2)
    return float(means[np.argmax((rates[order] >= means) | (order == order[-1]))])


@dataclass(frozen=True)
class _Candidate:
    """A law about these `means`. With `chances` that y is not 0, it is that of the other rows."""

    arguments: dict[str, Any]
    reason: str
    outcome: laws.Outcome
    means: Floats
    chances: Floats | None = None

    def deviations(self, held: _Held, logs: Floats | float) -> Floats:
        ones, outcome = np.ones(len(self.means)), self.outcome
        dispersions = np.maximum(np.exp(logs) * ones, outcome.least_dispersion)
        return outcome.deviations(
            self.means, dispersions, held.exposures if self.chances is None else ones
        )

    def scores(self, held: _Held, logs: Floats | float) -> Floats:
        """Each row's log score, at these log dispersions."""
        law: Law
        if self.outcome.law == "positive counts":
            law, is_coarse = _positive_counts(self.means, logs), np.zeros(len(held.y), bool)
        else:
            deviations = self.deviations(held, logs)
            law = self.outcome.law_at(self.means, deviations, held.exposures)
            is_coarse = held.is_coarse(self.outcome.law, deviations) & (not law.is_whole)
        found = held.log_chances(law, held.y, is_coarse)
        if self.chances is None:
            return found
        return np.where(held.y == 0, np.log1p(-self.chances), np.log(self.chances) + found)

    def start(self, held: _Held) -> float:
        """Pearson's log dispersion, where that is a factor of the variance."""
        if self.outcome.variance == "negative binomial":
            return -1.0
        squares = ((held.y - self.means) / self.deviations(held, 0.0)) ** 2
        counted = np.ones(len(squares)) if self.chances is None else held.y != 0
        squares = np.minimum(squares, np.quantile(squares, 0.995))
        found = np.log(held.mean(squares * counted) / held.mean(1.0 * counted))
        return float(max(found, _STEP) if self.outcome.least_dispersion else found)


def _positive_counts(means: Floats, logs: Floats | float) -> PositiveCounts:
    """With these means, and the overdispersions e^logs. Their rates are read from a table."""
    overdispersions = np.exp(logs) * np.ones(len(means))
    grid, rates = np.linspace(-12, np.log(means.max()) + 1, 200), np.empty(len(means))
    for each in np.unique(overdispersions):
        rows, above = overdispersions == each, positive_moments(np.exp(grid), each)[0] - 1
        rates[rows] = np.exp(
            np.interp(np.log(np.maximum(means[rows] - 1, 0.02)), np.log(above), grid)
        )
    return PositiveCounts(rates, overdispersions)


class _Fit(NamedTuple):
    """`scores` are less Akaike's penalty. `rank` is 0 for a family alone, and more for more."""

    candidate: _Candidate
    logs: Any
    scores: Floats
    rank: int


def _advice(held: _Held) -> FamilyAdvice | None:
    own, *others = (_constant(held, each) for each in _candidates(held))
    is_varying = "dispersion" in held.outputs

    def mean_score(fit: _Fit) -> float:
        return held.mean(fit.scores)

    best = max([own, *others], key=mean_score)
    own_varying, baselines = _varying(held, own), [held.own_scores()]
    if cast(laws.Outcome, held.head.outcome).dispersion == 1 and not is_varying:
        given = {**own.candidate.arguments, "dispersion": "auto"}  # It may have been fixed.
        reason = "the outcomes vary more than the dispersion of 1 allows"
        others.append(
            own._replace(candidate=replace(own.candidate, arguments=given, reason=reason))
        )
    else:  # A level or a dispersion that has only drifted is no fault of the family.
        baselines.append((own_varying if is_varying else own).scores)
    others += [own_varying] * (not is_varying) + ([] if best is own else [_varying(held, best)])
    if not (held.typical_count < _LEAST_SHAPED or held.record.roles or is_huber(held.record)):
        others.append(_of_any_shape(held, max([own, own_varying, *others], key=mean_score)))

    baseline = max(map(held.mean, baselines))
    clear = [fit for fit in others if all(_is_clear(held, fit.scores - b) for b in baselines)]
    if not clear:
        return None
    enough = baseline + _NEARLY * (max(map(mean_score, clear)) - baseline)
    rank = min(fit.rank for fit in clear if mean_score(fit) >= enough)
    plainest = [fit for fit in clear if fit.rank == rank]
    tie = max(map(mean_score, plainest)) - _MATERIAL / 2
    chosen = next(fit for fit in plainest if mean_score(fit) >= tie)  # The commoner come first.
    arguments = chosen.candidate.arguments
    estimator = "AdditiveRegressor" if arguments else "MultiQuantileRegressor"
    return FamilyAdvice(
        estimator, arguments, mean_score(chosen) - baseline, chosen.candidate.reason
    )


def _is_clear(held: _Held, gains: Floats) -> bool:
    gains = np.minimum(gains, _MOST_ROW_GAIN)
    gain, shares = held.mean(gains), held.batch.weights / held.batch.weights.sum()
    variance = np.sum((shares * (gains - gain)) ** 2) * design_effect(
        held.record, held.batch, gains
    )
    return bool(gain > max(_MATERIAL, _BEYOND_CHANCE * np.sqrt(variance)))


def _candidates(held: _Held) -> Iterator[_Candidate]:
    """First the model's own law. An offset means something else under another link."""
    head, outcome = held.head, cast(laws.Outcome, held.head.outcome)
    own: dict[str, Any] = {"family": head.family}
    own |= {"power": round(head.power, 2)} if head.family == "tweedie" else {}
    means = held.outputs["prediction"] if is_huber(held.record) else held.means(head.link)
    if "zero" in head.readable:
        own["hurdle"] = True
        if outcome.law == "positive counts":
            outcome = laws.Outcome(outcome.law, "negative binomial", 1)
        yield _Candidate(own, "", outcome, means / held.chances, held.chances)
    else:
        yield _Candidate(own, "", outcome, means)
    offered = {"identity": _added, "log": _multiplied, "logit": _shares}
    for link, candidates in offered.items():
        if link == head.link or "offset" not in held.record.roles:
            yield from (each for each in candidates(held) if each.arguments != own)


def _added(held: _Held) -> Iterator[_Candidate]:
    normal = laws.Outcome("normal", "power", 1)
    reason = "the errors follow a bell curve of one width"
    yield _Candidate({"family": "gaussian"}, reason, normal, held.means("identity"))
    if held.typical_count < _LEAST_SHAPED:
        return
    centres = held.outputs["prediction"]
    centres = centres + held.exposures * np.median((held.y - centres) / held.exposures)
    for freedom in (1.5, 4):  # Student's t stands in for a bell curve with outliers.
        residuals = tuple(stdtrit(freedom, ndtr(_SCORES)))
        heavy = values.replace(normal, scores=tuple(_SCORES), residuals=residuals)
        reason = "some errors are far larger than the rest (it predicts a centre, not the mean)"
        yield _Candidate({"family": "huber"}, reason, heavy, centres)


def _multiplied(held: _Held) -> Iterator[_Candidate]:
    if held.y.min() < 0:
        return
    means, has_zeros = held.means("log"), held.y.min() == 0

    def plain(family: str, reason: str, outcome: laws.Outcome, **more: Any) -> _Candidate:
        return _Candidate({"family": family, **more}, reason, outcome, means)

    def hurdle(family: str, reason: str, outcome: laws.Outcome) -> _Candidate:
        arguments = {"family": family, "hurdle": True}
        return _Candidate(arguments, reason, outcome, means / held.chances, held.chances)

    if held.is_whole:
        reason = "the outcomes are counts whose variance goes as their mean"
        yield plain("poisson", reason, laws.Outcome("counts", "power", 1, power=1))
        reason = "the outcomes are counts whose variance grows faster than their mean"
        yield plain("negative_binomial", reason, laws.Outcome("counts", "negative binomial", 1))
        if has_zeros:
            positive = laws.Outcome("positive counts", "negative binomial", 1)
            reason = "the zeros are too many or too few for the other counts"
            yield hurdle("negative_binomial", reason, positive)
    if held.typical_count < _LEAST_AMOUNT:
        return
    gamma = laws.Outcome("gamma", "power", 1, power=2)
    if has_zeros:
        yield hurdle("gamma", "whether an amount is 0 follows other rules than its size", gamma)
    else:
        yield plain("gamma", "the outcomes are amounts whose spread goes as their mean", gamma)
    for power in (1.1, 1.3, 1.5, 1.7, 1.9) if has_zeros else (1.1, 1.5):
        law = values.replace(gamma, law="tweedie" if has_zeros else "gamma", power=power)
        reason = f"the variance goes as the mean to a power of about {power}"
        yield plain("tweedie", reason, values.replace(law, tweedie_power=power), power="auto")


def _shares(held: _Held) -> Iterator[_Candidate]:
    shares = held.y / held.exposures
    if shares.min() < 0 or shares.max() > 1 or shares.min() == 1:
        return
    if held.is_whole and not (held.exposures % 1).any():
        outcome = laws.Outcome("successes", "binomial", 1, trials=held.mean(held.exposures))
    else:  # The shares nearest to each end say what was rounded to it.
        low, high = (e[e > 0].min() / 2 * (e.min() == 0) for e in (shares, 1 - shares))
        outcome = laws.Outcome("shares", "binomial", 1, margins=(low, high))
    reason = "the outcomes are shares of a whole, which vary less near its ends"
    yield _Candidate({"family": "binomial"}, reason, outcome, held.means("logit"))


def _constant(held: _Held, candidate: _Candidate) -> _Fit:
    """With the likeliest dispersion, by steps uphill and then a parabola."""
    start = candidate.start(held)

    @cache
    def score(step: int) -> float:
        return held.mean(candidate.scores(held, start + _STEP * step))

    step = 0
    while (best := max((step, step - 1, step + 1), key=score)) != step and abs(best) < 8 * _REACH:
        step = best
    logs = start + _STEP * (step + _peak(np.array([[score(step + k)] for k in (-1, 0, 1)]))[0] - 1)
    has_hurdle = candidate.chances is not None
    penalty = (1 + 3 * has_hurdle) / effective_rows(held.batch.weights)
    return _Fit(candidate, logs, candidate.scores(held, logs) - penalty, int(has_hurdle))


def _varying(held: _Held, fit: _Fit) -> _Fit:
    """With a dispersion for each group of rows, by the grouping that gains most."""
    candidate, steps = fit.candidate, _STEP * np.arange(-_REACH, _REACH + 1)
    grid = np.array([candidate.scores(held, fit.logs + step) for step in steps])
    weighted, n_rows = grid * held.batch.weights, effective_rows(held.batch.weights)
    totals = {
        name: np.array([np.bincount(groups, each) for each in weighted], float)
        for name, groups in held.groupings.items()
    }
    name = max(totals, key=lambda name: totals[name].max(axis=0).sum())
    groups = held.groupings[name]
    logs = fit.logs + _STEP * (_peak(totals[name]) - _REACH)[groups]
    penalty = (len(np.unique(groups)) + 3 * fit.rank + np.log(len(totals))) / n_rows
    reason = ", and ".join(filter(None, [candidate.reason, f"the dispersion changes with {name}"]))
    arguments = {**candidate.arguments, "dispersion": "varying"}
    varying = replace(candidate, arguments=arguments, reason=reason)
    return _Fit(varying, logs, candidate.scores(held, logs) - penalty, fit.rank + 1)


def _peak(heights: Floats) -> Floats:
    """For each column, the place of the top of the parabola through its three highest rows."""
    k, columns = np.clip(heights.argmax(axis=0), 1, len(heights) - 2), np.arange(heights.shape[1])
    left, middle, right = (heights[k + step, columns] for step in (-1, 0, 1))
    bend = np.maximum(2 * middle - left - right, 1e-300)
    return np.asarray(k + np.clip((right - left) / (2 * bend), -1, 1))


def _of_any_shape(held: _Held, fit: _Fit) -> _Fit:
    """The best law's centre and spread, with the quantiles of the rows' own residuals."""
    means, deviations = fit.candidate.means, fit.candidate.deviations(held, fit.logs)
    scores, standard = np.linspace(-2.5, 2.5, 11), (held.y - means) / deviations
    found = np.quantile(standard, ndtr(scores), weights=held.batch.weights, method="inverted_cdf")
    found = found + 1e-3 * np.ptp(found) * scores  # Tied residuals would have no density.
    logs = np.full(len(means), _LEAST_LOG)
    if (np.diff(found) > 0).all():
        law = WarpedNormal(means, deviations, tuple(scores), tuple(found))
        logs = held.log_chances(law, held.y, held.is_coarse("normal", deviations))
    penalty = (len(scores) + len(np.unique(fit.logs))) / effective_rows(held.batch.weights)
    reason = "the errors have a shape that no family has (it predicts quantiles, not the mean)"
    return _Fit(replace(fit.candidate, arguments={}, reason=reason), fit.logs, logs - penalty, 3)
