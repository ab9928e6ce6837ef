"""The ways to read an effect: as it is added, as a ratio, or as the outcome that it leads to.

Each is a rising function of the effect. So one picture serves them all, with other labels on its
axis, and the ends of a confidence interval map to the ends of one.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from glasskern.describing import wording
from glasskern.runtime.values import Floats

Reading = Literal["outcome", "ratio", "sum"]
"""What a reader of the report can switch between."""


_LARGEST_LOG = 690  # Its exponential is still a float.


@dataclass(frozen=True)
class EffectScale:
    """An effect e reads as link⁻¹(start + e). `meaning` says so in a sentence."""

    name: str
    link: Literal["identity", "log", "logit"] = "identity"
    start: float = 0.0
    is_share: bool = False
    meaning: str = ""
    digits: int = 3

    @property
    def plain(self) -> list[Any]:
        """As the page's script reads it."""
        return [self.name, self.link, self.start, self.is_share, self.digits]

    def values(self, effects: Any) -> Floats:
        sums = self.start + np.asarray(effects, float)
        if self.link == "log":
            return np.exp(np.clip(sums, -_LARGEST_LOG, _LARGEST_LOG))
        return np.asarray(expit(sums)) if self.link == "logit" else sums

    def effects(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        if self.link == "identity":
            return values - self.start
        return np.asarray(np.log(values) if self.link == "log" else logit(values)) - self.start

    def text(self, effect: float) -> str:
        value = float(self.values(effect))
        if self.is_share:
            return wording.probability(value)
        return wording.number(value, self.digits)


ADDED = EffectScale("Effect")
RATIO = EffectScale("Ratio", "log")
