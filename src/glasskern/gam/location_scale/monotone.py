"""Quantiles that are monotone in some columns, by quantile rearrangement.

Each level gets an additive model under the shapes, and the levels are sorted at each row. The k-th
smallest of increasing functions is increasing, and sorting never raises the summed pinball loss.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glasskern.families.gaussian import Gaussian
from glasskern.families.location_scale import precision_of
from glasskern.gam.fit import Settings, fit_additive
from glasskern.gam.inference.conflicts import Conflict, judged_together
from glasskern.gam.location_scale.fit import CentreAndSpread
from glasskern.gam.series.joining import with_state_terms
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.trend import Trend
from glasskern.model.certificate import Certificate
from glasskern.model.heads.location import DEVIATION_PER_SPREAD, Location
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats


class MonotoneFit(NamedTuple):
    """One entry for each level. `below` says which left-out rows lie below it, as rows × levels."""

    predictors: list[Predictor]
    certificates: list[Certificate]
    conflicts: list[dict[int, Conflict]]
    below: Floats
    location: Location


def fit_monotone(
    rows: Batch,
    effects: Sequence[MainEffect],
    left_out: CentreAndSpread,
    standardised: Floats,
    levels: Sequence[float],
    settings: Settings,
    progress: Progress,
) -> MonotoneFit:
    """One Newton step on the pinball loss from each free level Q, taken under the shapes.

    That is least squares to Q + (τ − [y ≤ Q])/density(Q). The step is cut to be no noisier than y
    itself, or an outer level would be smoothed flat where rows are few. Each model is then moved so
    that the share τ of the left-out rows lies below it.
    """
    y, weights, spread = left_out.target, rows.weights, np.exp(left_out.log_spread)
    frees = left_out.centre[:, None] + spread[:, None] * standardised
    precision = precision_of(left_out.log_spread)
    held, of_states = list[Term](), np.zeros(len(y))
    if series := left_out.series:  # Every level has the centre's states, in the place of a trend.
        held, of_states = series.terms, series.left_out - series.of_columns
        kept = [k for k, each in enumerate(effects) if not isinstance(each, Trend)]
        pairs = [tuple(map(kept.index, pair)) for pair in left_out.pairs if set(pair) <= set(kept)]
        effects = [effects[k] for k in kept]
        settings = dataclasses.replace(settings, interactions=pairs)
    y, frees = y - of_states, frees - of_states[:, None]
    models, certificates, conflicts, scales, below = [], [], [], [], []

    def quantile(values: Floats, at: Floats | float) -> Floats:
        return np.asarray(np.quantile(values, at, weights=weights, method="inverted_cdf"))

    for level, free in zip(levels, frees.T, strict=True):
        reach = min(level, 1 - level) / 2
        below_and_above = quantile((y - free) / spread, level + np.array([-reach, reach]))
        sparsity = np.ptp(below_and_above) / (2 * reach)  # 1/density
        step = min(sparsity, DEVIATION_PER_SPREAD / np.sqrt(level * (1 - level)))
        working = free + spread * step * (level - (y <= free))
        working_rows = dataclasses.replace(rows, y=working, precision=precision)
        fit = fit_additive(LocalBatches.of(working_rows), effects, Gaussian(), settings, progress)
        residuals, model = y - fit.left_out_predictors(), fit.predictors[0].without_uncertainty()
        shift = float(quantile(residuals, level))
        models.append(with_state_terms(model, shift + (series.level if series else 0), held))
        certificates.append(fit.certificate)
        conflicts.append(fit.conflicts)
        scales.append(fit.units.scale)
        below.append(residuals <= shift)
    judged = judged_together(conflicts, scales)
    return MonotoneFit(models, certificates, judged, np.column_stack(below), left_out.location)
