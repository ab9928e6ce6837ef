"""A trend: the curve of the time, which carries on past the last date."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.grids import Grid, function_on
from glasskern.gam.terms.base import Covariate, MainEffect
from glasskern.gam.terms.curve import Smooth
from glasskern.model.features import YEAR
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, Ints, replace

# The age at which a past slope counts 1/e. On real series, two to eight years did about as well.
_FADING = 4 * YEAR
# Of the span: how far past each end lies the knot that sets the slope beyond it.
_BEYOND = 1e-3
# Of a block. Regular dates lie on the edges of blocks, where rounding would decide.
_OFF_EDGE = 1e-6 * 0.5**0.5


@dataclass(frozen=True, kw_only=True)
class Trend(Smooth):
    """Rows within one span of `cluster_seconds` are dependent, as in the block bootstrap."""

    cluster_seconds: float
    has_clusters = True
    varies_by_group = False

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        if len(others) > 1 or not others[0].tells_series_apart:
            return (
                "holds the trend, which pairs only with a category that tells series apart. A "
                "cycle, such as 'when (week)', pairs with any column"
            )
        return super().refusal(others)

    def clusters(self, covariate: Covariate, positions: Floats) -> tuple[Ints, np.ndarray]:
        knots = covariate.axis.points[: covariate.n_ordinary]
        elapsed = np.interp(positions, np.arange(len(knots)), knots - knots[0])
        return (elapsed / self.cluster_seconds + _OFF_EDGE).astype(np.intp), positions < len(knots)

    def may_explain_spread(self, n_rows: int) -> bool:
        return False

    def extended(self, predictor: Predictor) -> Predictor:
        """Each term of the time goes on straight after its last knot, and flat before its first."""
        time, is_shaped = self.column, self.shape.is_constrained
        terms = (
            _extended(t, time, is_shaped) if time in t.features else t for t in predictor.terms
        )
        return replace(predictor, terms=tuple(terms))


def _extended(term: Term, time: int, is_shaped: bool) -> Term:
    profile, k = term.profile, term.features.index(time)
    assert profile
    axis = profile.axes[k]
    assert isinstance(axis, NumberAxis)
    if axis.straight or len(axis.knots) < 2:
        return term
    knots, reach = axis.knots, _BEYOND * np.ptp(axis.knots)
    axes = list(profile.axes)
    axes[k] = NumberAxis(np.r_[knots[0] - reach, knots, knots[-1] + reach], straight=True)
    nearest = np.r_[0, : len(knots), len(knots) - 1, len(knots)]

    def extended(table: Floats, along: int, is_damped: bool) -> Floats:
        table = np.moveaxis(table, along, -1)
        longer = table[..., nearest]
        longer[..., -2] += reach * future_slopes(knots, table[..., :-1], is_damped)
        return np.moveaxis(longer, -1, along)

    function, known = term.function, profile.uncertainty
    effects = function.effects if isinstance(function, Grid) else function(axis.points)
    if known:
        factors = (extended(f, 1, False) if j == k else f for j, f in enumerate(known.factors))
        independent = known.independent.take(nearest, k)
        known = replace(known, independent=independent, factors=tuple(factors))
    weights = np.insert(profile.weights, [0, len(knots)], 0, axis=k)
    errors = None if profile.errors is None else profile.errors.take(nearest, k)
    profile = replace(profile, axes=tuple(axes), weights=weights, errors=errors, uncertainty=known)
    # A shape holds for the sum of the terms, which damping each by itself could break.
    return Term(term.features, function_on(axes, extended(effects, k, not is_shaped)), profile)


def future_slopes(knots: Floats, effects: Floats, is_damped: bool) -> Floats:
    """The mean m of the past slopes, in which old ones fade. `effects` ends in the knots' axis.

    Damped, it is times m²/(m² + v), for the variance v that the mean would have if the slopes were
    independent. So a steady trend carries on in full, and one that wanders hardly does.
    """
    ages = (knots[-1] - knots) / _FADING
    shares, slopes = np.diff(np.exp(-ages)), np.diff(effects) / np.diff(knots)
    shares /= shares.sum()
    mean: Floats = slopes @ shares
    if not is_damped or (overlap := shares @ shares) > 1 - 1e-9:
        return mean
    variance = (slopes - np.expand_dims(mean, -1)) ** 2 @ shares * overlap / (1 - overlap)
    return mean * np.where(variance > 0, mean**2, 1) / np.where(variance > 0, mean**2 + variance, 1)
