"""A location-scale model: one additive predictor for each row's centre, one for its spread.

The PSD forms then have only the standardised residuals left to model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.additive.selection.interactions import Interactions
from glasskern.additive.terms.columns import Input
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import CENTRE, LOG_SPREAD
from glasskern.model.heads.bases import WaveBasis
from glasskern.model.predictors import Predictor
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

_SPREAD = Settings(interactions=0, max_knots=16)


@dataclass(frozen=True)
class CentreAndSpread:
    """Two predictors, of which the log spread reads the centre as one more feature.

    `fitted` holds their values at the training rows, from which the rows' basis is made. `centre`
    and `log_spread` are the same two as if each row had been left out. `plain_centre` is the
    left-out mean of the first fit, in which no spread weighs the rows.
    """

    predictors: tuple[Predictor, Predictor]
    basis: WaveBasis
    fitted: tuple[Floats, Floats]
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, ...]]
    plain_centre: Floats


def learn_centre_and_spread(
    rows: Batch, inputs: Sequence[Input], interactions: Interactions, progress: Progress
) -> CentreAndSpread:
    """Fit the mean, then a log-link model of its absolute residuals; then both again, by 1/spread.

    Residuals of rows that were fitted are too small. Left-out ones are why the intervals cover.
    But a left-out value is no input: where the fit is flat, it would give the row's own y away.
    """
    X, y, weights = rows.X, rows.y, rows.weights
    # An exact fit would leave the spread no logarithm.
    least = 1e-7 * np.std(y) + 1e-12 * np.abs(y).max() or 1e-12
    log_spread, centres = np.zeros(len(y)), []
    for pairs in (0, interactions):
        mean = weighted_mean(rows, log_spread, inputs, Settings(pairs), progress)
        centres.append(centre := mean.left_out_predictors())
        sizes = np.abs(y - centre)
        sizes += least + 1e-3 * np.average(sizes, weights=weights)
        wider = np.column_stack([X, predictor_values(mean.predictors[0], X)])
        batches = LocalBatches.of(Batch(wider, sizes, weights))
        spread = fit_additive(batches, [*inputs, Input(X.shape[1])], [Gamma()], _SPREAD, progress)
        log_spread = spread.left_out_predictors()
        first = replace(mean.predictors[0].without_uncertainty(), name=CENTRE)
        second = replace(spread.predictors[0].without_uncertainty(), name=LOG_SPREAD)
        found = mean.interactions
        del mean, spread, batches  # Their placed rows are as large as X.
    fitted = wider[:, -1].copy(), predictor_values(second, wider)
    basis = WaveBasis((CENTRE, LOG_SPREAD), tuple(ranks_of(each, weights) for each in fitted))
    return CentreAndSpread((first, second), basis, fitted, centre, log_spread, found, centres[0])


def weighted_mean(
    rows: Batch,
    log_spread: Floats,
    inputs: Sequence[Input],
    settings: Settings,
    progress: Progress,
) -> AdditiveFit:
    """Least squares by 1/spread. Given as a precision, that moves neither knots nor centring."""
    precision = np.exp(np.clip(np.median(log_spread) - log_spread, -7, 7))
    batches = LocalBatches.of(Batch(rows.X, rows.y, rows.weights, precision=precision))
    return fit_additive(batches, inputs, [Gaussian()], settings, progress)
