"""Whether another family would clearly fit a regression's rows better, without another fit.

The model's means are held. Each other law gets its few parameters from the scored rows, and is
judged by its log score. So that counts and densities compare, every law is asked for the same
thing: the probability of y, to the resolution at which y was recorded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, stdtrit
from sklearn.linear_model import LogisticRegression

from glasskern.describing import wording
from glasskern.functions.laws.base import Law
from glasskern.functions.laws.continuous import WarpedNormal
from glasskern.functions.laws.mixture import Mixture
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.outcome import Outcome
from glasskern.model.reading.outcomes import at_rows, has_outcomes
from glasskern.model.reading.regression import has_hurdle, is_huber, mean_head, outcome_of
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.rows.weights import effective_rows
from glasskern.runtime import values
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column
from glasskern.validation.groups import Grouping
from glasskern.validation.samples import sampled_rows, shared_error, variance_inflation

# So many rows show a material gain, and cost a small part of a fit. Under the fewest, none shows.
_MOST_ROWS, _FEWEST_ROWS = 4000, 30
# A gain must make each outcome 1% likelier, and be so many standard errors (Vuong, 1989).
_MATERIAL, _BEYOND_CHANCE = 0.01, 2.5
# No row adds more to a gain, so that one mistyped y decides nothing.
_MOST_ROW_GAIN = 4.0
# A plainer model is named if it has this share of the best one's gain.
_NEARLY = 0.8
# The factors by which a group's dispersion may differ. A finer grid would add under 0.003 a row.
_FACTORS = np.exp(np.linspace(-2.4, 2.4, 17))
# Fifths of the rows show a dispersion that rises, falls or bends.
_GROUPS = 5
# The log score of a row that a law rules out. e to this power is still a float.
_LEAST_LOG = -700.0
# Within so many units of resolution, a density is too coarse a measure of a probability.
_COARSE = 3
# Whole numbers under these have too few values to show a shape, and the laws of counts serve them
# as well as those of amounts.
_LEAST_SHAPED, _LEAST_AMOUNT = 10, 100
# The normal scores at which a heavy-tailed law is tabulated.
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
    sample = _Sample(cast(PredictionRecord, record), sampled_rows(rows, _MOST_ROWS))
    if sample.n_rows < _FEWEST_ROWS or not np.ptp(sample.y):
        return None
    with np.errstate(all="ignore"):  # A law may rule rows out, which its score then shows.
        return _plainest_better(sample, *_baselines_and_others(sample))


@dataclass(frozen=True)
class _Sample:
    """Some rows, and what the model says of them."""

    record: PredictionRecord
    batch: Batch

    @property
    def y(self) -> Floats:
        return cast(Floats, self.batch.y)

    @cached_property
    def n_rows(self) -> float:
        return effective_rows(self.batch.weights)

    @cached_property
    def least_gain(self) -> float:
        """By how a forecast happens to stray, a law may gain about that share of the variance."""
        return _MATERIAL + shared_error(self.record, self.batch)

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        return self.record.outputs(self.batch.X, 1)

    @cached_property
    def exposures(self) -> Floats:
        j = self.record.head.exposure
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
        steps = np.diff(np.unique(self.y))
        return 1.0 if self.is_whole else float(max(steps.min(), 1e-7 * np.median(steps)))

    def mean(self, each: Floats) -> float:
        return float(np.average(each, weights=self.batch.weights))

    def means(self, link: str) -> Floats:
        """The predictions, within the link's range and at the level of these rows."""
        own_link = mean_head(self.record).link
        rates, actual = self.outputs["prediction"] / self.exposures, self.y / self.exposures
        if link == "identity":
            shift = self.mean(self.y - rates * self.exposures) / self.mean(self.exposures)
            return (rates + shift) * self.exposures
        if own_link == "identity":
            rates = np.maximum(rates, _least_rate(rates, actual))
        rates = rates * self.mean(self.y) / self.mean(rates * self.exposures)
        if link == "logit" and own_link != "logit":
            rates = np.minimum(rates, 1 - _least_rate(1 - rates, 1 - actual))
        return np.clip(rates, 1e-300, 1 - 1e-6 if link == "logit" else np.inf) * self.exposures

    @cached_property
    def chances(self) -> Floats:
        """That y is not 0: a hurdle's own, or else logistic in the log rate and the exposure's."""
        if "zero_probability" in self.outputs:
            return np.clip(1 - self.outputs["zero_probability"], 1e-12, 1 - 1e-12)
        X = np.log([self.means("log") / self.exposures, self.exposures]).T
        X, weights = X - X.mean(axis=0), self.batch.weights / self.batch.weights.mean()
        logistic = LogisticRegression(max_iter=1000).fit(X, self.y > 0, weights)
        return np.clip(logistic.predict_proba(X)[:, 1], 1e-12, 1 - 1e-12)

    def log_chances(
        self, law: Law | Mixture, y: Floats, deviations: Floats, ends: Floats
    ) -> Floats:
        """log P(|Y − y| < h/2), for the resolution h.

        The density serves, unless the law is narrow, or y is near 0 or the `ends`, where there may
        be a point mass or a pole.
        """
        found = law.log_density(y) + np.log(self.resolution)
        room = np.minimum(deviations, np.minimum(np.abs(y), np.abs(ends - y)))
        is_coarse, half = room < _COARSE * self.resolution, self.resolution / 2
        if is_coarse.any() and not (law.laws if isinstance(law, Mixture) else law).is_whole:
            upper, lower = (law.cdf(np.where(is_coarse, y + side, 0)) for side in (half, -half))
            # Far out in the upper tail, a difference has no digits left.
            found = np.where(is_coarse & (lower < 1 - 1e-10), np.log(upper - lower), found)
        return np.fmax(found, _LEAST_LOG)

    def own_scores(self) -> Floats:
        """Those of the model as it is, with its fit's uncertainty."""

        def wanted(law: Mixture, y: Floats) -> list[Floats]:
            return [self.log_chances(law, y, law.deviations.min(), law.most)]

        return at_rows(self.record, self.batch.X, wanted, self.y, 1)[:, 0]

    @cached_property
    def groupings(self) -> dict[str, Ints]:
        """The rows in a few groups, by each thing that a dispersion might follow."""
        sorts = {"the prediction": self.outputs["prediction"] / self.exposures}
        if "dispersion" in self.outputs:
            sorts["the columns"] = self.outputs["dispersion"]
        elif self.record.has_states and self.record.series_columns:
            head = mean_head(self.record)
            sorts |= self.record.compute(
                lambda rows: {"the series": head.dispersions(rows)}, self.batch.X, 1
            )
        columns = [(name, Column(name, "number"), x) for name, x in sorts.items()]
        for j, column in enumerate(self.record.schema.columns):
            if not (column.is_group or j in (self.record.time, *self.record.roles.values())):
                columns.append((f"“{wording.title(column.name)}”", column, self.batch.X[:, j]))
        return {
            name: Grouping.of(column, x, self.batch.weights, _GROUPS).places(x)[0]
            for name, column, x in columns
        }


def _least_rate(rates: Floats, actual: Floats) -> float:
    """A sum of effects may fall under 0. Its lowest rows get their own mean outcome."""
    order = np.argsort(rates)
    means = (np.cumsum(actual[order]) + actual.mean()) / np.arange(2, len(order) + 2)
    return float(means[np.argmax((rates[order] >= means) | (order == order[-1]))])


class _Candidate(NamedTuple):
    """A law about these `means`. With `chances` that y is not 0, it is that of the other rows."""

    arguments: dict[str, Any]
    reason: str
    outcome: Outcome
    means: Floats
    chances: Floats | None = None

    def deviations(self, sample: _Sample, dispersions: Floats | float) -> Floats:
        ones = np.ones(len(self.means))
        dispersions = np.maximum(dispersions * ones, self.outcome.least_dispersion)
        exposures = sample.exposures if self.chances is None else ones
        return self.outcome.deviations(self.means, dispersions, exposures)

    def scores(self, sample: _Sample, dispersions: Floats | float) -> Floats:
        """Each row's log score."""
        deviations = self.deviations(sample, dispersions)
        law = self.outcome.law_at(self.means, deviations, sample.exposures)
        found = sample.log_chances(law, sample.y, deviations, sample.exposures)
        if self.chances is None:
            return found
        return np.where(sample.y == 0, np.log1p(-self.chances), np.log(self.chances) + found)


class _Fit(NamedTuple):
    """`scores` are less Akaike's penalty. `complexity` is 0 for a family alone."""

    candidate: _Candidate
    dispersions: Floats | float
    scores: Floats
    complexity: int


def _baselines_and_others(sample: _Sample) -> tuple[list[Floats], list[_Fit]]:
    """The scores to beat, and the laws that try. Of equal laws, the commoner come first."""
    record, is_varying = sample.record, outcome_of(sample.record).is_varying
    own, *others = (_with_one_dispersion(sample, each) for each in _candidates(sample))

    def best_of(*fits: _Fit) -> _Fit:
        return max(fits, key=lambda fit: sample.mean(fit.scores))

    best, own_varying = best_of(own, *others), _with_varying_dispersion(sample, own)
    baselines = [sample.own_scores()]
    if outcome_of(record).dispersion == 1 and not is_varying:  # It may have been fixed.
        arguments = {**own.candidate.arguments, "dispersion": "auto"}
        reason = "the outcomes vary more than the dispersion of 1 allows"
        freed = own.candidate._replace(arguments=arguments, reason=reason)
        others.append(own._replace(candidate=freed))
    else:  # A level or a dispersion that has only drifted is no fault of the family.
        baselines.append((own_varying if is_varying else own).scores)
    if not record.has_states:
        if not is_varying:
            others.append(own_varying)
        if best is not own:
            others.append(_with_varying_dispersion(sample, best))
    elif record.series_columns:  # Under any family, each series gets its own dispersion.
        baselines.append(own_varying.scores)
        others.append(_with_varying_dispersion(sample, best)._replace(candidate=best.candidate))
    else:  # dispersion="varying" would give up the states, which a quantile model keeps.
        reason = f"{own_varying.candidate.reason} (it predicts quantiles, not the mean)"
        quantiles = own.candidate._replace(arguments={}, reason=reason)
        others.append(own_varying._replace(candidate=quantiles))
    if not (sample.typical_count < _LEAST_SHAPED or record.roles or is_huber(record)):
        others.append(_with_any_shape(sample, best_of(own, own_varying, *others)))
    return baselines, others


def _plainest_better(
    sample: _Sample, baselines: list[Floats], others: list[_Fit]
) -> FamilyAdvice | None:
    gains = [min(_clear_gain(sample, fit.scores - each) for each in baselines) for fit in others]
    clear = [(fit, gain) for fit, gain in zip(others, gains, strict=True) if gain]
    if not clear:
        return None
    least = min(fit.complexity for fit, gain in clear if gain >= _NEARLY * max(gains))
    plainest = [(fit.candidate, gain) for fit, gain in clear if fit.complexity == least]
    tie = max(gain for _, gain in plainest) - _MATERIAL / 2
    chosen, gain = next((candidate, gain) for candidate, gain in plainest if gain >= tie)
    estimator = "AdditiveRegressor" if chosen.arguments else "MultiQuantileRegressor"
    loses_states = sample.record.has_states and "hurdle" in chosen.arguments
    reason = chosen.reason + " (but with a hurdle, the trend is only a slow curve)" * loses_states
    return FamilyAdvice(estimator, chosen.arguments, gain, reason)


def _clear_gain(sample: _Sample, gains: Floats) -> float:
    """The mean of the rows' gains, if that is material and beyond chance; or else 0."""
    gains = np.minimum(gains, _MOST_ROW_GAIN)
    gain, shares = sample.mean(gains), sample.batch.weights / sample.batch.weights.sum()
    inflation = variance_inflation(sample.record, sample.batch, gains)
    error = np.sqrt(inflation * np.sum((shares * (gains - gain)) ** 2))
    return gain if gain > max(sample.least_gain, _BEYOND_CHANCE * error) else 0.0


def _candidates(sample: _Sample) -> Iterator[_Candidate]:
    """First the model's own law. An offset means something else under another link."""
    record, head = sample.record, mean_head(sample.record)
    arguments: dict[str, Any] = {"family": head.family}
    arguments |= {"power": round(head.power, 2)} if head.family == "tweedie" else {}
    means = sample.outputs["prediction"] if is_huber(record) else sample.means(head.link)
    own = _Candidate(arguments, "", outcome_of(record), means)
    own = _beyond_hurdle(sample, own) if has_hurdle(record) else own
    yield own
    offered = {"identity": _real_laws, "log": _positive_laws, "logit": _share_laws}
    for link, candidates in offered.items():
        if link == head.link or "offset" not in record.roles:
            yield from (each for each in candidates(sample) if each.arguments != own.arguments)


def _beyond_hurdle(sample: _Sample, plain: _Candidate) -> _Candidate:
    """With the same means in all. That of a count that is not 0 is over 1."""
    sizes = np.maximum(plain.means / sample.chances, 1.02 if plain.outcome.is_whole else 0)
    arguments = {**plain.arguments, "hurdle": True}
    return _Candidate(arguments, plain.reason, plain.outcome, sizes, sample.chances)


def _real_laws(sample: _Sample) -> Iterator[_Candidate]:
    normal = Outcome("normal", "power", 1)
    reason = "the errors follow a bell curve of one width"
    yield _Candidate({"family": "gaussian"}, reason, normal, sample.means("identity"))
    if sample.typical_count < _LEAST_SHAPED:
        return
    centres = sample.outputs["prediction"]
    centres = centres + sample.exposures * np.median((sample.y - centres) / sample.exposures)
    for freedom in (1.5, 4):  # Student's t stands in for a bell curve with outliers.
        residuals = tuple(stdtrit(freedom, ndtr(_SCORES)))
        heavy = values.replace(normal, scores=tuple(_SCORES), residuals=residuals)
        reason = "some errors are far larger than the rest (it predicts a centre, not the mean)"
        yield _Candidate({"family": "huber"}, reason, heavy, centres)


def _positive_laws(sample: _Sample) -> Iterator[_Candidate]:
    if sample.y.min() < 0:
        return
    means, has_zeros = sample.means("log"), sample.y.min() == 0

    def plain(family: str, reason: str, outcome: Outcome, **more: Any) -> _Candidate:
        return _Candidate({"family": family, **more}, reason, outcome, means)

    if sample.is_whole:
        reason = "the outcomes are counts whose variance goes as their mean"
        yield plain("poisson", reason, Outcome("counts", "power", 1, power=1))
        reason = "the outcomes are counts whose variance grows faster than their mean"
        yield plain("negative_binomial", reason, Outcome("counts", "negative binomial", 1))
        if has_zeros:
            positive = Outcome("positive counts", "negative binomial", 1)
            reason = "the zeros are too many or too few for the other counts"
            yield _beyond_hurdle(sample, plain("negative_binomial", reason, positive))
    if sample.typical_count < _LEAST_AMOUNT:
        return
    gamma = Outcome("gamma", "power", 1, power=2)
    if has_zeros:
        reason = "whether an amount is 0 follows other rules than its size"
        yield _beyond_hurdle(sample, plain("gamma", reason, gamma))
    else:
        yield plain("gamma", "the outcomes are amounts whose spread goes as their mean", gamma)
    for power in (1.1, 1.3, 1.5, 1.7, 1.9) if has_zeros else (1.1, 1.5):
        law = values.replace(gamma, law="tweedie" if has_zeros else "gamma", power=power)
        reason = f"the variance goes as the mean to a power of about {power}"
        yield plain("tweedie", reason, values.replace(law, tweedie_power=power), power="auto")


def _share_laws(sample: _Sample) -> Iterator[_Candidate]:
    shares = sample.y / sample.exposures
    if shares.min() < 0 or shares.max() > 1 or shares.min() == 1:
        return
    if sample.is_whole and not (sample.exposures % 1).any():
        outcome = Outcome("successes", "binomial", 1, trials=sample.mean(sample.exposures))
    else:  # The shares nearest to each end say what was rounded to it.
        low, high = (e[e > 0].min() / 2 * (e.min() == 0) for e in (shares, 1 - shares))
        outcome = Outcome("shares", "binomial", 1, margins=(low, high))
    reason = "the outcomes are shares of a whole, which vary less near its ends"
    yield _Candidate({"family": "binomial"}, reason, outcome, sample.means("logit"))


def _with_one_dispersion(sample: _Sample, candidate: _Candidate) -> _Fit:
    """The likeliest, by a few steps of Brent's method from Pearson's estimate."""
    is_hurdle, least = candidate.chances is not None, candidate.outcome.least_dispersion
    squares = ((sample.y - candidate.means) / candidate.deviations(sample, 1.0)) ** 2
    squares = squares[sample.y != 0] if is_hurdle else squares
    pearson = max(np.minimum(squares, np.quantile(squares, 0.995)).mean(), least)

    def loss(log_factor: float) -> float:
        return -sample.mean(candidate.scores(sample, pearson * np.exp(log_factor)))

    found = minimize_scalar(loss, bracket=(0.5, 0), options={"maxiter": 4})
    dispersion = max(pearson * np.exp(found.x), least)
    scores = candidate.scores(sample, dispersion) - (1 + 3 * is_hurdle) / sample.n_rows
    return _Fit(candidate, dispersion, scores, int(is_hurdle))


def _with_varying_dispersion(sample: _Sample, fit: _Fit) -> _Fit:
    """One for each group of rows, by the grouping that gains most."""
    candidate = fit.candidate
    grid = np.array([candidate.scores(sample, fit.dispersions * factor) for factor in _FACTORS])
    totals = {
        name: np.array([np.bincount(groups, each) for each in grid * sample.batch.weights])
        for name, groups in sample.groupings.items()
    }
    name = max(totals, key=lambda name: totals[name].max(axis=0).sum())
    groups = sample.groupings[name]
    chosen = totals[name].argmax(axis=0)[groups]
    n_parameters = len(np.unique(groups)) + 3 * fit.complexity + np.log(len(totals))
    scores = grid[chosen, np.arange(len(chosen))] - n_parameters / sample.n_rows
    reason = ", and ".join(filter(None, [candidate.reason, f"the dispersion changes with {name}"]))
    arguments = {**candidate.arguments, "dispersion": "varying"}
    varying = candidate._replace(arguments=arguments, reason=reason)
    return _Fit(varying, fit.dispersions * _FACTORS[chosen], scores, fit.complexity + 1)


def _with_any_shape(sample: _Sample, fit: _Fit) -> _Fit:
    """The best law's centre and spread, with the quantiles of the rows' own residuals."""
    means, deviations = fit.candidate.means, fit.candidate.deviations(sample, fit.dispersions)
    scores, standard = np.linspace(-2.5, 2.5, 11), (sample.y - means) / deviations
    found = np.quantile(standard, ndtr(scores), weights=sample.batch.weights, method="inverted_cdf")
    found = found + 1e-3 * np.ptp(found) * scores  # Tied residuals would have no density.
    logs = np.full(len(means), _LEAST_LOG)
    if (np.diff(found) > 0).all():
        law = WarpedNormal(means, deviations, tuple(scores), tuple(found))
        logs = sample.log_chances(law, sample.y, deviations, sample.exposures)
    penalty = (len(scores) + len(np.unique(fit.dispersions))) / sample.n_rows
    reason = "the errors have a shape that no family has (it predicts quantiles, not the mean)"
    return _Fit(
        fit.candidate._replace(arguments={}, reason=reason), fit.dispersions, logs - penalty, 3
    )
