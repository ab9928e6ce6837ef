"""The dispersion φ, which divides the loss: the larger it is, the smoother the fit.

Pearson's mean fails on rare events in two ways. One event at a tiny mean makes it explode. And a
fit that memorises its events lowers it, which lets that fit memorise more.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glasskern.additive.solver.passes import Likelihood, Visit
from glasskern.additive.terms.design import Chunk, Design
from glasskern.additive.units import Units
from glasskern.families.base import Family
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# Of a standardised target. With less, a noiseless one leaves nothing but rounding to solve for.
_LEAST_DISPERSION = 1e-6
# With more, no table moves an effect, and the intercept would be lost in rounding.
_MOST_DISPERSION = 1e5


@dataclass(frozen=True)
class DispersionRule:
    """φ in the solver's units: `least` if it `is_fixed`, else an estimate of at least that."""

    units: Units
    least: float
    is_fixed: bool

    @classmethod
    def of(cls, units: Units, given: float | None) -> "DispersionRule":
        if not units.family.has_dispersion:
            return cls(units, units.design_effect, True)
        if given is not None:
            return cls(units, min(units.solver_dispersion(given), _MOST_DISPERSION), True)
        least = units.solver_dispersion(units.least_dispersion)
        return cls(units, max(least, _LEAST_DISPERSION), False)

    def first(self, likelihood: Likelihood, point: Visit) -> float:
        """At the intercept alone. From infinity, every row's events count as rare."""
        return self.updated(likelihood, point, np.inf, 0.0)

    def updated(
        self, likelihood: Likelihood, point: Visit, dispersion: float, freedom: float
    ) -> float:
        """least + (P − least·(1 − ν/n))⁺ / (1 − ν/N), for the mean squared Pearson residual P.

        The fit has ν degrees of freedom. Of the n rows, N have an event, and those are all that
        it has to memorise. Where N = n, this is the usual P/(1 − ν/n).
        """
        if self.is_fixed:
            return self.least
        units, family = self.units, likelihood.family
        if family.is_quadratic:  # Its sums are at hand.
            squares, rows = 2 * point.loss, units.n_rows
        else:
            at = likelihood.design, family, likelihood.based(point.coefficients)
            squares, rows = likelihood.rows.total(
                partial(_sums, *at, dispersion, units.is_relative)
            )
        surplus = squares / rows - self.least * spare_share(units.n_rows, freedom)
        return float(self.least + max(surplus, 0) / spare_share(units.n_events, freedom))


def spare_share(n_rows: float, freedom: float) -> float:
    """1 − ν/n, for ν degrees of freedom."""
    return max(n_rows - freedom, 1) / max(n_rows, 1)


def _sums(
    design: Design,
    family: Family,
    coefficients: Floats,
    dispersion: float,
    is_relative: bool,
    chunks: list[Chunk],
) -> Floats:
    sums = np.zeros(2)
    for chunk, linear in zip(chunks, design.each_score(chunks, coefficients), strict=True):
        batch = Batch(None, chunk.y, chunk.counts, precision=chunk.weights / chunk.counts)
        sums += family.dispersion_sums(batch, linear, dispersion, is_relative)
    return sums
