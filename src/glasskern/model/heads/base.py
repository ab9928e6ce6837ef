"""What every head answers, so that no other code need ask which head it has."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from glasskern.model.computation import Computation
from glasskern.model.features import DerivedFeature
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, Value
from glasskern.tables.targets import Label

# The names of predictors. A model with one sum of terms calls it `LINEAR`.
LINEAR, CENTRE, LOG_SPREAD = "linear", "centre", "log spread"
SKEW, ADDED_VARIANCE = "skew", "added variance"
LOG_DISPERSION, ZERO = "log dispersion", "zero"

Pooling = Callable[[Sequence[Predictor], Floats, Floats], Floats]
"""As `Head.pooled`."""


class Layout(NamedTuple):
    """The parts of a record that its head must suit."""

    n_columns: int
    predictors: Mapping[str, Predictor]
    derived: Sequence[DerivedFeature]


class Head(Value, frozen=True):
    """Unless it says otherwise, a head reads the predictor `LINEAR`, which explains it."""

    @property
    def predictors(self) -> tuple[str, ...]:
        """The names of those that it reads."""
        return (LINEAR,)

    @property
    def explained(self) -> tuple[str, ...]:
        """Those whose terms are the whole model, so that they are a prediction's reasons."""
        return self.predictors

    @property
    def readable(self) -> dict[str, str]:
        """Those that a user may read one at a time, by the names that `predictor=` takes."""
        return {}

    @property
    def poolings(self) -> list[tuple[tuple[str, ...], Pooling]]:
        """The predictors that together give a mean outcome, and how they do."""
        return [(self.predictors, self.pooled)]

    @property
    def labels(self) -> tuple[Label, ...]:
        """A classifier's classes."""
        return ()

    @property
    def exposure(self) -> int | None:
        """The place of the column that multiplies the prediction."""
        return None

    @property
    def family_and_power(self) -> tuple[str, float]:
        """What its deviance is measured by. Without a family of its own, that is squared error."""
        return "gaussian", 1.5

    @property
    def has_one_mean(self) -> bool:
        """Whether it gives one mean or probability, as `mean_at` the predictor `LINEAR`."""
        return False

    @property
    def has_ratios(self) -> bool:
        """Whether e to a difference in its predictor is a ratio, as of rates or of odds."""
        return False

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        """The link of the mean outcome over rows with these shares, for each predictor.

        `effects` is predictors × rows, and holds all but the intercept and any baseline.
        """
        raise NotImplementedError

    def suits(self, layout: Layout) -> bool:
        return True

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        """By name, with "prediction" first."""
        raise NotImplementedError


def log_mean_exp(logs: Floats, shares: Floats) -> Floats:
    """Along the last axis, for positive shares. SciPy's `logsumexp` is slow on small arrays."""
    largest = logs.max(axis=-1, keepdims=True)
    return np.asarray(largest[..., 0] + np.log(np.exp(logs - largest) @ shares))


def pooled_log_odds(log_odds: Floats, shares: Floats) -> Floats:
    """Those of the mean probability, along the last axis."""
    return log_mean_exp(log_expit(log_odds), shares) - log_mean_exp(log_expit(-log_odds), shares)
