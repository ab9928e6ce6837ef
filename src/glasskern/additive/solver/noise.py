"""The noise in the gradient, against which a term's fit is judged.

It is each row's own residual, as in the wild bootstrap, inflated by the row's leverage. A mistyped
y, the largest claim or a heavy row then looks like noise where it lies, however closely the fit
follows it, and buys the model no flexibility. Classes of even weight take the model's variance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.solver.likelihood import (
    ExpandedBatch,
    Expansion,
    RowDerivatives,
    each_chunk,
)
from glasskern.additive.terms.bases import Side
from glasskern.additive.terms.passes import keys, loops
from glasskern.additive.terms.passes.chunks import AnyChunk
from glasskern.families.base import Family
from glasskern.runtime.values import Floats

# Of the model's variance. A row that the fit has memorised would else claim to have no noise.
_LEAST_SHARE = 0.3
# That floor raises the total of normal noise by a twelfth, which this takes back.
_LEAST_FACTOR = 0.92


@dataclass(frozen=True)
class Noise:
    """In the loss's units. `factor` multiplies every variance."""

    family: Family
    is_wild: bool
    orientation: float = 1.0
    dispersion: float = 1.0
    factor: float = 1.0
    draw: int = 0
    of_groups: tuple[int, Floats] | None = None
    """The place of the column of groups, and a shift in η for each."""

    def matched(self, expansion: Expansion, is_given: bool = False) -> "Noise":
        """With the model's total variance, φ·ΣW; or with its own, if that is larger.

        A φ that `is_given` overrules the residuals.
        """
        own, curvature = expansion.rows.total(partial(_totals, replace(self, factor=1.0)))
        factor = self.dispersion * curvature / own if own else 1.0
        is_own = self.is_wild and not is_given
        noise = replace(self, factor=_LEAST_FACTOR if is_own else factor)
        found = expansion.likelihood.design.groups
        return noise._within_groups(expansion, found[0]) if found and self.is_wild else noise

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Each row's part of the variance of its observation."""
        residual, curvature, inflation = derivatives
        weights = chunk.weights
        if not self.is_wild:
            return self.factor * self.dispersion * chunk.copies * weights * curvature
        information = weights * self.family.information(residual / weights, curvature / weights)
        own = chunk.copies * inflation * residual**2
        return self.factor * np.maximum(own, _LEAST_SHARE * self.dispersion * information)

    def draws(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Rows × lanes. Equal rows share their signs, so each gives 1/√repeats of its size."""
        signed = self._signed_sizes(chunk, derivatives)
        if self.of_groups:
            place, shifts = self.of_groups
            signed += derivatives.curvature * shifts[chunk.rows.positions[place].astype(np.intp)]
        return loops.scaled_rows(keys.signs_of(chunk.keys, self.draw), signed)

    def _signed_sizes(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        sizes = np.sqrt(self.variances(chunk, derivatives) / chunk.repeats)
        return np.copysign(sizes, self.orientation * derivatives.residual)

    def _within_groups(self, expansion: Expansion, groups: Side) -> "Noise":
        """With each group's total shifted to the size that independent rows would give it.

        A group's rows share their signs, so its residuals keep their pattern. But their total holds
        what the group's effect has not yet taken up, and that must not pass for noise.
        """
        totals, variances, curvatures = expansion.rows.total(
            partial(_group_sums, self, groups.place, groups.count)
        )
        shifts = (np.copysign(np.sqrt(variances), totals) - totals) / np.maximum(curvatures, 1e-300)
        shifts[groups.column.n_own_levels :] = 0  # Pooled levels and missing values are no group.
        return replace(self, of_groups=(groups.place, shifts))


def _totals(noise: Noise, batch: ExpandedBatch) -> Floats:
    sums = [(noise.variances(c, d).sum(), d.curvature.sum()) for c, d in each_chunk(batch)]
    return np.sum(sums, axis=0)


def _group_sums(noise: Noise, place: int, n_groups: int, batch: ExpandedBatch) -> Floats:
    sums = np.zeros((3, n_groups))
    for chunk, own in each_chunk(batch):
        members = chunk.rows.positions[place].astype(np.intp)
        each = noise._signed_sizes(chunk, own), noise.variances(chunk, own), own.curvature
        sums += [np.bincount(members, values, n_groups) for values in each]
    return sums
