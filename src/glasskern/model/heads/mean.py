"""The heads of a regression: the mean is one predictor through a link, or two across a hurdle."""

from collections.abc import Sequence
from typing import Literal

from glasskern.model.computation import Computation
from glasskern.model.heads.base import (
    LINEAR,
    LOG_DISPERSION,
    ZERO,
    Head,
    Pooling,
    log_mean_exp,
    pooled_log_odds,
)
from glasskern.model.heads.outcome import Outcome
from glasskern.model.operations import Operations, V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, replace

# Stands in for an exposure of 0, which has no logarithm.
_LEAST_EXPOSURE = 1e-30
# So that no product of a chance and a size leaves the floats, which PostgreSQL would refuse.
_LARGEST_LOG_ODDS = 300
# Of a truncated count. Below this rate its mean is 1 to four digits, and the formula is 0/0.
_LEAST_RATE = 1e-4
# Below this a, a count is Poisson's to three digits, and log(1 + aλ)/a would lose its own.
LEAST_TRUNCATION = 1e-3


class MeanHead(Head, frozen=True, tag="mean"):
    """`family` and `power` say how the model is scored, and change no prediction.

    `outcome` says how y scatters about the mean. A head that only stands in for a model has none.
    """

    link: Literal["identity", "log", "logit"]
    family: str
    power: float = 1.5
    exposure_column: int | None = None
    outcome: Outcome | None = None

    has_one_mean = True

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(self.readable.values())

    @property
    def explained(self) -> tuple[str, ...]:
        return (LINEAR,)

    @property
    def readable(self) -> dict[str, str]:
        is_varying = self.outcome and self.outcome.is_varying
        return {"mean": LINEAR} | ({"dispersion": LOG_DISPERSION} if is_varying else {})

    @property
    def poolings(self) -> list[tuple[tuple[str, ...], Pooling]]:
        each = {LINEAR: self.pooled, LOG_DISPERSION: _pooled_logs, ZERO: _pooled_log_odds}
        return [((name,), each[name]) for name in self.predictors]

    @property
    def exposure(self) -> int | None:
        return self.exposure_column

    @property
    def family_and_power(self) -> tuple[str, float]:
        return "gaussian" if self.family == "huber" else self.family, self.power

    @property
    def has_ratios(self) -> bool:
        return self.link != "identity"

    @property
    def stand_in(self) -> "MeanHead":
        """The head of one predictor that is scored as this model is: a constant or a challenger."""
        return MeanHead(self.link, *self.family_and_power, self.exposure)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        return {"prediction": self.mean_at(rows, rows.predictor(LINEAR)), **self._varying(rows)}

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        if self.link == "logit":
            return _pooled_log_odds(predictors, effects, shares)
        return log_mean_exp(effects, shares) if self.link == "log" else effects @ shares

    def mean_at(self, rows: Computation[V], linear: V) -> V:
        """The mean of these rows at any value of the linear predictor."""
        rate = self.rate_at(rows.ops, linear)
        return rate if self.exposure is None else rate * rows.feature(self.exposure)

    def rate_at(self, ops: Operations[V], linear: V) -> V:
        """The inverse of the link."""
        if self.link == "logit":
            return 1.0 / (1.0 + ops.exp(-linear))
        return ops.exp(linear) if self.link == "log" else linear

    def dispersions(self, rows: Computation[V]) -> V:
        assert self.outcome
        ops, least = rows.ops, self.outcome.least_dispersion
        for term in rows.fitted(LINEAR).terms:
            if term.paths and (ratios := term.paths.dispersions) is not None:
                of_series = term.axes[1].function(self.outcome.dispersion * ratios)
                return ops.curve(of_series, rows.feature(term.features[1]))
        if not self.outcome.is_varying:
            return ops.total(max(self.outcome.dispersion, least), [])
        found = ops.exp(rows.predictor(LOG_DISPERSION))
        return ops.maximum([found, ops.total(least, [])]) if least else found

    def part(self, name: str) -> "MeanHead":
        """The head under which one of the `readable` predictors is read by itself."""
        if name == "mean" and self.has_one_mean:
            return replace(self, outcome=None)
        return MeanHead("logit", "binomial") if name == "zero" else MeanHead("log", "gamma")

    def _varying(self, rows: Computation[V]) -> dict[str, V]:
        return {"dispersion": self.dispersions(rows)} if "dispersion" in self.readable else {}


class HurdleHead(MeanHead, frozen=True, tag="hurdle"):
    """The predictor `ZERO` is the log-odds that y is 0, and `LINEAR` the log of its size if not.

    That is the hurdle model (Cragg, 1971; Mullahy, 1986). A count's size is the rate λ of a
    negative binomial count with the variance λ + `truncation`·λ², of which the zeros are cut off.
    Each predictor gains the log of the exposure, times `size_power` or `zero_power`.
    """

    truncation: float | None = None
    size_power: float = 0.0
    zero_power: float = 0.0

    has_one_mean = False
    explained = ()

    def _check(self) -> None:
        self._require(self.link == "log" and self.outcome, "a size needs a log link and a law")

    @property
    def readable(self) -> dict[str, str]:
        return super().readable | {"zero": ZERO}

    @property
    def family_and_power(self) -> tuple[str, float]:
        """The gamma deviance is infinite at 0."""
        has_no_zero = self.family == "gamma" or self.power == 2
        return ("tweedie", 1.5) if has_no_zero else (self.family, self.power)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        chance = self.chance_at(rows, self.at_exposure(rows, ZERO))
        size = self.rate_at(rows.ops, self.at_exposure(rows, LINEAR))
        found = {"prediction": chance * size, "zero_probability": -chance + 1.0}
        return found | self._varying(rows)

    def at_exposure(self, rows: Computation[V], name: str) -> V:
        """A predictor, with what the row's exposure adds to it."""
        if self.exposure is None:
            return rows.predictor(name)
        power = self.zero_power if name == ZERO else self.size_power
        return rows.predictor(name) + rows.ops.log(self._positive_exposure(rows)) * power

    def chance_at(self, rows: Computation[V], zero: V) -> V:
        """That y is not 0, at these log-odds that it is. Without any exposure there is none."""
        chance = 1.0 / (1.0 + rows.ops.exp(zero, _LARGEST_LOG_ODDS))
        if self.exposure is None:
            return chance
        return chance * (rows.feature(self.exposure) / self._positive_exposure(rows))

    def rate_at(self, ops: Operations[V], linear: V) -> V:
        """The mean size. For counts it is λ/(1 − (1 + aλ)^(−1/a)); at a = 0, λ/(1 − e^−λ)."""
        rate, a = ops.exp(linear), self.truncation
        if a is None:
            return rate
        rate = ops.maximum([rate, ops.total(_LEAST_RATE, [])])
        exponent = ops.log(1.0 + rate * a) / a if a else rate
        return rate / (-ops.exp(-exponent) + 1.0)

    def _positive_exposure(self, rows: Computation[V]) -> V:
        assert self.exposure is not None
        return rows.ops.maximum([rows.feature(self.exposure), rows.ops.total(_LEAST_EXPOSURE, [])])


def _pooled_logs(predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
    return log_mean_exp(effects, shares)


def _pooled_log_odds(predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
    return pooled_log_odds(predictors[0].intercept + effects, shares)
