"""How a head reads its centre, and how it widens prediction intervals at new levels and values."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtri

from glasskern.model.computation import Computation
from glasskern.model.heads.base import ADDED_VARIANCE, CENTRE, LOG_SPREAD
from glasskern.model.operations import V
from glasskern.runtime.values import Floats, Value

# The spread is a mean absolute residual. A normal's standard deviation is this many times that.
DEVIATION_PER_SPREAD = float(np.sqrt(np.pi / 2))


class Location(Value, frozen=True):
    """Under the log `link`, effects multiply: the centre is e to its predictor.

    With a `knee` k, the centre and the spread are instead those of log y, and only the quantiles
    are taken back. So that y may be 0, that log is log((y + √(y² + 4k²))/2), which is an inverse
    hyperbolic sine, and is a line near 0.

    With a `unit`, the predictor `ADDED_VARIANCE` is (τ/unit)². On the link's scale, τ is the
    standard deviation of the effects that a row lacks because its levels are new, or its values
    lie beyond the data. It is 0 for other rows.
    """

    link: Literal["identity", "log"] = "identity"
    unit: float | None = None
    knee: float | None = None

    def _check(self) -> None:
        self._require(self.unit is None or self.unit > 0, "the unit must be positive")
        self._require(self.knee is None or self.link == "log", "a knee needs the log link")
        self._require(self.knee is None or self.knee >= 0, "the knee cannot be negative")

    @property
    def predictors(self) -> tuple[str, ...]:
        return () if self.unit is None else (ADDED_VARIANCE,)

    def predictors_with(self, others: Sequence[str]) -> tuple[str, ...]:
        """The centre, the spread, the others and its own, each once."""
        return tuple(dict.fromkeys((CENTRE, LOG_SPREAD, *others, *self.predictors)))

    def linked(self, y: Floats) -> tuple[Floats, Floats]:
        """The target on the scale that the centre models, and the log of that scale's slope."""
        if self.knee is None:
            return y, np.zeros(len(y))
        logs = np.arcsinh(y / (2 * self.knee)) + np.log(self.knee) if self.knee else np.log(y)
        return logs, -np.log(np.hypot(y, 2 * self.knee))

    def unlinked(self, rows: Computation[V], linear: V) -> V:
        if self.knee:
            return rows.ops.exp(linear) - self._mirrored(rows, linear)
        return rows.ops.exp(linear) if self.link == "log" else linear

    def centre_and_spread(self, rows: Computation[V]) -> tuple[V, V]:
        """In the units of y."""
        linear, spread = rows.predictor(CENTRE), rows.ops.exp(rows.predictor(LOG_SPREAD))
        if self.knee is not None:
            slope = rows.ops.exp(linear)
            spread = spread * (slope + self._mirrored(rows, linear) if self.knee else slope)
        return self.unlinked(rows, linear), spread

    def quantiles(self, rows: Computation[V], levels: Sequence[float], rising: list[V]) -> list[V]:
        """Those of y, from the rising ones of (y − centre)/spread."""
        if self.knee is not None:
            of_logs = Location("identity", self.unit).quantiles(rows, levels, rising)
            return [self.unlinked(rows, each) for each in of_logs]
        centre, spread = self.centre_and_spread(rows)
        return self._widened(rows, levels, [centre + spread * each for each in rising])

    def _mirrored(self, rows: Computation[V], linear: V) -> V:
        """k²·exp(−linear)"""
        assert self.knee
        return rows.ops.exp(-linear + 2 * float(np.log(self.knee)))

    def _widened(self, rows: Computation[V], levels: Sequence[float], rising: list[V]) -> list[V]:
        """Quantiles of y, moved by `shifts` at the row's own noise. They still cannot cross."""
        if self.unit is None:
            return rising
        ops, log_noise = rows.ops, rows.predictor(LOG_SPREAD)
        if self.link == "log":
            log_noise = log_noise - rows.predictor(CENTRE)
        shifts = self.shifts(rows, levels, ops.exp(log_noise) * (DEVIATION_PER_SPREAD / self.unit))
        if self.link == "identity":
            return [each + shift for each, shift in zip(rising, shifts, strict=True)]
        zero = ops.total(0.0, [])
        return [
            ops.maximum([each, zero]) * ops.exp(shift) - ops.maximum([-each, zero])
            for each, shift in zip(rising, shifts, strict=True)
        ]

    def shifts(self, rows: Computation[V], levels: Sequence[float], noise: V) -> list[V]:
        """Φ⁻¹(level)·(√(σ² + τ²) − σ) on the link's scale, for σ = `noise`·unit."""
        assert self.unit
        between = rows.predictor(ADDED_VARIANCE)
        growth = between / (rows.ops.sqrt(noise * noise + between) + noise)
        return [growth * float(self.unit * ndtri(level)) for level in levels]

    def widened_deviation(self, rows: Computation[V], deviation: V) -> V:
        """√(σ² + τ²), or under the log link √(σ² + centre²·(exp(τ²) − 1))."""
        if self.unit is None:
            return deviation
        ops, between = rows.ops, rows.predictor(ADDED_VARIANCE)
        if self.link == "log":
            variation = ops.sqrt(ops.exp(between * self.unit**2) - 1.0)
            ratio = ops.exp(rows.predictor(CENTRE)) * variation / deviation
        else:
            ratio = ops.sqrt(between) * self.unit / deviation
        return deviation * ops.sqrt(ratio * ratio + 1.0)
