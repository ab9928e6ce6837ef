"""The noise in the gradient, against which a term's fit is judged.

It is each row's own residual, as in the wild bootstrap. One mistyped y then looks like noise where
it lies, and buys the model no flexibility. A class has no such scale, and takes the model's.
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
from glasskern.additive.terms.passes import keys, loops
from glasskern.additive.terms.passes.chunks import AnyChunk
from glasskern.runtime.values import Floats

# Of the model's variance. A row that the fit has memorised would else claim to have no noise.
_LEAST_SHARE = 0.3
# A row with this share of the target's variance counts as noise, however closely it is fitted.
_DOMINANT_SHARE = 0.25


@dataclass(frozen=True)
class Noise:
    """In the loss's units. After `matched`, its total variance is the model's, φ·ΣW.

    Where w·y² of a standardised target is over `dominant`, y itself is the residual. At the edge
    of the data a fit takes up much of such a row, and would then be allowed to take up more.
    """

    is_wild: bool
    is_relative: bool
    orientation: float = 1.0
    dispersion: float = 1.0
    factor: float = 1.0
    dominant: float = np.inf
    draw: int = 0

    def matched(self, expansion: Expansion, dispersion: float) -> "Noise":
        noise = replace(self, dispersion=dispersion, factor=1.0, dominant=np.inf)
        own, curvature = expansion.rows.total(partial(_totals, noise))
        dominant = (
            _DOMINANT_SHARE * curvature if expansion.likelihood.family.is_quadratic else np.inf
        )
        return replace(
            noise, factor=dispersion * curvature / own if own else 1.0, dominant=dominant
        )

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """A row that counts for several holds as many independent residuals."""
        squares = self._squares(chunk, derivatives)
        return squares if self.is_relative else squares / chunk.weights

    def draws(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        """Rows × lanes. Equal rows share their signs, so each gives 1/√repeats of its size."""
        sizes = np.sqrt(self._squares(chunk, derivatives) / chunk.repeats)
        signed = np.copysign(sizes, self.orientation * derivatives.residual)
        return loops.scaled_rows(keys.signs_of(chunk.keys, self.draw), signed)

    def _squares(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        squares = self.dispersion * derivatives.curvature * chunk.weights
        if self.is_wild:
            squares = np.maximum(derivatives.residual**2, _LEAST_SHARE * squares)
        squares *= self.factor
        if self.dominant < np.inf:
            copies = 1 if self.is_relative else chunk.weights
            far = np.flatnonzero(chunk.loss_weights / copies * chunk.y**2 > self.dominant)
            squares[far] = np.maximum(squares[far], (chunk.loss_weights[far] * chunk.y[far]) ** 2)
        return squares


def _totals(noise: Noise, batch: ExpandedBatch) -> Floats:
    sums = [(noise.variances(c, d).sum(), d.curvature.sum()) for c, d in each_chunk(batch)]
    return np.sum(sums, axis=0)
