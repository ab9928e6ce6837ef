"""The features that a PSD regressor settles on: waves in its predictors' ranks, or a kernel.

A rank is the share of the training rows below a value. Ranks are spread evenly over [0, 1] whatever
the predictor's scale, so one basis suits every table. But they spread even a predictor of pure
noise over the whole range, so each predictor's waves get a prior of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.gam.location_scale.fit import CentreAndSpread
from glasskern.model.heads.forms import HARMONICS, Basis, WaveBasis
from glasskern.model.operations import ArrayOperations
from glasskern.model.predictors import Predictor
from glasskern.psd.conditional.losses import Quantiles, Variance
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.standard_units import centre_and_scale
from glasskern.rows.batches import Batch
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats

PRIOR_ROWS = 20
"""The automatic penalty on waves weighs as much as this many rows."""
# The knots of a rank's curve.
_QUANTILES = 64
# The prior variances k of the first wave that are tried, in units of its score's noise.
_STRENGTHS = np.geomspace(0.05, 1e6, 60)
# Under the usual penalty, this gives the first wave about half the predictor's standard deviation.
_ROOM = 3
# Ranks are blurred over so many standard errors. With one, levels that nearly tie give y away.
_BLUR = 3


@dataclass(frozen=True)
class ChosenBasis:
    """A regressor's features φ(x) = mixingᵀ·function(x), their rows, and the penalty for them."""

    function: Basis
    mixing: Floats
    rows: BasisMatrix
    alpha: float
    other_choices: dict[str, float]

    @property
    def choices(self) -> dict[str, float | None]:
        return {"alpha": self.alpha, **self.other_choices}


def waves_at(basis: WaveBasis, fitted: Sequence[Floats], rows: slice) -> Floats:
    """Some rows × the basis's functions, from the values of its predictors at all rows."""
    values = [each[rows] for each in fitted]
    return np.column_stack(basis.functions(ArrayOperations(len(values[0])), values))


def learned_basis(
    learned: CentreAndSpread, weights: Floats, n_rows: float, alpha: float | None
) -> ChosenBasis:
    """Waves in the ranks of the centre, the log spread and any skew.

    Ranks must not tell apart values that differ by noise, or they would magnify the little that a
    row's y still moves its value. At the mean leverage h, a standard error is a row's pull over √h.
    """
    values, ranks = _as_if_new(learned), []
    for predictor, fitted, own in zip(learned.predictors, learned.fitted, values, strict=False):
        pull = np.average(np.abs(fitted - own), weights=weights)
        standard_error = pull * np.sqrt(n_rows / _freedom(predictor))
        ranks.append(ranks_of(fitted, weights, _BLUR * standard_error))
    names = tuple(each.name for each in learned.predictors[: len(values)])
    basis = WaveBasis(names, tuple(ranks))
    matrix = BasisMatrix(len(weights), basis.size, partial(waves_at, basis, values))
    return ChosenBasis(basis, np.eye(basis.size), matrix, alpha or PRIOR_ROWS / n_rows, {})


def spread_of_y(learned: CentreAndSpread) -> Floats:
    """Each row's spread times dy/d(link). As weights, they must not favour a high or a low z."""
    spread, knee = np.exp(learned.log_spread), learned.location.knee
    if knee is None:
        return spread
    centre = _as_if_new(learned)[0]
    return spread * (2 * knee * np.cosh(centre - np.log(knee)) if knee else np.exp(centre))


def _as_if_new(learned: CentreAndSpread) -> list[Floats]:
    """Each predictor at the training rows, without the pull of the row's own y on its terms.

    A fitted value leans towards its row's noise, so waves in it would learn to stretch it. A
    left-out one leans away, through the intercept, which in a flat fit gives y away. So it keeps
    the intercept's share of the pull: one of all the degrees of freedom.
    """
    centre = np.log(learned.centre) if learned.family.link == "log" else learned.centre
    values = list(learned.fitted)
    for k, left_out in enumerate([centre, learned.log_spread]):
        share_of_terms = 1 - 1 / _freedom(learned.predictors[k])
        values[k] = values[k] - share_of_terms * (values[k] - left_out)
    return values


def _freedom(predictor: Predictor) -> float:
    profiles = (term.profile for term in predictor.terms)
    return 1 + sum(each.degrees_of_freedom or 0 for each in profiles if each)


def ranks_of(predicted: Floats, weights: Floats, blur: float = 0.0) -> Curve:
    """The share of the values below each, when they have a normal error of deviation `blur`.

    Interpolated quantiles move little with the values, even where those nearly tie.
    """
    summary = ValueWeights.of(predicted, weights)
    below = (np.cumsum(summary.weights) - summary.weights / 2) / summary.weights.sum()
    values = np.interp(np.linspace(0, 1, _QUANTILES), below, summary.values)
    # Values that differ by rounding alone must not get different ranks.
    is_new = np.r_[True, np.diff(values) > 1e-9 * max(np.ptp(values), np.abs(values).max() * 1e-3)]
    knots = values[is_new]
    distances = knots[:, None] - knots[np.cumsum(is_new) - 1]
    are_below = ndtr(distances / blur) if blur else np.heaviside(distances, 0.5)
    ranks = (are_below.sum(axis=1) - 0.5) / (_QUANTILES - 1)
    return NumberAxis(knots).function(np.append(ranks, 0))


def with_priors(
    basis: ChosenBasis, loss: Variance | Quantiles, learned: CentreAndSpread, rows: Batch
) -> ChosenBasis:
    """The waves times factors of at most 1, whose squares divide their penalty."""
    scales = _likeliest_scales(loss, basis.rows, rows.copies, basis.alpha)
    scales = np.minimum(scales, _most_scales(learned, rows.weights))
    return replace(basis, mixing=basis.mixing * scales, rows=basis.rows.scaled(scales))


def _likeliest_scales(
    loss: Variance | Quantiles, waves: BasisMatrix, copies: Floats | None, alpha: float
) -> Floats:
    """A factor of at most 1 on each function of a `WaveBasis`, whose penalty is `alpha`.

    Wave j has a standardised score of variance 1 + k/j², and k is chosen by its marginal
    likelihood. The loss has a curvature near 1 and the wave a mean square of 1/2j², so the factor
    that gives its coefficient this prior is √(2kα).
    """
    squares = _squared_scores(loss, waves, copies, alpha).reshape(-1, 1, HARMONICS)
    variances = 1 + _STRENGTHS[:, None] / np.arange(1, HARMONICS + 1) ** 2
    deviances = np.sum(squares / variances + np.log(variances), axis=-1)
    best = deviances.astype(np.float32).argmin(axis=1)  # So that rounding breaks no tie.
    strengths = _STRENGTHS[best]
    return np.r_[1, np.repeat(np.sqrt(np.minimum(2 * strengths * alpha, 1)), HARMONICS)]


def _most_scales(learned: CentreAndSpread, weights: Floats) -> Floats:
    """Waves only bend a predictor, so they get no more room than it has variation of its own.

    The scores cannot show that, since the predictor was fitted to the same rows.
    """
    deviations = centre_and_scale(np.column_stack(learned.fitted), weights)[1]
    deviations[0] /= learned.unit
    deviations[2:] = np.inf  # A skew acts only through its waves, and is there on clear evidence.
    return np.r_[1, np.repeat(np.maximum(_ROOM * deviations, 1e-6), HARMONICS)]


def _squared_scores(
    loss: Variance | Quantiles, waves: BasisMatrix, copies: Floats | None, alpha: float
) -> Floats:
    """Each wave's squared score over its sandwich variance, as a mean over the forms."""
    slopes = loss(loss.start(waves, alpha).outputs)[1]
    slopes -= np.outer(loss.shares, slopes.sum(axis=0))
    scores = waves.transposed_times(slopes)[1:]
    variances = slopes**2 * (1.0 if copies is None else copies[:, None])
    noise = np.column_stack([waves.gram(each).diagonal()[1:] for each in variances.T])
    squares: Floats = np.mean(scores**2 / np.maximum(noise, 1e-300), axis=1)
    return squares
