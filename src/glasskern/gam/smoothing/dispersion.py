"""The dispersion φ, which divides the loss: the larger it is, the smoother the fit.

It is the family's own dispersion, times the design effect of uneven weights. The first comes from
residuals that are inflated by their leverage. Otherwise a fit that memorised a few large values
would lower φ, which would let it memorise more.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.solver.likelihood import ExpandedBatch, Expansion, each_row
from glasskern.gam.units import Units
from glasskern.runtime.values import Floats

# For a standardised target. With less, a noiseless one leaves nothing but rounding to solve for.
_LEAST_DISPERSION = 1e-6
# With more, no table moves an effect, and the intercept would be lost in rounding.
_MOST_DISPERSION = 1e5


class Dispersion(NamedTuple):
    """The family's `own`, and Kish's design effect δ = Σ copies·w²·r² / Σ w·r² for residuals r.

    δ is the variance of the gradient over what the weights claim. If every event was kept and a
    tenth of the other rows, the events hold the evidence, and each counts in full however small
    its weight. A φ that was given is `over_estimate` times what the residuals show, and overrules
    them.
    """

    own: float
    design_effect: float
    over_estimate: float = 1.0

    @property
    def value(self) -> float:
        return self.own * self.design_effect


@dataclass(frozen=True)
class DispersionRule:
    """The family's own φ, in the solver's units: `least` if it `is_fixed`, else at least that."""

    units: Units
    least: float
    is_fixed: bool
    is_given: bool = False

    @classmethod
    def of(cls, units: Units, given: float | None) -> "DispersionRule":
        if not units.family.has_dispersion:
            return cls(units, 1.0, True)
        if given is not None:
            return cls(units, min(units.solver_dispersion(given), _MOST_DISPERSION), True, True)
        least = units.solver_dispersion(units.least_dispersion)
        return cls(units, max(least, _LEAST_DISPERSION), False)

    def first(self, expansion: Expansion) -> Dispersion:
        """At the intercept alone. From infinity, every row's events count as rare.

        A given φ starts there too, so that giving the estimate leads the search the same way.
        """
        if self.is_given:
            found = DispersionRule.of(self.units, None).first(expansion)
            return found._replace(own=max(self.least, found.own))
        found = self.updated(expansion, np.inf)
        # Heavy rows that a constant misses would make δ so large that no fit ever reached them.
        return found._replace(design_effect=min(found.design_effect, 1))

    def updated(self, expansion: Expansion, last: float) -> Dispersion:
        """From the family's `last` own φ."""
        is_known = self.is_fixed and not self.is_given
        if is_known and self.units.is_even:
            return Dispersion(self.least, 1.0)
        family = None if is_known else expansion.likelihood.family
        twice, once, squares, rows = expansion.rows.total(partial(_sums, family, last))
        estimate = self.least if is_known else max(float(squares / rows), _LEAST_DISPERSION)
        effect = 1.0 if self.units.is_even or not once else float(twice / once)
        if self.is_fixed:
            return Dispersion(self.least, effect, self.least / estimate)
        return Dispersion(max(estimate, self.least), effect)


def design_effect(expansion: Expansion) -> float:
    twice, once, _, _ = expansion.rows.total(partial(_sums, None, 1.0))
    return float(twice / once) if once else 1.0


def spare_share(n_rows: float, edf: float) -> float:
    """1 − ν/n, for ν degrees of freedom."""
    return max(n_rows - edf, 1) / max(n_rows, 1)


def _sums(family: Family | None, dispersion: float, batch: ExpandedBatch) -> Floats:
    """The two of the design effect, and then the family's."""
    sums = np.zeros(4)
    for chunk, own in each_row(batch):
        residuals, weights = own.residual / chunk.weights, chunk.weights
        squares = residuals**2
        sums[:2] += (chunk.copies * weights**2) @ squares, weights @ squares
        if family:
            whole = family.information(own.residual, own.curvature, chunk.loss_weights)
            information = whole / weights
            shares = weights * family.dispersion_weights(information, dispersion)
            # A row says as much of φ as the fit leaves of it: a level's only row says nothing.
            shares = shares / np.sqrt(own.inflation)
            pearson = own.inflation * squares / np.maximum(information, 1e-300)
            sums[2:] += shares @ pearson, shares.sum()
    return sums
