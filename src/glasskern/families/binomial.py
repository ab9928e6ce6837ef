"""The binomial family: one class against the rest, or a share of trials. η is the log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, logit

from glasskern.families.base import Derivatives, Family
from glasskern.model.heads.outcome import VarianceName
from glasskern.model.operations import LARGEST_LOG
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Binomial(Family):
    """log(1 + exp η) − [y = positive]·η"""

    positive: int = 1
    title = "binomial"
    link = "logit"

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        # Written in exp(−|η|), which cannot overflow and keeps tiny losses exact.
        odds = np.exp(-np.abs(linear))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        sign = 2.0 * (y == self.positive) - 1
        margin = sign * linear
        value = np.log1p(odds) - np.minimum(margin, 0)
        return Derivatives(value, sign * np.where(margin > 0, rarer, likelier), rarer * likelier)

    def outcome(self, y: Floats) -> Floats:
        return 1.0 * (y == self.positive)

    def linear_at(self, mean: float) -> float:
        return float(logit(np.clip(mean, 1e-300, 1 - 1e-15)))

    def mean_at(self, linear: Floats) -> Floats:
        return np.asarray(expit(np.maximum(linear, -LARGEST_LOG)))

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        return "binomial", 1.0


@dataclass(frozen=True)
class Shares(Binomial):
    """y·log(y/μ) + (1 − y)·log((1 − y)/(1 − μ)), for a share y with the variance φ·μ·(1 − μ)."""

    has_dispersion = True

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        share, rest = expit(linear), expit(-linear)
        value = np.log1p(np.exp(-np.abs(linear))) + np.abs(linear) * np.where(linear > 0, 1 - y, y)
        value = np.maximum(value - entr(y) - entr(1 - y), 0)
        return Derivatives(value, y * rest - (1 - y) * share, share * rest)

    def check_target(self, y: Floats, name: str | None) -> None:
        if outside := np.count_nonzero((y < 0) | (y > 1)):
            raise ValueError(
                f"The target {name!r} is negative or too large in {outside:,} of its rows. In the "
                "binomial family it counts successes out of the column exposure; without one, it "
                "is a share from 0 to 1."
            )

    def check_events(self, n_events: int, name: str | None) -> None:
        if not n_events:
            raise ValueError(f"The target {name!r} is 0 in every row, so it has no log-odds.")

    def events(self, y: Floats) -> np.ndarray:
        return y > 0

    def outcome(self, y: Floats) -> Floats:
        return y

    def least_dispersion(self, is_whole: bool) -> float:
        return float(is_whole)

    def dispersion_weights(self, information: Floats, dispersion: float) -> Floats:
        """As for counts, which a share near 0 or 1 is like."""
        return information / (information / dispersion + 1 / 2)

    def constant_sums(
        self, y: Floats, weights: Floats, offset: Floats | None, exposure: Floats | None
    ) -> Floats:
        """The successes and the failures: as they are, and as the offset alone would have them."""
        trials = weights if exposure is None else weights * exposure
        linear = np.zeros(len(y)) if offset is None else offset
        found = weights @ y, trials.sum() - weights @ y
        return np.array([*found, trials @ expit(linear), trials @ expit(-linear)])

    def constant(self, sums: Floats) -> float:
        """With an offset, this is only a step towards it."""
        return float(np.log(np.maximum(sums, 1e-15 * sums.sum())) @ [1, -1, -1, 1])


FAMILY = Shares
