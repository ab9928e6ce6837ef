"""The dispersion φ, which divides the loss: the larger it is, the smoother the fit.

Pearson's mean fails on rare events in two ways. One event at a tiny mean makes it explode. And a
fit that memorises its events lowers it, which lets that fit memorise more.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from glasskern.additive.solver.likelihood import Expansion
from glasskern.additive.terms.passes.chunks import Chunk
from glasskern.additive.units import Units
from glasskern.families.base import Family
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# For a standardised target. With less, a noiseless one leaves nothing but rounding to solve for.
_LEAST_DISPERSION = 1e-6
# With more, no table moves an effect, and the intercept would be lost in rounding.
_MOST_DISPERSION = 1e5


@dataclass(frozen=True)
class DispersionRule:
    """φ in the solver's units: `least` if it `is_fixed`, else an estimate of at least that."""

    units: Units
    least: float
    is_fixed: bool
    is_given: bool = False

    @classmethod
    def of(cls, units: Units, given: float | None) -> "DispersionRule":
        if not units.family.has_dispersion:
            return cls(units, units.design_effect, True)
        if given is not None:
            return cls(units, min(units.solver_dispersion(given), _MOST_DISPERSION), True, True)
        least = units.solver_dispersion(units.least_dispersion)
        return cls(units, max(least, _LEAST_DISPERSION), False)

    def first(self, expansion: Expansion) -> float:
        """At the intercept alone. From infinity, every row's events count as rare.

        A given φ starts there too, so that giving the estimate leads the search the same way.
        """
        if self.is_given:
            return max(self.least, DispersionRule.of(self.units, None).first(expansion))
        return self.updated(expansion, np.inf, 0.0)

    def updated(self, expansion: Expansion, dispersion: float, freedom: float) -> float:
        """least + (P − least·(1 − ν/n))⁺ / (1 − ν/N), for the mean squared Pearson residual P.

        The fit has ν degrees of freedom. Of the n rows, N have an event, and those are all that
        it has to memorise. Where N = n, this is the usual P/(1 − ν/n). If the table holds
        k copies of each row, N is at most n/k and φ is k times as large, as if it held one.
        """
        if self.is_fixed:
            return self.least
        units, family = self.units, expansion.likelihood.family
        if family.is_quadratic:  # Its sums are at hand.
            squares, rows = 2 * expansion.loss, units.n_rows
        else:
            work = partial(_sums, family, dispersion, units.is_relative)
            squares, rows = expansion.likelihood.total(expansion.coefficients, work)
        surplus = squares / rows - self.least * spare_share(units.n_rows, freedom)
        memorable = min(units.n_events, units.n_rows / units.copies)
        return float(self.least + units.copies * max(surplus, 0) / spare_share(memorable, freedom))


def spare_share(n_rows: float, freedom: float) -> float:
    """1 − ν/n, for ν degrees of freedom."""
    return max(n_rows - freedom, 1) / max(n_rows, 1)


def _sums(
    family: Family, dispersion: float, is_relative: bool, chunk: Chunk, linear: Floats
) -> Floats:
    batch = Batch(None, chunk.y, chunk.weights, precision=chunk.loss_weights / chunk.weights)
    return family.dispersion_sums(batch, linear, dispersion, is_relative)
