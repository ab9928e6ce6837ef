"""The dispersion φ, which divides the loss: the larger it is, the smoother the fit.

Pearson's mean fails on rare events in two ways. One event at a tiny mean makes it explode. And a
fit that memorises its events lowers it, which lets that fit memorise more.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glasskern.additive.solver.passes import Likelihood, Point
from glasskern.additive.terms.design import Chunk, Design
from glasskern.additive.units import Units
from glasskern.core.losses import Tweedie
from glasskern.runtime.values import Floats

# Of a standardised target. With less, a noiseless one leaves nothing but rounding to solve for.
_LEAST_DISPERSION = 1e-6


@dataclass(frozen=True)
class DispersionRule:
    """φ in the solver's units: `least` if it `is_fixed`, else an estimate of at least that."""

    units: Units
    least: float
    is_fixed: bool

    @classmethod
    def of(cls, units: Units, given: float | None) -> "DispersionRule":
        if not units.loss.has_dispersion:
            return cls(units, units.design_effect, True)
        if given is not None:
            return cls(units, units.solver_dispersion(given), True)
        least = units.solver_dispersion(1.0) if units.is_counts else 0.0
        return cls(units, max(least, _LEAST_DISPERSION), False)

    def first(self, likelihood: Likelihood, point: Point) -> float:
        """At the intercept alone. From infinity, every row's events count as rare."""
        return self.updated(likelihood, point, np.inf, 0.0)

    def updated(
        self, likelihood: Likelihood, point: Point, dispersion: float, freedom: float
    ) -> float:
        """least + (P − least·(1 − ν/n))⁺ / (1 − ν/N), for the mean squared Pearson residual P.

        The fit has ν degrees of freedom. Of the n rows, N have an event, and those are all that
        it has to memorise. Where N = n, this is the usual P/(1 − ν/n).
        """
        if self.is_fixed:
            return self.least
        units, loss = self.units, likelihood.loss
        if isinstance(loss, Tweedie):
            at = likelihood.based(point.coefficients)
            work = partial(
                _pearson_sums, likelihood.design, loss, at, dispersion, units.is_relative
            )
            squares, rows = likelihood.rows.total(work)
        else:
            squares, rows = 2 * point.loss, units.n_rows
        surplus = squares / rows - self.least * _spare_share(units.n_rows, freedom)
        return float(self.least + max(surplus, 0) / _spare_share(units.n_events, freedom))


def _spare_share(n_rows: float, freedom: float) -> float:
    return max(n_rows - freedom, 1) / max(n_rows, 1)


def _pearson_sums(
    design: Design,
    loss: Tweedie,
    coefficients: Floats,
    dispersion: float,
    is_relative: bool,
    chunks: list[Chunk],
) -> Floats:
    """Σ a·r² and Σ a, with each row weighted by one over the variance of its r².

    With the exposure e, that is a ∝ m/(m/φ + p·(2p − 1)/2) for m = e·μ^(2 − p), from the family's
    kurtosis. Where events are common, a is constant and the ratio is Pearson's mean. Where they are
    rare, for counts it is Σ (y − μ)² / Σ μ.

    A relative weight enters the squares twice, as it does the variance of the gradient.
    """
    p, sums = loss.power, np.zeros(2)
    for chunk, scores in zip(chunks, design.each_score(chunks, coefficients), strict=True):
        exposure = chunk.weights / chunk.counts
        mean, information = np.exp(scores), exposure * np.exp((2 - p) * scores)
        shares = chunk.counts * information / (information / dispersion + p * (2 * p - 1) / 2)
        squares = information * (chunk.y / mean - 1) ** 2
        sums += shares @ (squares * chunk.counts if is_relative else squares), shares.sum()
    return sums
