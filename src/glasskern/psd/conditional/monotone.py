"""Quantiles that are monotone in some columns.

Each level gets an additive model under the shapes, and the levels are sorted at each row. The k-th
smallest of increasing functions is increasing, and sorting never raises the summed pinball loss.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.additive.fit import Settings
from glasskern.additive.results.leverage import left_out_scores
from glasskern.additive.terms.columns import Input
from glasskern.estimators.cautions import warn_if_contradicted
from glasskern.functions.sums import TermSum
from glasskern.model.certificate import Certificate
from glasskern.psd.conditional.centre_and_spread import LeftOut, weighted_mean
from glasskern.rows.batches import RawPart
from glasskern.rows.training import Training
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats


def fit_monotone(
    training: Training,
    inputs: Sequence[Input],
    left_out: LeftOut,
    standardised: Floats,
    levels: Sequence[float],
    settings: Settings,
    progress: Progress,
) -> tuple[tuple[TermSum, ...], list[Certificate], Floats]:
    """One Newton step on the pinball loss from each free level Q, taken under the shapes.

    That is least squares to Q + (τ − [y ≤ Q])/density(Q). Each model is then moved so that the
    share τ of the left-out rows lies below it. Also returns which rows do.
    """
    y, weights, spread = training.y, training.weights, np.exp(left_out.log_spread)
    models, certificates, conflicts, below = [], [], [], []

    def quantile(values: Floats, at: Floats | float) -> Floats:
        return np.asarray(np.quantile(values, at, weights=weights, method="inverted_cdf"))

    for level, offsets in zip(levels, standardised.T, strict=True):
        free, reach = left_out.centre + spread * offsets, min(level, 1 - level) / 2
        sparsity = np.ptp(quantile((y - free) / spread, level + np.array([-reach, reach]))) / (
            2 * reach
        )
        working = free + spread * sparsity * (level - (y <= free))
        part = RawPart(training.X, working, weights)
        fit = weighted_mean(part, left_out.log_spread, inputs, settings, progress)
        residuals, model = y - left_out_scores(fit), fit.scores[0].function
        shift = float(quantile(residuals, level))
        models.append(TermSum(model.intercept + shift, model.terms))
        certificates.append(fit.certificate)
        conflicts.append(fit.conflicts)
        below.append(residuals <= shift)
    warn_if_contradicted(conflicts, training.schema)
    return tuple(models), certificates, np.column_stack(below)
