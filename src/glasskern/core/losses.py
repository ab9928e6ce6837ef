"""Losses of one row, as functions of its score f. Each is convex in f and never negative."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, powm1, softmax, xlogy

from glasskern.runtime.values import Floats

Link = Literal["identity", "logit", "log", "softmax"]
# e to this power is near the largest float; a straight curve far out of range can pass it.
_LARGEST_LOG = 700
# Past this score a loss goes on along its tangent, so that no product of means leaves the range.
_LARGEST_FITTED_LOG = 200


def mean_of(scores: Floats, link: Link) -> Floats:
    """Undo the link: the mean or probability that a score stands for."""
    if link == "log":
        return np.exp(np.minimum(scores, _LARGEST_LOG))
    if link == "softmax":
        return softmax(scores, axis=1)
    return expit(scores) if link == "logit" else scores


def score_of(mean: float, link: Link) -> float:
    return float(logit(mean) if link == "logit" else np.log(mean) if link == "log" else mean)


class Derivatives(NamedTuple):
    """Per row: the loss, its derivative in f with the sign turned, and its second derivative."""

    value: Floats
    residual: Floats
    curvature: Floats


class Loss:
    link: ClassVar[Link]
    has_dispersion: ClassVar[bool] = False
    """Whether the noise has a scale that must be estimated."""
    is_quadratic: ClassVar[bool] = False

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        raise NotImplementedError

    def check_target(self, y: Floats, name: str | None, family: str | None) -> None:
        """Refuse a target outside the family's range."""
        needs_positive = getattr(self, "power", 1) == 2
        outside = np.count_nonzero(y <= 0 if needs_positive else y < 0)
        if self.link == "log" and outside:
            raise ValueError(
                f"The target {name!r} is {'0 or ' * needs_positive}negative in {outside:,} of its "
                f"rows, which the {family} family does not allow."
            )


@dataclass(frozen=True)
class Gaussian(Loss):
    """½·(y − f)²"""

    link: ClassVar[Link] = "identity"
    has_dispersion: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = True

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        residual = y - f
        return Derivatives(0.5 * residual**2, residual, np.ones_like(f))


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + eᶠ) − [y = positive]·f"""

    positive: int = 1
    link: ClassVar[Link] = "logit"

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        # Written in e^(−|f|), which cannot overflow and keeps tiny losses exact.
        odds = np.exp(-np.abs(f))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        sign = 2.0 * (y == self.positive) - 1
        margin = sign * f
        value = np.log1p(odds) - np.minimum(margin, 0)
        return Derivatives(value, sign * np.where(margin > 0, rarer, likelier), rarer * likelier)


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the deviance at the mean μ = eᶠ, for the variance μᵖ: ∫ (y − t)/tᵖ dt from μ to y.

    The power 1 is the Poisson family, and 2 the gamma.
    """

    power: float
    link: ClassVar[Link] = "log"
    has_dispersion: ClassVar[bool] = True

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        p, within = self.power, np.clip(f, -_LARGEST_FITTED_LOG, _LARGEST_FITTED_LOG)
        ratio, size = y / np.exp(within), np.exp((2 - p) * within)
        if p == 1:
            relative = xlogy(ratio, ratio) - (ratio - 1)
        elif p == 2:
            relative = (ratio - 1) - np.log(ratio)
        else:
            relative = (powm1(ratio, 2 - p) - (2 - p) * (ratio - 1)) / ((1 - p) * (2 - p))
        residual, curvature = size * (ratio - 1), size * (2 - p + (p - 1) * ratio)
        value = size * relative + residual * (within - f)
        return Derivatives(np.maximum(value, 0), residual, curvature)


@dataclass(frozen=True)
class NegativeBinomial(Loss):
    """y·log(y/μ) − (y + 1/a)·log((1 + ay)/(1 + aμ)) at μ = eᶠ, for the variance μ + aμ²."""

    excess: float = 1.0
    link: ClassVar[Link] = "log"

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        within = np.clip(f, -_LARGEST_FITTED_LOG, _LARGEST_FITTED_LOG)
        a, mean = self.excess, np.exp(within)
        inflation = 1 + a * mean
        residual = (y - mean) / inflation
        # log1p is exact near the optimum, and log where the mean is far too high.
        log_ratio = np.log1p(np.maximum(a * residual, -0.5))
        log_ratio += np.log(np.minimum(2 * (1 + a * y) / inflation, 1))
        value = xlogy(y, y / mean) - (y + 1 / a) * log_ratio + residual * (within - f)
        return Derivatives(np.maximum(value, 0), residual, mean * (1 + a * y) / inflation**2)


def loss_of(family: str, power: float, excess: float = 1.0) -> Loss:
    """The loss of a regression family."""
    if family == "negative_binomial":
        return NegativeBinomial(excess)
    return (
        Gaussian()
        if family == "gaussian"
        else Tweedie({"poisson": 1, "gamma": 2}.get(family, power))
    )
