"""How a regression's outcome scatters about its mean: a variance function, and a law with it."""

from typing import Literal

import numpy as np

from glasskern.functions.laws.base import Law
from glasskern.functions.laws.continuous import Beta, Gamma, WarpedNormal
from glasskern.functions.laws.counts import (
    BetaBinomial,
    NegativeBinomial,
    PositiveCounts,
    positive_moments,
    rate_behind,
)
from glasskern.functions.laws.tweedie import Tweedie
from glasskern.runtime.values import Floats, Value, is_increasing

LawName = Literal["normal", "gamma", "tweedie", "counts", "positive counts", "successes", "shares"]
VarianceName = Literal["power", "negative binomial", "binomial"]


class Outcome(Value, frozen=True):
    """If it `is_varying`, a predictor gives each row's dispersion, and `dispersion` is typical.

    `power` is that of a variance that goes as a power of the mean, and `trials` are those at which
    a binomial's dispersion holds. The other fields are those of the laws `Tweedie`, `Beta` and
    `WarpedNormal`. Where the training rows clearly vary more than the law does, they have
    `variance_ratio` times its variance.
    """

    law: LawName
    variance: VarianceName
    dispersion: float
    is_varying: bool = False
    power: float = 0.0
    trials: float = 1.0
    tweedie_power: float = 1.5
    margins: tuple[float, float] = (0.0, 0.0)
    scores: tuple[float, ...] = (0.0, 1.0)
    residuals: tuple[float, ...] = (0.0, 1.0)
    variance_ratio: float = 1.0

    def _check(self) -> None:
        self._require(self.dispersion >= 0 and 1 < self.tweedie_power < 2, "bad parameters")
        self._require(len(self.scores) == len(self.residuals) > 1, "sizes must agree")
        warp = np.array([self.scores, self.residuals])
        self._require(all(map(is_increasing, warp)), "scores and residuals must rise")

    @property
    def is_whole(self) -> bool:
        return self.law in ("counts", "positive counts", "successes")

    @property
    def least_dispersion(self) -> float:
        """Whole numbers vary no less than Poisson's or the binomial law has them."""
        return float(self.is_whole and self.variance != "negative binomial")

    @property
    def mean_residual(self) -> float:
        """That of the table of `residuals`."""
        return float(np.average(self.residuals, weights=np.exp(-np.square(self.scores) / 2)))

    def deviations(self, mean: Floats, dispersion: Floats, exposure: Floats) -> Floats:
        """The standard deviation, at the mean m, the dispersion φ and the exposure e. Its square:

        power               φ·e·(m/e)ᵖ
        negative binomial   m + φ·m²
        binomial            m·(1 − m/e)·φ for shares; for successes, `trial_inflation` for φ
        positive counts     that of the truncated law: Poisson's times φ, or the negative binomial's
        """
        if self.law == "positive counts":
            a, factor = (0.0, dispersion) if self.variance == "power" else (dispersion, 1.0)
            return np.sqrt(factor * positive_moments(rate_behind(mean, a), a)[1])
        if self.variance == "power":
            return np.sqrt(dispersion * exposure) * (mean / exposure) ** (self.power / 2)
        if self.variance == "negative binomial":
            return np.sqrt(mean) * np.sqrt(1 + dispersion * mean)
        if self.is_whole:
            dispersion = self.trial_inflation(dispersion, exposure)
        return np.sqrt(mean * np.maximum(1 - mean / exposure, 1e-15) * dispersion)

    def trial_inflation(self, dispersion: Floats | float, exposure: Floats) -> Floats:
        """1 + (e − 1)·ρ, for e trials with the correlation ρ = (φ − 1)/(`trials` − 1)."""
        correlation = np.minimum((dispersion - 1) / max(self.trials - 1, 1e-9), 1)
        return 1 + (exposure - 1) * correlation

    def law_at(self, mean: Floats, deviation: Floats, exposure: Floats) -> Law:
        match self.law:
            case "normal":
                return WarpedNormal(mean, deviation, self.scores, self.residuals)
            case "gamma":
                return Gamma.of(mean, deviation)
            case "tweedie":
                return Tweedie.of(mean, deviation, self.tweedie_power)
            case "counts":
                return NegativeBinomial.of(mean, deviation)
            case "positive counts":
                return PositiveCounts.of(mean, deviation)
            case "successes":
                return BetaBinomial.of(mean, deviation, exposure)
            case "shares":
                return Beta.of(mean, deviation, exposure, self.margins)
