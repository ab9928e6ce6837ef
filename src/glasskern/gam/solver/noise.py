"""The noise in the gradient, against which a term's fit is judged.

It is each row's own residual, as in the wild bootstrap (Wu, 1986), inflated by the row's leverage.
A mistyped y, the largest claim or a heavy row then looks like noise where it lies, however closely
the fit follows it, and buys the model no flexibility. Classes of even weight take the model's
variance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design import hashes, loops
from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.solver.likelihood import (
    ExpandedBatch,
    Expansion,
    RowDerivatives,
    each_chunk,
)
from glasskern.gam.terms.basis import Margin
from glasskern.runtime.values import Floats

# A row that the fit has memorised would claim to have no noise, but for the family's `least_noise`.
# The usual floor raises the total of normal noise by a twelfth, which this takes back.
_AFTER_FLOOR = 0.92


@dataclass(frozen=True)
class Noise:
    """In the loss's units. It is the rows' own if it `uses_wild_bootstrap`, and else φ·W.

    The rows' own variances are multiplied by the `factor`.
    `of_groups` holds the place of the column of groups, and a shift in η for each.
    """

    family: Family
    uses_wild_bootstrap: bool
    dispersion: float
    orientation: float = 1.0
    factor: float = 1.0
    draw: int = 0
    of_groups: tuple[int, Floats] | None = None

    def within(self, groups: Margin, expansion: Expansion) -> "Noise":
        """With each group's total shifted to the size that independent rows would give it.

        A group's rows share their signs, so its residuals keep their pattern. But their total holds
        what the group's effect has not yet taken up, and that must not pass for noise.
        """
        work = partial(_group_sums, self, groups.place, groups.count)
        totals, variances, curvatures = expansion.rows.total(work)
        shifts = (np.copysign(np.sqrt(variances), totals) - totals) / np.maximum(curvatures, 1e-300)
        # Pooled levels and missing values are no group.
        shifts[groups.covariate.n_own_levels :] = 0
        return replace(self, of_groups=(groups.place, shifts))

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Each row's part of the variance of its observation."""
        residual, curvature, inflation = derivatives
        if not self.uses_wild_bootstrap:
            return self.dispersion * curvature
        information = self.family.information(residual, curvature, chunk.loss_weights)
        # Where the loss is nearly straight, nothing else would hold back a fit to a lack of events.
        least = np.maximum(self.family.least_noise * information, information - curvature)
        own = chunk.copies * chunk.squares(residual, curvature, inflation)
        return _AFTER_FLOOR * np.maximum(self.factor * own, self.dispersion * least)

    def deviations(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """With the residuals' signs. Equal rows draw alike, so each gives 1/√repeats."""
        sizes = np.sqrt(self.variances(chunk, derivatives) / chunk.repeats)
        signed = np.copysign(sizes, self.orientation * derivatives.residual)
        if self.of_groups:
            place, shifts = self.of_groups
            signed += derivatives.curvature * shifts[chunk.rows.positions[place].astype(np.intp)]
        return signed

    def draws(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Rows × lanes."""
        signs = hashes.signs_of(chunk.hashes, self.draw)
        return loops.scaled_rows(signs, self.deviations(chunk, derivatives))


def _group_sums(noise: Noise, place: int, n_groups: int, batch: ExpandedBatch) -> Floats:
    sums = np.zeros((3, n_groups))
    for chunk, own in each_chunk(batch):
        members = chunk.rows.positions[place].astype(np.intp)
        each = noise.deviations(chunk, own), noise.variances(chunk, own), own.curvature
        sums += [np.bincount(members, values, n_groups) for values in each]
    return sums
