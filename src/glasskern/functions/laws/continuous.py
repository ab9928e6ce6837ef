"""The laws of measurements, positive amounts and shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special
from scipy.interpolate import make_interp_spline

from glasskern.functions.laws.base import Law, variation
from glasskern.runtime.values import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2
# Past this shape, Stirling's series is exact, and the plain formula loses digits.
_LARGE_SHAPE = 1e4
# Of a beta law, a + b. At the least it is all but a coin's toss between 0 and 1.
PRECISIONS = (1e-6, 1e12)


@dataclass(frozen=True)
class WarpedNormal(Law):
    """centre + scale·Q(Z) for a standard normal Z. Q runs straight from `scores` to `residuals`.

    By default it is the normal law itself.
    """

    centre: Floats
    scale: Floats
    scores: tuple[float, ...] = (0, 1)
    residuals: tuple[float, ...] = (0, 1)
    has_quantiles = True

    def cdf(self, y: Floats) -> Floats:
        return np.asarray(special.ndtr(self._scores_at(y)))

    def log_density(self, y: Floats) -> Floats:
        slopes = self._scores_at(y, derivative=1) / self.scale
        return np.log(slopes) - self._scores_at(y) ** 2 / 2 - _LOG_ROOT_TWO_PI

    def quantile(self, level: Floats) -> Floats:
        return self.at_scores(special.ndtri(level))

    def draw(self, random: np.random.Generator) -> Floats:
        return self.at_scores(random.standard_normal(self.centre.shape))

    @property
    def inefficiency(self) -> float:
        """Var Q / (E Z·Q)² − 1: by how much less a sample tells of its mean than of its centre."""
        z = special.ndtri((np.arange(4000) + 0.5) / 4000)
        residuals = make_interp_spline(self.scores, self.residuals, 1)(z)
        return max(float(np.corrcoef(z, residuals)[0, 1] ** -2 - 1), 0)

    def at_scores(self, z: Floats) -> Floats:
        return np.asarray(
            self.centre + self.scale * make_interp_spline(self.scores, self.residuals, 1)(z)
        )

    def _scores_at(self, y: Floats, derivative: int = 0) -> Floats:
        # So far out every probability is 0 or 1, and the line's two ends do not yet cancel.
        standard = np.clip((y - self.centre) / self.scale, -1e15, 1e15)
        return np.asarray(make_interp_spline(self.residuals, self.scores, 1)(standard, derivative))


@dataclass(frozen=True)
class Gamma(Law):
    mean: Floats
    shape: Floats
    has_quantiles = True

    @classmethod
    def of(cls, mean: Floats, deviation: Floats) -> Self:
        return cls(mean, variation(mean, deviation) ** -2)

    def cdf(self, y: Floats) -> Floats:
        return np.asarray(special.gammainc(self.shape, np.maximum(y, 0) / self.mean * self.shape))

    def log_density(self, y: Floats) -> Floats:
        """k·(log t − t + 1) + k·log k − k − log Γ(k) − log y, for t = y/mean and the shape k."""
        k, ratio = self.shape, np.where(y > 0, y / self.mean, 1)
        stirling = np.log(k) / 2 - _LOG_ROOT_TWO_PI - 1 / (12 * k)
        constant = np.where(k > _LARGE_SHAPE, stirling, k * np.log(k) - k - special.gammaln(k))
        found = k * (np.log(ratio) - (ratio - 1)) + constant - np.log(ratio * self.mean)
        return np.where(y > 0, found, -np.inf)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(special.gammaincinv(self.shape, level) / self.shape * self.mean)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.gamma(self.shape) / self.shape * self.mean


@dataclass(frozen=True)
class Beta(Law):
    """A share of the `whole`. Within its `margins` of 0 or of 1, it is rounded to that end.

    So it has point masses there, as shares of a few things do (a censored beta law).
    """

    a: Floats
    b: Floats
    whole: Floats
    margins: tuple[float, ...] = (0, 0)
    has_quantiles = True

    @classmethod
    def of(cls, mean: Floats, deviation: Floats, whole: Floats, margins: tuple[float, ...]) -> Self:
        share, rest = shares_of(mean, whole)
        precision = np.clip(rest / share / variation(mean, deviation) ** 2 - 1, *PRECISIONS)
        return cls(share * precision, rest * precision, whole, margins)

    def cdf(self, y: Floats) -> Floats:
        return np.where(y < 0, 0, np.where(y >= self.whole, 1, self._up_to(y)))

    def below(self, y: Floats) -> Floats:
        return np.where(y <= 0, 0, np.where(y > self.whole, 1, self._up_to(y)))

    def log_density(self, y: Floats) -> Floats:
        a, b, is_inside = self.a, self.b, (y > 0) & (y < self.whole)
        share = np.where(is_inside, y / self.whole, 0.5)
        found = (a - 1) * np.log(share) + (b - 1) * np.log1p(-share) - special.betaln(a, b)
        found -= np.log(self.whole)
        ends = self.rows(at := np.flatnonzero(~is_inside))
        with np.errstate(divide="ignore"):
            found[at] = np.log(ends.cdf(y[at]) - ends.below(y[at]))
        return np.asarray(found)

    def quantile(self, level: Floats) -> Floats:
        return self._rounded(special.betaincinv(self.a, self.b, level))

    def draw(self, random: np.random.Generator) -> Floats:
        return self._rounded(random.beta(self.a, self.b))

    def _up_to(self, y: Floats) -> Floats:
        share = np.clip(y / self.whole, self.margins[0], 1 - self.margins[1])
        return np.asarray(special.betainc(self.a, self.b, share))

    def _rounded(self, share: Floats) -> Floats:
        share = np.where(share > 1 - self.margins[1], 1, share)
        return self.whole * np.where(share < self.margins[0], 0, share)


def shares_of(mean: Floats, whole: Floats) -> tuple[Floats, Floats]:
    """The mean's share of the whole, and the rest. Neither is 0."""
    share = np.clip(mean / whole, 1e-100, 1 - 1e-15)
    return share, 1 - share
