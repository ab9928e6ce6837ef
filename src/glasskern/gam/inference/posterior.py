"""The Gaussian posterior of the coefficients, from which intervals and leverages come.

It is the Bayesian covariance that mgcv calls Vp (Wahba, 1983), but only within the dense block,
which on a tall table comes from a sample of the rows.
The other coefficients are taken as independent, which overstates the variance that they add to a
prediction, since they partly stand in for each other. So for predictions their variances are scaled
to the degrees of freedom that the fit has.
"""

from dataclasses import dataclass, replace

import numpy as np

from glasskern.gam.solver.block import Preconditioner, inverse_root, strongest
from glasskern.gam.solver.newton import Iterate
from glasskern.runtime.values import Floats, Ints

# The coefficients whose covariances a saved model keeps. Its size grows with their square.
_MOST_SAVED = 300
# The degrees of freedom are estimates. So they count for at most this share of the rows, and the
# independent variances keep at least this share of their size.
_MOST_EDF, _LEAST_OVERLAP = 0.95, 0.1


@dataclass(frozen=True)
class Posterior:
    """The `chosen` coefficients have the covariance root·rootᵀ, and the others `variances`.

    Of the fit's `edf` degrees of freedom, the chosen hold `joint_edf`. Each on its own, the others
    would hold `edf_alone`.
    """

    chosen: Ints
    root: Floats
    variances: Floats
    edf: float
    joint_edf: float
    edf_alone: float

    @classmethod
    def of(cls, approximation: Preconditioner, edf: float, kept: Ints | None = None) -> "Posterior":
        """With `kept`, only those places in the block are not taken as independent."""
        chosen, root = approximation.block.chosen, approximation.inverse_root
        if kept is not None and len(kept) < len(chosen):
            chosen, root = chosen[kept], inverse_root(approximation.precision[np.ix_(kept, kept)])
        scales, strengths = approximation.scales, approximation.strengths
        variances, alone = scales**2 / (1 + strengths), strengths / (1 + strengths)
        variances[chosen] = alone[chosen] = 0
        joint = float(len(chosen) - np.sum(root**2))
        return cls(chosen, scales[chosen, None] * root, variances, edf, joint, alone.sum())

    def with_root(self, chosen: Ints, scales: Floats, inverse_root: Floats) -> "Posterior":
        """With another covariance of z among these coefficients, if they are its own."""
        if not np.array_equal(self.chosen, chosen):
            return self
        return replace(self, root=scales[chosen, None] * inverse_root)

    def overlapping_variances(self, n_rows: float, at_new_rows: bool) -> Floats:
        """`variances`, scaled to what they add to a prediction together.

        With ν degrees of freedom, a training row's leverage is about h = ν/n, and a new row's
        variance is the odds h/(1 − h) times the noise's. The parts' odds add up.
        """
        shares = np.minimum(np.array([self.edf, self.joint_edf]) / n_rows, _MOST_EDF)
        whole, joint = shares / (1 - shares)
        odds = max(whole - joint, 0)
        wanted = n_rows * (odds if at_new_rows else odds / (1 + odds))
        overlap = np.clip(wanted / (self.edf_alone + 1e-9), _LEAST_OVERLAP, 1)
        return float(overlap) * self.variances


def saved_posterior(best: Iterate, approximation: Preconditioner, edf: float) -> Posterior:
    """Small enough for a model file. Levels that are their own functions are never correlated."""
    design, chosen = best.design, approximation.block.chosen
    strengths = approximation.strengths.copy()
    for term, block in zip(design.terms, design.coefficient_slices, strict=True):
        if any(margin.functions is None for margin in term.margins):
            strengths[block] = 0
    plain = design.parametric[chosen]
    kept = strongest(strengths[chosen], _MOST_SAVED - 1 - int(plain.sum()), plain)
    return Posterior.of(approximation, edf, kept)


def rounded(values: Floats) -> Floats:
    """To the digits of a float32, which halves their room in a model file."""
    mantissa, exponent = np.frexp(values)
    single: Floats = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(initial=0), single, 0.0)
