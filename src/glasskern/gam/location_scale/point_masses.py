"""Point masses of a target, such as a cost of 0 or a cap, as in censored quantile regression.

A smooth fit only comes near a point mass. So the rows on a bound are moved beyond it, the quantiles
of that latent target are fitted, and the head cuts them off at the bound. Since the cut is
monotone, the result is the quantile of y itself, however far the rows were moved.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import norm

from glasskern.families.binomial import Binomial
from glasskern.families.gamma import RobustGamma
from glasskern.families.location_scale import weighted_quantile
from glasskern.gam.fit import fit_additive
from glasskern.gam.location_scale.fit import NOISE_SETTINGS
from glasskern.gam.terms.base import MainEffect
from glasskern.model.computation import predictor_values
from glasskern.model.heads.bounds import Bounds, PointMass
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace

# Fewer equal rows than this, or a smaller share, come about by rounding alone.
_LEAST_ROWS, _LEAST_SHARE = 5, 0.01
# With this share a value is a point mass whatever its neighbours hold. There are at most ten such.
_LARGE_SHARE = 0.1
# Surer than this, a fitted probability says little, and would move a row very far.
_SUREST = 0.999
# Of the expected depth. Deeper, the centre and the spread follow the mass, and the other levels
# grow noisy; shallower, the levels in the mass come out of it.
_DEPTH = 0.2
# A distance counts as at most so many times the mean, or one mistyped target would set the depth.
_MOST_SIZES = 10


@dataclass(frozen=True)
class FittedMasses:
    masses: tuple[PointMass, ...]
    predictors: tuple[Predictor, ...]
    latent: Floats


def has_mass_at_minimum(y: Floats, weights: Floats, weights_count: bool = False) -> bool:
    """Whether the least y is one. The last value of a tail of counts is none: it holds few."""
    _, counts, shares = _distinct(y, weights)
    counts = shares * weights.sum() if weights_count else counts
    if len(counts) < 2 or counts[0] < _LEAST_ROWS:
        return False
    return bool(shares[0] >= min(_LARGE_SHARE, max(_LEAST_SHARE, 2 * shares[1])))


def fit_point_masses(
    rows: Batch, effects: Sequence[MainEffect], bounds: Bounds, progress: Progress
) -> FittedMasses:
    """A logistic model for the share up to each mass, and y with those on its bounds moved."""
    (low, high), (values, counts, shares) = bounds.ends, _distinct(rows.y, rows.weights)
    on_bound = np.isin(values, bounds.ends)
    is_mass = (counts >= _LEAST_ROWS) & (shares >= np.where(on_bound, _LEAST_SHARE, _LARGE_SHARE))
    masses, predictors, latent = list[PointMass](), [], np.array(rows.y)
    for value in values[is_mass].tolist():
        is_up_to = rows.y < value if value == high else rows.y <= value
        if is_up_to.all() or not is_up_to.any():
            continue
        batches = LocalBatches.of(dataclasses.replace(rows, y=is_up_to * 1.0))
        fit = fit_additive(batches, effects, Binomial(), NOISE_SETTINGS, progress)
        odds = fit.predictors[0].without_profiles()
        on_mass, distances = rows.y == value, np.abs(rows.y - value)
        reach = float(np.average(distances[~on_mass], weights=rows.weights[~on_mass]))
        masses.append(PointMass(value, f"pile {len(masses)}", reach))
        predictors.append(replace(odds, name=masses[-1].predictor))
        if value in (low, high):
            inwards = 1 if value == low else -1
            share = expit(inwards * predictor_values(odds, rows.X))
            from_bound = dataclasses.replace(rows, y=distances)
            depths = _DEPTH * _depths(from_bound, effects, share, progress)
            latent[on_mass] -= inwards * depths[on_mass]
    return FittedMasses(tuple(masses), tuple(predictors), latent)


def _depths(
    distances: Batch, effects: Sequence[MainEffect], share: Floats, progress: Progress
) -> Floats:
    """How far beyond the bound a row of the mass is expected, were y a censored Gaussian.

    With the share p on the mass and a = Φ⁻¹(p), that is σ·(ϕ(a)/p + a). The other rows are expected
    σ·(ϕ(a)/(1 − p) − a) inside the bound, from which σ is estimated. It is each row's own: the
    zeros of a small store must not be moved as far as a large one's sales vary.
    """
    share, others = np.clip(share, 1 - _SUREST, _SUREST), distances.y > 0
    a = ndtri(share)
    sizes = distances.y / (norm.pdf(a) / (1 - share) - a)
    inside = dataclasses.replace(distances, y=sizes).rows(others)
    family = RobustGamma(weighted_quantile(inside.y, inside.weights, 0.5), _MOST_SIZES)
    fit = fit_additive(LocalBatches.of(inside), effects, family, NOISE_SETTINGS, progress)
    log_scale = predictor_values(fit.predictors[0], distances.X)
    scale = np.exp(np.minimum(log_scale, log_scale[others].max()))
    return np.asarray(scale * (norm.pdf(a) / share + a))


def _distinct(y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The values in rising order, the rows that have each, and their share of the weight."""
    values, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    return values, counts.astype(float), np.bincount(places, weights) / weights.sum()
