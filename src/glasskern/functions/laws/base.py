"""What every law answers. Its fields are its parameters, with an entry for each row."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from glasskern.runtime.values import Floats, Ints

# A law this narrow, for its mean, is a point mass in all but name. Its shape is then still a float.
_LEAST_VARIATION = 1e-12


@dataclass(frozen=True)
class Law:
    is_whole: ClassVar[bool] = False
    """Whether all its outcomes are whole numbers."""
    has_quantiles: ClassVar[bool] = False
    """Whether it gives them itself. The others are never negative, and theirs are searched for."""

    def cdf(self, y: Floats) -> Floats:
        """P(Y ≤ y)"""
        raise NotImplementedError

    def below(self, y: Floats) -> Floats:
        """P(Y < y), which is less than the `cdf` at a point mass."""
        return self.cdf(np.ceil(y) - 1 if self.is_whole else y)

    def log_density(self, y: Floats) -> Floats:
        """At a point mass, the log of its probability."""
        raise NotImplementedError

    def quantile(self, level: Floats) -> Floats:
        raise NotImplementedError

    def draw(self, random: np.random.Generator) -> Floats:
        raise NotImplementedError

    def rows(self, chosen: Ints) -> Self:
        of_rows = {name: v[chosen] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **of_rows)


def variation(mean: Floats, deviation: Floats) -> Floats:
    """The coefficient of variation."""
    return np.clip(deviation / mean, _LEAST_VARIATION, 1 / _LEAST_VARIATION)


def poisson_draws(random: np.random.Generator, rates: Floats) -> Floats:
    """Past 10¹⁵, where NumPy soon refuses, the noise is under a millionth of the rate."""
    return np.where(rates < 1e15, random.poisson(np.minimum(rates, 1e15)), np.rint(rates))
