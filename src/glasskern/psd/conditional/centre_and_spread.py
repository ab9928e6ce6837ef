"""Learning a centre and a spread for each row, and the residuals that new rows would have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glasskern.additive.fit import AdditiveFit, Settings, fit_additive
from glasskern.additive.results.leverage import left_out_scores
from glasskern.additive.selection.pairs import Interactions
from glasskern.additive.terms.columns import Input
from glasskern.core.losses import Gaussian, Tweedie
from glasskern.core.spread import LearnedFrame
from glasskern.psd.conditional.ranks import ranks_of
from glasskern.rows.batches import LocalTable, RawPart
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

_SPREAD = Settings(interactions=0, max_knots=16)


@dataclass(frozen=True)
class LeftOut:
    """A frame, and each training row's centre and log spread as if it had been left out.

    `inputs` are the same two as fitted, from which the rows' features are made.
    """

    frame: LearnedFrame
    inputs: tuple[Floats, Floats]
    centre: Floats
    log_spread: Floats
    pairs: list[tuple[int, int]]


def learn_frame(
    part: RawPart, inputs: Sequence[Input], interactions: Interactions, progress: Progress
) -> LeftOut:
    """Fit the mean, then a log-link model of its absolute residuals; then both again, by 1/spread.

    Residuals of rows that were fitted are too small. Left-out ones are why the intervals cover.
    But a left-out score is no input: where the fit is flat, it would give the row's own y away.
    """
    X, y, weights = part.X, part.y, part.weights
    # An exact fit would leave the spread no logarithm.
    least = 1e-7 * np.std(y) + 1e-12 * np.abs(y).max() or 1e-12
    log_spread = np.zeros(len(y))
    for pairs in (0, interactions):
        mean = weighted_mean(part, log_spread, inputs, Settings(pairs), progress)
        centre = left_out_scores(mean)
        sizes = np.abs(y - centre)
        sizes += least + 1e-3 * np.average(sizes, weights=weights)
        wider = np.column_stack([X, mean.scores[0].function(X)])
        table = LocalTable.of(RawPart(wider, sizes, weights))
        spread = fit_additive(table, [*inputs, Input(X.shape[1])], [Tweedie(2)], _SPREAD, progress)
        log_spread = left_out_scores(spread)
        scores = [replace(fit.scores[0], uncertainty=None) for fit in (mean, spread)]
        found = [(pair.first, pair.second) for pair in mean.states[0].likelihood.design.pairs]
        del mean, spread, table  # Their placed rows are as large as X.
    fitted = wider[:, -1].copy(), scores[1].function(wider)
    frame = LearnedFrame(scores[0], scores[1], *(ranks_of(each, weights) for each in fitted))
    return LeftOut(frame, fitted, centre, log_spread, found)


def weighted_mean(
    part: RawPart,
    log_spread: Floats,
    inputs: Sequence[Input],
    settings: Settings,
    progress: Progress,
) -> AdditiveFit:
    """Least squares by 1/spread. Given as a precision, that moves neither knots nor centring."""
    precision = np.exp(np.clip(np.median(log_spread) - log_spread, -7, 7))
    table = LocalTable.of(RawPart(part.X, part.y, part.weights, precision=precision))
    return fit_additive(table, inputs, [Gaussian()], settings, progress)
