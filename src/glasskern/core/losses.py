"""Losses of one row, as functions of its score f. Each is convex in f and never negative."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

from glasskern.runtime.values import Floats

Link = Literal["identity", "logit"]


def mean_of(scores: Floats, link: Link) -> Floats:
    """Undo the link: the mean or probability that a score stands for."""
    return expit(scores) if link == "logit" else scores


def score_of(mean: float, link: Link) -> float:
    return float(logit(mean)) if link == "logit" else mean


class Derivatives(NamedTuple):
    """Per row: the loss, its derivative in f with the sign turned, and its second derivative."""

    value: Floats
    residual: Floats
    curvature: Floats


class Loss(Protocol):
    link: ClassVar[Link]
    has_dispersion: ClassVar[bool]
    """Whether the noise has a scale that must be estimated."""
    is_quadratic: ClassVar[bool]

    def __call__(self, y: Floats, f: Floats) -> Derivatives: ...


@dataclass(frozen=True)
class Gaussian:
    """½·(y − f)²"""

    link: ClassVar[Link] = "identity"
    has_dispersion: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = True

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        residual = y - f
        return Derivatives(0.5 * residual**2, residual, np.ones_like(f))


@dataclass(frozen=True)
class Logistic:
    """log(1 + eᶠ) − y·f, for y in {0, 1}"""

    link: ClassVar[Link] = "logit"
    has_dispersion: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False

    def __call__(self, y: Floats, f: Floats) -> Derivatives:
        # Written in e^(−|f|), which cannot overflow and keeps tiny losses exact.
        odds = np.exp(-np.abs(f))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        sign = 2 * y - 1
        margin = sign * f
        value = np.log1p(odds) - np.minimum(margin, 0)
        return Derivatives(value, sign * np.where(margin > 0, rarer, likelier), rarer * likelier)
